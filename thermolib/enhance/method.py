"""What the enhancement methods share: one interface, and the centring of the curves."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import ClassVar, Literal, Self

import numpy as np

from thermolib.blocks import map_blocks
from thermolib.errors import InputError
from thermolib.recording import Recording
from thermolib.recording.preprocessing import Cooling, as_cooling

IMAGES = 32
Scaling = Literal["pixel", "curve", "frame"]
Data = Cooling | Recording | np.ndarray


class Method:
    """Turns a recording into a few images. Each call takes a `Cooling`, or what `prepare` makes one from.

    A method of your own needs only `transform`. One that can denoise adds `denoise(cooling)`.

    >>> import numpy as np
    >>> from thermolib.enhance import Method
    >>> class Mean(Method):
    ...     def transform(self, cooling):
    ...         return cooling.rise.mean(axis=0, keepdims=True)
    >>> Mean().fit_transform(np.random.default_rng(0).random((50, 4, 6))).shape
    (1, 4, 6)
    """

    name: ClassVar[str] = "The method"

    def objection(self, cooling: Cooling) -> str | None:
        """Why the method does not suit this recording, if it does not."""
        return None

    def fit(self, cooling: Data) -> Self:
        """Learns what `transform` needs from the recording."""
        if reason := self.objection(as_cooling(cooling)):
            raise InputError(f"{self.name} does not suit this recording: {reason}.")
        return self

    def transform(self, cooling: Data) -> np.ndarray:
        """Images (k, y, x) float32, with k at most `IMAGES`."""
        raise NotImplementedError

    def titles(self, cooling: Cooling, unit: str) -> list[str]:
        """What each image is, in words. `unit` is that of the times."""
        return [f"component {number + 1}" for number in range(IMAGES)]

    def fit_transform(self, cooling: Data) -> np.ndarray:
        cooling = as_cooling(cooling)
        self.fit(cooling)
        return self.transform(cooling)


@dataclass
class FunctionMethod(Method):
    """A plain function from a `Cooling` to images. It gets a copy of the rise, which it is free to change."""

    function: Callable[[Cooling], np.ndarray]

    def transform(self, cooling: Data) -> np.ndarray:
        cooling = as_cooling(cooling)
        return self.function(replace(cooling, rise=cooling.rise.copy()))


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
