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
# **The masked autoencoder does remove noise, if it is tuned for that:** about half of it. But the older autoencoders
# remove more, and five principal components more still. And the paper's test cannot tell a good denoiser from a bad
# one.

# %% tags=["parameters"]
profile = "laptop"
recompute = False
out = "output"
data_dir: str | None = None  # the IRT-PVC download, to use in place of the simulated plates
noise_k = 0.025  # the simulated camera's noise, in kelvin

# %%
from dataclasses import replace

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
import seaborn as sns

import thermolib
from thermolib import metrics, plotting
from thermolib.benchmark import brief, lead, per_seed, prepared, thumbnail, tiny_panel, true_error_mk, tuned, with_seed
from thermolib.enhance import PCA
from thermolib.plotting import mean_and_spread
from thermolib.simulation import Panel
from thermolib.store import Job, experiment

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
by_rank = pd.Series({r: true_error_mk(truncated(r), panel)["error_mk"] for r in range(1, 33)})
rank = int(by_rank.idxmin())

# %% jupyter={"source_hidden": true} tags=["hide-input"]
figure, axes = plt.subplots(figsize=(plotting.WIDTH, 2.6))
axes.plot(by_rank, "o-", color=plotting.COLOURS["PCA"], ms=4, label="truncated PCA")
axes.axhline(noise := true_error_mk(cooling.rise, panel)["error_mk"], color="0.6", ls=":", label="the noise itself")
axes.set(xlabel="components kept, r", ylabel="RMS error (mK)", ylim=(0, 2 * noise))
plotting.legend_beside(axes)
run.figure(figure, "a_truncated_pca", "Too few components lose the signal, and too many let the noise back in.")

# %% [markdown]
# That is the baseline to beat.
#
# ## The experiment
#
# Each method rebuilds the record. We then score the first 20 principal components of the result, as the paper does,
# and measure the true error where the truth is known.

# %%
SHOWN = (2, 10, 20)


def of_full_rank(method):
    """For the store's probe. The later components of a truncated record are mere round-off."""
    return PCA() if isinstance(method, PCA) else brief(method)


@experiment(probe={"method": of_full_rank, "panel": tiny_panel}, rough={"shown": 0.03, "snr_db": 0.01})
def denoise(method, panel):
    cooling, labels, _ = prepared(panel)
    rebuilt = cooling.rise if method is None else replace(method).fit(cooling).denoise(cooling)
    components = PCA(20).fit_transform(replace(cooling, rise=rebuilt))
    scores = metrics.score(components, labels)._asdict() | {"auc": metrics.defect_auc(components, labels)}
    result = {name: values.mean(axis=1).tolist() for name, values in scores.items()}
    result["shown"] = np.stack([thumbnail(components[number - 1]) for number in SHOWN])
    return result | (true_error_mk(rebuilt, panel) if isinstance(panel, Panel) else {})


# %% [markdown]
# Settings that make a clear [latent image](../docs/glossary.md#latent-image) need not make a faithful curve. So each
# autoencoder enters twice: tuned for the [SNR](../docs/glossary.md#snr) of its images, and tuned for rebuilding (both
# in notebook 02). "Raw" leaves the record as it is.

# %%
methods = {("Raw", "nothing"): None, ("PCA", "rebuilding"): PCA(rank)}
for goal, condition in (("SNR", "matched PVC"), ("rebuilding", "denoising")):
    methods |= {(name, goal): tuned(run, condition)[name] for name in AUTOENCODERS}


def rebuild(plates):
    jobs = {
        (*case, seed): Job(denoise, method=with_seed(method, seed), panel=plate)
        for case, method in methods.items()
        for seed, plate in enumerate(plates)
    }
    return dict(zip(jobs, run.store.map(jobs.values()), strict=True))


# %% [markdown]
# ## The true error
#
# This part needs the simulator, so it uses the matched PVC panels of notebook 03, whatever `data_dir` is.

# %%
simulated = rebuild([replace(panel, noise_k=noise_k) for panel in run.profile.matched("PVC")])

# %% jupyter={"source_hidden": true} tags=["hide-input"]
errors = pd.DataFrame(
    [(*case, result["error_mk"], result["defect_error_mk"]) for case, result in simulated.items()],
    columns=["method", "tuned for", "seed", "all pixels", "defect pixels"],
)
figure, row = plt.subplots(1, 2, sharex=True, sharey=True, figsize=(plotting.WIDTH, 3))
style = {"hue": "tuned for", "palette": {"nothing": "0.5", "SNR": "#de8f05", "rebuilding": "#0173b2"}, "jitter": False}
for axes, where in zip(row, ["all pixels", "defect pixels"], strict=True):
    sns.stripplot(
        errors, y="method", x=where, log_scale=True, size=6, alpha=0.7, ax=axes, legend=axes is row[1], **style
    )
    axes.axvline(errors[errors.method == "Raw"][where].mean(), color="0.6", ls=":")
    axes.set(title=where, xlabel="RMS error (mK)", ylabel="")
    axes.set_xticks(ticks := [5, 10, 20, 50], ticks), axes.minorticks_off()
