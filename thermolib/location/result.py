"""`locate`, and what it returns."""

import io
from collections.abc import Collection, Mapping
from pathlib import Path
from typing import Any

import numpy as np

from thermolib.blocks import one_thread, reuse_freed_memory
from thermolib.errors import InputError, require_positive
from thermolib.folders import write_result
from thermolib.location import steps
from thermolib.location.calibration import Given, fitter_for, opening_fit
from thermolib.location.causes import check_stillness, check_warming, checked_fit
from thermolib.location.depth_scale import Calibration, calibrated
from thermolib.location.estimate import Estimate, Grid
from thermolib.location.inverse import inversion_for, picture_by
from thermolib.location.reduction import Reduced, reduced
from thermolib.materials import check_diffusivity
from thermolib.reconstruct.inversion import REFERENCE_PX
from thermolib.reconstruct.methods import Reconstructor, method_named
from thermolib.reconstruct.physics import FEWEST_FRAMES, Physics, check_depth
from thermolib.recording import Recording
from thermolib.recording.internal_heating import even_rise
from thermolib.recording.loading import Source, load, name_of
from thermolib.recording.memory import require_memory
from thermolib.recording.preprocessing import History
from thermolib.recording.summary import summarise
from thermolib.store import Result
from thermolib.templates import render

FITTED = {"diffusivity": "diffusivity", "pulse_s": "pulse", "heating_start": "start"}  # by their names in `Given`
FEWEST_PIXELS = 8


class Location(Estimate):
    """The heat sources in one recording, which show themselves in a notebook. With none, the fitted values are NaN.

    Attributes:
        volume: (depth, y, x) in [0, 1], on cubic voxels of side `voxel_mm`. It ends at the given depth, unless a
            source lies deeper.
        diffusivity: Through the thickness in m²/s. The depths rest on it.
        is_isotropic: None if the recording cannot tell. A source may then lie as high as its `least_depth_mm`.
        thickness_mm: As fitted, or NaN if heat had no time to come back from the far face.
        in_plane_diffusivity: Along y and x in m²/s, as fitted.
        pulse_s: How long the heating lasted, as fitted.
        heating_start: The frame of the file at which it began, as fitted.
        biot: The fitted surface loss h, as h·thickness/k.
        reach_mm: Below this depth the recording holds no information.
        unexplained: The share of the signal that the volume does not predict, beyond the noise.
        judgement: That share in words. It is always good, since a poor result is refused.
    """

    def save(self, folder: str | Path) -> None:
        """Writes `results.npz` and `sources.csv`.

        They replace an earlier result in `folder`. Any file of yours that is in the way moves to `folder/earlier`.
        """
        names = "volume", "voxel_mm", "reach_mm", *FITTED, "in_plane_diffusivity", "thickness_mm", "biot", "unexplained"
        np.savez(packed := io.BytesIO(), **{name: getattr(self, name) for name in names})
        table = self.sources.to_csv(index=False).encode()
        write_result(Path(folder), {"results.npz": packed.getvalue(), "sources.csv": table})

    def __repr__(self) -> str:
        return f"<Location: {self.verdict}>"

    def _repr_html_(self) -> str:
        from thermolib.location.pictures import from_above  # it loads matplotlib, which the result need not wait for
        from thermolib.plotting.display import to_png

        png = to_png(from_above(self)) if self.calibration else None
        return render("location.html", result=self, png=png, reference_px=REFERENCE_PX)


def _held(fixed: str | Collection[str], values: Mapping[str, float | None]) -> set[str]:
    """The names in `fixed`, which may be one text with commas, as `Given` has them."""
    names = fixed.replace(",", " ").split() if isinstance(fixed, str) else fixed
    names = [name.lower().replace("-", "_").strip("_") for name in names]
    for name in names:
        if name not in FITTED:
            raise InputError(f"--fixed takes {', '.join(FITTED)}, not {name!r}.")
        if values[name] is None:
            raise InputError(f"`{name}` can be held fixed only if it is given.")
    return {FITTED[name] for name in names}


def _check_size(recording: Recording, depth: int, reconstructor: Reconstructor) -> None:
    check_depth(depth)
    frames = recording.frames
    if len(frames) < FEWEST_FRAMES or min(frames.shape[1:]) < FEWEST_PIXELS:
        raise InputError(f"The recording needs at least {FEWEST_FRAMES} frames of {FEWEST_PIXELS} pixels a side.")
    size = (1 if reconstructor.in_3d else 5) * frames.size + reconstructor.bytes_per_voxel * depth * frames[0].size
    require_memory(size, "bin or crop the frames, or model less depth")


