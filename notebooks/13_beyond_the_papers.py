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
# # 13 · Can we do better than the papers?
#
# We have a method of our own for each paper. Here each is scored side by side with that paper's methods, on
# simulations.
#
# 1. **The detector**, behind `thermolib inspect`, gives one picture and a list without the [ground
#    truth](../docs/glossary.md#ground-truth). [Notebook 15](15_finding_defects.ipynb) builds it, and
#    [notebook 23](23_testing_the_detector.ipynb) tests it.
# 2. **The spectral inverse**, behind `thermolib reconstruct`, inverts the heat equation and calibrates itself.
#    Notebooks [16](16_spectral_inverse.ipynb) and [20](20_calibration.ipynb) build it.
#
# The short answer is that the detector matches or just beats the best of paper A's methods, with no ground truth to
# help it. The spectral inverse leads on quiet records when its physics is right. When it is not, it needs the
# calibration that `locate` adds.

# %% tags=["parameters"]
profile = "laptop"
recompute = False
out = "output"
material = "CFRP"  # whose pictures are shown

# %%
from dataclasses import replace
from itertools import product

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
import torch
from scipy import stats

import thermolib
from thermolib import metrics, plotting
from thermolib.benchmark.location import on_blocks, on_phantom, rivals
from thermolib.benchmark.paper_a import compare, prepared, tuned
from thermolib.benchmark.paper_b import (
    PHYSICS,
    mse_by_section,
    mse_by_snr,
    score_methods,
)
from thermolib.benchmark.phantom import compare_on_phantoms
from thermolib.inspection.defect_map import DefectMap
from thermolib.plotting import mean_and_spread, say
from thermolib.reconstruct.methods import METHODS, apply_method
from thermolib.reconstruct.networks import NETWORKS
from thermolib.reconstruct.physics import Physics
from thermolib.simulation import sources
from thermolib.simulation.conduction import Plate, front_face
from thermolib.simulation.panels import DESIGNS
from thermolib.simulation.phantom import Phantom
from thermolib.simulation.sections import Sections, add_noise
from thermolib.store import Job, experiment

run = thermolib.start("13_beyond_the_papers", profile, recompute, out)

# %% [markdown]
# ## The detector beside paper A's methods
#
# All methods see the same cooling curves, of panels under an uneven lamp. Paper A's methods make 32 images each, and
# we pick the best one by looking at the ground truth. The detector makes one, its defect map. The score is the
# [AUC](../docs/glossary.md#auc), averaged over the defects. It counts a dark defect like a bright one. The
# Masked-CAAE has the architecture that the paper states, and "ours" the one that our search chose.

# %%
ours = {"Defect map": DefectMap(run.weights("detector"))}
compared = [
    compare(run.store, tuned(run, kind) | ours, {kind: run.profile.panels(kind)})
    for kind in DESIGNS
]

# %% jupyter={"source_hidden": true} tags=["hide-input"]
scores = pd.concat(scores for scores, _ in compared)
seeds = scores.groupby(["method", "group", "seed"], sort=False).auc.mean()
by_material = seeds.groupby(["method", "group"], sort=False)
table = by_material.agg(mean_and_spread, digits=3).unstack()
table = table.loc[seeds.index.unique("method"), list(DESIGNS)]
run.table(table.rename_axis(columns="AUC"), "defect_map_scores")

images = {
    name: image
    for _, pictures in compared
    for (name, kind), image in pictures.items()
    if kind == material
}
shown = {name: images[name] for name in ("TSR", "PCA", "Masked-CAAE", "Defect map")}
_, labels, _ = prepared(run.profile.panels(material)[0])
figure = plotting.thumbnails(shown, 4, truth=labels > 0)
caption = f"One {material} panel, with its defects outlined."
run.figure(figure, "defect_map_pictures", caption)
means = seeds.groupby("method").mean()
rival = means.drop("Defect map").idxmax()
ours = f"{means['Defect map']:.3f}, against {means[rival]:.3f} for {rival}"
summary = {("detector", "mean AUC on paper A's panels"): ours}

