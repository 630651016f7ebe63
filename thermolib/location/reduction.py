"""Keeps a few thousandths of a record, and nearly all that it says about the experiment."""

from dataclasses import dataclass

import numpy as np
import torch
from scipy import ndimage, stats
from torch import Tensor

from thermolib.location.experiment import View
from thermolib.recording.groups import group_means, growing_groups

PLACES = 1000  # that are kept of a frame
BEFORE, AFTER = 6, 18  # groups of frames about the first sign of heat
SPOILT = 0.002  # a value is left out if saturated samples make up more of it than this


def smooth_power(pictures: Tensor) -> float:
    """The sum of squares of `pictures` (groups, y, x) without the noise's.

    A signal is much the same at the next place in the next group, or else a little further off in the same group.
    The noise is not.
    """
    down, across = pictures[1:, 1:] * pictures[:-1, :-1], pictures[1:, :, 1:] * pictures[:-1, :, :-1]
    aslant = pictures[:, 2:, 2:] * pictures[:, :-2, :-2]
    return max(float(down.sum() + across.sum()) / 2, float(aslant.sum()), 0.0)


@dataclass
class Reduced:
    """What a `view` keeps of a record."""

    view: View
    frames: np.ndarray  # (time, y, x), at the view's places
    valid: Tensor  # (groups, y, x) bool, where the camera was not saturated
    noise: float  # of a single frame at one of the places
    pixel_noise: float  # and in one pixel
    onset: int  # the first frame that shows heat

    def __post_init__(self) -> None:
        self.pictures = torch.tensor(group_means(self.frames, self.view.groups))
        counts = self.valid * torch.tensor([len(group) for group in self.view.groups])[:, None, None]
        always = self.valid.all(dim=0).flatten()
        self._shares, self._reference = counts / counts.sum(dim=0).clamp(min=1), always / always.sum().clamp(min=1)
        self.weights = counts.sqrt() / self.noise
        self.data = self.weighted(self.pictures)
        self.power = max(smooth_power(self.data), 1)

    def levelled(self, pictures: Tensor) -> Tensor:
        """(..., groups, y, x) without what a drift of the whole frame or a pixel's own offset could cause."""
        pictures = pictures - (pictures.flatten(-2) @ self._reference)[..., None, None]
        return pictures.sub_((pictures * self._shares).sum(dim=-3, keepdim=True))

    def weighted(self, pictures: Tensor) -> Tensor:
        """`levelled`, in units of the noise, and 0 where the camera was saturated."""
        return self.levelled(pictures).mul_(self.weights)

    def unexplained(self, residual: Tensor) -> float:
        """The share of the signal in a weighted `residual`. Noise alone leaves a smooth power near √(its size)."""
        by_chance = 5 * residual.numel() ** 0.5 * float(residual.square().mean())
        return float(np.sqrt(max(smooth_power(residual) - by_chance, 0) / self.power))


def _smoothing(side: int, step: float, sigma: float) -> tuple[Tensor, Tensor]:
    """Places `step` apart along a side of the frame, and the matrix (places, side) that blurs the pixels onto them."""
    if not sigma:
        return torch.arange(side) + 0.5, torch.eye(side)
    places = torch.linspace(2.5 * sigma, side - 2.5 * sigma, max(2, round((side - 5 * sigma) / step) + 1))
    return places, (-(((torch.arange(side) + 0.5 - places[:, None]) / sigma) ** 2) / 2).softmax(dim=1)


def reduced(frames: Tensor, saturated: Tensor) -> Reduced:
    """`frames` (time, y, x), blurred, thinned and averaged over runs of frames. `saturated` marks its samples."""
    step = min(np.sqrt(frames[0].numel() / PLACES), min(frames.shape[1:]) / 10)
    sigma = 0.45 * step if step > 1.5 else 0
    (along_y, down), (along_x, across) = (_smoothing(side, step, sigma) for side in frames.shape[1:])
    small, spoilt = (
        torch.cat([down @ part.float() @ across.T for part in film.split(64)]).numpy() for film in (frames, saturated)
    )

    local = (small - small.mean(axis=(1, 2), keepdims=True)).reshape(len(small), -1)
    local -= local.mean(axis=0)
    course = local @ np.linalg.svd(local[:: 1 + len(local) // 100], full_matrices=False)[2][0]
    course = np.abs(ndimage.uniform_filter1d(course - course[:3].mean(), 1 + len(course) // 100))
    onset = int(np.clip(np.argmax(course > 0.1 * course.max()), 1, len(course) - 2))
    before = growing_groups(np.arange(onset)[::-1], BEFORE)[::-1]
    groups = [group[::-1] for group in before] + growing_groups(np.arange(onset, len(frames)), AFTER)
    valid = torch.tensor(group_means(spoilt, groups) < SPOILT)

    # Heat is smooth in time, so the third difference between means of runs of frames is noise, even if that lingers.
    run = max(1, min(8, len(local) // 24))
    means = local[len(local) % run :].reshape(-1, run, local.shape[1]).mean(axis=1)
    noise = stats.median_abs_deviation(np.diff(means, 3, axis=0), axis=None, scale="normal") * np.sqrt(run / 20)
    noise = max(float(noise), 1e-4 * float(np.abs(local).max()), 1e-12)
    view = View(frames.shape, groups, [along_y, along_x], sigma)
    pixel_noise = noise / float(down[0].norm() * across[0].norm())
    return Reduced(view, small, valid, noise, pixel_noise, onset)
