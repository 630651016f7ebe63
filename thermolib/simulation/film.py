"""`simulate`, and the labelled film that it returns."""

import io
import json
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import h5py
import numpy as np
from scipy import ndimage

from thermolib.errors import InputError, require_positive
from thermolib.materials import Layers, Material, layers_of, transit_time
from thermolib.recording import Recording
from thermolib.recording.memory import require_memory
from thermolib.simulation.parts import Flaw, Part
from thermolib.simulation.rig import COLD_FRAMES, Camera, lamp_course, surface_rise

USUAL_FRAMES, MOST_FRAMES = 200, 10_000
SPACING = 0.2  # of the nodes, as a share of how far heat has gone by the first frame, at that depth


def _unit(name: str, quantity: str, symbol: str) -> str:
    return json.dumps({"name": name, "quantity": quantity, "symbol": symbol})


@dataclass(frozen=True, repr=False)
class Film:
    """A simulated test with its answer.

    Attributes:
        recording: The frames (time, y, x) in K, and their times. The first ten are from before the heating.
        truth: (y, x): each flaw's pixels hold its number, from 1. Where flaws overlap, the shallowest counts.
        depth_mm: (y, x): the depth of the first flaw or feature, or of the back wall where there is none.
        clean: The frames without the camera's noise.
        lamp: (time,): the lamp's power before each frame, as a share of its highest.
        pixel_mm: The size of a pixel on the part.
    """

    recording: Recording
    truth: np.ndarray
    depth_mm: np.ndarray
    clean: np.ndarray
    lamp: np.ndarray
    pixel_mm: float

    def __repr__(self) -> str:
        (frames, height, width), flaws = self.clean.shape, int(self.truth.max())
        return f"<Film: {frames} frames of {height}×{width} pixels, with {flaws} flaw{'s' * (flaws != 1)}>"

    def save(self, path: str | Path, overwrite: bool = False) -> None:
        """Writes an HDF5 file in pyThermoNDT's layout, which :func:`thermolib.load` and `mask=` read too.

        The temperatures are rounded to 16 bits of their range. A file that exists is kept, unless `overwrite` is set.
        """
        frames, plain = self.recording.frames, _unit("dimensionless", "dimensionless", "1")
        kelvins = np.linspace(float(frames.min()) - 0.1, float(frames.max()) + 0.1, 2**16)
        counts = np.rint((frames - kelvins[0]) / (kelvins[1] - kelvins[0])).astype(np.uint16)
        contents = {
            "Data/Tdata": (counts.transpose(1, 2, 0), _unit("arbitrary", "arbitrary", "a. u.")),
            "MetaData/LookUpTable": (kelvins, _unit("kelvin", "temperature", "K")),
            "MetaData/DomainValues": (self.recording.times, _unit("second", "time", "s")),
            "MetaData/ExcitationSignal": (self.lamp, plain),
            "GroundTruth/DefectMask": (np.uint8(255) * (self.truth > 0), plain),
            "GroundTruth/Labels": (self.truth.astype(np.int32), plain),
            "GroundTruth/DepthMillimetres": (self.depth_mm, plain),
        }
        with h5py.File(packed := io.BytesIO(), "w") as file:
            for name, (values, unit) in contents.items():
                file.create_dataset(name, data=values).attrs["Unit"] = unit
            file["MetaData"].attrs.update({"Source": "Simulation", "PixelMillimetres": self.pixel_mm})
            file["GroundTruth/DefectMask"].attrs["LabelIds"] = json.dumps({"Sound": 0, "Flaw": 255})
        if Path(path).suffix.lower() not in (".h5", ".hdf5"):
            raise InputError(f"{Path(path).name} must end in .hdf5 or .h5, by which other programs know the format.")
        if Path(path).exists() and not overwrite:
            raise InputError(f"{path} exists already: choose another name, or delete it.")
        Path(path).parent.mkdir(parents=True, exist_ok=True)
        Path(path).write_bytes(packed.getvalue())


def _answer(part: Part, flaws: int) -> tuple[np.ndarray, np.ndarray]:
    """The `truth` and the `depth_mm` of a film, if the last so many things inside the `part` are `flaws`."""
    truth, depth_mm = np.zeros(part.shape, int), np.full(part.shape, part.faces_mm[-1], float)
    first_flaw = len(part.inside) - flaws
    for index in np.argsort([-one.depth_mm for one in part.inside], kind="stable"):
        depth_mm[part.masks[index]] = part.inside[index].depth_mm
        if index >= first_flaw:
            truth[part.masks[index]] = index - first_flaw + 1
    return truth, depth_mm


def _surface(shape: tuple[int, ...], unevenness: float, texture: float, rng: np.random.Generator) -> list[np.ndarray]:
    """The share of the lamp's energy that each pixel absorbs, and its emissivity. Both have a mean of about 1."""
    aim_y, aim_x = rng.uniform(0.3, 0.7, 2)
    y, x = np.meshgrid(*((np.arange(side) + 0.5) / side for side in shape), indexing="ij")
    lamp = (1 - unevenness) ** (2 * ((y - aim_y) ** 2 + (x - aim_x) ** 2))
    grain = ndimage.gaussian_filter(rng.standard_normal((2, *shape)), 1, axes=(1, 2)) * np.sqrt(4 * np.pi)
    return [lamp / lamp.mean() * (1 + texture * grain[0]), 1 + texture * grain[1]]


