"""The spectral inverse without a network: exact data steps, alternated with "sources are not negative"."""

import torch
from torch import Tensor
from torch.nn import functional

from thermolib.heat import slab
from thermolib.heat.heat_operator import Measurement
from thermolib.progress import progress

ROUNDS, ITERATIONS, RELAXATION = 3, 10, 1.6
SPREAD = 0.1  # the prior's standard deviation per voxel, as a share of the strongest source
REFERENCE_PX = 7  # the side of the source by which blur and reach are judged
DETECTABLE = 3.0  # standard deviations


def peak(sources: Tensor) -> Tensor:
    """(n,): the largest mean over three pixels a side, which a lone noisy voxel does not set."""
    sums = functional.pad(sources, (1, 1) * (sources.ndim - 1))
    for axis in range(1, sources.ndim):
        before, middle, after = (sums.narrow(axis, first, sources.shape[axis]) for first in range(3))
        sums = (before + middle).add_(after)
    return sums.flatten(1).amax(dim=1) / 3 ** (sources.ndim - 1)


def non_negative(measurement: Measurement, noise_factor: float = 1.0) -> Tensor:
    """Sources x ≥ 0, (n, depth, *lateral) in units of the noise, by over-relaxed ADMM stopped early.

    The damping needs the sources' strength. It starts from the strength that a white field would need
    to explain the data, and after each round follows the solution's peak. `noise_factor` multiplies the noise.
    """
    operator, power = measurement.operator, measurement.values.square()
    explained = (power * (measurement.data.square() - 1)).sum(dim=(1, 2))
    squares = power.square().sum(dim=(1, 2))
    spread = (torch.maximum(explained, squares.sqrt()) / squares).sqrt() / noise_factor
    # ADMM's z and u are the positive and the negative part of one volume, and all its steps are done in place.
    both, x = (measurement.data.new_zeros(len(power), *operator.shape) for _ in range(2))
    for _ in progress(range(ROUNDS), "inverting"):
        gain = measurement.gain(spread)
        for _ in range(ITERATIONS):
            torch.abs(both, out=x)  # the guess z - u
            operator.synthesise(measurement.misfit(operator.analyse(x)).mul_(gain), onto=x)
            if operator.pixel_offsets:  # a uniform source looks like an offset, so take most of the slab to be empty
                x -= measurement.each(x.flatten(1)[:, ::11].median(dim=1).values)
            functional.leaky_relu_(both, 1 / (1 - RELAXATION)).lerp_(x, RELAXATION)  # z + RELAXATION·(x - z) + u
        z = torch.clamp(both, min=0, out=x)
        change = (SPREAD * peak(z) / noise_factor / spread).clamp(0.2, 5)
        spread = spread * change
        both.clamp_(max=0).mul_(measurement.each(change.clamp(max=1).square())).add_(z)
    return z


def _block(shape: tuple[int, ...], rows: Tensor) -> Tensor:
    """A reference source centred on each of `rows` (n,), in the middle of the field."""
    block = (torch.arange(shape[0], device=rows.device) - rows[:, None]).abs() <= REFERENCE_PX // 2
    for side in shape[1:]:
        block = block[..., None] & ((torch.arange(side, device=rows.device) - side // 2).abs() <= REFERENCE_PX // 2)
    return block.float()


def strength(measurement: Measurement, sources: Tensor) -> Tensor:
    """(n,): the strongest source's true height, which is its peak corrected for the blur at its depth."""
    operator, height = measurement.operator, peak(sources).clamp(min=1e-20)
    rows = sources.flatten(2).amax(dim=2).argmax(dim=1)
    factors = measurement.filter_factors(SPREAD * height)
    kept = peak(operator.synthesise(factors * operator.analyse(_block(operator.shape, rows))))
    return 0.5 * height / kept.clamp(1e-3, 1) ** 0.55  # both constants fitted on validation sections


def reach(measurement: Measurement, heights: Tensor) -> Tensor:
    """(n,) in pixels: below this depth, a reference source of strength `heights` (n,) drowns in the noise."""
    operator = measurement.operator
    rows = torch.arange(operator.shape[0], device=heights.device)
    # The source is a column times a patch, so one transform of the patch serves every row.
    patch = slab.lateral_dct(_block(operator.shape, rows[:1])[:, :1]).flatten()
    gains = (measurement.values * patch[:, None]).square()
    signal = operator.weighted_squares(_block(operator.shape[:1], rows), gains).sqrt()
    return (signal * heights[:, None] >= DETECTABLE).cumprod(dim=1).sum(dim=1)
