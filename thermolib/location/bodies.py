"""Solid bodies of uniform strength, which stand in for the sources while the experiment is fitted.

A body holds the points c + A·u with Σ|uᵢ|^pᵢ ≤ 1. With every p = 2 it is an ellipsoid. One large p makes it a rod
or a coin, and three make it a box. A hole along its first axis makes it a ring. And it may be bent, by
moving each point in proportion to its squared distance from c. Lengths are in pixels, in the order (depth, y, x).
"""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from thermolib.location.cells import FEWEST, Axis, Cells

# A long step in each of a body's unknowns, in the order of `Bodies.moved`
STEPS = np.array([0.6] * 3 + [0.4] * 12 + [0.15] * 3 + [0.1, 1.0])
LIMITS = np.array([[0, 0, 0, -0.5, -0.5, -0.5, 0], [1, 1, 1, 0.5, 0.5, 0.5, 0.95]])  # of squareness, bend and hole


class Bodies(NamedTuple):
    """n of them."""

    centre: np.ndarray  # (n, 3)
    axes: np.ndarray  # (n, 3, 3), the matrix A
    squareness: np.ndarray  # (n, 3): p runs from 2 to 8 as this runs from 0 to 1
    bend: np.ndarray  # (n, 3): how far its ends are moved, over its half length
    hole: np.ndarray  # (n,): the radius of a ring's middle circle over its outer one, or 0
    log_heat: np.ndarray  # (n,): strength times volume

    @classmethod
    def ellipsoid(cls, centre: Sequence[float] | np.ndarray, axes: np.ndarray, heat: float = 1) -> "Bodies":
        """One, whose half axes are the columns of `axes` (3, 3)."""
        plain = np.zeros((1, 3))
        return cls(np.array([centre], float), axes[None], plain, plain, np.zeros(1), np.log([heat]))

    @classmethod
    def like(cls, points: np.ndarray, heat: np.ndarray) -> "Bodies":
        """The ellipsoid with the centre, the spread and the total of the `heat` (m,) at the `points` (3, m).

        Its axes run from the shortest to the longest.
        """
        unequal = np.diag([0, 0.01, 0.02])  # or round-off would choose a ball's axes
        variances, directions = np.linalg.eigh(np.cov(points, ddof=0, aweights=heat) + unequal)
        axes = directions * np.sqrt(np.maximum(5 * variances, 1))
        return cls.ellipsoid(points @ heat / heat.sum(), axes, float(heat.sum()))

    @classmethod
    def joined(cls, parts: Sequence["Bodies"]) -> "Bodies":
        return cls(*(np.concatenate(field) for field in zip(*parts, strict=True)))

    @property
    def size(self) -> int:
        return len(self.centre)

    @property
    def half_length(self) -> np.ndarray:
        """(n, 1): about that of a long body."""
        return np.sqrt(np.square(self.axes).sum(axis=(1, 2)))[:, None]

    def pick(self, numbers: Sequence[int] | np.ndarray) -> "Bodies":
        return Bodies(*(field[numbers] for field in self))

    def each(self) -> list["Bodies"]:
        return [Bodies(*(field[None] for field in body)) for body in zip(*self, strict=True)]

    def without(self, number: int) -> "Bodies":
        return self.pick(np.arange(self.size) != number)

    def moved(self, step: np.ndarray) -> "Bodies":
        """Changed by `step` (n, unknowns). The centre and the axes move in proportion to the axes."""
        stretch = step[:, 3:12].copy()
        # The film is nearly linear in a body's variances, so a step is too.
        stretch[:, ::4] = np.log1p(2 * stretch[:, ::4]) / 2
        stretch = np.eye(3) + stretch.reshape(-1, 3, 3) / 64
        return Bodies(
            self.centre + (self.axes @ step[:, :3, None])[..., 0],
            self.axes @ np.linalg.matrix_power(stretch, 64),  # in small parts, so that no axis can pass through 0
            self.squareness + step[:, 12:15],
            self.bend + step[:, 15:18],
            self.hole + step[:, 18] * (self.hole > 0),
            self.log_heat + step[:, 19],
        )

    def room(self) -> np.ndarray:
        """(2, n, unknowns): the lowest and the highest step that may be taken."""
        room = np.multiply.outer([-np.inf, np.inf], np.ones((self.size, len(STEPS))))
        room[0, :, 3:12:4] = -0.4
        room[..., 12:19] = LIMITS[:, None] - np.column_stack([self.squareness, self.bend, self.hole])
        return room

    def deepened(self, factor: float) -> "Bodies":
        """Stretched along the depth, which a change of the through-thickness diffusivity by `factor`² undoes."""
        scale = np.array([factor, 1, 1])
        axes, log_heat = self.axes * scale[:, None], self.log_heat + math.log(factor)
        return self._replace(centre=self.centre * scale, axes=axes, bend=self.bend * scale, log_heat=log_heat)

    def slimmed(self) -> tuple["Bodies", float]:
        """As they were before diffusion had widened them; and the variance, in pixels², that it added along each axis.

        That halves the thickness of the one with the most heat. An ellipsoid's variance is a fifth of its axis squared.
        """
        left, lengths, right = np.linalg.svd(self.axes)
        less = 0.75 * lengths[self.log_heat.argmax(), -1] ** 2
        lengths = np.sqrt(np.maximum(lengths**2 - less, lengths**2 / 4))
        return self._replace(axes=left * lengths[:, None] @ right), float(less) / 5

    def boxes(self) -> np.ndarray:
        """(n, 2, 3): the two corners of a box round each body."""
        roundness = 1 - 0.5 / 4 ** self.squareness.max(axis=1)[:, None, None]
        reach = ((np.abs(self.axes) + 1e-6) ** (1 / roundness)).sum(axis=2) ** roundness[:, 0]
        bent = self.bend * self.half_length
        return self.centre[:, None] + np.stack([np.minimum(bent, 0) - reach, np.maximum(bent, 0) + reach], axis=1)

    def shares(self, centres: np.ndarray, sides: np.ndarray) -> np.ndarray:
        """(n, m): about how much of each of the cells with these `centres` (3, m) and `sides` (3,) each body fills."""
        inverse = np.linalg.inv(self.axes).astype(np.float32)
        length = self.half_length.astype(np.float32)[..., None]
        offsets = centres - self.centre.astype(np.float32)[..., None]
        bent = np.minimum(np.square(offsets).sum(axis=1, keepdims=True) / length, length)  # or it would leave its box
        u = inverse @ offsets - inverse @ self.bend.astype(np.float32)[..., None] * bent
        if self.hole.any():  # a ring's points are measured from its middle circle
            hole = self.hole.astype(np.float32)[:, None, None]
            radius = np.sqrt(np.square(u[:, 1:]).sum(axis=1, keepdims=True) + 1e-12)
            u[:, 1:] *= (1 - hole / radius) / (1 - hole)
            inverse[:, 1:] /= 1 - hole
        power = (2 * 4**self.squareness).astype(np.float32)[..., None]
        return _inside(u.clip(-50, 50), power, (inverse * sides.astype(np.float32)).mT)

    def on_cells(self, cells: Cells) -> np.ndarray:
        """(n, depth, y, x): the `shares` of one body, which slight variants of itself may follow."""
        centres, sides = cells.centres, cells.sides
        shares = self.pick([0]).shares(centres, sides).repeat(self.size, axis=0)
        if self.size > 1:  # they differ only in the cells at its surface
            surface = np.flatnonzero((shares[0] > 0) & (shares[0] < 1))
            shares[:, surface] = self.shares(centres.take(surface, axis=1), sides)
        return shares.reshape(-1, *cells.shape)

    def heat(self, cells: Cells, extent: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """As `on_cells`, of the heat within the part's `extent`; and the strength (n,), the rise if that stayed put."""
        heat = self.on_cells(cells)
        heat += 1e-9
        heat *= cells.within(extent)
        per_cell = np.exp(self.log_heat) / heat.sum(axis=(1, 2, 3))
        heat *= per_cell.astype(np.float32)[:, None, None, None]
        return heat, per_cell / cells.sides.prod()

    def _voxel_shares(self, box: Sequence[slice]) -> np.ndarray:
        """One body's share of the voxels in a `box`, found on finer cells if it is small.

        Each cell is split between the nearest voxels, which keeps a thin sheet's depth exact.
        """
        axes, splits = [], []
        for voxels in Cells.voxels(box):
            fine, middles = math.ceil(4 * FEWEST / voxels.size), voxels.centres
            axes.append(Axis(voxels.start, 1 / fine, fine * voxels.size))
            apart = np.abs(middles[:, None] - axes[-1].centres.clip(middles[0], middles[-1]))
            splits.append((1 - apart).clip(min=0) / fine)
        shares = self.on_cells(Cells(*axes))[0]
        return splits[1] @ np.tensordot(splits[0], shares, 1) @ splits[2].T

    def on_voxels(self, strengths: np.ndarray, shape: Sequence[int]) -> tuple[np.ndarray, np.ndarray]:
        """Volumes of that `shape`: of the bodies' `strengths`, and of their outline in [0, 1].

        A body that is thinner than a voxel still reaches 1 in the outline.
        """
        field, outline = np.zeros((2, *shape), np.float32)
        corners = (self.boxes() + [[-1], [2]]).clip(0, shape).astype(int).tolist()
        for body, strength, (low, high) in zip(self.each(), strengths, corners, strict=True):
            box = tuple(map(slice, low, high))
            if field[box].size:
                shares = body._voxel_shares(box)
                field[box] += strength * shares
                outline[box] += shares / max(shares.max(), 0.1)
        return field, outline.clip(max=1)


def _inside(u: np.ndarray, power: np.ndarray, per_cell: np.ndarray) -> np.ndarray:
    """(n, cells): about the share of each cell in which Σ|uᵢ|^pᵢ < 1.

    `u` is (n, 3, cells), the `power` (n, 3, 1), and `per_cell` (n, 3, 3) the change of uᵢ across a cell.
    """
    odd = u * np.exp((power - 2) * np.log(np.abs(u).clip(0.02, np.inf)))
    terms = odd * u
    level, outwards = terms.sum(axis=1) + 1e-20, (power.mT @ terms)[:, 0] + 1e-20
    slope = np.sqrt(np.square((per_cell * power.mT) @ odd).sum(axis=1) + 1e-30)
    # The sum grows as the distance from the centre to the power outwards / level. This gives that from the surface.
    distance = (1 - np.exp(np.log(level) * level / -outwards)) * outwards / slope
    distance = distance.clip(-1, 1)  # an edge two cells wide moves smoothly over the grid
    return 0.5 - distance + distance * np.abs(distance) / 2
