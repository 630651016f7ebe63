"""Keeps a few thousandths of a record, and nearly all that it says about the experiment."""

from dataclasses import dataclass

import numpy as np
from scipy import ndimage, special

from thermolib.location.cells import Axis
from thermolib.location.experiment import View
from thermolib.recording.groups import group_means, growing_groups
from thermolib.recording.internal_heating import Rise
from thermolib.spread import robust_deviation

MODEL_ERROR = 0.003  # of the signal: no fit is trusted more closely
PLACES = 1000  # that are kept of a frame
BEFORE, AFTER = 6, 18  # groups of frames about the first sign of heat
SPOILT = 0.002  # a value is left out if saturated samples make up more of it than this


def smooth_power(pictures: np.ndarray) -> float:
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
    valid: np.ndarray  # (groups, y, x) bool, where the camera was not saturated
    noise: float  # of a single frame at one of the places
    pixel_noise: float  # and in one pixel
    onset: int  # the first frame that shows heat

    def __post_init__(self) -> None:
        self.pictures = group_means(self.frames, self.view.groups)
        counts = self.valid * np.array([len(group) for group in self.view.groups], np.float32)[:, None, None]
        # The model's error grows with the signal, so a long run of warm frames counts for less than their number.
        errors = MODEL_ERROR * (self.pictures - self.pictures[0]).std(axis=(1, 2), keepdims=True) / self.noise
        counts /= 1 + counts * errors**2
        always = self.valid.all(axis=0).ravel().astype(np.float32)
        self._shares, self._reference = counts / counts.sum(axis=0).clip(min=1e-9), always / max(always.sum(), 1)
        self.weights = np.sqrt(counts) / self.noise
        self.data = self.weighted(self.pictures)
        self.power = max(smooth_power(self.data), 1)

    def levelled(self, pictures: np.ndarray) -> np.ndarray:
        """(..., groups, y, x) without what a drift of the whole frame or a pixel's own offset could cause."""
        pictures = pictures - (pictures.reshape(*pictures.shape[:-2], -1) @ self._reference)[..., None, None]
        pictures -= np.einsum("...gyx,gyx->...yx", pictures, self._shares)[..., None, :, :]
        return pictures

    def weighted(self, pictures: np.ndarray) -> np.ndarray:
        """`levelled`, in units of the noise, and 0 where the camera was saturated."""
        pictures = self.levelled(pictures)
        pictures *= self.weights
        return pictures

    def unexplained(self, residual: np.ndarray) -> float:
        """The share of the signal in a weighted `residual`. Noise alone leaves a smooth power near √(its size)."""
        by_chance = 5 * residual.size**0.5 * float(np.square(residual).mean())
        return float(np.sqrt(max(smooth_power(residual) - by_chance, 0) / self.power))


def _smoothing(side: int, step: float, sigma: float) -> tuple[Axis, np.ndarray]:
    """Places `step` apart along a side of the frame, and the matrix (places, side) that blurs the pixels onto them."""
    pixels = Axis(0, 1, side)
    if not sigma:
        return pixels, np.eye(side, dtype=np.float32)
    gaps = max(1, round((side - 5 * sigma) / step))
    step = (side - 5 * sigma) / gaps
    places = Axis(2.5 * sigma - step / 2, step, gaps + 1)
    return places, special.softmax(-(((pixels.centres - places.centres[:, None]) / sigma) ** 2) / 2, axis=1)


def reduced(rise: Rise) -> Reduced:
    """The `rise`, blurred, thinned and averaged over runs of frames."""
    step = min((rise.dead.size / PLACES) ** 0.5, min(rise.shape[1:]) / 10)
    sigma = 0.45 * step if step > 1.5 else 0
    (along_y, down), (along_x, across) = (_smoothing(side, step, sigma) for side in rise.shape[1:])
    small = np.concatenate([down @ frames @ across.T for _, frames in rise.runs()])

    local = (small - small.mean(axis=(1, 2), keepdims=True)).reshape(len(small), -1)
    local -= local.mean(axis=0)
    course = local @ np.linalg.svd(local[:: 1 + len(local) // 100], full_matrices=False)[2][0]
    course = np.abs(ndimage.uniform_filter1d(course - course[:3].mean(), 1 + len(course) // 100))
    onset = int(np.clip(np.argmax(course > 0.1 * course.max()), 1, len(course) - 2))
    before = growing_groups(np.arange(onset)[::-1], BEFORE)[::-1]
    groups = [group[::-1] for group in before] + growing_groups(np.arange(onset, len(small)), AFTER)
    valid = down @ group_means(rise.saturated, groups) @ across.T < SPOILT

    # Heat is smooth in time, so the third difference between means of runs of frames is noise, even if that lingers.
    run = max(1, min(8, len(local) // 24))
    means = local[len(local) % run :].reshape(-1, run, local.shape[1]).mean(axis=1)
    noise = robust_deviation(np.diff(means, 3, axis=0)) * np.sqrt(run / 20)
    noise = max(float(noise), 1e-4 * float(np.abs(local).max()), 1e-12)
    view = View(rise.shape, groups, [along_y, along_x], sigma)
    pixel_noise = noise / float(np.linalg.norm(down[0]) * np.linalg.norm(across[0]))
    return Reduced(view, small, valid, noise, pixel_noise, onset)
