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
# # 18 · What does the virtual wave buy?
#
# *Paper B, §III C, Figs. 6, 7 and 10, Table I.*
#
# A [virtual wave](../docs/glossary.md#virtual-wave) is computed from the temperature record, so it holds nothing that
# the record does not. Yet in [notebook 09](09_hybrid_vs_end_to_end.ipynb) a [hybrid](../docs/glossary.md#hybrid)
# network, which sees the wave, could beat an [end-to-end](../docs/glossary.md#end-to-end) one, which sees the record.
# When does that happen, and why?
#
# **The wave pays on quiet records, and when training data are few.** A quiet record is one with a high signal-to-noise
# ratio ([SNR](../docs/glossary.md#snr)). From 50 dB up the wave lowers the error by a third to a half, and in heavy
# noise it costs a few percent. On the quietest records most of the gain is plain linear algebra. All data here are
# simulated, and the trainings are on a coarse grid.
#
# **You will learn**
#
# - how to read a learning curve and its generalisation gap;
# - which part of the virtual wave helps a network, and at which noise levels;
# - when the wave is worth computing for your own records.

# %% tags=["parameters"]
profile = "laptop"
recompute = False
out = "output"
noisier_db = 30.0  # Fig. 10 compares the inputs at this SNR with those at 70 dB

# %%
from dataclasses import replace
from itertools import product

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
import seaborn as sns

import thermolib
from thermolib import plotting
from thermolib.benchmark import Recipe, evaluate, examples, fit, lead, reported
from thermolib.plotting import COLOURS, mean_and_spread, say
from thermolib.reconstruct import (
    NETWORKS,
    abel_matrix,
    factorise,
    kernel,
    network_input,
    rescale_time,
    virtual_waves,
)
from thermolib.simulation import SNRS_DB, Sections, add_noise
from thermolib.store import Job, experiment

run = thermolib.start("18_what_the_wave_buys", profile, recompute, out)

# %% [markdown]
# ## Three inputs
#
# The paper's wave comes from [ADMM](../docs/glossary.md#admm), which does two things (notebook 07). It undoes the
# diffusion, which is linear algebra. And it adds what we know about the answer: that its
# [Abel transform](../docs/glossary.md#abel-transform) is never negative. To tell the two apart we need a third input,
# the **[Tikhonov](../docs/glossary.md#tikhonov-regularisation) wave**, which does only the first:
#
# $$T_\text{virt} = R^{-1} (A^\top A + \lambda^2 I)^{-1} A^\top\, T, \qquad A = K R^{-1}.$$
#
# Here $T$ is the record. The kernel $K$ turns a wave into temperatures, $R$ is the Abel transform, and the damping
# $\lambda$ keeps the noise from growing. All that stands before $T$ is one fixed matrix, which we call `undo`.

# %%
simulator = Sections()
Fo, sources = simulator.fourier, simulator.masks("test", 1, first=3)
record = add_noise(simulator.film(sources), snr_db=50, seed=0)

R_inverse, damping = np.linalg.inv(abel_matrix(128)), 0.002
A = kernel(256, 128, Fo) @ R_inverse
undo = R_inverse @ np.linalg.solve(A.T @ A + damping**2 * np.eye(128), A.T)
wave = undo[:64] @ record[0].numpy()

# %% [markdown]
# That is also the first step of the library's ADMM.

# %%
first_step = virtual_waves(record, Fo, 64, weight=damping, iterations=1)[0]
assert np.abs(first_step.numpy() - wave).max() < 0.01 * np.abs(wave).max()

# %% jupyter={"source_hidden": true} tags=["hide-input"]
INPUTS = {"e2e": "the record", "tikhonov": "Tikhonov wave", "hybrid": "ADMM wave"}
shown = {title: network_input(kind, record, Fo)[0, 0] for kind, title in INPUTS.items()}
shown = {"the sources": 255 * sources[0]} | shown
figure = plotting.sections(shown, down="row", unit="grey level", limits=(0, 255))
caption = "One section at 50 dB, and the three pictures that a network can be given."
run.figure(figure, "b_wave_inputs", caption)

