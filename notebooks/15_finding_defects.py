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
# # 15 · Finding defects
#
# **Can a program turn a recording into a list of defects, on a bench that it has never seen?** Paper A leaves an
# inspector with 32 images, and scores the one that suits the [ground truth](../docs/glossary.md#ground-truth) best.
# An inspector has no ground truth, and a real bench has paint marks, clamps and reflections that all look odd in some
# image.
#
# The short answer is that it mostly can, if we take paper B's advice: physics first, and then a small network. We
# build the physics, look at the random scenes that the network learns from, and train a small one. Then we measure
# the shipped detector as inspectors would. This is the method behind `thermolib inspect`.

# %% tags=["parameters"]
profile = "laptop"
recompute = False
out = "output"
scene_seed = 27  # the scene on which the features are built

# %%
import os
from functools import lru_cache
from pathlib import Path

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
import seaborn as sns
import torch
from scipy import ndimage, optimize, special
from torch.nn import functional

import thermolib
from thermolib import Recording, metrics, plotting
from thermolib.benchmark.detection import detections, match
from thermolib.inspection import findings
from thermolib.inspection.detector import detect, detector_network, sound_pixels
from thermolib.inspection.features import FEATURES, contrast, features, less_background, whitened
from thermolib.nn.training import count_weights, device, optimise, seeded, trained, with_weights
from thermolib.nn.unet import UNet
from thermolib.plotting import say
from thermolib.recording.bands import Bands, band_groups
from thermolib.recording.excitation import Excitation, find_excitation
from thermolib.simulation.panels import DESIGNS, Panel
from thermolib.simulation.patterns import anywhere, between, patch
from thermolib.simulation.scenes import random_scene
from thermolib.store import Job, experiment

run = thermolib.start("15_finding_defects", profile, recompute, out)

# %% [markdown]
# ## Physics first
#
# ### Twelve pictures
#
# Here is a simulated test. The mean of each frame tells what kind of test it is: a flash, a long pulse, a lamp that
# stays on, and so on. Heat flow slows down with time, so we average the frames into twelve **bands** that grow
# longer, and subtract the cold frames from each.

# %%
scene = random_scene(scene_seed)
film, truth = scene.film(), scene.plate.labels > 0
clock = np.arange(len(film), dtype=float)
test = find_excitation(clock, film.mean(axis=(1, 2)))
groups = band_groups(np.arange(test.cold, len(film)), clock, test)
rise = np.stack([film[group].mean(axis=0) for group in groups]) - film[: max(test.cold, 1)].mean(axis=0)
say(f"The test is {test.name}. The bands hold {', '.join(str(len(group)) for group in groups)} frames.")

# %% jupyter={"source_hidden": true} tags=["hide-input"]
figure = plotting.gallery({f"band {k + 1}": rise[k] for k in (0, 4, 7, 11)}, unit="rise", truth=truth)
run.figure(
    figure, "detector_bands", "Four of the twelve bands. The flaws are outlined. Some draw heat away, and so run cold."
)

# %% [markdown]
# ### Gain and contrast
#
# The lamp, the paint and the [emissivity](../docs/glossary.md#emissivity) multiply a pixel's whole curve by one
# number. A buried flaw changes the curve's *shape*. So we write each pixel's rise in band $k$ as
#
# $$T_k = g\, m_k\, (1 + c_k),$$
#
# where $m_k$ is the median curve of the sound pixels. The **gain** $g$ is the mean of $T_k / m_k$, and what is left
# is the **contrast** $c_k$. For now we take the sound pixels from the ground truth.

# %%
sound = sound_pixels(scene.plate.part, truth)
m = np.median(rise[:, sound], axis=1)[:, None, None]
g = (rise / m).mean(axis=0)
c = rise / (g * m) - 1
assert np.median(np.abs(contrast(rise, sound)[0] / g - 1)[sound]) < 0.02  # the library also guards against m, g ≈ 0


# %% jupyter={"source_hidden": true} tags=["hide-input"]
def on_part(picture):
    return np.where(scene.plate.part, picture, np.nan)


