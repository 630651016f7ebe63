"""Random plates: their material, how they are built, and the marks on them that are no flaws."""

from typing import NamedTuple

import numpy as np
from scipy import ndimage

from thermolib.simulation.layers import Layers
from thermolib.simulation.patterns import (
    Size,
    anywhere,
    between,
    cell_walls,
    patch,
    rough_texture,
    scribble,
    texture,
    turned,
)
from thermolib.simulation.random_flaws import BEHIND, Flaw, add_flaws

BUILDS = {"plain": 0.41, "ideal": 0.14, "painted": 0.16, "sandwich": 0.13, "stiffened": 0.16}


class RandomPlate(NamedTuple):
    """The arrays are (y, x)."""

    layers: Layers
    part: np.ndarray  # where the camera sees the plate
    labels: np.ndarray  # the flaws, from 1
    flaws: list[Flaw]
    absorptivity: np.ndarray
    emissivity: np.ndarray


def _material(rng: np.random.Generator, size: Size, count: int, is_ideal: bool) -> Layers:
    """Isotropic or not, and most often mottled at some depth, as a weave or uneven resin makes it.

    The wall has `count` layers. The `BEHIND` layers that follow it are empty so far.
    """
    spread = between(rng, 4, 32) if is_ideal else between(rng, *((0.1, 1.5) if rng.random() < 0.14 else (1.5, 16)))
    anisotropy = between(rng, 0.5, 2) if rng.random() < (0.7 if is_ideal else 0.3) else 1
    faces = np.linspace(0, 1, count + 1) ** rng.uniform(1.55, 1.9)
    faces = np.r_[faces, 1 + between(rng, 0.4, 5) * np.linspace(0, 1, BEHIND + 1)[1:] ** 2]
    layers = Layers.sound(faces, size, (spread * anisotropy, spread / anisotropy))
    layers.solid[count:], layers.spreading = False, slice(0, count)
    layers.biot = between(rng, 0.001, 0.6)
    layers.edge_loss = between(rng, 0.01, 0.7) / spread if rng.random() < (0.75 if is_ideal else 0.2) else 0
    for _ in range(rng.choice(3, p=[0.7, 0.2, 0.1] if is_ideal else [0.35, 0.4, 0.25])):
        field = (rough_texture if is_ideal else texture)(rng, size, between(rng, 0.6, 5)).clip(-6, 6)
        if rng.random() < 0.3:
            pitch = between(rng, 3, 14) / (2 * np.pi)
            field = 0.4 * field + np.prod(np.sin(np.array(turned(rng, size, anywhere(rng, size))) / pitch), axis=0)
        top = rng.integers(count // 2) * rng.integers(2)
        chosen = slice(0, 2) if is_ideal else slice(top, top + int(between(rng, 1, count)))
        varied = layers.conductivity if rng.random() < 0.65 else layers.capacity
        varied[chosen] *= np.exp(between(rng, 0.004, 0.12) / np.sqrt(chosen.stop - chosen.start) * field)
    return layers


def _paint(rng: np.random.Generator, layers: Layers) -> None:
    """Makes the plate a metal under a coat that conducts far worse, and whose thickness wanders."""
    coat = int(np.searchsorted(layers.faces, between(rng, 0.02, 0.1)))
    wandering = np.exp(between(rng, 0.015, 0.12) * texture(rng, layers.solid.shape[1:], between(rng, 2, 14)))
    layers.conductivity[:coat] *= between(rng, 0.002, 0.15) / wandering
    layers.capacity[:coat] *= rng.uniform(0.4, 0.9) * wandering ** rng.integers(2)
    layers.spreading, layers.biot = slice(coat, layers.spreading.stop), layers.biot / 30


def _core(rng: np.random.Generator, layers: Layers) -> None:
    """Makes the plate the skin of a honeycomb, of a print's infill or of foam, or the coating on a metal."""
    size = layers.solid.shape[1:]
    if rng.random() < 0.75:
        pitch = between(rng, 4, 22)
        layers.spread = (pitch / between(rng, 1.7, 8),) * 2
        glue = between(rng, 0.3, 1.2) * np.exp(between(rng, 0.02, 0.2) * texture(rng, size, between(rng, 2, 6)))
        share = np.array([glue * cell_walls(rng, size, pitch)] * BEHIND)
        share[1:] *= between(rng, 0.1, 1)  # glue forms a fillet along each wall
        layers.capacity[-BEHIND:], layers.conductivity[-BEHIND:] = share + 0.002, share * between(rng, 0.2, 1.5) + 0.03
    else:
        conductivity = between(rng, 0.05, 30)
        layers.capacity[-BEHIND:], layers.conductivity[-BEHIND:] = min(conductivity, 1.5), conductivity
    layers.solid[-BEHIND:] = True


def _stiffen(rng: np.random.Generator, layers: Layers) -> None:
    """Adds what the drawing asks for: a straight rib on the back, or steps in the thickness."""
    size = layers.solid.shape[1:]
    across = turned(rng, size, np.multiply(size, rng.uniform(0.2, 0.8, 2)))[0]
    layers.faces[-BEHIND:] = 1 + np.cumsum(rng.uniform(0.1, 0.55, BEHIND))
    if rng.random() < 0.65:
        half = rng.uniform(3, 0.3 * min(size))
        layers.solid[-BEHIND:] = abs(across) < half
        web = abs(across) < half * rng.uniform(0, 0.3)
        layers.capacity[-1, web] *= 3
        layers.conductivity[-BEHIND] *= between(rng, 0.5, 1)  # the glue
    else:
        pitch = between(rng, 8, 50)
        for step in range(rng.integers(1, BEHIND + 1)):
            layers.solid[step - BEHIND] = across > (step - 1) * pitch
    layers.spreading = slice(None)


def _outline(rng: np.random.Generator, size: Size) -> np.ndarray:
    """Where the plate is: it fills the frame, or ends within it, and may have bolt holes."""
    part = np.ones(size, bool)
    if rng.random() < 0.3:
        centre = np.multiply(size, rng.uniform(0.4, 0.6, 2))
        if rng.random() < 0.3:
            part = patch(rng, size, centre, np.sqrt(part.size) * rng.uniform(0.65, 1.2), longest=1.5)
        else:
            y, x = np.indices(size) - centre[:, None, None]
            tilt, halves = rng.normal(0, 0.08) * rng.integers(2), np.multiply(size, rng.uniform(0.25, 0.6, 2))
            part = (abs(y + tilt * x) < halves[0]) & (abs(x - tilt * y) < halves[1])
        if rng.random() < 0.2:  # a corner or a slot is cut out
            part &= ~patch(rng, size, anywhere(rng, size), 0.35 * min(size))
    for _ in range(rng.integers(1, 4) * (rng.random() < 0.06)):
        part &= ~patch(rng, size, anywhere(rng, size), between(rng, 3, 14), longest=1)
    return part


def _surface(rng: np.random.Generator, layers: Layers) -> tuple[np.ndarray, np.ndarray]:
    """Absorptivity and emissivity: a grain, and now and then paint, stickers, stains and shadows."""
    size = layers.solid.shape[1:]
    absorptivity, emissivity = (
        np.exp((rng.random() < 0.6) * between(rng, 0.001, 0.04) * texture(rng, size, between(rng, 0.5, 4)))
        for _ in range(2)
    )
    for _ in range(rng.integers(1, 6) * (rng.random() < 0.5)):
        kind = rng.choice(["pen", "paint", "sticker", "stain"], p=[0.17, 0.23, 0.43, 0.17])
        mark = patch(rng, size, anywhere(rng, size), between(rng, 2.5, 0.4 * min(size)), longest=8)
        absorbs = between(rng, 0.3, 0.97) if rng.random() < 0.75 else between(rng, 1.03, 1.7)
        if kind == "pen":
            mark = scribble(rng, size)
        elif kind == "sticker":
            layers.resistance[rng.integers(2), mark] += between(rng, 0.01, 0.4) * rng.integers(2)
            thickness = rng.integers(1, 3)
            layers.conductivity[:thickness, mark] *= between(rng, 0.1, 1)
            layers.capacity[:thickness, mark] *= between(rng, 0.6, 1.5)
            absorbs = between(rng, 0.12, 0.75)
        cover = ndimage.gaussian_filter(mark.astype(float), between(rng, 1, 4)) if kind == "stain" else mark
        absorptivity = absorptivity * absorbs**cover
        emissivity = (
            emissivity * rng.choice([1, rng.uniform(0.9, 1.1), between(rng, 0.08, 1)], p=[0.3, 0.5, 0.2]) ** cover
        )
    return absorptivity, emissivity


def random_plate(rng: np.random.Generator, size: Size, layers: int = 11, build: str = "plain") -> RandomPlate:
    """A plate on `size` pixels, whose wall is cut into so many `layers`. `build` is one of `BUILDS`.

    An ideal one is as people draw it in a finite-element program: spotless, and with flaws that may be far fainter.
    """
    material, spotless = _material(rng, size, layers, build == "ideal"), np.ones(size)
    if build == "ideal":
        labels, flaws = add_flaws(rng, material, spotless > 0, between(rng, 0.003, 0.3), spotless < 0)
        return RandomPlate(material, spotless > 0, labels, flaws, spotless, spotless)
    if build != "plain":
        {"painted": _paint, "sandwich": _core, "stiffened": _stiffen}[build](rng, material)
    part, bonded = _outline(rng, size), material.solid[layers].copy()
    labels, flaws = add_flaws(rng, material, part, between(rng, 0.2 if bonded.any() else 0.05, 5), bonded)
    if rng.random() < 0.7:  # otherwise the plate goes on behind its holder
        material.solid &= part
    return RandomPlate(material, part, labels, flaws, *_surface(rng, material))
