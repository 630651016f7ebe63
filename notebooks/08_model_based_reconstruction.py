# ---
# jupyter:
#   jupytext:
#     formats: ipynb,py:percent
#     notebook_metadata_filter: kernelspec,jupytext,-jupytext.text_representation
#   kernelspec:
#     display_name: Python 3 (ipykernel)
#     language: python
#     name: python3
# ---

# %% [markdown]
# # 08 · From the wave to the sources, without learning
#
# *Paper B, §II B, Figs. 3b–4.*
#
# Notebook 07 left us with an ultrasound problem: collapse each hyperbola to the point that drew it. The paper tries
# four classical methods and keeps the best as the baseline for its networks. All data here are simulated.

# %% tags=["parameters"]
profile = "laptop"
recompute = False
out = "output"
snr_db = 50.0

# %%
import matplotlib.pyplot as plt
import numpy as np
import spgl1
import torch
from scipy.sparse.linalg import LinearOperator

import thermolib
from thermolib import plotting, slab
from thermolib.benchmark.paper_b import mse_by_snr, score_methods
from thermolib.benchmark.tables import fig9
from thermolib.plotting import say
from thermolib.reconstruct import migration
from thermolib.reconstruct.virtual_waves import virtual_waves
from thermolib.simulation.sections import Sections, add_noise

run = thermolib.start("08_model_based_reconstruction", profile, recompute, out)
simulator = Sections()

# %% [markdown]
# ## Migration
#
# **T-SAFT** adds up the wave along the hyperbola that a source at $(z, y)$ would draw:
#
# $$u(z, y) = \sum_d \frac{w(d)}{r}\, v(r, y + d), \qquad r = \sqrt{z^2 + d^2}.$$
#
# **Stolt's f-k migration** works on the spectrum. A mode $(k_z, k_y)$ swings at $\omega = |\mathbf k|$, so
# relabelling $\omega$ as $k_z$ undoes the propagation: $\hat u(k_z, k_y) = (k_z/\omega)\, \hat v(\omega, k_y)$.
#
# We try both on the exact wave of three small sources.

# %%
points = torch.zeros(1, 64, 256)
for z, y in ((12, 70), (28, 128), (44, 186)):
    points[0, z - 1 : z + 2, y - 1 : y + 2] = 1
wave = slab.virtual_wave(points, 64)
fk, saft = migration.stolt(64, 256), migration.saft(64, 256)
shown = {"sources": points, "their virtual wave": wave, "fkmig": fk(wave), "tsaft": saft(wave)}
shown = {title: image[0] / image.abs().max() for title, image in shown.items()}
run.figure(plotting.sections(shown, unit="share of the peak", limits=(-1, 1), cmap="RdBu_r"), "b_point_sources")

# %% [markdown]
# f-k migration collapses each hyperbola to its apex, and T-SAFT, with its narrow aperture, does so only in part. The
# deepest source is the weakest, because the record ends before most of its hyperbola does.
#
# ## Fig. 4: inversion
#
# Migration is only the adjoint of the map $M$ from sources to wave. To invert it (Eq. 6), the paper solves
# $\min_u \lVert Mu - v\rVert^2$ with either $u \ge 0$ and early stopping (**reg_tsaft**) or as few non-zero 4×4
# blocks as possible (**group-sparse**). The library has the first. The second goes to the solver SPGL1, which
# must be told how to measure and to shrink a block.


