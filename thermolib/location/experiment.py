"""An experiment as a laboratory has it, and the surface temperature that it gives for any sources.

Lengths are in pixels and times in frames. Heat spreads along each axis on its own, so the answer to an instant's
heat is a product: G(z, t) through the thickness, and a Gaussian along y and along x. The heating smears it in time.
"""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import torch
from scipy import interpolate
from torch import Tensor

from thermolib.location.bodies import Bodies

MODES = 128
INSTANTS = 36
EARLIEST = 0.25  # of the record's length: how long before its first frame the heating may have begun


class Experiment(NamedTuple):
    """The diffusivities are Fourier numbers, α·Δt/Δx²."""

    along_y: float
    along_x: float
    through: float
    start: float  # the frame at which the heating began
    pulse: float  # frames
    loss: float = 0.0  # h·Δx/k of both faces
    blur: float = 0.0  # the standard deviation of the lens's spot
    # In a material of layers, or on a simulation's grid, fine detail fades more slowly: at αk² / (1 + graininess·k²).
    graininess: float = 0.0
    # How far the part goes on beyond each edge of the frame
    top: float = 0.0
    bottom: float = 0.0
    left: float = 0.0
    right: float = 0.0

    @property
    def first_frame(self) -> int:
        """The frame of the record that is nearest to the start of the heating."""
        return max(0, round(self.start))


class View:
    """What is kept of a record of `shape` (time, y, x) over a slab `depth` thick.

    That is the mean of each of the `groups` of frames, at the `places` along y and x, after a blur of `smoothing`.
    """

    def __init__(
        self, shape: Sequence[int], depth: int, groups: list[np.ndarray], places: list[Tensor], smoothing: float
    ) -> None:
        self.shape, self.depth, self.groups, self.places, self.smoothing = shape, depth, groups, places, smoothing
        # The instants are spaced geometrically, apart from the first few.
        instants = np.expm1(np.linspace(0, np.log(200), INSTANTS)) * shape[0] * (1 + EARLIEST) / 199
        self.instants = torch.tensor(instants, dtype=torch.float32)
        self._integral = interpolate.CubicSpline(instants, np.eye(INSTANTS)).antiderivative()

    def heating(self, experiment: Experiment) -> Tensor:
        """(groups, instants): the weights that turn the answer to an instant's heat into that to the pulse."""
        since, pulse = np.concatenate(self.groups) - experiment.start, max(experiment.pulse, 0.01)
        weights = (self._integral(since.clip(min=0)) - self._integral((since - pulse).clip(min=0))) / pulse
        counts = np.array([len(group) for group in self.groups])
        return torch.tensor(np.add.reduceat(weights, counts.cumsum() - counts) / counts[:, None], dtype=torch.float32)

    def _through(self, experiment: Experiment, depths: Tensor, cell: Tensor) -> Tensor:
        """G (n, instants, cells), as a sum over the modes cos(kz - θ) of a slab that loses heat: tan θ = loss / k."""
        loss, order = max(experiment.loss, 1e-9), np.pi * np.arange(MODES)
        k = np.hypot(order, np.sqrt(2 * loss * self.depth)) / self.depth
        for _ in range(4):  # Newton's method for k·L = mπ + 2θ
            k -= (k * self.depth - order - 2 * np.arctan(loss / k)) / (self.depth + 2 * loss / (k**2 + loss**2))
        angle = np.arctan(loss / k)
        weight = np.cos(angle) / (self.depth / 2 + loss / (k**2 + loss**2))
        wavenumber, phase, weight = (torch.tensor(values, dtype=torch.float32) for values in (k, angle, weight))
        rates = experiment.through * wavenumber**2 / (1 + experiment.graininess * wavenumber**2)
        narrowest = 0.1 * (cell.clamp(min=3 * self.depth / MODES)[:, None, None] * wavenumber) ** 2
        decay = (-torch.hypot(rates * self.instants[:, None], narrowest).clamp(max=30)).exp() * weight
        return decay @ torch.cos(wavenumber[:, None] * depths[:, None] - phase[:, None])

    def _along(self, experiment: Experiment, axis: int, sources: Tensor, cell: Tensor) -> Tensor:
        """(n, instants, places, cells) along y (`axis` 0) or x."""
        spread = 2 * experiment[axis] * self.instants + experiment.blur**2 + self.smoothing**2
        variance = _at_least(spread, cell)[..., None, None]

        def gaussian(centres: Tensor) -> Tensor:
            squares = (self.places[axis][:, None] - centres[:, None, None]).square()
            return (squares * (-0.5 / variance)).clamp_(min=-30).exp_()

        # Where the part ends, heat returns as if from the source's mirror image.
        before, after = experiment[-4:][2 * axis : 2 * axis + 2]
        length = before + self.shape[1 + axis] + after
        kernel = gaussian(sources) + gaussian(-2 * before - sources) + gaussian(2 * (length - before) - sources)
        for turn in range(1, 1 + min(math.ceil(1.5 * float(spread[-1]) ** 0.5 / length - 0.5), 4)):  # and its images'
            shift = 2 * turn * length
            kernel += gaussian(sources - shift) + gaussian(-2 * before - sources - shift)
            kernel += gaussian(sources + shift) + gaussian(2 * (length - before) - sources + shift)
        return kernel / (2 * np.pi * variance).sqrt()

    def after_an_instant(self, experiment: Experiment, places: Sequence[Tensor], cell: Tensor, heat: Tensor) -> Tensor:
        """(n, instants, y, x) for `heat` (n, depth, y, x), in cells of sides `cell` (n, 3) at `places`."""
        planes = (self._through(experiment, places[0], cell[:, 0]) @ heat.flatten(2)).unflatten(2, heat.shape[2:])
        down, across = (self._along(experiment, axis, places[1 + axis], cell[:, 1 + axis]) for axis in (0, 1))
        return down @ planes @ across.mT

    def surface(self, experiment: Experiment, places: Sequence[Tensor], cell: Tensor, heat: Tensor) -> Tensor:
        """(n, groups, y, x): `after_an_instant`, for the experiment's heating."""
        pictures = self.after_an_instant(experiment, places, cell, heat)
        return (self.heating(experiment) @ pictures.flatten(2)).unflatten(2, pictures.shape[2:])

    def back_projection(self, experiment: Experiment, pictures: Tensor, depths: Tensor) -> Tensor:
        """(depths, y, x): the adjoint of `surface`, for points under the view's own places."""
        fine = torch.ones(1)
        instants = torch.tensordot(self.heating(experiment).T, pictures, 1)
        down, across = (self._along(experiment, axis, self.places[axis][None], fine)[0] for axis in (0, 1))
        return torch.tensordot(self._through(experiment, depths[None], fine)[0].T, down.mT @ instants @ across, 1)

    def extent(self, experiment: Experiment) -> Tensor:
        """(2, 3): where the part begins and ends along the depth, y and x."""
        far = [self.depth, self.shape[1] + experiment.bottom, self.shape[2] + experiment.right]
        return torch.tensor([[0, -experiment.top, -experiment.left], far], dtype=torch.float32)

    def of_bodies(self, experiment: Experiment, bodies: Bodies) -> Tensor:
        """(n, groups, y, x): the `surface` for each of the `bodies`."""
        return self.surface(experiment, *bodies.on_own_grids(self.extent(experiment)))


def _at_least(variance: Tensor, cell: Tensor) -> Tensor:
    """(n, instants): a kernel narrower than a `cell` (n,) would fall between the cells."""
    return torch.hypot(variance, 0.2 * cell[:, None] ** 2)
