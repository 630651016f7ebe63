"""The sources and the fitted experiment, in the units of the user."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import pandas as pd
from skimage import measure

from thermolib.location.calibration import Calibration
from thermolib.location.experiment import Experiment
from thermolib.location.fitting import Fit
from thermolib.location.reduction import Reduced
from thermolib.recording.stack import Window

UNKNOWN = Experiment(*[np.nan] * len(Experiment._fields))


class Grid(NamedTuple):
    """The voxels and the even frames in which the fit counts. `places` says where each frame that was read lies."""

    window: Window
    voxel_mm: float
    frame_s: float
    places: np.ndarray

    @property
    def to_fourier(self) -> float:
        """Δt/Δx², which turns a diffusivity in m²/s into the fit's."""
        return self.frame_s / (self.voxel_mm / 1000) ** 2

    def file_frame(self, place: float) -> float:
        """The frame of the file at that `place`, which may lie before the first."""
        frames = self.window.frames
        return float(np.interp(place, self.places, frames)) + min(place, 0) * frames.step


@dataclass(frozen=True, repr=False)
class Estimate:
    """The numbers of a `Location`. Its pictures are made from these."""

    name: str
    settings: Mapping[str, object]
    health: pd.DataFrame
    grid: Grid
    record: Reduced
    calibration: Calibration | None
    volume: np.ndarray
    check: Fit | None
    reach_mm: float

    @property
    def _experiment(self) -> Experiment:
        return self.calibration.fit.experiment if self.calibration else UNKNOWN

    @property
    def voxel_mm(self) -> float:
        return self.grid.voxel_mm

    @property
    def is_isotropic(self) -> bool:
        return self.calibration is None or self.calibration.is_isotropic

    @property
    def diffusivity(self) -> float:
        return self._experiment.through / self.grid.to_fourier

    @property
    def in_plane_diffusivity(self) -> tuple[float, float]:
        return self._experiment.along_y / self.grid.to_fourier, self._experiment.along_x / self.grid.to_fourier

    @property
    def pulse_s(self) -> float:
        return self._experiment.pulse * self.grid.frame_s

    @property
    def heating_start(self) -> float:
        return self.grid.file_frame(self._experiment.start)

    @property
    def biot(self) -> float:
        return self._experiment.loss * len(self.volume)

    @property
    def unexplained(self) -> float:
        return self.calibration.fitter.unexplained(self.check) if self.calibration and self.check else 0.0

    @property
    def sources(self) -> pd.DataFrame:
        """A row for each connected region above 0.5, the largest first and numbered from 1.

        Its centre counts from the corner of the file's frames and from the surface. `size_mm` is the diameter of a ball
        of its volume, and `length_mm` its extent along its longest axis.
        """
        window, rows = self.grid.window, []
        corner = np.array([0, window.rows.start, window.columns.start]) / window.binning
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
