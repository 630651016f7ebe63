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
# Notebook 07 turned a temperature record into a [virtual wave](../docs/glossary.md#virtual-wave), in which each
# source draws a hyperbola. What is left is an ultrasound problem: collapse each hyperbola to the point that drew it.
# That is called **[migration](../docs/glossary.md#migration)**. The paper tries four classical methods, and keeps the
# best as the baseline for its networks.
#
# **All four find the sources' tops and smear the rest.** In heavy noise the three that we sweep are further from the
# truth than a blank picture, and plain T-SAFT is so at every noise level. All data here are simulated.
#
# **You will learn**
#
# - two ways to collapse a hyperbola: by summing along it, and by relabelling its spectrum;
# - how a migration differs from an inversion;
# - how much a score can depend on the way in which a picture is scaled.

# %% tags=["parameters"]
profile = "laptop"
recompute = False
out = "output"
snr_db = 50.0
exact_wave = False  # gives Fig. 4 the true virtual wave, and not the estimated one

# %%
from functools import partial
from itertools import product

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
import spgl1
import torch
from scipy.sparse.linalg import LinearOperator

import thermolib
from thermolib import plotting
from thermolib.benchmark import fig9, mse_by_snr, score_methods
from thermolib.plotting import COLOURS, say
from thermolib.reconstruct import (
    fk_migration,
    regularised_saft,
    saft,
    saft_migration,
    unit_range,
    virtual_waves,
)
from thermolib.simulation import SNRS_DB, Sections, add_noise
from thermolib.store import Job, experiment

run = thermolib.start("08_model_based_reconstruction", profile, recompute, out)

# %% [markdown]
# We first try each method on an easy case: the exact wave $v(t', y)$ of three small sources. The answer that we want
# is their picture $u(z, y)$.

# %%
points = torch.zeros(1, 64, 256)
for z, y in ((12, 70), (28, 128), (44, 186)):
    points[0, z - 1 : z + 2, y - 1 : y + 2] = 1
exact = Sections().wave(points)
v = exact[0].numpy()

# %% [markdown]
# ## T-SAFT: add up along each hyperbola
#
# The wave moves one pixel a step. From a source at depth $z$ it reaches the surface $d$ pixels to the side at the
# time $r = \sqrt{z^2 + d^2}$. The **time-domain synthetic aperture focusing technique** (T-SAFT) asks, for every
# pixel, how much of the wave lies on that pixel's hyperbola:
#
# $$u(z, y) = \sum_d \frac{w(d)}{r}\, v(r, y + d).$$
#
# The window $w$ fades out at the **aperture**, which is how far to each side we look.


# %%
def tsaft(v, aperture=16):
    (depth, width), u = v.shape, np.zeros(v.shape)
    padded = np.pad(v, ((0, 0), (aperture, aperture)))
    for z, d in product(range(depth), range(-aperture, aperture + 1)):
        r = np.hypot(z + 0.5, d)  # row z's centre lies half a pixel lower
        # interpolates between two rows
        at_time_r = np.maximum(1 - np.abs(r - np.arange(depth)), 0) @ padded
        w = np.cos(np.pi / 2 * d / aperture) ** 2
        u[z] += w / r * at_time_r[aperture + d :][:width]
    return u


assert np.allclose(tsaft(v), saft_migration(exact)[0], atol=1e-5)

# %% [markdown]
# ## Stolt's migration: relabel the spectrum
#
# In notebook 07 the mode $(k_z, k_y)$ swung at the frequency $\omega = \sqrt{k_z^2 + k_y^2}$. So if the wave's
# spectrum has something at $(\omega, k_y)$, we know which $k_z$ put it there. **Stolt's frequency–wavenumber
# migration** (fkmig) moves it back:
#
# $$\hat u(k_z, k_y) = \frac{k_z}{\omega}\, \hat v(\omega, k_y).$$
#
# The factor $k_z/\omega$ is $d\omega/dk_z$, which comes with the change of variable.


# %%
def stolt(v):
    depth, width = v.shape
    # the wave is even in time, so its first row is shared with its mirror
    v = np.vstack([v[:1] / 2, v[1:]])
    # zero-padded, (ω, k_y)
    v_hat = np.fft.rfft(np.fft.rfft(v, 32 * depth, axis=0).real, 2 * width)
    frequencies, k_y = (np.linspace(0, np.pi, size) for size in v_hat.shape)
    k_z = np.pi * (np.arange(2 * depth) + 0.5) / (2 * depth)
    omegas = np.hypot(k_z, k_y[:, None])
    u_hat = [
        k_z / w * np.interp(w, frequencies, column, right=0)
        for w, column in zip(omegas, v_hat.T, strict=True)
    ]
    cosines = np.cos(np.outer(np.arange(depth) + 0.5, k_z)) / depth
    return np.fft.irfft(cosines @ np.transpose(u_hat))[:, :width]


