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
# # 05 · Does the autoencoder remove noise?
#
# *Paper A, §4.4, Table 7, Fig. 4.*
#
# An [autoencoder](../docs/glossary.md#autoencoder)'s decoder rebuilds each pixel's curve from 32 numbers, which
# leaves little room for noise. The paper rebuilds the record with each autoencoder, takes principal components of the
# result, and reads clearer components as better denoising. We repeat that. But our simulator knows the noise-free
# record, so we can also measure the error itself.
#
# **The model that makes the clearest images does not remove noise: its record is further from the truth than the
# camera's.** Tuned for rebuilding instead, it removes about half of the noise. But the older autoencoders then remove
# more, and five principal components more still. And the paper's test cannot tell a good denoiser from a bad one.
#
# **You will learn**
#
# - how keeping a few principal components removes noise, and how many to keep;
# - how to measure a denoiser against a noise-free record;
# - why clearer late components are no proof of less noise.

# %% tags=["parameters"]
profile = "laptop"
recompute = False
out = "output"
data_dir: str | None = None  # the IRT-PVC download, in place of the simulated plates
noise_k = 0.025  # the simulated camera's noise, in kelvin

# %%
from dataclasses import replace

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
import seaborn as sns

import thermolib
from thermolib import metrics, plotting
from thermolib.benchmark import (
    brief,
    lead,
    on_panels,
    per_seed,
    prepared,
    thumbnail,
    tiny_panel,
    true_error_mk,
    tuned,
)
from thermolib.enhance import PCA
from thermolib.plotting import mean_and_spread, say
from thermolib.simulation import DESIGNS, Panel
from thermolib.store import experiment

run = thermolib.start("05_denoising_pcs", profile, recompute, out)
MASKED = "Masked-CAAE"
AUTOENCODERS = ["DAT", "1D-DCAE-AIRT", "C-AET", MASKED]

# %% [markdown]
# ## The simplest denoiser
#
# Principal component analysis ([PCA](../docs/glossary.md#pca), notebook 01) is a linear autoencoder. To denoise with
# it, project the centred curves $\hat{\mathbf S}$ on the first $r$ components $V_r$, and go back:
#
# $$\tilde{\mathbf S} = \hat{\mathbf S}\, V_r V_r^\top.$$
#
# Noise is spread over all 128 components, so keeping a few removes most of it.

# %%
panel = run.profile.search_panels("PVC", matched=True)[0]
cooling, labels, _ = prepared(panel)
S = cooling.curves.astype(float)
centre = S.mean(axis=1, keepdims=True) + S.mean(axis=0) - S.mean()
V = np.linalg.svd(S - centre, full_matrices=False).Vh.T


def truncated(r):
    return cooling.as_images(centre + (S - centre) @ V[:, :r] @ V[:, :r].T)


assert np.allclose(truncated(6), PCA(6).fit(cooling).denoise(cooling), atol=2e-3)

# %% [markdown]
# Its error is the root-mean-square (RMS) distance from the noise-free record. We choose $r$ by that error, on this
# [validation](../docs/glossary.md#validation-and-test-sets) panel.


# %%
def rms_error(record):
    return true_error_mk(record, panel)["error_mk"]


by_rank = pd.Series({r: rms_error(truncated(r)) for r in range(1, 33)})
rank = int(by_rank.idxmin())

# %% jupyter={"source_hidden": true} tags=["hide-input"]
figure, axes = plt.subplots(figsize=(plotting.WIDTH, 2.6))
axes.plot(by_rank, "o-", color=plotting.COLOURS["PCA"], ms=4, label="truncated PCA")
noise = rms_error(cooling.rise)
axes.axhline(noise, color="0.6", ls=":", label="the noise itself")
axes.set(xlabel="components kept, r", ylabel="RMS error (mK)", ylim=(0, 2 * noise))
plotting.legend_beside(axes)
caption = "Too few components lose the signal, and too many let the noise back in."
run.figure(figure, "a_truncated_pca", caption)

