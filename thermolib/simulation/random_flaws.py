"""Random flaws: where they lie in a plate, and what they do to its layers."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
from scipy import ndimage

from thermolib.simulation.layers import Layers
from thermolib.simulation.patterns import Size, anywhere, between, patch, strip, texture

KINDS = {"gap": 0.31, "hole": 0.21, "pores": 0.03, "inclusion": 0.22, "lump": 0.23}
BEHIND = 3  # layers behind the wall, for a core, a rib or a lump


class Flaw(NamedTuple):
    """`depth` is a share of the thickness. `width` is that of the largest disc inside it, in pixels."""

    kind: str
    depth: float
    width: float


def _regions(rng: np.random.Generator, size: Size, narrowest: float, is_cool: bool) -> Iterator[np.ndarray]:
    """Each flaw's pixels. What is cool, large and straight would be a rib, and so is not drawn.

    They never lie on a grid, or a network would learn to see the next one where there is none.
    """
    layout = rng.choice(["sound", "few", "crowd", "large", "strips"], p=[0.18, 0.43, 0.12, 0.17, 0.1])
    if layout == "crowd":
        widest, apart, centres, widths = between(rng, 9, 26), between(rng, 3, 10), np.zeros((0, 2)), np.zeros(0)
        for _ in range(int(between(rng, 12, 120))):
            centre, width = anywhere(rng, size), rng.uniform(3, widest)
            if (np.hypot(*(centres - centre).T) > (widths + width) / 2 + apart).all():
                centres, widths = np.r_[centres, [centre]], np.r_[widths, width]
                yield patch(rng, size, centre, width, longest=1.3)
    elif layout == "large":
        width = 2 * np.sqrt(between(rng, 0.05, 0.9) * np.prod(size) / np.pi)
        yield patch(rng, size, np.multiply(size, rng.uniform(0.1, 0.9, 2)), width, straight=not is_cool)
    elif layout == "strips" and not is_cool:
        for _ in range(rng.integers(1, 3)):
            yield strip(rng, size, between(rng, 3, 0.25 * min(size)))
    if layout not in ("sound", "crowd"):
        for _ in range(rng.integers(1, 9) if layout == "few" else rng.integers(3)):
            yield patch(rng, size, anywhere(rng, size), between(rng, narrowest, max(0.45 * min(size), narrowest)))


def _bury(rng: np.random.Generator, layers: Layers, kind: str, level: int, region: np.ndarray, strength: float) -> None:
    """Puts a flaw below the first `level` layers. `strength` is a gap's resistance, over that of the whole wall."""
    if kind == "gap":
        # Impact damage is a stack of gaps, and the deeper ones reach farther out.
        count = int(rng.integers(2, 6)) if rng.random() < 0.2 else 1
        inwards = ndimage.distance_transform_edt(region) * np.exp(rng.random() * texture(rng, region.shape, 6))
        for below, share in enumerate(np.linspace(1, 0, count + 1)[1:]):
            under = max(level, min(level + below, len(layers.solid) - BEHIND - 1))
            layers.resistance[under - 1, inwards >= np.quantile(inwards[region], share)] += strength
        if rng.random() < 0.1:  # it has spread from a fastener
            fastener = patch(rng, region.shape, rng.choice(np.argwhere(region)), 0.6 * np.sqrt(region.sum()), 1, False)
            _bury(rng, layers, "inclusion", 1, fastener & region, strength)
    elif kind == "hole":
        layers.solid[level:, region] = False
    elif kind == "pores":
        share = between(rng, 0.08, 0.5) * ndimage.gaussian_filter(region.astype(np.float32), between(rng, 0.5, 3))
        layers.conductivity[level:] *= 1 - share
        layers.capacity[level:] *= 1 - share / 5
    elif kind == "inclusion":
        inside = slice(level, level + rng.integers(2, 6))
        layers.capacity[inside, region] *= between(rng, 1.4, 3.5)
        layers.conductivity[inside, region] *= between(rng, 1, 10)
    else:
        layers.solid[level:, region] = True
        layers.capacity[level:, region] = between(rng, 0.8, 3)
        layers.conductivity[level:, region] = between(rng, 0.7, 3)


def add_flaws(
    rng: np.random.Generator, layers: Layers, part: np.ndarray, strength: float, bonded: np.ndarray
) -> tuple[np.ndarray, list[Flaw]]:
    """Gaps, holes and pores trap heat. An inclusion draws it away, and so does a lump of water or resin on the back.

    `strength` is a gap's usual resistance. Where something is `bonded` to the back (y, x), that joint often fails.
    """
    wall, pixels = len(layers.solid) - BEHIND, np.sqrt(np.prod(layers.spread))
    kinds, chances = list(KINDS), list(KINDS.values())
    usual = rng.choice(kinds, p=chances)
    shallowest = max(int(np.searchsorted(layers.faces, 0.035)), layers.spreading.start or 0)  # and under any paint
    labels, flaws, is_mixed = np.zeros(part.shape, int), list[Flaw](), rng.random() < 0.3
    for region in _regions(rng, part.shape, np.clip(0.5 * pixels, 2.5, 12), usual in ("inclusion", "lump")):
        kind = usual if not (flaws and is_mixed) else rng.choice(kinds, p=chances)
        region &= part
        # Heat goes round a flaw that is much narrower than it is deep, so that there would be nothing to learn from.
        deepest = np.searchsorted(layers.faces, 1.6 * np.sqrt(region.sum()) / pixels)
        level = int(rng.integers(shallowest, np.clip(deepest, shallowest + 1, wall)))
        if kind == "lump" and deepest < wall:
            kind = "inclusion"
        if kind == "lump":
            level = wall
        elif kind in ("pores", "inclusion"):
            level = max(shallowest, level - 2)
        elif (region & bonded).sum() > 0.5 * region.sum() and rng.random() < 0.6:
            level, region = wall, region & bonded
        if not 3 <= region.sum() < 0.85 * part.sum() or labels[ndimage.maximum_filter(region, 5)].any():
            continue
        coat = (np.diff(layers.faces)[:level] / layers.conductivity[:level, 0, 0]).sum()
        _bury(rng, layers, kind, level, region, strength * between(rng, 0.5, 2) * max(1, coat))
        box = np.pad(region[np.ix_(region.any(axis=1), region.any(axis=0))], 1)
        flaws.append(Flaw(str(kind), float(layers.faces[level]), 2 * ndimage.distance_transform_edt(box).max() - 1))
        labels[region] = len(flaws)
    return labels, flaws
