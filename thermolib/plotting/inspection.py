"""The pictures of an inspection report."""

from collections.abc import Sequence
from typing import Any

import matplotlib.pyplot as plt
import numpy as np
from IPython.display import display
from matplotlib.figure import Figure

from thermolib.plotting.display import WIDTH, to_png
from thermolib.plotting.images import gallery, outline
from thermolib.recording.stack import Window


def findings_map(picture: np.ndarray, part: np.ndarray, regions: Sequence[np.ndarray], window: Window) -> Figure:
    """The defect map with its findings outlined and numbered. What is not the part is left white."""
    title = "defect map" + ("" if part.all() else " (white: holder or background, not inspected)")
    limits = (0, max(2.0, float(picture.max())))  # a sound part's noise must not fill the scale
    figure = gallery({title: np.where(part, picture, np.nan)}, 1, "higher is more suspect", limits, window=window)
    outline(figure.axes[0], np.any([np.zeros_like(part), *regions], axis=0))
    for number, region in enumerate(regions[:100], 1):
        rows, columns = window.file_pixel(*np.nonzero(region))
        beside: dict[str, Any] = {"xytext": (3, 0), "textcoords": "offset points", "va": "center"}
        figure.axes[0].annotate(str(number), (columns.max(), rows.mean()), color="cyan", **beside)
    return figure


def curve_pairs(times: np.ndarray, pairs: Sequence[tuple[np.ndarray, np.ndarray]], clock: str, log: bool) -> Figure:
    """Each finding's curve and its surroundings', on log axes if `log`, with their difference."""
    columns = min(len(pairs), 4)
    lines = -(-len(pairs) // columns)
    # The layout is set by hand, since solving it for dozens of axes takes seconds.
    figure = plt.figure(figsize=(WIDTH, height := 1.75 * lines + 0.9), layout="none")
    margins = {"left": 0.08, "right": 0.95, "top": 1 - 0.65 / height, "bottom": 0.5 / height}
    grid = figure.add_gridspec(lines, columns, wspace=0.55, hspace=0.5, **margins)
    for number, (curve, surroundings) in enumerate(pairs):
        axes = figure.add_subplot(grid[number])
        gap = axes.twinx()
        drawn = axes.plot(times, curve, "#d1281e") + axes.plot(times, surroundings, "k--", lw=1)
        drawn += gap.plot(times, curve - surroundings, "#0173b2", lw=0.9)
        if log and surroundings.max() > 0:
            axes.set(xscale="log", yscale="log")
            axes.minorticks_off()
            axes.xaxis.set_major_formatter("{x:g}")
            axes.yaxis.set_major_formatter("{x:g}")
            axes.set_yticks([float(f"{value:.2g}") for value in np.geomspace(*axes.get_ylim(), 5)[1:-1]])
        gap.tick_params(colors="#0173b2", labelsize=8)
        axes.set(title=f"finding {number + 1}", ylabel="" if number % columns else "rise" if log else "value")
        if number + columns >= len(pairs):
            axes.set_xlabel(f"time ({clock})")
    figure.legend(drawn, ["finding", "surroundings", "difference (right axis)"], loc="upper center", ncols=3)
    return figure


def frame_slider(frames: np.ndarray, times: np.ndarray, clock: str) -> None:
    """A slider through `frames` (time, y, x), which needs a running kernel."""
    import ipywidgets

    def draw(change: Any = None) -> None:
        picture.value = to_png(gallery({f"{times[slider.value]:.4g} {clock}": frames[slider.value]}))

    slider = ipywidgets.IntSlider(len(frames) // 10, 0, len(frames) - 1, description="frame", continuous_update=False)
    picture = ipywidgets.Image(format="png")
    slider.observe(draw, "value")
    draw()
    display(ipywidgets.VBox([slider, picture]), exclude=["text/plain"])
