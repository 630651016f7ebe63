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
# # 01 · What does a thermography recording hold?
#
# *Paper A, §2.1, Figs. 1 and 3, Eqs. 1 and 14–15.*
#
# In **active infrared thermography** we heat a panel briefly and film it while it cools. Above a hidden defect the
# heat has nowhere to go, so the surface stays warm a little longer. That sounds easy to see.
#
# It is not, because an uneven lamp changes the temperature far more than a deep defect does. The defect is in the
# *shape* of each pixel's cooling curve. Here we compute the three classical summaries of that shape by hand, and fix
# the scores that the later notebooks use.
#
# **You will learn**
#
# - how a defect's depth and width show in a film, and in a pixel's cooling curve;
# - how the three classical methods, PCA, TSR and PPT, take the lamp out of the picture;
# - how an image is scored, by its contrast, its SNR and its AUC.

# %% tags=["parameters"]
profile = "laptop"
recompute = False
out = "output"
material = "CFRP"  # CFRP, PLA or PVC
noise_k = 0.025  # the camera's noise, in kelvin

# %%
from dataclasses import replace

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
from matplotlib.colors import PowerNorm

import thermolib
from thermolib import metrics, plotting
from thermolib.enhance import PCA, PPT, TSR, Raw
from thermolib.plotting import say
from thermolib.simulation import DESIGNS, SIDE_MM, Panel

run = thermolib.start("01_airt_preprocessing", profile, recompute, out)

# %% jupyter={"source_hidden": true} tags=["hide-input"]
run.figure(plotting.lamp_test(), "a_fig1_setup", "The test, seen from the side.")
run.illustration("A Fig. 1", "The set-up: lamps, panel and camera")

# %% [markdown]
# ## The specimens
#
# The paper tests carbon-fibre-reinforced polymer ([CFRP](../docs/glossary.md#cfrp)) and two plastics, PLA and PVC.
# The first two have Teflon (PTFE) inserts, and the third has holes drilled from the back. Its CFRP and PLA recordings
# are not public, and its PVC set is an 11 GB download. So **our specimens are simulated**, by solving the heat
# equation
#
# $$\rho c\,\frac{\partial T}{\partial t} = \nabla\cdot(k\,\nabla T)$$
#
# in three dimensions, with $\rho c$ the heat capacity per volume and $k$ the conductivity. Heat can flow *round* a
# defect, and that is what hides the small, deep ones. Both faces lose heat, the lamp is uneven, the surface has a
# texture, and the camera adds noise. The defects have the paper's depths, and the other numbers are ordinary
# laboratory values.

# %% jupyter={"source_hidden": true} tags=["hide-input"]
layouts = {name: np.full((400, 400), np.nan) for name in DESIGNS}
for name, layout in layouts.items():
    for defect in Panel(name).defects:
        layout[defect.covers(400)] = defect.depth_mm
unit = "depth below the surface (mm)"
figure = plotting.gallery(layouts, 3, unit, (0, 3), SIDE_MM / 400, cmap="viridis")
caption = (
    "The known defects of one panel of each material. We call this the ground truth."
)
run.figure(figure, "a_fig3_specimens", caption)
run.illustration("A Fig. 3", "The specimens and their defects")

# %% jupyter={"source_hidden": true} tags=["hide-input"]
designs = {}
for name, design in DESIGNS.items():
    pulses = [f"{pulse:g}" if pulse else "flash" for pulse in design.pulses_s]
    designs[name] = {
        "thickness (mm)": f"{design.thickness_mm:g}",
        "defects": "PTFE inserts" if design.insert_mm else "back-drilled holes",
        "heating (s)": ", ".join(pulses),
        "frames a second": f"{design.fps:g}",
        "cooling filmed (s)": f"{design.cooling_s:g}",
    }
plotting.show_table(pd.DataFrame(designs))

# %% [markdown]
# ## Cooling curves
#
# A recording is an array of frames, with axes (time, y, x). `prepare` finds the end of the heating and subtracts the
# cold frames before it, which leaves the temperature *rise* $\Delta T$. It also averages the slow late cooling, so
# that 128 samples remain.

