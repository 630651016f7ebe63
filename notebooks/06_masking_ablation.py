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
# # 06 · What does masking do?
#
# *Paper A, §4.5, Table 8, Fig. 5, and the 30× claim.*
#
# The paper trains its [autoencoder](../docs/glossary.md#autoencoder) "with masking" and "without", and finds the
# first both better and 30 times faster. But its two versions differ in two ways. One is masked and trains on 1,000
# pixels, and the other is unmasked and trains on all. An **ablation** changes one thing at a time, so we pull the two
# apart.
#
# **Masking makes no step cheaper, and helps only a little.** With its added noise it gains about 2 dB on carbon fibre,
# and next to nothing on PVC, where the paper reports 6. What does hold is that 1,000 pixels are enough. The part that
# matters most is the pull towards principal components.
#
# **You will learn**
#
# - how to find out which parts of a model matter, by removing one at a time;
# - what the mask, the noise, the attention blocks and the distillation are each worth;
# - how to compare training times fairly.

# %% tags=["parameters"]
profile = "laptop"
recompute = False
out = "output"
data_dir: str | None = None  # the IRT-PVC download, in place of the simulated plates
fewer_pixels: int | None = None  # adds a model that trains on only so many pixels

# %%
import time
from dataclasses import replace
from itertools import product

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
import seaborn as sns

import thermolib
from thermolib import plotting
from thermolib.benchmark import (
    brief,
    compare,
    compare_segmentation,
    per_seed,
    prepared,
    reported,
    score_images,
    tiny_panel,
    tuned,
    with_seed,
)
from thermolib.plotting import mean_and_spread, say
from thermolib.store import Job, experiment

run = thermolib.start("06_masking_ablation", profile, recompute, out)
panels = {"CFRP": run.profile.matched("CFRP"), "PVC": run.profile.pvc_panels(data_dir)}
measured = bool(data_dir)

# %% [markdown]
# ## The variants
#
# We start from the paper's model with the settings of notebook 03, and take one thing away at a time. "Unmasked" sees
# clean curves, with no hidden patches and no added noise. The paper ablates on PVC. We add carbon fibre
# ([CFRP](../docs/glossary.md#cfrp)), since that is where we found a lead to explain.

# %%
FAST, SLOW = "masked, 1,000 pixels", "unmasked, all pixels"  # the paper's two


def variants(material):
    model = tuned(run, f"matched {material}")["Masked-CAAE"]
    unmasked = replace(model, mask_ratio=0, noise=0)
    models = {
        FAST: model,
        "no mask, but noise": replace(model, mask_ratio=0),
        "unmasked, 1,000 pixels": unmasked,
        SLOW: replace(unmasked, pixels=None),
        "no feature attention": replace(model, feature_attention=False),
        "no self-attention": replace(model, heads=0),
        "no distillation": replace(model, distillation=0),
    }
    if fewer_pixels:
        models[f"{fewer_pixels} pixels"] = replace(model, pixels=fewer_pixels)
    return models


# %% [markdown]
# All take the same number of steps. Their best images are scored by contrast, signal-to-noise ratio
# ([SNR](../docs/glossary.md#snr)) and the area under the ROC curve ([AUC](../docs/glossary.md#auc)), as in notebook
# 03.

# %%
scores, pictures = {}, {}
for material in panels:
    group = {material: panels[material]}
    scores[material], some = compare(run.store, variants(material), group)
    pictures |= some

# %% jupyter={"source_hidden": true} tags=["hide-input"]
snr = {material: per_seed(table) for material, table in scores.items()}
change = {
    material: table.drop(columns=FAST).sub(table[FAST], axis=0)
    for material, table in snr.items()
}
figure, row = plt.subplots(1, 2, sharex=True, sharey=True)
for axes, (material, table) in zip(row, change.items(), strict=True):
    sns.stripplot(table, color="0.7", jitter=False, alpha=0.5, orient="h", ax=axes)
    style = {"color": plotting.COLOURS["Masked-CAAE"], "ls": "", "ms": 3, "zorder": 4}
    style["errorbar"] = ("se", 1.71)
    sns.pointplot(table, orient="h", ax=axes, **style)
    axes.axvline(0, color="k", lw=0.8)
    axes.set(title=material, ylabel="")
    axes.set_xlabel("change in SNR from the complete model (dB)")
