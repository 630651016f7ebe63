"""Which axis of a 3-D array is time, when the file does not say."""

from collections.abc import Sequence
from contextlib import suppress

import numpy as np
from skimage import transform

from thermolib.errors import InputError
from thermolib.recording.stack import Stack, Window, size_text

AXIS_NAMES = ("first", "middle", "last")
COARSE, FINE = 64, 32  # the most values a side in the two samples that are read


def frame_axes(time_axis: int) -> list[int]:
    """The axes of an array that are time, y and x."""
    return [time_axis, *(axis for axis in range(3) if axis != time_axis)]


def _cools_from_a_cusp(frames: np.ndarray) -> bool:
    """When a flash or lamp stops, the surface cools as the root of time: abruptly, and then ever more slowly.

    The fall-off from a lamp's spot is smooth, and the drop at a part's edge does not go on.
    """
    level = frames.mean(axis=(1, 2))
    fall = level.max() - level[level.argmax() :]
    if len(fall) < 8 or np.diff(fall).min() < -0.03 * fall.max():
        return False
    drops = np.diff(fall)
    is_abrupt = drops[:2].max() > max(2.5 * drops[3:].max(), 0.05 * np.ptp(level))
    return bool(is_abrupt and drops[1:4].min() > 0.03 * drops.max() and fall[-1] > 1.15 * fall[4])


def _spreads_from_cold(frames: np.ndarray) -> bool:
    """Heat from inside finds the surface evenly cold, and its picture changes shape as it grows and stays."""
    pictures = np.stack([transform.resize_local_mean(frame, np.minimum(frame.shape, 8)).ravel() for frame in frames])
    pictures -= pictures[0].mean()
    level = pictures.mean(axis=1)
    starts_cold = np.ptp(pictures[0]) < 0.25 * pictures.max() and level[-1] > 0.5 * level.max() > 0
    strengths = np.linalg.svd(pictures - level[:, None], compute_uv=False)  # a fixed shape has only one
    changes_shape = strengths[1] > max(0.02 * strengths[0], 3 * np.median(strengths))
    return bool(starts_cold and changes_shape and np.diff(level).max() < 0.5 * level.max())


def _persistence(frames: np.ndarray) -> float:
    """How far each frame's finest pattern is repeated in the next: 0 for noise, and 1 for a copy."""
    pattern = np.diff(np.diff(frames, 2, axis=1), 2, axis=2)
    pattern = np.sign(pattern) * (np.abs(pattern) > 1e-6 * np.abs(frames).max())  # rounding is no pattern
    return float(np.mean(pattern[1:] * pattern[:-1]))


def _clear_axis(stack: Stack, spans: Sequence[range]) -> tuple[int, str] | None:
    """The one axis that behaves as time does, and how. None if no axis does, or more than one."""
    if min(map(len, spans)) < 4:
        return None
    coarse = stack.sample([span[:: 1 + (len(span) - 1) // COARSE] for span in spans])
    fine = stack.sample([span[max(0, len(span) - FINE) // 2 :][:FINE] for span in spans])
    readings = [np.moveaxis(coarse, axis, 0) for axis in range(3)]

    def leads(measure: Sequence[float], factor: float) -> np.ndarray:
        return np.array(measure) > factor * sorted(measure)[1]

    persists = leads([max(0.05, _persistence(np.moveaxis(fine, axis, 0))) for axis in range(3)], 2)
    swings = leads([np.ptp(frames.mean(axis=(1, 2))) for frames in readings], 2)
    longest = leads(stack.shape, 1.5)
    cools = np.array([_cools_from_a_cusp(frames) for frames in readings])
    spreads = np.array([_spreads_from_cold(frames) for frames in readings])
    starts_lowest = np.array([frames[0].mean() < frames.mean() for frames in readings])
    # A scene can mimic each sign alone: a lamp close to one edge, a source at another, the noise of detector rows.
    signs = {
        "the temperature cools along it as after a flash or lamp": cools & (starts_lowest | longest | persists),
        "heat spreads along it from an evenly cold start": spreads & longest & (persists | ~persists.any()),
        "the picture's fine pattern persists along it while its level changes": persists & swings & longest,
    }
    plausible = np.flatnonzero(np.any([cools, *signs.values()], axis=0))
    reasons = [words for words, holds in signs.items() if holds.any()]
    return (int(plausible[0]), f"because {reasons[0]}") if len(plausible) == 1 and reasons else None


def infer_time_axis(stack: Stack, crop: str | None = None) -> tuple[int, str]:
    """The axis (0 or 2) and the evidence for it, from small samples. Raises InputError if it is not clear."""
    whole = [range(size) for size in stack.shape]
    verdict = _clear_axis(stack, whole)
    if stack.usual_axis is not None and (verdict is None or verdict[0] == stack.usual_axis):
        return stack.usual_axis, "as is usual in this format"
    if verdict is None and crop:  # the part may be too small to show in a sample of the whole
        verdicts = [_clear_axis(stack, spans) for spans in _cropped(stack.shape, crop)]
        clear = dict(verdict for verdict in verdicts if verdict)
        verdict = clear.popitem() if len(clear) == 1 else None
    if verdict and verdict[0] != 1:
        return verdict
    if np.ptp(stack.sample([span[:: 1 + len(span) // COARSE] for span in whole])) == 0:
        raise InputError("The recording looks constant: export the frames of a heating test, or give --time-axis.")
    raise InputError(
        f"It is unclear which axis of this {size_text(stack.shape)} array is time: "
        "give --time-axis first, middle or last."
    )


def _cropped(shape: Sequence[int], crop: str) -> list[list[range]]:
    """What `crop` keeps of each axis, if time is first and if it is last."""
    readings = []
    for axes in (frame_axes(0), frame_axes(2)):
        with suppress(InputError):  # the crop lies outside the frames of this reading
            window = Window.parse([shape[axis] for axis in axes], crop=crop)
            readings.append([(window.frames, window.rows, window.columns)[axes.index(axis)] for axis in range(3)])
    return readings
