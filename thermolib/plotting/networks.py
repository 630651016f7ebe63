"""Networks drawn as their tensors, with the shapes that the real layers give."""

from collections.abc import Mapping
from typing import Any

import matplotlib.pyplot as plt
import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.patches import Rectangle

from thermolib.plotting.display import WIDTH
from thermolib.plotting.drawings import ARROW, BLUE, ORANGE

SKIP = "#0173b2"


def _canvas(columns: int, top: float, bottom: float) -> tuple[Figure, Axes]:
    """Axes with a column for each tensor, and with heights in inches."""
    figure, axes = plt.subplots(figsize=(WIDTH, top - bottom))
    axes.set(xlim=(-0.55, columns - 0.45), ylim=(bottom, top))
    axes.axis("off")
    return figure, axes


def _block(axes: Axes, x: float, y: float, width: float, height: float, colour: str) -> Rectangle:
    block = Rectangle((x - width / 2, y - height / 2), width, height, fc=colour, ec="0.4", lw=0.8)
    axes.add_patch(block)
    return block


def _arrow(axes: Axes, start: Rectangle, end: Rectangle, **style: Any) -> None:
    ends = {"patchA": start, "patchB": end, "shrinkA": 3, "shrinkB": 3}
    axes.annotate("", tuple(end.get_center()), tuple(start.get_center()), arrowprops=ARROW | ends | style)


def _spelt(shape: tuple[int, ...]) -> str:
    return " × ".join(map(str, shape))


def tensor_chain(tensors: Mapping[str, Any]) -> Figure:
    """A block for each of the named `tensors` of one curve, (length,) or (..., channels, length), in a row.

    A block's height shows its length, and its width grows with its channels.
    """
    figure, axes = _canvas(len(tensors), 1.6, -1.4)
    longest, blocks = max(tensor.shape[-1] for tensor in tensors.values()), []
    for x, (name, tensor) in enumerate(tensors.items()):
        *channels, length = tensor.shape
        colour = ORANGE if 0 < x < len(tensors) - 1 else BLUE
        blocks.append(_block(axes, x, 0, 0.09 * np.sqrt(np.prod(channels)), 2 * length / longest, colour))
        axes.text(x, 1.1, name, ha="center", va="bottom", size=9)
        axes.text(x, -1.12, _spelt(tensor.shape), ha="center", va="top", weight="bold")
        if x:
            _arrow(axes, *blocks[-2:])
    return figure


def u_net(network: Any, picture: Any) -> Figure:
    """What a U-Net makes of a `picture` (1, channels, y, x), level by level, as channels × y × x.

    `network` has lists of blocks `down` and `up`, as `thermolib.nn.UNet` has.
    """
    shapes = [picture.shape[1:]]
    hooks = [
        block.register_forward_hook(lambda _, inputs, output: shapes.append(output.shape[1:]))
        for block in (*network.down, *network.up, network)
    ]
    network(picture)
    for hook in hooks:
        hook.remove()

    deepest, step = len(network.up), 0.75  # inches from one level to the next
    levels = [0, *range(deepest), *range(deepest, -1, -1), 0]
    figure, axes = _canvas(len(shapes), 0.75, -step * deepest - 0.4)
    blocks = []
    for x, (shape, level) in enumerate(zip(shapes, levels, strict=True)):
        y, height = -step * level, 0.8 * (shape[1] / shapes[0][1]) ** 0.5
        colour = ORANGE if 0 < x < len(shapes) - 1 else BLUE
        blocks.append(_block(axes, x, y, 0.045 * shape[0] ** 0.5, height, colour))
        above = x in (1, len(shapes) - 2)  # where its neighbour's label leaves room
        outward = np.sign(x - deepest - 1) * (level > 0)  # clear of the arrows
        place = x + 0.3 * outward, y + (height / 2 + 0.13) * (1 if above else -1)
        axes.text(*place, _spelt(shape), ha="center", va="center", size=8.5, weight="bold")
        if x:
            _arrow(axes, *blocks[-2:])
    for level in range(deepest):
        _arrow(axes, blocks[1 + level], blocks[-2 - level], color=SKIP, linestyle="--")
    axes.text(deepest + 1, 0.08, "skip connections", ha="center", color=SKIP)
    axes.text(0, 0.48, "input", ha="center")
    axes.text(len(shapes) - 1, 0.48, "output", ha="center")
    axes.text(-0.4, -step * deepest, "down: halve the picture,\nthen two convolutions")
    axes.text(len(shapes) - 0.6, -step * deepest, "up: double it, join the skip,\nthen two convolutions", ha="right")
    return figure
