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
# # 23 · How well does the detector work?
#
# [Notebook 15](15_finding_defects.ipynb) built the detector behind `thermolib inspect`. Here we measure it as
# inspectors would: what it finds, what it invents, what it would have missed, and how well it reads depth.
#
# **It finds nearly all defects in paper A's panels, and three in five flaws in scenes that are made to be hard.**
# It can also say what it would have missed in a given recording, and another solver bears that out. All data here are
# simulated, except for one plate with defects and one blank scene.

# %% tags=["parameters"]
profile = "laptop"
recompute = False
out = "output"
flash_energy = 5000.0  # J/m², absorbed by the plate whose sensitivity is shown

# %%
import os
from dataclasses import replace
from itertools import product
from pathlib import Path

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
import seaborn as sns
from scipy import optimize, special

import thermolib
from thermolib import Recording, plotting
from thermolib.benchmark.detection import Bench, detections, match
from thermolib.inspection import findings
from thermolib.plotting import say
from thermolib.simulation.panels import DESIGNS, Panel
from thermolib.simulation.scenes import random_scene
from thermolib.store import Job, experiment

run = thermolib.start("23_testing_the_detector", profile, recompute, out)
weights = run.weights("detector")

# %% [markdown]
# ## On new scenes
#
# The detector gives each pixel the [log-odds](../docs/glossary.md#log-odds) that it lies over a flaw. A **finding** is
# a connected region above zero, and its score is its highest value. We start with random scenes like those that it was
# trained on, each with its own material, flaws, lamp and clutter.
#
# A flaw counts as found if a finding's position is within two pixels of it. Any other finding is false, and so is a
# second one for the same flaw. We keep every finding with its score, so that we can choose the threshold afterwards.


# %%
@experiment(
    probe={"seeds": (0, 4)},
    rough={"score": 0.05, "false": np.inf, "review": np.inf},  # faint ones come and go
)
def survey(seeds, weights):
    """The score that `inspect` gives each flaw, and those of its false findings."""
    flaws, parts = [], []
    for seed in range(*seeds):
        scene = random_scene(seed)
        result = thermolib.inspect(scene.film(), weights=weights)
        listed = findings.list_findings(result.defect_map, threshold=0)
        found, false = match(listed, scene.plate.labels)
        spread = np.sqrt(np.prod(scene.plate.layers.spread))
        for number, flaw in enumerate(scene.plate.flaws, 1):
            score = found[number].score if number in found else -1
            aspect = float(flaw.width / (flaw.depth * spread))
            flaws.append({"aspect": aspect, "score": round(score, 2)})
        named = result.test == scene.heating if scene.cold else None
        part = {"sound": not scene.plate.flaws, "named": named}
        part["false"] = [round(one.score, 2) for one in false]
        parts.append(part | {"review": len(result.doubts)})
    return {"flaws": flaws, "parts": parts}


