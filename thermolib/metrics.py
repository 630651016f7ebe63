"""Contrast, SNR, AUC and IoU, under one convention for every method.

`labels` (y, x) numbers the defects from 1, with 0 for sound material and -1 for pixels to ignore.

- The sound region is all sound material more than `MARGIN` pixels from a defect.
- Contrast (paper A, Eq. 14) is taken after scaling the image to [0, 1] and flipping it, for each
  defect on its own, so that the defect is the brighter. Without this it would depend on offset and sign.
- SNR (Eq. 15) is in dB: `20 log10(|defect mean - sound mean| / sound standard deviation)`.
- Both can be raised at will by a monotone map of the grey values, such as cubing them. AUC cannot.
"""

from typing import NamedTuple

import numpy as np
from scipy import ndimage

from thermolib.spread import QUARTILE, robust_deviation

MARGIN = 3
RING = 4
SNR_FLOOR_DB = -20.0  # one defect that happens to equal its background must not sink a mean of dB


class Scores(NamedTuple):
    """Each of shape (images, defects)."""

    contrast: np.ndarray
    snr_db: np.ndarray


def sound_region(labels: np.ndarray) -> np.ndarray:
    """(y, x) bool: the sound pixels that are more than `MARGIN` pixels from every defect."""
    return (ndimage.distance_transform_edt(labels <= 0) > MARGIN) & (labels == 0)


def score(images: np.ndarray, labels: np.ndarray, local: bool = False) -> Scores:
    """Scores of `images` (k, y, x). With `local`, a defect's sound region is the nearest `RING` pixels of it.

    >>> import numpy as np
    >>> from thermolib.metrics import score
    >>> labels = np.pad(np.ones((4, 4), int), 18)
    >>> image = 10 * labels + np.random.default_rng(0).normal(size=labels.shape)
    >>> score(image[None], labels).snr_db.round()
    array([[20.]])
    """
    images = images.astype(np.float64)
    images -= images.min(axis=(1, 2), keepdims=True)
    images /= np.maximum(images.max(axis=(1, 2), keepdims=True), np.finfo(float).tiny)
    sound = sound_region(labels)
    background = images[:, sound]
    contrast, ratio = [], []
    for number in range(1, labels.max() + 1):
        if local:
            distance = ndimage.distance_transform_edt(labels != number)
            background = images[:, sound & (distance <= int(distance[sound].min()) + RING)]
        inside, outside = images[:, labels == number].mean(axis=1), background.mean(axis=1)
        gap = np.abs(inside - outside)
        total = np.where(inside >= outside, inside + outside, 2 - inside - outside)
        contrast.append(gap / np.maximum(total, 1e-12))
        ratio.append(gap / np.maximum(background.std(axis=1), 1e-12))
    snr_db = 20 * np.log10(np.maximum(ratio, 10 ** (SNR_FLOOR_DB / 20)))
    return Scores(np.transpose(contrast), snr_db.T)


def pick_with_truth(images: np.ndarray, labels: np.ndarray) -> int:
    """The image with the highest mean SNR over the defects. This is an oracle: it reads the answer."""
    return int(score(images, labels).snr_db.mean(axis=1).argmax())


def spottiness(images: np.ndarray) -> np.ndarray:
    """(k,): how much each image looks like a few spots on a flat ground.

    That is how far its tails (1st and 99th percentiles) reach, in median absolute deviations, after a 3×3
    median has removed lone pixels.
    """
    flat = ndimage.median_filter(images, size=(1, 3, 3)).reshape(len(images), -1)
    low, middle, high = np.percentile(flat, [1, 50, 99], axis=1)
    spread = QUARTILE * np.array([robust_deviation(image) for image in images])
    return np.divide(np.maximum(high - middle, middle - low), spread, out=np.zeros(len(images)), where=spread > 0)


def pick_without_truth(images: np.ndarray) -> int:
    """The image with the highest `spottiness`, which is a choice that an inspector could make."""
    return int(spottiness(images).argmax())


def auc(image: np.ndarray, labels: np.ndarray) -> float:
    """The chance that a defect pixel is brighter than a sound one: 0.5 is blind, 1 is perfect.

    >>> import numpy as np
    >>> from thermolib.metrics import auc
    >>> auc(np.array([[3.0, 1, 2, 4, 0]]), labels=np.array([[1, 0, 0, 0, 0]]))
    0.75
    """
    defect, sound = np.sort(image[labels > 0]), np.sort(image[labels == 0])
    darker, no_brighter = np.searchsorted(sound, defect, "left"), np.searchsorted(sound, defect, "right")
    return float((darker + no_brighter).mean() / (2 * sound.size))


def unsigned_auc(image: np.ndarray, labels: np.ndarray) -> float:
    """`auc` of a component, whose sign means nothing."""
    return 0.5 + abs(auc(image, labels) - 0.5)


def defect_auc(images: np.ndarray, labels: np.ndarray) -> np.ndarray:
    """(images, defects): each defect's `unsigned_auc` against the sound region that contrast and SNR use."""
    sound = np.where(sound_region(labels), 0, -1)
    alone = [np.where(labels == number, 1, sound) for number in range(1, labels.max() + 1)]
    return np.array([[unsigned_auc(image, one) for one in alone] for image in images])


def upright(image: np.ndarray, labels: np.ndarray) -> np.ndarray:
    """`image` or its negative, whichever has the brighter defects."""
    return image if auc(image, labels) >= 0.5 else -image


def iou(predicted: np.ndarray, truth: np.ndarray) -> float:
    """`|P ∩ G| / |P ∪ G|` of two boolean arrays (Eq. 16); NaN when both are empty.

    >>> import numpy as np
    >>> from thermolib.metrics import iou
    >>> iou(np.array([True, True, False]), np.array([True, False, False]))
    0.5
    """
    union = np.count_nonzero(predicted | truth)
    return float(np.count_nonzero(predicted & truth) / union) if union else float("nan")
