"""Fits the experiment to a record, together with a few solid bodies that stand in for the sources.

A free picture of the sources cannot calibrate anything, since it can mimic a wrong diffusivity or start. A few
uniform bodies cannot. All is fitted together, by Levenberg and Marquardt's method.
"""

from collections.abc import Iterator, Mapping, Sequence
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor
from torch.nn.functional import pad

from thermolib.location.bodies import CELLS, STEPS, Bodies, Cells
from thermolib.location.experiment import Experiment
from thermolib.location.reduction import Reduced, smooth_power
from thermolib.store import probes

MODEL_ERROR = 0.002  # of the signal: no fit is trusted more closely
INDEPENDENT = 150  # a misfit that is not noise counts as this many independent errors
NUDGE = 0.003  # of a long step, for finite differences


class Unknown(NamedTuple):
    """What is known of one of the experiment's values before the fit. `step` is a long step in it."""

    mean: float
    deviation: float
    step: float
    low: float = -np.inf
    high: float = np.inf


class Fit(NamedTuple):
    """An experiment and its sources, with what they leave of the record."""

    experiment: Experiment
    bodies: Bodies
    boxes: Tensor  # round the bodies
    cells: Cells  # over those
    heat: Tensor  # in those
    strengths: Tensor
    residual: Tensor  # (groups, y, x), weighted so that the noise has variance 1

    @property
    def misfit(self) -> float:
        """χ²."""
        return float(self.residual.square().sum())


def _traits(bodies: Bodies, strengths: Tensor) -> Tensor:
    """(n, traits) in standard deviations: a body is expected to be plump, round, straight and five pixels thick."""
    as_rod = 1 - bodies.hole[:, None, None] * torch.tensor([0, 1, 0])  # a ring counts as a rod of its own section
    lengths = torch.linalg.svdvals(bodies.axes * as_rod).log()
    lopsided, tiny = lengths - lengths.mean(dim=1, keepdim=True), (1 - lengths).clamp(min=0)
    shape = [lopsided / 0.8, tiny / 0.6, bodies.squareness / 0.5, bodies.bend / 0.15]
    return torch.cat([*shape, strengths.log()[:, None] / 0.4], dim=1)


def _oddness(traits: Tensor) -> Tensor:
    """The `_traits` (..., n, traits) in a row. The last, the strength, is expected only to be like the others'."""
    strengths = traits[..., -1]
    return torch.cat([traits[..., :-1].flatten(-2), strengths - strengths.mean(dim=-1, keepdim=True)], dim=-1).double()


def _within(curvature: Tensor, downhill: Tensor, low: Tensor, high: Tensor) -> Tensor:
    """The step to the bottom of that parabola. Unknowns that would pass a limit stay at it, and the rest adapt."""
    step, free = torch.zeros_like(downhill), torch.ones_like(downhill, dtype=torch.bool)
    while True:
        step[free] += torch.linalg.solve(curvature[free][:, free], (downhill - curvature @ step)[free])
        beyond = (step < low) | (step > high)
        if not beyond.any():
            return step
        step, free = step.clamp(low, high), free & ~beyond


