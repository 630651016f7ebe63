"""When each frame was taken, from all that a file says about it."""

from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np

from thermolib.errors import InputError

DAY = 86400
RATE, NAME_TIMES = "its stated frame rate", "the times in the names"
AGREEMENT = 0.05  # two clocks within this share of each other tell the same time
COUNT = 0.0  # the unit of stamps that only count frames


class Stamps(NamedTuple):
    """`values` (time,), and their `unit` in seconds: None if the file names none, and COUNT for frame numbers."""

    values: np.ndarray
    unit: float | None


@dataclass
class Timing:
    """A file's `stamps`, each under the words that name its source in a message, and its `rate` in Hz."""

    stamps: dict[str, Stamps] = field(default_factory=dict)
    rate: float | None = None

    def for_frames(self, count: int) -> "Timing":
        """Without the stamps that belong to something other than `count` frames."""
        return Timing({source: one for source, one in self.stamps.items() if len(one.values) == count}, self.rate)


class Clock(NamedTuple):
    """`times` (time,) in seconds from the first frame if known, frame `numbers` with gaps, and their `source`."""

    times: np.ndarray | None
    numbers: np.ndarray
    source: str


def usual_step(ticks: np.ndarray) -> float:
    """The interval between rising `ticks` (n,) where none is missing. A mean undoes the stamps' rounding."""
    steps = np.diff(ticks)
    middle = np.quantile(steps, 0.5, method="lower")
    return float(steps[steps < 1.6 * middle].mean())


def _frame_numbers(ticks: np.ndarray) -> np.ndarray:
    """Counts the frames at rising `ticks`, in whole numbers if the ticks are those of an even clock, rounded."""
    steps = np.diff(ticks) / usual_step(ticks)
    is_even = np.abs(steps - steps.round()).max() < 0.3 and steps.min() > 0.5
    return np.r_[0, np.cumsum(steps.round() if is_even else steps)]


def _is_coarse(stamps: np.ndarray) -> bool:
    """Do they tick more slowly than the frames come, as whole seconds do?"""
    return len(np.unique(stamps)) < 0.9 * len(stamps)


def _spread(stamps: np.ndarray, numbers: np.ndarray) -> np.ndarray | None:
    """Rising times from stamps that may repeat. Only the frames at which they change tell the time."""
    changes = np.flatnonzero(np.diff(stamps, prepend=stamps[0] if _is_coarse(stamps) else -np.inf))
    if len(changes) == len(stamps):
        return stamps
    if len(changes) < 2:
        return None
    period = np.polyfit(numbers[changes], stamps[changes], 1)[0]
    late = stamps[changes] - period * numbers[changes]
    if _is_coarse(stamps) and np.ptp(late) < 1.5 * period * usual_step(numbers):
        return period * numbers  # an even clock, which shows each change up to a frame late
    return period * numbers + np.interp(numbers, numbers[changes], late)


def _unit_of(source: str, step: float, period: float | None) -> float:
    """The unit of stamps that name none, from their `step` and the frame `period` by another source."""
    if period is None:
        if 1e-4 < step < 0.99:
            return 1.0
        raise InputError(
            f"The unit of {source} is not given, and a step of {step:.4g} may be in seconds, milliseconds or "
            "frames: give the frame rate with --fps, or name the unit, as in time_s or time_ms."
        )
    units = [1, 1e-3, 1e-6, 1e-9, DAY, *([period] if abs(step - 1) < 1e-9 else [])]
    return next((unit for unit in units if abs(step * unit / period - 1) < AGREEMENT), 1.0)


def _rising_stamps(timing: Timing, kept: range, strict: bool) -> dict[str, Stamps]:
    """The stamps of the `kept` frames that advance, from zero. If `strict`, those that go back are refused."""
    rising = {}
    for source, (values, unit) in timing.stamps.items():
        values = values[kept].astype(float)
        if not 0 < np.ptp(values) < np.inf:
            continue
        if unit and values.max() * unit < DAY:  # a time of day starts again at midnight
            values[1:] += np.cumsum(np.diff(values) * unit < -0.9 * DAY) * DAY / unit
        backwards = np.flatnonzero(np.diff(values) < 0)
        if not len(backwards):
            rising[source] = Stamps(values - values[0], unit)
        elif strict:
            raise InputError(
                f"The order of the frames disagrees with {source} at frame {kept[backwards[0] + 1]}: "
                "choose one run with --frames, or give --fps to keep this order."
            )
    return rising


def settle_clock(timing: Timing, kept: range, fps: float | None = None) -> Clock:
    """The clock of the `kept` frames. The file's sources must agree, unless the user's `fps` sets the rate."""
    every_frame = range(kept[0], kept[-1] + 1)
    if kept.step > 1 and all(np.isfinite(values[every_frame]).all() for values, _ in timing.stamps.values()):
        times, numbers, source = settle_clock(timing, every_frame, fps)  # which shows each dropped frame
        return Clock(None if times is None else times[:: kept.step], numbers[:: kept.step], source)
    stamps = _rising_stamps(timing, kept, strict=not fps)
    numbers = np.arange(len(kept), dtype=float) * kept.step
    for values, unit in stamps.values():
        if unit == COUNT and np.diff(values).min() > 0:
            numbers = _frame_numbers(values) * kept.step

    return _agreed_clock(stamps, numbers, kept.step, timing.rate if 0 < (timing.rate or 0) < np.inf else None, fps)


def _agreed_clock(
    stamps: dict[str, Stamps], numbers: np.ndarray, stride: int, stated_rate: float | None, fps: float | None
) -> Clock:
    """Compares the frame period by each source, and takes the times from the finest."""
    periods = {RATE: 1 / stated_rate} if stated_rate else {}
    clocks = {}
    for source in sorted(stamps, key=lambda source: stamps[source].unit is None):  # known units settle the others
        values, unit = stamps[source]
        if unit != COUNT and (ticks := _spread(values, numbers)) is not None:
            step = usual_step(ticks) / stride
            unit = unit or _unit_of(source, step, 1 / fps if fps else next(iter(periods.values()), None))
            clocks[source], periods[source] = (ticks - ticks[0]) * unit, step * unit
    coarse = [source for source in clocks if _is_coarse(stamps[source].values)]
    agreement = AGREEMENT + (2 / len(numbers) if coarse else 0)
    if not fps and periods and max(periods.values()) > (1 + agreement) * min(periods.values()):
        claims = " and ".join(f"{1 / period:.4g} Hz by {source}" for source, period in periods.items())
        raise InputError(f"The file gives two frame rates, {claims}: set the true one with --fps.")

    if not clocks:
        rate = fps or stated_rate
        return Clock(numbers / rate, numbers, "--fps" if fps else RATE) if rate else Clock(None, numbers, "")
    source = max(clocks, key=lambda source: len(np.unique(stamps[source].values)))
    numbers = clocks[source] / periods[source]
    rate = fps or (stated_rate if source in coarse else None)
    if source == NAME_TIMES:
        numbers = _frame_numbers(clocks[source]) * stride
    if rate and (source in [*coarse, NAME_TIMES] or abs(rate * periods[source] - 1) > 0.01):
        return Clock(numbers / rate, numbers, f"{source} ({1 / periods[source]:.4g} Hz), set to {rate:.4g} Hz")
    return Clock(clocks[source], numbers, source)
