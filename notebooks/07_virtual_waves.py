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
# Ultrasound has good methods for finding such a source, but they need a wave, and heat does not travel as one. The
# paper's trick is to compute, from the temperature, the wave that the same sources *would* have sent out. It is
# called the **[virtual wave](../docs/glossary.md#virtual-wave)**.
#
# **It works, within a limit that the noise sets.** The wave comes back sharp near the surface and blurred further
# down. All data here are simulated.
#
# **You will learn**
#
# - how a temperature record and a wave from the same sources are linked;
# - why undoing that link magnifies noise, and how damping holds the noise back;
# - how to choose the damping by the L-curve, and how ADMM adds what we know about the wave.

# %% tags=["parameters"]
profile = "laptop"
recompute = False
out = "output"
snr_db = 30.0

# %%
from functools import cache

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
import torch
from curvelets.numpy import UDCT
from scipy import fft, ndimage

import thermolib
from thermolib import plotting
from thermolib.plotting import say
from thermolib.reconstruct import abel_matrix, kernel, virtual_waves
from thermolib.simulation import SNRS_DB, Sections, add_noise
from thermolib.store import Job, experiment

run = thermolib.start("07_virtual_waves", profile, recompute, out)

# %% [markdown]
# ## The forward model
#
# The paper works in a **[section](../docs/glossary.md#section)**: a slice through the part, 64 pixels deep ($z$) and
# 256 wide ($y$). It holds one to five square sources. The initial temperature $T_0$ is 1 inside them and 0 elsewhere,
# and no heat leaves the section.
#
# We count lengths in pixels and times in frames. The thermal [diffusivity](../docs/glossary.md#diffusivity) $\alpha$
# then becomes the **[Fourier number](../docs/glossary.md#fourier-number)**
# $\mathrm{Fo} = \alpha\,\Delta t/\Delta z^2$, which is 0.45 here.

# %%
simulator = Sections()
sources = simulator.masks("test", 1, first=3)
T0, Fo = sources[0].double().numpy(), simulator.fourier

# %% [markdown]
# Write $T_0$ as a sum of cosines, each with a wavenumber $\mathbf k = (k_z, k_y)$ and an amplitude $\hat T_0(\mathbf
# k)$. Every such **mode** evolves on its own. Under the heat equation it decays (Eq. 10). Under the wave equation, at
# a speed of one pixel a step, it swings:
#
# $$\hat T(\mathbf k, t) = \hat T_0(\mathbf k)\, e^{-\mathrm{Fo}\, |\mathbf k|^2 t}, \qquad
#   \hat T_\text{virt}(\mathbf k, t') = \hat T_0(\mathbf k) \cos(|\mathbf k|\, t').$$
#
# The camera sees only the top row. So the whole simulator is a cosine transform, a product, and the transform back.

# %%
k_z, k_y = (np.pi * np.arange(size) / size for size in T0.shape)
k = np.hypot(k_z[:, None], k_y)
T0_hat = fft.dctn(T0, norm="ortho")


def top_row(amplitudes):
    return fft.idctn(amplitudes, norm="ortho")[0]


T_clean = np.stack([top_row(T0_hat * np.exp(-Fo * k**2 * t)) for t in range(256)])
T_virt = np.stack([top_row(T0_hat * np.cos(k * t)) for t in range(128)])

assert np.allclose(T_clean, simulator.film(sources)[0], atol=1e-6)  # the library agrees
assert np.allclose(T_virt, simulator.wave(sources, 128)[0], atol=1e-6)

# %% [markdown]
# The camera adds white noise. In paper B the **signal-to-noise ratio** ([SNR](../docs/glossary.md#snr)) describes
# this record: it is the record's mean square over the noise's variance, in decibels. At 0 dB they are equal, and
# every 20 dB makes the noise ten times smaller.

# %%
record = add_noise(simulator.film(sources), snr_db, seed=0)
T = record[0].double().numpy()

