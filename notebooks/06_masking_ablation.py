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
# The paper compares "with masking" and "without", and finds the first both better and 30 times faster. But its two
# versions differ in two ways: one is masked and trains on 1,000 pixels, and the other is unmasked and trains on all.
# We pull the two apart.

# %% tags=["parameters"]
profile = "laptop"
recompute = False
out = "output"
data_dir: str | None = None  # the IRT-PVC download, to use in place of the simulated plates

# %%
import time
from dataclasses import replace

import matplotlib.pyplot as plt
import pandas as pd
import seaborn as sns

import thermolib
from thermolib import plotting
from thermolib.benchmark.paper_a import compare, prepared
from thermolib.benchmark.segmentation import compare_segmentation
from thermolib.benchmark.tables import per_seed, reported
from thermolib.companion.claims import verdict
from thermolib.plotting import COLOURS, mean_and_spread, say
from thermolib.simulation.panels import Panel
from thermolib.store import Job

run = thermolib.start("06_masking_ablation", profile, recompute, out)
full, measured = run.profile.methods["Masked-CAAE"], bool(data_dir)
plates = {"PVC": run.profile.pvc_panels(data_dir)}

# %%
MASK_RATIOS = (0.0, 0.25, 0.5, 0.75)


def masking_by_pixels(full):
    """The two things that the paper changes together. "Unmasked" sees clean curves: no mask and no noise."""
    unmasked = replace(full, mask_ratio=0.0, noise=0.0)
    return {
        "masked, 1,000 pixels": full,
        "masked, all pixels": replace(full, pixels=None),
        "unmasked, 1,000 pixels": unmasked,
        "unmasked, all pixels": replace(unmasked, pixels=None),
    }


def without_each_part(full):
    return {
        "complete": full,
        "no feature attention": replace(full, feature_attention=False),
        "no self-attention": replace(full, heads=0),
        "no distillation": replace(full, distillation=0.0),
    }


