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
# # 19 · Why does the autoencoder score so high, and does it find more?
#
# *Beyond paper A, on its §4.2.*
#
# On carbon fibre ([CFRP](../docs/glossary.md#cfrp)), [notebook 03](03_signal_enhancement.ipynb) found the masked
# [autoencoder](../docs/glossary.md#autoencoder) far ahead of principal component analysis
# ([PCA](../docs/glossary.md#pca)). The score was the signal-to-noise ratio ([SNR](../docs/glossary.md#snr)) of the best
# of 32 images. Here we build that lead up one ingredient at a time. Then we fade the defects until each method loses
# them, because an inspector cares about the faintest defect that still shows.
#
# **Two fifths of the lead need no learning, and it does not mean that more can be seen.** SNR rewards a flat
# background, which a non-linear map makes easily. The classical thermographic signal reconstruction
# ([TSR](../docs/glossary.md#tsr)) scores 11 dB less, and yet shows fainter defects. All panels here are simulated.

# %% tags=["parameters"]
profile = "laptop"
recompute = False
out = "output"
power = 3  # to which the first experiment raises an image; it must be odd

# %%
from dataclasses import replace

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
import seaborn as sns
from scipy import ndimage

import thermolib
from thermolib import metrics, plotting
from thermolib.benchmark import brief, on_panels, per_seed, prepared, thumbnail, tiny_panel, tuned, under_uneven_lamp
from thermolib.enhance import PCA
from thermolib.plotting import mean_and_spread, say
from thermolib.simulation import SIDE_MM, FaintPanel
from thermolib.store import experiment

run = thermolib.start("19_why_it_scores_high", profile, recompute, out)
panels, methods = run.profile.matched("CFRP"), tuned(run, "matched CFRP")

# %% [markdown]
# ## SNR rewards a flat background
#
# The SNR divides a defect's height above the sound area by that area's scatter $\sigma_s$:
#
# $$\text{SNR} = 20 \log_{10} \frac{|\mu_d - \mu_s|}{\sigma_s}.$$
#
# Anything that squeezes the sound pixels together raises it, whether or not it shows anything new. To see that, we take
# PCA's best image of one panel, and cube it about its median.


# %%
def stretch(images, power):
    return (images - np.median(images, axis=(-2, -1), keepdims=True)) ** power


cooling, labels, _ = prepared(panels[0])
images = methods["PCA"].fit_transform(cooling).astype(float)
plain = metrics.upright(images[metrics.pick_with_truth(images, labels)], labels)
both = np.stack([plain, stretch(plain, power)])

# %% [markdown]
# The **[AUC](../docs/glossary.md#auc)**, the area under the ROC curve, is the chance that a defect pixel can be told
# from a sound one by its value alone. It depends only on the pixels' order, which cubing keeps.

# %%
snr_db = metrics.score(both, labels).snr_db.mean(axis=1)
auc = metrics.defect_auc(both, labels).mean(axis=1)
assert np.isclose(auc[0], auc[1])

# %% jupyter={"source_hidden": true} tags=["hide-input"]
names = ["PCA's image", f"to the power {power}"]
shown = {f"{names[k]}\n{snr_db[k]:.0f} dB, AUC {auc[k]:.3f}": thumbnail(both[k]) for k in range(2)}
figure = plotting.thumbnails(shown, 2, truth=labels > 0, pixel_mm=SIDE_MM / len(labels))
run.figure(figure, "a_stretched", "One image before and after stretching. A threshold finds the same pixels in both.")

# %% [markdown]
# The stretched image has a far higher SNR, and shows fewer defects to the eye. An encoder is free to learn just such a
# map. PCA, being linear, is not.
#
# ## Building up the lead
#
# The autoencoder differs from PCA in four ways. It is not linear, we may pick the best of 32 images that all hold the
# defects, it is trained, and it is masked. We can add these in turn. The linear starting point is to project the
# curves on random directions.


# %%
def make_images(method, cooling, twist):
    if twist == "random":
        curves = PCA(scaling=method.scaling).fit(cooling).scaler.apply(cooling.curves)
        return cooling.as_images(curves @ np.random.default_rng(0).normal(size=(curves.shape[1], 32)))
    images = replace(method).fit_transform(cooling).astype(float)
    return stretch(images, 3) if twist == "cubed" else images


# %% [markdown]
# We score the best image and a typical one, which is the median of the 32. Heat also spreads sideways from an insert,
# so each has a **halo** that reaches into the sound area and counts as noise there. A third SNR therefore uses only the
# sound pixels that are more than 7 mm from any insert.


