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
# **Two fifths of the lead are there before any training, and a higher SNR does not mean that more can be seen.** SNR
# rewards a flat background, which a non-linear map makes easily. The classical thermographic signal reconstruction
# ([TSR](../docs/glossary.md#tsr)) scores 11 dB less than the autoencoder, and yet shows fainter defects. All panels
# here are simulated. Until the last section they are notebook 03's, with wide inserts under a nearly even lamp.
#
# **You will learn**
#
# - how an image's SNR can be raised without showing anything new;
# - how much of the autoencoder's lead comes from chance, from training and from masking;
# - how to compare methods by the faintest defect that they still show.

# %% tags=["parameters"]
profile = "laptop"
recompute = False
out = "output"
power = 3.0  # to which the first experiment raises an image

# %%
from dataclasses import replace

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
import seaborn as sns
from scipy import ndimage

import thermolib
from thermolib import metrics, plotting
from thermolib.benchmark import (
    brief,
    on_panels,
    per_seed,
    prepared,
    thumbnail,
    tiny_panel,
    tuned,
    under_uneven_lamp,
)
from thermolib.enhance import PCA
from thermolib.plotting import mean_and_spread, say
from thermolib.simulation import SIDE_MM, FaintPanel
from thermolib.store import experiment

run = thermolib.start("19_why_it_scores_high", profile, recompute, out)
panels, methods = run.profile.matched("CFRP"), tuned(run, "matched CFRP")

# %% [markdown]
# ## SNR rewards a flat background
#
# Let $\bar Y_d$ be an image's mean over a defect, and $\bar Y_s$ and $\sigma_s$ its mean and standard deviation over
# the [sound](../docs/glossary.md#sound) area, where there is no defect. As in notebook 01,
#
# $$\text{SNR} = 20 \log_{10} \frac{|\bar Y_d - \bar Y_s|}{\sigma_s}.$$
#
# Anything that squeezes the sound pixels together raises it, whether or not it shows anything new. To see that, we take
# PCA's best image of one panel, with its defects turned bright. We subtract its median, which puts the sound pixels
# near zero, and cube it, which puts them far nearer still. We call that a **stretch**.


# %%
def stretch(images, power):
    centred = images - np.median(images, axis=(-2, -1), keepdims=True)
    return np.sign(centred) * np.abs(centred) ** power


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
names = ["PCA's image", f"to the power {power:g}"]
shown = {
    f"{names[k]}\n{snr_db[k]:.0f} dB, AUC {auc[k]:.3f}": thumbnail(both[k])
    for k in range(2)
}
figure = plotting.thumbnails(shown, 2, truth=labels > 0, pixel_mm=SIDE_MM / len(labels))
caption = (
    "One image before and after stretching. A threshold finds the same pixels in both."
)
run.figure(figure, "a_stretched", caption)

# %% [markdown]
# The stretched image has a far higher SNR, and shows fewer defects to the eye. An encoder is free to learn just such a
# map. PCA, being linear, is not. Drag the power, and watch the two scores.

# %% jupyter={"source_hidden": true} tags=["hide-input"]
powers = (0.25, 0.5, 1, 1.5, 2, 3, 4, 5)
stretched = np.stack([stretch(plain, each) for each in powers])
by_power = {
    "SNR (dB)": metrics.score(stretched, labels).snr_db.mean(axis=1),
    "AUC": metrics.defect_auc(stretched, labels).mean(axis=1),
}


def at_power(power):
    number = powers.index(power)
    figure, (left, *others) = plt.subplots(1, 3, figsize=(plotting.WIDTH, 3))
    extent = (0, SIDE_MM, SIDE_MM, 0)
    drawn = left.imshow(thumbnail(stretched[number]) / 255, extent=extent)
    figure.colorbar(drawn)
    left.set(title="share of the image's range", xlabel="x (mm)", ylabel="y (mm)")
    for axes, (name, values) in zip(others, by_power.items(), strict=True):
        axes.plot(powers, values, "k")
        axes.plot(power, values[number], "o", color="#d1281e")
        axes.set(xlabel="power", title=f"{name}: {values[number]:.3g}")
    others[1].set_ylim(0.5, 1.02)
    return figure


