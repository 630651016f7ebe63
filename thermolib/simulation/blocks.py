"""Blocks of epoxy with heat sources in them, filmed as a laboratory would, for testing `locate`.

The heat flow is solved by finite volumes, which no reconstruction method uses. The block is wider than the frame and
loses heat, the lens blurs, the camera drifts, and filming begins before the heating.
"""

from dataclasses import dataclass

import numpy as np
from scipy import ndimage

from thermolib.materials import MATERIALS
from thermolib.recording import Recording
from thermolib.simulation.conduction import Plate, front_face
from thermolib.simulation.sources import Shape, draw, random_shapes, rod

SIZE = (24, 48, 64)  # of what the camera sees, in pixels
BEYOND = 10  # pixels of block on each side of that
FPS, FRAMES = 5.0, 500
LOSS = 10.0  # W/m²K
BLUR_PX, NOISE_K, DRIFT_K = 0.7, 0.025, 0.05


@dataclass(frozen=True)
class Block:
    """`shapes` are in pixels from the corner of the frame. `sideways` multiplies the in-plane diffusivity."""

    shapes: list[Shape]
    cold_frames: int = 20
    pulse_frames: int = 10
    sideways: float = 1.0
    snr_db: float = 30.0
    seed: int = 0

    pixel_mm = 0.25
    depth_mm = SIZE[0] * pixel_mm
    diffusivity = MATERIALS["epoxy"].diffusivity

    def truth(self) -> np.ndarray:
        """(depth, y, x) bool."""
        return ndimage.zoom(np.sign(draw(self.shapes, SIZE, 2)), 0.5, order=1, grid_mode=True, mode="nearest") >= 0.5

    def rise(self) -> np.ndarray:
        """(time, y, x) from the first frame after the heating began, with no noise and a root mean square of 1."""
        moved = [shape._replace(centre=shape.centre + [0, BEYOND, BEYOND]) for shape in self.shapes]
        fine = draw(moved, (SIZE[0], SIZE[1] + 2 * BEYOND, SIZE[2] + 2 * BEYOND), 2)
        field = np.moveaxis(ndimage.zoom(fine, 0.5, order=1, grid_mode=True, mode="nearest"), 0, -1)
        epoxy, ones, cell = MATERIALS["epoxy"], np.ones(field.shape), self.pixel_mm / 1000
        conductivities = epoxy.k_through * ones, self.sideways * epoxy.k_through * ones
        plate = Plate(cell * np.arange(SIZE[0] + 1), cell, epoxy.capacity * ones, *conductivities, LOSS)
        surface = front_face(plate, plate.on_nodes(epoxy.capacity * field), FPS, FRAMES, self.pulse_frames)
        seen = ndimage.gaussian_filter(surface, (0, BLUR_PX, BLUR_PX))[:, BEYOND:-BEYOND, BEYOND:-BEYOND]
        return seen / max(np.sqrt(np.mean(seen**2)), 1e-30)

    def recording(self) -> Recording:
        """In kelvin. The heating begins at the frame `cold_frames`, and its strength sets the signal-to-noise ratio."""
        rng = np.random.default_rng(self.seed)
        film = np.pad(NOISE_K * 10 ** (self.snr_db / 20) * self.rise(), ((self.cold_frames + 1, 0), (0, 0), (0, 0)))
        film = film + rng.normal(295, NOISE_K, film.shape[1:]) + np.linspace(0, DRIFT_K, len(film))[:, None, None]
        return Recording(film + rng.normal(0, NOISE_K, film.shape), np.arange(len(film)) / FPS, "K")


def rod_and_ball() -> Block:
    """A tilted rod, and a ball that lies deeper."""
    ball = Shape(np.array([12.0, 30, 48]), np.full(3, 4.5), np.eye(3))
    return Block([rod(np.array([8, 22, 20]), 6, 10, 25, 34), ball])


def random_block(seed: int) -> Block:
    """Up to three sources of any shape, at 20 to 40 dB. One block in four conducts several times better sideways."""
    rng, shapes = np.random.default_rng([seed, 3]), list[Shape]()
    while not draw(shapes, SIZE).any():
        shapes = random_shapes(rng, SIZE)
    sideways = rng.uniform(2.5, 5) if seed % 4 == 3 else 1.0
    return Block(shapes, int(rng.integers(40)), int(rng.integers(1, 30)), sideways, rng.uniform(20, 40), seed)
