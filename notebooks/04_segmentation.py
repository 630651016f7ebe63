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
# # 04 · Are its images better input for a segmentation network?
#
# *Paper A, §4.3, Tables 5–6.*
#
# A picture that pleases the eye need not help a machine. So the paper hands each method's images to a second network,
# a **[U-Net](../docs/glossary.md#u-net)**, which must say for each pixel whether there is a hole, and at which of
# five depths. It finds that the U-Net does best on the images of its masked
# [autoencoder](../docs/glossary.md#autoencoder), the Masked-CAAE.
#
# **On our plates no autoencoder beats the raw frames.** With the settings that give it its best SNR, the paper's model
# scores about half of what the paper reports. A stronger pull towards the principal components helps, and a variant of
# ours with that pull comes close to the paper's score.
#
# **You will learn**
#
# - how a segmentation network is fed, trained and scored;
# - why the IoU is a harsh score for small defects;
# - why images from a network that is trained afresh on each plate are awkward input for a second network.

# %% tags=["parameters"]
profile = "laptop"
recompute = False
out = "output"
data_dir: str | None = None  # the IRT-PVC download, in place of the simulated plates
distillation = 10.0  # the weight α of the pull towards PCA, for a second Masked-CAAE

# %%
from dataclasses import replace

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
import seaborn as sns
import torch

import thermolib
from thermolib import metrics, plotting
from thermolib.benchmark import (
    COVERS_MM,
    brief,
    by_depth,
    compare_segmentation,
    encode_plate,
    per_seed,
    prepared,
    reported,
    split,
    tiny_panel,
    tuned,
    with_seed,
)
from thermolib.nn import UNet
from thermolib.plotting import say
from thermolib.store import Job, experiment

run = thermolib.start("04_segmentation", profile, recompute, out)
MASKED, OURS = "Masked-CAAE", "Masked-CAAE (ours)"
replicates, measured = run.profile.pvc_plates(data_dir), bool(data_dir)
plates = replicates[0]
methods = tuned(run, "matched PVC")

# %% [markdown]
# ## What the U-Net sees
#
# The input is a method's images of one PVC plate, as the channels of one picture. Each is scaled to a mean of zero
# and a standard deviation of one. We start with thermographic signal reconstruction ([TSR](../docs/glossary.md#tsr),
# notebook 01), which needs no training.

# %%
cooling, labels, depths = prepared(plates[0])
X = methods["TSR"].fit_transform(cooling)  # (channels, y, x)
X = (X - X.mean(axis=(1, 2), keepdims=True)) / X.std(axis=(1, 2), keepdims=True)

# %% [markdown]
# The target is a class for each pixel. Class 0 is sound, and classes 1 to 5 are holes under 0.5 to 2.5 mm of cover.

# %%
G = np.zeros_like(labels)
for number, depth in enumerate(depths, 1):
    G[labels == number] = 1 + COVERS_MM.index(depth)

library = encode_plate(methods["TSR"], plates[0])
assert np.allclose(library["images"], X, atol=0.02) and (library["classes"] == G).all()

# %% jupyter={"source_hidden": true} tags=["hide-input"]
shown = {f"channel {k + 1}": X[k] for k in (7, 10, 12)} | {"target class": G}
figure = plotting.gallery(shown, unit="class", cmap="viridis")
caption = "Three of TSR's channels, in standard deviations, and the target."
run.figure(figure, "a_segmentation_input", caption)

# %% [markdown]
# These channels are the slope of the cooling curve at three times. Deeper holes show in the later ones, and that is
# what the U-Net has to learn.
#
# ## Its loss and its score
#
# A U-Net is a stack of convolutions that shrinks the picture and enlarges it again, so that each output pixel sees
# both its own detail and its surroundings ([notebook 09](09_hybrid_vs_end_to_end.ipynb) builds and draws one). It gives
# six numbers per pixel, which a softmax turns into probabilities $p_c$. The loss is the
# [cross-entropy](../docs/glossary.md#cross-entropy), or how unlikely it finds the true class $G$:
#
# $$\mathcal L = -\frac{1}{N}\sum_\text{pixels} \ln p_{G}.$$

