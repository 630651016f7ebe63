"""From a record and what its user knows to the experiment as it really was, but for the scale of its depths."""

from collections.abc import Collection, Iterator
from typing import NamedTuple

import numpy as np

from thermolib.location.bodies import Bodies
from thermolib.location.experiment import EARLIEST, Experiment
from thermolib.location.fitting import Fit, Fitter, Unknown
from thermolib.location.reduction import Reduced
from thermolib.location.search import (
    GLANCE,
    SIGNIFICANT,
    TRIAL,
    Proposal,
    best_ball,
    best_of,
    changed,
    cheapest,
    grown,
    pruned,
)
from thermolib.reconstruct.physics import DEPTHS

SIDES = ("top", "bottom", "left", "right")
BLUR = Unknown(mean=0.5, deviation=0.5, step=0.5, low=0.3, high=5)  # a pixel's own width alone makes 0.3
THICKNESSES = 1.2  # by this factor a fitted one may differ from the given one, and still be the same


class Given(NamedTuple):
    """What the user knows, in pixels and frames, and which of it is `fixed`: "diffusivity", "pulse" or "start"."""

    thickness: float
    diffusivity: float | None = None
    pulse: float | None = None
    start: float | None = None
    fixed: Collection[str] = ()


def agree(first: float, second: float, factor: float) -> bool:
    """Do two positive values differ by less than that `factor`?"""
    return bool(abs(np.log(first / second)) < np.log(factor))


def fitter_for(record: Reduced, given: Given) -> Fitter:
    """A handbook's diffusivity is rough, and a composite's in-plane one is far above it. The rest is more exact."""
    (frames, *sides), depth = record.view.shape, given.thickness
    time_step, fastest = 2 + record.onset / 4, np.log(4 * max(sides) ** 2 / frames) + 3
    pulse_step = time_step + (given.pulse or 0) / 4
    expected, doubt = (np.log(given.diffusivity), 1) if given.diffusivity else (0, 10)
    thinnest, thickest = np.log([DEPTHS[0], min(6 * depth, DEPTHS[-1])])
    unknowns = {
        "diffusivity": Unknown(mean=expected, deviation=doubt, step=0.4, low=-12, high=fastest),
        "ratio": Unknown(mean=0, deviation=0.5, step=0.4, low=-4, high=4),
        "thickness": Unknown(mean=np.log(depth), deviation=0.06, step=0.2, low=thinnest, high=thickest),
        "start": Unknown(mean=record.onset, deviation=10 * frames, step=time_step, low=-EARLIEST * frames, high=frames),
        "pulse": Unknown(mean=0, deviation=10 * frames, step=pulse_step, low=0, high=2 * frames),
        "loss": Unknown(mean=0, deviation=0.5 / depth, step=0.3 / depth, low=0, high=5 / depth),
        "blur": BLUR,
        "graininess": Unknown(mean=0, deviation=0.02, step=0.1, low=0, high=2),
    }
    if given.start is not None:
        unknowns["start"] = unknowns["start"]._replace(mean=given.start, deviation=1)
    if given.pulse is not None:
        unknowns["pulse"] = unknowns["pulse"]._replace(mean=given.pulse, deviation=0.3 + 0.03 * given.pulse)
    unknowns |= dict.fromkeys(SIDES, Unknown(mean=depth, deviation=3 * depth, step=depth / 2, low=0, high=10 * depth))
    return Fitter(record, unknowns, bool(given.diffusivity)).holding(*{*given.fixed} - {"diffusivity"})


def _guesses(record: Reduced, given: Given) -> list[Experiment]:
    """Experiments from which to start: the heating lies some way before its first sign."""
    frames, depth, onset = record.view.shape[0], given.thickness, record.onset
    diffusivities = list(depth**2 / frames * np.geomspace(0.01, 3, 6))
    starts = sorted({round(max(0, onset - lead)) for lead in np.geomspace(1, onset + 1, 3)})
    if given.diffusivity:
        diffusivities = [given.diffusivity, 3 * given.diffusivity]
    if given.start is not None:
        starts = [given.start] + starts * ("start" not in given.fixed)
    pulses = [1, frames / 8] if given.pulse is None else [given.pulse]
    usual = {"loss": 0.05 / depth, "blur": BLUR.mean} | dict.fromkeys(SIDES, depth / 2)
    return [
        Experiment(value, value, given.diffusivity or value, depth, start, pulse, **usual)
        for value in diffusivities
        for start in starts
        for pulse in pulses
    ]