# %% jupyter={"source_hidden": true} tags=["hide-input"]
WAVE = {"down": "t′", "unit": "share of $T_0$", "limits": (-0.6, 0.6), "cmap": "RdBu_r"}
layout = [["sources", "record"], ["wave", "record"]]
size = (plotting.WIDTH, 3.9)
figure, grid = plt.subplot_mosaic(layout, width_ratios=[1.6, 1], figsize=size)
SIGNED = {"cmap": "RdBu_r", "vmin": -0.6, "vmax": 0.6}
panels = {
    "sources": (T0, "sources $T_0$", "depth z (px)", {}),
    "wave": (T_virt[:64], "virtual wave $T_{virt}$", "virtual time t′", SIGNED),
    "record": (T, f"surface temperature T at {snr_db:g} dB", "frame t", {}),
}
for name, (image, title, down, style) in panels.items():
    drawn = grid[name].imshow(image, **style)
    figure.colorbar(drawn, label="share of $T_0$", shrink=0.85)
    grid[name].set(title=title, xlabel="y (px)", ylabel=down)
caption = (
    "One section's sources, the wave that they would send out, and what the camera "
    "records."
)
run.figure(figure, "b_fig1_forward", caption)
run.illustration("B Fig. 1", "Sources, surface temperature and virtual wave")

# %% [markdown]
# The temperature is a blur that says little of how deep or how large each source is. In the wave, every source draws
# a sharp arc, a **hyperbola**, whose apex lies at the source's depth. The wave has a clock $t'$ of its own and moves
# one pixel a step, so $t'$ also reads as a depth. The positive arc comes from a source's top, and the negative one
# from its bottom. The section's sides reflect it. That is the picture we would like to have measured.
#
# ## The kernel that links them
#
# Average the wave's $\cos(|k|\,t')$ over its time $t'$, with bell-shaped weights whose width grows as
# $\sqrt{\mathrm{Fo}\,t}$. The result is $e^{-\mathrm{Fo}\,|k|^2 t}$, which is just how that mode's temperature
# decays. So each mode's temperature is a weighted average of its wave, with the same weights for every mode. That
# makes it true at each pixel of the surface too (Eqs. 3–4):
#
# $$T(t) = \int_0^\infty K(t, t')\, T_\text{virt}(t')\, dt', \qquad K(t, t') =
#   \frac{1}{\sqrt{\pi\,\mathrm{Fo}\, t}}\, e^{-t'^2 / (4\,\mathrm{Fo}\, t)}.$$
#
# On our grid the **kernel** $K$ is a matrix, and the integral is a product with it.

# %%
t, t_virt = np.arange(1, 256)[:, None], np.arange(128)
K = np.exp(-(t_virt**2) / (4 * Fo * t)) / np.sqrt(np.pi * Fo * t)
K = np.vstack([np.zeros(128), K])  # at frame 0 no heat has reached the surface

assert np.allclose(K, kernel(256, 128, Fo))
assert np.abs(K @ T_virt - T_clean).max() < 1e-3 * T_clean.max()

# %% [markdown]
# To get the wave we must undo $K$. Its **singular values** say how hard that is. Each is the factor by which $K$
# shrinks one pattern of the wave, so undoing it magnifies that pattern's noise by the inverse.

# %%
singular_values = np.linalg.svd(K, compute_uv=False)
singular_values /= singular_values[0]

# %% jupyter={"source_hidden": true} tags=["hide-input"]
figure, (left, right) = plt.subplots(1, 2, figsize=(plotting.WIDTH, 3))
drawn = left.imshow(np.log10(K + 1e-12), "viridis", aspect="auto", vmin=-8)
figure.colorbar(drawn, label="log₁₀ K")
left.set(xlabel="virtual time t′", ylabel="frame t", title="the kernel")
right.semilogy(range(1, 41), singular_values[:40], "k.")
right.set(xlabel="number", ylabel="share of the largest", title="its singular values")
caption = "Each frame averages the wave over a widening span, so detail is lost."
run.figure(figure, "b_kernel", caption)
say(f"""Only {(singular_values > 1e-3).sum()} singular values exceed a thousandth of the
    largest, and only {(singular_values > 1e-9).sum()} exceed a billionth. So a pixel's
    {len(K)} frames hold just a handful of independent numbers, and each further one
    needs much less noise.""")