# %% [markdown]
# Both waves put each source near its own depth, and the record does not. ADMM's wave is the crisper.
#
# ## The experiment
#
# We need some hundreds of trainings, so we use a grid of 16×64 pixels, on which one takes under a minute. A
# **specimen** is one simulated [section](../docs/glossary.md#section), and gives ten **samples**, one at each SNR from
# −20 to 70 dB. Our four training sets hold 600 to 4,800 samples. That is about a sixteenth of the paper's, as our grid
# has a sixteenth of its pixels.
#
# A `Recipe` holds a training's settings. Every training is shown 20,000 samples in all, so it goes through a smaller
# set for more [epochs](../docs/glossary.md#epoch). As in the paper, it keeps the weights that did best on a
# [validation](../docs/glossary.md#validation-and-test-sets) set.
#
# We try two optimisers. The paper's is AMSGrad, a variant of Adam. The other is Muon, which learns more in as many
# steps, and which trained the networks that thermolib ships.

# %%
coarse = Recipe(bfloat16=True, shrink=4, validation=40)
sets = [replace(coarse, specimens=n, epochs=2000 / n) for n in (60, 120, 240, 480)]
sets = run.size(
    smoke=[replace(coarse.tiny(), specimens=n) for n in (1, 2)],
    laptop=sets,
    paper=[Recipe(n) for n in (1000, 2000, 4000, 8000)],
)


def with_muon(recipe):
    faster = replace(recipe, batch=16, learning_rate=2e-3, schedule=True)
    return replace(faster, optimiser="muon", weight_decay=0.1)


# %% [markdown]
# One run trains a network, and scores it on some of its own specimens and on new ones. Each
# [seed](../docs/glossary.md#seed) has its own specimens, noise and starting weights. Within a seed, only the input
# differs between the networks that we compare. A network's name gives its input and its size: `e2e_cmp` is end-to-end
# and compact, and `hybrid_lrg` is hybrid and large. The collapsed function `trainings` runs `learn` for every name,
# recipe and seed that it is given, or loads the stored results, and returns them as a table.


# %%
@experiment(probe={"recipe": Recipe.tiny, "seed": 0, "scored": 1})
def learn(name, recipe, seed, scored, checkpoint=None):
    network, _ = fit(name, recipe, seed, checkpoint)
    kind, result = name.split("_")[0], {}
    counts = {"training": min(scored, recipe.specimens), "test": scored}
    for split, count in counts.items():
        specimens = examples(kind, split, count, recipe.shrink, seed)
        result[split] = evaluate(network, specimens)
    return result


# %% jupyter={"source_hidden": true} tags=["hide-input"]
OPTIMISERS = {"amsgrad": "AMSGrad, as in the paper", "muon": "Muon"}
seeds = range(11, 11 + run.size(smoke=1, laptop=10, paper=10))
fewer_seeds, scored = seeds[:5], run.size(smoke=1, laptop=120, paper=1000)


def trainings(names, recipes, seeds):
    """A row for each training: its losses, and its MSE at each SNR, all × 1000."""
    cases, rows = list(product(seeds, recipes, names)), {}
    jobs = (
        Job(learn, name=name, recipe=recipe, seed=seed, scored=scored)
        for seed, recipe, name in cases
    )
    for (seed, recipe, name), result in zip(cases, run.store.map(jobs), strict=True):
        row = {split: result[split]["loss"] for split in ("training", "test")}
        row |= dict(zip(SNRS_DB, result["test"]["mse"], strict=True))
        rows[name, recipe.optimiser, recipe.samples, seed] = row
    table = pd.DataFrame(rows).T.rename_axis(["method", "optimiser", "samples", "seed"])
    return 1000 * table.sort_index()


# %% [markdown]
# ## Figs. 6–7: how many samples does each need?
#
# The paper watches the loss, which is the [cross-entropy](../docs/glossary.md#cross-entropy), on new specimens. It also
# watches the **generalisation gap**: how much worse a network does on those than on the ones that it was trained on. A
# wide gap means that it has learned its examples by heart. We train the paper's four networks on each set, with ten
# seeds.

# %%
learned = trainings(NETWORKS, sets, seeds).xs("amsgrad", level="optimiser")
loss = learned.test.unstack(["method", "samples"])  # a row for each seed
gap = loss - learned.training.unstack(["method", "samples"])

