"""Blocks of epoxy with heat sources in them, filmed as a laboratory would, for testing `locate`.

They share nothing with it. The sources are neither the shapes that its prior was trained on nor the bodies that it
fits, and the heat flow is solved by finite volumes. The block is wider than the frame and loses heat, the lens
blurs, the camera drifts, and filming begins before the heating.
"""

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np
from scipy import ndimage, spatial
from skimage.measure import block_reduce

from thermolib.materials import MATERIALS
from thermolib.recording import Recording
from thermolib.simulation.conduction import Plate, front_face

FRAME = (48, 64)  # pixels
BEYOND = 10  # pixels of block on each side of that
FPS = 5.0
LOSS = 10.0  # W/m²K
NOISE_K, DRIFT_K = 0.025, 0.05


class Source(NamedTuple):
    """All that lies within `radius` of any of the `points` (n, 3), in pixels from the frame's corner, depth first."""

    points: np.ndarray
    radius: float
    strength: float = 1.0


def ball(centre: tuple[float, float, float], radius: float) -> Source:
    """A source round one point."""
    return Source(np.array([centre]), radius)


def wire(start: np.ndarray, towards: np.ndarray, end: np.ndarray, radius: float) -> Source:
    """It leaves `start` in the direction of `towards`, and bends to `end`."""
    along = np.linspace(0, 1, 100)[:, None]
    return Source((1 - along) ** 2 * start + 2 * along * (1 - along) * towards + along**2 * end, radius)


def delamination(centre: np.ndarray, width: float, radius: float, only_rim: bool, rng: np.random.Generator) -> Source:
    """A flat patch with a lobed outline, about `width` across, or only that outline."""
    angle = np.linspace(0, 2 * np.pi, 100)
    lobes = sum(rng.normal(0, 0.2 / order) * np.cos(order * angle + rng.uniform(0, 7)) for order in (2, 3, 4))
    outline = (width / 2 * (1 + lobes) * np.array([0 * angle, np.sin(angle), np.cos(angle)])).T
    shares = [1] if only_rim else np.linspace(0, 1, 20)
    return Source(centre + np.concatenate([share * outline for share in shares]), radius)


@dataclass(frozen=True)
class Block:
    """It is `depth` pixels thick. `sideways` multiplies the in-plane diffusivity."""

    sources: list[Source]
    depth: int = 24
    cold_frames: int = 20
    pulse_frames: int = 10
    sideways: float = 1.0
    blur_px: float = 1.0
    snr_db: float = 30.0
    seed: int = 0

    pixel_mm = 0.25
    diffusivity = MATERIALS["epoxy"].diffusivity

    @property
    def depth_mm(self) -> float:
        return self.depth * self.pixel_mm

    @cached_property
    def _field(self) -> np.ndarray:
        """The sources' strength in the whole block, (depth, y, x) on cells of half a pixel."""
        size = (2 * self.depth, *(2 * (side + 2 * BEYOND) for side in FRAME))
        cells = (np.moveaxis(np.indices(size), 0, -1) + 0.5) / 2 - [0, BEYOND, BEYOND]
        field = np.zeros(size)
        for points, radius, strength in self.sources:
            near = ((cells > points.min(axis=0) - radius) & (cells < points.max(axis=0) + radius)).all(axis=-1)
            distance, _ = spatial.KDTree(points).query(cells[near], distance_upper_bound=radius)
            field[near] = np.where(distance < radius, strength, field[near])
        return field

    def truth(self) -> np.ndarray:
        """(depth, y, x) bool."""
        return block_reduce(self._field > 0, 2, np.mean)[:, BEYOND:-BEYOND, BEYOND:-BEYOND] >= 0.5

    def rise(self) -> np.ndarray:
        """(time, y, x) from the first frame after the heating began, with no noise and a root mean square of 1.

        A thinner block is filmed for a shorter time: 500 frames for 24 pixels.
        """
        field = np.moveaxis(block_reduce(self._field, (1, 2, 2), np.mean), 0, -1)
        epoxy, ones, cell = MATERIALS["epoxy"], np.ones(field.shape), self.pixel_mm / 1000
        conductivities = epoxy.k_through * ones, self.sideways * epoxy.k_through * ones
        plate = Plate(cell / 2 * np.arange(2 * self.depth + 1), cell, epoxy.capacity * ones, *conductivities, LOSS)
        frames = round(500 * (self.depth / 24) ** 2)
        surface = front_face(plate, plate.on_nodes(epoxy.capacity * field), FPS, frames, self.pulse_frames)
        seen = ndimage.gaussian_filter(surface, self.blur_px, axes=(1, 2))[:, BEYOND:-BEYOND, BEYOND:-BEYOND]
        return seen / max(np.sqrt(np.mean(seen**2)), 1e-30)

    def recording(self) -> Recording:
        """In kelvin. The heating begins at the frame `cold_frames`, and its strength sets the signal-to-noise ratio."""
        rng = np.random.default_rng(self.seed)
        film = np.pad(NOISE_K * 10 ** (self.snr_db / 20) * self.rise(), ((self.cold_frames + 1, 0), (0, 0), (0, 0)))
        film = film + rng.normal(295, NOISE_K, film.shape[1:]) + np.linspace(0, DRIFT_K, len(film))[:, None, None]
        return Recording(film + rng.normal(0, NOISE_K, film.shape), np.arange(len(film)) / FPS, "K")


def rod_and_ball() -> Block:
    """A tilted rod, and a ball that lies deeper."""
    rod = Source(np.linspace([5.5, 9, 14], [10.5, 35, 26], 100), 3)
    return Block([rod, ball((12, 30, 48), 4.5)])


def _random_source(rng: np.random.Generator) -> Source:
    """A lump, a bent wire, a delamination or its rim, with its centre in the upper 60% of the block."""
    kind = rng.choice(["lump", "wire", "patch", "rim"], p=[0.4, 0.4, 0.1, 0.1])
    radius = rng.uniform(1.5, 2.5) if kind in ("patch", "rim") else rng.uniform(2, 6)
    centre = rng.uniform([radius + 1, 0, 0], [0.6 * Block.depth, *FRAME])
    if kind == "lump":
        return Source(centre + rng.normal(0, [0.3, 0.5, 0.5], (4, 3)) * radius, radius)
    if kind == "wire":
        turn = rng.uniform(0, np.pi)
        half = rng.uniform(10, 40) * np.array([rng.normal(0, 0.08), np.sin(turn), np.cos(turn)])
        return wire(centre - half, centre + rng.normal(0, [1, 6, 6]), centre + half, radius)
    return delamination(centre, rng.uniform(14, 30), radius, kind == "rim", rng)


def random_block(seed: int) -> Block:
    """Up to three sources of unequal strength, at 20 to 40 dB. One block in four is a composite."""
    rng = np.random.default_rng([seed, 3])
    sources = [_random_source(rng)._replace(strength=rng.uniform(0.5, 1)) for _ in range(rng.integers(1, 4))]
    timing = int(rng.integers(40)), int(rng.integers(1, 30))
    sideways = rng.uniform(2.5, 5) if seed % 4 == 3 else 1.0
    return Block(sources, Block.depth, *timing, sideways, rng.uniform(0.3, 1.3), rng.uniform(20, 40), seed)
