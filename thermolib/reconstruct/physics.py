"""What every reconstruction method is told about the experiment."""

from dataclasses import dataclass
from numbers import Integral

import numpy as np

from thermolib.errors import InputError

FEWEST_FRAMES = 16
DEPTHS = range(4, 513)
LONGEST_SPREAD = 2000  # pixels; beyond it the units are surely mixed up


def check_depth(depth: int) -> None:
    """Refuses a slab whose thickness in pixels is outside `DEPTHS`."""
    if not isinstance(depth, Integral) or depth not in DEPTHS:
        raise InputError(f"The depth must be a whole number of pixels from {DEPTHS[0]} to {DEPTHS[-1]}, not {depth}.")


@dataclass(frozen=True)
class Physics:
    """An insulated slab `depth` pixels thick, in which heat is released over the first `pulse_frames` frames.

    `fourier` is the Fourier number α·Δt/Δx². For a diffusivity of 8.1e-8 m²/s, 25 frames a second and 0.17 mm pixels:

    >>> from thermolib.reconstruct import Physics
    >>> round(Physics(fourier=8.1e-8 / 25 / 0.17e-3**2, depth=48, pulse_frames=50).fourier, 3)
    0.112
    """

    fourier: float
    depth: int
    pulse_frames: int = 0

    def check(self, frames: int) -> None:
        """Refuses numbers with which a record of `frames` frames can say nothing about depth."""
        fourier, depth, pulse = self.fourier, self.depth, self.pulse_frames
        check_depth(depth)
        if not 0 < fourier * frames <= LONGEST_SPREAD**2:
            raise InputError(f"The Fourier number α·Δt/Δx² cannot be {fourier:.3g}: check the units of what gave it.")
        if fourier > depth**2:
            raise InputError(
                f"At Fourier number {fourier:.3g} heat crosses all {depth} pixels of depth between two frames: "
                "film faster, or check the units."
            )
        if not 0 <= pulse < np.inf or pulse != int(pulse):
            raise InputError(f"The heating must last a whole number of frames, 0 or more, not {pulse}.")
        # Heat must have had time to spread, over 2√(Fo·frames) pixels, through an eighth of the slab.
        needed = max(FEWEST_FRAMES, int(np.ceil((depth / 16) ** 2 / fourier)))
        if frames < needed:
            raise InputError(
                f"A record of {frames} frames is too short: at Fourier number {fourier:.3g} and a depth of {depth} "
                f"pixels at least {needed} are needed, so film for longer or model less depth."
            )
