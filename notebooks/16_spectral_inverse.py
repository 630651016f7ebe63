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
# **Can we invert the heat equation itself?** Paper B goes from heat to a wave and from the wave to the sources, and
# loses something at each step.
#
# The short answer is yes, on simulations, if the experiment is known. We derive the inverse, code its data step, and
# build and train the small network that sharpens it. Then we ask how far that is from the best possible answer.
# [Notebook 20](20_calibration.ipynb) does without knowing the experiment, and [notebook
# 13](13_beyond_the_papers.ipynb) scores both against paper B's methods.

# %% tags=["parameters"]
profile = "laptop"
recompute = False
out = "output"
snr_db = 40.0  # of the worked example

# %%
from typing import NamedTuple

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
import seaborn as sns
import torch
from scipy import fft
from torch import nn
from torch.nn import functional

import thermolib
from thermolib import plotting
from thermolib.benchmark.paper_b import PHYSICS, mse_by_section, score_methods
from thermolib.heat import slab
from thermolib.heat.heat_operator import HeatOperator, Measurement
from thermolib.nn.training import (
    count_weights,
    device,
    exact_arithmetic,
    optimise,
    seeded,
    trained,
    with_weights,
)
from thermolib.plotting import COLOURS, say
from thermolib.reconstruct import inversion
from thermolib.reconstruct.methods import apply_method
from thermolib.reconstruct.prior import DEEPEST, STAGES, Prior
from thermolib.reconstruct.spectral import measurements, trust
from thermolib.simulation import sources
from thermolib.simulation.sections import CENTRES, SIDES, SNRS_DB, Sections, add_noise
from thermolib.store import Job, experiment, shipped_weights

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
phi = slab.cosines(depth, torch.zeros(1).double()).numpy()
t = np.arange(frames)[:, None]

figure, axes = plt.subplots(figsize=(plotting.WIDTH, 3.2))
colours = sns.color_palette("crest", 5)
for mode, colour in zip((0, 16, 32, 64, 128), colours, strict=True):
    k2 = (np.pi * mode / width) ** 2 + slab.wavenumbers_squared(depth)
    decay = np.exp(-fourier * k2 * t)
    s = np.linalg.svd((decay * phi[:, 0]) @ phi, compute_uv=False)[:16]
    # the library's are the same
    assert np.allclose(operator.values[mode].flip(0)[:5], s[:5], rtol=1e-3)
    label = f"{2 * width // mode} px" if mode else "uniform"
    axes.semilogy(range(1, 17), s, "o-", color=colour, ms=3, label=label)
axes.set(xlabel="index", ylabel="singular value s", ylim=(1e-7, 10))
axes.legend(title="lateral wavelength", loc="center left", bbox_to_anchor=(1, 0.5))
caption = "Each singular value says how strongly one depth profile shows."
run.figure(figure, "spectral_singular_values", caption)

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
A = (np.exp(-fourier * k2 * t) * phi[:, 0]) @ phi  # (wavenumbers, frames, depth)
U, s, Vt = np.linalg.svd(A, full_matrices=False)
d = np.einsum("kti,tk->ki", U, fft.dct(record[0].numpy(), norm="ortho"))
measurement = operator.measure(record)
sigma, tau = float(measurement.noise), 0.1


def data_step(x):
    Vx = np.einsum("kiz,zk->ki", Vt, fft.dct(x, norm="ortho"))
    change = np.einsum("kiz,ki->zk", Vt, s / (s**2 + (sigma / tau) ** 2) * (d - s * Vx))
    return x + fft.idct(change, norm="ortho")


once = data_step(np.zeros((depth, width)))
nothing = torch.zeros_like(measurement.data)
library = sigma * measurement.correction(nothing, torch.tensor([tau / sigma]))[0]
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
truth = field[0].numpy() > 0
style = {"unit": "strength", "limits": (-1, 1), "cmap": "RdBu_r"}
figure = plotting.sections(shown, truth=truth, **style)
caption = "The data step alone, and alternated with clipping. The truth is outlined."
run.figure(figure, "spectral_data_step", caption)

