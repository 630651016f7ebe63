"""From a prepared recording to findings, depths and diffusivities."""

from functools import cached_property

import numpy as np
import pandas as pd

from thermolib.inspection.depth import Reading, Sounding, objection_to_curves
from thermolib.inspection.detector import detect, detector_network
from thermolib.inspection.findings import as_labels, as_table, list_findings
from thermolib.inspection.in_plane import in_plane_diffusivities
from thermolib.nn.training import with_weights
from thermolib.recording.preprocessing import History
from thermolib.store import Result


class Analysis:
    """The numbers of an `Inspection`, which describes them. Its pictures and files are made from these."""

    def __init__(
        self,
        history: History,
        weights: Result,
        part: np.ndarray | None = None,
        pixel_mm: float | None = None,
        diffusivity: float | None = None,
        thickness_mm: float | None = None,
    ) -> None:
        self.history, self.pixel_mm, self.thickness_mm = history, pixel_mm, thickness_mm
        self._traits = history.excitation.traits
        log_odds, part = detect(with_weights(detector_network(), weights), history.bands, part)
        self.inspected = part & ~history.blind
        self.defect_map = np.where(self.inspected, log_odds, min(log_odds.min(), 0))
        self.regions = list_findings(self.defect_map)
        self.labels = as_labels(self.regions, self.inspected.shape)
        self.diffusivity = diffusivity or self.measured_diffusivity
        self.findings = as_table(self.regions, history.recording.window, pixel_mm)
        if diffusivity or thickness_mm:
            readings = pd.DataFrame(self.readings, self.findings.index, Reading._fields)
            depths = self.in_mm(readings.depth.to_numpy(float))
            self.findings["depth_mm"] = depths.round(3)
            self.findings["depth_error_mm"] = (depths * readings.error.to_numpy(float)).round(3)
            self.findings["depth_note"] = readings.note

    @property
    def test(self) -> str:
        """The kind of test: flash, pulse, step, lock-in, transmission, missed (cooling only) or none."""
        return self.history.excitation.kind

    @property
    def verdict(self) -> str:
        """The count of findings, and the share of the frame that was inspected."""
        if not self.inspected.any():
            return "No verdict: no part was recognised, so 0% of the frame was inspected."
        count, share = len(self.regions), np.floor(100 * self.inspected.mean())
        return f"{count or 'No'} finding{'s' * (count != 1)} in the {share:.0f}% of the frame that was inspected."

    @property
    def _objection_to_curves(self) -> str | None:
        return objection_to_curves(self.history) if self.inspected.any() else "no part was recognised"

    @cached_property
    def sounding(self) -> Sounding:
        """The curves from which depths are read."""
        return Sounding(self.history, self.inspected, self.regions)

    @property
    def why_not_measured(self) -> str | None:
        """Why the recording does not give the diffusivity, if it does not."""
        if not self.thickness_mm:
            return "the thickness is not given"
        return self._objection_to_curves or self.sounding.wall.objection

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
    def why_no_depth(self) -> str | None:
        """Why the recording gives no depths at all, if it does not."""
        if self._traits.is_from_behind:
            return "heat that comes through the part carries no echo"
        if self._objection_to_curves or self.diffusivity:
            return self._objection_to_curves
        if self.thickness_mm:
            return f"the diffusivity could not be measured, since {self.why_not_measured}"
        return "neither the thickness nor the material or diffusivity is given"

    def in_mm(self, depths: np.ndarray) -> np.ndarray:
        """L = ℓ·√α."""
        return 1000 * depths * (self.diffusivity or np.nan) ** 0.5

    @cached_property
    def readings(self) -> list[Reading]:
        """Each finding's depth."""
        reason = self.why_no_depth
        return [Reading(np.nan, np.nan, reason) if reason else self.sounding.read(one) for one in self.regions]

    @cached_property
    def depth_mm(self) -> np.ndarray:
        """(y, x): the depth of the first flaw, or of the back wall where there is none. NaN where it cannot be read."""
        if self.why_no_depth:
            return np.full(self.labels.shape, np.nan, np.float32)
        return self.in_mm(self.sounding.depth_map(self.readings))
