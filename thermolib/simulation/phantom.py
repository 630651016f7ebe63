"""A simulated twin of paper B's phantom: two tilted steel rods in epoxy, heated by induction.

The paper gives the field, the frame rate, the heating time, the noise and the tilt. The rods' size,
spacing, depth and power are our choice. The steel's own conductivity is not modelled.
"""

from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor

from thermolib.materials import MATERIALS
from thermolib.simulation import sources

FIELD_MM, THICKNESS_MM, IMAGED_MM = 40.0, 12.0, 8.0
ROD_MM, ROD_LENGTH_MM, SPACING_MM, ROD_DEPTH_MM, TILT = 1.5, 30.0, 6.0, 3.8, 10.0
RISE_K = 60.0  # of a rod, were its heat to stay in it
NOISE_K = 0.025
SECONDS, PULSE_S = 80.0, 2.0


@dataclass(frozen=True)
class Phantom:
    """`turn` is the rods' angle from the y axis in degrees; sections run along x."""

    turn: float = 0.0
    pixels: int = 238
    seed: int = 0

    @property
    def pixel_mm(self) -> float:
        return FIELD_MM / self.pixels

    @property
    def fps(self) -> float:
        """25 Hz at the paper's size, and fewer on a coarser grid."""
        return max(2, round(25 * self.pixels / 238))

    @property
    def fourier(self) -> float:
        return MATERIALS["epoxy"].diffusivity / self.fps / (self.pixel_mm / 1000) ** 2

    @property
    def depth(self) -> int:
        """The rows that are reconstructed. The block itself is thicker."""
        return round(IMAGED_MM / self.pixel_mm)

    @property
    def pulse_frames(self) -> int:
        return round(PULSE_S * self.fps)

    def rods(self) -> np.ndarray:
        """(thickness, y, x): the share of each voxel that is steel."""
        sideways = np.array([0, -np.sin(np.radians(self.turn)), np.cos(np.radians(self.turn))]) * SPACING_MM / 2
        middle, px = np.array([ROD_DEPTH_MM, FIELD_MM / 2, FIELD_MM / 2]), self.pixel_mm
        shapes = [
            sources.rod((middle + s * sideways) / px, ROD_MM / px, TILT, self.turn, ROD_LENGTH_MM / px) for s in (-1, 1)
        ]
        size = (round(THICKNESS_MM / px), self.pixels, self.pixels)
        return sources.coarsen(torch.from_numpy(sources.draw(shapes, size, 2))[None], 2)[0].numpy()

    def truth(self) -> np.ndarray:
        return self.rods()[: self.depth] >= 0.5

    def film(self) -> Tensor:
        """The rise in K, (time, y, x). Crosstalk adds an offset to each row of each frame, and to each column."""
        frames = round(SECONDS * self.fps)
        rise = sources.film(RISE_K * torch.from_numpy(self.rods())[None], 1, self.fourier, frames, self.pulse_frames)[0]
        generator = torch.Generator().manual_seed(self.seed)
        columns = torch.randn(self.pixels, generator=generator)
        for part in rise.split(50):
            noise = torch.randn(part.shape, generator=generator)
            noise += 0.4 * (columns + torch.randn(len(part), self.pixels, 1, generator=generator))
            part.add_(noise, alpha=NOISE_K)
        return rise
