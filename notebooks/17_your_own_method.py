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
# # 17 · How does your own method compare?
#
# *Paper A, Tables 2–4, and paper B, Fig. 9.*
#
# You can add a method of your own to either paper's comparison. You write a plain function, and it is scored on the
# same simulated specimens and by the same rules as the papers' methods. Paper A's comparison uses the harder panels
# of notebook 01, under the uneven lamp. Here we enter two: independent component analysis for paper A, and a
# reconstruction of three lines for paper B.

# %% tags=["parameters"]
profile = "laptop"
recompute = False
out = "output"
components = 8  # how many images the independent component analysis makes

# %%
import warnings

import matplotlib.pyplot as plt
import numpy as np
import seaborn as sns
from sklearn.decomposition import FastICA
from sklearn.exceptions import ConvergenceWarning

import thermolib
from thermolib import benchmark, metrics, plotting
from thermolib.plotting import say
from thermolib.simulation.panels import SIDE_MM
from thermolib.simulation.sections import Sections, add_noise

run = thermolib.start("17_your_own_method", profile, recompute, out)

# %% [markdown]
# ## A method for paper A
#
# Paper A's methods turn a recording into at most 32 images. They all start from a `Cooling`, which
# `thermolib.prepare` makes from a recording or from a bare array (time, y, x).
#
# | Part of a `Cooling` | What it is |
# |---|---|
# | `rise` | the temperature above that before the heating, (time, y, x) |
# | `times` | the time of each frame since the heating ended |
# | `curves` | `rise` with a row for each pixel, (pixels, time) |
# | `as_images(values)` | turns `values` (pixels, k) into images (k, y, x) |
#
# Principal component analysis ([PCA](../docs/glossary.md#pca)) finds the uncorrelated ways in which the pixels'
# curves differ. Independent component analysis (ICA) then mixes those until each is as far from a normal distribution
# as it can be. A few bright defects on a flat ground are far from normal, so ICA should find them. In scikit-learn it
# is one call.


# %%
def ica(cooling):
    # components that are only noise never settle
    warnings.simplefilter("ignore", ConvergenceWarning)
    model = FastICA(components, random_state=0, max_iter=1000)
    return cooling.as_images(model.fit_transform(cooling.curves.astype(float)))


# %% [markdown]
# Always look at a method's images before you score it. This is a simulated carbon-fibre
# ([CFRP](../docs/glossary.md#cfrp)) panel.

# %%
recording, labels, _, _ = run.profile.panels("CFRP")[0].specimen()
images = ica(thermolib.prepare(recording))

# %%
order = np.argsort(-metrics.score(images, labels).snr_db.mean(axis=1))[:4]
shown = {f"ICA image {k + 1}": metrics.upright(images[k], labels) for k in order}
style = {"unit": "standard deviations", "pixel_mm": SIDE_MM / len(labels)}
figure = plotting.gallery(shown, truth=labels > 0, **style)
caption = "The four clearest of ICA's images, with the defects outlined."
run.figure(figure, "own_method_images", caption)

# %% [markdown]
# These are its four clearest images, with the true defects outlined. ICA tends to give each depth an image of its
# own. That is good for telling depths apart, but paper A scores a single image for all the defects.
#
# `benchmark.enhancement` takes your functions by name, and returns their scores beside the paper's methods.

# %%
scores = benchmark.enhancement({"ICA": ica}, profile=profile, out=out)

# %%
figure, row = plt.subplots(1, 3, figsize=(plotting.WIDTH, 3.4))
titles = {"snr_db": "SNR (dB)", "auc": "AUC", "faint_auc": "AUC of faint defects"}
for axes, (column, label) in zip(row, titles.items(), strict=True):
    colours = plotting.palette(scores.method)
    style = {"hue": "method", "palette": colours, "legend": axes is row[2]}
    sns.barplot(scores, x="material", y=column, ax=axes, **style)
    axes.set(xlabel="", ylabel=label)
row[1].set_ylim(0.5, 1), row[2].set_ylim(0.5, 1)
sns.move_legend(row[2], "center left", bbox_to_anchor=(1, 0.5), title=None)
caption = "ICA beside the shipped methods, by each of the three scores."
run.figure(figure, "own_method_enhancement", caption)

# %% tags=["nbval-ignore-output"]
snr = scores.pivot_table("snr_db", "material", "method")
lead = snr.ICA - snr.PCA
say(f"""Over the three materials, ICA's SNR lies between {lead.min():+.0f} and
    {lead.max():+.0f} dB from PCA's. From one panel to the next it varies by up to
    {scores.query("method == 'ICA'").snr_db_sd.max():.0f} dB.""")

