"""The spectral inverse on a calibrated record.

Its operator knows an isotropic, insulated slab and a perfect camera. So it is given the record that the fitted bodies
would make there, plus whatever they leave unexplained of the real one. That remainder corrects their shapes.
"""

from dataclasses import replace
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from thermolib.heat.heat_operator import HeatOperator
from thermolib.location.calibration import Calibration
from thermolib.location.experiment import View
from thermolib.location.fitting import MODEL_ERROR, Fit
from thermolib.nn.training import device
from thermolib.reconstruct import inversion, spectral
from thermolib.reconstruct.methods import apply_method, method_named
from thermolib.reconstruct.physics import Physics
from thermolib.store import Result, shipped_weights

ERROR_DIRECTIONS = 900  # the model's error counts as noise that is spread over this many of the data's directions


class Picture(NamedTuple):
    """The `volume` (depth, y, x) in [0, 1]; the `check` of what it predicts; and its `reach` in pixels."""

    volume: np.ndarray
    check: Fit
    reach: float


def _remainder(rise: Tensor, calibration: Calibration) -> Tensor:
    """`rise` (time, y, x) less the bodies' share, the drift and each pixel's offset. It is 0 where saturated."""
    experiment, bodies, _ = calibration.fit
    pixels = [torch.arange(side) + 0.5 for side in rise.shape[1:]]
    view = View(rise.shape, calibration.fitter.view.depth, list(np.arange(len(rise))[:, None]), pixels, 0)
    pictures = view.after_an_instant(experiment, *bodies.on_own_grids(view.extent(experiment))).sum(dim=0)
    remainder = torch.addmm(rise.flatten(1), view.heating(experiment), pictures.flatten(1), alpha=-1)
    remainder -= remainder.mean(dim=1, keepdim=True)
    clipped = np.setdiff1d(np.arange(len(rise)), np.concatenate(calibration.fitter.view.groups))
    remainder[clipped] = 0
    remainder -= remainder.sum(dim=0) / (len(rise) - len(clipped))
    remainder[clipped] = 0
    return remainder.view_as(rise)


@torch.no_grad()
def _spectral_picture(rise: Tensor, calibration: Calibration, weights: Result | None) -> Picture:
    """From the `rise` (time, y, x), with the learned prior if its `weights` are given."""
    fitter, (experiment, bodies, residual), _ = calibration
    shape, first = (fitter.view.depth, *rise.shape[1:]), experiment.first_frame
    strengths = bodies.strengths(fitter.view.extent(experiment))
    field = torch.tensordot(strengths, bodies.voxels(shape), 1)[None]
    operator = HeatOperator(experiment.through, len(rise) - first, shape, experiment.pulse, True, device())
    left = operator.measure(_remainder(rise, calibration)[None, first:].to(device()))
    ideal = left.values * operator.analyse(field.to(device())) / left.noise
    error = float(ideal.norm()) * max(fitter.unexplained(calibration.fit), MODEL_ERROR)
    doubt = max(1, error / ERROR_DIRECTIONS**0.5)
    measurement = replace(left, data=(ideal + left.data) / doubt, noise=left.noise * doubt)

    volume, sources = spectral.solve(measurement, spectral.trained_prior(weights))
    # The bodies may reach beyond the frame, so only the volume's difference from them is added to their prediction.
    voxels = [torch.arange(side)[None] + 0.5 for side in shape]
    change = fitter.view.surface(experiment, voxels, torch.ones(1, 3), sources.cpu() - field)[0]
    predicted = (fitter.data - residual + fitter.weighted(change)).double()
    gain = (predicted * fitter.data).sum() / predicted.square().sum().clamp(min=1e-30)  # a volume has no strength
    check = Fit(experiment, bodies, (fitter.data - gain * predicted).float())
    reach = inversion.reach(measurement, float(strengths[bodies.log_heat.argmax()]) / measurement.noise)
    return Picture(volume[0].cpu().numpy(), check, float(reach))


def picture_by(method: str, rise: Tensor, calibration: Calibration, weights: Result | None) -> Picture:
    """From the `rise` (time, y, x). Paper B's methods give no temperatures, so their check and reach are spectral."""
    reconstructor, experiment, depth = method_named(method), calibration.fit.experiment, calibration.fitter.view.depth
    first = experiment.first_frame
    Physics(experiment.through, depth).check(len(rise) - first)
    is_learned = reconstructor.trained and reconstructor.in_3d
    picture = _spectral_picture(rise, calibration, (weights or shipped_weights(method)) if is_learned else None)
    if reconstructor.in_3d:
        return picture
    physics = Physics(experiment.through, depth, min(round(experiment.pulse), len(rise) - first))
    heated = rise[first:] - rise[: first + 1].mean(dim=0)
    return picture._replace(volume=apply_method(method, heated[None], physics, weights)[0].numpy())
