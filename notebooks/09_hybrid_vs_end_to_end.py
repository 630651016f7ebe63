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
# *Paper B, §III–IV, Figs. 5, 8 and 9, Table I.*
#
# Notebooks 07 and 08 found heat sources in two stages: from the temperature to a
# [virtual wave](../docs/glossary.md#virtual-wave), and from the wave to a picture. A neural network can replace the
# second stage, which the paper calls **hybrid**. Or it can replace both, which is **end-to-end** (e2e). The paper
# trains a compact (`cmp`) and a large (`lrg`) network each way, and finds that the physics is worth keeping.
#
# **The virtual wave lowers the error by a fifth in the compact network, and by 8% in the large one,** over three
# trainings each with the paper's optimiser. The paper has 28% and 27%. The gain lies in quiet records, and it depends
# on the optimiser: the large pair that we ship had a stronger one, and comes out level. All data here are simulated.
#
# **You will learn**
#
# - how a U-Net is built, and why it suits a picture of hyperbolas;
# - how to train two networks that differ in nothing but their input;
# - how each route's error depends on the noise, and why one training cannot settle a comparison.

# %% tags=["parameters"]
profile = "laptop"
recompute = False
out = "output"
example_snr_db = 0.0
train_protocol = False  # runs the deciding trainings that are not stored: an hour each

# %%
from dataclasses import replace

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
import torch
from scipy import ndimage
from torch import nn
from torch.nn import functional
from torch.utils.flop_counter import FlopCounterMode

import thermolib
from thermolib import plotting
from thermolib.benchmark import (
    PHYSICS,
    Recipe,
    examples,
    fig9,
    fit,
    lead,
    mse_by_section,
    mse_by_snr,
    replicates,
    reported,
    score_methods,
)
from thermolib.nn import UNet, count_weights, seeded, trained
from thermolib.plotting import COLOURS, say
from thermolib.reconstruct import NETWORKS, apply_method, network_input, virtual_waves
from thermolib.simulation import SNRS_DB, Sections, add_noise
from thermolib.store import Job, experiment

run = thermolib.start("09_hybrid_vs_end_to_end", profile, recompute, out)

# %% jupyter={"source_hidden": true} tags=["hide-input"]
start, end = "surface temperature\n256 × 256", "sources\n64 × 256"
wave = "virtual wave\nby ADMM"
rows = {
    "End-to-end": [start, "mean of every\nfour frames", "8-bit image", "*U-Net", end],
    "Hybrid": [start, wave, "8-bit image", "*U-Net", end],
    "Model-based": [start, wave, "f-k migration", "clip and scale", end],
}
figure = plotting.flow(rows)
caption = "Three ways from the record to the sources. Orange parts are learned."
run.figure(figure, "b_fig5_pipelines", caption)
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
sources = simulator.masks("test", 1, first=3)
record = add_noise(simulator.film(sources), snr_db=30, seed=0)
inputs = {
    "e2e": as_picture(record.view(64, 4, 256).mean(dim=1)),
    "hybrid": as_picture(virtual_waves(record, simulator.fourier, 64)[0]),
}
for kind, picture in inputs.items():
    by_library = network_input(kind, record, simulator.fourier)[0, 0]
    assert (picture - by_library).abs().mean() < 0.01

# %% jupyter={"source_hidden": true} tags=["hide-input"]
figure = plotting.sections(inputs, down="row", unit="grey level", limits=(0, 255))
caption = "The two inputs for the section of notebook 07, at 30 dB."
run.figure(figure, "b_network_inputs", caption)

# %% [markdown]
# A **specimen** is one simulated section. Each is filmed at ten signal-to-noise ratios (SNRs), from −20 to 70 dB, and
# so gives ten **samples**. Specimens are split into training,
# [validation](../docs/glossary.md#validation-and-test-sets) and test sets first, so that none is in two of them.
# The library's `examples` makes such a set. Its `shrink` gives the same physics on a coarser grid, where training is
# quick.

