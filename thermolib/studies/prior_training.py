"""Trains the spectral method's prior on sources that are drawn afresh for every step."""

from collections.abc import Iterator
from functools import lru_cache
from pathlib import Path
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from thermolib.reconstruct.heat_operator import HeatOperator, Measurement
from thermolib.reconstruct.prior import STAGES, Prior
from thermolib.simulation import sources
from thermolib.simulation.sections import Benchmark, add_noise
from thermolib.store import Result
from thermolib.training import device, optimise, seeded, weights_of

GEOMETRIES = 400


class Geometry(NamedTuple):
    fourier: float
    frames: int
    size: tuple[int, ...]
    pulse_frames: int


BENCHMARK = Geometry(0.45, 256, (64, 256), 0)


def random_geometry(number: int, dimensions: int) -> Geometry:
    """A slab 24 to 96 px thick, filmed until heat has spread over a tenth to two thirds of that."""
    rng = np.random.default_rng([number, dimensions])
    depth = int(rng.integers(24, 97 if dimensions == 2 else 53))
    frames = int(np.exp(rng.uniform(np.log(48), np.log(640))))
    spread = depth * np.exp(rng.uniform(np.log(0.1), np.log(0.66)))
    pulse = int(rng.uniform(1, frames / 3)) if rng.random() < 0.5 else 0
    lateral = (8 * int(rng.integers(8, 25)),) if dimensions == 2 else (48, 48)
    return Geometry(spread**2 / frames, frames, (depth, *lateral), pulse)


@lru_cache(maxsize=2 * GEOMETRIES)
def _operator(geometry: Geometry) -> HeatOperator:
    return HeatOperator(*geometry, device=device())


def training_batch(seed: int, step: int, batch: int) -> tuple[Measurement, Tensor, Tensor]:
    """A measurement, the share of each voxel that is source, and the sources.

    It has as many voxels as `batch` benchmark sections.
    Of every five steps, two have the benchmark's geometry, two another 2-D one and one a 3-D one.
    """
    rng = np.random.default_rng([seed, step])
    dimensions = 3 if step % 5 == 4 else 2
    on_benchmark = step % 5 in (0, 2)
    geometry = BENCHMARK if on_benchmark else random_geometry(int(rng.integers(GEOMETRIES // dimensions)), dimensions)
    fourier, frames, size, pulse = geometry
    count = max(1, round(batch * np.prod(BENCHMARK.size) / np.prod(size)))
    fine = 1 if on_benchmark else int(rng.integers(1, 3))
    drawn = [
        Benchmark().mask("training", int(rng.integers(2**31))).astype(np.float32)
        if on_benchmark and rng.random() < 0.85
        else sources.draw(sources.random_shapes(rng, size), size, fine)
        for _ in range(count)
    ]
    field = torch.tensor(np.stack(drawn), device=device())
    # Now and then the model is a little off, as it is in a laboratory.
    off = not on_benchmark and rng.random() < 0.25
    clean = sources.film(field, fine, fourier * (1 + off * rng.normal(0, 0.04)), frames, pulse)
    along = [1] * (dimensions - 1)
    loss = np.exp(-off * rng.uniform(0, 0.15) * np.sqrt(np.arange(frames) / frames))
    clean *= clean.new_tensor(loss).view(-1, *along)
    snr_db = clean.new_tensor(rng.uniform(-25, 75 if dimensions == 2 else 55, count)).view(-1, 1, *along)
    empty = (clean.flatten(1).abs().amax(dim=1) == 0).view_as(snr_db)
    records = add_noise(clean + empty, snr_db.where(~empty, 0), int(rng.integers(2**31))) - empty.float()
    truths = (sources.coarsen(part, fine) for part in ((field > 0).float(), field))
    return _operator(geometry).measure(records), *truths  # type: ignore[return-value]


def stage_losses(results: list[tuple[Tensor, Tensor]], share: Tensor, field: Tensor) -> Iterator[Tensor]:
    """Cross-entropy and squared error are both proper scores, so the output learns to be a probability."""
    for logit, estimate in results:
        mask_loss = functional.binary_cross_entropy_with_logits(logit, share)
        field_loss = functional.mse_loss(estimate.asinh(), field.asinh())
        yield mask_loss + 3 * functional.mse_loss(logit.sigmoid(), share) + field_loss


def train_prior(
    steps: int,
    batch: int = 8,
    learning_rate: float = 3e-3,
    stages: int = STAGES,
    seed: int = 0,
    checkpoint: Path | None = None,
) -> Result:
    """Float16 weights, and the loss averaged over each hundredth of the run."""
    emphasis = torch.tensor([0.3] * (stages - 1) + [1.0], device=device())

    def batch_loss(step: int) -> Tensor:
        measurement, share, field = training_batch(seed, step, batch)
        has_source = measurement.each(share.flatten(1).amax(dim=1) > 0)
        results = [(logit, estimate * has_source) for logit, estimate in prior(measurement, stages)]
        # Small slabs are crowded with sources, and would otherwise drown out the large ones.
        weight = 3 * min(1, share[0].numel() / np.prod(BENCHMARK.size)) if share.ndim == 3 else 1.5
        return weight * emphasis @ torch.stack(list(stage_losses(results, share, field)))

    with seeded(seed):
        prior = Prior().to(device())
        losses = optimise(prior, batch_loss, steps, learning_rate, optimiser="muon", checkpoint=checkpoint)
    return weights_of(prior) | {"losses": [float(part.mean()) for part in np.array_split(losses, min(steps, 100))]}
