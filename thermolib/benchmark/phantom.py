"""Paper B's §V: the rod phantom, reconstructed and scored."""

from dataclasses import dataclass, replace
from functools import lru_cache
from pathlib import Path

import numpy as np
import torch
from scipy import ndimage
from torch import Tensor

from thermolib import metrics
from thermolib.errors import InputError
from thermolib.reconstruct.crosstalk import remove_crosstalk
from thermolib.reconstruct.methods import apply_method, method_named
from thermolib.reconstruct.physics import Physics
from thermolib.recording.loading import load
from thermolib.simulation.phantom import PULSE_FRAMES, Phantom
from thermolib.store import Result

TURNS = (0, 10, 25, 45)
PAPER_THRESHOLD = 200 / 255
THRESHOLDS = (0.2, 0.35, 0.5, 0.65, PAPER_THRESHOLD, 0.9)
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
        frames = load(self.path, None, "last", VARIABLE).frames
        if not np.isfinite(frames.sum()):
            raise InputError(f"{Path(self.path).name} holds NaN or infinite values: download it again.")
        frames -= np.median(frames[0])
        return torch.from_numpy(ndimage.rotate(frames, self.turn, (1, 2), False, order=1) if self.turn else frames)


@lru_cache(maxsize=1)
def _filmed(phantom: Phantom) -> Tensor:
    return phantom.film()


def reconstruct_phantom(phantom: Phantom, method: str, weights: Result | None = None) -> Result:
    """The volume above the paper's threshold, packed as bits, and its IoU at each of `THRESHOLDS`.

    As in the paper, its methods get filtered sections and are not told how long the heating lasts. The spectral
    ones get the raw frames and are told. `iou_on_rods` leaves out the sections that no rod crosses.
    """
    frames, physics = _filmed(phantom), Physics(phantom.fourier, phantom.depth, PULSE_FRAMES)
    physics.check(len(frames))
    if not method_named(method).in_3d:
        frames, physics = remove_crosstalk(frames.transpose(0, 1)).transpose(0, 1), replace(physics, pulse_frames=0)
    volume = apply_method(method, frames[None], physics, weights)[0].numpy()
    truth = phantom.truth()
    crossed = truth.any(axis=(0, 2))
    return {
        "iou": [metrics.iou(volume > level, truth) for level in THRESHOLDS],
        "iou_on_rods": [metrics.iou(volume[:, crossed] > level, truth[:, crossed]) for level in THRESHOLDS],
        "bits": np.packbits(volume > PAPER_THRESHOLD),
        "half_bits": np.packbits(volume > 0.5),
    }


def unpack(bits: np.ndarray, phantom: Phantom) -> np.ndarray:
    """The volume (depth, y, x) bool that `reconstruct_phantom` packed."""
    shape = (phantom.depth, phantom.pixels, phantom.pixels)
    return np.unpackbits(bits, count=int(np.prod(shape))).reshape(shape).astype(bool)
