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
# # 21 · Did every method get a fair chance?
#
# *Paper A, §3.2.*
#
# The comparisons of [notebook 03](03_signal_enhancement.ipynb) rest on two choices of ours: the settings that the paper
# leaves unstated, and how long each [autoencoder](../docs/glossary.md#autoencoder) trains. A poor choice could make any
# method lose. Here we search for the settings, and then test whether longer training would change the outcome.
#
# @@SHORT

# %% tags=["parameters"]
profile = "laptop"
recompute = False
out = "output"
shown_condition = "matched PVC"  # whose winning settings are listed

# %%
from dataclasses import replace

import matplotlib.pyplot as plt
import numpy as np
import optuna
import pandas as pd
import seaborn as sns

import thermolib
from thermolib import metrics, plotting
from thermolib.benchmark import at_papers_rate, brief, prepared, tiny_panel, training_curves, true_error_mk, tuned
from thermolib.enhance import Autoencoder
from thermolib.plotting import COLOURS
from thermolib.simulation import DESIGNS
from thermolib.store import Job, experiment

run = thermolib.start("21_settings_and_training", profile, recompute, out)
starts = run.profile.compared

# %% [markdown]
# ## Searching for settings
#
# The paper tunes its architecture by Bayesian optimisation, which proposes each new trial from the results so far. It
# does not give the mask ratio, the patch length, the noise or $\alpha$. A verdict must not rest on our guesses for
# those, so we search them, and give every rival as many trials. The paper's model keeps the architecture that it
# states. Only our own variant may change that too.
#
# A pair below is a range, and a list holds choices. `residual` adds the tokens back after self-attention, `window` is
# the share of the record that PPT uses, and `constraint` weighs C-AET's penalty.

# %%
SHARED = {"scaling": ["pixel", "curve", "frame"], "learning_rate": (1e-4, 1e-2), "noise": (0.001, 0.5)}
UNSTATED = {"mask_ratio": (0.02, 0.6), "patch": [2, 4, 8, 16], "distillation": (0.003, 10), "mlp_layers": [1, 2, 3]}
STATED = {"layers": [2, 3, 4], "kernel": [3, 5], "heads": [2, 4], "residual": [False, True]}
OPTIONS = {
    "TSR": {"degree": list(range(3, 11))},
    "PCA": {"scaling": SHARED["scaling"]},
    "PPT": {"window": (0.05, 1)},
    "DAT": SHARED,
    "1D-DCAE-AIRT": SHARED,
    "C-AET": SHARED | {"constraint": (1e-4, 1)},
    "Masked-CAAE": SHARED | UNSTATED | {"mask_ratio": (0.07, 0.6)},  # it must hide at least one patch
    "Masked-CAAE (ours)": SHARED | UNSTATED | STATED,
}

# %% [markdown]
# `scaling` is how the curves are centred: by Eq. 1 alone (`pixel`), less the mean curve too (`curve`), or with every
# frame given the same variance as well (`frame`). `distillation` is $\alpha$.
#
# A trial's merit is the signal-to-noise ratio ([SNR](../docs/glossary.md#snr)) of its best image, as notebook 01
# defines it. For notebook 05 we run a second search, whose goal is a rebuilt record close to the noise-free one.


# %%
def merit(method, panel, goal):
    cooling, labels, _ = prepared(panel)
    if goal == "denoising":
        return -true_error_mk(method.fit(cooling).denoise(cooling), panel)["error_mk"]
    return float(metrics.score(method.fit_transform(cooling), labels).snr_db.mean(axis=1).max())


def propose(trial, name, choices):
    if isinstance(choices, list):
        return trial.suggest_categorical(name, choices)
    return float(f"{trial.suggest_float(name, *choices, log=True):.2g}")


# %% [markdown]
# The trials train for a quarter of the steps, on one small panel. The best three then train in full on a second
# panel, and the best of those wins. Neither panel is used in any comparison.


