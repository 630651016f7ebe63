"""Frames that are no picture of the part: the recording leaves its course for them, and then returns to it."""

import numpy as np

CLEAR = 4  # how many times larger a jump must be than what the recording does anyway
LONGEST_RUN = 8
SMALLEST_SHARE = 0.03  # of the pixels; fewer are left to the repair of dead pixels


def _distance(first: np.ndarray, second: np.ndarray) -> np.ndarray:
    """How far frames (..., pixels) differ in the pixels that differ most, a few blinking ones aside."""
    return np.quantile(np.abs(first - second), 1 - SMALLEST_SHARE, axis=-1, method="lower")


def find_stray_frames(probe: np.ndarray) -> np.ndarray:
    """(time,) bool: the frames of `probe` (time, pixels) that are far from both the ones before and after them.

    A flash is not among them, since the part stays warm after it. No frame of `probe` may repeat the one before.
    """
    stray = np.zeros(len(probe), bool)
    jumps = _distance(probe[1:], probe[:-1])
    if len(probe) < 5 or not jumps.any():
        return stray
    usual = np.median(jumps[jumps > 0])
    large = np.flatnonzero(jumps > CLEAR * usual)
    for before in large:
        if stray[before]:
            continue
        earlier = np.flatnonzero(~stray[:before])
        pace = _distance(probe[earlier[-1]], probe[before]) if len(earlier) else 0  # a lamp's pulse rises gradually
        for last in large[(large > before) & (large <= before + LONGEST_RUN)]:
            if min(jumps[before], jumps[last]) > CLEAR * max(pace, _distance(probe[before], probe[last + 1])):
                stray[before + 1 : last + 1] = True
                break

    # The first and last frames have neighbours on one side only.
    kept = np.flatnonzero(~stray)
    stray[kept[len(kept) - _stray_at_start(probe[kept[:-6:-1]], usual) :]] = True
    count = _stray_at_start(probe[kept[:5]], usual)
    if count and not _is_heating_start(probe[kept], count, usual):
        stray[kept[:count]] = True
    return stray


def _stray_at_start(probe: np.ndarray, usual: float) -> int:
    """How many of the first frames lie far from where the recording then settles."""
    for count in range(len(probe) - 2, 0, -1):
        pace = np.maximum(usual, _distance(probe[count], probe[count + 1]))
        if _distance(probe[:count], probe[count]).min() > CLEAR * pace:
            return count
    return 0


def _is_heating_start(probe: np.ndarray, count: int, usual: float) -> bool:
    """Could the first `count` frames be the cold ones before the heating, or the flash itself?"""
    means = probe.mean(axis=1)
    if count == 1 and means[1:].max() - means[1] > CLEAR * usual:  # the heating is still to come
        return False
    if _distance(probe[0], probe[count]) < CLEAR * _distance(probe[count], probe[-1]):
        return True  # the jump is in proportion to the cooling
    is_no_picture = (probe[:count] == 0) | (probe[:count] > probe[count] + CLEAR * usual)
    return bool(is_no_picture.mean(axis=1).min() < SMALLEST_SHARE)
