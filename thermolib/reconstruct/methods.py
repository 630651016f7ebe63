"""Every reconstruction method behind two functions."""

import warnings
from numbers import Integral

import numpy as np
import torch
from numpy.typing import ArrayLike
from torch import Tensor

from thermolib.errors import InputError
from thermolib.reconstruct import migration, networks, spectral
from thermolib.reconstruct.prior import Prior
from thermolib.reconstruct.virtual_waves import virtual_waves
from thermolib.recording.memory import require_memory
from thermolib.store import Result, shipped_weights
from thermolib.training import with_weights

MODEL_BASED = ("fkmig", "tsaft", "reg_tsaft")
METHODS = ("spectral", "spectral_untrained", *MODEL_BASED, *networks.NETWORKS)
FEWEST_FRAMES = 16
DEPTHS = range(4, 513)
LONGEST_SPREAD = 2000  # pixels; beyond it the units are surely mixed up
BYTES_PER_VOXEL = {"spectral": 250, "spectral_untrained": 150, "the others": 40}


def apply_method(
    method: str, records: Tensor, fourier: float, depth: int, pulse: int = 0, weights: Result | None = None
) -> Tensor:
    """(n, time, *lateral) -> (n, depth, *lateral), unchecked. `weights` replace the shipped ones."""
    if method.startswith("spectral"):
        prior = with_weights(Prior(), weights or shipped_weights(method)) if method == "spectral" else None
        return spectral.invert(records, fourier, depth, pulse, prior)
    if records.ndim == 4:  # the paper's methods see a volume as one section along x for each y
        stacks = [apply_method(method, one.transpose(0, 1), fourier, depth, pulse, weights) for one in records]
        return torch.stack(stacks).transpose(1, 2)
    if method in networks.NETWORKS:
        network = with_weights(networks.build(method), weights or shipped_weights(method))
        images = networks.predict(method, network, records, fourier, depth, pulse)
        return images * (records.amax(dim=(1, 2), keepdim=True) > 0)  # they never saw a blank record
    migrate = {
        "fkmig": lambda waves: migration.stolt(*waves.shape[1:])(waves),
        "tsaft": lambda waves: migration.saft(*waves.shape[1:])(waves),
        "reg_tsaft": migration.regularised_saft,
    }[method]
    waves = virtual_waves(records, fourier, depth, pulse)
    return migration.unit_range(torch.cat([migrate(part) for part in waves.split(64)]))


def check_method(method: str, depth: int) -> None:
    """What can be checked before a recording is read."""
    if method not in METHODS:
        raise InputError(f"There is no method {method!r}: choose from {', '.join(METHODS)}.")
    if not isinstance(depth, Integral) or depth not in DEPTHS:
        raise InputError(f"The depth must be a whole number of pixels from {DEPTHS[0]} to {DEPTHS[-1]}, not {depth}.")


def check_settings(frames: int, fourier: float, depth: int, pulse_frames: int, method: str) -> None:
    check_method(method, depth)
    if not 0 < fourier * frames <= LONGEST_SPREAD**2:
        raise InputError(f"The Fourier number α·Δt/Δx² cannot be {fourier:.3g}: check the units of what gave it.")
    if fourier > depth**2:
        raise InputError(
            f"At Fourier number {fourier:.3g} heat crosses all {depth} pixels of depth between two frames: "
            "film faster, or check the units."
        )
    if not 0 <= pulse_frames < np.inf or pulse_frames != int(pulse_frames):
        raise InputError(f"The heating must last a whole number of frames, 0 or more, not {pulse_frames}.")
    # Heat must have had time to spread, over 2√(Fo·frames) pixels, through an eighth of the slab.
    needed = max(FEWEST_FRAMES, int(np.ceil((depth / 16) ** 2 / fourier)))
    if frames < needed:
        raise InputError(
            f"A record of {frames} frames is too short: at Fourier number {fourier:.3g} and a depth of {depth} "
            f"pixels at least {needed} are needed, so film for longer or model less depth."
        )


def _checked(values: ArrayLike, axes: str) -> Tensor:
    """Float32 without a copy where possible, rescaled only if its squares would over- or underflow."""
    array = np.asarray(values)
    if array.ndim != 3 or not array.size or array.dtype.kind not in "iuf":
        raise InputError(f"Expected an array of numbers with axes ({axes}), but got shape {array.shape}.")
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "The given NumPy array is not writable")  # it is only read
        array = np.ascontiguousarray(array, np.float64 if array.dtype.itemsize > 4 else np.float32)
        records = torch.from_numpy(array)
    largest = float(torch.stack(records.aminmax()).abs().max())
    if not np.isfinite(largest):
        raise InputError("The record holds NaN or infinite values: repair or crop those pixels first.")
    return (records if largest == 0 or 1e-4 < largest < 1e6 else records / largest).float()


def reconstruct_sections(
    surface: ArrayLike, fourier: float = 0.45, depth: int = 64, method: str = "spectral"
) -> np.ndarray:
    """Heat sources in independent 2-D sections: `surface` (n, time, y) -> (n, depth, y) in [0, 1].

    `surface` is the temperature rise in any unit, with frame 0 at the instant of heating. `fourier` is
    α·Δt/Δx², and `depth` the thickness in pixels of the slab, whose back is insulated. The learned
    methods return the probability that a pixel belongs to a source.
    """
    records = _checked(surface, "n, time, y")
    check_settings(records.shape[1], fourier, depth, 0, method)
    return apply_method(method, records, float(fourier), int(depth)).numpy()


def reconstruct_volume(
    frames: ArrayLike, fourier: float, depth: int, pulse_frames: int = 0, method: str = "spectral"
) -> np.ndarray:
    """As `reconstruct_sections`, for `frames` (time, y, x) heated for `pulse_frames` -> (depth, y, x).

    The spectral methods solve the 3-D problem. The paper's take one section along x for each y, and scale
    each to its own range.
    """
    records = _checked(frames, "time, y, x")
    check_settings(len(records), fourier, depth, pulse_frames, method)
    size = BYTES_PER_VOXEL.get(method, BYTES_PER_VOXEL["the others"]) * depth * records[0].numel()
    require_memory(size, "bin or crop the frames, or model less depth")
    pulse = int(min(pulse_frames, len(records)))  # heating that outlasts the record cannot show in it
    return apply_method(method, records[None], float(fourier), int(depth), pulse)[0].contiguous().numpy()
