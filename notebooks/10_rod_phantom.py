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
# # 10 · Do networks trained on squares find steel rods?
#
# *Paper B, §V–VI, Figs. 11–25.*
#
# The paper's one measurement is of a **[phantom](../docs/glossary.md#phantom)**, a test piece whose inside is known:
# two steel rods, cast in epoxy at a tilt of 10° and heated by induction for 2 s. It cuts the recording into 2-D
# [sections](../docs/glossary.md#section), reconstructs each, and stacks the results. Turning the rods, so that the
# sections cut them at a slant, tests how far 2-D thinking goes.
#
# The rods always dip by 10°. Seen from above, they are also turned by 0°, 10°, 25° or 45°. **The networks find them,
# roughly, as long as the sections cross them nearly at right angles.** At 45° the hybrid network loses them, as the
# paper finds. The end-to-end one holds up better, though on our simulated twin of the phantom it too breaks up at
# that angle.
#
# **You will learn**
#
# - how to take a camera's stripes out of a record;
# - how to give a network a record from another material or frame rate than it was trained on;
# - where a stack of 2-D sections stops being a good picture of a 3-D part.

# %% tags=["parameters"]
profile = "laptop"
recompute = False
out = "output"
data_file: str | None = None  # the authors' steelRodsInEpoxy.mat, in place of the twin
show_told = False  # draws the runs that are told how long the heating lasts

# %%
from functools import partial
from itertools import product

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
import seaborn as sns
import torch
from matplotlib.colors import PowerNorm
from scipy import fft

import thermolib
from thermolib import plotting
from thermolib.benchmark import (
    PAPER_THRESHOLD,
    THRESHOLDS,
    TURNS,
    MeasuredPhantom,
    compare_on_phantoms,
    dense_admm,
    replicates,
    slice_rows,
    time_and_memory,
)
from thermolib.plotting import COLOURS, mean_and_spread, say
from thermolib.reconstruct import (
    Physics,
    apply_method,
    network_input,
    remove_crosstalk,
    rescale_time,
)
from thermolib.simulation import Phantom
from thermolib.store import Job, experiment

run = thermolib.start("10_rod_phantom", profile, recompute, out)

# %% jupyter={"source_hidden": true} tags=["hide-input"]
figure = plotting.induction_test()
caption = "A coil heats the rods, and the camera films the epoxy's surface."
run.figure(figure, "b_fig11_setup", caption)
run.illustration("B Fig. 11", "The phantom and the induction set-up")

# %% [markdown]
# ## A simulated twin
#
# We use a simulation of that experiment. It is less real, but it has what the measurement lacks: an exact
# [ground truth](../docs/glossary.md#ground-truth).
#
# A simulation flatters any method that shares its model, so the twin shares none with the methods or their training
# data. It is solved by finite volumes, on a grid that is not the camera's. Its steel conducts 250 times better than
# the epoxy, so heat runs along the rods. The disc loses heat to the air and has a rim, and the lens blurs. We film it
# at the paper's four angles, each with several draws of the camera's noise.

# %%
measured = bool(data_file)
if measured:
    phantoms = [MeasuredPhantom.of_file(data_file, turn) for turn in TURNS]
else:
    phantoms = [
        Phantom(turn, run.profile.phantom_pixels, seed)
        for turn in TURNS
        for seed in range(run.profile.seeds)
    ]
phantom, NOISE_K = phantoms[0], 0.025  # the paper's camera has 25 mK of noise
frames = phantom.film()

# %% [markdown]
# ## Fig. 12: the recording, and its stripes
#
# A **section's** record is one line of pixels over time. In this notebook $x$ runs along that line, and $y$ says
# which line it is. Besides 25 mK of white noise it has **crosstalk**: the camera's electronics add one offset to a
# whole line in each frame, and another to each column. That draws stripes along both of the section's axes.
#
# A stripe is constant in one direction, so it lies on an axis of the section's 2-D spectrum. The paper's filter cuts
# those two axes out, all but their lowest frequencies, which hold the signal.

