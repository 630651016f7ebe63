"""The figures of an inspection."""

from typing import Any

import matplotlib.pyplot as plt
import numpy as np
from matplotlib import colormaps, patheffects
from matplotlib.figure import Figure
from scipy import ndimage

from thermolib.inspection.analysis import Analysis
from thermolib.inspection.detector import sound_pixels
from thermolib.plotting import WIDTH, gallery, outline

MOST_NUMBERS, MOST_POINTS = 60, 4000
MOST_SIDE_VIEWS, MOST_CURVES = 40, 6
SPIKE = 3  # samples after a flash in which the lamp and the surface still show
NOT_READ = "0.72"


def _scale(result: Analysis) -> tuple[float, str]:
    """What one of the file's pixels measures on the axes, and the unit."""
    return (result.pixel_mm, "mm") if result.pixel_mm else (1, "pixels")


def _numbered_map(
    result: Analysis, picture: np.ndarray, label: str, cmap: str, limits: tuple[float, float], with_review: bool = False
) -> Figure:
    """`picture` with the findings outlined and numbered. NaN is grey."""
    window, aspect = result.history.recording.window, np.divide(*picture.shape).clip(0.3, 1.6)
    side = min(5.2, 4.3 / aspect)
    figure = plt.figure(figsize=(side, side * aspect), layout="none")  # the labels lie outside, and are saved with it
    axes = figure.add_axes((0, 0, 1, 1))
    colours = colormaps[cmap].with_extremes(bad=NOT_READ)
    scale, unit = _scale(result)
    extent: Any = tuple(scale * edge for edge in window.extent)
    drawn = axes.imshow(picture, colours, vmin=limits[0], vmax=limits[1], extent=extent, interpolation="nearest")
    figure.colorbar(drawn, axes.inset_axes((1.03, 0, 0.04, 1)), label=label)
    axes.set(xlabel=f"x ({unit})", ylabel=f"y ({unit})")
    outline(axes, result.labels > 0)
    halo = patheffects.withStroke(linewidth=2.5, foreground="black")
    style: dict[str, Any] = {"color": "white", "size": 11, "weight": "bold", "path_effects": [halo]}
    numbered = {str(number): finding for number, finding in enumerate(result.regions[:MOST_NUMBERS], 1)}
    if with_review and result.doubts:
        outline(axes, result.review_labels > 0, "white")
        axes.collections[-1].set_linestyle("dashed")
        numbered |= {f"R{number}": region for number, (_, region) in enumerate(result.doubts, 1)}
    for number, finding in numbered.items():
        # The number goes beside a small finding, towards the middle of the frame, so that it hides nothing.
        (y, x), is_wide = finding.position, finding.inwards.max() > 0.035 * max(picture.shape)
        way = 0 if is_wide else 1 if x < 0.9 * picture.shape[1] else -1
        row, column = window.file_pixel(np.array(y), np.array(x + way * finding.inwards.max()))
        place: dict[str, Any] = {"ha": ["center", "left", "right"][way], "va": "center", "textcoords": "offset points"}
        axes.annotate(number, (scale * float(column), scale * float(row)), (2 * way, 0), **place, **style)
    return figure


def defect_map(result: Analysis) -> Figure:
    """The detector's score. What was not inspected is grey."""
    picture = np.where(result.inspected, result.defect_map, np.nan)
    return _numbered_map(result, picture, "score (log-odds of a flaw)", "inferno", (-8, 8), with_review=True)


def depth_map(result: Analysis) -> Figure:
    """The depth of the first flaw or of the back wall, which must be known somewhere."""
    deepest = 1.1 * float(np.nanpercentile(result.depth_mm, 99))
    return _numbered_map(result, result.depth_mm, "depth (mm)", "viridis", (0, deepest))


