"""The spectral inverse on a calibrated record.

Its operator knows a slab with insulated faces and edges, and a perfect camera. So we subtract the fitted bodies' film,
add back their film in such a slab, and invert. What the bodies had left unexplained then corrects their shapes.
"""

from dataclasses import replace
from typing import NamedTuple

import numpy as np
import torch

from thermolib.errors import InputError
from thermolib.heat.heat_operator import HeatOperator, Measurement
from thermolib.location import steps
from thermolib.location.depth_scale import Calibration
from thermolib.location.experiment import View
from thermolib.location.fitting import Fit
from thermolib.location.judgement import in_words, is_poor, residual_of
from thermolib.nn.training import device
from thermolib.reconstruct import inversion, spectral
from thermolib.reconstruct.methods import apply_method, method_named
from thermolib.reconstruct.physics import Physics
from thermolib.recording.internal_heating import Rise
from thermolib.store import Result, shipped_weights

# The model's error, which is at least this share of the signal, counts as noise in so many of the data's directions.
LEAST_ERROR, ERROR_DIRECTIONS = 0.005, 900


class Picture(NamedTuple):
    """The `volume` (depth, y, x) in [0, 1], the weighted `residual` that it leaves, and its `reach` in pixels.

    It `is_of_bodies` if it shows the fitted bodies alone, because it was poor with the spectral inverse.
    """

    volume: np.ndarray
    residual: np.ndarray
    reach: float
    is_of_bodies: bool = False


class Inversion(NamedTuple):
    """All that is still needed of the frames once the experiment is fitted, so that they can make room for the volumes.

    That is the `remainder` (times, y, x) along the `operator`'s time basis. Paper B's methods need the `heated` frames.
    """

    physics: Physics
    operator: HeatOperator
    remainder: np.ndarray
    heated: np.ndarray | None


def _remainder(rise: Rise, fit: Fit, times: np.ndarray) -> np.ndarray:
    """`times`ᵀ R, where R is the `rise` less the bodies' film, the drift and each pixel's offset, or 0 if saturated.

    `times` has a row for each frame from the start of the heating.
    """
    view, frames = View.whole(rise.shape), rise.shape[0]
    instants = view.together(fit.experiment, fit.cells, fit.heat)
    always = (~rise.saturated.any(axis=0)).ravel().astype(np.float32)
    # The last row of the weights adds up each pixel's samples, which gives its offset.
    weights = np.c_[np.pad(times, ((frames - len(times), 0), (0, 0))), np.ones(frames, np.float32)].T
    totals, counts = np.zeros((len(weights), always.size), np.float32), weights.sum(axis=1, keepdims=True)
    for moments, left in rise.runs():
        left -= view.heated(fit.experiment, instants, moments)
        left, saturated = (film.reshape(len(left), -1) for film in (left, rise.saturated[moments]))
        left -= left @ always[:, None] / max(always.sum(), 1)
        if saturated.any():
            left[saturated] = 0
            counts = counts - weights[:, moments] @ saturated
        totals += weights[:, moments] @ left
    return (totals[:-1] - counts[:-1] * (totals[-1] / counts[-1].clip(min=1))).reshape(-1, *rise.shape[1:])


def inversion_for(method: str, rise: Rise, fit: Fit, depth: int) -> Inversion:
    """To that `depth`, or as deep as the bodies lie. Paper B's methods are told only the diffusivity and timing."""
    experiment, first = fit.experiment, fit.experiment.first_frame
    deepest, frames = float(fit.bodies.boxes()[:, 1, 0].max()) + 1, rise.shape[0] - first
    shape = (round(min(experiment.thickness, max(depth, deepest))), *rise.shape[1:])
    physics = Physics(experiment.through, shape[0], min(round(experiment.pulse), frames))
    physics.check(frames)
    sideways = experiment.along_y / experiment.through, experiment.along_x / experiment.through
    settings = experiment.through, frames, shape, experiment.pulse
    operator = HeatOperator(*settings, pixel_offsets=True, sideways=sideways, device=device())
    heated = None
    if not method_named(method).in_3d:
        heated = rise.frames(slice(first, None))
        heated -= rise.frames(slice(first + 1)).mean(axis=0)
    return Inversion(physics, operator, _remainder(rise, fit, operator.times.numpy(force=True)), heated)


def _measurement(operator: HeatOperator, remainder: np.ndarray, field: np.ndarray, missed: float) -> Measurement:
    """Of the bodies' `field` (depth, y, x) in the ideal slab, plus the `remainder`, which is the share `missed`."""
    left = operator.measure_projected(torch.as_tensor(remainder[None], device=device()))
    ideal = left.values * operator.analyse(torch.as_tensor(field[None], device=device())) / left.noise
    doubt = max(1, float(ideal.norm()) * max(missed, LEAST_ERROR) / ERROR_DIRECTIONS**0.5)
    return replace(left, data=(ideal + left.data) / doubt, noise=left.noise * doubt)


@torch.no_grad()
def picture_by(method: str, prepared: Inversion, calibration: Calibration, weights: Result | None) -> Picture:
    """The volume that the `method` draws. A poor one is refused."""
    (physics, operator, remainder, heated), fitter, fit = prepared, calibration.fitter, calibration.fit
    reconstructor, record = method_named(method), fitter.record
    field, outline = fit.bodies.on_voxels(fit.strengths, operator.shape)
    by_bodies = record.unexplained(fit.residual)
    measurement = _measurement(operator, remainder, field, by_bodies)
    reach = float(inversion.reach(measurement, float(fit.strengths[fit.bodies.log_heat.argmax()]) / measurement.noise))
    if heated is None:
        prior = spectral.trained_prior((weights or shipped_weights(method)) if reconstructor.trained else None)
        if prior:  # this layer sees each batch of sections once
            prior.get_submodule("broadcast").register_forward_hook(lambda *_: steps.advance())
        volume, heat = (part[0].cpu().numpy() for part in spectral.solve(measurement, prior))
    else:
        volume = heat = apply_method(method, torch.from_numpy(heated[None]), physics, weights)[0].numpy()
    if method == "spectral":  # the prior and the bodies err in different ways, so their mean is surer than either
        volume, heat = (volume + outline) / 2, (heat + field) / 2
    picture = Picture(volume, residual_of(volume, heat, fitter, fit), reach)

    if method == "spectral" and is_poor(record.unexplained(picture.residual)):
        picture = Picture(outline, residual_of(outline, field, fitter, fit), reach, is_of_bodies=True)
    if is_poor(missed := record.unexplained(picture.residual)):
        cause = f"so the cause is the volume that {method} draws: use the default --method"
        if picture.is_of_bodies and by_bodies < missed / 2:
            cause = "so the cause is that the pixels are too coarse to outline them: film from closer, or bin less"
        elif picture.is_of_bodies:
            cause = "which is little better, and the cause is not known"
        raise InputError(f"{in_words(missed)} Solid sources miss {by_bodies:.1%}, {cause}.")
    return picture