# %% [markdown]
# The comparison is not on equal terms, in two ways. Paper A's methods are helped by the ground truth. The detector is
# helped by its training and by looking at neighbouring pixels, whereas they treat each pixel alone. We claim no lead
# in SNR, which any stretching of an image can raise ([notebook 19](19_why_it_scores_high.ipynb)).
#
# ## The spectral inverse beside paper B's methods
#
# ### On the paper's benchmark
#
# These are the test sections of notebook 09, scored by the [mean squared error](../docs/glossary.md#mse) (MSE). Every
# method is told the diffusivity, and none the noise level or the sources' strength. The spectral inverse undoes the
# very model that made these data, which flatters it. We try other solvers further down.

# %%
weights = {
    name: run.weights(name) if method.trained else None
    for name, method in METHODS.items()
}
scores = score_methods(run.store, weights, run.profile.test_sections)
errors = 1000 * mse_by_snr(scores)

# %% jupyter={"source_hidden": true} tags=["hide-input"]
names = ["all zero", "e2e_lrg", "hybrid_lrg", "spectral_untrained", "spectral"]
compared = errors[names]
figure, axes = plt.subplots(figsize=(plotting.WIDTH, 4))
plotting.error_curves(axes, compared)
axes.set_yscale("log")
axes.yaxis.set_major_formatter("{x:g}")
caption = (
    "Our two spectral methods beside paper B's large networks, as we trained them."
)
run.figure(figure, "spectral_fig9", caption)
table = compared.T.assign(mean=compared.mean()).round(2)
run.table(table.rename_axis(columns="MSE × 1000 at dB"), "spectral_fig9")

section_means = 1000 * mse_by_section(scores).groupby("section").mean()
rival = section_means[list(NETWORKS)].mean().idxmin()
ours = (
    f"{errors.spectral.mean():.2f} for spectral, against {errors[rival].mean():.2f} "
    f"for our {rival}"
)
spread = (section_means[rival] - section_means.spectral).sem()
say(f"""The mean MSE × 1000 is {ours}. The difference has a standard error of
    {spread:.2f} over the sections.""")
summary["spectral", "MSE × 1000 on paper B's benchmark"] = ours

# %% [markdown]
# Below 0 dB it is a little behind the large end-to-end network, which trained on nothing but these squares. Above
# that it leads, and the more so the quieter the record, probably because the networks' input is rounded to 8 bits and
# regularised. The paper's own errors are from other sections, so they are no comparison ([notebook
# 08](08_model_based_reconstruction.ipynb)).

# %% [markdown]
# ### Other shapes, and three dimensions
#
# Neither of the next two tests was tuned on, and both are simulated on a finer grid than the method's own. The
# ellipses are 5 to 14 pixels across, at 30 dB, in slabs and records of many sizes. The two rods are 7 pixels thick and
# dip from 8 to 20 pixels, after a 50-frame pulse, at 20 dB. Every method is told of the pulse.

# %%
TEST_STREAM = 7_000  # training draws from [seed, step], so these never coincide with it


@experiment(probe={"cases": 1})
def ellipses(method, cases, weights=None):
    """The squared error over that of answering zero, on a 3× finer grid.

    The ellipses lie in the upper two thirds of slabs 40-80 px thick. Heat spreads
    through 1-2 times the benchmark's share.
    """
    error = zero = 0.0
    for case in range(cases):
        rng = np.random.default_rng([TEST_STREAM, 0, case])
        sizes = rng.integers(40, 81), rng.integers(96, 225), rng.integers(200, 501)
        depth, width, frames = map(int, sizes)
        fourier = (depth * rng.uniform(0.17, 0.34)) ** 2 / frames
        shapes = []
        for _ in range(rng.integers(1, 5)):
            centre = rng.uniform(7, 2 * depth / 3 - 7), rng.uniform(10, width - 10)
            radii = rng.uniform(2.5, 7, 2)
            turn = stats.special_ortho_group.rvs(2, random_state=rng)
            shapes.append(sources.Shape(np.array(centre), radii, turn))
        field = torch.from_numpy(sources.draw(shapes, (depth, width), 3))[None]
        record = add_noise(sources.film(field, 3, fourier, frames), 30, case)
        truth = sources.coarsen(field, 3) > 0.5
        picture = apply_method(method, record, Physics(fourier, depth), weights)
        error += float((picture - truth.float()).square().sum())
        zero += float(truth.sum())
    return {"share_of_zero": error / zero}


