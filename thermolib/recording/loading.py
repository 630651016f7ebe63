"""`load`: any supported file, or part of it, as a Recording."""

import math
from contextlib import ExitStack
from os import PathLike
from pathlib import Path

import numpy as np
from joblib import Parallel, cpu_count, delayed

from thermolib.errors import InputError
from thermolib.recording import Recording
from thermolib.recording.clock import settle_clock
from thermolib.recording.memory import require_memory
from thermolib.recording.readers import open_stack
from thermolib.recording.readers.source import system_errors
from thermolib.recording.stack import Index, Stack, Window, size_text
from thermolib.recording.time_axis import AXIS_NAMES, frame_axes, infer_time_axis

WORKING_BYTES_PER_PIXEL = 5000  # for the analysis, which works on 128 samples of each pixel
MOST_THREADS = 4
READ_LESS = "read less of it with --bin, --crop or --frames"


def load(
    path: str | PathLike[str],
    fps: float | None = None,
    time_axis: str | None = None,
    variable: str | None = None,
    *,
    frames: str | None = None,
    crop: str | None = None,
    binning: int = 1,
) -> Recording:
    """Reads a file, or a folder or zip of frames, as (time, y, x) float32 with no baseline removed or repair made.

    The values are the file's own, except that a file which carries its calibration gives temperatures.
    `fps` sets the frames a second, `time_axis` is "first", "middle" or "last", and `variable` picks among
    several arrays, series of files or channels. `frames` ("START:STOP[:STEP]"), `crop` ("Y0:Y1,X0:X1") and
    `binning` (pixels a side to average) apply while reading. A file that is unclear raises InputError.

    >>> frames = np.random.default_rng(0).normal(295, 0.02, (50, 12, 16))
    >>> np.savez("plate.npz", frames=frames, time_ms=40 * np.arange(50))
    >>> recording = load("plate.npz", frames="10:", binning=2)
    >>> recording.frames.shape, recording.times[:3].round(2).tolist()
    ((40, 6, 8), [0.0, 0.04, 0.08])
    """
    path = Path(path).expanduser()
    if fps is not None and not 0 < fps < np.inf:
        raise InputError(f"--fps must be a positive number, not {fps}.")
    if time_axis not in (None, *AXIS_NAMES):
        raise InputError(f"--time-axis must be first, middle or last, not {time_axis!r}.")
    with system_errors(path.name), ExitStack() as open_files:
        stack = open_stack(path, variable, open_files)
        if stack.shape[0] == 1 and path.suffix.lower() != ".fff":
            raise InputError(
                f"{path.name} holds a single frame ({size_text(stack.shape[1:])}): "
                "give the folder, zip or file that holds the whole sequence."
            )
        if time_axis:
            axis, evidence = AXIS_NAMES.index(time_axis), "as given"
        elif stack.time_axis is not None:
            axis, evidence = stack.time_axis, "as the file says"
        else:
            if not (frames or crop):  # whichever axis is time, this much is needed
                require_memory(5 * math.prod(stack.shape) // max(binning, 1) ** 2, READ_LESS)
            axis, evidence = infer_time_axis(stack, crop)
        window = Window.parse([stack.shape[other] for other in frame_axes(axis)], frames, crop, binning)
        if len(window.frames) == 1 < stack.shape[axis]:
            raise InputError("--frames leaves a single frame: choose a wider range.")
        count, height, width = window.shape
        require_memory((5 * count + WORKING_BYTES_PER_PIXEL * (count > 1)) * height * width, READ_LESS)
        values = _read_window(stack, axis, window)
    if count > 1 and all(np.array_equal(frame, values[0], equal_nan=True) for frame in values):
        raise InputError("The recording is constant, every frame the same: export the frames of a heating test.")

    clock = settle_clock(stack.timing.for_frames(stack.shape[axis]), window.frames, fps)
    origin = [f"{stack.name}, {size_text(stack.shape)}", f"time is the {AXIS_NAMES[axis]} axis, {evidence}"]
    origin += [clock.source and f"times from {clock.source}", stack.note]
    return Recording(values, clock.times, stack.unit, clock.numbers, "; ".join(filter(None, origin)), window)


def _read_window(stack: Stack, time_axis: int, window: Window) -> np.ndarray:
    """Reads block by block, so that the file is never whole in memory."""
    values = np.empty(window.shape, np.float32)
    axes = frame_axes(time_axis)
    spans = [(window.frames, window.rows, window.columns)[axes.index(axis)] for axis in range(3)]
    along = axes.index(stack.outer)
    binning = window.binning if along else 1

    def fill(blocks: list[tuple[int, Index]]) -> None:
        for start, index in blocks:
            block = window.bin(stack.read(index).transpose(axes))
            place = [slice(None)] * 3
            place[along] = slice(start // binning, start // binning + block.shape[along])
            values[tuple(place)] = block

    blocks = list(stack.blocks(spans, binning))
    threads = min(MOST_THREADS, cpu_count()) if stack.is_parallel else 1
    Parallel(threads, backend="threading")(delayed(fill)(blocks[n : n + 50]) for n in range(0, len(blocks), 50))
    return values
