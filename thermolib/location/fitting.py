"""Fits the experiment to a record, together with a few solid bodies that stand in for the sources.

A free picture of the sources cannot calibrate anything, since it can mimic a wrong diffusivity or start. A few
uniform bodies cannot. All is fitted together, by Levenberg and Marquardt's method.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import repeat
from typing import NamedTuple

import numpy as np
from scipy import linalg

from thermolib.location import steps
from thermolib.location.bodies import STEPS, Bodies
from thermolib.location.cells import Cells, cell_sides
from thermolib.location.experiment import Experiment
from thermolib.location.reduction import MODEL_ERROR, Reduced, smooth_power
from thermolib.store import probes

INDEPENDENT = 150  # a misfit that is not noise counts as this many independent errors
FINER = np.sqrt([4, 2, 2])  # the last fit's cells along the depth, y and x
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
    cells: Sequence[Cells]  # over each body
    heat: Sequence[np.ndarray]  # in those
    strengths: np.ndarray
    oddness: np.ndarray  # of the bodies
    residual: np.ndarray  # (groups, y, x), weighted so that the noise has variance 1
    misfit: float  # χ²

    @property
    def sides(self) -> np.ndarray:
        """(n, 3): of each body's cells."""
        return np.array([cells.sides for cells in self.cells])


def _lenient(deviations: np.ndarray) -> np.ndarray:
    """Levels off, so that an expectation that is quite wrong lets go of the fit."""
    return 2 * np.arcsinh(deviations / 2)


def _traits(bodies: Bodies, strengths: np.ndarray, thickness: float, is_last: bool) -> np.ndarray:
    """(n, traits) in standard deviations: a body is expected to be plump, round, straight and 3 to 6 pixels thick.

    A film says little of a source's size, so these expectations often decide it. The last fit expects that axes are
    either equal, as in a ball, a wire or a coin, or quite unlike. That would keep the search from stretching a ball.
    Its centre is expected within the `thickness`. The cap of a huge body beyond that can mimic anything, but poorly.
    """
    as_rod = 1 - bodies.hole[:, None, None] * [0, 1, 0]  # a ring counts as a rod of its own section
    lengths = np.log(np.linalg.svdvals(bodies.axes * as_rod))
    lopsided = (lengths - lengths.mean(axis=1, keepdims=True)) / 1.2
    if is_last:
        lopsided = 2 * np.sqrt(np.log1p((np.diff(lengths) / 0.15) ** 2))
    thin, thick = np.maximum(0.5 - lengths, 0) / 0.6, _lenient(np.maximum(lengths[:, -1:] - 1.15, 0) / 0.2)
    beyond = np.maximum(bodies.centre[:, :1] / thickness - 1, 0) / 0.05
    shape = [lopsided, thin, thick, beyond, bodies.squareness / 0.5, bodies.bend / 0.15]
    return np.concatenate([*shape, np.log(strengths)[:, None] / 0.4], axis=1)


def _oddness(traits: np.ndarray) -> np.ndarray:
    """The `_traits` (..., n, traits) in a row. The last, the strength, is expected only to be like the others'."""
    shapes, strengths = traits[..., :-1].reshape(*traits.shape[:-2], -1), traits[..., -1]
    return np.concatenate([shapes, strengths - strengths.mean(axis=-1, keepdims=True)], axis=-1)


def _within(curvature: np.ndarray, downhill: np.ndarray, low: np.ndarray, high: np.ndarray) -> np.ndarray:
    """The step to the bottom of that parabola. Unknowns that would pass a limit stay at it, and the rest adapt."""
    step, free = np.zeros_like(downhill), np.ones(len(downhill), bool)
    while True:
        step[free] += np.linalg.solve(curvature[free][:, free], (downhill - curvature @ step)[free])
        beyond = (step < low) | (step > high)
        if not beyond.any():
            return step
        step, free = step.clip(low, high), free & ~beyond