# %% [markdown]
# That is the price of diffusion. The problem is **ill-posed**: very different waves give nearly the same record, and
# to choose among them we must assume something.
#
# ## Two things that we know about the wave
#
# A wave has both signs, but it is made from something that has only one. Let $m(r)$ be the mean of $T_0$ over the
# circle of radius $r$ round a surface pixel. (The insulated surface acts as a mirror, which completes the circle.) That
# mean is never negative, and it is zero wherever the circle meets no source.
#
# One mode shows how the two are linked. Go a distance $r$ from the pixel, at the angle $\theta$ to the mode's crests,
# and the mode's phase changes by $|k|\, r \sin\theta$. Over the whole circle its mean is therefore that of
# $\cos(|k|\, r \sin\theta)$. But this is just the mode's *wave* at the time $t' = r \sin\theta$. What holds for every
# mode holds for their sum:
#
# $$m(r) = \frac{2}{\pi} \int_0^{\pi/2} T_\text{virt}(r \sin\theta)\, d\theta.$$
#
# This is the **Abel transform**. On our grid we take the wave as constant from the time $j$ to $j + 1$. That step
# covers the angles from $\arcsin(j/r)$ to $\arcsin((j + 1)/r)$, and their difference is its weight in the sum. We check
# it on the circles round one pixel.

# %%
r, j = np.arange(1, 65)[:, None], np.arange(127)
angles = np.arcsin(np.minimum(1, (j + 1) / r)) - np.arcsin(np.minimum(1, j / r))
heard = (T_virt[:-1, 128] + T_virt[1:, 128]) / 2  # the wave in each step
from_wave = 2 / np.pi * angles @ heard

theta = np.linspace(0, 2 * np.pi, 4000)
circles = [r * np.sin(theta), 128 + r * np.cos(theta)]  # (z, y), a row for each radius
m = ndimage.map_coordinates(T0, circles, order=1, mode="reflect").mean(axis=1)
assert np.corrcoef(from_wave, m)[0, 1] > 0.99

# %% jupyter={"source_hidden": true} tags=["hide-input"]
figure, axes = plt.subplots(figsize=(plotting.WIDTH, 2.8))
axes.plot(T_virt[:65, 128], color="0.7", label="the wave")
axes.plot(r, from_wave, color="#d1281e", label="its Abel transform")
axes.plot(r, m, "k:", label="the mean of $T_0$ over a circle")
axes.set(xlabel="virtual time t′, or radius r (px)", ylabel="share of $T_0$")
plotting.legend_beside(axes)
caption = (
    "At the middle pixel of the surface, the Abel transform undoes the wave's "
    "negative parts."
)
run.figure(figure, "b_abel", caption)

# %% [markdown]
# The authors' matrix $R$ holds these weights, with the radius $r = i + 1$ for its row $i$. They count both $i$ and $j$
# from 1, and leave out the factor $2/\pi$. So $x = R\,T_\text{virt}$ is nearly the circular mean, times $\pi/2$, and
# with $A = KR^{-1}$ the record is $T = Ax$.

# %%
i, j = np.indices((128, 128)) + 1
R = np.arcsin(np.minimum(1, (j + 1) / (i + 1))) - np.arcsin(np.minimum(1, j / (i + 1)))
A = K @ np.linalg.inv(R)

assert np.allclose(R, abel_matrix(128))

# %% [markdown]
# The paper's other idea is that a wave is made of few **curvelets**, which are short ripples with a direction. To
# test it, we keep the largest 5% of the wave's curvelets and drop the rest.

