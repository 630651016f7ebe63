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
# **Masking alone makes no clear difference, and it makes no step cheaper.** The paper's masked version, with its
# added noise and its fewer pixels, gains about 1 dB on our panels, where it reports 6. What does hold is that 1,000
# pixels are enough.

# %% tags=["parameters"]
profile = "laptop"
recompute = False
out = "output"
data_dir: str | None = None  # the IRT-PVC download, to use in place of the simulated plates
fewer_pixels: int | None = None  # adds a model that trains on only so many pixels

# %%
import time
from dataclasses import replace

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
plates, measured = run.profile.pvc_panels(data_dir), bool(data_dir)

# %% [markdown]
# ## The variants
#
# We start from the model of notebook 04. It has the settings that were searched on PVC, and its authors'
# [distillation](../docs/glossary.md#distillation) weight $\alpha = 10$. "Unmasked" sees clean curves, with no hidden
# patches and no added noise.

# %%
searched = tuned(run, "matched PVC")["Masked-CAAE"]
full = replace(searched, distillation=10)
unmasked = replace(full, mask_ratio=0, noise=0)
FAST, SLOW = "masked, 1,000 pixels", "unmasked, all pixels"  # the paper's two
variants = {
    FAST: full,
    "masked, all pixels": replace(full, pixels=None),
    "unmasked, 1,000 pixels": unmasked,
    SLOW: replace(unmasked, pixels=None),
}

# %% [markdown]
# ## Table 8
#
# All four take the same number of steps. Their best images are scored by contrast, signal-to-noise ratio
# ([SNR](../docs/glossary.md#snr)) and the area under the ROC curve ([AUC](../docs/glossary.md#auc)), as in notebook
# 03. The paper's two also go to the [U-Net](../docs/glossary.md#u-net) of notebook 04, which is scored by the
# intersection over union ([IoU](../docs/glossary.md#iou)).

# %%
scores, pictures = compare(run.store, variants, {"PVC": plates})
pair = {name: variants[name] for name in (FAST, SLOW)}
iou, _ = compare_segmentation(
    run.store, pair, run.profile.pvc_plates(data_dir), run.profile.unet_steps, run.profile.seeds
)

# %% jupyter={"source_hidden": true} tags=["hide-input"]
seeds = {key: per_seed(scores, key) for key in ("contrast", "snr_db", "auc")}
seeds |= {f"{part}_iou": per_seed(iou[iou.split == part], "iou") for part in ("validation", "test")}
digits = {"contrast": 2, "snr_db": 1, "auc": 3, "validation_iou": 2, "test_iou": 2}
table = pd.DataFrame({key: seeds[key].apply(mean_and_spread, digits=digits[key]) for key in seeds})
table = table.reindex(variants).fillna("")
paper = reported("a_masking").set_index("variant").drop(columns="seconds")
table.loc[paper.index, paper.columns] += paper.map(" [{}]".format)
run.table(table.rename_axis("ours ± sd [paper]"), "a_table8_masking")

# %% [markdown]
# The masked version is ahead by about 1 dB, which is split between the masking and the smaller set of pixels. Its IoU
# on the test plates is higher by the paper's margin, but that is within the spread, and on the
# [validation](../docs/glossary.md#validation-and-test-sets) plates it is not higher.
#
# All four SNRs are some 8 dB below that of notebook 03. That is the price of $\alpha = 10$, which holds the latents
# close to principal components of the autoencoder's own input. Those are not the tuned PCA of notebook 03. On our
# panels no single setting gives both the best pictures and the best segmentation.
#
# ## Fig. 5: the pictures

# %%
for material in ("CFRP", "PLA"):
    masked = replace(tuned(run, f"matched {material}")["Masked-CAAE"], distillation=10)
    both = {FAST: masked, SLOW: replace(masked, mask_ratio=0, noise=0, pixels=None)}
    pictures |= compare(run.store, both, {material: run.profile.matched(material)[:1]})[1]

# %% jupyter={"source_hidden": true} tags=["hide-input"]
shown = {f"{group}|{name}": pictures[name, group, 0] for name in (SLOW, FAST) for group in ("PVC", "CFRP", "PLA")}
figure = plotting.thumbnails(shown, 3, rows=[SLOW, FAST])
run.figure(figure, "a_fig5_masking", "The best latent image of one panel of each material, without and with masking.")
run.illustration("A Fig. 5", "Best latent images with and without masked training")

# %% [markdown]
# The two rows are hard to tell apart.
#
# ## The 30× claim
#
# A hidden sample is a zero, and a network multiplies zeros as slowly as any other number. So masking cannot make a
# step cheaper. What fewer pixels shorten is an *[epoch](../docs/glossary.md#epoch)*, which is one pass over the
# training pixels. But nobody has to train for a fixed number of epochs. The fair question is how long each version
# takes **to reach the same quality**.
#
# So we train both for a range of lengths, each twice the last, and time and score every fit. Here we go back to the
# searched $\alpha$. With $\alpha = 10$ the SNR falls as the training goes on, so there would be no quality to reach.


# %%
@experiment(probe={"method": brief, "panel": tiny_panel})
def timed_fit(method, panel):
    (cooling, labels, _), method = prepared(panel), replace(method)
    replace(method, steps=2).fit(cooling)  # the first fit of a process also loads code
    started = time.process_time()
    method.fit(cooling)
    seconds = time.process_time() - started
    scores = score_images(method.transform(cooling), labels)["defects"]
    return {"seconds": seconds, "snr_db": float(np.mean(scores["snr_db"])), "auc": float(np.mean(scores["auc"]))}


