"""A recording once its health and its heating are known: which frames count, and the rise in any group of them."""

from functools import cached_property

import numpy as np
from scipy import ndimage

from thermolib.errors import InputError
from thermolib.inspection.bands import Bands, band_groups
from thermolib.recording import Recording
from thermolib.recording.excitation import Excitation, find_excitation, trends
from thermolib.recording.health import check_frames, find_dead_pixels, repair
from thermolib.recording.heating import Heating
from thermolib.recording.preprocessing import FEWEST_FRAMES, Cooling, average_groups, prepare

FEWEST_PIXELS = 12


def _first_picture(frames: np.ndarray, usable: np.ndarray) -> int:
    """The first of the `usable` stretched `frames` that shows the warm part. Those before it are stretched noise."""
    stride = 1 + max(frames.shape[1:]) // 48
    probe = np.nan_to_num(frames[:, ::stride, ::stride][usable].reshape(len(usable), -1))
    probe, typical = probe - probe.mean(axis=1, keepdims=True), np.median(probe, axis=0)
    likeness = probe @ typical / (np.linalg.norm(probe, axis=1) + 1e-30)
    return int(usable[min(int(np.argmax(likeness > 0.5 * np.median(likeness))), len(usable) - FEWEST_FRAMES)])


class History:
    """`frames` are the usable ones from the start of the heating. `heating_end` is a frame's index, if it is known."""

    def __init__(self, recording: Recording, heating_end: int | None = None) -> None:
        count, *sides = recording.frames.shape
        if min(sides) < FEWEST_PIXELS:
            raise InputError(
                f"The frames must be at least {FEWEST_PIXELS} pixels a side: "
                "use less --bin or --crop, or check --time-axis."
            )
        if count < FEWEST_FRAMES:
            raise InputError(f"The recording needs at least {FEWEST_FRAMES} frames and has {count}.")
        if heating_end is not None and heating_end > count - FEWEST_FRAMES:
            raise InputError(f"--heating-end must leave at least {FEWEST_FRAMES} frames of cooling.")
        self.recording, self.heating_end, self.health = recording, heating_end, check_frames(recording)
        health = self.health
        clipped = health.saturated & (health.saturated.mean() < 0.5)  # or else a hot spot would cost most frames
        usable = np.flatnonzero(~(health.bad | health.frozen | clipped))
        if len(usable) < FEWEST_FRAMES:
            raise InputError(f"Only {len(usable)} distinct frames are usable and {FEWEST_FRAMES} are needed.")
        if health.stretched:
            self.excitation = Excitation("none", 0, heating_end or _first_picture(recording.frames, usable))
        else:
            self.excitation = find_excitation(recording.clock, health.curve, heating_end, skip=health.bad)
        self.frames = usable[usable >= self.excitation.cold]
        if len(self.frames) < FEWEST_FRAMES:
            raise InputError(f"Only {len(self.frames)} distinct frames follow the heating: film for longer.")
        cold = np.flatnonzero(~health.bad[: self.excitation.cold])
        self.baseline = average_groups(recording.frames, [cold], 0.0)[0] if len(cold) else 0.0

        pictures = self._unrepaired(band_groups(self.frames, recording.clock, self.excitation))
        self.dead = find_dead_pixels(pictures) | health.telemetry[:, None]
        repair(pictures, self.dead)
        self.bands = Bands(pictures, len(cold) > 0, self.excitation.kind)

    @property
    def blind(self) -> np.ndarray:
        """(y, x) bool: where the camera shows nothing. A lone dead pixel is covered by its neighbours."""
        return ndimage.binary_opening(self.dead, np.ones((3, 3))) | self.health.telemetry[:, None]

    def _unrepaired(self, groups: list[np.ndarray]) -> np.ndarray:
        return self.excitation.sign * average_groups(self.recording.frames, groups, self.baseline)

    def rise(self, groups: list[np.ndarray]) -> np.ndarray:
        """(groups, y, x): the mean of each group of frames above the cold ones, positive also after a cold pulse."""
        pictures = self._unrepaired(groups)
        repair(pictures, self.dead | ~np.isfinite(pictures).all(axis=0))
        return pictures

    @cached_property
    def cooling(self) -> Cooling:
        """What paper A's methods are given: the cooling after a flash or pulse, and all of any other test."""
        test = self.excitation
        if test.kind in ("flash", "pulse", "missed") and test.sign > 0:
            return prepare(self.recording, heating_end=self.heating_end)
        frames = self.frames[self.frames >= test.end] if test.kind == "none" else self.frames
        groups, clock = np.array_split(frames, min(128, len(frames))), self.recording.clock
        times = np.array([clock[group].mean() for group in groups]) - 2 * clock[frames[0]] + clock[frames[1]]
        heating = Heating("none" if test.kind == "none" else "pulse", test.cold, int(frames[0]))
        return Cooling(self.rise(groups), times, self.bands.has_zero, heating, groups, self.dead, self.health)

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