# %% [markdown]
# `spectral_untrained` does much the same, faster, by [ADMM](../docs/glossary.md#admm).
#
# ## The prior
#
# Clipping is all that we have so far told the method about sources. `spectral` puts a
# [prior](../docs/glossary.md#prior) in its place: a small [U-Net](../docs/glossary.md#u-net) that has learned what
# sources look like. It takes 15 pictures of the section, and returns a change to four others, which we call the state.

# %% jupyter={"source_hidden": true} tags=["hide-input"]
rows = {
    "Down": [
        "features\n15 × 64 × 256",
        "*32 × 32 × 128",
        "*48 × 16 × 64",
        "*60 × 8 × 32",
    ],
    "Up, adding the picture of the same size from the way down": [
        "*60 × 8 × 32\nplus its maximum",
        "*48 × 16 × 64",
        "*32 × 32 × 128",
        "change of state\n4 × 64 × 256",
    ],
}
figure = plotting.flow(rows)
caption = "The U-Net's pictures, as channels × depth × width."
run.figure(figure, "spectral_network", caption)


# %%
class Residual(nn.Module):
    def __init__(self, width):
        super().__init__()
        self.first = nn.Conv2d(width, width, 3, padding=1)
        self.second = nn.Conv2d(width, width, 3, padding=1)

    def forward(self, x):
        return x + self.second(functional.silu(self.first(x)))


def halving(before, after):
    return nn.Sequential(nn.Conv2d(before, after, 2, stride=2), Residual(after))


def doubling(before, after):
    enlarge = nn.ConvTranspose2d(before, after, 2, stride=2)
    return nn.Sequential(Residual(before), enlarge)


# %% [markdown]
# At the bottom, each channel's maximum is handed to every place. So the clearest source can tell how strong the
# others may be, however far off they lie. The network also learns two values of $\tau$ for each pass.


# %%
class UNet(nn.Module):
    def __init__(self):
        super().__init__()
        self.down = nn.ModuleList([halving(15, 32), halving(32, 48), halving(48, 60)])
        self.up = nn.ModuleList([doubling(32, 4), doubling(48, 32), doubling(60, 48)])
        self.broadcast = nn.Linear(60, 60)
        self.log_spreads = nn.Parameter(torch.zeros(STAGES, 2))

    def forward(self, features):
        half = self.down[0](features)
        quarter = self.down[1](half)
        eighth = self.down[2](quarter)
        eighth = eighth + self.broadcast(eighth.amax(dim=(2, 3)))[..., None, None]
        return self.up[0](half + self.up[1](quarter + self.up[2](eighth)))


network = with_weights(UNet(), shipped_weights("spectral")).cpu().requires_grad_(False)

# %% [markdown]
# The network never sees the record. It sees estimates of the sources, in units of their own peak, so one set of
# weights serves any unit, Fourier number, record length and pulse. Six of its pictures stay the same throughout: a
# sharp and a smooth answer of `spectral_untrained`, how well the data resolve each depth, the depth in pixels and as a
# share of the slab, and whether the problem is 3-D.

# %%
sharp = inversion.non_negative(measurement)
smooth = inversion.non_negative(measurement, noise_factor=30)
unit = inversion.peak(sharp) + 1 / measurement.values.norm()
scaled, spread = measurement.scaled(unit), torch.tensor([inversion.SPREAD])
resolution = (scaled.resolution(spread).T + 1e-6).log10() / 2 + 1
z = torch.arange(depth)[:, None]
constant = [(sharp / unit).asinh(), (smooth / unit).asinh(), resolution]
constant += [z / 24 - 1, 2 * z / depth - 1, torch.zeros(1)]

# %% [markdown]
# Five more describe the current guess. The data say by what `gain` it is too weak, and the data step says where it
# pulls the guess, for a loose $\tau$ and for a tight one.


