"""Random thermography tests, with all that goes wrong on a bench. The detector is trained on them.

A film is a sum of pictures, each with a time course of its own. So a new nuisance is one more such pair, and the
mean of any group of frames costs no more than a single frame.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np
from scipy import interpolate, ndimage, signal

from thermolib.simulation.layers import flash_response
from thermolib.simulation.patterns import Size, anywhere, between, patch, rough_texture, texture, turned, unevenness
from thermolib.simulation.random_plates import BUILDS, RandomPlate, random_plate
from thermolib.simulation.video import Video, random_video

HEATINGS = {"flash": 0.56, "pulse": 0.22, "step": 0.07, "lock-in": 0.07, "transmission": 0.08}
Pair = tuple[np.ndarray, np.ndarray]  # a time course (frames,) and its picture (y, x)


def _power(rng: np.random.Generator, heating: str, frames: int) -> np.ndarray:
    """The lamp's power in the interval before each frame."""
    t = np.arange(frames) + 0.5
    if heating == "lock-in":
        wave = np.cos(2 * np.pi * t / max(8, frames / between(rng, 3, 30)))
        return 1 - (np.sign(wave) if rng.random() < 0.3 else wave)
    length = {"pulse": max(4, frames * between(rng, 0.02, 0.5)), "step": frames}.get(heating, 1)
    return (t < length).astype(float)


def _light(rng: np.random.Generator, size: Size) -> np.ndarray:
    """(y, x): the lamp's pattern on the part."""
    light = np.exp((rng.random() < 0.95) * between(rng, 0.04, 1) * unevenness(rng, size))
    if rng.random() < 0.12:  # a curved part takes less light towards its sides
        across = turned(rng, size, np.divide(size, 2))[0]
        light *= np.sqrt(1 - (rng.uniform(0.5, 0.95) * across / abs(across).max()) ** 2)
    return light


def _heat(
    plate: RandomPlate,
    light: np.ndarray,
    heating: str,
    power: np.ndarray,
    elapsed: np.ndarray,
    growth: float,
    bend: float,
) -> tuple[np.ndarray, np.ndarray]:
    """The plate's own temperature at the times `elapsed`, as courses (frames, n) of n pictures that follow a flash.

    Radiance grows faster than temperature, by the share `bend` at a flash's peak.
    """
    span = elapsed[0] / growth**3, elapsed[-1]
    times = np.geomspace(*span, 1 + int(np.log(span[1] / span[0]) / np.log(growth)))
    pictures = flash_response(plate.layers, light * plate.absorptivity, times, heating == "transmission")
    # √t·T is nearly constant, and so is easier to interpolate than T.
    courses = interpolate.make_interp_spline(np.log(times), np.diag(np.sqrt(times)), 1)(np.log(elapsed))
    courses /= np.sqrt(elapsed)[:, None]
    if power[1:].any():
        courses[0] *= np.sqrt(2)  # the mean of 1/√t over the first interval, and not its value in the middle
        courses = signal.fftconvolve(courses, power[:, None], axes=0)[: len(power)]
    else:
        pictures *= 1 + bend * pictures / pictures[np.searchsorted(times, elapsed[0]) :].max()
    return courses, pictures * plate.emissivity.astype(np.float32)


def _lagging(course: np.ndarray, frames: float) -> np.ndarray:
    """What warms and cools with the lamp, over a time constant of so many `frames`. Its peak is 1."""
    lagging = signal.lfilter([1], [1, -np.exp(-1 / frames)], course)
    return lagging / lagging.max()


def _surroundings(rng: np.random.Generator, size: Size, power: np.ndarray, rise: np.ndarray) -> Iterator[Pair]:
    """A wall, holder or clamp, which may heat up or only mirror the lamp. `rise` is the plate's mean curve."""
    grain = np.exp(between(rng, 0.01, 0.4) * rough_texture(rng, size, between(rng, 1, 12)))
    strength = between(rng, 0.01, 2)
    yield _lagging(power, len(power) * between(rng, 0.01, 0.5)) * strength * rng.random(), grain
    yield _lagging(power, len(power) * between(rng, 0.5, 10)) * strength * rng.random() ** 2, grain
    yield rise * rng.choice([0, between(rng, 0.03, 0.6), between(rng, 1.5, 2.5)], p=[0.6, 0.33, 0.07]), grain


