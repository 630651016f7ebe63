"""A standard deviation that outliers do not sway."""

import numpy as np

QUARTILE = 0.6744897501960817  # of the standard normal distribution


def robust_deviation(values: np.ndarray) -> float:
    """The median absolute deviation of all `values`, scaled to be the standard deviation of normal ones.

    scipy.stats has it too, but takes a quarter of a second to import.

    >>> import numpy as np
    >>> from thermolib.spread import robust_deviation
    >>> round(robust_deviation(np.r_[np.random.default_rng(0).normal(0, 2, 10_000), 1e9]), 1)
    2.0
    """
    return float(np.median(np.abs(values - np.median(values)))) / QUARTILE
