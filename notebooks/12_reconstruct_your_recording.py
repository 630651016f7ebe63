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
# # Heat sources inside a part

# %% [markdown] tags=["lab-only"]
# This notebook is what `thermolib reconstruct` runs. Set `path` to a recording of a part in which heat was released
# *inside*, by induction, ultrasound or a current. Without one it uses a small simulated phantom, whose rods come out
# ragged because it departs from the method's model (notebook 13).
# `docs/reconstruction.md` explains the parameters.

# %% tags=["parameters"]
profile = "laptop"
recompute = False
out = "output"
path: str | None = None
diffusivity: float | None = None  # m²/s
pixel_mm: float | None = None
depth_mm: float | None = None
pulse_s = 0.0
heating_start: int | None = None  # the frame at which the heating began
method = "spectral"
fps: float | None = None
time_axis: str | None = None  # "first", "middle" or "last"
variable: str | None = None
frames: str | None = None  # "START:STOP" or "START:STOP:STEP"
crop: str | None = None  # "Y0:Y1,X0:X1"
binning = 1

# %%
from pathlib import Path

import matplotlib.pyplot as plt
import numpy as np
import torch
from scipy import ndimage

import thermolib
from thermolib import InputError, Recording, plotting
from thermolib.materials import MATERIALS
from thermolib.plotting import say
from thermolib.reconstruct.inversion import REFERENCE_PX
from thermolib.reconstruct.methods import method_named
from thermolib.reconstruct.physics import check_depth
from thermolib.reconstruct.spectral import trust
from thermolib.recording.internal_heating import temperature_rise
from thermolib.recording.summary import summarise
from thermolib.simulation.phantom import PULSE_FRAMES, THICKNESS_MM, Phantom

run = thermolib.start("12_reconstruct_your_recording", profile, recompute, out)
if path is None:
    phantom = Phantom(turn=-40, pixels=120)
    diffusivity, pixel_mm, depth_mm = MATERIALS["epoxy"].diffusivity, phantom.pixel_mm, THICKNESS_MM
    name, pulse_s = "a simulated phantom with two rods", PULSE_FRAMES / phantom.fps
if not (diffusivity and pixel_mm and depth_mm):
    raise InputError("Set diffusivity, pixel_mm and depth_mm to those of your part.")
if diffusivity > 2e-3:
    raise InputError(f"No solid has a diffusivity of {diffusivity:g} m²/s: if that is in mm²/s, divide it by 1e6.")
if not 0 <= pulse_s < np.inf:
    raise InputError(f"--pulse-s must be 0 or more, not {pulse_s:g}.")
voxel_mm = pixel_mm * max(binning, 1)
depth = round(depth_mm / voxel_mm)
check_depth(depth)
reconstructor = method_named(method)

# %% [markdown]
# ## What was read

# %%
if path is None:
    film = 295 + phantom.film()[:800].numpy()
    recording = Recording(film, np.arange(len(film)) / phantom.fps, "K")
else:
    recording = thermolib.load(path, fps, time_axis, variable, frames=frames, crop=crop, binning=binning)
    name = Path(path).name
window = recording.window
start = 0 if heating_start is None else window.frame_index(heating_start, "--heating-start")
rise = temperature_rise(recording, start)
plotting.show_table(summarise(name, recording, rise.health, rise.dead))
del recording  # it is as big as the rise

