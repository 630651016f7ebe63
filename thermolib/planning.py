"""`plan`: which flash test finds a given flaw, answered by simulating tests and inspecting them."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np

from thermolib.errors import InputError, require_positive
from thermolib.inspection.result import inspect
from thermolib.inspection.sensitivity import two_digits
from thermolib.materials import Layer, Layers, Material, layers_of, transit_time
from thermolib.progress import progress
from thermolib.simulation import Film, Gap, Hole, disc
from thermolib.simulation.film import simulate
from thermolib.simulation.rig import AMBIENT_K, COLD_FRAMES, Camera

FLAWS: dict[str, type[Gap] | type[Hole]] = {"gap": Gap, "hole": Hole}
# What counts as a reasonable test.
LEAST_ENERGY, MOST_ENERGY = 30.0, 30_000.0  # J/m²
FASTEST_FPS, LONGEST_S, FINEST_MM = 1000.0, 3600.0, 0.02
MARGIN = 3.0  # over the least energy that finds the flaw here, since a real rig drifts and reflects
FLASH_S = 0.005
FRAME, PLACES = (80, 96), [(20, 24), (21, 71), (59, 25), (60, 72)]  # pixels: the trial plate, and its four flaws
FILMS, MOST_MISSES, HALVINGS = 3, 1, 5


@dataclass(frozen=True, repr=False)
class Plan:
    """A flash test. It shows itself in a notebook, and `print` gives it in words.

    Attributes:
        pixel_mm: The size of a pixel on the part.
        fps: Frames a second.
        duration_s: How long to film after the flash. Film ten frames or more before it too.
        energy: What the part must absorb from the flash, in J/m². It is infinite if no reasonable test would do.
        peak_c: The surface's highest temperature in °C under a flash of 5 ms, in a room at 22 °C.
        objection: Why no reasonable test would do, or else None.
    """

    pixel_mm: float
    fps: float
    duration_s: float
    energy: float = math.inf
    peak_c: float = math.inf
    objection: str | None = None

    @property
    def feasible(self) -> bool:
        """Whether a reasonable test finds the flaw."""
        return self.objection is None

    def __str__(self) -> str:
        if not self.feasible:
            return f"No reasonable test would find this flaw: {self.objection}."
        return (
            f"Film pixels of {self.pixel_mm:g} mm at {self.fps:g} frames a second, from ten frames before the flash "
            f"until {self.duration_s:g} s after it. The part must absorb {self.energy:g} J/m². A flash of "
            f"{1000 * FLASH_S:g} ms then takes the surface to {self.peak_c:.0f} °C for a moment."
        )

    def __repr__(self) -> str:
        return f"<Plan: {self}>"

    def _repr_markdown_(self) -> str:
        return str(self)


def _camera_settings(layers: Sequence[Layer], width_mm: float, depth_mm: float) -> tuple[float, float, float]:
    """The pixel size, frame rate and duration that suit the flaw's width and its echo, which takes depth²/α."""
    echo_s, top = transit_time(layers, depth_mm), layers[0].material
    spread_mm = depth_mm * math.sqrt(top.k_lateral / top.k_through)
    pixel_mm = np.clip(spread_mm / 6, width_mm / 8, width_mm / 4)  # a blurred flaw gains nothing from fine pixels
    # If the back wall comes soon enough, it is filmed too: it measures the diffusivity.
    duration_s = max(np.clip(0.6 * transit_time(layers), 4 * echo_s, 20 * echo_s), 50 / FASTEST_FPS)
    return two_digits(pixel_mm), two_digits(min(200 / duration_s, FASTEST_FPS)), two_digits(duration_s)


def _finder(film: Film, fps: float, netd_mk: float) -> Callable[[float], bool]:
    """Says whether an energy finds nearly all flaws of a `film` that had `MOST_ENERGY` and neither noise nor blur."""
    rise = (film.clean[COLD_FRAMES:] - film.clean[0]) / np.float32(MOST_ENERGY)  # heat flow is linear

    def is_enough(energy: float) -> bool:
        misses = 0
        for seed in range(FILMS):
            rng = np.random.default_rng(seed)
            recording, _ = Camera(fps, netd_mk / 1000).film(np.float32(energy) * rise, np.ones(FRAME), rng)
            result = inspect(recording)
            found = set(film.truth[result.labels > 0]) - {0}
            misses += len(PLACES) - len(found) * result.was_heated
            if misses > MOST_MISSES:
                return False
        return True

    return is_enough