# %%
panel = Panel(material, pixels=run.profile.pixels, noise_k=noise_k)
recording, labels, depths, _ = panel.specimen()
cooling = thermolib.prepare(recording)
t, S = cooling.times, cooling.curves.astype(float)  # S is (pixels, 128)

# %% jupyter={"source_hidden": true} tags=["hide-input"]
pixel_mm = SIDE_MM / len(labels)
frames = {f"{t[k]:.1f} s after heating": cooling.rise[k] for k in (3, 40, 80, -1)}
figure = plotting.gallery(frames, unit="rise (K)", pixel_mm=pixel_mm)
run.figure(figure, "a_raw_frames", "Four frames of the cooling.")

# %% [markdown]
# The lamp's spot is the strongest thing in every frame. Shallow defects show early and fade, and the deepest hardly
# show at all. To see what a defect does, we compare the curve above it with the curve at the same place on a sound
# twin of the panel. `labels` numbers the defects from 1, and is 0 on sound material.

# %%
flawless = Panel(material, pixels=run.profile.pixels, noise_k=0, sound=True)
twin = thermolib.prepare(flawless.specimen().recording)
widest = {d: labels == 1 + np.flatnonzero(depths == d)[0] for d in np.unique(depths)}
above = {depth: cooling.rise[:, where].mean(axis=1) for depth, where in widest.items()}
without = {depth: twin.rise[:, where].mean(axis=1) for depth, where in widest.items()}

# %% jupyter={"source_hidden": true} tags=["hide-input"]
figure, (left, right) = plt.subplots(1, 2)
shallow = sorted(widest)[1]
left.loglog(t, above[shallow], "#d1281e", label=f"above a defect {shallow:g} mm deep")
left.loglog(t, without[shallow], "k--", label="sound")
left.set(xlabel="time after heating (s)", ylabel="rise (K)")
left.yaxis.set_major_formatter("{x:g}"), left.yaxis.set_minor_formatter("{x:g}")
colours = plt.cm.viridis(np.linspace(0, 0.9, len(widest)))
for depth, colour in zip(widest, colours, strict=True):
    excess = 100 * (above[depth] / without[depth] - 1)
    right.semilogx(t, excess, color=colour, label=f"{depth:g} mm deep")
right.set(xlabel="time after heating (s)", ylabel="excess over the sound twin (%)")
left.legend(), right.legend()
caption = "A defect's cooling curve beside a sound one, and the excess at each depth."
run.figure(figure, "a_cooling_curves", caption)

# %% [markdown]
# Depth is written in time. Heat needs about $L^2/\alpha$ to reach depth $L$, where $\alpha = k/\rho c$ is the
# [diffusivity](../docs/glossary.md#diffusivity). So deeper defects peak later, and much more weakly.
#
# The panel has every width at every depth. Drag the sliders to visit each defect, with the lamp divided out by the
# twin. A deep defect is blurred as well as late, and a narrow one fades early, because heat flows round it.

# %% jupyter={"source_hidden": true} tags=["hide-input"]
design, excess = DESIGNS[material], 100 * (cooling.rise / twin.rise - 1)
curves = np.transpose([excess[:, labels == n + 1].mean(1) for n in range(len(depths))])
scale = PowerNorm(0.5, vmin=0, vmax=curves.max())


def one_defect(depth, width):
    number = design.depths_mm.index(depth) * len(design.widths_mm)
    number += design.widths_mm.index(width)
    y, x = panel.defects[number][:2]
    figure, grid = plt.subplot_mosaic("abcd;eeee", figsize=(plotting.WIDTH, 4.4))
    for name, k in zip("abcd", (10, 40, 60, 85), strict=True):
        extent = (-x, SIDE_MM - x, SIDE_MM - y, -y)
        drawn = grid[name].imshow(excess[k], norm=scale, extent=extent)
        grid[name].set(title=f"{t[k]:.1f} s", xlim=(-11, 11), ylim=(11, -11))
        grid["e"].axvline(t[k], color="0.6", ls=":")
    grid["a"].set_ylabel("mm from the defect")
    figure.colorbar(drawn, ax=[grid[name] for name in "abcd"], label="excess (%)")
    grid["e"].plot(t, curves, color="0.88", lw=0.8)
    grid["e"].plot(t, curves[:, number], color="#d1281e")
    grid["e"].set(xlabel="time after heating (s)", ylabel="excess (%)", xlim=(0, t[-1]))
    return figure