# %% [markdown]
# ## The U-Net
#
# A **[U-Net](../docs/glossary.md#u-net)** turns a picture into another of the same size. On the way down, each level
# applies two 3×3 convolutions and then halves the picture, so that the next level sees twice as far. It needs that
# reach, since a hyperbola is wide. On the way up, each level doubles the picture again and is handed the matching
# level's features from the way down. These **skip connections** bring back the fine detail.


# %%
def two_convolutions(inputs, outputs):
    first = nn.Conv2d(inputs, outputs, 3, padding=1)
    second = nn.Conv2d(outputs, outputs, 3, padding=1)
    return nn.Sequential(first, nn.ReLU(), second, nn.ReLU())


class MyUNet(nn.Module):
    def __init__(self, levels):
        super().__init__()
        # the channels double at each level
        widths = [16 * 2**level for level in range(levels)]
        self.down = nn.ModuleList(map(two_convolutions, [1, *widths], widths))
        upward = widths[-2::-1]
        self.halve = nn.ModuleList(nn.Conv2d(2 * w, w, 1) for w in upward)
        self.up = nn.ModuleList(two_convolutions(2 * w, w) for w in upward)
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

# %% jupyter={"source_hidden": true} tags=["hide-input"]
caption = (
    "The large U-Net's tensors, as channels × rows × columns. The compact one turns "
    "back up at the third level."
)
run.figure(plotting.u_net(mine, x), "b_u_net", caption)

# %% [markdown]
# ## Train one of each, now
#
# The output at each pixel is a logit, whose sigmoid $p$ is the probability that the pixel belongs to a source. With
# $u$ the truth, 0 or 1, the loss is the **binary cross-entropy**
#
# $$L = -\operatorname{mean}\big[u \ln p + (1 - u) \ln(1 - p)\big].$$
#
# We train two compact networks on a 16×64 grid. They get the same random starting weights, from the library, the same
# specimens in the same order, and the same steps. Only the input differs. As in the paper, it is first given zero mean
# and unit standard deviation over the training samples. This takes about half a minute.


# %%
cross_entropy = functional.binary_cross_entropy_with_logits


def samples(kind, split, specimens):
    x, u = (part.cpu().float() for part in examples(kind, split, specimens, shrink=4))
    return x, u.repeat_interleave(10, dim=0)  # a specimen's ten samples share one truth


