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
panels = {"CFRP": run.profile.matched("CFRP", count), "PVC": run.profile.pvc_panels(data_dir, count)}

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
    return {
        FAST: model,
        "no mask, but noise": replace(model, mask_ratio=0),
        "unmasked, 1,000 pixels": unmasked,
        SLOW: replace(unmasked, pixels=None),
        "no feature attention": replace(model, feature_attention=False),
        "no self-attention": replace(model, heads=0),
        "no distillation": replace(model, distillation=0),
    } | ({f"{fewer_pixels} pixels": replace(model, pixels=fewer_pixels)} if fewer_pixels else {})


# %% [markdown]
# All take the same number of steps. Their best images are scored by contrast, signal-to-noise ratio
# ([SNR](../docs/glossary.md#snr)) and the area under the ROC curve ([AUC](../docs/glossary.md#auc)), as in notebook
# 03. The differences are small beside the scatter from fit to fit, so the variants that decide a claim get twice as
# many panels as there.

# %%
EXPLAINING = ("no mask, but noise", "no distillation", f"{fewer_pixels} pixels")
tables, pictures = [], {}
for material in panels:
    for name, method in variants(material).items():
        some = panels[material][: count // 2 if name in EXPLAINING else count]
        table, picture = compare(run.store, {name: method}, {material: some})
        tables.append(table), pictures.update(picture)
scores = dict(list(pd.concat(tables).groupby("group")))

# %% jupyter={"source_hidden": true} tags=["hide-input"]
snr = {material: per_seed(table) for material, table in scores.items()}
change = {material: table.drop(columns=FAST).sub(table[FAST], axis=0) for material, table in snr.items()}
figure, row = plt.subplots(1, 2, sharex=True, sharey=True)
for axes, (material, table) in zip(row, change.items(), strict=True):
    sns.stripplot(table, color="0.7", jitter=False, alpha=0.5, orient="h", ax=axes)
    style = {"color": plotting.COLOURS["Masked-CAAE"], "errorbar": ("se", 1.68), "ls": "", "ms": 3, "zorder": 4}
    sns.pointplot(table, orient="h", ax=axes, **style)
    axes.axvline(0, color="k", lw=0.8)
    axes.set(title=material, xlabel="change in SNR from the complete model (dB)", ylabel="")
run.figure(figure, "a_ablations", "Grey: each panel. Red: their mean, with its 90% interval.")
table = {
    (material, title): per_seed(scores[material], key).apply(mean_and_spread, digits=digits)
    for material in panels
    for key, title, digits in (("snr_db", "SNR (dB)", 1), ("auc", "AUC", 3))
}
run.table(pd.DataFrame(table), "a_ablations")

# %% [markdown]
# @@ABLATIONS
#
# ## Table 8
#
# The paper's two versions also go to the [U-Net](../docs/glossary.md#u-net) of notebook 04, which is scored by the
# intersection over union ([IoU](../docs/glossary.md#iou)).

# %%
pair = {name: variants("PVC")[name] for name in (FAST, SLOW)}
iou, _ = compare_segmentation(run.store, pair, run.profile.pvc_plates(data_dir), run.profile.unet_steps)

# %% jupyter={"source_hidden": true} tags=["hide-input"]
seeds = {key: per_seed(scores["PVC"], key)[[FAST, SLOW]] for key in ("contrast", "snr_db")}
seeds |= {f"{part}_iou": per_seed(iou[iou.split == part], "iou") for part in ("validation", "test")}
digits = {"contrast": 2, "snr_db": 1, "validation_iou": 2, "test_iou": 2}
table = pd.DataFrame({key: seeds[key].apply(mean_and_spread, digits=digits[key]) for key in seeds})
paper = reported("a_masking").set_index("variant").drop(columns="seconds")
table = (table + paper.map(" [{}]".format)).set_axis(["contrast", "SNR (dB)", "validation IoU", "test IoU"], axis=1)
run.table(table.rename_axis("PVC: ours ± sd [paper]"), "a_table8_masking")

# %% [markdown]
# @@TABLE8
#
# ## Fig. 5: the pictures

# %% jupyter={"source_hidden": true} tags=["hide-input"]
both = {name: variants("PLA")[name] for name in (FAST, SLOW)}
pictures |= compare(run.store, both, {"PLA": run.profile.matched("PLA", 1)})[1]
shown = {f"{group}|{name}": pictures[name, group] for name in (SLOW, FAST) for group in ("PVC", "CFRP", "PLA")}
figure = plotting.thumbnails(shown, 3, rows=[SLOW, FAST])
run.figure(figure, "a_fig5_masking", "The best latent image of one panel of each material, without and with masking.")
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
    clock = []
    replace(method, steps=steps).fit(prepared(panel)[0], lambda step: clock.append(time.process_time()))
    return {"ms": 1000 * float(np.median(np.diff(clock)))}


# %%
timed = run.profile.matched("PVC", run.size(smoke=1, laptop=4, paper=24))
jobs = [on_panels(time_a_step, pair[name], timed, steps=run.size(smoke=3, laptop=100, paper=100)) for name in pair]
step_ms = pd.DataFrame([[each["ms"] for each in result["each"]] for result in run.store.map(jobs)], list(pair)).T
say(f"A step takes {step_ms[FAST].mean():.0f} ms masked and {step_ms[SLOW].mean():.0f} ms unmasked, on one core.")

# %% [markdown]
# ### The steps to a fixed quality
#
# What fewer pixels shorten is an *[epoch](../docs/glossary.md#epoch)*, which is one pass over the training pixels. But
# nobody has to train for a fixed number of epochs. The fair question is how many steps each version needs **to reach
# the same quality**. We train both at the paper's own learning rate, and watch.

# %%
cases = {("PVC", name): (at_papers_rate(pair[name], run.profile), timed) for name in pair}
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
    return np.exp(np.interp(-goal, -curve.error_mk.cummin(), np.log(curve.step)))  # between two looks


by_run = curves.groupby(["seed", "method"])
steps = pd.Series({case: steps_to_goal(curve, timed[case[0]]) for case, curve in by_run}).unstack()
speed_up = (steps * step_ms)[SLOW] / (steps * step_ms)[FAST]

# %% jupyter={"source_hidden": true} tags=["hide-input"]
figure, (left, right) = plt.subplots(1, 2, sharex=True)
style = {"x": "step", "hue": "method", "errorbar": "sd", "palette": {FAST: "#d1281e", SLOW: "0.35"}}
sns.lineplot(curves, y="error_mk", ax=left, legend=False, **style)
sns.lineplot(curves, y="snr_db", ax=right, **style)
left.set(xscale="log", yscale="log", ylabel="error of the rebuilt record (mK)"), right.set(ylabel="SNR (dB)")
plotting.legend_beside(right)
run.figure(figure, "a_training_time", "Both versions at the paper's rate: the mean of the panels, and their deviation.")
say(f"The goal takes {steps[FAST].median():,.0f} steps masked and {steps[SLOW].median():,.0f} unmasked, as medians.")

# %% [markdown]
# @@THIRTY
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
for key, name, unit in (("contrast", "contrast", ""), ("snr_db", "SNR", "dB"), ("test_iou", "the test IoU", "")):
    gain, promised = seeds[key][FAST] - seeds[key][SLOW], paper[key][FAST] - paper[key][SLOW]
    claim = f"Masked training raises {name}"
    run.claim("A Table 8", claim, gain, unit, "PVC; equal steps", promised, digits=digits[key], measured=measured)
claim = "Masked training on 1,000 pixels is faster, with no loss"
run.claim("A §4.5", claim, speed_up, "×", "PVC; time to an equal error, at the paper's rate", 30)
for part, variant in {
    "Masking, with its added noise,": "unmasked, 1,000 pixels",
    "The feature attention block": "no feature attention",
    "The self-attention block": "no self-attention",
}.items():
    worth = -(change["CFRP"][variant] + change["PVC"][variant]) / 2
    run.claim("A §4.2", f"{part} raises SNR", worth, "dB", "CFRP and PVC", "stated", least=1, measured=measured)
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
