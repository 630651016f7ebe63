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
# # 22 · Which test will find my flaw?
#
# A rig is booked by the hour, and a part with known flaws is costly to make. So it pays to try a test on the computer
# first. This notebook builds a part, films it, plans a test for it and inspects it. It ends with a small labelled data
# set, such as one would train a network on.
#
# **`thermolib.plan` answers in seconds, by simulating tests and inspecting them.** All data here are simulated.
#
# **You will learn**
#
# - how to describe a part of several layers, with flaws and ribs in it;
# - how a flaw's width and depth set the pixel size, the frame rate and the energy;
# - how a sound part as the reference, and the list of layers, make real parts readable.

# %% tags=["parameters"]
profile = "laptop"
recompute = False
out = "output"
width_mm = 8.0  # of the flaw that must be found
depth_mm = 1.2

# %%
from importlib.util import find_spec

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd

import thermolib
from thermolib import plotting
from thermolib.benchmark.finite_volumes import FPS, Plate, against_fipy
from thermolib.plotting import say
from thermolib.simulation import Gap, Hole, Inclusion, disc, polygon, rectangle
from thermolib.store import Job

run = thermolib.start("22_build_and_plan", profile, recompute, out)

# %% [markdown]
# ## Build a part, and film it
#
# A part is one material with its thickness, or a list of layers. Each flaw has an outline and a depth, both in
# millimetres. A `Gap` is a [delamination](../docs/glossary.md#delamination) filled with air, a `Hole` is wall that is
# missing at the back, and an `Inclusion` is a piece of something else. Here all three lie in a plate of carbon-fibre
# composite (CFRP).

# %%
flaws = [
    Gap(disc(y_mm=14, x_mm=15, width_mm=10), depth_mm=0.6),
    Hole(rectangle(34, 22, height_mm=7, width_mm=20, turn_deg=20), depth_mm=1.2),
    Inclusion(polygon([(10, 42), (14, 57), (32, 48)]), 0.8, 1.0, "water"),
]
film = thermolib.simulate("CFRP", 2.5, flaws, energy=6000, pixel_mm=0.8, fps=20)
film

# %% jupyter={"source_hidden": true} tags=["hide-input"]
rise = film.recording.frames - film.recording.frames[:10].mean(axis=0)
shown = {f"rise after {n / 20:g} s (K)": rise[9 + n] for n in (16, 60)}
figure = plotting.gallery(
    shown | {"true depth (mm)": film.depth_mm}, pixel_mm=0.8, truth=film.truth > 0
)
caption = """Two frames, and the answer that comes with them. The shallow gap shows
    first and the deeper hole later. Water draws heat away, and runs cold."""
run.figure(figure, "simulated_film", " ".join(caption.split()))

# %% [markdown]
# The film comes from the heat equation in three dimensions,
#
# $$\rho c\,\frac{\partial T}{\partial t} = \nabla\cdot(k\,\nabla T),$$
#
# where $T$ is the rise in temperature, $\rho c$ the heat capacity of a unit of volume, and $k$ the conductivity. Early
# on, a sound place behaves as if the plate had no back. After a flash of energy $E$ per unit of area it then cools as
# $T = E / \sqrt{\pi \rho c\, k\, t}$. That gives us a first check, on a plate with an even lamp and a smooth surface.

# %%
cfrp = thermolib.Material(capacity=1.6e6, k_through=0.65, k_lateral=2.5)
ideal = thermolib.simulate(cfrp, 2.5, size_mm=(2, 2), fps=20, unevenness=0, texture=0)
t = np.arange(1, 21) / 20
T = 6000 / np.sqrt(np.pi * cfrp.capacity * cfrp.k_through * t)

simulated = ideal.clean[10:30, 0, 0] - ideal.clean[0, 0, 0]
assert np.allclose(simulated, T, rtol=0.02)  # the air takes 1.7% in that second

# %% [markdown]
# A flaw has no such formula, so the second check is another program. FiPy is a general solver from NIST. Both get the
# same plate with a square gap in it. FiPy takes steps that are just short enough for an error of about half a per cent.

# %% jupyter={"source_hidden": true} tags=["hide-input"]
plate = run.size(smoke=Plate(3, 2), laptop=Plate(), paper=Plate())
find = run.store.map if find_spec("fipy") else run.store.load
(race,) = find([Job(against_fipy, plate=plate)])
if race is None:
    say("This comparison needs `pip install fipy`.")
