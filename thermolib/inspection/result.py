"""`inspect`, and what it returns."""

from collections.abc import Callable, Mapping
from functools import cached_property
from os import PathLike
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from thermolib.errors import InputError
from thermolib.folders import write_result
from thermolib.inspection.analysis import Analysis
from thermolib.inspection.detector import commonest_zone
from thermolib.inspection.export import files
from thermolib.inspection.facts import Facts
from thermolib.inspection.findings import THRESHOLD
from thermolib.inspection.reference import Compared, check_alike
from thermolib.inspection.verdict import Verdict
from thermolib.materials import Layers, Material
from thermolib.recording.loading import Source, load, name_of
from thermolib.recording.masks import Drawing, load_mask, load_part
from thermolib.recording.preprocessing import History
from thermolib.recording.summary import summarise
from thermolib.store import Result, shipped_weights
from thermolib.templates import render

FEWEST_PIXELS = 12


class Inspection(Verdict):
    """The findings in one recording, which show themselves in a notebook. The pictures are (y, x).

    Attributes:
        findings: A row for each, clearest first and numbered from 1, with the columns of `defects.csv`.
        defect_map: The log-odds of a flaw under each pixel. Higher is more suspect.
        labels: Each finding's pixels hold its number.
        inspected: The pixels that the verdict covers.
        diffusivity: Through the thickness in m²/s: as given, or else as measured from the thickness, or else None.
        truth: The known defects, if a `mask` was given.
    """

    name: str
    record: Mapping[str, str | None]
    settings: Mapping[str, object]
    truth: np.ndarray | None

    def save(self, folder: str | Path, **arrays: np.ndarray) -> None:
        """Writes `defects.csv` and the other tables, the maps, and `results.npz` with any further `arrays`.

        They replace an earlier result in `folder`. Any file of yours that is in the way moves to `folder/earlier`.
        """
        write_result(Path(folder), files(self, self.pngs, arrays))

    @cached_property
    def pngs(self) -> dict[str, bytes]:
        """The picture of the `defect_map`, and that of `depth_mm` if any depth can be read."""
        from thermolib.inspection import pictures  # it loads matplotlib, which the findings need not wait for
        from thermolib.plotting.display import to_png

        pngs = {"defect_map": to_png(pictures.defect_map(self))}
        return pngs | ({"depth_mm": to_png(pictures.depth_map(self))} if np.isfinite(self.depth_mm).any() else {})

    @property
    def what_was_read(self) -> pd.DataFrame:
        """The recording's size, clock, heating and health, in words."""
        history = self.history
        heating = history.excitation if self.was_heated else None
        return summarise(self.name, history.recording, history.health, history.dead, heating)

    def html(self, section: str) -> str:
        """One `section` of the report: "verdict", "depth" or "limits"."""
        return render(f"inspection/{section}.html", result=self, png=self.pngs["defect_map"], threshold=THRESHOLD)

    def __repr__(self) -> str:
        return f"<Inspection: {self.verdict}>"

    def _repr_html_(self) -> str:
        return self.html("verdict")


def _folder_and_name(source: Source) -> str:
    """Many a folder holds a run.npz."""
    is_file = isinstance(source, str | PathLike)
    return f"{Path(source).absolute().parent.name}/{name_of(source)}" if is_file else name_of(source)  # type: ignore[arg-type]


def _compared(
    history: History, reference: Source, fps: float | None, reading: Mapping[str, Any], weights: Result, facts: Facts
) -> Compared:
    """The reference is inspected too, to find the zone of it that the thickness and the material describe."""
    try:
        twin = History(load(reference, fps, **reading))
    except InputError as error:
        raise InputError(f"The --reference cannot be used. {error}") from error
    check_alike(history, twin)
    return Compared(history, twin, commonest_zone(twin.bands, Analysis(twin, weights, facts).sound))


