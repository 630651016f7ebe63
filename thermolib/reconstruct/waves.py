"""Stage one: the virtual wave behind a temperature record, by ADMM (paper B, Eqs. 3-8).

Heat forgets: the matrix A has a numerical rank of a few tens, and its late columns are zero. So the
record is projected once on A's left singular vectors, and the iterations run on that small problem.
It is in NumPy, whose small matrix products can be twice as fast as torch's.
"""

import math
from functools import lru_cache
from typing import Literal, NamedTuple

import numpy as np
import torch
from scipy import linalg
from torch import Tensor

from thermolib.blocks import map_blocks, one_thread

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

    left: np.ndarray
    values: np.ndarray
    right: np.ndarray
    inverse: np.ndarray


@lru_cache(maxsize=8)
def factorise(frames: int, rows: int, fourier: float, pulse_frames: int, constraint: Constraint) -> Factors:
    """The significant part of A's singular value decomposition. For curvelets R is the identity."""
    columns = max(rows, int(np.ceil(np.sqrt(-4 * fourier * frames * np.log(NEGLIGIBLE)))))
    if constraint == "curvelet":
        columns += -columns % 16
    with one_thread():
        inverse = linalg.inv(abel_matrix(columns)) if constraint == "abel" else np.eye(columns)
        left, values, right = linalg.svd(kernel(frames, columns, fourier, pulse_frames) @ inverse, False)
    keep = values > NEGLIGIBLE * values[0]
    return Factors(*(factor.astype(np.float32) for factor in (left[:, keep], values[keep], right[keep], inverse)))


def l_curve(values: np.ndarray, energy: np.ndarray, outside: np.ndarray) -> tuple[np.ndarray, ...]:
    """Tikhonov's L-curve: λ (points,), and the residual norm, solution norm and curvature (n, points).

    `energy` (n, rank) is the squared data along each singular vector, summed over a section's columns,
    and `outside` (n,) is the rest.
    """
    s = values[:, None].astype(float)
    weights = s[0] * np.logspace(-6, 0, 121)
    square, total = weights**2, s**2 + weights**2
    residual = energy @ (square / total) ** 2 + outside[:, None]
    solution = energy @ (s / total) ** 2
    slope = -2 * energy @ ((s / total) ** 2 / total)  # d solution / d λ²; the residual's is -λ² times it
    with np.errstate(divide="ignore", invalid="ignore"):  # a blank record has no curve
        turning = residual * solution / np.abs(slope) - square * residual - square**2 * solution
        curvature = residual * solution * turning / (residual**2 + square**2 * solution**2) ** 1.5
    return weights, np.sqrt(residual), np.sqrt(solution), curvature


def project(records: np.ndarray, left: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The records along the singular vectors (n, rank, y), and the squared norm of the rest (n,)."""
    data, outside = np.empty((len(records), left.shape[1], records.shape[2]), np.float32), np.empty(len(records))
    for number, record in enumerate(records):  # one at a time, which stays in the cache
        rest = record.copy()  # in a film, its rows lie far apart
        data[number] = left.T @ rest
        rest -= left @ data[number]
        outside[number] = np.vdot(rest, rest)
    return data, outside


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
    left, values, right, inverse = factorise(records.shape[1], rows, fourier, pulse_frames, constraint)
    solve = _admm_non_negative if constraint == "abel" else _admm_curvelet

    def waves_of(block: np.ndarray) -> np.ndarray:
        data, outside = project(block.swapaxes(0, 1), left)
        energy = np.square(data).sum(axis=2, dtype=float)
        weights, _, _, curvature = l_curve(values, energy, outside)
        chosen = weights[np.nan_to_num(curvature).argmax(axis=1)] if weight is None else np.full(len(data), weight)
        damping = chosen.astype(np.float32)[:, None, None] ** 2
        level = np.sqrt((energy.sum(axis=1) + outside) / block[:, 0].size).astype(np.float32)[:, None, None]
        cut = level * (THRESHOLDS[constraint] if threshold is None else threshold)
        s = values[:, None]
        start, gain = s / (s**2 + damping) * data, s**2 / (s**2 + damping)
        return inverse[:rows] @ solve(start, gain, cut, right, iterations)

    size = math.ceil(2**18 / (len(inverse) * records.shape[2]))  # so few stay in the cache through all the iterations
    waves = map_blocks(waves_of, records.numpy(force=True).swapaxes(0, 1), size)
    return torch.from_numpy(np.concatenate(list(waves))).to(records.device)


def _correction(guess: np.ndarray, start: np.ndarray, gain: np.ndarray, right: np.ndarray) -> np.ndarray:
    """(AᵀA + λ²I)⁻¹(Aᵀy + λ² guess) - guess."""
    return right.T @ (start - gain * (right @ guess))


def _admm_non_negative(
    start: np.ndarray, gain: np.ndarray, cut: np.ndarray, right: np.ndarray, iterations: int
) -> np.ndarray:
    """x ← data step from z - u;  z ← max(x + u - cut, 0);  u ← u + x - z."""
    z, guess, zeros = np.zeros((3, len(start), right.shape[1], start.shape[2]), np.float32)
    for _ in range(iterations - 1):
        shifted = _correction(guess, start, gain, right)
        shifted += z  # x + u, since guess = z - u
        np.maximum(np.subtract(shifted, cut, out=z), zeros, out=z)  # against a plain 0 it takes four times as long
        shifted -= z  # the new u
        np.subtract(z, shifted, out=guess)
    return guess + _correction(guess, start, gain, right)


def _admm_curvelet(
    start: np.ndarray, gain: np.ndarray, cut: np.ndarray, right: np.ndarray, iterations: int
) -> np.ndarray:
    """The same with z = Cx soft-thresholded. The transform C is a tight frame, so CᵀC = I."""
    from curvelets.numpy import UDCT

    width = start.shape[2]
    padding = -width % 16  # the transform is silently inexact unless its decimations divide the size
    frame = UDCT(shape=(right.shape[1], width + padding), num_scales=3)
    waves = []
    for section in range(len(start)):
        guess, u = np.zeros((right.shape[1], width), np.float32), 0
        for _ in range(iterations):
            x = guess + _correction(guess, start[section], gain[section], right)
            shifted = frame.vect(frame.forward(np.pad(x, ((0, 0), (0, padding))))) + u
            z = np.sign(shifted) * np.maximum(np.abs(shifted) - cut[section].item(), 0)
            u = shifted - z
            guess = np.asarray(frame.backward(frame.struct(z - u)), np.float32)[:, :width]
        waves.append(x)
    return np.stack(waves)
