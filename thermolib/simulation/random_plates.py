"""Random plates: their material, their flaws, and the marks on them that are no flaws."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
from scipy import ndimage

from thermolib.simulation.layers import Layers
from thermolib.simulation.patterns import Size, anywhere, between, patch, scribble, strip, texture, turned

KINDS = ("gap", "hole", "inclusion", "lump")


class Flaw(NamedTuple):
    """`depth` is a share of the thickness. `width` is that of the largest disc inside it, in pixels."""

    kind: str
    depth: float
    width: float


class RandomPlate(NamedTuple):
    """The arrays are (y, x)."""

    layers: Layers
    part: np.ndarray  # where the camera sees the plate
    labels: np.ndarray  # the flaws, from 1
    flaws: list[Flaw]
    absorptivity: np.ndarray
    emissivity: np.ndarray


def _material(rng: np.random.Generator, size: Size, count: int, is_ideal: bool) -> Layers:
    """Isotropic or not, and most often mottled at some depth, as a weave or uneven resin makes it."""
    spread = between(rng, 4, 28) if is_ideal else between(rng, 1.5, 18)
    anisotropy = between(rng, 0.5, 2) if rng.random() < (0.7 if is_ideal else 0.3) else 1
    faces = np.linspace(0, 1, count + 1) ** rng.uniform(1.55, 1.9)
    layers = Layers.sound(faces, size, (spread * anisotropy, spread / anisotropy))
    layers.biot = between(rng, 0.005, 0.6)
    layers.edge_loss = between(rng, 0.01, 0.7) / spread if rng.random() < (0.75 if is_ideal else 0.2) else 0
    for _ in range(0 if is_ideal else rng.choice(3, p=[0.35, 0.4, 0.25])):
        field = texture(rng, size, between(rng, 0.6, 5))
        if rng.random() < 0.3:
            pitch = between(rng, 3, 14) / (2 * np.pi)
            field = 0.4 * field + np.prod(np.sin(np.array(turned(rng, size, anywhere(rng, size))) / pitch), axis=0)
        top = rng.integers(count // 2)
        chosen = slice(top, top + rng.integers(1, count // 3))
        if rng.random() < 0.6:
            layers.resistance[chosen] += between(rng, 0.005, 0.2) * np.diff(faces)[top] * (field.clip(-3) + 3)
        else:
            layers.capacity[chosen] *= np.exp(between(rng, 0.003, 0.06) * field)
    return layers


def _outline(rng: np.random.Generator, size: Size) -> np.ndarray:
    """Where the plate is: it fills the frame, or ends within it, and may have bolt holes."""
    part = np.ones(size, bool)
    if rng.random() < 0.3:
        centre = np.multiply(size, rng.uniform(0.4, 0.6, 2))
        if rng.random() < 0.3:
            part = patch(rng, size, centre, np.sqrt(part.size) * rng.uniform(0.65, 1.2), longest=1.5)
        else:
            y, x = np.indices(size) - centre[:, None, None]
            tilt, halves = rng.normal(0, 0.08) * rng.integers(2), np.multiply(size, rng.uniform(0.28, 0.6, 2))
            part = (abs(y + tilt * x) < halves[0]) & (abs(x - tilt * y) < halves[1])
    for _ in range(rng.integers(1, 4) * (rng.random() < 0.06)):
        part &= ~patch(rng, size, anywhere(rng, size), between(rng, 3, 14), longest=1)
    return part


def _regions(rng: np.random.Generator, size: Size, depths: np.ndarray) -> Iterator[tuple[np.ndarray, int]]:
    """Each flaw's pixels, and which of the `depths`, given in pixels of sideways spread, it lies at."""

    def at(centre: np.ndarray, widest: float) -> tuple[np.ndarray, int]:
        level = int(rng.integers(len(depths)))
        narrowest = np.clip(0.7 * depths[level], 2, widest / 2)
        return patch(rng, size, centre, between(rng, narrowest, widest)), level

    layout = rng.choice(["sound", "few", "grid", "large", "strips"], p=[0.17, 0.39, 0.14, 0.21, 0.09])
    if layout == "grid":
        counts = np.maximum(2, np.round(np.divide(size, between(rng, 14, 32)))).astype(int)
        pitch, jitter = np.divide(size, counts + rng.uniform(0, 0.6)), rng.uniform(0, 0.08)
        for place in np.ndindex(*counts):
            centre = np.divide(size, 2) + pitch * (place - (counts - 1) / 2 + rng.normal(0, jitter, 2))
            yield at(centre, 0.8 * pitch.min())
    elif layout == "large":
        width = 2 * np.sqrt(between(rng, 0.05, 0.42) * np.prod(size) / np.pi)
        yield patch(rng, size, np.multiply(size, rng.uniform(0.15, 0.85, 2)), width), int(rng.integers(len(depths)))
    elif layout == "strips":
        for _ in range(rng.integers(1, 3)):
            yield strip(rng, size, between(rng, 3, 0.25 * min(size))), int(rng.integers(len(depths)))
    if layout not in ("sound", "grid"):
        for _ in range(rng.integers(1, 8) if layout == "few" else rng.integers(3)):
            yield at(anywhere(rng, size), 0.4 * min(size))


