"""Which end of a 3-D array is time, when the file does not say."""

import numpy as np
from skimage import transform

from thermolib.errors import InputError
from thermolib.recording.stack import Stack, TimeAxis, size_text

SLICES = 48


def _cools(profile: np.ndarray) -> bool:
    """Does it peak early and then fall all the way, fast at first? A lamp's spot falls slowly at first."""
    tail = profile[profile.argmax() :]
    if len(tail) < max(6, len(profile) / 3):
        return False
    drops = -np.diff([tail[0], *map(np.median, np.array_split(tail[1:], 5))])
    return bool(drops.min() > -0.01 * drops.sum() and drops[0] + drops[1] > 0.55 * drops.sum() > drops[2:].max() > 0)


def _starts_cold(first: np.ndarray, last: np.ndarray) -> bool:
    """Is the `first` slice flat, beside how far the `last` has moved from it? Block means keep noise out."""
    first, last = (transform.resize_local_mean(image, np.minimum(image.shape, 5)) for image in (first, last))
    return bool(np.ptp(first) < 0.25 * (last - first.mean()).max())


def infer_time_axis(stack: Stack) -> tuple[TimeAxis, str]:
    """The axis and the evidence for it. Each rule is strict, since a wrong guess gives a wrong result."""
    # Pairs of neighbouring slices, denser at the start where a flash would be, spare reading the file twice.
    count = stack.stored[0]
    starts = np.unique(np.r_[: min(SLICES, count - 1), np.linspace(0, count - 2, SLICES).astype(int)])
    pairs = np.stack([stack.read(start, start + 2) for start in starts])
    pairs = np.ma.masked_invalid(pairs[:, :, :: 1 + pairs.shape[2] // 64].astype(np.float32))
    pairs = pairs.filled(pairs.mean() if pairs.count() else 0)
    if np.ptp(pairs) == 0:
        raise InputError("The recording is constant or holds no numbers: export the frames of a heating test.")
    even = np.isin(starts, np.linspace(0, count - 2, SLICES).astype(int))
    profiles = [
        np.interp(np.arange(count), starts, np.median(pairs[:, 0], axis=(1, 2))),
        np.median(pairs[even, 0], axis=(0, 1)),
    ]
    swings = [np.ptp(profile) for profile in profiles]
    roughness = [np.abs(np.diff(pairs[even], axis=axis)).mean() for axis in (1, 3)]
    sides = (stack.stored[0], stack.stored[2])
    cools = [_cools(profile) for profile in profiles]
    jumps = [np.abs(np.diff(profile)).max(initial=0) > 0.45 * np.ptp(profile) for profile in profiles]
    cold = [_starts_cold(pairs[0, 0], pairs[-1, 1]), _starts_cold(pairs[even, 0, :, 0], pairs[even, 0, :, -1])]
    rules = {
        # Across a buried source the temperature peaks and falls too, but with no jump, and time then starts cold.
        "the temperature cools along it": lambda a, b: (
            cools[a] and swings[a] > (3 if cools[b] else 0.5) * swings[b] and (jumps[a] or not cold[b])
        ),
        "the other two axes make a square frame": lambda a, b: sides[b] == stack.stored[1] <= sides[a] / 3,
        "the picture's fine pattern persists along it": lambda a, b: (
            roughness[a] > 0 and 3 * roughness[a] < min(roughness[b], _middle_roughness(stack))
        ),
        "the part starts cold along it": lambda a, b: (
            cold[a] and (sides[a] >= 1.5 * sides[b] or not (cold[b] or cools[b]))
        ),
    }
    for evidence, rule in rules.items():
        for axis in (0, 1):
            if rule(axis, 1 - axis):
                return ("first" if bool(axis) == stack.reversed else "last"), evidence
    raise InputError(
        f"It is unclear which axis of this {size_text(stack.shape)} array is time: give --time-axis first or last."
    )


def _middle_roughness(stack: Stack) -> float:
    middle = stack.read(stack.stored[0] // 2, stack.stored[0] // 2 + 1).astype(np.float32)
    return float(np.nan_to_num(np.abs(np.diff(middle, axis=1)), posinf=0).mean())