def depth_in_3d(result: Analysis) -> Figure:
    """Each pixel of a finding as a point at its depth, seen obliquely from above. Some depth must be known."""
    window, (scale, unit) = result.history.recording.window, _scale(result)
    rows, columns = np.nonzero((result.labels > 0) & np.isfinite(result.depth_mm))
    rows, columns = (axis[:: 1 + len(axis) // MOST_POINTS] for axis in (rows, columns))
    (y, x), depths = window.file_pixel(rows, columns), result.depth_mm[rows, columns]
    deepest = result.thickness_mm or 1.2 * depths.max()
    left, right, bottom, top = (scale * edge for edge in window.extent)
    figure = plt.figure(figsize=(7.5, 4.4), layout="none")
    axes: Any = figure.add_axes((0, 0, 0.85, 1), projection="3d")
    drawn = axes.scatter(
        scale * x, scale * y, depths, c=depths, cmap="viridis", vmin=0, vmax=deepest, s=7, depthshade=False
    )
    axes.plot([left, right, right, left, left], [top, top, bottom, bottom, top], 0, color="0.3", lw=0.8)
    axes.set(xlim=(left, right), ylim=(bottom, top), zlim=(max(deepest, depths.max()), 0))
    axes.set(xlabel=f"x ({unit})", ylabel=f"y ({unit})", zlabel="depth (mm)")
    axes.set_box_aspect((right - left, bottom - top, 0.45 * max(right - left, bottom - top)))
    axes.view_init(20, -70)
    figure.colorbar(drawn, figure.add_axes((0.87, 0.2, 0.02, 0.6)), label="depth (mm)").ax.invert_yaxis()
    return figure


def _panels(count: int) -> tuple[Figure, list[plt.Axes]]:
    """Four to a line. The layout is set by hand, since solving it for a dozen axes is slow."""
    lines = -(-count // 4)
    figure = plt.figure(figsize=(WIDTH, height := 2.0 * lines + 0.4), layout="none")
    margins = {"left": 0.07, "right": 0.99, "top": 1 - 0.3 / height, "bottom": 0.5 / height}
    grid = figure.add_gridspec(lines, 4, wspace=0.3, hspace=0.6, **margins)
    return figure, [figure.add_subplot(grid[number]) for number in range(count)]


def side_views(result: Analysis) -> Figure:
    """A cut along x through each of the clearest findings: what is sound material, and where the echo comes from."""
    window, findings = result.history.recording.window, result.regions[:MOST_SIDE_VIEWS]
    (figure, panels), (scale, unit) = _panels(len(findings)), _scale(result)
    deepest = 1.15 * np.nanpercentile(result.depth_mm, 99)
    for number, (axes, finding) in enumerate(zip(panels, findings, strict=True), 1):
        (y, _), margin = finding.position, 3 + np.ptp(finding.pixels[1]) // 3
        columns = np.arange(result.labels.shape[1])[
            max(0, finding.pixels[1].min() - margin) : finding.pixels[1].max() + margin + 1
        ]
        (row,), x = window.file_pixel(np.array([y]), columns)
        x, depths, own = scale * x, result.depth_mm[y, columns], result.labels[y, columns] == number
        axes.fill_between(x, 0, np.nan_to_num(depths), step="mid", color="0.85", lw=0)
        axes.plot(x[own], depths[own], ".", color="#d1281e", ms=4)
        depth, error = result.findings.loc[number, ["depth_mm", "depth_error_mm"]]
        axes.errorbar(scale * result.findings.x_px[number], depth, error, color="k", marker="_", capsize=3, lw=1)
        axes.set(title=f"finding {number}, along row {row}", xlabel=f"x ({unit})", xlim=x[[0, -1]], ylim=(deepest, 0))
        axes.set_ylabel("depth (mm)" if number % 4 == 1 else "")
    return figure


def _span(*values: np.ndarray | float) -> tuple[float, float]:
    joined = np.hstack(values)
    return joined.min() - 0.1 * np.ptp(joined), joined.max() + 0.1 * np.ptp(joined)


def curves(result: Analysis) -> Figure:
    """For each of the clearest findings, its core's curve beside that of the nearest sound material, and their gap."""
    cooling, findings = result.history.cooling, result.regions[:MOST_CURVES]
    recording, (figure, panels) = result.history.recording, _panels(2 * len(findings))
    sound = np.nonzero(sound_pixels(result.inspected, ndimage.maximum_filter(result.labels > 0, 3) | result.marked))
    clock, unit = "frames" if recording.times is None else "s", recording.unit or "camera values"
    # The later samples set the scale, or the first one's spike would flatten all else.
    settled, later = slice(SPIKE, None), cooling.times >= cooling.times[-1] / 25
    for number, (finding, both, gap) in enumerate(zip(findings, panels[::2], panels[1::2], strict=True), 1):
        distances = np.hypot(*(axis - middle for axis, middle in zip(sound, finding.position, strict=True)))
        near = distances.argsort()[: 3 * len(finding.inwards) + 100]
        nearby = cooling.rise[:, sound[0][near], sound[1][near]].mean(axis=1)
        own = cooling.rise[:, *(finding.without(result.marked) or finding).core].mean(axis=1)
        both.plot(cooling.times, own, "#d1281e", label="finding")
        both.plot(cooling.times, nearby, "k", lw=1, label="sound")
        both.set(title=f"{number}: rise ({unit})", xlabel=f"time ({clock})", ylim=_span(own[later], nearby[later]))
        gap.axhline(0, color="0.6", lw=0.8)
        gap.plot(cooling.times, own - nearby, "#d1281e")
        gap.set(title=f"{number}: difference", xlabel=f"time ({clock})", ylim=_span((own - nearby)[settled], 0))
    panels[0].legend(fontsize=8)
    return figure


def mean_curve(result: Analysis) -> Figure:
    """The mean of each frame, with the frames that were analysed."""
    history = result.history
    clock, unit = history.recording.clock, "frames" if history.recording.times is None else "s"
    figure, axes = plt.subplots(figsize=(WIDTH, 2.3))
    axes.plot(clock, history.health.curve, "k")
    first = history.frames[0] if history.excitation.traits.is_lit else history.excitation.end
    axes.axvspan(clock[first], clock[history.frames[-1]], alpha=0.12, label="analysed")
    axes.set(xlabel=f"time ({unit})", ylabel="frame mean")
    axes.legend()
    return figure


def lock_in(result: Analysis) -> Figure:
    """Amplitude and phase at the lamp's frequency."""
    pictures = (np.where(result.inspected, picture, np.nan) for picture in result.history.lock_in)
    titles = f"amplitude ({result.history.recording.unit or 'camera values'})", "phase (degrees from the frame's)"
    return gallery(dict(zip(titles, pictures, strict=True)), window=result.history.recording.window)
