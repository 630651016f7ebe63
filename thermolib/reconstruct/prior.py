"""The learned half of the spectral method: a small network, alternated with the exact data step.

The network never sees the record, only estimates of the sources in units of their own peak. So one
set of weights serves any unit, Fourier number, record length and pulse. In 3-D it looks at the
sections along y and along x, and the data step joins them.
"""

from collections.abc import Iterator

import torch
from torch import Tensor, nn
from torch.nn import functional

from thermolib.heat.heat_operator import Measurement
from thermolib.reconstruct.inversion import SPREAD, non_negative, peak

STAGES = 4
STATE = 4  # a quarter of the logit, the log strength and two channels of memory
DEEPEST = 96  # pixels; the training has no thicker slab
FEATURES = STATE + 11


class _Residual(nn.Module):
    def __init__(self, width: int) -> None:
        super().__init__()
        self.first, self.second = (nn.Conv2d(width, width, 3, padding=1) for _ in range(2))
        nn.init.kaiming_normal_(self.first.weight, nonlinearity="relu")

    def forward(self, x: Tensor) -> Tensor:
        return x + self.second(functional.silu(self.first(x)))


class Prior(nn.Module):
    """A residual U-Net that works at half resolution and below, where a CPU is efficient."""

    def __init__(self) -> None:
        super().__init__()
        widths = [32, 48, 60]
        self.down = nn.ModuleList(
            nn.Sequential(nn.Conv2d(above, width, 2, stride=2), _Residual(width))
            for above, width in zip([FEATURES, *widths], widths, strict=False)
        )
        self.up = nn.ModuleList(
            nn.Sequential(_Residual(width), nn.ConvTranspose2d(width, above, 2, stride=2))
            for above, width in zip([STATE, *widths], widths, strict=False)
        )
        self.broadcast = nn.Linear(widths[-1], widths[-1])
        for parameter in self.up[0].get_submodule("1").parameters():
            parameter.data *= 0.1
        self.broadcast.weight.data *= 0.1
        self.log_spreads = nn.Parameter(torch.tensor([0.3, 0.02]).log().repeat(STAGES, 1))
        self.to(memory_format=torch.channels_last)  # type: ignore[call-overload]

    def on_sections(self, features: Tensor) -> Tensor:
        """(n, FEATURES, depth, y) -> a change of state (n, STATE, depth, y)."""
        depth, width = features.shape[2:]
        x = functional.pad(features, (0, -width % 8, 0, -depth % 8), mode="replicate")
        x = x.contiguous(memory_format=torch.channels_last)
        skips = []
        for level in self.down:
            skips.append(x := level(x))
        # The clearest source tells how strong the others may be, however far off they lie.
        x = x + self.broadcast(x.amax(dim=(2, 3)))[..., None, None]
        for number in reversed(range(len(skips))):
            x = self.up[number](x) + (skips[number - 1] if number else 0)
        return x[..., :depth, :width]

    def _changed(self, state: Tensor, others: list[Tensor]) -> Tensor:
        """The next `state` (n, STATE, depth, *lateral). The `others` features broadcast to (n, depth, *lateral)."""
        features = torch.broadcast_tensors(*state.unbind(1), *others)
        if state.ndim == 4:
            return state + self.on_sections(torch.stack(features, dim=1))
        state = state.clone()
        for axis in (2, 3):
            sections = [feature.movedim(axis, 1) for feature in features]
            count = sections[0].shape[1]
            # Without gradients a few sections at a time bound the memory and stay in the cache. They are gathered
            # in larger groups, since along the last axis neighbouring sections share their cache lines.
            size = count if self.training else max(1, 2**16 // sections[0][:, 0].numel())
            for first in range(0, count, group := max(size, 16)):
                stack = torch.stack([section[:, first : first + group] for section in sections], dim=2)
                parts = [self.on_sections(x.flatten(0, 1)).unflatten(0, x.shape[:2]) for x in stack.split(size, dim=1)]
                state.narrow(axis + 1, first, stack.shape[1]).add_(torch.cat(parts, 1).movedim(1, axis + 1), alpha=0.5)
        return state

    def forward(self, measurement: Measurement, stages: int = STAGES) -> list[tuple[Tensor, Tensor]]:
        """After each stage: the logit that a voxel is a source, and the sources in the record's unit."""
        return list(self.passes(measurement, stages))

    def passes(self, measurement: Measurement, stages: int = STAGES) -> Iterator[tuple[Tensor, Tensor]]:
        """The same one at a time, for a caller who has no room for them all."""
        with torch.no_grad():
            sharp, smooth = non_negative(measurement), non_negative(measurement, noise_factor=30)
            unit = peak(sharp) + 1 / measurement.values.flatten(1).norm(dim=1)
            measurement = measurement.scaled(unit)
            each, operator = measurement.each, measurement.operator
            estimate, smooth = sharp.div_(each(unit)), smooth.div_(each(unit))
            del sharp
            one = torch.ones_like(unit)
            down_each_column = (-1, operator.shape[0], *[1] * (len(operator.shape) - 1))
            resolution = measurement.resolution(SPREAD * one).view(down_each_column)
            depth = torch.arange(operator.shape[0], device=unit.device).view(down_each_column)
            fixed = [
                estimate.asinh(),
                smooth.asinh_(),
                (resolution + 1e-6).log10() / 2 + 1,
                depth.clamp(max=DEEPEST) / 24 - 1,
                2 * depth / operator.shape[0] - 1,
                each(one) * (len(operator.shape) - 2),
            ]
            weights = 1 / (1 + (SPREAD * measurement.values).square())

        state = estimate.new_zeros(len(estimate), STATE, *operator.shape)
        for stage in range(stages):
            coefficients = operator.analyse(estimate)
            predicted = measurement.values * coefficients
            # The least-squares amplitude tells the network, from afar, how strong the sources are.
            products = ((weights * predicted * other).sum(dim=(1, 2)) + 1 for other in (measurement.data, predicted))
            gain = torch.div(*products).clamp(0.2, 5)
            coefficients = coefficients * gain.view(-1, 1, 1)
            pulls = (measurement.correction(coefficients, s * one) / s for s in self.log_spreads[stage].exp())
            changing = [estimate.asinh(), *map(torch.asinh, pulls), each(gain.log()), each(one) * stage / 2]
            state = self._changed(state, changing + fixed)
            del changing  # each is as large as the volume
            logit = (state[:, 0] - 1).mul_(4)
            estimate = logit.sigmoid() * state[:, 1].clamp(max=5).exp_() * each(gain)
            yield logit, estimate * each(measurement.noise)
