"""The notebooks' shared look: one colour per method, images with colour bars, prose made from results."""

import io
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
from IPython.display import Image, Markdown, display
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from PIL import Image as Picture
from scipy import ndimage

from thermolib.recording.stack import Window
from thermolib.store import write_atomically

WIDTH = 10.5  # inches
COLOURS = {
    "Raw": "#8c8c8c",
    "TSR": "#029e73",
    "PCA": "#0173b2",
    "PPT": "#56b4e9",
    "DAT": "#de8f05",
    "1D-DCAE-AIRT": "#cc78bc",
    "C-AET": "#ca9161",
    "Masked-CAAE": "#d1281e",
    "Masked-CAAE (literal)": "#f2a39b",
    "Defect map": "#111111",
    "all zero": "#bbbbbb",
    "fkmig": "#7a5230",
    "tsaft": "#ca9161",
    "reg_tsaft": "#029e73",
    "e2e_cmp": "#56b4e9",
    "e2e_lrg": "#0173b2",
    "hybrid_cmp": "#de8f05",
    "hybrid_lrg": "#d1281e",
    "spectral_untrained": "#9467bd",
    "spectral": "#111111",
}


def use_style() -> None:
    plt.rcParams.update(
        {
            "figure.constrained_layout.use": True,
            "figure.figsize": (WIDTH, 3.4),
            "font.size": 9.5,
            "axes.titlesize": 10,
            "axes.spines.top": False,
            "axes.spines.right": False,
            "legend.frameon": False,
            "image.cmap": "inferno",
            "image.interpolation": "nearest",
        }
    )


def _png(figure: Figure) -> bytes:
    """Closes the figure. A palette makes the file a third of the size."""
    full, small = io.BytesIO(), io.BytesIO()
    figure.savefig(full, format="png", dpi=100, bbox_inches="tight", pad_inches=0.05, pil_kwargs={"compress_level": 0})
    plt.close(figure)
    picture = Picture.open(full).convert("RGB")
    picture.quantize(256, Picture.Quantize.MAXCOVERAGE, dither=Picture.Dither.NONE).save(small, "png")
    return small.getvalue()


def show(figure: Figure, path: Path | None = None) -> None:
    """Displays the figure, and saves it if there is a `path`."""
    png = _png(figure)
    display(Image(png))
    if path:
        write_atomically(path, png)


def show_table(table: pd.DataFrame) -> None:
    with pd.option_context("display.max_colwidth", None, "display.max_rows", None, "display.max_columns", None):
        display(table.astype(object).fillna(""))


def say(text: str) -> None:
    """Prose with computed numbers in it. It is Markdown, so never put a user's text in it."""
    display(Markdown(" ".join(text.split())))


def mean_and_spread(values: pd.Series, digits: int = 1) -> str:
    """ "12.3 ± 0.4": the mean and the standard deviation."""
    spread = f" ± {values.std():.{digits}f}" if values.count() > 1 else ""
    return f"{values.mean():z.{digits}f}{spread}"


def outline(axes: Axes, mask: np.ndarray, colour: str = "cyan") -> None:
    """Draws round the pixels of `mask`, over the image that `axes` shows."""
    if mask.any() and not mask.all():
        fine = np.kron(mask, np.ones((3, 3))) if mask.size < 50_000 else mask
        axes.contour(fine, [0.5], colors=colour, linewidths=0.6, extent=axes.images[0].get_extent(), origin="upper")


