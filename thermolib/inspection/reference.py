"""Takes out of a recording what a sound part of the same design shows too: stringers, fasteners and ply drops."""

from dataclasses import replace
from functools import cached_property

import numpy as np

from thermolib.errors import InputError
from thermolib.inspection.features import contrast, smoothed
from thermolib.inspection.registration import register
from thermolib.recording.bands import Bands, band_groups
from thermolib.recording.preprocessing import Cooling, History
from thermolib.recording.stack import size_text

SETTLED = 8  # frames after which a curve no longer depends on just when the lamp fired
LARGEST_DIFFERENCE = 0.05  # between the two parts' curves, once their lamps are made equal
CLEAR = 0.04  # the contrast of a feature that both parts must show
SMALLEST_FEATURE = 30  # pixels


def _mismatch(cause: str) -> InputError:
    return InputError(f"The --reference does not match the part, since {cause}.")


def _landmarks(rise: np.ndarray, sound: np.ndarray) -> np.ndarray:
    """(4, y, x), from twelve bands: the early, middle and late contrast, and the gain."""
    gain, relative = contrast(rise, sound)
    thirds = (relative - relative[:2].mean(axis=0)).reshape(3, -1, *gain.shape).mean(axis=1)
    return np.r_[thirds * gain.clip(0, 1) ** 2, gain[None]]


def check_alike(part: History, twin: History) -> None:
    """Refuses a `twin` that was not filmed and heated as the `part` was."""
    ours, theirs = (one.recording.window.frame_shape for one in (part, twin))
    if ours != theirs:
        raise _mismatch(f"its frames are {size_text(theirs)} and not {size_text(ours)}: film both in the same way")
    if np.array_equal(part.recording.frames[-1], twin.recording.frames[-1], equal_nan=True):
        raise InputError("The --reference is the very recording that is inspected, and would hide every flaw in it.")
    if not (part.excitation.cold and twin.excitation.cold):
        which = "the reference" if part.excitation.cold else "the part"
        raise InputError(
            f"With a --reference both recordings must show the start of the heating, and {which} does not."
        )
    if part.excitation.name != twin.excitation.name:
        raise _mismatch(f"its test is {twin.excitation.name}, and the part's is {part.excitation.name}")


class Compared(History):
    """The history of a `part`, with each pixel's rise divided by its `twin`'s at the same place and time.

    The twin's rise is taken over that of its `sound` pixels (y, x), so the whole part looks like that one zone. Only
    as much of the test is used as both recordings show. The twin's gain is left in, since its lamp is not the part's.
    So a fastener still shows, but as a dark mark, which the detector passes over.
    """

    def __init__(self, part: History, twin: History, sound: np.ndarray) -> None:
        vars(self).update(vars(part))
        self.alone, self._twin, self._sound = part, twin, sound
        is_timed = part.recording.times is not None and twin.recording.times is not None
        clocks = [one.recording.clock if is_timed else np.arange(len(one.recording.frames)) for one in (part, twin)]
        ours, theirs = clocks[0] - clocks[0][part.excitation.cold], clocks[1] - clocks[1][twin.excitation.cold]
        if theirs[-1] < ours[-1] / 2:
            raise _mismatch("it was filmed for under half as long: film it again, or shorten both with --frames")
        self._twin_frames = twin.frames[
            np.rint(np.interp(ours, theirs[twin.frames], range(len(twin.frames)))).astype(int)
        ]
        self.frames = part.frames[ours[part.frames] <= 1.02 * theirs[-1]]
        self._groups = band_groups(self.frames, part.recording.clock, part.excitation)

        own, other = part.rise(self._groups), self._twin_rise(self._groups)
        landmarks, size = (_landmarks(own, sound), _landmarks(other, sound)), np.sqrt(sound.size)
        self.pose = register(*(one - smoothed(one, size / 25) for one in landmarks))  # the lamps differ smoothly
        self._check_features(landmarks[0], self.pose.applied(landmarks[1]))
        self._check_curves(own, self.pose.applied(other))

    def _twin_rise(self, groups: list[np.ndarray]) -> np.ndarray:
        return self._twin.rise([self._twin_frames[group] for group in groups])

    def _check_curves(self, own: np.ndarray, other: np.ndarray) -> None:
        sound = self.pose.applied(1.0 * self._sound[None])[0] > 0.5
        settled = [group.mean() >= min(self.frames[0] + SETTLED, self.frames.mean()) for group in self._groups]
        ours, theirs = (np.median(rise[settled][:, sound], axis=1) for rise in (own, other))
        level = np.hypot(ours, 0.2 * np.abs(ours).max())
        ours, theirs = ours / level, theirs / level
        difference = np.abs(ours - theirs * (ours @ theirs) / (theirs @ theirs)).max()
        if not difference < LARGEST_DIFFERENCE:
            raise _mismatch(
                f"its sound material warms and cools differently, by up to {difference:.0%}: check its material, its "
                "thickness, its frame rate and the length of its heating"
            )

    def _check_features(self, own: np.ndarray, other: np.ndarray) -> None:
        own, other = smoothed(own[:3], 2), smoothed(other[:3], 2)
        size = np.abs(other).max(axis=0)
        features = self.pose.covers(size.shape) & (size > CLEAR)
        lacking = features & (np.abs(own - other).max(axis=0) > size / 2)
        if lacking.sum() > max(features.sum() / 2, SMALLEST_FEATURE):
            raise _mismatch(
                "it shows features that the part lacks: check that it is sound, of the same design, and filmed the "
                "same way up"
            )

    def design(self, groups: list[np.ndarray]) -> np.ndarray:
        """(groups, y, x): the twin's curve under each pixel over that of its sound zone, whatever its lamp."""
        gain, relative = contrast(self._twin_rise(groups), self._sound)
        heated = np.clip(4 * gain - 0.5, 0, 1)  # beside the part there is only noise to divide by
        return self.pose.applied(1 + heated * relative).clip(min=0.1).astype(np.float32)

    def rise(self, groups: list[np.ndarray]) -> np.ndarray:
        return self.alone.rise(groups) / self.design(groups)

    @cached_property
    def bands(self) -> Bands:
        return Bands(self.rise(self._groups), True, self.excitation.kind)

    @cached_property
    def cooling(self) -> Cooling:
        return replace(self.alone.cooling, rise=self.rise(self.alone.cooling.groups))

    @property
    def blind(self) -> np.ndarray:
        """Where either camera shows nothing."""
        theirs = self.pose.applied(1.0 * self._twin.blind[None])[0] > 0
        return self.alone.blind | theirs | ~self.pose.covers(theirs.shape)
