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
# # 07 · Can heat be turned into sound?
#
# *Paper B, §II A, Figs. 1–3a.*
#
# Paper B asks a harder question than paper A: not where a defect lies in the picture, but where in the *volume*.
# Something inside the part is heated for an instant, say a steel rod by induction, and we film the surface.
#
# Ultrasound has good methods for such problems, but heat does not travel as a wave. The trick is to compute, from the
# temperature, the wave that the same sources *would* have sent out.

# %% tags=["parameters"]
profile = "laptop"
recompute = False
out = "output"
snr_db = 30.0

# %%
import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
import torch
from curvelets.numpy import UDCT

import thermolib
from thermolib import plotting, slab
from thermolib.plotting import say
from thermolib.reconstruct import virtual_waves as stage_one
from thermolib.simulation.sections import SNRS_DB, Sections, add_noise
from thermolib.store import Job

run = thermolib.start("07_virtual_waves", profile, recompute, out)
simulator = Sections()
fourier = simulator.fourier

# %% [markdown]
# ## Two equations, one start
#
# In an insulated slab every cosine mode of the initial temperature $T_0$ evolves on its own. Heat decays and a wave
# swings:
#
# $$\hat T(\mathbf k, t) = \hat T_0(\mathbf k)\, e^{-\alpha |\mathbf k|^2 t}, \qquad
#   \hat T_\text{virt}(\mathbf k, t') = \hat T_0(\mathbf k) \cos(c |\mathbf k| t').$$
#
# We count in pixels and frames, with $c = 1$, so that $\alpha$ becomes the Fourier number, 0.45. All data here are
# simulated.

# %%
sources = simulator.masks("test", 1, first=3)
clean = simulator.film(sources)
noisy = add_noise(clean, snr_db, seed=0)
exact = slab.virtual_wave(sources, 128)

figure, grid = plt.subplots(2, 2, figsize=(plotting.WIDTH, 4.4), sharex=True)
panels = [
    (clean[0], "surface temperature", "frame", "inferno"),
    (noisy[0], f"with noise, {snr_db:g} dB", "frame", "inferno"),
    (exact[0, :64], "virtual wave", "virtual time", "RdBu_r"),
    (sources[0], "sources $T_0$", "depth (px)", "inferno"),
]
for axes, (image, title, down, colours) in zip(grid.flat, panels, strict=True):
    limits = {"vmin": -0.6, "vmax": 0.6} if colours == "RdBu_r" else {}
    figure.colorbar(axes.imshow(image, colours, aspect="auto", **limits), label="share of $T_0$")
    axes.set(title=title, ylabel=down, xlabel="y (px)" if axes in grid[1] else "")
run.figure(figure, "b_fig1_forward")
run.illustration("B Fig. 1", "Sources, surface temperature and virtual wave")

# %% [markdown]
# The temperature is a blur in which the deep sources drown. In the wave, every source draws a sharp hyperbola whose
# apex is at its depth.
#
# ## The kernel that links them
#
# A Gaussian average of a cosine is an exponential, so, mode by mode and therefore everywhere (Eqs. 3–4),
#
# $$T(t) = \int_0^\infty K(t, t')\, T_\text{virt}(t')\, dt', \qquad K(t, t') =
#   \frac{c}{\sqrt{\pi\alpha t}}\, e^{-c^2 t'^2 / 4\alpha t}.$$

# %%
K = stage_one.kernel(256, 128, fourier)
assert np.abs(K @ exact[0].numpy() - clean[0].numpy()).max() < 1e-3 * clean.max()

factors = stage_one.factorise(256, 64, fourier, 0, "abel")
projected, outside = stage_one.project(noisy, factors.left)
weights, residual, solution, curvature = stage_one.l_curve(factors.values, projected.square().sum(dim=2), outside)
corner = curvature[0].argmax()

figure, (left, middle, right) = plt.subplots(1, 3, figsize=(plotting.WIDTH, 3))
figure.colorbar(left.imshow(np.log10(K + 1e-12), "viridis", aspect="auto", vmin=-8), label="log₁₀ K")
left.set(xlabel="virtual time t′", ylabel="frame t", title="the kernel")
values = np.linalg.svd(K, compute_uv=False)[:40]
middle.semilogy(values / values[0], "k.")
middle.set(xlabel="index", ylabel="relative size", title="its singular values")
right.loglog(residual[0], solution[0], "k")
right.plot(residual[0, corner], solution[0, corner], "ro", label="corner")
right.set(xlabel="misfit ‖Ax − T‖", ylabel="size ‖x‖", title="the L-curve")
right.legend()
run.figure(figure, "b_kernel")
say(f"""The kernel turns the wave into the temperature, as the assertion checks. But only {len(factors.values)} of its
    singular values exceed a billionth of the first. Each column of {len(K)} samples holds about that many numbers at
    best, and fewer with noise.""")

# %% [markdown]
# That is the price of diffusion, and also a gift: a matrix of such low rank is cheap to work with.
#
# ## Two kinds of prior knowledge
#
# To go backwards we must assume something. A wave has both signs, but its **Abel transform** $x = R\,T_\text{virt}$
# is a mean of $T_0$ over circles, which is never negative. With $A = KR^{-1}$, Eq. 7 is
#
# $$\min_{x \ge 0}\ \tfrac12\lVert Ax - T\rVert^2 + \mu\lVert x\rVert_1.$$
#
# Or we may assume that the wave is made of few **curvelets**, short oriented ripples (Eq. 8).

