"""What is not called a defect but deserves a look, and the plain contrast by which some of it is found."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np
from scipy import ndimage

from thermolib.inspection.detector import Detection
from thermolib.inspection.features import contrast, is_marked, rise_of, scatter, smoothed
from thermolib.inspection.findings import Finding, list_findings
from thermolib.recording.bands import Bands

STRONG, OUTLINE = 10.0, 6.0  # at a region's peak and rim, in standard deviations of the sound material's contrast
LEAST_CONTRAST = 0.002  # stands for that deviation where the recording is quieter still
SMALLEST = 12  # pixels
MOST = 8  # items for each reason


class PlainContrast(NamedTuple):
    """Each (y, x), and found without the network."""

    gain: np.ndarray
    size: np.ndarray  # the largest contrast in any band
    strength: np.ndarray  # the same in standard deviations of the sound pixels
    is_cool: np.ndarray
    is_marked: np.ndarray

    @property
    def stands_out(self) -> np.ndarray:
        return self.strength > OUTLINE

    @property
    def is_heated(self) -> np.ndarray:
        """Where an area warmed and cooled roughly as the part did."""
        return ndimage.binary_opening((self.gain > 0.5) & (self.size < 0.5), np.ones((7, 7)))


def plain_contrast(bands: Bands, sound: np.ndarray) -> PlainContrast:
    """How far each pixel's curve departs in shape from that of the `sound` pixels (y, x)."""
    rise = rise_of(bands, sound)
    gain, relative = contrast(rise, sound)
    relative = smoothed(relative, 1.5)
    relative -= np.median(relative[:, sound], axis=1)[:, None, None]
    strength = np.abs(relative / np.hypot(scatter(relative, sound), LEAST_CONTRAST)).max(axis=0)
    change = relative - relative[:2].mean(axis=0)
    # The thin cover over a hole is warm at first and cool in the end, so the first clear change decides.
    first = np.argmax(np.abs(change) > np.abs(change).max(axis=0) / 3, axis=0, keepdims=True)
    is_cool = np.take_along_axis(change, first, 0)[0] < 0
    return PlainContrast(gain, np.abs(relative).max(axis=0), strength, is_cool, is_marked(rise[0]))


def for_review(
    detection: Detection, inspected: np.ndarray, listed: np.ndarray, plain: PlainContrast
) -> list[tuple[str, Finding]]:
    """Each item with its reason. None touches the `listed` pixels (y, x) or an item before it."""
    # Heat flows sideways at every edge and round every mark.
    inner = ndimage.minimum_filter(inspected & ~plain.is_marked, 15, mode="constant")
    candidates = {
        "near miss": list_findings(inspected * detection.log_odds, 0),
        "strong contrast": list_findings(inner * (plain.strength - OUTLINE), STRONG - OUTLINE),
        "heated, but left out": list_findings(plain.gain * (plain.is_heated & ~detection.part), 0),
    }
    items, taken = [], ndimage.maximum_filter(listed, 3)
    for reason, regions in candidates.items():
        new = [one for one in regions if not taken[one.pixels].any()]
        for region in [one for one in new if reason == "near miss" or len(one.inwards) >= SMALLEST][:MOST]:
            taken[region.pixels] = True
            items.append((reason, replace(region, score=float(detection.log_odds[region.pixels].max()))))
    return items
