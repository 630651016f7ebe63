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
# Notebooks 07 and 08 found heat sources in two stages: from the temperature to a
# [virtual wave](../docs/glossary.md#virtual-wave), and from the wave to a picture. A neural network can replace the
# second stage, which the paper calls **hybrid**. Or it can replace both, which is **end-to-end** (e2e). The paper
# trains a compact (`cmp`) and a large (`lrg`) network each way, and finds that the physics is worth keeping.
#
# **The virtual wave helps a network that is small or short of data, and it helps on very quiet records.** But with
# equal training our two large networks are level on average, and at moderate noise end-to-end is the better one. All
# data here are simulated.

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
from scipy import ndimage
from torch import nn
from torch.nn import functional
from torch.utils.flop_counter import FlopCounterMode

import thermolib
from thermolib import plotting
from thermolib.benchmark.paper_b import PHYSICS, mse_by_section, mse_by_snr, score_methods
from thermolib.benchmark.tables import fig9, reported
from thermolib.companion.claims import jointly, verdict
from thermolib.nn.training import count_weights, device, in_batches, optimise, seeded, trained
from thermolib.nn.unet import UNet
from thermolib.plotting import COLOURS, drawings, mean_and_spread, say
from thermolib.reconstruct import networks
from thermolib.reconstruct.methods import apply_method
from thermolib.reconstruct.networks import NETWORKS
from thermolib.reconstruct.virtual_waves import virtual_waves
from thermolib.simulation.sections import SNRS_DB, Sections, add_noise
from thermolib.store import Job

run = thermolib.start("09_hybrid_vs_end_to_end", profile, recompute, out)

# %% jupyter={"source_hidden": true} tags=["hide-input"]
start, end = "surface temperature\n256 × 256", "sources\n64 × 256"
rows = {
    "End-to-end": [start, "mean of every\nfour frames", "8-bit image", "*U-Net", end],
    "Hybrid": [start, "virtual wave\nby ADMM", "8-bit image", "*U-Net", end],
    "Model-based": [start, "virtual wave\nby ADMM", "f-k migration", "clip and scale", end],
}
run.figure(
    drawings.flow(rows), "b_fig5_pipelines", "Three ways from the record to the sources. Orange parts are learned."
)
run.illustration("B Fig. 5", "The end-to-end, hybrid and model-based pipelines")

# %% [markdown]
# ## What the networks see
#
# Both get a picture as large as the answer, 64 rows by 256 columns. For end-to-end it is the record itself, with
# every four frames averaged. For the hybrid it is the virtual wave. As in the authors' code, each picture is
# stretched to its own range and rounded to 256 grey levels.


# %%
def as_picture(image):
    return (255 * (image - image.min()) / (image.max() - image.min())).round()


simulator = Sections()
record = add_noise(simulator.film(simulator.masks("test", 1, first=3)), snr_db=30, seed=0)
inputs = {
    "e2e": as_picture(record.view(64, 4, 256).mean(dim=1)),
    "hybrid": as_picture(virtual_waves(record, simulator.fourier, 64)[0]),
}
for kind, picture in inputs.items():
    assert (picture - networks.network_input(kind, record, simulator.fourier)[0, 0]).abs().mean() < 0.01

# %% jupyter={"source_hidden": true} tags=["hide-input"]
figure = plotting.sections(inputs, down="row", unit="grey level", limits=(0, 255))
run.figure(figure, "b_network_inputs", "The two inputs for the section of notebook 07, at 30 dB.")

# %% [markdown]
# A **specimen** is one simulated section. Each is filmed at ten signal-to-noise ratios (SNRs), from −20 to 70 dB, and
# so gives ten **samples**. Specimens are split into training,
# [validation](../docs/glossary.md#validation-and-test-sets) and test sets first, so that none is in two of them.
# `shrink` gives the same physics on a coarser grid, where training is quick.


# %%
@lru_cache(maxsize=4)
def examples(kind, split, specimens, shrink=1, rounded=True, first=0):
    """The network's pictures and the true sources, each (specimens × SNRs, 1, depth, y). The SNR changes fastest."""
    simulator, pictures, truths = Sections(shrink), [], []
    for sources, records in simulator.batches(split, specimens, first):
        records = records.to(device()).transpose(0, 1).flatten(0, 1)
        levels = networks.network_input(kind, records, simulator.fourier, simulator.depth, rounded=rounded)
        pictures.append(levels.byte() if rounded else levels)
        truths.append(sources.to(device()).bool().repeat_interleave(len(SNRS_DB), dim=0)[:, None])
    return torch.cat(pictures), torch.cat(truths)


