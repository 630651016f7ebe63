"""What a test would have shown: at each of a few depths, the narrowest air gap that is found nine times in ten."""

from collections import Counter
from typing import NamedTuple

import numpy as np
import pandas as pd
from scipy import ndimage
from torch import nn

from thermolib.inspection import findings
from thermolib.inspection.detector import flaw_log_odds, sound_pixels
from thermolib.inspection.planting import Gap, Planter, Plate
from thermolib.inspection.wall import Wall
from thermolib.materials import AIR, MATERIALS, Material
from thermolib.progress import progress
from thermolib.recording.preprocessing import History

DEPTHS = np.array([0.15, 0.3, 0.5, 0.65, 0.8])  # as shares of the wall, or of what the record is long enough to show
TRIALS, MOST_MISSES = 10, 1
HALVINGS = 4  # of the range of widths
NARROWEST, WIDEST = 1.7, 0.45  # pixels, and a share of the side of a square of the part's area
AMPLE = 24  # pixels across a gap, beyond which a finer frame shows it no better
ROUGHEST = 0.7  # relative error of a measured diffusivity that still gives a scale
AIR_GAP = 50e-6  # m
# Without a scale, the part is taken to be like a common laminate under a common camera.
USUAL_SPREAD, USUAL_RESISTANCE = 6.0, 0.6  # √α·ℓ of the wall in pixels; the gap's resistance over the wall's


class Scale(NamedTuple):
    """What turns pixels and times into millimetres, as far as it is known. `binning` gives the file's pixels."""

    pixel_mm: float | None
    diffusivity: float | None
    binning: int = 1
    material: Material | None = None  # of the top layer


def plate_of(wall: Wall, scale: Scale, is_from_behind: bool) -> Plate:
    """If the material is not known, its capacity and anisotropy are the handbook's with the nearest diffusivity."""
    spread, resistance = USUAL_SPREAD / wall.visible, USUAL_RESISTANCE * wall.visible
    if alpha := scale.diffusivity:
        nearest = min(MATERIALS.values(), key=lambda known: abs(np.log(known.diffusivity / alpha)))
        material = scale.material or nearest
        resistance = AIR_GAP / AIR.k_through * material.capacity * np.sqrt(alpha)
        if scale.pixel_mm:
            spread = np.sqrt(alpha * material.k_lateral / material.k_through) / (scale.pixel_mm * scale.binning / 1000)
    return Plate(wall, spread, resistance, is_from_behind)


def depths_in(wall: Wall) -> np.ndarray:
    """The depths ℓ at which gaps are planted: the `DEPTHS`, and each bond between two layers."""
    return np.union1d(DEPTHS * wall.visible, [depth for depth in wall.layering.interfaces if depth < wall.visible])


def _layout(
    gaps: list[Gap], inwards: np.ndarray, spread: float, rng: np.random.Generator
) -> tuple[dict[tuple[int, int], Gap], np.ndarray]:
    """As many of the `gaps` as fit, at random places and well apart, and the pixels that they cover.

    `inwards` (y, x) is each pixel's distance from the nearest one that is not sound.
    """
    layout, room, covered = {}, inwards, np.zeros(inwards.shape, bool)
    y, x = np.ogrid[*map(slice, inwards.shape)]
    for gap in sorted(gaps, key=lambda gap: -gap.width):
        if len(places := np.flatnonzero(room > gap.width / 2)):
            place = divmod(int(rng.choice(places)), inwards.shape[1])
            layout[place], outwards = gap, np.sqrt((y - place[0]) ** 2 + (x - place[1]) ** 2) - gap.width / 2
            covered |= outwards < 0
            room = np.minimum(room, outwards - 8 - gap.width / 4 - spread * gap.depth)
    return layout, covered


