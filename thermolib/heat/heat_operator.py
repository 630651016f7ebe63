"""The map from sources to surface temperature, split into one small matrix per lateral frequency.

For lateral mode κ = |k|², the record is A_κ x with A_κ[t, z] = Σₘ f(t; Fo(κ + kₘ²)) φₘ(0) φₘ(z), where f is
`slab.mode_response`. All the A_κ share a time basis Q and a depth basis W of a few tens of vectors
each, so what is decomposed is Qᵀ A_κ W = U diag(s) Vᵀ.
"""

from dataclasses import dataclass, replace
from functools import cached_property, lru_cache

import numpy as np
import torch
from scipy import fft, interpolate, linalg
from torch import Tensor

from thermolib.blocks import one_thread
from thermolib.heat import slab
from thermolib.heat.factors import NEGLIGIBLE, Factors, mode_by_mode

PROBES = 32  # time directions that no source can reach, from which the noise is read
BEST_SNR_DB = 75  # no model is better than this, and the prior was not trained beyond it
EVIDENCE = 8.0  # standard deviations by which a record must differ from pure noise


class HeatOperator:
    """For records of `frames` frames over a slab (depth, *lateral).

    With `pixel_offsets`, each pixel may be off by a constant of its own, which is projected out.
    `sideways` multiplies the diffusivity along all the lateral axes, or along each.
    """

    def __init__(
        self,
        fourier: float,
        frames: int,
        shape: tuple[int, ...],
        pulse_frames: float = 0,
        pixel_offsets: bool = False,
        sideways: float | tuple[float, ...] = 1,
        device: torch.device | str = "cpu",
    ) -> None:
        self.shape, self.frames, self.pixel_offsets = shape, frames, pixel_offsets
        down, along = slab.wavenumbers_squared(shape[0]), slab.wavenumbers_squared(*shape[1:], factors=sideways)
        # f is smooth in log(1 + rate·frames), so a spline through a few hundred rates serves every mode.
        fastest = np.pi**2 * (1 + np.max(sideways) * (len(shape) - 1))
        knots = np.linspace(0, np.log1p(fourier * frames * fastest), 300)
        decays = slab.mode_response(np.expm1(knots) / frames, frames, pulse_frames)
        decays -= pixel_offsets * decays.mean(axis=0)
        cosines = fft.dct(np.eye(shape[0]), norm="ortho", axis=0)

        def matrices(kappa: np.ndarray, profiles: np.ndarray) -> np.ndarray:
            responses = response(np.log1p(fourier * frames * (kappa[:, None] + down)))
            return responses.transpose(0, 2, 1) @ ((cosines[:, :1] * cosines) @ profiles)

        with one_thread():
            basis, rank = _time_basis(decays)
            response = interpolate.CubicSpline(knots, decays.T @ basis[:, :rank])
            spread = matrices(np.array([0, 0.1, 1.0]), np.eye(shape[0])).reshape(-1, shape[0])
            _, sizes, profiles = linalg.svd(spread, full_matrices=False)
            profiles = profiles[sizes > NEGLIGIBLE * sizes[0]].T
        self._factors = Factors(lambda kappa: matrices(kappa, profiles), along.round(12), fourier * frames, device)
        self.profiles = torch.tensor(profiles, dtype=torch.float32, device=device)
        self.times = torch.tensor(basis, dtype=torch.float32, device=device)

    @property
    def left(self) -> Tensor:
        """U: (modes, times, rank). It is not kept, since it is large and only measuring needs it."""
        return self._factors.for_each_mode(self._factors.left)

    @cached_property
    def values(self) -> Tensor:
        """s: (modes, rank)."""
        return self._factors.for_each_mode(self._factors.values)

    @cached_property
    def right(self) -> Tensor:
        """V: (modes, profiles, rank)."""
        return self._factors.for_each_mode(self._factors.right)

    def weighted_squares(self, columns: Tensor, weights: Tensor) -> Tensor:
        """(n, k): Σ weights · (Vᵀc)² over modes and rank, for `weights` (n, modes, rank) and `columns` c (k, depth)."""
        gram = weights.new_zeros(len(weights), *[self.profiles.shape[1]] * 2, dtype=torch.float64)
        for right, weight in zip(self.right.split(2048), weights.split(2048, dim=1), strict=True):
            vectors = right.permute(1, 2, 0).double().flatten(1)  # a deep column's sum is a small difference
            gram += (vectors * weight.mT.flatten(1)[:, None]) @ vectors.T
        along = (columns @ self.profiles).double()
        return (along @ gram * along).sum(dim=2).clamp(min=0).float()

    def analyse(self, sources: Tensor) -> Tensor:
        """Vᵀx: (n, depth, *lateral) -> (n, modes, rank)."""
        planes = (self.profiles.T @ sources.flatten(2)).unflatten(2, self.shape[1:])
        return mode_by_mode(slab.lateral_dct(planes).flatten(2).mT, self.right)

    def synthesise(self, coefficients: Tensor, onto: Tensor | None = None) -> Tensor:
        """The adjoint of `analyse`. If a volume `onto` is given, the result is added to that, in place."""
        planes = mode_by_mode(coefficients, self.right.mT).mT.unflatten(2, self.shape[1:])
        factors = self.profiles.expand(len(planes), -1, -1), slab.lateral_dct(planes, inverse=True).flatten(2)
        volume = torch.bmm(*factors) if onto is None else onto.flatten(2).baddbmm_(*factors)
        return volume.unflatten(2, self.shape[1:])

    def measure(self, records: Tensor) -> "Measurement":
        """Projects `records` (n, time, *lateral), in any unit, and divides by their noise."""
        return self.measure_projected((self.times.T @ records.flatten(2)).unflatten(2, self.shape[1:]))

    def measure_projected(self, projected: Tensor) -> "Measurement":
        """`measure`, for records that have been multiplied by `times`ᵀ already."""
        largest = projected.abs().flatten(1).amax(dim=1).clamp(min=1e-30)[:, None, None]
        modes = slab.lateral_dct(projected).flatten(2) / largest
        reachable, probes = modes.tensor_split([len(self._factors.left)], dim=1)
        variance, count = probes.square().mean(dim=1), probes.shape[1]
        typical = variance.median(dim=1, keepdim=True).values / (1 - 2 / (9 * count)) ** 3  # a χ² median
        power = reachable.square().sum(dim=1).mean(dim=1, keepdim=True) / self.frames
        typical = torch.maximum(typical, power * 10 ** (-BEST_SNR_DB / 10)).clamp(min=1e-30)
        # Line noise and flicker sit in a few modes, which then count for less.
        weight = torch.where(variance > typical * (1 + 5 * (2 / count) ** 0.5), typical / variance, 1).sqrt()
        data = mode_by_mode(reachable.mT, self.left)
        noise = typical.sqrt()[..., None]
        values = (self.values.T * weight[:, None]).mT
        return Measurement(self, data * weight[..., None] / noise, values, (noise * largest).flatten())