# %% [markdown]
# That is the baseline to beat.
#
# ## The experiment
#
# Each method rebuilds the record. We then score the first 20 principal components of the result, as the paper does,
# and measure the true error where the truth is known.

# %%
SHOWN = (2, 10, 20)


@experiment(
    # After a probe's few steps, the later components are nothing but round-off.
    probe={"method": brief, "panel": tiny_panel, "count": 2},
    rough={"shown": 0.03, "snr_db": 0.01},
)
def denoise(method, panel, count=20):
    cooling, labels, _ = prepared(panel)
    rebuilt = cooling.rise
    if method is not None:
        rebuilt = replace(method).fit(cooling).denoise(cooling)
    components = PCA(count).fit_transform(replace(cooling, rise=rebuilt))
    scores = metrics.score(components, labels)._asdict()
    scores["auc"] = metrics.defect_auc(components, labels)
    result = {name: scores[name].mean(axis=1).round(4).tolist() for name in scores}
    shown = [components[number - 1] for number in SHOWN if number <= count]
    result["shown"] = np.stack([thumbnail(image) for image in shown])
    return result | (true_error_mk(rebuilt, panel) if isinstance(panel, Panel) else {})


# %% [markdown]
# As in the paper, each autoencoder is the one that made the images of notebook 03, with the same settings and seeds.
# "Raw" leaves the record as it is.


# %%
def rebuild(material, panels, methods):
    jobs = [on_panels(denoise, method, panels) for method in methods.values()]
    cases = [(material, name) for name in methods]
    return dict(zip(cases, run.store.map(jobs), strict=True))


def as_in_the_tables(material):
    methods = tuned(run, f"matched {material}")
    autoencoders = {name: methods[name] for name in AUTOENCODERS}
    return {"Raw": None, "PCA": PCA(rank)} | autoencoders


# %% [markdown]
# ## The true error
#
# This part needs the simulator, so it uses the matched panels of notebook 03, whatever `data_dir` is.

# %%
panels = {
    name: [replace(each, noise_k=noise_k) for each in run.profile.matched(name)]
    for name in DESIGNS
}
simulated = {}
for material in DESIGNS:
    simulated |= rebuild(material, panels[material], as_in_the_tables(material))

# %% [markdown]
# Settings that make a clear [latent image](../docs/glossary.md#latent-image) need not make a faithful curve. So on PVC
# we also try settings that were searched for rebuilding ([notebook 21](21_settings_and_training.ipynb)). Those get no
# verdict, since the paper has one model for both jobs.

# %%
RETUNED = "PVC, tuned for rebuilding"
names = [*AUTOENCODERS[:3], "Masked-CAAE (ours)"]
retuned = {name: tuned(run, "denoising")[name] for name in names}
simulated |= rebuild(RETUNED, panels["PVC"], {"Raw": None} | retuned)

# %% jupyter={"source_hidden": true} tags=["hide-input"]
errors = pd.DataFrame(
    {
        "material": material,
        "method": name,
        "seed": seed,
        "all": each["error_mk"],
        "defects": each["defect_error_mk"],
    }
    for (material, name), result in simulated.items()
    for seed, each in enumerate(result["each"])
)
figure, row = plt.subplots(1, 4, sharex=True, sharey=True, figsize=(plotting.WIDTH, 3))
style = {"y": "method", "hue": "method", "palette": plotting.palette(errors.method)}
style |= {"order": errors.method.unique(), "jitter": False, "size": 5, "alpha": 0.4}
for axes, material in zip(row, errors.material.unique(), strict=True):
    rows = errors[errors.material == material]
    sns.stripplot(rows, x="all", log_scale=True, ax=axes, legend=False, **style)
    axes.axvline(rows[rows.method == "Raw"]["all"].mean(), color="0.6", ls=":")
    axes.set(title=material.replace(", ", ",\n"), xlabel="RMS error (mK)", ylabel="")
    axes.set_xticks(ticks := [5, 20, 100], ticks), axes.minorticks_off()
