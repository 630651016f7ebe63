"""From the defect map to a list: where each finding is, how large, how clear and how deep."""

from dataclasses import dataclass

import numpy as np
from scipy import ndimage

from thermolib.inspection.defect_map import Anomalies, Peaks
from thermolib.recording.preprocessing import Cooling

THRESHOLD = 8.0  # standard deviations; sound simulated panels reach about 6
TAIL_FACTOR = 2.3  # times the sound pixels' 99.9th percentile, which raises the threshold on a cluttered surface


@dataclass(frozen=True)
class Finding:
    """`region` (y, x) is where the map exceeds half its peak, and (`y`, `x`) its innermost pixel.

    `curve` and `surroundings` (time,) are the mean rise of its core and of the sound pixels near it.
    `dismissed` says why it is probably no defect, if so.
    """

    y: int
    x: int
    region: np.ndarray
    score: float
    curve: np.ndarray
    surroundings: np.ndarray
    dismissed: str | None

    @property
    def area(self) -> int:
        return int(self.region.sum())

    @property
    def width(self) -> float:
        """The diameter in pixels of a disc of the same area."""
        return float(2 * np.sqrt(self.area / np.pi))


def _dismissal(curve: np.ndarray, surroundings: np.ndarray, cooling: Cooling, at_edge: bool) -> str | None:
    """A mark on the surface is there from the first frame, whereas a buried defect's contrast has to grow.

    But a shallow defect may have peaked during a long pulse or before a slow camera's first frame. So a
    contrast that only fades counts as a mark just after a flash that was filmed early.
    """
    if not cooling.has_baseline:
        return None
    pieces = [np.arange(1), *np.array_split(np.arange(1, len(curve)), min(16, len(curve) - 1))]
    warm = [piece for piece in pieces if surroundings[piece].mean() > 0.02 * surroundings[0] > 0]
    contrast = np.array([curve[piece].mean() / surroundings[piece].mean() - 1 for piece in warm])
    if len(contrast) < 3:
        return None
    fading = contrast * np.sign(contrast[0])
    growth = max(np.max(fading - np.minimum.accumulate(fading)), -fading.min())
    early = cooling.heating.kind == "flash" and cooling.times[0] < cooling.times[-1] / 300
    dominant = fading[0] > max(0.05, 1.5 * np.abs(fading[1:]).max())
    if np.ptp(fading) < 0.2 * fading[0] or (early and (growth < 0.2 * fading[0] or dominant)):
        return "a mark on the surface"
    return "a cool edge or corner" if at_edge and contrast.max() < -0.25 * contrast.min() else None


def _in_halo(weak: Finding, strong: Finding) -> bool:
    """The heat that spreads from a defect has a curve of its own, and can make a second peak right beside it."""
    gap = np.hypot(weak.y - strong.y, weak.x - strong.x) - (weak.width + strong.width) / 2
    return weak.score < strong.score / 3 and gap < max(3, strong.width / 4)


def threshold(anomalies: Anomalies) -> float:
    """The score that a finding must reach in this recording."""
    return max(THRESHOLD, TAIL_FACTOR * float(np.percentile(anomalies.distances.max(axis=0)[anomalies.sound], 99.9)))


def list_findings(cooling: Cooling, anomalies: Anomalies, peaks: Peaks) -> list[Finding]:
    """The peaks above the `threshold`, the clearest first. Peaks whose regions touch are one finding."""
    clear = peaks.score >= threshold(anomalies)
    regions, _ = ndimage.label(ndimage.binary_fill_holes(clear & (peaks.share >= 0.5)), np.ones((3, 3)))
    edge = anomalies.part & ~ndimage.binary_erosion(anomalies.part, iterations=2)
    findings = []
    for label in np.unique(regions[clear & (peaks.share > 0.999)]):  # a region with no summit is only a slope
        region = regions == label
        inwards = ndimage.distance_transform_edt(np.pad(region, 1))[1:-1, 1:-1]
        y, x = np.unravel_index(np.argmax(inwards + 0.01 * peaks.share * region), region.shape)
        candidates = anomalies.sound & ~region
        outwards = ndimage.distance_transform_edt(~region)
        near = candidates & (outwards <= np.sort(outwards[candidates])[: 3 * region.sum() + 100][-1])
        curve, around = (cooling.rise[:, where].mean(axis=1) for where in (inwards > inwards.max() / 2, near))
        dismissed = _dismissal(curve, around, cooling, bool(edge[region].any()))
        findings.append(Finding(int(y), int(x), region, float(peaks.score[region].max()), curve, around, dismissed))
    findings.sort(key=lambda finding: -finding.score)
    return [
        finding for n, finding in enumerate(findings) if not any(_in_halo(finding, other) for other in findings[:n])
    ]


def depth_mm(finding: Finding, times: np.ndarray, diffusivity: float) -> float:
    """The depth L below the surface, from a flash recording with `times` in seconds; NaN if it cannot be read.

    Heat that returns from depth L gives the contrast c₀ + A exp(-L²/αt). That holds before the heat
    has gone round the defect or bounced twice, so it is fitted up to half of the contrast's peak.
    """
    contrast = finding.curve / np.maximum(finding.surroundings, 1e-30) - 1
    change = ndimage.uniform_filter1d(contrast, 3)
    change -= np.median(change[: max(1, int(np.argmax(np.abs(change - change[0]))) // 4)])
    # The first excursion gives the sign: a drilled hole is warm first, and cold once its thin cover has cooled.
    change *= np.sign(change[np.argmax(np.abs(change) >= 0.4 * np.abs(change).max())])
    below = np.flatnonzero(change[: change.argmax()] < min(0.5 * change.max(), 0.5))
    count = max(4, int(below.max(initial=0)) + 2)
    delays = np.geomspace(times[0] / 3, 10 * times[count - 1], 400)
    shapes = np.exp(-delays[:, None] / times[:count])
    shapes -= shapes.mean(axis=1, keepdims=True)
    best = int(np.argmax(np.abs(shapes @ contrast[:count]) / np.linalg.norm(shapes, axis=1)))
    return 1000 * float(np.sqrt(diffusivity * delays[best])) if 0 < best < len(delays) - 1 else np.nan
