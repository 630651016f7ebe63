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
# **Masking makes training no faster, and helps on one material of two.** With its added noise it gains about 4 dB on
# carbon fibre, and nothing on PVC, where the paper reports 6. What does hold is that 1,000 pixels are enough for the
# SNR. The part that matters most is the pull towards principal components.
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

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
import seaborn as sns

import thermolib
from thermolib import plotting
from thermolib.benchmark import (
    at_papers_rate,
    compare,
    compare_segmentation,
    on_panels,
    per_seed,
    prepared,
    reported,
    training_curves,
    true_error_mk,
    tuned,
)
from thermolib.plotting import mean_and_spread, say
from thermolib.store import experiment

run = thermolib.start("06_masking_ablation", profile, recompute, out)
count, measured = 2 * run.profile.replicates, bool(data_dir)
panels = {
    "CFRP": run.profile.matched("CFRP", count),
    "PVC": run.profile.pvc_panels(data_dir, count),
}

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
# 03. The differences are small beside the scatter from fit to fit, so we take twice as many panels as there.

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
    style["errorbar"] = ("se", 1.68)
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
# On CFRP the corruption is worth about 4 dB, half of it from the mask and half from the added noise. On PVC it makes no
# clear difference. Self-attention is the other way round: it adds nearly 3 dB on PVC, and nothing clear on CFRP. We
# find no gain from feature attention, and none from training on all pixels.
#
# Without the [distillation](../docs/glossary.md#distillation) loss the model loses over 7 dB on both materials. So it
# owes more to its teacher, [PCA](../docs/glossary.md#pca), than to any part that the paper adds.
#
# ## Table 8
#
# The paper's two versions also go to the [U-Net](../docs/glossary.md#u-net) of notebook 04, which is scored by the
# intersection over union ([IoU](../docs/glossary.md#iou)).

# %%
pair = {name: variants("PVC")[name] for name in (FAST, SLOW)}
replicates = run.profile.pvc_plates(data_dir)
iou, _ = compare_segmentation(run.store, pair, replicates, run.profile.unet_steps)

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
# The two versions are level in contrast and in SNR, and the unmasked one has the higher IoU on the test plates. The
# contrast scatters so widely from fit to fit that even these many panels cannot rule out the paper's small gain.
#
# ## Fig. 5: the pictures

# %% jupyter={"source_hidden": true} tags=["hide-input"]
both = {name: variants("PLA")[name] for name in (FAST, SLOW)}
pictures |= compare(run.store, both, {"PLA": run.profile.matched("PLA", 1)})[1]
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
# A training's time is the time of a step, multiplied by the number of steps. We measure the two apart.
#
# ### The time of a step
#
# A hidden sample is a zero, and a network multiplies zeros as slowly as any other number. A batch holds 128 curves,
# however many there are to draw from. So we expect no difference.


# %%
@experiment(probe=None)
def time_a_step(method, panel, steps):
    clock, method = [], replace(method, steps=steps)
    method.fit(prepared(panel)[0], lambda step: clock.append(time.process_time()))
    return {"ms": 1000 * float(np.median(np.diff(clock)))}


# %% tags=["nbval-ignore-output"]
timed, step_ms = run.profile.matched("PVC", run.profile.slow_panels), pd.DataFrame()
steps = run.size(smoke=3, laptop=100, paper=100)
for name, method in pair.items():
    result = run.store.get(on_panels(time_a_step, method, timed, steps=steps))
    step_ms[name] = [each["ms"] for each in result["each"]]
say(f"""A step takes {step_ms[FAST].mean():.1f} ms masked and
    {step_ms[SLOW].mean():.1f} ms unmasked, on one core.""")

# %% [markdown]
# ### The steps to a fixed quality
#
# What fewer pixels shorten is an *[epoch](../docs/glossary.md#epoch)*, which is one pass over the training pixels. But
# nobody has to train for a fixed number of epochs. The fair question is how many steps each version needs **to reach
# the same quality**. We train both at the paper's own learning rate, and watch.

# %%
cases = {
    ("PVC", name): (at_papers_rate(pair[name], run.profile), timed) for name in pair
}
curves = training_curves(run.store, cases)

