"""What a procedure asks of a finding, measured on the plain contrast and without the network."""

from typing import NamedTuple

import numpy as np
import pandas as pd
from scipy import ndimage

from thermolib.inspection.features import is_marked, rise_of, scatter, smoothed
from thermolib.inspection.findings import Finding, extent
from thermolib.recording.bands import Bands

NEAREST, FARTHEST = 3, 12  # pixels from a finding, between which its sound surroundings lie
LEAST_PEAK = 4  # times the scatter, or else the noise alone would reach half of it


class Measure(NamedTuple):
    """The sides in pixels of the area above half of the peak contrast, the SNR in dB, and its sign in words."""

    length: float = np.nan
    width: float = np.nan
    snr_db: float = np.nan
    polarity: str = "unclear"


def _first_warm(curves: np.ndarray) -> int:
    """The first band of the `curves` (bands, pixels) that the heat has reached. In transmission that takes a while."""
    usual = curves.mean(axis=1)
    return int(np.argmax(usual > 0.2 * np.median(usual)))


def _contrasts(rise: np.ndarray, around: np.ndarray) -> np.ndarray:
    """(earlier bands, bands, y, x): each band against every second one before it, over its scatter `around`."""
    usual = np.median(rise[:, around], axis=1)[:, None, None]
    first = _first_warm(rise[:, around])
    contrasts = np.zeros((len(rise[first::2]), *rise.shape), np.float32)
    for contrast, earlier in zip(contrasts, range(first, len(rise), 2), strict=True):
        if earlier + 1 < len(rise):
            later = rise[earlier + 1 :] / np.maximum(rise[earlier] / (usual[earlier] + 1e-30), 0.1)
            later = (later - np.median(later[:, around], axis=1)[:, None, None]) / (np.abs(usual).mean() + 1e-30)
            contrast[earlier + 1 :] = later / scatter(later, around)
    return contrasts


def _polarity(bands: np.ndarray, inside: np.ndarray, around: np.ndarray) -> str:
    """From the first band and the two (3, y, x) between which the contrast changes most clearly.

    A contrast that fades is as clear as one that grows, so the larger of the two counts. It must have the same sign
    as it stands and against the first band, since an uneven lamp sways the one and uneven paint the other.
    """
    first, *pair = np.median(bands[:, inside], axis=1) / (np.median(bands[:, around], axis=1) + 1e-30)
    signs = {max(np.subtract(pair, level), key=abs) > 0 for level in (1, first)}
    return "unclear" if len(signs) > 1 else "warmer" if signs.pop() else "cooler"


def _in_decibels(ratio: float) -> float:
    return float(20 * np.log10(abs(ratio) + 1e-6))


def measure(finding: Finding, rise: np.ndarray, sound: np.ndarray, marked: np.ndarray) -> Measure:
    """From the `rise` (bands, y, x) near the `finding`, beside the `sound` pixels (y, x) that surround it.

    The contrast is a band's rise over that of the surroundings, divided by the same in an earlier band, less 1. That
    takes out the lamp and the paint. The earlier band is the one that shows the finding most clearly. The SNR is the
    mean contrast within the half-contrast outline over the scatter of the surroundings, in the band where that is
    highest. The size is taken as soon as the finding is half as clear as that, since heat spreads.
    """
    margin = FARTHEST + int(finding.inwards.max())
    box = tuple(slice(max(0, axis.min() - margin), axis.max() + margin + 1) for axis in finding.pixels)
    inside = np.zeros(sound.shape, bool)
    inside[finding.pixels] = True
    rise, inside = rise[:, *box], inside[box]
    outwards = ndimage.distance_transform_edt(~inside)
    around = sound[box] & (outwards > NEAREST) & (outwards <= margin)
    if around.sum() < 10:
        around = ~inside if not inside.all() else inside

    contrasts = _contrasts(rise, around)
    clarity = np.median(contrasts[..., inside], axis=-1)
    earlier = np.abs(clarity).argmax(axis=0)
    clarity = clarity[earlier, np.arange(len(rise))]
    best = int(np.abs(clarity).argmax())
    band = int(np.argmax(np.abs(clarity) >= np.abs(clarity[best]) / 2))

    early, clearest = (np.sign(clarity[one]) * contrasts[earlier[one], one] for one in (band, best))
    picture = smoothed(early[None], 0.7)[0]
    peak = np.quantile(picture[inside], 0.95)
    areas, _ = ndimage.label((picture >= peak / 2) & (outwards <= margin / 2) & ~marked[box])
    is_above_half = np.isin(areas, areas[inside]) & (areas > 0)
    if peak < LEAST_PEAK * scatter(picture[None], around).item():
        return Measure(snr_db=_in_decibels(clearest[inside].mean()))
    snr_db = _in_decibels(clearest[is_above_half].mean())
    polarity = _polarity(rise[[_first_warm(rise[:, around]), earlier[best], best]], is_above_half, around)
    return Measure(*extent(np.nonzero(is_above_half)), snr_db, polarity)


def marks(bands: Bands, sound: np.ndarray) -> np.ndarray:
    """(y, x) bool: fasteners and marks, which have no earlier band to be set against."""
    rise = rise_of(bands, sound)
    return is_marked(rise[_first_warm(rise[:, sound])])


def as_table(
    findings: list[Finding],
    rise: np.ndarray,
    sound: np.ndarray,
    marked: np.ndarray,
    binning: int,
    pixel_mm: float | None,
) -> pd.DataFrame:
    """A row for each finding, numbered from 1, in the pixels of the file and in millimetres if those are known."""
    buried = [one.without(marked) for one in findings]
    measures = [measure(one, rise, sound, marked) if one else Measure() for one in buried]
    rows = pd.DataFrame(measures, 1 + np.arange(len(findings)), Measure._fields)
    sizes = binning * rows[["length", "width"]].astype(float).add_prefix("half_contrast_")
    in_mm = [(sizes * pixel_mm).round(2).add_suffix("_mm")] if pixel_mm else []
    table = pd.concat([*in_mm, sizes.round(1).add_suffix("_px")], axis=1)
    return table.assign(snr_db=rows.snr_db.astype(float).round(1), polarity=rows.polarity)
