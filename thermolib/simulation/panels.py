"""Paper A's CFRP, PLA and PVC panels, as an infrared camera would film them.

The paper gives the defect depths, and the PVC plates' size and frame rate. The rest is handbook
properties and ordinary laboratory settings, fixed before any method was compared.
"""

from dataclasses import dataclass, replace
from functools import lru_cache
from typing import NamedTuple

import numpy as np
from scipy import ndimage

from thermolib.errors import InputError
from thermolib.materials import AIR, MATERIALS, PTFE, Material
from thermolib.recording import Recording
from thermolib.simulation.conduction import Plate, front_face

SIDE_MM = 100.0
SKIN_MM = 0.25  # the top ply, whose conductivity follows the weave or the print raster
AMBIENT_K = 295.0
COLD_FRAMES = 10
SURFACE_LOSS = 10.0  # W/m²K: still air and radiation


class Design(NamedTuple):
    """What the panels of one material, and their tests, have in common."""

    thickness_mm: float
    depths_mm: tuple[float, ...]  # of the material above a defect
    widths_mm: tuple[float, ...]
    insert_mm: tuple[float, float] | None  # PTFE film and the air trapped with it; None for drilled holes
    pulses_s: tuple[float, ...]  # 0 is a flash
    flux: float  # W/m² absorbed from the halogen lamp
    fps: float
    cooling_s: float
    weave: float  # relative swing of the top ply's conductivity


DESIGNS = {
    "CFRP": Design(4.0, (0.25, 0.5, 1.0, 2.0), (12, 9, 6, 3), (0.125, 0.025), (2, 4, 8), 3000, 20, 30, 0.1),
    "PLA": Design(5.0, (1.0, 2.0, 3.0), (14, 9, 4), (0.2, 0.2), (5, 10, 20), 1500, 4, 240, 0.05),
    "PVC": Design(5.0, (0.5, 1.0, 1.5, 2.0, 2.5), (10, 6, 3), None, (0,), 1500, 10, 180, 0.0),
}
FLASH_ENERGY = 6000.0  # J/m² absorbed


class Defect(NamedTuple):
    """A square or round defect, by its centre on the panel."""

    y_mm: float
    x_mm: float
    width_mm: float
    depth_mm: float
    round: bool

    def covers(self, cells: int) -> np.ndarray:
        """The cells, of `cells`² on the panel, whose centres it covers; at least the nearest one."""
        centres = (np.arange(cells) + 0.5) * SIDE_MM / cells
        dy, dx = np.abs(centres - self.y_mm)[:, None], np.abs(centres - self.x_mm)
        distance = np.hypot(dy, dx) if self.round else np.maximum(dy, dx)
        return distance <= max(self.width_mm / 2, distance.min())


class Specimen(NamedTuple):
    """A recording with its answer."""

    recording: Recording
    labels: np.ndarray  # (y, x), as in `thermolib.metrics`
    depths_mm: np.ndarray  # (defects,), below the filmed face
    clean: np.ndarray | None = None  # the frames without camera noise, where they are known