def _stray_light(rng: np.random.Generator, emissivity: np.ndarray, power: np.ndarray) -> Iterator[Pair]:
    """The lamp mirrored in the surface, and its glow over all of it, which is brightest where the emissivity is low."""
    size = emissivity.shape
    glow = _lagging(power, len(power) * between(rng, 0.003, 0.35))
    if power[1:].any() and rng.random() < 0.6:
        glow = power / power.max()
    for _ in range(rng.integers(1, 3) * (rng.random() < 0.5)):
        u, v = (axis / between(rng, 2, 0.2 * max(size)) for axis in turned(rng, size, anywhere(rng, size)))
        sharpness, u = rng.choice([2, 2, 4]), u * (rng.random() < 0.75)  # on a tube, the glint is a line
        yield between(rng, 0.04, 1.2) * glow, np.exp(-np.minimum((u**sharpness + v**sharpness) / 2, 30))
    if rng.random() < 0.25:
        yield between(rng, 0.03, 0.6) * glow, np.exp(0.5 * unevenness(rng, size))
    if rng.random() < 0.4:
        yield between(rng, 0.1, 4) * glow, (1.08 - emissivity).clip(min=0)


def _roughness(rng: np.random.Generator, size: Size, rise: np.ndarray) -> Iterator[Pair]:
    """Patterns that show only early on, as dust, a rough surface or a simulation's mesh make them."""
    strength, grain = between(rng, 0.01, 0.2), between(rng, 1, 4)
    for number in range(rng.integers(2, 7)):
        since = np.abs(np.arange(len(rise)) - rng.integers(number + 1)) + 1
        fading = since ** -between(rng, 0.8, 2 if number > 1 else 6)
        yield strength * 0.7**number * rise * fading, rough_texture(rng, size, grain * rng.uniform(0.7, 1.4))
    lasting, frames = between(rng, 0.002, 0.04) * len(rise), np.arange(len(rise)) + 1
    for peak in np.geomspace(1, len(rise), 10 * (rng.random() < 0.6)) * rng.uniform(0.7, 1.4):
        passing = np.exp(-(np.log(frames / peak) ** 2) / rng.uniform(0.3, 1.5)) / (1 + peak / lasting) ** 2.5
        yield 0.5 * strength * rise * passing, rough_texture(rng, size, grain * rng.uniform(1, 2))


def _camera_faults(rng: np.random.Generator, size: Size, frames: int, noise: float) -> Iterator[Pair]:
    """Fixed pattern, drift, flicker, a shutter's step, and pixels that blink."""

    def pattern() -> np.ndarray:
        lines = rng.standard_normal(size[1]) if rng.random() < 0.5 else rng.standard_normal((size[0], 1))
        return rng.standard_normal(size) + rng.random() * lines

    def wandering() -> np.ndarray:
        return np.cumsum(rng.standard_normal(frames)) / np.sqrt(frames)

    t, everywhere = np.linspace(0, 1, frames), np.ones(size)
    yield np.full(frames, noise * between(rng, 0.1, 4)), pattern()
    yield rng.standard_normal(frames), noise * between(rng, 0.005, 0.2) * everywhere
    if rng.random() < 0.3:
        yield t * rng.normal(0, 0.06), 1 + rng.random() * unevenness(rng, size)
    if rng.random() < 0.3:
        yield wandering(), noise * between(rng, 0.05, 1) * pattern()
    if rng.random() < 0.15:
        yield t > rng.uniform(0.1, 1), rng.normal(0, 0.06) + noise * between(rng, 0.2, 3) * pattern()
    for _ in range(rng.integers(1, 10) * (rng.random() < 0.3)):
        pixel = np.zeros(size)
        pixel[tuple(anywhere(rng, size).astype(int))] = noise * between(rng, 1, 40)
        yield np.sign(wandering()) if rng.random() < 0.5 else wandering(), pixel


