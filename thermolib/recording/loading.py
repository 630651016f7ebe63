"""`load`: any supported file or array, or part of it, as a Recording."""

import math
from contextlib import ExitStack
from dataclasses import replace
from os import PathLike
from pathlib import Path

import numpy as np
from joblib import Parallel, cpu_count, delayed

from thermolib.errors import InputError, require_positive
from thermolib.progress import progress
from thermolib.recording import Recording
from thermolib.recording.clock import COUNT, Stamps, Timing, settle_clock
from thermolib.recording.memory import free_memory, require_memory
from thermolib.recording.readers import open_stack
from thermolib.recording.readers.source import system_errors
from thermolib.recording.stack import Index, Stack, Window, size_text
from thermolib.recording.time_axis import AXIS_NAMES, frame_axes, infer_time_axis

WORKING_BYTES_PER_PIXEL = 5000  # for the analysis, which works on 128 samples of each pixel
MOST_THREADS, THREAD_BYTES = 4, 2**28  # a thread reserves memory of its own, which `ulimit -v` counts
READ_LESS = "read less of it with --bin, --crop or --frames"
Source = str | PathLike[str] | Recording | np.ndarray


def name_of(source: Source) -> str:
    """What a report calls `source`."""
    return Path(source).name if isinstance(source, str | PathLike) else "an array in memory"


def load(
    path: Source,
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

    Args:
        path: The file, folder or zip. An array or a `Recording` takes the same options.
        fps: Frames a second.
        time_axis: "first", "middle" or "last". For an array in memory it is the first unless given.
        variable: Picks among several arrays, series of files or channels.
        frames: "START:STOP[:STEP]", the frames to read.
        crop: "Y0:Y1,X0:X1", the rows and columns to read.
        binning: How many pixels a side to average while reading.

    Returns:
        The `frames`, with their `times` and `unit` where those are known.

    Raises:
        InputError: If the file is damaged or unclear, or would not fit in memory.

    >>> import numpy as np
    >>> from thermolib import load
    >>> frames = np.random.default_rng(0).normal(295, 0.02, (50, 12, 16))
    >>> np.savez("plate.npz", frames=frames, time_ms=40 * np.arange(50))
    >>> recording = load("plate.npz", frames="10:", binning=2)
    >>> recording.frames.shape, recording.times[:3].round(2).tolist()
    ((40, 6, 8), [0.0, 0.04, 0.08])
    """
    require_positive(fps=fps)
    if time_axis not in (None, *AXIS_NAMES):
        raise InputError(f"--time-axis must be first, middle or last, not {time_axis!r}.")
    if not isinstance(path, str | PathLike):
        return _part_of(path, fps, AXIS_NAMES.index(time_axis or "first"), frames, crop, binning)
    path = Path(path).expanduser()
    with system_errors(path.name), ExitStack() as open_files:
        stack = open_stack(path, variable, open_files)
        if stack.shape[0] == 1 and path.suffix.lower() != ".fff":
            raise InputError(
                f"{path.name} holds a single frame ({size_text(stack.shape[1:])}): "
                "give the folder, zip or file that holds the whole sequence, with an empty line between frames of text."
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


def _part_of(
    source: Recording | np.ndarray, fps: float | None, axis: int, frames: str | None, crop: str | None, binning: int
) -> Recording:
    """Frames in memory need no reading, and are not copied."""
    if not isinstance(source, Recording):
        source = Recording(Recording(source).frames.transpose(frame_axes(axis)))
    whole, window = Window.parse(source.frames.shape), Window.parse(source.frames.shape, frames, crop, binning)
    times, numbers = source.times, source.numbers
    if fps or frames:
        stamps = Stamps(source.clock, COUNT if times is None else 1.0)
        times, numbers, _ = settle_clock(Timing({"its times": stamps}), window.frames, fps)
    if window == whole:
        return replace(source, times=times, numbers=numbers)
    if source.window != whole:
        raise InputError("This recording is a part of its file already: choose the part once, when you load it.")
    spans = tuple(slice(span.start, span.stop, span.step) for span in (window.frames, window.rows, window.columns))
    return replace(source, frames=window.bin(source.frames[spans]), times=times, numbers=numbers, selection=window)


def _read_window(stack: Stack, time_axis: int, window: Window) -> np.ndarray:
    """Reads block by block, so that the file is never whole in memory."""
    values = np.empty(window.shape, np.float32)
    axes = frame_axes(time_axis)
    spans = [(window.frames, window.rows, window.columns)[axes.index(axis)] for axis in range(3)]
    along = axes.index(stack.outer)
    binning = window.binning if along else 1

    def fill(start: int, index: Index) -> None:
        block = window.bin(stack.read(index).transpose(axes))
        place = [slice(None)] * 3
        place[along] = slice(start // binning, start // binning + block.shape[along])
        values[tuple(place)] = block

    threads = max(1, min(MOST_THREADS, cpu_count(), free_memory() // THREAD_BYTES)) if stack.is_parallel else 1
    with progress(list(stack.blocks(spans, binning)), "reading") as blocks:
        Parallel(threads, backend="threading")(delayed(fill)(*block) for block in blocks)
    return values