# %% [markdown]
# ## The U-Net
#
# A **[U-Net](../docs/glossary.md#u-net)** turns a picture into another of the same size. On the way down, each level
# applies two 3×3 convolutions and then halves the picture, so that the next level sees twice as far. It needs that
# reach, since a hyperbola is wide. On the way up, each level doubles the picture again and is handed the matching
# level's features from the way down. These **skip connections** bring back the fine detail.


# %%
def two_convolutions(inputs, outputs):
    first, second = nn.Conv2d(inputs, outputs, 3, padding=1), nn.Conv2d(outputs, outputs, 3, padding=1)
    return nn.Sequential(first, nn.ReLU(), second, nn.ReLU())


# %%
class MyUNet(nn.Module):
    def __init__(self, levels):
        super().__init__()
        widths = [16 * 2**level for level in range(levels)]  # the channels double at each level
        self.down = nn.ModuleList(map(two_convolutions, [1, *widths], widths))
        self.halve = nn.ModuleList(nn.Conv2d(2 * w, w, 1) for w in reversed(widths[:-1]))
        self.up = nn.ModuleList(two_convolutions(2 * w, w) for w in reversed(widths[:-1]))
        self.head = nn.Conv2d(16, 1, 1)

    def forward(self, x):
        skips = [self.down[0](x)]
        for block in self.down[1:]:
            skips.append(block(functional.max_pool2d(skips[-1], 2)))
        x = skips.pop()
        for halve, block in zip(self.halve, self.up, strict=True):
            x = halve(functional.interpolate(x, scale_factor=2, mode="bilinear"))
            x = block(torch.cat([x, skips.pop()], dim=1))
        return self.head(x)


# %% [markdown]
# The compact network has three levels and the large one five. That gives the paper's numbers of weights, and with the
# same weights the library's U-Net gives the same output.

# %%
assert [count_weights(MyUNet(levels)) for levels in (3, 5)] == [109_073, 1_810_257]

mine, library, x = MyUNet(levels=5), UNet(levels=5), torch.rand(1, 1, 64, 256)
mine.load_state_dict(library.state_dict())
assert torch.allclose(mine(x), library(x), atol=1e-4)

# %% [markdown]
# ## Train one of each, now
#
# The output at each pixel is a logit, whose sigmoid $p$ is the probability that the pixel belongs to a source. With
# $u$ the truth, 0 or 1, the loss is the **binary cross-entropy**
#
# $$L = -\operatorname{mean}\big[u \ln p + (1 - u) \ln(1 - p)\big].$$
#
# We train two compact networks on a 16×64 grid. They get the same starting weights, the same specimens in the same
# order, and the same steps. Only the input differs. As in the paper, it is first given zero mean and unit standard
# deviation over the training samples. This takes about half a minute.