def _time_basis(decays: np.ndarray) -> tuple[np.ndarray, int]:
    """Orthonormal columns (frames, rank + probes), of which the first `rank` span the `decays` (frames, rates)."""
    frames = len(decays)
    basis, sizes, _ = linalg.svd(decays, full_matrices=False)
    rank = min(int(np.sum(sizes > 0.03 * NEGLIGIBLE * sizes[0])), frames - 4)
    probes = np.random.default_rng(0).standard_normal((frames, min(PROBES, frames - rank - 1)))
    probes -= probes.mean(axis=0)
    return linalg.qr(np.hstack([basis[:, :rank], probes]), mode="economic")[0], rank


@lru_cache(maxsize=2)
def cached_operator(*settings: object) -> HeatOperator:
    """`HeatOperator(*settings)`, built once for consecutive calls."""
    return HeatOperator(*settings)  # type: ignore[arg-type]


def has_fixed_pattern(records: Tensor) -> Tensor:
    """(n,) bool: do the pixels of `records` (n, time, *lateral) have offsets of their own?

    Late in a record heat has smoothed out, so fine detail that outlasts averaging comes from the camera,
    or from the noise of the frames that were subtracted as a baseline.
    """
    late = records[:, records.shape[1] // 2 :]
    fine = torch.from_numpy(slab.wavenumbers_squared(*records.shape[2:]) >= (np.pi / 2) ** 2)
    last, mean = (
        slab.lateral_dct(frames).flatten(1)[:, fine].square().mean(dim=1)
        for frames in (late[:, -1:] - late[:, -2:-1], late.mean(dim=1, keepdim=True))
    )
    noise = torch.maximum(last / 2, late[:, -1].flatten(1).square().mean(dim=1) * 10 ** (-BEST_SNR_DB / 10))
    return mean * late.shape[1] > (2 + 10 / max(1, int(fine.sum())) ** 0.5) * noise


@dataclass(frozen=True)
class Measurement:
    """data = values · Vᵀx + white noise of variance 1, each (n, modes, rank); x is in units of `noise` (n,)."""

    operator: HeatOperator
    data: Tensor
    values: Tensor
    noise: Tensor

    def each(self, numbers: Tensor) -> Tensor:
        """(n,) shaped to multiply sources."""
        return numbers.view(-1, *[1] * len(self.operator.shape))

    def scaled(self, factor: Tensor) -> "Measurement":
        """The same measurement with x in units `factor` (n,) times larger."""
        return replace(self, values=self.values * factor[:, None, None], noise=self.noise * factor)

    def correction(self, coefficients: Tensor, spread: Tensor) -> Tensor:
        """What to add to a guess x, given as Vᵀx, that is believed to within `spread` (n,) per voxel.

        The sum minimises ‖data - A x'‖² + ‖x' - x‖² / spread², exactly.
        """
        return self.operator.synthesise(self.gain(spread) * self.misfit(coefficients))

    def misfit(self, coefficients: Tensor) -> Tensor:
        """(n, modes, rank): what a guess x, given as Vᵀx, leaves of the data."""
        return self.data.addcmul(self.values, coefficients, value=-1)

    def gain(self, spread: Tensor) -> Tensor:
        """(n, modes, rank): what turns the `misfit` into the coefficients of the `correction`."""
        return self.values / (self.values.square() + spread.view(-1, 1, 1) ** -2)

    def filter_factors(self, spread: Tensor) -> Tensor:
        """(n, modes, rank): Tikhonov's, or each coefficient's share from the data, given a prior `spread` (n,)."""
        return 1 - 1 / (1 + (self.values * spread.view(-1, 1, 1)).square())

    def resolution(self, spread: Tensor) -> Tensor:
        """(n, depth): the share of a single voxel that the data pin down, given that prior spread."""
        voxels = torch.eye(self.operator.shape[0], device=spread.device)
        return self.operator.weighted_squares(voxels, self.filter_factors(spread)) / self.values.shape[1]

    def holds_signal(self) -> Tensor:
        """(n,) bool: is there more energy along the strong singular vectors than noise would give?"""
        excess = (self.values * (self.data.square() - 1)).sum(dim=(1, 2))
        return excess > EVIDENCE * (2 * self.values.square().sum(dim=(1, 2))).sqrt()