shown = {"gain": g, "contrast in band 5": c[4], "contrast in band 8": c[7], "its growth from band 6 to 8": c[7] - c[5]}
figure = plotting.gallery({title: on_part(picture) for title, picture in shown.items()}, truth=truth)
run.figure(
    figure,
    "detector_contrast",
    "Lamp and paint go into the gain. The sticker at the lower right stays in the contrast.",
)

# %% [markdown]
# ### Whitening
#
# Sound material is not uniform either. But its weave and its noise change the twelve numbers in a few typical ways,
# and a flaw changes them in another. A flaw shifts the gain too, so we add the gain's logarithm back. Then we take
# off a smooth background and blur a little, which leaves a vector $\mathbf r$ for each pixel. With $C$ the covariance
# of those vectors over the sound pixels, the **whitened** vector and its length, the **Mahalanobis distance**, are
#
# $$\mathbf w = C^{-1/2}\, \mathbf r, \qquad d = \lVert \mathbf w \rVert.$$
#
# Whatever sound material does anyway is scaled down to about 1, and anything else stands out.

# %%
gain, relative = contrast(rise, sound)
r = less_background(relative + np.log(np.hypot(gain.clip(min=0), 0.1)), sound)
r = ndimage.gaussian_filter(r, (0, 1.5, 1.5))
variances, axes = np.linalg.eigh(np.cov(r[:, sound].astype(float)))
d = np.linalg.norm(np.tensordot(axes / np.sqrt(variances + 1e-9) @ axes.T, r, 1), axis=0)
library = np.linalg.norm(whitened(r, sound), axis=0)  # it leaves the oddest sound pixels out of C
assert np.corrcoef(np.log(d).ravel(), np.log(library).ravel())[0, 1] > 0.8

# %% jupyter={"source_hidden": true} tags=["hide-input"]
shown = {"band 8, less its background": on_part(r[7]), "log₁₀ of the distance d": on_part(np.log10(d))}
caption = "The distance shows even the faint flaw on the left, but also marks and blinking pixels."
run.figure(plotting.gallery(shown, truth=truth), "detector_whitening", caption)

# %% [markdown]
# Physics has made the pictures free of units and of the lamp. It cannot tell us which of the odd places are flaws,
# short of a rule for each kind of clutter. We leave that to a network, which gets 32 such pictures, the **features**:
# the gain, the contrast's growth from band to band, the twelve whitened pictures, the distance at three scales, and a
# few more.
#
# ## Random scenes
#
# A network learns only what its examples show. So every scene draws its own material, flaws, heating, lamp, marks,
# clamps, reflections, camera faults and noise. A new nuisance is then a few lines in `thermolib.simulation.scenes`,
# and no rule in the detector.