caption = "Grey: each panel. Red: their mean, with its 90% interval."
run.figure(figure, "a_ablations", caption)
table = {}
for material in panels:
    for key, title, digits in (("snr_db", "SNR (dB)", 1), ("auc", "AUC", 3)):
        values = per_seed(scores[material], key)
        table[material, title] = values.apply(mean_and_spread, digits=digits)
run.table(pd.DataFrame(table), "a_ablations")

# %% [markdown]
# On CFRP the corruption is worth about 2 dB, and most of that is the added noise and not the mask. On PVC it makes no
# clear difference. Self-attention is the other way round: it adds 2 dB on PVC and nothing on CFRP. We find no gain from
# feature attention, and none from training on all pixels.
#
# Without the [distillation](../docs/glossary.md#distillation) loss the model loses over 6 dB on both materials. So it
# owes more to its teacher, [PCA](../docs/glossary.md#pca), than to any part that the paper adds.
#
# ## Table 8
#
# The paper's two versions also go to the [U-Net](../docs/glossary.md#u-net) of notebook 04, which is scored by the
# intersection over union ([IoU](../docs/glossary.md#iou)). As there, that is our own variant of the model, with
# $\alpha = 10$.

# %%
searched = tuned(run, "matched PVC")["Masked-CAAE (ours)"]
full = replace(searched, distillation=10)
pair = {FAST: full, SLOW: replace(full, mask_ratio=0, noise=0, pixels=None)}
plates = run.profile.pvc_plates(data_dir)
steps = run.profile.unet_steps
iou, _ = compare_segmentation(run.store, pair, plates, steps, run.profile.seeds)

# %% jupyter={"source_hidden": true} tags=["hide-input"]
seeds = {}
for key in ("contrast", "snr_db"):
    seeds[key] = per_seed(scores["PVC"], key)[[FAST, SLOW]]
for part in ("validation", "test"):
    seeds[f"{part}_iou"] = per_seed(iou[iou.split == part], "iou")
digits = {"contrast": 2, "snr_db": 1, "validation_iou": 2, "test_iou": 2}
ours = {key: seeds[key].apply(mean_and_spread, digits=digits[key]) for key in seeds}
paper = reported("a_masking").set_index("variant").drop(columns="seconds")
table = pd.DataFrame(ours) + paper.map(" [{}]".format)
table.columns = ["contrast", "SNR (dB)", "validation IoU", "test IoU"]
run.table(table.rename_axis("PVC: ours ± sd [paper]"), "a_table8_masking")

# %% [markdown]
# The masked version is ahead by under 1 dB. Its contrast and its IoU on the test plates are higher by about the paper's
# margin, but both are within the spread, and on the [validation](../docs/glossary.md#validation-and-test-sets) plates
# its IoU is not higher.
#
# ## Fig. 5: the pictures

# %% jupyter={"source_hidden": true} tags=["hide-input"]
both = {name: variants("PLA")[name] for name in (FAST, SLOW)}
pictures |= compare(run.store, both, {"PLA": run.profile.matched("PLA")[:1]})[1]
shown = {
    f"{group}|{name}": pictures[name, group]
    for name in (SLOW, FAST)
    for group in ("PVC", "CFRP", "PLA")
}
figure = plotting.thumbnails(shown, 3, rows=[SLOW, FAST])
caption = (
    "The best latent image of one panel of each material, without and with masking."
)
run.figure(figure, "a_fig5_masking", caption)
run.illustration("A Fig. 5", "Best latent images with and without masked training")