caption = "A dot for each panel. Left of the dotted line, a method has removed noise."
run.figure(figure, "a_true_error", caption)
groups = errors.drop(columns="seed").groupby(["material", "method"], sort=False)
table = groups.agg(mean_and_spread)
table.columns = ["all pixels (mK)", "defect pixels (mK)"]
run.save_table(table, "a_true_error")

# %% [markdown]
# With the settings of notebook 03, only DAT removes noise on every material, and none does as well as truncated PCA.
# The Masked-CAAE adds error on average. The defects are the hard part, because they are rare and a network sees few of
# them. `figures/a_true_error.csv` gives the error over those alone, and on PVC the Masked-CAAE's is seven times the
# camera's.
#
# Part of that is our short training. With four times the steps, on one validation panel of each material ([notebook
# 21](21_settings_and_training.ipynb)), its error falls to between 11 and 20 mK. That is about the camera's noise, and
# below it on PLA. After 24,000 steps at the paper's own learning rate, too, only PLA's mean is below the camera's.
#
# Tuned for rebuilding, all four remove noise, and our variant of the Masked-CAAE the least. Its search chose a mask
# ratio so small that it rounds to no patch at all, since hidden patches only make rebuilding harder.
#
# ## Table 7 and Fig. 4: the paper's test

# %%
results = dict(simulated)
if data_dir:
    results |= rebuild("PVC", run.profile.pvc_panels(data_dir), as_in_the_tables("PVC"))

# %% jupyter={"source_hidden": true} tags=["hide-input"]
names = ["Raw", *AUTOENCODERS]
shown = {
    f"{name}|{k}": results["PVC", name]["shown"][k]
    for k in range(len(SHOWN))
    for name in names
}
rows = [f"component {number}" for number in SHOWN]
figure = plotting.thumbnails(shown, len(names), rows=rows)
caption = "Three principal components of each rebuilt record of a PVC plate."
run.figure(figure, "a_table7_components", caption)
shows = "Components 2, 10 and 20 of each autoencoder's reconstruction"
run.illustration("A Table 7", shows)

# %% [markdown]
# In the raw record most late components are camera noise. After any autoencoder they show the holes again, as in the
# paper.

# %% jupyter={"source_hidden": true} tags=["hide-input"]
titles = {"contrast": "contrast", "snr_db": "SNR (dB)"}
tables = []
for material in DESIGNS:
    for name in names:
        for seed, each in enumerate(results[material, name]["each"]):
            table = pd.DataFrame({key: each[key] for key in titles})
            tables.append(table.assign(material=material, method=name, seed=seed))
components = pd.concat(tables).reset_index(names="component")
components["component"] += 1
size = (plotting.WIDTH, 5)
figure, grid = plt.subplots(2, 3, sharex=True, sharey="row", figsize=size)
style = {"x": "component", "hue": "method", "errorbar": None}
style["palette"] = plotting.palette(names)
for column, material in zip(grid.T, DESIGNS, strict=True):
    rows = components[components.material == material]
    for axes, (key, label) in zip(column, titles.items(), strict=True):
        sns.lineplot(rows, y=key, ax=axes, legend=axes is grid[0, -1], **style)
        axes.set(ylabel=label, xticks=[1, 5, 10, 15, 20])
    column[0].set_title(material)
plotting.legend_beside(grid[0, -1])
caption = "The scores of the first 20 components, as means over the panels."
run.figure(figure, "a_fig4_components", caption)

# %% jupyter={"source_hidden": true} tags=["hide-input"]
means = components.groupby(["method", "material", "seed"], sort=False).snr_db.mean()
table = means.groupby(["method", "material"]).agg(mean_and_spread).unstack().loc[names]
table = table.rename_axis(columns="mean SNR of 20 components (dB)")
run.table(table, "a_fig4_components")

