"""Paper B's §V: the rod phantom, reconstructed and scored."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path

import numpy as np
import pandas as pd
import torch
from scipy import ndimage
from torch import Tensor

from thermolib import metrics
from thermolib.errors import InputError
from thermolib.reconstruct.crosstalk import remove_crosstalk
from thermolib.reconstruct.methods import apply_method, method_named
from thermolib.reconstruct.physics import Physics
from thermolib.recording.loading import load
from thermolib.simulation.phantom import PULSE_FRAMES, ROD_LENGTH_MM, Phantom
from thermolib.store import Job, Result, Store, experiment

TURNS = (0, 10, 25, 45)
PAPER_THRESHOLD = 200 / 255
THRESHOLDS = (0.2, 0.35, 0.5, 0.65, PAPER_THRESHOLD, 0.9)
SLICES = (0.3, 0.5, 0.7)  # the sections that are kept for pictures, as shares of the field
VARIABLE = "frage3_fin_fil"


@dataclass(frozen=True)
class MeasuredPhantom(Phantom):
    """The authors' steelRodsInEpoxy.mat, turned in software as they did. The rods' true places are unknown."""

    path: str = ""
    stamp: tuple[int, ...] = ()

    @classmethod
    def of_file(cls, path: str, turn: float) -> "MeasuredPhantom":
        file = Path(path).expanduser().resolve()
        _, height, width = load(file, None, "last", VARIABLE, frames="::50").frames.shape
        if height != width:
            raise InputError(f"{file.name} should hold square frames in {VARIABLE}, as the authors' file does.")
        return cls(turn, width, path=str(file), stamp=(file.stat().st_size, file.stat().st_mtime_ns))

    def truth(self) -> np.ndarray:
        return np.zeros((self.depth, self.pixels, self.pixels), bool)

    def film(self) -> Tensor:
        frames = load(self.path, None, "last", VARIABLE).frames.swapaxes(1, 2)  # their sections are (:, i, :)
        if not np.isfinite(frames.sum()):
            raise InputError(f"{Path(self.path).name} holds NaN or infinite values: download it again.")
        frames -= np.median(frames[0])
        turned = ndimage.rotate(frames, self.turn, (1, 2), False, order=1) if self.turn else frames
        return torch.from_numpy(turned).contiguous()


@lru_cache(maxsize=1)
def _filmed(phantom: Phantom) -> Tensor:
    return phantom.film()


def slice_rows(phantom: Phantom) -> list[int]:
    """The y of each of the `SLICES`, in pixels."""
    return [int(share * phantom.pixels) for share in SLICES]


def _scores(found: np.ndarray, truth: np.ndarray, phantom: Phantom) -> dict[str, float]:
    crossed, turn = truth.any(axis=(0, 2)), np.radians(phantom.turn)
    along = np.linspace(-0.5, 0.5, 100) * ROD_LENGTH_MM / phantom.pixel_mm
    y, x = (phantom.pixels / 2 + along * np.array([[np.cos(turn)], [np.sin(turn)]])).astype(int)
    return {
        "iou": metrics.iou(found, truth),
        "iou_on_rods": metrics.iou(found[:, crossed], truth[:, crossed]),
        "volume": float(found[:, crossed].sum() / max(truth.sum(), 1)),
        "merged": float(found[:, y, x].any(axis=0).mean()),
    }


@experiment(probe={"phantom": Phantom(turn=25, pixels=24)}, rough={"scores": 0.05})
def reconstruct_phantom(phantom: Phantom, method: str, weights: Result | None = None, told: bool = False) -> Result:
    """`scores` of the reconstructed volume at each of the `THRESHOLDS`.

    A method that is `told` knows how long the heating lasts. Paper B's methods begin with its crosstalk filter.
    `iou_on_rods` and `volume`, the found over the true one, leave out the sections that no rod crosses. `merged` is
    the share of the rods' length over which something is found midway between them.

    The first noise draw also keeps pictures: `from_above` (y, x) and `slices` (3, depth, x), in 8 bits.
    """
    frames, physics = _filmed(phantom), Physics(phantom.fourier, phantom.depth, told * PULSE_FRAMES)
    physics.check(len(frames))
    if not method_named(method).in_3d:
        frames = remove_crosstalk(frames.transpose(0, 1)).transpose(0, 1)
    volume, truth = apply_method(method, frames[None], physics, weights)[0].numpy(), phantom.truth()
    result: Result = {"scores": [_scores(volume > level, truth, phantom) for level in THRESHOLDS]}
    if phantom.seed == 0:
        levels = (255 * volume).round().astype(np.uint8)
        result |= {"from_above": levels.max(axis=0), "slices": levels[:, slice_rows(phantom)].swapaxes(0, 1)}
    return result


def compare_on_phantoms(
    store: Store, weights: Mapping[str, Result | None], phantoms: Iterable[Phantom]
) -> tuple[pd.DataFrame, dict[tuple[str, bool, float], Result]]:
    """Each method named in `weights` on each phantom, told of the pulse and not.

    Returns the scores, indexed by method, told, turn, seed and threshold; and the pictures by (method, told, turn).
    """
    cases = [(name, told, phantom) for phantom in phantoms for name in weights for told in (False, True)]
    jobs = (
        Job(reconstruct_phantom, phantom=p, method=name, weights=weights[name], told=told) for name, told, p in cases
    )
    results = {(name, told, p.turn, p.seed): r for (name, told, p), r in zip(cases, store.map(jobs), strict=True)}
    tables = {case: pd.DataFrame(result["scores"], THRESHOLDS) for case, result in results.items()}
    pictures = {case[:3]: result for case, result in results.items() if "slices" in result}
    return pd.concat(tables, names=["method", "told", "turn", "seed", "threshold"]).sort_index(), pictures
