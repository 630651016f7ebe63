"""Fits the sound material's curve: when the lamp was on, how long heat takes to cross the wall, and the losses."""

from typing import NamedTuple

import numpy as np
from scipy import optimize

from thermolib.inspection.plate_model import Lamp, Sampling, back_face, front_face
from thermolib.recording.excitation import Excitation

SHORTEST = 0.25  # of L²/α: by then the back wall has raised a flashed face by 4%
LEAST_MISFIT = 0.002  # no real curve follows the model more closely
WORST_ERROR = 0.25


class Wall(NamedTuple):
    """`thickness` is ℓ = L/√α, and `error` the relative error of the diffusivity that follows from it."""

    lamp: Lamp
    thickness: float
    loss: float
    error: float
    duration: float  # from the start of the heating to the last frame

    @property
    def objection(self) -> str | None:
        """Why the `thickness` cannot be trusted, if it cannot."""
        if self.duration < SHORTEST * self.thickness**2:
            return "the recording is too short to see the back wall"
        if not self.error < WORST_ERROR:
            return "the sound material's curve does not time the back wall well enough"
        return None


def fit_wall(sampling: Sampling, curve: np.ndarray, clock: np.ndarray, test: Excitation, steps: np.ndarray) -> Wall:
    """From the sound material's rise `curve` (groups,). The camera's level jumps at the times `steps`.

    Stray light from the lamp and a drift of the camera join the fit only if they more than halve its misfit.
    """
    tick, span = np.median(np.diff(clock)), clock[-1] - clock[test.cold - 1]
    face = back_face if test.kind == "transmission" else front_face
    first, last = clock[test.cold], clock[min(test.end, len(clock) - 1)]
    starts = {"transmission": (clock[0] - span / 10, first), "flash": (first - 1.6 * tick, last - tick / 10)}
    earliest, latest = starts.get(test.kind, (first - 2 * tick, first - tick / 10))
    # A frame soon after a switch of the lamp depends on details that the model lacks.
    settled = (sampling.times[:, None] - [first, last] + tick).clip(min=0).T
    settled = np.where(settled[1] > 0, settled[1], settled[0])
    weights = 1 / np.hypot(curve, 0.3 * np.median(np.abs(curve))) / (1 + 4 * tick / np.maximum(settled, tick))
    if test.kind == "transmission":
        weights = np.full_like(curve, 1 / curve.max())

    def wall_of(x: np.ndarray, error: float = 0.0) -> Wall:
        start, thickness = earliest + x[0] * (latest - earliest), np.sqrt(span * np.exp(x[2]))
        stop = {"pulse": last + x[1] * tick, "step": np.inf}.get(test.kind, start)
        return Wall(Lamp(start, stop), thickness, x[3] / thickness, error, clock[-1] - start)

    def residual(x: np.ndarray, with_nuisances: bool) -> np.ndarray:
        lamp, thickness, loss, *_ = wall_of(x)
        columns = [sampling.heating(lamp) @ sampling.in_time(face(sampling.q, thickness, loss))]
        columns += [sampling.means(1.0 * (sampling.since(step - tick / 2) > 0)) for step in steps]
        if test.kind == "transmission":  # the cold frames hold the first of the rise
            columns.append(np.ones_like(curve))
        if lamp.stop > lamp.start:  # the lamp is mirrored in the part for as long as it is on
            columns.append(sampling.means(np.sign(sampling.since(lamp.start)) - np.sign(sampling.since(lamp.stop))))
        if with_nuisances:
            on, off = (np.exp(-sampling.since(moment) / (span * np.exp(x[4]))) for moment in lamp)
            columns += [sampling.means(off - on if lamp.stop > lamp.start else on), sampling.times - clock[0]]
        design = np.column_stack(columns) * weights[:, None]
        rest = curve * weights - design @ np.linalg.lstsq(design, curve * weights)[0]
        # A thin wall that loses much heat can mimic a thick one, but is far less likely.
        return np.r_[rest, LEAST_MISFIT * np.linalg.norm(curve * weights) * x[3]]

    def best_fit(with_nuisances: bool) -> tuple[float, Wall]:
        bounds, options = ([0, -1, -7, 0, -7], [1, 1, 4, 1.5, 0]), {"args": (with_nuisances,), "max_nfev": 25}
        guesses = (np.array([0.5, 0, wall, 0.05, -2.5]) for wall in (-1.5, 0, 1.5))
        fits = (optimize.least_squares(residual, guess, bounds=bounds, ftol=1e-3, **options) for guess in guesses)
        fit = min(fits, key=lambda one: one.cost)
        misfit = float(np.linalg.norm(fit.fun) / np.linalg.norm(curve * weights))
        # What is left is no noise but a smooth error of the model, and all of it may mimic another wall.
        others = np.delete(fit.jac, 2, axis=1)
        own = fit.jac[:, 2] - others @ np.linalg.lstsq(others, fit.jac[:, 2])[0]
        error = np.hypot(misfit, LEAST_MISFIT) * np.linalg.norm(curve * weights) / max(np.linalg.norm(own), 1e-9)
        return misfit, wall_of(fit.x, float(error))

    (plain_misfit, plain), (misfit, cluttered) = best_fit(False), best_fit(True)
    return cluttered if plain_misfit > max(2 * misfit, LEAST_MISFIT) else plain