controls = {"depth (mm)": design.depths_mm, "width (mm)": sorted(design.widths_mm)}
start = design.depths_mm[1], design.widths_mm[1]
caption = "One defect's film, and its excess over the sound twin. The others are grey."
plotting.slider(one_defect, controls, start, caption, few=profile == "smoke")

# %% [markdown]
# A real test has no twin to divide by. So each method below sums up a pixel's curve in a few numbers, and each number,
# taken over all pixels, makes an image.
#
# ## Principal component analysis (PCA)
#
# Eq. 1 subtracts each pixel's mean over time, $\hat{\mathbf S} = \mathbf S - \mu$. We also subtract the mean curve.
# The singular value decomposition $\hat{\mathbf S} = U\Sigma V^\top$ then lists the ways in which the curves differ,
# the largest first. The columns of $V$ are those ways, and the columns of $U\Sigma$ say how much of each a pixel has.

# %%
S_hat = S - S.mean(axis=1, keepdims=True)
S_hat -= S_hat.mean(axis=0)
U, sigma, V_transposed = np.linalg.svd(S_hat, full_matrices=False)
components = cooling.as_images(U[:, :4] * sigma[:4])  # (4, y, x)

# %% [markdown]
# The library gives the same images, up to a factor.

# %%
library = PCA().fit_transform(cooling)
for k in range(4):
    assert abs(np.corrcoef(components[k].ravel(), library[k].ravel())[0, 1]) > 0.9999

# %% jupyter={"source_hidden": true} tags=["hide-input"]
shown = {f"component {k + 1}": components[k] for k in range(4)}
figure = plotting.gallery(shown, unit="score (K)", pixel_mm=pixel_mm, cmap="RdBu_r")
run.figure(figure, "a_pca", "The first four components.")

# %% [markdown]
# The first component keeps most of the lamp, which leaves the next ones flat enough to show deeper defects.
#
# ## Thermographic signal reconstruction (TSR)
#
# After a flash, a thick sound part cools as $t^{-1/2}$, which is a straight line in log–log axes. A defect bends that
# line. So do a long pulse and the back wall, but they bend every pixel's alike. [TSR](../docs/glossary.md#tsr) fits a
# polynomial to each pixel's curve in those axes,
#
# $$\ln \Delta T = \sum_{n=0}^{4} a_n (\ln t)^n,$$
#
# and shows its slope and its curvature. A pixel that got more heat only has a larger $a_0$, so both ignore the lamp.

# %%
polynomial = np.polynomial.polynomial
a = polynomial.polyfit(np.log(t), np.log(S.T.clip(min=1e-3)), deg=4)  # (5, pixels)
when = t[[60]]
slope = cooling.as_images(polynomial.polyval(np.log(when), polynomial.polyder(a)))
curvature = cooling.as_images(
    polynomial.polyval(np.log(when), polynomial.polyder(a, 2))
)

# %% [markdown]
# The library agrees on every curve that noise has not pushed down to zero. It treats such samples with more care.

# %%
smooth = (S[:, 1:] > 0.1 * np.abs(S[:, :-1])).all(axis=1) & (S.min(axis=1) > 1e-3)
library = TSR(degree=4).derivative(cooling, when, order=1)
assert np.allclose(library.ravel()[smooth], slope.ravel()[smooth], atol=1e-3)

# %% [markdown]
# ## Pulsed phase thermography (PPT)
#
# [PPT](../docs/glossary.md#ppt) takes the Fourier transform of each curve over the record's duration $D$, and shows
# its phase:
#
# $$\varphi_n = \arg \sum_k \Delta T(t_k)\, e^{-2\pi i\, n\, t_k / D}\, \Delta t_k.$$
#
# More heat multiplies the sum and leaves its phase alone, so this too ignores the lamp. Low frequencies $n$ see
# deepest. Our samples are unevenly spaced, hence the widths $\Delta t_k$, and we first remove each curve's mean.

