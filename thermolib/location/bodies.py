"""Solid bodies of uniform strength, which stand in for the sources while the experiment is fitted.

A body holds the points c + A·u with Σ|uᵢ|^pᵢ ≤ 1. With every p = 2 it is an ellipsoid. One large p makes it a rod
or a coin, and three make it a box. A hole along its first axis makes it a ring. And it may be bent, by
moving each point in proportion to its squared distance from c. Lengths are in pixels, in the order (depth, y, x).
"""

import math
from collections.abc import Sequence
from typing import NamedTuple

import torch
from torch import Tensor
from torch.nn.functional import pad

CELLS = (10, 22, 22)  # of the grid that is laid over each body
# A long step in each of a body's unknowns, in the order of `Bodies.moved`
STEPS = torch.tensor([0.6] * 3 + [0.4] * 12 + [0.15] * 3 + [0.1, 1.0])


class Cells(NamedTuple):
    """n grids: the cells' centres along the three axes, each (n, cells), and their `sides` (n, 3)."""

    places: Sequence[Tensor]
    sides: Tensor

    @classmethod
    def voxels(cls, box: Sequence[slice]) -> "Cells":
        """One grid, of the voxels in that `box` of the volume."""
        return cls([torch.arange(side.start or 0, side.stop)[None] + 0.5 for side in box], torch.ones(1, 3))

    @classmethod
    def over(cls, boxes: Tensor, extent: Tensor, counts: Sequence[int] = CELLS) -> "Cells":
        """A grid over what lies of each of the `boxes` (n, 2, 3) within the part's `extent` (2, 3)."""
        low = boxes[:, 0].clamp(extent[0], extent[1] - 0.1)
        sides = (boxes[:, 1].clamp(low + 0.1, extent[1]) - low) / torch.tensor(counts)
        places = [low[:, [axis]] + sides[:, [axis]] * (torch.arange(count) + 0.5) for axis, count in enumerate(counts)]
        return cls(places, sides)

    def only(self, number: int) -> "Cells":
        return Cells([place[[number]] for place in self.places], self.sides[[number]])


