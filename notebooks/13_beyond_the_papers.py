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
# Two methods of our own, one for each paper. All data here are simulated.
#
# 1. **The defect map**, behind `thermolib inspect`, gives one picture and a list, without the ground truth.
# 2. **The spectral inverse**, behind `thermolib reconstruct`, inverts the heat equation itself, in 2-D or 3-D.

# %% tags=["parameters"]
profile = "laptop"
recompute = False
out = "output"
material = "CFRP"  # for the first worked example
snr_db = 40.0  # for the second

# %%
from functools import lru_cache
from itertools import cycle
from typing import NamedTuple

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
import seaborn as sns
import torch
from scipy import ndimage, stats
from torch.nn import functional

import thermolib
from thermolib import metrics, plotting, slab
from thermolib.benchmark.detection import WIDE, detections
from thermolib.benchmark.paper_a import images_of, prepared, tuned, with_seed
from thermolib.benchmark.paper_b import PHYSICS, mse_by_section, mse_by_snr, score_methods
from thermolib.benchmark.phantom import compare_on_phantoms
from thermolib.inspection import defect_map, findings
from thermolib.nn.training import count_weights, device, exact_arithmetic, optimise, seeded, trained, with_weights
from thermolib.plotting import COLOURS, mean_and_spread, say
from thermolib.reconstruct.heat_operator import HeatOperator, Measurement
from thermolib.reconstruct.methods import METHODS, apply_method
from thermolib.reconstruct.networks import NETWORKS
from thermolib.reconstruct.physics import Physics
from thermolib.reconstruct.prior import DEEPEST, STAGES, Prior
from thermolib.reconstruct.spectral import measurements, trust
from thermolib.simulation import sources
from thermolib.simulation.conduction import Plate, front_face
from thermolib.simulation.panels import DESIGNS, SIDE_MM, Panel
from thermolib.simulation.phantom import Phantom
from thermolib.simulation.sections import CENTRES, SIDES, SNRS_DB, Sections, add_noise
from thermolib.store import Job

run = thermolib.start("13_beyond_the_papers", profile, recompute, out)
cooling, labels, _ = prepared(run.profile.panels(material)[0])

# %% [markdown]
# ## Part 1: the defect map
#
# Paper A leaves you with 32 images and scores the one that suits the ground truth best. An inspector has no ground
# truth. And every one of its methods treats each pixel alone, although a defect is a *patch* that differs from its
# *neighbours*. The map is built on that idea, in four steps.
#
# 1. **Take logarithms.** Average the record into ten time bands, $\mathbf f = \ln \Delta T$. Lamp and emissivity
#    become offsets.
# 2. **Remove the background** $\mathbf b$: a stiff spline, plus an offset for each row, each column and each ring
#    inside the part's edge. It is fitted to the sound pixels only, and which those are is re-estimated a few times.
# 3. **Measure how odd each pixel is.** Smooth the rest $\mathbf r = \mathbf f - \mathbf b$ at three scales. With $C$
#    its covariance over the sound pixels, the Mahalanobis distance $d = \sqrt{\mathbf r^\top C^{-1} \mathbf r}$
#    discounts whatever sound material does anyway, such as the weave.
# 4. **Sharpen.** Heat draws a halo round each defect. Dim every pixel that is below half of its own peak, and
#    compress the scale.

# %%
bands = defect_map.bands(cooling)
anomalies = defect_map.anomalies_of(cooling)
peaks = defect_map.sharpen(anomalies)
steps = {
    "1. ln ΔT, fifth band": bands[4],
    "2. less its background": anomalies.residual[4],
    "3. distance (sd)": anomalies.distances.max(axis=0),
    "4. the defect map": peaks.defect_map,
}
run.figure(plotting.gallery(steps, pixel_mm=SIDE_MM / len(labels)), "defect_map_steps")
listed = [finding for finding in findings.list_findings(cooling, anomalies, peaks) if not finding.dismissed]
say(
    f"Peaks above {findings.threshold(anomalies):.0f} standard deviations are listed: "
    f"here {len(listed)}, for {labels.max()} defects."
)

# %% [markdown]
# ### Beside Tables 2–4, and who gets the credit
#
# Steps 2 to 4 work on any stack of images. So we apply them to the 32 images of each of paper A's methods too. The
# first two columns are picked with the ground truth, and the last two are not. "Smoothed" gives the best image
# whichever of the map's three scales suits it best.


# %%
def spatial_gain(method, panel):
    """Mean SNR and AUC of a method's best image, and of what each spatial step makes of its images.

    The smoothing is whichever of the map's scales suits that image best. The map has only the last two steps.
    """
    cooling, labels, _ = prepared(panel)
    steps = {}
    if isinstance(method, defect_map.DefectMap):
        anomalies = defect_map.anomalies_of(cooling)
    else:
        images = images_of(method, cooling)
        best = steps["best image"] = metrics.upright(images[metrics.pick_with_truth(images, labels)], labels)
        smoothed = (ndimage.gaussian_filter(best, scale) for scale in defect_map.SCALES)
        steps["smoothed"] = max(smoothed, key=lambda image: metrics.auc(image, labels))
        anomalies = defect_map.find_anomalies(images / np.maximum(images.std(axis=(1, 2), keepdims=True), 1e-20))
    steps |= {"distance": anomalies.distances.max(axis=0), "sharpened": defect_map.sharpen(anomalies).defect_map}
    snr_db = metrics.score(np.stack(list(steps.values())), labels).snr_db.mean(axis=1)
    return {
        "snr_db": dict(zip(steps, snr_db.tolist(), strict=True)),
        "auc": {name: metrics.auc(image, labels) for name, image in steps.items()},
    }