def gallery(
    images: Mapping[str, np.ndarray],
    columns: int | None = None,
    unit: str = "",
    limits: tuple[float, float] | None = None,
    pixel_mm: float | None = None,
    axes_names: tuple[str, str] = ("x", "y"),
    truth: np.ndarray | None = None,
    cmap: str | None = None,
    rows: Sequence[str] = (),
    window: Window | None = None,
) -> Figure:
    """Titled images on a grid, with `truth` outlined.

    With `limits` they share one colour bar. Otherwise each has its own, between its extreme half-percentiles.
    """
    columns = columns or min(len(images), 4)
    lines = -(-len(images) // columns)
    aspect = np.clip(np.divide(*next(iter(images.values())).shape), 0.15, 1.5)
    side = min((WIDTH - 1.6) / columns if limits else (WIDTH - 0.6) / columns - 0.75, 4.2 / aspect)
    size = (WIDTH, lines * (side * aspect + 0.32) + 0.5)
    figure, grid = plt.subplots(lines, columns, figsize=size, squeeze=False, layout="compressed")
    scale, length = (pixel_mm, "mm") if pixel_mm else (1, "px")
    for axes in grid.flat[len(images) :]:
        axes.remove()
    for number, (axes, (title, image)) in enumerate(zip(grid.flat, images.items(), strict=False)):
        low, high = limits or np.nanpercentile(image, [0.5, 99.5])
        extent = (0, image.shape[1] * scale, image.shape[0] * scale, 0) if pixel_mm else window and window.extent
        drawn = axes.imshow(image, cmap, vmin=low, vmax=high, extent=extent)
        axes.set_title(title.split("|")[0])  # what follows a bar only keeps equal titles apart
        if truth is not None:
            outline(axes, truth)
        if number + columns >= len(images):
            axes.set_xlabel(f"{axes_names[0]} ({length})")
        else:
            axes.set_xticks([])
        if number % columns:
            axes.set_yticks([])
        else:
            axes.set_ylabel(f"{rows[number // columns] if rows else ''}\n{axes_names[1]} ({length})".strip())
        if not limits:
            figure.colorbar(drawn, label=unit if number % columns == columns - 1 else "", aspect=12 * aspect**0.5)
    if limits:
        figure.colorbar(drawn, ax=figure.axes, label=unit, aspect=8 + 6 * size[1])
    return figure


def findings_map(picture: np.ndarray, part: np.ndarray, regions: Sequence[np.ndarray], window: Window) -> Figure:
    """The defect map with its findings outlined and numbered. What is not the part is left white."""
    title = "defect map" + ("" if part.all() else " (white: holder or background, not inspected)")
    limits = (0, max(2.0, float(picture.max())))  # a sound part's noise must not fill the scale
    figure = gallery({title: np.where(part, picture, np.nan)}, 1, "higher is more suspect", limits, window=window)
    outline(figure.axes[0], np.any([np.zeros_like(part), *regions], axis=0))
    for number, region in enumerate(regions[:100], 1):
        rows, columns = window.file_pixel(*np.nonzero(region))
        beside = {"xytext": (3, 0), "textcoords": "offset points", "va": "center"}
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
        picture.value = _png(gallery({f"{times[slider.value]:.4g} {clock}": frames[slider.value]}))

    slider = ipywidgets.IntSlider(len(frames) // 10, 0, len(frames) - 1, description="frame", continuous_update=False)
    picture = ipywidgets.Image(format="png")
    slider.observe(draw, "value")
    draw()
    display(ipywidgets.VBox([slider, picture]), exclude=["text/plain"])


def thumbnails(images: Mapping[str, np.ndarray], columns: int, **options: Any) -> Figure:
    """`gallery` of 8-bit pictures that were each scaled to their own range."""
    scaled = {title: image / 255 for title, image in images.items()}
    return gallery(scaled, columns, "share of each image's own range", (0, 1), **options)


def sections(images: Mapping[str, Any], columns: int = 2, down: str = "depth", **options: Any) -> Figure:
    """`gallery` of paper B's sections (depth or time, y)."""
    return gallery(
        {title: np.asarray(image) for title, image in images.items()},
        columns,
        axes_names=("y", down),
        **options,
    )


def error_curves(axes: Axes, table: pd.DataFrame, published: pd.DataFrame | None = None) -> None:
    """MSE × 1000 against SNR, a curve for each column; the published ones are dotted."""
    for name in table:
        axes.plot(table[name], "--" if name == "all zero" else "o-", color=COLOURS.get(name), label=name, ms=3)
    if published is not None:
        for name in published:
            axes.plot(published[name], ":", color=COLOURS[name])
        axes.plot([], ":", color="0.3", label="published")
    axes.set(xlabel="SNR (dB)", ylabel="MSE × 1000")
    axes.legend(loc="center left", bbox_to_anchor=(1, 0.5))


def solids(
    volumes: Mapping[str, np.ndarray], pixel_mm: float, truths: Sequence[np.ndarray] = (), columns: int = 4
) -> Figure:
    """3-D views of boolean volumes (depth, y, x), coloured by depth, with each one's truth in grey."""
    columns = min(columns, len(volumes))
    lines = -(-len(volumes) // columns)
    figure = plt.figure(figsize=(WIDTH, lines * min(5, 0.85 * WIDTH / columns)))
    for number, (title, volume) in enumerate(volumes.items()):
        axes: Any = figure.add_subplot(lines, columns, number + 1, projection="3d", computed_zorder=False)
        depth, height, width = np.multiply(volume.shape, pixel_mm)
        dot = max(1, 2e4 / columns / max(volume.shape) ** 2)
        if truths:
            axes.scatter(*_skin(truths[number], pixel_mm), s=3 * dot, c="0.75", lw=0, depthshade=False)
        x, y, z = _skin(volume, pixel_mm)
        drawn = axes.scatter(x, y, z, s=dot, c=z, cmap="viridis_r", vmin=0, vmax=depth, lw=0, depthshade=False)
        axes.set(xlim=(0, width), ylim=(height, 0), zlim=(depth, 0), xlabel="x (mm)", ylabel="y (mm)", title=title)
        axes.set_box_aspect((width, height, max(depth, 0.3 * width)), zoom=0.92)
        axes.locator_params(nbins=3)
        axes.tick_params(pad=-2)
        axes.xaxis.labelpad = axes.yaxis.labelpad = -4
    figure.colorbar(drawn, ax=figure.axes, label="depth (mm)", shrink=0.7).ax.invert_yaxis()
    return figure


def _skin(volume: np.ndarray, pixel_mm: float) -> np.ndarray:
    """(x, y, z) in mm of at most 8,000 surface voxels."""
    points = np.argwhere(volume & ~ndimage.binary_erosion(volume))
    return (np.random.default_rng(0).permutation(points)[:8000, ::-1].T + 0.5) * pixel_mm
