"""Stage two: from a virtual wave to its sources, with ultrasound's methods (paper B, Eq. 6).

The wave speed is one pixel a frame. Row z lies z + 1/2 below the face, which reflects.
"""

from collections.abc import Callable
from dataclasses import dataclass
from functools import lru_cache

import torch
from torch import Tensor

from thermolib.reconstruct.physics import Physics
from thermolib.reconstruct.waves import virtual_waves

# Chosen on validation sections. An aperture is the Hann window's half-width over the depth imaged.
APERTURE = 0.25
INVERSION_APERTURE = 1.0
FISTA_ITERATIONS = 30


@dataclass(frozen=True)
class Migration:
    """A linear map that is the same at every lateral position: a real matrix per lateral frequency.

    `matrices` is (width + 1, depth, time), for a width that is zero-padded to double.
    """

    matrices: Tensor

    def __call__(self, waves: Tensor) -> Tensor:
        """(n, time, y) -> (n, depth, y)."""
        return self._apply(self.matrices, waves)

    def adjoint(self, images: Tensor) -> Tensor:
        """(n, depth, y) -> (n, time, y): draws each source's hyperbola."""
        return self._apply(self.matrices.mT, images)

    @staticmethod
    def _apply(matrices: Tensor, field: Tensor) -> Tensor:
        width = field.shape[2]
        spectrum = torch.view_as_real(torch.fft.rfft(field, 2 * width))
        mapped = torch.einsum("kzt,ntkc->nzkc", matrices.to(field), spectrum).contiguous()
        return torch.fft.irfft(torch.view_as_complex(mapped), 2 * width)[..., :width]


@lru_cache(maxsize=2)
def stolt(depth: int, width: int) -> Migration:
    """Stolt's f-k migration: û(k_z, k_y) = (k_z / ω) v̂(ω, k_y) at ω = √(k_z² + k_y²).

    The spectrum is evaluated at those ω directly instead of being interpolated.
    """
    k_z = torch.pi * (torch.arange(2 * depth) + 0.5) / (2 * depth)
    omega = torch.hypot(k_z, torch.pi * torch.arange(width + 1)[:, None] / width)[..., None]
    steps = torch.arange(depth)
    to_spectrum = torch.cos(omega * steps) * (k_z[:, None] / omega) * (omega <= torch.pi)
    to_spectrum[..., 0] /= 2  # the wave is even in time, so its first sample is shared
    return Migration(torch.cos(k_z * (steps[:, None] + 0.5)) @ to_spectrum / depth)


@lru_cache(maxsize=2)
def saft(depth: int, width: int, aperture: float = APERTURE) -> Migration:
    """T-SAFT: u(z, y) = Σ_d w(d) / r · v(r, y + d), with r = √(z² + d²) and w a Hann window."""
    offsets = torch.fft.fftfreq(2 * width, 1 / (2 * width))
    r = torch.hypot(torch.arange(depth)[:, None, None] + 0.5, offsets)
    window = torch.cos(torch.pi / 2 * (offsets / (aperture * depth)).clamp(-1, 1)) ** 2
    between_samples = (1 - (r - torch.arange(depth)[:, None]).abs()).clamp(min=0)
    return Migration(torch.fft.rfft(between_samples * window / r).real.permute(2, 0, 1).contiguous())


def regularised_saft(waves: Tensor, aperture: float = INVERSION_APERTURE, iterations: int = FISTA_ITERATIONS) -> Tensor:
    """min ‖Mu - v‖² over u ≥ 0, with M the adjoint of T-SAFT, by FISTA. Stopping early regularises."""
    migrate = saft(*waves.shape[1:], aperture)
    step = 1 / float(torch.linalg.matrix_norm(migrate.matrices[:4], 2).max()) ** 2  # the lowest gain most
    image = ahead = torch.zeros_like(waves)
    for count in range(iterations):
        previous, image = image, (ahead - step * migrate(migrate.adjoint(ahead) - waves)).relu()
        ahead = image + count / (count + 3) * (image - previous)
    return image


def unit_range(images: Tensor) -> Tensor:
    """Each image (…, depth, y) clipped at 0 and divided by its maximum."""
    images = images.relu()
    return images / images.amax(dim=(-2, -1), keepdim=True).clamp(min=torch.finfo(images.dtype).tiny)


def fk_migration(waves: Tensor) -> Tensor:
    """`stolt` applied to `waves` (n, time, y)."""
    return stolt(*waves.shape[1:])(waves)


def saft_migration(waves: Tensor) -> Tensor:
    """`saft` applied to `waves` (n, time, y)."""
    return saft(*waves.shape[1:])(waves)


def two_stages(migrate: Callable[[Tensor], Tensor], records: Tensor, physics: Physics) -> Tensor:
    """The virtual waves of `records` (n, time, y), migrated to (n, depth, y) and each scaled to its own peak."""
    waves = virtual_waves(records, physics.fourier, physics.depth, physics.pulse_frames)
    return unit_range(torch.cat([migrate(part) for part in waves.split(64)]))
