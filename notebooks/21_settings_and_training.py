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
# **Longer training seldom raises an autoencoder's signal-to-noise ratio ([SNR](../docs/glossary.md#snr)),** and the
# paper's own slow learning rate ends where our fast one does. But the SNR often peaks on the way, so a lucky moment to
# stop is worth several decibels. The settings matter as much, by 5 to 10 dB. All panels here are simulated.
#
# **You will learn**
#
# - how to tune every method with the same effort, on panels that are never scored;
# - how to check that a training is long enough;
# - why the score that wins a search is too good to report.

# %% tags=["parameters"]
profile = "laptop"
recompute = False
out = "output"
shown_condition = "matched PVC"  # whose winning settings are listed

# %%
from dataclasses import replace
from functools import partial

import matplotlib.pyplot as plt
import numpy as np
import optuna
import pandas as pd
import seaborn as sns

import thermolib
from thermolib import metrics, plotting
from thermolib.benchmark import (
    at_papers_rate,
    brief,
    prepared,
    tiny_panel,
    training_curves,
    true_error_mk,
    tuned,
)
from thermolib.enhance import Autoencoder
from thermolib.plotting import COLOURS, say
from thermolib.simulation import DESIGNS
from thermolib.store import Job, experiment

run = thermolib.start("21_settings_and_training", profile, recompute, out)
starts = run.profile.compared  # every method, with its settings before the search

# %% [markdown]
# ## Searching for settings
#
# A search runs **trials**: it picks settings, fits the method, and scores the result. The paper tunes its architecture
# by Bayesian optimisation, which proposes each new trial from the results so far. But it does not say how it masks the
# curves, or how it weighs its two losses. A verdict must not rest on our guesses for those, so we search them, and give
# every rival as many trials. The methods are those of notebooks 01 and 02, and these are their settings.
#
# | Setting | What it is |
# |---|---|
# | `scaling` | How the curves are centred first: see below |
# | `learning_rate`, `noise` | The optimiser's highest step size, and the noise that is added to the input |
# | `mask_ratio`, `patch` | The share of a curve that is hidden, and the length of each hidden piece |
# | `distillation` | The weight $\alpha$ of the [pull towards PCA](../docs/glossary.md#distillation) |
# | `layers`, `kernel` | The number of convolutions in the CNN head, and their length |
# | `heads`, `residual` | The heads of the self-attention, and whether its input is added to its output |
# | `mlp_layers` | The number of dense layers that lead to the latent vector |
# | `degree` | The degree of [TSR](../docs/glossary.md#tsr)'s polynomial |
# | `window` | The share of the record that [PPT](../docs/glossary.md#ppt) uses |
# | `constraint` | The weight of C-AET's penalty on correlated latents |
#
# In the code a pair is a range, and a list holds choices. The paper's model, "Masked-CAAE", keeps the architecture that
# the paper states, so only its `UNSTATED` settings are searched beside the `SHARED` ones. Our own variant may change
# the `STATED` ones too.

# %%
SHARED = {
    "scaling": ["pixel", "curve", "frame"],
    "learning_rate": (1e-4, 1e-2),
    "noise": (0.001, 0.5),
}
UNSTATED = {
    "mask_ratio": (0.02, 0.6),
    "patch": [2, 4, 8, 16],
    "distillation": (0.003, 10),
    "mlp_layers": [1, 2, 3],
}
STATED = {
    "layers": [2, 3, 4],
    "kernel": [3, 5],
    "heads": [2, 4],
    "residual": [False, True],
}
OPTIONS = {
    "TSR": {"degree": list(range(3, 11))},
    "PCA": {"scaling": SHARED["scaling"]},
    "PPT": {"window": (0.05, 1)},
    "DAT": SHARED,
    "1D-DCAE-AIRT": SHARED,
    "C-AET": SHARED | {"constraint": (1e-4, 1)},
    # The paper's model must hide at least one patch.
    "Masked-CAAE": SHARED | UNSTATED | {"mask_ratio": (0.07, 0.6)},
    "Masked-CAAE (ours)": SHARED | UNSTATED | STATED,
}