# %%
methods = {kind: tuned(run, kind) | {"Defect map": defect_map.DefectMap()} for kind in DESIGNS}
names = [name for name in methods["CFRP"] if "literal" not in name]
cases = [(name, panel) for kind in DESIGNS for panel in run.profile.panels(kind) for name in names]
jobs = (
    Job(spatial_gain, method=with_seed(methods[panel.material][name], panel.seed), panel=panel) for name, panel in cases
)
gains = pd.DataFrame(
    {
        "material": panel.material,
        "seed": panel.seed,
        "method": name,
        "step": step,
        "snr_db": decibels,
        "auc": result["auc"][step],
    }
    for (name, panel), result in zip(cases, run.store.map(jobs), strict=True)
    for step, decibels in result["snr_db"].items()
)
STEPS = ["best image", "smoothed", "distance", "sharpened"]
by_case = gains.groupby(["material", "method", "step"], sort=False)
table = {"SNR (dB)": by_case.snr_db.agg(mean_and_spread), "AUC": by_case.auc.mean().map("{:.3f}".format)}
run.table(
    pd.concat({key: values.unstack(sort=False)[STEPS] for key, values in table.items()}, axis=1), "defect_map_scores"
)

# %%
figure, row = plt.subplots(1, 3, sharey=True, figsize=(plotting.WIDTH, 3.8))
for axes, (kind, rows) in zip(row, gains.groupby("material"), strict=True):
    style = {"errorbar": "sd", "markersize": 3, "linewidth": 1.3, "legend": axes is row[-1]}
    sns.pointplot(rows, x="step", y="auc", hue="method", palette=plotting.palette(names), ax=axes, **style)
    axes.set(title=kind, xlabel="", ylabel="AUC")
    axes.tick_params("x", labelrotation=20)
plotting.legend_beside(row[-1])
run.figure(figure, "defect_map_scores", "The AUC of all the defects together, after each spatial step.")

auc = by_case.auc.mean()
ours = auc.xs(("Defect map", "sharpened"), level=("method", "step"))
rivals = auc.drop("Defect map", level="method").groupby(["step", "material"]).max()
say(f"""The map's AUC is at least {ours.min():.3f}. The best smoothed image of any method has
    {rivals["smoothed"].min():.3f} to {rivals["smoothed"].max():.3f}, and with steps 2 to 4 the best method has
    {rivals["sharpened"].min():.3f} to {rivals["sharpened"].max():.3f}.""")

# %% [markdown]
# **We claim no lead in SNR.** Step 4 adds some 20 dB, but it does so by flattening the background, just as cubing an
# image does (notebook 03). It finds no new defect. The AUC is the score to read, and by that the gain is due to the
# spatial steps and not to the features. So the map is built on plain time bands, which need no training and allow the
# holder and surface-mark tests. This AUC takes one image the same way up for all the defects. It is lower than notebook
# 03's for an image that shows some defects bright and others dark.
#
# ### What is found, and what is invented
#
# The fairer test is the list. A defect counts as found if a finding's position is within two pixels of it.

# %%
panels = [panel for kind in DESIGNS for panel in run.profile.panels(kind)]
defects, false_alarms = detections(run.store, panels)
defects["width"] = pd.cut(defects.width_mm, [0, 4.5, 7.5, 20], labels=["2–4.5 mm", "4.5–7.5 mm", "over 7.5 mm"])
rates = defects.groupby(["material", "depth_mm", "width"], observed=True).found.agg(
    lambda found: f"{found.sum()} of {len(found)}"
)
run.table(rates.unstack(), "defect_map_detection")

kinds = list(DESIGNS)
sound = [Panel(kinds[n % 3], 1000 + n, run.profile.pixels, sound=True) for n in range(run.profile.sound_panels)]
_, on_sound = detections(run.store, sound)
say(f"""It finds {defects.found.sum()} of {len(defects)} defects, with {sum(false_alarms)} false alarms on those
    {len(panels)} panels and {sum(on_sound)} on {len(sound)} sound ones.""")
listed = f"{defects.found.sum()} of {len(defects)} listed, with {sum(false_alarms) + sum(on_sound)} false alarms"
summary = {("defect map", "defects on our panels"): listed}

# %% [markdown]
# ### Size and depth
#
# After a flash, heat that reaches depth $L$ and returns raises the contrast as $e^{-L^2/\alpha t}$. Fitting that to
# the rising part of a finding's curve gives $L$, if the diffusivity $\alpha$ is known. Here all three materials are
# flashed.

# %%
flashed, _ = detections(run.store, run.profile.flash_panels)
flashed = flashed[flashed.found].assign(shape=lambda rows: np.where(rows.wide, f"width ≥ {WIDE} × depth", "narrower"))
figure, (left, right) = plt.subplots(1, 2, figsize=(plotting.WIDTH, 3.8))
for axes, x, y, name in ((left, "width_mm", "read_width_mm", "width"), (right, "depth_mm", "read_mm", "depth")):
    sns.scatterplot(flashed, x=x, y=y, hue="material", style="shape", palette="Dark2", ax=axes, legend=axes is right)
    axes.axline((0, 0), slope=1, color="0.6", lw=0.8)
    axes.set(xlabel=f"true {name} (mm)", ylabel=f"{name} as read (mm)")
sns.move_legend(right, "center left", bbox_to_anchor=(1, 0.5))
run.figure(figure, "defect_size_and_depth")

errors = flashed.groupby(["shape", "material"]).error.agg(defects="count", median="median", worst="max")
run.table(errors.assign(**errors[["median", "worst"]].map("{:.0%}".format)), "defect_depth_error")
say(f"""For defects at least twice as wide as deep the median depth error is
    {flashed[flashed.wide].error.median():.0%}. Narrow, deep ones read too shallow, because heat goes round them and
    the contrast peaks early. A square's width reads as that of a disc of its area, 13% more.""")

