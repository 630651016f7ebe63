"""From a recording of a part that is heated inside to the evenly spaced rise that reconstruction needs."""

from collections.abc import Iterator

import numpy as np

from thermolib.errors import InputError
from thermolib.progress import progress
from thermolib.recording.excitation import find_excitation
from thermolib.recording.health import stand_ins
from thermolib.recording.preprocessing import History
from thermolib.spread import robust_deviation

RUN = 32  # frames that are worked on at once


class Rise:
    """The temperature above the first usable frame, at even intervals of `step` seconds.

    It is as large as the recording, and so is worked out a few frames at a time. `dead` (y, x) marks the pixels that
    are filled in, and `saturated` (time, y, x) the samples at the camera's limit.
    """

    def __init__(self, frames: np.ndarray, clock: np.ndarray, good: np.ndarray, step: float, dead: np.ndarray) -> None:
        self._recorded, self._good, self.step, self.dead = frames, good, step, dead
        self._holes, self._stand_ins = np.nonzero(dead), stand_ins(dead)
        wanted = np.arange(clock[0], clock[-1] + step / 2, step)
        self._places = np.interp(wanted, clock[good], np.arange(len(good)))
        self.shape = (len(wanted), *dead.shape)
        self._baseline = self._repaired(good[0])
        self.saturated = self._at_the_limit()

    def _repaired(self, number: int) -> np.ndarray:
        frame = self._recorded[number]
        if self.dead.any():
            frame = frame.copy()
            frame[self._holes] = frame[self._stand_ins]
        return frame

    def _sources(self, moment: int) -> tuple[np.ndarray, float]:
        """The recorded frame at that `moment`, or the two on either side; and how far on from the first it lies."""
        before, share = int(self._places[moment] + 0.01), self._places[moment] % 1
        return self._good[before : before + 1 + (0.01 < share < 0.99)], share

    def _at_the_limit(self) -> np.ndarray:
        tops = {number: self._repaired(number).max() for number in self._good}
        limit, saturated = max(tops.values()), np.zeros(self.shape, bool)  # it takes no room until it is written to
        for moment, marks in enumerate(saturated):
            for number in self._sources(moment)[0]:
                if tops[number] == limit:
                    marks |= self._repaired(number) == limit
        is_only_the_warmest = np.count_nonzero(saturated) <= 4
        return np.zeros(self.shape, bool) if is_only_the_warmest else saturated

    def frames(self, moments: slice = slice(None), stride: int = 1) -> np.ndarray:
        """(time, y, x) at those `moments`, and at every `stride`-th row and column."""
        numbers, baseline = range(self.shape[0])[moments], self._baseline[::stride, ::stride]
        rise = np.empty((len(numbers), *baseline.shape), np.float32)
        for frame, (sources, share) in zip(rise, map(self._sources, numbers), strict=True):
            before, *after = (self._repaired(number)[::stride, ::stride] for number in sources)
            np.subtract(before, baseline, out=frame)
            if after:
                frame += share * (after[0] - before)
        return rise

    def runs(self) -> Iterator[tuple[slice, np.ndarray]]:
        """All the `frames`, a few at a time, each run with its moments."""
        for first in progress(range(0, self.shape[0], RUN), "going through the frames"):
            yield (moments := slice(first, first + RUN)), self.frames(moments)


def is_surface_heated(history: History, rise: Rise, noise: float) -> bool:
    """Does much of the frame follow a lamp, as it goes off or as it comes on? `noise` is that of one frame.

    As long again after the peak, a lamp's mean rise is down to 41%, and a buried source's is still near 90%. A crack
    that is open to the surface cools fast too, but covers little of the frame. And under a lamp the typical pixel
    warms at once, in step with the warmest, whereas heat from inside shows above its source first, and gradually.
    """
    curve, good = history.health.curve, np.flatnonzero(~history.health.bad)
    pulse = find_excitation(good, curve[good], as_pulse=True)
    if pulse.traits.cools and np.ptp(curve) > 20 * noise:  # a drift of the camera is smaller
        frames = history.recording.frames
        later = min(2 * pulse.end - pulse.cold + 3, len(good) - 1) if pulse.cold else len(good) // 2
        peak, left = frames[good[[pulse.end, later]]] - frames[good[0 if pulse.cold else -1]]
        cooled = (left < 0.75 * peak) & (peak > 0.2 * np.nanpercentile(peak, 95))
        if np.nanmean(left) < 0.75 * np.nanmean(peak) and cooled.mean() > 0.25:
            return True

    stride, clock = 1 + max(rise.shape[1:]) // 64, np.arange(rise.shape[0], dtype=float)
    pixels = rise.frames(stride=stride).reshape(len(clock), -1)
    tenths = np.array_split(pixels.mean(axis=0).argsort(), min(10, pixels.shape[1]))
    typical, warmest = (pixels[:, tenths[number]].mean(axis=1) for number in (len(tenths) // 2, -1))
    if typical.max() <= max(20 * noise, 0.3 * warmest.max()):
        return False
    early = np.argmax(warmest > 0.2 * warmest.max())
    is_in_step = typical[early] / typical.max() > 0.7 * warmest[early] / warmest.max()
    first, second = np.diff(np.interp([0.05, 0.25, 0.45], np.maximum.accumulate(typical) / typical.max(), clock))
    return bool(is_in_step and (first < 0.7 * second or find_excitation(clock, typical).traits.is_periodic))


def even_rise(history: History) -> Rise:
    """The usable frames less the first, with those between them interpolated. A surface-heated part is refused.

    >>> import numpy as np
    >>> from thermolib import Recording
    >>> from thermolib.recording.internal_heating import even_rise
    >>> from thermolib.recording.preprocessing import History
    >>> spot = np.exp(-np.sum((np.indices((16, 20)) - 8) ** 2, axis=0) / 20)
    >>> frames = 295 + np.linspace(0, 2, 50)[:, None, None] * (0.1 + spot)
    >>> rise = even_rise(History(Recording(frames, np.arange(50) / 5)))
    >>> rise.shape, round(rise.step, 3), round(float(rise.frames().max()), 1)
    ((50, 16, 20), 0.2, 2.2)
    """
    frames, clock, health = history.recording.frames, history.recording.times, history.health
    good = np.flatnonzero(~(health.bad | health.frozen))
    if clock is None:
        raise InputError("Reconstruction needs a frame rate, and the file has none: give --fps.")
    _, dead = history.averaged(np.array_split(good, min(64, len(good))), 0.0)
    noise = robust_deviation((frames[good[-1]] - frames[good[-2]])[~dead]) / np.sqrt(2)

    step = float((clock[-1] - clock[0]) / (len(clock) - 1 + health.dropped))
    rise = Rise(frames, clock, good, step, dead)
    if is_surface_heated(history, rise, noise):
        if health.curve[-1] < health.curve[0] - np.ptp(health.curve) / 2:
            raise InputError(
                "The part only grows colder: the likeliest cause is a source that cools, or a flash before the "
                "filming began, which thermolib inspect takes."
            )
        raise InputError(
            "This part was heated at its surface, by a flash or a lamp, and no heat released inside it explains that: "
            "use thermolib inspect instead."
        )
    return rise
