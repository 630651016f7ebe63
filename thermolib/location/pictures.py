"""The figures of a reconstruction."""

import matplotlib.pyplot as plt
import numpy as np
from matplotlib.figure import Figure

from thermolib.location.estimate import Estimate
from thermolib.plotting import WIDTH, gallery
from thermolib.reconstruct.methods import method_named


def _meaning(result: Estimate) -> str:
    if result.picture and result.picture.is_of_bodies:
        return "share of the voxel"
    is_learned = method_named(str(result.settings["method"])).trained
    return "probability of a source" if is_learned else "share of the strongest source"


def _extent(result: Estimate) -> tuple[float, float, float, float]:
    """Left, right, bottom and top in mm, from the corner of the file's frames."""
    window = result.grid.window
    left, right, bottom, top = (np.add(window.extent, 0.5) * result.voxel_mm / window.binning).tolist()
    return left, right, bottom, top


def from_above(result: Estimate) -> Figure:
    """The largest value under each pixel, with the sources numbered."""
    figure, axes = plt.subplots(figsize=(5.8, 4.4), layout="compressed")
    drawn = axes.imshow(result.volume.max(axis=0), "inferno", vmin=0, vmax=1, extent=_extent(result))
    figure.colorbar(drawn, label=_meaning(result))
    axes.set(xlabel="x (mm)", ylabel="y (mm)", title="seen from above")
    for number, (y, x) in result.sources[["y_mm", "x_mm"]].head(30).iterrows():
        axes.text(x, y, str(number), color="#0173b2", size=12, weight="bold", ha="center", va="center")
    return figure


def slices(result: Estimate) -> Figure:
    """At eight depths, which span the sources if those are thick enough."""
    occupied = np.flatnonzero(result.volume.max(axis=(1, 2)) > 0.5)
    first, last = occupied[[0, -1]] if len(occupied) >= 8 else (0, len(result.volume) - 1)
    rows = np.linspace(first, last, 8).round().astype(int)
    shown = {f"{(row + 0.5) * result.voxel_mm:.3g} mm deep": result.volume[row] for row in rows}
    window = result.grid.window
    return gallery(shown, 4, _meaning(result), (0, 1), result.voxel_mm / window.binning, window=window)


def side_views(result: Estimate) -> Figure:
    """The largest value along y and along x. What lies below the reach is hatched."""
    (left, right, bottom, top), thickness = _extent(result), len(result.volume) * result.voxel_mm
    widths = [right - left, bottom - top]
    height = np.clip(WIDTH * thickness / sum(widths), 0.8, 4) + 0.9
    figure, row = plt.subplots(1, 2, figsize=(WIDTH, height), width_ratios=widths, sharey=True, layout="compressed")
    for axes, along, across, span in zip(row, (1, 2), "xy", ((left, right), (top, bottom)), strict=True):
        drawn = axes.imshow(result.volume.max(axis=along), "inferno", vmin=0, vmax=1, extent=(*span, thickness, 0))
        axes.set(xlabel=f"{across} (mm)", title=f"seen along {'yx'[along - 1]}")
        if result.sees_only_part:
            axes.axhspan(result.reach_mm, thickness, fc="none", ec="0.6", hatch="//", lw=0)
    row[0].set_ylabel("depth (mm)")
    figure.colorbar(drawn, ax=row, label=_meaning(result).replace(" of ", "\nof "), aspect=8)
    return figure


def check(result: Estimate) -> Figure:
    """The surface as measured, as the volume predicts it, and their difference: at its warmest, and at one spot."""
    assert result.calibration and result.picture
    record, experiment = result.record, result.calibration.fit.experiment
    view, measured = record.view, np.where(record.valid, record.pictures, np.nan)
    residual = result.picture.residual / np.where(record.valid, record.weights, np.nan)
    measured, residual = measured - measured[0], residual - residual[0]
    group, y, x = np.unravel_index(np.nanargmax(measured), measured.shape)
    seconds = result.grid.frame_s * np.array([frames.mean() for frames in view.groups])
    left, _, _, top = _extent(result)
    down, across = (
        corner + result.voxel_mm * places.centres for corner, places in zip((top, left), view.places, strict=True)
    )

    figure, grid = plt.subplot_mosaic("abc;ddd", figsize=(WIDTH, 5.4), layout="constrained")
    shown = {"measured": measured[group], "predicted": (measured - residual)[group], "residual": residual[group]}
    for axes, (title, picture) in zip([grid[name] for name in "abc"], shown.items(), strict=True):
        limit = np.nanmax(np.abs(picture) if title == "residual" else measured)
        style = {"cmap": "RdBu_r", "vmin": -limit} if title == "residual" else {"cmap": "inferno", "vmin": 0}
        figure.colorbar(axes.pcolormesh(across, down, picture, vmax=limit, **style), label="rise", shrink=0.8)
        axes.set(title=f"{title} at {seconds[group]:.3g} s", xlabel="x (mm)", ylabel="y (mm)", aspect=1)
        axes.invert_yaxis()
    grid["d"].plot(seconds, measured[:, y, x], "ko", ms=4, label="measured")
    grid["d"].plot(seconds, (measured - residual)[:, y, x], "#d1281e", label="predicted")
    grid["d"].plot(seconds, residual[:, y, x], "#0173b2", label="residual")
    heating = result.grid.frame_s * (experiment.start + np.array([0, experiment.pulse]))
    grid["d"].axvspan(*heating.clip(max=seconds[-1]), color="0.88", label="heating, as fitted")
    grid["d"].set(xlabel="time (s)", ylabel="rise at the warmest spot")
    grid["d"].legend()
    return figure
