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
# # 09 · Should the network see the temperature, or the wave?
#
# *Paper B, §III–IV, Figs. 5–10, Table I.*
#
# A U-Net can replace the second stage (**hybrid**) or both stages (**end-to-end**, e2e). The paper trains a compact
# (`cmp`) and a large (`lrg`) network each way, and finds that the physics is worth keeping. All data here are
# simulated.

# %% tags=["parameters"]
profile = "laptop"
recompute = False
out = "output"
example_snr_db = 0.0

# %%
from dataclasses import replace
from functools import lru_cache

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
import seaborn as sns
import torch
from torch.nn import functional
from torch.utils.flop_counter import FlopCounterMode

import thermolib
from thermolib import plotting
from thermolib.benchmark.paper_b import PHYSICS, mse_by_snr, score_method, score_methods
from thermolib.benchmark.tables import fig9, reported
from thermolib.companion.claims import verdict
from thermolib.nn.training import count_weights, device, in_batches, optimise, seeded, trained, with_weights
from thermolib.nn.unet import UNet
from thermolib.plotting import COLOURS, drawings, mean_and_spread, say
from thermolib.reconstruct import networks
from thermolib.reconstruct.methods import apply_method
from thermolib.reconstruct.networks import NETWORKS
from thermolib.reconstruct.virtual_waves import virtual_waves
from thermolib.simulation.sections import SNRS_DB, Sections, add_noise
from thermolib.store import Job

run = thermolib.start("09_hybrid_vs_end_to_end", profile, recompute, out)
simulator = Sections()
start, end = "surface temperature\n256 × 256", "sources\n64 × 256"
rows = {
    "End-to-end (orange parts are learned)": [start, "mean of every\nfour frames", "8-bit image", "*U-Net", end],
    "Hybrid": [start, "virtual wave\nby ADMM", "8-bit image", "*U-Net", end],
    "Model-based": [start, "virtual wave\nby ADMM", "f-k migration", "clip and scale", end],
}
run.figure(drawings.flow(rows), "b_fig5_pipelines")
run.illustration("B Fig. 5", "The end-to-end, hybrid and model-based pipelines")

# %% [markdown]
# ## Training
#
# One loop trains all four, and only the input differs. Specimens are split into training, validation and test
# *before* each gets its ten noise levels, so no specimen is in two of them. `network_input` turns each record into
# the picture that the network sees.


# %%
@lru_cache(maxsize=2)
def filmed(kind, split, first, count, shrink, rounded):
    simulator, inputs, masks = Sections(shrink), [], []
    on_gpu = split == "training" and device().type == "cuda"  # the other splits' noise is the same everywhere
    for mask, records in simulator.batches(split, count, first, *((200, device()) if on_gpu else ())):
        records = records.to(device()).transpose(0, 1).flatten(0, 1)
        images = networks.network_input(kind, records, simulator.fourier, simulator.depth, rounded=rounded)
        inputs.append(images.half() if rounded else images)  # float16 holds eight bits exactly
        masks.append(mask.to(device()).bool().repeat_interleave(len(SNRS_DB), dim=0)[:, None])
    return torch.cat(inputs), torch.cat(masks)


def examples(name, recipe, split, specimens):
    """Inputs and masks, each (specimens × SNRs, 1, depth, y), with the SNR changing fastest."""
    first = recipe.first_specimen if split == "training" else 0
    return filmed(name.split("_")[0], split, first, specimens, recipe.shrink, recipe.rounded)


# %% [markdown]
# A network starts from random weights or from an earlier training. A large one can start from its trained compact
# twin, whose layers it takes over.