# %% jupyter={"source_hidden": true} tags=["hide-input"]
SPLITS = {"test": "new specimens", "validation": "new specimens", "training": "its own"}
ours = learned.reset_index().rename(columns=SPLITS)
theirs = reported("b_learning").rename(columns=SPLITS)
figure, grid = plt.subplots(2, 2, sharey="row", figsize=(plotting.WIDTH, 5.6))
tables = {"ours, 16×64": ours, "reported, 64×256": theirs}
style = {"hue": "method", "style": "scored on", "palette": COLOURS}
style |= {"x": "samples", "y": "loss", "errorbar": None, "marker": "o"}
for row, (source, data) in zip(grid, tables.items(), strict=True):
    losses = ["new specimens", "its own"]
    data = data.melt(["method", "samples"], losses, "scored on", "loss")
    for axes, kind in zip(row, ("e2e", "hybrid"), strict=True):
        rows = data[data.method.str.startswith(kind)]
        sns.lineplot(rows, ax=axes, legend=axes in grid[0], **style)
        axes.set(xscale="log", title=f"{kind}: {source}")
        axes.set(xlabel="training samples", ylabel="cross-entropy × 1000")
        axes.set_xticks(sizes := data.samples.unique(), [f"{size:,}" for size in sizes])
        axes.minorticks_off()
for axes in grid[0]:
    sns.move_legend(axes, "upper right", ncols=2)
caption = (
    "The loss against the size of the training set. The distance between a solid and "
    "a dashed line is the gap."
)
run.figure(figure, "b_fig6_7_learning", caption)

table = {
    "loss × 1000": loss.apply(mean_and_spread).unstack(),
    "gap × 1000": gap.apply(mean_and_spread).unstack(),
}
run.table(pd.concat(table), "b_fig6_7_learning")
share = simulator.masks("test", 1000).mean().item()
constant = -1000 * (share * np.log(share) + (1 - share) * np.log(1 - share))
say(f"""The ± is the standard deviation over {len(seeds)} seeds. A network that has
    learned nothing but the share of source pixels has a loss × 1000 of about
    {constant:.0f}.""")

# %% [markdown]
# As in the paper, more samples lower the loss and close the gap, and the hybrids are ahead at every size. Their lead
# is largest when samples are few. But on this grid the large networks are no better than the compact ones, which
# already see most of a section, and their gap is no wider. The bump in `hybrid_lrg` at 2,400 samples is one training
# of the ten that learned almost nothing. It stays in, since the protocol excludes none.
#
# ## Where the gain comes from
#
# An average over ten noise levels hides the answer. So we take the **gain** at each SNR: by how many percent a wave
# lowers the mean squared error ([MSE](../docs/glossary.md#mse)) below that of end-to-end. These are compact networks.

# %%
names = ["e2e_cmp", "tikhonov_cmp", "hybrid_cmp"]
errors = trainings(names, [*sets, *map(with_muon, sets)], fewer_seeds)[list(SNRS_DB)]
gains = {name: lead(errors.loc[name], errors.loc["e2e_cmp"]) for name in names[1:]}

# %% jupyter={"source_hidden": true} tags=["hide-input"]
points = pd.concat(gains, names=["method"])
points = points.melt(var_name="snr", value_name="gain", ignore_index=False)
points = points.reset_index().astype({"snr": int})
points["input"] = points.method.str.removesuffix("_cmp").map(INPUTS)
palette = {INPUTS["tikhonov"]: "#029e73", INPUTS["hybrid"]: COLOURS["hybrid_cmp"]}
size = (plotting.WIDTH, 5.2)
figure, grid = plt.subplots(2, len(sets), sharex=True, sharey=True, figsize=size)
groups = points.groupby(["optimiser", "samples"])
for axes, ((optimiser, samples), rows) in zip(grid.flat, groups, strict=True):
    style = {"palette": palette, "errorbar": "sd", "marker": "o"}
    style["legend"] = axes is grid[0, 0]
    sns.lineplot(rows, x="snr", y="gain", hue="input", ax=axes, **style)
    axes.axhline(0, color="0.4", lw=0.8)
    axes.set(title=f"{samples:,} samples", xlabel="SNR (dB)")
    axes.set_ylabel(f"{OPTIMISERS[optimiser]}\ngain (%)")
