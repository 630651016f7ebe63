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
        for last in large[(large > before) & (large <= before + LONGEST_RUN)]:
            across = _distance(probe[before], probe[last + 1])
            if not stray[before] and min(jumps[before], jumps[last]) > CLEAR * across:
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
    """How many of the first frames jump about before the recording settles."""
    jumps = _distance(probe[1:], probe[:-1])
    counts = [count for count in range(1, len(jumps)) if jumps[:count].min() > CLEAR * max(jumps[count], usual)]
    return max(counts, default=0)


def _is_heating_start(probe: np.ndarray, count: int, usual: float) -> bool:
    """Could the first `count` frames be the cold frame before a flash, or the flash itself?"""
    means = probe.mean(axis=1)
    if means[count:].max() - means[count] > CLEAR * usual:  # the heating is still to come
        return False
    steps = np.sign(np.diff(probe[-20:], axis=0))
    is_noisy = np.mean(steps[1:] * steps[:-1] < 0) > 0.3
    largest_flat_patch = np.unique(probe[0], return_counts=True)[1].max() / probe.shape[1]
    next_flat_patch = np.unique(probe[count], return_counts=True)[1].max() / probe.shape[1]
    is_far = _distance(probe[0], probe[count]) > CLEAR * _distance(probe[count], probe[-1])
    return not (is_noisy and is_far and largest_flat_patch > 2 * next_flat_patch + SMALLEST_SHARE)
