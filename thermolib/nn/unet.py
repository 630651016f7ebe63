"""The U-Net that both papers use."""

from itertools import pairwise

import torch
from torch import Tensor, nn
from torch.nn import functional


def _two_convolutions(inputs: int, outputs: int) -> nn.Sequential:
    return nn.Sequential(
        nn.Conv2d(inputs, outputs, 3, padding=1),
        nn.ReLU(inplace=True),
        nn.Conv2d(outputs, outputs, 3, padding=1),
        nn.ReLU(inplace=True),
    )


class UNet(nn.Module):
    """(batch, inputs, y, x) -> logits (batch, outputs, y, x), for any y and x.

    Level l has width·2^l channels, or `widest` if that is fewer. With one input and output and width 16, three
    levels have 109,073 weights and five have 1,810,257, as in paper B.

    >>> import torch
    >>> from thermolib.nn import UNet
    >>> UNet(inputs=32, outputs=6)(torch.zeros(1, 32, 50, 70)).shape
    torch.Size([1, 6, 50, 70])
    """

    def __init__(self, inputs: int = 1, outputs: int = 1, levels: int = 3, width: int = 16, widest: int = 1024) -> None:
        super().__init__()
        widths = [min(width * 2**level, widest) for level in range(levels)]
        self.down = nn.ModuleList(map(_two_convolutions, [inputs, *widths], widths))
        self.halve = nn.ModuleList(nn.Conv2d(below, w, 1) for below, w in pairwise(widths[::-1]))
        self.up = nn.ModuleList(_two_convolutions(2 * w, w) for w in widths[-2::-1])
        for layer in self.modules():
            if isinstance(layer, nn.Conv2d) and layer.bias is not None:
                gain = "relu" if layer.kernel_size == (3, 3) else "linear"
                nn.init.kaiming_normal_(layer.weight, nonlinearity=gain)  # type: ignore[arg-type]
                nn.init.zeros_(layer.bias)
        self.head = nn.Conv2d(width, outputs, 1)
        self.to(memory_format=torch.channels_last)  # type: ignore[call-overload]

    def start_at(self, logits: Tensor | float) -> "UNet":
        """Sets the output bias, so that training need not first learn how rare defects are."""
        self.head.get_parameter("bias").data[:] = logits
        return self

    def forward(self, x: Tensor) -> Tensor:
        x = x.contiguous(memory_format=torch.channels_last)
        skips = []
        for level, block in enumerate(self.down):
            x = block(functional.max_pool2d(x, 2, ceil_mode=True) if level else x)
            skips.append(x)
        for halve, block, skip in zip(self.halve, self.up, skips[-2::-1], strict=True):
            # A 1×1 convolution commutes with bilinear doubling, and costs a quarter before it.
            x = functional.interpolate(halve(x), scale_factor=2.0, mode="bilinear")
            x = block(torch.cat([x[..., : skip.shape[-2], : skip.shape[-1]], skip], dim=1))
        return self.head(x)
