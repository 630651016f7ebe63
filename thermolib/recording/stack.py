"""A 3-D array in a file, not yet read, and the window of it that is wanted."""

import math
from bisect import bisect_left
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from thermolib.errors import InputError
from thermolib.recording.clock import Timing

BLOCK_VALUES = 2**22

Index = tuple[slice, ...]


@dataclass
class Stack:
    """What every reader returns: an array of `shape`, and what the file says about it.

    `read` takes three slices and gives that part of the array. The file keeps each slice along the
    axis `outer` in one piece, or `chunk` of them together; 0 means that they
    are best read one at a time. `time_axis` is None unless the file shows
    it, and `usual_axis` is where the format mostly has it. `note` is for the report.
    """

    name: str
    shape: tuple[int, ...]
    read: Callable[[Index], np.ndarray]
    outer: int = 0
    chunk: int = 1
    time_axis: int | None = None
    usual_axis: int | None = None
    unit: str | None = None
    timing: Timing = field(default_factory=Timing)
    note: str = ""
    is_parallel: bool = False  # several threads may read at once

    @classmethod
    def of_array(cls, name: str, array: Any) -> "Stack":
        """From an array, or one in a file that slices alike and has `is_fortran` and perhaps `chunks`.

        Axes of length one are dropped, and a matrix is one frame.
        """
        axes = [axis for axis, size in enumerate(array.shape) if size > 1]
        shape = tuple(array.shape[axis] for axis in axes)

        def read(index: Index) -> np.ndarray:
            slices = dict(zip(axes, index[-len(axes) :], strict=True))
            part = array[tuple(slices.get(axis, 0) for axis in range(len(array.shape)))]
            return part if len(axes) == 3 else part[None]

        if len(axes) == 2:
            return cls(name, (1, *shape), read, time_axis=0)
        chunks = [(getattr(array, "chunks", None) or (1,) * len(array.shape))[axis] for axis in axes]
        is_fortran = array.flags.fnc if isinstance(array, np.ndarray) else array.is_fortran
        outer = int(np.argmax(np.divide(shape, chunks))) if max(chunks) > 1 else 2 * is_fortran
        return cls(name, shape, read, outer, chunks[outer], is_parallel=isinstance(array, np.ndarray))

    @classmethod
    def of_frames(cls, name: str, shape: tuple[int, ...], frame: Callable[[int], np.ndarray]) -> "Stack":
        """From a function that gives frame number n as (y, x). `shape` is (time, y, x)."""

        def read(index: Index) -> np.ndarray:
            parts = [frame(number)[index[1:]] for number in range(shape[0])[index[0]]]
            return parts[0][None] if len(parts) == 1 else np.stack(parts)

        return cls(name, shape, read, chunk=0, time_axis=0)

    @classmethod
    def of_parts(cls, name: str, names: Sequence[str], part: Callable[[int], "Stack"]) -> "Stack":
        """From stacks of one frame each, which `names` identify. Their stamps are gathered as they are read."""
        first = part(0)

        def frame(number: int) -> np.ndarray:
            one = part(number)
            if one.shape[0] > 1:
                raise InputError(f"{names[number]} holds several frames: give that file alone, unpacked.")
            if one.shape != first.shape:
                raise InputError(
                    f"Frame {names[number]} is {size_text(one.shape[1:])} but {names[0]} is "
                    f"{size_text(first.shape[1:])}: remove it or export all frames at one size."
                )
            if one.unit != first.unit:
                raise InputError(f"Frame {names[number]} is in {one.unit} but {names[0]} is in {first.unit}.")
            for source, stamps in one.timing.stamps.items():
                gathered = stack.timing.stamps.setdefault(source, stamps._replace(values=np.full(len(names), np.nan)))
                gathered.values[number] = stamps.values[0]
            return one.read((slice(None),) * 3)[0]

        stack = cls.of_frames(name, (len(names), *first.shape[1:]), frame)
        stack.unit, stack.timing.rate = first.unit, first.timing.rate
        return stack

    def blocks(self, spans: Sequence[range], multiple: int = 1) -> Iterator[tuple[int, Index]]:
        """Cuts `spans`, one for each axis, into small blocks along `outer`: each one's place in that span, and index.

        A block holds a `multiple` of slices, so that it can be binned by itself.
        """
        along = spans[self.outer]
        slice_size = math.prod(self.shape) // self.shape[self.outer]
        size = max(self.chunk, BLOCK_VALUES // slice_size) // along.step if self.chunk else 1
        size = multiple * max(1, math.ceil(size / multiple))
        for start in range(0, len(along), size):
            part = list(spans)
            part[self.outer] = along[start : start + size]
            yield start, tuple(slice(span[0], span[-1] + 1, span.step) for span in part)

    def sample(self, spans: Sequence[range]) -> np.ndarray:
        """A small part of the array, with `spans` for its axes, and the median in place of missing values."""
        blocks = [self.read(index).astype(float) for _, index in self.blocks(spans)]
        values = np.ma.masked_invalid(np.concatenate(blocks, self.outer))
        return values.filled(np.ma.median(values) if values.count() else 0)


def size_text(shape: Sequence[int]) -> str:
    """A shape as messages show it, such as 512×640."""
    return "×".join(map(str, shape))


def _span(text: str, size: int, option: str, form: str) -> range:
    try:
        bounds = [int(part) if part.strip() else None for part in text.split(":")]
        span = range(size)[slice(*bounds)] if len(bounds) in (2, 3) else None
    except ValueError:
        span = None
    if span is None or span.step < 1:
        raise InputError(f"{option} takes {form}, not {text!r}.")
    if not span:
        raise InputError(f"{option} {text} selects nothing of the {size} there are.")
    return span


@dataclass(frozen=True)
class Window:
    """The frames, rows and columns to keep, and how many pixels a side to average."""

    frames: range
    rows: range
    columns: range
    binning: int
    frame_shape: tuple[int, ...]  # of the file's own frames

    @classmethod
    def parse(
        cls, shape: Sequence[int], frames: str | None = None, crop: str | None = None, binning: int = 1
    ) -> "Window":
        """For a recording of `shape` (time, y, x), from "START:STOP[:STEP]" and "Y0:Y1,X0:X1"."""
        parts = (crop or ":,:").split(",")
        if [part.count(":") for part in parts] != [1, 1]:
            raise InputError(f"--crop takes Y0:Y1,X0:X1, not {crop!r}.")
        spans = [_span(part, size, "--crop", "Y0:Y1,X0:X1") for part, size in zip(parts, shape[1:], strict=True)]
        if not 1 <= binning <= min(map(len, spans)):
            raise InputError(f"--bin must be from 1 to {min(map(len, spans))}, not {binning}.")
        rows, columns = (span[: len(span) // binning * binning] for span in spans)
        kept = _span(frames or ":", shape[0], "--frames", "START:STOP[:STEP]")
        return cls(kept, rows, columns, binning, tuple(shape[1:]))

    @property
    def shape(self) -> tuple[int, int, int]:
        """(time, y, x) of what is kept, after binning."""
        return len(self.frames), len(self.rows) // self.binning, len(self.columns) // self.binning

    @property
    def extent(self) -> tuple[float, float, float, float]:
        """For matplotlib: left, right, bottom and top, in the file's pixels."""
        return self.columns.start - 0.5, self.columns.stop - 0.5, self.rows.stop - 0.5, self.rows.start - 0.5

    def bin(self, images: np.ndarray) -> np.ndarray:
        """Averages each square of `binning` pixels a side in `images` (..., y, x), which are already cropped."""
        if self.binning == 1:
            return images
        *lead, height, width = images.shape
        b = self.binning
        return images.reshape(*lead, height // b, b, width // b, b).mean(axis=(-3, -1), dtype=np.float64)

    def file_pixel(self, y: np.ndarray, x: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Where pixels of the window lie in the file's frames."""
        middle = self.binning // 2
        return self.rows.start + y * self.binning + middle, self.columns.start + x * self.binning + middle

    def frame_index(self, file_frame: int, option: str) -> int:
        """Where a frame of the file, or the next one that was kept, lies in the window."""
        if not self.frames[0] <= file_frame <= self.frames[-1]:
            raise InputError(f"{option} must be a frame from {self.frames[0]} to {self.frames[-1]}, not {file_frame}.")
        return bisect_left(self.frames, file_frame)