@dataclass(frozen=True)
class Scene:
    """One test of one plate. The film is `courses` (frames, n) times `pictures` (n, y, x), plus the camera's noise.

    Its unit is the plate's median rise. The heating begins just before the frame `cold`, which is 0 if that was not
    filmed, and a frame lasts `frame_time`·L²/α.
    """

    seed: int
    plate: RandomPlate
    build: str
    heating: str
    cold: int
    frame_time: float
    courses: np.ndarray
    pictures: np.ndarray
    noise: float
    motion: np.ndarray  # (2,) pixels over the whole film
    stretched: bool
    video: Video | None  # if the film was saved as one

    @property
    def curve(self) -> np.ndarray:
        """(frames,): the mean of each frame, before any stretching."""
        return self.courses @ self.pictures.mean(axis=(1, 2))

    def film(self, groups: Sequence[np.ndarray] | None = None) -> np.ndarray:
        """All the frames (frames, y, x), or the mean of each of the `groups` of frames (groups, y, x)."""
        rng, count, size = np.random.default_rng([self.seed, 1]), len(self.courses), self.plate.part.shape
        groups = list(np.arange(count)[:, None]) if groups is None else groups
        weights = np.array([self.courses[group].mean(axis=0) for group in groups], np.float32)
        film = np.tensordot(weights, self.pictures, 1)
        if self.motion.any():
            for frame, group in zip(film, groups, strict=True):
                frame[:] = ndimage.shift(frame, self.motion * group.mean() / count, order=1, mode="nearest")
        grain, columns, rows = (rng.random(3) < [0.2, 0.5, 0.2]) * rng.uniform([0.4, 0.05, 0.05], [1, 0.5, 0.3])
        noise = ndimage.gaussian_filter(rng.standard_normal(film.shape, np.float32), (0, grain, grain))
        noise *= np.exp(rng.uniform(0, 0.25) * rng.standard_normal(size, np.float32))
        noise += columns * rng.standard_normal((len(film), 1, size[1]))
        noise += rows * rng.standard_normal((len(film), size[0], 1))
        film += noise * (self.noise / np.sqrt([len(group) for group in groups], dtype=np.float32))[:, None, None]
        if self.stretched:
            film -= film.min(axis=(1, 2), keepdims=True)
            film /= film.max(axis=(1, 2), keepdims=True)
        return self.video.of(rng, film, groups) if self.video else film


def _bench(
    rng: np.random.Generator, plate: RandomPlate, power: np.ndarray, rise: np.ndarray
) -> tuple[RandomPlate, list[Pair], np.ndarray]:
    """The plate less what clamps hide of it; all that is not the plate; and the picture before the heating."""
    size = plate.part.shape
    clamps = np.zeros(size, bool)
    if rng.random() < 0.2:  # at the rim of the part, or of the frame
        rim = np.argwhere(plate.part & ~ndimage.minimum_filter(plate.part, 13, mode="constant"))
        for place in rng.choice(rim, rng.integers(1, 5)):
            clamps |= patch(rng, size, place, between(rng, 5, 0.3 * min(size)))
    still, pairs = rng.normal(0, 0.3) * (plate.emissivity - 1), []
    still += (rng.random() < 0.3) * between(rng, 0.002, 0.1) * texture(rng, size, between(rng, 5, 20))
    in_shade = np.where(ndimage.binary_fill_holes(plate.part) & ~clamps, 0.2, 1)  # what is seen through a bolt hole
    for cover in filter(np.any, (~plate.part & ~clamps, clamps)):
        pairs += [(course, picture * cover * in_shade) for course, picture in _surroundings(rng, size, power, rise)]
        still += rng.normal(0, 0.4) * cover
    return plate._replace(part=plate.part & ~clamps, labels=plate.labels * ~clamps), pairs, still


def _filmed_from(rng: np.random.Generator, heating: str, power: np.ndarray) -> int:
    """The first frame that is filmed, counted from the start of the heating. Mostly there are cold frames before it."""
    if rng.random() < 0.72:
        return -int(between(rng, 1, 40))
    missed = int(between(rng, 1, 0.35 * len(power) + 1)) - 1
    return missed + (int(power.sum()) if heating == "pulse" and rng.random() < 0.8 else 0)


