"""One flashed plate, solved by `simulate` and by FiPy, a general finite-volume solver from NIST."""

import time
from dataclasses import dataclass

import numpy as np

from thermolib.materials import AIR, MATERIALS
from thermolib.simulation import Gap
from thermolib.simulation.film import simulate
from thermolib.simulation.parts import SURFACE_LOSS
from thermolib.simulation.rig import COLD_FRAMES
from thermolib.store import Result, experiment

THICKNESS_MM, DEPTH_MM, GAP_MM, PIXEL_MM, FPS, ENERGY = 2.0, 0.8, 0.05, 1.0, 10.0, 6000.0
STEP = 0.015  # FiPy's, as a share of the time since the flash. Its implicit steps then err by about 0.5%


@dataclass(frozen=True)
class Plate:
    """CFRP of `pixels` a side with a square air gap in its middle third, filmed for so many `frames`."""

    pixels: int = 48
    frames: int = 100

    @property
    def gap(self) -> np.ndarray:
        is_middle = np.arange(self.pixels) * 3 // self.pixels == 1
        return is_middle[:, None] & is_middle

    def by_thermolib(self) -> np.ndarray:
        """The surface's rise in K, (frames, y, x)."""
        film = simulate(
            "CFRP",
            THICKNESS_MM,
            [Gap(self.gap, DEPTH_MM, GAP_MM)],
            size_mm=(self.pixels * PIXEL_MM, self.pixels * PIXEL_MM),
            energy=ENERGY,
            unevenness=0,
            texture=0,
            pixel_mm=PIXEL_MM,
            fps=FPS,
            duration_s=self.frames / FPS,
            blur_px=0,
        )
        return film.clean[COLD_FRAMES:] - film.clean[0]

    def by_fipy(self) -> np.ndarray:
        """The same, on 20 layers of cells that FiPy assembles and solves itself."""
        import fipy  # only the tests and this comparison need it

        faces = np.r_[DEPTH_MM * np.linspace(0, 1, 14) ** 1.6, np.linspace(DEPTH_MM + GAP_MM, THICKNESS_MM, 7)]
        dz, side, cfrp = np.diff(faces) / 1000, PIXEL_MM / 1000, MATERIALS["CFRP"]
        mesh = fipy.Grid3D(dx=side, dy=side, dz=dz, nx=self.pixels, ny=self.pixels)
        layer = np.repeat(np.arange(len(dz)), self.pixels**2)
        is_air = (layer == 13) & np.tile(self.gap.ravel(), len(dz))
        capacity, through, lateral = (
            fipy.CellVariable(mesh, value=np.where(is_air, *values)) for values in zip(AIR, cfrp, strict=True)
        )
        is_level = np.abs(np.asarray(mesh.faceNormals)[2]) > 0.5
        conductivity = np.where(is_level, through.harmonicFaceValue, lateral.harmonicFaceValue)
        loss = fipy.CellVariable(mesh, value=SURFACE_LOSS / dz[layer] * np.isin(layer, [0, len(dz) - 1]))
        flow = fipy.DiffusionTerm(fipy.FaceVariable(mesh, value=conductivity)) - fipy.ImplicitSourceTerm(loss)
        equation, solver = fipy.TransientTerm(capacity) == flow, fipy.LinearPCGSolver(tolerance=1e-6)
        rise, surface = fipy.CellVariable(mesh, value=(layer == 0) * ENERGY / cfrp.capacity / dz[0]), []
        for frame in range(self.frames):
            steps = int(np.ceil(1 / (STEP * max(frame, 1))))
            for _ in range(steps):
                equation.solve(rise, dt=1 / FPS / steps, solver=solver)
            surface.append(np.array(rise.value[layer == 0]).reshape(self.pixels, self.pixels))
        return np.array(surface)


@experiment(probe=None)
def against_fipy(plate: Plate) -> Result:
    """Each solver's processor `seconds` and its `curves` over the gap and at a corner, and their largest difference."""
    seconds, films = {}, {}
    for name, solve in {"FiPy": plate.by_fipy, "thermolib": plate.by_thermolib}.items():
        started = time.process_time()
        films[name] = solve()
        seconds[name] = time.process_time() - started
    places = [plate.pixels // 2, 0]
    curves = {name: film[:, places, places].T.round(4).tolist() for name, film in films.items()}
    difference = float(np.abs(films["thermolib"] / films["FiPy"] - 1).max())
    return {"seconds": seconds, "curves": curves, "difference": difference}
