"""Keeps a few thousandths of a record, and nearly all that it says about the experiment."""

from typing import NamedTuple

import numpy as np
import torch
from scipy import ndimage, stats
from torch import Tensor

from thermolib.location.experiment import View
from thermolib.recording.groups import group_means, growing_groups

PLACES = 1400  # that are kept of a frame
BEFORE, AFTER = 8, 24  # groups of frames about the first sign of heat


class Reduced(NamedTuple):
    """A record's `view`, and its `pictures` (groups, y, x), in which a single frame has a noise of `noise`."""

    view: View
    pictures: Tensor
    noise: float
    onset: int  # the first frame that shows heat


def _smoothing(side: int, step: float, sigma: float) -> tuple[Tensor, Tensor]:
    """Places `step` apart along a side of the frame, and the matrix (places, side) that blurs the pixels onto them."""
    if not sigma:
        return torch.arange(side) + 0.5, torch.eye(side)
    places = torch.linspace(2.5 * sigma, side - 2.5 * sigma, max(2, round((side - 5 * sigma) / step) + 1))
    return places, (-(((torch.arange(side) + 0.5 - places[:, None]) / sigma) ** 2) / 2).softmax(dim=1)


def reduced(frames: Tensor, depth: int, clipped: np.ndarray) -> Reduced:
    """`frames` (time, y, x) over a slab `depth` pixels thick, blurred, thinned and averaged over runs of frames.

    The `clipped` frames (time,) are in no run.
    """
    step = min(np.sqrt(frames[0].numel() / PLACES), min(frames.shape[1:]) / 10)
    sigma = 0.45 * step if step > 1.5 else 0
    (along_y, down), (along_x, across) = (_smoothing(side, step, sigma) for side in frames.shape[1:])
    small = torch.cat([down @ part @ across.T for part in frames.split(64)]).numpy()

    local = (small - small.mean(axis=(1, 2), keepdims=True)).reshape(len(small), -1)
    local -= local.mean(axis=0)
    course = local @ np.linalg.svd(local[:: 1 + len(local) // 100], full_matrices=False)[2][0]
    course = np.abs(ndimage.uniform_filter1d(course - course[:3].mean(), 1 + len(course) // 100))
    onset = int(np.clip(np.argmax(course > 0.1 * course.max()), 1, len(course) - 2))
    measured = np.flatnonzero(~clipped)
    earlier, later = np.split(measured, [np.searchsorted(measured, onset).clip(1, len(measured) - 1)])
    before = growing_groups(earlier[::-1], BEFORE)[::-1]
    groups = [group[::-1] for group in before] + growing_groups(later, AFTER)
    pictures = torch.tensor(group_means(small, groups))

    # Heat is smooth in time, so the third difference between means of runs of frames is noise, even if that lingers.
    local = local[measured]
    run = max(1, min(8, len(local) // 24))
    means = local[len(local) % run :].reshape(-1, run, local.shape[1]).mean(axis=1)
    noise = stats.median_abs_deviation(np.diff(means, 3, axis=0), axis=None, scale="normal") * np.sqrt(run / 20)
    view = View(frames.shape, depth, groups, [along_y, along_x], sigma)
    return Reduced(view, pictures, max(float(noise), 1e-4 * float(np.abs(local).max()), 1e-12), onset)
