"""A recording of any length and any kind of heating, averaged into twelve pictures."""

from typing import NamedTuple

import numpy as np

from thermolib.recording.excitation import Excitation
from thermolib.recording.groups import growing_groups
from thermolib.recording.kinds import Kind

BANDS = 12
WHILE_HEATING = 4  # of the bands, in a long pulse
PHASES = 6  # of the bands, under a lock-in lamp


class Bands(NamedTuple):
    """`pictures` (`BANDS`, y, x) are the rise above the cold frames if `has_zero`, or else the camera's values."""

    pictures: np.ndarray
    has_zero: bool
    kind: Kind


def _exactly(groups: list[np.ndarray], count: int) -> list[np.ndarray]:
    """A short recording has fewer frames than there are bands, so some are used twice."""
    return [groups[index] for index in np.arange(count) * len(groups) // count]


def band_groups(frames: np.ndarray, clock: np.ndarray, excitation: Excitation) -> list[np.ndarray]:
    """Which of the usable `frames` go into each band.

    Heat flow slows down after each switch of the lamp, so the bands start with one frame and grow longer.
    Under a lock-in lamp, half of them gather the frames of one phase instead.

    >>> import numpy as np
    >>> from thermolib.recording.bands import band_groups
    >>> from thermolib.recording.excitation import Excitation
    >>> [len(group) for group in band_groups(np.arange(10, 310), np.arange(310), Excitation("flash", 10, 10))]
    [1, 1, 2, 4, 5, 9, 12, 19, 30, 44, 69, 104]
    """

    def growing(chosen: np.ndarray, count: int) -> list[np.ndarray]:
        return _exactly(growing_groups(chosen, count), count)

    during, after = frames[frames < excitation.end], frames[frames >= excitation.end]
    if excitation.period:
        phase = (clock[frames] - clock[frames[0]]) / excitation.period % 1
        return growing(frames, BANDS - PHASES) + np.array_split(frames[np.argsort(phase, kind="stable")], PHASES)
    if excitation.traits.is_lit and len(during) and len(after):
        return growing(during, WHILE_HEATING) + growing(after, BANDS - WHILE_HEATING)
    return growing(after if len(after) else frames, BANDS)