def _peak_c(layers: Sequence[Layer], energy: float) -> float:
    """At the end of a flash of constant power."""
    plain = {"unevenness": 0, "texture": 0, "size_mm": (1, 1), "pixel_mm": 1}
    flash = simulate(layers, heating="step", energy=energy, duration_s=FLASH_S, fps=4 / FLASH_S, **plain)  # type: ignore[arg-type]
    return round(float(np.ptp(flash.clean)) + AMBIENT_K - 273.15, 1)


def plan(
    material: Material | Layers,
    thickness_mm: float | None = None,
    width_mm: float | None = None,
    depth_mm: float | None = None,
    netd_mk: float = 25,
    *,
    flaw: str = "gap",
) -> Plan:
    """Chooses a flash test that finds a round flaw of this width at this depth.

    The pixel size, frame rate and duration follow from the flaw's width and from the time that its echo takes. Then
    such flaws are simulated, filmed with several energies, and given to :func:`inspect`. The plan has three times the
    least energy at which 11 of 12 are found.

    Args:
        material: A name such as "CFRP", a :class:`Material`, or layers as :func:`simulate` takes them.
        thickness_mm: Of a part of one material.
        width_mm: Of the narrowest flaw that must be found.
        depth_mm: Its depth below the filmed surface.
        netd_mk: The camera's noise in each pixel, in mK.
        flaw: "gap" for a delamination with 50 µm of air in it, or "hole" for wall that is missing at the back.

    Returns:
        The `pixel_mm`, `fps`, `duration_s` and `energy`. If no reasonable test would do, `feasible` is false.

    >>> import thermolib
    >>> print(thermolib.plan("PVC", thickness_mm=40, width_mm=10, depth_mm=30))
    No reasonable test would find this flaw: its echo would have to be filmed for 8.3 hours.
    """
    layers = layers_of(material, thickness_mm)
    if width_mm is None or depth_mm is None:
        raise InputError("A plan needs the --width-mm and the --depth-mm of the flaw that must be found.")
    require_positive(width_mm=width_mm, depth_mm=depth_mm, netd_mk=netd_mk)
    if depth_mm >= (total_mm := sum(layer.thickness_mm for layer in layers)):
        raise InputError(f"--depth-mm is {depth_mm:g}, which is not inside the part's {total_mm:g} mm.")
    if flaw not in FLAWS:
        raise InputError(f"There is no --flaw {flaw!r}: choose {' or '.join(FLAWS)}.")

    pixel_mm, fps, duration_s = settings = _camera_settings(layers, width_mm, depth_mm)
    if duration_s > LONGEST_S:
        return Plan(*settings, objection=f"its echo would have to be filmed for {duration_s / 3600:.2g} hours")
    if pixel_mm < FINEST_MM:
        return Plan(*settings, objection=f"it would take a microscope, with pixels of {1000 * pixel_mm:g} µm")
    flaws = [FLAWS[flaw](disc(y * pixel_mm, x * pixel_mm, width_mm), depth_mm) for y, x in PLACES]
    size_mm = FRAME[0] * pixel_mm, FRAME[1] * pixel_mm
    camera = {"pixel_mm": pixel_mm, "fps": fps, "duration_s": duration_s, "netd_mk": 0, "blur_px": 0}
    film = simulate(layers, flaws=flaws, size_mm=size_mm, energy=MOST_ENERGY, **camera)  # type: ignore[arg-type]

    is_enough, too_little, enough = _finder(film, fps, netd_mk), LEAST_ENERGY / MARGIN, MOST_ENERGY / MARGIN
    if not is_enough(enough):
        objection = f"it is too faint for a flash of {MOST_ENERGY:,.0f} J/m² to find it with any margin"
        return Plan(*settings, objection=objection)
    for _ in progress(range(HALVINGS), "planning"):
        middle = math.sqrt(too_little * enough)
        too_little, enough = (too_little, middle) if is_enough(middle) else (middle, enough)
    energy = two_digits(MARGIN * enough)
    return Plan(*settings, energy, _peak_c(layers, energy))