caption = "A stretch moves the SNR at will, and leaves the AUC where it was."
plotting.slider(at_power, {"power": powers}, [1], caption, few=profile == "smoke")

# %% [markdown]
# ## Building up the lead
#
# The autoencoder differs from PCA in four ways, which we can add in turn. We start from the simplest linear method: a
# **random projection** weighs each curve's 128 samples with random numbers, and adds them up.
#
# 1. **It is not linear.** An **untrained encoder**, whose weights are still random, is a random map too, but not a
#    linear one. It makes 32 [latent images](../docs/glossary.md#latent-image).
# 2. **We pick the best of those 32.** All of them hold the defects, whereas most of PCA's 32 hold only noise.
# 3. **It is trained.**
# 4. **It is masked,** and its input is given noise, while it trains.
#
# The function below makes a method's images. Its `twist` asks for random projections, or for cubed images, instead.


# %%
def make_images(method, cooling, twist):
    if twist == "random":
        curves = PCA(scaling=method.scaling).fit(cooling).scaler.apply(cooling.curves)
        directions = np.random.default_rng(0).normal(size=(curves.shape[1], 32))
        return cooling.as_images(curves @ directions)
    images = replace(method).fit_transform(cooling).astype(float)
    return stretch(images, 3) if twist == "cubed" else images


# %% [markdown]
# We score the best image, and a typical one, whose SNR is the median of the 32. Heat also spreads sideways from an
# insert, so each has a **halo** that reaches into the sound area and counts as noise there. A third SNR, `far`,
# therefore uses only the sound pixels that are more than 7 mm from any insert. Each entry below is a method and its
# twist. "Masked-CAAE" is the paper's autoencoder, and "ours" a variant of it ([notebook
# 21](21_settings_and_training.ipynb)).


# %%
@experiment(
    probe={"method": brief, "panel": tiny_panel}, rough={"typical": 0.05, "image": 0.05}
)
def examine(method, panel, twist=None):
    cooling, labels, _ = prepared(panel)
    images = make_images(method, cooling, twist)
    distance_mm = ndimage.distance_transform_edt(labels == 0) * SIDE_MM / len(labels)
    without_halos = np.where((labels == 0) & (distance_mm <= 7), -1, labels)
    snr = metrics.score(images, labels).snr_db.mean(axis=1)
    far = metrics.score(images, without_halos).snr_db.mean(axis=1)
    auc = metrics.defect_auc(images, labels).mean(axis=1)
    picture = thumbnail(metrics.upright(images[auc.argmax()], labels))
    return {
        "best": snr.max(),
        "typical": np.median(snr),
        "far": far.max(),
        "auc": auc.max(),
        "image": picture,
    }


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
    jobs = [
        on_panels(examine, entries[name][0], panels, twist=entries[name][1])
        for name in names
    ]
    results = dict(zip(names, run.store.map(jobs), strict=True))
    tables = {name: pd.DataFrame(results[name]["each"]) for name in names}
    table = pd.concat(tables, names=["method", "seed"])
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
red = plotting.COLOURS[MASKED]
sns.pointplot(ladder, color=red, errorbar=None, orient="h", zorder=4, ax=axes)
for name in ("PCA", "TSR"):
    style = {"color": plotting.COLOURS[name], "ls": "--"}
    axes.axvline(best[name].mean(), label=f"{name}'s best image", **style)
axes.set(xlabel="SNR (dB)")
plotting.legend_beside(axes)
caption = "The ingredients, added from the top down. Grey: each panel. Red: their mean."
run.figure(figure, "a_ladder", caption)
share = (best[UNTRAINED] - best.PCA).mean() / (best[MASKED] - best.PCA).mean()
say(f"""The lead over PCA is {(best[MASKED] - best.PCA).mean():.1f} dB, and the encoder
    has {share:.0%} of it before its first step. Training adds
    {(best["Trained, unmasked"] - best[UNTRAINED]).mean():+.1f} dB, and masking with its
    noise {(best[MASKED] - best["Trained, unmasked"]).mean():+.1f} dB.""")

