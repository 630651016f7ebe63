"""How the network is applied to a frame of any size, and how it finds the sound pixels that it compares with."""

import math
from typing import NamedTuple

import numpy as np
import torch
from scipy import ndimage
from scipy.spatial import distance
from torch import nn
from torch.nn import functional

from thermolib.inspection.features import contrast, features, rise_of, smoothed
from thermolib.inspection.network import resized
from thermolib.nn.training import in_batches
from thermolib.recording.bands import Bands
from thermolib.recording.health import even_grid

# A frame's size is the side of a square of its area, in pixels.
SMALLEST = 45  # size to which a frame is shrunk, in search of wide flaws
LARGEST = 160  # size at which the part and its sound pixels are sought
# Log-odds above which a pixel is no longer taken as sound, after each pass. The first doubts freely, since a wide and
# faint flaw hides in the background for as long as it counts as sound.
SUSPECT = (-2.5, -1.0)


class Detection(NamedTuple):
    """Each (y, x)."""

    log_odds: np.ndarray  # that the pixel lies over a flaw
    part: np.ndarray
    sound: np.ndarray  # what it was compared with


def sound_pixels(part: np.ndarray, suspect: np.ndarray) -> np.ndarray:
    """(y, x) bool: the `part` without its rim and without what is `suspect` or next to it, if that leaves enough."""
    sound = ~ndimage.maximum_filter(suspect | ~part, 5)
    return sound if sound.sum() >= 0.03 * part.sum() > 0 else part if part.any() else ~part


def commonest_zone(bands: Bands, sound: np.ndarray) -> np.ndarray:
    """(y, x): those of the `sound` pixels that share the commonest wall. Ribs and steps are sound too, but have others.

    It is centred on the curve that has the nearest three tenths of all curves closest about it.
    """
    curves = np.moveaxis(smoothed(contrast(rise_of(bands, sound), sound)[1], 1.5), 0, -1)
    chosen = sound & even_grid(sound.shape, math.ceil(math.sqrt(sound.sum() / 600)))
    sample = curves[chosen if chosen.any() else sound]
    radii = np.quantile(distance.cdist(sample, sample), 0.3, axis=1)
    return sound & (np.linalg.norm(curves - sample[radii.argmin()], axis=-1) <= 3 * radii.min())


def _shrunk(pictures: np.ndarray, factor: float) -> np.ndarray:
    height, width = (math.ceil(side / factor) for side in pictures.shape[1:])
    return functional.adaptive_avg_pool2d(torch.tensor(pictures, dtype=torch.float64), (height, width)).numpy()


def _answers(network: nn.Module, bands: Bands, sound: np.ndarray, factor: float) -> np.ndarray:
    """(2, y, x): the log-odds of a flaw and of the part, from the frame shrunk by that `factor`."""
    (share,) = _shrunk(sound[None], factor)
    inputs = features(bands._replace(pictures=_shrunk(bands.pictures, factor)), share > 0.7 * share.max())
    return in_batches(lambda batch: resized(network(batch), sound.shape), torch.from_numpy(inputs)[None], 1)[0]


def _factors(shape: tuple[int, ...]) -> list[float]:
    """Two or more by which a frame is shrunk, each √2 times the one before. A small frame is enlarged instead."""
    last = max(math.floor(2 * math.log2(math.sqrt(math.prod(shape)) / SMALLEST)), -1)
    return [2 ** (power / 2) for power in range(min(0, last - 1), last + 1)]


def flaw_log_odds(network: nn.Module, bands: Bands, sound: np.ndarray, shrinking: float = 0) -> np.ndarray:
    """(y, x): the answer for the frame at its full size and at smaller ones, as the highest mean of two sizes in a row.

    The network sees only a short way, so a wide and faint flaw shows best in a shrunk frame. A flaw shows at two sizes,
    and clutter more often at one. Factors below `shrinking` are left out, but for the last two.
    """
    factors = _factors(sound.shape)
    factors = [factor for factor in factors[:-2] if factor >= shrinking] + factors[-2:]
    answers = np.array([_answers(network, bands, sound, factor)[0] for factor in factors])
    return (answers[:-1] + answers[1:]).max(axis=0) / 2


def detect(
    network: nn.Module, bands: Bands, part: np.ndarray | None = None, reference: np.ndarray | None = None
) -> Detection:
    """Marks the flaws, and the `part` (y, x) too unless it is given.

    The first pass takes every pixel as sound, or those of the `reference` (y, x). Each later one leaves out what the
    one before has found.
    """
    everywhere = np.ones(bands.pictures.shape[1:], bool)
    factor = next(one for one in _factors(everywhere.shape) if math.sqrt(everywhere.size) / one <= LARGEST)
    found = everywhere if part is None else part
    doubted = ~everywhere if reference is None else ~reference
    sound = sound_pixels(found, doubted)
    for suspect in SUSPECT:
        log_odds, in_part = _answers(network, bands, sound, factor)
        if part is None:
            found = (in_part > 0) | (log_odds > 0)
        sound = sound_pixels(found, doubted | (log_odds > suspect))
    return Detection(flaw_log_odds(network, bands, sound), found, sound)