def simulate(
    material_or_layers: Material | Layers,
    thickness_mm: float | None = None,
    flaws: Sequence[Flaw] = (),
    *,
    features: Sequence[Flaw] = (),
    size_mm: tuple[float, float] = (48, 64),
    heating: str = "flash",
    energy: float = 6000,
    pulse_s: float | None = None,
    period_s: float | None = None,
    unevenness: float = 0.2,
    texture: float = 0.01,
    pixel_mm: float = 0.5,
    fps: float | None = None,
    duration_s: float | None = None,
    netd_mk: float = 25,
    blur_px: float = 0.7,
    seed: int = 0,
) -> Film:
    """Heats a flat part at its surface, solves the flow of heat in three dimensions, and films it.

    Args:
        material_or_layers: A name such as "CFRP", a :class:`Material`, or layers from the filmed surface inwards,
            such as `[("paint", 0.05), ("aluminium", 1.6)]`, with their thicknesses in mm.
        thickness_mm: Of a part of one material.
        flaws: Each a `Gap`, a `Hole` or an `Inclusion` from :mod:`thermolib.simulation`.
        features: The same, but meant to be there, as ribs and fasteners are. They are left out of the `truth`.
        size_mm: The part's height and width. It fills the frame, and its edges are insulated.
        heating: "flash", "pulse", "step" (a lamp that stays on) or "lock-in" (a sine that starts from zero).
        energy: What the part absorbs in the whole test, in J/m².
        pulse_s: How long a "pulse" lasts. The default is a fifth of the film.
        period_s: The period of "lock-in" heating. The default is a fifth of the film.
        unevenness: By what share the lamp is weaker half a diagonal from where it is aimed.
        texture: The scatter of the surface's absorptivity and of its emissivity, as a share.
        pixel_mm: The size of a pixel on the part, and of the solver's cells.
        fps: Frames a second. The default gives 200 frames.
        duration_s: How long it is filmed from the start of the heating. The default is long enough to see the back.
        netd_mk: The camera's noise in each pixel, in mK.
        blur_px: The standard deviation of the lens's blur.
        seed: Draws the lamp's aim, the texture and the noise.

    Returns:
        The film, with its `recording`, its `truth` and its `depth_mm`.

    >>> import thermolib
    >>> from thermolib.simulation import Gap, disc
    >>> flaw = Gap(disc(y_mm=10, x_mm=15, width_mm=6), depth_mm=1)
    >>> film = thermolib.simulate("CFRP", 2, [flaw], size_mm=(20, 30))
    >>> film, float(film.depth_mm[20, 30])
    (<Film: 210 frames of 40×60 pixels, with 1 flaw>, 1.0)
    """
    layers, (height_mm, width_mm) = layers_of(material_or_layers, thickness_mm), size_mm
    require_positive(energy=energy, pulse_s=pulse_s, period_s=period_s, pixel_mm=pixel_mm, fps=fps)
    require_positive(duration_s=duration_s, size_mm=height_mm)
    require_positive(size_mm=width_mm)
    if not (0 <= unevenness < 1 and 0 <= texture < 0.2 and 0 <= netd_mk < np.inf and 0 <= blur_px < 50 and seed >= 0):
        raise InputError(
            "--netd-mk, --blur-px and --seed must be 0 or more, --unevenness under 1 and --texture under 0.2."
        )
    if (pulse_s and heating != "pulse") or (period_s and heating != "lock-in"):
        raise InputError("--pulse-s goes with --heating pulse, and --period-s with --heating lock-in.")
    duration_s = duration_s or 0.6 * transit_time(layers) + (pulse_s or 0) + 4 * (period_s or 0)
    fps = fps or USUAL_FRAMES / duration_s
    frames, shape = round(duration_s * fps), (max(1, round(height_mm / pixel_mm)), max(1, round(width_mm / pixel_mm)))
    if not 1 <= frames <= MOST_FRAMES:
        raise InputError(f"--fps and --duration-s give {frames} frames, and there may be 1 to {MOST_FRAMES:,}.")
    course = lamp_course(heating, frames, fps * (pulse_s or period_s or duration_s / 5))

    part = Part(layers, [*features, *flaws], shape, pixel_mm)
    first_frame_mm = 1000 * np.sqrt(layers[0].material.diffusivity / fps)
    spacing = SPACING * np.sqrt(np.clip(first_frame_mm, part.faces_mm[-1] / 400, part.faces_mm[-1] / 8))
    bytes_per_pixel = 20 * frames + 150 * len(part.node_depths_mm(spacing))
    require_memory(bytes_per_pixel * shape[0] * shape[1], "use larger pixels, a smaller part or fewer frames")

    rng = np.random.default_rng(seed)
    absorbed, emissivity = _surface(shape, unevenness, texture, rng)
    rise = surface_rise(replace(part.plate(spacing), substeps=3), energy * absorbed, fps, frames, course)
    recording, clean = Camera(fps, netd_mk / 1000, blur_px).film(rise, emissivity, rng)
    lamp = np.r_[np.zeros(COLD_FRAMES), np.arange(frames) == 0 if course is None else course / course.max()]
    return Film(recording, *_answer(part, len(flaws)), clean, lamp, pixel_mm)
