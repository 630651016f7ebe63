"""The detector's network. Turn or mirror its input, and its answer turns or mirrors with it, whatever its weights."""

from functools import cache
from itertools import pairwise
from typing import Self

import torch
from torch import Tensor, nn
from torch.nn import functional

from thermolib.inspection.features import FEATURES

WIDTHS = (32, 64, 128)  # channels at the full, a half and a quarter of the resolution
REACH = 36  # pixels: nothing farther from a place can change the answer there
SIDES = [1, 3, 5, 7]  # the cells above, left, right and below the middle of a 3×3 kernel


@cache
def _families(outputs: int, inputs: int, side: int, facing_out: int, facing_in: int) -> Tensor:
    """(outputs, inputs, side, side): a number that each weight shares with all that a turn or a mirror makes of it.

    The last channels come in fours that face up, left, right and down, and change places when the picture turns.
    """
    numbers = torch.arange(outputs * inputs * side**2).view(outputs, inputs, -1)
    cells, images = torch.arange(9).view(3, 3), []
    for turned in (square.rot90(turns).flatten() for square in (cells, cells.T) for turns in range(4)):
        orders = [torch.arange(outputs), torch.arange(inputs)]
        for order, facing in zip(orders, (facing_out, facing_in), strict=True):
            fours = order[len(order) - facing :].view(-1, 4)
            fours[:] = fours[:, turned[SIDES] // 2]
        images.append(numbers[orders[0]][:, orders[1]][..., turned if side == 3 else [0]])
    return torch.stack(images).amin(dim=0).view(outputs, inputs, side, side)


class Tied(nn.Module):
    """Weights that start at random within ±`bound`, and are used as the mean of each of their `families`."""

    families: Tensor
    sizes: Tensor
    kept: Tensor

    def __init__(self, families: Tensor, bound: float) -> None:
        super().__init__()
        self.free = nn.Parameter(torch.empty(families.numel()).uniform_(-bound, bound)[families])
        self.register_buffer("families", families.flatten(), persistent=False)
        self.register_buffer("sizes", self.families.bincount()[self.families].float(), persistent=False)

    def _means(self) -> Tensor:
        sums = torch.zeros_like(self.sizes).index_add(0, self.families, self.free.flatten() / self.sizes)
        return sums.index_select(0, self.families).view(self.free.shape)

    def train(self, mode: bool = True) -> Self:
        """Once the training is over, the means are taken once and kept."""
        self.register_buffer("kept", None if mode else self._means().detach(), persistent=False)
        return super().train(mode)

    def forward(self) -> Tensor:
        return self._means() if self.training else self.kept


class Convolution(nn.Module):
    """A quarter of the hidden channels face a side, and so can see edges. The features and the answers face none."""

    def __init__(self, inputs: int, outputs: int, side: int, facing_in: bool = True, facing_out: bool = True) -> None:
        super().__init__()
        facing = facing_out * outputs // 4, facing_in * inputs // 4
        self.weight = Tied(_families(outputs, inputs, side, *facing), bound=(2 / inputs) ** 0.5 / side)
        self.bias = Tied(_families(outputs, 1, 1, facing[0], 0).flatten(), bound=0)
        self.padding = side // 2

    def forward(self, x: Tensor) -> Tensor:
        return functional.conv2d(x, self.weight(), self.bias(), padding=self.padding)


class Block(nn.Module):
    """Adds two convolutions' correction to its input."""

    def __init__(self, width: int, second_side: int = 3) -> None:
        super().__init__()
        self.first, self.second = Convolution(width, width, 3), Convolution(width, width, second_side)

    def forward(self, x: Tensor) -> Tensor:
        return self.second(self.first(x.relu()).relu_()).add_(x)


def resized(pictures: Tensor, shape: tuple[int, ...]) -> Tensor:
    """(batch, channels, *shape). Unlike pooling, this treats both ends of a side of odd length alike."""
    return functional.interpolate(pictures, shape, mode="bilinear")


class Network(nn.Module):
    """A small U-Net, from (batch, `FEATURES`, y, x) to the log-odds (batch, 2, y, x) of a flaw and of the part.

    >>> import torch
    >>> from thermolib.inspection.features import FEATURES
    >>> from thermolib.inspection.network import Network
    >>> network, features = Network(), torch.randn(1, FEATURES, 21, 30)
    >>> torch.allclose(network(features.rot90(1, (2, 3))), network(features).rot90(1, (2, 3)), atol=1e-4)
    True
    """

    def __init__(self) -> None:
        super().__init__()
        fine, middle, coarse = WIDTHS
        self.curves = nn.Sequential(  # each pixel on its own
            Convolution(FEATURES, middle, 1, facing_in=False, facing_out=False),
            nn.ReLU(inplace=True),
            Convolution(middle, middle, 1, facing_in=False, facing_out=False),
            nn.ReLU(inplace=True),
        )
        self.enter = nn.ModuleList(Convolution(middle, width, 1, facing_in=False) for width in WIDTHS)
        self.down = nn.ModuleList([Block(fine, 1), Block(middle), nn.Sequential(Block(coarse), Block(coarse))])
        self.up = nn.ModuleList([Block(fine), Block(middle, 1)])
        self.widen = nn.ModuleList(Convolution(above, below, 1) for above, below in pairwise(WIDTHS))
        self.narrow = nn.ModuleList(Convolution(below, above, 1) for above, below in pairwise(WIDTHS))
        self.head = Convolution(fine, 2, 1, facing_out=False)

    def forward(self, features: Tensor) -> Tensor:
        curves = self.curves(features.contiguous(memory_format=torch.channels_last))
        levels = [self.down[0](self.enter[0](curves))]
        for level, widen in enumerate(self.widen, 1):
            half = tuple((side + 1) // 2 for side in curves.shape[2:])
            curves = resized(curves, half)
            levels.append(self.down[level](self.enter[level](curves) + widen(resized(levels[-1].relu(), half))))
        x = levels.pop()
        for level in reversed(range(len(levels))):
            x = self.up[level](levels[level] + resized(self.narrow[level](x), levels[level].shape[2:]))
        return self.head(x.relu())