# %% [markdown]
# ## The 30× claim
#
# A hidden sample is a zero, and a network multiplies zeros as slowly as any other number. So masking cannot make a
# step cheaper. What fewer pixels shorten is an *[epoch](../docs/glossary.md#epoch)*, which is one pass over the
# training pixels. But nobody has to train for a fixed number of epochs. The fair question is how long each version
# takes **to reach the same quality**.
#
# So we train both for a range of lengths, each twice the last, and time and score every fit. This is our variant with
# its searched $\alpha$, on three panels that we explored with. With $\alpha = 10$ the SNR falls as the training goes
# on, so there would be no quality to reach.


# %%
@experiment(probe={"method": brief, "panel": tiny_panel})
def timed_fit(method, panel):
    (cooling, labels, _), method = prepared(panel), replace(method)
    replace(method, steps=2).fit(cooling)  # the first fit of a process also loads code
    started = time.process_time()
    method.fit(cooling)
    seconds = time.process_time() - started
    scores = score_images(method.transform(cooling), labels)["defects"]
    return {
        "seconds": seconds,
        "snr_db": float(np.mean(scores["snr_db"])),
        "auc": float(np.mean(scores["auc"])),
    }


# %%
first = run.profile.matched("PVC")[: run.profile.seeds]
explored = [replace(panel, seed=n) for n, panel in enumerate(first)]
timed = {name: replace(pair[name], distillation=searched.distillation) for name in pair}
lengths, jobs = {max(2, round(full.steps * 2.0**power)) for power in range(-4, 3)}, {}
for name, seed, steps in product(timed, range(len(explored)), lengths):
    method = with_seed(replace(timed[name], steps=steps), seed)
    jobs[name, seed, steps] = Job(timed_fit, method=method, panel=explored[seed])
index = pd.MultiIndex.from_tuples(jobs, names=["variant", "seed", "steps"])
fits = pd.DataFrame(run.store.map(jobs.values()), index)
fits = fits[["seconds", "snr_db", "auc"]].sort_index()

# %% jupyter={"source_hidden": true} tags=["hide-input"]
figure, row = plt.subplots(1, 2, sharex=True)
style = {"x": "seconds", "hue": "variant", "units": "seed", "estimator": None}
style |= {"marker": "o", "palette": {FAST: "#d1281e", SLOW: "0.35"}}
for axes, column, label in zip(
    row, ("snr_db", "auc"), ("SNR (dB)", "AUC"), strict=True
):
    sns.lineplot(fits.reset_index(), y=column, ax=axes, legend=axes is row[1], **style)
    axes.set(xscale="log", xlabel="training time (processor seconds)", ylabel=label)
plotting.legend_beside(row[1])
caption = "Quality against training time. Each line is one panel, and each dot one fit."
run.figure(figure, "a_training_time", caption)

# %% [markdown]
# On each panel, the common quality is the best SNR that both versions reach, less 1 dB. We compare the shortest fits
# that get there.

# %%
goal = fits.snr_db.groupby(["seed", "variant"]).max().groupby("seed").min() - 1
good = fits[fits.snr_db.sub(goal, level="seed") >= 0]
seconds = good.seconds.groupby(["seed", "variant"]).min().unstack()
speed_up = seconds[SLOW] / seconds[FAST]

# %% jupyter={"source_hidden": true} tags=["hide-input"]
longest = fits.seconds.groupby(["seed", "variant"]).max().unstack()
per_step = (longest[SLOW] / longest[FAST]).mean()
speed = f"{speed_up.min():.1f}× to {speed_up.max():.1f}× as fast, to equal SNR"
say(f"""The masked version on 1,000 pixels is {speed}. Step for step, it is
    {per_step:.1f}× as fast.""")

# %% [markdown]
# Neither version is ahead for long. The SNR is as high after one second as after forty, give or take a few decibels
# of luck, so which version gets there first is luck too. That makes the ratio scatter widely, and our verdict on it
# is undecided. The AUC is steadier, and both versions reach its top after about three seconds.
#
# Training both for the same number of epochs would more than explain the paper's factor. An IRT-PVC frame has 82
# times as many pixels as the 1,000, so its epoch takes 82 times as many steps. We see no sign that those steps are
# needed.
#
# ## Verdict
#
# The verdicts follow [the protocol](../docs/protocol.md). The paper credits its lead to the masking and to both
# attention blocks, with no number for each. We ask for 1 dB, as a mean over one panel of each of the two materials.

