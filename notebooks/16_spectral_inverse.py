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
# # 16 · The spectral inverse
#
# **Can we invert the heat equation itself, and do so without knowing the experiment exactly?** Paper B goes from heat
# to a wave and from the wave to the sources, and loses something at each step. It also assumes that the
# [diffusivity](../docs/glossary.md#diffusivity) and the instant of heating are known, which in a laboratory they are
# not.
#
# The short answer is yes to both, on simulations. We derive the inverse, code its data step, and train the small
# network that sharpens it. Then we watch a fit find the diffusivity from the recording. This is the method behind
# `thermolib reconstruct`, and [notebook 13](13_beyond_the_papers.ipynb) scores it against paper B's.

# %% tags=["parameters"]
profile = "laptop"
recompute = False
out = "output"
snr_db = 40.0  # of the worked example

# %%
from itertools import cycle
from typing import NamedTuple

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
import seaborn as sns
import torch
from scipy import fft, optimize
from torch.nn import functional

import thermolib
from thermolib import metrics, plotting
from thermolib.benchmark.location import on_blocks, rivals
from thermolib.benchmark.paper_b import PHYSICS, mse_by_section, score_methods
from thermolib.heat import slab
from thermolib.heat.heat_operator import HeatOperator, Measurement
from thermolib.location import pictures
from thermolib.location.experiment import Experiment
from thermolib.location.fitting import Fitter, Unknown
from thermolib.nn.training import count_weights, device, exact_arithmetic, optimise, seeded, trained, with_weights
from thermolib.plotting import COLOURS, say
from thermolib.reconstruct.methods import apply_method
from thermolib.reconstruct.prior import DEEPEST, STAGES, Prior
from thermolib.reconstruct.spectral import measurements, trust
from thermolib.simulation import sources
from thermolib.simulation.blocks import FPS, Block
from thermolib.simulation.sections import CENTRES, SIDES, SNRS_DB, Sections, add_noise
from thermolib.store import Job, experiment

run = thermolib.start("16_spectral_inverse", profile, recompute, out)

# %% [markdown]
# ## One small problem for each wavenumber
#
# The heat equation is linear, and the same at every lateral position. So a cosine transform along the surface splits
# it into one small problem for each lateral wavenumber $\mathbf k$. A wavenumber is $2\pi$ over a wavelength. With
# $T_0$ the sources' rise just after the heating, $T$ the surface's, a hat for the transform, $\phi_m$ the cosines in
# depth, $k_m$ their wavenumbers and Fo the [Fourier number](../docs/glossary.md#fourier-number),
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
run.figure(figure, "spectral_singular_values", "Each singular value says how strongly one depth profile shows.")

# %% [markdown]
# A record of 256 frames holds only a handful of numbers for each wavenumber, one for each pattern in depth that
# stands above the noise. The top curve falls tenfold in three points, so ten times more noise hides up to three more
# of them. Write each matrix as $A = U s V^\top$. Projecting the record on $U$ keeps all of those numbers and leaves
# the noise white. What lies outside the span of $U$ is pure noise, which is how we learn its standard deviation
# $\sigma$.
#
# ## The data step
#
# Suppose that we have a guess $x$ of the sources, and believe it to within $\tau$ in each voxel. With $d = U^\top
# \hat T$, the best compromise between the guess and the data is exact, and costs two small products:
#
# $$x' = x + V\, \frac{s}{s^2 + \sigma^2/\tau^2}\, \big(d - s\, V^\top x\big).$$
#
# Here is a section with four sources, and that step from the guess $x = 0$.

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

# %%
k2 = slab.wavenumbers_squared(width)[:, None, None] + slab.wavenumbers_squared(depth)
U, s, Vt = np.linalg.svd((np.exp(-fourier * k2 * t) * phi[:, 0]) @ phi, full_matrices=False)
d = np.einsum("kti,tk->ki", U, fft.dct(record[0].numpy(), norm="ortho"))
measurement = operator.measure(record)
sigma, tau = float(measurement.noise), 0.1


def data_step(x):
    Vx = np.einsum("kiz,zk->ki", Vt, fft.dct(x, norm="ortho"))
    change = np.einsum("kiz,ki->zk", Vt, s / (s**2 + (sigma / tau) ** 2) * (d - s * Vx))
    return x + fft.idct(change, norm="ortho")


# %%
once = data_step(np.zeros((depth, width)))
library = sigma * measurement.correction(torch.zeros_like(measurement.data), torch.tensor([tau / sigma]))[0]
assert np.linalg.norm(once - library.numpy()) < 0.05 * np.linalg.norm(once)

