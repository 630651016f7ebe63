"""From the detector's map to a list: where each finding is, how large and how clear."""

from dataclasses import dataclass

import numpy as np
import pandas as pd
from scipy import ndimage, spatial

from thermolib.recording.stack import Window

THRESHOLD = 2.5  # log-odds; gives about one false finding in five validation scenes
Pixels = tuple[np.ndarray, np.ndarray]  # rows and columns


def extent(pixels: tuple[np.ndarray, ...]) -> tuple[float, float]:
    """Length and width of the narrowest rectangle round the `pixels`, at any angle."""
    middles_of_sides = np.transpose(pixels)[:, None] + [[0.5, 0], [-0.5, 0], [0, 0.5], [0, -0.5]]
    hull = spatial.ConvexHull(middles_of_sides.reshape(-1, 2))
    corners, across = hull.points[hull.vertices], hull.equations[:, :2]
    widths = np.ptp(corners @ across.T, axis=0)
    lengths = np.ptp(corners @ (across[:, ::-1] * [1, -1]).T, axis=0)
    width, length = min(zip(widths.round(6), lengths.round(6), strict=True))
    return float(length), float(width)


@dataclass(frozen=True, eq=False)
class Finding:
    """The `pixels` that are more likely flawed than not, and the map's peak among them.

    `inwards` is each pixel's distance from the outline, and `values` is the map there.
    """

    pixels: Pixels
    inwards: np.ndarray
    values: np.ndarray
    score: float

    @property
    def position(self) -> tuple[int, int]:
        """(y, x) of the innermost pixel, or of the most central and then the clearest among several."""
        offsets = np.hypot(*(axis - axis.mean() for axis in self.pixels))
        best = np.lexsort((self.values, -offsets.round(6), self.inwards))[-1]
        return int(self.pixels[0][best]), int(self.pixels[1][best])

    @property
    def core(self) -> Pixels:
        """The pixels of its inner half."""
        inner = self.inwards > self.inwards.max() / 2
        return self.pixels[0][inner], self.pixels[1][inner]

    def without(self, marked: np.ndarray) -> "Finding | None":
        """What is left of it over two pixels from the `marked` pixels (y, x), if that is a quarter of it."""
        if not marked[self.pixels].any():
            return self
        is_left = ~ndimage.maximum_filter(marked, 5)[self.pixels]
        if is_left.mean() < 0.25:
            return None
        return _finding((self.pixels[0][is_left], self.pixels[1][is_left]), self.values[is_left])

    @property
    def size(self) -> tuple[float, float]:
        """Its length and width in pixels."""
        return extent(self.pixels)


def _finding(pixels: Pixels, values: np.ndarray) -> Finding:
    within = tuple(axis - axis.min() + 1 for axis in pixels)
    inside = np.zeros([axis.max() + 2 for axis in within], bool)
    inside[within] = True
    return Finding(pixels, ndimage.distance_transform_edt(inside)[within], values, float(values.max()))


def list_findings(log_odds: np.ndarray, threshold: float | None = None) -> list[Finding]:
    """The connected regions above zero in `log_odds` (y, x) whose peak reaches the `threshold`, the clearest first."""
    regions, _ = ndimage.label(log_odds > 0, np.ones((3, 3)))
    findings = []
    for number, box in enumerate(ndimage.find_objects(regions), 1):
        inside = regions[box] == number
        values = log_odds[box][inside]
        if values.max() >= (THRESHOLD if threshold is None else threshold):
            rows, columns = np.nonzero(inside)
            findings.append(_finding((rows + box[0].start, columns + box[1].start), values))
    return sorted(findings, key=lambda finding: -finding.score)


def as_labels(findings: list[Finding], shape: tuple[int, ...]) -> np.ndarray:
    """(y, x) int: each finding's pixels hold its number, from 1."""
    labels = np.zeros(shape, int)
    for number, finding in enumerate(findings, 1):
        labels[finding.pixels] = number
    return labels


def as_table(findings: list[Finding], window: Window, pixel_mm: float | None) -> pd.DataFrame:
    """A row for each finding, numbered from 1, in the pixels of the file and in millimetres if those are known."""
    y, x = window.file_pixel(*np.array([finding.position for finding in findings], int).reshape(-1, 2).T)
    area = np.array([len(finding.inwards) for finding in findings], int) * window.binning**2
    length, width = np.reshape([finding.size for finding in findings], (-1, 2)).T * window.binning
    table = pd.DataFrame({"y_px": y, "x_px": x, "area_px": area, "score": np.round([f.score for f in findings], 1)})
    if pixel_mm:
        sizes = {"y_mm": y, "x_mm": x, "area_mm2": area * pixel_mm, "width_mm": width, "length_mm": length}
        table = table.assign(**{name: (values * pixel_mm).round(2) for name, values in sizes.items()})
    return table.assign(width_px=width.round(1), length_px=length.round(1)).set_axis(1 + np.arange(len(table)))
