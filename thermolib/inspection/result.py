"""`inspect`, and what it returns."""

from functools import cached_property
from pathlib import Path

import numpy as np
import pandas as pd

from thermolib.errors import require_positive
from thermolib.inspection.depth import Reading, Sounding, objection_to_curves
from thermolib.inspection.detector import detect, detector_network
from thermolib.inspection.findings import as_labels, as_table, list_findings
from thermolib.inspection.history import History
from thermolib.inspection.in_plane import in_plane_diffusivities
from thermolib.materials import check_diffusivity, material_named
from thermolib.nn.training import with_weights
from thermolib.recording.masks import Drawing, load_mask, load_part
from thermolib.recording.sources import Source, as_recording, name_of
from thermolib.store import Result, shipped_weights


class Inspection:
    """The findings in one recording, which show themselves in a notebook. The pictures are (y, x).

    Attributes:
        findings: A row for each, clearest first and numbered from 1, with the columns of `defects.csv`.
        defect_map: The log-odds of a flaw under each pixel. Higher is more suspect.
        labels: Each finding's pixels hold its number.
        inspected: The pixels that the verdict covers.
        diffusivity: Through the thickness in m²/s: as given, or else as measured from the thickness, or else None.
        truth: The known defects, if a `mask` was given.
    """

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
        self.name, self.settings = "an array in memory", dict[str, object]()
        self.truth: np.ndarray | None = None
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
        if not self.pixel_mm or self.test != "flash" or self._objection_to_curves:
            return None
        found, pixel = (
            in_plane_diffusivities(self.sounding),
            self.pixel_mm * self.history.recording.window.binning / 1000,
        )
        return None if found is None else (float(found[0] * pixel**2), float(found[1] * pixel**2))

    @property
    def why_no_depth(self) -> str | None:
        """Why the recording gives no depths at all, if it does not."""
        if self.test == "transmission":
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

    def save(self, folder: str | Path, **arrays: np.ndarray) -> None:
        """Writes `defects.csv`, the maps, and `results.npz` with any further `arrays`.

        They replace an earlier result in `folder`. Any file of yours that is in the way moves to `folder/earlier`.
        """
        from thermolib.inspection.export import save  # it loads matplotlib, which the findings need not wait for

        save(self, Path(folder), arrays)

    def __repr__(self) -> str:
        return f"<Inspection: {self.verdict}>"

    def _repr_html_(self) -> str:
        from thermolib.inspection.page import first_screen

        return first_screen(self)


def inspect(
    source: Source,
    fps: float | None = None,
    pixel_mm: float | None = None,
    material: str | None = None,
    diffusivity: float | None = None,
    thickness_mm: float | None = None,
    *,
    part: Drawing | None = None,
    mask: Drawing | None = None,
    heating_end: int | None = None,
    time_axis: str | None = None,
    variable: str | None = None,
    frames: str | None = None,
    crop: str | None = None,
    binning: int = 1,
    weights: Result | None = None,
) -> Inspection:
    """Finds the defects in a recording of a part that was heated, or chilled, at its surface.

    Args:
        source: A path, a `Recording`, or an array (time, y, x) of raw camera values.
        fps: Frames a second, if the file does not say. Depths need it.
        pixel_mm: The size of one of the file's pixels on the part, for positions and sizes in millimetres.
        material: A name such as "CFRP", whose handbook diffusivity is then used for the depths.
        diffusivity: Through the thickness, in m²/s, in place of `material`.
        thickness_mm: Of the sound part. The diffusivity is measured from it, and is used unless one is given.
        part: A picture or array of the frames' size that is zero beside the part, if the part is found wrongly.
        mask: A picture or array of the known defects. It becomes `truth`, and changes no finding.
        heating_end: The first cooling frame, if the hottest one is not it.
        time_axis: As in `load`, like `variable`, `frames`, `crop` and `binning`.
        weights: A detector of your own training, in place of the shipped one.

    >>> from thermolib.simulation.panels import Panel
    >>> recording = Panel("PVC", pixels=48, duration=0.3, sound=True).specimen().recording
    >>> inspect(recording)
    <Inspection: No findings in the 100% of the frame that was inspected.>
    """
    require_positive(pixel_mm=pixel_mm, diffusivity=diffusivity, thickness_mm=thickness_mm)
    handbook = material_named(material).diffusivity if material else None
    check_diffusivity(diffusivity)
    recording = as_recording(source, fps, time_axis, variable, frames, crop, binning)
    outline = None if part is None else load_part(part, recording)
    truth = None if mask is None else load_mask(mask, recording)
    end = None if heating_end is None else recording.window.frame_index(heating_end, "--heating-end")
    history = History(recording, end)
    result = Inspection(
        history, weights or shipped_weights("detector"), outline, pixel_mm, diffusivity or handbook, thickness_mm
    )
    result.name, result.truth = name_of(source), truth
    result.settings = {
        "fps": fps,
        "pixel_mm": pixel_mm,
        "material": material,
        "diffusivity": diffusivity,
        "thickness_mm": thickness_mm,
        "part": None if part is None else name_of(part),
        "heating_end": heating_end,
        "time_axis": time_axis,
        "variable": variable,
        "frames": frames,
        "crop": crop,
        "binning": binning if binning > 1 else None,
    }
    return result