# %%
transform = UDCT(shape=(64, 256), num_scales=3)
coefficients = transform.vect(transform.forward(T_virt[:64]))
largest = np.abs(coefficients) >= np.quantile(np.abs(coefficients), 0.95)
compressed = transform.backward(transform.struct(coefficients * largest))

# %% jupyter={"source_hidden": true} tags=["hide-input"]
index = np.arange(coefficients.size)
strongest_fine = np.abs(coefficients * (index > coefficients.size // 6)).argmax()
only_that = coefficients * (index == strongest_fine)
curvelet = transform.backward(transform.struct(only_that))
shown = {
    "the wave": T_virt[:64],
    "its Abel transform": (R @ T_virt)[:64],
    "the wave from 5% of its curvelets": compressed,
    "one curvelet, amplified": 0.6 * curvelet / np.abs(curvelet).max(),
}
caption = (
    "The Abel transform has no negative (blue) part, and a few curvelets redraw the "
    "wave."
)
run.figure(plotting.sections(shown, **WAVE), "b_fig2_curvelets", caption)
run.illustration("B Fig. 2", "A virtual wave is sparse in curvelets")

# %% [markdown]
# Both assumptions hold. We go on with the first, as the paper does.
#
# ## Damping, and the L-curve
#
# Before we use it, we need a way to stop the noise from exploding. The simplest is **Tikhonov
# [regularisation](../docs/glossary.md#regularisation)**: ask for an $x$ that fits the record *and* is small,
#
# $$x_\lambda = \arg\min_x \lVert Ax - T\rVert^2 + \lambda^2 \lVert x\rVert^2
#   = (A^\top A + \lambda^2 I)^{-1} A^\top T.$$
#
# Patterns whose singular value is well above the **damping** $\lambda$ are kept, and the others are dropped.


# %%
def tikhonov(damping, T=T):
    return np.linalg.solve(A.T @ A + damping**2 * np.eye(128), A.T @ T)


dampings = np.linalg.norm(A, 2) * np.logspace(-6, 0, 121)
solutions = [tikhonov(damping) for damping in dampings]
misfit = np.array([np.linalg.norm(A @ x - T) for x in solutions])
size = np.array([np.linalg.norm(x) for x in solutions])

# %% [markdown]
# Which $\lambda$ is right? Start with a large one and lower it. At first the misfit $\lVert Ax - T\rVert$ falls
# quickly while the size $\lVert x\rVert$ hardly changes, because we are fitting signal. Then the misfit reaches the
# level of the noise and stops falling. From there on the size shoots up, because we are fitting noise.
#
# So size against misfit, on logarithmic axes, draws an L. This is the **L-curve**, and its corner is the $\lambda$ at
# which the signal is used up. We find the corner as the point where the curve bends most.

# %%
dx, dy = np.gradient(np.log(misfit)), np.gradient(np.log(size))
curvature = (dx * np.gradient(dy) - dy * np.gradient(dx)) / (dx**2 + dy**2) ** 1.5
corner = curvature.argmax()

# %% jupyter={"source_hidden": true} tags=["hide-input"]
picks = {
    "too little damping": max(corner - 25, 0),
    "the corner": corner,
    "too much damping": min(corner + 35, 120),
}
figure, grid = plt.subplot_mosaic(
    [["L", name] for name in picks],
    width_ratios=[1, 1.2],
    figsize=(plotting.WIDTH, 4.6),
)
grid["L"].loglog(misfit, size, "k")
colours = "#0173b2", "#d1281e", "#029e73"
for (name, pick), colour in zip(picks.items(), colours, strict=True):
    grid["L"].plot(misfit[pick], size[pick], "o", color=colour, label=name)
    drawn = grid[name].imshow(np.linalg.solve(R, solutions[pick])[:64], **SIGNED)
    grid[name].set(title=name, ylabel="t′")
grid[name].set_xlabel("y (px)")
grid["L"].set(xlabel="misfit ‖Ax − T‖", ylabel="size ‖x‖", title="the L-curve")
grid["L"].legend()
figure.colorbar(drawn, ax=[grid[name] for name in picks], label="share of $T_0$")
caption = "The L-curve, and the waves that three points on it give."
run.figure(figure, "b_l_curve", caption)

# %% [markdown]
# With too little damping the wave is buried in noise, and with too much it is a smear. The corner needs no knowledge
# of the noise level or of the truth.
#
# Now find the corner yourself. For each noise level, lower $\lambda$ until the wave is as sharp as it gets before the
# noise takes over. The quieter the record, the further you can go.


# %% jupyter={"source_hidden": true} tags=["hide-input"]
def on_l_curve(x, T):
    return np.log10([np.linalg.norm(A @ x - T), np.linalg.norm(x)])


@cache
def l_curve(snr_db):
    T = add_noise(simulator.film(sources), snr_db, seed=0)[0].double().numpy()
    return T, [on_l_curve(tikhonov(d, T), T) for d in np.logspace(-4.5, 0.5, 41)]


def damped_wave(snr_db, damping):
    T, curve = l_curve(snr_db)
    x = tikhonov(damping, T)
    size = (plotting.WIDTH, 2.5)
    figure, (left, right) = plt.subplots(1, 2, width_ratios=[1, 3], figsize=size)
    left.plot(*np.transpose(curve), "k")
    left.plot(*on_l_curve(x, T), "o", color="#d1281e")
    left.set(xlabel="log₁₀ misfit", ylabel="log₁₀ size", title="the L-curve")
    left.set(xlim=(-2.6, 0.3), ylim=(-1, 3))
    drawn = right.imshow(np.linalg.solve(R, x)[:64], **SIGNED)
    right.set(xlabel="y (px)", ylabel="t′", title="the wave, by damping alone")
    figure.colorbar(drawn, label="share of $T_0$", shrink=0.8)
    return figure


steps = (0.0001, 0.0003, 0.001, 0.003, 0.01, 0.03, 0.1)
controls = {"SNR (dB)": (10, 30, 50), "damping λ": steps}
caption = "The wave that each damping gives, and its place on the L-curve."
plotting.slider(damped_wave, controls, (30, 0.003), caption, few=profile == "smoke")

# %% [markdown]
# ## Adding the assumption, by ADMM
#
# Now we also ask that $x$ be non-negative and mostly zero. The norm $\lVert x \rVert_1$ is the sum of its entries,
# and a larger weight $\mu$ drives more of them to zero (Eq. 7):
#
# $$\min_{x \ge 0}\ \tfrac12\lVert Ax - T\rVert^2 + \mu\lVert x\rVert_1.$$
#
# The **alternating direction method of multipliers** ([ADMM](../docs/glossary.md#admm)) solves this with two copies
# of the answer. The copy $x$ fits the data, by a Tikhonov step. The copy $z$ obeys the assumption, by a threshold
# $\tau = \mu/\lambda^2$. Their running difference $u$ pulls them together:
#
# $$x \leftarrow (A^\top A + \lambda^2 I)^{-1}\big(A^\top T + \lambda^2 (z - u)\big), \quad z
#   \leftarrow \max(x + u - \tau, 0), \quad u \leftarrow u + x - z.$$

# %%
damping, tau = dampings[corner], 0.03 * np.sqrt(np.mean(T**2))
inverse = np.linalg.inv(A.T @ A + damping**2 * np.eye(128))
z = u = np.zeros((128, 256))
for _ in range(20):
    x = inverse @ (A.T @ T + damping**2 * (z - u))
    z = np.maximum(x + u - tau, 0)
    u = u + x - z
wave = np.linalg.solve(R, x)[:64]

# %% [markdown]
# The library does the same on the few patterns whose singular values matter, which is much faster for a long record.
# It can also run ADMM with the curvelet assumption (Eq. 8).

# %%
by_library = virtual_waves(record, Fo, 64, weight=damping)[0].numpy()
assert np.abs(by_library - wave).max() < 0.01 * np.abs(wave).max()

by_curvelets = virtual_waves(record, Fo, 64, constraint="curvelet")[0]

# %% jupyter={"source_hidden": true} tags=["hide-input"]
shown = {
    "the true wave": T_virt[:64],
    "damping alone": np.linalg.solve(R, solutions[corner])[:64],
    "ADMM, non-negative Abel transform": wave,
    "ADMM, few curvelets": by_curvelets,
}
caption = (
    f"The true virtual wave, and three estimates of it from the record at {snr_db:g} "
    "dB."
)
run.figure(plotting.sections(shown, **WAVE), "b_virtual_waves", caption)

# %% [markdown]
# The tops of the hyperbolas are back, though their deep flanks are lost, and non-negativity makes them crisper than
# damping alone does. But none is as sharp as the truth, and the blur grows with depth.
#
# ## Fig. 3a: which assumption is better?
#
# The experiment films each test section at ten noise levels, estimates its wave, and takes the **mean squared error**
# ([MSE](../docs/glossary.md#mse)) against the true wave. It is slow with curvelets, so it goes to the store as a
# `Job`. The store loads the result if a tiny run of the function, its *probe*, still gives the same numbers.


# %%
@experiment(probe={"sections": 1})
def virtual_wave_error(constraint, sections, snrs=SNRS_DB, first=20_000):
    """The MSE of the wave's first 64 rows, (SNRs, sections), and that of zero."""
    simulator, errors, zero = Sections(), [], []
    for sources, records in simulator.batches("test", sections, first):
        exact = simulator.wave(sources)
        chosen = records[[SNRS_DB.index(snr) for snr in snrs]].flatten(0, 1)
        waves = virtual_waves(chosen, simulator.fourier, 64, 0, constraint)
        errors.append((waves.view(-1, *exact.shape) - exact).square().mean(dim=(2, 3)))
        zero.append(exact.square().mean(dim=(1, 2)))
    return {
        "errors": torch.cat(errors, dim=1).numpy(),
        "zero": float(torch.cat(zero).mean()),
    }


# %%
sections = run.size(smoke=1, laptop=60, paper=1000)
both = ("abel", "curvelet")
jobs = (Job(virtual_wave_error, constraint=c, sections=sections) for c in both)
abel, curvelets = run.store.map(jobs)

# %% jupyter={"source_hidden": true} tags=["hide-input"]
columns = {
    "Abel": abel["errors"].mean(axis=1),
    "curvelets": curvelets["errors"].mean(axis=1),
    "all zero": abel["zero"],
}
errors = 1000 * pd.DataFrame(columns, pd.Index(SNRS_DB, name="SNR (dB)"), dtype=float)
figure, axes = plt.subplots()
plotting.error_curves(axes, errors)
axes.set_ylim(0, 20)  # the table has what leaves the plot
caption = (
    f"The wave's error over {sections} test sections. The dashed line is the error of "
    "answering zero everywhere."
)
run.figure(figure, "b_fig3a_virtual_wave_error", caption)
table = errors.round(1).T.rename_axis(columns="MSE × 1000 at dB")
run.table(table, "b_fig3a_virtual_wave_error")

# %% [markdown]
# Non-negativity is the tighter assumption, as the paper says. It also finds that curvelets win at −20 dB. In such noise
# neither method beats answering zero, and a few wild sections decide the mean. So there we take ten times as many.

# %%
noisiest = {"sections": 10 * sections, "snrs": [-20]}
jobs = (Job(virtual_wave_error, constraint=c, **noisiest) for c in both)
noisy_abel, noisy_curvelets = (result["errors"] for result in run.store.map(jobs))

# %% jupyter={"source_hidden": true} tags=["hide-input"]
say(f"""At −20 dB curvelets have the lower error on
    {(noisy_curvelets < noisy_abel).mean():.0%} of {noisy_abel.size} sections. But their
    worst section has {noisy_curvelets.max() / np.median(noisy_curvelets):,.0f} times
    their median error, and the Abel transform's worst has
    {noisy_abel.max() / np.median(noisy_abel):,.0f} times its own.""")

# %% [markdown]
# ## Verdict
#
# Both methods see the same sections, so we compare them section by section. The paper gives only a plot, and [the
# protocol](../docs/protocol.md) takes a lead of 5% of the rival's mean error as the least that would matter.

# %% jupyter={"source_hidden": true} tags=["hide-input"]
scope = "our thresholds and curvelets"
quiet_abel, quiet_curvelets = abel["errors"][1:], curvelets["errors"][1:]
for claim, winner, rival in (
    ("Above −20 dB the Abel transform beats curvelets", quiet_abel, quiet_curvelets),
    ("At −20 dB curvelets are better", noisy_curvelets, noisy_abel),
):
    leads = 100 * (rival - winner).mean(axis=0) / rival.mean()
    run.claim("B Fig. 3a", claim, leads, "%", scope, "a plot", least=5)
run.finish()

# %% [markdown]
# ## Departures
#
# - The authors' threshold $\tau$ is a fixed 1, so their result depends on the temperature's unit. Ours is a share of
#   the record's root mean square, chosen for each assumption on validation sections. Theirs is probably far higher
#   ([the protocol](../docs/protocol.md#what-we-tried-first)).
# - The curvelets are the uniform discrete transform of the `curvelets` package, not the paper's fast discrete one.
# - The squares have sides of 3 to 13 pixels, as the paper's pictures show. Its text says 2 to 6.
#
# ## Recap
#
# - Each pixel's temperature is a weighted average of its virtual wave, with weights that widen with time.
# - That average keeps only a handful of patterns above the noise, so the wave must be estimated with damping. The
#   corner of the L-curve says how much.
# - The wave's Abel transform is never negative. ADMM uses that to sharpen the estimate, but the blur still grows with
#   depth.
#
# ## Exercises
#
# **Try this.** Set `snr_db = 0`, and then `snr_db = 70`. Watch the L-curve's corner move, and the deepest hyperbola
# sharpen. The noise falls 3,000 times, and yet the wave gets only a few times sharper. The plot of the singular
# values shows why.
#
# **Exercise 1.** Would a faster camera help? Film for the same time with 4 and with 16 times as many frames, which
# divides Fo by as much. Count the kernel's singular values that exceed a thousandth of the largest.

# %% jupyter={"outputs_hidden": true, "source_hidden": true} tags=["solution", "hide-cell"]
# Solution 1
for faster in (1, 4, 16):
    patterns = np.linalg.matrix_rank(kernel(256 * faster, 128, Fo / faster), rtol=1e-3)
    print(f"{256 * faster:,} frames: {patterns} patterns")
say("More frames add hardly any patterns. They help only by averaging out the noise.")

# %% [markdown]
# **Exercise 2.** The L-curve does without the truth, but we have it. Find the damping in `dampings` whose wave is
# nearest to `T_virt`, over the first 64 rows. How much worse is the corner's wave?

# %% jupyter={"outputs_hidden": true, "source_hidden": true} tags=["solution", "hide-cell"]
# Solution 2
waves = np.linalg.inv(R)[:64] @ np.array(solutions)
mse = 1000 * ((waves - T_virt[:64]) ** 2).mean(axis=(1, 2))
for name, pick in {"the best": mse.argmin(), "the corner": corner}.items():
    print(f"{name}: λ = {dampings[pick]:.1g}, MSE × 1000 = {mse[pick]:.0f}")

# %% [markdown]
# **Next,** [notebook 08](08_model_based_reconstruction.ipynb) turns the wave into a picture of the sources.
