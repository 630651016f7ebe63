"""Depths: of each finding with its error, and of every pixel."""

from collections.abc import Sequence
from functools import cached_property, partial
from typing import NamedTuple

import numpy as np
from scipy import ndimage

from thermolib.inspection.detector import commonest_zone, sound_pixels
from thermolib.inspection.echoes import RESISTANCE_OF_KIND, Echoes, chances, flaw_echoes, posterior, wall_echoes
from thermolib.inspection.features import is_marked
from thermolib.inspection.findings import Finding, Pixels, as_labels
from thermolib.inspection.plate_model import Sampling
from thermolib.inspection.reference import Compared
from thermolib.inspection.wall import LEAST_MISFIT, Wall, fit_wall
from thermolib.materials import Layer
from thermolib.recording.groups import growing_groups
from thermolib.recording.preprocessing import History

SAMPLES = 40
UNEVENNESS = 0.001  # of the contrast of sound material
# The error bar's three parts, chosen on validation scenes: a multiple of the fit's own spread, a multiple of the first
# frame's time over L²/α, and what is left on the best recordings.
SPREADS, LATENESS, LEAST_ERROR = 2.0, 1.2, 0.14
LARGEST_ERROR, CLEAR_ERROR = 0.6, 0.3  # of a finding, and of a pixel that counts on its own
OPEN = 5  # times the cover's resistance
MOST_PIXELS = 200  # of a finding, among which its shallowest part is sought
HANDBOOK_ERROR = 1.6  # the factor by which a real part's diffusivity may differ from the handbook's


class Reading(NamedTuple):
    """A depth ℓ = L/√α and its relative error, or NaN and the reason.

    `shallowest` is the depth of its highest part. `loss` is the share of the last layer that lies behind a flaw which
    holds heat back, and the flaw `is_open` if it clearly lets next to none through, as where that share is missing.
    """

    depth: float
    error: float
    note: str = ""
    shallowest: float = np.nan
    loss: float = np.nan
    is_open: bool = False