@dataclass
class Fitter:
    """Fits a `record`. The `unknowns` are named as in `Experiment`, and whatever they leave out is held.

    Three are logarithms: "thickness"; "diffusivity", the geometric mean of the in-plane values; and "ratio", their x
    over y. The through-thickness value moves with that mean unless it `holds_through`. If it `is_last`, the cells are
    smaller, since the bodies must then hold up on the voxels.
    """

    record: Reduced
    unknowns: Mapping[str, Unknown]
    holds_through: bool = False
    is_last: bool = False

    def __post_init__(self) -> None:
        self.view, known = self.record.view, np.array([*self.unknowns.values()], float)
        self._mean, self._deviation, self._step, self._low, self._high = known.T

    def holding(self, *names: str) -> "Fitter":
        """The same without those unknowns."""
        return replace(self, unknowns={name: unknown for name, unknown in self.unknowns.items() if name not in names})

    def freeing(self, **unknowns: Unknown) -> "Fitter":
        """The same with those unknowns too."""
        return replace(self, unknowns={**self.unknowns, **unknowns})

    def _sides(self, experiment: Experiment, bodies: Bodies) -> np.ndarray:
        return cell_sides(bodies.boxes(), self.view.extent(experiment)) / (FINER if self.is_last else 1)

    def fit_of(self, experiment: Experiment, bodies: Bodies, sides: np.ndarray | None = None) -> Fit:
        """A step keeps the cells' `sides`, so that it is judged on the grids on which its slopes were found."""
        boxes, extent = bodies.boxes(), self.view.extent(experiment)
        sides = self._sides(experiment, bodies) if sides is None else sides
        cells = [Cells.over(box, side, extent) for box, side in zip(boxes, sides, strict=True)]
        heat, each = zip(*map(Bodies.heat, bodies.each(), cells, repeat(extent)), strict=True)
        residual = self.record.data - self.record.weighted(self.view.surface(experiment, cells, heat))
        strengths, misfit = np.concatenate(each), float(np.square(residual).sum())
        oddness = _oddness(_traits(bodies, strengths, experiment.thickness, self.is_last))
        return Fit(experiment, bodies, cells, heat, strengths, oddness, residual, misfit)

    def films(self, fit: Fit) -> np.ndarray:
        """(bodies, groups, y, x): the weighted film of each body."""
        instants = map(self.view.after_an_instant, repeat(fit.experiment), fit.cells, fit.heat)
        return self.record.weighted(self.view.heated(fit.experiment, np.concatenate(list(instants))))

    def variance(self, fit: Fit) -> float:
        """Of one value, as far as the fit is concerned: the noise's, and more for what the model misses."""
        return 1 + (smooth_power(fit.residual) + MODEL_ERROR**2 * self.record.power) / INDEPENDENT

    def cost(self, fit: Fit, variance: float) -> float:
        """What is minimised: the misfit in units of the `variance`, and how unexpected the unknowns are."""
        return fit.misfit / variance + float(np.square(self._doubts(fit)).sum())

    def _values(self, experiment: Experiment) -> np.ndarray:
        y, x, thickness = np.log([experiment.along_y, experiment.along_x, experiment.thickness])
        values = experiment._asdict() | {"diffusivity": (y + x) / 2, "ratio": x - y, "thickness": thickness}
        return np.array([values[name] for name in self.unknowns])

    def _moved(self, experiment: Experiment, step: np.ndarray) -> Experiment:
        change = dict(zip(self.unknowns, step.tolist(), strict=True))
        mean, ratio, thickness = (change.pop(name, 0.0) for name in ("diffusivity", "ratio", "thickness"))
        factors = np.exp([mean - ratio / 2, mean + ratio / 2, 0 if self.holds_through else mean, thickness])
        values = {name: getattr(experiment, name) + delta for name, delta in change.items()}
        values |= zip(Experiment._fields, (factors * experiment[:4]).tolist(), strict=False)
        return experiment._replace(**values)

    def _stepped(self, fit: Fit, step: np.ndarray) -> Fit:
        step = np.concatenate([np.zeros(len(self.unknowns) + fit.bodies.size * len(STEPS) - len(step)), step])
        own, shapes = step[: len(self.unknowns)], step[len(self.unknowns) :].reshape(-1, len(STEPS))
        return self.fit_of(self._moved(fit.experiment, own), fit.bodies.moved(shapes), fit.sides)

    def _surprise(self, fit: Fit) -> tuple[np.ndarray, np.ndarray]:
        """How far the experiment's unknowns lie from what is expected, in `_lenient` deviations; and its slopes."""
        deviations = (self._values(fit.experiment) - self._mean) / self._deviation
        return _lenient(deviations), 1 / self._deviation / np.hypot(1, deviations / 2)

    def _doubts(self, fit: Fit) -> np.ndarray:
        """The `_surprise`, and how odd the bodies are."""
        return np.concatenate([self._surprise(fit)[0], fit.oddness])

    def _experiment_slopes(self, fit: Fit) -> np.ndarray:
        """(unknowns, groups, y, x): of the film, by finite differences."""
        view, experiment, nudges = self.view, fit.experiment, NUDGE * self._step
        instant = view.together(experiment, fit.cells, fit.heat)
        boxes, sides, films = fit.bodies.boxes(), fit.sides, []
        cut = (boxes - view.extent(experiment)) * [[-1], [1]] > -1.5 * sides[:, None]  # by the faces of the part
        for name, row in zip(self.unknowns, np.diag(nudges), strict=True):
            other = self._moved(experiment, row)
            if name.endswith(("start", "pulse", "heat")):
                films.append(view.heated(other, instant))
                continue
            cells, heat, extent = list(fit.cells), list(fit.heat), view.extent(other)
            for number in np.flatnonzero((cut & (extent != view.extent(experiment))).any(axis=(1, 2))).tolist():
                cells[number] = Cells.over(boxes[number], sides[number], extent)
                heat[number] = fit.bodies.pick([number]).heat(cells[number], extent)[0]
            films.append(view.surface(other, cells, heat))
        return (np.stack(films) - view.heated(experiment, instant)) / nudges.astype(np.float32)[:, None, None, None]

    def _body_slopes(self, fit: Fit, number: int) -> tuple[np.ndarray, np.ndarray]:
        """Of the film and of the body's traits. It keeps its grid, so that all its variants share their kernels."""
        steps, cells = np.vstack([0 * STEPS, np.diag(NUDGE * STEPS)]), fit.cells[number]
        variants = fit.bodies.pick([number] * len(steps)).moved(steps)
        heat, strengths = variants.heat(cells, self.view.extent(fit.experiment))
        traits = _traits(variants, strengths, fit.experiment.thickness, self.is_last)
        nudges = (NUDGE * STEPS[:, None]).astype(np.float32)
        instants = self.view.after_an_instant(fit.experiment, cells, (heat[1:] - heat[0]) / nudges[..., None, None])
        return self.view.heated(fit.experiment, instants), (traits[1:] - traits[0]) / nudges

    def _slopes(self, fit: Fit, held: int = 0) -> tuple[np.ndarray, np.ndarray]:
        """Of the weighted film and of the doubts, a row for each unknown: the experiment's, and then each body's.

        If the first bodies are `held`, then their rows are left out, and the experiment's too.
        """
        films, traits = zip(*(self._body_slopes(fit, number) for number in range(held, fit.bodies.size)), strict=True)
        jacobian = self.record.weighted(np.concatenate(films if held else [self._experiment_slopes(fit), *films]))
        all_traits = linalg.block_diag(*[traits[0]] * held, *traits)
        oddness = _oddness(all_traits.reshape(len(all_traits), fit.bodies.size, -1))
        doubts = linalg.block_diag(np.diag(self._surprise(fit)[1]), oddness)
        return jacobian.reshape(len(jacobian), -1), doubts[-len(jacobian) :]

    def _room(self, fit: Fit) -> np.ndarray:
        """The lowest and the highest step in each unknown. One that starts beyond a limit may stay there."""
        own = [self._low, self._high] - self._values(fit.experiment)
        low, high = np.hstack([own, fit.bodies.room().reshape(2, -1)])
        return np.array([np.minimum(low, 0), np.maximum(high, 0)])

    def _round(self, fit: Fit, damping: float, tolerance: float, held: int) -> tuple[Fit, float, bool]:
        """The first of ever shorter steps that lowers the cost; its damping; and whether to go on from there."""
        (jacobian, slopes), variance = self._slopes(fit, held), self.variance(fit)
        curvature = (jacobian @ jacobian.T).astype(float) / variance + slopes @ slopes.T
        long = np.concatenate([self._step, *[STEPS] * fit.bodies.size])[-len(jacobian) :]

        def step_from(fit: Fit) -> tuple[np.ndarray, float]:
            """With the fall in the cost that it promises."""
            downhill = jacobian @ fit.residual.ravel() / variance - slopes @ self._doubts(fit)
            step = _within(curvature + damping * np.diag(long**-2), downhill, *self._room(fit)[:, -len(long) :])
            return step, step @ (2 * downhill - curvature @ step)

        for _ in range(8):
            step, promised = step_from(fit)
            while promised < 0 or (np.abs(step) > 2 * long).any():
                damping *= 2
                step, promised = step_from(fit)
            if promised < tolerance / 3:
                break
            trial = self._stepped(fit, step)
            for _ in range(3):  # The cost's valleys are curved. More steps with the same slopes lead back into them.
                step, more = step_from(trial)
                further = self._stepped(trial, step.clip(-2 * long, 2 * long)) if more > tolerance else trial
                if self.cost(further, variance) >= self.cost(trial, variance):
                    break
                trial = further
            if (fall := self.cost(fit, variance) - self.cost(trial, variance)) > 0:
                return trial, damping, max(fall, promised / 3) > tolerance
            damping *= 5
        return fit, damping, False

    def refined(self, fit: Fit, rounds: int, tolerance: float, held: int = 0) -> Fit:
        """At most so many Levenberg-Marquardt steps, until one lowers the cost by less than `tolerance`.

        With the first bodies `held`, only the others move, which is much quicker.
        """
        if probe := probes.running.get():  # a chain of steps magnifies round-off, so the store's probes take none
            slopes = np.linalg.norm(self._slopes(fit, held)[0], axis=1)
            seen = {"misfit": np.log(fit.misfit), "slopes": slopes, "rounds": rounds, "tolerance": tolerance}
            probe.observed.append({"fit": seen})
            return fit
        damping = 3.0
        for _ in range(rounds):
            if (self._sides(fit.experiment, fit.bodies) != fit.sides).any():
                fit = self.fit_of(fit.experiment, fit.bodies)
            fit, damping, is_falling = self._round(fit, max(damping / 3, 0.03), tolerance, held)
            steps.advance()
            if not is_falling:
                break
        return fit