# %% [markdown]
# A typical latent of the untrained encoder is no better than a random projection. But non-linear latents differ far
# more from one another, and by chance one of the 32 is nearly constant over the sound area. Picking it with the [ground
# truth](../docs/glossary.md#ground-truth) already beats PCA and TSR. Training then adds about as much again, and
# masking a little more. [Notebook 06](06_masking_ablation.ipynb), with twice as many panels, puts that last step at
# 4 dB.
#
# ## Does it find more?
#
# These panels are easy: every method shows their defects. To make them hard we simulate each one twice, with and
# without its inserts. The difference is all that the defects add to the record, and we can turn it down:
#
# $$T_s = T_\text{sound} + s\,(T_\text{defective} - T_\text{sound}) + \text{noise}.$$
#
# At the **strength** $s = 1$ this is the panel as it was, and at $s = 0$ nothing is left to find. The table sets the
# scores at full strength beside the AUC at $s = 0.1$.

# %%
defective, sound = panels[0].specimen(), replace(panels[0], sound=True).specimen()
noise = defective.recording.frames - defective.clean
T = sound.clean + 0.1 * (defective.clean - sound.clean) + noise
library = FaintPanel(panels[0], strength=0.1).specimen().recording.frames
assert np.allclose(T, library, rtol=0, atol=1e-3)

# %% jupyter={"source_hidden": true} tags=["hide-input"]
faint, _ = score_all(entries, [FaintPanel(panel, 0.1) for panel in panels])
faint_auc = per_seed(faint, "auc")
table = {
    "SNR (dB)": best.apply(mean_and_spread),
    "SNR without the halos (dB)": per_seed(scores, "far").apply(mean_and_spread),
    "AUC": per_seed(scores, "auc").apply(mean_and_spread, digits=3),
    "AUC at a tenth of the strength": faint_auc.apply(mean_and_spread, digits=3),
}
table = pd.DataFrame(table).loc[list(entries)]
run.table(table.rename_axis("mean ± sd over the panels"), "a_why")

# %% [markdown]
# Three things stand out.
#
# - The best of 32 random projections has as high an SNR as PCA, and PCA cubed beats every autoencoder.
# - Leaving out the halos raises every SNR, and TSR's most, but the autoencoder keeps most of its lead.
# - Once the defects are faint, TSR tells them from sound material best.
#
# Now we fade the defects all the way, on half of the panels. Each method is fitted afresh at each strength.

