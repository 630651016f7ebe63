"""What is wrong with a recording: bad and dropped frames, steps in its level, and pixels that are no picture."""

from dataclasses import dataclass

import numpy as np
from scipy import ndimage

from thermolib.errors import InputError
from thermolib.recording import Recording
from thermolib.recording.bad_frames import CLEAR, SMALLEST_SHARE, find_stray_frames
from thermolib.recording.excitation import find_excitation
from thermolib.spread import robust_deviation

PROBE_PIXELS = 4096
MOST_TELEMETRY_ROWS = 4


@dataclass(frozen=True)
class FrameHealth:
    """What `check_frames` found. The arrays are boolean (time,) unless they say otherwise."""

    blank: np.ndarray
    frozen: np.ndarray  # repeats the frame before it
    saturated: np.ndarray
    dropped: int  # the number of frames missing between those that are there
    curve: np.ndarray  # (time,) the mean frame value, which no single pixel or bad frame can sway
    bad: np.ndarray  # no picture of the part: blank, torn or saturated for a moment
    offset_steps: np.ndarray  # the whole picture jumps to a new level here, as after a shutter's correction
    stretched: bool  # each frame was scaled to its own range
    telemetry: np.ndarray  # (y, x) the lines along an edge that hold the camera's own data

    @property
    def torn(self) -> np.ndarray:
        """The bad frames that are neither blank nor saturated."""
        return self.bad & ~self.blank & ~self.saturated

    @property
    def clipped(self) -> np.ndarray:
        """The saturated frames that no method may use, since they show the camera's limit and not the part.

        If most frames are saturated, a hot spot is the cause. They are used then, or all else would be lost with it.
        """
        return self.saturated & (self.saturated.mean() < 0.5)


def even_grid(shape: tuple[int, ...], stride: int) -> np.ndarray:
    """(y, x) bool: every `stride`-th row and column, counted from the nearer edge so that it is symmetric."""
    rows, columns = (np.minimum(np.arange(side), np.arange(side)[::-1]) % stride == 0 for side in shape)
    return rows[:, None] & columns


