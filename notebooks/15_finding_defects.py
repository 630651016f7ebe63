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
# the shipped detector as inspectors would, and let it say what it would have missed. This is the method behind
# `thermolib inspect`.

# %% tags=["parameters"]
profile = "laptop"
recompute = False
out = "output"
scene_seed = 156  # the scene on which the features are built

# %%
import os
from concurrent.futures import ThreadPoolExecutor
from itertools import pairwise
from pathlib import Path

import joblib
import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
import seaborn as sns
import torch
from scipy import ndimage, optimize, special
from torch.nn import functional

import thermolib
from thermolib import Recording, plotting
from thermolib.benchmark.detection import Bench, detections, match
from thermolib.inspection import findings
from thermolib.inspection.detector import detect, sound_pixels
from thermolib.inspection.features import FEATURES, contrast, features, less_background, rise_of, whitened
from thermolib.inspection.network import REACH, Network
from thermolib.nn.training import device, optimise, seeded, trained, with_weights
from thermolib.plotting import say
from thermolib.recording.bands import Bands, band_groups
from thermolib.recording.excitation import Excitation, find_excitation
from thermolib.recording.health import filled_evenly, find_dead_pixels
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
scene = random_scene(scene_seed, (64, 96))
film, truth = scene.film(), scene.plate.labels > 0
clock = np.arange(len(film), dtype=float)
test = find_excitation(clock, film.mean(axis=(1, 2)))
groups = band_groups(np.arange(test.cold, len(film)), clock, test)
rise = np.stack([film[group].mean(axis=0) for group in groups]) - film[: max(test.cold, 1)].mean(axis=0)
say(f"The test is {test.name}. The bands hold {', '.join(str(len(group)) for group in groups)} frames.")

# %% jupyter={"source_hidden": true} tags=["hide-input"]
figure = plotting.gallery({f"band {k + 1}": rise[k] for k in (0, 4, 7, 11)}, unit="rise", truth=truth)
run.figure(
    figure, "detector_bands", "Four of the twelve bands. The flaws are outlined. One that draws heat away runs cold."
)

# %% [markdown]
# ### Gain and contrast
#
# The lamp, the paint and the [emissivity](../docs/glossary.md#emissivity) multiply a pixel's whole curve by one
# number. A buried flaw changes the curve's *shape*. So we write each pixel's rise in band $k$ as
#
# $$T_k = g\, m_k\, (1 + c_k),$$
#
# where $m_k$ is the median curve of the sound pixels. The **gain** $g$ is fitted by least squares, and what is left is
# the **contrast** $c_k$. For now we take the sound pixels from the ground truth. The calls of `hypot` keep us from
# dividing by nearly zero, as we would beside the part.

# %%
sound = sound_pixels(scene.plate.part, truth)
bands = Bands(rise, test.cold > 0, test.kind)
T = rise_of(bands, sound)  # the rise itself, unless no cold frame was filmed


def median(pictures):
    return np.quantile(pictures[:, sound], 0.5, axis=1, method="higher")[:, None, None]


m = median(T)
level = np.hypot(m, 0.2 * np.median(np.abs(m)))
g = (T * m / level**2).sum(axis=0) / (m**2 / level**2).sum()
safe_g = np.hypot(g.clip(min=0), 0.1)
c = (T - g * m) / (safe_g * level)
assert np.allclose(c, contrast(T, sound)[1])


# %% jupyter={"source_hidden": true} tags=["hide-input"]
def on_part(picture):
    return np.where(scene.plate.part, picture, np.nan)


shown = {"gain": g, "contrast in band 5": c[4], "contrast in band 8": c[7], "its growth from band 6 to 8": c[7] - c[5]}
figure = plotting.gallery({title: on_part(picture) for title, picture in shown.items()}, truth=truth)
run.figure(figure, "detector_contrast", "Lamp and paint go into the gain, and the flaws stay in the contrast.")

# %% [markdown]
# ### A place against its surroundings
#
# Edges cool faster than the middle, and a camera drifts unevenly. So we take off a background, in three steps. A flaw
# shifts the gain too, so we first add the gain's logarithm back. The first step is a paraboloid, fitted to the sound
# pixels.

# %%
r = c + np.log(safe_g)
r -= median(r)
y, x = np.meshgrid(*(np.linspace(-1, 1, side) for side in sound.shape), indexing="ij")
terms = np.array([y**0, y, x, y * y, y * x, x * x])
A = terms[:, sound]
fit = np.linalg.solve(A @ A.T + 1e-3 * sound.sum() * np.eye(6), A @ r[:, sound].T)
r -= np.tensordot(fit.T, terms, 1)

