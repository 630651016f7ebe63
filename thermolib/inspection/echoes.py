"""Reads a depth from a contrast curve, by comparing it with the curves of a few thousand model flaws."""

from typing import NamedTuple

import numpy as np
import torch

from thermolib.inspection.plate_model import Sampling, front_face, through_layer
from thermolib.inspection.wall import Wall

DEPTHS = 96
RESISTANCES = (0.03, 0.1, 0.3, 1, 3, 10, 300)  # over that of the cover; the last is a hole
EFFUSIVITIES = (1.3, 2, 4)  # of a backing that draws heat away, over the material's
LEAKS = (0.4, 1, 3, 10, 1000)  # how long heat takes to go round a flaw, over L²/α
MODEL_ERROR = 0.03  # as a share of the contrast so far
AFTER_PEAK = 4  # times that, as a share of its fall since the peak


class Echoes(NamedTuple):
    """`contrasts` (depths, kinds, groups) is each model's rise over the sound plate's, less 1. `depths` are ℓ."""

    depths: np.ndarray
    contrasts: np.ndarray
    weakest: float  # the least share of a model's contrast that a real flaw may show


def flaw_echoes(sampling: Sampling, wall: Wall) -> Echoes:
    """Gaps, holes and backings at every depth that the frame rate and the record's length can show.

    Heat goes round a narrow flaw, which multiplies its echo by 1 - exp(-leak/t).
    """
    shallowest = np.sqrt(0.3 * (sampling.times[0] - wall.lamp.start))
    depths = np.geomspace(min(shallowest, wall.thickness / 4), min(wall.thickness, np.sqrt(3 * wall.duration)), DEPTHS)
    q, depth = sampling.q, depths[:, None, None]
    rest = through_layer(wall.loss, q, wall.thickness - depth)
    behind = [rest / (1 + resistance * depth * rest) for resistance in RESISTANCES]
    behind += [effusivity * q + 0 * rest for effusivity in EFFUSIVITIES]
    sound = sampling.in_time(front_face(q, wall.thickness, wall.loss))
    echoes = sampling.in_time(1 / (through_layer(np.array(behind), q, depth) + wall.loss)) - sound
    leaks = np.multiply.outer(LEAKS, depths**2)[:, None, :, None]
    echoes = (echoes * -np.expm1(-leaks / sampling.instants)).reshape(-1, DEPTHS, len(sound)).swapaxes(0, 1)
    heating = sampling.heating(wall.lamp)
    return Echoes(depths, echoes @ heating.T / (heating @ sound), weakest=0.5)


def wall_echoes(sampling: Sampling, wall: Wall) -> Echoes:
    """Sound plates that are up to a third thinner or thicker."""
    depths, heating = wall.thickness * np.geomspace(2 / 3, 3 / 2, 2 * DEPTHS + 1), sampling.heating(wall.lamp)
    rises = sampling.in_time(front_face(sampling.q, depths[:, None, None], wall.loss)) @ heating.T
    return Echoes(depths, rises[:, None] / rises[len(depths) // 2] - 1, weakest=1)


def chances(echoes: Echoes, contrast: np.ndarray, noise: np.ndarray) -> np.ndarray:
    """(n, depths): the probability of each depth, given `contrast` (n, groups) with that `noise` (groups,).

    The models hold best while the echo is arriving. So the error that they are allowed grows with the contrast, and
    grows faster once that has peaked. Each may be shifted by a constant, which paint or the lamp would cause.
    """
    models = torch.tensor(echoes.contrasts, dtype=torch.float32).flatten(0, 1).T
    models = models - models[:1]
    parts = []
    for curves in torch.tensor(contrast, dtype=torch.float32).split(512):
        so_far = curves.abs().cummax(dim=1).values
        allowed = MODEL_ERROR * (so_far + AFTER_PEAK * (so_far - curves.abs()))
        weights = 1 / (allowed.square() + torch.tensor(noise, dtype=torch.float32).square())
        total = weights.sum(dim=1, keepdim=True)
        curves = curves - (weights * curves).sum(dim=1, keepdim=True) / total
        match = (weights * curves) @ models
        power = (weights @ models.square() - (weights @ models).square() / total).clamp(min=1e-9)
        amplitude = (match / power).clamp(echoes.weakest, 1)
        misfit = (weights * curves.square()).sum(dim=1, keepdim=True) + amplitude * (amplitude * power - 2 * match)
        # Where even the best model fits badly, the errors were set too small.
        misfit /= (misfit.amin(dim=1, keepdim=True) / len(noise)).clamp(min=1)
        parts.append((-misfit / 2).softmax(dim=1).unflatten(1, echoes.contrasts.shape[:2]).sum(dim=2))
    return torch.cat(parts).numpy()
