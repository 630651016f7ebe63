"""The spectral inverse without a network: exact data steps, alternated with "sources are not negative"."""

import torch
from torch import Tensor
from torch.nn import functional

from thermolib.heat import slab
from thermolib.heat.heat_operator import Measurement

ROUNDS, ITERATIONS, RELAXATION = 3, 10, 1.6
SPREAD = 0.1  # the prior's standard deviation per voxel, as a share of the strongest source
REFERENCE_PX = 7  # the side of the source by which blur and reach are judged
DETECTABLE = 3.0  # standard deviations


def peak(sources: Tensor) -> Tensor:
    """(n,): the largest mean over three pixels a side, which a lone noisy voxel does not set."""
    pool = functional.avg_pool2d if sources.ndim == 3 else functional.avg_pool3d
    padded = functional.pad(sources[:, None], (1, 1) * (sources.ndim - 1))
    return pool(padded, 3, stride=1).flatten(1).amax(dim=1)


def non_negative(measurement: Measurement, noise_factor: float = 1.0) -> Tensor:
    """Sources x ≥ 0, (n, depth, *lateral) in units of the noise, by over-relaxed ADMM stopped early.

    The damping needs the sources' strength. It starts from the strength that a white field would need
    to explain the data, and after each round follows the solution's peak. `noise_factor` multiplies the noise.
    """
    operator, power = measurement.operator, measurement.values.square()
    explained = (power * (measurement.data.square() - 1)).sum(dim=(1, 2))
    squares = power.square().sum(dim=(1, 2))
    spread = (torch.maximum(explained, squares.sqrt()) / squares).sqrt() / noise_factor
    z = u = measurement.data.new_zeros(len(power), *operator.shape)
    for _ in range(ROUNDS):
        for _ in range(ITERATIONS):
            guess = z - u
            x = guess + measurement.correction(operator.analyse(guess), spread)
            if operator.pixel_offsets:  # a uniform source looks like an offset, so take most of the slab to be empty
                x -= measurement.each(x.flatten(1)[:, ::11].median(dim=1).values)
            shifted = z.lerp(x, RELAXATION).add_(u)
            z, u = shifted.relu(), shifted.clamp(max=0)
        change = (SPREAD * peak(z) / noise_factor / spread).clamp(0.2, 5)
        spread, u = spread * change, u * measurement.each(change.clamp(max=1).square())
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
    columns = _block(operator.shape[:1], rows) @ operator.profiles
    patch = slab.lateral_dct(_block(operator.shape, rows[:1])[:, :1]).flatten()
    gains = (measurement.values * patch[:, None]).square()
    parts = zip(gains.split(1024, dim=1), operator.right.split(1024), strict=True)  # which bound the memory
    signal = torch.stack([((columns @ right).square_() @ gain[..., None]).sum(dim=1)[..., 0] for gain, right in parts])
    signal = signal.sum(dim=0).sqrt()
    return (signal * heights[:, None] >= DETECTABLE).cumprod(dim=1).sum(dim=1)
