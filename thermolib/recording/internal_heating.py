"""From a recording of a part that is heated inside to the evenly spaced rise that reconstruction needs."""

from typing import NamedTuple

import numpy as np
from scipy import stats

from thermolib.errors import InputError
from thermolib.progress import progress
from thermolib.recording.excitation import find_excitation
from thermolib.recording.health import repair
from thermolib.recording.preprocessing import History


class Rise(NamedTuple):
    """The temperature above the baseline at even intervals."""

    frames: np.ndarray  # (time, y, x), which is zero in frame 0
    step: float  # between frames, in seconds
    dead: np.ndarray  # (y, x) bool, the pixels that were filled in
    saturated: np.ndarray  # (time, y, x) bool, the samples at the camera's limit


def is_surface_heated(history: History, rise: np.ndarray, noise: float) -> bool:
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

    stride, clock = 1 + max(rise.shape[1:]) // 64, np.arange(len(rise), dtype=float)
    pixels = rise[:, ::stride, ::stride].reshape(len(rise), -1)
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
    >>> rise.frames.shape, round(rise.step, 3), round(float(rise.frames.max()), 1)
    ((50, 16, 20), 0.2, 2.2)
    """
    frames, clock, health = history.recording.frames, history.recording.times, history.health
    good = np.flatnonzero(~(health.bad | health.frozen))
    if clock is None:
        raise InputError("Reconstruction needs a frame rate, and the file has none: give --fps.")
    _, dead = history.averaged(np.array_split(good, min(64, len(good))), 0.0)
    noise = stats.median_abs_deviation((frames[good[-1]] - frames[good[-2]])[~dead], scale="normal") / np.sqrt(2)

    step = float((clock[-1] - clock[0]) / (len(clock) - 1 + health.dropped))
    wanted = np.arange(clock[0], clock[-1] + step / 2, step)
    places = np.interp(wanted, clock[good], np.arange(len(good)))
    rise, saturated = (np.zeros((len(wanted), *dead.shape), kind) for kind in (np.float32, bool))
    limit = max(np.max(frames[number], where=~dead, initial=-np.inf) for number in good)
    with np.errstate(invalid="ignore"):
        for frame, is_saturated, place in zip(rise, saturated, progress(places, "preparing"), strict=True):
            before, share = int(place + 0.01), place % 1
            np.subtract(frames[good[before]], frames[good[0]], out=frame)
            is_saturated[frames[good[before]] == limit] = True  # memory that is never written to takes no room
            if 0.01 < share < 0.99:
                frame += share * (frames[good[before + 1]] - frames[good[before]])
                is_saturated[frames[good[before + 1]] == limit] = True
    repair(rise, dead)
    repair(saturated, dead)
    if np.count_nonzero(saturated) <= 4:  # so few are just the warmest
        saturated = np.zeros(rise.shape, bool)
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
    return Rise(rise, step, dead, saturated)
