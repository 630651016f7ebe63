"""Depths: of each finding with its error, and of every pixel."""

from functools import cached_property, partial
from typing import NamedTuple

import numpy as np
from scipy import ndimage

from thermolib.inspection.detector import sound_pixels
from thermolib.inspection.echoes import Echoes, chances, flaw_echoes, wall_echoes
from thermolib.inspection.findings import Finding, as_labels
from thermolib.inspection.plate_model import Sampling
from thermolib.inspection.wall import LEAST_MISFIT, fit_wall
from thermolib.recording.groups import growing_groups
from thermolib.recording.preprocessing import History

SAMPLES = 40
UNEVENNESS = 0.001  # of the contrast of sound material
# The error bar's three parts, chosen on validation scenes: a multiple of the fit's own spread, a multiple of the first
# frame's time over L²/α, and what is left on the best recordings.
SPREADS, LATENESS, LEAST_ERROR = 2.0, 1.2, 0.14
LARGEST_ERROR = 0.6
HANDBOOK_ERROR = 1.6  # the factor by which a real part's diffusivity may differ from the handbook's


class Reading(NamedTuple):
    """A depth ℓ = L/√α and its relative error, or NaN and the reason."""

    depth: float
    error: float
    note: str = ""


def objection_to_curves(history: History) -> str | None:
    """Why the sound material's curve cannot be fitted, if it cannot."""
    test = history.excitation
    if history.health.stretched:
        return "each frame was stretched to its own range"
    if test.traits.is_periodic:
        return "a lock-in test does not time the echo"
    if not test.cold:
        return "the recording does not show the start of the heating"
    return "the frame rate is not known" if history.recording.times is None else None


class Sounding:
    """The curves of a recording whose heating is known, beside those of its sound material."""

    def __init__(self, history: History, inspected: np.ndarray, findings: list[Finding]) -> None:
        test, frames, clock = history.excitation, history.frames, history.recording.clock
        during, after = frames[frames < test.end], frames[frames >= test.end]
        phases = [after] if test.traits.is_instant else [*filter(len, (during, after))]
        groups = [group for phase in phases for group in growing_groups(phase, SAMPLES // len(phases))]
        self.sampling, self.rise = Sampling(clock, groups), history.rise(groups)
        self.inspected, self.labels = inspected, as_labels(findings, inspected.shape)
        self.sound = sound_pixels(inspected, ndimage.maximum_filter(self.labels > 0, 5))
        curves = self.rise[:, self.sound][:, :: 1 + self.sound.sum() // 5000].astype(float)
        # Each pixel's own gain comes out first, so that the median is of one shape and not of many levels.
        gains = np.maximum(curves.T @ curves.mean(axis=1), 0)
        bright = gains >= 0.5 * np.median(gains)
        self.curve = np.median(curves[:, bright] * np.median(gains) / np.maximum(gains[bright], 1e-30), axis=1)
        self._fit_wall = partial(fit_wall, self.sampling, self.curve, clock, test, clock[history.health.offset_steps])
        self.wall = self._fit_wall()
        self._level = np.maximum(self.curve, 0.01 * self.curve.max())

    def bears_out(self, thickness: float) -> bool:
        """Whether a wall of about that `thickness` ℓ is within the fit's error, and fits nearly as well as any."""
        low, high = thickness / HANDBOOK_ERROR**0.5, thickness * HANDBOOK_ERROR**0.5
        apart = 2 * abs(np.log(self.wall.thickness / np.clip(self.wall.thickness, low, high)))
        if not 0 < apart < 2.5 * self.wall.error:
            return not apart
        return self._fit_wall((low, high)).misfit < 2 * max(self.wall.misfit, LEAST_MISFIT)

    @cached_property
    def echoes(self) -> Echoes:
        return flaw_echoes(self.sampling, self.wall)

    def contrast(self, curves: np.ndarray) -> np.ndarray:
        """(n, groups): each of the `curves` (groups, n) over the sound material's, scaled to start at 1, less 1."""
        first = self.curve[:3] * self.sampling.counts[:3]
        gains = np.maximum(first @ curves[:3] / (first @ self.curve[:3]), 0.02)
        return ((curves / gains - self.curve[:, None]) / self._level[:, None]).T

    @cached_property
    def _smooth(self) -> np.ndarray:
        return ndimage.gaussian_filter(self.rise, (0, 0.8, 0.8), truncate=2.5)

    @cached_property
    def scatter(self) -> np.ndarray:
        """(groups,): how far a small sound patch's contrast strays, by noise, roughness or uneven material."""
        contrasts = self.contrast(self._smooth[:, self.sound][:, :: 1 + self.sound.sum() // 5000])
        contrasts -= np.median(contrasts[:, : len(self.curve) // 2], axis=1, keepdims=True)
        return np.hypot(1.48 * np.median(np.abs(contrasts), axis=0), UNEVENNESS)

    def curve_of(self, finding: Finding) -> np.ndarray:
        """(groups,): the mean rise of its core."""
        return self.rise[:, *finding.core].mean(axis=1)

    def read(self, finding: Finding, deepest: float = np.inf) -> Reading:
        """The depth of the finding's core, which cannot lie beyond the `deepest` ℓ."""
        # A wide core averages away the noise in the scatter, though not its smoother part.
        scatter = self.scatter * min(1, 8 / len(finding.core[0])) ** 0.25
        (chance,) = chances(self.echoes, self.contrast(self.curve_of(finding)[:, None]), scatter)
        logs = np.log(self.echoes.depths)
        middle = chance @ logs
        vague = SPREADS * np.sqrt(chance @ (logs - middle) ** 2)
        late = LATENESS * (self.sampling.times[0] - self.wall.lamp.start) / np.exp(2 * middle)
        error = float(np.linalg.norm([vague, late, LEAST_ERROR]))
        if error > LARGEST_ERROR:
            reason = "its echo came before the first frames" if late > vague else "its echo is too unclear to time"
            return Reading(np.nan, np.nan, reason)
        if np.exp(middle) * (1 - error) > deepest:
            return Reading(np.nan, np.nan, "its echo comes from beyond the given thickness")
        return Reading(float(min(np.exp(middle), deepest)), error)

    def depth_map(self, readings: list[Reading]) -> np.ndarray:
        """(y, x): ℓ of the first flaw, or of the back wall where there is none. NaN where it cannot be read."""
        depths = np.full(self.labels.shape, np.nan, np.float32)
        if not self.wall.objection and (plain := self.inspected & (self.labels == 0)).any():
            walls = wall_echoes(self.sampling, self.wall)
            chance = chances(walls, self.contrast(self._smooth[:, plain]), self.scatter)
            is_in_range = chance[:, [0, -1]].sum(axis=1) < 0.5
            depths[plain] = np.where(is_in_range, np.exp(chance @ np.log(walls.depths)), np.nan)
        flawed = np.isfinite([np.nan, *(reading.depth for reading in readings)])[self.labels]
        if flawed.any():
            chance = chances(self.echoes, self.contrast(self._smooth[:, flawed]), self.scatter)
            depths[flawed] = np.exp(chance @ np.log(self.echoes.depths))
        return depths