def time_epochs(variants, panel, epochs):
    """Seconds and steps for `epochs` passes over each variant's training pixels, one after another."""
    cooling = prepared(panel)[0]
    result = {"seconds": {}, "steps": {}}
    for name, method in variants.items():
        steps = epochs * -(-(method.pixels or len(cooling.curves)) // method.batch)
        seconds = []
        for count in (2, 2, steps + 2):  # the first warms up, and the second is the cost of setting up
            started = time.perf_counter()
            replace(method, steps=count).fit(cooling)
            seconds.append(time.perf_counter() - started)
        result["seconds"][name], result["steps"][name] = seconds[2] - seconds[1], steps
    return result


# %%
variants = masking_by_pixels(full)
MASKED, PLAIN, PLAIN_ALL = "masked, 1,000 pixels", "unmasked, 1,000 pixels", "unmasked, all pixels"

# %% [markdown]
# ## Table 8: masking, crossed with the number of pixels
#
# All four take the same number of steps. The paper's two rows are in brackets.

# %%
scores, pictures = compare(run.store, variants, plates)
pair = {name: variants[name] for name in (MASKED, PLAIN)}
iou, _ = compare_segmentation(
    run.store, pair, run.profile.pvc_plates(data_dir), run.profile.unet_steps, run.profile.seeds
)

seeds = {"contrast": per_seed(scores, "contrast"), "snr_db": per_seed(scores)}
seeds |= {f"{part}_iou": per_seed(iou[iou.split == part], "iou") for part in ("validation", "test")}
table = pd.DataFrame(
    {key: values.apply(mean_and_spread, digits=1 if key == "snr_db" else 2) for key, values in seeds.items()}
)
paper = reported("a_masking").set_index("variant")
table = table.reindex(variants).fillna("")
table.loc[paper.index] += paper[table.columns].map(" [{}]".format)
run.table(table.rename_axis("ours ± sd [paper]"), "a_table8_masking")

gain, own_gain = (seeds["snr_db"][MASKED] - seeds["snr_db"][other] for other in (PLAIN_ALL, PLAIN))
iou_gain = seeds["test_iou"][MASKED] - seeds["test_iou"][PLAIN]
say(f"""The paper's comparison gives us {mean_and_spread(gain)} dB, where it reports 5.8 dB. Masking and noise alone,
    at equal pixels, give {mean_and_spread(own_gain)} dB and change the test IoU by
    {mean_and_spread(iou_gain, 2)}.""")
run.claim(
    "A Table 8", "Masked training adds over 3 dB", "5.8 dB", f"{mean_and_spread(gain)} dB", verdict(gain, 3), measured
)
run.claim(
    "A Table 8", "Masked training raises test IoU", "0.03", mean_and_spread(iou_gain, 2), verdict(iou_gain), measured
)

# %% [markdown]
# ## Fig. 5: the pictures

# %%
others = {material: run.profile.panels(material)[:1] for material in ("CFRP", "PLA")}
pictures |= compare(run.store, {name: variants[name] for name in (PLAIN_ALL, MASKED)}, others)[1]
shown = {f"{group}|{name}": pictures[name, group, 0] for name in (PLAIN_ALL, MASKED) for group in ("PVC", *others)}
run.figure(plotting.thumbnails(shown, 3, rows=[PLAIN_ALL, MASKED]), "a_fig5_masking")
run.illustration("A Fig. 5", "Best latent images with and without masked training")

# %% [markdown]
# ## The 30× claim
#
# A masked sample is a zero, and a network multiplies zeros as slowly as any other number. So we expect the time for
# an epoch to follow the number of pixels and nothing else. We time equal epochs on one plate with as many pixels as
# an IRT-PVC frame.

# %%
plate = plates["PVC"][0] if measured else Panel("PVC", pixels=run.profile.timing_pixels, duration=0.2)
timing = run.store.get(Job(time_epochs, variants=variants, panel=plate, epochs=run.profile.timing_epochs))
seconds, steps = pd.Series(timing["seconds"]), pd.Series(timing["steps"])
table = pd.DataFrame(
    {"steps": steps, "seconds": seconds.round(1), "ms a step": (1000 * seconds / steps).round().astype(int)}
)
run.table(table, "a_training_time")

by_pixels = seconds[PLAIN_ALL] / seconds[MASKED]
by_masking = seconds[PLAIN_ALL] / seconds["masked, all pixels"]
ours = f"{by_pixels:.0f}× with {steps[PLAIN_ALL] / steps[MASKED]:.0f}× fewer steps; masking alone {by_masking:.1f}×"
say(
    f"At equal epochs the paper's fast version is faster by {ours}. The speed-up is "
    "real, and it comes from using fewer pixels."
)
run.claim(
    "A §4.5",
    "1,000 masked pixels train 30× faster than all pixels",
    "30×",
    ours,
    "agrees" if by_pixels >= 30 else "differs",
    measured,
)
run.claim(
    "A §3.2",
    "The speed-up is due to the masking",
    "30×",
    f"{by_masking:.1f}×",
    "agrees" if by_masking > 2 else "differs",
    measured,
)

# %% [markdown]
# ## The mask ratio, and each part in turn
#
# On the right we also give the paper's literal settings five times the steps, in case its small learning rate only
# needs longer.

# %%
ratios = sorted({*MASK_RATIOS, full.mask_ratio})
swept = per_seed(compare(run.store, {f"{ratio:g}": replace(full, mask_ratio=ratio) for ratio in ratios}, plates)[0])
literal = run.profile.literal
parts = without_each_part(full) | {
    "literal": literal,
    "literal, 5× steps": replace(literal, steps=5 * literal.steps),
}
removed = per_seed(compare(run.store, parts, plates)[0])

figure, (left, right) = plt.subplots(1, 2)
for axes, values, orient in ((left, swept, "v"), (right, removed, "h")):
    sns.stripplot(values, color="0.6", jitter=False, orient=orient, ax=axes)
    sns.pointplot(values, color=COLOURS["Masked-CAAE"], errorbar=None, orient=orient, ls="", ax=axes)
left.set(xlabel="share of the curve that is masked", ylabel="SNR (dB)", title="grey: seeds; red: their mean")
right.set(xlabel="SNR (dB)", ylabel="")
run.figure(figure, "a_ablations")
both = pd.concat([swept.add_prefix("mask ratio "), removed], axis=1)
run.table(both.apply(mean_and_spread).to_frame("SNR (dB)"), "a_ablations")

for part in ("feature attention", "self-attention"):
    worth = removed["complete"] - removed[f"no {part}"]
    run.claim(
        "A §4.2",
        f"The {part} block improves SNR",
        "stated, not measured",
        f"{mean_and_spread(worth)} dB",
        verdict(worth),
        measured,
    )

# %% [markdown]
# Light masking makes no difference to SNR, and heavy masking hurts. Neither attention block can be told from its
# absence. The one part that matters is the distillation loss, which is to say PCA. And the literal settings do not
# recover with longer training.
#
# ## Verdict

# %%
run.finish()

# %% [markdown]
# ## Departures
#
# - "Unmasked" drops the added noise as well as the mask. The sweep's ratio 0 keeps the noise.
# - The IoU of the all-pixel fits is not computed. At equal steps they differ only in which pixels are drawn.
# - Times are from one thread of a shared CPU, and vary by about a quarter. The paper's are from a GPU. Compare the
#   ratios.
# - The IoU is for the searched, weak distillation loss (notebook 04).
#
# **Try this.** Add `replace(full, pixels=100)` to `parts`. How few pixels are enough, when only one in twenty lies
# over a hole?
