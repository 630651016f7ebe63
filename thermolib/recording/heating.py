"""When the lamp was on, read from the mean temperature curve."""

from typing import Literal, NamedTuple

import numpy as np
from scipy import optimize, stats

FLASH_FRAMES = 4


class Heating(NamedTuple):
    """`cold` frames precede the heating, and frame `end` is the hottest.

    `kind` is "missed" if filming began after the heating, and "none" if the record never cools.
    """

    kind: Literal["flash", "pulse", "missed", "none"]
    cold: int
    end: int


def find_heating(curve: np.ndarray, end: int | None = None, skip: np.ndarray | None = None) -> Heating:
    """From the mean `curve` (time,), without the frames marked in `skip` (time,). `end` overrides the hottest frame."""
    kept = np.arange(len(curve)) if skip is None else np.flatnonzero(~skip)
    place = None if end is None else min(int(np.searchsorted(kept, end)), len(kept) - 1)
    kind, cold, hottest = _find_heating(curve[kept], place)
    return Heating(kind, int(kept[cold - 1]) + 1 if cold else 0, int(kept[hottest]))


def _find_heating(curve: np.ndarray, end: int | None) -> Heating:
    jitter = stats.median_abs_deviation(np.diff(curve, 2), scale="normal") / np.sqrt(6)
    if end is None:
        end = int(curve.argmax())
        tail = curve[end:]
        cools = len(tail) >= 8 and tail[0] - np.median(tail[len(tail) // 2 :]) > 8 * jitter
        if not cools:
            return Heating("none", 0, 0)
    lowest = curve[: end + 1].min()
    height = curve[end] - lowest
    if height <= 0.5 * (curve[end] - curve[end:].min()):
        return Heating("missed", 0, end)
    # Step back from the first clearly warm frame to the last that is level with those before it.
    cold = int(np.flatnonzero(curve[: end + 1] < lowest + 0.1 * height)[-1]) + 1
    while cold > 1 and curve[cold - 1] - np.median(curve[: cold - 1]) > 4 * jitter + 0.002 * height:
        cold -= 1
    return Heating("flash" if end - cold < FLASH_FRAMES else "pulse", cold, end)


def flash_time(clock: np.ndarray, rise: np.ndarray, earliest: float, latest: float) -> float:
    """When the flash fired, between `earliest` and `latest`, from the first few values of `rise` at `clock`.

    A thick part cools as 1/√(t - t₀), so 1/rise² is a line that starts at t₀.
    """
    if rise.min() <= 0:
        return earliest
    slope, intercept = np.polyfit(clock - latest, (rise[0] / rise) ** 2, 1)
    return float(np.clip(latest - intercept / slope, earliest, latest)) if slope > 0 else earliest


def extrapolate_flash(clock: np.ndarray, curve: np.ndarray) -> tuple[float, float] | None:
    """(t₀, baseline) of a record that starts hot, if its beginning follows baseline + b/√(t - t₀)."""
    count = min(max(8, len(curve) // 20), 50)
    elapsed, early = clock[:count] - clock[0], curve[:count]

    def fit(log_delay: float) -> tuple[float, float]:
        slope, baseline = np.polyfit(law := (elapsed + np.exp(log_delay)) ** -0.5, early, 1)
        return float(np.std(baseline + slope * law - early)), float(baseline)

    bounds = np.log([0.05 * elapsed[1], elapsed[-1]])
    best = optimize.minimize_scalar(lambda x: fit(x)[0], bounds=bounds, options={"xatol": 1e-9}).x
    misfit, baseline = fit(best)
    follows = misfit < 0.002 * np.ptp(early) and best < bounds[1] - 0.1 and baseline < curve.min()
    return (clock[0] - float(np.exp(best)), baseline) if follows else None