class Fitter:
    """Fits a `record`. The `unknowns` are named as in `Experiment`, and whatever they leave out is held.

    Three are logarithms: "thickness"; "diffusivity", the geometric mean of the in-plane values; and "ratio", their x
    over y. The through-thickness value moves with that mean unless it `holds_through`. Each body has so many `cells`.
    """

    def __init__(
        self,
        record: Reduced,
        unknowns: Mapping[str, Unknown],
        holds_through: bool = False,
        cells: Sequence[int] = CELLS,
    ) -> None:
        self.record, self.view, self.unknowns, self.holds_through = record, record.view, dict(unknowns), holds_through
        self._cells = cells
        known = torch.tensor([*unknowns.values()], dtype=torch.float64).T
        self._mean, self._deviation, self._step, self._low, self._high = known

    def holding(self, *names: str) -> "Fitter":
        """The same without those unknowns."""
        others = {name: unknown for name, unknown in self.unknowns.items() if name not in names}
        return Fitter(self.record, others, self.holds_through)

    def freeing(self, **unknowns: Unknown) -> "Fitter":
        """The same with those unknowns too."""
        return Fitter(self.record, self.unknowns | unknowns, self.holds_through)

    def fit_of(self, experiment: Experiment, bodies: Bodies, boxes: Tensor | None = None) -> Fit:
        """A small step keeps the `boxes`, so that it is judged on the grids on which its slopes were found."""
        boxes = bodies.boxes(boxes)
        cells = Cells.over(boxes, self.view.extent(experiment), self._cells)
        heat, strengths = bodies.heat(cells)
        predicted = self.record.weighted(self.view.surface(experiment, cells, heat))
        return Fit(experiment, bodies, boxes, cells, heat, strengths, self.record.data - predicted)

    def variance(self, fit: Fit) -> float:
        """Of one value, as far as the fit is concerned: the noise's, and more for what the model misses."""
        return 1 + (smooth_power(fit.residual) + MODEL_ERROR**2 * self.record.power) / INDEPENDENT

    def cost(self, fit: Fit, variance: float) -> float:
        """What is minimised: the misfit in units of the `variance`, and how unexpected the unknowns are."""
        return fit.misfit / variance + float(self._doubts(fit).square().sum())

    def _values(self, experiment: Experiment) -> Tensor:
        y, x, thickness = np.log([experiment.along_y, experiment.along_x, experiment.thickness])
        values = experiment._asdict() | {"diffusivity": (y + x) / 2, "ratio": x - y, "thickness": thickness}
        return torch.tensor([values[name] for name in self.unknowns], dtype=torch.float64)

    def _moved(self, experiment: Experiment, step: Tensor) -> Experiment:
        change = dict(zip(self.unknowns, step.tolist(), strict=True))
        mean, ratio, thickness = (change.pop(name, 0.0) for name in ("diffusivity", "ratio", "thickness"))
        factors = np.exp([mean - ratio / 2, mean + ratio / 2, 0 if self.holds_through else mean, thickness])
        values = {name: getattr(experiment, name) + delta for name, delta in change.items()}
        values |= zip(Experiment._fields, (factors * experiment[:4]).tolist(), strict=False)
        return experiment._replace(**values)

    def _stepped(self, fit: Fit, step: Tensor) -> Fit:
        own, shapes = pad(step, (len(self._long_steps(fit)) - len(step), 0)).tensor_split([len(self.unknowns)])
        bodies = fit.bodies.moved(shapes.view(-1, len(STEPS)).float())
        return self.fit_of(self._moved(fit.experiment, own), bodies, fit.boxes)

    def _surprise(self, fit: Fit) -> tuple[Tensor, Tensor]:
        """How far the experiment's unknowns lie from what is expected, in standard deviations; and its slopes.

        It levels off, so that a value that was given quite wrongly lets go of the fit.
        """
        half = (self._values(fit.experiment) - self._mean) / self._deviation / 2
        return 2 * half.asinh(), 1 / self._deviation / (1 + half**2).sqrt()

    def _doubts(self, fit: Fit) -> Tensor:
        """The `_surprise`, and how odd the bodies are."""
        return torch.cat([self._surprise(fit)[0], _oddness(_traits(fit.bodies, fit.strengths))])

    def _experiment_slopes(self, fit: Fit) -> Tensor:
        """(unknowns, groups, y, x): of the film, by finite differences."""
        view, experiment, nudges = self.view, fit.experiment, NUDGE * self._step
        instant = view.after_an_instant(experiment, fit.cells, fit.heat).sum(dim=0)
        films = []
        for name, row in zip(self.unknowns, torch.diag(nudges), strict=True):
            other = self._moved(experiment, row)
            if name.endswith(("start", "pulse", "heat")):
                films.append(view.heated(other, instant))
                continue
            cells = Cells.over(fit.boxes, view.extent(other), self._cells)  # a face of the part may cut a body
            heat = fit.heat if cells.sides.equal(fit.cells.sides) else fit.bodies.heat(cells)[0]
            films.append(view.surface(other, cells, heat))
        return (torch.stack(films) - view.heated(experiment, instant)) / nudges.float()[:, None, None, None]

    def _body_slopes(self, fit: Fit, number: int) -> tuple[Tensor, Tensor]:
        """Of the film and of the body's traits. It keeps its grid, so that all its variants share their kernels."""
        steps, cells = torch.cat([torch.zeros(1, len(STEPS)), torch.diag(NUDGE * STEPS)]), fit.cells.only(number)
        variants = fit.bodies.pick([number] * len(steps)).moved(steps)
        heat, strengths = variants.heat(cells)
        traits, nudges = _traits(variants, strengths), NUDGE * STEPS[:, None]
        instants = self.view.after_an_instant(fit.experiment, cells, (heat[1:] - heat[0]) / nudges[..., None, None])
        return self.view.heated(fit.experiment, instants), (traits[1:] - traits[0]) / nudges

    def _slopes(self, fit: Fit, held: int = 0) -> tuple[Tensor, Tensor]:
        """Of the weighted film and of the doubts, a row for each unknown: the experiment's, and then each body's.

        If the first bodies are `held`, then their rows are left out, and the experiment's too.
        """
        films, traits = zip(*(self._body_slopes(fit, number) for number in range(held, fit.bodies.size)), strict=True)
        jacobian = self.record.weighted(torch.cat(films if held else [self._experiment_slopes(fit), *films])).flatten(1)
        oddness = _oddness(torch.block_diag(*[traits[0]] * held, *traits).unflatten(1, (fit.bodies.size, -1)))
        return jacobian, torch.block_diag(torch.diag(self._surprise(fit)[1]), oddness)[-len(jacobian) :]

    def _room(self, fit: Fit) -> tuple[Tensor, Tensor]:
        """The lowest and the highest step in each unknown. One that starts beyond a limit may stay there."""
        values, (low, high) = self._values(fit.experiment), fit.bodies.room()
        low, high = torch.cat([self._low - values, low.flatten()]), torch.cat([self._high - values, high.flatten()])
        return low.clamp(max=0), high.clamp(min=0)

    def _long_steps(self, fit: Fit) -> Tensor:
        return torch.cat([self._step, STEPS.repeat(fit.bodies.size)])

    def _trials(self, fit: Fit, variance: float, damping: float, held: int) -> Iterator[tuple[Fit, float]]:
        """Ever shorter steps from the `fit`, each with its damping."""
        jacobian, slopes = self._slopes(fit, held)
        curvature = (jacobian @ jacobian.T).double() / variance + slopes @ slopes.T
        long = self._long_steps(fit)[-len(jacobian) :]

        def step_from(fit: Fit) -> Tensor:
            downhill = (jacobian @ fit.residual.flatten()).double() / variance - slopes @ self._doubts(fit)
            low, high = (limit[-len(long) :] for limit in self._room(fit))
            return _within(curvature + damping * torch.diag(long**-2), downhill, low, high)

        for _ in range(8):
            while (step := step_from(fit)).abs().gt(2 * long).any():
                damping *= 2
            trial = self._stepped(fit, step)
            # The cost's valleys are curved. A second step with the same slopes leads back down into them.
            second = self._stepped(trial, step_from(trial).clamp(-2 * long, 2 * long))
            yield min(trial, second, key=lambda each: self.cost(each, variance)), damping
            damping *= 5

    def refined(self, fit: Fit, rounds: int, tolerance: float, held: int = 0) -> Fit:
        """At most so many Levenberg-Marquardt steps, until one lowers the cost by less than `tolerance`.

        With the first bodies `held`, only the others move, which is much quicker.
        """
        if probe := probes.running.get():  # a chain of steps magnifies round-off, so the store's probes take none
            slopes = self._slopes(fit, held)[0].norm(dim=1).numpy()
            seen = {"misfit": np.log(fit.misfit), "slopes": slopes, "rounds": rounds, "tolerance": tolerance}
            probe.observed.append({"fit": seen})
            return fit
        damping = 3.0
        for _ in range(rounds):
            variance = self.variance(fit)
            cost, trials = self.cost(fit, variance), self._trials(fit, variance, max(damping / 3, 0.03), held)
            fit, damping = next((each for each in trials if self.cost(each[0], variance) < cost), (fit, 0))
            if cost - self.cost(fit, variance) <= tolerance and damping < 30:
                break
        return fit
