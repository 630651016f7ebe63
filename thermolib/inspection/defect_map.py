"""One picture of where a part differs from itself, made without labels.

Each pixel's cooling curve, less the sound background, is smoothed at a few scales and compared with the
spread of the sound pixels by the Mahalanobis distance. "Sound" is re-estimated as the picture sharpens.
"""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from scipy import ndimage, optimize
from skimage import filters, morphology, segmentation

from thermolib.enhance.classical import log_rise
from thermolib.enhance.method import Data, Method
from thermolib.inspection.background import Background, find_part
from thermolib.recording.preprocessing import Cooling, as_cooling

BANDS = 10
SCALES = (0.7, 1.5, 3.0)  # pixels; the last two grow with frames wider than 200
FLOOR = 3e-4  # in ln ΔT: no part is more uniform than this, however quiet the camera
WARM_ROUNDS, ROUNDS = 4, 3
# In standard deviations. A suspect region, out to its fringe, is kept from the background.
FRINGE, SUSPECT, CLEAR = 3.0, 6.0, 15.0
PROMINENCE = 0.35  # ln of the factor by which a peak must stand above the saddle to its neighbour


class Anomalies(NamedTuple):
    """How far each pixel lies from the sound ones. `part` and `sound` are (y, x) bool."""

    distances: np.ndarray  # (scales, y, x), in standard deviations of the sound pixels' own distance
    residual: np.ndarray  # (k, y, x), the images less their background
    part: np.ndarray
    sound: np.ndarray


def _calm_blinking_pixels(images: np.ndarray) -> None:
    """Real detectors have pixels that drift or blink alone. Heat spreads, so a defect never does. In place."""
    smooth = ndimage.median_filter(images, (1, 3, 3), mode="mirror")
    rough = np.square(images - smooth)
    rough = np.sum(rough / np.maximum(rough.mean(axis=(1, 2), keepdims=True), 1e-30), axis=0)
    neighbours = ndimage.maximum_filter(rough, footprint=np.arange(9).reshape(3, 3) != 4, mode="mirror")
    alone = rough > 3 * neighbours
    images[:, alone] = smooth[:, alone]


def bands(cooling: Cooling) -> np.ndarray:
    """The record averaged into `BANDS` images, and its logarithm taken if the zero of the rise is known.

    The logarithm turns uneven heating and emissivity into an offset.
    """
    means = np.stack([part.mean(axis=0) for part in np.array_split(cooling.rise, min(BANDS, len(cooling.rise)))])
    if not cooling.heating.cold:  # no cold frames took out each pixel's own offset
        still = means.mean(axis=0)
        means -= still - ndimage.median_filter(still, 3, mode="mirror")
    _calm_blinking_pixels(means)
    return log_rise(means.reshape(len(means), -1)).reshape(means.shape) if cooling.has_baseline else means


def _smoothed(images: np.ndarray, part: np.ndarray, scale: float) -> np.ndarray:
    """Pixels outside the part count as zero, which keeps edges and corners from being noisier than the rest."""
    return ndimage.gaussian_filter(images * part, (0, scale, scale), mode="constant", truncate=3)


def _distance(
    images: np.ndarray, sound: np.ndarray, floor: float, dimness: np.ndarray, inflation: np.ndarray
) -> np.ndarray:
    """The Mahalanobis distance from the sound pixels, in standard deviations above its usual value.

    Its square is divided by the variance `inflation` that the background's fit causes, and by the trend with
    `dimness`: dim parts are noisier in the logarithm.
    """
    sample = images[:, sound].astype(np.float64)
    spreads, axes = np.linalg.eigh(sample @ sample.T / sample.shape[1])
    spreads = np.maximum(spreads, 1e-8 * spreads[-1]) + floor**2 + np.finfo(np.float32).tiny
    squares = np.square(np.tensordot((axes / np.sqrt(spreads)).T.astype(np.float32), images, 1)).sum(axis=0)
    (flat, rising), _ = optimize.nnls(np.c_[np.ones(sound.sum()), dimness[sound]], squares[sound] + 1e-9)
    trend = flat + rising * dimness
    distance = np.sqrt(squares / trend * trend[sound].mean() / inflation * np.median(inflation[sound]))
    low, middle, high = np.percentile(distance[sound], [16, 50, 84])
    return (distance - middle) / max((high - low) / 2, 0.7)  # 0.7 is the spread of a χ variable


