"""Groups of frames, each of which is averaged into one picture."""

import numpy as np
from scipy import optimize


def growing_groups(frames: np.ndarray, count: int) -> list[np.ndarray]:
    """Splits frame indices into `count` runs whose length grows geometrically from one.

    Cooling slows down, so early frames are kept as they are and late ones are averaged.
    """
    if len(frames) <= count:
        return np.split(frames, len(frames))
    powers = np.arange(count)
    growth = optimize.brentq(lambda g: np.sum(g**powers) - len(frames), 1, len(frames) ** (1 / (count - 1)))
    return np.split(frames, np.floor(np.cumsum(growth**powers)[:-1] + 1e-9).astype(int))


def average_groups(frames: np.ndarray, groups: list[np.ndarray], baseline: np.ndarray | float) -> np.ndarray:
    """The mean of each group of `frames` above `baseline`, (groups, y, x) float32."""
    averaged = np.empty((len(groups), *frames.shape[1:]), np.float32)
    with np.errstate(invalid="ignore"):
        for index, group in enumerate(groups):
            total = np.zeros(frames.shape[1:])
            for number in group:  # `frames[group]` would copy up to a third of the recording
                total += frames[number]
            averaged[index] = total / len(group) - baseline
    return averaged


def group_means(values: np.ndarray, groups: list[np.ndarray]) -> np.ndarray:
    """(groups, ...): the mean of `values` (frames, ...), such as the times, over each group."""
    return np.array([values[group].mean(axis=0) for group in groups])