def _are_found(
    network: nn.Module, planter: Planter, sound: np.ndarray, gaps: list[Gap], rng: np.random.Generator
) -> list[bool]:
    """Whether each of the `gaps` is found in nearly all of its `TRIALS`, which stop once the answer is clear."""
    inwards = ndimage.distance_transform_edt(np.pad(sound, 1))[1:-1, 1:-1]
    hits, misses, enough = Counter[Gap](), Counter[Gap](), TRIALS - MOST_MISSES
    unsettled = [gap for gap in gaps if gap.width / 2 < inwards.max()]
    while unsettled:
        trials = [gap for gap in unsettled for _ in range(TRIALS - hits[gap] - misses[gap])]
        layout, covered = _layout(trials, inwards, planter.plate.spread, rng)
        others = sound & sound_pixels(np.ones_like(sound), covered)
        # To leave out the finer scales saves most of the time, and can only make the statement more cautious.
        shrinking = min(gap.width for gap in layout.values()) / AMPLE
        log_odds = flaw_log_odds(network, planter.planted(layout), others if others.any() else sound, shrinking)
        for (y, x), gap in layout.items():
            half = max(1, int(gap.width / 3))
            middle = log_odds[max(0, y - half) : y + half + 1, max(0, x - half) : x + half + 1]
            (hits if middle.max() >= findings.THRESHOLD else misses)[gap] += 1
        unsettled = [gap for gap in unsettled if hits[gap] < enough and misses[gap] <= MOST_MISSES]
    return [hits[gap] >= enough for gap in gaps]


def narrowest_gaps(network: nn.Module, planter: Planter, sound: np.ndarray, depths: np.ndarray) -> np.ndarray:
    """For each of the `depths`, the width in pixels that is found at nearly all of the `TRIALS` places, or inf."""
    rng = np.random.default_rng(0)
    missed, found = np.full((2, len(depths)), [[NARROWEST], [widest := WIDEST * np.sqrt(sound.sum())]])
    for _ in progress(range(HALVINGS), "planting gaps"):
        widths = np.sqrt(missed * found)
        is_found = _are_found(network, planter, sound, list(map(Gap, depths, widths)), rng)
        missed, found = np.where(is_found, missed, widths), np.where(is_found, widths, found)
    return np.where(found < widest, found, np.inf)


def two_digits(value: float) -> float:
    """Rounded to two significant digits, which is all that a trial of a few flaws can vouch for."""
    return float(f"{value:.2g}")


def as_table(
    history: History, scale: Scale, depths: np.ndarray, delays: np.ndarray, widths: np.ndarray
) -> pd.DataFrame:
    """The `depths` and `widths` in mm, or NaN without a scale; and as `delays` and in the file's pixels."""
    table = {"depth_mm": 1000 * depths * np.sqrt(scale.diffusivity or np.nan)}
    table["width_mm"] = widths * scale.binning * (scale.pixel_mm or np.nan)
    table["delay_frames" if history.recording.times is None else "delay_s"] = delays
    table["width_px"] = widths * scale.binning
    return pd.DataFrame({name: np.array([two_digits(value) for value in values]) for name, values in table.items()})


def in_words(table: pd.DataFrame) -> str:
    """One sentence that holds for every depth that it names. Some width in the `table` must be finite."""
    shows = np.isfinite(table.width_px)
    rows = table[shows & ((~shows).cumsum() == (~shows).cumsum()[shows].iloc[0])]
    width = f"{rows.width_mm.max():g} mm" if rows.width_mm.notna().all() else f"{rows.width_px.max():g} pixels"
    if rows.depth_mm.notna().all():
        first = "" if shows.iloc[0] else f"from {rows.depth_mm.iloc[0]:g} mm "
        return f"An air gap {width} wide would have shown {first}down to {rows.depth_mm.iloc[-1]:g} mm."
    ((name, delays),) = rows.filter(like="delay_").items()
    first = "up" if shows.iloc[0] else f"from {delays.iloc[0]:g}"
    last = f"{delays.iloc[-1]:g} {str(name).removeprefix('delay_')}"
    return f"An air gap {width} wide would have shown at depths that heat takes {first} to {last} to reach."
