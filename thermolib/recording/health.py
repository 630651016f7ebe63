"""What is wrong with a recording: blank, frozen, dropped and saturated frames, and dead pixels."""

from dataclasses import dataclass

import numpy as np
from scipy import ndimage

from thermolib.errors import InputError
from thermolib.recording import Recording

PROBE_PIXELS = 4096


@dataclass(frozen=True)
class FrameHealth:
    """Boolean arrays (time,), and the number of frames missing between those that are there."""

    blank: np.ndarray
    frozen: np.ndarray
    saturated: np.ndarray
    dropped: int
    curve: np.ndarray  # (time,) the mean frame value, which no single pixel can sway


def check_frames(recording: Recording) -> FrameHealth:
    frames = recording.frames
    stride = int(np.ceil(np.sqrt(frames[0].size / PROBE_PIXELS)))
    probe = frames[:, ::stride, ::stride].reshape(len(frames), -1).astype(np.float64)
    blank = np.isfinite(probe).sum(axis=1) == 0
    if np.count_nonzero(~probe.any(axis=1)) == 1 and probe[0].any():  # a lone all-zero frame was lost
        blank |= ~probe.any(axis=1)
    live = np.isfinite(probe[~blank]).all(axis=0) & (probe[~blank] != probe[~blank][:1]).any(axis=0)
    if not live.any():
        raise InputError("The recording is constant or holds no numbers: export the frames of a heating test.")
    probe = probe[:, live]

    frozen = np.r_[False, (probe[1:] == probe[:-1]).all(axis=1)]
    for index in np.flatnonzero(frozen):
        frozen[index] = np.array_equal(frames[index], frames[index - 1], equal_nan=True)
    at_ceiling = np.count_nonzero(probe == probe[~blank].max(), axis=1)
    textured = np.ptp(probe[~blank][-1]) > 0  # in a uniform synthetic record every pixel shares the maximum
    saturated = (at_ceiling > max(3, 0.01 * probe.shape[1])) & textured

    trim = probe.shape[1] // 50
    curve = np.sort(probe, axis=1)[:, trim : probe.shape[1] - trim].mean(axis=1)
    curve[blank] = np.interp(np.flatnonzero(blank), np.flatnonzero(~blank), curve[~blank])
    return FrameHealth(blank, frozen, saturated, count_dropped(recording.clock), curve)


def count_dropped(clock: np.ndarray) -> int:
    """Frames missing from gaps in the time stamps. Rounded stamps and a changing frame rate are no gaps."""
    steps = np.diff(clock)
    usual = ndimage.median_filter(steps, 9, mode="mirror")
    return int(np.maximum(np.round(steps / usual) - 1, 0).sum())


def find_dead_pixels(frames: np.ndarray) -> np.ndarray:
    """(y, x): pixels that hold NaNs, never change, or move far more or less than their neighbours."""
    with np.errstate(invalid="ignore"):
        travel = np.zeros(frames.shape[1:])
        for before, after in zip(frames[:-1], frames[1:], strict=True):
            travel += np.abs(after - before)
    dead = ~np.isfinite(travel) | (travel == 0)
    travel[dead] = 0
    # The third of nine, not the median: the corner of a part has only three neighbours like itself.
    low, high = (ndimage.rank_filter(travel, rank, size=3, mode="mirror") for rank in (2, -3))
    return dead | (travel < 0.2 * low) | (travel > 3 * high)


def repair(frames: np.ndarray, dead: np.ndarray) -> None:
    """Gives each dead pixel of `frames` (time, y, x) its nearest live neighbour's values, in place."""
    if dead.all():
        raise InputError("Every pixel of the recording holds a NaN or never changes: check the export.")
    rows, columns = ndimage.distance_transform_edt(dead, return_distances=False, return_indices=True)
    frames[:, dead] = frames[:, rows[dead], columns[dead]]