# %% [markdown]
# Every autoencoder lifts the late components far above the raw record's. The Masked-CAAE is about level with DAT on
# CFRP and PLA, and 4 dB behind it on PVC. Now compare this table with the true errors. On PVC the Masked-CAAE and
# 1D-DCAE-AIRT more than double the error, and still gain about 11 dB here.
#
# So **a clear twentieth component is no proof of denoising.** A decoder is not linear. From one latent $z$ it can
# make $z$, $z^2$ and $z^3$, and PCA counts each as a new component, although they hold nothing new. Its mistakes,
# which are largest at the defects, show up as defect signal too.
#
# ## Verdict
#
# The paper gives no numbers for these claims, so [the protocol](../docs/protocol.md) asks for 1 dB, and for a tenth of
# the noise. A replicate is the mean over one panel of each material.

# %% jupyter={"source_hidden": true} tags=["hide-input"]
gains, removed = [], []
for material in DESIGNS:
    snr = per_seed(components[components.material == material])
    gains.append(snr[MASKED] - snr[snr.drop(columns=MASKED).mean().idxmax()])
    error = per_seed(errors[errors.material == material], "all")
    removed.append(lead(error[MASKED], error.Raw))

scope = "the models of Tables 2–4, trained for seconds"
claim = "Its reconstruction gives the clearest first 20 components"
limits = f"{scope}; against each material's best rival"
gain, measured = sum(gains) / 3, bool(data_dir)
run.claim("A Fig. 4", claim, gain, "dB", limits, "a plot", least=1, measured=measured)
claim = "It removes noise from the record"
share, theirs = sum(removed) / 3, "inferred from Fig. 4"
run.claim("A §4.4", claim, share, "%", scope, theirs, least=10, digits=0)
run.finish()

# %% [markdown]
# ## Departures
#
# - The paper has no noise-free record, and so measures no error.
# - The noise is below the camera's 25 mK because `prepare` has already averaged the late frames.
#
# ## Recap
#
# - Noise is spread over all components, and the signal over a few. So truncated PCA is a strong denoiser.
# - An autoencoder that is tuned for clear images does not rebuild curves faithfully, least of all over the defects.
# - A non-linear decoder fills the late components with copies of the early ones. Only the error against a noise-free
#   record shows whether noise was removed.
#
# ## Exercises
#
# **Try this.** Set `noise_k = 0.25`. That is 384 new fits, or about half an hour on two cores. Look at the errors
# against the noise-free record: which methods now lie left of the dotted line? The start page will list your verdict
# apart from ours.
#
# **Exercise 1.** What share of white noise survives when $r$ of the 128 components are kept? Guess the formula, and
# check it by projecting pure noise on the first columns of `V`.

# %% jupyter={"outputs_hidden": true, "source_hidden": true} tags=["solution", "hide-cell"]
# Solution 1
white = np.random.default_rng(0).normal(size=(5000, len(V)))
for r in (5, 20, 80):
    left = (white @ V[:, :r] @ V[:, :r].T).std()
    print(f"r = {r}: {left:.2f} of the RMS is left; √(r/128) = {(r / 128) ** 0.5:.2f}")

# %% [markdown]
# **Exercise 2.** Let one number $z$ describe each of 1,000 pixels. Decode it into a curve in two ways: linearly, as
# $z\,e^{-t}$, and not linearly, as $e^{-zt}$. How many singular values of each record exceed a millionth of its
# largest?

# %% jupyter={"outputs_hidden": true, "source_hidden": true} tags=["solution", "hide-cell"]
# Solution 2
z, t = np.linspace(0.2, 5, 1000)[:, None], np.linspace(0, 3, 128)
for name, record in {"linear": z * np.exp(-t), "not linear": np.exp(-z * t)}.items():
    print(f"{name}: {np.linalg.matrix_rank(record, rtol=1e-6)}")
say("Both records hold one number a pixel, but the second has many clean components.")

# %% [markdown]
# **Next,** [notebook 06](06_masking_ablation.ipynb) takes the Masked-CAAE apart.
