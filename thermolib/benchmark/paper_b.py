"""Paper B's Fig. 9: each method's mean squared error on the benchmark's sections, at ten noise levels."""

from collections.abc import Callable, Mapping
from pathlib import Path

import numpy as np
import pandas as pd
import torch
from numpy.typing import ArrayLike
from torch import Tensor

from thermolib.benchmark.tables import real_and_finite
from thermolib.benchmark.workspace import Workspace
from thermolib.errors import InputError
from thermolib.reconstruct.methods import METHODS, apply_method
from thermolib.reconstruct.physics import Physics
from thermolib.simulation.sections import SNRS_DB, Sections
from thermolib.store import Job, Result, Store, experiment

CALIBRATION_EDGES = (0.01, 0.05, 0.1, 0.2, 0.3, 0.4, 0.5, 0.6, 0.7, 0.8, 0.9, 0.95, 0.99)
PHYSICS = Physics(Sections().fourier, Sections().depth)
Function = Callable[[np.ndarray, float, int], ArrayLike]


def _reconstruct(method: str | Function, records: Tensor, weights: Result | None) -> Tensor:
    if isinstance(method, str):
        return apply_method(method, records, PHYSICS, weights)
    images = np.asarray(method(records.numpy(), PHYSICS.fourier, PHYSICS.depth))
    wanted = (len(records), PHYSICS.depth, records.shape[2])
    if images.shape != wanted:
        raise InputError(
            f"A method must return an array (n, depth, y), here {wanted}, but this one gave {images.shape}."
        )
    return torch.from_numpy(real_and_finite(images).astype(np.float32, order="C"))


# Round-off tips a few pixels of the hybrid's 8-bit input to the next grey, which moves one section's error by 0.5%.
@experiment(probe={"sections": 1, "first": 0}, rough={"calibration": 0.05, "method.errors": 0.01, "method.mse": 0.01})
def score_method(method: str | Function, sections: int, weights: Result | None = None, first: int = 0) -> Result:
    """`mse` at each SNR on the test sections from number `first` on, which is the mean of `errors` (SNRs, sections).

    `calibration` sorts all pixels by their output between `CALIBRATION_EDGES`, and gives each bin's count, mean
    output and share of sources.
    """
    errors, zero = [], []
    tally = torch.zeros(3, len(CALIBRATION_EDGES) + 1, dtype=torch.float64)
    for masks, records in Sections().batches("test", sections, first):
        images = _reconstruct(method, records.flatten(0, 1), weights)
        errors.append((images.view(-1, *masks.shape) - masks).square().mean(dim=(2, 3)))
        zero.append(masks.mean(dim=(1, 2)))
        bins = torch.bucketize(images.flatten(), torch.tensor(CALIBRATION_EDGES))
        for row, values in zip(tally, (torch.ones_like(images), images, masks.repeat(len(records), 1, 1)), strict=True):
            row += bins.bincount(values.flatten().double(), len(row))
    error = torch.cat(errors, dim=1).numpy()
    pixels, (output, sources) = tally[0], tally[1:] / tally[0].clamp(min=1)
    return {
        "mse": error.mean(axis=1, dtype=float).tolist(),
        "errors": error,
        "zero": float(torch.cat(zero).mean()),
        "calibration": {"pixels": pixels.tolist(), "output": output.tolist(), "sources": sources.tolist()},
    }


def weights_of_all(space: Workspace) -> dict[str, Result | None]:
    """Every method's name, with its weights in this workspace or None if it needs none."""
    return {name: space.weights(name) if method.trained else None for name, method in METHODS.items()}


def score_methods(store: Store, weights: Mapping[str, Result | None], sections: int) -> dict[str, Result]:
    """`score_method` for each method named in `weights`; None stands for a method that has none."""
    jobs = (Job(score_method, method=name, sections=sections, weights=weights[name]) for name in weights)
    return dict(zip(weights, store.map(jobs), strict=True))


def mse_by_snr(scores: Mapping[str, Result]) -> pd.DataFrame:
    """The mean squared errors, with a row per SNR, a column per method, and one for answering zero everywhere."""
    table = pd.DataFrame({name: score["mse"] for name, score in scores.items()}, pd.Index(SNRS_DB, name="snr_db"))
    return table.assign(**{"all zero": next(iter(scores.values()))["zero"]})


def mse_by_section(scores: Mapping[str, Result]) -> pd.DataFrame:
    """Each section's error, with a row per SNR and section and a column per method, for comparing them in pairs."""
    table = pd.DataFrame({name: score["errors"].ravel() for name, score in scores.items()}, dtype=float)
    sections = range(len(table) // len(SNRS_DB))
    return table.set_axis(pd.MultiIndex.from_product([SNRS_DB, sections], names=["snr_db", "section"]))


def reconstruction(
    methods: Mapping[str, Function] | None = None, profile: str = "laptop", out: str | Path = "output"
) -> pd.DataFrame:
    """Scores your `methods` beside paper B's and thermolib's, on simulated test sections.

    A method is a function `g(surface, fourier, depth)`. `surface` (n, time, y) is the temperature rise, `fourier` is
    α·Δt/Δx² and `depth` the slab's thickness in pixels. It returns (n, depth, y): 1 in a source and 0 elsewhere.
    Yours are run afresh on every call. The others are loaded, or computed into the folder `out` if `profile` has no
    shipped results.

    The result holds mean squared errors, with a row per SNR in dB and a column per method.

    >>> import numpy as np
    >>> from thermolib.benchmark import reconstruction
    >>> def nothing(surface, fourier, depth):
    ...     return np.zeros((len(surface), depth, surface.shape[2]))
    >>> errors = reconstruction({"nothing": nothing}, profile="smoke")
    >>> bool(np.allclose(errors["nothing"], errors["all zero"]))
    True
    """
    space, methods = Workspace(profile, out), methods or {}
    if taken := methods.keys() & {*METHODS, "all zero"}:
        raise InputError(f"One of the shipped methods is called {min(taken)}: give yours another name.")
    yours = {name: score_method(method, space.profile.test_sections) for name, method in methods.items()}
    return mse_by_snr(score_methods(space.store, weights_of_all(space), space.profile.test_sections) | yours)
