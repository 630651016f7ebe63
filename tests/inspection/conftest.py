import numpy as np
import pytest

from thermolib import Recording
from thermolib.materials import MATERIALS
from thermolib.simulation.conduction import Plate, front_face


@pytest.fixture(scope="session")
def film():
    """Films a 64×80 PVC plate of 3 mm with 1 mm pixels, by the solver that the detector was not trained on.

    The `holes` lie under 1 mm of cover. The lamp is uneven and the columns are noisy.
    """
    y, x = np.indices((64, 80))

    def make(holes, change=lambda rise: rise, pulse_frames=0, frames=240, absorbs=1):
        pvc, z = MATERIALS["PVC"], np.r_[np.linspace(0, 1, 9) ** 2, 1.25, 1.5, 1.8, 2.2, 2.6, 3] / 1000
        solid = np.ones((64, 80, 14))
        solid[holes, 8:] = 0
        energy = np.zeros((64, 80, 15))
        energy[..., 0] = (6000 + 150 * pulse_frames) * np.exp(-((y - 20) ** 2 + (x - 30) ** 2) / 90**2) * absorbs
        body = Plate(z, 1e-3, pvc.capacity * solid, pvc.k_through * solid, pvc.k_lateral * solid, 10)
        rise = np.pad(change(front_face(body, energy, 4, frames, pulse_frames)), ((8, 0), (0, 0), (0, 0)))
        rng = np.random.default_rng(0)
        noise = rng.normal(0, 0.025, rise.shape) + rng.normal(0, 0.01, (len(rise), 1, 80))
        return Recording(295 + rise + noise, np.arange(len(rise)) / 4, "K")

    return make
