"""Heat sources of many shapes, in 2-D and 3-D, on which the spectral method's prior is trained."""

from typing import NamedTuple

import numpy as np
from scipy import linalg
from torch import Tensor
from torch.nn import functional

from thermolib.heat import slab

# How often each kind of source is drawn, in 2-D and in 3-D
KINDS = {
    2: {"square": 2, "ball": 2, "ellipse": 4, "crack": 2},
    3: {"square": 1, "ball": 2, "ellipse": 5, "crack": 2, "coin": 3, "ring": 3, "rod": 7},
}


class Shape(NamedTuple):
    """An ellipse or, with `corners`, a box; in pixels, depth first. The rows of `axes` are its directions."""

    centre: np.ndarray
    half_widths: np.ndarray
    axes: np.ndarray
    corners: bool = False
    strength: float = 1.0
    flat_ends: bool = False  # makes an ellipsoid a cylinder along its first axis
    hole: float = 0.0  # makes that cylinder a ring: the inner radius over the outer


def draw(shapes: list[Shape], size: tuple[int, ...], fine: int = 1) -> np.ndarray:
    """The sources' strength on a grid `fine` times finer than `size`."""
    field = np.zeros([fine * side for side in size], np.float32)
    for shape in shapes:
        reach = np.abs(shape.axes.T) @ shape.half_widths
        low = np.clip(np.floor(fine * (shape.centre - reach)), 0, field.shape).astype(int)
        high = np.clip(np.ceil(fine * (shape.centre + reach)), 0, field.shape).astype(int)
        box = tuple(map(slice, low, high))
        grids = [
            ((grid + 0.5) / fine - c).astype(np.float32) for grid, c in zip(np.ogrid[box], shape.centre, strict=True)
        ]
        scaled = (shape.axes / shape.half_widths[:, None]).astype(np.float32)
        squares = [sum(a * grid for a, grid in zip(axis, grids, strict=True)) ** 2 for axis in scaled]
        if shape.flat_ends:
            squares = [squares[0], sum(squares[1:])]
        distance = np.max(squares, axis=0) if shape.corners or shape.flat_ends else sum(squares)
        field[box][(distance <= 1) & (squares[-1] >= shape.hole**2)] = shape.strength
    return field


def rod(centre: np.ndarray, thickness: float, tilt: float, turn: float, length: float = 1e4) -> Shape:
    """A rod that dips by `tilt` and is turned by `turn` from the y axis, both in degrees."""
    tilt, turn = np.radians([tilt, turn])
    along = np.array([np.sin(tilt), np.cos(tilt) * np.cos(turn), np.cos(tilt) * np.sin(turn)])
    across = np.array([0, -np.sin(turn), np.cos(turn)])
    axes = np.array([along, across, np.cross(along, across)])
    return Shape(np.asarray(centre, float), np.array([length, thickness, thickness]) / 2, axes, flat_ends=True)


def _random_shape(rng: np.random.Generator, size: tuple[int, ...]) -> Shape:
    """One of the `KINDS` in a slab of that `size`. Most flat ones lie parallel to the surface, as delaminations do."""
    dimensions, kinds = len(size), KINDS[len(size)]
    kind = rng.choice(list(kinds), p=np.divide(list(kinds.values()), sum(kinds.values())))
    thickest = min(16, 0.7 * size[0])
    widths = rng.uniform(3, thickest, dimensions) * (1.7 if rng.random() < 0.08 else 1)
    axes = np.linalg.qr(rng.normal(size=(dimensions, dimensions)))[0]
    if kind in ("square", "ball"):
        widths[:], axes = widths[0], np.eye(dimensions)
    elif kind in ("crack", "coin", "ring"):
        widths = np.r_[rng.uniform(1, 2.5 if kind == "crack" else 4), rng.uniform(8, 40, dimensions - 1)]
        if rng.random() < (0.4 if kind == "crack" else 0.75):
            axes = linalg.block_diag(1, np.linalg.qr(axes[1:, 1:])[0])
    top = min(float(np.linalg.norm(axes[:, 0] * widths / 2)) + 0.5, 0.4 * size[0])
    centre = np.r_[rng.uniform(top, 0.75 * size[0]), rng.uniform(0, size[1:])]
    if kind == "rod":
        length = 1e4 if rng.random() < 0.5 else rng.uniform(12, 80)
        return rod(centre, rng.uniform(1.5, 0.75 * thickest), rng.normal(0, 12), rng.uniform(0, 180), length)
    hole = rng.uniform(0.4, 0.85) if kind == "ring" else 0
    return Shape(centre, widths / 2, axes, kind in ("square", "crack"), flat_ends=kind in ("coin", "ring"), hole=hole)


def random_shapes(rng: np.random.Generator, size: tuple[int, ...]) -> list[Shape]:
    """Up to five in 2-D and three in 3-D, often of unequal strength; none in one case in twenty."""
    count = 0 if rng.random() < 0.05 else rng.integers(1, 6 if len(size) == 2 else 4)
    weakest = 0.35 if rng.random() < 0.6 else 1
    return [_random_shape(rng, size)._replace(strength=rng.uniform(weakest, 1)) for _ in range(count)]


def coarsen(field: Tensor, fine: int) -> Tensor:
    """Means over `fine` cells along every axis but the first."""
    if fine == 1:
        return field
    pool = (functional.avg_pool1d, functional.avg_pool2d, functional.avg_pool3d)[field.ndim - 2]
    return pool(field[:, None], fine)[:, 0]


def film(sources: Tensor, fine: int, fourier: float, frames: int, pulse: float = 0, sideways: float = 1) -> Tensor:
    """Noise-free records (n, frames, *lateral) of sources that were drawn `fine` times finer than a pixel."""
    surface = slab.surface_temperature(sources, fourier * fine**2, frames, pulse, sideways)
    return coarsen(surface.flatten(0, 1), fine).unflatten(0, (len(sources), frames))
