"""A plate's answer to a flash, roughly but in milliseconds, so that training can have thousands of plates.

Depths are shares of the thickness L, times are in units of L²/α, and the steps grow geometrically. Each step is
implicit through the thickness, and sideways it is a blur. `conduction` is the accurate solver.
"""

from dataclasses import dataclass, field

import numpy as np
import torch
from scipy import linalg
from torch import Tensor


@dataclass
class Layers:
    """Cells between the depths `faces` (layers + 1,), under each pixel. The arrays may be changed in place."""

    faces: np.ndarray
    solid: np.ndarray  # (layers, y, x) bool; False where material is missing
    capacity: np.ndarray  # (layers, y, x), relative to the sound material's
    conductivity: np.ndarray  # (layers, y, x) through the thickness, likewise
    resistance: np.ndarray  # (layers - 1, y, x) below each layer, relative to the whole plate's L/k
    spread: tuple[float, float]  # √(α_y/α)·L and √(α_x/α)·L, in pixels
    biot: float = 0.0  # hL/k of the two faces
    edge_loss: float = 0.0  # h·Δx/k at the frame's edges
    spreading: slice = field(default_factory=lambda: slice(None))  # the layers in which heat also flows sideways

    @classmethod
    def sound(cls, faces: np.ndarray, shape: tuple[int, int], spread: tuple[float, float]) -> "Layers":
        """A uniform, insulated plate."""
        ones = np.ones((len(faces) - 1, *shape), np.float32)
        return cls(faces, ones > 0, ones.copy(), ones.copy(), 0 * ones[1:], spread)


def _sideways_modes(size: int, edge_loss: float) -> tuple[Tensor, Tensor]:
    """Eigenvalues and vectors of the second difference along a row of pixels."""
    diagonal = np.full(size, 2.0)
    diagonal[[0, -1]] = 1 + edge_loss
    rates, modes = linalg.eigh_tridiagonal(diagonal, -np.ones(size - 1))
    return torch.tensor(rates, dtype=torch.float32), torch.tensor(modes, dtype=torch.float32)


def _solve_columns(heat: np.ndarray, diagonal: np.ndarray, links: np.ndarray) -> np.ndarray:
    """Thomas's algorithm along the first axis, for every pixel at once and in place."""
    for k, link in enumerate(links):
        share = link / diagonal[k]
        diagonal[k + 1] -= share * link
        heat[k + 1] += share * heat[k]
    heat[-1] /= diagonal[-1]
    for k in reversed(range(len(links))):
        heat[k] += links[k] * heat[k + 1]
        heat[k] /= diagonal[k]
    return heat


def flash_response(plate: Layers, light: np.ndarray, times: np.ndarray, from_behind: bool = False) -> np.ndarray:
    """The front face (times, y, x) after it has absorbed `light` (y, x), which would warm a sound plate by as much.

    There is one step to each of the rising `times`, so the error falls with their spacing. Heat that the blur would
    carry into missing material stays where it is.

    >>> import numpy as np
    >>> from thermolib.simulation.layers import Layers, flash_response
    >>> plate = Layers.sound(np.linspace(0, 1, 9), (4, 4), spread=(2, 2))
    >>> flash_response(plate, np.ones((4, 4)), np.geomspace(0.01, 3, 30))[-1, 0].round(2)
    array([1., 1., 1., 1.], dtype=float32)
    """
    widths = np.diff(plate.faces).astype(np.float32)[:, None, None]
    capacity, solid = plate.capacity * widths, plate.solid
    halves = widths / plate.conductivity / 2
    links = (solid[1:] & solid[:-1]) / (halves[1:] + halves[:-1] + plate.resistance)
    back = solid & ~np.pad(solid[1:], ((0, 1), (0, 0), (0, 0)))
    outflow = np.float32(plate.biot) * back
    outflow[0] += plate.biot
    outflow[1:] += links
    outflow[:-1] += links
    lit = back if from_behind else solid & (np.arange(len(solid)) == 0)[:, None, None]
    temperature = (lit * light / capacity).astype(np.float32)

    modes = [_sideways_modes(size, plate.edge_loss) for size in light.shape]
    present = torch.from_numpy(solid[plate.spreading]).float()
    hollow = np.flatnonzero(~solid[plate.spreading].all(axis=(1, 2)))
    missing = 1 - present[hollow]
    surface = np.empty((len(times), *light.shape), np.float32)
    for number, dt in enumerate(np.diff(times, prepend=0).tolist()):
        temperature = _solve_columns(capacity * temperature, capacity + dt * outflow, dt * links)
        before = torch.from_numpy(temperature[plate.spreading])
        down, across = (
            vectors * torch.exp(-(spread**2 * dt * rates).clamp(max=30)) @ vectors.T
            for (rates, vectors), spread in zip(modes, plate.spread, strict=True)
        )
        after = down @ (before @ across)
        if len(hollow):
            after[hollow] += before[hollow] * (down @ (missing @ across))
            after *= present
        temperature[plate.spreading] = after.numpy()
        surface[number] = temperature[0]
    return surface