# %%
inputs, target = torch.tensor(X)[None], torch.tensor(G)[None].long()
logits = UNet(inputs=len(X), outputs=6)(inputs)  # (1, 6, y, x)
loss = -logits.softmax(dim=1).gather(1, target[:, None]).log().mean()
assert torch.isclose(loss, torch.nn.functional.cross_entropy(logits, target))

# %% [markdown]
# The score is the intersection over union ([IoU](../docs/glossary.md#iou)) between the predicted pixels $P$ and the
# true ones $G$ of each depth (Eq. 16):
#
# $$\text{IoU} = \frac{|P \cap G|}{|P \cup G|}.$$
#
# We average it over the five depths and leave the sound class out, so answering "no holes anywhere" scores 0. It is a
# harsh score for small holes. Here is what a perfect outline gets if it is off by one pixel.

# %%
P = np.roll(G, 1, axis=1)
classes = np.unique(G)[1:]
iou = [((c == P) & (c == G)).sum() / ((c == P) | (c == G)).sum() for c in classes]
assert np.allclose(iou, [metrics.iou(c == P, c == G) for c in classes])
say(f"Shifted by one pixel, the ground truth scores {np.mean(iou):.2f} against itself.")

# %% [markdown]
# ## The comparison
#
# Every method has the settings with which notebook 03 scored it on PVC. A **replicate** starts from nothing: it has
# plates of its own, fits each method to each of them, and trains a new U-Net.
#
# Two more models get fewer replicates and no verdict: the paper's model again, and our own variant of it. Both take the
# [distillation](../docs/glossary.md#distillation) weight $\alpha = 10$ from the authors' earlier code. That is a strong
# pull towards [PCA](../docs/glossary.md#pca), which should make the images alike from plate to plate, and so help a
# second network.

# %%
PULLED = f"{MASKED}, α = {distillation:g}"
beside = {
    PULLED: replace(methods[MASKED], distillation=distillation),
    OURS: replace(methods.pop(OURS), distillation=10),
}
steps, fewer = run.profile.unet_steps, replicates[: run.profile.seeds]
scores, examples = compare_segmentation(run.store, methods, replicates, steps)
more_scores, more_examples = compare_segmentation(run.store, beside, fewer, steps)
scores, examples = pd.concat([scores, more_scores]), examples | more_examples

# %% jupyter={"source_hidden": true} tags=["hide-input"]
training, validation, test = (len(part) for part in split(len(plates)).values())
say(f"""As in the paper, the U-Net trains on {training} plates and is scored on
    {validation} for validation and {test} for testing. Ours are
    {"measured" if measured else "simulated, and matched to the paper's (notebook 03)"}.
    The spread is over {len(replicates)} replicates, and over {len(fewer)} for the last
    two.""")
cover = np.array([np.nan, *COVERS_MM])
shown = {name: cover[classes] for name, classes in examples.items()}
unit = "cover above the hole (mm)"
figure = plotting.gallery(shown, 4, unit, (0.25, 2.75), cmap="viridis")
caption = "The first test plate, and the U-Net's answer from each method's images."
run.figure(figure, "a_segmentation_example", caption)

# %% [markdown]
# The classical images and our variant's give nearly the truth. From DAT, C-AET and the paper's model the U-Net finds
# most holes, but often at the wrong depth.
#
# ## Tables 5 and 6
#
# The paper's measured values are in brackets. Its drilled depths of 4.5 to 2.5 mm are our covers of 0.5 to 2.5 mm.

# %% jupyter={"source_hidden": true} tags=["hide-input"]
paper = reported("a_segmentation")
wide = scores.pivot_table("iou", ["method", "seed", "depth_mm"], "split", sort=False)
wide = wide.reset_index()
table = by_depth(wide, paper, {"validation": 2, "test": 2}).loc[["validation", "test"]]
run.table(table, "a_table5_6_iou")

