"""Transient 3-D conduction in a plate, by finite volumes.

    ρc ∂T/∂t = ∇·(k ∇T) + q,    -k ∂T/∂n = h T on the front and back,    insulated edges

T is the rise above ambient in K, and everything is in SI units. Nodes lie on the surface and on
every interface. Each step is Strang-split: through the thickness, where the thin layers make the
problem stiff, it is exact (a matrix exponential for each kind of column); sideways it is explicit.
A plate with metal in it would need tiny steps, and goes to `lanczos` instead.
"""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
from scipy import sparse
from scipy.linalg import expm

from thermolib.simulation import lanczos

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
    substeps: int = 1  # to each of the longest sideways steps. One errs by up to 1% at the edge of a flaw

    def on_nodes(self, per_volume: np.ndarray) -> np.ndarray:
        """Integrates a layer quantity over each node's two half layers: (..., nodes - 1) -> (..., nodes)."""
        half = per_volume * np.diff(self.z) / 2
        nothing = np.zeros_like(half[..., :1])
        return np.concatenate([half, nothing], axis=-1) + np.concatenate([nothing, half], axis=-1)


def _ratio(top: np.ndarray | float, bottom: np.ndarray) -> np.ndarray:
    return np.divide(top, bottom, out=np.zeros(bottom.shape), where=bottom > 0)


def _lateral_conductances(plate: Plate) -> list[np.ndarray]:
    """Between neighbouring nodes along y and along x, in W/m²K: two half cells in series."""
    k = plate.k_lateral
    pairs = ((k[1:], k[:-1]), (k[:, 1:], k[:, :-1]))
    return [plate.on_nodes(_ratio(2 * a * b, a + b)) / plate.cell**2 for a, b in pairs]


def _longest_step(plate: Plate) -> float:
    """Of the explicit exchange sideways, in seconds. With one substep, the leading errors in time and space cancel."""
    fastest = _ratio(plate.on_nodes(plate.k_lateral), plate.on_nodes(plate.capacity)).max() / plate.cell**2
    return 1 / (6 * max(fastest, 1e-30) * plate.substeps)


def steps_needed(plate: Plate, duration: float) -> tuple[float, float]:
    """Roughly how many passes over the nodes `front_face` makes in `duration` s: by stepping, and by Lanczos."""
    rates = _ratio(plate.on_nodes(plate.k_through / np.diff(plate.z) ** 2), plate.on_nodes(plate.capacity))
    sideways = 1 / _longest_step(plate)
    return duration * sideways, lanczos.steps_needed(4 * (rates.max() + sideways / 3 / plate.substeps), duration)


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
        self.along_y, self.along_x = (links.astype(np.float32) for links in _lateral_conductances(plate))
        self.per_capacity = _ratio(1.0, plate.on_nodes(plate.capacity)).astype(np.float32)
        self.longest_step = _longest_step(plate)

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


def _conductance_matrix(plate: Plate) -> sparse.csr_array:
    """G in W/m²K, over the nodes in the order (y, x, depth)."""
    index = np.arange(plate.capacity[..., 0].size * len(plate.z)).reshape(*plate.capacity.shape[:2], -1)
    links = [*_lateral_conductances(plate), plate.k_through / np.diff(plate.z)]
    first, second = (np.concatenate([np.delete(index, end, axis).ravel() for axis in range(3)]) for end in (-1, 0))
    between = sparse.csr_array((np.concatenate([link.ravel() for link in links]), (first, second)), (index.size,) * 2)
    between += between.T
    depth = np.arange(len(plate.z))
    faces = (depth == 0) | (depth == np.count_nonzero(plate.capacity, axis=-1)[..., None])
    return sparse.csr_array(sparse.diags_array(between.sum(axis=1) + plate.loss * faces.ravel()) - between)


def _by_lanczos(plate: Plate, energy: np.ndarray, times: np.ndarray, pulse_s: float) -> np.ndarray:
    """With C the nodes' capacities, C dT/dt = -G T + q is symmetric in x = √C T."""
    capacity = plate.on_nodes(plate.capacity)
    solid = np.flatnonzero(capacity)
    scale = capacity.ravel()[solid] ** -0.5
    matrix = sparse.csr_array(_conductance_matrix(plate)[solid][:, solid] * scale * scale[:, None])
    on_face = np.flatnonzero(solid % len(plate.z) == 0)
    rise = np.zeros((len(times), *capacity.shape[:2]))
    face = lanczos.response(matrix, scale * energy.ravel()[solid], times, pulse_s, on_face)
    rise[:, capacity[..., 0] > 0] = face * scale[on_face]
    return rise


def front_face(
    plate: Plate, energy: np.ndarray, fps: float, frames: int | np.ndarray, pulse_frames: int = 0, binning: int = 1
) -> np.ndarray:
    """The front face's rise in K, (frames, y, x), averaged over `binning`² cells a pixel.

    A count of `frames` gives the times 1/fps … frames/fps, by stepping. An array gives just those frames, whole or not,
    by Lanczos's method, which suits a plate with metal in it.
    """
    height, width = (side // binning for side in energy.shape[:2])

    def binned(face: np.ndarray) -> np.ndarray:
        return face.reshape(*face.shape[:-2], height, binning, width, binning).mean(axis=(-3, -1))

    if isinstance(frames, np.ndarray):
        return binned(_by_lanczos(plate, energy, frames / fps, max(pulse_frames, 1e-6) / fps))
    surface = np.empty((frames + 1, height, width), np.float32)
    last = 0
    for frame, temperature in conduct(plate, energy, fps, frames, pulse_frames):
        surface[frame] = binned(temperature[..., 0])
        surface[last : frame + 1] = np.linspace(surface[last], surface[frame], frame - last + 1)
        last = frame
    return surface[1:]
