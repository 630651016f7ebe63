"""When each frame was taken, from all that a file says about it."""

from dataclasses import dataclass, field, replace
from typing import NamedTuple

import numpy as np

from thermolib.errors import InputError
from thermolib.recording.clock_model import EXACT, Fit, agree, fit_clock

DAY = 86400
RATE, NAME_TIMES, NAME_NUMBERS = "its stated frame rate", "the times in the names", "the numbers in the names"
COUNT = 0.0  # the unit of stamps that only count frames
UNITS = (1.0, 1e-3, 1e-6, 1e-9)  # in seconds


class Stamps(NamedTuple):
    """`values` (time,), and their `unit` in seconds: None if the file names none, and COUNT for frame numbers.

    They are `measured` if they were read from a clock, and so cannot have been worked out from a wrong rate.
    """

    values: np.ndarray
    unit: float | None
    measured: bool = False


@dataclass
class Timing:
    """A file's `stamps`, each under the words that name its source in a message, and its `rate` in Hz.

    A rate that `is_nominal` gives way to the stamps. Any other must agree with them.
    """

    stamps: dict[str, Stamps] = field(default_factory=dict)
    rate: float | None = None
    is_nominal: bool = False

    def for_frames(self, count: int) -> "Timing":
        """Without the stamps that belong to something other than `count` frames."""
        return replace(self, stamps={source: one for source, one in self.stamps.items() if len(one.values) == count})


class Clock(NamedTuple):
    """`times` (time,) in seconds from the first frame if known, frame `numbers` with gaps, and their `source`."""

    times: np.ndarray | None
    numbers: np.ndarray
    source: str


def usual_step(times: np.ndarray) -> float:
    """The interval between rising `times` (n,) where no frame is missing."""
    return float(np.quantile(np.diff(times), 0.5, method="lower"))


def settle_clock(timing: Timing, kept: range, fps: float | None = None) -> Clock:
    """The clock of the `kept` frames. The file's sources must agree, unless the user's `fps` sets the rate."""
    frames, stamps = _rising_stamps(timing, kept, strict=not fps)
    stated = timing.rate if 0 < (timing.rate or 0) < np.inf else None
    rate = fps or stated
    numbers, stride = _frame_numbers(stamps, frames, rate)
    # Where only every few frames were stored, a rate may be the camera's or that of the stored frames.
    expected = [camera_frames / one for one in (fps, stated) if one for camera_frames in (stride, 1)]
    fits = _fits(stamps, numbers, expected)

    times: np.ndarray | None
    if fits:
        source = max(fits, key=lambda source: len(np.unique(stamps[source].values)))
        fit = fits[source]
        period = rate and _period_at(rate, stride, fit, stamps[source].measured)
        times, numbers = fit.times, fit.times / fit.period
        if not fps:
            _require_one_rate(fits, None if timing.is_nominal else period)
        elif period and _differs(fit, period):
            times = numbers * period
            source += f" ({1 / fit.period:.4g} Hz), set to {1 / period:.4g} Hz"
    else:
        numbers, source = stride * numbers, "--fps" if fps else RATE if rate else ""
        times = numbers / rate if rate else None
        source += f", with one frame in {stride:g} stored" if rate and stride > 1 else ""
    wanted = np.isin(frames, kept)
    return Clock(None if times is None else times[wanted], numbers[wanted], source)


def _rising_stamps(timing: Timing, kept: range, strict: bool) -> tuple[np.ndarray, dict[str, Stamps]]:
    """The frames from the first `kept` one to the last whose stamps are known, and the stamps that advance there.

    If `strict`, stamps that go back are refused.
    """
    known = {source: one for source, one in timing.stamps.items() if np.isfinite(one.values[kept]).all()}
    frames = np.arange(kept[0], kept[-1] + 1)
    for one in known.values():
        frames = frames[np.isfinite(one.values[frames])]
    rising = {}
    for source, one in known.items():
        values = one.values[frames].astype(float)
        if one.unit and values.max() * one.unit < DAY:  # a time of day starts again at midnight
            values[1:] += np.cumsum(np.diff(values) * one.unit < -0.9 * DAY) * DAY / one.unit
        backwards = frames[1:][np.diff(values) < 0]
        if strict and len(backwards):
            raise InputError(
                f"The order of the frames disagrees with {source} at frame {backwards[0]}: "
                "choose one run with --frames, or give --fps to keep this order."
            )
        if np.ptp(values) and not len(backwards):
            rising[source] = one._replace(values=values)
    return frames, rising