# %% [markdown]
# The signal-to-noise ratio ([SNR](../docs/glossary.md#snr)) says how far a defect stands above the scatter of the
# sound area. The area under the ROC curve ([AUC](../docs/glossary.md#auc)) is the chance that a defect pixel can be
# told from a sound one, so 0.5 is blind. Each method's best image is picked by looking at the
# [ground truth](../docs/glossary.md#ground-truth). An inspector cannot do that, so all these scores are optimistic.
#
# Two checks keep a high SNR from misleading you ([notebook 19](19_why_it_scores_high.ipynb)). The *faint* defects have
# a tenth of their signal, and show whether a method finds more. The *untrained encoder* has learned nothing, so a
# learned method should beat it.
#
# One thing here is unfair to ICA. The other methods' settings were searched for (notebook 21), and its were not. If
# you tune yours, do it on panels with other [seeds](../docs/glossary.md#seed) than these, such as `Panel("CFRP",
# seed=100)`.
#
# ## A method for paper B
#
# Paper B's methods locate heat sources under a surface. A method gets `surface` (n, time, y), the
# [Fourier number](../docs/glossary.md#fourier-number) Fo, and the slab's `depth` in pixels. It returns (n, depth, y),
# with 1 where it believes in a source.
#
# Here is a simple idea. Heat from a source $z$ pixels down reaches the surface after about $z^2 / 4\,\mathrm{Fo}$
# frames. So we call the warming of the surface at that time the picture at that depth, and scale it to its own peak.


# %%
def arrival_time(surface, fourier, depth):
    arrivals = np.arange(depth + 1) ** 2 / (4 * fourier)
    frames = arrivals.astype(int).clip(max=surface.shape[1] - 1)
    warming = np.diff(surface[:, frames], axis=1).clip(min=0)
    return warming / warming.max(axis=(1, 2), keepdims=True)


# %%
sources = Sections().masks("validation", 1, first=3)
surface = add_noise(Sections().film(sources), snr_db=40, seed=0).numpy()
shown = {
    "arrival_time": arrival_time(surface, 0.45, 64)[0],
    "spectral": thermolib.reconstruct_sections(surface)[0],
}

# %%
truth = sources[0].numpy() > 0
figure = plotting.sections(shown, unit="output", limits=(0, 1), truth=truth)
caption = "One section by two methods, with the true sources outlined."
run.figure(figure, "own_method_section", caption)

# %% [markdown]
# The outlines are the true sources, and the SNR is here the noise level of the record. `e2e_lrg` and `hybrid_lrg` are
# paper B's large networks ([notebook 09](09_hybrid_vs_end_to_end.ipynb)), and `spectral` is our own method
# ([notebook 16](16_spectral_inverse.ipynb)). Our three lines find the shallowest, but draw it too high, and smear it
# because heat also spreads sideways. They see nothing below 21 pixels, since the record ends before that heat is due.
#
# `benchmark.reconstruction` scores a method on the test sections, at ten noise levels. It returns the mean squared
# error ([MSE](../docs/glossary.md#mse)) between the picture and the true sources.

# %%
mine = {"arrival_time": arrival_time}
errors = benchmark.reconstruction(mine, profile=profile, out=out)

# %%
figure, axes = plt.subplots(figsize=(plotting.WIDTH, 4))
names = ["arrival_time", "all zero", "fkmig", "e2e_lrg", "hybrid_lrg", "spectral"]
plotting.error_curves(axes, 1000 * errors[names])
caption = "Each method's error against the SNR of the record."
run.figure(figure, "own_method_fig9", caption)

# %%
means = 1000 * errors.mean()
say(f"""The mean MSE × 1000 of `arrival_time` is {means["arrival_time"]:.0f}. Answering
    "nothing here" scores {means["all zero"]:.1f}, and the paper's classical method,
    fkmig, scores {means["fkmig"]:.1f}.""")
run.finish()

# %% [markdown]
# So a picture that looks plausible can be worse than none. Sources fill about one pixel in 75, and every false glow
# counts against it. Always read a score beside the dashed line.
#
# ## What is stored, and what is not
#
# The shipped methods' scores are loaded. **Yours are computed on every call**, so an edit always counts, whether it
# is to the function, to a setting or to a file that it reads. Nothing that you score here enters the claims on the
# start page.
#
# A method with state can be a subclass of `thermolib.enhance.method.Method` with `fit` and `transform`, and an
# `__init__` of any kind. A fresh copy is fitted to each panel.
#
# **Try this.** Set `components = 3`. With fewer images, ICA must put several depths into one. Does its SNR rise?
