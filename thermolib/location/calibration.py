"""From a record and what its user knows to the experiment as it really was."""

from collections.abc import Collection, Iterable
from typing import NamedTuple

import numpy as np

from thermolib.errors import InputError
from thermolib.location.experiment import EARLIEST, Experiment
from thermolib.location.fitting import CLEARLY, MOST_BODIES, SIGNIFICANT, Effort, Fit, Fitter, Unknown
from thermolib.location.reduction import Reduced

SIDES = ("top", "bottom", "left", "right")
UNEQUAL, FAR_OFF = 1.3, 1.6  # between the two in-plane diffusivities, and between their mean and the given one
UNEXPLAINED = 0.12  # the largest share of the signal that the model may miss
# How far each stage of the fit is taken: the most steps, and the least fall in the cost that is worth another.
OPENING = Effort(rounds=20, tolerance=1)
TRIAL = Effort(rounds=12, tolerance=1)
PULSE_TRIAL = Effort(rounds=12, tolerance=0.5)
FINAL = Effort(rounds=20, tolerance=0.3)
FINAL_ANISOTROPIC = Effort(rounds=40, tolerance=0.02)  # fast sideways flow hides a source's size, and flattens the cost
BLUR_PX = 0.7  # what is expected of a lens


class Given(NamedTuple):
    """What the user knows, in pixels and frames, and which of it is `fixed`: "diffusivity", "pulse" or "start"."""

    diffusivity: float | None = None
    pulse: float | None = None
    start: float | None = None
    fixed: Collection[str] = ()


class Calibration(NamedTuple):
    """The best `fit`, and what made it."""

    fitter: Fitter
    fit: Fit
    is_isotropic: bool


def _unknowns(record: Reduced, given: Given) -> dict[str, Unknown]:
    """A handbook's diffusivity is rough, and a composite's in-plane one is far above it. A timer is more exact."""
    (frames, *sides), depth = record.view.shape, record.view.depth
    time_step, fastest = 2 + record.onset / 4, np.log(4 * max(sides) ** 2 / frames) + 3
    pulse_step = time_step + (given.pulse or 0) / 4
    expected, doubt = (np.log(given.diffusivity), 1) if given.diffusivity else (0, 10)
    unknowns = {
        "diffusivity": Unknown(mean=expected, deviation=doubt, step=0.4, low=-12, high=fastest),
        "ratio": Unknown(mean=0, deviation=0.5, step=0.4, low=-4, high=4),
        "start": Unknown(mean=record.onset, deviation=10 * frames, step=time_step, low=-EARLIEST * frames, high=frames),
        "pulse": Unknown(mean=0, deviation=10 * frames, step=pulse_step, low=0, high=2 * frames),
        "loss": Unknown(mean=0, deviation=0.5 / depth, step=0.3 / depth, low=0, high=5 / depth),
        "blur": Unknown(mean=BLUR_PX, deviation=0.3, step=0.5, low=0.1, high=5),
        "graininess": Unknown(mean=0, deviation=0.2, step=0.1, low=0, high=2),
    }
    if given.start is not None:
        unknowns["start"] = unknowns["start"]._replace(mean=given.start, deviation=1)
    if given.pulse is not None:
        unknowns["pulse"] = unknowns["pulse"]._replace(mean=given.pulse, deviation=0.3 + 0.03 * given.pulse)
    unknowns |= dict.fromkeys(SIDES, Unknown(mean=depth, deviation=3 * depth, step=depth / 2, low=0, high=10 * depth))
    held = {*given.fixed, *(["ratio"] * ("diffusivity" in given.fixed))}
    return {name: unknown for name, unknown in unknowns.items() if name not in held}


def _guesses(record: Reduced, given: Given) -> list[Experiment]:
    """Experiments from which to start: the heating lies some way before its first sign."""
    (frames, *_), depth, onset = record.view.shape, record.view.depth, record.onset
    diffusivities = list(depth**2 / frames * np.geomspace(0.01, 3, 6))
    starts = sorted({round(max(0, onset - lead)) for lead in np.geomspace(1, onset + 1, 3)})
    if given.diffusivity:
        diffusivities = [given.diffusivity * factor for factor in ([1] if "diffusivity" in given.fixed else [1, 3])]
    if given.start is not None:
        starts = [given.start] + starts * ("start" not in given.fixed)
    pulses = [1, frames / 8] if given.pulse is None else [given.pulse]
    usual = {"loss": 0.05 / depth, "blur": BLUR_PX, "graininess": 0.02} | dict.fromkeys(SIDES, depth / 2)
    return [
        Experiment(along_y=value, along_x=value, through=value, start=start, pulse=pulse, **usual)
        for value in diffusivities
        for start in starts
        for pulse in pulses
    ]


