"""A 3-D array in a file, not yet read, and the window of it that is wanted."""

from bisect import bisect_left
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, Literal

import numpy as np

from thermolib.errors import InputError

TimeAxis = Literal["first", "last"]


@dataclass
class Stack:
    """`read(a, b)` gives stored slices a to b, of an array of shape `stored`.

    MATLAB stores its axes backwards, which `reversed` records. `time_axis` is in the user's order.
    """

    name: str
    stored: tuple[int, ...]
    read: Callable[[int, int], np.ndarray]
    reversed: bool = False
    time_axis: TimeAxis | None = None
    times: np.ndarray | None = None
    numbers: np.ndarray | None = None
    fps: float | None = None
    unit: str | None = None
    lookup: np.ndarray | None = None

    @property
    def shape(self) -> tuple[int, ...]:
        return self.stored[::-1] if self.reversed else self.stored

    @classmethod
    def of_array(cls, name: str, array: Any, reversed: bool = False) -> "Stack":
        """From anything that slices like an array. Axes of length one beyond three are dropped."""
        shape = array.shape if len(array.shape) == 3 else tuple(size for size in array.shape if size > 1)
        lead = (0,) * next(axis for axis, size in enumerate(array.shape) if size == shape[0])
        return cls(name, shape, lambda a, b: np.reshape(array[(*lead, slice(a, b))], (-1, *shape[1:])), reversed)

    @classmethod
    def of_frames(cls, name: str, names: Sequence[str], frame: Callable[[int], np.ndarray]) -> "Stack":
        """From frames that are read one by one; `names` identify them in messages."""
        shape = frame(0).shape

        def checked(index: int) -> np.ndarray:
            if (values := frame(index)).shape != shape:
                raise InputError(
                    f"Frame {names[index]} is {size_text(values.shape)} but {names[0]} is {size_text(shape)}: "
                    "remove it or export all frames at one size."
                )
            return values

        return cls(name, (len(names), *shape), lambda a, b: np.stack([*map(checked, range(a, b))]), False, "first")


def size_text(shape: Sequence[int]) -> str:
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
        return len(self.frames), len(self.rows) // self.binning, len(self.columns) // self.binning

    @property
    def extent(self) -> tuple[float, float, float, float]:
        """For matplotlib: left, right, bottom and top, in the file's pixels."""
        return self.columns.start - 0.5, self.columns.stop - 0.5, self.rows.stop - 0.5, self.rows.start - 0.5

    def bin(self, images: np.ndarray) -> np.ndarray:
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