caption = (
    "Above the line a wave beats the record. The bands are one standard deviation "
    f"over {len(fewer_seeds)} seeds."
)
run.figure(figure, "b_wave_gain", caption)

# %% [markdown]
# Every panel has the same shape. In heavy noise the record is a little better than either wave: the wave is an
# estimate, and its damping has thrown away some of what the record held. On quiet records the wave wins by far.
#
# What moves is the SNR at which the gain crosses zero. With few samples that is near 10 dB. With more, end-to-end
# learns more of what the wave would have told it, and the crossing moves up to 20 dB, or to 30 dB with Muon. For the
# large networks of notebook 09, which had 80,000 samples and Muon, it lies above 40 dB.
#
# At 70 dB the Tikhonov wave has most of the gain, so there it comes from undoing the diffusion. ADMM's non-negativity
# matters most in between, from 10 to 40 dB.
#
# ### What else could decide the gain?
#
# On the largest set we now change four things, one at a time.
#
# - **The network's size,** compact or large.
# - **The optimiser,** AMSGrad or Muon.
# - **ADMM's threshold,** below which it sets the wave's Abel transform to zero. The authors' is probably far higher
#   than ours ([the protocol](../docs/protocol.md#what-we-tried-first)). The input `sparse` is a wave with such a one.
# - **The rounding.** The authors' code rounds each input to 256 grey levels, which for the record is a noise of its own
#   at about 50 dB. The input `unrounded` is the record without that.

# %%
largest = sets[-1]
suspects = [
    trainings([*names, "sparse_cmp"], [largest], fewer_seeds),
    trainings(["unrounded_cmp"], [replace(largest, bfloat16=False)], fewer_seeds),
    trainings(names, [with_muon(largest)], fewer_seeds),
    trainings(["e2e_lrg", "hybrid_lrg"], [largest, with_muon(largest)], fewer_seeds),
]

# %% jupyter={"source_hidden": true} tags=["hide-input"]
mse = pd.concat(suspects).droplevel("samples")[list(SNRS_DB)]
ranges = {"−20 to 20 dB": SNRS_DB[:5], "30 to 70 dB": SNRS_DB[5:], "all SNRs": SNRS_DB}
mse = pd.DataFrame({title: mse[list(ranges[title])].mean(axis=1) for title in ranges})
rows = {}
for (optimiser, name), own in mse.groupby(["optimiser", "method"]):
    kind, size = name.split("_")
    rival = mse.sort_index().loc[f"e2e_{size}", optimiser].to_numpy()
    gain = lead(own, rival).apply(mean_and_spread)
    row = {"MSE × 1000": mean_and_spread(own["all SNRs"], 2)}
    if kind != "e2e":
        row |= {f"gain, {title} (%)": gain[title] for title in ranges}
    rows[OPTIMISERS[optimiser], size, kind] = row
table = pd.DataFrame(rows).T.sort_index().rename_axis(["optimiser", "size", "input"])
run.table(table, "b_wave_suspects")

# %% [markdown]
# The network's size changes little. Muon lowers every error and narrows the hybrid's lead, which is why the claims
# are judged with the paper's own optimiser. The high threshold costs the hybrid about half of its lead, so our low one
# favours the paper's claim. And end-to-end gains next to nothing from an unrounded record, so the rounding is not what
# holds it back.
#
# ## Fig. 10: why end-to-end stops improving
#
# In notebook 09 the end-to-end networks stopped improving on quiet records, while the hybrids went on. The paper's
# explanation is that from 30 to 70 dB the record hardly changes, but its virtual wave does. We measure that change on
# full-size sections, as a share of each input's own range.

