"""Heat flow straight through a plate, solved exactly in the Laplace domain.

A depth L stands as ℓ = L/√α, in √seconds, so that the top layer's diffusivity α is needed only at the very end. With
q = √s, a layer turns the admittance Y behind it into (Y + q·tanh qℓ) / (1 + Y·tanh qℓ / q), and a gap turns it into
Y / (1 + R·Y). A face that loses heat has the admittance `loss`, and a flash warms the front by 1 / (Y + loss).
In a deeper layer, with the top one's capacity times c and its conductivity times k, qℓ becomes q·√(c/k)·ℓ and each
other q becomes q·√(ck).
"""

from collections.abc import Sequence
from itertools import pairwise
from typing import NamedTuple

import numpy as np
from scipy import interpolate

from thermolib.materials import Layer
from thermolib.recording.groups import group_means

TALBOT_NODES = 14
INSTANTS = 48
Numbers = np.ndarray | float


class Lamp(NamedTuple):
    """It was on from `start` to `stop`, in the recording's clock. For a flash the two are equal."""

    start: float
    stop: float


class Sampling:
    """The mean of each of the `groups` of frames at `clock`, for models that are known at the `instants`."""

    def __init__(self, clock: np.ndarray, groups: list[np.ndarray]) -> None:
        self.counts = np.array([len(group) for group in groups])
        self.times = group_means(clock, groups)
        self._clock = clock[np.concatenate(groups)]
        step, longest = np.median(np.diff(clock)), 1.5 * np.ptp(clock)  # the heating may have come before the film
        self.instants = np.r_[1e-4 * step, np.geomspace(step / 8, longest, INSTANTS - 1)]
        # √t·T is smooth in √t, and its integral over 2√t is that of T over time.
        self._spline = interpolate.CubicSpline(np.sqrt(self.instants), np.diag(np.sqrt(self.instants)))
        self._integral = self._spline.antiderivative()

        # Talbot's contour: f(t) = Re Σ weight·F(s), at nodes s that scale as 1/t.
        angle = np.arange(1, TALBOT_NODES) * np.pi / TALBOT_NODES
        cot = 1 / np.tan(angle)
        nodes = 0.4 * TALBOT_NODES * np.r_[1, angle * (cot + 1j)]
        weights = 0.4 * np.exp(nodes) * np.r_[0.5, 1 + 1j * (angle * (1 + cot**2) - cot)]
        self.q, self._weights = np.sqrt(nodes / self.instants[:, None]), weights / self.instants[:, None]

    def in_time(self, transform: np.ndarray) -> np.ndarray:
        """(..., instants) from the Laplace `transform` (..., instants, nodes), evaluated at `q`."""
        return (transform * self._weights).real.sum(axis=-1)

    def means(self, values: np.ndarray) -> np.ndarray:
        """(groups, ...) from `values` (frames, ...) at each frame of the groups."""
        return (np.add.reduceat(values, self.counts.cumsum() - self.counts).T / self.counts).T

    def since(self, moment: float) -> np.ndarray:
        """(frames,): the time of each frame of the groups after `moment`, or 0 before it."""
        return (self._clock - moment).clip(min=0)

    def heating(self, lamp: Lamp) -> np.ndarray:
        """(groups, instants): the weights that turn the answer to a flash into that to the `lamp`."""
        on, off = np.sqrt(self.since(lamp.start)), np.sqrt(self.since(lamp.stop))
        if lamp.stop > lamp.start:
            return self.means(2 * (self._integral(on) - self._integral(off)))
        return self.means(self._spline(on) * np.divide(1, on, out=np.zeros_like(on), where=on > 0)[:, None])


class Layering(NamedTuple):
    """What a wall is made of. The properties (layers,) are over those of the top layer.

    The layers meet at the depths ℓ in `interfaces`, and the last one goes on to wherever the wall ends.
    """

    interfaces: Sequence[float] = ()
    capacities: Sequence[float] = (1.0,)
    k_through: Sequence[float] = (1.0,)
    k_lateral: Sequence[float] = (1.0,)

    @classmethod
    def of(cls, layers: Sequence[Layer], thickness: float) -> "Layering":
        """For `layers` that together have that `thickness` ℓ."""
        depths = np.cumsum([layer.thickness_mm for layer in layers])
        properties = np.array([layer.material for layer in layers])
        return cls(thickness * depths[:-1] / depths[-1], *(properties / properties[0].clip(min=1e-9)).T)

    def between(self, top: Numbers, bottom: Numbers) -> list[Numbers]:
        """How much of each layer lies between two depths."""
        faces = [0, *self.interfaces, np.inf]
        return [np.clip(bottom, *span) - np.clip(top, *span) for span in pairwise(faces)]

    def transit(self, depth: Numbers) -> Numbers:
        """The root of the time that heat takes to reach the `depth`, which in the top layer is the depth itself."""
        slowness = np.sqrt(np.divide(self.capacities, self.k_through))
        return sum(slow * part for slow, part in zip(slowness, self.between(0, depth), strict=True))

    def depth_reached(self, transit: float) -> float:
        """The inverse of `transit`."""
        depths = np.array([0, *self.interfaces, 1e6 * (1 + transit)])
        return float(np.interp(transit, self.transit(depths), depths))

    def resistance(self, depth: Numbers) -> Numbers:
        """Of all that lies above the `depth`."""
        return sum(part / k for k, part in zip(self.k_through, self.between(0, depth), strict=True))

    def crossing(
        self, q: np.ndarray, top: Numbers, bottom: Numbers, behind: Numbers, ripple: Numbers = 0, upwards: bool = False
    ) -> tuple[np.ndarray, np.ndarray]:
        """The admittance at the `top`, given that `behind` the `bottom`; and the bottom's temperature over the top's.

        With `upwards` the two change places. `ripple` is the wavenumber of a sideways ripple times the top layer's √α.
        """
        layers = list(zip(self.between(top, bottom), self.capacities, self.k_through, self.k_lateral, strict=True))
        admittance, passed = np.asarray(behind), np.asarray(1.0)
        for thickness, capacity, through, lateral in layers if upwards else reversed(layers):
            p = np.sqrt((capacity * q**2 + lateral * ripple**2) / through)
            decay, own = np.exp(-p * thickness), through * p
            cosh, sinh = 1 + decay**2, 1 - decay**2  # each times 2·decay, so that neither overflows
            front = cosh + sinh * admittance / own
            admittance, passed = (admittance * cosh + own * sinh) / front, passed * 2 * decay / front
        return admittance, passed


UNIFORM = Layering()


def front_face(q: np.ndarray, wall: Numbers, loss: float, layering: Layering = UNIFORM) -> np.ndarray:
    """The transform of a sound plate's heated face after a flash."""
    return 1 / (layering.crossing(q, 0, wall, loss)[0] + loss)


def back_face(q: np.ndarray, wall: Numbers, loss: float, layering: Layering = UNIFORM) -> np.ndarray:
    """The transform of its other face, whichever of the two is flashed."""
    admittance, passed = layering.crossing(q, 0, wall, loss)
    return passed / (admittance + loss)
