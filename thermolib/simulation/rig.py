"""The lamp that heats a simulated part, and the camera that films it."""

from dataclasses import dataclass

import numpy as np
from scipy import linalg, ndimage

from thermolib.errors import InputError
from thermolib.recording import Recording
from thermolib.simulation.conduction import Plate, front_face, steps_needed

AMBIENT_K = 295.0
COLD_FRAMES = 10
HEATINGS = ("flash", "pulse", "step", "lock-in")
MOST_WORK = 1e11  # nodes times steps, which is about a quarter of an hour


def absorbed_by(plate: Plate, light: np.ndarray) -> np.ndarray:
    """(y, x, nodes) in J/m²: the `light` (y, x) is all absorbed at the surface."""
    return np.pad(light[..., None], ((0, 0), (0, 0), (0, len(plate.z) - 1)))


def lamp_course(heating: str, frames: int, length: float) -> np.ndarray | None:
    """(frames,): the share of the energy that comes before each frame, or None for a flash.

    `length` is that of a pulse, or a lock-in lamp's period, in frames.
    """
    if heating not in HEATINGS:
        raise InputError(f"There is no --heating {heating!r}: choose from {', '.join(HEATINGS)}.")
    if heating == "flash":
        return None
    ends = np.arange(frames + 1.0)
    so_far = {
        "pulse": np.minimum(ends, length),
        "step": ends,
        "lock-in": ends - np.sin(2 * np.pi * ends / length) * length / (2 * np.pi),
    }[heating]
    return np.diff(so_far) / so_far[-1]


def surface_rise(plate: Plate, light: np.ndarray, fps: float, frames: int, course: np.ndarray | None) -> np.ndarray:
    """(frames, y, x) in K, after the `light` (y, x) in J/m² has come in a flash or along the `course` (frames,).

    Heat flow is linear, so any course is a sum of pulses that each last one frame.
    """
    by_stepping, by_lanczos = steps_needed(plate, frames / fps)
    if min(by_stepping, by_lanczos) * plate.capacity.size > MOST_WORK:
        raise InputError("This simulation would take too long: use larger pixels, a smaller part or a shorter film.")
    wanted = frames if by_stepping < by_lanczos else np.arange(1, frames + 1)
    rise = front_face(plate, absorbed_by(plate, light), fps, wanted, pulse_frames=int(course is not None))
    if course is not None:
        rise = np.tensordot(linalg.toeplitz(course, 0 * course).astype(rise.dtype), rise, 1)
    return rise.astype(np.float32, copy=False)


@dataclass(frozen=True)
class Camera:
    """A linear camera with a blur, a fixed pattern, and noise of `noise_k` in each pixel and a fifth in each column."""

    fps: float
    noise_k: float = 0.025
    blur_px: float = 0.7

    def film(self, rise: np.ndarray, emissivity: np.ndarray, rng: np.random.Generator) -> tuple[Recording, np.ndarray]:
        """Ten cold frames and then the `rise` (frames, y, x), in K; and the same frames without noise.

        `emissivity` (y, x) is relative to the one that the camera assumes.
        """
        fixed_pattern = 0.02 * rng.standard_normal(rise.shape[1:])
        clean = np.pad(rise, ((COLD_FRAMES, 0), (0, 0), (0, 0)))
        clean *= emissivity.astype(np.float32)
        clean = ndimage.gaussian_filter(clean, self.blur_px, axes=(1, 2))
        clean += (AMBIENT_K + fixed_pattern).astype(np.float32)
        noise = rng.standard_normal(clean.shape, np.float32)
        noise += 0.2 * rng.standard_normal((len(clean), 1, clean.shape[2]), np.float32)
        return Recording(clean + np.float32(self.noise_k) * noise, np.arange(len(clean)) / self.fps, "K"), clean
