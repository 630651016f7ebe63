"""The model of a camera's clock: a steady rate, plus real gaps, seen through rounded, jittery or bunched stamps.

    stamp = start + period × frame number + error

A stamp's error is made up for by the stamps that follow, and a gap never is. That tells the two apart.
"""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np
from scipy import optimize

SHORTEST_GAP = 0.6  # in periods
EXACT = 1e-3  # stamps that are this share of a period from the clock have no error
CLEAR = 4  # standard errors
LONGEST_BURST = 25  # frames


class Fit(NamedTuple):
    """`times` (time,) from zero, the frame `period`, and the `blur`: the range of the stamps' errors."""

    times: np.ndarray
    period: float
    blur: float

    @property
    def doubt(self) -> float:
        """The share by which the blur may have changed the period."""
        return self.blur / (self.period * len(self.times))


def agree(period: float, other: float) -> bool:
    """Whether two clocks tell the same time, within 5%."""
    return abs(period / other - 1) < 0.05


def fit_clock(stamps: np.ndarray, numbers: np.ndarray, expected: Sequence[float] = ()) -> Fit | None:
    """The clock behind `stamps` (time,), in seconds from zero, or None if they tick too seldom to show one.

    `numbers` (time,) count the frames as far as is known, and the `expected` periods are tried first. Stamps that
    no steady clock explains, as when the rate changes, are taken at their word.
    """
    steps = np.diff(stamps)
    ticks = np.flatnonzero(np.r_[steps, steps[-LONGEST_BURST:].all()])
    if len(ticks) < 2:
        return None
    for guess in expected:
        if (fit := _steady_clock(stamps, numbers, guess, is_expected=True)) and agree(fit.period, guess):
            return fit
    for guess in _guesses(stamps, numbers):
        if (fit := _steady_clock(stamps, numbers, guess)) and not _counts_milliseconds(fit):
            return fit
    periods = np.diff(stamps[ticks]) / np.diff(numbers[ticks])
    short, usual, long = np.quantile(periods, [0.05, 0.5, 0.95], method="lower")
    period = next((guess for guess in expected if 0.95 * short < guess < 1.05 * long), usual)
    times = period * numbers + np.interp(numbers, numbers[ticks], (stamps - period * numbers)[ticks])
    return Fit(times - times[0], period, 0.0)


def _guesses(stamps: np.ndarray, numbers: np.ndarray) -> Iterator[float]:
    """Periods to start from: the usual pace over ever more frames, and that from one long step to the next."""
    steps = np.diff(stamps) / np.diff(numbers)
    for lag in 2 ** np.arange(int(np.log2(len(stamps)))):
        pace = np.quantile((stamps[lag:] - stamps[:-lag]) / (numbers[lag:] - numbers[:-lag]), 0.5, method="lower")
        waits = np.flatnonzero(steps > 0.99 * pace)
        if pace and len(waits) > 1:
            yield np.quantile(np.diff(stamps[waits]) / np.diff(numbers[waits]), 0.5, method="lower")
            yield pace


def _counts_milliseconds(fit: Fit) -> bool:
    """In whole milliseconds, 700 Hz looks like 1,000 Hz with a gap every few frames."""
    return abs(fit.period / 1e-3 - 1) < 0.01 and fit.times[-1] > 1.04 * fit.period * len(fit.times)


def _steady_clock(stamps: np.ndarray, numbers: np.ndarray, guess: float, is_expected: bool = False) -> Fit | None:
    """Finds the gaps and the period in turn, from a `guess` of it. None if the result is no steady clock."""
    steps, period = np.diff(stamps), guess
    # Of frames that share a stamp or arrive together, only the last one tells the time.
    weights = np.clip(steps / np.diff(numbers) / period, 1e-5, 1) ** 2
    weights = np.r_[weights, weights[-LONGEST_BURST:].min()]
    shortest_gap = SHORTEST_GAP + (np.mean(steps == 0) > 0.1)  # a coarse tick may come up to a frame late
    for _ in range(4):
        starts = _run_starts(stamps - period * numbers, weights, shortest_gap * period)
        x, y = (values - _run_means(values, weights, starts) for values in (numbers, stamps))
        if len(starts) > 0.5 * len(stamps) + 1 or not np.sum(weights * x * y) > 0:
            return None
        period = np.sum(weights * x * y) / np.sum(weights * x * x)
    blur = np.ptp(y - period * x) + 1e-6 * period
    is_confirmed = is_expected and abs(period - guess) * np.ptp(x) < blur  # the stamps cannot tell the two apart
    period = guess if is_confirmed else period

    errors, gaps = y - period * x, starts[1:] - 1
    missing = np.diff(stamps - errors)[gaps] / period - np.diff(numbers)[gaps]
    skipped = np.zeros(len(stamps))
    skipped[starts[1:]] = np.where(np.abs(missing - missing.round()) * period < blur, missing.round(), missing)
    numbers = numbers - numbers[0] + np.cumsum(skipped)
    if not is_confirmed:
        period = np.polyfit(numbers, stamps, 1, w=np.sqrt(weights))[0]

    # Errors come and go in single steps, and make the stamps rougher than the clock. A change of rate does neither.
    leap = np.abs(np.delete(np.diff(errors), gaps)).max()
    roughening = np.abs(np.diff(stamps, 2)).sum() - period * np.abs(np.diff(numbers, 2)).sum()
    is_blur = blur < min(2.5 * leap, 2 * roughening, 0.5 * stamps[-1]) + EXACT * period
    is_bursts = len(gaps) > max(2, len(stamps) / LONGEST_BURST) and np.median(missing) * len(gaps) > 0.9 * len(stamps)
    return Fit(period * numbers, period, blur) if is_blur and not is_bursts else None


def _run_means(values: np.ndarray, weights: np.ndarray, starts: np.ndarray) -> np.ndarray:
    """(time,) for each frame, the mean of `values` over its run."""
    means = np.add.reduceat(weights * values, starts) / np.add.reduceat(weights, starts)
    return np.repeat(means, np.diff(starts, append=len(values)))


def _run_starts(lateness: np.ndarray, weights: np.ndarray, shortest_gap: float) -> np.ndarray:
    """The first frame of each run between gaps. At a gap the stamps' `lateness` (time,) rises clearly, and for good."""
    starts = optimize.isotonic_regression(lateness, weights=weights).blocks[:-1]
    while True:
        levels, sizes = _run_means(lateness, weights, starts), np.add.reduceat(weights, starts)
        variance = np.average((lateness - levels) ** 2, weights=weights) * (1 / sizes[1:] + 1 / sizes[:-1])
        evidence = np.diff(levels[starts]) / np.maximum(shortest_gap, CLEAR * np.sqrt(variance))
        doubtful = np.count_nonzero(evidence < 1)
        if not doubtful:
            return starts
        starts = np.delete(starts, 1 + np.argsort(evidence)[: 1 + doubtful // 5])  # the rest may gain by the merger
