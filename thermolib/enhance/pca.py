"""Principal component thermography."""

from dataclasses import dataclass
from typing import Self

import numpy as np
from scipy import linalg

from thermolib.enhance.method import IMAGES, Method, Scaler, Scaling
from thermolib.recording.preprocessing import Cooling

BLOCK = 4096  # pixels at a time, so that no float64 copy of the recording is made


@dataclass
class PCA(Method):
    """Scores Ŝ V of the scaled curves Ŝ (pixels, time) on their leading right singular vectors V."""

    name = "PCA"
    components: int = IMAGES
    scaling: Scaling = "curve"

    def fit(self, cooling: Cooling) -> Self:
        curves = cooling.curves
        self.scaler = Scaler(curves, self.scaling)
        gram = sum(block.T @ block for block in map(self.scaler.apply, _blocks(curves)))
        frames = curves.shape[1]
        vectors = linalg.eigh(gram, subset_by_index=(max(frames - self.components, 0), frames - 1))[1][:, ::-1]
        # An eigenvector's sign is arbitrary: make its largest entry positive.
        self.vectors = vectors * np.sign(vectors[np.abs(vectors).argmax(axis=0), range(vectors.shape[1])])
        return self

    def scores(self, curves: np.ndarray) -> np.ndarray:
        """(pixels, time) -> (pixels, components)."""
        return np.concatenate([self.scaler.apply(block) @ self.vectors for block in _blocks(curves)])

    def transform(self, cooling: Cooling) -> np.ndarray:
        return cooling.as_images(self.scores(cooling.curves))

    def denoise(self, cooling: Cooling) -> np.ndarray:
        """The record (time, y, x) rebuilt from its components."""
        return cooling.as_images(self.scaler.undo(self.scores(cooling.curves) @ self.vectors.T, cooling.curves))


def _blocks(curves: np.ndarray) -> list[np.ndarray]:
    return np.split(curves, range(BLOCK, len(curves), BLOCK))
