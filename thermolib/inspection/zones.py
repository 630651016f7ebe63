"""Which zone of a part is the sound one, and whether the recording bears out the thickness and the material."""

import numpy as np
from scipy import ndimage

from thermolib.inspection.depth import Sounding
from thermolib.inspection.review import PlainContrast
from thermolib.materials import MATERIALS
from thermolib.recording.preprocessing import History

SMALLEST_ZONE = 0.08  # of the part
LEAST_ZONE_CONTRAST = 0.05
WORST_MISFIT = 0.02  # of a curve that can still be that of a plain wall
MOST_STRAIN = 2.5  # standard deviations by which a layer may depart from the handbook
LARGEST_COOL = 0.125  # of the part: cool areas beyond that may as well be the sound material
SOLIDS = 3e-8, 2e-4  # m²/s: from below any plastic's diffusivity to above silver's


def _is_even(zone: np.ndarray, plain: PlainContrast) -> bool:
    """Whether it has one clear contrast, unlike a margin that loses heat through the edges."""
    usual, high = np.quantile(plain.size[zone], [0.5, 0.9])
    return bool(usual > max(0.75 * high, LEAST_ZONE_CONTRAST))


def zone_by_wall(history: History, majority: Sounding, plain: PlainContrast, thickness: float) -> np.ndarray | None:
    """(y, x): a zone whose wall has the `thickness` ℓ that it should, and more nearly so than the `majority`.

    Handbooks are rough. So if the majority is near enough too, only an evenly cool zone may take its place.
    """
    odd, is_plausible = (majority.inspected | plain.is_heated) & plain.stands_out, majority.bears_out(thickness)
    for zone in [odd & plain.is_cool] + [odd & ~plain.is_cool] * (not is_plausible):
        if zone.sum() < SMALLEST_ZONE * majority.inspected.sum() or (is_plausible and not _is_even(zone, plain)):
            continue
        sounding = Sounding(history, zone, [])
        ours, theirs = (abs(np.log(one.wall.thickness / thickness)) for one in (sounding, majority))
        is_better = ours < theirs or not is_plausible
        if is_better and sounding.wall.misfit < WORST_MISFIT and sounding.bears_out(thickness):
            return zone
    return None


def cool_zone(inspected: np.ndarray, plain: PlainContrast) -> np.ndarray | None:
    """(y, x): a large zone that is evenly cooler than the rest. Either it is thicker, or the rest is a flaw."""
    zone = inspected & plain.stands_out & plain.is_cool
    return zone if zone.sum() > SMALLEST_ZONE * inspected.sum() and _is_even(zone, plain) else None


def zone_by_rim(inspected: np.ndarray, plain: PlainContrast) -> np.ndarray | None:
    """(y, x): a `cool_zone` that surrounds the rest, which is then a flaw that traps heat."""
    zone = cool_zone(inspected, plain)
    rim = ndimage.minimum_filter(inspected, 3, mode="constant") & ~ndimage.minimum_filter(inspected, 7, mode="constant")
    return zone if zone is not None and zone[rim].sum() > 0.75 * rim.sum() else None


def contradiction_of_layers(sounding: Sounding) -> str | None:
    """How the sound material's curve is at odds with the layers that it was fitted with, if it is."""
    if sounding.wall.misfit < WORST_MISFIT and np.abs(sounding.wall.strains).max() < MOST_STRAIN:
        return None
    return (
        "the layers and the frame rate contradict the recording: no likely properties give the sound material's "
        "curve. Check each thickness, and the order, which starts at the filmed surface"
    )


def contradiction(sounding: Sounding, thickness_mm: float, diffusivity: float | None) -> str | None:
    """How the wall that the recording shows is at odds with the thickness and the diffusivity, if it is."""
    wall = sounding.wall
    measured = (thickness_mm / 1000 / wall.thickness) ** 2
    if not diffusivity:
        if wall.objection or SOLIDS[0] < measured < SOLIDS[1]:
            return None
        return (
            f"the thickness and the frame rate contradict the recording: they give a diffusivity of {measured:.2g} "
            "m²/s, which no solid has"
        )
    expected = thickness_mm / 1000 / np.sqrt(diffusivity)
    if sounding.bears_out(expected):
        return None
    opening = (
        "the thickness, the material and the frame rate contradict each other: heat should cross "
        f"{thickness_mm:g} mm in about {expected**2:.2g} s"
    )
    if wall.visible < wall.thickness:
        return f"{opening}, but no back wall shows in the {wall.duration:.2g} s that were filmed"
    alike = [name for name, material in MATERIALS.items() if 2 / 3 < material.diffusivity / measured < 3 / 2]
    material = f"a diffusivity of {measured:.2g} m²/s" + (f" as in {' or '.join(alike)}" if alike else "")
    return (
        f"{opening}, but takes {wall.thickness**2:.2g} s. That would fit {material}, a frame rate "
        f"{(wall.thickness / expected) ** 2:.2g} times this one, or a wall or a flaw under the whole part at "
        f"{thickness_mm * wall.thickness / expected:.2g} mm"
    )