# %% [markdown]
# The SNR cannot serve as that quality, since it is high before any training and wanders afterwards. We use what the
# training aims at: the error of the rebuilt record, against the noise-free one. The goal is half of the error that
# remains if every pixel is given the panel's mean curve.


# %%
def steps_to_goal(curve, panel):
    rise = prepared(panel)[0].rise
    mean_curve = np.broadcast_to(rise.mean(axis=(1, 2), keepdims=True), rise.shape)
    goal = true_error_mk(mean_curve, panel)["error_mk"] / 2
    lowest_so_far = curve.error_mk.cummin()
    return np.exp(np.interp(-goal, -lowest_so_far, np.log(curve.step)))


needed = pd.DataFrame()
for (seed, name), curve in curves.groupby(["seed", "method"]):
    needed.loc[seed, name] = steps_to_goal(curve, timed[seed])
speed_up = (needed * step_ms)[SLOW] / (needed * step_ms)[FAST]

# %% jupyter={"source_hidden": true} tags=["hide-input"]
figure, (left, right) = plt.subplots(1, 2, sharex=True)
style = {"x": "step", "hue": "method", "errorbar": "sd"}
style["palette"] = {FAST: plotting.COLOURS["Masked-CAAE"], SLOW: "0.35"}
sns.lineplot(curves, y="error_mk", ax=left, legend=False, **style)
sns.lineplot(curves, y="snr_db", ax=right, **style)
left.set(xscale="log", ylim=0, ylabel="error of the rebuilt record (mK)")
right.set(ylabel="SNR (dB)")
plotting.legend_beside(right)
caption = "Both versions at the paper's rate: the panels' mean and standard deviation."
run.figure(figure, "a_training_time", caption)
say(f"""The goal takes {needed[FAST].median():,.0f} steps masked and
    {needed[SLOW].median():,.0f} unmasked, as medians over {len(timed)} panels.""")

# %% [markdown]
# The two errors fall together, so neither version gets to the goal sooner. Late in the training the unmasked one pulls
# ahead.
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
for key, name, unit in (
    ("contrast", "contrast", ""),
    ("snr_db", "SNR", "dB"),
    ("test_iou", "the test IoU", ""),
):
    claim, gain = f"Masked training raises {name}", seeds[key][FAST] - seeds[key][SLOW]
    promised = paper[key][FAST] - paper[key][SLOW]
    options = {"digits": digits[key], "measured": measured}
    run.claim("A Table 8", claim, gain, unit, "PVC; equal steps", promised, **options)
claim = "Masked training on 1,000 pixels is faster, with no loss"
scope = "PVC; time to an equal error on one core, at the paper's rate"
run.claim("A §4.5", claim, speed_up, "×", scope, 30)
for part, variant in {
    "Masking, with its added noise,": "unmasked, 1,000 pixels",
    "The feature attention block": "no feature attention",
    "The self-attention block": "no self-attention",
}.items():
    worth = -(change["CFRP"][variant] + change["PVC"][variant]) / 2
    claim, scope = f"{part} raises SNR", "CFRP and PVC"
    run.claim("A §4.2", claim, worth, "dB", scope, "stated", least=1, measured=measured)
run.finish()

# %% [markdown]
# ## Departures
#
# - "Unmasked" drops the added noise as well as the mask. No variant has a search of its own.
# - Our panels have 9,216 pixels at the `laptop` size, and an IRT-PVC frame has 81,920. A step costs the same with
#   either.
# - The times are those of one processor core, and the paper's are from a GPU. Compare the ratios.
#
# ## Recap
#
# - The paper's two versions differ both in the mask and in the number of pixels. Changing one thing at a time shows
#   that 1,000 pixels are enough, and that the mask and the noise help on CFRP but not on PVC.
# - The distillation loss is worth more than the mask or either attention block.
# - Fewer pixels shorten an epoch, but not a step. Compare the times that two trainings take to reach the same quality.
#
# ## Exercises
#
# **Try this.** Set `fewer_pixels = 100`, which takes about eight minutes, and look at the new row in the first figure.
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