assert np.allclose(stolt(v), fk_migration(exact)[0], atol=5e-3)

# %% jupyter={"source_hidden": true} tags=["hide-input"]
shown = {
    "the sources": points[0].numpy(),
    "their virtual wave": v,
    "tsaft": tsaft(v),
    "fkmig": stolt(v),
}
shown = {title: image / np.abs(image).max() for title, image in shown.items()}
figure = plotting.sections(
    shown, down="depth or t′", unit="share of the peak", limits=(-1, 1), cmap="RdBu_r"
)
caption = (
    "Three small sources, their exact wave, and what the two migrations make of it."
)
run.figure(figure, "b_point_sources", caption)

# %% [markdown]
# Stolt's migration collapses each hyperbola to its apex. T-SAFT does so only in part, since its aperture is only 16
# pixels here. The deepest source is the weakest, because the record ends before most of its hyperbola does. From now on
# the aperture is a share of the section's depth, so 0.625 means 40 pixels.
#
# ## From migration to inversion
#
# Let $M$ be the map that draws each source's hyperbola. T-SAFT adds up along the same curves, which makes it the
# transpose $M^\top$. That gathers a source but also parts of its neighbours, so it is no inverse. To invert it, the
# paper looks for the $u$ that best explains the wave (Eq. 6):
#
# $$\min_{u \ge 0}\ \lVert Mu - v\rVert^2.$$
#
# It takes gradient steps, sets negative pixels to zero after each, and stops early, before the noise is fitted. With
# a little momentum that is the algorithm FISTA, and the method is called **reg_tsaft**.


# %%
def reg_tsaft(v, iterations=30):
    # our `tsaft` as matrices, with an aperture of one depth
    migrate = saft(64, 256, aperture=1.0)
    step = 1 / torch.linalg.matrix_norm(migrate.matrices, 2).max() ** 2
    u = ahead = torch.zeros_like(v)
    for n in range(iterations):
        gradient = migrate(migrate.adjoint(ahead) - v)
        previous, u = u, (ahead - step * gradient).relu()
        ahead = u + n / (n + 3) * (u - previous)
    return u


assert torch.allclose(reg_tsaft(exact), regularised_saft(exact), atol=1e-4)

# %% [markdown]
# The fourth method knows that sources are compact patches. **Group-sparse T-SAFT** cuts the picture into square
# blocks $g$, and wants as few of them as possible to be non-zero:
#
# $$\min_u \sum_g \lVert u_g\rVert \quad \text{subject to} \quad
#   \lVert Mu - v\rVert \le \text{misfit} \cdot \lVert v\rVert.$$
#
# Like the paper we hand that to the solver SPGL1. It must be told how to measure the blocks, and how to shrink them.


