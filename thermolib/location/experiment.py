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

from thermolib.location.bodies import Cells

MODES = 128
INSTANTS = 24
EARLIEST = 0.25  # of the record's length: how long before its first frame the heating may have begun


class Experiment(NamedTuple):
    """The diffusivities are Fourier numbers, α·Δt/Δx²."""

    along_y: float
    along_x: float
    through: float
    thickness: float
    start: float  # the frame at which the heating began
    pulse: float  # frames
    loss: float = 0.0  # h·Δx/k of both faces
    blur: float = 0.0  # the standard deviation of the lens's spot
    # In a material of layers, fine detail fades more slowly through the thickness: at αk² / (1 + graininess·k²).
    graininess: float = 0.0
    # How far the part goes on beyond each edge of the frame
    top: float = 0.0
    bottom: float = 0.0
    left: float = 0.0
    right: float = 0.0
    # The rest is fitted only if a recording fits poorly without it: a part that slides, and a second heating.
    speed_y: float = 0.0
    speed_x: float = 0.0
    second_start: float = 0.0
    second_pulse: float = 0.0
    second_heat: float = 0.0  # over the first's

    @property
    def first_frame(self) -> int:
        """The frame of the record that is nearest to the start of the heating."""
        return max(0, round(self.start))

    def deepened(self, factor: float) -> "Experiment":
        """A slab so many times thicker, which gives the same film if its sources are `Bodies.deepened` alike."""
        scaled = {"through": factor**2, "thickness": factor, "loss": 1 / factor, "graininess": factor**2}
        return self._replace(**{name: getattr(self, name) * scale for name, scale in scaled.items()})


