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
from thermolib.materials import AIR, MATERIALS, PTFE, Layer, Material
from thermolib.recording import Recording
from thermolib.simulation.conduction import Plate, front_face
from thermolib.simulation.parts import Flaw, Hole, Inclusion, Part
from thermolib.simulation.rig import Camera, absorbed_by

SIDE_MM = 100.0
SKIN_MM = 0.25  # the top ply, whose conductivity follows the weave or the print raster
NODE_SPACING = 0.12  # in √mm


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


def _texture(rng: np.random.Generator, cells: int, grain_mm: float) -> np.ndarray:
    """A smooth random field of unit variance that is the same on every grid."""
    field = ndimage.gaussian_filter(rng.standard_normal((200, 200)), 2 * grain_mm, mode="wrap")
    return ndimage.zoom(field / field.std(), cells / 200, order=1, grid_mode=True, mode="nearest")


def build(panel: Panel, cells: int, refine: int = 1) -> tuple[Plate, np.ndarray]:
    """The panel on `cells`² columns, and the energy it absorbs, (y, x, nodes) in J/m²."""
    design, rng = panel.design, np.random.default_rng([panel.seed, 1])
    material, (y, x) = MATERIALS[panel.material], (np.indices((cells, cells)) + 0.5) * SIDE_MM / cells
    weave = np.sin(2 * np.pi * y / 6.3) * np.sin(2 * np.pi * x / 6.3) + 0.4 * _texture(rng, cells, 1.5)
    levels = np.round(2 * weave.clip(-1, 1))  # five of them keep the kinds of column few
    inside: list[Flaw] = []
    for level in np.unique(levels):
        top_ply = material._replace(k_through=material.k_through * (1 + design.weave * level / 2))
        inside.append(Inclusion(levels == level, 0, SKIN_MM, top_ply))
    planes = list(design.depths_mm)  # so that a sound panel has the same nodes
    if insert := design.insert_mm:
        planes += [depth + sum(insert) for depth in design.depths_mm]
        inside += [Inclusion(one.covers(cells), one.depth_mm, sum(insert), _insert(*insert)) for one in panel.defects]
    else:
        inside += [Hole(one.covers(cells), one.depth_mm) for one in panel.defects]
    part = Part([Layer(material, design.thickness_mm)], inside, (cells, cells), SIDE_MM / cells)
    plate = part.plate(NODE_SPACING, planes, refine)

    aim_y, aim_x = rng.uniform(25, 75, 2)
    lamp = (1 - panel.unevenness) ** (((y - aim_y) ** 2 + (x - aim_x) ** 2) / 70**2)
    absorptivity = 1 + 0.01 * _texture(rng, cells, 1.0) + 0.1 * design.weave * weave
    energy = design.flux * panel.pulse_s if panel.pulse_s else FLASH_ENERGY
    return plate, absorbed_by(plate, lamp * absorptivity * energy)


@lru_cache(maxsize=2)
def _film(panel: Panel) -> Specimen:
    design, rng = panel.design, np.random.default_rng([panel.seed, 2])
    binning = 2 if 48 < panel.pixels < 96 else 1  # solver cells of about 1 mm or less; tiny panels are drafts
    pulse_frames = round((panel.pulse_s or 0) * design.fps)
    frames = pulse_frames + round(panel.duration * design.cooling_s * design.fps)
    rise = front_face(*build(panel, panel.pixels * binning), design.fps, frames, pulse_frames, binning)

    emissivity = 1 + 0.01 * _texture(rng, panel.pixels, 0.7)
    recording, clean = Camera(design.fps, panel.noise_k, blur_px=0).film(rise, emissivity, rng)

    labels = np.zeros(rise.shape[1:], int)
    for number, defect in enumerate(panel.defects, 1):
        labels[defect.covers(panel.pixels)] = number
    depths_mm = np.array([defect.depth_mm for defect in panel.defects])
    read_only(recording.frames, recording.times, labels, depths_mm, clean)
    return Specimen(recording, labels, depths_mm, clean)