# %%
seconds = rise.step * np.arange(len(rise.frames))
warmth = ndimage.uniform_filter(rise.frames[:: 1 + len(seconds) // 200].mean(axis=0), 3)
y, x = np.unravel_index(warmth.argmax(), warmth.shape)
figure, (left, right) = plt.subplots(1, 2, figsize=(plotting.WIDTH, 3), width_ratios=[1, 1.6])
extent = (0, warmth.shape[1] * voxel_mm, warmth.shape[0] * voxel_mm, 0)
figure.colorbar(left.imshow(warmth, extent=extent), label="mean rise")
left.set(xlabel="x (mm)", ylabel="y (mm)")
right.plot(seconds, rise.frames[:, y, x], "#d1281e", lw=0.8, label="warmest spot")
right.plot(seconds, rise.frames.mean(axis=(1, 2)), "k", label="whole frame")
right.axvspan(0, min(pulse_s, seconds[-1]), color="0.88", label="heating")
right.set(xlabel="time since the heating began (s)", ylabel="rise")
right.legend()
plotting.show(figure)

# %% [markdown]
# ## The model, and how far to trust it

# %%
fourier, pulse_frames = diffusivity * rise.step / (voxel_mm / 1000) ** 2, round(pulse_s / rise.step)
volume = thermolib.reconstruct_volume(rise.frames, fourier, depth, pulse_frames, method)
noise, strength, reach = map(float, trust(torch.from_numpy(rise.frames)[None], fourier, depth, pulse_frames))
np.savez_compressed(run.out / "results.npz", volume=volume, voxel_mm=voxel_mm, reach_mm=reach * voxel_mm)

say(f"""The method is `{method}`, for an insulated slab {depth * voxel_mm:.3g} mm thick in voxels of {voxel_mm:.3g} mm.
    The Fourier number is {fourier:.3g}. The heating is taken to last {pulse_frames} frames and to **begin at frame
    {window.frames[start]}**: if it began later, set `--heating-start`, or the sources will come out too deep.""")
reference = f"source {REFERENCE_PX * voxel_mm:.2g} mm wide, as strong as the strongest found,"
if not strength:
    say("**The recording cannot be told from noise.** Anything that the pictures below show is an artefact.")
elif reach < depth:
    say(f"""**Below {reach * voxel_mm:.2g} mm this recording holds no information**, and the side views are hatched.
        There a {reference} would be lost in the noise. Outlines blur well before that.""")
else:
    say(f"A {reference} would show above the noise at any depth. The deeper it lies, the more its outline blurs.")

# %% [markdown]
# ## The volume
#
# Slices at eight depths, and the views from the two sides. For the learned methods the value is the probability that
# a voxel belongs to a source.

# %%
meaning = "probability of a source" if reconstructor.trained else "share of the strongest source"
occupied = np.flatnonzero(volume.max(axis=(1, 2)) > 0.5)
span = (occupied[0], occupied[-1]) if len(occupied) >= 8 else (0, depth - 1)
shown = {f"{(row + 0.5) * voxel_mm:.3g} mm deep": volume[row] for row in np.linspace(*span, 8).round().astype(int)}
plotting.show(plotting.gallery(shown, 4, meaning, (0, 1), voxel_mm))

# %%
sides = {"seen along y (largest value)": volume.max(axis=1), "seen along x (largest value)": volume.max(axis=2)}
figure = plotting.gallery(sides, 2, meaning, (0, 1), voxel_mm, ("x", "depth"))
figure.axes[1].set(xlabel="y (mm)", ylabel="depth (mm)")
figure.axes[1].yaxis.set_major_locator(plt.AutoLocator())  # its scale differs unless the frame is square
for axes in figure.axes[:2] if 0 < reach < depth else ():
    axes.axhspan(reach * voxel_mm, depth * voxel_mm, fc="none", ec="0.6", hatch="//", lw=0)
plotting.show(figure)

# %%
figure = plotting.solids({"voxels above 0.5": volume > 0.5}, voxel_mm)
if path is None:
    run.figure(figure, "reconstruction_volume")
else:
    plotting.show(figure)

# %% [markdown]
# ## Limits
#
# The part is taken to be one isotropic material that loses no heat, and no heat crosses the edges of the frame. The
# heating is taken to be constant while it lasts, and the camera not to drift. Where that is far from true, sources
# come out misplaced or with false companions. Depths go as the square root of the diffusivity, so if that is 10% off
# they are 5% off.

# %% tags=["lab-only"]
run.finish()
