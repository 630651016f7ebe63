"""When a flash fired, read from the cooling that follows it."""

import numpy as np
from scipy import optimize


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