# %% [markdown]
# One step gives a blurred picture with negative ripples. Sources cannot be negative, so we clip the picture and step
# again, thirty times.

# %%
x = once
for _ in range(30):
    x = data_step(x.clip(min=0))

# %% jupyter={"source_hidden": true} tags=["hide-input"]
shown = {"one data step": once, "thirty steps with clipping": x}
figure = plotting.sections(shown, unit="strength", limits=(-1, 1), cmap="RdBu_r", truth=field[0].numpy() > 0)
run.figure(figure, "spectral_data_step", "The data step alone, and alternated with clipping. The truth is outlined.")

# %% [markdown]
# `spectral_untrained` does much the same, faster, by [ADMM](../docs/glossary.md#admm). `spectral` starts from its
# answer and puts a **prior** in place of the clipping: a small [U-Net](../docs/glossary.md#u-net) that knows what
# sources look like. It sees the current guess and the correction that the data ask for, four times over. It never
# sees the record, and all its inputs are relative to the guess's own peak. So one set of weights serves any unit,
# Fourier number, record length and pulse. In 3-D it looks at the sections along both axes.

# %% [markdown]
# ## Training the prior
#
# Every step draws new sources, so the network never sees one twice. Just over half of the steps have paper B's
# benchmark: one to five squares in a section of 64 × 256 pixels. The others have a slab, a record length and a pulse
# of their own, and sources of many shapes.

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


OPERATORS = {}  # each is built once; a cluster's workers could not be sent an lru_cache


def operator_of(geometry):
    key = geometry, device()
    if key not in OPERATORS:
        OPERATORS[key] = HeatOperator(*geometry, device=device())
    return OPERATORS[key]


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


@experiment(probe={"steps": 6, "batch": 1})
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
weights = {"hybrid_lrg": run.weights("hybrid_lrg"), "spectral_untrained": None}
weights |= run.train({"spectral": Job(train_prior, steps=run.size(smoke=6, laptop=7200, paper=100_000))})
made = weights["spectral"]["provenance"]
say(f"""The network has {count_weights(Prior()):,} weights. It trained for {made["settings"]["steps"]:,} steps, which
    took {made["seconds"] / 60:.0f} minutes on {made["machine"]["gpu"] or "a CPU"}. Over half of the steps had the
    benchmark's squares. The rest had discs, ellipses, cracks, rods or nothing, of unequal strength, in slabs and
    records of many sizes.""")

# %% jupyter={"source_hidden": true} tags=["hide-input"]
shown = {"truth": field[0]} | {name: apply_method(name, record, PHYSICS, weights[name])[0] for name in weights}
figure = plotting.sections(shown, unit="output", limits=(0, 1), truth=field[0].numpy() > 0)
run.figure(
    figure, "spectral_example", "Paper B's large hybrid network, and the spectral inverse without and with its prior."
)

# %% [markdown]
# The paper's network, which knows only squares, breaks up the crack. Without any training the spectral inverse finds
# all four sources, blurred with depth, and its prior sharpens them. The crack is the thin bar. The networks show the
# probability of a source and not its strength, so the weaker disc comes out at 1 too. Look at the deep disc, though:
# it comes out square. Where the data leave the outline open the prior decides, and in this slab it has seen mostly
# squares.
#
# Does alternating help? Here is the [mean squared error](../docs/glossary.md#mse) (MSE) after each pass through the
# network, on validation sections.


# %%
@experiment(probe={"sections": 1})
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
cases = run.size(smoke=1, laptop=50, paper=1000)
by_stage = run.store.get(Job(error_by_stage, weights=weights["spectral"], sections=cases))["mse"]
table = 1000 * pd.DataFrame(by_stage, pd.RangeIndex(1, len(by_stage) + 1, name="pass"), SNRS_DB)
run.table(table.assign(mean=table.mean(axis=1)).round(2).rename_axis(columns="MSE × 1000 at dB"), "spectral_stages")

# %% [markdown]
# It does. The later passes more than halve the error on quiet records, where the data can still correct the guess.

# %% [markdown]
# ## Calibration
#
# So far we told the method everything. Now we film a ball in a block of epoxy as a laboratory would. The heat flow
# comes from another solver, the block loses heat, the lens blurs, and the camera starts four seconds early. We know
# the diffusivity only from a handbook, which is 15% off.

