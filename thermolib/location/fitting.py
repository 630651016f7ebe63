"""Fits the experiment to a record, together with a few solid bodies that stand in for the sources.

A free picture of the sources cannot calibrate anything, since it can mimic a wrong diffusivity or start. A few
uniform bodies cannot. They are added one at a time, and all is refitted by Levenberg and Marquardt's method.
"""

from collections.abc import Iterable, Mapping
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from thermolib.location.bodies import UNKNOWNS, Bodies
from thermolib.location.experiment import Experiment
from thermolib.location.reduction import Reduced
from thermolib.store import probes

MOST_BODIES = 8
SIGNIFICANT = 100  # the fall in χ² that a body must bring
MODEL_ERROR = 0.005  # of the signal: no fit is trusted more closely
INDEPENDENT = 150  # a misfit that is not noise counts as this many independent errors
CLEARLY = 40  # of those: the fall that a further body, or a further unknown, must bring
BODY_STEPS = [3.0] * 3 + [0.4] * 12 + [1.0]  # long ones, for the unknowns of `Bodies.moved`


class Unknown(NamedTuple):
    """What is known of one of the experiment's values before the fit. `step` is a long step in it."""

    mean: float
    deviation: float
    step: float
    low: float = -np.inf
    high: float = np.inf


class Effort(NamedTuple):
    """The arguments of `Fitter.refined` that say when it stops."""

    rounds: int
    tolerance: float


def smooth_power(pictures: Tensor) -> float:
    """The sum of squares of `pictures` (groups, y, x) without the noise's.

    A signal is much the same at the next place in the next group, and the noise is not.
    """
    down, across = pictures[1:, 1:] * pictures[:-1, :-1], pictures[1:, :, 1:] * pictures[:-1, :, :-1]
    return max(float(down.sum() + across.sum()) / 2, 0.0)


class Fit(NamedTuple):
    """An experiment and its sources, with what they leave of the record."""

    experiment: Experiment
    bodies: Bodies
    residual: Tensor  # (groups, y, x), weighted so that the noise has variance 1

    @property
    def misfit(self) -> float:
        """χ²."""
        return float(self.residual.square().sum())


