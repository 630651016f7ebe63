"""Lays one picture of a part over another, which was taken a few pixels askew."""

from itertools import product
from typing import NamedTuple

import numpy as np
from scipy import ndimage, optimize

FARTHEST = 0.12  # shift, as a share of the frame's size
COARSE, FINE = 48, 128  # pixels a side, at which the shift is sought and then refined
BLUR = 3  # of those pixels: it takes out the grain of the surface, which two parts do not share
RELUCTANCE = 10  # a shift by 10% of the frame's size must lower the mismatch by a tenth


class Pose(NamedTuple):
    """Where a pixel lies in the other picture: turned about the middle, in radians, and then shifted, in pixels."""

    down: float = 0.0
    right: float = 0.0
    turn: float = 0.0

    def places(self, shape: tuple[int, ...], stride: int = 1) -> np.ndarray:
        """(2, y, x): the row and the column there of every `stride`-th pixel."""
        y, x = np.mgrid[: shape[0] : stride, : shape[1] : stride]
        middle = (shape[1] - 1) / 2 + 1j * (shape[0] - 1) / 2
        moved = (x + 1j * y - middle) * np.exp(1j * self.turn) + middle + self.right + 1j * self.down
        return np.array([moved.imag, moved.real])

    def applied(self, pictures: np.ndarray, stride: int = 1) -> np.ndarray:
        """The other `pictures` (k, y, x) in this one's frame. Beyond their edges they go on as they end."""
        places = self.places(pictures.shape[1:], stride)
        return np.array([ndimage.map_coordinates(picture, places, order=1, mode="nearest") for picture in pictures])

    def covers(self, shape: tuple[int, ...]) -> np.ndarray:
        """(y, x) bool: the pixels that the other picture shows, to within a pixel."""
        rows, columns = self.places(shape)
        return (rows > -1) & (rows < shape[0]) & (columns > -1) & (columns < shape[1])


def register(own: np.ndarray, other: np.ndarray) -> Pose:
    """The pose at which the `other` pictures (k, y, x) differ least from the `own` ones.

    The mismatch is the mean absolute difference, which a flaw in one of them hardly sways. A move that the pictures do
    not ask for, such as one along a stringer, is not made.
    """
    size = np.sqrt(own[0].size)

    def mismatch_at(side: int) -> tuple:
        stride = max(1, round(size / side))
        wanted, moving = (ndimage.gaussian_filter(one, BLUR * stride, axes=(1, 2)) for one in (own, other))

        def mismatch(moves: np.ndarray) -> float:
            """`moves` are the two shifts, and how far the turn moves the frame's edge, all in pixels."""
            moved = Pose(moves[0], moves[1], 2 * moves[2] / size).applied(moving, stride)
            difference = np.abs(moved - wanted[:, ::stride, ::stride]).mean()
            return difference * (1 + RELUCTANCE * np.square(moves / size).sum())

        return mismatch, stride

    mismatch, stride = mismatch_at(COARSE)
    steps = stride * np.arange(-(most := round(FARTHEST * size / stride)), most + 1)
    start = min((np.array([down, right, 0.0]) for down, right in product(steps, steps)), key=mismatch)
    mismatch, _ = mismatch_at(FINE)
    options = {"initial_simplex": start + stride * np.eye(4, 3), "xatol": 0.05, "fatol": np.inf}
    down, right, turn = optimize.minimize(mismatch, start, method="Nelder-Mead", options=options).x
    return Pose(down, right, 2 * turn / size)
