"""The detector's map as one more of paper A's methods."""

from dataclasses import dataclass

import numpy as np

from thermolib.enhance.method import Data, Method
from thermolib.inspection.detector import detect
from thermolib.inspection.network import Network
from thermolib.nn.training import with_weights
from thermolib.recording.bands import Bands, band_groups
from thermolib.recording.excitation import Excitation
from thermolib.recording.preprocessing import as_cooling, average_groups
from thermolib.store import Result, shipped_weights


@dataclass
class DefectMap(Method):
    """A single image, in which higher is more suspect. Like the other methods, it is shown only the cooling.

    >>> from thermolib import DefectMap
    >>> from thermolib.simulation import Panel
    >>> DefectMap().fit_transform(Panel("PVC", pixels=32).specimen().recording).shape
    (1, 32, 32)
    """

    name = "Defect map"
    weights: Result | None = None  # of a detector of your own training

    def transform(self, cooling: Data) -> np.ndarray:
        cooling = as_cooling(cooling)
        samples = np.repeat(np.arange(len(cooling.rise)), [len(group) for group in cooling.groups] or 1)
        pictures = average_groups(cooling.rise, band_groups(samples, cooling.times, Excitation("flash")), 0.0)
        network = with_weights(Network(), self.weights or shipped_weights("detector"))
        return detect(network, Bands(pictures, cooling.has_baseline, "flash")).log_odds[None]
