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
# **Longer training raises no autoencoder's SNR,** so the short trainings are fair to all of them. The settings matter
# more, by 5 to 10 dB. All panels here are simulated.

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

import thermolib
from thermolib import metrics, plotting
from thermolib.benchmark import brief, prepared, tiny_panel, true_error_mk, tuned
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
# Most searches have levelled off by the twentieth trial. On the matched panels the paper's model gains 5 to 10 dB from
# its first trial to its best, so what the paper leaves unstated matters.
#
# Here are the winning settings for one kind of panel. The file `figures/a_settings.csv` has them all.

# %% jupyter={"source_hidden": true} tags=["hide-input"]
settings = pd.DataFrame({case: pd.Series(result["best"], dtype=object) for case, result in searches.items()}).T
run.save_table(settings.rename_axis(["condition", "method"]), "a_settings")
plotting.show_table(settings.loc[shown_condition])

# %% [markdown]
# ## Has each model converged?
#
# A short training could be unfair to any of them. So we follow each one's SNR, and its error in rebuilding the
# record, through a training four times as long as the one that the tables use.


# %%
@experiment(probe={"method": brief, "panel": tiny_panel})
def follow_training(method, panel):
    cooling, labels, _ = prepared(panel)
    method, curve = replace(method), []
    looks = np.geomspace(min(10, method.steps - 1), method.steps - 1, 16).round()

    def watch(step):
        if step in looks:
            snr_db = metrics.score(method.transform(cooling), labels).snr_db.mean(axis=1).max()
            curve.append({"step": step, "snr_db": float(snr_db), **true_error_mk(method.denoise(cooling), panel)})

    method.fit(cooling, watch)
    return {"curve": curve}


# %%
jobs, learned = {}, [name for name in starts if isinstance(starts[name], Autoencoder)]
for material in DESIGNS:
    methods, panel = tuned(run, f"matched {material}"), run.profile.search_panels(material, matched=True)[1]
    longer = {name: replace(methods[name], steps=4 * methods[name].steps) for name in learned}
    jobs |= {(material, name): Job(follow_training, method=longer[name], panel=panel) for name in longer}
curves = {case: pd.DataFrame(result["curve"]) for case, result in zip(jobs, run.store.map(jobs.values()), strict=True)}

# %% jupyter={"source_hidden": true} tags=["hide-input"]
figure, grid = plt.subplots(2, 3, sharex=True, figsize=(plotting.WIDTH, 5.2))
for (material, name), curve in curves.items():
    top, bottom = grid[:, list(DESIGNS).index(material)]
    style = {"color": COLOURS[name]}
    top.semilogx(curve.step, curve.snr_db, label=name, **style)
    bottom.loglog(curve.step, curve.error_mk, **style)
    top.set_title(f"matched {material}"), bottom.set_xlabel("step")
grid[0, 0].set_ylabel("SNR of the best image (dB)"), grid[1, 0].set_ylabel("error of the rebuilt record (mK)")
plotting.legend_beside(grid[0, -1])
run.figure(figure, "a_convergence", "Long trainings on a validation panel of each material, with the winning settings.")

# %% jupyter={"source_hidden": true} tags=["hide-input"]
tabled = {(material, name): searches[f"matched {material}", name]["merit"] for material in DESIGNS for name in learned}
lengths = pd.DataFrame(
    {"as in the tables": tabled, "long": {case: curve.snr_db.iloc[-1] for case, curve in curves.items()}}
)
table = lengths.unstack(0).swaplevel(axis=1).sort_index(axis=1).loc[learned].round(1)
run.table(table.rename_axis("SNR (dB) after training"), "a_convergence")
run.finish()

# %% [markdown]
# **The error converges, and the SNR does not follow it.** Every model learns to rebuild the record, and most have
# levelled off by the end. The SNR wanders by several decibels all the way. Nothing in the loss asks for a flat
# background, so whether one of the 32 latents has one is partly luck.
#
# No model ends the long training with a higher SNR, and some end over 10 dB lower. Part of that is because the first
# column of each pair is the score that won the search, which flatters it. One fit says little, and each comparison
# needs its spread over [seeds](../docs/glossary.md#seed).
#
# This does not test the paper's own small, constant learning rate. [The protocol](../docs/protocol.md#the-model) plans
# twelve trainings at that rate, which have not been run yet.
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