# %% jupyter={"source_hidden": true} tags=["hide-input"]
for key, name, unit, scope in (
    ("contrast", "contrast", "", "PVC; the first 24 of 48 panels"),
    ("snr_db", "SNR", "dB", "PVC; the first 24 of 48 panels"),
    ("test_iou", "the test IoU", "", "PVC; our variant, with α = 10"),
):
    claim, gain = f"Masked training raises {name}", seeds[key][FAST] - seeds[key][SLOW]
    promised = paper[key][FAST] - paper[key][SLOW]
    options = {"digits": digits[key], "measured": measured}
    run.claim("A Table 8", claim, gain, unit, scope, promised, **options)
claim = "Masked training on 1,000 pixels is faster, with no loss"
scope = "PVC; our variant; time to equal SNR on one core"
run.claim("A §4.5", claim, speed_up, "×", scope, 30)
for part, variant in {
    "Masking, with its added noise,": "unmasked, 1,000 pixels",
    "The feature attention block": "no feature attention",
    "The self-attention block": "no self-attention",
}.items():
    worth = -(change["CFRP"][variant] + change["PVC"][variant]) / 2
    claim, scope = f"{part} raises SNR", "CFRP and PVC; the first 24 of 48 panels"
    run.claim("A §4.2", claim, worth, "dB", scope, "stated", least=1, measured=measured)
run.finish()

# %% [markdown]
# ## Departures
#
# - "Unmasked" drops the added noise as well as the mask. No variant has a search of its own.
# - [The protocol](../docs/protocol.md#the-claims) plans 48 panels of each material, and the first 24 have been run.
#   Its new measurements of the IoU and of the 30× have not.
# - Our panels have 9,216 pixels at the `laptop` size, and an IRT-PVC frame has 81,920. A step costs the same with
#   either.
# - The times are those of one processor core, and the paper's are from a GPU. Compare the ratios.
#
# ## Recap
#
# - The paper's two versions differ both in the mask and in the number of pixels. Changing one thing at a time shows
#   that 1,000 pixels are enough, and that the mask adds little.
# - The distillation loss is worth more than the mask or either attention block.
# - Fewer pixels shorten an epoch, but not a step. Compare the times that two trainings take to reach the same quality.
#
# ## Exercises
#
# **Try this.** Set `fewer_pixels = 100`, which takes about six minutes, and look at the new row in the first figure.
# Are so few pixels enough, when only one in twenty lies over a hole?
#
# **Exercise 1.** Where might a factor of 30 come from? Count the steps in 100 epochs, with batches of 128, for 1,000
# pixels, for our panels' 9,216, and for an IRT-PVC frame's 81,920. How many pixels would give the paper's factor?

# %% jupyter={"outputs_hidden": true, "source_hidden": true} tags=["solution", "hide-cell"]
# Solution 1
steps = {pixels: 100 * np.ceil(pixels / 128) for pixels in (1000, 9216, 81_920)}
for pixels, count in steps.items():
    print(f"{pixels:,} pixels: {count:,.0f} steps, or {count / steps[1000]:.0f}×")
say("So about 30,000 pixels give a factor of 30, with or without a mask.")

# %% [markdown]
# **Exercise 2.** How many panels does an ablation need? `change["CFRP"]` holds each panel's change in SNR, for each
# variant. The 90% interval of a mean over $n$ panels is about $\pm 1.65\,\sigma/\sqrt n$. Find the $n$ that makes it
# ±1 dB.

# %% jupyter={"outputs_hidden": true, "source_hidden": true} tags=["solution", "hide-cell"]
# Solution 2
for variant, sigma in change["CFRP"].std().items():
    needed = np.ceil((1.65 * sigma) ** 2)
    print(f"{variant}: σ = {sigma:.1f} dB, so {needed:.0f} panels")

# %% [markdown]
# **Next,** [notebook 19](19_why_it_scores_high.ipynb) asks why the autoencoder scores so high.
