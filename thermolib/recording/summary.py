"""What was read and how healthy it is, as the table that opens a report."""

import numpy as np
import pandas as pd

from thermolib.recording import Recording
from thermolib.recording.clock import usual_step
from thermolib.recording.excitation import Excitation
from thermolib.recording.health import FrameHealth
from thermolib.recording.stack import size_text


def _listed(items: list[object]) -> str:
    more = ", …" if len(items) > 6 else ""
    return f"{len(items)}: {', '.join(map(str, items[:6]))}{more}" if items else "none"


def summarise(
    name: str, recording: Recording, health: FrameHealth, dead: np.ndarray, heating: Excitation | None = None
) -> pd.DataFrame:
    """One column of text, with a row for each fact. Frames and pixels are numbered as in the file, from 0.

    `name` is the recording's, and `dead` (y, x) marks the pixels that were filled in.
    """
    window, count = recording.window, len(recording.frames)
    rows = {"Recording": name, "Array": recording.origin or "made in memory"}
    rows["Shape"] = f"{count} frames of {size_text(recording.frames.shape[1:])} pixels (y × x)"
    if recording.frames.shape[1:] != window.frame_shape or window.frames != range(count):
        spans = (f"{span[0]}–{span[-1]}" for span in (window.frames, window.rows, window.columns))
        rows["Part read"] = "frames {}, rows {}, columns {}, ".format(*spans) + f"binned by {window.binning}"
    low, high = health.curve.min(), health.curve.max()
    rows["Values"] = f"frame means from {low:.5g} to {high:.5g} {recording.unit or '(the file names no unit)'}"
    rows["Duration"] = "unknown without a frame rate, so times are in frames"
    if recording.times is not None:
        rate = 1 / usual_step(recording.times)
        rows["Duration"] = f"{recording.times[-1] - recording.times[0]:.4g} s at {rate:.4g} Hz"
    if heating:
        rows["Heating"] = heating.name
        if heating.cold:
            rows["Heating"] += f"; it shows from frame {window.frames[heating.cold]}"
        if heating.traits.cools:
            rows["Heating"] += f"; cooling starts at frame {window.frames[heating.end]}"
    rows["Dropped frames"] = str(health.dropped or "none that the file shows")
    faults = {"Saturated": health.saturated, "Frozen": health.frozen, "Blank": health.blank, "Torn": health.torn}
    for label, flags in faults.items():
        rows[f"{label} frames"] = _listed([window.frames[index] for index in np.flatnonzero(flags)])
    if health.offset_steps.any():
        steps = _listed([window.frames[index] for index in np.flatnonzero(health.offset_steps)])
        rows["Offset steps"] = f"{steps} (the whole picture jumps at that frame, as after a shutter's correction)"
    if health.stretched:
        rows["Scaling"] = "each frame seems stretched to its own range, so cooling curves and depths mean nothing"
    lines = window.file_pixel(*(np.flatnonzero(health.telemetry.all(axis=axis)) for axis in (1, 0)))
    for line, numbers in zip(("row", "column"), lines, strict=True):
        if len(numbers):
            rows[f"Telemetry {line}s"] = f"{_listed(numbers.tolist())} (no picture, so filled in from the next {line})"
    pixels = np.transpose(window.file_pixel(*np.nonzero(dead & ~health.telemetry))).tolist()
    rows["Dead pixels (y, x)"] = _listed([tuple(pixel) for pixel in pixels])
    return pd.DataFrame({"": rows})
