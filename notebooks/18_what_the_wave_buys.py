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
# the record does not. Yet in [notebook 09](09_hybrid_vs_end_to_end.ipynb) a *hybrid* network, which sees the wave,
# could beat an *end-to-end* one, which sees the record. When does that happen, and why?
#
# **The wave pays on quiet records, and when training data are few.** From 50 dB up it lowers the error by a third to
# a half. In heavy noise it costs a few percent. On the quietest records most of the gain is plain linear algebra. All
# data here are simulated, and the trainings are on a coarse grid.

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
from torch.utils.flop_counter import FlopCounterMode

import thermolib
from thermolib import plotting
from thermolib.benchmark import Recipe, evaluate, examples, fit, lead, reported
from thermolib.plotting import COLOURS, mean_and_spread, say
from thermolib.reconstruct import NETWORKS, abel_matrix, kernel, network_input, rescale_time, virtual_waves
from thermolib.simulation import SNRS_DB, Sections, add_noise
from thermolib.store import Job, experiment

run = thermolib.start("18_what_the_wave_buys", profile, recompute, out)

# %% [markdown]
# ## Three inputs
#
# The paper's wave comes from [ADMM](../docs/glossary.md#admm), which does two things (notebook 07). It undoes the
# diffusion, which is linear algebra. And it adds what we know about the answer: that its Abel transform is never
# negative. To tell the two apart we need a third input, the **Tikhonov wave**, which does only the first:
#
# $$T_\text{virt} = R^{-1} (A^\top A + \lambda^2 I)^{-1} A^\top\, T, \qquad A = K R^{-1}.$$
#
# Here $T$ is the record, $K$ the kernel, $R$ the Abel matrix and $\lambda$ the damping.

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
figure = plotting.sections({"the sources": 255 * sources[0]} | shown, down="row", unit="grey level", limits=(0, 255))
run.figure(figure, "b_wave_inputs", "One section at 50 dB, and the three pictures that a network can be given.")

# %% [markdown]
# Both waves put each source near its own depth, and the record does not. ADMM's wave is the crisper.
#
# ## The experiment
#
# We need some hundreds of trainings, so we use a grid of 16×64 pixels, on which one takes under a minute. It has a
# sixteenth of the paper's pixels, and gets about a sixteenth of its samples. A **specimen** is one simulated section,
# and gives ten **samples**, one at each signal-to-noise ratio ([SNR](../docs/glossary.md#snr)).
#
# Every training sees 20,000 samples, so the smaller sets are repeated more often. As in the paper, it keeps the weights
# that did best on a [validation](../docs/glossary.md#validation-and-test-sets) set. We try two optimisers: the paper's
# AMSGrad, and Muon, which trained the networks that thermolib ships.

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
# differs between the networks that we compare.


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
    """A row for each training, with its losses × 1000 and its MSE × 1000 at each SNR."""
    cases, rows = list(product(seeds, recipes, names)), {}
    jobs = (Job(learn, name=name, recipe=recipe, seed=seed, scored=scored) for seed, recipe, name in cases)
    for (seed, recipe, name), result in zip(cases, run.store.map(jobs), strict=True):
        row = {split: result[split]["loss"] for split in ("training", "test")}
        rows[name, recipe.optimiser, recipe.samples, seed] = row | dict(
            zip(SNRS_DB, result["test"]["mse"], strict=True)
        )
    return 1000 * pd.DataFrame(rows).T.rename_axis(["method", "optimiser", "samples", "seed"]).sort_index()


# %% [markdown]
# ## Figs. 6–7: how many samples does each need?
#
# The paper watches the loss on new specimens, and the **generalisation gap**: how much worse a network does on those
# than on its own. We train its four networks on each set, ten times over. `cmp` is compact, and `lrg` is large.

# %%
learned = trainings(NETWORKS, sets, seeds).xs("amsgrad", level="optimiser")
loss = learned.test.unstack(["method", "samples"])  # a row for each seed
gap = loss - learned.training.unstack(["method", "samples"])

# %% jupyter={"source_hidden": true} tags=["hide-input"]
SPLITS = {"test": "new specimens", "validation": "new specimens", "training": "its own"}
ours = learned.reset_index().rename(columns=SPLITS)
theirs = reported("b_learning").rename(columns=SPLITS)
figure, grid = plt.subplots(2, 2, sharey="row", figsize=(plotting.WIDTH, 5.6))
for row, (source, data) in zip(grid, {"ours, 16×64": ours, "reported, 64×256": theirs}.items(), strict=True):
    data = data.melt(["method", "samples"], ["new specimens", "its own"], "scored on", "loss")
    for axes, kind in zip(row, ("e2e", "hybrid"), strict=True):
        style = {"palette": COLOURS, "errorbar": None, "marker": "o", "legend": axes in grid[0]}
        rows = data[data.method.str.startswith(kind)]
        sns.lineplot(rows, x="samples", y="loss", hue="method", style="scored on", ax=axes, **style)
        axes.set(xscale="log", title=f"{kind}: {source}", xlabel="training samples", ylabel="cross-entropy × 1000")
        axes.set_xticks(sizes := data.samples.unique(), [f"{size:,}" for size in sizes])
        axes.minorticks_off()
