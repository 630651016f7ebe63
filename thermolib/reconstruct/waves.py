"""Stage one: the virtual wave behind a temperature record, by ADMM (paper B, Eqs. 3-8).

Heat forgets: the matrix A has a numerical rank of a few tens, and its late columns are zero. So the
record is projected once on A's left singular vectors, and the iterations run on that small problem.
"""

import math
from functools import lru_cache
from typing import Literal, NamedTuple

import numpy as np
import torch
from scipy import linalg
from torch import Tensor

ITERATIONS = 20
NEGLIGIBLE = 1e-9  # of the largest singular value, or of the kernel's peak
Constraint = Literal["abel", "curvelet"]
# Soft thresholds, relative to the record's root mean square so that its unit does not matter.
THRESHOLDS = {"abel": 0.03, "curvelet": 1.0}


def kernel(frames: int, columns: int, fourier: float, pulse_frames: int = 0) -> np.ndarray:
    """Eq. 4 at c = 1: K_ij = exp(-j² / (4 Fo i)) / √(π Fo i), with row 0 zero; averaged over a pulse."""
    elapsed = fourier * (np.arange(1, frames)[:, None] - 0.5 * bool(pulse_frames))
    rows = np.exp(-(np.arange(columns) ** 2) / (4 * elapsed)) / np.sqrt(np.pi * elapsed)
    matrix = np.vstack([np.zeros(columns), rows])
    if pulse_frames:
        total = matrix.cumsum(axis=0)
        matrix = (total - np.pad(total, ((pulse_frames, 0), (0, 0)))[:frames]) / pulse_frames
    return matrix


def abel_matrix(size: int) -> np.ndarray:
    """R, which turns a 2-D wave into its non-negative circular means. It is lower triangular."""
    i, j = np.indices((size, size)) + 1
    return np.arcsin(np.minimum(1, (j + 1) / (i + 1))) - np.arcsin(np.minimum(1, j / (i + 1)))


class Factors(NamedTuple):
    """A = K R⁻¹ = left · diag(values) · right, and R⁻¹."""

    left: Tensor
    values: Tensor
    right: Tensor
    inverse: Tensor


@lru_cache(maxsize=8)
def factorise(frames: int, rows: int, fourier: float, pulse_frames: int, constraint: Constraint) -> Factors:
    """The significant part of A's singular value decomposition. For curvelets R is the identity."""
    columns = max(rows, int(np.ceil(np.sqrt(-4 * fourier * frames * np.log(NEGLIGIBLE)))))
    if constraint == "curvelet":
        columns += -columns % 16
    inverse = linalg.inv(abel_matrix(columns)) if constraint == "abel" else np.eye(columns)
    left, values, right = linalg.svd(kernel(frames, columns, fourier, pulse_frames) @ inverse, False)
    keep = values > NEGLIGIBLE * values[0]
    return Factors(*(torch.tensor(a).float() for a in (left[:, keep], values[keep], right[keep], inverse)))


def l_curve(values: Tensor, energy: Tensor, outside: Tensor) -> tuple[Tensor, Tensor, Tensor, Tensor]:
    """Tikhonov's L-curve: λ (points,), and the residual norm, solution norm and curvature (n, points).

    `energy` (n, rank) is the squared data along each singular vector, summed over a section's columns,
    and `outside` (n,) is the rest.
    """
    s, energy = values.double(), energy.double()
    weights = s[0] * torch.logspace(-6, 0, 121, dtype=s.dtype, device=s.device)
    square, total = weights**2, s[:, None] ** 2 + weights**2
    residual = energy @ (square / total) ** 2 + outside[:, None]
    solution = energy @ (s[:, None] / total) ** 2
    slope = -2 * energy @ (s[:, None] ** 2 / total**3)  # d solution / d λ²; the residual's is -λ² times it
    turning = residual * solution / slope.abs() - square * residual - square**2 * solution
    curvature = residual * solution * turning / (residual**2 + square**2 * solution**2) ** 1.5
    return weights, residual.sqrt(), solution.sqrt(), curvature


def project(records: Tensor, left: Tensor) -> tuple[Tensor, Tensor]:
    """The records along the singular vectors (n, rank, y), and the squared norm of the rest (n,)."""
    data = left.T @ records
    rest = torch.baddbmm(records, left.expand(len(records), -1, -1), data, alpha=-1)
    return data, torch.linalg.vector_norm(rest, dim=2).double().square().sum(dim=1)