# %%
block = Block([sources.Shape(np.array([10.0, 24, 30]), np.full(3, 4.0), np.eye(3))])
recording, truth = block.recording(), block.truth()
true_fourier = block.diffusivity / FPS / (block.pixel_mm / 1000) ** 2
rise = recording.frames - recording.frames[0]
naive = thermolib.reconstruct_volume(rise, 1.15 * true_fourier, len(truth))
say(f"Taken at face value, this recording gives an IoU of {metrics.iou(naive > 0.5, truth):.1f}.")

# %% [markdown]
# The [IoU](../docs/glossary.md#iou) is the overlap with the true source, so that is a failure. The recording does
# hold the missing numbers, though. A small source at depth $z$, heated at time $t_0$, warms the surface at a distance
# $r$ by
#
# $$T = \frac{Q}{(t - t_0)^{3/2}}\, \exp\Big(-\frac{z^2 + r^2}{4\, \mathrm{Fo}\, (t - t_0)}\Big).$$
#
# How fast the warm spot *widens* gives Fo, whatever the depth. We fit Fo, the start, the depth, the two other
# coordinates and the strength $Q$ by least squares. The formula has no losses and no back wall, so it agrees with the
# library only roughly.

# %%
frame, row, column = np.ogrid[40:300:4, 0.5 : rise.shape[1], 0.5 : rise.shape[2]]


def point_source(Fo, t0, z, y, x, Q):
    since = np.maximum(frame - t0, 1e-3)
    return 1e4 * Q * since**-1.5 * np.exp(-(z**2 + (row - y) ** 2 + (column - x) ** 2) / (4 * Fo * since))


by_hand = optimize.least_squares(lambda p: (point_source(*p) - rise[40:300:4]).ravel(), [0.5, 10, 8, 20, 25, 1]).x
found = thermolib.locate(recording, pixel_mm=block.pixel_mm, depth_mm=block.depth_mm, weights=weights["spectral"])
assert abs(by_hand[0] / true_fourier / (found.diffusivity / block.diffusivity) - 1) < 0.15

# %% [markdown]
# The library does the same with a richer model. Its sources are a few solid bodies, each anything from a ball to a
# rod or a box. Its experiment has a pulse, surface losses, lens blur, edges beyond the frame, and one diffusivity for
# each direction along the surface. Here we watch it work, from three wrong starts.

# %%
unknowns = {"diffusivity": Unknown(0, 10, 0.4), "start": Unknown(0, 1e3, 5), "loss": Unknown(0, 0.02, 0.01, low=0)}
fitter, paths = Fitter(found.record, unknowns), {}
for factor in (0.3, 1.15, 3):
    guess = Experiment(*[factor * true_fourier] * 3, start=10, pulse=10, blur=0.7, top=10, bottom=10, left=10, right=10)
    fits = [fitter.fit_of(*fitter.best_ball([guess], fitter.data)[:2])]
    for _ in range(12):
        fits.append(fitter.refined(fits[-1], rounds=1, tolerance=0))
    paths[factor] = fits

# %% jupyter={"source_hidden": true} tags=["hide-input"]
figure, (left, right) = plt.subplots(1, 2, figsize=(plotting.WIDTH, 3.2))
for (factor, fits), colour in zip(paths.items(), ("#0173b2", "#de8f05", "#029e73"), strict=True):
    left.semilogy(
        [fit.experiment.through / true_fourier for fit in fits], "o-", color=colour, ms=3, label=f"from {factor}×"
    )
    right.semilogy([fit.residual.std() for fit in fits], "o-", color=colour, ms=3)
for axes, label in ((left, "diffusivity over the true one"), (right, "misfit over the noise")):
    axes.axhline(1, color="0.6", lw=0.8)
    axes.set(xlabel="step of the fit", ylabel=label)
    axes.yaxis.set_major_formatter("{x:g}")
left.set_yticks([0.3, 0.5, 1, 2, 3])
left.minorticks_off()
left.legend()
run.figure(figure, "calibration_steps", "All three fits end at the true diffusivity, with a misfit near the noise.")

# %% [markdown]
# Why fit a few bodies, and not every voxel separately? Such a free picture can mimic a wrong diffusivity or a wrong
# start with faint extra sources, so its misfit hardly changes. A few uniform bodies cannot.
#
# The surface shows only the diffusivity *along* it. A larger one through the thickness, with sources that lie deeper,
# gives the very same film. So `locate` takes the material as isotropic unless the two values along the surface
# differ, or lie far from the given one. It then holds the given through-thickness value, and says that the depths
# rest on it.
#
# Last, the spectral inverse gets the record that the bodies would make in an ideal slab, plus whatever they leave
# unexplained. That remainder can adjust their shapes. Here the ball is in the right place, but too narrow and too
# square. It is how the start of the heating and the size make up for each other: a smaller ball that is heated a
# little earlier gives nearly the same film.