for axes in grid[0]:
    sns.move_legend(axes, "upper right", ncols=2)
caption = "The loss against the size of the training set. The distance between a solid and a dashed line is the gap."
run.figure(figure, "b_fig6_7_learning", caption)

table = {"loss × 1000": loss.apply(mean_and_spread), "gap × 1000": gap.apply(mean_and_spread)}
run.table(pd.concat({title: values.unstack() for title, values in table.items()}), "b_fig6_7_learning")
share = simulator.masks("test", 1000).mean().item()
constant = -1000 * (share * np.log(share) + (1 - share) * np.log(1 - share))
say(f"The ± is the standard deviation over {len(seeds)} seeds. A uniform grey has a loss of about {constant:.0f}.")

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
points = pd.concat(gains, names=["method"]).melt(var_name="snr", value_name="gain", ignore_index=False).reset_index()
points = points.assign(input=points.method.str.removesuffix("_cmp").map(INPUTS)).astype({"snr": int})
palette = {INPUTS["tikhonov"]: "#029e73", INPUTS["hybrid"]: COLOURS["hybrid_cmp"]}
figure, grid = plt.subplots(2, len(sets), sharex=True, sharey=True, figsize=(plotting.WIDTH, 5.2))
for axes, ((optimiser, samples), rows) in zip(grid.flat, points.groupby(["optimiser", "samples"]), strict=True):
    style = {"palette": palette, "errorbar": "sd", "marker": "o", "legend": axes is grid[0, 0]}
    sns.lineplot(rows, x="snr", y="gain", hue="input", ax=axes, **style)
    axes.axhline(0, color="0.4", lw=0.8)
    axes.set(title=f"{samples:,} samples", xlabel="SNR (dB)", ylabel=f"{OPTIMISERS[optimiser]}\ngain (%)")
caption = f"Above the line a wave beats the record. The bands are one standard deviation over {len(fewer_seeds)} seeds."
run.figure(figure, "b_wave_gain", caption)

# %% [markdown]
# Every panel has the same shape. In heavy noise the record is a little better than either wave: the wave is an
# estimate, and its damping has thrown away some of what the record held. On quiet records the wave wins by far.
#
# What moves is the point at which the two cross. With few samples it lies near 10 dB. With more, end-to-end learns
# more of what the wave would have told it, and the crossing moves up to 20 dB, or to 30 dB with the stronger
# optimiser. The shipped large networks of notebook 09, which have 80,000 samples and Muon, cross above 40 dB.
#
# At 70 dB the Tikhonov wave has most of the gain, so there it comes from undoing the diffusion. ADMM's non-negativity
# matters most in between, from 10 to 40 dB.
#
# ### Four more suspects
#
# On the largest set we now change one thing at a time. Is it the network's size, or the optimiser? The authors' ADMM
# probably has a far higher threshold than ours ([the protocol](../docs/protocol.md#what-we-tried-first)), which gives a
# `sparse` wave: does that matter? And their code rounds each input to 256 grey levels, which for the record is a noise
# of its own at about 50 dB: does end-to-end do better `unrounded`?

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
mse = pd.DataFrame({title: mse[list(snrs)].mean(axis=1) for title, snrs in ranges.items()})
rows = {}
for (optimiser, name), own in mse.groupby(["optimiser", "method"]):
    kind, size = name.split("_")
    gain = lead(own, mse.sort_index().loc[f"e2e_{size}", optimiser].to_numpy()).apply(mean_and_spread)
    row = {"MSE × 1000": mean_and_spread(own["all SNRs"], 2)} | {
        f"gain, {x} (%)": gain[x] for x in ranges if kind != "e2e"
    }
    rows[OPTIMISERS[optimiser], size, kind] = row
run.table(pd.DataFrame(rows).T.sort_index().rename_axis(["optimiser", "size", "input"]), "b_wave_suspects")

# %% [markdown]
# The network's size changes little. Muon lowers every error and narrows the hybrid's lead, which is why the claims
# are judged with the paper's own optimiser. The high threshold costs the hybrid about half of its lead, so
# our wave is the kinder one to the paper. And more bits do not set end-to-end going.
#
# ## Fig. 10: why end-to-end stops improving
#
# The paper's explanation is that from 30 to 70 dB the record hardly changes, but its virtual wave does. We measure that
# change on full-size sections, as a share of each input's own range.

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
shown = {
    f"the {name} at {snr_db:g} dB": (pair[n][-1] - pair[1][-1].min()) / np.ptp(pair[1][-1])
    for n, snr_db in enumerate((noisier_db, 70))
    for name, pair in inputs.items()
}
shown |= {
    f"squared difference × {gain:,}": gain * change[name][-1] for name, gain in (("record", 10_000), ("wave", 10))
}
figure = plotting.sections(shown, down="row", unit="share of the range", limits=(0, 1))
run.figure(figure, "b_fig10_inputs", "Each input at two noise levels, and their difference, magnified as in the paper.")
say(f"""The record's difference is faint noise. The wave's has a pattern, and over {len(factors)} sections its mean
    square is about {float(f"{np.exp(np.log(factors).mean()):.1g}"):,.0f} times as large. The paper finds about 1,000 on
    its one example.""")