class Bodies(NamedTuple):
    """n of them."""

    centre: Tensor  # (n, 3)
    axes: Tensor  # (n, 3, 3), the matrix A
    squareness: Tensor  # (n, 3): p runs from 2 to 8 as this runs from 0 to 1
    bend: Tensor  # (n, 3): how far its ends are moved, over its half length
    hole: Tensor  # (n,): the radius of a ring's middle circle over its outer one, or 0
    log_heat: Tensor  # (n,): strength times volume

    @classmethod
    def balls(cls, centres: Tensor, radii: Tensor) -> "Bodies":
        """Of unit heat."""
        return cls(centres, radii[:, None, None] * torch.eye(3), 0 * centres, 0 * centres, 0 * radii, 0 * radii)

    @classmethod
    def like(cls, points: Tensor, heat: Tensor) -> "Bodies":
        """The ellipsoid with the centre, the spread and the total of the `heat` (m,) at the `points` (m, 3).

        Its axes run from the shortest to the longest.
        """
        centre = heat @ points / heat.sum()
        unequal = torch.diag(torch.tensor([0, 0.01, 0.02]))  # or round-off would choose a ball's axes
        variances, directions = torch.linalg.eigh(torch.cov(points.T, correction=0, aweights=heat) + unequal)
        ball, axes = cls.balls(centre[None], torch.ones(1)), directions * (5 * variances).clamp(min=1).sqrt()
        return ball._replace(axes=axes[None], log_heat=heat.sum().log()[None])

    @classmethod
    def joined(cls, parts: Sequence["Bodies"]) -> "Bodies":
        return cls(*(torch.cat(field) for field in zip(*parts, strict=True)))

    @property
    def size(self) -> int:
        return len(self.centre)

    @property
    def half_length(self) -> Tensor:
        """(n, 1): about that of a long body."""
        return self.axes.norm(dim=(1, 2))[:, None]

    @property
    def wall(self) -> Tensor:
        """(n, 3): the share of each axis that is solid."""
        return 1 - self.hole[:, None] * torch.tensor([0, 1, 1])

    def pick(self, numbers: Sequence[int] | Tensor) -> "Bodies":
        return Bodies(*(field[torch.as_tensor(numbers)] for field in self))

    def without(self, number: int) -> "Bodies":
        return self.pick(torch.arange(self.size) != number)

    def moved(self, step: Tensor) -> "Bodies":
        """Changed by `step` (n, unknowns). The centre and the axes move in proportion to the axes."""
        shift, stretch, squareness, bend, hole, log_heat = step.split([3, 9, 3, 3, 1, 1], dim=1)
        return Bodies(
            self.centre + (self.axes @ shift[..., None])[..., 0],
            self.axes @ torch.matrix_exp(stretch.reshape(-1, 3, 3)),
            self.squareness + squareness,
            self.bend + bend,
            self.hole + hole[:, 0] * (self.hole > 0),
            self.log_heat + log_heat[:, 0],
        )

    def room(self) -> tuple[Tensor, Tensor]:
        """The lowest and the highest step that may be taken, each (n, unknowns)."""
        limited = torch.cat([self.squareness, self.bend, self.hole[:, None]], dim=1)
        low, high = torch.tensor([[0, 0, 0, -0.5, -0.5, -0.5, 0], [1, 1, 1, 0.5, 0.5, 0.5, 0.95]])
        return pad(low - limited, (12, 1), value=-math.inf), pad(high - limited, (12, 1), value=math.inf)

    def deepened(self, factor: float) -> "Bodies":
        """Stretched along the depth, which a change of the through-thickness diffusivity by `factor`² undoes."""
        scale = torch.tensor([factor, 1, 1])
        axes, log_heat = self.axes * scale[:, None], self.log_heat + math.log(factor)
        return self._replace(centre=self.centre * scale, axes=axes, bend=self.bend * scale, log_heat=log_heat)

    def slimmed(self) -> tuple["Bodies", float]:
        """As they were before diffusion had widened them; and the variance, in pixels², that it added along each axis.

        That halves the thickness of the one with the most heat. An ellipsoid's variance is a fifth of its axis squared.
        """
        left, lengths, right = torch.linalg.svd(self.axes)
        less = 0.75 * lengths[self.log_heat.argmax(), -1] ** 2
        lengths = torch.maximum(lengths**2 - less, lengths**2 / 4).sqrt()
        return self._replace(axes=left * lengths[:, None] @ right), float(less) / 5

    def shares(self, cells: Cells) -> Tensor:
        """(n, depth, y, x): about how much of each cell lies in each body. There is a grid for each, or one for all."""
        inverse = torch.linalg.inv(self.axes)
        curve = inverse @ (self.bend / self.half_length)[..., None]
        offsets = [(place - self.centre[:, [axis]])[:, None] for axis, place in enumerate(cells.places)]
        z, y, x = (inverse[:, :, [axis]] * offset - curve * offset**2 for axis, offset in enumerate(offsets))
        u = z[..., None, None] + y[..., None, :, None] + x[..., None, None, :]
        shape, u = u[:, 0].shape, u.flatten(2)
        if (self.hole > 0).any():  # a ring's points are measured from its middle circle
            u[:, 1:] *= 1 - self.hole[:, None, None] / torch.hypot(u[:, 1:2], u[:, 2:]).clamp_(min=1e-6)
            u, inverse = u / self.wall[..., None], inverse / self.wall[..., None]
        per_cell, power = (inverse * cells.sides[:, None]).mT, (2 * 4**self.squareness)[..., None]
        return _inside(u.clamp_(-50, 50), power, per_cell).view(shape)

    def boxes(self, before: Tensor | None = None) -> Tensor:
        """(n, 2, 3): the two corners of a box round each body. Those from `before` are kept where they still suit."""
        roundness = 1 - 0.5 / 4 ** self.squareness.amax(dim=1)[:, None, None]
        reach = ((self.axes.abs() + 1e-6) ** (1 / roundness)).sum(dim=2) ** roundness[:, 0]
        reach /= 1 - 2.4 / torch.tensor(CELLS)  # over a cell to spare on each side
        bent = self.bend * self.half_length
        boxes = self.centre[:, None] + torch.stack([bent.clamp(max=0) - reach, bent.clamp(min=0) + reach], dim=1)
        if before is None:
            return boxes
        return before.where((boxes - before).abs() < boxes.diff(dim=1) / torch.tensor(CELLS) * 0.6, boxes)

    def heat(self, cells: Cells) -> tuple[Tensor, Tensor]:
        """The heat in each cell, (n, depth, y, x); and each body's strength, the rise if its heat stayed put."""
        shares = self.shares(cells) + 1e-9
        per_cell = self.log_heat.exp() / shares.sum(dim=(1, 2, 3))
        return shares * per_cell[:, None, None, None], per_cell / cells.sides.prod(dim=1)

    def _voxel_shares(self, box: Sequence[slice]) -> Tensor:
        """One body's share of the voxels in a `box`, found on finer cells if it is small.

        Each cell is split between the nearest voxels, which keeps a thin sheet's depth exact.
        """
        places, sides, splits = [], [], []
        for voxels, count in zip(Cells.voxels(box).places, CELLS, strict=True):
            fine = math.ceil(2 * count / voxels.numel())
            place = voxels[:, :1] - 0.5 + (torch.arange(fine * voxels.numel()) + 0.5) / fine
            places.append(place)
            sides.append(1 / fine)
            splits.append((1 - (voxels.T - place.clamp(voxels.min(), voxels.max())).abs()).clamp(min=0) / fine)
        shares = self.shares(Cells(places, torch.tensor([sides])))[0]
        return splits[1] @ torch.tensordot(splits[0], shares, 1) @ splits[2].T

    def on_voxels(self, boxes: Tensor, strengths: Tensor, shape: Sequence[int]) -> tuple[Tensor, Tensor]:
        """Volumes of that `shape`: of the bodies' `strengths`, and of their outline in [0, 1].

        Each lies within one of the `boxes`. A body that is thinner than a voxel still reaches 1 in the outline.
        """
        field, outline = torch.zeros(2, *shape)
        corners = (boxes + torch.tensor([[-0.5], [1.5]])).clamp(torch.zeros(3), torch.tensor(shape)).int().tolist()
        for number, (low, high) in enumerate(corners):
            box = tuple(map(slice, low, high))
            if field[box].numel():
                shares = self.pick([number])._voxel_shares(box)
                field[box] += strengths[number] * shares
                outline[box] += shares / shares.max().clamp(min=0.1)
        return field, outline.clamp(max=1)


def _inside(u: Tensor, power: Tensor, per_cell: Tensor) -> Tensor:
    """(n, cells): about the share of each cell in which Σ|uᵢ|^pᵢ < 1.

    `u` is (n, 3, cells), the `power` (n, 3, 1), and `per_cell` (n, 3, 3) the change of uᵢ across a cell.
    """
    odd = u.abs().clamp_(min=0.02).log_().mul_(power - 2).exp_().mul_(u)
    level, outwards = (torch.cat([torch.ones_like(power), power], dim=2).mT @ (odd * u)).add_(1e-20).unbind(1)
    slope = ((per_cell * power.mT) @ odd).square_().sum(dim=1).add_(1e-30).sqrt_()
    # The sum grows as the distance from the centre to the power outwards / level. This gives that from the surface.
    distance = (level.log() * level / -outwards).exp_().neg_().add_(1).mul_(outwards / slope)
    distance.clamp_(-1, 1)  # an edge two cells wide moves smoothly over the grid
    return 0.5 - distance + distance * distance.abs() / 2
