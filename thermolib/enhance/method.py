"""What the enhancement methods share: one interface, and the centring of the curves."""

from dataclasses import dataclass
from typing import ClassVar, Literal, Self

import numpy as np

from thermolib.enhance.blocks import map_blocks
from thermolib.errors import InputError
from thermolib.recording.preprocessing import Cooling

IMAGES = 32
Scaling = Literal["pixel", "curve", "frame"]


@dataclass
class Method:
    """The fields of a method are its settings. One that can denoise adds `denoise(cooling)`."""

    name: ClassVar[str]

    def objection(self, cooling: Cooling) -> str | None:
        """Why the method does not suit this recording, if it does not."""
        return None

    def fit(self, cooling: Cooling) -> Self:
        if reason := self.objection(cooling):
            raise InputError(f"{self.name} does not suit this recording: {reason}.")
        return self

    def transform(self, cooling: Cooling) -> np.ndarray:
        """Images (k, y, x) float32, with k at most `IMAGES`."""
        raise NotImplementedError

    def fit_transform(self, cooling: Cooling) -> np.ndarray:
        return self.fit(cooling).transform(cooling)


def _moments(block: np.ndarray) -> np.ndarray:
    """Each frame's sum and sum of squares, (2, time), once the pixels' means over time are gone."""
    centred = block.astype(np.float64)
    centred -= centred.mean(axis=0)
    return np.stack([centred.sum(axis=1), np.vecdot(centred, centred)])


class Scaler:
    """Centres curves (pixels, time) and gives them unit variance overall, which removes their unit.

    "pixel" subtracts each pixel's mean over time (paper A, Eq. 1). "curve" then subtracts the mean
    curve as well, and "frame" also gives every frame the same variance.
    """

    def __init__(self, curves: np.ndarray, scaling: Scaling) -> None:
        if scaling not in ("pixel", "curve", "frame"):
            raise InputError(f"The scaling must be pixel, curve or frame, not {scaling!r}.")
        chosen = np.sort(np.random.default_rng(0).permutation(len(curves))[:16384])
        parts = map_blocks(lambda pixels: _moments(curves.T.take(pixels[0], axis=1)), chosen[None], 256)
        sums, squares = np.sum(list(parts), axis=0) / len(chosen)
        self.mean_curve = sums * (scaling != "pixel")
        power, floor = squares - self.mean_curve**2, 1e-12 * squares.mean()
        self.scale = np.sqrt(np.maximum(power if scaling == "frame" else power.mean(keepdims=True), floor))

    def apply(self, curves: np.ndarray) -> np.ndarray:
        """Float64, because the differences that matter are a millionth of a 295 K offset."""
        scaled = curves - curves.mean(axis=1, keepdims=True, dtype=np.float64)
        scaled -= self.mean_curve
        scaled /= self.scale
        return scaled

    def undo(self, scaled: np.ndarray, curves: np.ndarray) -> np.ndarray:
        """Back to the unit of `curves`, with their own means."""
        return scaled * self.scale + self.mean_curve + curves.mean(axis=1, keepdims=True, dtype=np.float64)