class Timed(NamedTuple):
    """Each (n,): the depth ℓ of each curve's echo, and the relative errors from its vagueness and its earliness."""

    depth: np.ndarray
    vague: np.ndarray
    early: np.ndarray

    @property
    def error(self) -> np.ndarray:
        return np.sqrt(self.vague**2 + self.early**2 + LEAST_ERROR**2)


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

    def __init__(
        self, history: History, inspected: np.ndarray, findings: list[Finding], layers: Sequence[Layer] = ()
    ) -> None:
        test, frames, clock = history.excitation, history.frames, history.recording.clock
        during, after = frames[frames < test.end], frames[frames >= test.end]
        phases = [after] if test.traits.is_instant else [*filter(len, (during, after))]
        groups = [group for phase in phases for group in growing_groups(phase, SAMPLES // len(phases))]
        self.sampling, self.rise = Sampling(clock, groups), history.rise(groups)
        self.inspected, self.labels = inspected, as_labels(findings, inspected.shape)
        self.sound = sound_pixels(inspected, ndimage.maximum_filter(self.labels > 0, 5))
        zone = commonest_zone(history.bands, self.sound)
        curves = self.rise[:, zone][:, :: 1 + zone.sum() // 5000].astype(float)
        # Each pixel's own gain comes out first, so that the median is of one shape and not of many levels.
        gains = np.maximum(curves.T @ curves.mean(axis=1), 0)
        bright = gains >= 0.5 * np.median(gains)
        self.curve = np.median(curves[:, bright] * np.median(gains) / np.maximum(gains[bright], 1e-30), axis=1)
        steps = clock[history.health.offset_steps]
        self._fit_wall = partial(fit_wall, self.sampling, clock=clock, test=test, steps=steps, layers=layers)
        self.wall = self._fit_wall(self.curve)
        self._design = history.design(groups) if isinstance(history, Compared) else None
        if bend := self.wall.bend:
            scale = np.expm1(bend) / self.curve.max()
            self.rise, self.curve = (np.log1p(scale * one.clip(min=0)) / scale for one in (self.rise, self.curve))
        self._level = np.maximum(self.curve, 0.01 * self.curve.max())

    def bears_out(self, thickness: float) -> bool:
        """Whether a wall of about that `thickness` ℓ is within the fit's error, and fits nearly as well as any."""
        low, high = thickness / HANDBOOK_ERROR**0.5, thickness * HANDBOOK_ERROR**0.5
        apart = 2 * abs(np.log(self.wall.thickness / np.clip(self.wall.thickness, low, high)))
        if not 0 < apart < 2.5 * self.wall.error:
            return not apart
        return self._fit_wall(self.curve, between=(low, high)).misfit < 2 * max(self.wall.misfit, LEAST_MISFIT)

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

    @cached_property
    def _as_filmed(self) -> np.ndarray:
        """`_smooth`, with what a reference took out of it."""
        return self._smooth if self._design is None else self._smooth * self._design

    @cached_property
    def _marked(self) -> np.ndarray:
        return is_marked(self.rise[0] if self._design is None else self.rise[0] * self._design[0])

    def _under(self, finding: Finding) -> tuple[Wall, Echoes]:
        """The sound wall at its place, which only a reference can tell from the rest, and the echoes in that wall."""
        if self._design is None:
            return self.wall, self.echoes
        wall = self._fit_wall(self.curve * np.median(self._design[:, *finding.core], axis=1))
        return wall, flaw_echoes(self.sampling, wall)

    def _timed(self, wall: Wall, echoes: Echoes, chance: np.ndarray) -> Timed:
        """From the `chance` (n, depths) of each of the depths of the `echoes`."""
        # A remote chance of quite another depth must not set the error bar, so the outer twentieths are left out.
        chance = np.diff(np.clip(chance.cumsum(axis=1), 0.05, 0.95), prepend=0.05) / 0.9
        logs = np.log(echoes.depths)
        middle = chance @ logs
        vague = SPREADS * np.sqrt((chance * (logs - middle[:, None]) ** 2).sum(axis=1))
        early = LATENESS * (self.sampling.times[0] - wall.lamp.start) / wall.layering.transit(np.exp(middle)) ** 2
        return Timed(np.exp(middle), vague, early)

    def _of_pixels(self, wall: Wall, echoes: Echoes, pixels: Pixels) -> Timed:
        contrast = self.contrast(self._smooth[:, *pixels])
        return self._timed(wall, echoes, chances(echoes.thinned, contrast, self.scatter))

    def read(self, finding: Finding, deepest: float = np.inf) -> Reading:
        """The depth of the finding's core, which cannot lie beyond the `deepest` ℓ, and of its shallowest tenth."""
        if not (buried := finding.without(self._marked)):
            return Reading(np.nan, np.nan, "it shows from the first frame, as a fastener or a mark does")
        finding = buried  # a fastener would drown the echo of the flaw beside it
        wall, echoes = self._under(finding)
        chosen = finding.values.argsort()[:: 1 + len(finding.values) // MOST_PIXELS]
        pixels = self._of_pixels(wall, echoes, (finding.pixels[0][chosen], finding.pixels[1][chosen]))
        clear = pixels.depth[pixels.error < CLEAR_ERROR]
        shallowest = min(np.quantile(clear, 0.1), deepest) if len(clear) >= max(5, len(chosen) / 10) else np.nan

        # A wide core averages away the noise in the scatter, though not its smoother part.
        scatter = self.scatter * min(1, 8 / len(finding.core[0])) ** 0.25
        (chance,) = posterior(echoes, self.contrast(self.curve_of(finding)[:, None]), scatter)
        timed = self._timed(wall, echoes, chance.sum(axis=1)[None])
        depth, error = timed.depth.item(), timed.error.item()
        if error > LARGEST_ERROR:
            came_early = timed.early > timed.vague
            reason = "its echo came before the first frames" if came_early else "its echo is too unclear to time"
            return Reading(np.nan, np.nan, reason, shallowest)
        if depth * (1 - error) > deepest:
            return Reading(np.nan, np.nan, "its echo comes from beyond the given thickness")

        depth, top = min(depth, deepest), max(wall.layering.interfaces, default=0)
        back = min(deepest, np.inf if wall.objection and not top else wall.thickness)
        kinds = chance[echoes.depths > top].sum(axis=0)
        loss = (back - depth) / (back - top) if kinds[RESISTANCE_OF_KIND > 0].sum() > 0.5 and back < np.inf else np.nan
        is_open = kinds[RESISTANCE_OF_KIND > OPEN].sum() > 0.99
        return Reading(depth, error, "", np.fmin(shallowest, depth), loss, is_open)

    def depth_map(self, findings: list[Finding], readings: list[Reading]) -> np.ndarray:
        """(y, x): ℓ of the first flaw, or of the back wall where there is none. NaN where it cannot be read.

        A finding's pixel has its own depth if its echo is clear, and otherwise the finding's.
        """
        depths = np.full(self.labels.shape, np.nan, np.float32)
        if not self.wall.objection and (plain := self.inspected & (self.labels == 0) & ~self._marked).any():
            walls = wall_echoes(self.sampling, self.wall)
            chance = chances(walls, self.contrast(self._as_filmed[:, plain]), self.scatter)
            is_in_range = chance[:, [0, -1]].sum(axis=1) < 0.5
            depths[plain] = np.where(is_in_range, np.exp(chance @ np.log(walls.depths)), np.nan)
        for finding, reading in zip(findings, readings, strict=True):
            if np.isfinite(reading.shallowest) and (buried := finding.without(self._marked)):
                pixels = self._of_pixels(*self._under(buried), buried.pixels)
                depths[buried.pixels] = np.where(pixels.error < CLEAR_ERROR, pixels.depth, reading.depth)
        return depths
