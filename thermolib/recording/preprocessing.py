"""The one preparation of a recording: which frames count, how the part was heated, and how far it rose."""

from dataclasses import dataclass, field
from functools import cached_property

import numpy as np
from scipy import ndimage

from thermolib.errors import InputError
from thermolib.recording import Recording
from thermolib.recording.bands import Bands, band_groups
from thermolib.recording.excitation import FEWEST_FRAMES, Excitation, find_excitation, trends
from thermolib.recording.flash import extrapolate_flash, flash_time
from thermolib.recording.groups import average_groups, group_means, growing_groups
from thermolib.recording.health import FrameHealth, check_frames, find_dead_pixels, repair

SAMPLES = 128


@dataclass(frozen=True)
class Cooling:
    """`rise` (time, y, x) float32 above the baseline, at `times` (time,) since the heating ended.

    Times are in the unit of `Recording.clock`. Sample i is the mean of the frames `groups[i]`.
    Without `has_baseline`, the zero of `rise` is arbitrary.
    """

    rise: np.ndarray
    times: np.ndarray
    has_baseline: bool = True
    heating: Excitation = Excitation("flash")
    groups: list[np.ndarray] = field(default_factory=list)
    dead: np.ndarray | None = None
    health: FrameHealth | None = None

    @property
    def curves(self) -> np.ndarray:
        """A view (pixels, time)."""
        return self.rise.reshape(len(self.rise), -1).T

    def as_images(self, per_pixel: np.ndarray) -> np.ndarray:
        """(pixels, k) -> (k, y, x) float32."""
        return np.ascontiguousarray(per_pixel.T, np.float32).reshape(-1, *self.rise.shape[1:])


def _first_picture(frames: np.ndarray, usable: np.ndarray) -> int:
    """The first of the `usable` stretched `frames` that shows the warm part. Those before it are stretched noise."""
    stride = 1 + max(frames.shape[1:]) // 48
    probe = np.nan_to_num(frames[:, ::stride, ::stride][usable].reshape(len(usable), -1))
    probe, typical = probe - probe.mean(axis=1, keepdims=True), np.median(probe, axis=0)
    likeness = probe @ typical / (np.linalg.norm(probe, axis=1) + 1e-30)
    return int(usable[min(int(np.argmax(likeness > 0.5 * np.median(likeness))), len(usable) - FEWEST_FRAMES)])