# %%
def about(guess, number):
    Vx, s, d = operator.analyse(guess), scaled.values, scaled.data
    weight = 1 / (1 + (spread * s) ** 2)
    gain = ((weight * s * Vx * d).sum() + 1) / ((weight * (s * Vx) ** 2).sum() + 1)
    gain = gain.clamp(0.2, 5)
    taus = network.log_spreads[number].exp()
    pulls = [(scaled.correction(gain * Vx, tau) / tau).asinh() for tau in taus]
    return gain, [guess.asinh(), *pulls, gain.log(), torch.tensor(number / 2)]


# %% [markdown]
# The last four are the state: the [log-odds](../docs/glossary.md#log-odds) of a source, the logarithm of its strength,
# and two pictures that the network may use as a memory. Data step and network take turns, four times over.

# %%
guess, state, passes = sharp / unit, torch.zeros(4, 1, depth, width), {}
for number in range(STAGES):
    gain, changing = about(guess, number)
    features = torch.broadcast_tensors(state[0] / 4, *state[1:], *changing, *constant)
    change = network(torch.stack(features, dim=1)).transpose(0, 1)
    state = state + torch.cat([4 * change[:1], change[1:]])
    probability = torch.sigmoid(state[0] - 4)
    guess = probability * state[1].clamp(max=5).exp() * gain
    passes[f"pass {number + 1}"] = probability[0]

assert torch.allclose(probability, apply_method("spectral", record, PHYSICS), atol=0.02)

# %% jupyter={"source_hidden": true} tags=["hide-input"]
figure = plotting.sections(passes, unit="probability", limits=(0, 1), truth=truth)
caption = "The probability of a source after each pass. The truth is outlined."
run.figure(figure, "spectral_passes", caption)

# %% [markdown]
# The first pass does most of the work, and the later ones move the edges. The library's `Prior` is this network and
# this loop. In 3-D it looks at the sections along y and at those along x, and averages the two changes.

# %% [markdown]
# ## Training the prior
#
# Every step draws new sources, so the network never sees one twice. A third of the steps have paper B's benchmark:
# one to five squares in a section of 64 × 256 pixels. The others have a slab, a record length and a pulse of their own,
# and a third of those slabs conduct faster sideways, as a composite does.

# %%
GEOMETRIES = 300  # in 2-D, and as many in 3-D


class Geometry(NamedTuple):
    fourier: float
    frames: int
    size: tuple[int, ...]
    pulse_frames: int = 0
    pixel_offsets: bool = False
    sideways: float = 1.0


BENCHMARK = Geometry(0.45, 256, (64, 256))


def random_geometry(number, dimensions):
    """A slab 8 to 96 px thick, filmed until heat has spread over 0.1 to 0.9 of that."""
    rng = np.random.default_rng([number, dimensions])
    depth = int(log_uniform(rng, 8, DEEPEST + 1 if dimensions == 2 else 57))
    frames = int(log_uniform(rng, 48, 640))
    spread = depth * log_uniform(rng, 0.1 if dimensions == 2 else 0.2, 0.9)
    pulse = int(rng.uniform(1, frames / 3)) if rng.random() < 0.5 else 0
    lateral = (8 * int(rng.integers(8, 25)),) if dimensions == 2 else (40, 40)
    offsets = bool(rng.random() < (0.3 if dimensions == 2 else 0.6))
    sideways = log_uniform(rng, 1, 8) if rng.random() < 1 / 3 else 1.0
    fourier = spread**2 / frames
    return Geometry(fourier, frames, (depth, *lateral), pulse, offsets, sideways)


def log_uniform(rng, low, high):
    return float(np.exp(rng.uniform(np.log(low), np.log(high))))


# %% [markdown]
# Their sources are boxes, balls, ellipsoids and cracks, and in 3-D also rods, coins and rings.