def _other_experiments(fitter: Fitter, fit: Fit, given: Given) -> Iterator[Proposal]:
    """What small steps do not find: a far face that lies elsewhere, and another length of pulse.

    Heat that comes back from the far face looks like a mirror image of its source, so the deepest body may be that.
    """
    experiment, bodies, depths = fit.experiment, fit.bodies, fit.bodies.centre[:, 0]
    yield experiment, bodies
    for thickness in (1.8 * experiment.thickness, 0.55 * experiment.thickness, float(depths.min() + depths.max()) / 2):
        if (depths < thickness).any() and thickness > DEPTHS[0]:
            # An edge that lies too far out to be felt would stay there.
            edges = {side: min(getattr(experiment, side), thickness / 2) for side in SIDES}
            yield experiment._replace(thickness=thickness, **edges), bodies.pick(depths < thickness)
    if given.pulse is None and "start" not in given.fixed:  # its middle is clear long before its length is
        middle = experiment.start + experiment.pulse / 2
        lead = max(fitter.record.onset - middle, 2)
        for half in (lead / 3, lead):
            yield experiment._replace(start=middle - half, pulse=2 * half), bodies


def _glance(fitter: Fitter, experiment: Experiment, bodies: Bodies) -> Fit:
    """A few steps that expect the `experiment`'s own thickness. A poor start would be pulled back to the given one."""
    expected = fitter.unknowns["thickness"]._replace(mean=np.log(experiment.thickness))
    return fitter.freeing(thickness=expected).refined(fitter.fit_of(experiment, bodies), *GLANCE)


def opening_fit(fitter: Fitter, given: Given) -> Fit | None:
    """With one body or two. None if the record shows no source."""
    record = fitter.record
    (experiment, ball), gain = best_ball(record, _guesses(record, given), record.data)
    if gain < SIGNIFICANT * max(1, float(np.square(record.data).mean())):
        return None
    openings = experiment, experiment._replace(**dict.fromkeys(SIDES, 0))
    # A first body has the wrong shape, and must not make up for that by another thickness, other edges or a ratio.
    as_thick = fitter.holding("thickness")
    plain = as_thick.holding("ratio", *SIDES)
    fit = best_of(plain, ((opening, ball) for opening in openings), TRIAL)
    return as_thick.refined(changed(plain, fit) or fit, *TRIAL)


def _slimmer(fitter: Fitter, fit: Fit) -> Fit:
    """Thinner bodies that were heated earlier give nearly the same film, and small steps may not get there."""
    bodies, variance = fit.bodies.slimmed()
    earlier = fit.experiment._replace(start=fit.experiment.start - variance / (2 * fit.experiment.through))
    return fitter.refined(fitter.fit_of(earlier, bodies), *TRIAL)


def full_fit(fitter: Fitter, opening: Fit, given: Given) -> Fit:
    """With as many bodies as the record asks for."""
    fit = grown(fitter.holding("thickness"), opening)
    glances = (_glance(fitter, *proposal) for proposal in _other_experiments(fitter, fit, given))
    fit = fitter.refined(cheapest(fitter, glances), *TRIAL)
    if (
        fit.bodies.boxes()[:, 1, 0].max() > fit.experiment.thickness
    ):  # half a body at the far face looks like a whole one
        thicker = fit.experiment._replace(thickness=2 * fit.experiment.thickness)
        whole = fitter.holding("thickness").refined(fitter.fit_of(thicker, fit.bodies), *GLANCE)
        fit = cheapest(fitter, [fit, fitter.refined(whole, *TRIAL)])
    if not agree(fit.experiment.thickness, given.thickness, THICKNESSES):
        # The bodies and the edges have made up for the wrong thickness, so a fresh start may do better.
        afresh = opening_fit(fitter, given._replace(thickness=fit.experiment.thickness)) or fit
        fit = grown(fitter, cheapest(fitter, [fit, fitter.refined(afresh, *TRIAL)]))
    if given.start is None:
        fit = cheapest(fitter, [fit, _slimmer(fitter, fit)])
    return pruned(fitter, fit)
