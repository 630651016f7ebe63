"""`inspect`, and what it returns."""

from collections.abc import Mapping
from os import PathLike
from pathlib import Path
from typing import Any

import numpy as np

from thermolib.errors import InputError, require_positive
from thermolib.folders import write_result
from thermolib.inspection.findings import THRESHOLD
from thermolib.inspection.verdict import Verdict
from thermolib.materials import check_diffusivity, material_named
from thermolib.recording.loading import Source, load, name_of
from thermolib.recording.masks import Drawing, load_mask, load_part
from thermolib.recording.preprocessing import History
from thermolib.store import Result, shipped_weights
from thermolib.templates import render

FEWEST_PIXELS = 12
THINNEST_MM = 0.02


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
    settings: Mapping[str, object]
    truth: np.ndarray | None

    def save(self, folder: str | Path, **arrays: np.ndarray) -> None:
        """Writes `defects.csv` and the other tables, the maps, and `results.npz` with any further `arrays`.

        They replace an earlier result in `folder`. Any file of yours that is in the way moves to `folder/earlier`.
        """
        from thermolib.inspection.export import files  # it loads matplotlib, which the findings need not wait for

        write_result(Path(folder), files(self, arrays))

    def __repr__(self) -> str:
        return f"<Inspection: {self.verdict}>"

    def _repr_html_(self) -> str:
        from thermolib.inspection.pictures import defect_map
        from thermolib.plotting.display import to_png

        return render("inspection.html", result=self, png=to_png(defect_map(self)), threshold=THRESHOLD)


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
    weights: Result | None = None,
    **reading: Any,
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
        weights: A detector of your own training, in place of the shipped one.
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
    require_positive(pixel_mm=pixel_mm, diffusivity=diffusivity, thickness_mm=thickness_mm)
    handbook = material_named(material).diffusivity if material else None
    check_diffusivity(diffusivity)
    if thickness_mm and thickness_mm < THINNEST_MM:
        raise InputError(
            f"--thickness-mm is {thickness_mm:g}, which is too thin: if that is in metres, multiply by 1000."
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
    result = Inspection(
        history, weights or shipped_weights("detector"), outline, pixel_mm, diffusivity or handbook, thickness_mm
    )
    result.name, result.truth = name_of(source), truth
    if isinstance(source, str | PathLike):  # many a folder holds a run.npz
        result.name = f"{Path(source).absolute().parent.name}/{result.name}"
    result.settings = {
        "fps": fps,
        "pixel_mm": pixel_mm,
        "material": material,
        "diffusivity": diffusivity,
        "thickness_mm": thickness_mm,
        "part": None if part is None else name_of(part),
        "heating_end": heating_end,
        **reading,
    }
    return result