# %% [markdown]
# ## Part 2: the spectral inverse
#
# Paper B goes from heat to a wave and from the wave to the sources, and loses something at each step. But the heat
# equation is linear, and the same at every lateral position. So a cosine transform along the surface splits it into
# one small problem for each lateral wavenumber $\mathbf k$. With $\phi_m$ the cosines in depth,
#
# $$\hat T(\mathbf k, t) = \sum_z A_\mathbf{k}(t, z)\, \hat T_0(\mathbf k, z), \qquad
#   A_\mathbf{k}(t, z) = \sum_m \phi_m(0)\, \phi_m(z)\, e^{-\mathrm{Fo}\,(|\mathbf k|^2 + k_m^2)\, t}.$$
#
# A pulse averages the exponential over its duration. Nothing here says whether $\mathbf k$ has one component or two,
# so **3-D is the same problem as 2-D**. Here are a few of those matrices by hand, and their singular values $s$.

# %%
simulator = Sections()
fourier, depth, frames, width = simulator.fourier, simulator.depth, 256, 256
operator = HeatOperator(fourier, frames, (depth, width))
phi, t = slab.cosines(depth, torch.zeros(1).double()).numpy(), np.arange(frames)[:, None]

figure, axes = plt.subplots(figsize=(plotting.WIDTH, 3.2))
for mode, colour in zip((0, 16, 32, 64, 128), sns.color_palette("crest", 5), strict=True):
    decay = np.exp(-fourier * ((np.pi * mode / width) ** 2 + slab.wavenumbers_squared(depth)) * t)
    s = np.linalg.svd((decay * phi[:, 0]) @ phi, compute_uv=False)[:16]
    assert np.allclose(operator.values[mode].flip(0)[:5], s[:5], rtol=1e-3)  # the library's are the same
    axes.semilogy(range(1, 17), s, "o-", color=colour, ms=3, label=f"{2 * width // mode} px" if mode else "uniform")
axes.set(xlabel="index", ylabel="singular value s", ylim=(1e-7, 10))
axes.legend(title="lateral wavelength", loc="center left", bbox_to_anchor=(1, 0.5))
run.figure(figure, "spectral_singular_values")

# %% [markdown]
# A record of 256 frames holds only a handful of numbers for each wavenumber, and every 20 dB of noise takes up to
# three of them. Projecting it on the left singular vectors, $d = U^\top \hat T / \sigma$, keeps all of those and
# leaves the noise white. What lies outside their span is pure noise, which is how we learn $\sigma$.
#
# ### The data step, and a prior
#
# Given a guess $x$ that we believe to within $\tau$ in each voxel, the best compromise with the data is exact and
# costs two small products (with $s$ in units of $\sigma$):
#
# $$x' = x + V\, \frac{s}{s^2 + \tau^{-2}}\, \big(d - s\, V^\top x\big).$$
#
# `spectral_untrained` alternates that step with "sources are not negative", by ADMM. `spectral` starts from there and
# alternates it four times with a small U-Net, which sees the current guess and the correction that the data ask for.
# The network never sees the record, and all its inputs are relative to the guess's own peak. So one set of weights
# serves any unit, Fourier number, record length and pulse. In 3-D it looks at the sections along both axes.

# %% [markdown]
# ### Training the prior
#
# Every step draws new sources, so the network never sees one twice. Half of the steps have the benchmark's slab and
# its squares. The others have a slab, a record length and a pulse of their own, and sources of many shapes.

# %%
GEOMETRIES = 400
# Shares of the run
GROWTH = (0.3, 0.6)  # where the third and the fourth stage join
FOCUS_FROM = 0.625  # the noisy squares, which are learned last, come more often
FOLDED_UNTIL = 0.75


class Geometry(NamedTuple):
    fourier: float
    frames: int
    size: tuple[int, ...]
    pulse_frames: int = 0
    pixel_offsets: bool = False


BENCHMARK = Geometry(0.45, 256, (64, 256))


def random_geometry(number, dimensions):
    """A slab 24 to 96 px thick, filmed until heat has spread over a tenth to two thirds of that."""
    rng = np.random.default_rng([number, dimensions])
    depth = int(rng.integers(24, DEEPEST + 1 if dimensions == 2 else 53))
    frames = int(np.exp(rng.uniform(np.log(48), np.log(640))))
    spread = depth * np.exp(rng.uniform(np.log(0.1), np.log(0.66)))
    pulse = int(rng.uniform(1, frames / 3)) if rng.random() < 0.5 else 0
    lateral = (8 * int(rng.integers(8, 25)),) if dimensions == 2 else (40, 40)
    return Geometry(spread**2 / frames, frames, (depth, *lateral), pulse, bool(rng.random() < 0.3))


@lru_cache(maxsize=2 * GEOMETRIES)
def operator_of(geometry):
    return HeatOperator(*geometry, device=device())


def squares(rng, width):
    """A benchmark mask, folded to `width`: the same squares with less empty slab to compute."""
    mask = Sections().mask("training", int(rng.integers(2**31)))
    return mask.reshape(len(mask), -1, width).max(axis=1).astype(np.float32)


# %% [markdown]
# A batch is filmed, given noise of a random level, and projected as a real record would be.


# %%
class Batch(NamedTuple):
    measurement: Measurement
    share: torch.Tensor  # of each voxel that is source, (n, depth, *lateral)
    field: torch.Tensor  # the sources' strength, likewise
    snr_db: torch.Tensor  # (n,)


