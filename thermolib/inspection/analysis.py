"""From a prepared recording to findings, depths and diffusivities."""

from functools import cached_property

import numpy as np
import pandas as pd

from thermolib.inspection import sizes, zones
from thermolib.inspection.depth import Reading, Sounding, objection_to_curves
from thermolib.inspection.detector import Detection, detect
from thermolib.inspection.facts import Facts
from thermolib.inspection.features import rise_of
from thermolib.inspection.findings import Finding, as_labels, as_table, list_findings
from thermolib.inspection.in_plane import in_plane_diffusivities
from thermolib.inspection.network import Network
from thermolib.inspection.reference import Compared
from thermolib.inspection.review import for_review, plain_contrast
from thermolib.nn.training import with_weights
from thermolib.recording.health import filled_evenly
from thermolib.recording.preprocessing import History
from thermolib.store import Result

METALS = 2e-6  # m²/s: they have a higher diffusivity, and plastics and composites a lower one


class Analysis:
    """The numbers of an `Inspection`, which describes them. Its pictures and files are made from these."""

    def __init__(self, history: History, weights: Result, facts: Facts, part: np.ndarray | None = None) -> None:
        self.history, self._traits = history, history.excitation.traits
        self.pixel_mm, self._given_diffusivity, self.thickness_mm, self.material, self.layers = facts
        self._network = with_weights(Network(), weights)
        self.bands = history.bands._replace(pictures=filled_evenly(history.bands.pictures, history.dead))
        self._mark(detect(self._network, self.bands, part))
        if (zone := self._sounder_zone()) is not None:
            self._mark(detect(self._network, self.bands, part, reference=zone))
        self.diffusivity = None if self.contradiction else facts.diffusivity or self.measured_diffusivity

    @cached_property
    def findings(self) -> pd.DataFrame:
        """A row for each, clearest first and numbered from 1, with the columns of `defects.csv`."""
        table = as_table(self.regions, self.history.recording.window, self.pixel_mm)
        if self._given_diffusivity or self.thickness_mm:
            readings = pd.DataFrame(self.readings, table.index, Reading._fields)
            depths = self.in_mm(readings.depth.to_numpy(float))
            table["depth_mm"] = depths.round(3)
            table["depth_error_mm"] = (depths * readings.error.to_numpy(float)).round(3)
            table["depth_note"] = readings.note
            table["shallowest_mm"] = self.in_mm(readings.shallowest.to_numpy(float)).round(3)
            wall = self.layers[-1].material.diffusivity if self.layers else self.diffusivity or 0
            is_thinned = readings.is_open | (wall > METALS)  # a metal corrodes, but does not delaminate
            table["wall_loss_percent"] = (100 * readings.loss.astype(float).where(is_thinned)).round()
        return table.join(self._sizes(self.regions))

    def _sizes(self, regions: list[Finding]) -> pd.DataFrame:
        rise, binning = rise_of(self.bands, self.sound), self.history.recording.window.binning
        return sizes.as_table(regions, rise, self.sound, self.marked, binning, self.pixel_mm)

    @cached_property
    def marked(self) -> np.ndarray:
        """(y, x): fasteners and marks. They are left out of a finding's sizes and curves."""
        return sizes.marks(self.history.alone.bands if isinstance(self.history, Compared) else self.bands, self.sound)

    @property
    def sound(self) -> np.ndarray:
        """(y, x): the pixels that the others were compared with."""
        return self._detection.sound

    def _mark(self, detection: Detection) -> None:
        self._detection, self.inspected = detection, detection.part & ~self.history.blind
        self.defect_map = np.where(self.inspected, detection.log_odds, min(detection.log_odds.min(), 0))
        self.regions = list_findings(self.defect_map)
        self.labels = as_labels(self.regions, self.inspected.shape)
        self._plain = plain_contrast(self.bands, detection.sound)
        for outdated in ("sounding", "contradiction"):
            vars(self).pop(outdated, None)

    @property
    def _drawn_wall(self) -> float | None:
        """ℓ = L/√α of the sound part, if all that it takes is given."""
        if self.thickness_mm and self._given_diffusivity and self.history.recording.times is not None:
            return self.thickness_mm / 1000 / self._given_diffusivity**0.5
        return None

    def _sounder_zone(self) -> np.ndarray | None:
        """(y, x): the sound zone, if that is not the majority that the detector takes it to be."""
        if self._drawn_wall and not self._objection_to_curves:
            zone = zones.zone_by_wall(self.history, self.sounding, self._plain, self._drawn_wall)
            if zone is not None or not self.contradiction:
                return zone
        return zones.zone_by_rim(self.inspected, self._plain)

    @cached_property
    def contradiction(self) -> str | None:
        """How the thickness, the material and the clock are at odds with the recording, if they are."""
        if not self.thickness_mm or self._objection_to_curves:
            return None
        if self.layers:
            return zones.contradiction_of_layers(self.sounding)
        return zones.contradiction(self.sounding, self.thickness_mm, self._given_diffusivity)

    @cached_property
    def doubts(self) -> list[tuple[str, Finding]]:
        """The regions of the `review`, each with its reason."""
        return for_review(self._detection, self.inspected, self.labels > 0, self._plain)

    @property
    def review(self) -> pd.DataFrame:
        """What is not called a defect but deserves a look. The columns are those of the findings, and the `reason`."""
        regions = [region for _, region in self.doubts]
        table = as_table(regions, self.history.recording.window, self.pixel_mm)
        return table.join(self._sizes(regions)).assign(reason=[reason for reason, _ in self.doubts])

    @property
    def review_labels(self) -> np.ndarray:
        """(y, x): the pixels of each item of the `review` hold its number."""
        return as_labels([region for _, region in self.doubts], self.labels.shape)

    @property
    def _objection_to_curves(self) -> str | None:
        return objection_to_curves(self.history) if self.inspected.any() else "no part was recognised"

    @cached_property
    def sounding(self) -> Sounding:
        """The curves from which depths are read."""
        return Sounding(self.history, self.inspected, self.regions, self.layers)

    @property
    def why_not_measured(self) -> str | None:
        """Why the recording does not give the diffusivity, if it does not."""
        if not self.thickness_mm:
            return "the thickness is not given"
        # The handbook holds the fit of layers wherever the recording does not.
        return self._objection_to_curves or (None if self.layers else self.sounding.wall.objection)

    @property
    def measured_diffusivity(self) -> float | None:
        """L²/ℓ² in m²/s, from the thickness L and the time ℓ² that heat takes to cross the sound material."""
        if not self.thickness_mm or self.why_not_measured:
            return None
        return float((self.thickness_mm / 1000 / self.sounding.wall.thickness) ** 2)

    @cached_property
    def in_plane_diffusivity(self) -> tuple[float, float] | None:
        """Along y and x in m²/s, if the pixel size is known and a flash printed a pattern that is seen to spread."""
        if not self.pixel_mm or not (self._traits.is_instant and self._traits.cools) or self._objection_to_curves:
            return None
        found = in_plane_diffusivities(self.sounding)
        pixel = self.pixel_mm * self.history.recording.window.binning / 1000
        return None if found is None else (float(found[0] * pixel**2), float(found[1] * pixel**2))

    @property
    def _either_zone_may_be_sound(self) -> bool:
        """Whether so much is cool, listed or not, that the rest may be a flaw, and nothing that is given tells."""
        if (self._drawn_wall or self.layers) and not self.contradiction:
            return False
        cool = (self.labels > 0) & self._plain.is_cool
        if (zone := zones.cool_zone(self.inspected, self._plain)) is not None:
            cool |= zone
        return bool(cool.sum() > zones.LARGEST_COOL * self.inspected.sum())

    @property
    def why_no_depth(self) -> str | None:
        """Why the recording gives no depths at all, if it does not."""
        if self._traits.is_from_behind:
            return "heat that comes through the part carries no echo"
        if reason := self._objection_to_curves or self.contradiction:
            return reason
        if self._either_zone_may_be_sound:
            return (
                "the cool areas are so large that they may be the sound material, and the rest the flaw. The "
                "thickness and the material together would tell"
            )
        if self.diffusivity:
            return None
        if self.thickness_mm:
            return f"the diffusivity could not be measured, since {self.why_not_measured}"
        return "neither the thickness nor the material or diffusivity is given"

    def in_mm(self, depths: np.ndarray) -> np.ndarray:
        """L = ℓ·√α."""
        return 1000 * depths * (self.diffusivity or np.nan) ** 0.5

    @cached_property
    def readings(self) -> list[Reading]:
        """Each finding's depth."""
        if reason := self.why_no_depth:
            return [Reading(np.nan, np.nan, reason)] * len(self.regions)
        # A reference shows where the wall is thicker than the drawing says.
        deepest = np.inf if isinstance(self.history, Compared) else self._drawn_wall or np.inf
        return [self.sounding.read(one, deepest) for one in self.regions]

    @cached_property
    def depth_mm(self) -> np.ndarray:
        """(y, x): the depth of the first flaw, or of the back wall where there is none. NaN where it cannot be read."""
        if self.why_no_depth:
            return np.full(self.labels.shape, np.nan, np.float32)
        return self.in_mm(self.sounding.depth_map(self.regions, self.readings))
