"""The finite volumes of `conduction`, for a plate in which metal would force the explicit steps to be tiny.

With C the nodes' capacities and G their conductances, C dT/dt = -G T + q. Lanczos's recurrence shrinks
C^-½ G C^-½ to a tridiagonal matrix, whose modes decay exactly. It needs about √(fastest rate × duration) products
with G, where explicit steps need the square of that.
"""

import numpy as np
from scipy import linalg, sparse

from thermolib.simulation.conduction import Plate, lateral_conductances

ACCURACY = 1e-4  # of the heat put in


def _conductance_matrix(plate: Plate) -> sparse.csr_array:
    """G in W/m²K, over the nodes in the order (y, x, depth)."""
    index = np.arange(plate.capacity[..., 0].size * len(plate.z)).reshape(*plate.capacity.shape[:2], -1)
    links = [*lateral_conductances(plate), plate.k_through / np.diff(plate.z)]
    first, second = (np.concatenate([np.delete(index, end, axis).ravel() for axis in range(3)]) for end in (-1, 0))
    between = sparse.csr_array((np.concatenate([link.ravel() for link in links]), (first, second)), (index.size,) * 2)
    between += between.T
    depth = np.arange(len(plate.z))
    faces = (depth == 0) | (depth == np.count_nonzero(plate.capacity, axis=-1)[..., None])
    return sparse.csr_array(sparse.diags_array(between.sum(axis=1) + plate.loss * faces.ravel()) - between)


def front_face_at(plate: Plate, energy: np.ndarray, times: np.ndarray, pulse_s: float) -> np.ndarray:
    """The front face's rise in K at `times` in s, (times, y, x). It is 0 where the plate is cut away.

    `energy` (y, x, nodes), in J/m², is released evenly over the first `pulse_s` > 0 seconds.
    """
    capacity = plate.on_nodes(plate.capacity)
    solid = np.flatnonzero(capacity)
    scale = capacity.ravel()[solid] ** -0.5
    matrix = sparse.csr_array(_conductance_matrix(plate)[solid][:, solid] * scale * scale[:, None])
    on_face = np.flatnonzero(solid % len(plate.z) == 0)
    fastest = 2 * matrix.diagonal().max()  # Gershgorin's bound
    steps = min(len(solid), 10 + int(np.sqrt(-np.log(ACCURACY) * fastest * times.max())))

    start = scale * energy.ravel()[solid]
    previous, vector = np.zeros_like(start), start / np.linalg.norm(start)
    diagonal, beside, faces = np.zeros(steps), np.zeros(steps), np.zeros((steps, len(on_face)))
    for step in range(steps):
        faces[step] = vector[on_face]
        following = matrix @ vector - beside[step - 1] * previous
        diagonal[step] = following @ vector
        following -= diagonal[step] * vector
        beside[step] = np.linalg.norm(following)
        previous, vector = vector, following / beside[step]

    rates, modes = linalg.eigh_tridiagonal(diagonal, beside[:-1])
    rates, t = np.maximum(rates, 1e-14), times[:, None]
    response = -np.expm1(-rates * np.minimum(t, pulse_s)) / (rates * pulse_s) * np.exp(-rates * (t - pulse_s).clip(0))
    rise = np.zeros((len(times), *capacity.shape[:2]))
    rise[:, capacity[..., 0] > 0] = (response * modes[0]) @ modes.T @ faces * scale[on_face] * np.linalg.norm(start)
    return rise
