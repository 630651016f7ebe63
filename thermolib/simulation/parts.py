"""A flat part of several layers with flaws in it, and the grid on which its heat flow is solved."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import pairwise

import numpy as np

from thermolib.errors import InputError
from thermolib.materials import AIR, Layer, Material, as_material
from thermolib.simulation.conduction import Plate
from thermolib.simulation.outlines import Outline, covered

SURFACE_LOSS = 10.0  # W/m²K: still air and radiation


@dataclass(frozen=True)
class Inclusion:
    """A piece of another `material`, such as "water" or "PTFE", whose top is `depth_mm` below the filmed surface."""

    outline: Outline
    depth_mm: float
    thickness_mm: float
    material: str | Material

    @property
    def filling(self) -> Material:
        return as_material(self.material)


@dataclass(frozen=True)
class Gap:
    """A delamination or a disbond: `thickness_mm` of air, `depth_mm` below the filmed surface."""

    outline: Outline
    depth_mm: float
    thickness_mm: float = 0.05
    filling = AIR._replace(k_lateral=0)  # next to nothing flows along it, and it would force tiny steps


@dataclass(frozen=True)
class Hole:
    """Material that is missing at the back, as after drilling or corrosion. It leaves `depth_mm` of wall."""

    outline: Outline
    depth_mm: float
    thickness_mm = np.inf
    filling = Material(0, 0, 0)


Flaw = Gap | Hole | Inclusion


@dataclass(frozen=True)
class Part:
    """The `layers`, with whatever is `inside` them, on `shape` (y, x) square cells of side `cell_mm`."""

    layers: Sequence[Layer]
    inside: Sequence[Flaw]
    shape: tuple[int, ...]
    cell_mm: float

    def __post_init__(self) -> None:
        for one in self.inside:
            if not isinstance(one, Flaw):
                raise InputError(f"A flaw is a Gap, a Hole or an Inclusion from thermolib.simulation, not {one!r}.")
            is_covered = one.depth_mm > 0 or (one.depth_mm == 0 and isinstance(one, Inclusion))
            if not (is_covered and one.depth_mm < self.faces_mm[-1] and one.thickness_mm > 0):
                raise InputError(
                    f"A flaw must have some thickness and lie inside the part's {self.faces_mm[-1]:g} mm, and one is "
                    f"at a depth of {one.depth_mm:g} mm."
                )

    @cached_property
    def faces_mm(self) -> np.ndarray:
        """(layers + 1,): the depths at which the layers begin, and that of the back."""
        return np.cumsum([0, *(layer.thickness_mm for layer in self.layers)])

    @cached_property
    def masks(self) -> list[np.ndarray]:
        """(y, x) bool, for each of the things `inside`."""
        return [covered(one.outline, self.shape, self.cell_mm) for one in self.inside]

    def node_depths_mm(self, spacing: float, planes: Sequence[float] = (), refine: int = 1) -> np.ndarray:
        """Every interface and each of the `planes`, with nodes between them at most `spacing` apart in √mm.

        So the nodes lie closest at the surface, where the temperature changes most steeply.
        """
        ends = [depth for one in self.inside for depth in (one.depth_mm, one.depth_mm + one.thickness_mm)]
        interfaces = np.unique(np.minimum([*self.faces_mm, *ends, *planes], self.faces_mm[-1]))
        roots = np.sqrt(interfaces[np.diff(interfaces, prepend=-1) > 1e-6])  # 0.1 + 0.2 is the same depth as 0.3
        pieces = [
            np.linspace(top, bottom, refine * int(np.ceil((bottom - top) / spacing)), endpoint=False)
            for top, bottom in pairwise(roots)
        ]
        return np.concatenate([*pieces, roots[-1:]]) ** 2

    def plate(self, spacing: float, planes: Sequence[float] = (), refine: int = 1) -> Plate:
        """The solver's grid, on the `node_depths_mm`. A later flaw replaces an earlier one, and a hole replaces all."""
        z = self.node_depths_mm(spacing, planes, refine)
        middles = (z[1:] + z[:-1]) / 2
        column = np.array([layer.material for layer in self.layers])[np.searchsorted(self.faces_mm, middles) - 1]
        properties = np.tile(column, (*self.shape, 1, 1))
        for one, mask in sorted(zip(self.inside, self.masks, strict=True), key=lambda pair: isinstance(pair[0], Hole)):
            depths = (middles > one.depth_mm) & (middles < one.depth_mm + one.thickness_mm)
            properties[mask[..., None] & depths] = one.filling
        capacity, k_through, k_lateral = np.moveaxis(properties, -1, 0)
        return Plate(z / 1000, self.cell_mm / 1000, capacity, k_through, k_lateral, SURFACE_LOSS)
