"""Scores `locate` beside paper B's methods, on specimens about which none of them is told the truth."""

from collections.abc import Mapping

import numpy as np
import pandas as pd
import torch

from thermolib import metrics
from thermolib.benchmark.workspace import Workspace
from thermolib.errors import InputError
from thermolib.location.result import locate
from thermolib.reconstruct.methods import apply_method
from thermolib.reconstruct.physics import Physics
from thermolib.simulation.blocks import FPS, random_block
from thermolib.simulation.phantom import PULSE_FRAMES, THICKNESS_MM, Phantom
from thermolib.store import Job, Result, Store, experiment

HANDBOOK = 1.15  # the diffusivity that every method is given, over the true one
FIRST_BLOCK = 100  # the design was chosen on those before it


def rivals(space: Workspace) -> dict[str, Result | None]:
    """The methods that `locate` is compared with, and their weights."""
    return {"fkmig": None} | {name: space.weights(name) for name in ("e2e_lrg", "hybrid_lrg", "spectral")}


def _iou(volume: np.ndarray, truth: np.ndarray) -> float:
    """At 0.5. A `volume` may reach below the `truth`, where all that it shows is wrong."""
    return metrics.iou(volume > 0.5, np.pad(truth, ((0, len(volume) - len(truth)), (0, 0), (0, 0))))


@experiment(probe={"seed": FIRST_BLOCK}, rough={"on_block": 0.03}, version=3)
def on_block(seed: int, weights: Mapping[str, Result | None]) -> Result:
    """The `iou` at 0.5 of `locate`; and of each method in `weights`, both `as_told` and `as_fitted` by `locate`.

    All are told a diffusivity that is too high, and neither when the heating began nor how long it lasted. The
    `errors` of the fit are a share for the diffusivity, and frames for the start and the pulse. A refusal scores 0.
    """
    block = random_block(seed)
    recording, truth, to_fourier = block.recording(), block.truth(), 1 / FPS / (block.pixel_mm / 1000) ** 2
    film = torch.from_numpy(recording.frames)

    def scores(diffusivity: float, start: int, pulse: int) -> dict[str, float]:
        rise = film[start:] - film[: start + 1].mean(dim=0)
        physics = Physics(diffusivity * to_fourier, block.depth, pulse)
        volumes = {name: apply_method(name, rise[None], physics, weights[name])[0].numpy() for name in weights}
        return {name: metrics.iou(volume > 0.5, truth) for name, volume in volumes.items()}

    result: Result = {"as_told": scores(HANDBOOK * block.diffusivity, 0, 0), "refused": False}
    try:
        known = {"pixel_mm": block.pixel_mm, "depth_mm": block.depth_mm, "diffusivity": HANDBOOK * block.diffusivity}
        found = locate(recording, **known, weights=weights["spectral"])  # type: ignore[arg-type]
    except InputError:
        return result | {"refused": True, "iou": 0.0, "as_fitted": dict.fromkeys(weights, 0.0), "errors": {}}
    errors = {
        "diffusivity": found.diffusivity / block.diffusivity - 1,
        "start": found.heating_start - block.cold_frames,
        "pulse": found.pulse_s * FPS - block.pulse_frames,
    }
    as_fitted = scores(found.diffusivity, max(0, round(found.heating_start)), round(found.pulse_s * FPS))
    return result | {"iou": _iou(found.volume, truth), "as_fitted": as_fitted, "errors": errors}


def on_blocks(store: Store, weights: Mapping[str, Result | None], count: int) -> pd.DataFrame:
    """`on_block` for so many test blocks, a row each, with columns such as "as_told.fkmig"."""
    results = store.map(Job(on_block, seed=FIRST_BLOCK + number, weights=dict(weights)) for number in range(count))
    return pd.json_normalize([{key: result[key] for key in result.keys() - {"provenance"}} for result in results])


@experiment(probe={"phantom": Phantom(turn=25, pixels=32)}, rough={"on_phantom": 0.03}, version=3)
def on_phantom(phantom: Phantom, weights: Result) -> Result:
    """The `iou` at 0.5 of `locate` when it is told only the geometry, its fit's `errors`, and its view `from_above`."""
    truth = phantom.truth()
    try:
        found = locate(
            phantom.film().numpy(), phantom.fps, pixel_mm=phantom.pixel_mm, depth_mm=THICKNESS_MM, weights=weights
        )
    except InputError:
        return {"iou": 0.0, "errors": {}, "from_above": np.zeros(truth.shape[1:], np.uint8)}
    fourier = found.diffusivity / phantom.fps / (phantom.pixel_mm / 1000) ** 2
    errors = {
        "diffusivity": fourier / phantom.fourier - 1,
        "start": found.heating_start,
        "pulse": found.pulse_s * phantom.fps - PULSE_FRAMES,
    }
    above = (255 * found.volume.max(axis=0)).round().astype(np.uint8)
    return {"iou": _iou(found.volume, truth), "errors": errors, "from_above": above}