# %%
count = run.size(smoke=1, laptop=30, paper=1000)
clean = simulator.film(simulator.masks("test", count))
noisy, quiet = (add_noise(clean, snr_db, seed=0) for snr_db in (noisier_db, 70))
inputs = {
    "record": [rescale_time(records, Fo).numpy() for records in (noisy, quiet)],
    "wave": [virtual_waves(records, Fo, 64).numpy() for records in (noisy, quiet)],
}
change = {}
for name, (at_noisy, at_quiet) in inputs.items():
    span = np.ptp(at_quiet, axis=(1, 2), keepdims=True)
    change[name] = ((at_noisy - at_quiet) / span) ** 2
factors = change["wave"].mean(axis=(1, 2)) / change["record"].mean(axis=(1, 2))

# %% jupyter={"source_hidden": true} tags=["hide-input"]
shown = {}
for n, snr_db in enumerate((noisier_db, 70)):
    for name, pair in inputs.items():
        low, span = pair[1][-1].min(), np.ptp(pair[1][-1])
        shown[f"the {name} at {snr_db:g} dB"] = (pair[n][-1] - low) / span
for name, factor in (("record", 10_000), ("wave", 10)):
    shown[f"squared difference × {factor:,}"] = factor * change[name][-1]
figure = plotting.sections(shown, down="row", unit="share of the range", limits=(0, 1))
caption = (
    "Each input at two noise levels, and their difference, magnified as in the paper."
)
run.figure(figure, "b_fig10_inputs", caption)
say(f"""The record's difference is faint noise. The wave's has a pattern, and over
    {len(factors)} sections its mean square is about
    {float(f"{np.exp(np.log(factors).mean()):.1g}"):,.0f} times as large. The paper
    finds about 1,000 on its one example.""")

# %% [markdown]
# What a quiet record adds lies in patterns that are thousands of times weaker than the signal. Lifting them out takes
# large, finely balanced weights, like those of the matrix `undo` above. Gradient descent is slow to find such weights,
# and the virtual wave gets them from linear algebra.
#
# ## Table I: what the wave costs
#
# The paper counts **multiply-accumulate operations**, in billions (GMAC). Its ADMM works with dense matrices, so for a
# record of $N$ frames it needs about $N^3$ to invert, and $N^2$ for each of 256 columns in each of 20 iterations. The
# library's keeps only the few patterns whose singular values matter: $r$ of them, over $m$ steps of the wave. A column
# then takes $2rN$ to project, $2rm$ in each iteration, and $64m$ to give the wave's first 64 rows.

# %%
gmac = {f"dense, {N:,} frames": (N**3 + 20 * 256 * N**2) / 1e9 for N in (256, 2000)}
r, m = factorise(256, 64, Fo, 0, "abel").right.shape
gmac["low-rank, 256 frames"] = 256 * (2 * r * 256 + 20 * 2 * r * m + 64 * m) / 1e9

# %% jupyter={"source_hidden": true} tags=["hide-input"]
theirs_gmac = {"dense, 2,000 frames": 65.5}
costs = pd.DataFrame({"GMAC a section": gmac, "reported": theirs_gmac})
run.table(costs.round(2).rename_axis("ADMM"), "b_table1_wave")

# %% [markdown]
# The paper's 65.5 GMAC is of the order of a dense solve on the 2,000 frames of its measurement. The low-rank form gives
# the same wave for a fraction of what a network costs, which is 0.40 to 0.76 GMAC. That removes the paper's main reason
# to prefer end-to-end.
#
# ## Verdict
#
# [The protocol](../docs/protocol.md) fixed these comparisons before the trainings ran. Each is worked out in the same
# way from our losses, once for each seed, and from those in the paper's Figs. 6–7.


# %% jupyter={"source_hidden": true} tags=["hide-input"]
def by_network(table):
    """(seeds, input, size, set), with end-to-end, compact and the smallest first."""
    return table[list(NETWORKS)].to_numpy().reshape(len(table), 2, 2, -1)


def effects(loss, gap):
    """Each claim's unit, and the numbers that are positive if it holds."""
    e2e, hybrid = loss[:, 0], loss[:, 1]
    by_samples = lead(loss[..., -1], loss[..., 0])
    by_size = gap[:, :, 1, :2] - gap[:, :, 0, :2]
    with_half = lead(hybrid[..., -2], e2e[..., -1])
    return {
        "More samples lower the loss": ("%", by_samples),
        "More samples shrink the gap (× 1000)": ("", gap[..., 0] - gap[..., -1]),
        "Compact networks have the smaller gap (× 1000)": ("", by_size),
        "The hybrid's loss is lower than end-to-end's": ("%", lead(hybrid, e2e)),
        "With half the samples the hybrid's loss is still lower": ("%", with_half),
    }


