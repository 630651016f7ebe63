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
# A U-Net is given a plate's images and must say, for each pixel, whether there is a hole and at which of five depths.
# It trains on 26 plates and is scored on 6 for validation and 6 for testing, by
#
# $$\text{IoU} = \frac{|P \cap G|}{|P \cup G|}$$
#
# between the predicted and the true pixels of each depth. The background is left out of the mean, so "no holes
# anywhere" scores 0.
#
# The search in notebook 02 aimed at SNR and chose a weak distillation loss. Segmentation needs a strong one, as we
# shall see, so the masked autoencoder enters twice: with the searched weight, and with the $\alpha = 10$ of its
# authors' earlier code. The verdicts take whichever does better on the validation plates.

# %% tags=["parameters"]
profile = "laptop"
recompute = False
out = "output"
data_dir: str | None = None  # the IRT-PVC download, to use in place of the simulated plates

# %%
from dataclasses import replace

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
import seaborn as sns

import thermolib
from thermolib import plotting
from thermolib.benchmark.paper_a import prepared, with_seed
from thermolib.benchmark.segmentation import COVERS_MM, compare_segmentation, split
from thermolib.benchmark.tables import by_depth, per_seed, reported
from thermolib.companion.claims import verdict
from thermolib.plotting import COLOURS, mean_and_spread, say
from thermolib.store import Job

run = thermolib.start("04_segmentation", profile, recompute, out)
OURS, STRONG = "Masked-CAAE", "Masked-CAAE (α = 10)"
methods, plates = run.profile.methods, run.profile.pvc_plates(data_dir)
methods[STRONG] = replace(methods[OURS], distillation=10)
scores, examples = compare_segmentation(run.store, methods, plates, run.profile.unet_steps, run.profile.seeds)
sizes = "/".join(str(len(part)) for part in split(len(plates)).values())
say(f"""We use {len(plates)} {"measured" if data_dir else "simulated"} PVC plates, split {sizes}. Every method is
    fitted to each plate once, from its own random start. The spread is over {run.profile.seeds} seeds of the
    U-Net.""")

# %%
cover = np.array([np.nan, *COVERS_MM])
shown = {name: cover[classes] for name, classes in examples.items()}
figure = plotting.gallery(shown, 5, "cover above the hole (mm)", (0.25, 2.75), cmap="viridis")
run.figure(figure, "a_segmentation_example")

# %% [markdown]
# That is the first test plate. The classical images give nearly the truth. The autoencoders' images show most holes,
# but often with the wrong depth.
#
# ## Table 5: by depth
#
# The paper's measured values are in brackets. Its drilled depths of 4.5 to 2.5 mm are our covers of 0.5 to 2.5 mm.

# %%
paper = reported("a_segmentation")
paper = pd.concat([paper, paper[paper.method == OURS].assign(method=STRONG)])
wide = scores.pivot_table("iou", ["method", "seed", "depth_mm"], "split", sort=False).reset_index()
table = by_depth(wide, paper, {"validation": 2, "test": 2})
run.table(table.query("method in [@OURS, @STRONG]").sort_index(level=0, ascending=False), "a_table5_iou_by_depth")
chosen = per_seed(wide, "validation")[[OURS, STRONG]].mean().idxmax()

own = wide[wide.method == chosen].pivot_table("test", "seed", "depth_mm")
ours = f"test IoU from {own.mean().min():.2f} to {own.mean().max():.2f}"
outcome = verdict(0.1 - (own.max(axis=1) - own.min(axis=1)))
run.claim(
    "A Table 5", "IoU is about the same at all depths (within 0.1)", "0.82 to 0.85", ours, outcome, bool(data_dir)
)

# %% [markdown]
# ## Table 6: all methods

# %%
run.table(table.loc[["validation", "test"]], "a_table6_iou")
test = per_seed(wide, "test")
figure, axes = plt.subplots()
sns.barplot(test, palette=COLOURS, errorbar="sd", ax=axes)
published = paper[paper.depth_mm == "All"]
axes.plot(published.method, published.test, "kD", mfc="white", label="paper (measured plates)")
axes.set(xlabel="", ylabel="test IoU", ylim=(0, 1))
axes.set_xticks(range(len(methods)), [name.replace(" (", "\n(").replace("-CAAE", "-\nCAAE") for name in test])
axes.legend(loc="center left", bbox_to_anchor=(1, 0.5))
run.figure(figure, "a_table6_iou")

