"""Finds the bodies: begins with a ball, and keeps the best of a few changes for as long as one clearly helps."""

from collections.abc import Iterable, Iterator

import numpy as np
import torch
from torch import Tensor

from thermolib.location.bodies import Bodies, Cells
from thermolib.location.experiment import Experiment
from thermolib.location.fitting import Fit, Fitter
from thermolib.location.reduction import Reduced, smooth_power

SIGNIFICANT, LEAST_SHARE = 100, 0.004  # the fall in χ² that a body must bring, and its least share of the signal
CLEARLY = 30  # the fall in the cost that a further body, or a further unknown, must bring
# Among many sources each explains little of what is left. So this much is enough, if it is a fair share of the signal.
AMONG_MANY, FAIR_SHARE = 5, 0.03
# How far a fit is taken: the most steps, and the least fall in the cost that is worth another
GLANCE, TRIAL, FINAL = (4, 0.5), (15, 1.0), (20, 0.2)

Proposal = tuple[Experiment, Bodies]


def best_ball(record: Reduced, experiments: Iterable[Experiment], residual: Tensor) -> tuple[Proposal, float]:
    """The small ball that explains most of `residual`, under which of the `experiments`; and the fall in χ²."""
    view, best = record.view, []
    for experiment in experiments:
        depths = experiment.thickness * torch.linspace(0.2, 0.95, 10) ** 2
        matches = view.back_projection(experiment, residual * record.weights, depths)
        rows, columns = torch.unravel_index(matches.flatten(1).argmax(dim=1), matches.shape[1:])
        centres = torch.stack([depths, view.places[0][rows], view.places[1][columns]], dim=1)
        balls = Bodies.balls(centres, (0.35 * depths).clamp(min=1))
        cells = Cells.over(balls.boxes(), view.extent(experiment))
        films = view.heated(experiment, view.after_an_instant(experiment, cells, balls.heat(cells)[0]))
        films = record.weighted(films).flatten(1).double()
        powers = films.square().sum(dim=1)
        heats = (films @ residual.flatten().double() / (powers + 1e-6 * powers.max() + 1e-30)).clamp(min=1e-20)
        gains = heats**2 * powers
        n = int(gains.argmax())
        best.append(((experiment, balls.pick([n])._replace(log_heat=heats[[n]].log().float())), float(gains[n])))
    return max(best, key=lambda found: found[1])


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
    pictures = fitter.view.after_an_instant(fit.experiment, fit.cells, fit.heat).sum(dim=1)
    footprints = pictures / pictures.amax(dim=(1, 2), keepdim=True).clamp(min=1e-30)
    worst = int((footprints * fit.residual.square().sum(dim=0)).sum(dim=(1, 2)).argmax())
    others = fit.bodies.without(worst)
    yield Bodies.joined([others, fit.bodies.pick([worst]), ball])

    points, heat = torch.cartesian_prod(*(place[worst] for place in fit.cells.places)), fit.heat[worst].flatten()
    whole = Bodies.like(points, heat)
    for side in ((points - whole.centre) @ whole.axes[0, :, 1:] > 0).T:
        yield Bodies.joined([others, *(Bodies.like(points, heat * half + 1e-9 * heat) for half in (side, ~side))])
    if not fit.bodies.hole[worst]:
        yield Bodies.joined([others, whole._replace(axes=0.8 * whole.axes, hole=torch.tensor([0.75]))])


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
        films = fitter.view.heated(fit.experiment, fitter.view.after_an_instant(fit.experiment, fit.cells, fit.heat))
        faintest = int(fitter.record.weighted(films).flatten(1).norm(dim=1).argmin())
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