# %% [markdown]
# With the scaling `pixel`, each curve loses its own mean over time, as in the paper's Eq. 1. With `curve` the mean
# curve is subtracted too, and with `frame` every frame is also given the same variance.
#
# A trial's **merit** is the SNR of its best image, as notebook 01 defines it. For notebook 05 we run a second search,
# for denoising. Its merit is how near the rebuilt record comes to the noise-free one, in millikelvin (mK).


# %%
def best_snr(images, labels):
    return float(metrics.score(images, labels).snr_db.mean(axis=1).max())


def merit(method, panel, goal):
    cooling, labels, _ = prepared(panel)
    if goal == "denoising":
        return -true_error_mk(method.fit(cooling).denoise(cooling), panel)["error_mk"]
    return best_snr(method.fit_transform(cooling), labels)


def propose(trial, name, choices):
    if isinstance(choices, list):
        return trial.suggest_categorical(name, choices)
    return float(f"{trial.suggest_float(name, *choices, log=True):.2g}")


# %% [markdown]
# The library Optuna proposes the trials: first our starting settings, then random ones up to the eighth, and from there
# on ones that resemble the best so far. The trials train for a quarter of the steps, on one small panel. The best three
# then train in full on a second panel, and the best of those wins. These two are
# [validation](../docs/glossary.md#validation-and-test-sets) panels: neither is used in any comparison.


