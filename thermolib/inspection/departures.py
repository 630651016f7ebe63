"""How far a real part's layers may depart from the handbook, when they are fitted to its sound material's curve."""

from collections.abc import Sequence

import numpy as np

from thermolib.inspection.plate_model import Layering
from thermolib.materials import Layer

# Of the logs of a layer's capacity and conductivity: how far off they usually are, and how far off they may be.
USUAL, LARGEST = np.array([0.2, 0.4]), np.log([2.5, 3])


def drawn_thickness(layers: Sequence[Layer]) -> float:
    """ℓ of all the `layers`, if the top one has the handbook's diffusivity."""
    return sum(layer.thickness_mm for layer in layers) / 1000 / layers[0].material.diffusivity ** 0.5


class Departures:
    """The further values that a fit varies for a wall of `layers`.

    The first is the camera's bend, since a coating starts tens of times hotter than the wall that it then shows. Then
    come the logs by which each deeper layer's capacity and conductivity depart. The top layer's conductivity is the
    one that gives the wall's thickness ℓ, which therefore lies `between` two values.
    """

    def __init__(self, layers: Sequence[Layer]) -> None:
        self.layers, self.drawn, limits = layers, drawn_thickness(layers), np.tile(LARGEST, len(layers) - 1)
        self.between = self.drawn / np.exp(LARGEST[1] / 2), self.drawn * np.exp(LARGEST[1] / 2)
        self.guess, self.lowest, self.highest = np.r_[0.3, 0 * limits], np.r_[1e-3, -limits], np.r_[3, limits]

    def _logs(self, thickness: float, values: np.ndarray) -> np.ndarray:
        """(layers, 2), the top one's included."""
        return np.r_[0, 2 * np.log(self.drawn / thickness), values[1:]].reshape(-1, 2)

    def strains(self, thickness: float, values: np.ndarray) -> np.ndarray:
        """How unusual the bend and each departure is, in standard deviations."""
        return np.r_[values[0], (self._logs(thickness, values) / USUAL).ravel()]

    def layering(self, thickness: float, values: np.ndarray) -> Layering:
        logs, drawn = self._logs(thickness, values), Layering.of(self.layers, thickness)
        capacity, conductivity = np.exp(logs - logs[0]).T
        return drawn._replace(capacities=capacity * drawn.capacities, k_through=conductivity * drawn.k_through)