def _add_flaws(
    rng: np.random.Generator, layers: Layers, part: np.ndarray, strength: float
) -> tuple[np.ndarray, list[Flaw]]:
    """Gaps and holes trap heat. An inclusion, such as water or metal, and a lump on the back draw it away.

    `strength` is a gap's usual resistance, over that of the whole plate.
    """
    chances, count = [0.52, 0.33, 0.08, 0.07], len(layers.solid)
    usual, wall = rng.choice(KINDS, p=chances), count
    if usual == "lump":  # the rest of the plate is thinner than the lumps
        wall -= int(rng.integers(1, count // 3 + 1))
        layers.solid[wall:] = False
    levels = np.arange(np.searchsorted(layers.faces, 0.035), wall)
    labels, flaws = np.zeros(part.shape, int), []
    for region, choice in _regions(rng, part.shape, layers.faces[levels] * np.sqrt(np.prod(layers.spread))):
        region &= part
        is_minority = np.sum(region | (labels > 0)) < 0.45 * part.sum()  # or nothing would say which is the flaw
        if region.sum() < 3 or not is_minority or labels[ndimage.maximum_filter(region, 5)].any():
            continue
        kind, level = usual if rng.random() < 0.8 else rng.choice(KINDS[:3]), levels[choice]
        if kind == "gap":
            layers.resistance[level - 1, region] += strength * between(rng, 0.5, 2)
        elif kind == "hole":
            layers.solid[level:, region] = False
        elif kind == "inclusion":
            layers.capacity[level : level + 2, region] *= between(rng, 1.3, 4)
        else:
            layers.solid[:, region], level = True, wall
        box = np.pad(region[np.ix_(region.any(axis=1), region.any(axis=0))], 1)
        flaws.append(Flaw(str(kind), float(layers.faces[level]), 2 * ndimage.distance_transform_edt(box).max() - 1))
        labels[region] = len(flaws)
    return labels, flaws


def _surface(rng: np.random.Generator, layers: Layers) -> tuple[np.ndarray, np.ndarray]:
    """Absorptivity and emissivity: a grain, and now and then paint, stickers, stains and shadows."""
    size = layers.solid.shape[1:]
    absorptivity, emissivity = (
        np.exp((rng.random() < 0.6) * between(rng, 0.001, 0.04) * texture(rng, size, between(rng, 0.5, 4)))
        for _ in range(2)
    )
    for _ in range(rng.integers(1, 6) * (rng.random() < 0.45)):
        kind = rng.choice(["pen", "paint", "sticker", "stain"], p=[0.2, 0.25, 0.35, 0.2])
        mark = patch(rng, size, anywhere(rng, size), between(rng, 2, 0.3 * min(size)), longest=8)
        absorbs = between(rng, 0.3, 0.97) if rng.random() < 0.75 else between(rng, 1.03, 1.7)
        if kind == "pen":
            mark = scribble(rng, size)
        elif kind == "sticker":
            layers.resistance[rng.integers(2), mark] += between(rng, 0.01, 0.4)
            absorbs = between(rng, 0.25, 0.75)
        cover = ndimage.gaussian_filter(mark.astype(float), between(rng, 1, 4)) if kind == "stain" else mark
        absorptivity = absorptivity * absorbs**cover
        emissivity = (
            emissivity * rng.choice([1, rng.uniform(0.9, 1.1), between(rng, 0.3, 1)], p=[0.3, 0.5, 0.2]) ** cover
        )
    return absorptivity, emissivity


def random_plate(rng: np.random.Generator, size: Size, layers: int = 12, is_ideal: bool = False) -> RandomPlate:
    """A plate on `size` pixels, cut into so many `layers`.

    An ideal one is as people draw it in a finite-element program: spotless, and with flaws that may be far fainter.
    """
    material, spotless = _material(rng, size, layers, is_ideal), np.ones(size)
    if is_ideal:
        labels, flaws = _add_flaws(rng, material, spotless > 0, between(rng, 0.003, 0.2))
        return RandomPlate(material, spotless > 0, labels, flaws, spotless, spotless)
    part = _outline(rng, size)
    labels, flaws = _add_flaws(rng, material, part, between(rng, 0.02, 3))
    if rng.random() < 0.7:  # otherwise the plate goes on behind its holder
        material.solid &= part
    return RandomPlate(material, part, labels, flaws, *_surface(rng, material))
