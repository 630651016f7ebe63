"""Heat flow straight through a plate, solved exactly in the Laplace domain.

A depth L stands as ℓ = L/√α, in √seconds, so that the diffusivity α is needed only at the very end. With q = √s, a
layer turns the admittance Y behind it into (Y + q·tanh qℓ) / (1 + Y·tanh qℓ / q), and a gap turns it into
Y / (1 + R·Y). A face that loses heat has the admittance `loss`, and a flash warms the front by 1 / (Y + loss).
"""

from typing import NamedTuple

import numpy as np
from scipy import interpolate

from thermolib.recording.groups import group_means

TALBOT_NODES = 14
INSTANTS = 48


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


def through_layer(behind: np.ndarray | float, q: np.ndarray, thickness: np.ndarray | float) -> np.ndarray:
    """The admittance in front of a layer of that `thickness` ℓ, given the one `behind` it."""
    decay = np.exp(-2 * q * thickness)
    tanh = (1 - decay) / (1 + decay)
    return (behind + q * tanh) / (1 + behind * tanh / q)


def front_face(q: np.ndarray, wall: np.ndarray | float, loss: float) -> np.ndarray:
    """The transform of a sound plate's heated face after a flash."""
    return 1 / (through_layer(loss, q, wall) + loss)


def back_face(q: np.ndarray, wall: np.ndarray | float, loss: float) -> np.ndarray:
    """The transform of its other face."""
    decay = np.exp(-q * wall)
    return 2 * decay * q / ((q + loss) ** 2 - (q - loss) ** 2 * decay**2)