# %%
wave = exact[0, :64].numpy()
frame = UDCT(shape=wave.shape, num_scales=3)
coefficients = frame.vect(frame.forward(wave))
largest = np.abs(coefficients) >= np.quantile(np.abs(coefficients), 0.95)
one = (
    np.arange(coefficients.size)
    == np.abs(coefficients * (np.arange(coefficients.size) > coefficients.size // 6)).argmax()
)
curvelet = frame.backward(frame.struct(coefficients * one))
shown = {
    "Abel transform of the wave": stage_one.abel_matrix(64) @ wave,
    "one curvelet, enlarged": 0.6 * curvelet / np.abs(curvelet).max(),
    "the wave": wave,
    "the wave from 5% of its curvelets": frame.backward(frame.struct(coefficients * largest)),
}
run.figure(
    plotting.sections(shown, down="t′", unit="share of $T_0$", limits=(-0.6, 0.6), cmap="RdBu_r"), "b_fig2_curvelets"
)
run.illustration("B Fig. 2", "A virtual wave is sparse in curvelets")

# %% [markdown]
# Both assumptions hold. ADMM enforces either by alternating a least-squares step, damped by $\lambda$ from the
# L-curve's corner, with a threshold $\tau$:
#
# $$x \leftarrow (A^\top A + \lambda^2 I)^{-1}\big(A^\top T + \lambda^2 (z - u)\big), \quad z
#   \leftarrow \max(x + u - \tau, 0), \quad u \leftarrow u + x - z.$$
#
# Here it is with dense matrices, as in the paper. The library's low-rank version gives the same wave.

# %%
T, R_inverse = noisy[0].double().numpy(), np.linalg.inv(stage_one.abel_matrix(128))
A, damping = K @ R_inverse, weights[corner].item() ** 2
tau = stage_one.THRESHOLDS["abel"] * np.sqrt(np.mean(T**2))
solve = np.linalg.inv(A.T @ A + damping * np.eye(128))
z = u = np.zeros((128, 256))
for _ in range(20):
    x = solve @ (A.T @ T + damping * (z - u))
    z = np.maximum(x + u - tau, 0)
    u = u + x - z

abel, curvelets = (stage_one.virtual_waves(noisy, fourier, 64, constraint=kind) for kind in ("abel", "curvelet"))
assert torch.allclose(abel[0].double(), torch.tensor(R_inverse @ x)[:64], atol=5e-3)
shown = {"Abel transform, non-negative": abel[0], "sparse curvelets": curvelets[0]}
run.figure(
    plotting.sections(shown, down="t′", unit="share of $T_0$", limits=(-0.6, 0.6), cmap="RdBu_r"), "b_virtual_waves"
)

# %% [markdown]
# The hyperbolas are back, blurred the more the deeper they lie.
#
# ## Fig. 3a: which is better?
#
# The experiment films each test section at ten noise levels, estimates its wave, and compares that with the exact
# one. It is slow with curvelets, so it goes to the store as a `Job`, which loads the result if the function and its
# settings are unchanged.


# %%
def virtual_wave_error(constraint, sections, threshold=None, split="test"):
    """Mean squared error of the first 64 rows of the virtual wave at each SNR, and that of answering zero."""
    errors, zero = [], []
    for masks, records in simulator.batches(split, sections):
        exact = slab.virtual_wave(masks, simulator.depth)
        waves = stage_one.virtual_waves(
            records.flatten(0, 1), simulator.fourier, simulator.depth, 0, constraint, threshold
        )
        errors.append((waves.view(-1, *exact.shape) - exact).square().mean(dim=(2, 3)))
        zero.append(exact.square().mean(dim=(1, 2)))
    return {"mse": torch.cat(errors, dim=1).mean(dim=1).tolist(), "zero": float(torch.cat(zero).mean())}


# %%
jobs = (Job(virtual_wave_error, constraint=kind, sections=run.profile.stage_sections) for kind in ("abel", "curvelet"))
by_abel, by_curvelets = run.store.map(jobs)
columns = {"Abel": by_abel["mse"], "curvelets": by_curvelets["mse"], "all zero": by_abel["zero"]}
errors = 1000 * pd.DataFrame(columns, pd.Index(SNRS_DB, name="SNR (dB)"))
figure, axes = plt.subplots()
plotting.error_curves(axes, errors)
run.figure(figure, "b_fig3a_virtual_wave_error")
run.table(errors.round(1).T, "b_fig3a_virtual_wave_error")

wins = errors.Abel < errors.curvelets
ours = (
    f"Abel is better at {wins.iloc[1:].sum()} of the 9 SNRs above −20 dB, and "
    f"{'better' if wins[-20] else 'worse'} at −20 dB"
)
say(f"Over {run.profile.stage_sections} test sections, {ours}. Non-negativity is the tighter constraint.")
outcome = "agrees" if wins.iloc[1:].all() else "inconclusive" if wins.any() else "differs"
run.claim("B Fig. 3a", "Abel beats curvelets, except at −20 dB", "a plot", ours, outcome)
run.finish()

# %% [markdown]
# ## Departures
#
# - The authors' threshold is a fixed 1, so their result depends on the temperature's unit. Ours is a share of the
#   record's root mean square, chosen for each prior on validation sections.
# - The curvelets are the uniform discrete transform of the `curvelets` package, not the paper's FDCT.
# - The squares have sides of 3 to 13 pixels, as the published masks show. The paper's text says 2 to 6.
#
# **Try this.** Set `snr_db = 0`, then `70`. Every 20 dB buys only a little more depth: why?
