"""Transient 3-D conduction in a plate, by finite volumes.

    ρc ∂T/∂t = ∇·(k ∇T) + q,    -k ∂T/∂n = h T on the front and back,    insulated edges

T is the rise above ambient in K, and everything is in SI units. Nodes lie on the surface and on
every interface. Each step is Strang-split: through the thickness, where the thin layers make the
problem stiff, it is exact (a matrix exponential for each kind of column); sideways it is explicit.
"""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
from scipy.linalg import expm

STEP_SHARE = 0.03  # the longest step, as a share of the time since the heating last switched


@dataclass(frozen=True)
class Plate:
    """Layers between the node depths `z` (nodes,), on square cells of side `cell`.

    The property arrays are (y, x, nodes - 1); a layer with zero capacity has been drilled away.
    """

    z: np.ndarray
    cell: float
    capacity: np.ndarray  # ρc, J/m³K
    k_through: np.ndarray  # W/mK
    k_lateral: np.ndarray
    loss: float = 0.0  # h, W/m²K

    def on_nodes(self, per_volume: np.ndarray) -> np.ndarray:
        """Integrates a layer quantity over each node's two half layers: (..., nodes - 1) -> (..., nodes)."""
        half = per_volume * np.diff(self.z) / 2
        nothing = np.zeros_like(half[..., :1])
        return np.concatenate([half, nothing], axis=-1) + np.concatenate([nothing, half], axis=-1)


def _ratio(top: np.ndarray | float, bottom: np.ndarray) -> np.ndarray:
    return np.divide(top, bottom, out=np.zeros(bottom.shape), where=bottom > 0)


def lateral_conductances(plate: Plate) -> list[np.ndarray]:
    """Between neighbouring nodes along y and along x, in W/m²K: two half cells in series."""
    k = plate.k_lateral
    pairs = ((k[1:], k[:-1]), (k[:, 1:], k[:, :-1]))
    return [plate.on_nodes(_ratio(2 * a * b, a + b)) / plate.cell**2 for a, b in pairs]


class _Through:
    """Exact steps of every column on its own."""

    def __init__(self, plate: Plate, heating_rate: np.ndarray) -> None:
        layers = np.concatenate([plate.capacity, plate.k_through], axis=-1).reshape(-1, 2 * len(plate.z) - 2)
        # One number per column stands for its layers: sorting whole rows would cost more than the solve.
        _, first, kind = np.unique(np.log1p(layers) @ np.sqrt(np.arange(2, layers.shape[1] + 2) + np.pi), True, True)
        self.columns = [np.flatnonzero(kind == index) for index in range(len(first))]
        self.rates = [self._rate(plate, *np.split(layers[index], 2)) for index in first]
        self.heating_rate = heating_rate.reshape(len(layers), -1)
        self.cache: dict[float, list[tuple[np.ndarray, np.ndarray]]] = {}

    @staticmethod
    def _rate(plate: Plate, capacity: np.ndarray, conductivity: np.ndarray) -> np.ndarray:
        conductance = conductivity / np.diff(plate.z)
        flow = np.diag(conductance, 1) + np.diag(conductance, -1)
        flow -= np.diag(flow.sum(axis=1))
        for face in (0, np.count_nonzero(capacity)):  # the back face is the bottom of the hole, if any
            flow[face, face] -= plate.loss
        return _ratio(1.0, plate.on_nodes(capacity))[:, None] * flow

    def step(self, temperature: np.ndarray, dt: float, heated: bool) -> None:
        nodes = temperature.shape[-1]
        if dt not in self.cache:
            # The top row of exp([[A, I], [0, 0]] dt) holds exp(A dt) and its integral over the step.
            blocks = (np.block([[rate, np.eye(nodes)], [np.zeros((nodes, 2 * nodes))]]) for rate in self.rates)
            self.cache[dt] = [
                (top[:, :nodes].T.copy(), top[:, nodes:].T.copy())
                for top in (expm(block * dt)[:nodes].astype(np.float32) for block in blocks)
            ]
        flat = temperature.reshape(-1, nodes)
        for columns, (decay, gain) in zip(self.columns, self.cache[dt], strict=True):
            moved = flat.take(columns, axis=0) @ decay
            flat[columns] = moved + self.heating_rate[columns] @ gain if heated else moved


class _Lateral:
    """Explicit exchange between neighbouring columns."""

    def __init__(self, plate: Plate) -> None:
        self.along_y, self.along_x = (links.astype(np.float32) for links in lateral_conductances(plate))
        self.per_capacity = _ratio(1.0, plate.on_nodes(plate.capacity)).astype(np.float32)
        fastest = _ratio(plate.on_nodes(plate.k_lateral), plate.on_nodes(plate.capacity)).max() / plate.cell**2
        self.longest_step = 1 / (6 * fastest)  # where the leading errors in time and space cancel

    def step(self, temperature: np.ndarray, dt: float) -> None:
        down, across = np.diff(temperature, axis=0), np.diff(temperature, axis=1)
        down *= self.along_y
        across *= self.along_x
        gained = np.zeros_like(temperature)
        gained[:-1] = down
        gained[1:] -= down
        gained[:, :-1] += across
        gained[:, 1:] -= across
        gained *= self.per_capacity
        gained *= dt
        temperature += gained


def conduct(
    plate: Plate, energy: np.ndarray, fps: float, frames: int, pulse_frames: int = 0
) -> Iterator[tuple[int, np.ndarray]]:
    """Yields (frame, temperature (y, x, nodes)) from frame 0 to `frames`, skipping frames late on.

    `energy` (y, x, nodes), in J/m², is released evenly over `pulse_frames`, or at once if that is 0.
    """
    deposit = _ratio(energy, plate.on_nodes(plate.capacity)).astype(np.float32)
    through, lateral = _Through(plate, deposit * (fps / max(pulse_frames, 1))), _Lateral(plate)
    temperature = np.zeros_like(deposit) if pulse_frames else deposit
    frame = 0
    while frame < frames:
        yield frame, temperature.copy()
        heated = frame < pulse_frames
        since, until = (0, min(pulse_frames, frames)) if heated else (pulse_frames, frames)
        stride = min(2 ** int(np.log2(max(STEP_SHARE * (frame - since), 1))), until - frame)
        parts = int(np.ceil(stride / fps / lateral.longest_step))
        dt = stride / fps / parts
        through.step(temperature, dt / 2, heated)
        for part in range(1, parts + 1):
            lateral.step(temperature, dt)
            through.step(temperature, dt if part < parts else dt / 2, heated)
        frame += stride
    yield frame, temperature


def front_face(
    plate: Plate, energy: np.ndarray, fps: float, frames: int, pulse_frames: int = 0, binning: int = 1
) -> np.ndarray:
    """The front face at times 1/fps … frames/fps, (frames, y, x), averaged over `binning`² cells a pixel."""
    height, width = (side // binning for side in energy.shape[:2])
    surface = np.empty((frames + 1, height, width), np.float32)
    last = 0
    for frame, temperature in conduct(plate, energy, fps, frames, pulse_frames):
        surface[frame] = temperature[..., 0].reshape(height, binning, width, binning).mean(axis=(1, 3))
        surface[last : frame + 1] = np.linspace(surface[last], surface[frame], frame - last + 1)
        last = frame
    return surface[1:]
