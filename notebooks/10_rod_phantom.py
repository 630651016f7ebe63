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
# The paper's one measurement is of two steel rods, cast in epoxy at a tilt of 10° and heated by induction. It cuts
# the recording into 2-D sections, reconstructs each, and stacks them. Turning the rods away from the sections' normal
# tests how far 2-D thinking goes.
#
# We use a **simulated twin**. It is less real, and it has what the measurement lacks: an exact truth to score against.

# %% tags=["parameters"]
profile = "laptop"
recompute = False
out = "output"
data_file: str | None = None  # the authors' steelRodsInEpoxy.mat, to use in place of the twin

# %%
from functools import partial

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
import torch
from scipy import fft

import thermolib
from thermolib import plotting
from thermolib.benchmark.phantom import (
    PAPER_THRESHOLD,
    THRESHOLDS,
    TURNS,
    MeasuredPhantom,
    reconstruct_phantom,
    unpack,
)
from thermolib.benchmark.timing import dense_admm, time_and_memory
from thermolib.plotting import COLOURS, drawings, say
from thermolib.reconstruct import networks
from thermolib.reconstruct.crosstalk import remove_crosstalk
from thermolib.reconstruct.methods import apply_method
from thermolib.reconstruct.physics import Physics
from thermolib.simulation.phantom import NOISE_K, Phantom
from thermolib.store import Job

run = thermolib.start("10_rod_phantom", profile, recompute, out)
measured = bool(data_file)
phantoms = {
    turn: MeasuredPhantom.of_file(data_file, turn) if measured else Phantom(turn, run.profile.phantom_pixels)
    for turn in TURNS
}
run.figure(drawings.induction_test(), "b_fig11_setup")
run.illustration("B Fig. 11", "The phantom and the induction set-up")

# %% [markdown]
# ## Fig. 12: the recording, and its stripes
#
# The camera has 25 mK of noise, and crosstalk that draws lines along both axes of a section. Lines lie on the two
# axes of the section's spectrum, where they can be cut out.

# %%
phantom = phantoms[0]
frames = phantom.film()
row = int(0.7 * phantom.pixels)
section = frames[None, :, row]
filtered = remove_crosstalk(section)
seconds, side = len(frames) / phantom.fps, phantom.pixels * phantom.pixel_mm