class History:
    """A `recording` whose `health` has been checked. `heating_end` is the first cooling frame, if that is known."""

    def __init__(self, recording: Recording, heating_end: int | None = None) -> None:
        count = len(recording.frames)
        if count < FEWEST_FRAMES:
            raise InputError(f"The recording needs at least {FEWEST_FRAMES} frames and has {count}.")
        if heating_end is not None and not 0 <= heating_end <= count - FEWEST_FRAMES:
            raise InputError(f"--heating-end must leave at least {FEWEST_FRAMES} frames of cooling, and be 0 or more.")
        self.recording, self.heating_end, self.health = recording, heating_end, check_frames(recording)
        self.usable = np.flatnonzero(~(self.health.bad | self.health.frozen | self.health.clipped))
        if len(self.usable) < FEWEST_FRAMES:
            raise InputError(f"Only {len(self.usable)} distinct frames are usable and {FEWEST_FRAMES} are needed.")

    def _usable_from(self, first: int) -> np.ndarray:
        frames = self.usable[self.usable >= first]
        if len(frames) < FEWEST_FRAMES:
            raise InputError(
                f"Only {len(frames)} distinct frames follow the heating and {FEWEST_FRAMES} are needed: "
                "film for longer, or set --heating-end."
            )
        return frames

    def _cold(self, test: Excitation) -> np.ndarray:
        return np.flatnonzero(~self.health.bad[: test.cold])

    def _baseline(self, test: Excitation) -> np.ndarray | float:
        return average_groups(self.recording.frames, [self._cold(test)], 0.0)[0] if test.cold else 0.0

    def averaged(self, groups: list[np.ndarray], baseline: np.ndarray | float) -> tuple[np.ndarray, np.ndarray]:
        """The mean of each group above `baseline` (groups, y, x), and the dead pixels (y, x) that were filled in."""
        pictures = average_groups(self.recording.frames, groups, baseline)
        dead = find_dead_pixels(pictures) | self.health.telemetry
        repair(pictures, dead)
        return pictures, dead

    @cached_property
    def excitation(self) -> Excitation:
        """The kind of test, and when its heating began and ended."""
        if self.health.stretched:
            return Excitation("none", 0, self.heating_end or _first_picture(self.recording.frames, self.usable))
        return find_excitation(self.recording.clock, self.health.curve, self.heating_end, self.health.bad)

    @cached_property
    def frames(self) -> np.ndarray:
        """The usable ones from the start of the heating."""
        return self._usable_from(self.excitation.cold)

    @cached_property
    def _in_bands(self) -> tuple[np.ndarray, np.ndarray]:
        groups = band_groups(self.frames, self.recording.clock, self.excitation)
        return self.averaged(groups, self._baseline(self.excitation))

    @property
    def bands(self) -> Bands:
        """The whole test in twelve pictures."""
        return Bands(self.excitation.sign * self._in_bands[0], self.excitation.cold > 0, self.excitation.kind)

    @property
    def dead(self) -> np.ndarray:
        """(y, x) bool: the pixels that were filled in."""
        return self._in_bands[1]

    @property
    def blind(self) -> np.ndarray:
        """(y, x) bool: where the camera shows nothing. A lone dead pixel is covered by its neighbours."""
        return ndimage.binary_opening(self.dead, np.ones((3, 3))) | self.health.telemetry

    def rise(self, groups: list[np.ndarray]) -> np.ndarray:
        """(groups, y, x): the mean of each group of frames above the cold ones, positive also after a cold pulse."""
        pictures = self.excitation.sign * average_groups(self.recording.frames, groups, self._baseline(self.excitation))
        repair(pictures, self.dead | ~np.isfinite(pictures).all(axis=0))
        return pictures

    def after_the_peak(self, samples: int = SAMPLES) -> Cooling:
        """The frames from the hottest one on, in at most so many `samples`, and timed from the end of the heating."""
        clock, curve = self.recording.clock, self.health.curve
        pulse = find_excitation(clock, curve, self.heating_end, self.health.bad, as_pulse=True)
        kept = self._usable_from(pulse.end)
        step = clock[kept[1]] - clock[kept[0]]
        origin, has_baseline = clock[pulse.end] - step, pulse.cold > 0
        baseline = self._baseline(pulse) if has_baseline else curve[kept].min()
        if pulse.traits.is_instant:
            early = kept[1:7]  # the hottest frame may still be lit by the lamp
            early_rise = curve[early] - curve[self._cold(pulse)].mean()
            origin = flash_time(clock[early], early_rise, clock[pulse.cold - 1], clock[pulse.end] - step / 4)
        elif pulse.traits.cools and not has_baseline and (found := extrapolate_flash(clock[kept], curve[kept])):
            (origin, baseline), has_baseline = found, True
        groups = growing_groups(kept, samples)
        rise, dead = self.averaged(groups, baseline)
        return Cooling(rise, group_means(clock, groups) - origin, has_baseline, pulse, groups, dead, self.health)

    @cached_property
    def cooling(self) -> Cooling:
        """What a report gives paper A's methods: the cooling after a flash or pulse, and all of any other test."""
        test, clock = self.excitation, self.recording.clock
        if test.traits.cools and test.sign > 0:
            return self.after_the_peak()
        frames = self.frames if test.traits.is_recognised else self.frames[self.frames >= test.end]
        groups = np.array_split(frames, min(SAMPLES, len(frames)))
        times = group_means(clock, groups) - 2 * clock[frames[0]] + clock[frames[1]]
        return Cooling(self.rise(groups), times, test.cold > 0, test, groups, self.dead, self.health)

    @cached_property
    def lock_in(self) -> tuple[np.ndarray, np.ndarray]:
        """Each pixel's amplitude at the lamp's frequency, and its phase in degrees from the frame's: both (y, x).

        The sine is fitted together with the slow warming of the part.
        """
        clock = self.recording.clock[self.frames]
        angle = 2 * np.pi * clock / self.excitation.period
        cosine, sine = np.linalg.pinv(np.column_stack([np.cos(angle), np.sin(angle), trends(clock)]))[:2]
        wave = np.zeros((1, *self.dead.shape), complex)
        for frame, weight in zip(self.frames, cosine - 1j * sine, strict=True):
            wave += weight * self.recording.frames[frame]
        repair(wave, self.dead | ~np.isfinite(wave[0]))
        return np.abs(wave[0]), np.angle(wave[0] * wave.mean().conj(), deg=True)


def prepare(recording: Recording | np.ndarray, samples: int = SAMPLES, heating_end: int | None = None) -> Cooling:
    """Keeps the cooling, removes the baseline, averages down to `samples` frames and repairs dead pixels.

    Blank, torn and frozen frames are skipped, and so are saturated ones unless they are most of the recording.

    Args:
        recording: It may be a bare array (time, y, x) of camera values, whose times are then counted in frames.
        samples: The most frames to keep. Late frames, which change slowly, are averaged in larger groups.
        heating_end: The index of the first cooling frame. It is found from the data if None.

    Returns:
        The `rise` (time, y, x) and its `times`, which is what paper A's methods work on.

    >>> import numpy as np
    >>> from thermolib import prepare
    >>> flash = np.r_[np.zeros(5), 10 / np.sqrt(np.arange(1, 301))]
    >>> frames = 295 + flash[:, None, None] + np.random.default_rng(0).normal(0, 0.02, (305, 12, 16))
    >>> cooling = prepare(frames)
    >>> cooling.rise.shape, cooling.heating.kind
    ((128, 12, 16), 'flash')
    """
    if not isinstance(recording, Recording):
        recording = Recording(recording)
    return History(recording, heating_end).after_the_peak(samples)


def as_cooling(data: Cooling | Recording | np.ndarray) -> Cooling:
    """`data` itself if it has been prepared already, and otherwise `prepare(data)`."""
    return data if isinstance(data, Cooling) else prepare(data)