# %%
def train_live(kind, steps):
    """Yields the step and the validation loss, fifteen times."""
    x, u = (part.cpu().float() for part in examples(kind, "training", steps, shrink=4))
    x_val, u_val = (part.cpu().float() for part in examples(kind, "validation", 30, shrink=4))
    x, x_val = ((part - x.mean()) / x.std() for part in (x, x_val))
    network = MyUNet(levels=3).to(memory_format=torch.channels_last)  # the faster layout on a CPU
    network.load_state_dict(UNet().start_at(u.mean().logit()).state_dict())  # the library's random start
    optimiser = torch.optim.Adam(network.parameters(), lr=1e-3, amsgrad=True)
    for step, batch in enumerate(torch.randperm(len(x)).split(10), start=1):
        loss = functional.binary_cross_entropy_with_logits(network(x[batch]), u[batch])
        optimiser.zero_grad()
        loss.backward()
        optimiser.step()
        if step % max(1, steps // 15) == 0:
            with torch.no_grad():
                yield step, functional.binary_cross_entropy_with_logits(network(x_val), u_val).item()


# %%
curves = {}
for kind in ("e2e", "hybrid"):
    with seeded(0):
        curves[f"{kind}_cmp"] = 1000 * pd.Series(dict(train_live(kind, run.profile.live_steps)))


# %% jupyter={"source_hidden": true} tags=["hide-input"]
def constant_loss(truths):
    """The loss × 1000 of answering the share of source pixels everywhere."""
    return 1000 * functional.binary_cross_entropy(*2 * [truths.float().mean()]).item()


figure, axes = plt.subplots()
for name, curve in curves.items():
    axes.plot(curve, "o-", color=COLOURS[name], ms=3, label=name)
axes.set(xlabel="step", ylabel="validation loss × 1000")
plotting.legend_beside(axes)
trivial = constant_loss(Sections(4).masks("validation", 30))
caption = f"Two compact networks that differ only in their input. A uniform grey would score {trivial:.0f} here."
run.figure(figure, "b_live_training", caption)

# %% [markdown]
# The hybrid pulls ahead within the first steps. Its input already has each source at about the right depth, while the
# end-to-end network must first learn to undo the diffusion.
#
# ## The full-size networks
#
# The same loop, on the full grid, trains the four networks that thermolib ships. It adds the paper's left–right
# flips. A `Recipe` holds the number of specimens, the number of **[epochs](../docs/glossary.md#epoch)** (passes over
# them) and the optimiser's settings, and the library's `optimise` takes the steps, so that a run that is stopped can
# be resumed.


# %%
def untrained(name, pictures, truths):
    """A network that standardises `pictures`, and begins by answering the share of source pixels everywhere."""
    network = networks.build(name).to(device())
    mean, mean_square = (
        torch.cat([part.float().pow(power).mean(dim=(1, 2, 3)) for part in pictures.split(100)]).mean()
        for power in (1, 2)
    )
    network.mean, network.deviation = mean, (mean_square - mean**2).sqrt()
    return network.start_at(truths[:1000].float().mean().logit())


def training_set(name, recipe, seed, specimens):
    """Each seed has specimens of its own."""
    return examples(name.split("_")[0], "training", specimens, recipe.shrink, recipe.rounded, 100_000 * seed)


# %%
def fit(name, recipe, seed, checkpoint):
    """The trained network, and its loss at each step."""
    pictures, truths = training_set(name, recipe, seed, recipe.specimens)
    rng = np.random.default_rng(seed)
    order = np.concatenate([rng.permutation(len(pictures)) for _ in range(int(recipe.epochs) + 1)])

    def batch_loss(step):
        flipped, plain = np.array_split(order[step * recipe.batch : (step + 1) * recipe.batch], 2)
        x, y = (torch.cat([each[flipped].flip(-1), each[plain]]).float() for each in (pictures, truths))
        return functional.binary_cross_entropy_with_logits(network(x), y)

    with seeded(seed):
        network = untrained(name, pictures, truths)
    settings = (recipe.steps, recipe.learning_rate, recipe.schedule, recipe.optimiser)
    return network, optimise(network, batch_loss, *settings, checkpoint, recipe.bfloat16, recipe.weight_decay)


def train_network(name, recipe, seed=0, checkpoint=None):
    return trained(*fit(name, recipe, seed, checkpoint))


# %% [markdown]
# Each training is a `Job` for the store. With the shipped recipes the shipped networks are loaded. With any other
# they are trained, and the notebooks that you run later in the same folder use yours.

# %%
recipes = {name: run.profile.large if name.endswith("lrg") else run.profile.compact for name in NETWORKS}
weights = run.train({name: Job(train_network, name=name, recipe=recipe) for name, recipe in recipes.items()})

# %% jupyter={"source_hidden": true} tags=["hide-input"]
facts = {
    name: {
        "weights": f"{count_weights(networks.build(name)):,}",
        "training samples (paper: 80,000)": f"{recipe.samples:,}",
        "epochs (paper: 100)": f"{recipe.epochs:g}",
        "trained on": weights[name]["provenance"]["machine"]["gpu"] or "a CPU",
    }
    for name, recipe in recipes.items()
}
run.table(pd.DataFrame(facts), "b_networks")

# %% [markdown]
# Within each size, the hybrid and the end-to-end network have had exactly the same training. The large ones have had
# more than the compact ones, so we compare the two *sizes* only further down, at equal steps.
#
# ## Fig. 9: error against noise
#
# The score is the mean squared error ([MSE](../docs/glossary.md#mse)) between a method's picture and the
# [ground truth](../docs/glossary.md#ground-truth), on test [sections](../docs/glossary.md#section) that played no
# part in any training or tuning. The baseline is fkmig, the f-k [migration](../docs/glossary.md#migration) of
# notebook 08.

# %%
scores = score_methods(run.store, {"fkmig": None, **weights}, run.profile.test_sections)
errors, published = 1000 * mse_by_snr(scores), fig9()

# %% jupyter={"source_hidden": true} tags=["hide-input"]
figure, (left, right) = plt.subplots(1, 2, sharey=True, figsize=(plotting.WIDTH, 4))
plotting.error_curves(left, errors)
plotting.error_curves(right, published)
right.legend(*left.get_legend_handles_labels(), loc="center left", bbox_to_anchor=(1, 0.5))
left.get_legend().remove()
left.set(title="ours, on our sections", ylim=(0, 15))
right.set(title="reported, on the authors' sections", ylabel="")
caption = (
    f"The error on {run.profile.test_sections:,} test sections. Our fkmig leaves the plot in heavy noise (notebook 08)."
)
run.figure(figure, "b_fig9_mse", caption)

by_section = 1000 * mse_by_section(scores)
section_means = by_section.groupby("section").mean()
table = errors.round(1).T.assign(mean=errors.mean().round(2))
table = table.assign(**{"standard error": section_means.sem().round(2), "reported mean": published.mean().round(2)})
run.table(table.rename_axis(columns="MSE × 1000 at dB"), "b_fig9_mse")

# %% [markdown]
# Every network is far better than fkmig. The end-to-end curves go flat above about 40 dB, and the paper's above 30
# dB, while the hybrids keep improving, and the compact hybrid beats its end-to-end twin.
#
# The large pair does not repeat the paper. End-to-end is ahead from 0 to 40 dB, the hybrid is ahead above that, and
# on average they are level. A likely reason is that the virtual wave is an estimate, whose damping throws away some
# of what the record holds. A large network that is trained well can use that part. The two panels come from different
# sections, so compare their shapes and not their heights.
#
# ## Fig. 8: a hard example
#
# As in the paper, the noise is as strong as the signal and several sources are close together. The deepest lies
# between and below two others, in their shadow.

# %%
hard = torch.zeros(1, 64, 256)
for z, y, side in ((18, 52, 7), (27, 74, 9), (20, 172, 9), (22, 204, 11), (38, 189, 11)):
    hard[0, z - side // 2 : z + side // 2 + 1, y - side // 2 : y + side // 2 + 1] = 1
record = add_noise(simulator.film(hard), example_snr_db, seed=0)
pictures = {name: apply_method(name, record, PHYSICS, weights.get(name))[0] for name in ("fkmig", *NETWORKS)}

# %% jupyter={"source_hidden": true} tags=["hide-input"]
shown = {f"{name}: MSE × 1000 = {1000 * (u - hard).square().mean():.0f}": u for name, u in pictures.items()}
figure = plotting.sections({"the truth": hard[0]} | shown, unit="output", limits=(0, 1), truth=hard[0].numpy() > 0)
figure.axes[0].annotate("shadowed", (182, 40), (120, 54), color="white", arrowprops={"arrowstyle": "->", "color": "w"})
run.figure(
    figure, "b_fig8_hard_example", f"One hard section at {example_snr_db:g} dB. The outlines are the true sources."
)
shadowed = {name: pictures[name][33:44, 184:195].mean().item() for name in NETWORKS}
say(f"""The networks draw clean, separate sources where fkmig smears. Inside the shadowed source, though, the best mean
    output of any network is {max(shadowed.values()):.1f}, where it should be 1.
    {"**All four miss it.**" if max(shadowed.values()) < 0.5 else ""}""")

# %% [markdown]
# From its example the paper concludes that only the large networks detect the deep sources. One picture cannot settle
# that, so we count. A source is **found** if the output exceeds 0.5 anywhere inside it.


# %%
def sources_found(method, weights, sections, snr_db):
    """The section, the depth of the centre and the highest output of every source in the test sections."""
    simulator, rows = Sections(), []
    sources = simulator.masks("test", sections)
    pictures = apply_method(method, add_noise(simulator.film(sources), snr_db, seed=0), PHYSICS, weights)
    for section, (truth, picture) in enumerate(zip(sources.numpy(), pictures.numpy(), strict=True)):
        labels, count = ndimage.label(truth)
        for inside in (labels == label for label in range(1, count + 1)):
            rows.append([section, np.nonzero(inside)[0].mean(), picture[inside].max()])
    return {"sources": np.array(rows)}


# %%
counted = min(300, run.profile.test_sections)
jobs = (Job(sources_found, method=name, weights=weights[name], sections=counted, snr_db=0) for name in NETWORKS)
results = dict(zip(NETWORKS, run.store.map(jobs), strict=True))

# %% jupyter={"source_hidden": true} tags=["hide-input"]
section, depth, _ = results["e2e_cmp"]["sources"].T
band = pd.cut(depth, [0, 25.5, 36.5, 64], labels=["14–25 px", "26–36 px", "37–48 px"])
found = pd.DataFrame({name: result["sources"][:, 2] > 0.5 for name, result in results.items()}, dtype=float)
table = found.groupby(band, observed=True).mean().T.map("{:.0%}".format)
run.table(table.rename_axis(columns="found at 0 dB, by depth"), "b_fig8_found_by_depth")
deep = found[depth > 36.5].groupby(section[depth > 36.5]).mean()

# %% [markdown]
# The large networks find more of the deep sources, but the compact ones find many too, after a third of the training.
# So we see a difference of degree. The paper's "only" would need the compact ones to find under half as many.
#
# ## Fig. 10: why end-to-end stops improving
#
# Above 30 dB the end-to-end curves of Fig. 9 are flat, while the hybrids keep improving. The paper's explanation is
# that from 30 to 70 dB the record hardly changes, but its virtual wave does. We measure that change on many sections.

# %%
sources = simulator.masks("test", run.profile.stage_sections)
at_snr = {snr: add_noise(simulator.film(sources), snr, seed=0) for snr in (30, 70)}
inputs = {("e2e", snr): networks.rescale_time(records, simulator.fourier) for snr, records in at_snr.items()}
inputs |= {("hybrid", snr): virtual_waves(records, simulator.fourier, 64) for snr, records in at_snr.items()}
for kind in ("e2e", "hybrid"):  # both noise levels go on the quiet one's scale
    low, high = (extreme(inputs[kind, 70], dim=(1, 2), keepdim=True) for extreme in (torch.amin, torch.amax))
    inputs |= {(kind, snr): (inputs[kind, snr] - low) / (high - low) for snr in at_snr}
change = {kind: (inputs[kind, 30] - inputs[kind, 70]).square() for kind in ("e2e", "hybrid")}
factors = pd.Series(change["hybrid"].mean(dim=(1, 2)) / change["e2e"].mean(dim=(1, 2)))

# %% jupyter={"source_hidden": true} tags=["hide-input"]
shown = {f"{kind} input at {snr} dB": inputs[kind, snr][-1] for snr in at_snr for kind in change}
shown |= {f"squared difference × {gain:,}": gain * change[kind][-1] for kind, gain in (("e2e", 10_000), ("hybrid", 10))}
figure = plotting.sections(shown, down="row", unit="share of the range", limits=(0, 1))
run.figure(figure, "b_fig10_inputs", "Each input at two noise levels, and their difference, magnified as in the paper.")
factor = f"about {float(f'{np.exp(np.log(factors).mean()):.1g}'):,.0f} times"
say(f"""The record's difference is faint noise. The wave's has a pattern, and over {len(factors)} sections its mean
    square is {factor} as large. The paper finds about 1,000 times on its one example.""")

# %% [markdown]
# ### A question of our own: is it the rounding?
#
# The paper does not mention that its code rounds the inputs to 8 bits. For the record, that rounding is a noise of
# its own at about 50 dB, so it could be the floor. To find out, we cut the record to 64 frames and round it *first*,
# and then hand it to the hybrid.


# %%
def hybrid_on_eight_bits(weights, sections):
    """hybrid_lrg's error at 30 and 70 dB when its record is only 64 frames rounded to 8 bits, as end-to-end's is."""
    errors, physics = [], replace(PHYSICS, fourier=networks.FRAMES_PER_ROW * PHYSICS.fourier)
    for sources, records in Sections().batches("test", sections):
        few = records[[SNRS_DB.index(30), SNRS_DB.index(70)], :, :: networks.FRAMES_PER_ROW].flatten(0, 1)
        low, high = few.amin(dim=(1, 2), keepdim=True), few.amax(dim=(1, 2), keepdim=True)
        pictures = apply_method("hybrid_lrg", low + networks.own_range(few) / 255 * (high - low), physics, weights)
        errors.append((pictures.view(2, *sources.shape) - sources).square().mean(dim=(2, 3)))
    return {"mse": torch.cat(errors, dim=1).mean(dim=1).tolist()}


# %%
job = Job(hybrid_on_eight_bits, weights=weights["hybrid_lrg"], sections=min(100, run.profile.test_sections))
at_30, at_70 = run.store.get(job)["mse"]
fall = 1 - errors.loc[70] / errors.loc[30]
say(f"""From 30 to 70 dB hybrid_lrg's MSE × 1000 now goes from {1000 * at_30:.1f} to {1000 * at_70:.1f}. On the full
    records it falls by {fall.hybrid_lrg:.0%}.""")

# %% [markdown]
# On such short, rounded records the error no longer falls with the noise. So the input could be what stops
# end-to-end. We test below whether removing it helps.
#
# ## Figs. 6–7: how many samples does each need?
#
# The paper trains every network on 10,000 to 80,000 samples, five times over. It watches the validation loss, and the
# **generalisation gap**: how much worse a network does on new specimens than on those that it was trained on. We do
# the same on the 16×64 grid, with fewer samples. Every run takes the same number of steps, so only the amount of data
# differs.
#
# Some specimens are much harder than others, which could pass for a gap. So each [seed](../docs/glossary.md#seed)'s
# network is validated on the next seed's training specimens. Over all the seeds, both losses then come from the same
# specimens.


# %%
def evaluate(network, pictures, truths):
    """The mean cross-entropy, and the MSE at each SNR."""
    logits, truths = torch.from_numpy(in_batches(lambda x: network(x.float()), pictures, 50)), truths.cpu().float()
    squares = (logits.sigmoid() - truths).square().mean(dim=(1, 2, 3)).view(-1, len(SNRS_DB))
    entropy = functional.binary_cross_entropy_with_logits(logits, truths)
    return {"entropy": float(entropy), "mse": squares.mean(dim=0).tolist()}


def learn(name, recipe, seed, other_seed, scored, checkpoint=None):
    """Trains a network, and scores it on the first `scored` of its own specimens and of another seed's."""
    network, _ = fit(name, recipe, seed, checkpoint)
    owners = {"training": seed, "validation": other_seed}
    return {split: evaluate(network, *training_set(name, recipe, owner, scored)) for split, owner in owners.items()}


# %%
def learning_job(name, recipe, seed):
    other_seed, scored = (seed + 1) % max(2, run.profile.seeds), min(100, run.profile.learning[0].specimens)
    return Job(learn, name=name, recipe=recipe, seed=seed, other_seed=other_seed, scored=scored)


seeds = range(run.profile.seeds)
cases = [(name, recipe, seed) for seed in seeds for recipe in run.profile.learning for name in NETWORKS]
learned = dict(zip(cases, run.store.map(learning_job(*case) for case in cases), strict=True))

# %% jupyter={"source_hidden": true} tags=["hide-input"]
learning = pd.DataFrame(
    {"method": name, "samples": recipe.samples, "seed": seed, "split": split, "loss": 1000 * result[split]["entropy"]}
    for (name, recipe, seed), result in learned.items()
    for split in ("validation", "training")
)
theirs = reported("b_learning").melt(["method", "samples"], ["validation", "training"], "split", "loss")
figure, grid = plt.subplots(2, 2, sharey="row", figsize=(plotting.WIDTH, 5.6))
for row, (source, data) in zip(grid, {"ours, 16×64": learning, "reported, 64×256": theirs}.items(), strict=True):
    for axes, kind in zip(row, ("e2e", "hybrid"), strict=True):
        style = {"palette": COLOURS, "errorbar": None, "marker": "o", "legend": data is learning}
        rows = data[data.method.str.startswith(kind)]
        sns.lineplot(rows, x="samples", y="loss", hue="method", style="split", ax=axes, **style)
        axes.set(xscale="log", title=f"{kind}: {source}", xlabel="training samples", ylabel="cross-entropy × 1000")
        axes.set_xticks(sizes := data.samples.unique(), [f"{size:,}" for size in sizes])
        axes.minorticks_off()
for axes in grid[0]:
    sns.move_legend(axes, "upper right", ncols=2)
caption = "The loss against the size of the training set. The distance between a solid and a dashed line is the gap."
run.figure(figure, "b_fig6_7_learning", caption)

loss, seen = (
    learning[learning.split == split].pivot_table("loss", "seed", ["method", "samples"])
    for split in ("validation", "training")
)
gap, constant = loss - seen, constant_loss(Sections(run.profile.learning[0].shrink).masks("training", 1000))
table = {"validation loss × 1000": loss.apply(mean_and_spread), "gap × 1000": gap.apply(mean_and_spread)}
run.table(pd.concat({title: values.unstack() for title, values in table.items()}), "b_fig6_7_learning")
say(f"The spreads are standard deviations over {len(seeds)} seeds. A constant answer has a loss of {constant:.0f}.")

# %% [markdown]
# With few samples a network learns them by heart: its training loss is low, and its validation loss is not. The large
# networks do that most, and the hybrids much less than end-to-end. More samples close the gap. At the right our
# curves level off, since there the number of steps is the limit, and so the large networks gain little over the
# compact ones.
#
# The networks on the coarse grid also answer the question about rounding. We train `e2e_cmp` once more, on input that
# is not rounded.

# %%
recipe = run.profile.learning[-1]
unrounded = run.store.map(
    learning_job("e2e_cmp", replace(recipe, rounded=False, bfloat16=False), seed) for seed in seeds
)


# %% jupyter={"source_hidden": true} tags=["hide-input"]
def improvement(results):
    at_30, at_70 = (pd.Series([r["validation"]["mse"][SNRS_DB.index(snr)] for r in results]) for snr in (30, 70))
    return mean_and_spread(100 * (1 - at_70 / at_30), 0)


e2e, hybrid = (improvement([learned[name, recipe, seed] for seed in seeds]) for name in ("e2e_cmp", "hybrid_cmp"))
say(f"""From 30 to 70 dB its error falls by {improvement(unrounded)}%. With rounded input it falls by {e2e}%, and the
    hybrid's by {hybrid}%.""")

# %% [markdown]
# So more bits do not set end-to-end going, at least in a training of our length. What a quiet record adds lies in
# patterns that are thousands of times weaker than the signal. Lifting them out takes large, finely balanced weights.
# Gradient descent is slow to find those, and the virtual wave gets them from linear algebra.
#
# ## Table I: the cost
#
# The paper counts **multiply-accumulate operations**, in billions (GMAC). We count the networks' as they run. Its
# first stage works with dense matrices on the raw record, so that count follows from the record's length $N$: about
# $N^3$ to invert, and $N^2$ for each of 256 columns in each of 20 iterations.


# %%
def counted_gmac(function, *arguments):
    with FlopCounterMode(display=False) as counter, torch.no_grad():
        function(*arguments)
    return counter.get_total_flops() / 2e9


gmac = {"compact U-Net": counted_gmac(MyUNet(3), x), "large U-Net": counted_gmac(MyUNet(5), x)}
gmac |= {f"dense ADMM, {n:,} frames": (n**3 + 20 * 256 * n**2) / 1e9 for n in (256, 2000)}
gmac["our low-rank ADMM, 256 frames"] = counted_gmac(virtual_waves, record, simulator.fourier, 64)

# %% jupyter={"source_hidden": true} tags=["hide-input"]
stated = pd.Series({"compact U-Net": 0.40, "large U-Net": 0.76, "dense ADMM, 2,000 frames": 65.5})
gmac = pd.Series(gmac)
run.table(pd.DataFrame({"GMAC a section": gmac.round(2), "reported": stated}).loc[gmac.index], "b_table1_macs")

# %% [markdown]
# The networks cost what the paper says. Its 65.5 GMAC for the virtual wave is of the order of a dense solve on the
# 2,000 frames of its measurement, which is indeed far more than a network. The last row is no disagreement with that.
# The low-rank ADMM of notebook 07 keeps only the few patterns whose singular values matter. It is a faster way to the
# same wave, and it removes the paper's main reason to prefer end-to-end.
#
# ## Verdict
#
# Where a row has four entries, they are for `e2e_cmp`, `e2e_lrg`, `hybrid_cmp` and `hybrid_lrg`. Where it has two,
# they are for the two routes or the two sizes, in that same order. "More samples" compares the largest training set
# with the smallest, and "half of them" the hybrid on half of the samples with end-to-end on all. Methods are compared
# section by section, or seed by seed on the coarse grid. Our training, which is shorter than the paper's and has
# another optimiser, could be the cause of a difference in Figs. 6–9, and our guess at the record's length could be in
# Fig. 10. Those can be inconclusive, but they cannot count against the paper.


# %% jupyter={"source_hidden": true} tags=["hide-input"]
def against(values, pairs, digits=1):
    return "; ".join(f"{values[a]:.{digits}f} against {values[b]:.{digits}f}" for a, b in pairs)


INPUTS = [("hybrid_cmp", "e2e_cmp"), ("hybrid_lrg", "e2e_lrg")]
SIZES = [("e2e_lrg", "e2e_cmp"), ("hybrid_lrg", "hybrid_cmp")]
fewest, half, most = (run.profile.learning[n].samples for n in (0, -2, -1))
ours_at, theirs_at = loss.mean(), theirs[theirs.split == "validation"].set_index(["method", "samples"]).loss
their_gap = theirs_at - theirs[theirs.split == "training"].set_index(["method", "samples"]).loss


def claim_on_learning(claim, reported_values, values, lower, higher):
    """That `values` are lower in each case of `lower` than in its partner in `higher`. A case is (method, size)."""
    sizes = {"ours": (fewest, half, most), "theirs": (10_000, 40_000, 80_000)}
    pairs = {
        whose: [((a, n[i]), (b, n[j])) for (a, i), (b, j) in zip(lower, higher, strict=True)]
        for whose, n in sizes.items()
    }
    # Beating a network that is worse than a constant answer shows nothing.
    outcome = jointly(verdict(values[b].clip(upper=constant) - values[a], confounded=True) for a, b in pairs["ours"])
    run.claim(
        "B Figs. 6–7", claim, against(reported_values, pairs["theirs"]), against(values.mean(), pairs["ours"]), outcome
    )


def at(size, *names):
    return [(name, size) for name in names]


FEWEST, HALF, MOST = range(3)
COMPACT, LARGE = ("e2e_cmp", "hybrid_cmp"), ("e2e_lrg", "hybrid_lrg")
E2E, HYBRID = NETWORKS[:2], NETWORKS[2:]
claim_on_learning("More samples lower the loss (× 1000)", theirs_at, loss, at(MOST, *NETWORKS), at(FEWEST, *NETWORKS))
claim_on_learning("More samples shrink the gap", their_gap, gap, at(MOST, *NETWORKS), at(FEWEST, *NETWORKS))
claim_on_learning("Compact networks have the smaller gap", their_gap, gap, at(MOST, *COMPACT), at(MOST, *LARGE))
claim_on_learning("Large networks have the lower loss", theirs_at, loss, at(MOST, *LARGE), at(MOST, *COMPACT))
claim_on_learning("Hybrid needs fewer samples: half of them", theirs_at, loss, at(HALF, *HYBRID), at(MOST, *E2E))

ours = "; ".join(f"{deep[small].mean():.0%} against {deep[large].mean():.0%}" for large, small in SIZES)
outcome = jointly(verdict(deep[large] - 2 * deep[small], confounded=True) for large, small in SIZES)
run.claim(
    "B Fig. 8",
    "Only the large networks find deep sources (share found, compact against large)",
    "one picture",
    ours,
    outcome,
)

orders = {
    "Every network beats fkmig": [(name, "fkmig") for name in NETWORKS],
    "Hybrid beats end-to-end, in the compact network": INPUTS[:1],
    "Hybrid beats end-to-end, in the large network": INPUTS[1:],
}
for claim, pairs in orders.items():
    outcome = jointly(verdict(section_means[b] - section_means[a], confounded=True) for a, b in pairs)
    run.claim(
        "B Fig. 9",
        f"{claim} (mean MSE × 1000)",
        against(published.mean(), pairs, 2),
        against(errors.mean(), pairs, 2),
        outcome,
    )

leads = [by_section.loc[snr, b] - by_section.loc[snr, a] for a, b in INPUTS for snr in SNRS_DB]
ours = f"at {sum(lead.mean() > 0 for lead in leads)} of {len(leads)} points"
outcome = jointly(verdict(lead, confounded=True) for lead in leads)
run.claim("B Fig. 9", "Hybrid is consistently ahead, at every SNR in both sizes", "at 20 of 20 points", ours, outcome)

# "About level" is a change of under a tenth, and "keeps improving" is more.
beyond_a_tenth = 0.9 * by_section.loc[30] - by_section.loc[70]
outcome = jointly(
    [*(verdict(beyond_a_tenth[name]) for name in HYBRID), *(verdict(-beyond_a_tenth[name]) for name in E2E)]
)
falls = [
    ", ".join(f"{1 - table.loc[70, n] / table.loc[30, n]:z.0%}" for n in NETWORKS) for table in (published, errors)
]
run.claim("B Fig. 9", "Above 30 dB end-to-end stays level and hybrid improves (fall of the MSE)", *falls, outcome)

claim = "From 30 to 70 dB the virtual wave changes about 1,000 times more than the record"
run.claim("B Fig. 10", claim, "about 1,000 times", factor, verdict(np.log(factors), np.log(1000), confounded=True))

compact, large, dense = gmac[stated.index]
outcome = jointly(verdict(0.02 - abs(gmac[name] - stated[name]), standard_error=0) for name in stated.index[:2])
run.claim("B Table I", "The networks' cost", "0.40 and 0.76 GMAC", f"{compact:.2f} and {large:.2f} GMAC", outcome)
ours, outcome = f"{dense:.0f} against {large:.2f} GMAC", verdict(dense - large, standard_error=0)
run.claim("B Table I", "A raw record's virtual wave costs more than a network", "65.5 against 0.76 GMAC", ours, outcome)
run.finish()

# %% [markdown]
# ## Departures
#
# - Our networks get the paper's 80,000 training samples, but for a few epochs where it has 100. To make the most of
#   them we use batches of 16, a learning rate that rises and falls, clipped gradients, He initialisation, an output
#   bias at the share of source pixels, and the Muon optimiser with weight decay. The arithmetic is bfloat16 where the
#   processor has it. In short trials on validation sections, both inputs did best with the same learning rate. The
#   `paper` profile has the paper's recipe.
# - The networks of Figs. 6–7 have a grid four times coarser, an eighth of the samples and 1,125 steps each, where the
#   paper gives each 100 epochs. So the smaller sets are repeated more often than the larger ones, which favours a
#   shrinking gap. Only the order of the losses can be compared with the paper's.
# - There is one training run of each full-size network. The spread over seeds is known only for the small ones.
# - The library applies the 1×1 convolutions before the doubling. The result is the same, for 5% fewer operations.
# - The record's length and the noise's definition are inferred, since the authors' data generator is not public. So
#   our errors and the reported ones come from different sections, and neither can be said to beat the other.
#
# **Try this.** Set `example_snr_db = 60`. All but the compact end-to-end network now find the shadowed source.
#
# **Next,** [notebook 10](10_rod_phantom.ipynb) takes the networks from squares to steel rods.