sns.move_legend(row[1], "center left", bbox_to_anchor=(1, 0.5))
run.figure(figure, "a_true_error", "A dot for each panel. Left of the dotted line, a method has removed noise.")
table = errors.drop(columns="seed").groupby(["tuned for", "method"], sort=False).agg(mean_and_spread)
run.table(table.add_suffix(" (mK)"), "a_true_error")

# %% [markdown]
# Tuned for rebuilding, all four autoencoders remove noise, and DAT nearly as much as truncated PCA. The Masked-CAAE
# removes the least. Its search chose a mask ratio so small that it rounds to no patch at all, since hidden patches
# only make rebuilding harder.
#
# The defects are the hard part, because they are rare and a network sees few of them. There the Masked-CAAE leaves
# the record further from the truth than it found it. With the settings that give the clearest images, it does so on
# average over all pixels too.
#
# ## Table 7 and Fig. 4: the paper's test

# %%
results = rebuild(run.profile.pvc_panels(data_dir))

# %% jupyter={"source_hidden": true} tags=["hide-input"]
cases = [("Raw", "nothing"), *((name, "rebuilding") for name in AUTOENCODERS)]
shown = {f"{name}|{k}": results[name, goal, 0]["shown"][k] for k in range(len(SHOWN)) for name, goal in cases}
figure = plotting.thumbnails(shown, len(cases), rows=[f"component {number}" for number in SHOWN])
run.figure(figure, "a_table7_components", "Three principal components of each rebuilt record, tuned for rebuilding.")
run.illustration("A Table 7", "Components 2, 10 and 20 of each autoencoder's reconstruction")

# %% [markdown]
# In the raw record most late components are camera noise. After any autoencoder they show the holes again, as in the
# paper.

# %% jupyter={"source_hidden": true} tags=["hide-input"]
titles = {"contrast": "contrast", "snr_db": "SNR (dB)", "auc": "AUC"}
components = pd.concat(
    pd.DataFrame({key: result[key] for key in titles}).assign(method=name, goal=goal, seed=seed, component=range(1, 21))
    for (name, goal, seed), result in results.items()
    if name != "PCA"
).reset_index()
figure, grid = plt.subplots(2, 3, sharex=True, sharey="col", figsize=(plotting.WIDTH, 5))
style = {"x": "component", "hue": "method", "palette": plotting.palette(components.method), "errorbar": None}
for row, goal in zip(grid, ("rebuilding", "SNR"), strict=True):
    for axes, (column, label) in zip(row, titles.items(), strict=True):
        sns.lineplot(
            components[components.goal.isin([goal, "nothing"])], y=column, ax=axes, legend=axes is grid[0, -1], **style
        )
        axes.set(ylabel=label, xticks=[1, 5, 10, 15, 20], title=f"tuned for {goal}")
plotting.legend_beside(grid[0, -1])
run.figure(figure, "a_fig4_components", "The scores of the first 20 components, as means over the panels.")

# %% jupyter={"source_hidden": true} tags=["hide-input"]
means = (
    components.groupby(["goal", "method", "seed"], sort=False)[list(titles)].mean().groupby(level=[0, 1], sort=False)
)
table = {
    f"mean {label}": means[key].agg(mean_and_spread, digits=1 if key == "snr_db" else 2)
    for key, label in titles.items()
}
run.table(pd.DataFrame(table).rename_axis(["tuned for", "method"]), "a_fig4_components")

# %% [markdown]
# Every autoencoder lifts the late components far above the raw record's, and apart from DAT tuned for SNR there is
# little to choose between them. But compare this table with the true errors. 1D-DCAE-AIRT, tuned for SNR, nearly
# triples the error and still gains about 10 dB here.
#
# So **a clear twentieth component is no proof of denoising.** A decoder is not linear. From one latent $z$ it can
# make $z$, $z^2$ and $z^3$, and PCA counts each as a new component, although they hold nothing new. Its mistakes,
# which are largest at the defects, show up as defect signal too.
#
# ## Verdict
#
# The claims are about denoising, so they are judged on the models that were tuned for rebuilding. The paper gives no
# numbers for them, so [the protocol](../docs/protocol.md) asks for 1 dB, and for a tenth of the noise.

# %% jupyter={"source_hidden": true} tags=["hide-input"]
snr = per_seed(components[components.goal == "rebuilding"])
rival, scope = snr.drop(columns=MASKED).mean().idxmax(), "PVC; tuned for rebuilding, which switches masking off"
claim, gain = "Its reconstruction gives the clearest first 20 components", snr[MASKED] - snr[rival]
run.claim("A Fig. 4", claim, gain, "dB", f"{scope}; against {rival}", "a plot", least=1, measured=bool(data_dir))

error = per_seed(errors[errors["tuned for"] != "SNR"], "all pixels")
removed = lead(error[MASKED], error.Raw)
run.claim("A §4.4", "It removes noise from the record", removed, "%", scope, "inferred from Fig. 4", least=10)
run.finish()

# %% [markdown]
# ## Departures
#
# - The paper has no noise-free record, and so measures no error.
# - The noise is below the camera's 25 mK because `prepare` has already averaged the late frames.
#
# **Try this.** Set `noise_k = 0.25`. It takes a few minutes. Look at the errors against the noise-free record: which
# methods now lie left of the dotted line? The start page will list your verdict apart from ours.
#
# **Next,** [notebook 06](06_masking_ablation.ipynb) takes the Masked-CAAE apart.
