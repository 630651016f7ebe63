"""`locate`, and what it returns."""

import io
from collections.abc import Collection, Mapping
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd
import torch
from skimage import measure

from thermolib.errors import InputError, require_positive
from thermolib.folders import write_result
from thermolib.location.calibration import Calibration, Given, calibrate
from thermolib.location.fitting import Fit
from thermolib.location.inverse import calibrated_inverse
from thermolib.location.reduction import Reduced, reduced
from thermolib.materials import check_diffusivity
from thermolib.reconstruct.methods import apply_method, method_named
from thermolib.reconstruct.physics import FEWEST_FRAMES, Physics, check_depth
from thermolib.recording.internal_heating import temperature_rise
from thermolib.recording.memory import require_memory
from thermolib.recording.sources import Source, as_recording, name_of
from thermolib.recording.stack import Window
from thermolib.recording.summary import summarise
from thermolib.store import Result, shipped_weights

FITTED = {"diffusivity": "diffusivity", "pulse_s": "pulse", "heating_start": "start"}  # by their names in `Given`
FEWEST_PIXELS = 8


@dataclass(repr=False)
class Location:
    """The heat sources in one recording, which show themselves in a notebook. With none, the fitted values are NaN.

    Attributes:
        volume: (depth, y, x) in [0, 1], on cubic voxels of side `voxel_mm`.
        diffusivity: Through the thickness in m²/s. It is fitted if the material `is_isotropic`, and otherwise held.
        in_plane_diffusivity: Along y and x in m²/s, as fitted.
        pulse_s: How long the heating lasted, as fitted.
        heating_start: The frame of the file at which it began, as fitted.
        biot: The fitted surface loss h, as h·thickness/k.
        reach_mm: Below this depth the recording holds no information.
        unexplained: The share of the signal that the result does not predict, beyond the noise.
    """

    volume: np.ndarray
    voxel_mm: float
    window: Window
    health: pd.DataFrame
    record: Reduced
    frame_s: float
    name: str
    settings: Mapping[str, object]
    diffusivity: float = np.nan
    in_plane_diffusivity: tuple[float, float] = (np.nan, np.nan)
    is_isotropic: bool = True
    pulse_s: float = np.nan
    heating_start: float = np.nan
    biot: float = np.nan
    reach_mm: float = 0.0
    unexplained: float = 0.0
    calibration: Calibration | None = None
    check: Fit | None = None

    @property
    def sources(self) -> pd.DataFrame:
        """A row for each connected region above 0.5, the largest first and numbered from 1.

        Its centre counts from the corner of the file's frames and from the surface. `size_mm` is the diameter of a ball
        of its volume, and `length_mm` its extent along its longest axis.
        """
        corner, rows = np.array([0, self.window.rows.start, self.window.columns.start]) / self.window.binning, []
        for region in measure.regionprops(measure.label(self.volume > 0.5)):
            depth, y, x = np.add(region.centroid, corner + 0.5)
            longest = np.linalg.eigh(region.inertia_tensor)[1][:, 0]
            top, size = region.bbox[0], region.equivalent_diameter_area
            rows.append([y, x, depth, top, size, np.ptp(region.coords @ longest) + 1, region.area * self.voxel_mm**2])
        columns = ["y_mm", "x_mm", "depth_mm", "top_mm", "size_mm", "length_mm", "volume_mm3"]
        table = pd.DataFrame(self.voxel_mm * np.reshape(rows, (-1, len(columns))), columns=columns).round(3)
        return table.sort_values("volume_mm3", ascending=False).set_axis(1 + np.arange(len(table)))

    @property
    def verdict(self) -> str:
        """The count of sources, in a sentence."""
        if self.calibration is None:
            return "No heat source: the recording cannot be told from noise and drift."
        count = len(self.sources)
        return f"{count} heat source{'s' * (count > 1)}." if count else "There is heat, but no source can be outlined."

    def save(self, folder: str | Path) -> None:
        """Writes `results.npz` and `sources.csv`.

        They replace an earlier result in `folder`. Any file of yours that is in the way moves to `folder/earlier`.
        """
        names = "volume", "voxel_mm", "reach_mm", *FITTED, "in_plane_diffusivity", "biot", "unexplained"
        np.savez_compressed(packed := io.BytesIO(), **{name: getattr(self, name) for name in names})
        table = self.sources.to_csv(index=False).encode()
        write_result(Path(folder), {"results.npz": packed.getvalue(), "sources.csv": table})

    def __repr__(self) -> str:
        return f"<Location: {self.verdict}>"

    def _repr_html_(self) -> str:
        from thermolib.location.page import first_screen  # it loads matplotlib, which the result need not wait for

        return first_screen(self)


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
    time_axis: str | None = None,
    variable: str | None = None,
    frames: str | None = None,
    crop: str | None = None,
    binning: int = 1,
    weights: Result | None = None,
) -> Location:
    """Locates heat that was released inside a part, and fits the experiment to the recording on the way.

    A recording that no such heat explains raises `InputError`.

    Args:
        source: A path, a `Recording`, or an array (time, y, x) of raw camera values.
        fps: Frames a second, if the file does not say.
        pixel_mm: The size of one of the file's pixels on the part.
        depth_mm: The part's thickness, or less if heat has no time to come from deeper.
        diffusivity: Through the thickness in m²/s. Like the next two, it is where the fit starts.
        pulse_s: How long the heating lasted.
        heating_start: The frame at which it began.
        fixed: The names of those among the last three that are to be held as given.
        method: "spectral", "spectral_untrained", or one of paper B's, which is told the fitted values.
        time_axis: As in `load`, like `variable`, `frames`, `crop` and `binning`.
        weights: A network of your own training, in place of the method's shipped one.

    >>> from thermolib import slab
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
    told = {"diffusivity": diffusivity, "pulse_s": pulse_s, "heating_start": heating_start}
    held, reconstructor = _held(fixed, told), method_named(method)

    recording = as_recording(source, fps, time_axis, variable, frames, crop, binning)
    window, voxel_mm = recording.window, pixel_mm * recording.window.binning
    check_depth(depth := round(depth_mm / voxel_mm))
    if len(recording.frames) < FEWEST_FRAMES or min(window.shape[1:]) < FEWEST_PIXELS:
        raise InputError(f"The recording needs at least {FEWEST_FRAMES} frames of {FEWEST_PIXELS} pixels a side.")
    size = 8 * recording.frames.size + reconstructor.bytes_per_voxel * depth * recording.frames[0].size
    require_memory(size, "bin or crop the frames, or model less depth")
    rise = temperature_rise(recording)
    places, health = (
        (recording.clock - recording.clock[0]) / rise.step,
        summarise(name_of(source), recording, rise.health, rise.dead),
    )
    del recording  # it is as big as the rise

    to_fourier = rise.step / (voxel_mm / 1000) ** 2
    given = Given(
        diffusivity and diffusivity * to_fourier,
        None if pulse_s is None else min(pulse_s / rise.step, len(rise.frames)),
        None if heating_start is None else float(places[window.frame_index(heating_start, "--heating-start")]),
        held,
    )
    if given.diffusivity:
        Physics(given.diffusivity, depth).check(len(rise.frames))
    record = reduced(film := torch.from_numpy(rise.frames), depth)
    settings = {
        "fps": fps,
        "pixel_mm": pixel_mm,
        "depth_mm": depth_mm,
        **told,
        "fixed": fixed or None,
        "method": method,
    }
    settings |= {
        "time_axis": time_axis,
        "variable": variable,
        "frames": frames,
        "crop": crop,
        "binning": binning if binning > 1 else None,
    }
    volume = np.zeros((depth, *film.shape[1:]), np.float32)
    result = Location(volume, voxel_mm, window, health, record, rise.step, name_of(source), settings)
    if (calibration := calibrate(record, given, rise.health.stretched)) is None:
        return result

    experiment = calibration.fit.experiment
    first = max(0, round(experiment.start))
    Physics(experiment.through, depth).check(len(film) - first)
    is_learned = reconstructor.trained and reconstructor.in_3d
    result.volume, result.check, reach = calibrated_inverse(
        film, calibration, (weights or shipped_weights(method)) if is_learned else None
    )
    if (
        not reconstructor.in_3d
    ):  # paper B's methods give no temperatures, so the check and the reach are the spectral ones
        physics = Physics(experiment.through, depth, min(round(experiment.pulse), len(film) - first))
        result.volume = apply_method(method, (film[first:] - film[: first + 1].mean(dim=0))[None], physics, weights)[
            0
        ].numpy()
    result.calibration, result.is_isotropic, result.reach_mm = calibration, calibration.is_isotropic, reach * voxel_mm
    result.diffusivity = experiment.through / to_fourier
    result.in_plane_diffusivity = experiment.along_y / to_fourier, experiment.along_x / to_fourier
    result.pulse_s, result.biot = experiment.pulse * rise.step, experiment.loss * depth
    result.heating_start = (
        float(np.interp(experiment.start, places, window.frames)) + min(experiment.start, 0) * window.frames.step
    )
    result.unexplained = calibration.fitter.unexplained(result.check)
    return result
