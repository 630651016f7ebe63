"""Which kind of test a recording shows, read from its mean temperature curve."""

from typing import NamedTuple

import numpy as np
from scipy import fft, ndimage, optimize

from thermolib.recording.kinds import TRAITS, Kind, Traits

FEWEST_FRAMES = 8  # after the heating
FEWEST_PERIODS = 2.5
FLASH_FRAMES = 4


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
    def traits(self) -> Traits:
        return TRAITS[self.kind]

    @property
    def name(self) -> str:
        return self.traits.words + ("; the part was chilled and not warmed" if self.sign < 0 else "")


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


def _jitter(curve: np.ndarray) -> float:
    bends = np.diff(curve, 2)
    return 1.4826 * np.median(np.abs(bends - np.median(bends))) / np.sqrt(6)


def _is_the_cameras_own(clock: np.ndarray, curve: np.ndarray) -> bool:
    """An unheated scene's mean still wanders, drifts smoothly, and jumps when the shutter corrects it.

    Heat shows otherwise: after each switch of the lamp the curve moves fast at first, and then ever more slowly.
    """
    jitter, moves = _jitter(curve), np.diff(curve)
    beside = ndimage.maximum_filter(np.abs(moves), footprint=[1, 0, 1], mode="mirror")
    jumps = np.abs(moves) > 10 * np.maximum(beside, jitter)
    steady = np.r_[0, np.cumsum(np.where(jumps, ndimage.median_filter(moves, 3, mode="mirror"), moves))]
    rest = steady - np.polynomial.Polynomial.fit(clock, steady, 3)(clock)
    wandering = 3 * jitter * np.sqrt(len(curve))  # a random walk strays from its trend by less
    return bool(np.abs(rest).max() <= 0.025 * np.ptp(steady) + wandering)


def _cold_frames(curve: np.ndarray, warm: int, tolerance: float) -> int:
    """Steps back from the clearly `warm` frame to the last that is level with those before it."""
    while warm > 1 and curve[warm - 1] - np.median(curve[: warm - 1]) > tolerance:
        warm -= 1
    return warm


def _pulse(curve: np.ndarray, end: int | None) -> Excitation:
    """The flash or pulse that ends at the hottest frame. It is "none" if no cooling follows that."""
    jitter = _jitter(curve)
    if end is None:
        end = int(curve.argmax())
        tail = curve[end:]
        if len(tail) < FEWEST_FRAMES or tail[0] - np.median(tail[len(tail) // 2 :]) <= 8 * jitter:
            return Excitation("none")
    lowest = curve[: end + 1].min()
    height = curve[end] - lowest
    if height <= 0.5 * (curve[end] - curve[end:].min()):
        return Excitation("missed", 0, end)
    warm = int(np.flatnonzero(curve[: end + 1] < lowest + 0.1 * height)[-1]) + 1
    cold = _cold_frames(curve, warm, 4 * jitter + 0.002 * height)
    return Excitation("flash" if end - cold < FLASH_FRAMES else "pulse", cold, end)


def _any_test(clock: np.ndarray, curve: np.ndarray, end: int | None) -> Excitation:
    jitter, change = _jitter(curve), curve - curve[0]
    largest = np.abs(change).max()
    first_move = int(np.argmax(np.abs(change) >= 0.1 * largest))
    sign = 1 if change[first_move] > 0 else -1
    cold = _cold_frames(sign * curve, first_move, 3 * jitter + 0.001 * largest)
    if end is None and len(curve) - cold > 16 and (period := _period(clock[cold:], curve[cold:])):
        return Excitation("lock-in", cold if sign > 0 else 0, len(curve), 1, period)
    if _is_the_cameras_own(clock, curve):
        return Excitation("none", 0, end or 0)
    pulse, rise = _pulse(sign * curve, end), sign * (curve - np.median(curve[:cold]))
    recovers = rise[-1] < 0.75 * rise.max()
    if pulse.kind == "missed" or (sign < 0 and not recovers and end is None):
        return Excitation("missed", 0, _pulse(curve, end).end)
    if sign > 0 and end is None and _is_transmission(clock[cold - 1 :], rise[cold - 1 :]):
        return Excitation("transmission", cold, cold)
    return Excitation("step", cold, len(curve)) if pulse.kind == "none" else pulse._replace(sign=sign)


def find_excitation(
    clock: np.ndarray, curve: np.ndarray, end: int | None = None, skip: np.ndarray | None = None, as_pulse: bool = False
) -> Excitation:
    """From the mean `curve` (time,) at `clock`, without the frames marked in `skip`. `end` overrides the hottest frame.

    With `as_pulse`, any test is read as a warm flash or pulse, for those who want only the cooling after its peak.

    >>> import numpy as np
    >>> from thermolib.recording.excitation import find_excitation
    >>> t = np.arange(400.0)
    >>> lamp = find_excitation(t, np.sqrt(t) - 3 * np.cos(2 * np.pi * t / 50))
    >>> lamp.kind, round(lamp.period)
    ('lock-in', 50)
    """
    kept = np.arange(len(curve)) if skip is None else np.flatnonzero(~skip)
    place = None if end is None else min(int(np.searchsorted(kept, end)), len(kept) - 1)
    found = _pulse(curve[kept], place) if as_pulse else _any_test(clock[kept], curve[kept], place)
    if len(kept) - found.cold < FEWEST_FRAMES:  # a jump at the very end is no test
        return Excitation("none")
    cold = int(kept[found.cold - 1]) + 1 if found.cold else 0
    return found._replace(cold=cold, end=int(np.r_[kept, len(curve)][found.end]))
