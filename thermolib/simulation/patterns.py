"""Random outlines and textures on a frame of pixels."""

import numpy as np
from scipy import fft
from skimage import draw

Size = tuple[int, int]


def between(rng: np.random.Generator, low: float, high: float) -> float:
    """A number that is as likely to lie in one decade from `low` to `high` as in another."""
    return float(np.exp(rng.uniform(np.log(low), np.log(high))))


def texture(rng: np.random.Generator, size: Size, grain: float) -> np.ndarray:
    """(y, x) float32 of variance 1, smooth over about `grain` pixels, and now and then drawn out like fibres."""
    ky, kx = 2 * np.pi * fft.fftfreq(size[0])[:, None], 2 * np.pi * fft.rfftfreq(size[1])
    turn = rng.choice([0, np.pi / 2, rng.uniform(0, np.pi)])
    stretch = between(rng, 1, 6) if rng.random() < 0.3 else 1
    along, across = ky * np.cos(turn) + kx * np.sin(turn), kx * np.cos(turn) - ky * np.sin(turn)
    gain = (1 + grain**2 * ((stretch * along) ** 2 + across**2) / 3) ** -rng.uniform(1.2, 4)
    gain[0, 0] = 0
    field = fft.irfft2(fft.rfft2(rng.standard_normal(size, np.float32)) * gain.astype(np.float32), size)
    return field / field.std()


def rough_texture(rng: np.random.Generator, size: Size, grain: float) -> np.ndarray:
    """A `texture`, or one of ridges, specks or a few strong spots that is made from it."""
    field = texture(rng, size, grain)
    field = [field, np.exp(-3 * np.abs(field)), np.exp(0.7 * field), np.sinh(field)][rng.integers(4)]
    return rng.choice([-1, 1]) * (field - field.mean()) / field.std()


def unevenness(rng: np.random.Generator, size: Size) -> np.ndarray:
    """(y, x): a slope, a dome and a gentle wave, together of about ±1 across the frame."""
    y, x = (np.linspace(-1, 1, side) - rng.uniform(-0.6, 0.6) for side in size)
    y, slopes, domes = y[:, None], rng.normal(0, 0.5, 2), rng.uniform(0, 0.6, 2)
    wave = np.cos(rng.normal(0, 2) * y + rng.uniform(0, 7)) * np.cos(rng.normal(0, 2) * x + rng.uniform(0, 7))
    return slopes[0] * y + slopes[1] * x - domes[0] * y**2 - domes[1] * x**2 + rng.normal(0, 0.15) * wave


def anywhere(rng: np.random.Generator, size: Size) -> np.ndarray:
    """A point (y, x) in the frame."""
    return rng.uniform(0, 1, 2) * size


def turned(rng: np.random.Generator, size: Size, centre: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Each pixel's coordinates about `centre`, along axes that are turned at random or, as often, not at all."""
    turn = rng.uniform(0, 2 * np.pi) if rng.random() < 0.5 else rng.integers(4) * np.pi / 2
    y, x = (np.arange(side, dtype=np.float32) - np.float32(middle) for side, middle in zip(size, centre, strict=True))
    cosine, sine = np.float32(np.cos(turn)), np.float32(np.sin(turn))
    return y[:, None] * cosine + x * sine, x * cosine - y[:, None] * sine


def patch(
    rng: np.random.Generator, size: Size, centre: np.ndarray, width: float, longest: float = 3, straight: bool = True
) -> np.ndarray:
    """(y, x) bool: an ellipse or a ragged blot, up to `longest` times as long as wide.

    If its sides may be `straight`, it is as often a rectangle or a triangle.
    """
    stretch = np.sqrt(between(rng, 1, longest)) if rng.random() < 0.5 else 1
    u, v = turned(rng, size, centre)
    u, v = u / (width / 2 * stretch), v / max(width / 2 / stretch, 1)
    kind = rng.choice(4, p=[0.35, 0.33, 0.06, 0.26] if straight else [0, 0.3, 0, 0.7])
    if kind == 0:
        return (abs(u) < 0.9) & (abs(v) < 0.9)
    if kind == 1:
        return np.hypot(u, v) < 1
    if kind == 2:
        return (u > -0.8) & (u + 1.7 * abs(v) < 1.6)
    angle = np.arctan2(u, v)
    return np.hypot(u, v) < 1 + sum(rng.normal(0, 0.25 / n) * np.cos(n * angle + rng.uniform(0, 7)) for n in (2, 3, 5))


def strip(rng: np.random.Generator, size: Size, width: float) -> np.ndarray:
    """(y, x) bool: a straight band, which may cross the whole frame."""
    along, across = turned(rng, size, anywhere(rng, size))
    return (abs(across) < width / 2) & (abs(along) < between(rng, 0.2, 3) * max(size))


def cell_walls(rng: np.random.Generator, size: Size, pitch: float) -> np.ndarray:
    """(y, x) from 0 to 1: the walls of a honeycomb, or the ribs of a printed grid. Neither is quite regular."""
    wobble = between(rng, 0.005, 0.06)
    u, v = (
        2 * np.pi * (axis / pitch + wobble * texture(rng, size, pitch))
        for axis in turned(rng, size, anywhere(rng, size))
    )
    if rng.random() < 0.55:
        distance = (np.cos(u) + 2 * np.cos(u / 2) * np.cos(v * 0.866) + 1).clip(min=0) / 2
    else:
        distance = np.minimum(1 + np.cos(u), 1 + np.cos(v) * (rng.random() < 0.85))
    return np.exp(-distance / between(rng, 0.1, 0.5))


def characters(rng: np.random.Generator, size: Size) -> list[np.ndarray]:
    """(y, x) bool for each stroke of a line of digits, which have seven strokes as on a display."""
    (top, left), half, pen = anywhere(rng, size).astype(int), rng.integers(3, 7), rng.choice([1, 1, 2])
    level = [(row * half, 0, pen, half + pen) for row in range(3)]
    upright = [(row * half, column * half, half + pen, pen) for row, column in np.ndindex(2, 2)]
    strokes = []
    for start in left + (half + pen + 1) * np.arange(rng.integers(2, 7)):
        for down, across, height, width in level + upright:
            strokes.append(ink := np.zeros(size, bool))
            ink[top + down :, start + across :][:height, :width] = True
    return strokes


def scribble(rng: np.random.Generator, size: Size) -> np.ndarray:
    """(y, x) bool: a few strokes of a marker pen."""
    points = anywhere(rng, size) + rng.normal(0, between(rng, 3, 12), (rng.integers(2, 7), 2))
    ink, pen = np.zeros(size, bool), rng.integers(1, 4)
    for start, end in zip(points[:-1].astype(int), points[1:].astype(int), strict=True):
        rows, columns = draw.line(*start, *end)
        for down, across in np.ndindex(pen, pen):
            ink[(rows + down).clip(0, size[0] - 1), (columns + across).clip(0, size[1] - 1)] = True
    return ink