# %%
timed = {name: replace(pair[name], distillation=searched.distillation) for name in pair}
jobs = {
    (name, seed, steps): Job(timed_fit, method=with_seed(replace(timed[name], steps=steps), seed), panel=plate)
    for name in timed
    for seed, plate in enumerate(plates[: run.profile.seeds])
    for steps in {max(2, round(full.steps * 2.0**power)) for power in range(-4, 3)}
}
fits = pd.DataFrame(run.store.map(jobs.values()), pd.MultiIndex.from_tuples(jobs, names=["variant", "seed", "steps"]))
fits = fits[["seconds", "snr_db", "auc"]].sort_index()

# %% jupyter={"source_hidden": true} tags=["hide-input"]
figure, row = plt.subplots(1, 2, sharex=True)
for axes, (column, label) in zip(row, {"snr_db": "SNR (dB)", "auc": "AUC"}.items(), strict=True):
    style = {"units": "seed", "estimator": None, "marker": "o", "palette": {FAST: "#d1281e", SLOW: "0.35"}}
    sns.lineplot(fits.reset_index(), x="seconds", y=column, hue="variant", ax=axes, legend=axes is row[1], **style)
    axes.set(xscale="log", xlabel="training time (processor seconds)", ylabel=label)
plotting.legend_beside(row[1])
run.figure(figure, "a_training_time", "Quality against training time. Each line is one panel, and each dot one fit.")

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
say(f"""The masked version on 1,000 pixels is {speed}. Step for step, it is {per_step:.1f}× as fast.""")

# %% [markdown]
# Neither version is ahead for long. The SNR is as high after one second as after forty, give or take a few decibels
# of luck, so which version gets there first is luck too. That makes the ratio scatter widely, and our verdict on it
# is undecided. The AUC is steadier, and both versions reach its top after about three seconds.
#
# Training both for the same number of epochs would more than explain the paper's factor. An IRT-PVC frame has 82
# times as many pixels as the 1,000, so its epoch takes 82 times as many steps. We see no sign that those steps are
# needed.
#
# ## The mask ratio, and each part in turn
#
# Last, we vary how much of the curve is hidden, and take out one part of the network at a time. This too is with the
# searched $\alpha$.

# %%
ratios = {f"mask ratio {ratio:g}": replace(searched, mask_ratio=ratio) for ratio in (0, 0.25, 0.5, 0.75)}
parts = {
    "complete": searched,
    "no feature attention": replace(searched, feature_attention=False),
    "no self-attention": replace(searched, heads=0),
    "no distillation": replace(searched, distillation=0),
}
if fewer_pixels:
    parts[f"{fewer_pixels} pixels"] = replace(searched, pixels=fewer_pixels)
ablated, _ = compare(run.store, parts | ratios, {"PVC": plates})

# %% jupyter={"source_hidden": true} tags=["hide-input"]
snr, auc = per_seed(ablated), per_seed(ablated, "auc")
figure, row = plt.subplots(1, 2, sharey=True)
for axes, (label, values) in zip(row, {"SNR (dB)": snr, "AUC": auc}.items(), strict=True):
    sns.stripplot(values, color="0.6", jitter=False, orient="h", ax=axes)
    sns.pointplot(values, color=plotting.COLOURS["Masked-CAAE"], errorbar=None, orient="h", ls="", ax=axes)
    axes.set(xlabel=label, ylabel="")
run.figure(
    figure, "a_ablations", f"Grey: each panel. Red: their mean. The complete model hides {searched.mask_ratio:.0%}."
)
run.table(
    pd.DataFrame({"SNR (dB)": snr.apply(mean_and_spread), "AUC": auc.apply(mean_and_spread, digits=3)}), "a_ablations"
)

# %% [markdown]
# Hiding anything from none to three quarters of the curve makes no clear difference. Neither attention block can be
# told from its absence. The one part that matters is a weak distillation loss, which is to say
# [PCA](../docs/glossary.md#pca).
#
# ## Verdict
#
# The verdicts follow [the protocol's rule](../docs/protocol.md). Where the paper gives no number, it asks for 1 dB.

# %% jupyter={"source_hidden": true} tags=["hide-input"]
for key, name, unit in (("contrast", "contrast", ""), ("snr_db", "SNR", "dB"), ("test_iou", "the test IoU", "")):
    gain, promised = seeds[key][FAST] - seeds[key][SLOW], paper[key][FAST] - paper[key][SLOW]
    claim = f"Masked training raises {name}"
    run.claim("A Table 8", claim, gain, unit, "PVC; α = 10", promised, digits=digits[key], measured=measured)
claim = "Masked training on 1,000 pixels is faster, with no loss"
run.claim("A §4.5", claim, speed_up, "×", "PVC; time to equal SNR on one core", 30, measured=measured)
for part in ("feature attention", "self-attention"):
    claim, worth = f"The {part} block raises SNR", snr["complete"] - snr[f"no {part}"]
    run.claim("A §4.2", claim, worth, "dB", "PVC; searched architecture", "stated", least=1, measured=measured)
run.finish()

# %% [markdown]
# ## Departures
#
# - "Unmasked" drops the added noise as well as the mask. The sweep's ratio 0 keeps the noise. No variant has a search
#   of its own.
# - Our panels have 9,216 pixels at the `laptop` size, and an IRT-PVC frame has 81,920. A step costs the same with
#   either.
# - The times are those of one processor core, and the paper's are from a GPU. Compare the ratios.
#
# **Try this.** Set `fewer_pixels = 100`, and look at the new row in the last figure. Are so few pixels enough, when
# only one in twenty lies over a hole?
#
# **Next,** [notebook 07](07_virtual_waves.ipynb) begins paper B.