figure, (first, second, third, fourth) = plt.subplots(1, 4, figsize=(plotting.WIDTH, 3))
figure.colorbar(first.imshow(frames[len(frames) // 5], extent=(0, side, side, 0), aspect="auto"), label="rise (K)")
first.axhline(row * phantom.pixel_mm, color="cyan", lw=0.8)
first.set(title=f"frame at {seconds / 5:.0f} s", xlabel="x (mm)", ylabel="y (mm)")
early = len(frames) // 8
for axes, image, title in ((second, section, "the section's start"), (fourth, filtered, "filtered")):
    drawn = axes.imshow(
        image[0, :early], "gray", extent=(0, side, early / phantom.fps, 0), aspect="auto", vmin=-0.06, vmax=0.06
    )
    axes.set(title=title, xlabel="x (mm)", ylabel="time (s)")
figure.colorbar(drawn, label="rise (K)")
spectrum = np.log10(np.abs(fft.fftshift(fft.fft2(section[0, :early].numpy()))) + 1e-9)
figure.colorbar(
    third.imshow(spectrum, "viridis", aspect="auto", extent=(-0.5, 0.5, 0.5, -0.5), vmin=0, vmax=2),
    label="log₁₀ amplitude",
)
third.set(title="its spectrum", xlabel="cycles a pixel", ylabel="cycles a frame")
run.figure(figure, "b_fig12_crosstalk")
run.illustration("B Fig. 12", "A frame, a section with crosstalk, and its spectrum")

# %% [markdown]
# ## Matching the Fourier number
#
# The end-to-end network has only ever seen $\mathrm{Fo} = \alpha\,\Delta t/\Delta x^2 = 0.45$. Heat depends on
# $\mathrm{Fo}\cdot t$ alone, so a slower material is the same film played slowly, and resampling time fixes it. The
# virtual wave needs no such step: Fo is in its kernel.

# %%
shown = {
    f"{kind} input": networks.network_input(kind, filtered, phantom.fourier)[0, 0] / 4 + 0.5
    for kind in ("e2e", "hybrid")
}
run.figure(plotting.sections(shown, down="row", unit="share of the range", limits=(0, 1)), "b_phantom_inputs")
say(
    f"Here Fo = {phantom.fourier:.3f}, so one training frame spans "
    f"{networks.FOURIER / phantom.fourier:.1f} of the camera's."
)

# %% [markdown]
# ## Figs. 13–24: the volumes
#
# Each is cut at the paper's threshold, 200 of 255. The true rods are grey, where they are known.

# %%
weights = {"fkmig": None} | {name: run.weights(name) for name in ("e2e_lrg", "hybrid_lrg")}
cases = [(name, turn) for turn in TURNS for name in weights]
jobs = (Job(reconstruct_phantom, phantom=phantoms[turn], method=name, weights=weights[name]) for name, turn in cases)
results = dict(zip(cases, run.store.map(jobs), strict=True))

truths = {turn: phantoms[turn].truth() for turn in TURNS}
volumes = {f"{name}, {turn}°": unpack(results[name, turn]["bits"], phantom) for name in weights for turn in TURNS}
run.figure(plotting.solids(volumes, phantom.pixel_mm, [*truths.values()] * len(weights)), "b_fig13_24_volumes")

# %% [markdown]
# Every method scales each section to its own range, so sections beyond the rods' ends, which hold only heat that has
# leaked in, grow sources of their own. The table gives the voxel IoU over the whole volume and, more kindly, over the
# sections that a rod crosses.

# %%
if measured:
    say("The measured phantom's rods are not known exactly, so there is nothing to score.")
else:
    iou, on_rods = (
        pd.DataFrame({case: results[case][key] for case in cases}, THRESHOLDS) for key in ("iou", "iou_on_rods")
    )
    at_paper = on_rods.loc[PAPER_THRESHOLD].unstack()
    table = pd.concat({"whole volume": iou.loc[PAPER_THRESHOLD].unstack(), "sections with rods": at_paper}, axis=1)
    run.table(table.loc[list(weights)].round(2).rename(columns="{}°".format, level=1), "b_phantom_iou")

    for place, turn in enumerate(TURNS):
        fk, e2e, hybrid = at_paper[turn][list(weights)]
        checks = [
            (
                13,
                "fkmig is the worst of the three",
                fk < min(e2e, hybrid),
                f"{fk:.2f}, against {e2e:.2f} and {hybrid:.2f}",
            ),
            (17, "e2e_lrg is closer to the rods than fkmig", e2e > fk, f"{e2e:.2f} against {fk:.2f}"),
            (21, "hybrid_lrg is closer than e2e_lrg", hybrid > e2e, f"{hybrid:.2f} against {e2e:.2f}"),
        ]
        if turn == 45:
            square_on = at_paper[0]["hybrid_lrg"]
            checks[2] = (
                21,
                "hybrid_lrg deteriorates",
                hybrid < 0.9 * square_on,
                f"{hybrid:.2f}, from {square_on:.2f} at 0°",
            )
        for first_figure, claim, holds, ours in checks:
            run.claim(
                f"B Fig. {first_figure + place}",
                f"At {turn}°, {claim}",
                "a picture",
                f"IoU {ours}",
                "agrees" if holds else "differs",
            )

# %% [markdown]
# ## Does the threshold matter?

# %%
if not measured:
    figure, panels = plt.subplots(1, len(TURNS), sharey=True, figsize=(plotting.WIDTH, 2.8))
    for axes, turn in zip(panels, TURNS, strict=True):
        for name in weights:
            axes.plot(on_rods[name, turn], "o-", color=COLOURS[name], label=name, ms=3)
        axes.axvline(PAPER_THRESHOLD, color="0.6", ls=":")
        axes.set(title=f"{turn}°", xlabel="threshold (dotted: the paper's)")
    panels[0].set_ylabel("IoU on sections with rods")
    panels[-1].legend(loc="center left", bbox_to_anchor=(1, 0.5))
    run.figure(figure, "b_phantom_threshold")

    middle = on_rods.loc[0.2:0.8].xs(0, axis=1, level=1)
    kept = (middle.min() / middle.max()).fillna(0)
    ours = ", ".join(f"{name} keeps {kept[name]:.0%}" for name in weights)
    say(
        "At 0°, between thresholds of 0.2 and 0.78, this much of each method's "
        f"best IoU is left at the worst one: {ours}."
    )
    steadier = kept[["e2e_lrg", "hybrid_lrg"]] > kept.fkmig
    outcome = "agrees" if steadier.all() else "inconclusive" if steadier.any() else "differs"
    run.claim(
        "B §V",
        "The networks are less sensitive to the threshold than fkmig",
        "stated",
        f"of its best IoU, {ours}",
        outcome,
    )

# %% [markdown]
# ## Fig. 25: was the noise in the training range?
#
# With $\varepsilon$ = 25 mK, a section $\mathbf d$ of $N$ values has (Eq. 11)
#
# $$\text{SNR} = 10\log_{10}\frac{\lVert\mathbf d\rVert^2}{N\varepsilon^2}, \qquad
#   \text{PSNR} = 20\log_{10}\frac{\max|\mathbf d|}{\varepsilon}.$$


# %%
def section_snr(frames):
    """Eq. 11 for each section d of (time, y, x): 10 log₁₀(‖d‖² / Nε²) and 20 log₁₀(max|d| / ε), in dB."""
    power = torch.linalg.vector_norm(frames, dim=2).square().mean(dim=0) / frames.shape[2]
    largest = torch.maximum(frames.amax(dim=(0, 2)), -frames.amin(dim=(0, 2)))
    return (10 * (power / NOISE_K**2).log10()).numpy(), (20 * (largest / NOISE_K).log10()).numpy()


# %%
snr, psnr = section_snr(frames)
figure, axes = plt.subplots(figsize=(plotting.WIDTH, 2.8))
y = (np.arange(phantom.pixels) + 0.5) * phantom.pixel_mm
axes.axhspan(-20, 70, color="0.93", label="training range")
axes.plot(y, psnr, label="PSNR")
axes.plot(y, snr, label="SNR")
axes.set(xlabel="section's position y (mm)", ylabel="dB")
axes.legend(loc="center left", bbox_to_anchor=(1, 0.5))
run.figure(figure, "b_fig25_snr")
outcome = "agrees" if snr.min() >= -20 and snr.max() <= 70 else "differs"
run.claim(
    "B Fig. 25",
    "The training SNRs cover every section's",
    "−20 to 70 dB",
    f"{snr.min():.0f} to {snr.max():.0f} dB",
    outcome,
    measured,
)

# %% [markdown]
# ## Is end-to-end 400 times faster?
#
# The paper takes 2 s for the volume end-to-end, on a GPU, and 800 s with virtual waves. We time all of it on one
# machine.


# %%
def time_phantom(phantom, weights):
    """Seconds for the whole volume, scaled up from a few sections: each network, and the paper's dense ADMM."""
    records = phantom.film().transpose(0, 1)

    def seconds(work, count):
        work(records[:1])  # builds what is cached
        return time_and_memory(partial(work, records[:count]))["seconds"] * len(records) / len(records[:count])

    physics = Physics(phantom.fourier, phantom.depth)
    taken = {name: seconds(partial(apply_method, name, physics=physics, weights=weights[name]), 60) for name in weights}
    return {"seconds": taken | {"dense ADMM": seconds(dense_admm(records.shape[1], phantom.fourier), 3)}}


# %%
seconds = run.store.get(
    Job(time_phantom, phantom=phantom, weights={name: weights[name] for name in ("e2e_lrg", "hybrid_lrg")})
)["seconds"]
times = {
    "end-to-end": seconds["e2e_lrg"],
    "hybrid, with the paper's dense ADMM": seconds["dense ADMM"] + seconds["e2e_lrg"],
    "hybrid, with our low-rank ADMM": seconds["hybrid_lrg"],
}
table = pd.DataFrame({"seconds": times}).assign(
    **{"times end-to-end's": lambda rows: rows.seconds / seconds["e2e_lrg"]}
)
run.table(table.round(1), "b_phantom_time")
_, dense, low_rank = table["times end-to-end's"]
ours = f"{dense:.0f}× with dense matrices and {low_rank:.1f}× in low-rank form, on one machine"
say(
    f"End-to-end is faster by {ours}. The paper's factor comes from its dense "
    "solver and its GPU, and not from the method."
)
run.claim(
    "B §VI",
    "End-to-end is 400 times faster than hybrid",
    "400×",
    ours,
    "agrees" if low_rank > 100 else "differs",
    measured,
)

# %% [markdown]
# ## Verdict

# %%
run.finish()

# %% [markdown]
# ## Departures
#
# - The twin's rods are 1.5 mm thick, 30 mm long and 6 mm apart, in a block 12 mm thick. The paper gives none of
#   these. They conduct like the epoxy.
# - Each angle is simulated anew, where the paper turns one recording in software. With `data_file` we turn it too.
# - Like the paper, these methods are not told that the heating lasts 2 s.
# - There is one noise draw for each angle, and one trained network of each kind. Notebook 13 solves the same
#   recordings in 3-D.
#
# **Try this.** Draw `results[name, turn]["half_bits"]`, which is cut at 0.5, in place of `"bits"`.
