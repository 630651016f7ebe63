"""The spectral method from end to end, with or without its prior, and how deep it can be trusted."""

import math
from collections import deque
from collections.abc import Iterator
from typing import NamedTuple

import torch
from torch import Tensor

from thermolib.heat.heat_operator import Measurement, cached_operator, has_fixed_pattern
from thermolib.nn.training import device, exact_arithmetic, with_weights
from thermolib.reconstruct import inversion
from thermolib.reconstruct.physics import Physics
from thermolib.reconstruct.prior import Prior
from thermolib.store import Result


class Trust(NamedTuple):
    """Each (n,). `strength` is the strongest source's rise and `noise` one frame's, in the record's unit.

    Below `reach` pixels a 7 px source of that strength drowns in the noise. With no source, both are 0.
    """

    noise: Tensor
    strength: Tensor
    reach: Tensor


def measurements(records: Tensor, physics: Physics) -> Iterator[tuple[Tensor, Measurement]]:
    """Batches of `records` (n, time, *lateral) that share an operator: their indices and their measurement."""
    patterned, shape = has_fixed_pattern(records), (physics.depth, *records.shape[2:])
    size = max(1, (2**21 if device().type == "cuda" else 2**16) // math.prod(shape))
    for pixel_offsets in patterned.unique().tolist():
        operator = cached_operator(
            physics.fourier, records.shape[1], shape, physics.pulse_frames, pixel_offsets, 1, device()
        )
        for batch in (patterned == pixel_offsets).nonzero().flatten().split(size):
            yield batch, operator.measure((records if len(records) == 1 else records[batch]).to(device()))


def trained_prior(weights: Result | None) -> Prior | None:
    """The learned prior, if its `weights` are given."""
    return with_weights(Prior(), weights) if weights else None


@torch.no_grad()
def solve(measurement: Measurement, prior: Prior | None) -> tuple[Tensor, Tensor]:
    """The image in [0, 1], and the sources in the record's unit: each (n, depth, *lateral)."""
    if prior is None:
        sources = inversion.non_negative(measurement)
        image = (sources / measurement.each(inversion.strength(measurement, sources))).clamp(max=1)
        return image, sources * measurement.each(measurement.noise)
    with exact_arithmetic():
        [(logit, sources)] = deque(prior.passes(measurement), maxlen=1)
    return logit.sigmoid(), sources


@torch.no_grad()
def invert(records: Tensor, physics: Physics, weights: Result | None = None) -> Tensor:
    """(n, time, *lateral) -> (n, depth, *lateral) in [0, 1], with the learned prior if its `weights` are given.

    A record of pure noise gives zeros.
    """
    prior, images = trained_prior(weights), torch.empty(len(records), physics.depth, *records.shape[2:])
    for batch, measurement in measurements(records, physics):
        image, _ = solve(measurement, prior)
        images[batch] = image.where(measurement.each(measurement.holds_signal()), 0).cpu()
    return images


def trust(records: Tensor, fourier: float, depth: int, pulse: int) -> Trust:
    """How deep `records` (n, time, *lateral) can see, in a slab `depth` pixels thick and heated for `pulse` frames.

    >>> import torch
    >>> from thermolib.reconstruct.spectral import trust
    >>> noise = torch.randn(1, 100, 40, generator=torch.Generator().manual_seed(0))
    >>> trust(noise, fourier=0.45, depth=20, pulse=0).reach
    tensor([0.])
    """
    columns = torch.zeros(3, len(records))
    for batch, measurement in measurements(records, Physics(fourier, depth, pulse)):
        heights = inversion.strength(measurement, inversion.non_negative(measurement)) * measurement.holds_signal()
        found = [measurement.noise, heights * measurement.noise, inversion.reach(measurement, heights)]
        columns[:, batch] = torch.stack(found).cpu()
    return Trust(*columns)