# %%
@experiment(probe={"turn": 45, "seed": 0, "side": 40}, rough={"iou": 0.02})
def rods(method, turn, seed, weights=None, side=96):
    """The voxels' IoU at 0.5, for the two rods."""
    size, fourier, frames, pulse = (32, side, side), 0.2, 600, 50
    rng = np.random.default_rng([TEST_STREAM, 1, seed])
    middle = np.r_[14, side / 2 + rng.uniform(-3, 3, 2)]
    apart = 13 * np.array([0, -np.sin(np.radians(turn)), np.cos(np.radians(turn))])
    pair = [sources.rod(middle + s * apart, 7, 10, turn, 69) for s in (-1, 1)]
    field = torch.from_numpy(sources.draw(pair, size, 2))
    record = add_noise(sources.film(field[None], 2, fourier, frames, pulse), 20, seed)
    volume = apply_method(method, record, Physics(fourier, size[0], pulse), weights)
    truth = sources.coarsen(field[None], 2).numpy() > 0.5
    return {"iou": metrics.iou(volume.numpy() > 0.5, truth)}


# %%
names = ("fkmig", "hybrid_lrg", "spectral_untrained", "spectral")
count = run.size(smoke=1, laptop=50, paper=1000)
jobs = (Job(ellipses, method=m, cases=count, weights=weights[m]) for m in names)
shares = [f"{result['share_of_zero']:.2f}" for result in run.store.map(jobs)]
cases = list(product(names, (0, 45), range(run.profile.seeds)))
jobs = (
    Job(rods, method=name, turn=turn, seed=seed, weights=weights[name])
    for name, turn, seed in cases
)
iou = [result["iou"] for result in run.store.map(jobs)]

# %% jupyter={"source_hidden": true} tags=["hide-input"]
iou = pd.Series(iou, pd.MultiIndex.from_tuples(cases)).groupby(level=[0, 1])
table = iou.agg(mean_and_spread, digits=2).unstack().loc[list(names)]
table = table.rename(columns="rods at {}°: IoU".format)
table["ellipses: error over the all-zero one"] = shares
run.table(table, "spectral_shapes")

# %% [markdown]
# ### When the model is wrong
#
# Those rods were made by the very solver that the spectral inverse undoes, which flatters it. A method that trusts
# its physics has the most to lose when the physics is off. So we film the benchmark's masks in five other ways: on a
# grid twice as fine; with the finite-volume solver of paper A's panels, losing heat as epoxy does in still air; with
# a diffusivity that we then give the methods 10% too high, or too low; and with a constant offset in each pixel, a
# tenth as large as the signal. These are single sections, so nothing is calibrated.

# %%
FLAWS = (
    "none",
    "finer grid",
    "surface losses",
    "diffusivity +10%",
    "diffusivity −10%",
    "pixel offsets",
)
BIOT = 0.01  # h·Δx/k: still air on epoxy, with the phantom's pixels


def finite_volume(mask, fourier, frames):
    """The record (frames, y) by the panels' solver, in units of pixels and frames."""
    layers = np.ones((1, mask.shape[1], mask.shape[0]))
    edges, conduction = np.arange(len(mask) + 1.0), fourier * layers
    plate = Plate(edges, 1, layers, conduction, conduction, BIOT * fourier)
    record = front_face(plate, plate.on_nodes(mask.T[None]), 1, frames - 1)[:, 0]
    return np.pad(record, ((1, 0), (0, 0)))