# %% jupyter={"source_hidden": true} tags=["hide-input"]
test = per_seed(wide, "test")
figure, axes = plt.subplots()
sns.barplot(test, palette=plotting.palette(test), errorbar="sd", ax=axes)
published = paper[paper.depth_mm == "All"]
label = "paper (measured plates)"
axes.plot(published.method, published.test, "kD", mfc="white", label=label)
axes.set(xlabel="", ylabel="test IoU", ylim=(0, 1))
axes.tick_params(axis="x", labelrotation=20)
plotting.legend_beside(axes)
caption = (
    "The test IoU over all depths, with one standard deviation over the replicates."
)
run.figure(figure, "a_table6_iou", caption)

# %% [markdown]
# DAT and 1D-DCAE-AIRT come out much as in the paper, and the classical methods about 0.1 higher. Those end near the
# same value, which suggests a ceiling that is set by the holes' outlines.
#
# The paper's model falls far short. The search for SNR gave it $\alpha = 0.56$, near the 1 of its Algorithm 1. With
# $\alpha = 10$ it gains about 0.2, which still leaves it behind 1D-DCAE-AIRT. Our variant gains as much again. It
# differs in its layers, its noise and its learning rate, and we have not pulled those apart.
#
# ## Why a fit per plate is a handicap
#
# Raw frames, TSR and [PPT](../docs/glossary.md#ppt) mean the same thing on every plate: channel 7 is always the same
# time or frequency. A freshly trained autoencoder may put anything in channel 7, and the U-Net cannot know what. The
# distillation loss is the paper's remedy, since it pulls each latent towards the principal component of the same
# number.
#
# To see how well that works we fit twice, with different [seeds](../docs/glossary.md#seed), and correlate each
# [latent image](../docs/glossary.md#latent-image) with its namesake. The second fit is made either on the same plate
# or on another one.


# %%
@experiment(
    probe={"method": brief, "panel": tiny_panel, "other": tiny_panel, "seed": 0}
)
def consistency(method, panel, other, seed):
    cooling = prepared(panel)[0]
    first, result = with_seed(method, seed).fit_transform(cooling), {}
    for name, plate in (("same plate", panel), ("another plate", other)):
        refitted = with_seed(method, seed + 100).fit(prepared(plate)[0])
        pairs = zip(first, refitted.transform(cooling), strict=True)
        result[name] = [np.corrcoef(a.ravel(), b.ravel())[0, 1] for a, b in pairs]
    return result


# %%
jobs = {}
for name, method in ({MASKED: methods[MASKED]} | beside).items():
    for n in range(run.profile.seeds):
        two = {"panel": plates[2 * n], "other": plates[2 * n + 1]}
        jobs[name, n] = Job(consistency, method=method, seed=n, **two)
results = run.store.map(jobs.values())

# %% jupyter={"source_hidden": true} tags=["hide-input"]
agreement = pd.DataFrame(
    {"method": name, "where": where, "latent": number, "correlation": value}
    for (name, _), result in zip(jobs, results, strict=True)
    for where in ("same plate", "another plate")
    for number, value in enumerate(result[where][:10], 1)
)
figure, row = plt.subplots(1, 2, sharey=True)
style = {"hue": "method", "palette": plotting.palette(agreement.method)}
style |= {"errorbar": "sd", "marker": "o"}
for axes, where in zip(row, ("same plate", "another plate"), strict=True):
    rows, last = agreement[agreement["where"] == where], axes is row[1]
    sns.lineplot(rows, x="latent", y="correlation", ax=axes, legend=last, **style)
    axes.set(title=f"second fit on {where}", ylim=(-1.05, 1.05))
plotting.legend_beside(row[1])
caption = "How well two fits agree on the first ten latent images."
run.figure(figure, "a_latent_consistency", caption)