# %% jupyter={"source_hidden": true} tags=["hide-input"]
others = [random_scene(seed) for seed in range(12)]
late = {
    f"{one.heating}|{one.seed}": one.film([np.arange(len(one.courses))[-len(one.courses) * 2 // 3 :]])[0]
    for one in others
}
figure = plotting.gallery(late, truth=[one.plate.labels > 0 for one in others])
run.figure(figure, "detector_scenes", "The mean of the later frames in twelve scenes, with the flaws outlined.")

# %% [markdown]
# ## Training
#
# We start by turning a scene into its bands.


# %%
def bands_of_scene(scene, rng):
    """As `inspect` would make them from the scene's film, without computing each frame."""
    clock = np.arange(len(scene.courses), dtype=float)
    test = Excitation("none") if scene.stretched else find_excitation(clock, scene.curve)
    if test.kind == "pulse" and rng.random() < 0.25:  # the lamp blinded the camera while it was on
        test = test._replace(kind="flash")
    groups = band_groups(np.arange(test.cold, len(clock)), clock, test)
    cold, *pictures = scene.film([np.arange(max(test.cold, 1)), *groups])
    return Bands(test.sign * (pictures - cold * (test.cold > 0)), test.cold > 0, test.kind)


# %% [markdown]
# The features need the sound pixels, which only the detector can tell. So it runs three times: first with every pixel
# taken as sound, and then without what it has found. In training we imitate those guesses. Some flaws are left in and
# some sound patches are taken out, or the network would learn to read the answer from the guess.


# %%
def guess_sound(plate, rng):
    size = plate.part.shape
    if rng.random() < 0.2:
        return np.ones(size, bool)
    suspect = np.r_[False, rng.random(len(plate.flaws)) < rng.uniform(0.6, 1)][plate.labels]
    for _ in range(rng.integers(4) * rng.integers(2)):
        suspect |= patch(rng, size, anywhere(rng, size), between(rng, 3, 0.4 * min(size)))
    return sound_pixels(plate.part, suspect)


# %% [markdown]
# An example is the features and three more pictures: the flaws, the part, and a weight for each pixel. A small flaw
# and its surroundings weigh more, since an inspector counts flaws and not pixels. One byte a value is precise enough.


# %%
def example(seed, size):
    """(y, x, features + 3) int8, in sixteenths."""
    scene, rng = random_scene(seed, size), np.random.default_rng([seed, 2])
    labels = scene.plate.labels
    weights = np.sqrt(150 / np.bincount(labels.ravel()).clip(min=1)).clip(0.5, 4)
    weights[0] = 1
    targets = [labels > 0, scene.plate.part, weights[ndimage.grey_dilation(labels, 7)]]
    inputs = features(bands_of_scene(scene, rng), guess_sound(scene.plate, rng))
    return np.rint(16 * np.dstack([*inputs, *targets])).astype(np.int8)


# %% [markdown]
# The network answers two questions for each pixel: is it over a flaw, and is it on the part? The loss is the
# cross-entropy of both answers, so it learns to give log-odds. Each batch is mirrored and turned at random.


# %%
def loss_on(network, examples, count, rng):
    batch = examples[rng.integers(len(examples), size=count)].flip([axis for axis in (1, 2) if rng.random() < 0.5])
    batch = batch.transpose(1, 2) if rng.random() < 0.5 else batch
    inputs, truth, weights = (batch.contiguous().to(device()).permute(0, 3, 1, 2) / 16).split([FEATURES, 2, 1], dim=1)
    losses = functional.binary_cross_entropy_with_logits(network(inputs).float(), truth, reduction="none")
    return (losses[:, 0] * weights[:, 0]).mean() + 0.3 * losses[:, 1].mean()


# %% [markdown]
# That is all it takes. Here a small [U-Net](../docs/glossary.md#u-net) learns from a few hundred scenes, in a few
# seconds.

# %%
steps = run.size(smoke=1, laptop=450, paper=450)
examples = torch.from_numpy(np.stack([example(seed, (40, 56)) for seed in range(2000, 2000 + steps)]))
rng = np.random.default_rng(0)
with seeded(0):
    small = UNet(FEATURES, outputs=2, levels=3, width=16).start_at(torch.tensor([-2.5, 2.0])).to(device())
    losses = optimise(small, lambda step: loss_on(small, examples, 8, rng), steps, 3e-3, optimiser="muon")

# %% [markdown]
# The shipped detector is a larger U-Net, trained in the same way for much longer.

# %%
SIZES = ((40, 56), (64, 80), (80, 104), (112, 144))
TRAINING_SEEDS = 1_000_000  # and upwards; the validation and test scenes lie below


@experiment(probe={"steps": 3, "rounds": 1, "scenes": 2, "pixels": 9000})
def train_detector(steps, rounds, scenes, pixels=64_000, learning_rate=2e-3, weight_decay=0.1, checkpoint=None):
    """Each of the `rounds` has so many new `scenes` of each size, which keeps the memory to 2 GB.

    A batch has about so many `pixels`.
    """

    @lru_cache(maxsize=len(SIZES))
    def examples(number, size):
        seeds = TRAINING_SEEDS + (number * len(SIZES) + SIZES.index(size)) * scenes + np.arange(scenes)
        return torch.from_numpy(np.stack([example(int(seed), size) for seed in seeds]))

    def batch_loss(step):
        size = SIZES[step % len(SIZES)]
        with torch.autocast(device().type, enabled=False):  # the simulator needs full precision
            drawn = examples(step * rounds // steps, size)
        return loss_on(network, drawn, round(pixels / np.prod(size)), np.random.default_rng(step))

    with seeded(0):
        network = detector_network().to(device())
        options = {"optimiser": "muon", "bfloat16": True, "weight_decay": weight_decay, "checkpoint": checkpoint}
        return trained(network, optimise(network, batch_loss, steps, learning_rate, **options))


# %%
steps, rounds, scenes = run.size(smoke=(4, 2, 2), laptop=(22_000, 8, 800), paper=(200_000, 80, 800))
weights = run.train({"detector": Job(train_detector, steps=steps, rounds=rounds, scenes=scenes)})["detector"]
network, made = with_weights(detector_network(), weights), weights["provenance"]

# %% jupyter={"source_hidden": true} tags=["hide-input"]
count = len(SIZES) * made["settings"]["rounds"] * made["settings"]["scenes"]
say(f"""It has {count_weights(network):,} weights. Making its {count:,} scenes and training on them took
    {made["seconds"] / 60:.0f} minutes on {made["machine"]["gpu"] or "one core of a CPU"}.""")
bands = Bands(rise, test.cold > 0, test.kind)
shown = {"the small network": detect(small, bands).log_odds, "the shipped one": detect(network, bands).log_odds}
figure = plotting.gallery(shown, unit="log-odds of a flaw", limits=(-8, 8), truth=truth)
run.figure(figure, "detector_maps", "Both networks on the first scene, which neither was trained on.")

# %% [markdown]
# The small network still takes clutter for flaws, and the shipped one rejects it. The output is the
# [log-odds](../docs/glossary.md#log-odds) that a pixel lies over a flaw. The glow round each region is added
# afterwards, because on unfamiliar recordings the network is too sure of where a flaw ends. It stays below zero, and
# so changes no outline. A **finding** is a connected region above zero, and its score is its highest value.
#
# ## How well does it work?
#
# ### On new scenes
#
# A flaw counts as found if a finding's position is within two pixels of it. Any other finding is false, and so is a
# second one for the same flaw. We keep every finding with its score, so that we can choose the threshold afterwards.


# %%
@experiment(probe={"seeds": (0, 4)}, rough={"score": 0.05, "false": np.inf})  # faint false findings come and go
def survey(seeds, weights):
    """Each flaw's score, and the scores of the false findings, from the whole of `inspect` on these scenes."""
    flaws, parts = [], []
    for seed in range(*seeds):
        scene = random_scene(seed)
        result = thermolib.inspect(scene.film(), weights=weights)
        found, false = match(findings.list_findings(result.defect_map, threshold=0), scene.plate.labels)
        spread = np.sqrt(np.prod(scene.plate.layers.spread))
        for number, flaw in enumerate(scene.plate.flaws, 1):
            score = found[number].score if number in found else -1
            flaws.append({"aspect": float(flaw.width / (flaw.depth * spread)), "score": round(score, 2)})
        named = result.test == scene.heating if scene.cold else None
        parts.append({"sound": not scene.plate.flaws, "false": [round(one.score, 2) for one in false], "named": named})
    return {"flaws": flaws, "parts": parts}


# %%
count = run.size(smoke=4, laptop=300, paper=3000)
splits = {"validation": (0, count // 2), "test": (500_000, 500_000 + count)}
surveys = dict(
    zip(splits, run.store.map(Job(survey, seeds=seeds, weights=weights) for seeds in splits.values()), strict=True)
)


# %% jupyter={"source_hidden": true} tags=["hide-input"]
def rates(result, threshold):
    scores, parts = pd.DataFrame(result["flaws"], columns=["score"]).score, pd.DataFrame(result["parts"])
    false = parts["false"].map(lambda each: sum(score >= threshold for score in each))
    return {"found": (scores >= threshold).mean(), "false": false.mean(), "on sound": false[parts.sound].mean()}


thresholds = np.arange(0, 5.1, 0.5)
curve = pd.DataFrame([rates(surveys["validation"], level) for level in thresholds], thresholds)
figure, axes = plt.subplots(figsize=(plotting.WIDTH, 3))
axes.plot(curve["false"], curve.found, "ko-", ms=4)
for level, row in curve.iloc[:7].iterrows():
    axes.annotate(f"{level:g}", (row["false"], row.found), (4, -11), textcoords="offset points")
axes.plot(*curve.loc[findings.THRESHOLD, ["false", "found"]], "o", color="#d1281e", ms=9, label="the shipped threshold")
axes.set(xlabel="false findings per scene", ylabel="share of the flaws found")
axes.legend(loc="lower right")
run.figure(figure, "detector_threshold", "The validation scenes at each threshold.")

tested, parts = rates(surveys["test"], findings.THRESHOLD), pd.DataFrame(surveys["test"]["parts"])
say(f"""We take the lowest threshold that gives at most one false finding in ten validation scenes, which is
    {findings.THRESHOLD:g}. On {len(parts)} test scenes it finds {tested["found"]:.0%} of
    {len(surveys["test"]["flaws"]):,} flaws, many of which are far below the noise. There are {tested["false"]:.2f}
    false findings a scene, and {tested["on sound"]:.2f} on each of the {parts.sound.sum()} sound ones. Where the start
    of the heating was filmed, the kind of test is named rightly in {parts.named.dropna().mean():.0%} of the scenes.""")

# %% [markdown]
# The test scenes give more false findings than the validation scenes on which the threshold was chosen, so go by the
# test.
#
# ### On other people's recordings
#
# Our own scenes flatter a network that was trained on their kind. These recordings come from elsewhere:
#
# - A **measured** carbon-fibre plate with three inserts, by Tung-Yu Hsiao (MIT licence). Each frame was stretched to
#   its own range. The inserts' outlines are model-labelled, and good to about three pixels.
# - Three finite-element **simulations** from pyThermoNDT, by voidsy GmbH and the University of Applied Sciences Upper
#   Austria (Apache-2.0). Their flaws are faint, their edges cool, and their mesh shows. We also crop them.
# - A real camera's film of a scene with no heating and no defect, from Nelis Willers's pyradi (MIT licence).
#
# They are not part of thermolib, so these results are recomputed only if `THERMOLIB_SAMPLES` names their folder.

# %%
OUTSIDE = {
    "CFRP, measured": ("cfrp/recording.npy", None),
    "rectangle": ("pythermondt/rectangle.hdf5", None),
    "ellipse": ("pythermondt/ellipse.hdf5", None),
    "sound": ("pythermondt/sound.hdf5", None),
    "blank scene, measured": ("ptw/lwir.ptw", None),
    "rectangle, cropped": ("pythermondt/rectangle.hdf5", "40:100,20:90"),
    "ellipse, cropped": ("pythermondt/ellipse.hdf5", "0:60,0:80"),
    "sound, cropped": ("pythermondt/sound.hdf5", "20:80,0:70"),
}


# %%
@experiment(probe={"file": "", "crop": None, "stand_in": True})
def on_outside_recording(file, crop, weights, stand_in):
    if stand_in:  # the probe and the smoke profile must run without the recordings
        source, mask, _, _ = Panel("PVC", pixels=32, duration=0.2).specimen()
    else:
        source = Path(os.environ["THERMOLIB_SAMPLES"]) / file
        mask = (
            {".npy": source.with_name("mask.png"), ".hdf5": source}.get(source.suffix) if "sound" not in file else None
        )
    axis = "first" if file.endswith(".npy") else None
    result = thermolib.inspect(source, mask=mask, crop=None if stand_in else crop, time_axis=axis, weights=weights)
    truth = 0 * result.labels if result.truth is None else result.truth
    found, false = match(result.regions, truth)
    auc = metrics.auc(result.defect_map, truth) if truth.any() else None
    counts = {"defects": int(truth.max()), "found": len(found), "false": len(false), "auc": auc}
    return counts | {"map": np.rint(8 * result.defect_map.clip(-8, 8)).astype(np.int8), "truth": truth > 0}


# %%
stand_in = profile == "smoke"
jobs = [
    Job(on_outside_recording, file=file, crop=crop, weights=weights, stand_in=stand_in)
    for file, crop in OUTSIDE.values()
]
outside = run.store.map(jobs) if stand_in or "THERMOLIB_SAMPLES" in os.environ else run.store.load(jobs)

# %% jupyter={"source_hidden": true} tags=["hide-input"]
summary = {}
if None in outside:
    say("No stored result fits this detector, and `THERMOLIB_SAMPLES` is not set, so these recordings are left out.")
else:
    shown = {name: result["map"] / 8 for name, result in zip(OUTSIDE, outside, strict=True)}
    figure = plotting.gallery(shown, 4, "log-odds of a flaw", (-8, 8), truth=[result["truth"] for result in outside])
    run.figure(figure, "detector_outside", "The detector's map of each recording, with the true defects outlined.")
    table = pd.DataFrame(outside, list(OUTSIDE))[["defects", "found", "false", "auc"]].round(3)
    run.table(table.rename(columns={"false": "false findings", "auc": "AUC"}), "detector_outside")
    for data, rows in (
        ("measured", table.filter(like="CFRP", axis=0)),
        ("simulated by others", table.loc[["rectangle", "ellipse", "sound"]]),
    ):
        specimens = "a CFRP plate" if data == "measured" else "pyThermoNDT's three plates"
        summary[specimens, data] = f"{rows.found.sum()} of {rows.defects.sum()} found, {rows['false'].sum()} false"

# %% [markdown]
# Every defect is listed, and nothing else. But the outlines are far rougher than on our own scenes. The plate's third
# insert only just passes the threshold, and the part of the ellipse that runs off the frame is missed, most of all
# when it is cropped.
#
# ## How deep?
#
# Heat does not bounce, but a flaw at depth $L$ blocks it, and after a delay the surface above cools more slowly. We
# call that excess its **echo**. After a flash it raises the contrast as $e^{-L^2/\alpha t}$. So the echo's timing
# gives $L$ if the [diffusivity](../docs/glossary.md#diffusivity) $\alpha$ is known. The back wall has an echo too,
# which gives $\alpha$ if the thickness is known.
#
# `inspect` computes the echoes of a few thousand model flaws under the heating that it has fitted, and weighs each by
# how well it matches. The [virtual wave](../docs/glossary.md#virtual-wave) of paper B offers another way, in which
# the echo becomes a peak at the distance $2L$. We try both, though we read the wave in the simplest way, by its first
# peak.


# %%
def depth_by_virtual_wave(sounding, finding):
    """After a flash, the contrast is Σ u(s) exp(-s²/4t) for a wave u ≥ 0 that has travelled s, in units of √α."""
    t = sounding.sampling.times - sounding.wall.lamp.start
    c = sounding.contrast(sounding.curve_of(finding)[:, None])[0]
    rising = slice(max(4, np.abs(c).argmax()))
    s = 2 * sounding.echoes.depths
    kernel = np.c_[np.exp(-(s**2) / (4 * t[rising, None])), np.ones_like(t[rising]), -np.ones_like(t[rising])]
    u = optimize.nnls(kernel, c[rising] * np.sign(c[np.abs(c).argmax()]), maxiter=10_000)[0][:-2]
    return float(s[np.argmax(u >= 0.3 * u.max())] / 2)  # its first clear peak


# %% [markdown]
# For this we simulate the scenes more exactly, and give each plate a thickness of 1 mm and a diffusivity of 1 mm²/s.


# %%
@experiment(probe={"seeds": (600_000, 600_004)}, rough={"flaws": 0.02, "plates": 0.02})
def sound_depths(seeds, weights):
    """The depth read for each flaw that was found, and the diffusivity measured on each plate, over the true ones."""
    flaws, plates = [], []
    for seed in range(*seeds):
        scene = random_scene(seed, (64, 80), layers=28, growth=1.06)
        if not scene.cold or scene.heating in ("lock-in", "none"):
            continue
        recording = Recording(film := scene.film(), scene.frame_time * np.arange(len(film)))
        thickness = np.median(scene.plate.layers.faces[scene.plate.layers.solid.sum(axis=0)][scene.plate.part])
        result = thermolib.inspect(recording, diffusivity=1e-6, thickness_mm=float(thickness), weights=weights)
        measured = result.measured_diffusivity
        plates.append({"ratio": measured and measured / 1e-6, "bar": measured and result.sounding.wall.error})
        for number, finding in match(result.regions, scene.plate.labels)[0].items() if not result.why_no_depth else ():
            depth, error, _ = result.sounding.read(finding)
            wave = depth_by_virtual_wave(result.sounding, finding) if result.test == "flash" else np.nan
            true = scene.plate.flaws[number - 1].depth
            flaws.append({"heating": scene.heating, "true": true, "read": depth, "bar": error * depth, "wave": wave})
    return {"flaws": flaws, "plates": plates}


# %%
sounded = run.store.get(Job(sound_depths, seeds=(600_000, 600_000 + count // 2 + 2), weights=weights))

# %% jupyter={"source_hidden": true} tags=["hide-input"]
depths = pd.DataFrame(sounded["flaws"], columns=["heating", "true", "read", "bar", "wave"]).astype({"read": float})
plates = pd.DataFrame(sounded["plates"], columns=["ratio", "bar"]).astype(float)
figure, (left, right) = plt.subplots(1, 2, figsize=(plotting.WIDTH, 4.2), sharey=True, layout="compressed")
for axes, column, title in (
    (left, "read", "model echoes"),
    (right, "wave", "virtual wave, on tests taken for flashes"),
):
    sns.scatterplot(depths, x="true", y=column, hue="heating", palette="Dark2", s=14, ax=axes, legend=axes is left)
    axes.axline((0.1, 0.1), (1, 1), color="0.6", lw=0.8)
    axes.set(title=title, xscale="log", yscale="log", xlim=(0.02, 1.3), ylim=(0.02, 1.3), aspect=1)
    axes.set(xlabel="true depth (mm)", ylabel="depth as read (mm)")
    for axis in (axes.xaxis, axes.yaxis):
        axis.set_major_formatter("{x:g}")
sns.move_legend(left, "upper left", fontsize=8, title=None)
run.figure(
    figure,
    "detector_depths",
    "The depth of each flaw that was found in the test scenes, read in two ways. A few are far off.",
)

read, measured = depths.dropna(subset="read"), plates.dropna()
flashed = read.dropna(subset="wave")
errors = {column: (flashed[column] / flashed.true - 1).abs().median() for column in ("read", "wave")}
median, within = (read.read / read.true - 1).abs().median(), ((read.read - read.true).abs() <= read.bar).mean()
say(f"""Of {len(depths)} flaws, {len(read)} get a depth, and the others a reason why not. The median error is
    {median:.0%}. The true depth lies within the error bar for {within:.0%} of them, and the median bar is
    {(read.bar / read.read).median():.0%} of the depth. On the same flashed flaws the model echoes err by
    {errors["read"]:.0%} and the virtual wave by {errors["wave"]:.0%}, so the report's side views use the echoes.""")
say(f"""The diffusivity is measured on {len(measured)} of {len(plates)} plates, with a median error of
    {(measured.ratio - 1).abs().median():.0%}, and {((measured.ratio - 1).abs() <= measured.bar).mean():.0%} lie
    within their error bar. The other recordings are too short or too cluttered, and say so.""")
summary["random scenes", "simulated"] = f"{tested['found']:.0%} found, {tested['on sound']:.2f} false per sound part"
summary["depths in random scenes", "simulated"] = f"median error {median:.0%}, {within:.0%} within their error bar"

# %% [markdown]
# ## The probability of detection
#
# Inspectors describe a method by its **probability of detection** against a flaw's size, and quote the **90/95
# size**: the size at which we are 95% confident that 90% of the flaws are found. In thermography the size that counts
# is the width over the depth, since heat goes round a narrow flaw before its echo returns.
#
# The curve belongs to one procedure. So we take paper A's panels, which come from another solver than the scenes, and
# give them ever narrower defects. We fit $p = 1/(1 + e^{-(a + b \ln x)})$ to the hits and misses at each size $x$.


# %%
def detection_curve(sizes, hits, at):
    """The probability of detection `at` these sizes, and its lower 95% bound from the fit's covariance."""
    design, asked = (np.c_[np.ones(len(x)), np.log(x)] for x in (sizes, at))
    beta = np.zeros(2)
    for _ in range(30):  # Newton's method; the small ridge copes with hits and misses that do not overlap
        p = special.expit(design @ beta)
        information = design.T * (p * (1 - p)) @ design + 0.01 * np.eye(2)
        beta += np.linalg.solve(information, design.T @ (hits - p) - 0.01 * beta)
    error = np.sqrt(np.einsum("ni,ij,nj->n", asked, np.linalg.inv(information), asked))
    return special.expit(asked @ beta), special.expit(asked @ beta - 1.645 * error)


# %%
usual = [panel for kind in DESIGNS for panel in run.profile.panels(kind)]
narrow = [panel for kind in DESIGNS for width in (1, 2) for panel in run.profile.panels(kind, width_mm=width)[:2]]
(ordinary, false), (small_ones, _) = (detections(run.store, panels, weights) for panels in (usual, narrow))
kinds = list(DESIGNS)
flawless = range(run.size(smoke=1, laptop=20, paper=100))
sound_panels = [Panel(kinds[n % len(kinds)], 1000 + n, run.profile.pixels, sound=True) for n in flawless]
_, on_sound = detections(run.store, sound_panels, weights)

# %% jupyter={"source_hidden": true} tags=["hide-input"]
on_panels, in_scenes = pd.concat([ordinary, small_ones]), pd.DataFrame(surveys["test"]["flaws"])
cases = {
    "paper A's panels": (on_panels.width_mm / on_panels.depth_mm, on_panels.found, np.mean(on_sound), "#0173b2"),
    "random scenes": (in_scenes.aspect, in_scenes.score >= findings.THRESHOLD, tested["on sound"], "#de8f05"),
}
at, rows = np.geomspace(0.2, 100, 500), {}
figure, axes = plt.subplots(figsize=(plotting.WIDTH, 3.6))
for name, (sizes, hits, alarms, colour) in cases.items():
    p, lower = detection_curve(sizes.to_numpy(), hits.to_numpy(float), at)
    axes.semilogx(at, p, color=colour, label=name)
    axes.fill_between(at, lower, p, color=colour, alpha=0.25, lw=0)
    bins = pd.DataFrame({"size": sizes, "hit": hits}).groupby(np.round(1.5 * np.log(sizes.to_numpy())))
    axes.plot(bins["size"].median(), bins.hit.mean(), "o", color=colour, ms=4)
    size = f"{at[lower >= 0.9][0]:.1f}" if (lower >= 0.9).any() else "over 100"
    rows[name] = {"flaws": len(hits), "90/95 width over depth": size, "false findings per sound part": f"{alarms:.2f}"}
axes.axhline(0.9, color="0.6", lw=0.8)
axes.set(xlabel="width over depth", ylabel="probability of detection", xlim=at[[0, -1]])
axes.xaxis.set_major_formatter("{x:g}")
axes.legend(loc="lower right")
run.figure(figure, "detector_pod", "Dots are the shares found. Each band reaches down to the lower 95% bound.")
run.table(pd.DataFrame(rows).T, "detector_pod")
listed = f"{ordinary.found.sum()} of {len(ordinary)} found, {sum(false)} false"
summary["paper A's panels", "simulated"] = f"{listed}, and {sum(on_sound)} false on {len(on_sound)} sound panels"

# %% [markdown]
# In the scenes even the widest flaws are found only about nine times in ten, so their 90/95 size is not to be relied
# on. Many of their flaws resist the heat so little that no width would show them in that noise. In the scenes the
# depth is scaled by how much faster heat spreads sideways. Neither curve holds for your bench: to quote a 90/95 size
# for a real procedure, you need a test plate of its own material.
#
# ## Summary

# %% jupyter={"source_hidden": true} tags=["hide-input"]
run.table(pd.Series(summary).rename_axis(["specimens", "data"]).to_frame("result"), "own_detector")
run.finish()

# %% [markdown]
# ## Limits
#
# - The detector was trained once, on simulations alone, and has met one measured plate with defects.
# - We looked at the outside recordings while designing the scenes. The ideal scenes with a visible mesh were added
#   because a first network failed on pyThermoNDT's. The glow round each finding was added for them too. It raises
#   their AUC by up to 0.06, and lowers that of the validation scenes by 0.002. So those recordings are no blind test.
# - It finds what differs from most of the part. A flaw that covers over half of the part is taken for the sound
#   material.
# - The scenes have flat plates of one thickness. A rib or a step in the thickness is listed as a finding.
#
# **Try this.** Set `scene_seed = 50`, which is a lock-in test. Six of its bands gather the frames of one phase, and
# yet the same features and the same network serve.
#
# **Next,** [notebook 16](16_spectral_inverse.ipynb) builds our method for paper B's problem.