# %%
def group_sparse_saft(wave, side=4, misfit=0.5, iterations=200):
    """min Σ_g ‖u_g‖ subject to ‖Mu - v‖ ≤ misfit·‖v‖ over squares g of `side` pixels, by SPGL1.

    `wave` is one section (time, y), whose sizes `side` must divide.
    """
    depth, width = wave.shape
    migrate, data = (
        migration.saft(depth, width, migration.INVERSION_APERTURE),
        (wave / wave.norm()).double().numpy().ravel(),
    )

    def groups(u):
        return u.reshape(depth // side, side, width // side, side)

    def norms(u):
        return np.sqrt(np.sum(groups(u) ** 2, axis=(1, 3), keepdims=True))

    def project(u, _, radius):
        sizes = np.maximum(norms(u), 1e-300)
        shrunk = spgl1.oneprojector(sizes.ravel(), 1, radius).reshape(sizes.shape)
        return (groups(u) * shrunk / sizes).ravel()

    operator = LinearOperator(
        (data.size, data.size),
        dtype=float,
        matvec=lambda u: migrate.adjoint(torch.tensor(u).view(1, depth, width)).numpy().ravel(),
        rmatvec=lambda v: migrate(torch.tensor(v).view(1, depth, width)).numpy().ravel(),
    )
    callbacks = {"primal_norm": lambda u, _: norms(u).sum(), "dual_norm": lambda u, _: norms(u).max()}
    image = spgl1.spgl1(operator, data, sigma=misfit, iter_lim=iterations, project=project, **callbacks)[0]
    return torch.tensor(image).view(depth, width).float() * wave.norm()


# %% [markdown]
# Now the wave $v$ is the estimated one.

# %%
sources = simulator.masks("test", 1, first=3)
wave = virtual_waves(add_noise(simulator.film(sources), snr_db, seed=0), simulator.fourier, simulator.depth)
images = {
    "tsaft": saft(wave)[0],
    "reg_tsaft": migration.regularised_saft(wave)[0],
    "group-sparse tsaft": group_sparse_saft(wave[0]),
    "fkmig": fk(wave)[0],
}
images = {name: migration.unit_range(image) for name, image in images.items()}
error = {name: 1000 * (image - sources[0]).square().mean().item() for name, image in images.items()}
shown = {f"{name}: MSE × 1000 = {error[name]:.1f}": image for name, image in images.items()}
run.figure(
    plotting.sections(shown, unit="share of the peak", limits=(0, 1), truth=sources[0].numpy() > 0), "b_fig4_inversions"
)

rival = min(("tsaft", "reg_tsaft"), key=error.get)
ours = f"MSE × 1000 of {error['group-sparse tsaft']:.0f}, against {error[rival]:.0f} for {rival}"
outcome = "agrees" if error["group-sparse tsaft"] < error[rival] else "inconclusive"
run.claim("B Fig. 4", "On one example, group-sparse T-SAFT is the best T-SAFT", "a picture", ours, outcome)

# %% [markdown]
# The outlines are the truth. All four show mostly the tops of the sources, since no second stage can
# restore what the first has lost.
#
# ## Fig. 3b: over many sections
#
# Images are clipped at zero and divided by their peak, then compared with the 0/1 mask. The dashed line is the score
# for answering "nothing here".

# %%
MODEL_BASED = ("fkmig", "tsaft", "reg_tsaft")
scores = score_methods(run.store, dict.fromkeys(MODEL_BASED), run.profile.stage_sections)
errors = 1000 * mse_by_snr(scores)
figure, axes = plt.subplots()
plotting.error_curves(axes, errors, fig9()[["fkmig"]])
run.figure(figure, "b_fig3b_migration_error")
run.table(errors.round(1).T, "b_fig3b_migration_error")

means = errors.mean()
useful = errors.index[errors.fkmig < errors["all zero"]]
ours = ", ".join(f"{name} {means[name]:.1f}" for name in MODEL_BASED)
say(f"""Over {run.profile.stage_sections} test sections the mean MSE × 1000 is: {ours}. Answering zero scores
    {means["all zero"]:.1f}, and fkmig beats that at {len(useful)} of the ten SNRs. At the low ones a smeared picture
    is worse than none.""")
lead = means[["tsaft", "reg_tsaft"]].min() - means.fkmig
noise = 1000 * scores["fkmig"]["standard_error"]
outcome = "inconclusive" if abs(lead) < noise else "agrees" if lead > 0 else "differs"
run.claim("B Fig. 3b", "fkmig has the lowest error of the three", "a plot", f"MSE × 1000: {ours}", outcome)
run.finish()

# %% [markdown]
# ## Departures
#
# - T-SAFT's aperture and the number of FISTA iterations were chosen on validation sections. The group-sparse misfit
#   and block size are not tuned, whereas the paper tunes them on its example, so Fig. 4 cannot count against it.
# - Our f-k migration evaluates the spectrum exactly where Stolt's interpolates it.
#
# **Try this.** In Fig. 4, replace `wave` by the exact `slab.virtual_wave(sources, 64)`. How much of the error belongs
# to the first stage?