class Fitter:
    """Fits a `record`. The `unknowns` are named as in `Experiment`, and whatever they leave out is held.

    The in-plane values are the two logarithms "diffusivity", of their geometric mean, and "ratio", of x over y.
    The through-thickness value moves with the first unless it `holds_through`.
    """

    def __init__(self, record: Reduced, unknowns: Mapping[str, Unknown], holds_through: bool = False) -> None:
        self.view, self.unknowns, self.holds_through = record.view, dict(unknowns), holds_through
        known = torch.tensor([*unknowns.values()], dtype=torch.float64).T
        self._mean, self._deviation, self._step, self._low, self._high = known
        counts = torch.tensor([float(len(group)) for group in record.view.groups])[:, None, None]
        self._shares, self._weights = counts / counts.sum(), counts.sqrt() / record.noise
        self.data = self.weighted(record.pictures)

    def weighted(self, pictures: Tensor) -> Tensor:
        """(..., groups, y, x) without what a pixel's own offset or a drift of the whole frame could cause."""
        pictures = pictures - (pictures * self._shares).sum(dim=-3, keepdim=True)
        return (pictures - pictures.mean(dim=(-2, -1), keepdim=True)) * self._weights

    def unweighted(self, pictures: Tensor) -> Tensor:
        """Back in the record's unit."""
        return pictures / self._weights

    def predicted(self, experiment: Experiment, bodies: Bodies) -> Tensor:
        """(bodies, groups, y, x), weighted."""
        return self.weighted(self.view.of_bodies(experiment, bodies))

    def fit_of(self, experiment: Experiment, bodies: Bodies) -> Fit:
        return Fit(experiment, bodies, self.data - self.predicted(experiment, bodies).sum(dim=0))

    def variance(self, fit: Fit) -> float:
        """Of one value, as far as the fit is concerned: the noise's, and more for what the model misses."""
        return 1 + (smooth_power(fit.residual) + MODEL_ERROR**2 * smooth_power(self.data)) / INDEPENDENT

    def unexplained(self, fit: Fit) -> float:
        """The share of the signal that the fit misses. Noise alone leaves a smooth power near √(count of values)."""
        by_chance = 5 * fit.residual.numel() ** 0.5 * float(fit.residual.square().mean())
        return float(np.sqrt(max(smooth_power(fit.residual) - by_chance, 0) / max(smooth_power(self.data), 1)))

    def _values(self, experiment: Experiment) -> Tensor:
        y, x = np.log(experiment[:2])
        values = experiment._asdict() | {"diffusivity": (y + x) / 2, "ratio": x - y}
        return torch.tensor([values[name] for name in self.unknowns], dtype=torch.float64)

    def _moved(self, experiment: Experiment, step: Tensor) -> Experiment:
        before = self._values(experiment)
        step = (before + step).clamp(self._low, self._high) - before
        change = dict(zip(self.unknowns, step.tolist(), strict=True))
        mean, ratio = (change.pop(name, 0.0) for name in ("diffusivity", "ratio"))
        factors = np.exp([mean - ratio / 2, mean + ratio / 2, 0 if self.holds_through else mean])
        values = {name: getattr(experiment, name) + delta for name, delta in change.items()}
        values |= zip(Experiment._fields, (factors * experiment[:3]).tolist(), strict=False)
        return experiment._replace(**values)

    def _stepped(self, fit: Fit, step: Tensor) -> tuple[Experiment, Bodies]:
        own, shapes = step.tensor_split([len(self.unknowns)])
        return self._moved(fit.experiment, own), fit.bodies.moved(shapes.view(-1, UNKNOWNS).float())

    def _doubts(self, experiment: Experiment, bodies: Bodies) -> Tensor:
        """How far the unknowns lie from what is expected, in standard deviations. A body is expected to be plump."""
        lengths = torch.linalg.svdvals(bodies.axes).log()
        lopsided, tiny = lengths - lengths.mean(dim=1, keepdim=True), (0.3 - lengths).clamp(min=0)
        shapes = torch.cat([lopsided / 0.8, tiny / 0.3, bodies.squareness / 0.5]).flatten()
        return torch.cat([(self._values(experiment) - self._mean) / self._deviation, shapes])

    def _jacobian(self, fit: Fit, nudges: Tensor) -> Tensor:
        """(unknowns, values): the prediction's slopes by finite differences, for the experiment and then each body."""
        own, shapes = nudges.tensor_split([len(self.unknowns)])
        nudged = [self.predicted(self._moved(fit.experiment, row), fit.bodies).sum(dim=0) for row in torch.diag(own)]
        changes = [torch.stack(nudged) - (self.data - fit.residual)]
        for number, row in enumerate(shapes.view(-1, UNKNOWNS).float()):
            steps = torch.cat([torch.zeros(1, UNKNOWNS), torch.diag(row)])
            variants = self.predicted(fit.experiment, fit.bodies.pick([number] * len(steps)).moved(steps))
            changes.append(variants[1:] - variants[0])
        return torch.cat(changes).flatten(1) / nudges[:, None]

    def _limits(self, fit: Fit) -> tuple[Tensor, Tensor]:
        """Which of all the unknowns stand at their lowest value, and which at their highest."""
        values, squareness = self._values(fit.experiment), fit.bodies.squareness
        margin = 0.02 * self._step
        own = values <= self._low + 1e-9, values >= self._high - margin
        shapes = (torch.nn.functional.pad(is_at, (12, 1)).flatten() for is_at in (squareness <= 0, squareness > 0.99))
        lowest, highest = map(torch.cat, zip(own, shapes, strict=True))
        return lowest, highest

    def refined(self, fit: Fit, rounds: int, tolerance: float) -> Fit:
        """Levenberg-Marquardt steps, until one lowers the cost by less than `tolerance`."""
        if probe := probes.running.get():  # a long fit magnifies round-off, so the store's probes stop after one step
            probe.observed.append({"fit": {"misfit": np.log(fit.misfit), "rounds": rounds, "tolerance": tolerance}})
            rounds = 1
        damping = 1.0
        long = torch.cat([self._step, torch.tensor(BODY_STEPS).repeat(len(fit.bodies.centre))])
        for _ in range(rounds):
            lowest, highest = self._limits(fit)
            nudges = 0.02 * long * (1 - 2 * highest)
            variance, doubts, jacobian = self.variance(fit), self._doubts(*fit[:2]), self._jacobian(fit, nudges)
            slopes = torch.stack([self._doubts(*self._stepped(fit, row)) - doubts for row in torch.diag(nudges)])
            slopes /= nudges[:, None]
            curvature = jacobian @ jacobian.T / variance + slopes @ slopes.T
            downhill = jacobian @ fit.residual.flatten().double() / variance - slopes @ doubts
            free = ~(lowest & (downhill < 0) | highest & (downhill > 0))
            cost = fit.misfit / variance + float(doubts.square().sum())
            for _ in range(8):
                damped = curvature * (free & free[:, None]) + damping * torch.diag(long**-2)
                step = torch.linalg.solve(damped, downhill * free)
                trial = self.fit_of(*self._stepped(fit, step / max(1, float((step / long).abs().max()) / 2)))
                gain = cost - trial.misfit / variance - float(self._doubts(*trial[:2]).square().sum())
                if gain > 0:
                    break
                damping *= 5
            else:
                break
            fit, damping = trial, damping / 4
            if gain < tolerance and damping < 10:
                break
        return fit

    def best_ball(self, experiments: Iterable[Experiment], residual: Tensor) -> tuple[Experiment, Bodies, float]:
        """The small ball that explains most of `residual`, under which of the `experiments`, and the fall in χ²."""
        depths, best = self.view.depth * torch.linspace(0.2, 0.95, 10) ** 2, []
        for experiment in experiments:
            matches = self.view.back_projection(experiment, residual * self._weights, depths)
            rows, columns = torch.unravel_index(matches.flatten(1).argmax(dim=1), matches.shape[1:])
            centres = torch.stack([depths, self.view.places[0][rows], self.view.places[1][columns]], dim=1)
            balls = Bodies.balls(centres, (0.35 * depths).clamp(min=1))
            shapes = self.predicted(experiment, balls).flatten(1).double()
            powers = shapes.square().sum(dim=1)
            heats = (shapes @ residual.flatten().double() / (powers + 1e-6 * powers.max() + 1e-30)).clamp(min=1e-20)
            gains = heats**2 * powers
            n = int(gains.argmax())
            best.append((experiment, balls.pick([n])._replace(log_heat=heats[[n]].log().float()), float(gains[n])))
        return max(best, key=lambda found: found[2])

    def grown(self, fit: Fit) -> Fit:
        """With further bodies, for as long as each explains a clear part of what is left."""
        while len(fit.bodies.centre) < MOST_BODIES:
            needed = max(SIGNIFICANT, CLEARLY * self.variance(fit))
            if smooth_power(fit.residual) < needed / 2:
                break
            _, ball, _ = self.best_ball([fit.experiment], fit.residual)
            with_ball = self.fit_of(fit.experiment, Bodies.joined([fit.bodies, ball]))
            trial = self.refined(with_ball, rounds=12, tolerance=2)
            if fit.misfit - trial.misfit < needed:
                break
            fit = trial
        return fit
