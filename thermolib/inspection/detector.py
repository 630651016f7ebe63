"""The network that marks flaws and the part, and how it is applied to a frame of any size."""

from typing import NamedTuple

import numpy as np
import torch
from scipy import ndimage
from torch import nn
from torch.nn import functional

from thermolib.inspection.features import FEATURES, features
from thermolib.nn.training import in_batches
from thermolib.nn.unet import UNet
from thermolib.recording.bands import Bands, shrink

LARGEST = 160  # pixels along the side of a square of the frame's area; the training has no frame much larger
PASSES = 3
STEEPEST = 6.0
SUSPECT = -1.0  # log-odds above which a pixel is no longer taken as sound


def detector_network() -> UNet:
    """From the features to the log-odds that a pixel is flawed, and that it belongs to the part."""
    return UNet(FEATURES, outputs=2, levels=5, width=32, widest=64).start_at(torch.tensor([-2.5, 2.0]))


class Detection(NamedTuple):
    """Each (y, x)."""

    log_odds: np.ndarray  # that the pixel lies over a flaw
    part: np.ndarray


def sound_pixels(part: np.ndarray, suspect: np.ndarray) -> np.ndarray:
    """(y, x) bool: the `part` without its rim and without what is `suspect` or next to it, if that leaves enough."""
    sound = ~ndimage.maximum_filter(suspect | ~part, 5)
    return sound if sound.sum() >= 0.1 * part.sum() > 0 else part if part.any() else ~part


def _log_odds(network: nn.Module, bands: Bands, sound: np.ndarray, mirrored: bool) -> np.ndarray:
    """(2, y, x): the network's answer, averaged over the four mirror images if `mirrored`."""
    inputs = torch.from_numpy(features(bands, sound))[None]
    flips: list[tuple[int, ...]] = [(), (2,), (3,), (2, 3)] if mirrored else [()]
    return np.mean([np.flip(in_batches(network, inputs.flip(axes), 1), axes) for axes in flips], axis=(0, 1))


def _enlarged(pictures: np.ndarray, factor: int, shape: tuple[int, ...]) -> np.ndarray:
    large = functional.interpolate(torch.from_numpy(pictures)[None], scale_factor=float(factor), mode="bilinear")
    return large[0, :, : shape[0], : shape[1]].numpy()


def _with_soft_outlines(log_odds: np.ndarray) -> np.ndarray:
    """On unfamiliar recordings the network finds a flaw but is too sure of where it ends.

    So round each region above zero, the log-odds may fall no faster than `STEEPEST` over that region's own radius.
    """
    regions, count = ndimage.label(log_odds > 0, np.ones((3, 3)))
    if not count:
        return log_odds
    radii = ndimage.maximum(ndimage.distance_transform_edt(regions), regions, np.arange(1, count + 1))
    distance, nearest = ndimage.distance_transform_edt(regions == 0, return_indices=True)
    return np.maximum(log_odds, -STEEPEST * distance / radii[regions[*nearest] - 1], dtype=np.float32)


def detect(network: nn.Module, bands: Bands, part: np.ndarray | None = None) -> Detection:
    """Marks the flaws, and the `part` (y, x) too unless it is given.

    The first pass takes every pixel as sound, and each later one leaves out what the one before has found. A large
    frame is shrunk for those passes. It is then searched once more at each finer scale, for the smaller flaws.
    """
    shape = bands.pictures.shape[1:]
    factor = 2 ** max(0, int(np.ceil(np.log2(np.sqrt(np.prod(shape)) / LARGEST))))
    coarse = bands.binned(factor)
    given = shrink(np.ones(shape) if part is None else part, factor) > 0.5
    sound = sound_pixels(given, ~given)
    for number in range(PASSES):
        answer = _log_odds(network, coarse, sound, mirrored=number == PASSES - 1)
        sound = sound_pixels(answer[1] > 0 if part is None else given, answer[0] > SUSPECT)
    log_odds, in_part = _enlarged(answer, factor, shape)
    part = in_part > 0 if part is None else part
    while factor > 1:
        factor //= 2
        sound = shrink(sound_pixels(part, log_odds > SUSPECT), factor) > 0
        finer = _log_odds(network, bands.binned(factor), sound, mirrored=False)
        log_odds = np.maximum(log_odds, _enlarged(finer, factor, shape)[0])
    return Detection(np.where(part, _with_soft_outlines(log_odds), log_odds.min()), part)