their_losses = theirs.set_index(["method", "samples"]).sort_index().T
their_loss = their_losses.loc[["new specimens"]]
their_gap = their_loss - their_losses.loc["its own"]
promises = effects(by_network(their_loss), by_network(their_gap))
scope = "16×64 grid; 600 to 4,800 samples; best weights kept"
scope = run.size(smoke="a smoke run", laptop=scope, paper="the paper's sizes")
for claim, (unit, values) in effects(*map(by_network, (loss, gap))).items():
    _, promised = promises[claim]
    by_seed = values.reshape(len(values), -1).mean(axis=1)
    run.claim("B Figs. 6–7", claim, by_seed, unit, scope, promised.mean())


claim = f"From {noisier_db:g} to 70 dB"
claim += " the virtual wave changes far more than the record"
run.claim("B Fig. 10", claim, factors, "×", "our wave; 256 frames", 1000, digits=0)
ours = f"{gmac['dense, 2,000 frames']:.0f} GMAC"
claim = "A dense solve for a raw record's wave costs more than a network"
run.illustration("B Table I", claim, "65.5 GMAC", ours)
run.finish()

# %% [markdown]
# ## Departures
#
# - The paper trains on the full grid for 100 epochs at each size, five times over. The `paper` profile does so, ten
#   times. On our coarse grid the deep sources are a pixel or two wide, which limits what any input can gain.
# - The paper gives the loss on the validation set that also chose the weights. We give it on further specimens.
#
# ## Recap
#
# The wave adds no information. It brings faint patterns up to a size at which a network can learn from them.
#
# - **From about 50 dB, compute it.** It lowered the error with every training set and optimiser that we tried, and
#   in its low-rank form it costs next to nothing.
# - **Up to about 10 dB, give the network the record.** The wave gains nothing there.
# - **In between, it depends on your training.** With few samples, take the wave. With many, and a strong optimiser,
#   the record is as good or better.
# - **If you take the wave, take ADMM's, with a low threshold.** Damping alone is nearly as good only on very quiet
#   records.
#
# Notebook 10 shows how to estimate your record's SNR. All of this is for square sources in an ideal slab whose
# diffusivity is known.
#
# ## Exercises
#
# **Try this.** Set `noisier_db = 50`. In Fig. 10 the record's difference all but vanishes, and the wave's does not.
#
# **Exercise 1.** Check that rounding to 256 grey levels is a noise at about 50 dB. Stretch the noise-free record of
# `sources` to run from 0 to 255, round it, and compute the SNR of the result.

# %% jupyter={"outputs_hidden": true, "source_hidden": true} tags=["solution", "hide-cell"]
# Solution 1
exact = simulator.film(sources)[0].numpy()
exact = 255 * (exact - exact.min()) / np.ptp(exact)
rounding = exact.round() - exact
print(f"{10 * np.log10(np.mean(exact**2) / np.mean(rounding**2)):.0f} dB")

# %% [markdown]
# **Exercise 2.** How large are the weights that a network would have to find? Row 30 of `undo` makes the wave at a
# depth of 30 pixels from one pixel's 256 frames. Compute that row for dampings of 0.2, 0.02 and 0.002, and compare the
# sum of its weights with the sum of their sizes.

# %% jupyter={"outputs_hidden": true, "source_hidden": true} tags=["solution", "hide-cell"]
# Solution 2
for damping in (0.2, 0.02, 0.002):
    row = R_inverse[30] @ np.linalg.solve(A.T @ A + damping**2 * np.eye(128), A.T)
    print(f"λ = {damping}: sum {row.sum():z.1f}, sum of sizes {np.abs(row).sum():.0f}")
say("The sharper the wave, the larger the weights, and the more nearly they cancel.")

# %% [markdown]
# **Next,** [notebook 10](10_rod_phantom.ipynb) takes the networks from squares to steel rods.
