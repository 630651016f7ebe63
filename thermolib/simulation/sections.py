"""Paper B's benchmark: square heat sources in a 2-D section, filmed at ten noise levels."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Literal

import numpy as np
import torch
from torch import Tensor

from thermolib.heat import slab

SNRS_DB = tuple(range(-20, 71, 10))
SIDES = (3, 5, 7, 9, 11, 13)  # as the paper's published masks show them; its text says 2 to 6
CENTRES = ((14, 49), (19, 239))  # the ranges of a square's middle row and column
Split = Literal["training", "validation", "test"]
SPLITS = ("training", "validation", "test")


def add_noise(records: Tensor, snr_db: float | Tensor, seed: int) -> Tensor:
    """White noise whose variance is each record's mean square over 10^(SNR/10)."""
    power = records.square().mean(dim=tuple(range(1, records.ndim)), keepdim=True)
    generator = torch.Generator(records.device).manual_seed(seed)
    noise = torch.randn(records.shape, generator=generator, device=records.device)
    return noise.mul_((power / 10 ** (snr_db / 10)).sqrt()).add_(records)


@dataclass(frozen=True)
class Sections:
    """64×256 pixels, 256 frames and Fo = 0.45; or the same physics on a grid `shrink` times coarser.

    >>> from thermolib.simulation import Sections, add_noise
    >>> sources = Sections().masks("test", count=2)
    >>> sources.shape, add_noise(Sections().film(sources), snr_db=30, seed=0).shape
    (torch.Size([2, 64, 256]), torch.Size([2, 256, 256]))
    """

    shrink: int = 1

    @property
    def depth(self) -> int:
        return 64 // self.shrink

    @property
    def fourier(self) -> float:
        return 0.45 / self.shrink

    def squares(self, split: Split, number: int) -> np.ndarray:
        """One to five, (squares, depth, width) bool. A specimen belongs to one split at every noise level."""
        rng = np.random.default_rng([SPLITS.index(split), number])
        squares = np.zeros((rng.integers(1, 6), self.depth, 4 * self.depth), bool)
        for square in squares:
            side = max(1, round(rng.choice(SIDES) / self.shrink))
            top, left = np.array([rng.integers(*bounds) for bounds in CENTRES]) // self.shrink - side // 2
            square[top : top + side, left : left + side] = True
        return squares

    def mask(self, split: Split, number: int) -> np.ndarray:
        """The specimen's squares together, (depth, width) bool."""
        return self.squares(split, number).max(axis=0)

    def masks(self, split: Split, count: int, first: int = 0) -> Tensor:
        return torch.tensor(np.stack([self.mask(split, first + n) for n in range(count)])).float()

    def film(self, masks: Tensor) -> Tensor:
        """Noise-free records (n, frames, width)."""
        return slab.surface_temperature(masks, self.fourier, 4 * self.depth)

    def wave(self, masks: Tensor, rows: int = 64) -> Tensor:
        """The exact virtual waves (n, rows, width)."""
        return slab.virtual_wave(masks, rows)

    def batches(self, split: Split, count: int, start: int = 0, size: int = 10) -> Iterator[tuple[Tensor, Tensor]]:
        """Masks (size, depth, width) and their records (SNRs, size, frames, width), `count` in all."""
        for first in range(start, start + count, size):
            masks = self.masks(split, min(size, start + count - first), first)
            clean, seed = self.film(masks), (first * len(SPLITS) + SPLITS.index(split)) * len(SNRS_DB)
            yield masks, torch.stack([add_noise(clean, snr, seed + n) for n, snr in enumerate(SNRS_DB)])
