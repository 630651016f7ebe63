"""What the detector is shown: pictures of how each pixel differs from the sound ones, free of units and of the lamp."""

import numpy as np
from numpy.polynomial import legendre
from scipy import ndimage

from thermolib.recording.bands import BANDS, Bands
from thermolib.recording.kinds import TRAITS

SCALES = (0.7, 1.5, 3.0)  # pixels of smoothing
DEGREE = 5  # of the polynomial that stands for the lamp
FLOOR = 3e-4  # in relative contrast: no part is more uniform than this, however quiet the camera
SAMPLE = 2000  # sound pixels that are enough for a median
FEATURES = 2 * BANDS + len(SCALES) + 5


def _sample(pictures: np.ndarray, sound: np.ndarray) -> np.ndarray:
    """(k, y, x) -> (k, n): evenly chosen ones among the `sound` pixels."""
    chosen = np.flatnonzero(sound)
    chosen = chosen[np.linspace(0, len(chosen) - 1, min(SAMPLE, len(chosen))).astype(int)]
    return pictures.reshape(len(pictures), -1)[:, chosen]


def _median(pictures: np.ndarray, sound: np.ndarray) -> np.ndarray:
    sample = np.sort(_sample(pictures, sound))
    return sample[:, sample.shape[1] // 2, None, None]


def standardised(pictures: np.ndarray, sound: np.ndarray) -> np.ndarray:
    """Each of the `pictures` (k, y, x) less its median, over its robust standard deviation."""
    centred = pictures - _median(pictures, sound)
    return centred / np.hypot(1.48 * _median(np.abs(centred), sound), FLOOR)


def _with_stand_in_zero(pictures: np.ndarray, sound: np.ndarray) -> np.ndarray:
    """A rise for a recording whose zero is unknown, or whose frames were each stretched to their own range.

    The lamp's pattern is all that tells the size of the rise then. So each band is given a level in proportion to
    how strongly it shows the first band's pattern.
    """
    centred = pictures - _median(pictures, sound)
    sample = _sample(ndimage.gaussian_filter(centred, (0, 1, 1)), sound).astype(float)
    first = sample[0] / max(np.sqrt(np.mean(sample[0] ** 2)), 1e-30)
    return centred + (10 * np.abs(sample @ first) / len(first)).astype(np.float32)[:, None, None]


def contrast(rise: np.ndarray, sound: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Each pixel's gain g (y, x) and contrast c (k, y, x), where rise = g·m·(1 + c) and m (k,) is the median curve.

    Lamp, paint and emissivity change g alone, which is fitted by least squares. Where m or g is near zero, as
    before the heat arrives or beside the part, c is taken relative to a small positive number instead.
    """
    median = _median(rise, sound)
    level = np.hypot(median, 0.2 * np.median(np.abs(median))) + np.float32(1e-30)
    rise, median = rise / level, median / level
    gain = (rise * median).sum(axis=0) / max(np.square(median).sum(), 1e-6)
    return gain, (rise - gain * median) / np.hypot(gain.clip(min=0), 0.1)


def less_background(pictures: np.ndarray, sound: np.ndarray) -> np.ndarray:
    """`pictures` (k, y, x) less a polynomial, and an offset for each row and column, fitted to the `sound` pixels."""
    down, across = (legendre.legvander(np.linspace(-1, 1, side), DEGREE).astype(np.float32) for side in sound.shape)
    terms = np.array([np.outer(down[:, i], across[:, j]) for i in range(DEGREE + 1) for j in range(DEGREE + 1 - i)])
    design, pictures = _sample(terms, sound).astype(float), pictures - _median(pictures, sound)
    # The small ridge keeps the polynomial tame where there are no sound pixels to hold it.
    normal = design @ design.T + 3e-4 * design.shape[1] * np.eye(len(terms))
    weights = np.linalg.solve(normal, design @ _sample(pictures, sound).T)
    rest = pictures - np.tensordot(weights.T.astype(np.float32), terms, 1)
    limit = 3 * _median(np.abs(rest), sound)  # a flaw that is not yet known must not tint its whole row
    for axis in (0, 1):
        total = (rest.clip(-limit, limit) * sound).sum(axis=axis + 1, keepdims=True)
        rest -= total / (sound.sum(axis=axis, keepdims=True, dtype=np.float32) + 8)
    return rest


def whitened(pictures: np.ndarray, sound: np.ndarray) -> np.ndarray:
    """C^(-1/2) r for each pixel's values r in `pictures` (k, y, x), where C is their covariance over sound pixels.

    Its length is the Mahalanobis distance, which discounts whatever sound material does anyway. C is estimated
    twice, the second time without the quarter of the pixels that lay farthest out.
    """
    sample = _sample(pictures, sound).astype(float)
    for _ in range(2):
        variances, axes = np.linalg.eigh(sample @ sample.T / sample.shape[1])
        whitening = axes / np.sqrt(variances.clip(min=0) + 1e-6 * variances[-1] + (FLOOR / 10) ** 2) @ axes.T
        distances = np.square(whitening @ sample).sum(axis=0)
        sample = sample[:, distances <= np.quantile(distances, 0.75)]
    return np.tensordot(whitening.astype(np.float32), pictures, 1)


def features(bands: Bands, sound: np.ndarray) -> np.ndarray:
    """(`FEATURES`, y, x) float32, given the pixels (y, x) that are taken to be `sound`. Each lies within ±7.

    | Pictures | What they show |
    |---|---|
    | 0 | The gain |
    | 1-11 | How the contrast grows from each band to the next |
    | 12, 13 | The first band and the mean of all, less their background: marks and reflections |
    | 14-25 | The whitened contrast |
    | 26-28 | Its Mahalanobis distance at the three `SCALES` |
    | 29 | The contrast's absolute size |
    | 30, 31 | Constants: how steep the median curve is, or 0 if its zero is unknown; and the kind of test |
    """
    rise = bands.pictures if bands.has_zero else _with_stand_in_zero(bands.pictures, sound)
    gain, relative = contrast(rise, sound)
    log_gain = np.log(np.hypot(gain.clip(min=0), 0.1))
    growth = standardised(np.diff(relative, axis=0), sound)
    rest = less_background(relative + log_gain, sound)
    surface = standardised(np.stack([rest[0], rest.mean(axis=0)]), sound)
    white = [whitened(ndimage.gaussian_filter(rest, (0, scale, scale), truncate=2.5), sound) for scale in SCALES]
    distances = [np.log(np.square(one).mean(axis=0) + 0.1) / 2 for one in white]
    size = np.log10(relative.std(axis=0) + FLOOR) + 2
    curve = np.abs(_median(rise, sound)) + 1e-30
    constants = bands.has_zero * (1 + np.log(curve.max() / curve.mean())), TRAITS[bands.kind].code
    squeezed = np.arcsinh(np.concatenate([growth, surface, white[1]]) / 2)
    pictures = [2 * log_gain, *squeezed, *distances, size, *(np.full_like(gain, value) for value in constants)]
    return np.array(pictures, np.float32).clip(-7, 7)