# %%
def deepen(compact):
    """The large network, set up to compute just what `compact` does; its two extra levels start unheard."""
    large = UNet(levels=5)
    pairs = [("head", "head"), *((f"down.{n}", f"down.{n}") for n in range(3))]
    pairs += [(f"{part}.{n + 2}", f"{part}.{n}") for part in ("halve", "up") for n in range(2)]
    for target, source in pairs:
        large.get_submodule(target).load_state_dict(compact.get_submodule(source).state_dict())
    for layer in (large.get_parameter(f"up.1.{n}.weight").data for n in (0, 2)):
        layer.zero_()[:, -len(layer) :, 1, 1] = torch.eye(len(layer))  # pass the skip connection through
    return large


def starting_point(name, start, share):
    network = networks.build(name)
    if start is None:
        return network.start_at(float(share.logit()))
    if start.keys() >= network.state_dict().keys():
        return with_weights(network, start)
    return deepen(with_weights(networks.build(name.replace("lrg", "cmp")), start))


# %% [markdown]
# The loss is the binary cross-entropy between the output and the true sources. A `Recipe` holds the number of
# specimens, the epochs and the learning rate, and `optimise` takes the steps.


# %%
def fit(name, recipe, seed, checkpoint, start=None):
    """Binary cross-entropy, with a left-right flip half of the time.

    `start` holds weights to go on from: the network's own, or its compact twin's.
    """
    inputs, masks = examples(name, recipe, "training", recipe.specimens)

    @lru_cache(maxsize=1)
    def order(epoch):
        return torch.tensor(np.random.default_rng([seed, epoch]).permutation(len(inputs)), device=device())

    def batch_loss(step):
        epoch, first = divmod(step * recipe.batch, len(inputs))
        batch = order(epoch)[first : first + recipe.batch]
        half = len(batch) // 2
        x, y = (torch.cat([each[batch[:half]].flip(-1), each[batch[half:]]]).float() for each in (inputs, masks))
        return functional.binary_cross_entropy_with_logits(network(x), y)

    with seeded(seed):
        network = starting_point(name, start, masks[:1000].float().mean()).to(device())
        settings = (recipe.steps, recipe.learning_rate, recipe.schedule, recipe.optimiser)
        losses = optimise(network, batch_loss, *settings, checkpoint)
    return network, losses


def train_network(name, recipe, seed=0, start=None, checkpoint=None):
    return trained(*fit(name, recipe, seed, checkpoint, start))


# %% [markdown]
# Each training is a job for the store. With the shipped recipes the shipped networks are loaded. With any other they
# are trained, and the notebooks that you run later in the same folder use yours.


# %%
def training_jobs(recipe, further=()):
    """The four networks by `recipe`. hybrid_lrg then trains on by each of `further`."""
    jobs = {}
    for name in networks.NETWORKS:
        compact = jobs.get(name.replace("lrg", "cmp")) if recipe.grow else None
        own = replace(recipe, learning_rate=recipe.learning_rate / 2) if compact else recipe
        jobs[name] = Job(train_network, name=name, recipe=own, seed=int(bool(compact)), start=compact)
    for seed, more in enumerate(further, 2):
        jobs["hybrid_lrg"] = Job(train_network, name="hybrid_lrg", recipe=more, seed=seed, start=jobs["hybrid_lrg"])
    return jobs


def samples_seen(job):
    """By one of the `training_jobs`, counting those of the networks that it started from."""
    recipe = job.settings["recipe"]
    return recipe.steps * recipe.batch + sum(map(samples_seen, job.needs))


# %%
jobs = training_jobs(run.profile.networks, run.profile.further)
weights = run.train(jobs)
facts = {
    name: {
        "weights": f"{count_weights(networks.build(name)):,}",
        "samples seen (paper: 8,000,000)": f"{samples_seen(job):,}",
        "trained on": weights[name]["provenance"]["machine"]["gpu"] or "a CPU",
    }
    for name, job in jobs.items()
}
run.table(pd.DataFrame(facts), "b_networks")

# %% [markdown]
# The large networks start from their compact twins, whose samples are counted too. `hybrid_lrg` is the slowest to
# approach its published error and has trained for longest, which favours it. The compact pair, and the many small
# networks of Figs. 6–7 below, compare the two inputs at equal cost.

