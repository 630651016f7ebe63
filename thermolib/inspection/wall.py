"""Fits the sound material's curve: when the lamp was on, how long heat takes to cross the wall, and the losses."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from scipy import optimize

from thermolib.inspection.departures import Departures
from thermolib.inspection.plate_model import UNIFORM, Lamp, Layering, Sampling, back_face, front_face
from thermolib.materials import Layer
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
    misfit: float = 0.0  # as a share of the curve
    strains: tuple[float, ...] = ()  # of its layers, if it has several: see `Departures`
    bend: float = 0.0  # the camera's values grow as exp(bend·T) - 1, where T is the rise over the curve's highest
    layering: Layering = UNIFORM

    @property
    def visible(self) -> float:
        """The `thickness`, or as much of it as the recording is long enough to show."""
        return min(self.thickness, self.layering.depth_reached(np.sqrt(self.duration / SHORTEST)))

    @property
    def objection(self) -> str | None:
        """Why the `thickness` cannot be trusted, if it cannot."""
        if self.visible < self.thickness:
            return "the recording is too short to see the back wall"
        if not self.error < WORST_ERROR:
            return "the sound material's curve does not time the back wall well enough"
        return None


class Unknowns(NamedTuple):
    """What the fit varies, each scaled to be near 1. The span is the time from the last cold frame to the end."""

    start: float  # of the lamp, from 0 at the earliest moment that the frames allow to 1 at the latest
    stop: float  # of a long pulse, in frames after the hottest one
    log_crossing: float  # ℓ² over the span
    biot: float  # the loss times ℓ
    log_glow: float  # how long the lamp's stray light lingers, over the span


LOWEST = Unknowns(start=0, stop=-1, log_crossing=-7, biot=0, log_glow=-7)
HIGHEST = Unknowns(start=1, stop=1, log_crossing=4, biot=1.5, log_glow=0)
GUESSES = [Unknowns(start=0.5, stop=0, log_crossing=value, biot=0.05, log_glow=-2.5) for value in (-1.5, 0, 1.5)]
CROSSING, COUNT = Unknowns._fields.index("log_crossing"), len(Unknowns._fields)


def _search_space(
    span: float, between: tuple[float, float] | None, departures: Departures | None
) -> tuple[np.ndarray, tuple]:
    """The values from which a fit starts, and their bounds: the `Unknowns`, and then any `departures`."""
    lowest, highest = LOWEST, HIGHEST
    if between := departures.between if departures else between:
        low, high = np.log(np.square(between) / span)
        lowest, highest = lowest._replace(log_crossing=low), highest._replace(log_crossing=high)
    if not departures:
        return np.unique(np.clip(GUESSES, lowest, highest), axis=0), (lowest, highest)
    start = np.r_[GUESSES[0]._replace(log_crossing=(low + high) / 2), departures.guess]
    return start[None], (np.r_[lowest, departures.lowest], np.r_[highest, departures.highest])


def fit_wall(
    sampling: Sampling,
    curve: np.ndarray,
    clock: np.ndarray,
    test: Excitation,
    steps: np.ndarray,
    layers: Sequence[Layer] = (),
    between: tuple[float, float] | None = None,
) -> Wall:
    """From the sound material's rise `curve` (groups,). The camera's level jumps at the times `steps`.

    Stray light from the lamp and a drift of the camera join the fit only if they more than halve its misfit. The
    thickness may be held `between` two values of ℓ. The `Departures` of `layers` are fitted too.
    """
    tick, span = np.median(np.diff(clock)), clock[-1] - clock[max(test.cold - 1, 0)]
    traits, first, last = test.traits, clock[test.cold], clock[min(test.end, len(clock) - 1)]
    if traits.is_from_behind:
        face, earliest, latest = back_face, clock[0] - span / 10, first
        weights = np.full_like(curve, 1 / curve.max())
    elif not test.cold:  # whatever heated the part is taken for a flash
        face, earliest, latest, weights = front_face, first - span / 2, first - tick / 10, np.ones_like(curve)
        curve = curve - curve.min()
    else:
        face, earliest, latest = front_face, first - 2 * tick, first - tick / 10
        if traits.is_instant:
            earliest, latest = first - 1.6 * tick, last - tick / 10
        # A frame soon after a switch of the lamp depends on details that the model lacks.
        since_on, since_off = (sampling.times[:, None] - [first, last] + tick).clip(min=0).T
        settled = np.where(since_off > 0, since_off, since_on)
        weights = 1 / np.hypot(curve, 0.3 * np.median(np.abs(curve))) / (1 + 4 * tick / np.maximum(settled, tick))
    size, departures = np.linalg.norm(curve * weights), Departures(layers) if layers else None
    starts, bounds = _search_space(span, between, departures)

    def wall_of(values: np.ndarray) -> Wall:
        unknowns = Unknowns(*values[:COUNT])
        start = stop = earliest + unknowns.start * (latest - earliest)
        if traits.is_lit:
            stop = last + unknowns.stop * tick if traits.cools else np.inf
        thickness = np.sqrt(span * np.exp(unknowns.log_crossing))
        wall = Wall(Lamp(start, stop), thickness, unknowns.biot / thickness, 0.0, clock[-1] - start)
        if not departures:
            return wall
        strains, layering = (
            departures.strains(thickness, values[COUNT:]),
            departures.layering(thickness, values[COUNT:]),
        )
        return wall._replace(strains=tuple(strains), bend=values[COUNT], layering=layering)

    def residual(values: np.ndarray, with_nuisances: bool) -> np.ndarray:
        unknowns, (lamp, thickness, loss, *_, strains, bend, layering) = Unknowns(*values[:COUNT]), wall_of(values)
        rise = sampling.heating(lamp) @ sampling.in_time(face(sampling.q, thickness, loss, layering))
        columns = [np.expm1(bend * rise / rise.max()) / bend if bend else rise]
        columns += [sampling.means(1.0 * (sampling.since(step - tick / 2) > 0)) for step in steps]
        if traits.is_from_behind or not test.cold:  # the zero is then not quite known
            columns.append(np.ones_like(curve))
        if lamp.stop > lamp.start:  # the lamp is mirrored in the part for as long as it is on
            columns.append(sampling.means(np.sign(sampling.since(lamp.start)) - np.sign(sampling.since(lamp.stop))))
        if with_nuisances:
            on, off = (np.exp(-sampling.since(moment) / (span * np.exp(unknowns.log_glow))) for moment in lamp)
            columns += [sampling.means(off - on if lamp.stop > lamp.start else on), sampling.times - clock[0]]
        design = np.column_stack(columns) * weights[:, None]
        rest = curve * weights - design @ np.linalg.lstsq(design, curve * weights)[0]
        # A thin wall that loses much heat can mimic a thick one, but is far less likely.
        return np.r_[rest, LEAST_MISFIT * size * np.r_[unknowns.biot, strains]]

    def best_fit(with_nuisances: bool) -> Wall:
        options = {"bounds": bounds, "ftol": 1e-3, "max_nfev": 25, "args": (with_nuisances,)}
        fit = min((optimize.least_squares(residual, guess, **options) for guess in starts), key=lambda one: one.cost)
        misfit = float(np.linalg.norm(fit.fun) / size)
        # What is left is no noise but a smooth error of the model, and all of it may mimic another wall.
        others = np.delete(fit.jac, CROSSING, axis=1)
        own = fit.jac[:, CROSSING] - others @ np.linalg.lstsq(others, fit.jac[:, CROSSING])[0]
        error = np.hypot(misfit, LEAST_MISFIT) * size / max(np.linalg.norm(own), 1e-9)
        return wall_of(fit.x)._replace(error=float(error), misfit=misfit)

    plain, cluttered = best_fit(False), best_fit(True)
    return cluttered if plain.misfit > max(2 * cluttered.misfit, LEAST_MISFIT) else plain
