"""The sources and the fitted experiment, in the units of the user."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np
import pandas as pd
from skimage import measure

from thermolib.location.depth_scale import Calibration
from thermolib.location.experiment import Experiment
from thermolib.location.inverse import Picture
from thermolib.location.judgement import in_words, widened
from thermolib.location.reduction import Reduced
from thermolib.recording.stack import Window

UNKNOWN = Experiment(*[np.nan] * len(Experiment._fields))
MOST_SIDEWAYS = 9  # how many times faster than through its thickness a composite may conduct along it
ROUND = 1.5  # a source has no dip unless it is so many times longer than thick


def _dip(voxels: np.ndarray) -> float:
    """In degrees from the surface: of the plane of flat `voxels` (n, 3), or of the axis of long ones."""
    variances, axes = np.linalg.eigh(np.cov(voxels.T, ddof=0) + np.eye(3) / 12)
    thickness, width, length = np.sqrt(variances)
    if length < ROUND * thickness:
        return np.nan
    is_flat = width / thickness > length / width
    return float(np.degrees(np.arccos(abs(axes[0, 0])) if is_flat else np.arcsin(abs(axes[0, 2]))))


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
    depth: int  # the given one, in voxels
    record: Reduced
    calibration: Calibration | None
    picture: Picture | None

    @cached_property
    def volume(self) -> np.ndarray:
        drawn = self.picture.volume if self.picture else np.zeros((0, *self.record.view.shape[1:]), np.float32)
        rows = max(self.depth, 1 + np.flatnonzero(drawn.max(axis=(1, 2)) > 0.5).max(initial=0))
        return np.pad(drawn[:rows], ((0, max(0, rows - len(drawn))), (0, 0), (0, 0)))

    @property
    def reach_mm(self) -> float:
        return self.picture.reach * self.voxel_mm if self.picture else 0.0

    @property
    def _experiment(self) -> Experiment:
        return self.calibration.fit.experiment if self.calibration else UNKNOWN

    @property
    def sees_only_part(self) -> bool:
        """Does the reach end above both the far face and the bottom of the volume?"""
        return bool(self.picture and self.picture.reach < min(len(self.volume), len(self.picture.volume)))

    @property
    def voxel_mm(self) -> float:
        return self.grid.voxel_mm

    @property
    def is_isotropic(self) -> bool | None:
        return self.calibration and {"isotropic": True, "composite": False}.get(self.calibration.material)

    @property
    def thickness_mm(self) -> float:
        return (
            self._experiment.thickness * self.voxel_mm if self.calibration and self.calibration.shows_wall else np.nan
        )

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
        return self._experiment.loss * self._experiment.thickness

    @property
    def unexplained(self) -> float:
        return self.record.unexplained(self.picture.residual) if self.picture else 0.0

    @property
    def judgement(self) -> str:
        return in_words(self.unexplained)

    @cached_property
    def sources(self) -> pd.DataFrame:
        """A row for each connected region above 0.5, the largest first and numbered from 1.

        Its centre counts from the corner of the file's frames and from the surface. `size_mm` is the diameter of a ball
        of its volume, and `length_mm` its extent along its longest axis. It spans the depths from `top_mm` to
        `deepest_mm`, and `dip_deg` is its angle to the surface, or NaN if it is round. `least_depth_mm` is `depth_mm`
        unless the material may be a composite.
        """
        window, voxel, rows = self.grid.window, self.voxel_mm, []
        corner = np.array([0, window.rows.start, window.columns.start]) / window.binning
        labels = measure.label(self.volume > 0.5)
        with_edges = measure.regionprops(widened(labels, 1), self.volume)  # which place a thin one
        for region, with_edge in zip(measure.regionprops(labels), with_edges, strict=True):
            depth, y, x = np.add(with_edge.centroid_weighted, corner + 0.5)
            length = np.ptp(region.coords @ np.linalg.eigh(region.inertia_tensor)[1][:, 0]) + 1
            lengths = voxel * np.array([y, x, depth, region.bbox[0], region.equivalent_diameter_area, length])
            rows.append([*lengths, region.area * voxel**3, region.bbox[3] * voxel, _dip(region.coords)])
        columns = ["y_mm", "x_mm", "depth_mm", "top_mm", "size_mm", "length_mm", "volume_mm3", "deepest_mm", "dip_deg"]
        table = pd.DataFrame(np.reshape(rows, (-1, len(columns))), columns=columns)
        table["least_depth_mm"] = table.depth_mm / (MOST_SIDEWAYS**0.5 if self.is_isotropic is None else 1)
        table = table.round(3).round({"dip_deg": 0})
        return table.sort_values("volume_mm3", ascending=False).set_axis(1 + np.arange(len(table)))

    @property
    def verdict(self) -> str:
        """The count of sources, in a sentence."""
        if self.calibration is None:
            return "No heat source: the recording cannot be told from noise and drift."
        count = len(self.sources)
        return f"{count} heat source{'s' * (count > 1)}." if count else "The heat comes from beyond the frame."