# %%
def drawn_sources(seed, step, batch):
    """A geometry, how many times finer than its pixels we draw, and the sources.

    Of every six steps, two have the benchmark's geometry, one another 2-D one and
    three a 3-D one. A step has as many voxels as `batch` benchmark sections, in at
    most twice as many slabs.
    """
    rng, geometry, fine = np.random.default_rng([seed, step]), BENCHMARK, 1
    if step % 3:
        dimensions = 2 if step % 6 == 1 else 3
        geometry = random_geometry(int(rng.integers(GEOMETRIES)), dimensions)
        fine = int(rng.integers(1, 3))
    size = geometry.size
    voxels = batch * np.prod(BENCHMARK.size)
    count = np.clip(round(voxels / np.prod(size)), 1, 2 * batch)
    fields = [
        Sections().mask("training", int(rng.integers(2**31)))
        if geometry == BENCHMARK and rng.random() < 0.92
        else sources.draw(sources.random_shapes(rng, size), size, fine)
        for _ in range(count)
    ]
    return geometry, fine, np.stack(fields, dtype=np.float32)


# %% [markdown]
# A batch is filmed, given noise of a random level, and projected as a real record would be. Now and then the model is
# a little off, as it is in a laboratory: heat is lost, and spreads sideways at a slightly wrong rate.

# %%
OPERATORS = {}  # each is built once; a cluster's workers could not be sent an lru_cache


def operator_of(geometry):
    key = geometry, device()
    if key not in OPERATORS:
        OPERATORS[key] = HeatOperator(*geometry, device=device())
    return OPERATORS[key]


class Batch(NamedTuple):
    measurement: Measurement
    share: torch.Tensor  # of each voxel that is source, (n, depth, *lateral)
    field: torch.Tensor  # the sources' strength, likewise
    snr_db: torch.Tensor  # (n,)


# %%
def training_batch(seed, step, batch):
    geometry, fine, field = drawn_sources(seed, step, batch)
    fourier, frames, size, pulse, _, sideways = geometry
    rng = np.random.default_rng([seed, step, 1])
    field = torch.as_tensor(field, device=device())
    off = geometry != BENCHMARK and rng.random() < 0.3
    sideways *= float(np.exp(off * rng.normal(0, 0.07)))
    clean = sources.film(field, fine, fourier, frames, pulse, sideways)
    along = [1] * (len(size) - 1)
    loss = np.exp(-off * rng.uniform(0, 0.15) * np.sqrt(np.arange(frames) / frames))
    clean *= clean.new_tensor(loss).view(-1, *along)

    levels = rng.uniform(*((-25, 75) if len(size) == 2 else (-10, 60)), len(field))
    # the noisy squares are the hardest to learn, so they come more often
    if geometry == BENCHMARK:
        noisy = rng.random(len(field)) < 0.35
        levels = np.where(noisy, rng.uniform(-20, 35, len(field)), levels)
    snr_db = clean.new_tensor(levels).view(-1, 1, *along)
    empty = (clean.flatten(1).abs().amax(dim=1) == 0).view_as(snr_db)
    records = add_noise(
        clean + empty, snr_db.where(~empty, 0), int(rng.integers(2**31))
    )
    records = records - empty.float()
    share = sources.coarsen((field > 0).float(), fine)
    field = sources.coarsen(field, fine)
    return Batch(operator_of(geometry).measure(records), share, field, snr_db.flatten())


# %% [markdown]
# The loss asks each pass through the network for the probability of a source and for its strength. The last pass
# counts most.


# %%
def stage_loss(logit, estimate, batch):
    """Both scores of the logit are proper, so it learns to give a probability.

    Quiet records weigh more, or the noisy ones' unavoidable errors would drown theirs.
    """
    has_source = batch.measurement.each(batch.share.flatten(1).amax(dim=1) > 0)
    cross_entropy = functional.binary_cross_entropy_with_logits
    losses = (
        cross_entropy(logit, batch.share, reduction="none")
        + 3 * (logit.sigmoid() - batch.share).square()
        + (estimate.asinh() * has_source - batch.field.asinh()).square()
    )
    return (losses.flatten(1).mean(dim=1) * 10 ** ((batch.snr_db - 25) / 150)).mean()


# %%
# the shares of the run at which the third and the fourth stage join
GROWTH = (0.2, 0.4)