# %%
def block_norms(u, side):
    """Each block's norm in the flattened picture `u`, shaped to multiply the blocks."""
    blocks = u.reshape(64 // side, side, 256 // side, side)
    return np.sqrt(np.sum(blocks**2, axis=(1, 3), keepdims=True))


def shrink_blocks(u, side, total):
    """The nearest picture whose block norms add up to no more than `total`."""
    norms = np.maximum(block_norms(u, side), 1e-300)
    shrunk = spgl1.oneprojector(norms.ravel(), 1, total).reshape(norms.shape)
    return (u.reshape(64 // side, side, 256 // side, side) * shrunk / norms).ravel()


# %%
def group_sparse_tsaft(v, side, misfit, iterations):
    """The picture (1, 64, 256) for one wave of that shape."""
    migrate = saft(64, 256, aperture=1.0)

    def as_picture(vector):
        return torch.tensor(vector).float().view(v.shape)

    def as_vector(picture):
        return picture.double().numpy().ravel()

    def on_vectors(function):
        return lambda u: as_vector(function(as_picture(u)))

    products = on_vectors(migrate.adjoint), on_vectors(migrate)  # M u, and Mᵀ v
    M = LinearOperator((v.numel(), v.numel()), *products, dtype=float)
    blocks = {
        "primal_norm": lambda u, _: block_norms(u, side).sum(),
        "dual_norm": lambda u, _: block_norms(u, side).max(),
        "project": lambda u, _, total: shrink_blocks(u, side, total),
    }
    data = as_vector(v / v.norm())
    u = spgl1.spgl1(M, data, sigma=misfit, iter_lim=iterations, **blocks)[0]
    return as_picture(u) * v.norm()


# %% [markdown]
# ## Fig. 4: the three kinds of T-SAFT
#
# From here on the wave is the one that notebook 07 estimates from a noisy record. To score a picture we clip it at
# zero, divide it by its peak, and take its mean squared error ([MSE](../docs/glossary.md#mse)) against the
# [ground truth](../docs/glossary.md#ground-truth), which is 1 in a source and 0 elsewhere.
#
# The paper tuned the group-sparse method by hand on its one example. To be fair, we give each of the three twelve
# settings to choose from. They choose on [validation](../docs/glossary.md#validation-and-test-sets)
# [sections](../docs/glossary.md#section) and are scored on test sections.


# %%
def second_stage(method, v, settings):
    """A picture in [0, 1] from one wave (1, 64, 256)."""
    solvers = {
        "tsaft": lambda v, aperture: saft(64, 256, aperture)(v),
        "reg_tsaft": regularised_saft,
        "group-sparse tsaft": group_sparse_tsaft,
    }
    return unit_range(solvers[method](v, **settings))


def few_iterations(settings):
    """For the store's probe: over many, SPGL1 magnifies round-off."""
    return settings | {"iterations": 5} if "iterations" in settings else settings


@experiment(probe={"settings": few_iterations, "sections": 1})
def second_stage_error(method, settings, split, sections, snr_db, first=0):
    simulator = Sections()
    sources = simulator.masks(split, sections, first)
    records = add_noise(simulator.film(sources), snr_db, seed=0)
    waves = virtual_waves(records, simulator.fourier, 64)
    pictures = torch.cat([second_stage(method, v, settings) for v in waves.split(1)])
    return {"errors": (pictures - sources).square().mean(dim=(1, 2)).tolist()}


# %%
candidates = {
    "tsaft": [{"aperture": n / 16} for n in (1, 2, 3, 4, 5, 6, 8, 10, 12, 16, 24, 32)],
    "reg_tsaft": [
        {"aperture": a, "iterations": n}
        for a, n in product((0.5, 1, 2), (10, 30, 100, 300))
    ],
    "group-sparse tsaft": [
        {"side": s, "misfit": m, "iterations": 200}
        for s, m in product((4, 8, 16), (0.2, 0.35, 0.5, 0.7))
    ],
}
tuning, testing = run.size(smoke=(1, 1), laptop=(10, 60), paper=(300, 1000))  # sections
chosen, test_errors = {}, {}
for method, options in candidates.items():
    options = options[: run.size(smoke=2, laptop=12, paper=12)]
    trial = partial(Job, second_stage_error, method=method, snr_db=snr_db)
    jobs = (trial(settings=s, split="validation", sections=tuning) for s in options)
    errors = [np.mean(result["errors"]) for result in run.store.map(jobs)]
    chosen[method] = options[np.argmin(errors)]
    job = trial(settings=chosen[method], split="test", sections=testing, first=20_000)
    test_errors[method] = 1000 * pd.Series(run.store.get(job)["errors"])

# %% jupyter={"source_hidden": true} tags=["hide-input"]
test_errors = pd.DataFrame(test_errors)
described = {
    method: ", ".join(f"{key} {value:g}" for key, value in best.items())
    for method, best in chosen.items()
}
table = {
    "chosen": described,
    "test MSE × 1000": test_errors.mean().round(1),
    "standard error": test_errors.sem().round(1),
}
run.table(pd.DataFrame(table), "b_fig4_inversions")

# %%
simulator = Sections()
sources = simulator.masks("test", 1, first=3)
record = add_noise(simulator.film(sources), snr_db, seed=0)
wave = virtual_waves(record, simulator.fourier, 64)
if exact_wave:
    wave = simulator.wave(sources)
pictures = {name: second_stage(name, wave, chosen[name])[0] for name in chosen}
pictures["fkmig"] = unit_range(fk_migration(wave))[0]

# %% jupyter={"source_hidden": true} tags=["hide-input"]
shown = {
    f"{name}: MSE × 1000 = {1000 * (u - sources[0]).square().mean():.0f}": u
    for name, u in pictures.items()
}
figure = plotting.sections(
    shown, unit="share of the peak", limits=(0, 1), truth=sources[0].numpy() > 0
)
caption = f"One test section at {snr_db:g} dB. The outlines are the true sources."
run.figure(figure, "b_fig4_inversions", caption)

# %% [markdown]
# Both inversions clear away most of the arcs that plain T-SAFT leaves. The paper likes the group-sparse picture best,
# but once all are tuned it is level with reg_tsaft, and on this section it is a little worse. All four show mostly the
# tops of the sources, since no second stage can restore what the first has lost.
#
# ## Fig. 3b: at every noise level
#
# The paper leaves the group-sparse method out of its large comparison, as too slow. The other three keep one setting
# for all ten signal-to-noise ratios (SNRs).

# %%
MODEL_BASED = ("fkmig", "tsaft", "reg_tsaft")
scores = score_methods(run.store, dict.fromkeys(MODEL_BASED), run.profile.test_sections)
errors = 1000 * mse_by_snr(scores)

# %% jupyter={"source_hidden": true} tags=["hide-input"]
figure, axes = plt.subplots()
plotting.error_curves(axes, errors)
caption = (
    f"The error over {run.profile.test_sections:,} test sections. The dashed line is "
    "that of a blank picture."
)
run.figure(figure, "b_fig3b_migration_error", caption)
table = errors.T.assign(mean=errors.mean()).round(1)
run.table(table.rename_axis(columns="MSE × 1000 at dB"), "b_fig3b_migration_error")
say(f"""fkmig beats a blank picture at {(errors.fkmig < errors["all zero"]).sum()} of
    the ten SNRs. At the lowest ones a smeared picture is worse than none.""")

# %% [markdown]
# fkmig is the best on quiet records and reg_tsaft on noisy ones. On average they are level, where the paper has fkmig
# ahead.
#
# ## Why our fkmig is not the paper's
#
# The paper's Fig. 9 has fkmig too. Its mean error is almost ours, but only by cancellation: ours is far worse in
# heavy noise, and far better without it.
#
# The paper does not say how it scales a picture before scoring it, and that matters. Dividing by each picture's own
# peak turns a faint smear into a bright one. The alternative is one **gain** for all pictures. A gain of 1 leaves
# Stolt's result in the unit of $T_0$. That suits the score only because our sources have $T_0 = 1$, and in an
# experiment $T_0$ is unknown.


# %%
@experiment(probe={"sections": 1})
def fkmig_with_gains(gains, sections):
    """The MSE at each SNR on validation sections, for each gain."""
    simulator, total = Sections(), 0
    for sources, records in simulator.batches("validation", sections):
        waves = (virtual_waves(each, simulator.fourier, 64) for each in records)
        pictures = torch.stack([fk_migration(each) for each in waves])
        squares = [((gain * pictures).clamp(0, 1) - sources).square() for gain in gains]
        total += torch.stack([each.mean(dim=(2, 3)).sum(dim=1) for each in squares])
    return {"mse": (total / sections).tolist()}


# %%
gains, published = [n / 20 for n in range(1, 21)], fig9().fkmig
sections = min(200, run.profile.test_sections)
result = run.store.get(Job(fkmig_with_gains, gains=gains, sections=sections))
by_gain = 1000 * pd.DataFrame(result["mse"], gains, SNRS_DB)
nearest = (by_gain - published).pow(2).mean(axis=1).idxmin()

# %% jupyter={"source_hidden": true} tags=["hide-input"]
curves = {
    "each picture's own peak": errors.fkmig,
    "gain 1": by_gain.loc[1],
    f"gain {nearest:g}": by_gain.loc[nearest],
}
figure, axes = plt.subplots()
colours = COLOURS["fkmig"], "#66a61e", "#e7298a"
for (name, curve), colour in zip(curves.items(), colours, strict=True):
    axes.plot(curve, "o-", color=colour, ms=3, label=name)
axes.plot(published, "k:", lw=2, label="published")
axes.set(xlabel="SNR (dB)", ylabel="MSE × 1000")
plotting.legend_beside(axes)
caption = (
    "The same migrated pictures, scaled in three ways, beside the published curve."
)
run.figure(figure, "b_fkmig_scaling", caption)
own_peak, _, one_gain = ((c / published - 1).abs().max() for c in curves.values())
say(f"""With each picture's own peak we are up to {own_peak:.0%} off the published
    curve. With the one gain that fits best, {nearest:g}, we are at most {one_gain:.0%}
    off.""")

# %% [markdown]
# So the scaling is the likeliest cause: the published curve has the shape of pictures that are too faint, at every
# noise level. It does not explain everything. A very faint picture scores like a blank one. Yet at −20 dB the
# published error is above that of our blank picture, so the authors' sources may cover more pixels than ours. We also
# fitted the gain, and their sections and record length are not public. We cannot show that our test set is theirs.
# **So these notebooks compare methods only with each other, on our own sections.**
#
# A gain of 1 would be best of all, but it needs the sources' strength, which no experiment tells us. We keep the
# peak.
#
# ## Verdict
#
# The order in Fig. 3b depends on how the pictures are scaled, which the paper does not say, so it cannot be tested. For
# Fig. 4, [the protocol](../docs/protocol.md) takes a lead of 5% of the rival's mean error as the least that would
# matter.

# %% jupyter={"source_hidden": true} tags=["hide-input"]
ours = ", ".join(f"{name} {errors[name].mean():.1f}" for name in MODEL_BASED)
claim, why = "fkmig has the lowest error of the three", "the scaling is unpublished"
run.not_testable("B Fig. 3b", claim, "a plot", f"MSE × 1000: {ours}", why)

rival = test_errors.reg_tsaft
leads = 100 * (rival - test_errors["group-sparse tsaft"]) / rival.mean()
scope = f"against reg_tsaft at {snr_db:g} dB; one setting for all sections"
claim = "Group-sparse T-SAFT is the best T-SAFT, once tuned"
run.claim("B Fig. 4", claim, leads, "%", scope, "one picture", least=5)
run.finish()

# %% [markdown]
# ## Departures
#
# - The paper judges Fig. 4 by eye, with settings chosen for that one picture. We score one setting on many sections.
# - For Fig. 3b, T-SAFT's aperture and the number of FISTA iterations were chosen on validation sections at all ten
#   SNRs.
# - The library's f-k migration evaluates the spectrum exactly, where Stolt's and the one above interpolate it.
#
# ## Recap
#
# - T-SAFT sums the wave along each pixel's hyperbola. Stolt's f-k migration collapses the hyperbolas in the spectrum.
# - An inversion asks which sources would explain the wave, and so clears away the arcs that a sum leaves.
# - No second stage restores what the virtual wave has lost, so all four show mostly the tops of the sources.
# - The scaling of a picture moves its MSE as much as the method does. Compare only scores that were made in one way.
#
# ## Exercises
#
# **Try this.** Set `exact_wave = True`, and look at the titles in Fig. 4. fkmig's error falls by nearly half. That
# much of it belongs to the first stage.
#
# **Exercise 1.** Migrate the exact wave `v` of the three small sources with `tsaft`, at apertures of 4 and of 48
# pixels. What does the wider aperture buy?

# %% jupyter={"outputs_hidden": true, "source_hidden": true} tags=["solution", "hide-cell"]
# Solution 1
shown = {f"aperture {aperture}": tsaft(v, aperture) for aperture in (4, 48)}
shown = {title: u / u.max() for title, u in shown.items()}
figure = plotting.sections(shown, limits=(-1, 1), cmap="RdBu_r")
plotting.show(figure, "T-SAFT's picture with a narrow and with a wide aperture.")
say("A narrow aperture only copies the hyperbolas. A wide one gathers them to points.")

# %% [markdown]
# **Exercise 2.** Suppose that you have the diffusivity wrong. Film `points` at 60 dB, and compute the virtual wave with
# half, once and twice the true Fourier number. At which depth does `fk_migration` put the shallowest source, which lies
# at $z = 12$ and $y = 70$?

# %% jupyter={"outputs_hidden": true, "source_hidden": true} tags=["solution", "hide-cell"]
# Solution 2
record = add_noise(simulator.film(points), snr_db=60, seed=0)
for factor in (0.5, 1, 2):
    picture = fk_migration(virtual_waves(record, factor * simulator.fourier, 64))[0]
    print(f"With {factor:g} × Fo it lies at z = {picture[:, 70].argmax()}.")
say("The depth grows as the root of the diffusivity, since heat tells only z²/α.")

# %% [markdown]
# **Next,** [notebook 09](09_hybrid_vs_end_to_end.ipynb) replaces migration by a neural network.
