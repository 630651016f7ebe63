"""What saving a film as a video does to it: 8 bits, lossy compression, and a readout burnt into the picture."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from scipy import fft

from thermolib.simulation.patterns import Size, between, characters


def _compressed(rng: np.random.Generator, greys: np.ndarray, step: float, block: int) -> np.ndarray:
    """As a codec does it: of the change in each square since the frame before, only the large cosine terms are kept.

    The level of each larger `block` strays, alone or with its column, and lags behind if the block shows no detail.
    """
    count, height, width = greys.shape
    padded, side = np.pad(greys, ((0, 0), (0, -height % block), (0, -width % block)), "edge"), rng.choice([4, 8])
    rows, columns, lag = padded.shape[1] // block, padded.shape[2] // block, step / 3 * rng.random()
    squares = padded.reshape(count, rows, block // side, side, columns, block // side, side)
    terms = fft.dctn(squares, axes=(3, 6), norm="ortho")
    shown, alone, together = np.zeros_like(terms[0]), *(step / 12 * rng.random(2) ** 2)
    for frame in terms:
        change = (frame - shown) / step
        kept = np.trunc(change + 0.2 * np.sign(change))
        shown += step * kept
        is_busy = kept[:, :, 1:].any(axis=(1, 2, 4, 5)) | kept[..., 1:].any(axis=(1, 2, 4, 5))
        strays = alone * rng.laplace(size=is_busy.shape) * (0.5 + is_busy) + together * rng.laplace(size=columns)
        strays -= np.sign(kept[:, :, 0, :, :, 0].sum()) * ~is_busy * lag * rng.uniform(0.3, 1)
        frame[:] = shown
        frame[:, :, 0, :, :, 0] += side * strays[:, None, :, None]
    return fft.idctn(terms, axes=(3, 6), norm="ortho").reshape(padded.shape)[:, :height, :width]


class Video(NamedTuple):
    """`strokes` (n, y, x) are those of the burnt-in text, and `inked` (frames, n) says when each is drawn."""

    grey: float  # one grey level, in the film's unit
    step: float  # of the codec, in grey levels, or 0 if it loses nothing
    block: int
    strokes: np.ndarray
    inked: np.ndarray
    ink: float  # in grey levels

    def of(self, rng: np.random.Generator, film: np.ndarray, groups: Sequence[np.ndarray]) -> np.ndarray:
        """`film` (groups, y, x) as saved. A codec's errors last, so a group's mean has those of a single frame."""
        shares = np.array([self.inked[group].mean(axis=0) for group in groups], np.float32)
        cover = np.tensordot(shares, self.strokes, 1).clip(max=1)
        greys = (1 - cover) * film / np.float32(self.grey) + cover * np.float32(self.ink)
        return np.rint(_compressed(rng, greys, self.step, self.block) if self.step else greys) * np.float32(self.grey)


def random_video(rng: np.random.Generator, size: Size, frames: int, span: float) -> Video:
    """For a film whose values reach about `span`. Some strokes of the text stay, and others change with the readout."""
    lines = rng.integers(1, 4) * (rng.random() < 0.45)
    strokes = np.array([stroke for _ in range(lines) for stroke in characters(rng, size)], np.float32).reshape(
        -1, *size
    )
    # A readout changes fastest at first, as the temperature does.
    pace = np.exp(rng.uniform(-4, 3, len(strokes))) / np.arange(1, frames + 1)[:, None] ** rng.random()
    inked = np.sin(np.cumsum(pace * rng.random(pace.shape), axis=0) + rng.uniform(0, 7, len(strokes))) > -0.4
    step = between(rng, 2, 18) * (rng.random() < 0.62)
    grey, ink = span / between(rng, 100, 300), rng.choice([255, 255, -20])
    return Video(grey, step, int(rng.choice([8, 16, 16, 32])), strokes, inked, float(ink))
