"""Which kind of test a recording shows, read from its mean temperature curve."""

from typing import Literal, NamedTuple

import numpy as np
from scipy import fft, optimize, stats

from thermolib.recording.heating import find_heating
from thermolib.recording.preprocessing import FEWEST_FRAMES

Kind = Literal["flash", "pulse", "step", "lock-in", "transmission", "missed", "none"]
FEWEST_PERIODS = 2.5
NAMES: dict[Kind, str] = {
    "flash": "a flash",
    "pulse": "a long pulse",
    "step": "step heating, which stays on",
    "lock-in": "lock-in heating, which rises and falls periodically",
    "transmission": "transmission, with the heat coming from the far side",
    "missed": "cooling only, since the heating was over before filming began",
    "none": "none that could be recognised",
}


class Excitation(NamedTuple):
    """`cold` frames precede the heating, and from the frame `end` on it is over.

    `sign` is -1 if the part was chilled instead. `period` is a lock-in lamp's, in the unit of the clock.
    """

    kind: Kind
    cold: int = 0
    end: int = 0
    sign: int = 1
    period: float | None = None

    @property
    def name(self) -> str:
        return NAMES[self.kind] + ("; the part was chilled and not warmed" if self.sign < 0 else "")


def trends(clock: np.ndarray) -> np.ndarray:
    """(time, 4): the slow curves that a part follows as it warms up under a lock-in lamp."""
    elapsed = (clock - clock[0]) / (clock[-1] - clock[0])
    return elapsed[:, None] ** [0, 0.5, 1, 2]


def _period(clock: np.ndarray, curve: np.ndarray) -> float | None:
    """The period of a sine that explains most of what the `trends` leave of `curve`, if there is one."""
    span, slow = clock[-1] - clock[0], trends(clock)

    def rest(*columns: np.ndarray) -> np.ndarray:
        design = np.column_stack([slow, *columns])
        return curve - design @ np.linalg.lstsq(design, curve)[0]

    def unexplained(periods: float) -> float:
        phase = 2 * np.pi * periods * clock / span
        return float(rest(np.cos(phase), np.sin(phase)).var())

    evenly = np.interp(np.linspace(clock[0], clock[-1], len(clock)), clock, rest())
    periods = np.abs(fft.rfft(evenly, 4 * len(clock))).argmax() / 4
    if periods < FEWEST_PERIODS or len(clock) < 4 * periods:
        return None
    best = optimize.minimize_scalar(unexplained, bounds=(periods - 0.3, periods + 0.3))
    return span / best.x if best.fun < 0.3 * rest().var() and rest().std() > 0.002 * np.ptp(curve) else None


def _is_transmission(clock: np.ndarray, rise: np.ndarray) -> bool:
    """Heat from the far side arrives gradually and levels off, whereas a lamp's shows at once and ends in a peak."""
    top = rise.argmax() + 1
    toe, tenth, half, most = np.interp(
        [0.01, 0.1, 0.5, 0.9], np.maximum.accumulate(rise[:top]) / rise.max(), clock[:top]
    )
    is_level = clock[rise > 0.9 * rise.max()][-1] - most > 0.6 * (most - tenth)
    return bool(is_level and tenth - toe > 0.3 * (half - tenth) and np.sum((clock > toe) & (clock < most)) > 2)


def _recognise(clock: np.ndarray, curve: np.ndarray, end: int | None) -> Excitation:
    jitter = stats.median_abs_deviation(np.diff(curve, 2), scale="normal") / np.sqrt(6)
    change = curve - curve[0]
    largest = np.abs(change).max()
    if largest <= 12 * jitter and end is None:
        period = _period(clock, curve)
        return Excitation("lock-in", period=period) if period else Excitation("none")
    # The first clear move tells the heating's sign. Step back from it to the last frame that is level with the first.
    cold = int(np.argmax(np.abs(change) >= 0.1 * largest))
    sign = 1 if change[cold] > 0 else -1
    while cold > 1 and sign * (curve[cold - 1] - np.median(curve[: cold - 1])) > 3 * jitter + 0.001 * largest:
        cold -= 1
    if end is None and len(curve) - cold > 16 and (period := _period(clock[cold:], curve[cold:])):
        return Excitation("lock-in", cold if sign > 0 else 0, len(curve), 1, period)
    heating, rise = find_heating(sign * curve, end), sign * (curve - np.median(curve[:cold]))
    recovers = rise[-1] < 0.75 * rise.max()
    if heating.kind == "missed" or (sign < 0 and not recovers and end is None):
        return Excitation("missed", 0, find_heating(curve, end).end)
    if sign > 0 and end is None and _is_transmission(clock[cold - 1 :], rise[cold - 1 :]):
        return Excitation("transmission", cold, cold)
    if heating.kind == "none":
        return Excitation("step", cold, len(curve))
    return Excitation(heating.kind, heating.cold, heating.end, sign)


def find_excitation(
    clock: np.ndarray, curve: np.ndarray, end: int | None = None, skip: np.ndarray | None = None
) -> Excitation:
    """From the mean `curve` (time,) at `clock`, without the frames marked in `skip`. `end` overrides the hottest frame.

    >>> t = np.arange(400.0)
    >>> lamp = find_excitation(t, np.sqrt(t) - 3 * np.cos(2 * np.pi * t / 50))
    >>> lamp.kind, round(lamp.period)
    ('lock-in', 50)
    """
    kept = np.arange(len(curve)) if skip is None else np.flatnonzero(~skip)
    place = None if end is None else min(int(np.searchsorted(kept, end)), len(kept) - 1)
    found = _recognise(clock[kept], curve[kept], place)
    if len(kept) - found.cold < FEWEST_FRAMES:  # a jump at the very end is no test
        return Excitation("none")
    cold = int(kept[found.cold - 1]) + 1 if found.cold else 0
    return found._replace(cold=cold, end=int(np.r_[kept, len(curve)][found.end]))