def _best(fits: Iterable[Fit]) -> Fit:
    return min(fits, key=lambda fit: fit.misfit)


def _with_through(fitter: Fitter, fit: Fit, through: float) -> Fit:
    bodies = fit.bodies.deepened(float(np.sqrt(through / fit.experiment.through)))
    return fitter.refined(fitter.fit_of(fit.experiment._replace(through=through), bodies), *TRIAL)


def _isotropic(record: Reduced, given: Given, fitter: Fitter, fit: Fit) -> tuple[Fitter, Fit] | None:
    """The fit for an isotropic material, unless the record clearly contradicts that.

    The diffusivity along a rod does not show, so unequal values count only if equal ones fit clearly worse.
    """
    along_y, along_x, mean = fit.experiment.along_y, fit.experiment.along_x, fit.experiment.through
    equal = Fitter(record, {name: unknown for name, unknown in fitter.unknowns.items() if name != "ratio"})
    is_near = abs(np.log(along_x / along_y)) < np.log(UNEQUAL)
    trials = (
        _with_through(equal, fit._replace(experiment=fit.experiment._replace(along_y=value, along_x=value)), value)
        for value in ([mean] if is_near else [along_y, along_x])
    )
    best = _best(trials)
    if not is_near and best.misfit > fit.misfit + CLEARLY * fitter.variance(fit):
        return None
    if given.diffusivity and abs(np.log(best.experiment.through / given.diffusivity)) >= np.log(FAR_OFF):
        return None
    return equal, best


def _with_best_pulse(fitter: Fitter, fit: Fit, onset: int) -> Fit:
    """The pulse's middle is clear long before its length is, so several lengths are tried."""
    middle = fit.experiment.start + fit.experiment.pulse / 2
    lead = max(onset - middle, 2)
    others = (fit.experiment._replace(start=middle - half, pulse=2 * half) for half in (lead / 3, lead))
    return _best([fit, *(fitter.refined(fitter.fit_of(other, fit.bodies), *PULSE_TRIAL) for other in others)])


def _refusal(given: Given, seems_stretched: bool, cools: bool) -> InputError:
    cause = f"unsteady heating, a part that moved, a wrong --depth-mm or over {MOST_BODIES} sources"
    if given.fixed:
        cause = "a wrong value held by --fixed"
    if cools:
        cause = "a source that cools, or filming that began long after the heating"
    if seems_stretched:
        cause = (
            "late filming, or frames that were each stretched to their own range, which only thermolib inspect takes"
        )
    return InputError(f"No heat source inside the part explains this recording: the likeliest cause is {cause}.")


def calibrate(record: Reduced, given: Given, seems_stretched: bool = False) -> Calibration | None:
    """None if the record shows no source. One that the model cannot explain is refused.

    The surface shows the in-plane diffusivities, whereas a change of the through-thickness one is undone by moving
    the sources. So the material is taken as isotropic if it can be, and otherwise the given value is held.
    """
    fitter = Fitter(record, _unknowns(record, given))
    experiment, ball, gain = fitter.best_ball(_guesses(record, given), fitter.data)
    if gain < SIGNIFICANT * max(1, float(fitter.data.square().mean())):
        return None
    # The raw pictures could be drifting, and without each frame's mean a wide source makes the rest look cold.
    changes = (pictures - pictures[0] for pictures in (record.pictures, fitter.unweighted(fitter.data)))
    if all(-change.min() > change.max() for change in changes):
        raise _refusal(given, seems_stretched, cools=True)
    openings = experiment, experiment._replace(**dict.fromkeys(SIDES, 0))
    fit = fitter.grown(_best(fitter.refined(fitter.fit_of(opening, ball), *OPENING) for opening in openings))
    if fitter.unexplained(fit) > UNEXPLAINED:  # one body may have settled across two sources
        halved = (fitter.fit_of(fit.experiment, fit.bodies.with_one_split(axis)) for axis in (0, 1))
        fit = fitter.grown(_best([fit, *(fitter.refined(each, *OPENING) for each in halved)]))
    if isotropic := _isotropic(record, given, fitter, fit):
        fitter, fit = isotropic
    else:
        fitter = Fitter(record, fitter.unknowns, holds_through=True)
        through = given.diffusivity or min(fit.experiment.along_y, fit.experiment.along_x)
        fit = fitter.grown(_with_through(fitter, fit, through))
    if given.pulse is None and "start" not in given.fixed:
        fit = _with_best_pulse(fitter, fit, record.onset)
    fit = fitter.refined(fit, *(FINAL if isotropic else FINAL_ANISOTROPIC))
    if fitter.unexplained(fit) > UNEXPLAINED:
        raise _refusal(given, seems_stretched, cools=False)
    return Calibration(fitter, fit, isotropic is not None)