# %% jupyter={"source_hidden": true} tags=["hide-input"]
shown = {"truth": truth, "taken at face value": naive, "calibrated": found.volume}
sides = {title: volume.max(axis=1) for title, volume in shown.items()}
figure = plotting.gallery(sides, 3, "probability", (0, 1), block.pixel_mm, ("x", "depth"), truth.any(axis=1))
run.figure(figure, "calibration_volumes", "The ball from the side, without and with the calibration.")

# %% [markdown]
# ### Checking the answer
#
# A result should predict the recording. If even the best sources miss over 12% of the signal, `locate` gives no
# volume, and names the likeliest cause.

# %% jupyter={"source_hidden": true} tags=["hide-input"]
figure = pictures.check(found, found.calibration.fitter, found.check)
run.figure(figure, "calibration_check", "The result predicts the recording nearly down to the noise.")

# %%
try:
    thermolib.locate(600 - recording.frames, FPS, pixel_mm=block.pixel_mm, depth_mm=block.depth_mm)  # upside down
except thermolib.InputError as refusal:
    say(str(refusal))

# %% [markdown]
# ### How exact is the fit?
#
# These test blocks hold up to three rods, cracks and lumps each, at a signal-to-noise ratio of 20 to 40 dB. `locate`
# is told only the handbook's diffusivity.

# %% jupyter={"source_hidden": true} tags=["hide-input"]
blocks = on_blocks(run.store, rivals(run), run.profile.blocks)
errors = blocks[blocks.isotropic].reindex(columns=["errors.diffusivity", "errors.start", "errors.pulse"]).abs() * [
    100,
    1,
    1,
]
errors.columns = ["diffusivity (%)", "start (frames)", "pulse (frames)"]
run.table(errors.agg(["median", "max"]).round(1).rename_axis(columns="error"), "calibration_errors")
say(f"""That is over the {len(errors)} isotropic blocks. Of all {len(blocks)}, {(blocks.iou == 0).sum()} were refused or
    came out empty.""")

# %% [markdown]
# ## The limits of the data
#
# The rest of this notebook returns to paper B's benchmark, in which the experiment is known.

# %%
scores = score_methods(run.store, weights, run.profile.test_sections)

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


@experiment(probe={"snr_db": -10, "sections": 1, "sweeps": 2})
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
NOISY, count, sweeps = (-20, -10, 0), cases, run.size(smoke=2, laptop=240, paper=3000)
jobs = (Job(posterior_error, snr_db=level, sections=count, sweeps=sweeps) for level in NOISY)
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
# At −20 dB the chains agree, and both methods are still some way above the limit, the paper's network a little less
# than ours. Most of their error is nevertheless in the data: in such noise no method can tell a small, shallow square
# from a larger, deeper one. With less noise the chain from nothing gets stuck in a wrong set of squares, so we give
# no limit there. Its error is one that a method can reach, though, and the limit is no higher.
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
run.figure(figure, "spectral_trust", "Left: a true probability lies on the diagonal. Right: the reach.")

noise = torch.randn(20, frames, 64, generator=torch.Generator().manual_seed(0))
invented = {
    name: int((apply_method(name, noise, PHYSICS, weights.get(name)).amax(dim=(1, 2)) > 0.5).sum())
    for name in ("spectral", "fkmig")
}
gap = (bins["spectral"].output - bins["spectral"].sources).abs().max()
say(f"""In no bin is spectral's output further than {gap:.2f} from the true share. That holds for the benchmark's
    squares: a probability is only as good as the prior. Given 20 records of pure noise, it shows a source in
    {invented["spectral"]}, since it first tests whether there is any signal. fkmig does in {invented["fkmig"]}.""")

# %%
run.finish()

# %% [markdown]
# ## Limits
#
# - The method has one training run, and has met no measured recording. Its prior saw the benchmark's kind of mask in
#   over half of its steps, as the paper's networks did in all of theirs.
# - The calibration takes the sources to be of the same material as the part. Steel rods in epoxy are outlined poorly,
#   and bias the diffusivity ([notebook 13](13_beyond_the_papers.ipynb)).
# - A source's size, the start of the heating and its length can nearly make up for one another. If you know the last
#   two, give them.
#
# **Try this.** Set `snr_db = 10`. The deep disc fades from the data step's picture, and the prior answers with a
# faint patch where it is unsure.
#
# **Next,** [notebook 17](17_your_own_method.ipynb) puts a method of your own into the papers' tables.
