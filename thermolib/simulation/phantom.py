"""A simulated twin of paper B's phantom: two tilted steel rods in epoxy, heated by induction.

The paper gives the field, the frame rate, the heating time, the noise and the tilt. The rods' size,
spacing, depth and power are our choice. The steel's own conductivity is not modelled.
"""

from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor

from thermolib import slab
from thermolib.materials import MATERIALS

FIELD_MM, THICKNESS_MM, IMAGED_MM = 40.0, 12.0, 8.0
ROD_MM, ROD_LENGTH_MM, SPACING_MM, ROD_DEPTH_MM, TILT = 1.5, 30.0, 6.0, 3.8, 10.0
RISE_K = 60.0  # of a rod, were its heat to stay in it
NOISE_K = 0.025
FRAMES, PULSE_FRAMES = 2000, 50


@dataclass(frozen=True)
class Phantom:
    """`turn` is the rods' angle from the y axis in degrees; sections run along x.

    >>> Phantom(turn=45, pixels=24).film().shape
    torch.Size([2000, 24, 24])
    """

    turn: float = 0.0
    pixels: int = 238
    seed: int = 0

    @property
    def pixel_mm(self) -> float:
        return FIELD_MM / self.pixels

    @property
    def fps(self) -> float:
        """25 Hz at the paper's size. A coarser grid is filmed more slowly, which keeps the Fourier number."""
        return 25 * (self.pixels / 238) ** 2

    @property
    def fourier(self) -> float:
        return MATERIALS["epoxy"].diffusivity / self.fps / (self.pixel_mm / 1000) ** 2

    @property
    def depth(self) -> int:
        """The rows that are reconstructed. The block itself is thicker."""
        return round(IMAGED_MM / self.pixel_mm)

    def rods(self) -> np.ndarray:
        """(thickness, y, x): about the share of each voxel that is steel."""
        tilt, turn = np.radians([TILT, self.turn])
        rows, pixel = round(THICKNESS_MM / self.pixel_mm), self.pixel_mm
        z, y, x = ((np.arange(size, dtype=np.float32) + 0.5) * pixel for size in (rows, self.pixels, self.pixels))
        z, y, x = z[:, None, None] - ROD_DEPTH_MM, y[:, None] - FIELD_MM / 2, x - FIELD_MM / 2
        forward, sideways = y * np.cos(turn) + x * np.sin(turn), x * np.cos(turn) - y * np.sin(turn)
        along, below = forward * np.cos(tilt) + z * np.sin(tilt), z * np.cos(tilt) - forward * np.sin(tilt)
        from_axis = np.hypot(np.abs(sideways) - SPACING_MM / 2, below)
        outside = np.maximum(from_axis - ROD_MM / 2, np.abs(along) - ROD_LENGTH_MM / 2)
        return np.clip(0.5 - outside / pixel, 0, 1).astype(np.float32)

    def truth(self) -> np.ndarray:
        return self.rods()[: self.depth] >= 0.5

    def film(self) -> Tensor:
        """The rise in K, (time, y, x). Crosstalk adds an offset to each row of each frame, and to each column."""
        sources = RISE_K * torch.from_numpy(self.rods())[None]
        rise = slab.surface_temperature(sources, self.fourier, FRAMES, PULSE_FRAMES)[0]
        generator = torch.Generator().manual_seed(self.seed)
        columns = torch.randn(self.pixels, generator=generator)
        for part in rise.split(50):
            noise = torch.randn(part.shape, generator=generator)
            noise += 0.4 * (columns + torch.randn(len(part), self.pixels, 1, generator=generator))
            part.add_(noise, alpha=NOISE_K)
        return rise