def flawed_records(flaw, masks):
    fourier, frames = Sections().fourier, 4 * Sections().depth
    if flaw == "finer grid":
        fine = masks.repeat_interleave(2, 1).repeat_interleave(2, 2)
        return sources.film(fine, 2, fourier, frames)
    if flaw == "surface losses":
        records = [finite_volume(mask, fourier, frames) for mask in masks.numpy()]
        return torch.tensor(np.stack(records))
    if flaw == "pixel offsets":  # a tenth of the record's root mean square
        clean = Sections().film(masks)
        generator = torch.Generator().manual_seed(1)
        offsets = torch.randn(clean[:, :1].shape, generator=generator)
        rms = clean.square().mean(dim=(1, 2), keepdim=True).sqrt()
        return clean + 0.1 * offsets * rms
    # The sign is that of the user's error, so the part is off the other way.
    error = {"none": 1, "diffusivity +10%": 1.1, "diffusivity −10%": 0.9}[flaw]
    return sources.film(masks, 1, fourier / error, frames)


# %%
@experiment(probe={"snr_db": 30, "cases": 1}, rough={"hybrid": 0.01})
def off_model(weights, flaw, snr_db, cases):
    """Each method's MSE on benchmark masks whose records do not follow its model."""
    masks = Sections().masks("test", cases)
    records = add_noise(flawed_records(flaw, masks), snr_db, seed=0)
    images = {m: apply_method(m, records, PHYSICS, weights[m]) for m in weights}
    images["all zero"] = 0 * masks
    return {"mse": {m: float((images[m] - masks).square().mean()) for m in images}}


# %%
cases = [(level, flaw) for level in (20, 50) for flaw in FLAWS]
jobs = (
    Job(off_model, weights=weights, flaw=flaw, snr_db=level, cases=count)
    for level, flaw in cases
)
index = pd.MultiIndex.from_tuples(
    [(f"{level} dB", flaw) for level, flaw in cases], names=["SNR", "flaw"]
)
flawed = 1000 * pd.DataFrame([result["mse"] for result in run.store.map(jobs)], index)
run.table(flawed.round(1).rename_axis(columns="MSE × 1000"), "spectral_off_model")
other = flawed.xs("surface losses", level="flaw").mean()
ours = f"{other.spectral:.2f} for spectral, against {other[rival]:.2f} for our {rival}"
summary["spectral", "the same by another solver, with losses, at 20 and 50 dB"] = ours

# %% [markdown]
# The finer grid costs nothing. With surface losses spectral is no better than the large end-to-end network, and with
# pixel offsets, which any baseline from a few frames leaves behind, it does not beat the hybrid. **A diffusivity
# that is 10% off raises every learned method's error, and removes the lead of spectral.** That is why `locate` fits
# the experiment first.
#
# ### When no method is told the truth
#
# These blocks of epoxy hold up to three lumps, bent wires, lobed delaminations and rims, which no method was trained
# on. They come from the finite-volume solver, with losses, drift, cold frames and a blur of their own, and one in four
# conducts far better sideways. Every method is told a diffusivity that is 15% too high, and nothing about the heating.
# Then we hand the others what `locate` has fitted. The score is the [IoU](../docs/glossary.md#iou) of the whole volume.

# %%
blocks = on_blocks(run.store, rivals(run), run.profile.blocks)

# %% jupyter={"source_hidden": true} tags=["hide-input"]
ways = {"as_told": "as told", "as_fitted": "given the fit"}
table = pd.DataFrame(index=list(rivals(run)))
for way, words in ways.items():
    table[words] = [mean_and_spread(blocks[f"{way}.{name}"], 2) for name in table.index]
table.loc["locate", "as told"] = mean_and_spread(blocks.iou, 2)
run.table(table.rename_axis(columns="IoU; ± over the blocks"), "locate_blocks")
best = blocks.filter(regex=r"as_fitted\.(?!spectral)").mean()
ours = (
    f"IoU {blocks.iou.mean():.2f}, against {best.max():.2f} for "
    f"{best.idxmax().split('.')[1]}"
)
summary["locate", "blocks about which little is known"] = ours

