"""Solid bodies of uniform strength, which stand in for the sources while the experiment is fitted.

A body holds the points c + A·u with Σ|uᵢ|^pᵢ ≤ 1. With every p = 2 it is an ellipsoid. One large p makes it a rod
or a coin, and three make it a box. Lengths are in pixels, in the order (depth, y, x).
"""

import math
from collections.abc import Sequence
from typing import NamedTuple

import torch
from torch import Tensor

CELLS = (12, 28, 28)  # of the grid that is laid over each body
UNKNOWNS = 16


class Bodies(NamedTuple):
    """n of them."""

    centre: Tensor  # (n, 3)
    axes: Tensor  # (n, 3, 3), the matrix A
    squareness: Tensor  # (n, 3): p runs from 2 to 8 as this runs from 0 to 1
    log_heat: Tensor  # (n,): strength times volume

    @classmethod
    def balls(cls, centres: Tensor, radii: Tensor) -> "Bodies":
        """Of unit heat."""
        return cls(centres, radii[:, None, None] * torch.eye(3), 0 * centres, 0 * radii)

    @classmethod
    def joined(cls, parts: Sequence["Bodies"]) -> "Bodies":
        return cls(*(torch.cat(field) for field in zip(*parts, strict=True)))

    def pick(self, numbers: Sequence[int] | Tensor) -> "Bodies":
        return Bodies(*(field[torch.as_tensor(numbers)] for field in self))

    def moved(self, step: Tensor) -> "Bodies":
        """Changed by `step` (n, `UNKNOWNS`). The centre moves in pixels, and the axes in proportion to themselves."""
        shift, stretch, squareness, log_heat = step.split([3, 9, 3, 1], dim=1)
        axes = self.axes @ torch.matrix_exp(stretch.reshape(-1, 3, 3))
        return Bodies(
            self.centre + shift, axes, (self.squareness + squareness).clamp(0, 1), self.log_heat + log_heat[:, 0]
        )

    def deepened(self, factor: float) -> "Bodies":
        """Stretched along the depth, which a change of the through-thickness diffusivity by `factor`² undoes."""
        scale = torch.tensor([factor, 1, 1])
        return Bodies(self.centre * scale, self.axes * scale[:, None], self.squareness, self.log_heat + scale[0].log())

    def with_one_split(self, axis: int) -> "Bodies":
        """The body with the most heat becomes two, side by side along its longest `axis` (0) or its next (1)."""
        main = int(self.log_heat.argmax())
        directions, lengths, _ = torch.linalg.svd(self.axes[main])
        direction, halves = directions[:, axis], self.pick([main, main])
        centres = halves.centre + torch.tensor([[-0.6], [0.6]]) * lengths[axis] * direction
        narrower = halves.axes - 0.75 * torch.outer(direction, direction) @ halves.axes
        others = self.pick(torch.arange(len(self.centre)) != main)
        return Bodies.joined([others, Bodies(centres, narrower, halves.squareness, halves.log_heat - math.log(2))])

    def shares(self, places: Sequence[Tensor], cell: Tensor) -> Tensor:
        """(n, depth, y, x): about how much of each cell lies in each body.

        `places` are the cells' centres along the three axes, each (n, cells), and `cell` (n, 3) their sides.
        """
        inverse = torch.linalg.inv(self.axes)[..., None, None, None]
        z, y, x = (place - self.centre[:, [axis]] for axis, place in enumerate(places))
        u = inverse[:, :, 0] * z[:, None, :, None, None] + inverse[:, :, 1] * y[:, None, None, :, None]
        u = (u + inverse[:, :, 2] * x[:, None, None, None, :]).clamp(-20, 20)
        power = (2 * 4**self.squareness)[..., None, None, None]
        odd = u * (u.abs().clamp(min=0.02).log() * (power - 2)).exp()
        gradient = (inverse[..., 0, 0, 0] * cell[:, None]).mT @ (power * odd).flatten(2)
        steepness = gradient.square().sum(dim=1).add(1e-12).sqrt()
        inside = (0.5 - ((odd * u).sum(dim=1).flatten(1) - 1) / steepness / 1.4).clamp(0, 1)
        return (inside.square() * (3 - 2 * inside)).view_as(u[:, 0])

    def on_own_grids(self, extent: Tensor) -> tuple[list[Tensor], Tensor, Tensor]:
        """Each body on a grid that just covers it within the part's `extent` (2, 3): places, cell and heat."""
        roundness = 1 - 0.5 / 4 ** self.squareness.amax(dim=1)[:, None, None]
        reach = 1.12 * ((self.axes.abs() + 1e-6) ** (1 / roundness)).sum(dim=2) ** roundness[:, 0]
        low = (self.centre - reach).clamp(extent[0], extent[1] - 0.1)
        high = (self.centre + reach).clamp(low + 0.1, extent[1])
        cell = (high - low) / torch.tensor(CELLS)
        places = [low[:, [axis]] + cell[:, [axis]] * (torch.arange(count) + 0.5) for axis, count in enumerate(CELLS)]
        shares = self.shares(places, cell) + 1e-9
        return places, cell, shares * (self.log_heat.exp() / shares.sum(dim=(1, 2, 3)))[:, None, None, None]

    def strengths(self, extent: Tensor) -> Tensor:
        """(n,): the rise that each body's heat would cause if it stayed put."""
        _, cell, heat = self.on_own_grids(extent)
        return heat.amax(dim=(1, 2, 3)) / cell.prod(dim=1)

    def voxels(self, shape: Sequence[int]) -> Tensor:
        """(n, *shape): each body's share of every voxel of a slab."""
        places = [torch.arange(side)[None] + 0.5 for side in shape]
        return torch.cat([self.pick([n]).shares(places, torch.ones(1, 3)) for n in range(len(self.centre))])
