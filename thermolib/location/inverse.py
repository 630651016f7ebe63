"""The spectral inverse on a calibrated record.

Its operator knows an isotropic, insulated slab and a perfect camera. So it is given the record that the fitted bodies
would make there, plus whatever they leave unexplained of the real one. That remainder corrects their shapes.
"""

from dataclasses import replace
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from thermolib.location.calibration import Calibration
from thermolib.location.experiment import View
from thermolib.location.fitting import MODEL_ERROR, Fit
from thermolib.nn.training import device, exact_arithmetic, with_weights
from thermolib.reconstruct import inversion
from thermolib.reconstruct.heat_operator import HeatOperator
from thermolib.reconstruct.prior import Prior
from thermolib.store import Result

ERROR_DIRECTIONS = 900  # the model's error counts as noise that is spread over this many of the data's directions


class Picture(NamedTuple):
    """The `volume` (depth, y, x) in [0, 1]; the `check` of what it predicts; and its `reach` in pixels."""

    volume: np.ndarray
    check: Fit
    reach: float


def _remainder(rise: Tensor, calibration: Calibration) -> Tensor:
    """`rise` (time, y, x) less the bodies' share, the drift and each pixel's offset."""
    experiment, bodies, _ = calibration.fit
    pixels = [torch.arange(side) + 0.5 for side in rise.shape[1:]]
    view = View(rise.shape, calibration.fitter.view.depth, list(np.arange(len(rise))[:, None]), pixels, 0)
    pictures = view.after_an_instant(experiment, *bodies.on_own_grids(view.extent(experiment))).sum(dim=0)
    remainder = torch.addmm(rise.flatten(1), view.heating(experiment), pictures.flatten(1), alpha=-1)
    remainder -= remainder.mean(dim=1, keepdim=True)
    return remainder.sub_(remainder.mean(dim=0)).view_as(rise)


@torch.no_grad()
def calibrated_inverse(rise: Tensor, calibration: Calibration, weights: Result | None) -> Picture:
    """From the `rise` (time, y, x), with the learned prior if its `weights` are given."""
    fitter, (experiment, bodies, residual), _ = calibration
    shape, first = (fitter.view.depth, *rise.shape[1:]), max(0, round(experiment.start))
    strengths = bodies.strengths(fitter.view.extent(experiment))
    field = torch.tensordot(strengths, bodies.voxels(shape), 1)[None]
    operator = HeatOperator(experiment.through, len(rise) - first, shape, experiment.pulse, True, device())
    left = operator.measure(_remainder(rise, calibration)[None, first:].to(device()))
    ideal = left.values * operator.analyse(field.to(device())) / left.noise
    error = float(ideal.norm()) * max(fitter.unexplained(calibration.fit), MODEL_ERROR)
    doubt = max(1, error / ERROR_DIRECTIONS**0.5)
    measurement = replace(left, data=(ideal + left.data) / doubt, noise=left.noise * doubt)

    if weights:
        with exact_arithmetic():
            logit, sources = with_weights(Prior(), weights)(measurement)[-1]
        volume = logit.sigmoid()
    else:
        sources = inversion.non_negative(measurement)
        volume = (sources / inversion.strength(measurement, sources)).clamp(max=1)
        sources = sources * measurement.noise
    # The bodies may reach beyond the frame, so only the volume's difference from them is added to their prediction.
    voxels = [torch.arange(side)[None] + 0.5 for side in shape]
    change = fitter.view.surface(experiment, voxels, torch.ones(1, 3), sources.cpu() - field)[0]
    predicted = (fitter.data - residual + fitter.weighted(change)).double()
    gain = (predicted * fitter.data).sum() / predicted.square().sum().clamp(min=1e-30)  # a volume has no strength
    check = Fit(experiment, bodies, (fitter.data - gain * predicted).float())
    reach = inversion.reach(measurement, float(strengths[bodies.log_heat.argmax()]) / measurement.noise)
    return Picture(volume[0].cpu().numpy(), check, float(reach))
