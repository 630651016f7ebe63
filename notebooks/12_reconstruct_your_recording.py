# ---
# jupyter:
#   jupytext:
#     formats: ipynb,py:percent
#     notebook_metadata_filter: kernelspec,jupytext,-jupytext.text_representation
#   kernelspec:
#     display_name: Python 3
#     language: python
#     name: python3
# ---

# %% [markdown]
# # Heat sources inside a part

# %% [markdown] tags=["lab-only"]
# This notebook is what `thermolib reconstruct` runs. Set `path` to a recording of a part in which heat was released
# *inside*, by induction, ultrasound or a current. Without one it uses a small simulated phantom.
# `docs/reconstruction.md` explains the parameters.

# %% tags=["parameters"]
profile = "laptop"
recompute = False
out = "output"
path: str | None = None
diffusivity = 8.14e-8  # m²/s
pixel_mm = 0.4
depth_mm = 12.0
pulse_s = 0.0
heating_start: int | None = None  # the frame at which the heating began
method = "spectral"
fps: float | None = None
time_axis: str | None = None  # "first" or "last"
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
from thermolib import InputError, plotting
from thermolib.plotting import say
from thermolib.reconstruct.spectral import trust
from thermolib.recording import Recording
from thermolib.recording.internal_heating import temperature_rise
from thermolib.recording.summary import summarise
from thermolib.simulation.phantom import PULSE_S, Phantom

run = thermolib.start("12_reconstruct_your_recording", profile, recompute, out)
if path is None:
    phantom = Phantom(turn=30, pixels=min(100, run.profile.phantom_pixels))
    film = phantom.film().numpy()
    recording = Recording(film, np.arange(len(film)) / phantom.fps, "K")
    name, pixel_mm, pulse_s = "a simulated phantom with two rods", phantom.pixel_mm, PULSE_S
else:
    recording = thermolib.load(path, fps, time_axis, variable, frames=frames, crop=crop, binning=binning)
    name = Path(path).name
if recording.times is None:
    raise InputError("Reconstruction needs a frame rate, and the file has none: give --fps.")
if not 0 <= pulse_s < np.inf:
    raise InputError(f"--pulse-s must be 0 or more, not {pulse_s}.")

# %% [markdown]
# ## What was read

# %%
start = 0 if heating_start is None else recording.window.frame_index(heating_start, "--heating-start")
rise = temperature_rise(recording, start)
plotting.show_table(summarise(name, recording, rise.health, rise.dead))
del recording  # a large one is as big as the rise

voxel_mm = pixel_mm * binning
fourier = diffusivity * rise.step / (voxel_mm / 1000) ** 2
depth, pulse_frames = round(depth_mm / voxel_mm), round(pulse_s / rise.step)
volume = thermolib.reconstruct_volume(rise.frames, fourier, depth, pulse_frames, method)
np.savez_compressed(run.out / "results.npz", volume=volume, voxel_mm=voxel_mm)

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
# ## How far to trust it

# %%
noise, strength, reach = (
    value.item() for value in trust(torch.from_numpy(rise.frames)[None], fourier, depth, pulse_frames)
)
say(f"""The model is an insulated slab {depth * voxel_mm:.3g} mm thick, in voxels of {voxel_mm:.3g} mm, with Fourier
    number {fourier:.3g} and {pulse_frames} frames of heating. The method is `{method}`. The noise is about
    {noise:.1g} a frame.""")
if not strength:
    say("**The recording cannot be told from noise**, so it shows no source.")
else:
    blind = (
        f"**Below {reach * voxel_mm:.2g} mm this recording holds no information**: there a"
        if reach < depth
        else "Even at the back, no"
    )
    say(f"""{blind} source {7 * voxel_mm:.2g} mm wide, as strong as the strongest found, would be lost in the noise.
        Outlines blur well before that. Depths scale with the square root of the diffusivity, so if that is 10% off
        they are 5% off.""")

# %% [markdown]
# ## The volume
#
# Slices at eight depths, and the views from the two sides. For the learned methods the value is the probability that
# a voxel belongs to a source.

# %%
occupied = np.flatnonzero(volume.max(axis=(1, 2)) > 0.5)
span = (occupied[0], occupied[-1]) if len(occupied) >= 8 else (0, depth - 1)
shown = {f"{(row + 0.5) * voxel_mm:.3g} mm deep": volume[row] for row in np.linspace(*span, 8).round().astype(int)}
plotting.show(plotting.gallery(shown, 4, "value", (0, 1), voxel_mm))

sides = {"seen along y (largest value)": volume.max(axis=1), "seen along x (largest value)": volume.max(axis=2)}
figure = plotting.gallery(sides, 2, "value", (0, 1), voxel_mm, ("x", "depth"))
figure.axes[1].set_xlabel("y (mm)")
for axes in figure.axes[:2] if 0 < reach < depth else ():
    axes.axhspan(reach * voxel_mm, depth * voxel_mm, fc="none", ec="0.6", hatch="//", lw=0)
plotting.show(figure)

figure = plotting.solids({"voxels above 0.5": volume > 0.5}, voxel_mm)
if path is None:
    run.figure(figure, "reconstruction_volume")
else:
    plotting.show(figure)

# %% [markdown]
# ## Limits
#
# The part is taken to be one isotropic material that loses no heat, and no heat crosses the edges of the frame. The
# heating is taken to be constant while it lasts. Where that is far from true, sources come out misplaced or with
# false companions.

# %% tags=["lab-only"]
run.finish()
