"""Solves dx/dt = -M x + heating, for a sparse symmetric M that is too stiff for explicit steps.

Lanczos's recurrence shrinks M to a tridiagonal matrix, whose modes decay exactly. It needs about
√(fastest rate × duration) products with M, where explicit steps need the square of that.
"""

import numpy as np
from scipy import linalg, sparse

ACCURACY = 1e-4  # of the heat put in


def steps_needed(fastest_rate: float, duration: float) -> int:
    """The products with M that reach the `ACCURACY`."""
    return 10 + int(np.sqrt(-np.log(ACCURACY) * fastest_rate * duration))


def response(
    matrix: sparse.csr_array, heat: np.ndarray, times: np.ndarray, pulse_s: float, watched: np.ndarray
) -> np.ndarray:
    """x[watched] at `times`, (times, watched), when `heat` is added to x evenly over the first `pulse_s` > 0."""
    fastest = 2 * matrix.diagonal().max()  # Gershgorin's bound
    steps = min(len(heat), steps_needed(fastest, times.max()))
    previous, vector = np.zeros_like(heat), heat / np.linalg.norm(heat)
    diagonal, beside, seen = np.zeros(steps), np.zeros(steps), np.zeros((steps, len(watched)))
    for step in range(steps):
        seen[step] = vector[watched]
        following = matrix @ vector - beside[step - 1] * previous
        diagonal[step] = following @ vector
        following -= diagonal[step] * vector
        beside[step] = np.linalg.norm(following)
        previous, vector = vector, following / beside[step]

    rates, modes = linalg.eigh_tridiagonal(diagonal, beside[:-1])
    rates, t = np.maximum(rates, 1e-14), times[:, None]
    decays = -np.expm1(-rates * np.minimum(t, pulse_s)) / (rates * pulse_s) * np.exp(-rates * (t - pulse_s).clip(0))
    return (decays * modes[0]) @ modes.T @ seen * np.linalg.norm(heat)
