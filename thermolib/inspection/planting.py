"""Plants simulated air gaps in a recording, to see which of them the detector would find.

A gap is a disc of radius a, across which the temperature jumps by A·√(1 - r²/a²), as it does across a crack. In the
Laplace domain, a sideways ripple of wavenumber k obeys `plate_model` with q² + (spread·k)² in place of q². So the jump
is split into ripples, and A is what stops the heat that would have crossed the disc, but for what the air lets through.
"""

from typing import NamedTuple

import numpy as np
from scipy import special

from thermolib.inspection.plate_model import Lamp, Sampling, back_face, front_face
from thermolib.inspection.wall import Wall
from thermolib.recording.bands import Bands, band_groups
from thermolib.recording.excitation import trends
from thermolib.recording.preprocessing import History

RIPPLES = np.linspace(0.06, 18, 150)  # k·a
BLUR = 0.7  # pixels, of a camera in focus


class Gap(NamedTuple):
    """`depth` is ℓ = L/√α, and `width` is in pixels."""

    depth: float
    width: float


class Plate(NamedTuple):
    """What the gaps are planted in."""

    wall: Wall
    spread: float  # √α along the surface in the top layer, in pixels and the clock's unit
    resistance: float  # of a gap, times the top layer's effusivity
    is_from_behind: bool = False


def gap_contrast(plate: Plate, gap: Gap, sampling: Sampling, heating: np.ndarray, radii: np.ndarray) -> np.ndarray:
    """(groups, radii): the rise over the sound plate's, less 1, at `radii` from the middle of the `gap`.

    `heating` (groups, instants) is as `Sampling.heating` gives it.
    """
    q, radius = sampling.q, gap.width / 2
    thickness, loss, layering = plate.wall.thickness, plate.wall.loss, plate.wall.layering
    from_behind, near, far = plate.is_from_behind, (0.0, gap.depth), (gap.depth, thickness)
    lit, dark = (far, near) if from_behind else (near, far)
    beyond, _ = layering.crossing(q, dark[0], dark[1], loss, upwards=from_behind)
    admittance, reaching = layering.crossing(q, lit[0], lit[1], beyond, upwards=from_behind)
    flux = reaching / (admittance + loss) * beyond * (-1 if from_behind else 1)

    k = RIPPLES / radius
    shape = 2 * np.pi * radius**2 * special.spherical_jn(1, RIPPLES) / RIPPLES
    rings = shape * k * (k[1] - k[0]) / (2 * np.pi)
    above, rising = layering.crossing(q[..., None], *near, loss, plate.spread * k, upwards=True)
    below, _ = layering.crossing(q[..., None], *far, loss, plate.spread * k)
    share = below / (above + below)  # of the jump, that falls above the gap
    area = np.pi * radius**2
    jump = flux * (2 / 3 * area) / ((above * share) @ (shape * rings) + area / 2 / plate.resistance)

    ripples = sampling.in_time(np.moveaxis(jump[..., None] * share * rising, -1, 0)).T
    excess = ripples * rings * np.exp(-((BLUR * k) ** 2) / 2) @ special.j0(np.outer(k, radii))
    sound = heating @ sampling.in_time((back_face if from_behind else front_face)(q, thickness, loss, layering))
    return heating @ excess / np.maximum(sound, 1e-3 * sound.max())[:, None]


def _periodic_heating(history: History, sampling: Sampling) -> np.ndarray:
    """A lock-in lamp's sine, as a short and a long pulse in each period. The face lags it by an eighth of a period."""
    clock, period = history.recording.clock[history.frames], history.excitation.period or np.inf
    angle = 2 * np.pi * clock / period
    design = np.column_stack([np.cos(angle), np.sin(angle), trends(clock)])
    cosine, sine = np.linalg.lstsq(design, history.health.curve[history.frames])[0][:2]
    peak = (np.arctan2(sine, cosine) / (2 * np.pi) - 1 / 8) * period
    peaks = np.arange(clock[0] + (peak - clock[0]) % period, clock[-1] + period, period)
    halves = period / 6, period / 3
    return np.sum([sampling.heating(Lamp(at - half, at + half)) for at in peaks for half in halves], axis=0)


class Planter:
    """Gives the `bands` of `history` as they would be with gaps in the `plate`. `sound` (y, x) are its sound pixels."""

    def __init__(self, history: History, bands: Bands, plate: Plate, sound: np.ndarray) -> None:
        clock, test = history.recording.clock, history.excitation
        self.bands, self.plate = bands, plate
        self._sampling = sampling = Sampling(clock, band_groups(history.frames, clock, test))
        self._heating = _periodic_heating(history, sampling) if test.period else sampling.heating(plate.wall.lamp)
        self._rise = self.bands.pictures
        if not self.bands.has_zero:  # then it is the level that the model's cooling tends to
            _, thickness, loss, *_, layering = plate.wall
            model = self._heating @ sampling.in_time(front_face(sampling.q, thickness, loss, layering))
            scale, zero = np.polyfit(model, np.median(self._rise[:, sound], axis=1), 1)
            self._rise = (self._rise - zero) * (scale > 0)
        self._contrasts: dict[Gap, np.ndarray] = {}

    def _contrast(self, gap: Gap) -> np.ndarray:
        """(bands, radii), at every half pixel for as far as the gap shows."""
        if gap not in self._contrasts:
            reach = min(gap.width / 2 + 3 * BLUR + 4 * self.plate.spread * self.plate.wall.thickness, 12 * gap.width)
            radii = np.arange(0, reach, 0.5)
            contrast = gap_contrast(self.plate, gap, self._sampling, self._heating, radii)
            self._contrasts[gap] = contrast - contrast[:, -1:]  # or its rim would show
        return self._contrasts[gap]

    def planted(self, gaps: dict[tuple[int, int], Gap]) -> Bands:
        """With each of the `gaps` under its pixel (y, x)."""
        total = np.zeros_like(self.bands.pictures)
        for (y, x), gap in gaps.items():
            contrast = self._contrast(gap)
            near = tuple(
                slice(max(0, middle - len(contrast.T) // 2), middle + len(contrast.T) // 2) for middle in (y, x)
            )
            rows, columns = (np.arange(side)[span] for side, span in zip(total.shape[1:], near, strict=True))
            halves = np.rint(2 * np.hypot(rows[:, None] - y, columns - x)).astype(int)
            total[:, *near] += contrast.take(halves, axis=1, mode="clip")
        return self.bands._replace(pictures=(self.bands.pictures + self._rise * total).astype(np.float32))
