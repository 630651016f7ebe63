"""Grids of images with colour bars."""

from collections.abc import Mapping, Sequence
from typing import Any

import matplotlib.pyplot as plt
import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from thermolib.plotting.display import WIDTH
from thermolib.recording.stack import Window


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
    truth: np.ndarray | Sequence[np.ndarray] | None = None,
    cmap: str | None = None,
    rows: Sequence[str] = (),
    window: Window | None = None,
) -> Figure:
    """Titled images on a grid, with `truth` outlined: one for all, or a list that they take in turn.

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
        extent: Any = (0, image.shape[1] * scale, image.shape[0] * scale, 0) if pixel_mm else None
        if window:  # millimetres count from the edge of the file's first pixel
            extent = tuple((side + 0.5) * pixel_mm for side in window.extent) if pixel_mm else window.extent
        drawn = axes.imshow(image, cmap, vmin=low, vmax=high, extent=extent)
        axes.set_title(title.split("|")[0])  # what follows a bar only keeps equal titles apart
        if truth is not None:
            outline(axes, truth if isinstance(truth, np.ndarray) else truth[number % len(truth)])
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


def thumbnails(images: Mapping[str, np.ndarray], columns: int, **options: Any) -> Figure:
    """`gallery` of 8-bit pictures that were each scaled to their own range."""
    scaled = {title: image / 255 for title, image in images.items()}
    return gallery(scaled, columns, "share of each image's own range", (0, 1), **options)


def sections(
    images: Mapping[str, Any], columns: int = 2, down: str = "depth", across: str = "y", **options: Any
) -> Figure:
    """`gallery` of paper B's sections (depth or time, y)."""
    return gallery(
        {title: np.asarray(image) for title, image in images.items()}, columns, axes_names=(across, down), **options
    )
