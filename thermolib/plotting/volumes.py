"""Reconstructed volumes, in 3-D and as flat views."""

from collections.abc import Mapping, Sequence
from typing import Any

import matplotlib.pyplot as plt
import numpy as np
from matplotlib.figure import Figure
from scipy import ndimage

from thermolib.plotting.display import WIDTH
from thermolib.plotting.images import gallery


def views(
    rows: Mapping[str, Mapping[str, np.ndarray]], truths: Sequence[np.ndarray], pixel_mm: float, down: str
) -> Figure:
    """8-bit views (`down`, x) of volumes, by row name and column title. They take the outlines of `truths` in turn."""
    images = {
        f"{'' if number else title}|{name}{title}": view / 255
        for number, (name, row) in enumerate(rows.items())
        for title, view in row.items()
    }
    return gallery(images, len(images) // len(rows), "output", (0, 1), pixel_mm, ("x", down), truths, rows=list(rows))


def solids(volume: np.ndarray, pixel_mm: float) -> Figure:
    """A 3-D view of a boolean volume (depth, y, x), coloured by depth."""
    figure = plt.figure(figsize=(0.7 * WIDTH, 4.5))
    axes: Any = figure.add_subplot(projection="3d", computed_zorder=False)
    depth, height, width = np.multiply(volume.shape, pixel_mm)
    (x, y, z), dot = _skin(volume, pixel_mm), max(1, 8e4 / max(volume.shape) ** 2)
    drawn = axes.scatter(x, y, z, s=dot, c=z, cmap="viridis_r", vmin=0, vmax=depth, lw=0, depthshade=False)
    axes.set(xlim=(0, width), ylim=(height, 0), zlim=(depth, 0), xlabel="x (mm)", ylabel="y (mm)")
    axes.set_box_aspect((width, height, max(depth, 0.3 * width)), zoom=0.92)
    axes.locator_params(nbins=3)
    axes.locator_params("x", prune="upper")  # it would collide with the last label of y
    figure.colorbar(drawn, ax=figure.axes, label="depth (mm)", shrink=0.7).ax.invert_yaxis()
    return figure


def _skin(volume: np.ndarray, pixel_mm: float) -> np.ndarray:
    """(x, y, z) in mm of at most 8,000 surface voxels."""
    points = np.argwhere(volume & ~ndimage.binary_erosion(volume))
    return (np.random.default_rng(0).permutation(points)[:8000, ::-1].T + 0.5) * pixel_mm
