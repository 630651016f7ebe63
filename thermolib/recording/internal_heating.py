"""From a recording of a part that is heated inside to the evenly spaced rise that reconstruction needs."""

from typing import NamedTuple

import numpy as np
from scipy import stats

from thermolib.errors import InputError
from thermolib.recording import Recording
from thermolib.recording.excitation import find_excitation
from thermolib.recording.health import FrameHealth, check_frames, find_dead_pixels, repair
from thermolib.recording.heating import find_heating
from thermolib.recording.preprocessing import FEWEST_FRAMES, average_groups


class Rise(NamedTuple):
    """The temperature above the baseline at even intervals, and what was wrong with the recording."""

    frames: np.ndarray  # (time, y, x), which is zero in frame 0
    step: float  # between frames, in seconds
    health: FrameHealth
    dead: np.ndarray  # (y, x) bool, the pixels that were filled in


def is_surface_heated(frames: np.ndarray, health: FrameHealth) -> bool:
    """A lamp warms much of the frame, which cools fast the moment it stops. Heat from inside peaks gently.

    As long again after the peak, a lamp's mean rise is down to 41%, and a buried source's is still near 90%.
    A crack that is open to the surface cools fast too, but covers little of the frame.
    """
    good = np.flatnonzero(~health.bad)
    heating = find_heating(health.curve[good])
    if heating.kind == "none":
        return False
    later = min(2 * heating.end - heating.cold + 3, len(good) - 1) if heating.cold else len(good) // 2
    peak, left = frames[good[[heating.end, later]]] - frames[good[0 if heating.cold else -1]]
    cooled = (left < 0.75 * peak) & (peak > 0.2 * np.nanpercentile(peak, 95))
    return bool(np.nanmean(left) < 0.75 * np.nanmean(peak) and cooled.mean() > 0.25)


def is_lamp_on(rise: np.ndarray, noise: float) -> bool:
    """Does the typical pixel warm in step with the warmest ones, and at once? `noise` is that of one frame.

    Heat from inside shows above its source first, and sets in gradually. A camera's drift is slow and steady.
    """
    stride = 1 + max(rise.shape[1:]) // 64
    pixels = rise[:, ::stride, ::stride].reshape(len(rise), -1)
    tenths = np.array_split(pixels.mean(axis=0).argsort(), min(10, pixels.shape[1]))
    typical, warmest = (pixels[:, tenths[number]].mean(axis=1) for number in (len(tenths) // 2, -1))
    if typical.max() <= max(20 * noise, 0.3 * warmest.max()):
        return False
    early = np.argmax(warmest > 0.2 * warmest.max())
    is_in_step = typical[early] / typical.max() > 0.7 * warmest[early] / warmest.max()
    test = find_excitation(np.arange(len(rise), dtype=float), typical)
    first, second = np.diff(
        np.interp([0.05, 0.25, 0.45], np.maximum.accumulate(typical) / typical.max(), range(len(rise)))
    )
    return bool(is_in_step and (test.kind == "lock-in" or first < 0.7 * second))


def temperature_rise(recording: Recording) -> Rise:
    """Subtracts the first frame, fills in lost and bad frames, and repairs dead pixels. `recording` needs times.

    >>> spot = np.exp(-np.sum((np.indices((16, 20)) - 8) ** 2, axis=0) / 20)
    >>> frames = 295 + np.linspace(0, 2, 50)[:, None, None] * (0.1 + spot)
    >>> rise = temperature_rise(Recording(frames, np.arange(50) / 5))
    >>> rise.frames.shape, round(rise.step, 3), round(float(rise.frames.max()), 1)
    ((50, 16, 20), 0.2, 2.2)
    """
    frames = recording.frames
    if recording.times is None:
        raise InputError("Reconstruction needs a frame rate, and the file has none: give --fps.")
    if len(frames) < FEWEST_FRAMES:
        raise InputError(f"The recording needs at least {FEWEST_FRAMES} frames and has {len(frames)}.")
    health = check_frames(recording)
    good = np.flatnonzero(~(health.bad | health.frozen))
    dead = find_dead_pixels(average_groups(frames, np.array_split(good, min(64, len(good))), 0.0))
    dead |= health.telemetry[:, None]
    baseline = frames[good[0]]
    noise = stats.median_abs_deviation((frames[good[-1]] - frames[good[-2]])[~dead], scale="normal") / np.sqrt(2)

    clock = recording.times
    step = float((clock[-1] - clock[0]) / (len(clock) - 1 + health.dropped))
    wanted = np.arange(clock[0], clock[-1] + step / 2, step)
    places = np.interp(wanted, clock[good], np.arange(len(good)))
    rise = np.empty((len(wanted), *baseline.shape), np.float32)
    with np.errstate(invalid="ignore"):
        for frame, place in zip(rise, places, strict=True):
            before, share = int(place + 0.01), place % 1
            np.subtract(frames[good[before]], baseline, out=frame)
            if 0.01 < share < 0.99:
                frame += share * (frames[good[before + 1]] - frames[good[before]])
    repair(rise, dead)
    moves = np.ptp(health.curve) > 20 * noise  # a drift of the camera does not
    if (moves and is_surface_heated(frames, health)) or is_lamp_on(rise, noise):
        if health.curve[-1] < health.curve[0] - np.ptp(health.curve) / 2:
            raise InputError(
                "The part only grows colder: the likeliest cause is a source that cools, or a flash before the "
                "filming began, which thermolib inspect takes."
            )
        raise InputError(
            "This part was heated at its surface, by a flash or a lamp, and no heat released inside it explains that: "
            "use thermolib inspect instead."
        )
    return Rise(rise, step, health, dead)
