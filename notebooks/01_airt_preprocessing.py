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
# Heat a panel briefly and film it while it cools. Above a defect the heat has nowhere to go, so the
# surface stays warm a little longer. That sounds easy to see. Here we find out why it is not, meet the three
# classical remedies, and fix the yardstick that the later notebooks use.

# %% tags=["parameters"]
profile = "laptop"
recompute = False
out = "output"
material = "CFRP"  # CFRP, PLA or PVC
noise_k = 0.025  # the camera's noise

# %%
import matplotlib.pyplot as plt
import numpy as np
import pandas as pd

import thermolib
from thermolib import metrics, plotting
from thermolib.enhance.classical import PPT, TSR, Raw
from thermolib.enhance.pca import PCA
from thermolib.plotting import drawings, say
from thermolib.simulation.panels import DESIGNS, SIDE_MM, Panel

run = thermolib.start("01_airt_preprocessing", profile, recompute, out)
run.figure(drawings.lamp_test(), "a_fig1_setup")
run.illustration("A Fig. 1", "The set-up: lamps, panel and camera")

# %% [markdown]
# ## The specimens
#
# The paper's CFRP and PLA recordings are not public, and its PVC set is an 11 GB download. So **our
# specimens are simulated**, by solving
#
# $$\rho c\,\frac{\partial T}{\partial t} = \nabla\cdot(k\,\nabla T)$$
#
# in three dimensions, with losses from both faces. Heat can flow *round* a defect, and that is what hides the
# small, deep ones. The lamp is uneven, the surface has a weave and a varying emissivity, and the camera adds noise.
# The defects have the paper's depths; the other numbers are ordinary laboratory values.

# %%
pixels = run.profile.pixels
pixel_mm = SIDE_MM / pixels
layouts = {name: np.full((400, 400), np.nan) for name in DESIGNS}
for name, layout in layouts.items():
    for defect in Panel(name).defects:
        layout[defect.covers(400)] = defect.depth_mm
figure = plotting.gallery(layouts, 3, "depth below the surface (mm)", (0, 3), SIDE_MM / 400, cmap="viridis")
run.figure(figure, "a_fig3_specimens")
run.illustration("A Fig. 3", "The specimens and their defects")

# %%
designs = {
    name: {
        "thickness (mm)": f"{design.thickness_mm:g}",
        "defects": "PTFE inserts" if design.insert_mm else "back-drilled holes",
        "heating (s)": ", ".join(f"{pulse:g}" if pulse else "flash" for pulse in design.pulses_s),
        "frames a second": f"{design.fps:g}",
        "cooling filmed (s)": f"{design.cooling_s:g}",
    }
    for name, design in DESIGNS.items()
}
plotting.show_table(pd.DataFrame(designs))

# %% [markdown]
# ## Cooling curves
#
# A recording is an array $\mathbf S$ of shape $(N_t, N_y, N_x)$. `prepare` finds the end of heating, subtracts the
# cold frames, and averages the slow late cooling so that 128 samples remain.

# %%
panel = Panel(material, pixels=pixels, noise_k=noise_k)
recording, labels, depths, _ = panel.specimen()
cooling = thermolib.prepare(recording)
sound = metrics.sound_region(labels)

frames = {f"{cooling.times[k]:.1f} s after heating": cooling.rise[k] for k in (3, 40, 80, -1)}
run.figure(plotting.gallery(frames, unit="rise (K)", pixel_mm=pixel_mm), "a_raw_frames")

# %% [markdown]
# The lamp's spot is the strongest thing in every frame. Shallow defects show early and fade; the deepest hardly
# show at all. To see what a defect does, divide each pixel's curve by that of a twin panel without defects.

# %%
twin = thermolib.prepare(Panel(material, pixels=pixels, noise_k=0, sound=True).specimen().recording)
figure, (left, right) = plt.subplots(1, 2)
left.plot(recording.times, recording.frames.mean(axis=(1, 2)), "k")
left.axvline(recording.times[cooling.heating.end], ls=":", label="end of heating, as found")
left.set(xlabel="time (s)", ylabel="mean temperature (K)")
for depth in np.unique(depths):
    widest = labels == 1 + np.flatnonzero(depths == depth)[0]
    excess = cooling.rise[:, widest].mean(axis=1) / twin.rise[:, widest].mean(axis=1) - 1
    right.semilogx(cooling.times, 100 * excess, label=f"{depth:g} mm deep")
right.set(xlabel="time after heating (s)", ylabel="excess over the sound twin (%)")
left.legend(), right.legend()
run.figure(figure, "a_cooling_curves")

