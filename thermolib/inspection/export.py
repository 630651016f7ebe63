"""An inspection's files."""

from pathlib import Path

import numpy as np
import tifffile

from thermolib.inspection import pictures
from thermolib.inspection.result import Inspection
from thermolib.plotting.display import to_png


def save(result: Inspection, folder: Path, arrays: dict[str, np.ndarray]) -> None:
    """The list, the maps as pictures and as 32-bit TIFF, and `results.npz` with the further `arrays`."""
    folder.mkdir(parents=True, exist_ok=True)
    result.findings.to_csv(folder / "defects.csv", index=False)
    maps = {name: getattr(result, name) for name in ("defect_map", "depth_mm", "labels", "inspected")}
    if result.test == "lock-in":
        maps["amplitude"], maps["phase"] = result.history.lock_in
    y_px, x_px = result.history.recording.window.file_pixel(*(np.arange(side) for side in result.labels.shape))
    facts = {"y_px": y_px, "x_px": x_px, "diffusivity": result.diffusivity or np.nan, "test": result.test}
    np.savez(folder / "results.npz", allow_pickle=False, **(maps | arrays | facts))  # type: ignore[arg-type]

    for name in ("depth_mm.tif", "depth_mm.png"):  # an earlier one may be of another recording
        (folder / name).unlink(missing_ok=True)
    tifffile.imwrite(folder / "labels.tif", result.labels.astype(np.int32))
    drawings = {"defect_map": pictures.defect_map}
    if np.isfinite(result.depth_mm).any():
        drawings["depth_mm"] = pictures.depth_map
    for name, draw in drawings.items():
        tifffile.imwrite(folder / f"{name}.tif", maps[name].astype(np.float32))
        (folder / f"{name}.png").write_bytes(to_png(draw(result)))