# %%
count = run.size(smoke=4, laptop=120, paper=3000)
splits = {"validation": (0, count // 2), "test": (500_000, 500_000 + count)}
jobs = (Job(survey, seeds=seeds, weights=weights) for seeds in splits.values())
surveys = dict(zip(splits, run.store.map(jobs), strict=True))


# %% jupyter={"source_hidden": true} tags=["hide-input"]
def rates(result, threshold):
    scores = pd.DataFrame(result["flaws"], columns=["score"]).score
    parts = pd.DataFrame(result["parts"])
    false = parts["false"].map(lambda each: sum(score >= threshold for score in each))
    return {
        "found": (scores >= threshold).mean(),
        "false": false.mean(),
        "on sound": false[parts.sound].mean(),
    }


thresholds = np.arange(0, 5.1, 0.5)
curve = pd.DataFrame(
    [rates(surveys["validation"], level) for level in thresholds], thresholds
)
figure, axes = plt.subplots(figsize=(plotting.WIDTH, 3))
axes.plot(curve["false"], curve.found, "ko-", ms=4)
for level, row in curve.iloc[:8].iterrows():
    place = row["false"], row.found
    axes.annotate(f"{level:g}", place, (4, -11), textcoords="offset points")
shipped = curve.loc[findings.THRESHOLD, ["false", "found"]]
axes.plot(*shipped, "o", color="#d1281e", ms=9, label="the shipped threshold")
axes.set(xlabel="false findings per scene", ylabel="share of the flaws found")
axes.legend(loc="lower right")
run.figure(figure, "detector_threshold", "The validation scenes at each threshold.")

tested = rates(surveys["test"], findings.THRESHOLD)
parts = pd.DataFrame(surveys["test"]["parts"])
say(f"""We take a threshold of {findings.THRESHOLD:g}, which gives
    {curve["false"][findings.THRESHOLD]:.2f} false findings in a validation scene. These
    scenes are far more cluttered than most benches. On {len(parts)} test scenes it
    finds {tested["found"]:.0%} of {len(surveys["test"]["flaws"]):,} flaws, many of
    which are far below the noise. There are {tested["false"]:.2f} false findings a
    scene, and {tested["on sound"]:.2f} on each of the {parts.sound.sum()} sound ones.
    Where the start of the heating was filmed, the kind of test is named rightly in
    {parts.named.dropna().mean():.0%} of the scenes.""")
say(f"""What narrowly misses the threshold is not thrown away. It is listed **for
    review**, with strong contrast that the network rejects and with heated areas that
    it leaves out of the part. A sound test scene has
    {parts.review[parts.sound].mean():.1f} such items.""")

# %% [markdown]
# ## On other people's recordings
#
# Our own scenes flatter a network that was trained on their kind. These recordings come from elsewhere:
#
# - A **measured** carbon-fibre plate with three inserts, by Tung-Yu Hsiao (MIT licence). Each frame was stretched to
#   its own range. The inserts' outlines are model-labelled, and good to about three pixels.
# - Three finite-element **simulations** from pyThermoNDT, by voidsy GmbH and the University of Applied Sciences Upper
#   Austria (Apache-2.0). Their flaws are faint, their edges cool, and their mesh shows.
# - A real camera's film of a scene with no heating and no defect, from Nelis Willers's pyradi (MIT licence).
#
# A result that hangs on one lucky way of filming is worth little. So we also turn, mirror, crop, bin and thin each
# recording, and report the worst case. The recordings are not part of thermolib, so these results are recomputed only
# if `THERMOLIB_SAMPLES` names their folder.

# %%
OUTSIDE = {
    "CFRP, measured": "cfrp/recording.npy",
    "rectangle": "pythermondt/rectangle.hdf5",
    "ellipse": "pythermondt/ellipse.hdf5",
    "sound": "pythermondt/sound.hdf5",
    "blank scene, measured": "ptw/lwir.ptw",
}
# of the frames and of the truth alike, and then the options for reading them
CHANGES = {
    "as filmed": (np.asarray, {}),
    "turned": (lambda a: np.rot90(a, axes=(-2, -1)), {}),
    "mirrored": (lambda a: a[..., ::-1], {}),
    "7 px off the top and left": (lambda a: a[..., 7:, 7:], {}),
    "7 px off the bottom and right": (lambda a: a[..., :-7, :-7], {}),
    "binned by 2": (np.asarray, {"binning": 2}),
    "even frames": (np.asarray, {"frames": "0::2"}),
    "odd frames": (np.asarray, {"frames": "1::2"}),
}


# %%
def outside_recording(file, stand_in):
    """The frames, and where the defects are."""
    if stand_in:  # the probe and the smoke profile must run without the recordings
        recording, labels, _, _ = Panel("PVC", pixels=32, duration=0.2).specimen()
        return recording.frames, labels > 0
    path = Path(os.environ["THERMOLIB_SAMPLES"]) / file
    recording = thermolib.load(path, time_axis="first" if "cfrp" in file else None)
    if "sound" in file or "ptw" in file:
        return recording.frames, np.zeros(recording.frames.shape[1:], bool)
    mask = path.with_name("mask.png") if "cfrp" in file else path
    return recording.frames, thermolib.load_mask(mask, recording) > 0


# %%
@experiment(
    probe={"file": "", "change": "as filmed", "stand_in": True},
    rough={"review": np.inf},
)
def on_outside_recording(file, change, weights, stand_in):
    edit, options = CHANGES[change]
    frames, mask = map(edit, outside_recording(file, stand_in))
    result = thermolib.inspect(
        frames, mask=mask, time_axis="first", weights=weights, **options
    )
    found, false = match(result.regions, result.truth)
    doubted, _ = match([region for _, region in result.doubts], result.truth)
    counts = {
        "defects": int(result.truth.max()),
        "found": len(found),
        "false": len(false),
        "found or for review": len(found | doubted),
        "review": len(result.doubts),
    }
    picture = np.rint(8 * result.defect_map.clip(-8, 8)).astype(np.int8)
    return counts | ({"map": picture, "truth": mask} if change == "as filmed" else {})


# %%
stand_in = profile == "smoke"
cases = list(product(OUTSIDE, ["as filmed"] if stand_in else CHANGES))
common = {"weights": weights, "stand_in": stand_in}
jobs = [
    Job(on_outside_recording, file=OUTSIDE[name], change=change, **common)
    for name, change in cases
]
at_hand = stand_in or "THERMOLIB_SAMPLES" in os.environ
outside = run.store.map(jobs) if at_hand else run.store.load(jobs)

# %% jupyter={"source_hidden": true} tags=["hide-input"]
summary = {}
if None in outside:
    say("""No stored result fits this detector, and `THERMOLIB_SAMPLES` is not set, so
        these recordings are left out.""")
else:
    every = pd.DataFrame(outside, pd.MultiIndex.from_tuples(cases))
    filmed = every.xs("as filmed", level=1)
    maps, truths = dict(filmed["map"] / 8), list(filmed.truth)
    figure = plotting.gallery(maps, 3, "log-odds of a flaw", (-8, 8), truth=truths)
    caption = "The detector's map of each recording, with the true defects outlined."
    run.figure(figure, "detector_outside", caption)
    worst = {
        "defects": "max",
        "found": "min",
        "found or for review": "min",
        "false": "max",
        "review": "max",
    }
    table = every.groupby(level=0, sort=False).agg(worst)
    table.insert(1, "found as filmed", filmed.found)
    headings = {
        "found": "fewest found",
        "found or for review": "fewest found or for review",
        "false": "most false",
        "review": "most for review",
    }
    run.table(table.rename(columns=headings), "detector_outside")
    simulations = ["rectangle", "ellipse", "sound"]
    for specimens, data, names in (
        ("a CFRP plate", "measured", ["CFRP, measured"]),
        ("pyThermoNDT's three plates", "simulated by others", simulations),
    ):
        total = table.loc[names].sum()
        summary[specimens, data] = (
            f"at worst {total.found} of {total.defects} found, "
            f"{total['found or for review']} found or for review, "
            f"and {total['false']} false"
        )

# %% [markdown]
# ## What would have shown?
#
# "No findings" means little by itself, since a lamp that never fired gives it too. So `inspect` plants simulated air
# gaps in the recording itself, with all of its noise and clutter, and runs the detector again. At each of five depths
# it narrows the gaps until fewer than nine in ten are found. That width is the test's **sensitivity**. If no gap is
# found at any depth, the test is not valid and there is no verdict.

# %% tags=["nbval-ignore-output"]
bench = Bench("CFRP", thickness_mm=2, pixel_mm=0.6, fps=20)
result = replace(bench, energy=flash_energy).inspected(weights=weights)
say(result.verdict)
plotting.show_table(result.sensitivity.set_index("depth_mm"))

# %% [markdown]
# The planted gaps come from a formula, which might flatter the detector. So we check the statement with a solver that
# shares nothing with it. That solver films real gaps of one and a half times the stated width, which should nearly all
# be found, and of half of it, which mostly should not.


# %%
@experiment(
    probe={"bench": Bench("PVC", 2, 1, 3, (32, 32), frames=40), "rows": 1},
    rough={"widths": 0.3},
    version=2,
)
def check_sensitivity(bench, weights, rows=5):
    stated = bench.inspected(weights=weights).sensitivity[:rows]
    trials = []
    for row in stated[np.isfinite(stated.width_mm)].itertuples():
        for factor in (0.5, 1.5):
            found, gaps = bench.finds(row.depth_mm, factor * row.width_mm, weights)
            trials.append({"factor": factor, "found": found, "gaps": gaps})
    return {
        "trials": trials,
        "depths": list(stated.depth_mm),
        "widths": list(stated.width_mm.clip(upper=1e3)),
    }


# %%
benches = {
    "CFRP": bench,
    "CFRP, weak flash": Bench("CFRP", 3, 0.6, 10, energy=1500),
    "PVC": Bench("PVC", 4, 0.5, 1.5, energy=3000),
    "steel": Bench("steel", 6, 0.8, 50, energy=8000),
}
jobs = [Job(check_sensitivity, bench=one, weights=weights) for one in benches.values()]
results = run.store.map([jobs[0].probe] if stand_in else jobs)
checks = dict(zip(benches, results, strict=False))

# %% jupyter={"source_hidden": true} tags=["hide-input"]
trials = pd.concat(
    {name: pd.DataFrame(check["trials"]) for name, check in checks.items()},
    names=["plate", None],
)
totals = trials.groupby(["plate", "factor"], sort=False).sum()
table = (totals.found.astype(str) + " of " + totals.gaps.astype(str)).unstack()
table = table.rename(columns="found at {:g} times the stated width".format)
run.table(table.loc[list(checks)].rename_axis(columns=None), "detector_sensitivity")
half, more = (
    rows.found.sum() / rows.gaps.sum() for _, rows in trials.groupby("factor")
)
summary["air gaps by another solver", "simulated"] = (
    f"{more:.0%} found at 1.5 times the stated width, and {half:.0%} at half of it"
)

# %% [markdown]
# ## How deep?
#
# Heat does not bounce, but a flaw at depth $L$ blocks it, and after a delay the surface above cools more slowly. We
# call that excess its **echo**. After a flash it raises the contrast as $e^{-L^2/\alpha t}$. So the echo's timing
# gives $L$ if the [diffusivity](../docs/glossary.md#diffusivity) $\alpha$ is known. The back wall has an echo too,
# which gives $\alpha$ if the thickness is known.
#
# `inspect` computes the echoes of some 18,000 model flaws under the heating that it has fitted, and weighs each by
# how well it matches. The [virtual wave](../docs/glossary.md#virtual-wave) of paper B offers another way, in which
# the echo becomes a peak at the distance $2L$. We try both, though we read the wave in the simplest way, by its first
# peak.


# %%
def depth_by_virtual_wave(sounding, finding):
    """After a flash, the contrast is Σ u(s) exp(-s²/4t).

    The wave u ≥ 0 has travelled the distance s, in units of √α.
    """
    t = sounding.sampling.times - sounding.wall.lamp.start
    c = sounding.contrast(sounding.curve_of(finding)[:, None])[0]
    rising = slice(max(4, np.abs(c).argmax()))
    s = 2 * sounding.echoes.depths
    offset = np.ones_like(t[rising])  # with either sign, since nnls allows only one
    kernel = np.c_[np.exp(-(s**2) / (4 * t[rising, None])), offset, -offset]
    upright = c[rising] * np.sign(c[np.abs(c).argmax()])
    u = optimize.nnls(kernel, upright, maxiter=10_000)[0][:-2]
    return float(s[np.argmax(u >= 0.3 * u.max())] / 2)  # its first clear peak


# %% [markdown]
# For this we take the scenes whose plate is of one material, and simulate them more exactly. Each has a thickness of
# 1 mm and a diffusivity of 1 mm²/s.


# %%
@experiment(
    probe={"seeds": (600_000, 600_004)},
    rough={"flaws": 0.02, "plates": 0.02},
    version=2,
)
def sound_depths(seeds, weights):
    """Each found flaw's depth, and each plate's diffusivity, beside the true ones."""
    flaws, plates = [], []
    known = {"diffusivity": 1e-6, "thickness_mm": 1}
    for seed in range(*seeds):
        scene = random_scene(seed, (64, 80), layers=28, growth=1.06)
        timed = scene.cold and scene.heating not in ("lock-in", "none")
        if not timed or scene.build not in ("plain", "ideal"):
            continue
        film = scene.film()
        recording = Recording(film, scene.frame_time * np.arange(len(film)))
        result = thermolib.inspect(recording, weights=weights, **known)
        measured = result.measured_diffusivity
        plate = {
            "ratio": measured and measured / 1e-6,
            "bar": measured and result.sounding.wall.error,
            "contradicted": bool(result.contradiction),
        }
        plates.append(plate)
        if result.why_no_depth:
            continue
        found, _ = match(result.regions, scene.plate.labels)
        for number, finding in found.items():
            depth, error, *_ = result.sounding.read(finding)
            flaw = {"heating": scene.heating, "read": depth, "bar": error * depth}
            flaw |= {"true": scene.plate.flaws[number - 1].depth, "wave": np.nan}
            if result.test == "flash":
                flaw["wave"] = depth_by_virtual_wave(result.sounding, finding)
            flaws.append(flaw)
    return {"flaws": flaws, "plates": plates}


# %%
seeds = (600_000, 600_000 + count + 2)
sounded = run.store.get(Job(sound_depths, seeds=seeds, weights=weights))

# %% jupyter={"source_hidden": true} tags=["hide-input"]
columns = ["heating", "true", "read", "bar", "wave"]
depths = pd.DataFrame(sounded["flaws"], columns=columns).astype({"read": float})
columns = ["ratio", "bar", "contradicted"]
plates = pd.DataFrame(sounded["plates"], columns=columns).astype(float)
figure, (left, right) = plt.subplots(
    1, 2, figsize=(plotting.WIDTH, 4.2), sharey=True, layout="compressed"
)
for axes, column, title in (
    (left, "read", "model echoes"),
    (right, "wave", "virtual wave, on tests taken for flashes"),
):
    style = {"hue": "heating", "palette": "Dark2", "s": 14, "legend": axes is left}
    sns.scatterplot(depths, x="true", y=column, ax=axes, **style)
    axes.axline((0.1, 0.1), (1, 1), color="0.6", lw=0.8)
    axes.set(title=title, xscale="log", yscale="log")
    axes.set(xlim=(0.02, 1.3), ylim=(0.02, 1.3), aspect=1)
    axes.set(xlabel="true depth (mm)", ylabel="depth as read (mm)")
    for axis in (axes.xaxis, axes.yaxis):
        axis.set_major_formatter("{x:g}")
sns.move_legend(left, "upper left", fontsize=8, title=None)
caption = (
    "The depth of each flaw that was found in the test scenes, read in two ways. A "
    "few are far off."
)
run.figure(figure, "detector_depths", caption)

read, measured = depths.dropna(subset="read"), plates.dropna()
flashed = read.dropna(subset="wave")
errors = {
    column: (flashed[column] / flashed.true - 1).abs().median()
    for column in ("read", "wave")
}
median = (read.read / read.true - 1).abs().median()
within = ((read.read - read.true).abs() <= read.bar).mean()
say(f"""Of {len(depths)} flaws, {len(read)} get a depth, and the others a reason why
    not. The median error is {median:.0%}. The true depth lies within the error bar for
    {within:.0%} of them, and the median bar is {(read.bar / read.read).median():.0%} of
    the depth. On the same flashed flaws the model echoes err by {errors["read"]:.0%}
    and the virtual wave by {errors["wave"]:.0%}, so the report's side views use the
    echoes.""")
say(f"""The diffusivity is measured on {len(measured)} of {len(plates)} plates, with a
    median error of {(measured.ratio - 1).abs().median():.0%}, and
    {((measured.ratio - 1).abs() <= measured.bar).mean():.0%} lie within their error
    bar. The other recordings are too short or too cluttered, and say so. Depths are
    withheld if the recording contradicts the thickness and the diffusivity. Both are
    right here, and yet clutter makes that happen on {plates.contradicted.sum():.0f} of
    the plates.""")
summary["random scenes", "simulated"] = (
    f"{tested['found']:.0%} found, {tested['on sound']:.2f} false per sound part"
)
summary["depths in random scenes", "simulated"] = (
    f"median error {median:.0%}, {within:.0%} within their error bar"
)

# %% [markdown]
# ## The probability of detection
#
# Inspectors describe a method by its **probability of detection** against a flaw's size, and quote the **90/95
# size**: the size at which we are 95% confident that 90% of the flaws are found. In thermography the size that counts
# is the width over the depth, since heat goes round a narrow flaw before its echo returns.
#
# The curve belongs to one procedure. So we take paper A's panels, which come from another solver than the scenes, and
# give them ever narrower defects. We fit $p = 1/(1 + e^{-(a + b \ln x)})$ to the hits and misses at each size $x$.


# %%
def detection_curve(sizes, hits, at):
    """The probability of detection `at` these sizes, and its lower 95% bound."""
    design, asked = (np.c_[np.ones(len(x)), np.log(x)] for x in (sizes, at))
    beta = np.zeros(2)
    # Newton's method; the small ridge copes with hits and misses that do not overlap
    for _ in range(30):
        p = special.expit(design @ beta)
        information = design.T * (p * (1 - p)) @ design + 0.01 * np.eye(2)
        beta += np.linalg.solve(information, design.T @ (hits - p) - 0.01 * beta)
    error = np.sqrt(np.einsum("ni,ij,nj->n", asked, np.linalg.inv(information), asked))
    return special.expit(asked @ beta), special.expit(asked @ beta - 1.645 * error)


# %%
usual = [panel for kind in DESIGNS for panel in run.profile.panels(kind)]
narrow = [
    panel
    for kind in DESIGNS
    for width in (1, 2)
    for panel in run.profile.panels(kind, width_mm=width)[:2]
]
ordinary, false = detections(run.store, usual, weights)
small_ones, _ = detections(run.store, narrow, weights)
kinds = list(DESIGNS)
flawless = range(run.size(smoke=1, laptop=20, paper=100))
sound_panels = [
    Panel(kinds[n % len(kinds)], 1000 + n, run.profile.pixels, sound=True)
    for n in flawless
]
_, on_sound = detections(run.store, sound_panels, weights)

# %% jupyter={"source_hidden": true} tags=["hide-input"]
on_panels = pd.concat([ordinary, small_ones])
aspects = on_panels.width_mm / on_panels.depth_mm
in_scenes = pd.DataFrame(surveys["test"]["flaws"])
scene_hits = in_scenes.score >= findings.THRESHOLD
cases = {
    "paper A's panels": (aspects, on_panels.found, np.mean(on_sound), "#0173b2"),
    "random scenes": (in_scenes.aspect, scene_hits, tested["on sound"], "#de8f05"),
}
at, rows = np.geomspace(0.2, 100, 500), {}
figure, axes = plt.subplots(figsize=(plotting.WIDTH, 3.6))
for name, (sizes, hits, alarms, colour) in cases.items():
    p, lower = detection_curve(sizes.to_numpy(), hits.to_numpy(float), at)
    group = np.round(1.5 * np.log(sizes.to_numpy()))
    bins = pd.DataFrame({"size": sizes, "hit": hits}).groupby(group)
    style = {"color": colour, "ms": 4, "label": name}
    axes.semilogx(bins["size"].median(), bins.hit.mean(), "o", **style)
    ceiling = hits[sizes >= sizes.quantile(0.9)].mean()
    reaches = ceiling > 0.98 and (lower >= 0.9).any()
    size = f"{at[lower >= 0.9][0]:.1f}" if reaches else "none"
    rows[name] = {
        "flaws": len(hits),
        "found of the widest tenth": f"{ceiling:.0%}",
        "90/95 width over depth": size,
        "false findings per sound part": f"{alarms:.2f}",
    }
    if size != "none":
        axes.semilogx(at, p, color=colour)
        axes.fill_between(at, lower, p, color=colour, alpha=0.25, lw=0)
axes.axhline(0.9, color="0.6", lw=0.8)
axes.set(xlabel="width over depth", ylabel="probability of detection", xlim=at[[0, -1]])
axes.xaxis.set_major_formatter("{x:g}")
axes.legend(loc="lower right")
caption = "Dots are the shares found. A band reaches down to the lower 95% bound."
run.figure(figure, "detector_pod", caption)
run.table(pd.DataFrame(rows).T, "detector_pod")
listed = f"{ordinary.found.sum()} of {len(ordinary)} found, {sum(false)} false"
summary["paper A's panels", "simulated"] = (
    f"{listed}, and {sum(on_sound)} false on {len(on_sound)} sound panels"
)

# %% [markdown]
# In the scenes detection levels off below 1, since many of their flaws resist the heat so little that no width would
# show them in that noise. The fitted curve assumes that it reaches 1, so the scenes get neither a curve nor a 90/95
# size. Their depths are scaled by how much faster heat spreads sideways. The panels' size does not hold for your bench
# either: to quote one for a real procedure, you need a test plate of its own material.
#
# ## Summary

# %% jupyter={"source_hidden": true} tags=["hide-input"]
table = pd.Series(summary).rename_axis(["specimens", "data"]).to_frame("result")
run.table(table, "own_detector")
run.finish()

# %% [markdown]
# ## Limits
#
# - The detector has met one measured plate with defects.
# - We looked at the outside recordings while designing the scenes, and added the ideal scenes with a visible mesh
#   because a first network failed on pyThermoNDT's. So those recordings are no test.
# - The sensitivity is that for round air gaps, and is checked here on plates of one material.
#
# **Try this.** Set `flash_energy = 500`, a tenth of the heat. Look at the table under "What would have shown?": how
# much wider must a gap now be, and at which depths does none show?
#
# **Next,** [notebook 16](16_spectral_inverse.ipynb) builds our method for paper B's problem.