# %%
row = int(0.7 * phantom.pixels)
section = frames[:, row].numpy()

spectrum = fft.dctn(section, norm="ortho")
spectrum[max(8, round(0.05 * len(spectrum))) :, 0] = 0  # stripes along x
spectrum[0, max(8, round(0.2 * phantom.pixels)) :] = 0  # stripes along time
filtered = fft.idctn(spectrum, norm="ortho")

assert np.allclose(filtered, remove_crosstalk(frames[None, :, row])[0], atol=1e-3)

# %% jupyter={"source_hidden": true} tags=["hide-input"]
seconds, early = len(frames) / phantom.fps, len(frames) // 16
side = phantom.pixels * phantom.pixel_mm
figure, grid = plt.subplots(2, 3, figsize=(plotting.WIDTH, 5.6))
for axes, frame in zip(grid[0], (len(frames) // 20, len(frames) // 3), strict=False):
    style = {"norm": PowerNorm(0.4), "extent": (0, side, side, 0)}
    figure.colorbar(axes.imshow(frames[frame].relu(), **style), label="rise (K)")
    plotting.outline(axes, phantom.truth().any(axis=0))
    axes.axhline(row * phantom.pixel_mm, color="white", lw=0.8, ls="--")
    axes.set_title(f"the frame at {frame / phantom.fps:.0f} s")
    axes.set(xlabel="x (mm)", ylabel="y (mm)")
faint = {"cmap": "gray", "vmin": -0.06, "vmax": 0.06}
for axes, image, title, style in (
    (grid[0, 2], section, "the dashed line's section", {}),
    (grid[1, 0], section[:early], "its first seconds", faint),
    (grid[1, 2], filtered[:early], "the same, filtered", faint),
):
    drawn = axes.imshow(
        image, extent=(0, side, len(image) / phantom.fps, 0), aspect="auto", **style
    )
    figure.colorbar(drawn, label="rise (K)")
    axes.set(title=title, xlabel="x (mm)", ylabel="time (s)")
amplitude = np.log10(np.abs(fft.fftshift(fft.fft2(section[:early]))) + 1e-9)
style = {"aspect": "auto", "extent": (-0.5, 0.5, 0.5, -0.5), "vmin": 0.3, "vmax": 1.6}
drawn = grid[1, 1].imshow(amplitude, "viridis", **style)
figure.colorbar(drawn, label="log₁₀ amplitude")
grid[1, 1].set(title="their spectrum", xlabel="cycles a pixel", ylabel="cycles a frame")
caption = (
    "Above: two frames, with the rods outlined, and one section. Below: its stripes, "
    "and their removal."
)
run.figure(figure, "b_fig12_crosstalk", caption)
run.illustration("B Fig. 12", "A frame, a section with crosstalk, and its spectrum")

# %% [markdown]
# The rods' shallow ends, at the top, show within seconds. Their deep ends show late and faintly, as one warm patch.
# The filter removes the cross in the spectrum, and with it the stripes.
#
# ## Matching the Fourier number
#
# The end-to-end network has only ever seen the [Fourier number](../docs/glossary.md#fourier-number)
# $\mathrm{Fo} = \alpha\,\Delta t/\Delta x^2 = 0.45$. But heat depends on $\mathrm{Fo}\cdot t$ alone, so a slower
# material is the same film played slowly. We look up, for each of the 256 training frames, the moment in this record
# that matches it. The [virtual wave](../docs/glossary.md#virtual-wave) needs no such step, since Fo is in its kernel.

# %%
moments = np.arange(256) * 0.45 / phantom.fourier
curves = [np.interp(moments, np.arange(len(filtered)), pixel) for pixel in filtered.T]
resampled = np.stack(curves, axis=1)
resampled = resampled.reshape(64, 4, -1).mean(axis=1)

# The library also averages the frames in between, so the two differ by the noise.
record = torch.from_numpy(filtered)[None]
assert np.std(resampled - rescale_time(record, phantom.fourier)[0].numpy()) < NOISE_K

# %% jupyter={"source_hidden": true} tags=["hide-input"]
shown = {
    f"{kind} input": network_input(kind, record, phantom.fourier)[0, 0]
    for kind in ("e2e", "hybrid")
}
caption = f"The two networks' inputs for that section. Here Fo = {phantom.fourier:.3f}."
figure = plotting.sections(
    shown, down="row", unit="grey level", limits=(0, 255), across="x"
)
run.figure(figure, "b_phantom_inputs", caption)

# %% [markdown]
# ## Figs. 13–24: the volumes
#
# We reconstruct every section with the baseline fkmig and with the two large networks. The paper treats the 2 s of
# heating as an instant. We run each method that way, and again when it is told of the **pulse**, that is, how long
# the heating lasts. The virtual wave is then computed for a pulse of that length, and the end-to-end network's frames
# are counted from the pulse's middle.

# %%
LARGE = ["e2e_lrg", "hybrid_lrg"]
weights = {"fkmig": None} | {name: run.weights(name) for name in LARGE}
scores, pictures = compare_on_phantoms(run.store, weights, phantoms)

# %% jupyter={"source_hidden": true} tags=["hide-input"]
truths = {each.turn: each.truth() for each in phantoms if each.seed == 0}
above = {
    name: {f"{turn}°": pictures[name, show_told, turn]["from_above"] for turn in TURNS}
    for name in weights
}
figure = plotting.views(
    above, [truth.any(axis=0) for truth in truths.values()], phantom.pixel_mm, "y"
)
caption = (
    "The highest output below each pixel, with the true rods outlined. Each row of "
    "pixels is one section."
)
run.figure(figure, "b_fig13_24_from_above", caption)

# %% jupyter={"source_hidden": true} tags=["hide-input"]
slices, outlines = {}, []
for turn, name in product((0, 45), weights):
    views = pictures[name, show_told, turn]["slices"]
    for row, view in zip(slice_rows(phantom), views, strict=True):
        slices[f"{name} at {turn}°, y = {row * phantom.pixel_mm:.0f} mm"] = view / 255
        outlines.append(truths[turn][:, row])
figure = plotting.gallery(
    slices, 3, "output", (0, 1), phantom.pixel_mm, ("x", "z"), outlines
)
caption = (
    "Three sections of those volumes, from the rods' shallow end to their deep one."
)
run.figure(figure, "b_fig13_24_slices", caption)

# %% [markdown]
# At 0° the networks draw two separate rods at about the right depth, where fkmig joins them by an arc. As the rods
# turn, heat reaches each section from its neighbours, which no 2-D method allows for. Both networks then draw ghost
# rods between the real ones, and at 45° the hybrid also loses the real rods' shallow ends. Every method also scales
# each section to its own range, so sections beyond the rods' ends, which hold only heat that has leaked in, grow
# sources of their own.
#
# To put numbers on that, we cut each volume at a threshold and take its **intersection over union**
# ([IoU](../docs/glossary.md#iou)) with the true rods. That is the volume that they share over the volume that either
# has, and 1 is perfect. We leave out the sections that no rod crosses, which is kind to all three. The paper's
# threshold is 0.78, or 200 of 255 grey levels.

# %% jupyter={"source_hidden": true} tags=["hide-input"]
if measured:
    say("""The measured phantom's rods are not known exactly, so there is nothing to
        score.""")
else:
    iou = scores.xs(PAPER_THRESHOLD, level="threshold").iou_on_rods
    table = iou.groupby(["told", "method", "turn"])
    table = table.agg(mean_and_spread, digits=2).unstack().rename(columns="{}°".format)
    told = {False: "as in the paper", True: "told of the 2 s"}
    table = table.rename(told, level=0).rename_axis(index=[None, None])
    run.table(table.rename_axis(columns="IoU ± sd over noise"), "b_phantom_iou")

# %% jupyter={"source_hidden": true} tags=["hide-input"]
if not measured:
    as_in_paper = scores.xs(False, level="told")
    size = (plotting.WIDTH, 2.8)
    figure, panels = plt.subplots(1, len(TURNS), sharey=True, figsize=size)
    style = {"hue": "method", "palette": COLOURS, "errorbar": "sd", "marker": "o"}
    for axes, turn in zip(panels, TURNS, strict=True):
        rows, last = as_in_paper.xs(turn, level="turn").reset_index(), turn == TURNS[-1]
        sns.lineplot(
            rows, x="threshold", y="iou_on_rods", ax=axes, legend=last, **style
        )
        axes.axvline(PAPER_THRESHOLD, color="0.6", ls=":")
        axes.set(title=f"{turn}°", ylabel="IoU")
    plotting.legend_beside(panels[-1])
    caption = "The IoU at other thresholds. The dotted line is the paper's."
    run.figure(figure, "b_phantom_threshold", caption)

# %% [markdown]
# No method is near 1, and the errors come mostly from the models and not from the noise. The exception is end-to-end
# at 0°, whose score depends on the draw of the noise, for a reason that we have not found. Bands and ± are standard
# deviations over the three draws. Being told of the pulse helps both networks, and end-to-end enough to put it ahead
# of the hybrid at every angle. The networks' IoU changes less with the threshold than fkmig's does.
#
# ## Fig. 25: was the noise in the training range?
#
# The networks were trained on signal-to-noise ratios (SNRs) from −20 to 70 dB. With the camera's noise $\varepsilon$
# = 25 mK, a section $\mathbf d$ of $N$ values has this [SNR](../docs/glossary.md#snr) and peak SNR (Eq. 11):
#
# $$\text{SNR} = 10\log_{10}\frac{\lVert\mathbf d\rVert^2}{N\varepsilon^2}, \qquad
#   \text{PSNR} = 20\log_{10}\frac{\max|\mathbf d|}{\varepsilon}.$$

# %%
sections = frames.transpose(0, 1)
snr = 10 * torch.log10(sections.square().mean(dim=(1, 2)) / NOISE_K**2).numpy()
psnr = 20 * torch.log10(sections.abs().amax(dim=(1, 2)) / NOISE_K).numpy()

# %% jupyter={"source_hidden": true} tags=["hide-input"]
figure, axes = plt.subplots(figsize=(plotting.WIDTH, 2.8))
y = (np.arange(phantom.pixels) + 0.5) * phantom.pixel_mm
axes.axhspan(-20, 70, color="0.93", label="training range")
axes.plot(y, psnr, label="PSNR")
axes.plot(y, snr, label="SNR")
axes.set(xlabel="the section's position y (mm)", ylabel="dB")
plotting.legend_beside(axes)
caption = "Every section's SNR, which falls as the rods go deeper."
run.figure(figure, "b_fig25_snr", caption)

# %% [markdown]
# All lie within the range. On the twin that says little, since we chose the rods' power. And as $\mathbf d$ includes
# the noise, this SNR cannot fall much below 0 dB.
#
# ## Is end-to-end 400 times faster?
#
# The paper takes 2 s for the volume end-to-end, on a graphics card, and 800 s with virtual waves. We time both on one
# processor, with its dense [ADMM](../docs/glossary.md#admm) and with our low-rank one.


# %%
@experiment(probe=None, version=2)
def time_phantom(phantom, weights):
    """Seconds for the whole volume, scaled up from a few sections."""
    records = phantom.film().transpose(0, 1)

    def seconds(work, count):
        work(records[:1])  # builds what is cached
        taken = time_and_memory(partial(work, records[:count]))["seconds"]
        return taken * len(records) / len(records[:count])

    physics = Physics(phantom.fourier, phantom.depth)
    taken = {}
    for name in weights:
        network = partial(apply_method, name, physics=physics, weights=weights[name])
        taken[name] = seconds(network, 60)
    taken["dense ADMM"] = seconds(dense_admm(records.shape[1], phantom.fourier), 3)
    return {"seconds": taken}


# %%
large = {name: weights[name] for name in LARGE}
seconds = run.store.get(Job(time_phantom, phantom=phantom, weights=large))["seconds"]

# %% jupyter={"source_hidden": true} tags=["hide-input"]
with_dense_admm = seconds["dense ADMM"] + seconds["e2e_lrg"]
times = pd.Series(
    {
        "end-to-end": seconds["e2e_lrg"],
        "hybrid, with the paper's dense ADMM": with_dense_admm,
        "hybrid, with our low-rank ADMM": seconds["hybrid_lrg"],
    }
)
_, dense, low_rank = ratios = times / seconds["e2e_lrg"]
table = pd.DataFrame({"seconds": times, "times end-to-end's": ratios})
run.table(table.round(1), "b_phantom_time")
say(f"""With the paper's solver end-to-end is {dense:.0f} times faster, and a graphics
    card for the network would widen that. With ours it is only {low_rank:.1f} times
    faster, so speed need not decide between the two.""")

# %% [markdown]
# ## Verdict
#
# The paper judges its twelve volumes by eye. We put numbers to what it says, for the runs that are not told of the
# pulse and at its threshold. Three of its remarks depend on the rods' size and spacing, which it does not give, and so
# cannot be tested. "Length merged" is the share of the rods' length along which anything lies midway between them. The
# other three are tested on [the protocol's](../docs/protocol.md) three trainings, each with noise of its own.

# %% jupyter={"source_hidden": true} tags=["hide-input"]
if not measured:
    shipped = as_in_paper.groupby(["method", "turn", "threshold"]).mean()
    at_threshold = shipped.xs(PAPER_THRESHOLD, level="threshold")
    why = "the rods' size and spacing are unpublished"
    overall, iou = at_threshold.groupby("method").mean(), at_threshold.iou_on_rods
    ours = ", ".join(f"{name} {overall.merged[name]:.0%}" for name in weights)
    claim = "fkmig merges the rods, and the networks keep them apart"
    run.not_testable("B Figs. 13–16", claim, "pictures", f"length merged: {ours}", why)
    ours = ", ".join(f"{name} {overall.volume[name]:.2f}" for name in LARGE)
    ours = f"found over true volume: {ours}"
    claim = "End-to-end underestimates the rods' volume, and hybrid comes closer"
    run.not_testable("B Figs. 17–24", claim, "pictures", ours, why)
    ours = ", ".join(f"{name} {iou[name].loc[[0, 10]].mean():.2f}" for name in weights)
    claim = "Hybrid is best at 0° and 10°"
    run.not_testable("B Figs. 21–22", claim, "pictures", f"IoU: {ours}", why)

    index = pd.MultiIndex.from_product([weights, TURNS, THRESHOLDS])
    trainings, scope = [], "our twin; 3 epochs"
    for each in replicates(run):
        if each.keys() >= weights.keys():
            turns = [turn for name in weights for turn in each[name]["phantom"]]
            ious = [score["iou_on_rods"] for turn in turns for score in turn]
            trainings.append(pd.Series(ious, index))
    closer, holds_up, steadier = [], [], []
    for iou in trainings:
        # a row for each method
        by_threshold = iou.groupby(level=[0, 2]).mean().unstack()
        mean = by_threshold[PAPER_THRESHOLD]
        kept = by_threshold.min(axis=1) / by_threshold.max(axis=1)
        closer.append(mean[LARGE].mean() - mean.fkmig)
        at_45 = iou[:, 45, PAPER_THRESHOLD]
        holds_up.append(at_45["e2e_lrg"] - at_45["hybrid_lrg"])
        steadier.append(kept[LARGE].mean() - kept.fkmig)
    common = {"unit": "", "scope": scope, "reported": "pictures", "digits": 2}
    claim = "The networks are closer to the rods than fkmig is (IoU)"
    run.claim("B Figs. 13–24", claim, closer, least=0.05, **common)
    claim = "At 45° end-to-end holds up better than hybrid (IoU)"
    run.claim("B Fig. 24", claim, holds_up, least=0.05, **common)
    claim = "The networks are less sensitive to the threshold than fkmig"
    run.claim("B §V", f"{claim} (worst over best IoU)", steadier, least=0.1, **common)

ours = f"{snr.min():z.0f} to {snr.max():.0f} dB"
claim = "The training SNRs cover every section's"
run.illustration("B Fig. 25", claim, "−20 to 70 dB", ours)
claim = "End-to-end is 400 times faster than hybrid with dense ADMM"
ours, why = f"{dense:.0f}× on one processor", "it rests on the authors' GPU and solver"
run.not_testable("B §VI", claim, "400×, with a GPU", ours, why, measured)
run.finish()

# %% [markdown]
# ## Departures
#
# - The twin's rods are 1.5 mm thick, 30 mm long and 6 mm apart, and they dip from 1.2 to 6.4 mm in a disc that is 12
#   mm thick. Its faces lose 10 W/m²K, and its lens blurs by one pixel. The paper gives none of these.
# - The twin is turned before the camera adds its noise. The paper turns one recording in software, and with
#   `data_file` so do we. That file is cut into the authors' own sections, `(:, i, :)`.
# - The pictures and tables are of the shipped networks, so their spread leaves out the luck of the training.
#
# ## Recap
#
# - A camera's stripes lie on the axes of a section's spectrum, where they can be cut out.
# - Heat depends on $\mathrm{Fo}\cdot t$ alone, so resampling in time lets one network serve any diffusivity.
# - Networks that were trained on squares do find rods, as long as the sections cross them nearly at right angles. At a
#   slant, heat arrives from the neighbouring sections, and ghost rods appear.
# - The hybrid's cost lies in the solver for its wave, and a low-rank solver removes most of it.
#
# ## Exercises
#
# **Try this.** Set `show_told = True`, and look at the views from above. The networks' rods grow thicker once they
# are told of the pulse.
#
# **Exercise 1.** Eq. 11 needs the camera's noise. Estimate it from `section` alone. The temperature hardly changes from
# one frame to the next, so the difference of two frames is noise, with $\sqrt 2$ times its standard deviation. How much
# of the noise does the stripe filter remove?

# %% jupyter={"outputs_hidden": true, "source_hidden": true} tags=["solution", "hide-cell"]
# Solution 1
for name, values in {"as filmed": section, "filtered": filtered}.items():
    late = values[len(values) // 2 :]  # where the temperature changes most slowly
    noise_mk = 1000 * np.diff(late, axis=0).std() / np.sqrt(2)
    print(f"{name}: {noise_mk:.0f} mK")

# %% [markdown]
# **Exercise 2.** The end-to-end network needs 256 frames at $\mathrm{Fo} = 0.45$. With pixels of 0.2 mm, which frame
# rate gives that Fourier number, and for how long must you film? Work it out for epoxy, with $\alpha$ = 0.13 mm²/s, and
# for steel, with 12 mm²/s.

# %% jupyter={"outputs_hidden": true, "source_hidden": true} tags=["solution", "hide-cell"]
# Solution 2
for name, alpha in {"epoxy": 0.13, "steel": 12}.items():
    dt = 0.45 * 0.2**2 / alpha
    print(f"{name}: {1 / dt:.0f} frames a second, for {256 * dt:.1f} s")
say("Steel needs a fast camera. A film that is faster than this can be resampled.")

# %% [markdown]
# **Next,** [notebook 11](11_inspect_your_recording.ipynb) turns to your own recordings, and [notebook
# 13](13_beyond_the_papers.ipynb) tries our own method on this phantom.