# %%
@experiment(probe={"start": brief, "panels": lambda panels: [tiny_panel(each) for each in panels], "trials": 2})
def search(start, options, panels, trials, goal="snr"):
    optuna.logging.set_verbosity(optuna.logging.ERROR)
    study = optuna.create_study(direction="maximize", sampler=optuna.samplers.TPESampler(n_startup_trials=8, seed=0))
    study.enqueue_trial({name: getattr(start, name) for name in options})
    short = replace(start, steps=max(2, start.steps // 4)) if isinstance(start, Autoencoder) else start
    tried = []
    for _ in range(trials):
        trial = study.ask()
        settings = {name: propose(trial, name, choices) for name, choices in options.items()}
        tried.append({"settings": settings, "merit": merit(replace(short, **settings), panels[0], goal)})
        study.tell(trial, tried[-1]["merit"])
    ranked = {str(each["settings"]): each["settings"] for each in sorted(tried, key=lambda each: -each["merit"])}
    finalists = list(ranked.values())[:3]
    finals = [merit(replace(start, **settings), panels[1], goal) for settings in finalists]
    return {"trials": [each["merit"] for each in tried], "best": finalists[np.argmax(finals)], "merit": max(finals)}


# %% [markdown]
# We search each material twice: under our uneven lamp, and on the *matched* panels, whose raw frames are as clear as
# the paper's (notebook 03). That takes about an hour, so each search goes to the store as a `Job`. The store first
# repeats the search at the tiny size that `@experiment` names. If that still gives the same numbers, it loads the
# stored result. If you have changed a setting, or code that alters the numbers, it computes a new one.

# %%
jobs, trials = {}, run.size(smoke=2, laptop=30, paper=100)
for material in DESIGNS:
    for condition in (f"matched {material}", material):
        panels = run.profile.search_panels(material, matched=condition != material)
        for name, options in OPTIONS.items():
            jobs[condition, name] = Job(search, start=starts[name], options=options, panels=panels, trials=trials)

# %%
panels = run.profile.search_panels("PVC", matched=True)
for name in ("DAT", "1D-DCAE-AIRT", "C-AET", "Masked-CAAE (ours)"):
    options = OPTIONS[name] | ({"pixels": [1000, None]} if "ours" in name else {})
    jobs["denoising", name] = Job(
        search, start=starts[name], options=options, panels=panels, trials=trials, goal="denoising"
    )
searches = dict(zip(jobs, run.store.map(jobs.values()), strict=True))


# %% jupyter={"source_hidden": true} tags=["hide-input"]
@experiment(probe={})
def winners(cases, searches):
    found = {}
    for (condition, name), result in zip(cases, searches, strict=True):
        found.setdefault(condition, {})[name] = result["best"]
    return found


# The other notebooks get these settings through `tuned`.
found = run.train({"tuned_settings": Job(winners, cases=list(searches), searches=list(searches.values()))})

# %% jupyter={"source_hidden": true} tags=["hide-input"]
figure, grid = plt.subplots(2, 3, sharex=True, figsize=(plotting.WIDTH, 5))
for axes, condition in zip(grid.T.flat, dict.fromkeys(condition for condition, _ in jobs), strict=False):
    for name in OPTIONS:
        best = np.maximum.accumulate(searches[condition, name]["trials"])
        axes.step(range(1, len(best) + 1), best, where="post", color=COLOURS[name], label=name)
    axes.set(title=condition if "matched" in condition else f"{condition}, uneven lamp")
figure.supxlabel("trial"), figure.supylabel("best SNR so far (dB)")
plotting.legend_beside(grid[0, -1])
run.figure(figure, "a_search", "The progress of each search, on its validation panel.")

# %% [markdown]
# @@SEARCH
#
# Here are the winning settings for one kind of panel. The file `figures/a_settings.csv` has them all.

# %% jupyter={"source_hidden": true} tags=["hide-input"]
settings = pd.DataFrame({case: pd.Series(result["best"], dtype=object) for case, result in searches.items()}).T
run.save_table(settings.rename_axis(["condition", "method"]), "a_settings")
plotting.show_table(settings.loc[shown_condition])

# %% [markdown]
# ## Would longer training help?
#
# We follow each autoencoder through a training four times as long as the one that the tables use, on a
# [validation](../docs/glossary.md#validation-and-test-sets) panel. Beside the SNR of its best image we watch how far
# the record that it rebuilds is from the noise-free one, which is what the training tries to lower.

# %%
cases = {}
for material in DESIGNS:
    panel = run.profile.search_panels(material, matched=True)[1]
    for name, method in tuned(run, f"matched {material}").items():
        if isinstance(method, Autoencoder):
            cases[material, name] = replace(method, steps=4 * method.steps), [panel]
longer = training_curves(run.store, cases)


# %% jupyter={"source_hidden": true} tags=["hide-input"]
def plot_curves(curves, **style):
    figure, grid = plt.subplots(2, 3, sharex=True, sharey="row", figsize=(plotting.WIDTH, 5.2))
    style |= {"x": "step", "hue": "method", "palette": plotting.palette(curves.method)}
    for (top, bottom), (material, rows) in zip(grid.T, curves.groupby("material"), strict=True):
        sns.lineplot(rows, y="snr_db", ax=top, legend=top is grid[0, -1] and rows.method.nunique() > 1, **style)
        sns.lineplot(rows, y="error_mk", ax=bottom, legend=False, **style)
        top.set(title=material, xscale="log", ylabel="SNR of the best image (dB)")
        bottom.set(yscale="log", ylabel="error of the rebuilt record (mK)")
    return figure


figure = plot_curves(longer)
plotting.legend_beside(figure.axes[2])
run.figure(figure, "a_convergence", "Long trainings on a validation panel of each material, with the winning settings.")

# %% [markdown]
# @@LONGER
#
# ## The paper's own learning rate
#
# The paper trains at a constant rate of $2 \cdot 10^{-5}$, for a number of steps that it does not give. Its 37 seconds
# on a laptop's graphics card would allow some thousands. To afford many replicates we reach the same place in 1,000
# larger steps. So we must check that the slow way is no better. We give it 24,000 steps, on twelve of the tables'
# panels.

# %%
cases = {}
for material in DESIGNS:
    slow = at_papers_rate(tuned(run, f"matched {material}")["Masked-CAAE"], run.profile)
    cases[material, "Masked-CAAE"] = slow, run.profile.matched(material, run.size(smoke=1, laptop=4, paper=24))
slow_curves = training_curves(run.store, cases)

# %% jupyter={"source_hidden": true} tags=["hide-input"]
caption = "The paper's model at the paper's learning rate: the mean over the panels, and one standard deviation."
run.figure(plot_curves(slow_curves, errorbar="sd"), "a_papers_rate", caption)
run.finish()

# %% [markdown]
# @@SLOW
#
# ## Departures
#
# - The first trial of each search is the library's default. For our variant and C-AET that was itself tuned on panels
#   under the uneven lamp, which gives them a small head start. The paper's model starts from our variant's defaults,
#   with the $\alpha = 1$ of its Algorithm 1.
# - A search sees two small panels, and an autoencoder's SNR scatters by several decibels from fit to fit. So a winner
#   is a good setting, and need not be the best.
#
# **Try this.** Set `shown_condition = "denoising"`. Those searches aimed at a faithful record: see what became of the
# mask ratio.
#
# **Next,** [notebook 04](04_segmentation.ipynb) asks whether the images help a network to outline the defects.
