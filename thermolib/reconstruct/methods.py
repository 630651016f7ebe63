"""Every reconstruction method, in one table and behind two functions."""

import warnings
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial

import numpy as np
import torch
from numpy.typing import ArrayLike
from torch import Tensor

from thermolib.errors import InputError
from thermolib.reconstruct import migration, networks, spectral
from thermolib.reconstruct.physics import Physics
from thermolib.recording.memory import require_memory
from thermolib.store import Result, shipped_weights


@dataclass(frozen=True)
class Reconstructor:
    """`solve(records, physics)` maps (n, time, y) to (n, depth, y) in [0, 1].

    A `trained` one takes its weights as a third argument. One that works `in_3d` also takes (n, time, y, x).
    """

    solve: Callable[..., Tensor]
    trained: bool = False
    in_3d: bool = False
    bytes_per_voxel: int = 40  # of working memory


METHODS = {
    "spectral": Reconstructor(spectral.invert, trained=True, in_3d=True, bytes_per_voxel=250),
    "spectral_untrained": Reconstructor(spectral.invert, in_3d=True, bytes_per_voxel=150),
    "fkmig": Reconstructor(partial(migration.two_stages, migration.fk_migration)),
    "tsaft": Reconstructor(partial(migration.two_stages, migration.saft_migration)),
    "reg_tsaft": Reconstructor(partial(migration.two_stages, migration.regularised_saft)),
    **{name: Reconstructor(partial(networks.predict, name), trained=True) for name in networks.NETWORKS},
}


def method_named(name: str) -> Reconstructor:
    """The entry of `METHODS`, or a sentence that lists them."""
    if name not in METHODS:
        raise InputError(f"There is no method {name!r}: choose from {', '.join(METHODS)}.")
    return METHODS[name]


def apply_method(name: str, records: Tensor, physics: Physics, weights: Result | None = None) -> Tensor:
    """(n, time, y) -> (n, depth, y), or the same with an axis x. Nothing is checked. `weights` replace the shipped."""
    method = method_named(name)
    if records.ndim == 4 and not method.in_3d:  # it sees a volume as one section along x for each y
        stacks = [apply_method(name, one.transpose(0, 1), physics, weights) for one in records]
        return torch.stack(stacks).transpose(1, 2)
    if method.trained:
        return method.solve(records, physics, weights or shipped_weights(name))
    return method.solve(records, physics)


def _offset(record: Tensor) -> float:
    """The level of `record` (time, pixels) before the heat arrives, or 0 if that is within its noise of zero.

    It is the median of the first frame, or of as many more as stay level with it.
    """
    record = record[:, :: 1 + record.shape[1] // 4096]
    level, count = float(record[0].median()), 1
    error = float((record[-1] - record[max(len(record) - 2, 0)]).abs().median()) * 1.3 / record.shape[1] ** 0.5
    if abs(level) <= 5 * error:
        return 0.0
    while count < len(record) and abs(float(record[count : 2 * count].median()) - level) < 6 * error / count**0.5:
        count *= 2
        level = float(record[:count].median())
    return level


def _checked(values: ArrayLike, axes: str) -> Tensor:
    """The rise in float32, without a copy where possible, rescaled only if its squares would over- or underflow."""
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
    each = records if axes.startswith("n") else records.flatten(1)[None]
    if (offsets := records.new_tensor([_offset(record) for record in each])).any():
        records = records - offsets[:, None, None]
        largest = float(torch.stack(records.aminmax()).abs().max())
    return (records if largest == 0 or 1e-4 < largest < 1e6 else records / largest).float()


def reconstruct_sections(
    surface: ArrayLike, fourier: float = 0.45, depth: int = 64, method: str = "spectral"
) -> np.ndarray:
    """Locates heat sources in independent 2-D sections.

    Args:
        surface: (n, time, y), the temperature or its rise in any unit, with frame 0 at the instant of heating.
        fourier: α·Δt/Δx², the diffusivity in pixels and frames.
        depth: The thickness in pixels of the slab, whose back is insulated.
        method: A name in `thermolib.reconstruct.METHODS`, such as "spectral", "fkmig" or "hybrid_lrg".

    Returns:
        (n, depth, y) in [0, 1]. The learned methods give the probability that a pixel belongs to a source.

    >>> import numpy as np
    >>> from thermolib import reconstruct_sections
    >>> from thermolib.simulation import Sections
    >>> sources = Sections().masks("test", count=1)
    >>> image = reconstruct_sections(Sections().film(sources), fourier=0.45, depth=64)
    >>> float(np.mean((image > 0.5) == sources.numpy())) > 0.99
    True
    """
    records = _checked(surface, "n, time, y")
    Physics(fourier, depth).check(records.shape[1])
    return apply_method(method, records, Physics(float(fourier), int(depth))).numpy()


def reconstruct_volume(
    frames: ArrayLike, fourier: float, depth: int, pulse_frames: int = 0, method: str = "spectral"
) -> np.ndarray:
    """Locates heat sources in a volume. `fourier`, `depth` and `method` are as in :func:`reconstruct_sections`.

    The spectral methods solve the 3-D problem. The paper's take one section along x for each y, and scale
    each to its own range.

    Args:
        frames: (time, y, x), the temperature or its rise in any unit, with frame 0 at the start of the heating.
        pulse_frames: For how many frames the heating lasted.

    Returns:
        (depth, y, x) in [0, 1].

    >>> import numpy as np
    >>> import torch
    >>> from thermolib import reconstruct_volume, slab
    >>> cube = torch.zeros(1, 16, 20, 20)
    >>> cube[0, 4:9, 8:13, 8:13] = 1
    >>> frames = slab.surface_temperature(cube, fourier=0.2, frames=200, pulse_frames=10)[0]
    >>> np.argwhere(reconstruct_volume(frames, fourier=0.2, depth=16, pulse_frames=10) > 0.5).mean(axis=0).round()
    array([ 6., 10., 10.])
    """
    records = _checked(frames, "time, y, x")
    Physics(fourier, depth, pulse_frames).check(len(records))
    size = method_named(method).bytes_per_voxel * depth * records[0].numel()
    require_memory(size, "bin or crop the frames, or model less depth")
    pulse = int(min(pulse_frames, len(records)))  # heating that outlasts the record cannot show in it
    return apply_method(method, records[None], Physics(float(fourier), int(depth), pulse))[0].contiguous().numpy()