def training_batch(seed, step, batch, progress):
    """As many voxels as `batch` benchmark sections have.

    Of every six steps, three have the benchmark's geometry, two another 2-D one and one a 3-D one.
    Once `progress` reaches `FOCUS_FROM`, four have the benchmark's.
    """
    rng = np.random.default_rng([seed, step])
    dimensions = 3 if step % 6 == 5 else 2
    focused = progress >= FOCUS_FROM
    on_benchmark = step % 2 == 0 or (focused and step % 6 == 3)
    geometry = BENCHMARK if on_benchmark else random_geometry(int(rng.integers(GEOMETRIES // dimensions)), dimensions)
    if on_benchmark and progress < FOLDED_UNTIL:
        geometry = geometry._replace(size=(64, 128))
    fourier, frames, size, pulse, _ = geometry
    count = max(1, round(batch * np.prod(BENCHMARK.size) / np.prod(size)))
    fine = 1 if on_benchmark else int(rng.integers(1, 3))
    drawn = [
        squares(rng, size[1])
        if on_benchmark and rng.random() < 0.92
        else sources.draw(sources.random_shapes(rng, size), size, fine)
        for _ in range(count)
    ]
    field = torch.tensor(np.stack(drawn), device=device())
    # Now and then the model is a little off, as it is in a laboratory. A wrong diffusivity also stretches
    # the depths, but no method can know that, so only its lateral part is drawn.
    off = not on_benchmark and rng.random() < 0.3
    clean = sources.film(field, fine, fourier, frames, pulse, float(np.exp(off * rng.normal(0, 0.07))))
    along = [1] * (dimensions - 1)
    loss = np.exp(-off * rng.uniform(0, 0.15) * np.sqrt(np.arange(frames) / frames))
    clean *= clean.new_tensor(loss).view(-1, *along)
    levels = rng.uniform(-25, 75 if dimensions == 2 else 55, count)
    if focused and on_benchmark:
        levels = np.where(rng.random(count) < 0.6, rng.uniform(-20, 35, count), levels)
    snr_db = clean.new_tensor(levels).view(-1, 1, *along)
    empty = (clean.flatten(1).abs().amax(dim=1) == 0).view_as(snr_db)
    records = add_noise(clean + empty, snr_db.where(~empty, 0), int(rng.integers(2**31))) - empty.float()
    share, field = (sources.coarsen(part, fine) for part in ((field > 0).float(), field))
    return Batch(operator_of(geometry).measure(records), share, field, snr_db.flatten())


# %% [markdown]
# The loss asks each pass through the network for the probability of a source and for its strength. The last pass
# counts most.


# %%
def stage_loss(logit, estimate, batch):
    """Cross-entropy and squared error are both proper scores, so the output learns to be a probability.

    Quiet records weigh more, or the noisy ones' unavoidable errors would drown theirs.
    """
    has_source = batch.measurement.each(batch.share.flatten(1).amax(dim=1) > 0)
    losses = (
        functional.binary_cross_entropy_with_logits(logit, batch.share, reduction="none")
        + 3 * (logit.sigmoid() - batch.share).square()
        + (estimate.asinh() * has_source - batch.field.asinh()).square()
    )
    return (losses.flatten(1).mean(dim=1) * 10 ** ((batch.snr_db - 25) / 150)).mean()


def train_prior(steps, batch=4, learning_rate=3e-3, seed=0, checkpoint=None):
    """The stages share their weights, so the early steps use fewer and cost less."""

    def batch_loss(step):
        stages = STAGES - sum(step / steps < share for share in GROWTH)
        drawn = training_batch(seed, step, batch, step / steps)
        *early, last = (stage_loss(logit, estimate, drawn) for logit, estimate in prior(drawn.measurement, stages))
        # Small slabs are crowded with sources, and would otherwise drown out the large ones.
        weight = 3 * min(1, drawn.share[0].numel() / np.prod(BENCHMARK.size)) if drawn.share.ndim == 3 else 1
        return weight * (last + 0.3 * sum(early))

    with seeded(seed):
        prior = Prior().to(device())
        losses = optimise(prior, batch_loss, steps, learning_rate, optimiser="muon", checkpoint=checkpoint)
    return trained(prior, losses)


# %%
weights = dict.fromkeys(METHODS) | {name: run.weights(name) for name in NETWORKS}
weights |= run.train({"spectral": Job(train_prior, steps=run.profile.prior_steps)})
made = weights["spectral"]["provenance"]
say(f"""The network has {count_weights(Prior()):,} weights. It trained for {made["settings"]["steps"]:,} steps, which
    took {made["seconds"] / 60:.0f} minutes on {made["machine"]["gpu"] or "a CPU"}. Over half of the steps had the
    benchmark's squares. The rest had discs, ellipses, cracks, rods or nothing, of unequal strength, in slabs and
    records of many sizes.""")

# %%
slanted = np.array([[0.6, 0.8], [-0.8, 0.6]])
shapes = [
    sources.Shape(np.array([16, 40]), np.array([8, 3.5]), slanted),
    sources.Shape(np.array([28, 100]), np.array([5, 5]), np.eye(2), corners=True),
    sources.Shape(np.array([12, 155]), np.array([1, 12]), np.eye(2), corners=True),
    sources.Shape(np.array([34, 215]), np.array([6, 6]), np.eye(2), strength=0.7),
]
field = torch.from_numpy(sources.draw(shapes, (depth, width)))[None]
clean = simulator.film(field)
record = add_noise(clean, snr_db, seed=0)
shown = {"truth": field[0]} | {
    name: apply_method(name, record, PHYSICS, weights[name])[0]
    for name in ("hybrid_lrg", "spectral_untrained", "spectral")
}
run.figure(plotting.sections(shown, unit="output", limits=(0, 1), truth=field[0].numpy() > 0), "spectral_example")

# %% [markdown]
# The paper's network, which knows only squares, breaks up the crack. Without any training the spectral inverse
# finds all four sources, blurred with depth, and its prior sharpens them. Look at the deep disc, though: it comes out
# square. Where the data leave the outline open the prior decides, and in this slab it has seen mostly squares.
#
# ### On the paper's benchmark
#
# These are the test sections of notebook 09. No method is told the noise level or the sources' strength.

# %%
scores = score_methods(run.store, weights, run.profile.test_sections)
errors = 1000 * mse_by_snr(scores)

# %% jupyter={"source_hidden": true} tags=["hide-input"]
compared = errors[["all zero", "e2e_lrg", "hybrid_lrg", "spectral_untrained", "spectral"]]
figure, axes = plt.subplots(figsize=(plotting.WIDTH, 4))
plotting.error_curves(axes, compared)
axes.set_yscale("log")
axes.yaxis.set_major_formatter("{x:g}")
run.figure(figure, "spectral_fig9", "Our two spectral methods beside paper B's large networks, as we trained them.")
run.table(compared.T.assign(mean=compared.mean()).round(2).rename_axis(columns="MSE × 1000 at dB"), "spectral_fig9")

section_means = 1000 * mse_by_section(scores).groupby("section").mean()
rival = section_means[list(NETWORKS)].mean().idxmin()
ours = f"{errors.spectral.mean():.2f} for spectral, against {errors[rival].mean():.2f} for our {rival}"
spread = (section_means[rival] - section_means.spectral).sem()
say(f"The mean MSE × 1000 is {ours}. The difference has a standard error of {spread:.2f} over the sections.")
summary["spectral", "MSE × 1000 on paper B's benchmark"] = ours

# %% [markdown]
# Up to about 10 dB it is level with the large end-to-end network. The quieter the record, the larger its lead, since
# nothing is lost to rounding or to a fixed regularisation. The paper's own errors are from other sections, so they
# are no comparison (notebook 08).
#
# Does alternating help? Here is the error after each pass through the network, on validation sections.


# %%
@torch.no_grad()
def error_by_stage(weights, sections):
    """The spectral method's mean squared error on validation sections after each stage, (stages, SNRs)."""
    prior, total = with_weights(Prior(), weights), torch.zeros(STAGES, len(SNRS_DB))
    for masks, records in simulator.batches("validation", sections):
        for column, at_one_snr in zip(total.T, records, strict=True):
            for batch, measurement in measurements(at_one_snr, PHYSICS):
                with exact_arithmetic():
                    passes = prior(measurement)
                for stage, (logit, _) in enumerate(passes):
                    column[stage] += (logit.sigmoid().cpu() - masks[batch]).square().mean(dim=(1, 2)).sum()
    return {"mse": (total / sections).tolist()}


# %%
by_stage = run.store.get(Job(error_by_stage, weights=weights["spectral"], sections=run.profile.cases))["mse"]
table = 1000 * pd.DataFrame(by_stage, pd.RangeIndex(1, len(by_stage) + 1, name="pass"), SNRS_DB)
run.table(table.assign(mean=table.mean(axis=1)).round(2).rename_axis(columns="MSE × 1000 at dB"), "spectral_stages")

# %% [markdown]
# It does. The later passes more than halve the error on quiet records, where the data can still correct the guess.

# %% [markdown]
# ### What no method can beat
#
# On this benchmark we know how the sources were drawn: one to five squares, of six sizes, anywhere in a fixed range.
# So the best possible answer is known too. It is the **posterior mean**, the average of all pictures $x$, each
# weighted by its prior probability and by its likelihood
#
# $$\ln p(T \mid x) = \big(x^\top b - \tfrac12\, x^\top N x\big)/\sigma^2 + \text{const},
#   \qquad b = A^\top T, \quad N = A^\top A.$$
#
# No method can have a lower mean squared error. This one is even told the noise $\sigma$ and the sources' strength.


# %%
class Squares:
    """Every square that the benchmark can draw, as a band of rows times a band of columns."""

    def __init__(self, simulator):
        depth, width = simulator.depth, 4 * simulator.depth
        bands = [(side, np.arange(*centres)[:, None]) for side in SIDES for centres in CENTRES]
        bands = [abs(np.arange(size) - c) <= side // 2 for (side, c), size in zip(bands, cycle((depth, width)))]
        self.rows, self.columns = (torch.tensor(np.stack(bands[axis::2])).float() for axis in (0, 1))
        self.operator = HeatOperator(simulator.fourier, 4 * depth, (depth, width))
        down = (self.rows @ self.operator.profiles)[:, None] @ self.operator.right * self.operator.values[:, None]
        self.energy = down.square().sum(dim=3).mT @ slab.lateral_dct(self.columns).square().mT  # xᵀNx of each

    def picture(self, number):
        side, row, column = np.unravel_index(number, self.energy.shape)
        return torch.outer(self.rows[side, row], self.columns[side, column])

    def normal(self, x):
        """N x."""
        return self.operator.synthesise(self.operator.values.square() * self.operator.analyse(x[None]))[0]


# %% [markdown]
# There are far too many pictures to add up, so we draw from them by **Gibbs sampling**. A picture has five slots,
# each empty or holding a square. We take one slot at a time and redraw it, from all 46,200 squares at once, given the
# other four. That draw assumes that overlapping squares add up, whereas they merge. A Metropolis test, which
# sometimes keeps the old square, makes it exact.


# %%
def redraw(squares, b, variance, slots, slot, rng):
    """One step of the chain: `slots` holds a square's picture, or zeros, five times."""
    others = slots[torch.arange(5) != slot]
    rest, count = others.amax(dim=0), int(others.amax(dim=(1, 2)).sum())
    pull = b - squares.normal(rest)
    log_odds = (squares.rows @ pull @ squares.columns.mT - squares.energy / 2).flatten() / variance
    # The prior gives each number of squares, from one to five, the same chance.
    empty = np.log(len(log_odds) * (5 - count) / (count + 1)) if count else -np.inf
    chances = torch.cat([log_odds, torch.tensor([empty]).float()]).softmax(dim=0).cumsum(dim=0)
    number = int(torch.searchsorted(chances, rng.random() * chances[-1]))
    new = squares.picture(number) if number < len(log_odds) else torch.zeros_like(rest)

    def gain(x):
        return float((x * (pull - squares.normal(x) / 2)).sum()) / variance

    new_error, old_error = (gain(x * (1 - rest)) - gain(x) if (x * rest).any() else 0 for x in (new, slots[slot]))
    if np.log(rng.random()) < new_error - old_error:
        slots[slot] = new


# %% [markdown]
# A chain of such steps gives the right average only if it **mixes**, which means that it forgets where it began. So
# we run two on each section. One starts from the true squares, and if it gets stuck it flatters the limit. The other
# starts from nothing, and if it gets stuck it falls short. Only where the two agree do we know the limit.


# %%
def posterior_mean(squares, record, variance, slots, sweeps, rng, cooling):
    """The first third of the sweeps is discarded. During it, the noise is taken `cooling` times too large at first."""
    operator, total = squares.operator, 0
    spectrum = slab.lateral_dct((operator.times.T @ record)[None])[0, : operator.left.shape[1]]
    b = operator.synthesise((operator.values * (spectrum.T[:, None] @ operator.left)[:, 0])[None])[0]
    for sweep in range(-(sweeps // 3), sweeps - sweeps // 3):
        for slot in range(5):
            redraw(squares, b, variance * cooling ** max(0, -3 * sweep / sweeps), slots, slot, rng)
        total += (sweep >= 0) * slots.amax(dim=0)
    return total / (sweeps - sweeps // 3)


def posterior_error(snr_db, sections, sweeps):
    """The MSE of both chains' posterior means, on each of the first test sections."""
    simulator, errors, rng = Sections(), {"from nothing": [], "from the truth": []}, np.random.default_rng(0)
    squares = Squares(simulator)
    records = torch.cat([records[SNRS_DB.index(snr_db)] for _, records in simulator.batches("test", sections)])
    for number, record in enumerate(records):
        true = torch.from_numpy(simulator.squares("test", number)).float()
        true = functional.pad(true, (0, 0, 0, 0, 0, 5 - len(true)))
        truth = true.amax(dim=0)
        variance = float(simulator.film(truth[None]).square().mean()) / 10 ** (snr_db / 10)
        for name, slots, cooling in zip(errors, (0 * true, true), (10 ** (snr_db / 10 + 2), 1), strict=True):
            mean = posterior_mean(squares, record, variance, slots, sweeps, rng, cooling)
            errors[name].append(float((mean - truth).square().mean()))
    return errors


# %%
NOISY, count = (-20, -10, 0), run.profile.cases
jobs = (Job(posterior_error, snr_db=level, sections=count, sweeps=run.profile.sweeps) for level in NOISY)
chains = dict(zip(NOISY, run.store.map(jobs), strict=True))

# %% jupyter={"source_hidden": true} tags=["hide-input"]
by_section = mse_by_section(scores).query("section < @count").loc[list(NOISY), ["hybrid_lrg", "spectral"]]
for start in ("from nothing", "from the truth"):
    by_section[f"chain {start}"] = np.concatenate([chains[level][start] for level in NOISY])
means = 1000 * by_section.groupby("snr_db").mean()
cold, warm = means["chain from nothing"], means["chain from the truth"]
mixed = (cold - warm).abs() < 0.1 * cold
limit = by_section.filter(like="chain").mean(axis=1)
share = (1000 * limit.groupby("snr_db").mean() / means.spectral).map("{:.0%}".format)
limits = (1000 * limit).groupby("snr_db").agg(lambda values: f"{values.mean():.1f} ± {values.sem():.1f}")
table = means.round(1).assign(**{"the limit": limits.where(mixed, "not mixed"), "over spectral's": share.where(mixed)})
run.table(table.T.rename_axis(columns="MSE × 1000 at dB"), "posterior_limit")
say(f"""All rows are for the first {count} test sections, and ± is the standard error over them. We take the chains to
    have mixed if they agree within a tenth, which they do at {mixed.sum()} of these three SNRs.""")

# %% [markdown]
# At −20 dB the chains agree, and both methods are still some way above the limit. Most of their error is nevertheless
# in the data: in such noise no method can tell a small, shallow square from a larger, deeper one. With less noise the
# chain from nothing gets stuck in a wrong set of squares, so we give no limit there. Its error is one that a method
# can reach, though, and the limit is no higher.
#
# ### How far to trust it
#
# **Is the output a probability?** On the left, all test pixels are sorted by their output. Of those given 0.7, 70%
# should be sources.
#
# **How deep does a recording see?** A source $x$ changes the projected data by $\lVert s\, V^\top x\rVert$ standard
# deviations. We call *reach* the depth at which that falls below 3, for a source 7 pixels wide and as strong as the
# strongest found. Below it the picture is the prior's guess. On the right is the reach for the example above.

# %%
figure, (left, right) = plt.subplots(1, 2, figsize=(plotting.WIDTH, 3.6))
bins = {name: pd.DataFrame(scores[name]["calibration"]).query("pixels > 0") for name in scores}
for name in ("hybrid_lrg", "spectral_untrained", "spectral"):
    left.plot(bins[name].output, bins[name].sources, "o-", color=COLOURS[name], ms=3, label=name)
left.axline((0, 0), slope=1, color="0.6", lw=0.8)
left.set(xlabel="output", ylabel="share that are sources")
left.legend()
for count, colour in zip((64, 256), sns.color_palette("crest", 2), strict=True):
    records = torch.cat([add_noise(clean[:, :count], snr, seed=0) for snr in SNRS_DB])
    right.plot(SNRS_DB, trust(records, fourier, depth, 0).reach, "o-", color=colour, ms=3, label=f"{count} frames")
right.set(xlabel="SNR (dB)", ylabel="reach (px); the slab is 64 thick", ylim=(66, 0))
right.legend()
run.figure(figure, "spectral_trust")

noise = torch.randn(20, frames, 64, generator=torch.Generator().manual_seed(0))
invented = {
    name: int((apply_method(name, noise, PHYSICS, weights[name]).amax(dim=(1, 2)) > 0.5).sum())
    for name in ("spectral", "fkmig")
}
gap = (bins["spectral"].output - bins["spectral"].sources).abs().max()
say(f"""In no bin is spectral's output further than {gap:.2f} from the true share. That holds for the benchmark's
    squares: a probability is only as good as the prior. Given 20 records of pure noise, it shows a source in
    {invented["spectral"]}, since it first tests whether there is any signal. fkmig does in {invented["fkmig"]}.""")

# %% [markdown]
# ### Other shapes, and three dimensions
#
# Neither of the next two tests was tuned on, and both are simulated on a finer grid than the method's own. The
# ellipses are 5 to 14 pixels across, at 30 dB, in slabs and records of many sizes. The two rods are 7 pixels thick and
# dip from 8 to 20 pixels, after a 50-frame pulse, at 20 dB. Every method is told of the pulse.

# %%
TEST_STREAM = 7_000  # training draws from [seed, step], so these never coincide with it


def ellipses(method, cases, weights=None):
    """Squared error over that of answering zero, at 30 dB, for ellipses 5-14 px across on a 3× finer grid.

    They lie in the upper two thirds of slabs 40-80 px thick. Heat spreads through 1-2 times the benchmark's share.
    """
    error = zero = 0.0
    for case in range(cases):
        rng = np.random.default_rng([TEST_STREAM, 0, case])
        depth, width, frames = (int(rng.integers(*bounds)) for bounds in ((40, 81), (96, 225), (200, 501)))
        fourier = (depth * rng.uniform(0.17, 0.34)) ** 2 / frames
        shapes = [
            sources.Shape(
                np.array([rng.uniform(7, 2 * depth / 3 - 7), rng.uniform(10, width - 10)]),
                rng.uniform(2.5, 7, 2),
                stats.special_ortho_group.rvs(2, random_state=rng),
            )
            for _ in range(rng.integers(1, 5))
        ]
        field = torch.from_numpy(sources.draw(shapes, (depth, width), 3))[None]
        record, truth = add_noise(sources.film(field, 3, fourier, frames), 30, case), sources.coarsen(field, 3) > 0.5
        error += float((apply_method(method, record, Physics(fourier, depth), weights) - truth.float()).square().sum())
        zero += float(truth.sum())
    return {"share_of_zero": error / zero}


# %%
def rods(method, turn, seed, weights=None):
    """Voxel IoU at 0.5 for two rods 7 px thick that dip from 8 to 20 px, after a 50-frame pulse, at 20 dB."""
    size, fourier, frames, pulse = (32, 96, 96), 0.2, 600, 50
    middle = np.r_[14, 48 + np.random.default_rng([TEST_STREAM, 1, seed]).uniform(-3, 3, 2)]
    apart = 13 * np.array([0, -np.sin(np.radians(turn)), np.cos(np.radians(turn))])
    field = torch.from_numpy(sources.draw([sources.rod(middle + s * apart, 7, 10, turn, 69) for s in (-1, 1)], size, 2))
    record = add_noise(sources.film(field[None], 2, fourier, frames, pulse), 20, seed)
    volume = apply_method(method, record, Physics(fourier, size[0], pulse), weights)
    return {"iou": metrics.iou(volume.numpy() > 0.5, sources.coarsen(field[None], 2).numpy() > 0.5)}


# %%
names = ("fkmig", "hybrid_lrg", "spectral_untrained", "spectral")
jobs = (Job(ellipses, method=name, cases=run.profile.cases, weights=weights[name]) for name in names)
shares = [f"{result['share_of_zero']:.2f}" for result in run.store.map(jobs)]
cases = [(name, turn, seed) for name in names for turn in (0, 45) for seed in range(run.profile.seeds)]
jobs = (Job(rods, method=name, turn=turn, seed=seed, weights=weights[name]) for name, turn, seed in cases)
iou = pd.Series([result["iou"] for result in run.store.map(jobs)], pd.MultiIndex.from_tuples(cases))
table = iou.groupby(level=[0, 1]).agg(mean_and_spread, digits=2).unstack().rename(columns="rods at {}°: IoU".format)
run.table(table.loc[list(names)].assign(**{"ellipses: error over the all-zero one": shares}), "spectral_shapes")

# %% [markdown]
# Those rods were made by the cosine solver that the spectral inverse undoes, which flatters it. The phantom of
# notebook 10 was not: it has conducting steel, surface losses, a rim and a blurring lens, and it is thicker than the
# slab that the methods model. Every method gets the same frames, and is run twice: told that the heating lasts 2 s,
# and not told.

# %%
phantoms = [Phantom(turn, run.profile.phantom_pixels, seed) for turn in (0, 45) for seed in range(run.profile.seeds)]
names = ("fkmig", "e2e_lrg", "hybrid_lrg", "spectral_untrained", "spectral")
on_phantom, pictures = compare_on_phantoms(run.store, {name: weights[name] for name in names}, phantoms)

# %% jupyter={"source_hidden": true} tags=["hide-input"]
TOLD = {True: "told of the pulse", False: "not told"}
above = {TOLD[told]: {name: pictures[name, told, 45]["from_above"] for name in names[1:]} for told in TOLD}
figure = plotting.views(above, [phantoms[-1].truth().any(axis=0)], phantoms[0].pixel_mm, "y")
run.figure(figure, "spectral_phantom", "The phantom at 45°, seen from above. The outlines are the true rods.")

iou = on_phantom.iou.xs(0.5, level="threshold").groupby(["method", "told", "turn"])
table = (
    iou.agg(mean_and_spread, digits=2)
    .unstack(["told", "turn"])
    .loc[list(names)]
    .sort_index(axis=1, ascending=[False, True])
)
table = table.rename(columns=TOLD, level=0).rename(columns="{}°".format, level=1)
run.table(table.rename_axis(columns=["IoU of the whole volume at 0.5", None]), "spectral_phantom")
for told, words in TOLD.items():
    turned = iou.mean().xs((told, 45), level=["told", "turn"])
    rival = turned[list(names[:3])].idxmax()
    ours = f"IoU {turned.spectral:.2f} for spectral, against {turned[rival]:.2f} for {rival}"
    summary["spectral", f"the phantom at 45°, {words}"] = ours

# %% [markdown]
# **Here the spectral inverse fails, and the paper's networks do better.** It trusts its model down to the noise, and
# this record is far cleaner than the model is right. So it explains what its model lacks by ghosts round the rods'
# shallow ends, where the signal is strongest, and beside those the rods look faint. Told of the pulse it still traces
# both rods at any angle, but mostly with an output below 0.5. Not told, it finds next to nothing.
#
# We have not told apart what does the harm. The error of the twin's own grid may be part of it.
#
# ### When the model is wrong
#
# A method that trusts its physics has the most to lose when the physics is off. So we film the benchmark's masks in
# five other ways: on a grid twice as fine; with the finite-volume solver of paper A's panels, losing heat as epoxy
# does in still air; with a diffusivity that we then give the methods 10% too high, or too low; and with a constant
# offset in each pixel, a tenth as large as the signal.

# %%
FLAWS = ("none", "finer grid", "surface losses", "diffusivity +10%", "diffusivity −10%", "pixel offsets")
BIOT = 0.01  # h·Δx/k: still air on epoxy, with the phantom's pixels


def finite_volume(mask, fourier, frames):
    """The record (frames, y) from the panels' solver, with losses, in units of pixels and frames."""
    layers = np.ones((1, mask.shape[1], mask.shape[0]))
    plate = Plate(np.arange(len(mask) + 1.0), 1, layers, fourier * layers, fourier * layers, BIOT * fourier)
    return np.pad(front_face(plate, plate.on_nodes(mask.T[None]), 1, frames - 1)[:, 0], ((1, 0), (0, 0)))


def flawed_records(flaw, masks):
    fourier, frames = Sections().fourier, 4 * Sections().depth
    if flaw == "finer grid":
        return sources.film(masks.repeat_interleave(2, 1).repeat_interleave(2, 2), 2, fourier, frames)
    if flaw == "surface losses":
        return torch.tensor(np.stack([finite_volume(mask, fourier, frames) for mask in masks.numpy()]))
    if flaw == "pixel offsets":  # a tenth of the record's root mean square
        clean = Sections().film(masks)
        offsets = torch.randn(clean[:, :1].shape, generator=torch.Generator().manual_seed(1))
        return clean + 0.1 * offsets * clean.square().mean(dim=(1, 2), keepdim=True).sqrt()
    # The sign is that of the user's error, so the part's own diffusivity is off the other way.
    return sources.film(masks, 1, fourier / {"none": 1, FLAWS[3]: 1.1, FLAWS[4]: 0.9}[flaw], frames)


# %%
def off_model(weights, flaw, snr_db, cases):
    """Each method's mean squared error on benchmark masks whose records do not follow its model."""
    masks = Sections().masks("test", cases)
    records = add_noise(flawed_records(flaw, masks), snr_db, seed=0)
    images = {name: apply_method(name, records, PHYSICS, weights[name]) for name in weights}
    return {
        "mse": {
            name: float((image - masks).square().mean()) for name, image in (images | {"all zero": 0 * masks}).items()
        }
    }


# %%
cases = [(level, flaw) for level in (20, 50) for flaw in FLAWS]
jobs = (Job(off_model, weights=weights, flaw=flaw, snr_db=level, cases=run.profile.cases) for level, flaw in cases)
index = pd.MultiIndex.from_tuples([(f"{level} dB", flaw) for level, flaw in cases], names=["SNR", "flaw"])
flawed = 1000 * pd.DataFrame([result["mse"] for result in run.store.map(jobs)], index)
run.table(flawed.round(1).rename_axis(columns="MSE × 1000"), "spectral_off_model")

# %% [markdown]
# The finer grid costs nothing. With surface losses spectral is no better than the large end-to-end network, and with
# pixel offsets, which any baseline from a few frames leaves behind, it is behind the large hybrid. **A diffusivity
# that is 10% off ruins every learned method**, and spectral then does somewhat worse than the hybrid networks. So
# measure the diffusivity well.
#
# ## Summary
#
# These are scores of our own methods, on our own simulations. They are no verdicts on the papers.

# %%
run.table(pd.Series(summary).rename_axis(["method", "test"]).to_frame("result"), "own_methods")
run.finish()

# %% [markdown]
# ## Limits
#
# - The simulated panels are kinder than real ones, and the depths use the exact diffusivity.
# - The map was developed on other simulated panels and on five outside recordings, which the tests still check: a
#   measured CFRP plate, a real camera's blank scene, and pyThermoNDT's `rectangle`, `ellipse` and `sound`. So those
#   five are no independent test.
#
# - The spectral method has one training run, and has met no measured recording. Its prior saw the benchmark's kind of
#   mask in over half of its steps, as the paper's networks did in all of theirs, and a little model error in some
#   others.
#
# **Try this.** Pass `Panel("CFRP", noise_k=0.2)` to `prepared` at the top: which defects go first? Then set
# `snr_db = 70`, and `0`: how does the spectral method show its uncertainty?
