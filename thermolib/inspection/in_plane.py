"""The diffusivity along the plate, from how a pattern in the flash's heat blurs.

A shadow or a paint mark prints such a pattern. Relative to the sound curve it only spreads, as a Gaussian of variance
2αt. Emissivity prints one that stays, so the changes over two equal intervals are compared: D₂ = Gaussian ∗ D₁.
"""

import numpy as np
from scipy import interpolate, ndimage, optimize

from thermolib.inspection.depth import Sounding

UNEXPLAINED = 0.08  # the largest share of the second change's variance that the blur may miss
WIDEST = 4.0  # pixels of blur in an interval


def _blurs(first: np.ndarray, second: np.ndarray, where: np.ndarray) -> tuple[float, np.ndarray]:
    """The share of `second` that the best blur of `first` misses, and that Gaussian's widths along y and x."""

    def residual(blurs: np.ndarray) -> np.ndarray:
        return (ndimage.gaussian_filter(first, blurs) - second)[where] / (np.linalg.norm(second[where]) + 1e-30)

    fit = optimize.least_squares(residual, [1.5, 1.5], bounds=(0.7, WIDEST), ftol=1e-2, max_nfev=8)
    # A pattern that runs along one axis says nothing about that axis, so each width must matter to the fit.
    is_clear = min(np.linalg.norm(fit.jac, axis=0) * fit.x) > 0.3 and not fit.active_mask.any()
    return (2 * fit.cost if is_clear else 1.0), fit.x


def in_plane_diffusivities(sounding: Sounding) -> np.ndarray | None:
    """Along y and x, in pixels² a second, or None if the sound part of a flashed plate shows no spreading pattern."""
    lamp, times = sounding.wall.lamp, sounding.sampling.times
    plain = ndimage.binary_fill_holes(sounding.inspected) & (sounding.labels == 0)  # a deep shadow is not inspected
    clear = ndimage.minimum_filter(plain, int(4 * WIDEST), mode="constant")
    if lamp.stop > lamp.start or clear.sum() < 200 or sounding.curve.min() <= 0:
        return None
    pattern = interpolate.make_interp_spline(times - lamp.start, sounding.rise / sounding.curve[:, None, None], 1)
    intervals = np.geomspace(2 * (times[0] - lamp.start), (times[-1] - lamp.start) / 3, 8)
    found = []
    for interval in intervals:
        changes = ndimage.gaussian_filter(np.diff(pattern(interval * np.arange(1, 4)), axis=0), (0, 1, 1))
        first, second = changes - np.median(changes[:, clear], axis=1)[:, None, None]
        strength = ndimage.gaussian_filter(np.abs(first), 2)
        missed, blurs = _blurs(first, second, clear & (strength >= 0.3 * strength[clear].max()))
        if missed < UNEXPLAINED:
            found.append((missed, blurs**2 / (2 * interval)))
    return min(found, key=lambda one: one[0])[1] if len(found) > 1 else None