# %%
@experiment(probe={"method": brief, "panel": tiny_panel}, rough={"typical": 0.05})
def examine(method, panel, twist=None):
    cooling, labels, _ = prepared(panel)
    images = make_images(method, cooling, twist)
    distance_mm = ndimage.distance_transform_edt(labels == 0) * SIDE_MM / len(labels)
    without_halos = np.where((labels == 0) & (distance_mm <= 7), -1, labels)
    snr, far = (metrics.score(images, each).snr_db.mean(axis=1) for each in (labels, without_halos))
    auc = metrics.defect_auc(images, labels).mean(axis=1)
    picture = thumbnail(metrics.upright(images[auc.argmax()], labels))
    return {"best": snr.max(), "typical": np.median(snr), "far": far.max(), "auc": auc.max(), "image": picture}


# %%
MASKED, UNTRAINED = "Masked-CAAE", "Untrained encoder"
model = methods[MASKED]
entries = {name: (methods[name], None) for name in ("Raw", "TSR", "PCA")} | {
    "Random projections": (PCA(scaling=model.scaling), "random"),
    UNTRAINED: (replace(model, steps=0), None),
    "Trained, unmasked": (replace(model, mask_ratio=0, noise=0), None),
    MASKED: (model, None),
    "Masked-CAAE (ours)": (methods["Masked-CAAE (ours)"], None),
    "PCA, cubed": (methods["PCA"], "cubed"),
}


# %% jupyter={"source_hidden": true} tags=["hide-input"]
def score_all(names, panels):
    """A row per method and seed; and each method's picture of the first panel."""
    jobs = [on_panels(examine, entries[name][0], panels, twist=entries[name][1]) for name in names]
    results = dict(zip(names, run.store.map(jobs), strict=True))
    table = pd.concat({name: pd.DataFrame(results[name]["each"]) for name in names}, names=["method", "seed"])
    return table.reset_index(), {name: results[name]["image"] for name in names}


scores, _ = score_all(entries, panels)
best, typical = per_seed(scores, "best"), per_seed(scores, "typical")
ladder = {
    "one random linear projection": typical["Random projections"],
    "+ non-linearity: one untrained latent": typical[UNTRAINED],
    "+ the best of 32": best[UNTRAINED],
    "+ training": best["Trained, unmasked"],
    "+ masking and noise": best[MASKED],
}
figure, axes = plt.subplots(figsize=(plotting.WIDTH, 3))
sns.stripplot(ladder, color="0.7", jitter=False, alpha=0.5, orient="h", ax=axes)
sns.pointplot(ladder, color=plotting.COLOURS[MASKED], errorbar=None, orient="h", zorder=4, ax=axes)
for name in ("PCA", "TSR"):
    axes.axvline(best[name].mean(), color=plotting.COLOURS[name], ls="--", label=f"{name}'s best image")
axes.set(xlabel="SNR (dB)")
plotting.legend_beside(axes)
run.figure(figure, "a_ladder", "The ingredients, added from the top down. Grey: each panel. Red: their mean.")
share = (best[UNTRAINED] - best.PCA).mean() / (best[MASKED] - best.PCA).mean()
say(f"""The lead over PCA is {(best[MASKED] - best.PCA).mean():.1f} dB, and the encoder has {share:.0%} of it before
    its first step. Training adds {(best["Trained, unmasked"] - best[UNTRAINED]).mean():+.1f} dB, and masking with its
    noise {(best[MASKED] - best["Trained, unmasked"]).mean():+.1f} dB.""")

# %% [markdown]
# A typical latent of the untrained encoder is no better than a random projection. But non-linear latents differ far
# more from one another, and by chance one of the 32 is nearly constant over the sound area. Picking it with the [ground
# truth](../docs/glossary.md#ground-truth) already beats PCA and TSR. Training then adds about as much again, and
# masking a little more.
#
# ## Does it find more?
#
# These panels are easy: every method shows their defects. To make them hard we simulate each one twice, with and
# without its inserts. The difference is all that the defects add to the record, and we can turn it down:
#
# $$T_s = T_\text{sound} + s\,(T_\text{defective} - T_\text{sound}) + \text{noise}.$$
#
# At the **strength** $s = 1$ this is the panel as it was, and at $s = 0$ nothing is left to find.

# %%
defective, sound = panels[0].specimen(), replace(panels[0], sound=True).specimen()
noise = defective.recording.frames - defective.clean
T = sound.clean + 0.1 * (defective.clean - sound.clean) + noise
assert np.allclose(T, FaintPanel(panels[0], strength=0.1).specimen().recording.frames, rtol=0, atol=1e-3)