# %% [markdown]
# In the paper's model only the first latent or two are the same from plate to plate, and many of the others come out
# with either sign. The stronger pull steadies about one more, and in our variant four or five agree. That is the order
# of their IoUs too. Those are the channels that the U-Net can rely on, and nothing gives DAT or C-AET any.
#
# ## Verdict
#
# The paper calls its IoU consistent over the depths, and its values span 0.07. We ask the same of ours. The verdicts
# follow [the protocol](../docs/protocol.md), which uses one model in every table. None of its settings was chosen for
# the IoU, and our variant shows that a model of this kind can do far better.

# %% jupyter={"source_hidden": true} tags=["hide-input"]
by_cover = wide[wide.method == MASKED].pivot_table("test", "seed", "depth_mm")
span = by_cover.max(axis=1) - by_cover.min(axis=1)
scope = "the model of Table 4 (our variant scores "
scope += f"{test[OURS].mean():.2f} to its {test[MASKED].mean():.2f})"
options = {"digits": 2, "measured": measured}
claim = "Its IoU is consistent over the depths (highest less lowest)"
run.claim("A Table 5", claim, span, "", scope, "0.07", margin=0.07, **options)

theirs = published.set_index("method").test
for claim, rivals in {
    "Its IoU is above every other method's": theirs.index.drop(MASKED),
    "Its IoU is above the older autoencoders'": ["DAT", "1D-DCAE-AIRT", "C-AET"],
}.items():
    rival = test[rivals].mean().idxmax()
    gain, promised = test[MASKED] - test[rival], theirs[MASKED] - theirs[rivals].max()
    limits = f"{scope}; against {rival}"
    run.claim("A Table 6", claim, gain, "", limits, promised, **options)
run.finish()

# %% [markdown]
# ## Departures
#
# - At the `laptop` size a plate is 64×64 pixels, so the smallest holes are one or two pixels. That lowers every
#   method's IoU.
# - The U-Net is small and trains for 300 steps with the Muon optimiser, on flips and quarter turns.
# - No method's settings were searched for IoU.
#
# ## Recap
#
# - The U-Net takes a method's images as channels, and gives each pixel a class: sound, or one of five depths.
# - The classical methods' images serve it best. The paper's model, once tuned for SNR, serves it poorly.
# - A second network needs each channel to mean the same on every plate. The classical methods give that for nothing,
#   and a strong distillation gives it to the first few latents.
#
# ## Exercises
#
# **Try this.** Set `distillation = 0.0`. It takes about ten minutes. Look at the row for $\alpha = 0$ in the table of
# IoUs: how much does the paper's model owe to its teacher?
#
# **Exercise 1.** Why not score by the share of pixels that are right? Give that accuracy, and the mean IoU over the
# five depths, for a lazy network that calls every pixel of `G` sound.

# %% jupyter={"outputs_hidden": true, "source_hidden": true} tags=["solution", "hide-cell"]
# Solution 1
lazy = np.zeros_like(G)
lazy_iou = np.mean([metrics.iou(c == lazy, c == G) for c in classes])
print(f"Its accuracy is {np.mean(lazy == G):.0%}, and its IoU is {lazy_iou:.2f}.")

# %% [markdown]
# **Exercise 2.** How far does one get with no network? Leave the depths aside, and call a pixel a hole if one channel
# of `X` lies far enough from its median. Try every channel with a few thresholds, and keep the best IoU.

# %% jupyter={"outputs_hidden": true, "source_hidden": true} tags=["solution", "hide-cell"]
# Solution 2
distance = np.abs(X - np.median(X, axis=(1, 2), keepdims=True))
best = max(
    metrics.iou(channel > threshold, G > 0)
    for channel in distance
    for threshold in (0.5, 1, 1.5, 2, 3)
)
say(f"""The best IoU is {best:.2f}. That flatters the threshold, which was chosen with
    the ground truth and is not asked for any depth.""")

# %% [markdown]
# **Next,** [notebook 05](05_denoising_pcs.ipynb) looks at the other half of the autoencoder, its rebuilt curves.