# %% [markdown]
# What a quiet record adds lies in patterns that are thousands of times weaker than the signal. Lifting them out takes
# large, finely balanced weights, like those of the matrix `undo` above. Gradient descent is slow to find such weights,
# and the virtual wave gets them from linear algebra.
#
# ## Table I: what the wave costs
#
# The paper counts **multiply-accumulate operations**, in billions (GMAC). Its ADMM works with dense matrices, so for a
# record of $N$ frames it needs about $N^3$ to invert, and $N^2$ for each of 256 columns in each of 20 iterations. The
# library's keeps only the few patterns whose singular values matter, and we count it as it runs.

# %%
gmac = {f"dense, {N:,} frames": (N**3 + 20 * 256 * N**2) / 1e9 for N in (256, 2000)}
with FlopCounterMode(display=False) as counter:
    virtual_waves(record, Fo, 64)
gmac["low-rank, 256 frames"] = counter.get_total_flops() / 2e9

# %% jupyter={"source_hidden": true} tags=["hide-input"]
costs = pd.DataFrame({"GMAC a section": gmac, "reported": {"dense, 2,000 frames": 65.5}})
run.table(costs.round(2).rename_axis("ADMM"), "b_table1_wave")

# %% [markdown]
# The paper's 65.5 GMAC is of the order of a dense solve on the 2,000 frames of its measurement. The low-rank form gives
# the same wave for a fraction of what a network costs, which is 0.40 to 0.76 GMAC. That removes the paper's main reason
# to prefer end-to-end.
#
# ## Verdict
#
# [The protocol](../docs/protocol.md) fixed these comparisons before the trainings ran. Each function below gives one
# number for each of our seeds, and the paper's own from its Figs. 6–7.


# %% jupyter={"source_hidden": true} tags=["hide-input"]
def by_network(table):
    """(seeds, input, size, set): end-to-end before hybrid, compact before large, and the smallest set first."""
    return table[list(NETWORKS)].to_numpy().reshape(len(table), 2, 2, -1)


their_losses = theirs.set_index(["method", "samples"]).sort_index().T
their_loss = their_losses.loc[["new specimens"]]
both = [(loss, gap), (their_loss, their_loss - their_losses.loc["its own"])]
for claim, unit, effect in (
    ("More samples lower the loss", "%", lambda loss, gap: lead(loss[..., -1], loss[..., 0])),
    ("More samples shrink the gap (× 1000)", "", lambda loss, gap: gap[..., 0] - gap[..., -1]),
    ("Compact networks have the smaller gap (× 1000)", "", lambda loss, gap: gap[:, :, 1, :2] - gap[:, :, 0, :2]),
    ("The hybrid's loss is lower than end-to-end's", "%", lambda loss, gap: lead(loss[:, 1], loss[:, 0])),
    (
        "With half the samples the hybrid's loss is still lower",
        "%",
        lambda loss, gap: lead(loss[:, 1, :, -2], loss[:, 0, :, -1]),
    ),
):
    values, promised = (effect(*map(by_network, pair)).reshape(len(pair[0]), -1).mean(axis=1) for pair in both)
    scope = run.size(
        smoke="a smoke run", laptop="16×64 grid; 600 to 4,800 samples; best weights kept", paper="the paper's sizes"
    )
    run.claim("B Figs. 6–7", claim, values, unit, scope, promised.item())

claim = f"From {noisier_db:g} to 70 dB the virtual wave changes far more than the record"
run.claim("B Fig. 10", claim, factors, "×", "our wave; 256 frames", 1000, digits=0)
ours = f"{gmac['dense, 2,000 frames']:.0f} GMAC"
run.illustration("B Table I", "A dense solve for a raw record's wave costs more than a network", "65.5 GMAC", ours)
run.finish()

# %% [markdown]
# ## When to compute the wave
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
# ## Departures
#
# - The paper trains on the full grid for 100 epochs at each size, five times over. The `paper` profile does so, ten
#   times. On our coarse grid the deep sources are a pixel or two wide, which limits what any input can gain.
# - The paper gives the loss on the validation set that also chose the weights. We give it on further specimens.
#
# **Try this.** Set `noisier_db = 50`. In Fig. 10 the record's difference all but vanishes, and the wave's does not.
#
# **Next,** [notebook 10](10_rod_phantom.ipynb) takes the networks from squares to steel rods.
