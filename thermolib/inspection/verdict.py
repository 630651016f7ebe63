"""Whether a test supports a verdict, and what that verdict is."""

from functools import cached_property

import numpy as np
import pandas as pd
from scipy import ndimage

from thermolib.inspection import sensitivity
from thermolib.inspection.analysis import Analysis
from thermolib.inspection.departures import drawn_thickness
from thermolib.inspection.planting import Planter
from thermolib.inspection.plate_model import UNIFORM, Lamp, Layering
from thermolib.inspection.wall import Wall
from thermolib.recording.bands import Bands
from thermolib.recording.preprocessing import History
from thermolib.spread import robust_deviation

LARGEST_DRIFT = 150  # times a pixel's noise, or about 4 K
EVEN = 0.01  # no lamp is more even than this over the frame
CLOSE_FIT, FEWEST_TICKS = 0.01, 30  # the wall's misfit, and the frames that heat must take to cross it


def _is_slight_and_even(history: History, bands: Bands, part: np.ndarray) -> bool:
    """Of the change from the coolest to the warmest of the `bands`, on the `part` (y, x)."""
    pictures = np.r_[bands.pictures, np.zeros_like(bands.pictures[: int(bands.has_zero)])]
    order = np.median(pictures[:, part], axis=1).argsort()
    change = pictures[order[-1]] - pictures[order[0]]
    before, last = history.rise(list(history.frames[-2:, None]))
    level, noise = np.median(change[part]), robust_deviation((last - before)[part]) / 2**0.5
    unevenness = ndimage.gaussian_filter(change, 4)[part].std()
    return bool(level < LARGEST_DRIFT * noise and unevenness < EVEN * level + noise / 4)


class Verdict(Analysis):
    """An analysis, with what it could have shown. That is worked out when it is first asked for."""

    @cached_property
    def was_heated(self) -> bool:
        """A camera's drift can mimic a mean curve, but it is slight and moves every pixel alike.

        So heating that is slight and even must also follow the flow of heat through a wall, from its very start.
        """
        history = self.history
        if not self._traits.is_recognised:
            return False
        if self._traits.is_periodic or not self.inspected.any():
            return True
        if not _is_slight_and_even(history, self.bands, self.inspected):
            return True
        wall, tick = self.sounding.wall, np.median(np.diff(history.recording.clock))
        return bool(history.excitation.cold and wall.misfit < CLOSE_FIT and wall.thickness**2 > FEWEST_TICKS * tick)

    @property
    def test(self) -> str:
        """The kind of test: flash, pulse, step, lock-in, transmission, missed (cooling only) or none."""
        return self.history.excitation.kind if self.was_heated else "none"

    @property
    def _objection_to_planting(self) -> str | None:
        if self.history.health.stretched:
            return "each frame was stretched to its own range, which hides the heating. Export the raw values"
        if not self.was_heated:
            return (
                "the recording shows no heating, or none that can be told from the camera's drift. Check that the "
                "lamp fired, and start filming before it does"
            )
        return None if self.inspected.any() else "no part was recognised. Give a mask of the part"

    @property
    def _wall_to_plant_in(self) -> Wall:
        if period := self.history.excitation.period:  # its wave dies out within about √period
            thickness = drawn_thickness(self.layers) if self.layers else self._drawn_wall or period**0.5
            layering = Layering.of(self.layers, thickness) if self.layers else UNIFORM
            return Wall(Lamp(0, 0), thickness, 0, 0, duration=period / 4, layering=layering)
        wall = self.sounding.wall
        return wall._replace(thickness=self._drawn_wall) if self._drawn_wall and self.diffusivity else wall

    @property
    def _rough_diffusivity(self) -> float | None:
        """What would show depends far less on the diffusivity than a depth does, so a poorer measurement will do."""
        if self.history.recording.times is None or self.contradiction:
            return None
        if self.layers:
            return self.diffusivity or self.layers[0].material.diffusivity
        if self.diffusivity or not self.thickness_mm or self._objection_to_curves:
            return self.diffusivity
        wall = self.sounding.wall
        return (self.thickness_mm / 1000 / wall.thickness) ** 2 if wall.error < sensitivity.ROUGHEST else None

    @cached_property
    def sensitivity(self) -> pd.DataFrame:
        """By rising depth, the width of the narrowest air gap that would have been found nine times in ten, or inf.

        Simulated gaps are planted in this very recording, and the detector is run again. The table is empty if none
        can be planted.
        """
        history, (depths, delays, widths) = self.history, np.zeros((3, 0))
        binning = history.recording.window.binning
        scale = sensitivity.Scale(self.pixel_mm, self._rough_diffusivity, binning, self.material)
        if not self._objection_to_planting:
            plate = sensitivity.plate_of(self._wall_to_plant_in, scale, self._traits.is_from_behind)
            depths, sound = sensitivity.depths_in(plate.wall), self.sound & self.inspected
            planter, delays = Planter(history, self.bands, plate, sound), np.square(plate.wall.layering.transit(depths))
            widths = sensitivity.narrowest_gaps(self._network, planter, sound, depths)
        return sensitivity.as_table(history, scale, depths, delays, widths)

    @property
    def why_no_verdict(self) -> str | None:
        """The cause and the remedy, if this test can support no verdict."""
        if self._objection_to_planting:
            return self._objection_to_planting
        if not self.regions and self._either_zone_may_be_sound:
            return (
                "one zone stays warmer than another, which may be by design or a flaw under most of the part. Give "
                "the thickness and the material, or a reference"
            )
        if not np.isfinite(self.sensitivity.width_px).any():
            return (
                "not even a wide air gap would have shown. Heat the part more strongly, film it for longer, or check "
                "the pixel size"
            )
        return None

    @property
    def valid(self) -> bool:
        """False if this test can support no verdict. Its findings are listed all the same."""
        return not self.why_no_verdict

    @property
    def would_have_shown(self) -> str:
        """The `sensitivity` of a `valid` test, in one sentence."""
        return sensitivity.in_words(self.sensitivity)

    @property
    def verdict(self) -> str:
        """The count of findings and the share of the frame that was inspected. With none, what would have shown."""
        count, share = len(self.regions), np.floor(100 * self.inspected.mean())
        findings = f"{count or 'No'} finding{'s' * (count != 1)}"
        if not self.valid:
            return f"No verdict: {self.why_no_verdict}." + (f" The list has {findings} even so." if count else "")
        counted = f"{findings} in the {share:.0f}% of the frame that was inspected"
        doubts = f", but {len(self.doubts)} for review" if self.doubts else ""
        return f"{counted}." if count else f"{counted}{doubts}. {self.would_have_shown}"