def inspect(
    source: Source,
    fps: float | None = None,
    pixel_mm: float | None = None,
    material: str | Material | None = None,
    diffusivity: float | None = None,
    thickness_mm: float | None = None,
    *,
    reference: Source | None = None,
    layers: Layers | None = None,
    part: Drawing | None = None,
    mask: Drawing | None = None,
    heating_end: int | None = None,
    part_name: str | None = None,
    operator: str | None = None,
    procedure: str | None = None,
    weights: Result | None = None,
    on_prepared: Callable[[History], object] | None = None,
    **reading: Any,
) -> Inspection:
    """Finds the defects in a recording of a part that was heated, or chilled, at its surface.

    Args:
        source: A path, a `Recording`, or an array (time, y, x) of raw camera values.
        fps: Frames a second, if the file does not say. Depths need it.
        pixel_mm: The size of one of the file's pixels on the part, for positions and sizes in millimetres.
        material: A name such as "CFRP", or a :class:`Material`. Its diffusivity is then used for the depths.
        diffusivity: Through the thickness, in m²/s, in place of `material`.
        thickness_mm: Of the sound part. The diffusivity is measured from it, and is used unless one is given.
        reference: The same test of a sound part of the same design. What both show, such as a stringer, is no finding.
        layers: From the filmed surface inwards, with their thicknesses in mm: `[("paint", 0.05), ("aluminium", 1.6)]`.
            Depths are read through them. They take the place of `material`, `diffusivity` and `thickness_mm`.
        part: A picture or array of the frames' size that is zero beside the part, or outside a region of interest.
        mask: A picture or array of the known defects. It becomes `truth`, and changes no finding.
        heating_end: The first cooling frame, if the hottest one is not it.
        part_name: The part's name or serial number, for the head of the report.
        operator: Who made the test, likewise.
        procedure: Which procedure it followed, likewise.
        weights: A detector of your own training, in place of the shipped one.
        on_prepared: Called with the result's `history` before the defects are sought, so that other work can begin.
        **reading: The options of :func:`load`: `time_axis`, `variable`, `frames`, `crop` and `binning`.

    Returns:
        The `findings`, their map and the `verdict`. Check `valid` first: an empty list from a test that could have
        shown nothing does not mean that the part is sound.

    Raises:
        InputError: If the recording cannot be read, or an option makes no sense.

    >>> from thermolib import inspect
    >>> from thermolib.simulation import Panel
    >>> recording = Panel("PVC", pixels=48, duration=0.3, sound=True).specimen().recording
    >>> result = inspect(recording, pixel_mm=2, material="PVC")
    >>> len(result.findings), result.valid, list(result.sensitivity)[:2]
    (0, True, ['depth_mm', 'width_mm'])
    """
    facts, weights = (
        Facts.checked(pixel_mm, material, diffusivity, thickness_mm, layers),
        weights or shipped_weights("detector"),
    )
    recording = load(source, fps, **reading)
    outline = None if part is None else load_part(part, recording)
    truth = None if mask is None else load_mask(mask, recording)
    end = None if heating_end is None else recording.window.frame_index(heating_end, "--heating-end")
    if min(recording.frames.shape[1:]) < FEWEST_PIXELS:
        raise InputError(
            f"The frames must be at least {FEWEST_PIXELS} pixels a side: "
            "use less --bin or --crop, or check --time-axis."
        )
    history = History(recording, end)
    if reference is not None:
        history = _compared(history, reference, fps, reading, weights, facts)
    if on_prepared:
        on_prepared(history)
    result = Inspection(history, weights, facts, outline)
    result.name, result.truth = _folder_and_name(source), truth
    result.record = {"Part": part_name, "Operator": operator, "Procedure": procedure}
    described = {"material": material, "diffusivity": diffusivity, "thickness_mm": thickness_mm}
    result.settings = {
        "fps": fps,
        "pixel_mm": pixel_mm,
        **(described if layers is None else {"layers": layers}),
        "reference": None if reference is None else _folder_and_name(reference),
        "part": None if part is None else name_of(part),
        "heating_end": heating_end,
        **reading,
    }
    return result