@experiment(probe={"steps": 6, "batch": 1})
def train_prior(steps, batch, learning_rate=3e-3, seed=0, checkpoint=None):
    """The stages share their weights, so the early steps use fewer and cost less."""

    def batch_loss(step):
        stages = STAGES - sum(step / steps < share for share in GROWTH)
        drawn = training_batch(seed, step, batch)
        passes = prior(drawn.measurement, stages)
        *early, last = (stage_loss(*answer, drawn) for answer in passes)
        # Small slabs are crowded with sources, and would drown out the large ones.
        size = min(1, drawn.share[0].numel() / np.prod(BENCHMARK.size))
        weight = 3 * size if drawn.share.ndim == 3 else 1
        return weight * (last + 0.3 * sum(early))

    with seeded(seed):
        prior = Prior().to(device())
        options = {"optimiser": "muon", "checkpoint": checkpoint}
        losses = optimise(prior, batch_loss, steps, learning_rate, **options)
    return trained(prior, losses)


# %%
weights = {"hybrid_lrg": run.weights("hybrid_lrg"), "spectral_untrained": None}
steps, batch = run.size(smoke=(6, 2), laptop=(4800, 24), paper=(100_000, 24))
weights |= run.train({"spectral": Job(train_prior, steps=steps, batch=batch)})
made = weights["spectral"]["provenance"]
say(f"""The network has {count_weights(Prior()):,} weights. It trained for
    {made["settings"]["steps"]:,} steps, which took {made["seconds"] / 60:.0f} minutes
    on {made["machine"]["gpu"] or "a CPU"}.""")

# %% jupyter={"source_hidden": true} tags=["hide-input"]
shown = {"truth": field[0]}
for name in weights:
    shown[name] = apply_method(name, record, PHYSICS, weights[name])[0]
figure = plotting.sections(shown, unit="output", limits=(0, 1), truth=truth)
caption = (
    "Paper B's large hybrid network, and the spectral inverse without and with its "
    "prior."
)
run.figure(figure, "spectral_example", caption)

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
    """The MSE on validation sections after each pass, (passes, SNRs)."""
    prior, total = with_weights(Prior(), weights), torch.zeros(STAGES, len(SNRS_DB))
    for masks, records in Sections().batches("validation", sections):
        for column, at_one_snr in zip(total.T, records, strict=True):
            for batch, measurement in measurements(at_one_snr, PHYSICS):
                with exact_arithmetic():
                    passes = prior(measurement)
                for stage, (logit, _) in enumerate(passes):
                    error = logit.sigmoid().cpu() - masks[batch]
                    column[stage] += error.square().mean(dim=(1, 2)).sum()
    return {"mse": (total / sections).tolist()}


# %% jupyter={"source_hidden": true} tags=["hide-input"]
cases = run.size(smoke=1, laptop=50, paper=1000)
job = Job(error_by_stage, weights=weights["spectral"], sections=cases)
table = 1000 * pd.DataFrame(run.store.get(job)["mse"], columns=SNRS_DB)
table.index = pd.RangeIndex(1, len(table) + 1, name="pass")
table = table.assign(mean=table.mean(axis=1)).round(2)
run.table(table.rename_axis(columns="MSE × 1000 at dB"), "spectral_stages")

# %% [markdown]
# It does. The later passes about halve the error on quiet records, where the data can still correct the guess.

