"""Trains the spectral method's prior on sources that are drawn afresh for every step."""

from functools import lru_cache
from pathlib import Path
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from thermolib.reconstruct.heat_operator import HeatOperator, Measurement
from thermolib.reconstruct.prior import DEEPEST, STAGES, Prior
from thermolib.simulation import sources
from thermolib.simulation.sections import Benchmark, add_noise
from thermolib.store import Result
from thermolib.training import device, optimise, seeded, trained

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
    floating: bool = False


BENCHMARK = Geometry(0.45, 256, (64, 256))


def random_geometry(number: int, dimensions: int) -> Geometry:
    """A slab 24 to 96 px thick, filmed until heat has spread over a tenth to two thirds of that."""
    rng = np.random.default_rng([number, dimensions])
    depth = int(rng.integers(24, DEEPEST + 1 if dimensions == 2 else 53))
    frames = int(np.exp(rng.uniform(np.log(48), np.log(640))))
    spread = depth * np.exp(rng.uniform(np.log(0.1), np.log(0.66)))
    pulse = int(rng.uniform(1, frames / 3)) if rng.random() < 0.5 else 0
    lateral = (8 * int(rng.integers(8, 25)),) if dimensions == 2 else (40, 40)
    return Geometry(spread**2 / frames, frames, (depth, *lateral), pulse, bool(rng.random() < 0.3))


@lru_cache(maxsize=2 * GEOMETRIES)
def _operator(geometry: Geometry) -> HeatOperator:
    return HeatOperator(*geometry, device=device())


def _squares(rng: np.random.Generator, width: int) -> np.ndarray:
    """A benchmark mask, folded to `width`: the same squares with less empty slab to compute."""
    mask = Benchmark().mask("training", int(rng.integers(2**31)))
    return mask.reshape(len(mask), -1, width).max(axis=1).astype(np.float32)


class Batch(NamedTuple):
    measurement: Measurement
    share: Tensor  # of each voxel that is source, (n, depth, *lateral)
    field: Tensor  # the sources' strength, likewise
    snr_db: Tensor  # (n,)


def training_batch(seed: int, step: int, batch: int, progress: float) -> Batch:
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
        _squares(rng, size[1])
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
    return Batch(_operator(geometry).measure(records), share, field, snr_db.flatten())


def stage_loss(logit: Tensor, estimate: Tensor, batch: Batch) -> Tensor:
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


def train_prior(
    steps: int, batch: int = 4, learning_rate: float = 3e-3, seed: int = 0, checkpoint: Path | None = None
) -> Result:
    """The stages share their weights, so the early steps use fewer and cost less."""

    def batch_loss(step: int) -> Tensor:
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
