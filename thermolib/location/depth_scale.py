"""Settles the diffusivity through the thickness, on which every depth rests.

The surface shows the in-plane diffusivities. It shows the through-thickness one only as depth²/α, so that a faster
material with deeper sources gives the very same film. One more fact is needed: that the material is isotropic, a
handbook's value, or the thickness, if heat has had time to come back from the far face. Two of them check each other.
"""

from dataclasses import replace
from typing import Literal, NamedTuple

import numpy as np

from thermolib.errors import InputError
from thermolib.location.calibration import Given, agree
from thermolib.location.fitting import Fit, Fitter
from thermolib.location.search import CLEARLY, FINAL, TRIAL, cheapest

UNEQUAL = 1.3  # between the two in-plane diffusivities
FAR_OFF = 1.6  # between two values for the diffusivity through the thickness
# Standard deviations of logarithms: of a handbook's diffusivity, and of a thickness beyond the fit's own doubt
HANDBOOK, CALLIPERS = 0.2, 0.03
WALL_SHOWS = 0.1  # the far face shows if the fit's doubt of the thickness is less
Material = Literal["isotropic", "composite", "unknown"]


class Calibration(NamedTuple):
    """The best `fit` and what made it. An "unknown" `material` is taken as isotropic, with nothing to confirm it."""

    fitter: Fitter
    fit: Fit
    material: Material
    shows_wall: bool


def _with_equal_sides(fitter: Fitter, fit: Fit) -> tuple[Fitter, Fit]:
    """With one in-plane diffusivity, unless the record clearly asks for two. That along a rod does not show."""
    experiment, equal = fit.experiment, fitter.holding("ratio")
    along_y, along_x = experiment.along_y, experiment.along_x
    is_near = agree(along_y, along_x, UNEQUAL)
    values = [(along_y * along_x) ** 0.5] if is_near else [along_y, along_x]
    starts = (equal.fit_of(experiment._replace(along_y=value, along_x=value), fit.bodies) for value in values)
    best = cheapest(equal, (equal.refined(start, *TRIAL) for start in starts))
    return (equal, best) if is_near or best.misfit < fit.misfit + CLEARLY * fitter.variance(fit) else (fitter, fit)


def _doubt_of_thickness(fitter: Fitter, fit: Fit) -> float:
    """The standard deviation of its logarithm, from how much worse a slab fits that is a quarter thicker."""
    held, variance = fitter.holding("thickness"), fitter.variance(fit)
    thicker = fit.experiment._replace(thickness=1.25 * fit.experiment.thickness)
    worse = held.cost(held.refined(held.fit_of(thicker, fit.bodies), *TRIAL), variance) - held.cost(fit, variance)
    return float(np.log(1.25) / np.sqrt(max(worse, 1e-6)))


def _through(
    given: Given, sideways: float, is_even: bool, by_wall: float | None, doubt: float
) -> tuple[float, Material]:
    """The diffusivity through the thickness, from the slower one `sideways` and the one that the far face gives.

    The logarithm of the latter has the standard deviation `doubt`. `is_even` says that the in-plane ones are equal.
    """
    told, is_fixed = given.diffusivity, "diffusivity" in given.fixed
    others = [value for value in (told, by_wall) if value]
    leeway = UNEQUAL if told and by_wall else FAR_OFF  # two witnesses against isotropy need not be so far from it
    if is_even and not is_fixed and any(agree(value, sideways, leeway) for value in others):
        return sideways, "isotropic"
    if told and by_wall and not agree(told, by_wall, FAR_OFF):
        name = "the diffusivity held by --fixed" if is_fixed else "--diffusivity"
        raise InputError(
            f"Heat comes back from the far face as if the part were {np.sqrt(told / by_wall):.2g} times as thick as "
            f"--depth-mm, or its diffusivity {by_wall / told:.2g} times {name}: correct one of them."
        )
    if told and by_wall and not is_fixed:
        told *= (by_wall / told) ** (HANDBOOK**2 / (HANDBOOK**2 + doubt**2))
    if told:
        return told, "isotropic" if is_even and agree(told, sideways, UNEQUAL) else "composite"
    # No plate conducts best through its thickness. One that seems to is thinner than was said.
    if not by_wall or by_wall > FAR_OFF * sideways:
        return sideways, "unknown"
    if is_even:
        raise InputError(
            f"Either the part is {np.sqrt(sideways / by_wall):.2g} times as thick as --depth-mm, or it is a composite "
            f"that conducts {sideways / by_wall:.2g} times faster sideways, and the recording cannot tell which: "
            "give --diffusivity, the value through the thickness."
        )
    return by_wall, "composite"


def calibrated(fitter: Fitter, fit: Fit, given: Given) -> Calibration:
    """The `fit` with its depths to scale. What the user has `given` is refused if it leaves that scale in doubt."""
    thickness = fitter.unknowns["thickness"]  # the given one is set aside, to hear what the record alone says
    fitter, fit = _with_equal_sides(fitter.freeing(thickness=thickness._replace(deviation=0.5)), fit)
    experiment, doubt = fit.experiment, _doubt_of_thickness(fitter, fit)
    by_wall = experiment.through * (given.thickness / experiment.thickness) ** 2 if doubt < WALL_SHOWS else None
    sideways, is_even = min(experiment.along_y, experiment.along_x), "ratio" not in fitter.unknowns
    through, material = _through(given, sideways, is_even, by_wall, 2 * float(np.hypot(doubt, CALLIPERS)))

    deeper = float(np.sqrt(through / experiment.through))
    bodies = fit.bodies.deepened(deeper)
    fitter = replace(fitter.freeing(thickness=thickness), holds_through=through != sideways, is_last=True)
    fit = fitter.refined(fitter.fit_of(experiment.deepened(deeper), bodies), *FINAL)
    return Calibration(fitter, fit, material, by_wall is not None)
