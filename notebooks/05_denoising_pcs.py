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
# The paper rebuilds the record with each autoencoder, takes principal components of the result, and reads cleaner
# components as better denoising. We repeat that. But the simulator knows the noise-free record, so we can also
# measure the error itself.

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
from thermolib import metrics, plotting
from thermolib.benchmark.paper_a import prepared, thumbnail, with_seed
from thermolib.benchmark.tables import per_seed
from thermolib.companion.claims import verdict
from thermolib.enhance.pca import PCA
from thermolib.plotting import COLOURS, mean_and_spread, say
from thermolib.recording.preprocessing import average_groups
from thermolib.store import Job

run = thermolib.start("05_denoising_pcs", profile, recompute, out)
OURS = "Masked-CAAE"
methods = {"Raw": None} | {name: run.profile.methods[name] for name in ("DAT", "1D-DCAE-AIRT", "C-AET", OURS)}

# %%
COMPONENTS = 20
SHOWN = (2, 10, 20)


def true_error_mk(rebuilt, clean, cooling, labels):
    """RMS distance from the noise-free record in mK, over all pixels and over the defects.

    Each pixel's mean over time is left out, since Eq. 1 keeps it from every method.
    """
    error = 1000 * (rebuilt - average_groups(clean, cooling.groups, clean[0]))
    error -= error.mean(axis=0)
    return {"error_mk": float(error.std()), "defect_error_mk": float(error[:, labels > 0].std())}


def denoise(method, panel):
    """Scores of the first 20 components, pictures of three, and the true error. None leaves the record as it is."""
    cooling, labels, _ = prepared(panel)
    rebuilt = cooling.rise if method is None else replace(method).fit(cooling).denoise(cooling)
    components = PCA(COMPONENTS, "curve").fit_transform(replace(cooling, rise=rebuilt))
    contrast, snr_db = (scores.mean(axis=1).tolist() for scores in metrics.score(components, labels))
    clean = panel.specimen().clean
    errors = {} if clean is None else true_error_mk(rebuilt, clean, cooling, labels)
    shown = np.stack([thumbnail(components[number - 1]) for number in SHOWN])
    return {"contrast": contrast, "snr_db": snr_db, "shown": shown, **errors}


def best_rank(panel):
    """The number of components at which truncated PCA comes closest to a simulated panel's clean record."""
    cooling, labels, _ = prepared(panel)
    clean = panel.specimen().clean
    assert clean is not None
    rebuilt = (PCA(rank, "curve").fit(cooling).denoise(cooling) for rank in range(1, 33))
    return {"rank": 1 + int(np.argmin([true_error_mk(r, clean, cooling, labels)["error_mk"] for r in rebuilt]))}


# %%
def rebuild(methods, plates):
    cases = [(name, seed) for name in methods for seed in range(len(plates))]
    jobs = (
        Job(denoise, method=methods[name] and with_seed(methods[name], seed), panel=plates[seed])
        for name, seed in cases
    )
    return dict(zip(cases, run.store.map(jobs), strict=True))


results = rebuild(methods, run.profile.pvc_panels(data_dir))

# %% [markdown]
# ## Table 7: components 2, 10 and 20

# %%
shown = {f"{name}|{k}": results[name, 0]["shown"][k] for k in range(len(SHOWN)) for name in methods}
run.figure(plotting.thumbnails(shown, len(methods), rows=[f"component {n}" for n in SHOWN]), "a_table7_components")
run.illustration("A Table 7", "Components 2, 10 and 20 of each autoencoder's reconstruction")

# %% [markdown]
# In the raw record the late components are camera noise. After an autoencoder they show holes again, and rings that
# follow the lamp's contours. Nothing in the plate has such rings.
#
# ## Fig. 4: the first twenty components

