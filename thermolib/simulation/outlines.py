"""Where a flaw lies, as seen from the camera. Positions are in mm from the top left corner, with y downwards."""

from collections.abc import Callable, Sequence

import numpy as np
from skimage.measure import points_in_poly

from thermolib.errors import InputError
from thermolib.recording.stack import size_text

Shape = Callable[[np.ndarray, np.ndarray], np.ndarray]  # says whether the points (y, x) are inside
Outline = Shape | np.ndarray


def disc(y_mm: float, x_mm: float, width_mm: float) -> Shape:
    """A circle of that diameter about (`y_mm`, `x_mm`)."""
    return lambda y, x: np.hypot(y - y_mm, x - x_mm) <= width_mm / 2


def polygon(corners_mm: Sequence[tuple[float, float]]) -> Shape:
    """The area within the corners, each (y, x)."""
    return lambda y, x: points_in_poly(np.c_[y.ravel(), x.ravel()], np.array(corners_mm)).reshape(y.shape)


def rectangle(y_mm: float, x_mm: float, height_mm: float, width_mm: float, turn_deg: float = 0) -> Shape:
    """A rectangle about (`y_mm`, `x_mm`), turned anticlockwise."""

    def is_inside(y: np.ndarray, x: np.ndarray) -> np.ndarray:
        upright = ((x - x_mm) + 1j * (y - y_mm)) * np.exp(1j * np.radians(turn_deg))
        return (np.abs(upright.imag) <= height_mm / 2) & (np.abs(upright.real) <= width_mm / 2)

    return is_inside


def covered(outline: Outline, shape: tuple[int, ...], pixel_mm: float) -> np.ndarray:
    """(y, x) bool: the pixels whose centres lie inside the `outline`, which may already be such an array."""
    y, x = (np.indices(shape) + 0.5) * pixel_mm
    inside = np.asarray(outline(y, x) if callable(outline) else outline)
    if inside.shape != shape:
        raise InputError(f"An outline must be a shape such as disc(y, x, width), or a mask of {size_text(shape)}.")
    if not inside.any():
        raise InputError("An outline covers no pixel: move it onto the part, widen it, or make --pixel-mm smaller.")
    return inside.astype(bool)
