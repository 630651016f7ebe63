"""`load`: any supported file, or part of it, as a Recording."""

import csv
import struct
import zipfile
import zlib
from contextlib import ExitStack
from os import PathLike
from pathlib import Path

import numpy as np
from scipy.io.matlab import MatReadError

from thermolib.errors import InputError
from thermolib.recording import Recording, containers, frame_files
from thermolib.recording.memory import require_memory
from thermolib.recording.stack import Stack, Window, size_text
from thermolib.recording.time_axis import infer_time_axis

OPENERS = {
    ".npy": containers.open_npy,
    ".npz": containers.open_npz,
    ".mat": containers.open_mat,
    **dict.fromkeys((".h5", ".hdf5", ".hdf"), containers.open_hdf5),
    **dict.fromkeys((".tif", ".tiff"), frame_files.open_tiff),
    ".zip": frame_files.open_zip,
    ".ptw": frame_files.open_ptw,
}
REFUSED = {
    **dict.fromkeys((".seq", ".csq", ".ats"), "is in FLIR's own format: export CSV frames or a .mat from ResearchIR"),
    ".irb": "is in InfraTec's own format: export ASCII frames from IRBIS",
    ".ravi": "is in Optris's own format: export CSV frames from PIX Connect",
    **dict.fromkeys(
        (".avi", ".mp4", ".mov", ".mkv", ".wmv", ".gif"),
        "is a video, which has lost the temperatures: export CSV or 16-bit TIFF frames from the camera's software",
    ),
    **dict.fromkeys(
        frame_files.TEXT | frame_files.PICTURES, "is a single frame: give the folder or zip that holds all the frames"
    ),
}
DAMAGE = (
    OSError,
    ValueError,
    EOFError,
    IndexError,
    struct.error,
    csv.Error,
    zlib.error,
    zipfile.BadZipFile,
    MatReadError,
)
BLOCK_VALUES = 2**24
WORKING_BYTES_PER_PIXEL = 5000  # for the analysis, which works on 128 samples of each pixel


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
    """The file's own values as (time, y, x) float32, with no change of unit, baseline or repair.

    `fps` sets the frame rate, `time_axis` is "first" or "last", and `variable` picks among several arrays
    or series. `frames` ("START:STOP[:STEP]"), `crop` ("Y0:Y1,X0:X1") and `binning` apply while reading.
    """
    path = Path(path).expanduser()
    if fps is not None and not 0 < fps < np.inf:
        raise InputError(f"--fps must be a positive number, not {fps}.")
    if time_axis not in (None, "first", "last"):
        raise InputError(f"--time-axis must be first or last, not {time_axis!r}.")
    if not path.exists():
        raise InputError(f"{path} does not exist: check the path.")
    suffix = path.suffix.lower()
    opener = frame_files.open_folder if path.is_dir() else OPENERS.get(suffix)
    if path.is_file() and not path.stat().st_size:
        raise InputError(f"{path.name} is empty: export it again.")
    if opener is None:
        unknown = f"is of no known kind: give {', '.join(OPENERS)} or a folder of frames"
        raise InputError(f"{path.name} {REFUSED.get(suffix, unknown)}.")
    try:
        with ExitStack() as files:
            stack = opener(path, variable, files)
            return _read(stack, fps, time_axis, frames, crop, binning)
    except InputError:
        raise
    except DAMAGE as error:
        detail = " ".join(str(error).split()).rstrip(".")[:100]
        raise InputError(f"{path.name} is cut short or damaged ({detail}): copy or export it again.") from error


def _read(
    stack: Stack, fps: float | None, time_axis: str | None, frames: str | None, crop: str | None, binning: int
) -> Recording:
    if min(stack.stored) < 2:
        raise InputError(f"The file holds a single frame ({size_text(stack.shape)}): export the whole sequence.")
    evidence = "as given" if time_axis else "as the file says"
    time_axis = time_axis or stack.time_axis
    if time_axis is None:
        # Whichever axis is time, a recording that cannot fit is refused before a byte of it is read.
        if not (frames or crop) and binning == 1:
            _require_room(int(np.prod(stack.stored)), 0)
        time_axis, reason = infer_time_axis(stack)
        evidence = f"because {reason}"
    # The stored axes that are time, y and x.
    axes = [2 - axis if stack.reversed else axis for axis in ((0, 1, 2) if time_axis == "first" else (2, 0, 1))]
    window = Window.parse([stack.stored[axis] for axis in axes], frames, crop, binning)
    _require_room(int(np.prod(window.shape)), window.shape[1] * window.shape[2])
    values = _fill(stack, axes, window)
    first = values[0]
    if len(values) < 2:
        raise InputError("--frames leaves a single frame: choose a wider range.")
    if all(np.array_equal(frame, first, equal_nan=True) for frame in values):
        raise InputError("The recording is constant, every frame the same: export the frames of a heating test.")
    times, numbers = _clock(stack, window.frames, stack.stored[axes[0]], fps)
    origin = f"{stack.name}, {size_text(stack.shape)}; time is the {time_axis} axis, {evidence}"
    return Recording(values, times, stack.unit, numbers, origin, window)


def _require_room(values: int, pixels: int) -> None:
    require_memory(5 * values + WORKING_BYTES_PER_PIXEL * pixels, "read less of it with --bin, --crop or --frames")


def _fill(stack: Stack, axes: list[int], window: Window) -> np.ndarray:
    """Reads the window a block of stored slices at a time, so that the file is never whole in memory."""
    values = np.empty(window.shape, np.float32)
    spans = (window.frames, window.rows, window.columns)
    along = axes.index(0)
    span, group = spans[along], window.binning if along else 1
    size = 1 if span.step > 1 else group * max(1, BLOCK_VALUES // (stack.stored[1] * stack.stored[2] * group))
    for first in range(0, len(span), size):
        part = span[first : first + size]
        source = [slice(s.start, s.stop, s.step) for s in spans]
        target = [slice(None)] * 3
        source[along], target[along] = slice(None), slice(first // group, (first + len(part)) // group)
        block = stack.read(part[0], part[-1] + 1).transpose(axes)[tuple(source)]
        values[tuple(target)] = window.bin(block if stack.lookup is None else stack.lookup[block])
    return values


def _rising(values: np.ndarray | None, kept: range, count: int) -> np.ndarray | None:
    """The kept stamps if they make a clock. Repeats, from a frozen frame or coarse rounding, are spread out."""
    if values is None or len(values) != count:
        return None
    values = values[kept]
    if not np.all(np.diff(values) >= 0) or values[0] == values[-1]:
        return None
    distinct, first = np.unique(values, return_index=True)
    beyond = distinct[-1] + (distinct[-1] - distinct[0]) / first[-1] * (len(values) - first[-1])
    return np.interp(np.arange(len(values)), np.r_[first, len(values)], np.r_[distinct, beyond])


def _clock(stack: Stack, kept: range, count: int, fps: float | None) -> tuple[np.ndarray | None, np.ndarray]:
    """Seconds from the first kept frame, if known, and frame numbers with the file's gaps in them."""
    times, numbers = (_rising(values, kept, count) for values in (stack.times, stack.numbers))
    ticks = next(clock for clock in (numbers, times, np.array(kept, float)) if clock is not None)
    numbers = (ticks - ticks[0]) / np.median(np.diff(ticks)) * kept.step
    if times is not None:
        own_rate = kept.step / np.median(np.diff(times))
        return (times - times[0]) * (own_rate / fps if fps and abs(own_rate / fps - 1) > 0.01 else 1), numbers
    rate = fps or stack.fps
    return numbers / rate if rate and rate > 0 else None, numbers