else:
    figure, axes = plt.subplots(figsize=(7, 3.2))
    times = np.arange(1, plate.frames + 1) / FPS
    for name, style in {"thermolib": "k-", "FiPy": "C3."}.items():
        over_gap, at_corner = race["curves"][name]
        axes.loglog(times, over_gap, style, times, at_corner, style, ms=3, lw=1)
        axes.lines[-1].set_label(name)
    axes.set(xlabel="time after the flash (s)", ylabel="rise (K)")
    axes.xaxis.set_major_formatter("{x:g}")
    axes.set_yticks([2, 3, 4, 6, 10], ["2", "3", "4", "6", "10"])
    axes.legend()
    caption = "The surface over the gap (upper curve) and far from it (lower curve)."
    run.figure(figure, "simulated_against_fipy", caption)

# %% jupyter={"source_hidden": true} tags=["hide-input", "nbval-ignore-output"]
if race is not None:
    ours, theirs = race["seconds"]["thermolib"], race["seconds"]["FiPy"]
    say(f"""Over all {plate.frames} frames of {plate.pixels}×{plate.pixels} pixels, the
        two differ by at most {race["difference"]:.2%}. In the same run FiPy took
        {theirs:.0f} s of one core and `simulate` {ours:.2f} s, which is
        {theirs / ours:.0f} times faster.""")

# %% [markdown]
# ## Plan a test
#
# Suppose that a drawing calls for every gap of a certain width to be found, down to a certain depth $d$. Two rules of
# thumb set the camera. The flaw should span about eight pixels. And its echo takes about $d^2/\alpha$, where
# $\alpha = k/\rho c$ is the [diffusivity](../docs/glossary.md#diffusivity), so the film must last several times that.

# %%
echo_s = (depth_mm / 1000) ** 2 / cfrp.diffusivity
print(f"Pixels of {width_mm / 8:g} mm, and a film of {4 * echo_s:.0f} s or more.")

# %% [markdown]
# No such rule gives the energy, since that depends on how much heat slips round the flaw and on what the detector can
# see in the noise. So `plan` simulates such flaws and looks for the least energy at which `inspect` finds 11 of 12. It
# then asks for three times as much, because a real rig drifts and reflects.

# %% tags=["nbval-ignore-output"]
test = thermolib.plan(cfrp, 2.5, width_mm=width_mm, depth_mm=depth_mm, netd_mk=25)
test

# %% [markdown]
# The energy is what the part absorbs, which is far less than what the lamp's capacitors hold. A black part's peak
# temperature is brief, but check that its surface can bear it. Let us run the planned test on a plate with one such
# flaw, and then again with a tenth of the energy.

# %%
size_mm = (48 * test.pixel_mm, 64 * test.pixel_mm)
gap = Gap(disc(0.4 * size_mm[0], 0.6 * size_mm[1], width_mm), depth_mm)
camera = {"pixel_mm": test.pixel_mm, "fps": test.fps, "duration_s": test.duration_s}
results = {}
for energy in [test.energy, test.energy / 10] if test.feasible else []:
    trial = thermolib.simulate(
        cfrp, 2.5, [gap], size_mm=size_mm, energy=energy, **camera
    )
    results[energy] = thermolib.inspect(trial.recording, None, test.pixel_mm, cfrp)

# %% jupyter={"source_hidden": true} tags=["hide-input", "nbval-ignore-output"]
SCORE = {"unit": "log-odds of a flaw", "limits": (-8, 8)}
if results:
    maps = {f"{energy:g} J/m²": one.defect_map for energy, one in results.items()}
    truth = trial.truth > 0
    figure = plotting.gallery(maps, pixel_mm=test.pixel_mm, truth=truth, **SCORE)
    caption = "The detector's map in the two tests, with the true flaw outlined."
    run.figure(figure, "planned_test", caption)
for energy, one in results.items():
    say(f"With {energy:g} J/m²: {one.verdict}")

# %% [markdown]
# ## Inspect a part with a rib
#
# Real parts are seldom plain plates. `features` are built as flaws are, but they belong to the design. This skin of
# 1.5 mm has a rib of the same thickness bonded behind it, and the rib has come loose in one place. We also film a sound
# part of the same design, under another lamp and three pixels askew.


# %%
def ribbed(flaws, rib_x_mm, seed):
    beside_the_rib = Hole(lambda y, x: abs(x - rib_x_mm) > 9, depth_mm=1.5)
    rig = {"pixel_mm": 0.8, "fps": 12, "duration_s": 10, "seed": seed}
    return thermolib.simulate("CFRP", 3, flaws, features=[beside_the_rib], **rig)


loose = ribbed([Gap(disc(28, 24, 12), depth_mm=1.5)], rib_x_mm=24, seed=1)
sound = ribbed([], rib_x_mm=26.4, seed=2)

# %% [markdown]
# On its own, the detector marks whatever differs from most of the part. That is the whole rib, loose or not. With
# `reference`, the two films are laid over each other, and each pixel's rise is divided by the sound part's. What the
# two share drops out.

