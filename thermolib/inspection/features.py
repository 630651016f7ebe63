"""What the detector is shown: pictures of how each pixel differs from the sound ones, free of units and of the lamp.

Every step treats rows and columns alike, and both ends of each, so the features turn and mirror with the frame.
"""

import numpy as np
from scipy import ndimage

from thermolib.recording.bands import BANDS, Bands
from thermolib.recording.health import even_grid
from thermolib.recording.kinds import TRAITS

SCALES = (0.7, 1.5, 3.0)  # pixels of smoothing
SURROUNDINGS = 23  # pixels across the square over which the background is averaged, twice
FLOOR = 3e-4  # in relative contrast: no part is more uniform than this, however quiet the camera
SAMPLE = 3000  # sound pixels that are enough for a median
FEATURES = 5 * BANDS + 7


def _sample(pictures: np.ndarray, sound: np.ndarray) -> np.ndarray:
    """(k, y, x) -> (k, n): evenly chosen ones among the `sound` pixels."""
    chosen = sound & even_grid(sound.shape, max(1, round(np.sqrt(sound.sum() / SAMPLE))))
    return pictures.reshape(len(pictures), -1).take(np.flatnonzero(chosen if chosen.any() else sound), axis=1)


def _median(pictures: np.ndarray, sound: np.ndarray) -> np.ndarray:
    sample = np.sort(_sample(pictures, sound))
    return sample[:, sample.shape[1] // 2, None, None]


def scatter(centred: np.ndarray, sound: np.ndarray) -> np.ndarray:
    """(k, 1, 1): the robust standard deviation about zero of each of the pictures (k, y, x), and at least `FLOOR`."""
    return np.hypot(1.48 * _median(np.abs(centred), sound), FLOOR)


def smoothed(pictures: np.ndarray, scale: float) -> np.ndarray:
    """Each of the `pictures` (k, y, x), blurred over `scale` pixels."""
    return ndimage.gaussian_filter(pictures, (0, scale, scale), truncate=2.5)


def is_marked(first: np.ndarray) -> np.ndarray:
    """(y, x): darker than its surroundings in the `first` warm picture, as a mark or a fastener is."""
    return smoothed(first[None], 0.7)[0] < 0.85 * smoothed(first[None], 8)[0]


def rise_of(bands: Bands, sound: np.ndarray) -> np.ndarray:
    """(`BANDS`, y, x) float64. If the zero is unknown, or each frame was stretched to its own range, it is made up.

    The lamp's pattern is all that tells the size of the rise then. So each band is given a level in proportion to
    how uneven it is.
    """
    pictures = bands.pictures.astype(float)
    if bands.has_zero:
        return pictures
    centred = pictures - _median(pictures, sound)
    return centred + 25 * _median(np.abs(smoothed(centred, 1.5)), sound) + 0.01 * centred.std()


def contrast(rise: np.ndarray, sound: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Each pixel's gain g (y, x) and contrast c (k, y, x), where rise = g·m·(1 + c) and m (k,) is the median curve.

    Lamp, paint and emissivity change g alone, which is fitted by least squares. Where m or g is near zero, as
    before the heat arrives or beside the part, c is taken relative to a small positive number instead.
    """
    median = _median(rise, sound)
    level = np.hypot(median, 0.2 * np.median(np.abs(median))) + 1e-30
    rise, median = rise / level, median / level
    gain = (rise * median).sum(axis=0) / max(np.square(median).sum(), 1e-6)
    return gain, (rise - gain * median) / np.hypot(gain.clip(min=0), 0.1)


def _less_paraboloid(pictures: np.ndarray, sound: np.ndarray) -> np.ndarray:
    y, x = np.meshgrid(*(np.linspace(-1, 1, side) for side in sound.shape), indexing="ij")
    terms = np.array([np.ones_like(y), y, x, y * y, y * x, x * x])
    design = _sample(terms, sound)
    # The small ridge keeps it tame where there are no sound pixels to hold it.
    normal = design @ design.T + 1e-3 * design.shape[1] * np.eye(len(terms))
    return pictures - np.tensordot(np.linalg.solve(normal, design @ _sample(pictures, sound).T).T, terms, 1)


def _nearby(pictures: np.ndarray) -> np.ndarray:
    for _ in range(2):
        pictures = ndimage.uniform_filter(pictures, SURROUNDINGS, mode="constant", axes=(-2, -1))
    return pictures


def less_background(pictures: np.ndarray, sound: np.ndarray) -> np.ndarray:
    """`pictures` (k, y, x) less what the `sound` pixels show: over the frame, nearby, and in each row and column."""
    rest = _less_paraboloid(pictures - _median(pictures, sound), sound)
    limit = 4 * scatter(rest, sound)  # a flaw that is not yet known must not tint its surroundings
    rest -= _nearby(rest.clip(-limit, limit) * sound) / (_nearby(1.0 * sound) + 0.01)
    limit = 2 * scatter(rest, sound)
    tame = rest.clip(-limit, limit) * sound
    for axis in (-2, -1):
        rest -= tame.sum(axis=axis, keepdims=True) / (sound.sum(axis=axis, keepdims=True) + 8)
    return rest


def whitened(pictures: np.ndarray, sound: np.ndarray) -> np.ndarray:
    """C^(-1/2) r for each pixel's values r in `pictures` (k, y, x), where C is their covariance over sound pixels.

    Its length is the Mahalanobis distance, which discounts whatever sound material does anyway. C is estimated
    three times, each without the fifth of the pixels that lay farthest out by the estimate before.
    """
    sample = usual = _sample(pictures, sound)
    for _ in range(3):
        variances, axes = np.linalg.eigh(usual @ usual.T / usual.shape[1])
        whitening = axes / np.sqrt(variances.clip(min=0) + 1e-6 * variances[-1] + (FLOOR / 10) ** 2) @ axes.T
        distances = np.square(whitening @ sample).sum(axis=0)
        usual = sample[:, distances <= np.quantile(distances, 0.8) * (1 + 1e-6)]
    return np.tensordot(whitening, pictures, 1)


def features(bands: Bands, sound: np.ndarray) -> np.ndarray:
    """(`FEATURES`, y, x) float32, given the pixels (y, x) that are taken to be `sound`. Each lies within ±7.

    | Pictures | What they show |
    |---|---|
    | 0 | The gain |
    | 1-11 | How the contrast grows from each band to the next, in its own unit |
    | 12-22 | That growth, blurred and over its scatter |
    | 23-33 | The same against its surroundings |
    | 34, 35 | The first band and the mean of all, likewise: marks and reflections |
    | 36-59 | The whitened contrast, at the two larger `SCALES` |
    | 60-62 | Its Mahalanobis distance at all three |
    | 63 | The contrast's size |
    | 64-66 | Constants: the growth's scatter; how steep the median curve is, or 0 without a zero; the kind of test |
    """
    rise = rise_of(bands, sound)
    gain, relative = contrast(rise, sound)
    log_gain = np.log(np.hypot(gain.clip(min=0), 0.1))
    rest = less_background(relative + log_gain, sound)
    blurred = [smoothed(rest, scale) for scale in SCALES]
    local = np.concatenate([np.diff(blurred[0], axis=0), [rest[0], rest.mean(axis=0)]])
    noise = scatter(local, sound)
    white = [whitened(pictures, sound) for pictures in blurred]
    growth = np.diff(relative - _median(relative, sound), axis=0)
    wide = smoothed(growth, SCALES[1])
    distances = [np.log(np.einsum("kyx,kyx->yx", one, one) / len(one) + 0.1) / 2 for one in white]
    growth /= 0.01
    wide /= scatter(wide, sound)
    local /= noise
    size = np.log10(relative.std(axis=0) + FLOOR) + 2
    curve = np.abs(_median(rise, sound)) + 1e-30
    steepness = bands.has_zero * (1 + np.log(curve.max() / curve.mean()))
    constants = np.log10(np.median(noise)) + 2.5, steepness, TRAITS[bands.kind].code
    last = [*distances, size, *(np.full_like(gain, value) for value in constants)]
    stack = np.concatenate([[2 * log_gain], growth, wide, local, *white[1:], last], dtype=np.float32)
    squeezed = stack[1 : -len(last)]  # in place from here on, since a large frame's stack takes long to copy
    np.arcsinh(np.multiply(squeezed, 0.5, out=squeezed), out=squeezed)
    return stack.clip(-7, 7, out=stack)
