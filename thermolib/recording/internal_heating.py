"""From a recording of a part that is heated inside to the evenly spaced rise that reconstruction needs."""

from typing import NamedTuple

import numpy as np
from scipy import ndimage, stats

from thermolib.errors import InputError
from thermolib.recording import Recording
from thermolib.recording.health import FrameHealth, check_frames, find_dead_pixels, repair
from thermolib.recording.heating import find_heating
from thermolib.recording.preprocessing import FEWEST_FRAMES, average_groups


class Rise(NamedTuple):
    """The temperature above the baseline at even intervals, and what was wrong with the recording."""

    frames: np.ndarray  # (time, y, x), with frame 0 at the start of heating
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


def _has_cooled(rise: np.ndarray, noise: float) -> bool:
    """Is a good part of the rise negative, beyond what one frame's `noise` explains?"""
    mean = ndimage.uniform_filter(rise[:: 1 + len(rise) // 64].mean(axis=0), 5)
    return bool(np.mean(mean < -noise) > 0.1 and -mean.clip(max=0).sum() > 0.25 * mean.clip(min=0).sum())


def temperature_rise(recording: Recording, start: int = 0) -> Rise:
    """Subtracts the frames up to `start`, fills in lost and bad frames, and repairs dead pixels.

    `recording` needs times, and `start` is the index of the frame at which the heating began.

    >>> spot = np.exp(-np.sum((np.indices((16, 20)) - 8) ** 2, axis=0) / 20)
    >>> frames = 295 + np.linspace(0, 2, 50)[:, None, None] * (0.1 + spot)
    >>> rise = temperature_rise(Recording(frames, np.arange(50) / 5))
    >>> rise.frames.shape, round(rise.step, 3), round(float(rise.frames.max()), 1)
    ((50, 16, 20), 0.2, 2.2)
    """
    frames = recording.frames
    if recording.times is None:
        raise InputError("Reconstruction needs a frame rate, and the file has none: give --fps.")
    if len(frames) - start < FEWEST_FRAMES:
        raise InputError(f"Only {len(frames) - start} frames follow the start of heating: film for longer.")
    health = check_frames(recording)
    if is_surface_heated(frames, health):
        raise InputError(
            "This part was heated at its surface, but reconstruct needs heat that is released inside it: "
            "use thermolib inspect instead."
        )
    good = np.flatnonzero(~(health.bad | health.frozen))
    dead = find_dead_pixels(average_groups(frames, np.array_split(good, min(64, len(good))), 0.0))
    dead |= health.telemetry[:, None]
    cold = good[good <= max(start, good[0])]
    baseline = average_groups(frames, [cold], 0.0)[0]
    noise = stats.median_abs_deviation((frames[good[-1]] - frames[good[-2]])[~dead], scale="normal") / np.sqrt(2)
    if not dead.all() and baseline[~dead].std() < 1.1 * noise / np.sqrt(len(cold)):
        baseline[:] = baseline[~dead].mean()  # it has no pattern, and subtracting its noise would add one

    clock = recording.times
    step = float((clock[-1] - clock[0]) / (len(clock) - 1 + health.dropped))
    wanted = np.arange(clock[start], clock[-1] + step / 2, step)
    places = np.interp(wanted, clock[good], np.arange(len(good)))
    rise = np.empty((len(wanted), *baseline.shape), np.float32)
    with np.errstate(invalid="ignore"):
        for frame, place in zip(rise, places, strict=True):
            before, share = int(place + 0.01), place % 1
            np.subtract(frames[good[before]], baseline, out=frame)
            if 0.01 < share < 0.99:
                frame += share * (frames[good[before + 1]] - frames[good[before]])
    repair(rise, dead)
    if _has_cooled(rise, noise):
        raise InputError(
            f"Much of the part is colder later than at frame {recording.window.frames[start]}, which heat released "
            "inside it cannot do: film from before the heating, or for a flash or lamp use thermolib inspect."
        )
    return Rise(rise, step, health, dead)