def _given(told: Mapping[str, Any], held: set[str], grid: Grid, frames: int) -> Given:
    """What the user has `told`, in the units of the fit."""
    diffusivity, pulse_s, start = told["diffusivity"], told["pulse_s"], told["heating_start"]
    return Given(
        thickness=told["depth_mm"] / grid.voxel_mm,
        diffusivity=None if diffusivity is None else diffusivity * grid.to_fourier,
        pulse=None if pulse_s is None else min(pulse_s / grid.frame_s, frames),
        start=None if start is None else float(grid.places[grid.window.frame_index(start, "--heating-start")]),
        fixed=held,
    )


def _calibrate(record: Reduced, given: Given, grid: Grid, seems_stretched: bool) -> Calibration | None:
    """None if the record shows no source. One that the model cannot explain is refused."""
    check_warming(record, seems_stretched)
    check_stillness(record, grid.file_frame)
    fitter = fitter_for(record, given)
    if not (opening := opening_fit(fitter, given)):
        return None
    return calibrated(*checked_fit(fitter, opening, given, seems_stretched), given)


def locate(
    source: Source,
    fps: float | None = None,
    *,
    pixel_mm: float,
    depth_mm: float,
    diffusivity: float | None = None,
    pulse_s: float | None = None,
    heating_start: int | None = None,
    fixed: str | Collection[str] = (),
    method: str = "spectral",
    weights: Result | None = None,
    **reading: Any,
) -> Location:
    """Locates heat that was released inside a part, and fits the experiment to the recording on the way.

    Args:
        source: A path, a `Recording`, or an array (time, y, x) of raw camera values.
        fps: Frames a second, if the file does not say.
        pixel_mm: The size of one of the file's pixels on the part.
        depth_mm: The part's thickness, or less if heat has no time to come from deeper. The fit checks it.
        diffusivity: Through the thickness in m²/s. Like the next two, it is where the fit starts.
        pulse_s: How long the heating lasted.
        heating_start: The frame at which it began.
        fixed: The names of those among the last three that are to be held as given. The diffusivities along
            the surface are always fitted.
        method: "spectral", "spectral_untrained", or one of paper B's, which is told the fitted values.
        weights: A network of your own training, in place of the method's shipped one.
        **reading: The options of :func:`load`: `time_axis`, `variable`, `frames`, `crop` and `binning`.

    Returns:
        The `volume`, a table of its `sources`, and the fitted values.

    Raises:
        InputError: With the cause, if the input is bad or the volume does not predict the recording.

    >>> import torch
    >>> from thermolib import locate, slab
    >>> cube = torch.zeros(1, 16, 24, 24)
    >>> cube[0, 4:9, 8:13, 8:13] = 100
    >>> film = 295 + slab.surface_temperature(cube, fourier=0.2, frames=200, pulse_frames=10)[0].numpy()
    >>> result = locate(film, fps=1, pixel_mm=1, depth_mm=16, pulse_s=10)
    >>> result, f"{result.diffusivity:.1e}"
    (<Location: 1 heat source.>, '2.0e-07')
    """
    if pixel_mm is None or depth_mm is None:
        raise InputError("Set --pixel-mm and --depth-mm to those of your part.")
    require_positive(pixel_mm=pixel_mm, depth_mm=depth_mm, diffusivity=diffusivity)
    check_diffusivity(diffusivity)
    if not 0 <= (pulse_s or 0) < np.inf:
        raise InputError(f"--pulse-s must be 0 or more, not {pulse_s:g}.")
    told = {"depth_mm": depth_mm, "diffusivity": diffusivity, "pulse_s": pulse_s, "heating_start": heating_start}
    held, reconstructor = _held(fixed, told), method_named(method)

    recording = load(source, fps, **reading)
    voxel_mm = pixel_mm * recording.window.binning
    depth = round(depth_mm / voxel_mm)
    _check_size(recording, depth, reconstructor)
    history = History(recording)
    rise = even_rise(history)
    grid = Grid(recording.window, voxel_mm, rise.step, (recording.clock - recording.clock[0]) / rise.step)
    health, seems_stretched = summarise(name_of(source), recording, history.health, rise.dead), history.health.stretched

    given = _given(told, held, grid, rise.shape[0])
    if given.diffusivity:
        Physics(given.diffusivity, depth).check(rise.shape[0])
    reuse_freed_memory()
    with one_thread(), steps.shown("fitting the experiment"):  # or the round-off would depend on the number of cores
        record, picture = reduced(rise), None
        calibration = _calibrate(record, given, grid, seems_stretched)
    if calibration:
        prepared = inversion_for(method, rise, calibration.fit, depth)
        del recording, history, rise  # to make room for the volumes
        with steps.shown("drawing the sources"):
            picture = picture_by(method, prepared, calibration, weights)
    settings: dict[str, object] = {"fps": fps, "pixel_mm": pixel_mm, **told}
    settings |= {"fixed": fixed or None, "method": method, **reading}
    return Location(name_of(source), settings, health, grid, depth, record, calibration, picture)
