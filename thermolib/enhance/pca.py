"""Principal component thermography."""

from dataclasses import dataclass
from typing import Self

import numpy as np
from scipy import linalg

from thermolib.blocks import map_blocks, one_thread
from thermolib.enhance.method import IMAGES, Data, Method, Scaler, Scaling
from thermolib.recording.preprocessing import as_cooling

STRONG = 12  # directions that are kept out of the float32 product
CACHED_FRAMES = 24  # of a block, whose strong part stays in the cache until it is subtracted


@dataclass
class PCA(Method):
    """Scores Ŝ V of the scaled curves Ŝ (pixels, time) on their leading right singular vectors V.

    `scaling` says how the curves are centred first: see `Scaler`.

    >>> import numpy as np
    >>> from thermolib.enhance import PCA
    >>> frames = np.random.default_rng(0).random((200, 12, 16))
    >>> PCA(components=4).fit_transform(frames).shape
    (4, 12, 16)
    """

    name = "PCA"
    components: int = IMAGES
    scaling: Scaling = "curve"

    def fit(self, cooling: Data) -> Self:
        cooling = as_cooling(cooling)
        curves = cooling.curves
        self.scaler = scaler = Scaler(curves, self.scaling)
        # Subtracting a typical curve first keeps float32 from rounding at the size of a 295 K offset.
        self.typical = curves[:: 1 + len(curves) // 256].mean(axis=0, dtype=np.float64).astype(np.float32)
        self.shift = scaler.apply(self.typical[None])[0] * scaler.scale  # what centring leaves of that curve
        gram = _gram(curves.T, self.typical, self.shift)
        gram -= gram.mean(axis=0)  # with the next line, takes out each pixel's mean over time
        gram -= gram.mean(axis=1, keepdims=True)
        gram /= scaler.scale * scaler.scale[:, None]
        frames = len(gram)
        with one_thread():
            vectors = linalg.eigh(gram, subset_by_index=(max(frames - self.components, 0), frames - 1))[1][:, ::-1]
        # An eigenvector's sign is arbitrary: make its largest entry positive.
        self.vectors = vectors * np.sign(vectors[np.abs(vectors).argmax(axis=0), range(vectors.shape[1])])
        return self

    def scores(self, curves: np.ndarray) -> np.ndarray:
        """(pixels, time) -> (pixels, components)."""
        weights = self.vectors.T / self.scaler.scale
        centred = (weights - weights.mean(axis=1, keepdims=True)).astype(np.float32)
        parts = map_blocks(lambda block: centred @ (block - self.typical[:, None]), curves.T)
        return np.hstack(list(parts)).T + weights @ self.shift

    def transform(self, cooling: Data) -> np.ndarray:
        cooling = as_cooling(cooling)
        return cooling.as_images(self.scores(cooling.curves))

    def denoise(self, cooling: Data) -> np.ndarray:
        """The record (time, y, x) rebuilt from its components."""
        cooling = as_cooling(cooling)
        return cooling.as_images(self.scaler.undo(self.scores(cooling.curves) @ self.vectors.T, cooling.curves))


def _gram(values: np.ndarray, typical: np.ndarray, shift: np.ndarray) -> np.ndarray:
    """X Xᵀ for X = `values` (time, pixels) - `typical` + `shift`, as exact as float64 and as fast as float32.

    A float32 product loses the weak components beside the strong ones. So X is split as B Z + R, where B holds
    `shift` and the strong directions of a sample. Only R, which is little more than noise, is squared in float32.
    """
    frames = len(values)
    sample = (values[:, :: 1 + values.shape[1] // 128] - typical[:, None]).astype(np.float64)
    with one_thread():
        leading = sample @ linalg.eigh(sample.T @ sample)[1][:, -STRONG:]
        strong = linalg.qr(np.c_[np.ones(frames), leading], mode="economic")[0].astype(np.float32)

    def products(block: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        rest = block - typical[:, None]
        z = np.vstack([strong.T @ rest, np.ones_like(rest[0])])
        for first in range(0, frames, CACHED_FRAMES):
            rest[first : first + CACHED_FRAMES] -= strong[first : first + CACHED_FRAMES] @ z[:-1]
        return rest @ rest.T, z @ rest.T, z.astype(np.float64) @ z.T

    basis = np.c_[strong, shift]
    rr, zr, zz = totals = [np.zeros(shape) for shape in ((frames, frames), basis.T.shape, (basis.shape[1],) * 2)]
    for parts in map_blocks(products, values, 7000):
        for total, part in zip(totals, parts, strict=True):
            total += part
    with one_thread():
        half = basis @ (zr + zz @ basis.T / 2)
    return rr + half + half.T
