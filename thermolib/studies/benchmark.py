"""Scores on paper B's benchmark: Figs. 3 and 9, and the spectral method beside them."""

from collections.abc import Mapping

import numpy as np
import pandas as pd
import torch

from thermolib import slab
from thermolib.reconstruct.methods import apply_method
from thermolib.reconstruct.networks import FRAMES_PER_ROW, own_range
from thermolib.reconstruct.prior import STAGES, Prior
from thermolib.reconstruct.spectral import measurements
from thermolib.reconstruct.virtual_waves import Constraint, virtual_waves
from thermolib.simulation.sections import SNRS_DB, Benchmark, Split
from thermolib.store import Job, Result, Store
from thermolib.training import with_weights

CALIBRATION_EDGES = (0.01, 0.05, 0.1, 0.2, 0.3, 0.4, 0.5, 0.6, 0.7, 0.8, 0.9, 0.95, 0.99)


def virtual_wave_error(
    prior: Constraint, sections: int, threshold: float | None = None, split: Split = "test"
) -> Result:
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

    `first_ten` is the error on the first ten sections, which a test can redo. `calibration` sorts all pixels by
    their output between `CALIBRATION_EDGES`, and gives each bin's count, mean output and share of sources.
    """
    benchmark, errors, zero = Benchmark(), [], []
    tally = torch.zeros(3, len(CALIBRATION_EDGES) + 1, dtype=torch.float64)
    for masks, records in benchmark.batches(split, sections):
        images = apply_method(method, records.flatten(0, 1), benchmark.fourier, benchmark.depth, 0, weights)
        errors.append((images.view(-1, *masks.shape) - masks).square().mean(dim=(2, 3)))
        zero.append(masks.mean(dim=(1, 2)))
        bins = torch.bucketize(images.flatten(), torch.tensor(CALIBRATION_EDGES))
        for row, values in zip(tally, (torch.ones_like(images), images, masks.repeat(len(records), 1, 1)), strict=True):
            row += bins.bincount(values.flatten().double(), len(row))
    error = torch.cat(errors, dim=1).numpy().astype(float)
    pixels, (output, sources) = tally[0], tally[1:] / tally[0].clamp(min=1)
    return {
        "mse": error.mean(axis=1).tolist(),
        "standard_error": float(error.mean(axis=0).std() / np.sqrt(sections)),
        "first_ten": error[:, :10].mean(axis=1).tolist(),
        "zero": float(torch.cat(zero).mean()),
        "calibration": {"pixels": pixels.tolist(), "output": output.tolist(), "sources": sources.tolist()},
    }


@torch.no_grad()
def error_by_stage(weights: Result, sections: int) -> Result:
    """The spectral method's mean squared error on validation sections after each stage, (stages, SNRs)."""
    benchmark, prior, total = Benchmark(), with_weights(Prior(), weights), torch.zeros(STAGES, len(SNRS_DB))
    for masks, records in benchmark.batches("validation", sections):
        for column, at_one_snr in zip(total.T, records, strict=True):
            for batch, measurement in measurements(at_one_snr, benchmark.fourier, benchmark.depth, 0):
                for stage, (logit, _) in enumerate(prior(measurement)):
                    column[stage] += (logit.sigmoid().cpu() - masks[batch]).square().mean(dim=(1, 2)).sum()
    return {"mse": (total / sections).tolist()}


def hybrid_on_eight_bits(weights: Result, sections: int) -> Result:
    """hybrid_lrg's error at 30 and 70 dB when its record is only 64 frames rounded to 8 bits, as end-to-end's is."""
    benchmark, errors = Benchmark(), []
    for masks, records in benchmark.batches("test", sections):
        few = records[[SNRS_DB.index(30), SNRS_DB.index(70)], :, ::FRAMES_PER_ROW].flatten(0, 1)
        low, high = few.amin(dim=(1, 2), keepdim=True), few.amax(dim=(1, 2), keepdim=True)
        rounded = low + own_range(few) / 255 * (high - low)
        images = apply_method("hybrid_lrg", rounded, FRAMES_PER_ROW * benchmark.fourier, benchmark.depth, 0, weights)
        errors.append((images.view(2, *masks.shape) - masks).square().mean(dim=(2, 3)))
    return {"mse": torch.cat(errors, dim=1).mean(dim=1).tolist()}


def score_methods(store: Store, weights: Mapping[str, Result | None], sections: int) -> dict[str, Result]:
    """`score_method` for each method named in `weights`; None stands for a method that has none."""
    jobs = (Job(score_method, method=name, sections=sections, weights=weights[name]) for name in weights)
    return dict(zip(weights, store.map(jobs), strict=True))


def mse_by_snr(scores: Mapping[str, Result]) -> pd.DataFrame:
    """MSE × 1000, with a row per SNR and a column per method, and one for answering zero everywhere."""
    table = pd.DataFrame({name: score["mse"] for name, score in scores.items()}, pd.Index(SNRS_DB, name="snr_db"))
    return 1000 * table.assign(**{"all zero": next(iter(scores.values()))["zero"]})