# %%
components = pd.concat(
    pd.DataFrame({key: result[key] for key in ("contrast", "snr_db")}).assign(
        method=name, seed=seed, component=range(1, 21)
    )
    for (name, seed), result in results.items()
).reset_index()
figure, row = plt.subplots(1, 2)
for axes, (column, label) in zip(row, {"contrast": "contrast", "snr_db": "SNR (dB)"}.items(), strict=True):
    sns.lineplot(
        components,
        x="component",
        y=column,
        hue="method",
        palette=COLOURS,
        errorbar="sd",
        ax=axes,
        legend=axes is row[1],
    )
    axes.set(ylabel=label, xticks=[1, 5, 10, 15, 20])
sns.move_legend(row[1], "center left", bbox_to_anchor=(1, 0.5), title=None)
run.figure(figure, "a_fig4_components")

snr, contrast = per_seed(components), per_seed(components, "contrast")
table = pd.DataFrame(
    {"mean SNR (dB)": snr.apply(mean_and_spread), "mean contrast": contrast.apply(mean_and_spread, digits=3)}
)
run.table(table, "a_fig4_components")
rival = snr.drop(columns=OURS).mean().idxmax()
ours = f"{mean_and_spread(snr[OURS])} dB, against {mean_and_spread(snr[rival])} dB for {rival}"
claim = "Its reconstruction gives the clearest first 20 components"
run.claim("A Fig. 4", claim, "the highest curve", ours, verdict(snr[OURS] - snr[rival]), bool(data_dir))

# %% [markdown]
# ## The true error
#
# A clear twentieth component is not proof of denoising. A decoder bends a few latent numbers into a curve, and the
# bends alone make many components, each another function of the same few numbers. Its mistakes, which are largest at
# the rare defect pixels, show up as "defect signal" too.
#
# So we compare each rebuilt record with the noise-free one. The baselines are to do nothing ("Raw"), and to keep the
# first few principal components, with their number chosen on a validation panel. This part needs the simulator,
# whatever `data_dir` is.

# %%
rank = run.store.get(Job(best_rank, panel=run.profile.search_panels[-1]))["rank"]
rebuilt = rebuild(methods | {"PCA": PCA(rank)}, run.profile.panels("PVC"))
errors = pd.DataFrame(
    {"method": name, "seed": seed, "all pixels": result["error_mk"], "defect pixels": result["defect_error_mk"]}
    for (name, seed), result in rebuilt.items()
)
figure, row = plt.subplots(1, 2, sharex=True, sharey=True, figsize=(plotting.WIDTH, 2.6))
for axes, where in zip(row, ["all pixels", "defect pixels"], strict=True):
    sns.stripplot(
        errors, y="method", x=where, hue="method", palette=COLOURS, log_scale=True, jitter=False, size=7, ax=axes
    )
    axes.axvline(errors[errors.method == "Raw"][where].mean(), color="0.6", ls=":")
    axes.set(title=where, xlabel="RMS error (mK); dotted: the noise itself", ylabel="")
run.figure(figure, "a_true_error")
run.table(
    errors.drop(columns="seed").groupby("method", sort=False).agg(mean_and_spread).add_suffix(" (mK)"), "a_true_error"
)

error = per_seed(errors, "all pixels")
ours = (
    f"error {error[OURS].mean():.0f} mK; the noise is {error.Raw.mean():.0f} mK, and {rank} "
    f"PCA components leave {error.PCA.mean():.0f} mK"
)
say(f"For the masked autoencoder: {ours}.")
run.claim("A §4.4", "It denoises the record", "inferred from Fig. 4", ours, verdict(error.Raw - error[OURS]))

# %% [markdown]
# Every autoencoder leaves the record further from the truth than it found it, most of all over the defects. Truncated
# PCA is the only denoiser here.
#
# ## Verdict

# %%
run.finish()

# %% [markdown]
# ## Departures
#
# - The autoencoders keep the settings that were searched for SNR. DAT and 1D-DCAE-AIRT are then barely trained, and
#   rebuild badly. Trained for rebuilding, all four would come closer to the record.
# - The noise is below the camera's 25 mK because `prepare` has already averaged the late frames.
#
# **Try this.** Give the last comparison `run.profile.panels("PVC", noise_k=0.5)`. Does the network help once the
# noise is larger than its own error?