# %% [markdown]
# The second is the mean of the sound pixels nearby, and the third the mean of each row and column, which many cameras
# offset. The values are first capped at a few times their **scatter**, a standard deviation that outliers cannot sway,
# so that a flaw which we do not yet know of cannot tint its surroundings.


# %%
def scatter(pictures):
    return np.hypot(1.48 * median(np.abs(pictures)), 3e-4)


def nearby(pictures):
    square = {"size": 23, "mode": "constant", "axes": (-2, -1)}
    return ndimage.uniform_filter(ndimage.uniform_filter(pictures, **square), **square)


# %%
capped = r.clip(-4 * scatter(r), 4 * scatter(r)) * sound
r -= nearby(capped) / (nearby(1.0 * sound) + 0.01)
capped = r.clip(-2 * scatter(r), 2 * scatter(r)) * sound
for axis in (-2, -1):
    r -= capped.sum(axis, keepdims=True) / (sound.sum(axis, keepdims=True) + 8)
assert np.allclose(r, less_background(c + np.log(safe_g), sound))

# %% [markdown]
# ### Whitening
#
# Sound material is not uniform either. But its weave and its noise change a pixel's twelve numbers $\mathbf r$ in a few
# typical ways, and a flaw changes them in another. With $C$ the covariance of those vectors over the sound pixels, the
# **whitened** vector and its length, the **Mahalanobis distance**, are
#
# $$\mathbf w = C^{-1/2}\, \mathbf r, \qquad d = \lVert \mathbf w \rVert.$$
#
# Whatever sound material does anyway is scaled down to about 1, and anything else stands out. We estimate $C$ three
# times, each without the oddest fifth of the pixels. And we do it all after three blurs, for flaws of three widths.


# %%
def whiten(r):
    usual = sample = r[:, sound]
    for _ in range(3):
        variances, axes = np.linalg.eigh(usual @ usual.T / usual.shape[1])
        root = axes / np.sqrt(variances + 1e-6 * variances[-1] + 9e-10) @ axes.T
        d2 = np.square(root @ sample).sum(axis=0)
        usual = sample[:, d2 <= np.quantile(d2, 0.8) * (1 + 1e-6)]
    return np.tensordot(root, r, 1)


blurred = [ndimage.gaussian_filter(r, (0, s, s), truncate=2.5) for s in (0.7, 1.5, 3)]
w = [whiten(pictures) for pictures in blurred]
assert np.allclose(w[1], whitened(blurred[1], sound), atol=1e-4)

# %% [markdown]
# ### The features
#
# Physics has made the pictures free of units and of the lamp. It cannot tell us which of the odd places are flaws,
# short of a rule for each kind of clutter. We leave that to a network, and the pictures that it gets are its
# **features**. Here are all of them. Logarithms and arcsinh keep them within a few units of zero.

# %%
local = np.concatenate([np.diff(blurred[0], axis=0), [r[0], r.mean(axis=0)]])
growth = np.diff(c - median(c), axis=0)
wide = ndimage.gaussian_filter(growth, (0, 1.5, 1.5), truncate=2.5)
built = {
    "gain": [2 * np.log(safe_g)],
    "growth of the contrast": np.arcsinh(growth / 0.02),
    "over its scatter": np.arcsinh(wide / scatter(wide) / 2),
    "against the surroundings": np.arcsinh(local / scatter(local) / 2),
    "whitened, blur 1.5": np.arcsinh(w[1] / 2),
    "whitened, blur 3": np.arcsinh(w[2] / 2),
    "distance": [np.log(np.square(one).mean(axis=0) + 0.1) / 2 for one in w],
    "size of the contrast": [np.log10(c.std(axis=0) + 3e-4) + 2],
}

# %% [markdown]
# Three more are the same at every pixel: how noisy the record is, how steeply it cools, and the kind of test.

# %%
noise = np.log10(np.median(scatter(local))) + 2.5
steepness = bands.has_zero * (1 + np.log(np.abs(m).max() / np.abs(m).mean()))
constants = np.multiply.outer([noise, steepness, test.traits.code], np.ones_like(g))
stack = np.concatenate([*built.values(), constants]).clip(-7, 7)
assert np.allclose(stack, features(bands, sound), atol=1e-3)