def _frame_numbers(stamps: dict[str, Stamps], frames: np.ndarray, rate: float | None) -> tuple[np.ndarray, float]:
    """The `frames` counted in ones with their gaps, and how many frames the camera took for each that was stored."""
    numbers = (frames - frames[0]).astype(float)
    counters = [source for source, one in stamps.items() if one.unit == COUNT and np.diff(one.values).all()]
    if not counters:
        return numbers, 1
    source = min(counters, key=lambda source: source == NAME_NUMBERS)
    values = stamps[source].values
    stride = float(np.quantile(np.diff(values) / np.diff(numbers), 0.5, method="lower"))
    if source == NAME_NUMBERS:  # which may be times without a unit
        is_no_count = values[0] > 1e7 or any(values % 1)
        is_period = rate and stride > 1 and any(agree(stride * unit, 1 / rate) for unit in UNITS)
        if is_period and stride <= 20 and not is_no_count and len(counters) == len(stamps):
            raise InputError(
                f"The names rise by {stride:g}, which at {rate:g} Hz may be milliseconds or one of every {stride:g} "
                "frames: end the names in ms, or number them in ones and give their own rate with --fps."
            )
        if (is_no_count or is_period) and (fit := fit_clock(values - values[0], numbers)):
            return fit.times / fit.period, 1
    return (values - values[0]) / stride, stride


def _fits(stamps: dict[str, Stamps], numbers: np.ndarray, expected: list[float]) -> dict[str, Fit]:
    """The clock by each source of times. Those with no unit get one in which they agree with what is known."""
    fits: dict[str, Fit] = {}
    for source in sorted(stamps, key=lambda source: stamps[source].unit is None):
        values, unit = stamps[source].values - stamps[source].values[0], stamps[source].unit
        periods = expected + [fit.period for fit in fits.values()]
        if unit is None and (unitless := fit_clock(values, numbers)):
            unit = _unit_of(source, unitless.period, periods)
        if unit and (fit := fit_clock(values * unit, numbers, periods)):
            is_exact = np.diff(values).all() and np.allclose(fit.times, values * unit, rtol=0, atol=EXACT * fit.period)
            fits[source] = fit._replace(times=values * unit) if is_exact else fit
    return fits


def _unit_of(source: str, step: float, periods: list[float]) -> float:
    """The unit of stamps that name none, from their `step` and the frame `periods` by other sources."""
    if not periods and not 1e-4 < step < 0.99:
        raise InputError(
            f"The unit of {source} is not given, and a step of {step:.4g} may be in seconds, milliseconds or "
            "frames: give the frame rate with --fps, or name the unit, as in time_s or time_ms."
        )
    units = [*UNITS, DAY, *(periods[:1] if abs(step - 1) < 1e-9 else [])]
    return next((unit for unit in units for period in periods if agree(step * unit, period)), 1.0)


def _period_at(rate: float, stride: float, fit: Fit, is_measured: bool) -> float:
    """The time between stored frames at this `rate`. A true clock also shows how many frames were left out."""
    shown = fit.period * rate
    is_thinned = is_measured and abs(shown - round(shown)) < shown * (0.01 + fit.doubt)
    return (max(1, round(shown)) if is_thinned or agree(shown, 1) else stride) / rate


def _differs(fit: Fit, period: float) -> bool:
    """Is the stamps' rate another than that of `period`? It is not if it is a little lower, with gaps lost in blur."""
    return not 0.99 < fit.period / period < (1.25 if fit.blur > 0.5 * period else 1.01)


def _require_one_rate(fits: dict[str, Fit], stated_period: float | None) -> None:
    periods = ({RATE: stated_period} if stated_period else {}) | {source: fit.period for source, fit in fits.items()}
    if max(periods.values()) > (1.05 + max(fit.doubt for fit in fits.values())) * min(periods.values()):
        claims = " and ".join(f"{1 / period:.4g} Hz by {source}" for source, period in periods.items())
        raise InputError(f"The file gives two frame rates, {claims}: set that of the stored frames with --fps.")
