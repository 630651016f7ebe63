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


def _remainder(rise: np.ndarray, saturated: np.ndarray, fit: Fit) -> np.ndarray:
    """`rise` (time, y, x) less the bodies' film, the drift and each pixel's offset. It is 0 where `saturated`."""
    remainder = View.whole(rise.shape).surface(fit.experiment, fit.cells, fit.heat)
    np.subtract(rise, remainder, out=remainder)
    counts = len(rise) - saturated.sum(axis=0, dtype=np.float32)
    always = (counts == len(rise)).astype(np.float32)
    remainder -= np.tensordot(remainder, always / max(always.sum(), 1))[:, None, None]
    remainder[saturated] = 0
    remainder -= remainder.sum(axis=0) / counts.clip(min=1)
    remainder[saturated] = 0
    return remainder


def _measurement(remainder: np.ndarray, field: np.ndarray, fit: Fit, missed: float) -> Measurement:
    """Of the bodies' `field` (depth, y, x) in the ideal slab, plus the `remainder`, which is the share `missed`."""
    experiment = fit.experiment
    record = torch.as_tensor(remainder[None, experiment.first_frame :], device=device())
    sideways = experiment.along_y / experiment.through, experiment.along_x / experiment.through
    settings = experiment.through, record.shape[1], field.shape, experiment.pulse
    operator = HeatOperator(*settings, pixel_offsets=True, sideways=sideways, device=device())
    left = operator.measure(record)
    del operator.left  # only measuring needs it, and it is half as large as the record
    ideal = left.values * operator.analyse(torch.as_tensor(field[None], device=device())) / left.noise
    doubt = max(1, float(ideal.norm()) * max(missed, LEAST_ERROR) / ERROR_DIRECTIONS**0.5)
    return replace(left, data=(ideal + left.data) / doubt, noise=left.noise * doubt)


@torch.no_grad()
def picture_by(
    method: str, films: list[np.ndarray], calibration: Calibration, depth: int, weights: Result | None
) -> Picture:
    """To that `depth`, or as deep as the bodies lie. A poor volume is refused.

    `films` holds the rise (time, y, x) and where it is saturated. It is emptied, to make room for the volumes.
    Paper B's methods are told only the fitted diffusivity and timing.
    """
    saturated, rise = films.pop(), films.pop()
    reconstructor, fitter, fit = method_named(method), calibration.fitter, calibration.fit
    experiment, record, first = fit.experiment, fitter.record, fit.experiment.first_frame
    deepest = float(fit.bodies.boxes()[:, 1, 0].max()) + 1
    shape = (round(min(experiment.thickness, max(depth, deepest))), *rise.shape[1:])
    physics = Physics(experiment.through, shape[0], min(round(experiment.pulse), len(rise) - first))
    physics.check(len(rise) - first)
    field, outline = fit.bodies.on_voxels(fit.strengths, shape)
    by_bodies = record.unexplained(fit.residual)
    remainder = _remainder(rise, saturated, fit)
    heated = None if reconstructor.in_3d else torch.from_numpy(rise[first:] - rise[: first + 1].mean(axis=0))
    del rise, saturated
    measurement = _measurement(remainder, field, fit, by_bodies)
    del remainder
    reach = float(inversion.reach(measurement, float(fit.strengths[fit.bodies.log_heat.argmax()]) / measurement.noise))
    if heated is None:
        prior = spectral.trained_prior((weights or shipped_weights(method)) if reconstructor.trained else None)
        if prior:  # this layer sees each batch of sections once
            prior.get_submodule("broadcast").register_forward_hook(lambda *_: steps.advance())
        volume, heat = (part[0].cpu().numpy() for part in spectral.solve(measurement, prior))
    else:
        volume = heat = apply_method(method, heated[None], physics, weights)[0].numpy()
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
