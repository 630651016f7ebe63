"""Reconstruction away from the benchmark: other shapes, 3-D rods, and data that break the model."""

import numpy as np
import torch
from scipy import stats
from torch import Tensor

from thermolib import metrics
from thermolib.reconstruct.methods import apply_method
from thermolib.simulation import sources
from thermolib.simulation.conduction import Plate, surface_temperature
from thermolib.simulation.sections import Benchmark, add_noise
from thermolib.store import Result

TEST_STREAM = 7_000  # training draws from [seed, step], so these never coincide with it
FLAWS = ("none", "finer grid", "surface losses", "diffusivity +10%", "diffusivity −10%", "pixel offsets")
BIOT = 0.01  # h·Δx/k: still air on epoxy, with the phantom's pixels


def ellipses(method: str, cases: int, weights: Result | None = None) -> Result:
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
        error += float((apply_method(method, record, fourier, depth, 0, weights) - truth.float()).square().sum())
        zero += float(truth.sum())
    return {"share_of_zero": error / zero}


def rods(method: str, turn: float, seed: int, weights: Result | None = None) -> Result:
    """Voxel IoU at 0.5 for two rods 7 px thick that dip from 8 to 20 px, after a 50-frame pulse, at 20 dB."""
    size, fourier, frames, pulse = (32, 96, 96), 0.2, 600, 50
    middle = np.r_[14, 48 + np.random.default_rng([TEST_STREAM, 1, seed]).uniform(-3, 3, 2)]
    apart = 13 * np.array([0, -np.sin(np.radians(turn)), np.cos(np.radians(turn))])
    field = torch.from_numpy(sources.draw([sources.rod(middle + s * apart, 7, 10, turn, 69) for s in (-1, 1)], size, 2))
    record = add_noise(sources.film(field[None], 2, fourier, frames, pulse), 20, seed)
    volume = apply_method(method, record, fourier, size[0], pulse, weights)
    return {"iou": metrics.iou(volume.numpy() > 0.5, sources.coarsen(field[None], 2).numpy() > 0.5)}


def _finite_volume(mask: np.ndarray, fourier: float, frames: int) -> np.ndarray:
    """The record (frames, y) from the panels' solver, with losses, in units of pixels and frames."""
    layers = np.ones((1, mask.shape[1], mask.shape[0]))
    plate = Plate(np.arange(len(mask) + 1.0), 1, layers, fourier * layers, fourier * layers, BIOT * fourier)
    return np.pad(surface_temperature(plate, plate.on_nodes(mask.T[None]), 1, frames - 1)[:, 0], ((1, 0), (0, 0)))


def flawed_records(flaw: str, masks: Tensor) -> Tensor:
    fourier, frames = Benchmark().fourier, 4 * Benchmark().depth
    if flaw == "finer grid":
        return sources.film(masks.repeat_interleave(2, 1).repeat_interleave(2, 2), 2, fourier, frames)
    if flaw == "surface losses":
        return torch.tensor(np.stack([_finite_volume(mask, fourier, frames) for mask in masks.numpy()]))
    if flaw == "pixel offsets":  # a tenth of the record's root mean square
        clean = Benchmark().film(masks)
        offsets = torch.randn(clean[:, :1].shape, generator=torch.Generator().manual_seed(1))
        return clean + 0.1 * offsets * clean.square().mean(dim=(1, 2), keepdim=True).sqrt()
    # The sign is that of the user's error, so the part's own diffusivity is off the other way.
    return sources.film(masks, 1, fourier / {"none": 1, FLAWS[3]: 1.1, FLAWS[4]: 0.9}[flaw], frames)


def off_model(weights: dict[str, Result | None], flaw: str, snr_db: float, cases: int) -> Result:
    """Each method's mean squared error on benchmark masks whose records do not follow its model."""
    masks = Benchmark().masks("test", cases)
    records = add_noise(flawed_records(flaw, masks), snr_db, seed=0)
    images = {
        name: apply_method(name, records, Benchmark().fourier, Benchmark().depth, 0, weights[name]) for name in weights
    }
    return {
        "mse": {
            name: float((image - masks).square().mean()) for name, image in (images | {"all zero": 0 * masks}).items()
        }
    }