# %%
followed, swept, pictures = ["Raw", "TSR", "PCA", UNTRAINED, MASKED], {}, {}
for strength in (1, 0.3, 0.1, 0.03, 0.01, 0.003, 0):
    faded = [FaintPanel(panel, strength) for panel in panels[: len(panels) // 2]]
    swept[strength], pictures[strength] = score_all(followed, faded)

# %% jupyter={"source_hidden": true} tags=["hide-input"]
curves = pd.concat(swept, names=["strength", "row"]).reset_index()
figure, row = plt.subplots(1, 2, sharex=True, figsize=(plotting.WIDTH, 3.6))
style = {"x": "strength", "hue": "method", "palette": plotting.palette(followed)}
style |= {"errorbar": "se", "marker": "o"}
for axes, column, label in zip(row, ("best", "auc"), ("SNR (dB)", "AUC"), strict=True):
    sns.lineplot(curves, y=column, ax=axes, legend=axes is row[1], **style)
    axes.set_xscale("symlog", linthresh=0.003, linscale=0.5)
    axes.set_xticks([0, 0.01, 0.1, 1], ["0", "0.01", "0.1", "1"])
    axes.set(xlabel="the defects' strength, s", ylabel=label, xlim=(-0.0005, 1.3))
plotting.legend_beside(row[1])
caption = "Both scores as the defects fade. The bands are one standard error."
run.figure(figure, "a_fading", caption)

auc = curves.pivot_table("auc", "strength", "method", sort=False).drop(0).sort_index()
limit = {
    name: np.exp(np.interp(0.9, auc[name].cummax(), np.log(auc.index)))
    for name in followed
}
table = pd.Series(limit, name="strength at which the AUC falls to 0.9")
table = table.map("{:.3f}".format)
run.table(table.to_frame(), "a_fading")

# %% jupyter={"source_hidden": true} tags=["hide-input"]
strengths = (1, 0.1, 0.03)
shown = {f"{name}|{s}": pictures[s][name] for s in strengths for name in followed[1:]}
rows = [f"s = {s}" for s in strengths]
figure = plotting.thumbnails(shown, 4, rows=rows, truth=labels > 0)
caption = "Each method's image with the best AUC, as the outlined inserts fade."
run.figure(figure, "a_faint_pictures", caption)

# %% [markdown]
# At $s = 0$ there is nothing to find, and yet the AUC is 0.7 and not 0.5. We let each defect be bright or dark, and
# pick the best of 32 images, so the lamp's pattern and the weave of the fibres score that much by chance. Read every
# AUC of paper A's notebooks against this floor.
#
# TSR keeps an AUC of 0.9 down to a fiftieth of the signal, the Masked-CAAE to a thirtieth, and PCA to a fourteenth. So
# the trained autoencoder does find more than PCA. The untrained encoder has a higher SNR than TSR at full strength, and
# loses the defects as early as the raw frames do.
#
# ## Harder panels
#
# So far the lamp was nearly even. The panels of notebook 01 have an uneven one, and thin, narrow inserts. Here is every
# method on three of those for each material, with the settings that were searched for them. "AUC at a tenth" is the AUC
# at $s = 0.1$. DAT, 1D-DCAE-AIRT and C-AET are the older autoencoders of notebook 02.

# %% jupyter={"source_hidden": true} tags=["hide-input"]
titles = {"snr_db": "SNR (dB)", "faint_auc": "AUC at a tenth"}
uneven = under_uneven_lamp(run, {}).rename(columns=titles)
table = uneven.pivot_table(list(titles.values()), "method", "material", sort=False)
table = table.round(2).round({("SNR (dB)", name): 1 for name in uneven.material})
run.table(table, "a_uneven_panels")
run.finish()

# %% [markdown]
# The untrained encoder's high SNR is gone, since it needed an even lamp. TSR has the best AUC of faint defects on all
# three materials.
#
# ## Recap
#
# A high SNR says that the background is flat, and not that faint defects show. An untrained encoder, or a cube, can
# flatten it too.
#
# - **To find faint defects, start with TSR.** It needs no training, and an uneven lamp hardly affects it. It does need
#   a cooling curve and the temperature before the heating.
# - **Use the autoencoder to make a clean picture** of defects that already show, under an even lamp. Train it more than
#   once, since its SNR varies by several decibels.
# - **Report the AUC, on defects that are faint enough to be missed.** An SNR alone can be raised at will. Give the
#   score of an untrained network beside that of a trained one, and say how the image was picked.
#   [Notebook 17](17_your_own_method.ipynb) does all that for a method of your own.
#
# ## Exercises
#
# **Try this.** Set `power = 9`. How high does the SNR go, and how many of the inserts can you still see?
#
# **Exercise 1.** Make the AUC's floor yourself. Draw 32 images of pure noise, which know nothing of the panel, and take
# the best one's mean AUC against `labels`. Then blur the noise by 2 and by 8 pixels first.

# %% jupyter={"outputs_hidden": true, "source_hidden": true} tags=["solution", "hide-cell"]
# Solution 1
white = np.random.default_rng(0).normal(size=(32, *labels.shape))
for blur in (0, 2, 8):
    blind = ndimage.gaussian_filter(white, (0, blur, blur))
    by_chance = metrics.defect_auc(blind, labels).mean(axis=1).max()
    print(f"blur {blur}: AUC {by_chance:.2f}")
say("In a smooth pattern a defect's pixels are all bright or all dark together.")

# %% [markdown]
# **Exercise 2.** A stretch cannot raise the AUC. What can? Add noise to `plain`, as strong as the image's own standard
# deviation. Then compare the AUC of that image, of its cube, and of a copy that is blurred by 1.5 pixels.

# %% jupyter={"outputs_hidden": true, "source_hidden": true} tags=["solution", "hide-cell"]
# Solution 2
noisy = plain + np.random.default_rng(0).normal(0, plain.std(), plain.shape)
tried = {"noisy": noisy, "cubed": stretch(noisy, 3)}
tried["blurred"] = ndimage.gaussian_filter(noisy, 1.5)
for name, image in tried.items():
    print(f"{name}: AUC {metrics.defect_auc(image[None], labels).mean():.2f}")
say("A blur brings in what the neighbours know, and so changes the pixels' order.")

# %% [markdown]
# **Next,** [notebook 07](07_virtual_waves.ipynb) begins paper B.
