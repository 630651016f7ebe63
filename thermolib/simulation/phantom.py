"""A simulated twin of paper B's phantom: two tilted steel rods in an epoxy disc, heated by induction.

The paper gives the disc's width and material, the frame rate, the heating time, the noise and the tilt. The rods'
size, spacing, depth and power, the disc's thickness and the lens are our choice. The heat flow is solved by finite
volumes on a grid that is not the camera's, so no reconstruction method shares its model with the twin.
"""

from dataclasses import dataclass
from functools import lru_cache

import numpy as np
import torch
from scipy import interpolate, ndimage
from torch import Tensor

from thermolib.materials import MATERIALS
from thermolib.simulation.conduction import Plate, front_face

FIELD_MM, THICKNESS_MM, IMAGED_MM = 40.0, 12.0, 8.0
ROD_MM, ROD_LENGTH_MM, SPACING_MM, ROD_DEPTH_MM, TILT = 1.5, 30.0, 6.0, 3.8, 10.0
RISE_K = 36.0  # of a rod, were its heat to stay in it
LOSS = 10.0  # W/m²K from both faces, as in still air
BLUR_PX = 1.0  # the standard deviation of the lens's spot
NOISE_K = 0.025
FRAMES, PULSE_FRAMES = 2000, 50
# The frames that are solved for. They are close together early on, when the surface changes fastest.
KEY_FRAMES = np.linspace(0, np.sqrt(FRAMES), 120) ** 2


def steel_share(cells: int, turn: float = 0.0) -> np.ndarray:
    """(thickness, y, x) on cubes, `cells` to the field's side: about the share of each that is steel."""
    tilt, turn = np.radians([TILT, turn])
    cell = FIELD_MM / cells
    z, y, x = ((np.arange(size, dtype=np.float32) + 0.5) * cell for size in (round(THICKNESS_MM / cell), cells, cells))
    z, y, x = z[:, None, None] - ROD_DEPTH_MM, y[:, None] - FIELD_MM / 2, x - FIELD_MM / 2
    forward, sideways = y * np.cos(turn) + x * np.sin(turn), x * np.cos(turn) - y * np.sin(turn)
    along, below = forward * np.cos(tilt) + z * np.sin(tilt), z * np.cos(tilt) - forward * np.sin(tilt)
    from_axis = np.hypot(np.abs(sideways) - SPACING_MM / 2, below)
    outside = np.maximum(from_axis - ROD_MM / 2, np.abs(along) - ROD_LENGTH_MM / 2)
    return np.clip(0.5 - outside / cell, 0, 1).astype(np.float32)


@lru_cache(maxsize=2)
def _surface(cells: int, fps: float) -> np.ndarray:
    """The disc's rise in K at the `KEY_FRAMES`, (frames, y, x). One half is solved, and the other is its mirror."""
    epoxy, steel, cell = MATERIALS["epoxy"], MATERIALS["steel"], FIELD_MM / cells / 1000
    share = np.moveaxis(steel_share(cells), 0, -1)[:, : cells // 2].astype(float)
    centres = np.arange(cells) + 0.5 - cells / 2
    disc = np.hypot(centres[:, None], centres[: cells // 2])[..., None] < cells / 2
    capacity = disc * (epoxy.capacity + share * (steel.capacity - epoxy.capacity))
    conductivity = disc * np.where(share >= 0.5, steel.k_through, epoxy.k_through)
    plate = Plate(cell * np.arange(share.shape[2] + 1), cell, capacity, conductivity, conductivity, LOSS)
    half = front_face(plate, plate.on_nodes(RISE_K * steel.capacity * share), fps, KEY_FRAMES, PULSE_FRAMES)
    return np.concatenate([half, half[..., ::-1]], axis=2)


@dataclass(frozen=True)
class Phantom:
    """`turn` is the rods' angle from the y axis in degrees; sections run along x. `seed` draws the camera's noise.

    >>> from thermolib.simulation import Phantom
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
        """The rows that are reconstructed. The disc itself is thicker."""
        return round(IMAGED_MM / self.pixel_mm)

    def truth(self) -> np.ndarray:
        """The rods, (depth, y, x) bool."""
        return steel_share(self.pixels, self.turn)[: self.depth] >= 0.5

    def clean(self) -> Tensor:
        """The rise in K, (time, y, x), turned and blurred as the camera sees it but without noise."""
        surface = _surface(2 * round(self.pixels / 3), self.fps)
        cells, (cos, sin) = surface.shape[1], (f(np.radians(self.turn)) for f in (np.cos, np.sin))
        to_cells = np.array([[cos, sin], [-sin, cos]]) * cells / self.pixels
        offset = (cells - 1) / 2 - to_cells @ np.full(2, (self.pixels - 1) / 2)
        size = (self.pixels, self.pixels)
        seen = [ndimage.affine_transform(frame, to_cells, offset, size, mode="grid-constant") for frame in surface]
        blurred = ndimage.gaussian_filter(np.stack(seen), (0, BLUR_PX, BLUR_PX))
        between = interpolate.CubicSpline(KEY_FRAMES, np.eye(len(KEY_FRAMES)))(np.arange(FRAMES))
        return torch.tensordot(torch.tensor(between).float(), torch.tensor(blurred).float(), dims=1)

    def film(self) -> Tensor:
        """`clean` with noise. Crosstalk adds an offset to each row of each frame, and to each column."""
        rise, generator = self.clean(), torch.Generator().manual_seed(self.seed)
        columns = torch.randn(self.pixels, generator=generator)
        for part in rise.split(50):
            noise = torch.randn(part.shape, generator=generator)
            noise += 0.4 * (columns + torch.randn(len(part), self.pixels, 1, generator=generator))
            part.add_(noise, alpha=NOISE_K)
        return rise