def _joined(pairs: list[Pair]) -> tuple[np.ndarray, np.ndarray]:
    courses, pictures = zip(*pairs, strict=True)
    return np.column_stack(courses), np.array(pictures, np.float32)


def random_scene(seed: int, size: Size = (96, 128), layers: int = 11, growth: float = 1.4) -> Scene:
    """The scene of that `seed`, on a frame of at least 24 pixels a side.

    More `layers`, and time steps with a `growth` nearer to 1, make it more exact.

    One in seven is ideal, as a finite-element program gives it: with no noise or clutter, but with its mesh showing.

    >>> from thermolib.simulation.scenes import random_scene
    >>> scene = random_scene(1, size=(32, 40))
    >>> scene.film().shape[1:], scene.plate.labels.shape
    ((32, 40), (32, 40))
    """
    rng = np.random.default_rng([seed, 0])
    build, heating = (str(rng.choice(list(chances), p=list(chances.values()))) for chances in (BUILDS, HEATINGS))
    is_ideal, build = build == "ideal", "plain" if build == "sandwich" and heating == "transmission" else build
    plate = random_plate(rng, size, layers, build)
    power = _power(rng, heating, frames := int(between(rng, 20 if heating == "flash" else 60, 2000)))
    length = between(rng, 0.5 if heating == "transmission" else 0.14, 4 if rng.random() < 0.7 else 15)
    frame_time = length * (1 if build in ("plain", "ideal") else 4 if build == "painted" else 2.5) / frames
    elapsed = frame_time * (np.arange(frames) + (0.5 if power[1:].any() else rng.uniform(0.4, 1)))
    light = np.ones(size) if is_ideal and rng.random() < 0.8 else _light(rng, size)
    courses, pictures = _heat(plate, light, heating, power, elapsed, growth, bend=0 if is_ideal else rng.random() ** 3)
    rise = courses @ pictures[:, plate.part].mean(axis=1)
    courses, rise = courses / np.median(rise), rise / np.median(rise)

    plate, pairs, still = (plate, [], np.zeros(size)) if is_ideal else _bench(rng, plate, power, rise)
    pairs += zip(courses.T, pictures * plate.part, strict=True)
    if heating != "transmission" and not is_ideal:
        pairs += _stray_light(rng, plate.emissivity, power)
    if heating != "transmission" and rng.random() < (0.8 if is_ideal else 0.15):
        pairs += _roughness(rng, size, rise)
    courses, pictures = _joined(pairs)
    if rng.random() < 0.02:  # the lamp did not fire
        courses, heating, plate = 0 * courses, "none", plate._replace(labels=0 * plate.labels, flaws=[])

    first = _filmed_from(rng, heating, power)
    cold = max(-first, 0)
    courses = np.pad(courses[max(first, 0) :], ((cold, 0), (0, 0)))
    blur, noise = (0, between(rng, 1e-6, 1e-3)) if is_ideal else (rng.uniform(0, 1.3), between(rng, 0.001, 0.09))
    pictures = ndimage.gaussian_filter(np.r_[pictures, [still]], (0, blur, blur), truncate=2.5, output=np.float32)
    pictures *= 1 + min(noise, between(rng, 3e-4, 0.005)) * rng.standard_normal(size, np.float32)
    pairs = list(zip([*courses.T, np.ones(len(courses))], pictures, strict=True))
    pairs += [] if is_ideal else _camera_faults(rng, size, len(courses), noise)
    motion = (rng.random() < 0.15 and not is_ideal) * rng.normal(0, 0.8, 2)
    stretched = not cold and rng.random() < 0.35
    (courses, pictures), video = _joined(pairs), None
    if rng.random() < (0.6 if stretched else 0.22):
        hottest = 1 if stretched else (courses @ np.quantile(pictures, 0.9, axis=(1, 2))).max()
        video = random_video(rng, size, len(courses), span=max(abs(hottest), 1))
    return Scene(seed, plate, build, heating, cold, frame_time, courses, pictures, noise, motion, stretched, video)