rival = test.drop(columns=[OURS, STRONG]).mean().idxmax()
ours = f"{mean_and_spread(test[chosen], 2)}, against {mean_and_spread(test[rival], 2)} for {rival}"
say(f"{chosen} has a test IoU of {ours}, the best of the others.")
run.claim(
    "A Table 6",
    "Its latents give the highest IoU",
    "0.84, against 0.76",
    ours,
    verdict(test[chosen] - test[rival]),
    bool(data_dir),
)

# %% [markdown]
# ## Why a fit per plate is a handicap
#
# Raw frames, TSR and PPT mean the same thing on every plate: channel 7 is always the same time or frequency. A
# freshly trained autoencoder may put anything in channel 7, and the U-Net cannot know what. The distillation loss is
# the paper's remedy, since it pulls each latent towards the principal component of the same number.
#
# To see how well that works we fit twice, with different seeds, and correlate each latent image with its namesake.
# The second fit is made either on the same plate or on another one.


# %%
def consistency(method, panel, other, seed):
    """The correlation of each image of `panel` with the same image from a second fit.

    The second fit has another seed, and is made on the same plate or on `other`.
    """
    cooling = prepared(panel)[0]
    first = with_seed(method, seed).fit_transform(cooling)
    result = {}
    for name, plate in (("same plate", panel), ("another plate", other)):
        second = with_seed(method, seed + 100).fit(prepared(plate)[0]).transform(cooling)
        result[name] = [float(np.corrcoef(a.ravel(), b.ravel())[0, 1]) for a, b in zip(first, second, strict=True)]
    return result


# %%
weights = [0, methods[OURS].distillation, 10]
cases = [(alpha, seed) for alpha in weights for seed in range(run.profile.seeds)]
jobs = (
    Job(
        consistency,
        method=replace(methods[OURS], distillation=alpha),
        panel=plates[2 * seed],
        other=plates[2 * seed + 1],
        seed=seed,
    )
    for alpha, seed in cases
)
agreement = pd.DataFrame(
    {"α": f"{alpha:g}", "second fit on": where, "latent": number, "correlation": value}
    for (alpha, _), result in zip(cases, run.store.map(jobs), strict=True)
    for where in ("same plate", "another plate")
    for number, value in enumerate(result[where], 1)
)
figure, row = plt.subplots(1, 2, sharey=True)
for axes, (where, rows) in zip(row, agreement.groupby("second fit on", sort=False), strict=True):
    sns.lineplot(
        rows[rows.latent <= 10],
        x="latent",
        y="correlation",
        hue="α",
        errorbar="sd",
        palette="rocket_r",
        ax=axes,
        legend=axes is row[1],
    )
    axes.set(title=f"second fit on {where}", ylim=(-1.05, 1.05))
sns.move_legend(row[1], "center left", bbox_to_anchor=(1, 0.5))
run.figure(figure, "a_latent_consistency")

leading = agreement[agreement.latent <= 4].pivot_table("correlation", "α", "second fit on", sort=False)
run.table(leading.map("{:z.2f}".format).rename_axis(columns="latents 1–4, second fit on"), "a_latent_consistency")

# %% [markdown]
# Without distillation ($\alpha = 0$) a latent's sign and meaning are left to chance. With it the first few latents
# line up, and a stronger pull reaches further down the list. Across plates it can do no better than PCA, whose own
# later components differ from plate to plate.
#
# ## Verdict

# %%
run.finish()

# %% [markdown]
# ## Departures
#
# - At the `laptop` size a plate is 64×64 pixels, so the smallest holes are one or two pixels. That lowers every
#   method's IoU.
# - The U-Net is small and trains for 300 steps with the Muon optimiser, on flips and quarter turns. Each image is
#   standardised.
# - The autoencoders' settings were searched for SNR, not for IoU.
#
# **Try this.** Add `replace(methods[STRONG], scaling="curve")` to `methods`, so that the network is pulled towards
# the very components that PCA shows. It takes about five minutes.
