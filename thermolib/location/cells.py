"""Even grids on which heat is laid out. Lengths are in pixels, in the order (depth, y, x)."""

from collections.abc import Sequence
from functools import lru_cache
from typing import NamedTuple

import numpy as np

SIDE, FEWEST, MOST = 1.4, 9, 36  # a cell is about so many pixels long, if that puts so many across its body


def cell_sides(boxes: np.ndarray, extent: np.ndarray) -> np.ndarray:
    """(n, 3) for the `boxes` (n, 2, 3) within the `extent`. They are powers of √2, so that they seldom change."""
    lengths = np.diff(boxes.clip(*extent), axis=1)[:, 0].clip(min=0.9) + 0.1
    return 2 ** (np.rint(2 * np.log2(np.clip(SIDE, lengths / MOST, lengths / FEWEST))) / 2)


class Axis(NamedTuple):
    """So many cells in a row, of which the first begins at `start`."""

    start: float
    side: float
    size: int

    @property
    def centres(self) -> np.ndarray:
        return _centres(self)


@lru_cache(maxsize=256)
def _centres(axis: Axis) -> np.ndarray:
    return axis.start + axis.side * (np.arange(axis.size, dtype=np.float32) + 0.5)


@lru_cache(maxsize=256)
def _between(axis: Axis, low: float, high: float) -> np.ndarray:
    return (np.minimum(axis.centres - low, high - axis.centres) / axis.side + 0.5).clip(0, 1)


class Cells(NamedTuple):
    """A grid in three dimensions."""

    depth: Axis
    y: Axis
    x: Axis

    @classmethod
    def voxels(cls, box: Sequence[slice]) -> "Cells":
        """The voxels in that `box` of the volume."""
        return cls(*(Axis(side.start, 1, side.stop - side.start) for side in box))

    @classmethod
    def over(cls, box: np.ndarray, sides: np.ndarray, extent: np.ndarray) -> "Cells":
        """The cells on and next to what lies of the `box` within the part's `extent`. Both are two corners, (2, 3).

        All grids of these `sides` are cut from one lattice, so that a box can change with no jump in the film.
        """
        first, last = np.floor(np.clip(box / sides + [[-0.5], [0.5]], extent[0] / sides, extent[1] / sides - 1e-6))
        return cls(*map(Axis, (first * sides).tolist(), sides.tolist(), (last - first + 1).astype(int).tolist()))

    def within(self, extent: np.ndarray) -> np.ndarray:
        """(depth, y, x): the share of each cell that lies between the two corners of the `extent`."""
        depth, y, x = map(_between, self, *extent.tolist())
        return depth[:, None, None] * y[:, None] * x

    @property
    def shape(self) -> tuple[int, ...]:
        return tuple(axis.size for axis in self)

    @property
    def sides(self) -> np.ndarray:
        return np.array([axis.side for axis in self])

    @property
    def centres(self) -> np.ndarray:
        """(3, cells)."""
        centres = np.empty((3, *self.shape), np.float32)
        centres[0], centres[1], centres[2] = self.depth.centres[:, None, None], self.y.centres[:, None], self.x.centres
        return centres.reshape(3, -1)