# %%
@experiment(
    probe={
        "start": brief,
        "panels": lambda panels: [tiny_panel(each) for each in panels],
        "trials": 2,
    }
)
def search(start, options, panels, trials, goal="snr"):
    optuna.logging.set_verbosity(optuna.logging.ERROR)
    sampler = optuna.samplers.TPESampler(n_startup_trials=8, seed=0)
    study = optuna.create_study(direction="maximize", sampler=sampler)
    study.enqueue_trial({name: getattr(start, name) for name in options})
    short = start
    if isinstance(start, Autoencoder):
        short = replace(start, steps=max(2, start.steps // 4))
    tried = []
    for _ in range(trials):
        trial = study.ask()
        settings = {name: propose(trial, name, options[name]) for name in options}
        score = merit(replace(short, **settings), panels[0], goal)
        tried.append({"settings": settings, "merit": score})
        study.tell(trial, tried[-1]["merit"])
    best_first = sorted(tried, key=lambda each: -each["merit"])
    ranked = {
        str(each["settings"]): each["settings"] for each in best_first
    }  # no repeats
    finalists = list(ranked.values())[:3]
    finals = [merit(replace(start, **each), panels[1], goal) for each in finalists]
    return {
        "trials": [each["merit"] for each in tried],
        "best": finalists[np.argmax(finals)],
        "merit": max(finals),
    }


# %% [markdown]
# We search each material twice: under our uneven lamp, and on the *matched* panels, whose raw frames are as clear as
# the paper's (notebook 03). That takes about an hour, so each search goes to the store as a `Job`. The store first
# repeats the search at the tiny size that `@experiment` names. If that still gives the same numbers, it loads the
# stored result. If you have changed a setting, or code that alters the numbers, it computes a new one.

# %%
jobs, job = {}, partial(Job, search, trials=run.size(smoke=2, laptop=30, paper=100))
for material in DESIGNS:
    for condition in (f"matched {material}", material):
        panels = run.profile.search_panels(material, matched=condition != material)
        for name, options in OPTIONS.items():
            jobs[condition, name] = job(
                start=starts[name], options=options, panels=panels
            )

# %% [markdown]
# The searches for denoising are on PVC alone. There our variant may also train on all pixels, and not only on 1,000.

# %%
panels = run.profile.search_panels("PVC", matched=True)
for name in ("DAT", "1D-DCAE-AIRT", "C-AET", "Masked-CAAE (ours)"):
    options = OPTIONS[name] | ({"pixels": [1000, None]} if "ours" in name else {})
    common = {"panels": panels, "goal": "denoising"}
    jobs["denoising", name] = job(start=starts[name], options=options, **common)
searches = dict(zip(jobs, run.store.map(jobs.values()), strict=True))


# %% jupyter={"source_hidden": true} tags=["hide-input"]
@experiment(probe={})
def winners(cases, searches):
    found = {}
    for (condition, name), result in zip(cases, searches, strict=True):
        found.setdefault(condition, {})[name] = result["best"]
    return found


# The other notebooks get these settings through `tuned`.
job = Job(winners, cases=list(searches), searches=list(searches.values()))
found = run.train({"tuned_settings": job})

# %% jupyter={"source_hidden": true} tags=["hide-input"]
figure, grid = plt.subplots(2, 3, sharex=True, figsize=(plotting.WIDTH, 5))
conditions = dict.fromkeys(condition for condition, _ in jobs)
for axes, condition in zip(grid.T.flat, conditions, strict=False):
    for name in OPTIONS:
        best = np.maximum.accumulate(searches[condition, name]["trials"])
        numbers = range(1, len(best) + 1)
        axes.step(numbers, best, where="post", color=COLOURS[name], label=name)
    axes.set(title=condition if "matched" in condition else f"{condition}, uneven lamp")
figure.supxlabel("trial"), figure.supylabel("best SNR so far (dB)")
plotting.legend_beside(grid[0, -1])
run.figure(figure, "a_search", "The progress of each search, on its validation panel.")

# %% [markdown]
# Most searches have levelled off by the twentieth trial. On the matched panels the paper's model gains 5 to 10 dB from
# its first trial to its best, so what the paper leaves unstated matters.
#
# Here are the winning settings for one kind of panel. A blank means that the setting was not searched for that method.
# The file `figures/a_settings.csv` has them all.

# %% jupyter={"source_hidden": true} tags=["hide-input"]
settings = {case: pd.Series(searches[case]["best"], dtype=object) for case in searches}
settings = pd.DataFrame(settings).T
run.save_table(settings.rename_axis(["condition", "method"]), "a_settings")
plotting.show_table(settings.loc[shown_condition])

# %% [markdown]
# ## Has each model converged?
#
# A short training could be unfair to any of them. So we follow each one's SNR, and its error in rebuilding the
# record, through a training four times as long as the one behind notebook 03's scores. A training has **converged**
# when more steps no longer lower its error.

# %%
cases, learned = {}, [name for name in starts if isinstance(starts[name], Autoencoder)]
for material in DESIGNS:
    methods = tuned(run, f"matched {material}")
    panel = run.profile.search_panels(material, matched=True)[1]
    for name in learned:
        longer = replace(methods[name], steps=4 * methods[name].steps)
        cases[material, name] = longer, [panel]
curves = training_curves(run.store, cases)


# %% jupyter={"source_hidden": true} tags=["hide-input"]
def plot_curves(curves, **style):
    figure, grid = plt.subplots(
        2, 3, sharex=True, sharey="row", figsize=(plotting.WIDTH, 5.2)
    )
    style |= {"x": "step", "hue": "method", "palette": plotting.palette(curves.method)}
    for material, (top, bottom) in zip(DESIGNS, grid.T, strict=True):
        rows = curves[curves.material == material]
        sns.lineplot(rows, y="snr_db", ax=top, legend=top is grid[0, -1], **style)
        sns.lineplot(rows, y="error_mk", ax=bottom, legend=False, **style)
        top.set(title=f"matched {material}", xscale="log", ylabel="")
        bottom.set(yscale="log", ylabel="")
    grid[0, 0].set_ylabel("SNR of the best image (dB)")
    grid[1, 0].set_ylabel("error of the rebuilt record (mK)")
    plotting.legend_beside(grid[0, -1])
    return figure


caption = (
    "Long trainings on a validation panel of each material, with the winning settings."
)
run.figure(plot_curves(curves), "a_convergence", caption)

# %% jupyter={"source_hidden": true} tags=["hide-input"]
tabled = {(m, name): searches[f"matched {m}", name]["merit"] for m, name in cases}
at_the_end = curves.groupby(["material", "method"]).snr_db.last()
lengths = pd.DataFrame({"as in the tables": tabled, "long": dict(at_the_end)})
table = lengths.unstack(0).swaplevel(axis=1).sort_index(axis=1).loc[learned].round(1)
run.table(table.rename_axis("SNR (dB) after training"), "a_convergence")

# %% [markdown]
# **The error converges, and the SNR does not follow it.** Every model learns to rebuild the record, and most have
# levelled off by the end. The SNR wanders by several decibels all the way. Nothing in the loss asks for a flat
# background, so whether one of the 32 latents has one is partly luck.
#
# Twelve of the fifteen long trainings end with a lower SNR, and some over 10 dB lower. Part of that is luck. The column
# "as in the tables" is for the usual length of training, and holds the score that won the search. The best of several
# noisy scores is too high, and a second fit seldom repeats it. So one fit says little, and each comparison needs its
# spread over [seeds](../docs/glossary.md#seed).
#
# ## The paper's own learning rate
#
# The paper trains at a constant rate of $2 \cdot 10^{-5}$, for a number of steps that it does not give. To afford many
# replicates, our tables take 1,000 larger steps. So we must check that the slow way is no better. We give it 24,000
# steps, on the first four of notebook 03's panels of each material.

# %%
cases = {}
for material in DESIGNS:
    model = tuned(run, f"matched {material}")["Masked-CAAE"]
    panels = run.profile.matched(material, run.profile.slow_panels)
    cases[material, "Masked-CAAE"] = at_papers_rate(model, run.profile), panels
slow_curves = training_curves(run.store, cases)

# %% jupyter={"source_hidden": true} tags=["hide-input"]
caption = "The paper's model at the paper's learning rate. Each line is one panel."
figure = plot_curves(slow_curves, units="seed", estimator=None, lw=1)
run.figure(figure, "a_papers_rate", caption)
run.finish()

# %% [markdown]
# For the first 500 steps the model learns next to nothing, and the SNR is that of an untrained encoder. The error is
# still falling at the end. The SNR is not rising any more: it has levelled off on CFRP, and on PLA it has no trend. On
# PVC it peaks after a few thousand steps, on every panel, and then falls again. [Notebook
# 03](03_signal_enhancement.ipynb) sets both the end and that peak beside the other methods.
#
# ## Departures
#
# - The first trial of each search is the library's default. For our variant and C-AET that was itself tuned on panels
#   under the uneven lamp, which gives them a small head start. The paper's model starts from our variant's defaults,
#   with the $\alpha = 1$ of its Algorithm 1.
# - A search sees two small panels, and an autoencoder's SNR scatters by several decibels from fit to fit. So a winner
#   is a good setting, and need not be the best.
#
# ## Recap
#
# - Every method gets the same number of trials, on panels that no comparison uses.
# - The settings that the paper leaves unstated move its model's SNR by 5 to 10 dB, so they must be searched.
# - Longer training rebuilds the record better, but seldom raises the SNR, which the loss never asked for.
#
# ## Exercises
#
# **Try this.** Set `shown_condition = "denoising"`. Those searches aimed at a faithful record: see what became of the
# mask ratio.
#
# **Exercise 1.** How much does winning flatter a score? Suppose that all settings are equally good, and that a fit's
# SNR scatters by 3 dB. Simulate the best of 3 finalists and the best of 30 trials, many times over. How far above the
# truth are they on average?

# %% jupyter={"outputs_hidden": true, "source_hidden": true} tags=["solution", "hide-cell"]
# Solution 1
luck = np.random.default_rng(0).normal(0, 3, size=(10_000, 30))
for count in (3, 30):
    excess = luck[:, :count].max(axis=1).mean()
    print(f"The best of {count} is {excess:.1f} dB too high.")
say("So a search's curve rises by luck too, and the winner is scored on fresh panels.")

# %% [markdown]
# **Exercise 2.** Would eight trials have been enough? `searches[condition, name]["trials"]` lists each trial's merit.
# For each autoencoder on the three matched materials, find how much the best of all trials gains over the best of the
# first eight.

# %% jupyter={"outputs_hidden": true, "source_hidden": true} tags=["solution", "hide-cell"]
# Solution 2
for name in learned:
    merits = [searches[f"matched {each}", name]["trials"] for each in DESIGNS]
    gain = np.mean([max(trials) - max(trials[:8]) for trials in merits])
    print(f"{name}: {gain:.1f} dB")

# %% [markdown]
# **Next,** [notebook 04](04_segmentation.ipynb) asks whether the images help a network to outline the defects.
