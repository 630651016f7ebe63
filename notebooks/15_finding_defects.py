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
# build the physics, look at the random scenes that the network learns from, and train a small one. This is the method
# behind `thermolib inspect`, and [notebook 23](23_testing_the_detector.ipynb) measures how well it works.

# %% tags=["parameters"]
profile = "laptop"
recompute = False
out = "output"
scene_seed = 156  # the scene on which the features are built

# %%
from concurrent.futures import ThreadPoolExecutor
from itertools import pairwise

import joblib
import numpy as np
import torch
from scipy import ndimage
from torch.nn import functional

import thermolib
from thermolib import plotting
from thermolib.inspection.detector import detect, sound_pixels
from thermolib.inspection.features import (
    FEATURES,
    contrast,
    features,
    less_background,
    rise_of,
    whitened,
)
from thermolib.inspection.network import REACH, Network
from thermolib.nn.training import device, optimise, seeded, trained, with_weights
from thermolib.plotting import say
from thermolib.recording.bands import Bands, band_groups
from thermolib.recording.excitation import Excitation, find_excitation
from thermolib.recording.health import filled_evenly, find_dead_pixels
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
cold = film[: max(test.cold, 1)].mean(axis=0)
rise = np.stack([film[group].mean(axis=0) for group in groups]) - cold
say(f"""The test is {test.name}. The bands hold
    {", ".join(str(len(group)) for group in groups)} frames.""")

# %% jupyter={"source_hidden": true} tags=["hide-input"]
shown = {f"band {k + 1}": rise[k] for k in (0, 4, 7, 11)}
figure = plotting.gallery(shown, unit="rise", truth=truth)
caption = (
    "Four of the twelve bands. The flaws are outlined. One that draws heat away runs "
    "cold."
)
run.figure(figure, "detector_bands", caption)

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


shown = {
    "gain": g,
    "contrast in band 5": c[4],
    "contrast in band 8": c[7],
    "its growth from band 6 to 8": c[7] - c[5],
}
figure = plotting.gallery(
    {title: on_part(picture) for title, picture in shown.items()}, truth=truth
)
caption = "Lamp and paint go into the gain, and the flaws stay in the contrast."
run.figure(figure, "detector_contrast", caption)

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
shown = {
    f"{name} ({len(group)})": on_part(group[len(group) // 2])
    for name, group in built.items()
}
caption = (
    "One picture from each group of features, with the number of pictures in the group."
)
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
late = {}
for one in others:
    later = np.arange(len(one.courses))[-len(one.courses) * 2 // 3 :]
    late[f"{one.build}, {one.heating}|{one.seed}"] = one.film([later])[0]
figure = plotting.gallery(late, truth=[one.plate.labels > 0 for one in others])
caption = "The mean of the later frames in twelve scenes, with the flaws outlined."
run.figure(figure, "detector_scenes", caption)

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
    """As `inspect` would make them from the film, without computing each frame."""
    clock = np.arange(len(scene.courses), dtype=float)
    test = Excitation("none")
    if not scene.stretched:
        test = find_excitation(clock, scene.curve)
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
    losses = functional.binary_cross_entropy_with_logits(
        answers, truth, reduction="none"
    )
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
# The shipped detector was trained in the same way for much longer, while new scenes kept arriving. It needs that many:
# a network that sees each scene too often does worse on new ones.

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
@experiment(probe={"steps": 3, "scenes": 2, "batch": 1, "workers": 1})
def train_detector(
    steps,
    scenes,  # of each size, which arrive evenly over the steps
    batch=32,  # of each size
    kept=8000,  # a batch is drawn from so many of the latest scenes
    learning_rate=2e-3,
    weight_decay=0.1,
    workers=-1,
    checkpoint=None,
):
    arriving, arrived = new_examples(scenes, workers), 0
    shapes = [(min(kept, scenes), *size, FEATURES + 3) for size in SIZES]
    pools = [torch.empty(shape, dtype=torch.int8, device=device()) for shape in shapes]
    filled = torch.tensor(0, device=device())

    def take_in(step):
        nonlocal arrived
        while arrived < min(scenes, 8 * batch + scenes * step / steps):
            for pool, new in zip(pools, next(arriving), strict=True):
                pool[arrived % kept] = torch.from_numpy(new)
            arrived += 1
        filled.fill_(min(arrived, kept))

    def batch_loss(step):
        chosen = torch.randint(2**30, (batch,), device=device()) % filled
        return sum(loss_on(network, pool[chosen]) for pool in pools) / len(pools)

    options = {"optimiser": "muon", "bfloat16": True, "weight_decay": weight_decay}
    options |= {"checkpoint": checkpoint, "watch": take_in, "replay": True}
    with seeded(0):
        network = Network().to(device())
        losses = optimise(network, batch_loss, steps, learning_rate, **options)
    return trained(network, losses)


# %%
steps, scenes = run.size(smoke=(3, 2), laptop=(9_000, 61_000), paper=(100_000, 500_000))
batch, workers = run.size(smoke=(1, 1), laptop=(32, -1), paper=(32, -1))
job = Job(train_detector, steps=steps, scenes=scenes, batch=batch, workers=workers)
weights = run.train({"detector": job})["detector"]
network, made = with_weights(Network(), weights), weights["provenance"]

# %% jupyter={"source_hidden": true} tags=["hide-input"]
say(f"""It has seen {len(SIZES) * made["settings"]["scenes"]:,} scenes, and was trained
    on {made["machine"]["gpu"] or "a CPU"}.""")
shown = {
    "after a short training": detect(small, bands).log_odds,
    "the shipped one": detect(network, bands).log_odds,
}
figure = plotting.gallery(shown, unit="log-odds of a flaw", limits=(-8, 8), truth=truth)
caption = "Both networks on the first scene, which neither was trained on."
run.figure(figure, "detector_maps", caption)
run.finish()

# %% [markdown]
# The output is the [log-odds](../docs/glossary.md#log-odds) that a pixel lies over a flaw. A wide and faint flaw shows
# best from afar, so `detect` also shrinks the frame by $\sqrt 2$, 2 and so on. It averages the answers at each two
# sizes in a row, since clutter often shows at only one, and keeps the highest average. A **finding** is a connected
# region above zero, and its score is its highest value.
#
# ## Limits
#
# - The detector was trained on simulations alone. To train it again takes a few hours on two cores.
# - It finds what differs from the sound material, and takes most of the part for that unless the thickness and the
#   diffusivity say otherwise or a cooler zone surrounds it.
# - It has seen ribs and steps in the thickness that are no flaws, but may still list them.
#
# **Try this.** Set `scene_seed = 116`, which is a lock-in test. Six of its bands gather the frames of one phase, and
# yet the same features and the same network serve.
#
# **Next,** [notebook 23](23_testing_the_detector.ipynb) measures the detector as inspectors would.