# %% [markdown]
# ## Fig. 8: a hard example
#
# As in the paper, the noise is as strong as the signal, several sources are close together, and one lies in the
# shadow of two others.

# %%
hard = torch.zeros(1, 64, 256)
for z, y, side in ((18, 52, 7), (27, 74, 9), (20, 172, 9), (22, 204, 11), (38, 189, 11)):
    hard[0, z - side // 2 : z + side // 2 + 1, y - side // 2 : y + side // 2 + 1] = 1
record = add_noise(simulator.film(hard), example_snr_db, seed=0)
images = {name: apply_method(name, record, PHYSICS, weights.get(name))[0] for name in ("fkmig", *NETWORKS)}
error = {name: 1000 * (image - hard).square().mean().item() for name, image in images.items()}
shown = {"truth": hard[0]} | {f"{name}: MSE × 1000 = {error[name]:.1f}": image for name, image in images.items()}
run.figure(plotting.sections(shown, unit="output", limits=(0, 1), truth=hard[0].numpy() > 0), "b_fig8_hard_example")

closer = sum(error[name] < error["fkmig"] for name in NETWORKS)
outcome = "agrees" if closer == 4 else "differs"
run.claim("B Fig. 8", "On a hard example all four networks beat fkmig", "a picture", f"{closer} of 4 do", outcome)

# %% [markdown]
# ## Fig. 9: error against noise

# %%
scores = score_methods(run.store, {"fkmig": None, **weights}, run.profile.test_sections)
errors, published = 1000 * mse_by_snr(scores), fig9()
figure, axes = plt.subplots(figsize=(plotting.WIDTH, 4.4))
plotting.error_curves(axes, errors, published)
run.figure(figure, "b_fig9_mse")

table = errors.round(1).T.assign(mean=errors.mean().round(2), published=published.mean().round(2))
table["ratio"] = (errors.mean() / published.mean()).round(2)
table["standard error of the mean"] = pd.Series(
    {name: round(1000 * score["standard_error"], 2) for name, score in scores.items()}
)
run.table(table, "b_fig9_mse")

means, ratios = errors.mean(), table.ratio[list(NETWORKS)]
say(f"""On {run.profile.test_sections:,} test sections at ten SNRs, our networks' errors are {ratios.min():.2f} to
    {ratios.max():.2f} times the published ones, and fkmig's is {table.ratio.fkmig:.2f} times.""")
orders = {
    "Every network beats fkmig": [(name, "fkmig") for name in NETWORKS],
    "Hybrid beats end-to-end": [("hybrid_cmp", "e2e_cmp"), ("hybrid_lrg", "e2e_lrg")],
    "Large beats compact": [("e2e_lrg", "e2e_cmp"), ("hybrid_lrg", "hybrid_cmp")],
}
for claim, pairs in orders.items():
    theirs, ours = ("; ".join(f"{m[a]:.1f} against {m[b]:.1f}" for a, b in pairs) for m in (published.mean(), means))
    gap, *closest = min((means[b] - means[a], a, b) for a, b in pairs)
    run.claim(
        "B Fig. 9",
        f"{claim} (mean MSE × 1000)",
        theirs,
        ours,
        verdict(gap, standard_error=np.hypot(*table["standard error of the mean"][closest])),
    )

# %% [markdown]
# ## Fig. 10: why end-to-end stops improving
#
# Above 30 dB the end-to-end curves go flat. Between 30 and 70 dB the record hardly changes, but its virtual wave does.

# %%
records = torch.cat([add_noise(simulator.film(hard), snr, seed=0) for snr in (30, 70)])
inputs = {
    "e2e": networks.rescale_time(records, simulator.fourier),
    "hybrid": virtual_waves(records, simulator.fourier, 64),
}
inputs = {kind: (both - both.min()) / (both.max() - both.min()) for kind, both in inputs.items()}
change = {kind: (images[0] - images[1]).square() for kind, images in inputs.items()}
shown = {f"{kind} input at {snr} dB": inputs[kind][k] for k, snr in enumerate((30, 70)) for kind in inputs}
shown |= {f"squared difference × {gain:,}": gain * change[kind] for kind, gain in (("e2e", 10_000), ("hybrid", 10))}
run.figure(plotting.sections(shown, down="row", unit="share of the range", limits=(0, 1)), "b_fig10_inputs")

factor = change["hybrid"].mean() / change["e2e"].mean()
claim = "From 30 to 70 dB the virtual wave changes over 100 times more than the record"
run.claim(
    "B Fig. 10",
    claim,
    "about 1,000 times",
    f"about {float(f'{factor:.1g}'):,.0f} times",
    "agrees" if factor > 100 else "differs",
)

# %% [markdown]
# ## Is it the 8-bit input?
#
# Both inputs are rounded to 256 levels. For the record, that rounding is noise of its own at about 50 dB, so it could
# be the floor. To find out, we round the record to 8 bits *first*, keep only 64 frames, and hand that to the hybrid.
# If it still gains from 30 to 70 dB, the information survives the rounding.


# %%
def hybrid_on_eight_bits(weights, sections):
    """hybrid_lrg's error at 30 and 70 dB when its record is only 64 frames rounded to 8 bits, as end-to-end's is."""
    errors, physics = [], replace(PHYSICS, fourier=networks.FRAMES_PER_ROW * PHYSICS.fourier)
    for masks, records in simulator.batches("test", sections):
        few = records[[SNRS_DB.index(30), SNRS_DB.index(70)], :, :: networks.FRAMES_PER_ROW].flatten(0, 1)
        low, high = few.amin(dim=(1, 2), keepdim=True), few.amax(dim=(1, 2), keepdim=True)
        rounded = low + networks.own_range(few) / 255 * (high - low)
        images = apply_method("hybrid_lrg", rounded, physics, weights)
        errors.append((images.view(2, *masks.shape) - masks).square().mean(dim=(2, 3)))
    return {"mse": torch.cat(errors, dim=1).mean(dim=1).tolist()}


# %%
held_out = min(100, run.profile.test_sections)
at_30, at_70 = run.store.get(Job(hybrid_on_eight_bits, weights=weights["hybrid_lrg"], sections=held_out))["mse"]
fall = 1 - errors.loc[70] / errors.loc[30]
say(f"""On such records hybrid_lrg improves by {1 - at_70 / at_30:.0%}. On the full records it improves by
    {fall.hybrid_lrg:.0%}, and e2e_lrg by {fall.e2e_lrg:z.0%}.""")

# %% [markdown]
# Most of the gain is gone: an 8-bit picture of the record holds little more at 70 dB than at 30. But would more bits
# help? We let `e2e_cmp` train on, with float32 input, and score it on validation specimens.


# %%
def evaluate(network, inputs, masks):
    """Mean cross-entropy, and mean squared error at each SNR."""
    logits, truth = (torch.from_numpy(in_batches(lambda x: network(x.float()), inputs, 10)), masks.cpu().float())
    squares = (logits.sigmoid() - truth).square().mean(dim=(1, 2, 3)).view(-1, len(SNRS_DB))
    entropy = functional.binary_cross_entropy_with_logits(logits, truth)
    return {"entropy": float(entropy), "mse": squares.mean(dim=0).tolist()}


def learn(name, recipe, seed, held_out, start=None, checkpoint=None):
    """Trains a network, and scores it on up to `held_out` training and as many validation specimens."""
    network, _ = fit(name, recipe, seed, checkpoint, start)
    seen = (part[: held_out * len(SNRS_DB)] for part in examples(name, recipe, "training", recipe.specimens))
    unseen = examples(name, recipe, "validation", held_out)
    return {"training": evaluate(network, *seen), "validation": evaluate(network, *unseen)}


# %%
settings = {"name": "e2e_cmp", "recipe": run.profile.unrounded, "seed": 0, "held_out": held_out}
rounded, unrounded = run.store.map(
    [
        Job(score_method, method="e2e_cmp", sections=held_out, weights=weights["e2e_cmp"], split="validation"),
        Job(learn, **settings, start=weights["e2e_cmp"]),
    ]
)
curves = 1000 * pd.DataFrame({"8-bit": rounded["mse"], "float32": unrounded["validation"]["mse"]}, SNRS_DB)
run.table(curves.loc[30:].round(2).T.rename_axis(columns="e2e_cmp, validation MSE × 1000 at dB"), "b_eight_bits")

gain = 1 - curves.loc[70] / curves.loc[30]
ours = f"from 30 to 70 dB e2e_cmp gains {gain.float32:z.0%} with float32 input; hybrid_cmp gains {fall.hybrid_cmp:.0%}"
outcome = "agrees" if gain.float32 < fall.hybrid_cmp / 4 else "differs"
run.claim("B §IV", "End-to-end stalls above 30 dB, and 8-bit input is not the only cause", "stated", ours, outcome)

# %% [markdown]
# The curve stays flat. So the rounding would be enough to stop end-to-end, but removing it does not set it going, at
# least in a training of our length. What a quiet record adds lies in directions thousands of times weaker than the
# signal. Lifting them out takes large, finely balanced weights, which gradient descent is slow to find and which the
# virtual wave gets from linear algebra.
#
# ## Figs. 6–7: how many samples does each need?
#
# The paper trains on 10,000 to 80,000 samples, five times over. The `laptop` profile has the same physics on a grid
# four times coarser (16×64), and fewer samples. Every run takes the same number of steps, so only the amount of data
# differs.

# %%
recipes = run.profile.learning
cases = [(name, recipe, seed) for name in NETWORKS for recipe in recipes for seed in range(run.profile.seeds)]
jobs = (Job(learn, name=name, recipe=recipe, seed=seed, held_out=held_out) for name, recipe, seed in cases)
learning = pd.DataFrame(
    [
        (name, recipe.samples, seed, split, 1000 * result[split]["entropy"])
        for (name, recipe, seed), result in zip(cases, run.store.map(jobs), strict=True)
        for split in ("validation", "training")
    ],
    columns=["method", "samples", "seed", "split", "entropy"],
)
theirs = reported("b_learning").melt(["method", "samples"], ["validation", "training"], "split", "entropy")
figure, row = plt.subplots(1, 2, figsize=(plotting.WIDTH, 3.8))
for axes, title, data in zip(row, ("ours", "published"), (learning, theirs), strict=True):
    style = {"palette": COLOURS, "errorbar": "sd", "marker": "o", "legend": axes is row[1]}
    sns.lineplot(data, x="samples", y="entropy", hue="method", style="split", ax=axes, **style)
    axes.set(xscale="log", title=title, xlabel="training samples", ylabel="cross-entropy × 1000")
    axes.set_xticks(sizes := data.samples.unique(), [f"{size:,}" for size in sizes])
    axes.minorticks_off()
sns.move_legend(row[1], "center left", bbox_to_anchor=(1, 0.5))
run.figure(figure, "b_fig6_7_learning")
run.table(learning.pivot_table("entropy", ["method", "split"], "samples", mean_and_spread), "b_fig6_7_learning")

# %%
loss = learning[learning.split == "validation"].pivot_table("entropy", "seed", ["method", "samples"])
fewest, half, most = (recipes[k].samples for k in (0, -2, -1))
for item, name, stated in (("B Fig. 6", "e2e_lrg", "21.5 to 14.9"), ("B Fig. 7", "hybrid_lrg", "15.2 to 10.8")):
    before, after = loss[name, fewest], loss[name, most]
    ours = f"{before.mean():.1f} to {after.mean():.1f}"
    run.claim(item, f"Eight times the samples lower {name}'s validation loss", stated, ours, verdict(before - after))

saving = pd.concat([loss[f"e2e_{size}", most] - loss[f"hybrid_{size}", half] for size in ("cmp", "lrg")])
ours = f"with half the samples its loss × 1000 is lower by {mean_and_spread(saving)}"
run.claim("B §III", "Hybrid needs fewer samples than end-to-end", "lower by 3.0 to 5.0", ours, verdict(saving))
share = Sections(recipes[0].shrink).masks("validation", held_out).mean()
trivial = 1000 * torch.nn.functional.binary_cross_entropy(share, share)
say(f"Hybrid against end-to-end: {ours}. Answering the share of source pixels everywhere scores {trivial:.0f}.")

# %% [markdown]
# With few samples every network learns them by heart, the large ones most, and the hybrids much less than end-to-end.
# At the other end our curves level off, since there the 500 steps are the limit.
#
# ## Table I: the cost
#
# We count multiply-accumulate operations (MACs) as they run. The paper's first stage works with dense matrices, so
# its count follows from the record's length $N$: about $N^3$ to invert, and $N^2$ for each of 256 columns in each of
# 20 iterations.


# %%
def counted_gmac(function, *arguments):
    with FlopCounterMode(display=False) as counter, torch.no_grad():
        function(*arguments)
    return counter.get_total_flops() / 2e9


gmac = {name: counted_gmac(networks.build(name), torch.zeros(1, 1, 64, 256)) for name in ("e2e_cmp", "e2e_lrg")}
gmac |= {f"dense ADMM, {n:,} frames": (n**3 + 20 * 256 * n**2) / 1e9 for n in (256, 2000)}
gmac["our low-rank ADMM, 256 frames"] = counted_gmac(virtual_waves, record, simulator.fourier, 64)
stated = {"e2e_cmp": 0.40, "e2e_lrg": 0.76, "dense ADMM, 2,000 frames": 65.5}
run.table(pd.DataFrame({"GMAC a section": pd.Series(gmac).round(3), "paper": stated}).loc[list(gmac)], "b_table1_macs")

ours = f"{gmac['e2e_cmp']:.2f} and {gmac['e2e_lrg']:.2f} GMAC"
close = np.allclose([gmac["e2e_cmp"], gmac["e2e_lrg"]], [0.40, 0.76], rtol=0.1)
run.claim("B Table I", "The networks' cost", "0.40 and 0.76 GMAC", ours, "agrees" if close else "differs")
ours = (
    f"{gmac['our low-rank ADMM, 256 frames']:.2f} GMAC in low-rank form; "
    f"{gmac['dense ADMM, 2,000 frames']:.0f} dense at 2,000 frames"
)
outcome = "agrees" if gmac["our low-rank ADMM, 256 frames"] > gmac["e2e_lrg"] else "differs"
run.claim("B Table I", "The virtual wave costs far more than a network", "65.5 GMAC", ours, outcome)

# %% [markdown]
# The paper's 65.5 GMAC is of the order of a dense solve on the phantom's 2,000 frames, not on the benchmark's 256. In
# low-rank form the first stage is cheaper than either network, which removes the main argument for end-to-end.
# Notebook 10 times it.
#
# ## Verdict

# %%
run.finish()

# %% [markdown]
# ## Departures
#
# - Our networks see far fewer samples than the paper's, as the first table shows. To make the most of them we use a
#   one-cycle learning rate, clipped gradients, He initialisation, an output bias at the share of source pixels, and
#   the Muon optimiser. The `paper` profile has the paper's recipe.
# - The networks of Figs. 6–7 train for 500 steps, where the paper gives each 100 epochs. So they show how fast each
#   input is learned as well as how much data it needs.
# - There is one training run of each full-size network. The spread over seeds is known only for the small ones.
# - The 1×1 convolutions come before the bilinear doubling, not after. The result is the same, for 5% fewer MACs.
# - The record's length and the noise's definition are inferred, since the authors' data generator is not public.
#
# **Try this.** Set `example_snr_db = 60`. Which networks now find the source in the shadow?