def check_frames(recording: Recording) -> FrameHealth:
    """Examines every frame on a grid of at most a few thousand pixels."""
    # In a film that was turned, the camera's rows are columns.
    telemetry = _telemetry_rows(recording.frames)[:, None] | _telemetry_rows(recording.frames.swapaxes(1, 2))
    (picture,) = ndimage.find_objects(1 * ~telemetry)
    frames = recording.frames[:, *picture]
    stride = int(np.ceil(np.sqrt(frames[0].size / PROBE_PIXELS)))
    probe = frames[:, even_grid(frames.shape[1:], stride)].astype(np.float64, order="C")

    missing = np.mean(~np.isfinite(probe), axis=1)
    bad = (missing == 1) | (missing > np.median(missing[missing < 1].tolist() or 0) + SMALLEST_SHARE)
    probe = probe[:, _live_pixels(probe[~bad])]
    frozen = np.r_[False, (probe[1:] == probe[:-1]).all(axis=1)]
    for index in np.flatnonzero(frozen):
        frozen[index] = np.array_equal(frames[index], frames[index - 1], equal_nan=True)
    # A noise-free simulation starts uniform, but no picture becomes so.
    uniform = (probe == probe[:, :1]).all(axis=1)
    bad |= uniform & np.logical_or.accumulate(~uniform & ~bad)
    distinct = np.flatnonzero(~bad & ~frozen)
    bad[distinct] = find_stray_frames(probe[distinct, :: 1 + probe.shape[1] // 1024])
    bad = bad[np.maximum.accumulate(np.where(frozen, 0, np.arange(len(bad))))]  # and so are their repeats
    probe = probe[:, _live_pixels(probe[~bad])]

    ceiling = probe[~bad].max()
    textured = np.ptp(probe[~bad][-1]) > 0  # in a uniform synthetic record every pixel shares the maximum
    highest = np.maximum(ceiling, probe.max(axis=1, keepdims=True))
    saturated = (np.count_nonzero(probe == highest, axis=1) > max(3, 0.01 * probe.shape[1])) & textured
    blank = bad & ((missing == 1) | uniform) & ~saturated

    trim = probe.shape[1] // 50
    means = np.sort(probe[~bad], axis=1)[:, trim : probe.shape[1] - trim].mean(axis=1)
    curve = np.interp(np.arange(len(probe)), np.flatnonzero(~bad), means)
    steps = _offset_steps(curve, recording.clock, ~(bad | frozen | saturated))
    stretched = _is_stretched(probe[~bad])
    return FrameHealth(
        blank, frozen, saturated, count_dropped(recording.clock), curve, bad, steps, stretched, telemetry
    )


def _live_pixels(probe: np.ndarray) -> np.ndarray:
    live = np.isfinite(probe).all(axis=0) & (probe != probe[:1]).any(axis=0)
    if not live.any():
        raise InputError("The recording is constant or holds no numbers: export the frames of a heating test.")
    return live


def _telemetry_rows(frames: np.ndarray) -> np.ndarray:
    """(y,) bool: rows at the top or bottom whose values move as one or leap about, unlike a picture's pixels."""
    telemetry = np.zeros(frames.shape[1], bool)
    if frames.shape[1] <= 2 * MOST_TELEMETRY_ROWS + 1 or min(frames.shape) < 2:
        return telemetry
    inwards = np.arange(MOST_TELEMETRY_ROWS + 1)
    for rows in (inwards, -1 - inwards):
        with np.errstate(invalid="ignore"):
            moves = np.abs(np.diff(np.diff(frames[:: 1 + len(frames) // 64, rows], axis=0), axis=2))
        # How far each pixel moves against its neighbour: a quantile, since a bad frame moves them all.
        moves = np.quantile(moves, 0.75, axis=0, method="lower")
        is_odd = ((moves[:-1] == 0) | (moves[:-1] > 100 * moves[-1])) & (moves[-1] > 0)
        telemetry[rows[:-1]] = np.logical_and.accumulate(is_odd.mean(axis=1) > 0.75)
    return telemetry


def _offset_steps(curve: np.ndarray, clock: np.ndarray, good: np.ndarray) -> np.ndarray:
    """(time,) bool: frames at which the mean `curve` jumps and then goes on as before, the heating aside."""
    steps, kept = np.zeros(len(curve), bool), np.flatnonzero(good)
    if len(kept) < 8:
        return steps
    intervals = np.diff(clock[kept])
    slopes = np.diff(curve[kept]) / intervals
    around = np.lib.stride_tricks.sliding_window_view(np.pad(slopes, 2, "reflect"), 5)[:, [0, 1, 3, 4]]
    jumps = np.abs(slopes - np.median(around, axis=1))
    noise = robust_deviation(np.diff(curve[kept], 2))
    is_clear = jumps * intervals > max(2 * CLEAR * noise, 0.005 * np.ptp(curve))
    steps[kept[1:]] = is_clear & (jumps > CLEAR * np.abs(around).max(axis=1))
    heating = find_excitation(clock, curve, skip=~good, as_pulse=True)
    start, end = np.searchsorted(kept, [heating.cold, heating.end])
    steps[kept[[start, end, min(end + 1, len(kept) - 1)]]] = False
    return steps


def _is_stretched(probe: np.ndarray) -> bool:
    """Does the picture change while the ends of its range, or its mean, stay put? Heating would move them too."""
    if len(probe) < 8 or probe.shape[1] < 8:
        return False
    periods = np.array_split(np.arange(len(probe)), 8)
    pictures = np.array([probe[period].mean(axis=0) for period in periods])
    drift = np.ptp(pictures, axis=0)
    moving = probe[:, drift >= 0.25 * np.median(drift)]  # a steady reference in the picture is no end of its range
    ends = np.c_[moving.min(axis=1), moving.max(axis=1)]
    ends_drift = np.ptp([ends[period].mean(axis=0) for period in periods], axis=0).max()
    change = pictures[-1] - pictures[0]
    is_more_than_noise = np.mean(np.diff(change) ** 2) < np.mean(change**2)  # neighbours change alike
    return bool(is_more_than_noise and min(ends_drift, np.ptp(pictures.mean(axis=1))) < 0.5 * np.median(drift))


def count_dropped(clock: np.ndarray) -> int:
    """Frames missing from gaps in the time stamps. Rounded stamps and a changing frame rate are no gaps."""
    steps = np.diff(clock)
    usual = ndimage.median_filter(steps, 9, mode="mirror")
    return int(np.maximum(np.round(steps / usual - 0.1) - 1, 0).sum())


def find_dead_pixels(frames: np.ndarray) -> np.ndarray:
    """(y, x) bool: pixels of `frames` (time, y, x) that hold NaNs, never change, or move unlike their neighbours."""
    with np.errstate(invalid="ignore"):
        travel = np.zeros(frames.shape[1:])
        for before, after in zip(frames[:-1], frames[1:], strict=True):
            travel += np.abs(after - before)
    dead = ~np.isfinite(travel) | (travel == 0)
    travel[dead] = 0
    # The third of nine, not the median: the corner of a part has only three neighbours like itself.
    low, high = (ndimage.rank_filter(travel, rank, size=3, mode="mirror") for rank in (2, -3))
    return dead | (travel < 0.2 * low) | (travel > 3 * high)


def stand_ins(dead: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The row and the column of the live pixel that is nearest to each `dead` one."""
    if dead.all():
        raise InputError("Every pixel of the recording holds a NaN or never changes: check the export.")
    rows, columns = ndimage.distance_transform_edt(dead, return_distances=False, return_indices=True)
    return rows[dead], columns[dead]


def repair(frames: np.ndarray, dead: np.ndarray) -> None:
    """Gives each dead pixel of `frames` (time, y, x) its nearest live neighbour's values, in place."""
    frames[:, dead] = frames[:, *stand_ins(dead)]


def filled_evenly(pictures: np.ndarray, dead: np.ndarray) -> np.ndarray:
    """`pictures` (k, y, x) with each `dead` pixel the mean of its neighbours. Unlike `repair`, it favours no side."""
    pictures, live = np.where(dead, 0, pictures), ~dead
    while live.any() and not live.all():
        rows, columns = np.nonzero(~live & ndimage.maximum_filter(live, 3))
        around = rows[:, None] + np.repeat([0, 1, 2], 3), columns[:, None] + np.tile([0, 1, 2], 3)
        totals = np.pad(pictures, ((0, 0), (1, 1), (1, 1)))[:, *around].sum(axis=2, dtype=float)
        pictures[:, rows, columns] = totals / np.pad(live, 1)[around].sum(axis=1)
        live[rows, columns] = True
    return pictures