def virtual_waves(
    records: Tensor,
    fourier: float,
    rows: int,
    pulse_frames: int = 0,
    constraint: Constraint = "abel",
    threshold: float | None = None,
    weight: float | None = None,
    iterations: int = ITERATIONS,
) -> Tensor:
    """(n, time, y) -> the first `rows` of the virtual wave, (n, rows, y), in the record's unit.

    Each section has its own λ, at the corner of its L-curve, unless `weight` gives one. `constraint` is what ADMM
    enforces, and `threshold` replaces its entry in `THRESHOLDS`. One iteration gives the plain Tikhonov solution.

    >>> import torch
    >>> from thermolib.reconstruct import virtual_waves
    >>> virtual_waves(torch.rand(3, 256, 40), fourier=0.45, rows=64).shape
    torch.Size([3, 64, 40])
    """
    factors = factorise(records.shape[1], rows, fourier, pulse_frames, constraint)
    left, values, right, inverse = (factor.to(records.device) for factor in factors)
    # Small batches stay in a CPU's cache through all the iterations, and even ones keep two threads busy.
    size = len(records) if records.is_cuda else 2 * math.ceil(2**16 / (len(inverse) * records.shape[2]))
    parts = [project(part.contiguous(), left) for part in records.split(size)]
    data, outside = (torch.cat(pieces) for pieces in zip(*parts, strict=True))
    energy = data.square().sum(dim=2)
    weights, _, _, curvature = l_curve(values, energy, outside)
    chosen = weights[curvature.nan_to_num().argmax(dim=1)].float()
    damping = (chosen if weight is None else torch.full_like(chosen, weight))[:, None, None] ** 2
    level = ((energy.sum(dim=1) + outside.float()) / records[0].numel()).sqrt()[:, None, None]
    cut = level * (THRESHOLDS[constraint] if threshold is None else threshold)

    s = values[:, None]
    start, gain = s / (s**2 + damping) * data, s**2 / (s**2 + damping)
    solve = _admm_non_negative if constraint == "abel" else _admm_curvelet
    batches = zip(start.split(size), gain.split(size), cut.split(size), strict=True)
    return torch.cat([inverse[:rows] @ solve(*batch, right, iterations) for batch in batches])


def _correction(guess: Tensor, start: Tensor, gain: Tensor, right: Tensor) -> Tensor:
    """(AᵀA + λ²I)⁻¹(Aᵀy + λ² guess) - guess, along the right singular vectors."""
    return torch.addcmul(start, gain, right @ guess, value=-1)


def _admm_non_negative(start: Tensor, gain: Tensor, cut: Tensor, right: Tensor, iterations: int) -> Tensor:
    """x ← data step from z - u;  z ← max(x + u - cut, 0);  u ← u + x - z."""
    back = right.T.expand(len(start), -1, -1)
    z = start.new_zeros(len(start), right.shape[1], start.shape[2])
    guess = z.clone()
    for _ in range(iterations - 1):
        shifted = z.baddbmm_(back, _correction(guess, start, gain, right))  # x + u, since guess = z - u
        z = (shifted - cut).relu_()
        guess = shifted.lerp_(z, 2.0)  # z - u = 2z - (x + u)
    return guess.baddbmm_(back, _correction(guess, start, gain, right))


def _admm_curvelet(start: Tensor, gain: Tensor, cut: Tensor, right: Tensor, iterations: int) -> Tensor:
    """The same with z = Cx soft-thresholded. The transform C is a tight frame, so CᵀC = I."""
    from curvelets.numpy import UDCT

    width = start.shape[2]
    padding = -width % 16  # the transform is silently inexact unless its decimations divide the size
    frame = UDCT(shape=(right.shape[1], width + padding), num_scales=3)
    waves = []
    for section in range(len(start)):
        guess, u = start.new_zeros(right.shape[1], width), 0
        for _ in range(iterations):
            x = guess + right.T @ _correction(guess, start[section], gain[section], right)
            shifted = frame.vect(frame.forward(np.pad(x.cpu().numpy(), ((0, 0), (0, padding))))) + u
            z = np.sign(shifted) * np.maximum(np.abs(shifted) - cut[section].item(), 0)
            u = shifted - z
            guess = start.new_tensor(frame.backward(frame.struct(z - u)))[:, :width]
        waves.append(x)
    return torch.stack(waves)