# %% jupyter={"source_hidden": true} tags=["hide-input"]
half, unlearned = panels[: len(panels) // 2], ["Raw", "TSR", "PCA", UNTRAINED]
faint, faint_pictures = score_all([*unlearned, MASKED], [FaintPanel(panel, 0.1) for panel in half])
table = {
    "SNR (dB)": best.apply(mean_and_spread),
    "SNR without the halos (dB)": per_seed(scores, "far").apply(mean_and_spread),
    "AUC": per_seed(scores, "auc").apply(mean_and_spread, digits=3),
    "AUC at a tenth of the strength": per_seed(faint, "auc").apply(mean_and_spread, digits=3),
}
run.table(pd.DataFrame(table).loc[list(entries)].rename_axis("mean ± sd over the panels"), "a_why")

# %% [markdown]
# The last column is for half of the panels. Three things stand out. The best of 32 random *linear* projections is as
# good as PCA, and PCA cubed beats every autoencoder. Leaving out the halos raises every SNR, and TSR's most, but the
# autoencoder keeps most of its lead. And once the defects are faint, TSR tells them from sound material best.
#
# Now we fade the defects all the way, for the methods that need no training.

# %%
swept = {}
for strength in (1, 0.3, 0.1, 0.03, 0.01, 0.003, 0):
    swept[strength], _ = score_all(unlearned, [FaintPanel(panel, strength) for panel in half])

# %% jupyter={"source_hidden": true} tags=["hide-input"]
curves = pd.concat(swept, names=["strength"]).reset_index("strength").reset_index(drop=True)
figure, row = plt.subplots(1, 2, sharex=True, figsize=(plotting.WIDTH, 3.6))
style = {"x": "strength", "hue": "method", "palette": plotting.palette(unlearned), "errorbar": "se", "marker": "o"}
for axes, (column, label) in zip(row, {"best": "SNR (dB)", "auc": "AUC"}.items(), strict=True):
    sns.lineplot(curves, y=column, ax=axes, legend=axes is row[1], **style)
    axes.set_xscale("symlog", linthresh=0.003, linscale=0.5)
    axes.set_xticks([0, 0.01, 0.1, 1], ["0", "0.01", "0.1", "1"])
    axes.set(xlabel="the defects' strength, s", ylabel=label, xlim=(-0.0005, 1.3))
plotting.legend_beside(row[1])
run.figure(figure, "a_fading", "Both scores as the defects fade. The bands are one standard error.")

auc = curves.pivot_table("auc", "strength", "method", sort=False).drop(0).sort_index()
limit = {name: np.exp(np.interp(0.9, auc[name].cummax(), np.log(auc.index))) for name in unlearned}
table = pd.Series(limit, name="strength at which the AUC falls to 0.9").map("{:.3f}".format)
run.table(table.to_frame(), "a_fading")

# %% jupyter={"source_hidden": true} tags=["hide-input"]
figure = plotting.thumbnails(
    {name: faint_pictures[name] for name in ("TSR", "PCA", UNTRAINED, MASKED)}, 4, truth=labels > 0
)
run.figure(figure, "a_faint_pictures", "Each method's image with the best AUC, at a tenth of the strength.")

# %% [markdown]
# At the far left there is nothing to find, and the AUC is still 0.7. We let each defect be bright or dark, and pick the
# best of 32 images, so the lamp and the weave alone score that much. Read every AUC of paper A's notebooks against this
# floor.
#
# TSR keeps an AUC of 0.9 down to a fiftieth of the signal, and PCA to a fourteenth. The untrained encoder has the
# highest SNR of the four at full strength, and loses the defects as early as the raw frames do.
#
# ## Harder panels
#
# So far the lamp was nearly even. The panels of notebook 01 have an uneven one, and thin, narrow inserts. Here is every
# method on three of those for each material, with the settings that were searched for them.

# %% jupyter={"source_hidden": true} tags=["hide-input"]
uneven = under_uneven_lamp(run, {}).rename(columns={"snr_db": "SNR (dB)", "faint_auc": "AUC at a tenth"})
table = uneven.pivot_table(["SNR (dB)", "AUC at a tenth"], "method", "material", sort=False)
run.table(table.round(2).round({("SNR (dB)", name): 1 for name in uneven.material}), "a_uneven_panels")
run.finish()

# %% [markdown]
# The untrained encoder's high SNR is gone, since it needed an even lamp. TSR has the best AUC of faint defects on all
# three materials.
#
# ## Advice
#
# - **To find faint defects, start with TSR.** It needs no training, and an uneven lamp hardly affects it. It does need
#   a cooling curve and the temperature before the heating.
# - **Use the autoencoder to make a clean picture** of defects that already show, under an even lamp. Train it more than
#   once, since its SNR varies by several decibels.
# - **Report the AUC, on defects that are faint enough to be missed.** An SNR alone can be raised at will. Give the
#   score of an untrained network beside that of a trained one, and say how the image was picked.
#   [Notebook 17](17_your_own_method.ipynb) does all that for a method of your own.
#
# **Try this.** Set `power = 5`. How high does the SNR go, and how many of the inserts can you still see?
#
# **Next,** [notebook 07](07_virtual_waves.ipynb) begins paper B.