# %%
known = {"pixel_mm": 0.8, "material": "CFRP", "thickness_mm": 1.5}
alone = thermolib.inspect(loose.recording, **known)
compared = thermolib.inspect(loose.recording, reference=sound.recording, **known)
compared.findings[["y_mm", "x_mm", "depth_mm", "polarity"]].round(1)

# %% jupyter={"source_hidden": true} tags=["hide-input"]
maps = {"alone": alone.defect_map, "with the reference": compared.defect_map}
figure = plotting.gallery(maps, pixel_mm=0.8, truth=loose.truth > 0, **SCORE)
caption = "The detector's map of the ribbed skin. The loose place is outlined."
run.figure(figure, "inspected_with_reference", caption)

# %% [markdown]
# ## Inspect a painted skin
#
# Heat takes about as long to cross a twentieth of a millimetre of paint as a millimetre of aluminium. A depth that is
# read as if the wall were all metal is therefore far off. With `layers`, each layer's properties are fitted to the
# sound material's curve, and the depths are read through the stack. Here corrosion has taken a half and a quarter of
# the metal.

# %%
layers = [("paint", 0.05), ("aluminium", 1.6)]
corrosion = [Hole(disc(16, 18, 16), 0.85), Hole(disc(30, 46, 16), 1.25)]
skin = thermolib.simulate(
    layers, flaws=corrosion, pixel_mm=0.8, fps=300, duration_s=0.5
)
result = thermolib.inspect(skin.recording, pixel_mm=0.8, layers=layers)

# %% jupyter={"source_hidden": true} tags=["hide-input", "nbval-ignore-output"]
listed = result.findings
true_mm = pd.Series(skin.depth_mm[listed.y_px, listed.x_px], listed.index)
table = {
    "true depth (mm)": true_mm,
    "depth as read (mm)": listed.depth_mm.round(2),
    "true loss (%)": (100 * (1.65 - true_mm) / 1.6).round(),
    "loss as read (%)": listed.wall_loss_percent,
}
plotting.show_table(pd.DataFrame(table).rename_axis(columns="finding"))

# %% [markdown]
# ## Make a labelled data set
#
# A data set is a loop. Each film here has its own flaws, lamp, texture and noise. `save` writes the layout of
# pyThermoNDT, a library for training on thermography, with the mask and the depths beside the frames.

# %%
rng, films = np.random.default_rng(0), []
for seed in range(run.size(smoke=2, laptop=4, paper=400)):
    places = rng.uniform([6, 6, 3, 0.3], [26, 34, 10, 1.5], (rng.integers(1, 4), 4))
    gaps = [Gap(disc(y, x, width), depth) for y, x, width, depth in places]
    rig = {"size_mm": (32, 40), "pixel_mm": 0.8, "fps": 10, "seed": seed}
    films.append(thermolib.simulate("CFRP", 2, gaps, **rig))
    films[-1].save(run.out / f"simulated_films/{seed}.hdf5", overwrite=True)

# %% jupyter={"source_hidden": true} tags=["hide-input"]
saved = [run.out / f"simulated_films/{seed}.hdf5" for seed in range(len(films))][:4]
recordings = [thermolib.load(path) for path in saved]
masks = [thermolib.load_mask(*pair) > 0 for pair in zip(saved, recordings, strict=True)]
shown = {
    path.name: one.frames[29] - one.frames[:10].mean(axis=0)
    for path, one in zip(saved, recordings, strict=True)
}
figure = plotting.gallery(shown, unit="rise (K)", pixel_mm=0.8, truth=masks)
caption = "Each film 2 s after the flash, as it is read back, with its mask outlined."
run.figure(figure, "simulated_data_set", caption)
run.finish()

# %% [markdown]
# ## Limits
#
# The simulated part is flat and opaque, and its edges are insulated. The camera is linear, and sees no reflection of
# the lamp. So a network that is trained on these films alone will be surprised by a real rig, and a plan is a starting
# point. `inspect` then says what the real recording [would have shown](../docs/recordings.md#what-would-have-shown).
# The manual has [all the options](../docs/simulating.md).
#
# ## Recap
#
# - `simulate` gives a film with its answer, from layers, flaws, a lamp and a camera.
# - The flaw's width sets the pixel size, and the square of its depth sets the duration. The energy takes a trial.
# - A sound part as the reference takes the design out of the findings, and layers put the depths right.
#
# **Try this.** Set `width_mm = 2` and `depth_mm = 2`. Heat slips round so narrow a flaw, and no test will do.
#
# **Next,** [notebook 11](11_inspect_your_recording.ipynb) inspects a recording of your own.