@dataclass(frozen=True)
class Panel:
    """One test of one panel. `seed` draws the layout, the lamp's aim, the textures and the noise.

    >>> from thermolib.simulation import Panel
    >>> recording, labels, depths_mm, _ = Panel("PVC", pixels=32, duration=0.1).specimen()
    >>> recording.frames.shape, len(depths_mm)
    ((190, 32, 32), 15)
    """

    material: str = "CFRP"
    seed: int = 0
    pixels: int = 96
    pulse_s: float | None = None  # the material's middle pulse if None; 0 is a flash
    noise_k: float = 0.025
    unevenness: float = 0.4  # the lamp's fall-off 70 mm from its aim
    duration: float = 1.0  # share of the usual cooling time that is filmed
    sound: bool = False
    width_mm: float | None = None  # of every defect, in place of the design's range of widths
    insert: float = 1.0  # multiplies the thickness of the inserts

    def __post_init__(self) -> None:
        if self.material not in DESIGNS:
            raise InputError(f"There is no {self.material!r} panel: choose from {', '.join(DESIGNS)}.")
        if self.pulse_s is None:
            object.__setattr__(self, "pulse_s", self.design.pulses_s[len(self.design.pulses_s) // 2])

    @property
    def design(self) -> Design:
        design = DESIGNS[self.material]
        if design.insert_mm is None:
            return design
        film_mm, air_mm = design.insert_mm
        return design._replace(insert_mm=(self.insert * film_mm, self.insert * air_mm))

    @property
    def defects(self) -> list[Defect]:
        """Every depth at every width, shuffled over a jittered grid so that depth and lamp are unrelated."""
        if self.sound:
            return []
        rng = np.random.default_rng([self.seed, 0])
        kinds = [(width, depth) for depth in self.design.depths_mm for width in self.design.widths_mm]
        drilled = self.design.insert_mm is None
        if drilled:  # as in IRT-PVC, holes are 2 to 10 mm wide and every other plate has round ones
            kinds = [(float(np.clip(width + rng.uniform(-1.5, 1.5), 2, 10)), depth) for width, depth in kinds]
        kinds = [(self.width_mm or width, depth) for width, depth in kinds]
        columns = int(np.ceil(np.sqrt(len(kinds))))
        slots = np.transpose(np.divmod(rng.permutation(columns**2)[: len(kinds)], columns))
        centres = 5 + (slots + 0.5) * (SIDE_MM - 10) / columns + rng.uniform(-2, 2, slots.shape)
        round_holes = drilled and self.seed % 2 == 0
        return [Defect(y, x, w, d, round_holes) for (y, x), (w, d) in zip(centres, kinds, strict=True)]

    def specimen(self) -> Specimen:
        """The test as it is filmed. It is cached, and so read-only: copy an array to change it."""
        return _film(self)


@dataclass(frozen=True)
class FaintPanel:
    """The test of `panel`, with what its defects add to the record multiplied by `strength`. The noise is the same.

    >>> import numpy as np
    >>> from thermolib.simulation import FaintPanel, Panel
    >>> nothing_left = FaintPanel(Panel(pixels=24), strength=0).specimen().clean
    >>> bool(np.allclose(nothing_left, Panel(pixels=24, sound=True).specimen().clean))
    True
    """

    panel: Panel
    strength: float = 0.1

    def specimen(self) -> Specimen:
        whole, sound = self.panel.specimen(), replace(self.panel, sound=True).specimen()
        assert whole.clean is not None and sound.clean is not None
        removed = np.float32(1 - self.strength) * (whole.clean - sound.clean)
        recording = Recording(whole.recording.frames - removed, whole.recording.times, "K")
        return whole._replace(recording=recording, clean=whole.clean - removed)


def read_only(*arrays: np.ndarray | None) -> None:
    """Keeps arrays that a cache hands to several callers from being changed in place."""
    for array in arrays:
        if array is not None:
            array.flags.writeable = False


def _insert(film_mm: float, air_mm: float) -> Material:
    """Film and air in series through the thickness, and side by side along it."""
    share = film_mm / (film_mm + air_mm)
    return Material(
        share * PTFE.capacity + (1 - share) * AIR.capacity,
        1 / (share / PTFE.k_through + (1 - share) / AIR.k_through),
        share * PTFE.k_lateral + (1 - share) * AIR.k_lateral,
    )


def _node_depths_mm(design: Design, refine: int) -> np.ndarray:
    """Every interface, with nodes between them whose spacing grows as the square root of depth."""
    bottoms = [depth + sum(design.insert_mm) for depth in design.depths_mm] if design.insert_mm else []
    roots = np.sqrt(np.unique([0, SKIN_MM, *design.depths_mm, *bottoms, design.thickness_mm]))
    pieces = [
        np.linspace(top, bottom, refine * int(np.ceil((bottom - top) / 0.12)), endpoint=False)
        for top, bottom in zip(roots[:-1], roots[1:], strict=True)
    ]
    return np.concatenate([*pieces, roots[-1:]]) ** 2


def _texture(rng: np.random.Generator, cells: int, grain_mm: float) -> np.ndarray:
    """A smooth random field of unit variance that is the same on every grid."""
    field = ndimage.gaussian_filter(rng.standard_normal((200, 200)), 2 * grain_mm, mode="wrap")
    return ndimage.zoom(field / field.std(), cells / 200, order=1, grid_mode=True, mode="nearest")


def build(panel: Panel, cells: int, refine: int = 1) -> tuple[Plate, np.ndarray]:
    """The panel on `cells`² columns, and the energy it absorbs, (y, x, nodes) in J/m²."""
    design, rng = panel.design, np.random.default_rng([panel.seed, 1])
    z = _node_depths_mm(design, refine)
    middles = (z[1:] + z[:-1]) / 2
    y, x = (np.indices((cells, cells)) + 0.5) * SIDE_MM / cells
    properties = np.tile(np.array(MATERIALS[panel.material]), (cells, cells, len(middles), 1))

    weave = np.sin(2 * np.pi * y / 6.3) * np.sin(2 * np.pi * x / 6.3) + 0.4 * _texture(rng, cells, 1.5)
    # Five levels keep the kinds of column few.
    properties[:, :, middles < SKIN_MM, 1] *= 1 + design.weave * np.round(2 * weave.clip(-1, 1))[..., None] / 2
    for defect in panel.defects:
        bottom = defect.depth_mm + sum(design.insert_mm) if design.insert_mm else np.inf
        inside = defect.covers(cells)[..., None] & (middles > defect.depth_mm) & (middles < bottom)
        properties[inside] = _insert(*design.insert_mm) if design.insert_mm else 0
    capacity, k_through, k_lateral = np.moveaxis(properties, -1, 0)
    plate = Plate(z / 1000, SIDE_MM / 1000 / cells, capacity, k_through, k_lateral, SURFACE_LOSS)

    aim_y, aim_x = rng.uniform(25, 75, 2)
    lamp = (1 - panel.unevenness) ** (((y - aim_y) ** 2 + (x - aim_x) ** 2) / 70**2)
    absorptivity = 1 + 0.01 * _texture(rng, cells, 1.0) + 0.1 * design.weave * weave
    energy = np.zeros((cells, cells, len(z)))
    energy[..., 0] = lamp * absorptivity * (design.flux * panel.pulse_s if panel.pulse_s else FLASH_ENERGY)
    return plate, energy


@lru_cache(maxsize=2)
def _film(panel: Panel) -> Specimen:
    design, rng = panel.design, np.random.default_rng([panel.seed, 2])
    binning = 2 if 48 < panel.pixels < 96 else 1  # solver cells of about 1 mm or less; tiny panels are drafts
    pulse_frames = round((panel.pulse_s or 0) * design.fps)
    frames = pulse_frames + round(panel.duration * design.cooling_s * design.fps)
    rise = front_face(*build(panel, panel.pixels * binning), design.fps, frames, pulse_frames, binning)

    emissivity = 1 + 0.01 * _texture(rng, panel.pixels, 0.7)
    fixed_pattern = 0.02 * rng.standard_normal(rise.shape[1:])
    clean = np.pad(rise, ((COLD_FRAMES, 0), (0, 0), (0, 0)))
    clean *= emissivity.astype(np.float32)
    clean += (AMBIENT_K + fixed_pattern).astype(np.float32)
    noise = rng.standard_normal(clean.shape, np.float32)
    noise += 0.2 * rng.standard_normal((len(clean), 1, panel.pixels), np.float32)  # column amplifiers
    recording = Recording(clean + np.float32(panel.noise_k) * noise, np.arange(len(clean)) / design.fps, "K")

    labels = np.zeros(rise.shape[1:], int)
    for number, defect in enumerate(panel.defects, 1):
        labels[defect.covers(panel.pixels)] = number
    depths_mm = np.array([defect.depth_mm for defect in panel.defects])
    read_only(recording.frames, recording.times, labels, depths_mm, clean)
    return Specimen(recording, labels, depths_mm, clean)
