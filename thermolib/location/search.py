"""Finds the bodies: begins with a ball, and keeps the best of a few changes for as long as one clearly helps."""

from collections.abc import Iterable, Iterator

import numpy as np

from thermolib.location.bodies import Bodies
from thermolib.location.cells import Axis, Cells, cell_sides
from thermolib.location.experiment import Experiment
from thermolib.location.fitting import Fit, Fitter
from thermolib.location.reduction import Reduced, smooth_power

SIGNIFICANT, LEAST_SHARE = 100, 0.004  # the fall in χ² that a body must bring, and its least share of the signal
CLEARLY = 30  # the fall in the cost that a further body, or a further unknown, must bring
# Among many sources each explains little of what is left. So this much is enough, if it is a fair share of the signal.
AMONG_MANY, FAIR_SHARE = 5, 0.03
# How far a fit is taken: the most steps, and the least fall in the cost that is worth another
GLANCE, TRIAL, FINAL = (4, 1.0), (15, 2.0), (20, 0.2)

Proposal = tuple[Experiment, Bodies]


def best_ball(record: Reduced, experiments: Iterable[Experiment], residual: np.ndarray) -> tuple[Proposal, float]:
    """The small ball that explains most of `residual`, under which of the `experiments`; and the fall in χ²."""
    view, found = record.view, []
    for experiment in experiments:
        # Points in ten layers, which lie closer together near the surface
        depths, extent = experiment.thickness * np.linspace(0.2, 0.95, 10) ** 2, view.extent(experiment)
        everywhere = Cells(Axis(0, experiment.thickness / 100, 100), *view.places)
        matches = view.back_projection(experiment, residual * record.weights, everywhere)
        for depth in depths:
            layer = matches[int(depth / everywhere.depth.side)]
            row, column = np.unravel_index(layer.argmax(), layer.shape)
            centre = depth, everywhere.y.centres[row], everywhere.x.centres[column]
            ball = Bodies.ellipsoid(centre, max(0.35 * depth, 1) * np.eye(3))
            cells = Cells.over(ball.boxes()[0], cell_sides(ball.boxes(), extent)[0], extent)
            film = record.weighted(view.surface(experiment, [cells], [ball.heat(cells, extent)[0]])).astype(float)
            found.append((experiment, ball, np.vdot(film, residual), np.vdot(film, film)))
    experiments, balls, matches, powers = zip(*found, strict=True)
    heats = np.maximum(matches / np.add(powers, 1e-6 * max(powers) + 1e-30), 1e-20)
    gains = heats**2 * powers
    best = int(gains.argmax())
    return (experiments[best], balls[best]._replace(log_heat=np.log(heats[[best]]))), float(gains[best])


def cheapest(fitter: Fitter, fits: Iterable[Fit]) -> Fit:
    """The one of the `fits` with the lowest cost, when each body has its price."""
    fits = list(fits)
    closest = min(fits, key=lambda fit: fit.misfit)
    variance, price = fitter.variance(closest), _price(fitter, closest)
    return min(fits, key=lambda fit: fitter.cost(fit, variance) + price * fit.bodies.size)


def best_of(fitter: Fitter, proposals: Iterable[Proposal], effort: tuple[int, float] = GLANCE) -> Fit:
    """Takes a few steps from each of the `proposals`, and more from the best."""
    fits = (fitter.refined(fitter.fit_of(*proposal), *effort) for proposal in proposals)
    return fitter.refined(cheapest(fitter, fits), *TRIAL)


def _changes(fitter: Fitter, fit: Fit) -> Iterator[Bodies]:
    """A further ball where heat is missing; and the body that lies where the fit is worst, split or made a ring."""
    (_, ball), _ = best_ball(fitter.record, [fit.experiment], fit.residual)
    footprints = np.square(fitter.films(fit)).sum(axis=1)
    footprints /= footprints.max(axis=(1, 2), keepdims=True) + 1e-30
    worst = int(np.tensordot(np.sqrt(footprints), np.square(fit.residual).sum(axis=0)).argmax())
    others = fit.bodies.without(worst)
    yield Bodies.joined([others, fit.bodies.pick([worst]), ball])

    points, heat = fit.cells[worst].centres, fit.heat[worst].ravel().astype(float)
    whole = Bodies.like(points, heat)
    for side in whole.axes[0, :, 1:].T @ (points - whole.centre.T) > 0:
        yield Bodies.joined([others, *(Bodies.like(points, heat * half + 1e-9 * heat) for half in (side, ~side))])
    if not fit.bodies.hole[worst]:
        yield Bodies.joined([others, whole._replace(axes=0.8 * whole.axes, hole=np.array([0.75]))])


def _price(fitter: Fitter, fit: Fit) -> float:
    """The fall in the cost that is worth a further body."""
    variance, power = fitter.variance(fit), fitter.record.power
    clear = np.clip(FAIR_SHARE**2 * power / variance, AMONG_MANY, CLEARLY)
    return float(max(clear, SIGNIFICANT / variance, LEAST_SHARE**2 * power / variance))


def changed(fitter: Fitter, fit: Fit) -> Fit | None:
    """With the best of the `_changes`, if that explains a clear part of what is left."""
    price, variance = _price(fitter, fit), fitter.variance(fit)
    if smooth_power(fit.residual) < price * variance:
        return None
    starts = (fitter.fit_of(fit.experiment, bodies) for bodies in _changes(fitter, fit))
    glances = (fitter.refined(start, *GLANCE, held=fit.bodies.size - 1) for start in starts)
    trial = fitter.refined(min(glances, key=lambda each: fitter.cost(each, variance)), *TRIAL)
    return trial if fitter.cost(fit, variance) - fitter.cost(trial, variance) > price else None


def grown(fitter: Fitter, fit: Fit) -> Fit:
    """`changed` for as long as that helps."""
    while better := changed(fitter, fit):
        fit = better
    return fit


def pruned(fitter: Fitter, fit: Fit) -> Fit:
    """Without those of the faintest bodies that the others can stand in for."""
    while fit.bodies.size > 1:
        faintest = int(np.square(fitter.films(fit)).sum(axis=(1, 2, 3)).argmin())
        trial = fitter.refined(fitter.fit_of(fit.experiment, fit.bodies.without(faintest)), 8, 3.0)
        variance = fitter.variance(fit)
        if fitter.cost(trial, variance) - fitter.cost(fit, variance) > _price(fitter, fit):
            break
        fit = trial
    return fit


def is_clearly_better(fitter: Fitter, fit: Fit, other: Fit) -> bool:
    """Does `fit` beat the `other` by the price of two bodies, once each has paid for its own?"""
    variance, spared = fitter.variance(fit), other.bodies.size - fit.bodies.size
    return fitter.cost(other, variance) - fitter.cost(fit, variance) > (2 - spared) * _price(fitter, fit)
