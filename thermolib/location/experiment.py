"""An experiment as a laboratory has it, and the surface temperature that it gives for any sources.

Lengths are in pixels and times in frames. Heat spreads along each axis on its own, so the answer to an instant's
heat is a product: G(z, t) through the thickness, and a Gaussian along y and along x. The heating smears it in time.
"""

import math
from collections.abc import Sequence
from functools import lru_cache
from typing import NamedTuple

import numpy as np
from scipy import interpolate

from thermolib.location.cells import Axis, Cells

MODES = 128
INSTANTS = 24
FAINTEST = 30  # exp(-FAINTEST) is as good as nothing, and smaller numbers would slow the processor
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

    def __init__(self, shape: Sequence[int], groups: list[np.ndarray], places: list[Axis], smoothing: float) -> None:
        self.shape, self.groups, self.places, self.smoothing = shape, groups, places, smoothing
        self._last = shape[0] * (1 + EARLIEST)
        self._integral = interpolate.CubicSpline(_instants(self._last), np.eye(INSTANTS)).antiderivative()
        self._frames, self._counts = np.concatenate(groups), np.array([len(group) for group in groups])
        self._group = np.arange(len(groups)).repeat(self._counts)

    @classmethod
    def whole(cls, shape: Sequence[int]) -> "View":
        """Every pixel of every frame."""
        return cls(shape, list(np.arange(shape[0])[:, None]), [Axis(0, 1, side) for side in shape[1:]], 0)

    def _pulse(self, start: float, length: float) -> np.ndarray:
        """(groups, instants): the weights that turn the answer to an instant's heat into that to a pulse."""
        length = max(length, 0.01)
        return ((self._total(start) - self._total(start + length)) / length / self._counts[:, None]).astype(np.float32)

    @lru_cache(maxsize=8)  # noqa: B019, since a view is small
    def _total(self, start: float) -> np.ndarray:
        """(groups, instants): the same for heating that never ends, summed over the frames of each group.

        The spline is a polynomial between two instants, so it is enough to sum the powers of the time in each piece.
        """
        since, knots, coefficients = (self._frames - start).clip(min=0), self._integral.x, self._integral.c[::-1]
        piece = np.searchsorted(knots[1:-1], since, "right")
        powers, slots = np.vander(since - knots[piece], len(coefficients), True).T, self._group * (INSTANTS - 1) + piece
        sums = (np.bincount(slots, power, len(self.groups) * (INSTANTS - 1)) for power in powers)
        return np.hstack([each.reshape(len(self.groups), -1) for each in sums]) @ np.vstack(coefficients)

    def _heating(self, experiment: Experiment) -> np.ndarray:
        weights = self._pulse(experiment.start, experiment.pulse)
        if not experiment.second_heat:
            return weights
        return weights + experiment.second_heat * self._pulse(experiment.second_start, experiment.second_pulse)

    def heated(self, experiment: Experiment, pictures: np.ndarray, groups: slice = slice(None)) -> np.ndarray:
        """From the answer to an instant's heat, (..., instants, y, x), to that to the heating, (..., groups, y, x)."""
        films = self._heating(experiment)[groups] @ pictures.reshape(*pictures.shape[:-2], -1)
        return films.reshape(*films.shape[:-1], *pictures.shape[-2:])

    def _kernels(self, experiment: Experiment, cells: Cells) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """The three factors of the answer to an instant's heat: through the thickness, along y and along x."""
        e, last, (_, height, width) = experiment, self._last, self.shape
        blur = math.hypot(e.blur, self.smoothing)
        return (
            _through(cells.depth, last, e.through, e.thickness, e.loss, e.graininess),
            _along(cells.y, self.places[0], last, e.along_y, blur, -e.top, height + e.bottom, e.speed_y),
            _along(cells.x, self.places[1], last, e.along_x, blur, -e.left, width + e.right, e.speed_x),
        )

    def after_an_instant(self, experiment: Experiment, cells: Cells, heat: np.ndarray) -> np.ndarray:
        """(n, instants, y, x) for `heat` (n, depth, y, x) in the `cells`."""
        through, down, across = self._kernels(experiment, cells)
        planes = through @ heat.swapaxes(0, 1).reshape(cells.depth.size, -1)
        rows = planes.reshape(INSTANTS, -1, cells.x.size) @ across
        return (down.mT[:, None] @ rows.reshape(INSTANTS, len(heat), cells.y.size, -1)).swapaxes(0, 1)

    def together(self, experiment: Experiment, cells: Sequence[Cells], heat: Sequence[np.ndarray]) -> np.ndarray:
        """(instants, y, x): what all the `heat` in several grids gives together, after an instant."""
        first, *others = (self.after_an_instant(experiment, *grid)[0] for grid in zip(cells, heat, strict=True))
        return sum(others, first)

    def surface(self, experiment: Experiment, cells: Sequence[Cells], heat: Sequence[np.ndarray]) -> np.ndarray:
        """(groups, y, x): the same under the experiment's heating."""
        return self.heated(experiment, self.together(experiment, cells, heat))

    def back_projection(self, experiment: Experiment, pictures: np.ndarray, cells: Cells) -> np.ndarray:
        """(depth, y, x) on the `cells`: the adjoint of `surface`."""
        through, down, across = self._kernels(experiment, cells)
        instants = np.tensordot(self._heating(experiment).T, pictures, 1)
        return np.tensordot(through.T, down @ instants @ across.mT, 1)

    def extent(self, experiment: Experiment) -> np.ndarray:
        """(2, 3): where the part begins and ends along the depth, y and x."""
        far = [experiment.thickness, self.shape[1] + experiment.bottom, self.shape[2] + experiment.right]
        return np.array([[0, -experiment.top, -experiment.left], far])


