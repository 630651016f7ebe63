"""A recording as it was filmed, how to read one, and how to prepare it for analysis."""

from dataclasses import dataclass

import numpy as np

from thermolib.errors import InputError
from thermolib.recording.stack import Stack, Window
from thermolib.recording.wrapped import unwrap


@dataclass(frozen=True)
class Recording:
    """`frames` (time, y, x) float32 in the file's own unit, and `times` (time,) in seconds if known.

    `numbers` count the frames from 0, with gaps where the file shows that some were dropped.
    `origin` says in words which variable and axis the frames came from, and `selection` which part.

    >>> import numpy as np
    >>> from thermolib import Recording
    >>> Recording(np.zeros((50, 4, 6)), times=np.arange(50) / 25).frames.shape
    (50, 4, 6)
    """

    frames: np.ndarray
    times: np.ndarray | None = None
    unit: str | None = None
    numbers: np.ndarray | None = None
    origin: str = ""
    selection: Window | None = None

    def __post_init__(self) -> None:
        frames = np.asarray(self.frames)
        if frames.ndim != 3 or not frames.size or frames.dtype.kind not in "iuf":
            given = f"{frames.dtype} of shape {frames.shape}" if frames.ndim else f"a {type(self.frames).__name__}"
            raise InputError(
                f"A recording is an array of numbers with axes (time, y, x), but this is {given}: "
                "for a file, use thermolib.load."
            )
        if frames.dtype.kind == "u":
            unwrap(stack := Stack("counts", frames.shape, frames.__getitem__))
            frames = stack.read((slice(None),) * 3)
        object.__setattr__(self, "frames", frames.astype(np.float32, copy=False))
        if self.times is not None:
            times = np.asarray(self.times, float)
            if times.shape != (len(frames),) or not (np.isfinite(times).all() and (np.diff(times) > 0).all()):
                raise InputError(f"The times must be {len(frames)} rising numbers, one for each frame, in seconds.")
            object.__setattr__(self, "times", times)

    @property
    def window(self) -> Window:
        """The part of the file that was read, which is all of it unless `selection` says otherwise."""
        return self.selection or Window.parse(self.frames.shape)

    @property
    def clock(self) -> np.ndarray:
        """Seconds where they are known, otherwise frames."""
        known = self.numbers if self.times is None else self.times
        return np.arange(len(self.frames), dtype=float) if known is None else known.astype(float)