# %%
dt, n = np.gradient(t), np.arange(1, 5)
centred = S - np.average(S, axis=1, weights=dt, keepdims=True)
spectrum = (centred * dt) @ np.exp(-2j * np.pi * np.outer(t, n) / dt.sum())
spectrum /= spectrum.mean(axis=0)  # so that phases count from the mean curve's
phases = cooling.as_images(np.angle(spectrum))  # (4, y, x)
assert np.allclose(PPT(window=1).fit_transform(cooling)[:4], phases, atol=1e-3)

# %% jupyter={"source_hidden": true} tags=["hide-input"]
shown = {
    f"TSR slope, {when[0]:.1f} s": slope[0],
    f"TSR curvature, {when[0]:.1f} s": curvature[0],
}
shown |= {f"PPT phase {k} (rad)": phases[k - 1] for k in (1, 4)}
figure = plotting.gallery(shown, pixel_mm=pixel_mm, cmap="viridis")
caption = (
    "TSR's two derivatives, which have no unit, and PPT's phase at two frequencies."
)
run.figure(figure, "a_tsr_ppt", caption)

# %% [markdown]
# The lamp is nearly gone from all four, and they favour different depths. A shallow defect is already fading while a
# deep one still grows, so the two can have opposite signs, and one between them can vanish. Each method makes up to
# 32 such images: TSR its coefficients and its derivatives at several times, PPT a phase for each frequency, and PCA
# its components.
#
# ## Scoring an image
#
# Let $\bar Y_d$ be the mean of an image over a defect, and $\bar Y_s$ and $\sigma_s$ its mean and standard deviation
# over the sound area. The paper scores it by contrast and by the signal-to-noise ratio,
# [SNR](../docs/glossary.md#snr) (Eqs. 14–15):
#
# $$\text{contrast} = \frac{|\bar Y_d - \bar Y_s|}{\bar Y_d + \bar Y_s}, \qquad
#   \text{SNR} = 20\log_{10}\frac{|\bar Y_d - \bar Y_s|}{\sigma_s}\ \text{dB}.$$
#
# We take the sound area to be everything more than three pixels from a defect.

# %%
Y, defect, sound = cooling.rise[40], labels == 1, metrics.sound_region(labels)
snr_db = 20 * np.log10(abs(Y[defect].mean() - Y[sound].mean()) / Y[sound].std())
library = metrics.score(Y[None], labels).snr_db[0, 0]
assert np.isclose(max(snr_db, -20), library, atol=0.01)

# %% [markdown]
# The paper's contrast changes when a constant is added to the image, so it depends on the temperature scale. Here is
# the same frame in three units.


# %%
def contrast(Y):
    Y_d, Y_s = Y[defect].mean(), Y[sound].mean()
    return abs(Y_d - Y_s) / (Y_d + Y_s)


say(f"""The contrast is {contrast(Y):.3f} as a rise, {contrast(Y + 22):.3f} in °C and
    {contrast(Y + 295):.3f} in kelvin.""")

# %% [markdown]
# So we fix one convention for all methods.
#
# - Each image is scaled to run from 0 to 1. For each defect on its own, it is then inverted if that defect is darker
#   than the sound area.
# - Each defect is scored on its own, with SNR cut off below at −20 dB, and the scores are averaged.
# - A method makes up to 32 images. We pick its best one by looking at the ground truth. An inspector cannot do that,
#   so all these scores are optimistic. A method's SNR and its AUC may come from different images.
#
# We add a third score, the area under the ROC curve (**[AUC](../docs/glossary.md#auc)**). It is the chance that a
# defect pixel can be told from a sound one by its value alone, from 0.5 for a blind image to 1 for a perfect one. It
# depends only on the order of the grey values, so no stretching of them can improve it. Notebook 19 shows why that
# matters.

# %%
best = {}
for method in (Raw(), PCA(), TSR(), PPT()):
    images = method.fit_transform(cooling)
    best[method.name] = images[metrics.pick_with_truth(images, labels)]