# %% jupyter={"source_hidden": true} tags=["hide-input"]
shown = {f"{name} ({len(group)})": on_part(group[len(group) // 2]) for name, group in built.items()}
caption = "One picture from each group of features, with the number of pictures in the group."
run.figure(plotting.gallery(shown, truth=truth), "detector_features", caption)

# %% [markdown]
# ## Random scenes
#
# A network learns only what its examples show. So every scene draws its own material, flaws, heating, lamp, marks,
# clamps, reflections, camera faults and noise. The plate may be painted metal, a sandwich or a print, or have a rib.
# Nearly half of the flaws run cold. The film may begin late, end early or run long, and may be a compressed video with
# a readout burnt into it. A new nuisance is then a few lines in `thermolib.simulation.scenes`, and no rule in the
# detector.

# %% jupyter={"source_hidden": true} tags=["hide-input"]
others = [random_scene(seed) for seed in range(12)]
late = {
    f"{one.build}, {one.heating}|{one.seed}": one.film([np.arange(len(one.courses))[-len(one.courses) * 2 // 3 :]])[0]
    for one in others
}
figure = plotting.gallery(late, truth=[one.plate.labels > 0 for one in others])
run.figure(figure, "detector_scenes", "The mean of the later frames in twelve scenes, with the flaws outlined.")

# %% [markdown]
# ## A network that cannot tell up from down
#
# The answer must not depend on how the camera was held. Training on turned examples would make that nearly so, and a
# faint flaw would still come and go. So we build it in. A convolution commutes with turns and mirrors if its kernel
# looks the same after each, which leaves a 3×3 kernel three numbers: its middle, its sides and its corners.

# %%
kernel = np.random.default_rng(0).normal(size=(3, 3))
tied = np.mean([np.rot90(k, n) for k in (kernel, kernel.T) for n in range(4)], axis=0)
turned_first = ndimage.convolve(np.rot90(g), tied)
assert np.allclose(turned_first, np.rot90(ndimage.convolve(g, tied)))

# %% [markdown]
# Such a kernel sees spots well and edges poorly. So a quarter of the network's channels come in fours, which face up,
# left, down and right, and change places when the picture turns. The network is a [U-Net](../docs/glossary.md#u-net)
# of only three levels. It sees too short a way to learn where flaws usually lie, and so must judge each place by its
# surroundings. Both properties hold before any training.

# %%
inputs = torch.from_numpy(features(bands, sound))[None]
with seeded(0), torch.no_grad():
    small = Network()
    answer = small(inputs)
    assert torch.allclose(small(inputs.mT), answer.mT, atol=1e-4)
    inputs[..., REACH:] = 0
    assert torch.allclose(small(inputs)[..., 0], answer[..., 0], atol=1e-4)

# %% [markdown]
# ## Training
#
# We start by turning a scene into its bands.


# %%
def bands_of_scene(scene, rng):
    """As `inspect` would make them from the scene's film, without computing each frame."""
    clock = np.arange(len(scene.courses), dtype=float)
    test = Excitation("none") if scene.stretched else find_excitation(clock, scene.curve)
    if test.kind == "pulse" and rng.random() < 0.25:  # the lamp blinded the camera
        test = test._replace(kind="flash")
    groups = band_groups(np.arange(test.cold, len(clock)), clock, test)
    film = scene.film([np.arange(max(test.cold, 1)), *groups])
    rise = test.sign * (film[1:] - film[0] * (test.cold > 0))
    rise = filled_evenly(rise, find_dead_pixels(rise))
    return Bands(rise, test.cold > 0, test.kind)


# %% [markdown]
# The features need the sound pixels, which only the detector can tell. So it runs three times: first with every pixel
# taken as sound, and then without what it has found. In training we imitate those guesses. Some flaws are left in and
# some sound places are taken out, the odd ones above all, or the network would learn to read the answer from the guess.


# %%
def guess_sound(bands, part, labels, rng):
    size = part.shape
    if np.count_nonzero(labels) > 0.5 * part.sum():  # the majority cannot tell
        return sound_pixels(part, labels > 0)
    if rng.random() < 0.25:
        return np.ones(size, bool)
    known = rng.random(labels.max()) < rng.uniform(0.4, 1)
    suspect = np.r_[False, known][labels]
    if rng.random() < 0.6:  # the oddest places in some band, flawed or not
        relative = rng.choice(contrast(rise_of(bands, part), part)[1])
        relative = ndimage.gaussian_filter(relative, between(rng, 1.5, 5))
        oddness = np.abs(relative - np.median(relative[part])) * ~suspect
        suspect |= oddness > np.quantile(oddness[part], 1 - between(rng, 0.01, 0.4))
    for _ in range(rng.integers(4) * rng.integers(2)):
        width = between(rng, 3, 0.4 * min(size))
        suspect |= patch(rng, size, anywhere(rng, size), width)
    return sound_pixels(part, suspect)


# %% [markdown]
# An example is the features and three more pictures: the flaws, the part, and a weight for each pixel. A small flaw
# and its surroundings weigh more, since an inspector counts flaws and not pixels. One byte a value is precise enough.


# %%
def example(seed, size):
    """(y, x, features + 3) int8, in sixteenths."""
    scene, rng = random_scene(seed, size), np.random.default_rng([seed, 2])
    part, labels = scene.plate.part, scene.plate.labels
    if np.mean(labels[part] == 1) > 0.5 and rng.random() < 0.5:
        labels = 1 * (part & (labels != 1))  # what differs from a flaw that covers most
    weights = np.sqrt(150 / np.bincount(labels.ravel()).clip(min=1)).clip(0.4, 4)
    weights[0] = 1
    targets = [labels > 0, part, weights[ndimage.grey_dilation(labels, 7)]]
    bands = bands_of_scene(scene, rng)
    inputs = features(bands, guess_sound(bands, part, labels, rng))
    return np.rint(16 * np.dstack([*inputs, *targets])).astype(np.int8)


# %% [markdown]
# The network answers two questions for each pixel: is it over a flaw, and is it on the part? The loss is the
# cross-entropy of both answers, so it learns to give log-odds.


# %%
def loss_on(network, examples):
    batch = examples.permute(0, 3, 1, 2) / 16
    inputs, truth, weights = batch.split([FEATURES, 2, 1], dim=1)
    answers = network(inputs).float()
    losses = functional.binary_cross_entropy_with_logits(answers, truth, reduction="none")
    return (losses[:, 0] * weights[:, 0]).mean() + 0.3 * losses[:, 1].mean()


# %% [markdown]
# That is all it takes. Here the network learns from a hundred or so small scenes, in some seconds.

# %%
steps = run.size(smoke=1, laptop=120, paper=120)
examples = np.stack([example(seed, (32, 40)) for seed in range(2000, 2000 + steps)])
examples, rng = torch.from_numpy(examples).to(device()), np.random.default_rng(0)
losses = optimise(
    small.to(device()),
    lambda step: loss_on(small, examples[rng.integers(steps, size=4)]),
    steps,
    learning_rate=3e-3,
    optimiser="muon",
)

# %% [markdown]
# The shipped detector was trained in the same way for much longer, while new scenes kept arriving. They are what
# limits it: a training that saw each of 13,500 scenes about 28 times did worse on new ones than this shorter one.

# %%
SIZES = ((48, 56), (64, 80), (88, 104))
TRAINING_SEEDS = 1_000_000  # and upwards; the validation and test scenes lie below


def one_of_each_size(number):
    first = TRAINING_SEEDS + len(SIZES) * number
    return [example(first + index, size) for index, size in enumerate(SIZES)]


def new_examples(count, workers):
    """The `workers` make the next hundred while the last hundred are taken."""

    def hundred(start):
        numbers = range(count)[start : start + 100]
        return joblib.Parallel(workers)(map(joblib.delayed(one_of_each_size), numbers))

    with ThreadPoolExecutor(1) as beside:
        orders = (beside.submit(hundred, start) for start in range(0, count + 100, 100))
        for ready, _ in pairwise(orders):
            yield from ready.result()


# %%
@experiment(probe={"steps": 3, "scenes": 2, "batch": 2, "workers": 1})
def train_detector(
    steps, scenes, batch=64, kept=8000, learning_rate=3e-3, weight_decay=0.1, workers=-1, checkpoint=None
):
    """So many `scenes` of each size arrive evenly over the `steps`. A `batch` is drawn from the last `kept` of them."""
    arriving, arrived = new_examples(scenes, workers), 0
    pools = [torch.empty((min(kept, scenes), *size, FEATURES + 3), dtype=torch.int8, device=device()) for size in SIZES]

    def batch_loss(step):
        nonlocal arrived
        while arrived < min(scenes, 2 * batch + scenes * step / steps):
            for pool, new in zip(pools, next(arriving), strict=True):
                pool[arrived % kept] = torch.from_numpy(new)
            arrived += 1
        chosen = np.random.default_rng(step).integers(min(arrived, kept), size=batch)
        return loss_on(network, pools[step % len(SIZES)][torch.from_numpy(chosen).to(device())])

    with seeded(0):
        network = Network().to(device())
        options = {"optimiser": "muon", "bfloat16": True, "weight_decay": weight_decay, "checkpoint": checkpoint}
        return trained(network, optimise(network, batch_loss, steps, learning_rate, **options))


# %%
steps, scenes = run.size(smoke=(3, 2), laptop=(8_000, 3_000), paper=(100_000, 200_000))
batch, workers = run.size(smoke=(2, 1), laptop=(10, -1), paper=(64, -1))
job = Job(train_detector, steps=steps, scenes=scenes, batch=batch, workers=workers)
weights = run.train({"detector": job})["detector"]
network, made = with_weights(Network(), weights), weights["provenance"]

# %% jupyter={"source_hidden": true} tags=["hide-input"]
say(f"""Making its {len(SIZES) * made["settings"]["scenes"]:,} scenes and training on them took
    {made["seconds"] / 60:.0f} minutes on {made["machine"]["gpu"] or "a CPU"}.""")
shown = {"after a short training": detect(small, bands).log_odds, "the shipped one": detect(network, bands).log_odds}
figure = plotting.gallery(shown, unit="log-odds of a flaw", limits=(-8, 8), truth=truth)
run.figure(figure, "detector_maps", "Both networks on the first scene, which neither was trained on.")

# %% [markdown]
# The output is the [log-odds](../docs/glossary.md#log-odds) that a pixel lies over a flaw. A wide and faint flaw shows
# best from afar, so `detect` also shrinks the frame by 2, 4 and so on, and keeps the highest answer. A **finding** is a
# connected region above zero, and its score is its highest value.
#
# ## How well does it work?
#
# ### On new scenes
#
# A flaw counts as found if a finding's position is within two pixels of it. Any other finding is false, and so is a
# second one for the same flaw. We keep every finding with its score, so that we can choose the threshold afterwards.


# %%
@experiment(
    probe={"seeds": (0, 4)}, rough={"score": 0.05, "false": np.inf, "review": np.inf}
)  # faint false findings come and go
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
        parts[-1]["review"] = len(result.doubts)
    return {"flaws": flaws, "parts": parts}


# %%
count = run.size(smoke=4, laptop=120, paper=3000)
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
for level, row in curve.iloc[:8].iterrows():
    axes.annotate(f"{level:g}", (row["false"], row.found), (4, -11), textcoords="offset points")
axes.plot(*curve.loc[findings.THRESHOLD, ["false", "found"]], "o", color="#d1281e", ms=9, label="the shipped threshold")
axes.set(xlabel="false findings per scene", ylabel="share of the flaws found")
axes.legend(loc="lower right")
run.figure(figure, "detector_threshold", "The validation scenes at each threshold.")

tested, parts = rates(surveys["test"], findings.THRESHOLD), pd.DataFrame(surveys["test"]["parts"])
say(f"""We take a threshold of {findings.THRESHOLD:g}, which gives {curve["false"][findings.THRESHOLD]:.2f} false
    findings in a validation scene. These scenes are far more cluttered than most benches.
    On {len(parts)} test scenes it finds {tested["found"]:.0%} of
    {len(surveys["test"]["flaws"]):,} flaws, many of which are far below the noise. There are {tested["false"]:.2f}
    false findings a scene, and {tested["on sound"]:.2f} on each of the {parts.sound.sum()} sound ones. Where the start
    of the heating was filmed, the kind of test is named rightly in {parts.named.dropna().mean():.0%} of the scenes.""")
say(f"""What narrowly misses the threshold is not thrown away. It is listed **for review**, with strong contrast
    that the network rejects and with heated areas that it leaves out of the part. A sound test scene has
    {parts.review[parts.sound].mean():.1f} such items.""")

# %% [markdown]
# ### On other people's recordings
#
# Our own scenes flatter a network that was trained on their kind. These recordings come from elsewhere:
#
# - A **measured** carbon-fibre plate with three inserts, by Tung-Yu Hsiao (MIT licence). Each frame was stretched to
#   its own range. The inserts' outlines are model-labelled, and good to about three pixels.
# - Three finite-element **simulations** from pyThermoNDT, by voidsy GmbH and the University of Applied Sciences Upper
#   Austria (Apache-2.0). Their flaws are faint, their edges cool, and their mesh shows.
# - A real camera's film of a scene with no heating and no defect, from Nelis Willers's pyradi (MIT licence).
#
# A result that hangs on one lucky way of filming is worth little. So we also turn, mirror, crop, bin and thin each
# recording, and report the worst case. The recordings are not part of thermolib, so these results are recomputed only
# if `THERMOLIB_SAMPLES` names their folder.

# %%
OUTSIDE = {
    "CFRP, measured": "cfrp/recording.npy",
    "rectangle": "pythermondt/rectangle.hdf5",
    "ellipse": "pythermondt/ellipse.hdf5",
    "sound": "pythermondt/sound.hdf5",
    "blank scene, measured": "ptw/lwir.ptw",
}
CHANGES = {  # of the frames and of the truth alike, and then the options for reading them
    "as filmed": (np.asarray, {}),
    "turned": (lambda a: np.rot90(a, axes=(-2, -1)), {}),
    "mirrored": (lambda a: a[..., ::-1], {}),
    "7 px off the top and left": (lambda a: a[..., 7:, 7:], {}),
    "7 px off the bottom and right": (lambda a: a[..., :-7, :-7], {}),
    "binned by 2": (np.asarray, {"binning": 2}),
    "even frames": (np.asarray, {"frames": "0::2"}),
    "odd frames": (np.asarray, {"frames": "1::2"}),
}


# %%
def outside_recording(file, stand_in):
    """The frames, and where the defects are."""
    if stand_in:  # the probe and the smoke profile must run without the recordings
        recording, labels, _, _ = Panel("PVC", pixels=32, duration=0.2).specimen()
        return recording.frames, labels > 0
    path = Path(os.environ["THERMOLIB_SAMPLES"]) / file
    recording = thermolib.load(path, time_axis="first" if "cfrp" in file else None)
    if "sound" in file or "ptw" in file:
        return recording.frames, np.zeros(recording.frames.shape[1:], bool)
    mask = path.with_name("mask.png") if "cfrp" in file else path
    return recording.frames, thermolib.load_mask(mask, recording) > 0


# %%
@experiment(probe={"file": "", "change": "as filmed", "stand_in": True}, rough={"review": np.inf})
def on_outside_recording(file, change, weights, stand_in):
    edit, options = CHANGES[change]
    frames, mask = map(edit, outside_recording(file, stand_in))
    result = thermolib.inspect(frames, mask=mask, time_axis="first", weights=weights, **options)
    found, false = match(result.regions, result.truth)
    doubted, _ = match([region for _, region in result.doubts], result.truth)
    counts = {"defects": int(result.truth.max()), "found": len(found), "false": len(false)}
    counts |= {"found or for review": len(found | doubted), "review": len(result.doubts)}
    picture = np.rint(8 * result.defect_map.clip(-8, 8)).astype(np.int8)
    return counts | ({"map": picture, "truth": mask} if change == "as filmed" else {})


# %%
stand_in = profile == "smoke"
cases = [(name, change) for name in OUTSIDE for change in list(CHANGES)[: 1 if stand_in else None]]
jobs = [
    Job(on_outside_recording, file=OUTSIDE[name], change=change, weights=weights, stand_in=stand_in)
    for name, change in cases
]
outside = run.store.map(jobs) if stand_in or "THERMOLIB_SAMPLES" in os.environ else run.store.load(jobs)

# %% jupyter={"source_hidden": true} tags=["hide-input"]
summary = {}
if None in outside:
    say("No stored result fits this detector, and `THERMOLIB_SAMPLES` is not set, so these recordings are left out.")
else:
    every = pd.DataFrame(outside, pd.MultiIndex.from_tuples(cases))
    filmed = every.xs("as filmed", level=1)
    figure = plotting.gallery(dict(filmed["map"] / 8), 3, "log-odds of a flaw", (-8, 8), truth=list(filmed.truth))
    run.figure(figure, "detector_outside", "The detector's map of each recording, with the true defects outlined.")
    worst = {"defects": "max", "found": "min", "found or for review": "min", "false": "max", "review": "max"}
    table = every.groupby(level=0, sort=False).agg(worst)
    table.insert(1, "found as filmed", filmed.found)
    headings = {"found": "fewest found", "found or for review": "fewest found or for review"}
    headings |= {"false": "most false", "review": "most for review"}
    run.table(table.rename(columns=headings), "detector_outside")
    for specimens, data, names in (
        ("a CFRP plate", "measured", ["CFRP, measured"]),
        ("pyThermoNDT's three plates", "simulated by others", ["rectangle", "ellipse", "sound"]),
    ):
        total = table.loc[names].sum()
        summary[specimens, data] = (
            f"at worst {total.found} of {total.defects} found, {total['found or for review']} found or for review, "
            f"and {total['false']} false"
        )

# %% [markdown]
# ## What would have shown?
#
# "No findings" means little by itself, since a lamp that never fired gives it too. So `inspect` plants simulated air
# gaps in the recording itself, with all of its noise and clutter, and runs the detector again. At each of five depths
# it narrows the gaps until fewer than nine in ten are found. That width is the test's **sensitivity**. If no gap is
# found at any depth, the test is not valid and there is no verdict.

# %% tags=["nbval-ignore-output"]
bench = Bench("CFRP", thickness_mm=2, pixel_mm=0.6, fps=20)
result = bench.inspected(weights=weights)
say(result.verdict)
plotting.show_table(result.sensitivity.set_index("depth_mm"))

# %% [markdown]
# The planted gaps come from a formula, which might flatter the detector. So we check the statement with a solver that
# shares nothing with it. That solver films real gaps of one and a half times the stated width, which should nearly all
# be found, and of half of it, which mostly should not.


# %%
@experiment(probe={"bench": Bench("PVC", 2, 1, 3, (32, 32), frames=40), "rows": 1}, rough={"widths": 0.3})
def check_sensitivity(bench, weights, rows=5):
    stated = bench.inspected(weights=weights).sensitivity[:rows]
    trials = []
    for row in stated[np.isfinite(stated.width_mm)].itertuples():
        for factor in (0.5, 1.5):
            found, gaps = bench.finds(row.depth_mm, factor * row.width_mm, weights)
            trials.append({"factor": factor, "found": found, "gaps": gaps})
    return {"trials": trials, "depths": list(stated.depth_mm), "widths": list(stated.width_mm.clip(upper=1e3))}


# %%
benches = {
    "CFRP": bench,
    "CFRP, weak flash": Bench("CFRP", 3, 0.6, 10, energy=1500),
    "PVC": Bench("PVC", 4, 0.5, 1.5, energy=3000),
    "steel": Bench("steel", 6, 0.8, 50, energy=8000),
}
jobs = [Job(check_sensitivity, bench=one, weights=weights) for one in benches.values()]
checks = dict(zip(benches, run.store.map([jobs[0].probe] if stand_in else jobs), strict=False))

# %% jupyter={"source_hidden": true} tags=["hide-input"]
trials = pd.concat({name: pd.DataFrame(check["trials"]) for name, check in checks.items()}, names=["plate", None])
totals = trials.groupby(["plate", "factor"], sort=False).sum()
table = (totals.found.astype(str) + " of " + totals.gaps.astype(str)).unstack().loc[list(checks)]
run.table(
    table.rename(columns="found at {:g} times the stated width".format).rename_axis(columns=None),
    "detector_sensitivity",
)
half, more = (rows.found.sum() / rows.gaps.sum() for _, rows in trials.groupby("factor"))
summary["air gaps by another solver", "simulated"] = (
    f"{more:.0%} found at 1.5 times the stated width, and {half:.0%} at half of it"
)

# %% [markdown]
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
# For this we take the scenes whose plate is of one material, and simulate them more exactly. Each has a thickness of
# 1 mm and a diffusivity of 1 mm²/s.


# %%
@experiment(probe={"seeds": (600_000, 600_004)}, rough={"flaws": 0.02, "plates": 0.02})
def sound_depths(seeds, weights):
    """The depth read for each flaw that was found, and the diffusivity measured on each plate, over the true ones."""
    flaws, plates = [], []
    for seed in range(*seeds):
        scene = random_scene(seed, (64, 80), layers=28, growth=1.06)
        if not scene.cold or scene.heating in ("lock-in", "none") or scene.build not in ("plain", "ideal"):
            continue
        recording = Recording(film := scene.film(), scene.frame_time * np.arange(len(film)))
        result = thermolib.inspect(recording, diffusivity=1e-6, thickness_mm=1, weights=weights)
        measured = result.measured_diffusivity
        plates.append({"ratio": measured and measured / 1e-6, "bar": measured and result.sounding.wall.error})
        plates[-1]["contradicted"] = bool(result.contradiction)
        for number, finding in match(result.regions, scene.plate.labels)[0].items() if not result.why_no_depth else ():
            depth, error, _ = result.sounding.read(finding)
            wave = depth_by_virtual_wave(result.sounding, finding) if result.test == "flash" else np.nan
            true = scene.plate.flaws[number - 1].depth
            flaws.append({"heating": scene.heating, "true": true, "read": depth, "bar": error * depth, "wave": wave})
    return {"flaws": flaws, "plates": plates}


# %%
sounded = run.store.get(Job(sound_depths, seeds=(600_000, 600_000 + count + 2), weights=weights))

# %% jupyter={"source_hidden": true} tags=["hide-input"]
depths = pd.DataFrame(sounded["flaws"], columns=["heating", "true", "read", "bar", "wave"]).astype({"read": float})
plates = pd.DataFrame(sounded["plates"], columns=["ratio", "bar", "contradicted"]).astype(float)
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
    within their error bar. The other recordings are too short or too cluttered, and say so. Depths are withheld if the
    recording contradicts the thickness and the diffusivity. Both are right here, and yet clutter makes that happen on
    {plates.contradicted.sum():.0f} of the plates.""")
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
    bins = pd.DataFrame({"size": sizes, "hit": hits}).groupby(np.round(1.5 * np.log(sizes.to_numpy())))
    axes.semilogx(bins["size"].median(), bins.hit.mean(), "o", color=colour, ms=4, label=name)
    ceiling = hits[sizes >= sizes.quantile(0.9)].mean()
    size = f"{at[lower >= 0.9][0]:.1f}" if ceiling > 0.98 and (lower >= 0.9).any() else "none"
    rows[name] = {"flaws": len(hits), "found of the widest tenth": f"{ceiling:.0%}", "90/95 width over depth": size}
    rows[name]["false findings per sound part"] = f"{alarms:.2f}"
    if size != "none":
        axes.semilogx(at, p, color=colour)
        axes.fill_between(at, lower, p, color=colour, alpha=0.25, lw=0)
axes.axhline(0.9, color="0.6", lw=0.8)
axes.set(xlabel="width over depth", ylabel="probability of detection", xlim=at[[0, -1]])
axes.xaxis.set_major_formatter("{x:g}")
axes.legend(loc="lower right")
run.figure(figure, "detector_pod", "Dots are the shares found. A band reaches down to the lower 95% bound.")
run.table(pd.DataFrame(rows).T, "detector_pod")
listed = f"{ordinary.found.sum()} of {len(ordinary)} found, {sum(false)} false"
summary["paper A's panels", "simulated"] = f"{listed}, and {sum(on_sound)} false on {len(on_sound)} sound panels"

# %% [markdown]
# In the scenes detection levels off below 1, since many of their flaws resist the heat so little that no width would
# show them in that noise. The fitted curve assumes that it reaches 1, so the scenes get neither a curve nor a 90/95
# size. Their depths are scaled by how much faster heat spreads sideways. The panels' size does not hold for your bench
# either: to quote one for a real procedure, you need a test plate of its own material.
#
# ## Summary

# %% jupyter={"source_hidden": true} tags=["hide-input"]
run.table(pd.Series(summary).rename_axis(["specimens", "data"]).to_frame("result"), "own_detector")
run.finish()

# %% [markdown]
# ## Limits
#
# - The detector was trained briefly, on simulations alone, and has met one measured plate with defects.
# - We looked at the outside recordings while designing the scenes, and added the ideal scenes with a visible mesh
#   because a first network failed on pyThermoNDT's. So those recordings are no test.
# - It finds what differs from the sound material, and takes most of the part for that unless the thickness and the
#   diffusivity say otherwise or a cooler zone surrounds it.
# - It has seen ribs and steps in the thickness that are no flaws, but may still list them.
# - The sensitivity is that for round air gaps in a plate of one material.
#
# **Try this.** Set `scene_seed = 116`, which is a lock-in test. Six of its bands gather the frames of one phase, and
# yet the same features and the same network serve.
#
# **Next,** [notebook 16](16_spectral_inverse.ipynb) builds our method for paper B's problem.
