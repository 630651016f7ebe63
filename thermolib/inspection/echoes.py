"""Reads a depth from a contrast curve, by comparing it with the curves of thousands of model flaws."""

from itertools import pairwise
from typing import NamedTuple

import numpy as np
import torch

from thermolib.inspection.plate_model import Sampling, front_face
from thermolib.inspection.wall import Wall

DEPTHS = 96
RESISTANCES = np.r_[np.geomspace(0.03, 12, 12), 300]  # over that of the cover; the last is a hole
# Of a backing, over the top layer's. Pores or the stacked gaps of an impact lower it, and water or metal raises it.
EFFUSIVITIES = np.r_[0.5, 0.65, 0.8, np.geomspace(1.3, 4, 5)]
LEAKS = np.r_[np.geomspace(0.4, 30, 8), 1000]  # how long heat takes to go round a flaw, over L²/α
RESISTANCE_OF_KIND = np.tile(np.r_[RESISTANCES, 0 * EFFUSIVITIES], len(LEAKS))
MODEL_ERROR = 0.03  # as a share of the contrast so far
AFTER_PEAK = 4  # times that, as a share of its fall since the peak


class Echoes(NamedTuple):
    """`contrasts` (depths, kinds, groups) is each model's rise over the sound plate's, less 1. `depths` are ℓ."""

    depths: np.ndarray
    contrasts: np.ndarray
    weakest: float  # the least share of a model's contrast that a real flaw may show

    @property
    def thinned(self) -> "Echoes":
        """With every fifth kind, which is enough for the curve of a single pixel."""
        return self._replace(contrasts=self.contrasts[:, ::5])


def _depths_to_try(sampling: Sampling, wall: Wall) -> np.ndarray:
    """Every depth that the frame rate and the record's length can show. Each is taken to be as likely as the next.

    Bonds fail more often than what they join, so an interface is among them many times.
    """
    shallowest = np.sqrt(0.3 * (sampling.times[0] - wall.lamp.start))
    deepest = min(wall.thickness, wall.layering.depth_reached(np.sqrt(3 * wall.duration)))
    interfaces = [depth for depth in wall.layering.interfaces if depth < deepest]
    first, *others = *interfaces, deepest
    top = np.geomspace(min(shallowest, min([*interfaces, wall.thickness]) / 4), first, DEPTHS // len([first, *others]))
    below = [np.linspace(*faces, DEPTHS // 2)[1:] for faces in pairwise([first, *others])]
    return np.sort(np.concatenate([top, *below, np.repeat(interfaces, DEPTHS // 4)]))


def flaw_echoes(sampling: Sampling, wall: Wall) -> Echoes:
    """Gaps, holes and backings at each depth.

    Heat goes round a narrow flaw, which multiplies its echo by 1 - exp(-leak/t).
    """
    depths, layering = _depths_to_try(sampling, wall), wall.layering
    q, depth = sampling.q, depths[:, None, None]
    rest, _ = layering.crossing(q, depth, wall.thickness, wall.loss)
    behind = [rest / (1 + resistance * layering.resistance(depth) * rest) for resistance in RESISTANCES]
    behind += [effusivity * q + 0 * rest for effusivity in EFFUSIVITIES]
    sound = sampling.in_time(front_face(q, wall.thickness, wall.loss, layering))
    echoes = sampling.in_time(1 / (layering.crossing(q, 0, depth, np.array(behind))[0] + wall.loss)) - sound
    leaks = np.multiply.outer(LEAKS, layering.transit(depths) ** 2)[:, None, :, None]
    echoes = (echoes * -np.expm1(-leaks / sampling.instants)).reshape(-1, len(depths), len(sound)).swapaxes(0, 1)
    heating = sampling.heating(wall.lamp)
    return Echoes(depths, echoes @ heating.T / (heating @ sound), weakest=0.5)


def wall_echoes(sampling: Sampling, wall: Wall) -> Echoes:
    """Sound plates that are up to a third thinner or thicker."""
    depths, heating = wall.thickness * np.geomspace(2 / 3, 3 / 2, 2 * DEPTHS + 1), sampling.heating(wall.lamp)
    rises = sampling.in_time(front_face(sampling.q, depths[:, None, None], wall.loss, wall.layering)) @ heating.T
    return Echoes(depths, rises[:, None] / rises[len(depths) // 2] - 1, weakest=1)


def posterior(echoes: Echoes, contrast: np.ndarray, noise: np.ndarray) -> np.ndarray:
    """(n, depths, kinds): the probability of each model, given `contrast` (n, groups) with that `noise` (groups,).

    The models hold best while the echo is arriving. So the error that they are allowed grows with the contrast, and
    grows faster once that has peaked. Each may be shifted by a constant, which paint or the lamp would cause.
    """
    models = torch.tensor(echoes.contrasts, dtype=torch.float32).flatten(0, 1).T
    models = models - models[:1]
    curves = torch.tensor(contrast, dtype=torch.float32)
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
    return (-misfit / 2).softmax(dim=1).unflatten(1, echoes.contrasts.shape[:2]).numpy()


def chances(echoes: Echoes, contrast: np.ndarray, noise: np.ndarray) -> np.ndarray:
    """(n, depths): the `posterior` of each depth, whatever the kind."""
    parts = np.array_split(contrast, 1 + len(contrast) // 512)
    return np.concatenate([posterior(echoes, part, noise).sum(axis=2) for part in parts])