# %% jupyter={"source_hidden": true} tags=["hide-input"]
figure = plotting.gallery(
    best, unit="each method's own unit", pixel_mm=pixel_mm, truth=labels > 0
)
caption = "Each method's image with the best SNR. The outlines are the ground truth."
run.figure(figure, "a_classical_best", caption)
stack, index = np.stack(list(best.values())), pd.Index(depths, name="depth (mm)")
snr = pd.DataFrame(metrics.score(stack, labels).snr_db.T, index, list(best))
auc = pd.DataFrame(metrics.defect_auc(stack, labels).T, index, list(best))
table = {
    "SNR (dB)": snr.groupby(level=0).mean().map("{:z.0f}".format),
    "AUC": auc.groupby(level=0).mean().map("{:.2f}".format),
}
plotting.show_table(pd.concat(table, axis=1))
seen = (snr > 6).sum()
say(f"""Count a defect as seen when it stands two standard deviations above the sound
    area, which is 6 dB. Then the best raw frame shows {seen["Raw"]} of {len(snr)}, PCA
    {seen["PCA"]}, TSR {seen["TSR"]} and PPT {seen["PPT"]}. These are the marks for the
    autoencoder to beat.""")
run.finish()

# %% [markdown]
# ## Departures
#
# - The specimens are simulated. Their sizes, pulses and frame rates are our choice, except for PVC's.
# - The paper has no public code, but its authors' earlier repositories do. Those fit TSR in linear time, and ours is
#   the standard log–log fit.
# - That earlier code also takes a running median of three frames. We average late frames instead.
#
# ## Recap
#
# - A defect keeps the surface above it warm. A deeper one does so later and more faintly, and a narrower one for a
#   shorter time.
# - The lamp multiplies a pixel's whole curve, while a defect changes its shape. TSR and PPT see only the shape, and PCA
#   gathers most of the lamp in its first component.
# - Contrast depends on the temperature scale, and SNR on how flat the background is. The AUC depends only on the order
#   of the grey values.
#
# ## Exercises
#
# **Try this.** Set `material = "PVC"`. A flash and an air-filled hole make a far stronger signal. Look at the last
# table: does the order of the methods change?
#
# **Exercise 1.** Give the panel a patchy coat of paint: multiply each pixel's whole curve by its own random factor
# between 0.5 and 1.5. Which of the four methods keep the SNR of their best image?

# %% jupyter={"outputs_hidden": true, "source_hidden": true} tags=["solution", "hide-cell"]
# Solution 1
paint = np.random.default_rng(0).uniform(0.5, 1.5, labels.shape).astype("float32")
painted = replace(cooling, rise=paint * cooling.rise)
table = pd.DataFrame()
for name, film in {"bare": cooling, "painted": painted}.items():
    for method in (Raw(), PCA(), TSR(), PPT()):
        snr = metrics.score(method.fit_transform(film), labels).snr_db.mean(axis=1)
        table.loc[name, method.name] = f"{snr.max():z.0f} dB"
plotting.show_table(table)
say("Only the raw frames suffer. To the others, paint is just one more uneven lamp.")

# %% [markdown]
# **Exercise 2.** Compute an AUC from its definition. In TSR's `slope`, compare every pixel of the widest of the deepest
# defects with every sound pixel, and count how often it is the brighter. Check your number against
# `metrics.defect_auc`, which lets a defect be either bright or dark.

# %% jupyter={"outputs_hidden": true, "source_hidden": true} tags=["solution", "hide-cell"]
# Solution 2
number = depths.argmax()  # of each depth, the widest comes first
brighter = np.mean(slope[0][labels == number + 1][:, None] > slope[0][sound])
by_hand = max(brighter, 1 - brighter)
assert np.isclose(by_hand, metrics.defect_auc(slope, labels)[0, number], atol=1e-3)
print(f"The AUC is {by_hand:.2f}.")

# %% [markdown]
# **Next,** [notebook 02](02_architectures.ipynb) builds the paper's [autoencoder](../docs/glossary.md#autoencoder).
