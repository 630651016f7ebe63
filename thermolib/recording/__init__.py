"""A recording as it was filmed, how to read one, and how to prepare it for analysis."""

from dataclasses import dataclass

import numpy as np

from thermolib.recording.stack import Window


@dataclass(frozen=True)
class Recording:
    """`frames` (time, y, x) float32 in the file's own unit, and `times` (time,) in seconds if known.

    `numbers` count the frames from 0, with gaps where the file shows that some were dropped.
    `origin` says in words which variable and axis the frames came from, and `selection` which part.
    """

    frames: np.ndarray
    times: np.ndarray | None = None
    unit: str | None = None
    numbers: np.ndarray | None = None
    origin: str = ""
    selection: Window | None = None

    @property
    def window(self) -> Window:
        return self.selection or Window.parse(self.frames.shape)

    @property
    def clock(self) -> np.ndarray:
        """Seconds where they are known, otherwise frames."""
        known = self.numbers if self.times is None else self.times
        return np.arange(len(self.frames), dtype=float) if known is None else known.astype(float)
