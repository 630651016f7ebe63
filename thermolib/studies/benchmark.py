"""Scores on paper B's benchmark: Fig. 3, Fig. 9, and the spectral method beside them."""

from collections.abc import Mapping

import numpy as np
import pandas as pd
import torch

from thermolib import slab
from thermolib.reconstruct.methods import apply_method
from thermolib.reconstruct.virtual_waves import Prior, virtual_waves
from thermolib.simulation.sections import SNRS_DB, Benchmark, Split
from thermolib.store import Job, Result, Store

THRESHOLDS = [round(0.1 * step, 1) for step in range(1, 10)]
CALIBRATION_EDGES = [0, 0.01, 0.05, *THRESHOLDS, 0.95, 0.99, 1.001]


def virtual_wave_error(prior: Prior, sections: int, threshold: float | None = None, split: Split = "test") -> Result:
    """Mean squared error of the first 64 rows of the virtual wave at each SNR, and that of answering zero."""
    benchmark, errors, zero = Benchmark(), [], []
    for masks, records in benchmark.batches(split, sections):
        exact = slab.virtual_wave(masks, benchmark.depth)
        waves = virtual_waves(records.flatten(0, 1), benchmark.fourier, benchmark.depth, 0, prior, threshold)
        errors.append((waves.view(-1, *exact.shape) - exact).square().mean(dim=(2, 3)))
        zero.append(exact.square().mean(dim=(1, 2)))
    return {"mse": torch.cat(errors, dim=1).mean(dim=1).tolist(), "zero": float(torch.cat(zero).mean())}


def score_method(method: str, sections: int, weights: Result | None = None, split: Split = "test") -> Result:
    """Mean squared error against the mask at each SNR, with its standard error over the sections.

    Pooled over the SNRs it also gives the IoU at each of `THRESHOLDS`, and for each bin of
    `CALIBRATION_EDGES` the pixels' count, mean output and share of sources. `first_ten` lets a test redo a part.
    """
    benchmark, errors, zero = Benchmark(), [], []
    edges = torch.tensor(CALIBRATION_EDGES)
    tally = torch.zeros(3, len(edges) - 1, dtype=torch.float64)
    for masks, records in benchmark.batches(split, sections):
        images = apply_method(method, records.flatten(0, 1), benchmark.fourier, benchmark.depth, 0, weights)
        images, truth = images.view(-1, *masks.shape), masks.expand(len(records), -1, -1, -1)
        errors.append((images - truth).square().mean(dim=(2, 3)))
        zero.append(masks.mean(dim=(1, 2)))
        bins = torch.bucketize(images.flatten(), edges, right=True) - 1
        for row, values in zip(tally, (torch.ones_like(images), images, truth), strict=True):
            row += bins.bincount(values.flatten().double(), len(row))
    count, output, sources = tally.numpy()
    cuts = [CALIBRATION_EDGES.index(threshold) for threshold in THRESHOLDS]
    error = torch.cat(errors, dim=1).numpy().astype(float)
    return {
        "mse": error.mean(axis=1).tolist(),
        "standard_error": float(error.mean(axis=0).std() / np.sqrt(sections)),
        "first_ten": error[:, :10].mean(axis=1).tolist(),
        "zero": float(torch.cat(zero).mean()),
        "iou": [sources[cut:].sum() / (sources[:cut].sum() + count[cut:].sum()) for cut in cuts],
        "calibration": [part.tolist() for part in (count, output / count.clip(1), sources / count.clip(1))],
    }


def score_methods(store: Store, weights: Mapping[str, Result | None], sections: int) -> dict[str, Result]:
    """`score_method` for each method named in `weights`; None stands for a method that has none."""
    jobs = (Job(score_method, method=name, sections=sections, weights=weights[name]) for name in weights)
    return dict(zip(weights, store.map(jobs), strict=True))


def mse_by_snr(scores: Mapping[str, Result]) -> pd.DataFrame:
    """MSE × 1000, with a row per SNR and a column per method, and one for answering zero everywhere."""
    table = pd.DataFrame({name: score["mse"] for name, score in scores.items()}, pd.Index(SNRS_DB, name="snr_db"))
    return 1000 * table.assign(**{"all zero": next(iter(scores.values()))["zero"]})
