"""An inspection's files."""

import io

import numpy as np
import tifffile

from thermolib.inspection.verdict import Verdict


def _tiff(picture: np.ndarray) -> bytes:
    tifffile.imwrite(file := io.BytesIO(), picture)
    return file.getvalue()


def files(result: Verdict, pngs: dict[str, bytes], arrays: dict[str, np.ndarray]) -> dict[str, bytes]:
    """The tables, the maps as their `pngs` and as 32-bit TIFF, and `results.npz` with the further `arrays`."""
    maps = {name: getattr(result, name) for name in ("defect_map", "depth_mm", "labels", "review_labels", "inspected")}
    if result.history.excitation.traits.is_periodic:
        maps["amplitude"], maps["phase"] = result.history.lock_in
    y_px, x_px = result.history.recording.window.file_pixel(*(np.arange(side) for side in result.labels.shape))
    facts = {"y_px": y_px, "x_px": x_px, "diffusivity": result.diffusivity or np.nan, "test": result.test}
    facts |= {"valid": result.valid, "verdict": result.verdict}
    np.savez(packed := io.BytesIO(), **(maps | arrays | facts))  # type: ignore[arg-type]

    tables = {"defects.csv": result.findings, "review.csv": result.review, "sensitivity.csv": result.sensitivity}
    contents = {name: table.to_csv(index=False).encode() for name, table in tables.items()}
    contents |= {"results.npz": packed.getvalue(), "labels.tif": _tiff(result.labels.astype(np.int32))}
    for name, png in pngs.items():
        contents |= {f"{name}.tif": _tiff(maps[name].astype(np.float32)), f"{name}.png": png}
    return contents