# %% [markdown]
# Depth is written in time: heat needs about $L^2/\alpha$ to reach depth $L$, so deeper defects peak later, and
# much more weakly. Every method below is a way to summarise a pixel's curve in a few numbers, each of which
# makes an image.
#
# ## Principal components
#
# Eq. 1 subtracts each pixel's mean over time, $\hat{\mathbf S} = \mathbf S - \mu$. We also subtract the mean curve.
# The singular value decomposition $\hat{\mathbf S} = U\Sigma V^\top$ then orders the ways in which curves differ.
# It is three lines, and the library's version agrees with them.

# %%
centred = cooling.curves - cooling.curves.mean(axis=1, keepdims=True, dtype=float)
centred -= centred.mean(axis=0)
by_hand = np.linalg.svd(centred, full_matrices=False).U[:, :4]

components = PCA().fit_transform(cooling)
assert all(abs(np.corrcoef(by_hand[:, k], components[k].ravel())[0, 1]) > 0.9999 for k in range(4))
shown = {f"component {k + 1}": components[k] for k in range(4)}
run.figure(plotting.gallery(shown, unit="score", pixel_mm=pixel_mm, cmap="RdBu_r"), "a_pca")

# %% [markdown]
# The first component keeps most of the lamp, which leaves the next ones flat enough to show deeper defects.
#
# ## Signal reconstruction and phase
#
# After a flash, a thick sound part cools as $t^{-1/2}$: a straight line in log–log axes. **TSR** fits a polynomial
# there,
#
# $$\ln \Delta T = \sum_{n} a_n P_n(\ln t),$$
#
# and shows its derivatives. **PPT** shows the phase of the curve's Fourier transform. Neither changes when a
# pixel gets more heat, so both ignore the lamp.

# %%
tsr, phases = TSR(), PPT().fit_transform(cooling)
when = cooling.times[[60]]
shown = {
    f"TSR slope, {when[0]:.1f} s": tsr.derivative(cooling, when, order=1)[0],
    f"TSR curvature, {when[0]:.1f} s": tsr.derivative(cooling, when, order=2)[0],
    "PPT phase 1 (rad)": phases[0],
    "PPT phase 4 (rad)": phases[3],
}
run.figure(plotting.gallery(shown, pixel_mm=pixel_mm, cmap="viridis"), "a_tsr_ppt")

# %% [markdown]
# ## One yardstick
#
# With $\bar Y_d$ the mean over a defect, and $\bar Y_s$, $\sigma_s$ the mean and spread of the sound area, Eqs. 14–15
# are
#
# $$\text{contrast} = \frac{|\bar Y_d - \bar Y_s|}{\bar Y_d + \bar Y_s}, \qquad
#   \text{SNR} = 20\log_{10}\frac{|\bar Y_d - \bar Y_s|}{\sigma_s}.$$
#
# As printed, the contrast is not a property of the picture. Here is one frame in three units:

# %%
frame, defect = cooling.rise[40], labels == 1
units = {"rise": frame, "°C": frame + 22, "K": frame + 295}
contrast = {
    name: abs(y[defect].mean() - y[sound].mean()) / (y[defect].mean() + y[sound].mean()) for name, y in units.items()
}
plotting.show_table(pd.DataFrame({"Eq. 14 as printed": contrast}).map("{:.4f}".format).T)

# %% [markdown]
# So we fix **one convention** for all methods. Each image is scaled to [0, 1] and turned so that the defect is
# bright. The sound area is everything more than three pixels from a defect. Each defect is scored on its own, with
# SNR cut off below at −20 dB, and the scores are averaged. Of a method's images (at most 32) we score the one with the
# best mean SNR. That choice reads the true mask, so it flatters every method alike.

# %%
best, rows = {}, {}
for method in (Raw(), PCA(), TSR(), PPT()):
    images = method.fit_transform(cooling)
    best[method.name] = images[metrics.pick_with_truth(images, labels)]
    rows[method.name] = metrics.score(best[method.name][None], labels).snr_db[0]
run.figure(
    plotting.gallery(best, unit="each method's own unit", pixel_mm=pixel_mm, truth=labels > 0), "a_classical_best"
)

snr = pd.DataFrame(rows, pd.Index(depths, name="depth (mm)"))
plotting.show_table(snr.groupby("depth (mm)").mean().map("{:z.0f} dB".format))
seen = (snr > 6).sum()
say(f"""Counting a defect as seen when it stands twice the sound area's spread above it (6 dB), the best raw frame shows
    {seen["Raw"]} of {len(snr)}, PCA {seen["PCA"]}, TSR {seen["TSR"]} and PPT {seen["PPT"]}.
    These are the marks for the autoencoder to beat.""")
run.finish()

# %% [markdown]
# ## Departures
#
# - The specimens are simulated. Their sizes, pulses and frame rates are our choice, except for PVC's.
# - The authors' earlier code fits TSR in linear time. Ours is the standard log–log fit.
# - That code also takes a running median of three frames. We average late frames instead.
#
# **Try this.** Set `material = "PVC"`. A flash and an air-filled hole make a far stronger signal. Does the order of the
# methods change?