# Most of the fit's trials change few values, so these functions remember their results.
@lru_cache(maxsize=1)
def _instants(last: float) -> np.ndarray:
    """They are spaced geometrically, apart from the first few."""
    return (np.expm1(np.linspace(0, np.log(200), INSTANTS)) * last / 199).astype(np.float32)


@lru_cache(maxsize=4)
def _modes(thickness: float, loss: float) -> np.ndarray:
    """k, θ and the weight at the surface of the modes cos(kz - θ) of a slab that loses heat: tan θ = loss / k."""
    order = np.pi * np.arange(MODES)
    k = np.hypot(order, np.sqrt(2 * loss * thickness)) / thickness
    for _ in range(4):  # Newton's method for k·L = mπ + 2θ
        k -= (k * thickness - order - 2 * np.arctan(loss / k)) / (thickness + 2 * loss / (k**2 + loss**2))
    angle = np.arctan(loss / k)
    return np.array([k, angle, np.cos(angle) / (thickness / 2 + loss / (k**2 + loss**2))], np.float32)


@lru_cache(maxsize=64)
def _through(
    cells: Axis, last: float, diffusivity: float, thickness: float, loss: float, graininess: float
) -> np.ndarray:
    """G (instants, cells), as a sum over the slab's modes."""
    k, angle, weight = _modes(thickness, max(loss, 1e-9))
    rates = diffusivity * k**2 / (1 + graininess * k**2)
    fading = _less_a_cell(2 * rates * _instants(last)[:, None], max(cells.side, 3 * thickness / MODES) * k)
    decay = weight * np.exp((-fading / 2).clip(-FAINTEST, 0))
    return (decay @ np.cos(k[:, None] * cells.centres - angle[:, None])).astype(np.float32)


@lru_cache(maxsize=128)
def _along(
    cells: Axis, places: Axis, last: float, diffusivity: float, blur: float, begin: float, end: float, speed: float
) -> np.ndarray:
    """(instants, cells, places) along a side of the frame, for a part that reaches from `begin` to `end`."""
    instants, sources, length = _instants(last)[:, None, None], cells.centres, end - begin
    variance = _less_a_cell(2 * diffusivity * instants + blur**2, cells.side).astype(np.float32)
    # Where the part ends, heat returns as if from the source's mirror image, and from that image's images.
    images = [sources, 2 * begin - sources, 2 * end - sources]
    for turn in range(1, 1 + min(math.ceil(1.5 * math.sqrt(variance.max()) / length - 0.5), 4)):
        shift = 2 * turn * length
        images += [sources - shift, sources + shift, images[1] - shift, images[2] + shift]
    seen = places.centres - speed * instants if speed else places.centres
    apart = (seen - np.array(images, np.float32)[:, None, :, None]).astype(np.float32)
    squares = np.square(apart)
    is_felt = squares.min(axis=(1, 2, 3)) < 2 * FAINTEST * variance.max()
    exponents = np.maximum(squares[is_felt] * (-0.5 / variance), -FAINTEST)
    return np.exp(exponents, exponents).sum(axis=0) / np.sqrt(2 * np.pi * variance)


def _less_a_cell(variance: np.ndarray, cell: np.ndarray | float) -> np.ndarray:
    """A kernel's `variance`, less the blur of the sources' cells.

    Too narrow a kernel would fall between the cells, so this levels off at a fifth of a cell squared.
    """
    blur, least = cell**2 / 6, cell**2 / 5
    return variance - blur + (blur + least) * np.exp(np.maximum(-variance / (blur + least + 1e-9), -FAINTEST))