def train_live(kind, steps):
    """Yields the step and the validation loss, fifteen times."""
    x, u = samples(kind, "training", steps)
    x_val, u_val = samples(kind, "validation", 30)
    x, x_val = ((part - x.mean()) / x.std() for part in (x, x_val))
    network = MyUNet(levels=3).to(memory_format=torch.channels_last)  # faster on a CPU
    network.load_state_dict(UNet().start_at(u.mean().logit()).state_dict())
    optimiser = torch.optim.Adam(network.parameters(), lr=1e-3, amsgrad=True)
    for step, batch in enumerate(torch.randperm(len(x)).split(10), start=1):
        loss = cross_entropy(network(x[batch]), u[batch])
        optimiser.zero_grad()
        loss.backward()
        optimiser.step()
        if step % max(1, steps // 15) == 0:
            with torch.no_grad():
                yield step, cross_entropy(network(x_val), u_val).item()


# %%
curves, steps = {}, run.size(smoke=2, laptop=900, paper=900)
for kind in ("e2e", "hybrid"):
    with seeded(0):
        curves[f"{kind}_cmp"] = 1000 * pd.Series(dict(train_live(kind, steps)))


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
caption = (
    "Two compact networks that differ only in their input. A uniform grey would score "
    f"{trivial:.0f} here."
)
run.figure(figure, "b_live_training", caption)

# %% [markdown]
# The hybrid pulls ahead within the first steps. Its input already has each source at about the right depth, while the
# end-to-end network must first learn to undo the diffusion.
#
# ## The full-size networks
#
# The library's `fit` is the same loop, with the paper's left–right flips, and with checkpoints from which a stopped run
# resumes. A `Recipe` holds the number of specimens, the number of **[epochs](../docs/glossary.md#epoch)** (passes over
# them) and the optimiser's settings. Its defaults are the paper's. The four networks that thermolib ships have far
# fewer epochs, and make up for some of that with the Muon optimiser.

# %%
fast = Recipe(batch=16, schedule=True, bfloat16=True, validation=0)
fast = replace(fast, optimiser="muon", weight_decay=0.1)
compact = replace(fast, epochs=1, learning_rate=3e-3)
large = replace(fast, epochs=3, learning_rate=1.5e-3)
compact, large = run.size(
    smoke=(compact.tiny(), large.tiny()),
    laptop=(compact, large),
    paper=(Recipe(), Recipe()),
)

# %% [markdown]
# Each training is a `Job` for the store. With the shipped recipes the shipped networks are loaded. With any other
# they are trained, and the notebooks that you run later in the same folder use yours.


# %%
@experiment(probe={"recipe": Recipe.tiny})
def train_network(name, recipe, seed=0, checkpoint=None):
    return trained(*fit(name, recipe, seed, checkpoint))


recipes = {name: large if name.endswith("lrg") else compact for name in NETWORKS}
jobs = {name: Job(train_network, name=name, recipe=recipes[name]) for name in NETWORKS}
weights = run.train(jobs)

# %% jupyter={"source_hidden": true} tags=["hide-input"]
facts = {
    name: {
        "weights": f"{count_weights(MyUNet(5 if name.endswith('lrg') else 3)):,}",
        "training samples (paper: 80,000)": f"{recipe.samples:,}",
        "epochs (paper: 100)": f"{recipe.epochs:g}",
        "trained on": weights[name]["provenance"]["machine"]["gpu"] or "a CPU",
    }
    for name, recipe in recipes.items()
}
run.table(pd.DataFrame(facts), "b_networks")

# %% [markdown]
# Within each size, the hybrid and the end-to-end network have had exactly the same training. The large ones have had
# more than the compact ones, so this figure does not compare the two *sizes* fairly.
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
entries = left.get_legend_handles_labels()
right.legend(*entries, loc="center left", bbox_to_anchor=(1, 0.5))
left.get_legend().remove()
left.set(title="ours, on our sections", ylim=(0, 15))
right.set(title="reported, on the authors' sections", ylabel="")
caption = (
    f"The error on {run.profile.test_sections:,} test sections. Our fkmig leaves the "
    "plot in heavy noise (notebook 08)."
)
run.figure(figure, "b_fig9_mse", caption)

by_section = 1000 * mse_by_section(scores)
section_means = by_section.groupby("section").mean()
table = errors.round(1).T.assign(mean=errors.mean().round(2))
table["standard error"] = section_means.sem().round(2)
table["reported mean"] = published.mean().round(2)
run.table(table.rename_axis(columns="MSE × 1000 at dB"), "b_fig9_mse")

# %% [markdown]
# Every network is far better than fkmig. The end-to-end curves go flat above about 40 dB, and the paper's above 30
# dB, while the hybrids keep improving, and the compact hybrid beats its end-to-end twin.
#
# The large pair does not repeat the paper. End-to-end is ahead from 0 to 40 dB, the hybrid is ahead above that, and
# on average they are level. Our optimiser may be the reason, and [notebook 18](18_what_the_wave_buys.ipynb) looks into
# that. The two panels come from different sections, so compare their shapes and not their heights.
#
# ## Fig. 8: a hard example
#
# As in the paper, the noise is as strong as the signal and several sources are close together. The deepest lies
# between and below two others, in their shadow.

# %%
hard = torch.zeros(1, 64, 256)
squares = [(18, 52, 7), (27, 74, 9), (20, 172, 9), (22, 204, 11), (38, 189, 11)]
for z, y, side in squares:
    hard[0, z - side // 2 : z + side // 2 + 1, y - side // 2 : y + side // 2 + 1] = 1
record = add_noise(simulator.film(hard), example_snr_db, seed=0)
pictures = {
    name: apply_method(name, record, PHYSICS, weights.get(name))[0]
    for name in ("fkmig", *NETWORKS)
}

# %% jupyter={"source_hidden": true} tags=["hide-input"]
shown = {"the truth": hard[0]}
for name, u in pictures.items():
    shown[f"{name}: MSE × 1000 = {1000 * (u - hard).square().mean():.0f}"] = u
truth = hard[0].numpy() > 0
figure = plotting.sections(shown, unit="output", limits=(0, 1), truth=truth)
arrow = {"arrowstyle": "->", "color": "white"}
figure.axes[0].annotate("shadowed", (182, 40), (120, 54), color="w", arrowprops=arrow)
caption = (
    f"One hard section at {example_snr_db:g} dB. The outlines are the true sources."
)
run.figure(figure, "b_fig8_hard_example", caption)
shadowed = {name: pictures[name][33:44, 184:195].mean().item() for name in NETWORKS}
say(f"""The networks draw clean, separate sources where fkmig smears. Inside the
    shadowed source, though, the best mean output of any network is
    {max(shadowed.values()):.1f}, where it should be 1.
    {"**All four miss it.**" if max(shadowed.values()) < 0.5 else ""}""")

# %% [markdown]
# Drag the noise to see what each route is given, and what its compact network makes of it. Above 30 dB the record
# looks the same to the eye, while the wave keeps growing sharper.


# %% jupyter={"source_hidden": true} tags=["hide-input"]
def both_routes(snr_db):
    record = add_noise(simulator.film(hard), snr_db, seed=0)
    given, answers = {}, {}
    for name, title in {"e2e_cmp": "the record", "hybrid_cmp": "the wave"}.items():
        given[title] = network_input(name, record, simulator.fourier)[0, 0] / 255
        u = apply_method(name, record, PHYSICS, weights[name])[0]
        answers[f"{name}: MSE × 1000 = {1000 * (u - hard).square().mean():.0f}"] = u
    style = {"down": "row", "unit": "input or output", "limits": (0, 1)}
    return plotting.sections(given | answers, truth=truth, **style)


caption = "End-to-end on the left, and hybrid on the right. The sources are outlined."
controls = {"SNR (dB)": SNRS_DB}
plotting.slider(both_routes, controls, [30], caption, few=profile == "smoke")

# %% [markdown]
# From its example the paper concludes that only the large networks detect the deep sources. One picture cannot settle
# that, so we count. A source is **found** if the output exceeds 0.5 anywhere inside it.


# %%
@experiment(probe={"sections": 2})
def sources_found(method, weights, sections, snr_db):
    """For each source: its section, its depth, and the highest output inside it."""
    simulator, rows = Sections(), []
    sources = simulator.masks("test", sections)
    records = add_noise(simulator.film(sources), snr_db, seed=0)
    pictures = apply_method(method, records, PHYSICS, weights).numpy()
    for section, picture in enumerate(pictures):
        labels, count = ndimage.label(sources[section])
        for inside in (labels == label for label in range(1, count + 1)):
            rows.append([section, np.nonzero(inside)[0].mean(), picture[inside].max()])
    return {"sources": np.array(rows)}


# %% jupyter={"source_hidden": true} tags=["hide-input"]
counted = min(300, run.profile.test_sections)
jobs = (
    Job(sources_found, method=name, weights=weights[name], sections=counted, snr_db=0)
    for name in NETWORKS
)
results = dict(zip(NETWORKS, run.store.map(jobs), strict=True))

section, depth, _ = results["e2e_cmp"]["sources"].T
band = pd.cut(depth, [0, 25.5, 36.5, 64], labels=["14–25 px", "26–36 px", "37–48 px"])
found = pd.DataFrame({name: results[name]["sources"][:, 2] > 0.5 for name in NETWORKS})
table = found.groupby(band, observed=True).mean().T.map("{:.0%}".format)
run.table(table.rename_axis(columns="found at 0 dB, by depth"), "b_fig8_found_by_depth")
deep = found[depth > 36.5].groupby(section[depth > 36.5]).mean()

# %% [markdown]
# The large networks find more of the deep sources, but the compact ones find many too, after a third of the training.
# So we see a difference of degree. The paper's "only" would need the compact ones to find under half as many.
#
# ## Table I: the cost
#
# The paper counts **multiply-accumulate operations**, in billions (GMAC). We count our networks' as they run.

# %%
gmac = {}
for size, levels in {"compact": 3, "large": 5}.items():
    with FlopCounterMode(display=False) as counter, torch.no_grad():
        MyUNet(levels)(x)
    gmac[size] = counter.get_total_flops() / 2e9

# %% jupyter={"source_hidden": true} tags=["hide-input"]
costs = pd.DataFrame({"GMAC a section": pd.Series(gmac), "reported": [0.40, 0.76]})
run.table(costs.round(2), "b_table1_macs")

# %% [markdown]
# ## Verdict
#
# Two trainings of one network differ by chance, and more test sections cannot show by how much. So [the
# protocol](../docs/protocol.md) trains each of the four networks three times, with the paper's optimiser and equal
# samples, and tests each training on sections of its own. Every lead is in percent of the rival's error.

# %%
trainings = replicates(run, train_protocol)

# %% jupyter={"source_hidden": true} tags=["hide-input"]
curves = [
    pd.DataFrame({name: result["mse"] for name, result in each.items()}, SNRS_DB)
    for each in trainings
]
means = pd.DataFrame(
    [1000 * curve.mean() for curve in curves],
    [f"training {n + 1}" for n in range(len(curves))],
)
run.table(means.T.round(2).rename_axis(columns="mean MSE × 1000"), "b_fig9_trainings")
if missing := [name for name in NETWORKS if name not in means]:
    say(f"""**No stored trainings of {" and ".join(missing)} fit this code,** so the
        rows that need them are undecided. `train_protocol = True` runs them.""")

# %% [markdown]
# With the paper's optimiser, both end-to-end networks come close to the paper's mean errors, and the large hybrid is
# ahead in all three trainings. With Muon and as many samples, that pair was level. **So the answer depends on the
# optimiser, and the verdict goes to the paper's.** Muon gets more out of each sample, and helps end-to-end most.

# %% jupyter={"source_hidden": true} tags=["hide-input"]
PAIRS = {size: (f"hybrid_{size}", f"e2e_{size}") for size in ("cmp", "lrg")}
SIZES = [("e2e_lrg", "e2e_cmp"), ("hybrid_lrg", "hybrid_cmp")]
scope = "3 epochs with the paper's optimiser"


def mean_lead(errors, pairs):
    leads = [lead(errors.get(a, np.nan), errors.get(b, np.nan)) for a, b in pairs]
    return np.mean(leads)


for claim, pairs, quietest in (
    ("Even the cheapest network beats fkmig", [("e2e_cmp", "fkmig")], 70),
    ("Large networks beat compact ones", SIZES, 70),
    ("Hybrid beats end-to-end, in the compact network", [PAIRS["cmp"]], 70),
    ("Hybrid beats end-to-end, in the large network", [PAIRS["lrg"]], 70),
    ("Hybrid is ahead on noisy records too, from −20 to 20 dB", PAIRS.values(), 20),
):
    *ours, theirs = (
        mean_lead(curve.loc[:quietest].mean(), pairs) for curve in [*curves, published]
    )
    run.claim("B Fig. 9", claim, ours, "%", scope, theirs)

losses = [{name: each[name].get("loss") for name in each} for each in trainings]
ours = [mean_lead(each, SIZES) for each in losses]
their_losses = reported("b_learning").query("samples == 80_000").set_index("method")
theirs = mean_lead(their_losses.validation, SIZES)
run.claim("B Figs. 6–7", "Large networks have the lower loss", ours, "%", scope, theirs)

falls = [lead(table.loc[70], table.loc[30]) for table in (errors, published)]
ours, theirs = ([fall[a] - fall[b] for a, b in PAIRS.values()] for fall in falls)
claim = "Above 30 dB only the hybrid keeps improving"
claim += " (its error's fall, less end-to-end's)"
scope = "the two shipped pairs"
run.claim("B Fig. 9", claim, ours, "points", scope, np.mean(theirs), digits=0)

by_large, by_compact = (deep.filter(like=size).mean(axis=1) for size in ("lrg", "cmp"))
lacking = 100 * (by_large - by_compact) / by_large.mean()
claim = "Only the large networks find deep sources"
claim += " (share of their finds that the compact ones lack)"
scope = "the shipped networks, over test sections at 0 dB"
run.claim("B Fig. 8", claim, lacking, "%", scope, 100, digits=0)

off = float((costs.reported - costs["GMAC a section"]).abs().max())
claim = "The networks cost 0.40 and 0.76 GMAC (the larger difference from those)"
scope = "an exact count"
run.claim("B Table I", claim, off, "GMAC", scope, "0 GMAC", margin=0.02, digits=2)
run.finish()

# %% [markdown]
# ## Departures
#
# - Our networks get the paper's 80,000 training samples, but for a few epochs where it has 100. All start from He's
#   initialisation, with an output bias at the share of source pixels, and the arithmetic is bfloat16 where the
#   processor has it. The `paper` profile has the paper's recipe.
# - To make the most of their epochs, the shipped networks also have batches of 16, a learning rate that rises and falls
#   to zero, clipped gradients, and Muon with weight decay. In short trials on validation sections, both inputs did best
#   with the same learning rate.
# - The library applies the 1×1 convolutions before the doubling. The result is the same, for 5% fewer operations.
# - The record's length and the noise's definition are inferred, since the authors' data generator is not public. So
#   our errors and the reported ones come from different sections, and neither can be said to beat the other.
#
# ## Recap
#
# - A U-Net halves the picture to see far, and its skip connections bring the detail back.
# - The hybrid and the end-to-end network differ only in their input. Both are far better than f-k migration.
# - On quiet records the hybrid keeps improving, where end-to-end levels off. That lowers the mean error by a fifth in
#   the compact network, and by 8% in the large one. On noisy records we find no clear gain.
# - The optimiser and the luck of a training both move the lead. So a verdict needs several trainings of each network,
#   with the same recipe.
#
# ## Exercises
#
# **Try this.** Set `example_snr_db = 60`. All but the compact end-to-end network now find the shadowed source.
#
# **Exercise 1.** How wide a strip of the input can one output pixel see? Take the gradient of one output pixel of
# `MyUNet` with respect to a random input, and count the columns in which it is not zero. Compare three levels with
# five. The hyperbola of a source 40 pixels deep is about 100 columns wide.

# %% jupyter={"outputs_hidden": true, "source_hidden": true} tags=["solution", "hide-cell"]
# Solution 1
for levels in (3, 5):
    with seeded(0):
        noise = torch.randn(4, 1, 16, 256, requires_grad=True)
        MyUNet(levels)(noise)[:, 0, 8, 128].sum().backward()
    columns = int(noise.grad.abs().sum(dim=(0, 1, 2)).count_nonzero())
    print(f"With {levels} levels it sees about {round(columns, -1)} columns.")

# %% [markdown]
# **Exercise 2.** In training, all sources were equally strong. Film three equal squares side by side at 50 dB, with
# strengths of 1, 0.5 and 0.2. What do the two compact networks make of the weak ones?

# %% jupyter={"outputs_hidden": true, "source_hidden": true} tags=["solution", "hide-cell"]
# Solution 2
unequal = torch.zeros(1, 64, 256)
for y, strength in {50: 1, 125: 0.5, 200: 0.2}.items():
    unequal[0, 20:31, y : y + 11] = strength
record = add_noise(simulator.film(unequal), snr_db=50, seed=0)
pair = ("e2e_cmp", "hybrid_cmp")
shown = {name: apply_method(name, record, PHYSICS, weights[name])[0] for name in pair}
figure = plotting.sections(shown, limits=(0, 1), truth=unequal[0].numpy() > 0)
plotting.show(figure, "Both networks' pictures of three ever weaker squares.")
say("""Both draw the weak squares nearly as bright as the strong one, and the weakest a
    little too small. Their output is the probability of a source, and tells nothing of
    its strength.""")

# %% [markdown]
# **Next,** [notebook 18](18_what_the_wave_buys.ipynb) asks when the virtual wave is worth computing, and [notebook
# 10](10_rod_phantom.ipynb) takes the networks from squares to steel rods.
