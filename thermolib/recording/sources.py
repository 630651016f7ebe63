"""What the public calls take as a recording: a file, a `Recording` or an array."""

from dataclasses import replace
from os import PathLike
from pathlib import Path
from typing import Any

import numpy as np

from thermolib.errors import InputError, require_positive
from thermolib.recording import Recording
from thermolib.recording.clock import COUNT, Stamps, Timing, settle_clock
from thermolib.recording.loading import load
from thermolib.recording.stack import Window
from thermolib.recording.time_axis import AXIS_NAMES, frame_axes

Source = str | PathLike[str] | Recording | np.ndarray


def name_of(source: Source) -> str:
    """What a report calls `source`."""
    return Path(source).name if isinstance(source, str | PathLike) else "an array in memory"


def as_recording(
    source: Source,
    fps: float | None = None,
    time_axis: str | None = None,
    variable: str | None = None,
    frames: str | None = None,
    crop: str | None = None,
    binning: int = 1,
) -> Recording:
    """`load` for a file, and the same options for frames in memory, whose time axis is the first unless given."""
    if isinstance(source, str | PathLike):
        return load(source, fps, time_axis, variable, frames=frames, crop=crop, binning=binning)
    require_positive(fps=fps)
    if time_axis not in (None, *AXIS_NAMES):
        raise InputError(f"--time-axis must be first, middle or last, not {time_axis!r}.")
    if not isinstance(source, Recording):
        source = Recording(Recording(source).frames.transpose(frame_axes(AXIS_NAMES.index(time_axis or "first"))))
    window = Window.parse(source.frames.shape, frames, crop, binning)
    changes: dict[str, Any] = {}
    if fps or frames:
        stamps = Stamps(source.clock, COUNT if source.times is None else 1.0)
        changes["times"], changes["numbers"], _ = settle_clock(Timing({"its times": stamps}), window.frames, fps)
    if window != (whole := Window.parse(source.frames.shape)):
        if source.window != whole:
            raise InputError("This recording is a part of its file already: choose the part once, when you load it.")
        spans = (slice(span.start, span.stop, span.step) for span in (window.frames, window.rows, window.columns))
        changes |= {"frames": window.bin(source.frames[tuple(spans)]), "selection": window}
    return replace(source, **changes)