# %% [markdown]
# The fitted diffusivity and timing alone do not rescue the bare spectral inverse, because it still lacks the losses,
# the blur and the edges. Paper B's networks are far from their training here, in a slab of 24 pixels instead of 64
# and with sources that are no squares. So this table shows how they cope away from their training, and not how good
# they could be if trained for it.
#
# ### The phantom
#
# The phantom of [notebook 10](10_rod_phantom.ipynb) is the hardest case, since its rods are of steel. The other
# methods are given the true diffusivity, and are run twice: told that the heating lasts 2 s, and not told. `locate`
# is told neither, but only the size of a pixel and the thickness of the disc.

# %%
phantoms = [
    Phantom(turn, run.profile.phantom_pixels, seed)
    for turn in (0, 45)
    for seed in range(run.profile.seeds)
]
others, pictures = compare_on_phantoms(run.store, rivals(run), phantoms)
# `locate` was tuned on earlier draws of the noise, so it is scored on new ones.
fresh = [replace(phantom, seed=phantom.seed + 200) for phantom in phantoms]
located = run.store.map(
    Job(on_phantom, phantom=phantom, weights=weights["spectral"]) for phantom in fresh
)

# %% jupyter={"source_hidden": true} tags=["hide-input"]
row = {
    f"{name}, told of the pulse": pictures[name, True, 45]["from_above"]
    for name in list(rivals(run))[1:]
}
shown = located[run.profile.seeds]
title = "locate" if shown["errors"] else "locate refuses"
row[title] = shown["from_above"]
outline = phantoms[-1].truth().any(axis=0)
figure = plotting.views({"": row}, [outline], phantoms[0].pixel_mm, "y")
caption = "The phantom at 45°, seen from above. The outlines are the true rods."
run.figure(figure, "spectral_phantom", caption)

index = [("locate", False, phantom.turn, phantom.seed) for phantom in phantoms]
own = pd.Series([result["iou"] for result in located], pd.MultiIndex.from_tuples(index))
iou = pd.concat([others.iou.xs(0.5, level="threshold"), own])
iou = iou.groupby(level=[0, 1, 2])
table = iou.agg(mean_and_spread, digits=2).unstack([1, 2]).sort_index(axis=1)
table = table.rename(columns={True: "told of the pulse", False: "not told"}, level=0)
table = table.rename(columns="{}°".format, level=1).loc[[*rivals(run), "locate"]]
table = table.rename_axis(columns=["IoU of the whole volume at 0.5", None])
run.table(table, "spectral_phantom")
for turn in (0, 45):
    untold = iou.mean().xs((False, turn), level=[1, 2])
    rival = untold.drop(["locate", "spectral"]).idxmax()
    summary["locate", f"steel rods at {turn}°"] = (
        f"IoU {untold['locate']:.2f}, against {untold[rival]:.2f} for {rival}"
    )
refused = sum(not result["errors"] for result in located)
say(f"""`locate` refuses {refused} of the {len(located)} recordings, each of which
    counts as 0.""")

# %% [markdown]
# `locate` finds both rods, but tends to draw them too thick. Its model lacks three things here: steel stores more heat
# than epoxy, it carries heat along, and the disc has a round edge. The fit makes up for them with extra bodies, and in
# two recordings with a diffusivity that is a third too low. Many sets of bodies fit about equally well, so the least
# change, even in round-off, leads to another one. Told that the 12 mm disc is only as thick as the 8 mm that are drawn,
# it may ask whether the part is thicker or a composite. These scores are for the whole volume at 0.5, whereas notebook
# 10 takes the paper's threshold and only the sections that cross a rod.
#
# ## Summary
#
# These are scores of our own methods, on our own simulations. They are no verdicts on the papers.

# %% jupyter={"source_hidden": true} tags=["hide-input"]
table = pd.Series(summary).rename_axis(["method", "test"]).to_frame("result")
run.table(table, "own_methods")
run.finish()

# %% [markdown]
# **Try this.** Set `material = "PVC"`, whose holes are far clearer than CFRP's inserts. Look for the smallest,
# deepest hole in each picture.
#
# **Next,** [notebook 14](14_speed.ipynb) measures how fast all this is.