# %% [markdown]
# ## The limits of the data
#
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
    """Every square of the benchmark, as a band of rows times a band of columns."""

    def __init__(self, simulator):
        depth, width = simulator.depth, 4 * simulator.depth

        def bands(size, centres):
            distance = abs(np.arange(size) - np.arange(*centres)[:, None])
            return torch.tensor(np.stack([distance <= s // 2 for s in SIDES])).float()

        self.rows, self.columns = bands(depth, CENTRES[0]), bands(width, CENTRES[1])
        self.operator = HeatOperator(simulator.fourier, 4 * depth, (depth, width))
        down = (self.rows @ self.operator.profiles)[:, None] @ self.operator.right
        down = (down * self.operator.values[:, None]).square().sum(dim=3)
        across = slab.lateral_dct(self.columns).square()
        self.energy = down.mT @ across.mT  # xᵀNx of each

    def picture(self, number):
        side, row, column = np.unravel_index(number, self.energy.shape)
        return torch.outer(self.rows[side, row], self.columns[side, column])

    def normal(self, x):
        """N x."""
        amplitudes = self.operator.analyse(x[None])
        return self.operator.synthesise(self.operator.values.square() * amplitudes)[0]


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
    overlap = squares.rows @ pull @ squares.columns.mT
    log_odds = (overlap - squares.energy / 2).flatten() / variance
    # The prior gives each number of squares, from one to five, the same chance.
    empty = np.log(len(log_odds) * (5 - count) / (count + 1)) if count else -np.inf
    choices = torch.cat([log_odds, torch.tensor([empty]).float()])
    chances = choices.softmax(dim=0).cumsum(dim=0)
    number = int(torch.searchsorted(chances, rng.random() * chances[-1]))
    new = squares.picture(number) if number < len(log_odds) else torch.zeros_like(rest)

    def gain(x):
        return float((x * (pull - squares.normal(x) / 2)).sum()) / variance

    new_error, old_error = (
        gain(x * (1 - rest)) - gain(x) if (x * rest).any() else 0
        for x in (new, slots[slot])
    )
    if np.log(rng.random()) < new_error - old_error:
        slots[slot] = new


# %% [markdown]
# A chain of such steps gives the right average only if it **mixes**, which means that it forgets where it began. So
# we run two on each section. One starts from the true squares, and if it gets stuck it flatters the limit. The other
# starts from nothing, and if it gets stuck it falls short. Only where the two agree do we know the limit.


# %%
def posterior_mean(squares, record, variance, slots, sweeps, rng, cooling):
    """The first third of the sweeps is discarded.

    It begins with a variance that is `cooling` times too large, and cools down.
    """
    operator, total = squares.operator, 0
    spectrum = slab.lateral_dct((operator.times.T @ record)[None])[0]
    d = (spectrum[: operator.left.shape[1]].T[:, None] @ operator.left)[:, 0]
    b = operator.synthesise((operator.values * d)[None])[0]
    for sweep in range(-(sweeps // 3), sweeps - sweeps // 3):
        for slot in range(5):
            assumed = variance * cooling ** max(0, -3 * sweep / sweeps)
            redraw(squares, b, assumed, slots, slot, rng)
        total += (sweep >= 0) * slots.amax(dim=0)
    return total / (sweeps - sweeps // 3)


@experiment(probe={"snr_db": -10, "sections": 1, "sweeps": 2})
def posterior_error(snr_db, sections, sweeps):
    """The MSE of both chains' posterior means, on each of the first test sections."""
    simulator, rng = Sections(), np.random.default_rng(0)
    errors = {"from nothing": [], "from the truth": []}
    squares = Squares(simulator)
    batches = simulator.batches("test", sections)
    records = torch.cat([records[SNRS_DB.index(snr_db)] for _, records in batches])
    for number, record in enumerate(records):
        true = torch.from_numpy(simulator.squares("test", number)).float()
        true = functional.pad(true, (0, 0, 0, 0, 0, 5 - len(true)))
        truth = true.amax(dim=0)
        power = float(simulator.film(truth[None]).square().mean())
        variance = power / 10 ** (snr_db / 10)
        starts = [(0 * true, 10 ** (snr_db / 10 + 2)), (true, 1)]
        for name, (slots, cooling) in zip(errors, starts, strict=True):
            mean = posterior_mean(
                squares, record, variance, slots, sweeps, rng, cooling
            )
            errors[name].append(float((mean - truth).square().mean()))
    return errors


# %%
NOISY, count, sweeps = (-20, -10, 0), cases, run.size(smoke=2, laptop=240, paper=3000)
jobs = (Job(posterior_error, snr_db=db, sections=count, sweeps=sweeps) for db in NOISY)
chains = dict(zip(NOISY, run.store.map(jobs), strict=True))

# %% jupyter={"source_hidden": true} tags=["hide-input"]
scores = score_methods(run.store, weights, run.profile.test_sections)
by_section = mse_by_section(scores).query("section < @count")
by_section = by_section.loc[list(NOISY), ["hybrid_lrg", "spectral"]]
for start in ("from nothing", "from the truth"):
    by_section[f"chain {start}"] = np.concatenate([chains[db][start] for db in NOISY])
means = 1000 * by_section.groupby("snr_db").mean()
cold, warm = means["chain from nothing"], means["chain from the truth"]
mixed = (cold - warm).abs() < 0.1 * cold
limit = by_section.filter(like="chain").mean(axis=1)
share = (1000 * limit.groupby("snr_db").mean() / means.spectral).map("{:.0%}".format)
limits = (1000 * limit).groupby("snr_db")
limits = limits.agg(lambda values: f"{values.mean():.1f} ± {values.sem():.1f}")
table = means.round(1)
table["the limit"] = limits.where(mixed, "not mixed")
table["over spectral's"] = share.where(mixed)
run.table(table.T.rename_axis(columns="MSE × 1000 at dB"), "posterior_limit")
say(f"""All rows are for the first {count} test sections, and ± is the standard error
    over them. We take the chains to have mixed if they agree within a tenth, which they
    do at {mixed.sum()} of these three SNRs.""")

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

# %% jupyter={"source_hidden": true} tags=["hide-input"]
figure, (left, right) = plt.subplots(1, 2, figsize=(plotting.WIDTH, 3.6))
bins = {
    name: pd.DataFrame(scores[name]["calibration"]).query("pixels > 0")
    for name in scores
}
for name in ("hybrid_lrg", "spectral_untrained", "spectral"):
    style = {"color": COLOURS[name], "ms": 3, "label": name}
    left.plot(bins[name].output, bins[name].sources, "o-", **style)
left.axline((0, 0), slope=1, color="0.6", lw=0.8)
left.set(xlabel="output", ylabel="share that are sources")
left.legend()
for count, colour in zip((64, 256), sns.color_palette("crest", 2), strict=True):
    records = torch.cat([add_noise(clean[:, :count], snr, seed=0) for snr in SNRS_DB])
    reach = trust(records, fourier, depth, 0).reach
    right.plot(SNRS_DB, reach, "o-", color=colour, ms=3, label=f"{count} frames")
right.set(xlabel="SNR (dB)", ylabel="reach (px); the slab is 64 thick", ylim=(66, 0))
right.legend()
caption = "Left: a true probability lies on the diagonal. Right: the reach."
run.figure(figure, "spectral_trust", caption)

noise = torch.randn(20, frames, 64, generator=torch.Generator().manual_seed(0))
invented = {}
for name in ("spectral", "fkmig"):
    pictures = apply_method(name, noise, PHYSICS, weights.get(name))
    invented[name] = int((pictures.amax(dim=(1, 2)) > 0.5).sum())
gap = (bins["spectral"].output - bins["spectral"].sources).abs().max()
say(f"""In no bin is spectral's output further than {gap:.2f} from the true share. That
    holds for the benchmark's squares: a probability is only as good as the prior. Given
    20 records of pure noise, it shows a source in {invented["spectral"]}, since it
    first tests whether there is any signal. fkmig does in {invented["fkmig"]}.""")
run.finish()

# %% [markdown]
# ## Limits
#
# - The method has one training run, and has met no measured recording. Its prior saw the benchmark's kind of mask in
#   a third of its steps, and the paper's networks in all of theirs. The shipped training shared its GPU with others,
#   so the time above is longer than it needs.
# - It must be told the diffusivity and the timing, and it takes the slab as insulated and the camera as perfect.
#
# **Try this.** Set `snr_db = 10`. The deep disc fades from the data step's picture, and the prior answers with a
# faint patch where it is unsure.
#
# **Next,** [notebook 20](20_calibration.ipynb) finds the diffusivity and the timing from the recording itself.