def find_anomalies(
    images: np.ndarray,
    warm: bool = False,
    logarithmic: bool = False,
    part: np.ndarray | None = None,
    dead: np.ndarray | None = None,
) -> Anomalies:
    """The spatial step, for any method's `images` (k, y, x), within the `part` and ignoring `dead` pixels.

    `warm` says that higher values are warmer, and `logarithmic` that they are ln ΔT.
    """
    part = np.ones(images.shape[1:], bool) if part is None else part
    background, live = Background(part), part if dead is None or dead[part].all() else part & ~dead
    sound = live
    zoom = max(1, max(part.shape) / 200)
    widest = max(SCALES[0], np.sqrt(part.sum()) / 28)  # beyond it too few independent patches set the spread
    scales = (SCALES[0], *(min(scale * zoom, widest) for scale in SCALES[1:]))
    for _ in range(WARM_ROUNDS):
        # Defects would hide each other in the spread and bend the background. Most trap heat, so to
        # begin with a fixed share of the part is set aside: the warmest, or the oddest if sign means nothing.
        residual = _smoothed(images - background.fit(images, sound)[0], live, scales[1])
        warmth = residual / (residual[:, sound].std(axis=1)[:, None, None] + np.finfo(np.float32).tiny)
        warmth = (warmth if warm else np.abs(warmth)).max(axis=0)
        sound = live & (warmth <= np.percentile(warmth[live], 65))
    distances = np.empty((len(scales), *part.shape))
    for _ in range(ROUNDS):
        smooth, leverage = background.fit(images, sound)
        residual, level = (images - smooth).astype(np.float32), smooth.mean(axis=0) * logarithmic
        dimness = np.exp(-2 * np.clip(level - np.median(level[live]), -3, 3))
        for distance, scale in zip(distances, scales, strict=True):
            inflation = 1 + 4 * np.pi * scale**2 * leverage  # smoothing averages away noise, but not the fit's error
            distance[:] = _distance(_smoothed(residual, live, scale), sound, FLOOR * logarithmic, dimness, inflation)
        significance = distances.max(axis=0)
        suspect = filters.apply_hysteresis_threshold(significance, FRINGE, SUSPECT)
        sound = live & (~suspect | (significance <= np.percentile(significance[live], 40)))
    return Anomalies(distances * part, residual, part, sound)


def anomalies_of(cooling: Cooling) -> Anomalies:
    """`find_anomalies` in a recording's own time bands, within the part that is found in them."""
    images, part = bands(cooling), None
    if cooling.has_baseline:
        part = find_part(images)
    elif cooling.heating.kind != "none":  # how much a pixel cools stands in for how much it was warmed
        drop = images[:1] - images[-1]
        part = find_part(np.log(np.maximum(drop, 0.02 * np.abs(drop).mean() + 1e-30)))
    return find_anomalies(images, True, cooling.has_baseline, part, cooling.dead)


def basins(significance: np.ndarray) -> np.ndarray:
    """Labels (y, x) that give each pixel to the peak it lies under. A bump on a slope is no peak."""
    height = np.log(significance.clip(min=0) + CLEAR / 2)
    tops = morphology.reconstruction(height - PROMINENCE, height)
    markers, _ = ndimage.label(morphology.local_maxima(tops), np.ones((3, 3)))
    return np.maximum(segmentation.watershed(-height, markers), 1)


class Peaks(NamedTuple):
    """Each (y, x)."""

    defect_map: np.ndarray
    share: np.ndarray  # a pixel's height over its peak's
    score: np.ndarray  # its peak's height, in standard deviations


def sharpen(anomalies: Anomalies) -> Peaks:
    """Fades the halo that heat draws round a defect, so that a strong one does not outshine a weak one.

    Each peak is drawn at the finest scale at which it is clear. Below half its height, which is the usual
    rule for a defect's size, it is dimmed with the square of its share. The values are then compressed.
    """
    labels = basins(anomalies.distances.max(axis=0))
    index = np.arange(labels.max() + 1)
    tops = np.stack([ndimage.maximum(distance, labels, index) for distance in anomalies.distances])
    scale = np.minimum(tops, CLEAR).argmax(axis=0)
    height = np.take_along_axis(anomalies.distances, scale[labels][None], 0)[0]
    share = height / np.maximum(tops[scale, index], SUSPECT)[labels]
    picture = np.arcsinh(height / SUSPECT) * (0.02 + np.clip(2 * share, 0, 1) ** 2)
    return Peaks(picture.astype(np.float32), share, tops.max(axis=0)[labels])


@dataclass
class DefectMap(Method):
    """The map as a method with a single image, in which higher is more suspect.

    >>> from thermolib.simulation.panels import Panel
    >>> DefectMap().fit_transform(Panel("PVC", pixels=32).specimen().recording).shape
    (1, 32, 32)
    """

    name = "Defect map"

    def transform(self, cooling: Data) -> np.ndarray:
        return sharpen(anomalies_of(as_cooling(cooling))).defect_map[None]
