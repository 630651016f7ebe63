"""Why no heat source explains a recording. Each cause that is named has been tested on it."""

from collections.abc import Callable, Iterator

import numpy as np

from thermolib.errors import InputError
from thermolib.location.calibration import Given, fitter_for, full_fit
from thermolib.location.experiment import EARLIEST
from thermolib.location.fitting import Fit, Fitter, Unknown
from thermolib.location.judgement import in_words, is_poor
from thermolib.location.reduction import Reduced
from thermolib.location.search import TRIAL, best_of, cheapest, is_clearly_better

DRIFT = 30  # times a pixel's noise: the most by which a camera is taken to drift
JOLT = 3  # times the power of the usual leap between frames
SUSPECT = 0.02  # the causes are tried on a fit that misses more of the signal than this
HELPS = 0.7  # and one is followed up if it leaves less than this share of what was missed
_STRETCHED = (
    "The frames' range stays put while the picture changes: either each was stretched to its own range, which only "
    "thermolib inspect takes, or filming began long after the heating."
)


def check_warming(record: Reduced, seems_stretched: bool) -> None:
    """Refuses what needs no fit to tell: a frame that warms evenly, or one that mostly cools."""
    rise, pattern = (pictures - pictures[0] for pictures in (record.pictures, record.levelled(record.pictures)))
    even = float(rise.min(axis=(1, 2)).max())
    if even > max(DRIFT * record.pixel_noise, 5 * float(np.abs(pattern).max())):
        raise InputError(
            f"The whole frame warms evenly, by {even:.2g} in the recording's unit. A source that is wider than the "
            "frame, such as a heater mat, cannot be told from a drift of the camera: film one of its edges too."
        )
    # The raw pictures could be drifting, and without each frame's mean a wide source makes the rest look cold.
    if record.unexplained(record.data) and all(-change.min() > change.max() for change in (rise, pattern)):
        raise InputError(
            _STRETCHED
            if seems_stretched
            else "The part mostly grows colder: either its source cools, or filming began long after the heating."
        )


def check_stillness(record: Reduced, file_frame: Callable[[float], float]) -> None:
    """Refuses a jolt: a leap between two frames, far above the noise, that a shift of the picture explains."""
    frames = record.frames
    steps = np.diff(frames, axis=0)
    leaps = steps[1:-1] - (steps[:-2] + steps[2:]) / 2
    leaps -= leaps.mean(axis=(1, 2), keepdims=True)
    powers = np.square(leaps).sum(axis=(1, 2))
    at = int(powers.argmax())
    slopes = np.gradient(frames[at + 1 : at + 3].mean(axis=0), *(places.centres for places in record.view.places))
    shift, left, *_ = np.linalg.lstsq(np.reshape(slopes, (2, -1)).T, leaps[at].ravel())
    if powers[at] > JOLT * np.median(powers) and left.sum() < powers[at] / 2 and np.hypot(*shift) > 0.5:
        raise InputError(
            f"The part or the camera moved by about {np.hypot(*shift):.0f} pixels after frame "
            f"{file_frame(at + 1):.0f}: hold them still, or end --frames there."
        )


def _suspects(fitter: Fitter, fit: Fit, given: Given) -> Iterator[tuple[Fitter, Fit, str | None]]:
    """The fit again with each suspect allowed for, and the words in which it is refused, if it is."""
    record, experiment, bodies = fitter.record, fit.experiment, fit.bodies
    frames = record.view.shape[0]

    if given.pulse is not None or given.start is not None:
        untold = fitter_for(record, given._replace(pulse=None, start=None, fixed=()))
        fault = "a value held by --fixed is wrong" if {*given.fixed} - {"diffusivity"} else None
        yield untold, best_of(untold, [(experiment, bodies)], TRIAL), fault

    speed = Unknown(mean=0, deviation=20 / frames, step=2 / frames)
    sliding = fitter.freeing(speed_y=speed, speed_x=speed)
    yield sliding, best_of(sliding, [(experiment, bodies)], TRIAL), "the part or the camera moved"

    time = Unknown(mean=0, deviation=frames, step=frames / 20, low=0, high=frames)
    later, heat = time._replace(low=experiment.start), Unknown(mean=0, deviation=3, step=0.3, low=1e-3)
    twice = fitter.freeing(second_start=later, second_pulse=time, second_heat=heat)
    first = experiment._replace(second_pulse=frames / 20, second_heat=0.3)
    starts = np.linspace(max(experiment.start, 0), frames, 7)[:-2] + experiment.pulse
    yield twice, best_of(twice, ((first._replace(second_start=start), bodies) for start in starts)), None


def checked_fit(fitter: Fitter, opening: Fit, given: Given, seems_stretched: bool) -> tuple[Fitter, Fit]:
    """The full fit, with a second heating or without the given times if that is clearly better.

    It is refused if it is poor, or if allowing for a fault of the experiment clearly mends it.
    Further bodies can mimic a suspect, so each is tried on the `opening` fit, which has few.
    """
    record, fit = fitter.record, full_fit(fitter, opening, given)
    if (at_first := record.unexplained(opening.residual)) > SUSPECT:
        wider, trial, fault = min(_suspects(fitter, opening, given), key=lambda tried: tried[1].misfit)
        if record.unexplained(trial.residual) < HELPS * at_first:
            trial = full_fit(wider, trial, given)
            # This search may just have found better bodies, so they are tried without the suspect too.
            without = {name: getattr(fit.experiment, name) for name in wider.unknowns.keys() - fitter.unknowns.keys()}
            again = fitter.fit_of(trial.experiment._replace(**without), trial.bodies)
            fit = cheapest(fitter, [fit, fitter.refined(again, *TRIAL)])
            if is_clearly_better(wider, trial, fit):
                if fault:
                    left = record.unexplained(trial.residual)
                    raise InputError(f"The fit is poor because {fault}: with that allowed for, it misses {left:.1%}.")
                fitter, fit = wider, trial
    if is_poor(missed := record.unexplained(fit.residual)):
        cause = "Neither a part that slides nor a second heating mends it, so the cause is not known."
        if fit.experiment.start <= -0.99 * EARLIEST * record.view.shape[0]:
            cause = "The start of the heating fits at its earliest limit, so filming began long after the heating."
        raise InputError(f"{in_words(missed)} {_STRETCHED if seems_stretched else cause}")
    return fitter, fit