class View:
    """What is kept of a record of `shape` (time, y, x).

    That is the mean of each of the `groups` of frames, at the `places` along y and x, after a blur of `smoothing`.
    """

    def __init__(self, shape: Sequence[int], groups: list[np.ndarray], places: list[Tensor], smoothing: float) -> None:
        self.shape, self.groups, self.places, self.smoothing = shape, groups, places, smoothing
        # The instants are spaced geometrically, apart from the first few.
        instants = np.expm1(np.linspace(0, np.log(200), INSTANTS)) * shape[0] * (1 + EARLIEST) / 199
        self.instants = torch.tensor(instants, dtype=torch.float32)
        self._integral = interpolate.CubicSpline(instants, np.eye(INSTANTS)).antiderivative()
        self._frames, self._counts = np.concatenate(groups), np.array([len(group) for group in groups])

    @classmethod
    def whole(cls, shape: Sequence[int]) -> "View":
        """Every pixel of every frame."""
        return cls(shape, list(np.arange(shape[0])[:, None]), [torch.arange(side) + 0.5 for side in shape[1:]], 0)

    def _pulse(self, start: float, length: float) -> np.ndarray:
        since, length = self._frames - start, max(length, 0.01)
        weights = (self._integral(since.clip(min=0)) - self._integral((since - length).clip(min=0))) / length
        return np.add.reduceat(weights, self._counts.cumsum() - self._counts) / self._counts[:, None]

    def heated(self, experiment: Experiment, pictures: Tensor) -> Tensor:
        """From the answer to an instant's heat, (..., instants, y, x), to that to the heating, (..., groups, y, x)."""
        weights = self._pulse(experiment.start, experiment.pulse)
        if experiment.second_heat:
            weights += experiment.second_heat * self._pulse(experiment.second_start, experiment.second_pulse)
        return (torch.from_numpy(weights).float() @ pictures.flatten(-2)).unflatten(-1, pictures.shape[-2:])

    def _through(self, experiment: Experiment, depths: Tensor, cell: Tensor) -> Tensor:
        """G (n, instants, cells), as a sum over the modes cos(kz - θ) of a slab that loses heat: tan θ = loss / k."""
        loss, thickness, order = max(experiment.loss, 1e-9), experiment.thickness, np.pi * np.arange(MODES)
        k = np.hypot(order, np.sqrt(2 * loss * thickness)) / thickness
        for _ in range(4):  # Newton's method for k·L = mπ + 2θ
            k -= (k * thickness - order - 2 * np.arctan(loss / k)) / (thickness + 2 * loss / (k**2 + loss**2))
        angle = np.arctan(loss / k)
        weight = np.cos(angle) / (thickness / 2 + loss / (k**2 + loss**2))
        wavenumber, phase, weight = torch.tensor(np.array([k, angle, weight]), dtype=torch.float32)
        rates = experiment.through * wavenumber**2 / (1 + experiment.graininess * wavenumber**2)
        fading = _less_a_cell(
            2 * rates * self.instants[:, None], cell.clamp(min=3 * thickness / MODES)[:, None, None] * wavenumber
        )
        decay = (-fading / 2).clamp_(min=-30).exp_() * weight
        return decay @ torch.cos(wavenumber[:, None] * depths[:, None] - phase[:, None])

    def _along(self, experiment: Experiment, axis: int, sources: Tensor, cell: Tensor) -> Tensor:
        """(n, instants, places, cells) along y (`axis` 0) or x."""
        diffusivity, before, after, speed = (
            (experiment.along_y, experiment.top, experiment.bottom, experiment.speed_y),
            (experiment.along_x, experiment.left, experiment.right, experiment.speed_x),
        )[axis]
        spread = 2 * diffusivity * self.instants + experiment.blur**2 + self.smoothing**2
        variance = _less_a_cell(spread, cell[:, None])[..., None, None]
        places = (self.places[axis] - speed * self.instants[:, None] if speed else self.places[axis])[..., None]

        def gaussian(centres: Tensor) -> Tensor:
            return ((places - centres[:, None, None]).square() * (-0.5 / variance)).clamp_(min=-30).exp_()

        # Where the part ends, heat returns as if from the source's mirror image.
        length = before + self.shape[1 + axis] + after
        kernel = gaussian(sources) + gaussian(-2 * before - sources) + gaussian(2 * (length - before) - sources)
        for turn in range(1, 1 + min(math.ceil(1.5 * float(spread[-1]) ** 0.5 / length - 0.5), 4)):  # and its images'
            shift = 2 * turn * length
            kernel += gaussian(sources - shift) + gaussian(-2 * before - sources - shift)
            kernel += gaussian(sources + shift) + gaussian(2 * (length - before) - sources + shift)
        return kernel / (2 * np.pi * variance).sqrt()

    def after_an_instant(self, experiment: Experiment, cells: Cells, heat: Tensor) -> Tensor:
        """(n, instants, y, x) for `heat` (n, depth, y, x). There is a grid of `cells` for each, or one for all."""
        places, sides = cells
        planes = (self._through(experiment, places[0], sides[:, 0]) @ heat.flatten(2)).unflatten(2, heat.shape[2:])
        down, across = (self._along(experiment, axis, places[1 + axis], sides[:, 1 + axis]) for axis in (0, 1))
        return down @ planes @ across.mT

    def surface(self, experiment: Experiment, cells: Cells, heat: Tensor) -> Tensor:
        """(groups, y, x): what all the `heat` together gives, under the experiment's heating."""
        return self.heated(experiment, self.after_an_instant(experiment, cells, heat).sum(dim=0))

    def back_projection(self, experiment: Experiment, pictures: Tensor, depths: Tensor) -> Tensor:
        """(depths, y, x): the adjoint of `surface`, for points under the view's own places."""
        fine, heating = torch.ones(1), self.heated(experiment, torch.eye(INSTANTS)[..., None])[..., 0]
        instants = torch.tensordot(heating.T, pictures, 1)
        down, across = (self._along(experiment, axis, self.places[axis][None], fine)[0] for axis in (0, 1))
        return torch.tensordot(self._through(experiment, depths[None], fine)[0].T, down.mT @ instants @ across, 1)

    def extent(self, experiment: Experiment) -> Tensor:
        """(2, 3): where the part begins and ends along the depth, y and x."""
        far = [experiment.thickness, self.shape[1] + experiment.bottom, self.shape[2] + experiment.right]
        return torch.tensor([[0, -experiment.top, -experiment.left], far], dtype=torch.float32)


def _less_a_cell(variance: Tensor, cell: Tensor) -> Tensor:
    """A kernel's `variance`, less the blur of the sources' cells. Too narrow a kernel would fall between them."""
    return torch.maximum(variance - cell**2 / 6, 0.2 * cell**2)
