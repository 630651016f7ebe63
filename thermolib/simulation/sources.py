"""Heat sources of many shapes, in 2-D and 3-D, for training and testing the spectral method."""

from typing import NamedTuple

import numpy as np
from scipy import stats
from torch import Tensor
from torch.nn import functional

from thermolib.heat import slab


class Shape(NamedTuple):
    """An ellipse or, with `corners`, a box; in pixels, depth first. The rows of `axes` are its directions."""

    centre: np.ndarray
    half_widths: np.ndarray
    axes: np.ndarray
    corners: bool = False
    strength: float = 1.0
    flat_ends: bool = False  # makes an ellipsoid a cylinder along its first axis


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
        field[box][distance <= 1] = shape.strength
    return field


def rod(centre: np.ndarray, thickness: float, tilt: float, turn: float, length: float = 1e4) -> Shape:
    """A rod that dips by `tilt` and is turned by `turn` from the y axis, both in degrees."""
    tilt, turn = np.radians([tilt, turn])
    along = np.array([np.sin(tilt), np.cos(tilt) * np.cos(turn), np.cos(tilt) * np.sin(turn)])
    across = np.array([0, -np.sin(turn), np.cos(turn)])
    axes = np.array([along, across, np.cross(along, across)])
    return Shape(np.asarray(centre, float), np.array([length, thickness, thickness]) / 2, axes, flat_ends=True)


def random_shapes(rng: np.random.Generator, size: tuple[int, ...]) -> list[Shape]:
    """Up to five squares, discs, ellipses, cracks and (in 3-D) rods; none in one case in twenty."""
    dimensions, shapes = len(size), []
    unequal = rng.random() < 0.6
    for _ in range(0 if rng.random() < 0.05 else rng.integers(1, 6 if dimensions == 2 else 4)):
        kinds = {"square": 2, "disc": 2, "ellipse": 4, "crack": 1.5, "rod": 9 * (dimensions == 3)}
        kind = rng.choice(list(kinds), p=np.divide(list(kinds.values()), sum(kinds.values())))
        widths = rng.uniform(3, 16, dimensions) * (1.7 if rng.random() < 0.08 else 1)
        axes = stats.special_ortho_group.rvs(dimensions, random_state=rng)
        if kind in ("square", "disc"):
            widths[:], axes = widths[0], np.eye(dimensions)
        elif kind == "crack":
            widths = np.r_[rng.uniform(1, 2.5), rng.uniform(8, 40, dimensions - 1)]
            axes = axes if rng.random() < 0.6 else np.eye(dimensions)
        top = min(float(np.linalg.norm(axes[:, 0] * widths / 2)), 0.4 * size[0])
        centre = np.r_[rng.uniform(top, 0.75 * size[0]), rng.uniform(0, size[1:])]
        shape = Shape(centre, widths / 2, axes, kind in ("square", "crack"))
        if kind == "rod":
            length = 1e4 if rng.random() < 0.7 else rng.uniform(20, 80)
            shape = rod(centre, rng.uniform(3, 12), rng.uniform(-20, 20), rng.uniform(0, 180), length)
        shapes.append(shape._replace(strength=rng.uniform(0.35, 1) if unequal else 1))
    return shapes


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
