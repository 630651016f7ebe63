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
# **In the compact network the virtual wave lowers the error by a fifth,** over three trainings with the paper's
# optimiser. For the large network the question is still open. The pair that we ship comes out level, but it was trained
# once, and with a stronger optimiser than the paper's. All data here are simulated.

# %% tags=["parameters"]
profile = "laptop"
recompute = False
out = "output"
example_snr_db = 0.0
train_protocol = False  # runs those of the deciding trainings that are not stored: an hour each on one core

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
rows = {
    "End-to-end": [start, "mean of every\nfour frames", "8-bit image", "*U-Net", end],
    "Hybrid": [start, "virtual wave\nby ADMM", "8-bit image", "*U-Net", end],
    "Model-based": [start, "virtual wave\nby ADMM", "f-k migration", "clip and scale", end],
}
run.figure(
    plotting.flow(rows), "b_fig5_pipelines", "Three ways from the record to the sources. Orange parts are learned."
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
    assert (picture - network_input(kind, record, simulator.fourier)[0, 0]).abs().mean() < 0.01

# %% jupyter={"source_hidden": true} tags=["hide-input"]
figure = plotting.sections(inputs, down="row", unit="grey level", limits=(0, 255))
run.figure(figure, "b_network_inputs", "The two inputs for the section of notebook 07, at 30 dB.")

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
    u, u_val = (part.repeat_interleave(10, dim=0) for part in (u, u_val))  # a specimen's ten samples share one truth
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
        curves[f"{kind}_cmp"] = 1000 * pd.Series(dict(train_live(kind, run.size(smoke=2, laptop=900, paper=900))))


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
# The library's `fit` is the same loop, with the paper's left–right flips, and with checkpoints from which a stopped run
# resumes. A `Recipe` holds the number of specimens, the number of **[epochs](../docs/glossary.md#epoch)** (passes over
# them) and the optimiser's settings. Its defaults are the paper's. The four networks that thermolib ships have far
# fewer epochs, and make up for some of that with the Muon optimiser.

# %%
fast = Recipe(batch=16, schedule=True, optimiser="muon", weight_decay=0.1, bfloat16=True, validation=0)
compact = replace(fast, epochs=1, learning_rate=3e-3)
large = replace(fast, epochs=3, learning_rate=1.5e-3)
compact, large = run.size(smoke=(compact.tiny(), large.tiny()), laptop=(compact, large), paper=(Recipe(), Recipe()))

# %% [markdown]
# Each training is a `Job` for the store. With the shipped recipes the shipped networks are loaded. With any other
# they are trained, and the notebooks that you run later in the same folder use yours.


# %%
@experiment(probe={"recipe": Recipe.tiny})
def train_network(name, recipe, seed=0, checkpoint=None):
    return trained(*fit(name, recipe, seed, checkpoint))


recipes = {name: large if name.endswith("lrg") else compact for name in NETWORKS}
weights = run.train({name: Job(train_network, name=name, recipe=recipe) for name, recipe in recipes.items()})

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
# on average they are level. Our optimiser may be the reason, and [notebook 18](18_what_the_wave_buys.ipynb) looks into
# that. The two panels come from different sections, so compare their shapes and not their heights.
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
@experiment(probe={"sections": 2})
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
costs = pd.DataFrame({"GMAC a section": gmac, "reported": {"compact": 0.40, "large": 0.76}})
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
curves = [pd.DataFrame({name: result["mse"] for name, result in each.items()}, SNRS_DB) for each in trainings]
means = pd.DataFrame([1000 * curve.mean() for curve in curves], [f"training {n + 1}" for n in range(len(curves))])
run.table(means.T.round(2).rename_axis(columns="mean MSE × 1000"), "b_fig9_trainings")
if missing := [name for name in NETWORKS if name not in means]:
    say(
        f"**The trainings of {' and '.join(missing)} have not been run yet,** so the rows that need them are undecided."
    )

# %% [markdown]
# With the paper's optimiser, both end-to-end networks come close to the paper's mean errors, and the compact hybrid's
# lead is larger than with Muon. So the optimiser matters: Muon gets more out of each sample, and helps end-to-end most.

# %% jupyter={"source_hidden": true} tags=["hide-input"]
PAIRS = {size: (f"hybrid_{size}", f"e2e_{size}") for size in ("cmp", "lrg")}
SIZES = [("e2e_lrg", "e2e_cmp"), ("hybrid_lrg", "hybrid_cmp")]
scope = "3 epochs with the paper's optimiser"


def mean_lead(errors, pairs):
    return np.mean([lead(errors.get(winner, np.nan), errors.get(rival, np.nan)) for winner, rival in pairs])


for claim, pairs, quietest in (
    ("Even the cheapest network beats fkmig", [("e2e_cmp", "fkmig")], 70),
    ("Large networks beat compact ones", SIZES, 70),
    ("Hybrid beats end-to-end, in the compact network", [PAIRS["cmp"]], 70),
    ("Hybrid beats end-to-end, in the large network", [PAIRS["lrg"]], 70),
    ("Hybrid is ahead on noisy records too, from −20 to 20 dB", PAIRS.values(), 20),
):
    *ours, theirs = (mean_lead(curve.loc[:quietest].mean(), pairs) for curve in [*curves, published])
    run.claim("B Fig. 9", claim, ours, "%", scope, theirs)

losses = [{name: result.get("loss") for name, result in each.items()} for each in trainings]
theirs = mean_lead(reported("b_learning").query("samples == 80_000").set_index("method").validation, SIZES)
run.claim(
    "B Figs. 6–7", "Large networks have the lower loss", [mean_lead(x, SIZES) for x in losses], "%", scope, theirs
)

# %% jupyter={"source_hidden": true} tags=["hide-input"]
falls = [lead(table.loc[70], table.loc[30]) for table in (errors, published)]
ours, theirs = ([fall[hybrid] - fall[e2e] for hybrid, e2e in PAIRS.values()] for fall in falls)
claim = "Above 30 dB only the hybrid keeps improving (its error's fall, less end-to-end's)"
run.claim("B Fig. 9", claim, ours, "points", "the two shipped pairs", np.mean(theirs), digits=0)

by_large, by_compact = (deep.filter(like=size).mean(axis=1) for size in ("lrg", "cmp"))
lacking, claim = 100 * (by_large - by_compact) / by_large.mean(), "Only the large networks find deep sources"
scope = "the shipped networks, over test sections at 0 dB"
run.claim("B Fig. 8", f"{claim} (share of their finds that the compact ones lack)", lacking, "%", scope, 100, digits=0)

off = float((costs.reported - costs["GMAC a section"]).abs().max())
claim = "The networks cost 0.40 and 0.76 GMAC (the larger difference from those)"
run.claim("B Table I", claim, off, "GMAC", "an exact count", "0 GMAC", margin=0.02, digits=2)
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
# **Try this.** Set `example_snr_db = 60`. All but the compact end-to-end network now find the shadowed source.
#
# **Next,** [notebook 18](18_what_the_wave_buys.ipynb) asks when the virtual wave is worth computing, and [notebook
# 10](10_rod_phantom.ipynb) takes the networks from squares to steel rods.
