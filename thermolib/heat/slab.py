"""Exact heat and wave propagation in an insulated slab, one cosine mode at a time.

Lengths are in pixels and times in frames, so the Fourier number Fo = α Δt / Δz² is the only
physical constant. Mode k of the orthonormal DCT-II has wavenumber πk/N, and the surface is the
top row. Arrays are (n, depth or time, *lateral), with one or two lateral axes.
"""

from functools import lru_cache

import numpy as np
import torch
from scipy import fft
from torch import Tensor


@lru_cache(maxsize=64)
def _cosines(size: int, dtype: torch.dtype, device: torch.device) -> Tensor:
    return torch.tensor(fft.dct(np.eye(size), norm="ortho", axis=0), dtype=dtype, device=device)


def cosines(size: int, like: Tensor) -> Tensor:
    """The DCT as a matrix (modes, positions)."""
    return _cosines(size, like.dtype, like.device)


def lateral_dct(field: Tensor, inverse: bool = False) -> Tensor:
    """The orthonormal cosine transform along the lateral axes of `field`, or its inverse."""
    if field.is_cpu and not field.requires_grad:  # torch has no fast DCT, and scipy's has no GPU and no gradients
        transform, axes = fft.idctn if inverse else fft.dctn, range(2, field.ndim)
        return torch.from_numpy(transform(field.numpy(), axes=axes, norm="ortho", workers=torch.get_num_threads()))
    last = cosines(field.shape[-1], field)
    field = field @ (last if inverse else last.T)
    if field.ndim == 4:
        first = cosines(field.shape[-2], field)
        field = (first.T if inverse else first) @ field
    return field


def wavenumbers_squared(*shape: int, factors: float | tuple[float, ...] = 1) -> np.ndarray:
    """|k|² of every mode of a grid, flattened. `factors` multiply all the axes' terms, or each."""
    axes = np.meshgrid(*[(np.pi * np.arange(size) / size) ** 2 for size in shape], indexing="ij")
    return np.sum(np.stack(axes, axis=-1) * factors, axis=-1).ravel()


def mode_response(rates: np.ndarray, frames: int, pulse_frames: float) -> np.ndarray:
    """(frames, *rates.shape): a mode that decays as exp(-rate·t), given unit heat over the pulse."""
    t = np.arange(frames).reshape(-1, *[1] * rates.ndim)
    if not pulse_frames:
        return np.exp(-rates * t)
    rates = np.maximum(rates, 1e-14)
    charged = -np.expm1(-rates * np.minimum(t, pulse_frames)) / (rates * pulse_frames)
    return charged * np.exp(-rates * np.maximum(t - pulse_frames, 0))


def _surface_modes(sources: Tensor) -> tuple[Tensor, Tensor, Tensor]:
    """Each mode's share of the top row, (n, depth modes, lateral modes), with k_z² and the lateral |k|²."""
    sources = sources.double()
    depth = cosines(sources.shape[1], sources)
    modes = (depth[:, :1] * depth) @ lateral_dct(sources).flatten(2)
    down, along = (wavenumbers_squared(*shape) for shape in (sources.shape[1:2], sources.shape[2:]))
    return modes, torch.tensor(down, device=sources.device), torch.tensor(along, device=sources.device)


def surface_temperature(
    sources: Tensor, fourier: float, frames: int, pulse_frames: float = 0, sideways: float = 1
) -> Tensor:
    """Paper B's Eq. 10, T̂(k, t) = T̂₀(k) exp(-Fo |k|² t), at the surface: (n, frames, *lateral) float32.

    `sources` (n, depth, *lateral) is the temperature that the heat would raise if it stayed put.
    It is released at frame 0, or evenly over `pulse_frames`. `sideways` multiplies the lateral diffusivity.

    >>> import torch
    >>> from thermolib.heat.slab import surface_temperature
    >>> top_half = torch.tensor([1.0, 1, 0, 0]).view(1, 4, 1)
    >>> surface_temperature(top_half, fourier=0.45, frames=100)[0, [0, -1], 0]
    tensor([1.0000, 0.5000])
    """
    modes, down, along = _surface_modes(sources)
    along = sideways * along
    if pulse_frames:
        # A pulse is a step up and a later step down, and a step is a decay divided by its rate.
        uniform = modes[:, 0, 0].clone()
        modes /= fourier * pulse_frames * (down[:, None] + along)
        modes[:, 0, 0] = 0

    def decayed(t: Tensor) -> Tensor:
        return (torch.exp(-fourier * t * down) @ modes).mul_(torch.exp(-fourier * t * along))

    surface = sources.new_empty((len(sources), frames, *sources.shape[2:]), dtype=torch.float32)
    block = max(1, (2**26 if sources.is_cuda else 2**20) // surface[:, 0].numel())
    for first in range(0, frames, block):
        t = torch.arange(first, min(first + block, frames), device=sources.device).double()[:, None]
        spectrum = decayed((t - pulse_frames).clamp(min=0))
        if pulse_frames:
            spectrum -= decayed(t)
            spectrum[:, :, 0] += uniform[:, None] * (t[:, 0] / pulse_frames).clamp(max=1)
        surface[:, first : first + block] = lateral_dct(spectrum.unflatten(2, sources.shape[2:]).float(), True)
    return surface


def virtual_wave(sources: Tensor, frames: int) -> Tensor:
    """The surface pressure had `sources` started a sound wave of speed 1: T̂₀(k) cos(|k| t)."""
    modes, down, along = _surface_modes(sources)
    phases = torch.arange(frames, device=sources.device)[:, None, None] * (down[:, None] + along).sqrt()
    spectrum = torch.einsum("tmk,nmk->ntk", phases.cos(), modes)
    return lateral_dct(spectrum.unflatten(2, sources.shape[2:]), inverse=True).float()
