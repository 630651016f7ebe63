"""thermolib's speed on full-size recordings, each beside its baseline in one run. Shapes are (time, y, x)."""

import json
import subprocess
import sys
import tempfile
from collections.abc import Callable, Sequence
from functools import lru_cache, partial
from pathlib import Path

import numpy as np
import torch
from scipy import io
from sklearn import decomposition
from torch import Tensor
from torch.nn import functional

from thermolib.enhance.classical import TSR
from thermolib.enhance.pca import PCA
from thermolib.materials import MATERIALS
from thermolib.reconstruct import heat_operator, migration, virtual_waves
from thermolib.reconstruct.methods import reconstruct_volume
from thermolib.recording.preprocessing import Cooling
from thermolib.simulation.panels import AMBIENT_K, COLD_FRAMES, Panel
from thermolib.simulation.phantom import IMAGED_MM, PULSE_FRAMES, Phantom
from thermolib.store import Result
from thermolib.studies.meter import measure

Shape = tuple[int, ...]
RODS = Phantom()
FPS, COMPONENTS = 10, 10
SOLVERS = [("covariance_eigh", "float64"), *((name, "float32") for name in ("covariance_eigh", "randomized", "arpack"))]
REPORT = "import json, pathlib, sys; from thermolib.report import write_report as write; " + (
    "write(sys.argv[1], json.loads(sys.argv[2]), pathlib.Path(sys.argv[3]))"
)


def flash_frames(shape: Shape) -> np.ndarray:
    """A flashed PVC plate in K: simulated on a coarse grid and enlarged, with fresh noise."""
    panel = Panel("PVC", pixels=min(96, *shape[1:]), duration=(shape[0] - COLD_FRAMES) / 1800)
    frames = functional.interpolate(torch.tensor(panel.specimen().clean)[None], shape[1:], mode="bilinear")[0]
    generator = torch.Generator().manual_seed(0)
    for frame in frames:
        frame += panel.noise_k * torch.randn(frame.shape, generator=generator)
    return frames.numpy()


@lru_cache(maxsize=1)
def _rods(pixels: int) -> np.ndarray:
    return Phantom(turn=25, pixels=pixels).film().numpy()


def rod_frames(shape: Shape) -> np.ndarray:
    """The phantom's rise. Beyond its size it is mirrored, which is what its insulated edges do."""
    film = _rods(min(shape[1], RODS.pixels))[: shape[0]]
    return np.pad(film, [(0, wanted - side) for wanted, side in zip(shape, film.shape, strict=True)], "symmetric")


def dense_admm(frames: int, fourier: float) -> Callable[[Tensor], None]:
    """Only the matrix products of paper B's first stage: one inverse and 20 iterations a section, in float64."""
    matrix = virtual_waves.kernel(frames, frames, fourier) @ np.linalg.inv(virtual_waves.abel_matrix(frames))
    gram = matrix.T @ matrix

    def solve(sections: Tensor) -> None:
        for record in sections.double().numpy():
            inverse = np.linalg.inv(gram + 1e-2 * np.eye(frames))
            for _ in range(virtual_waves.ITERATIONS):
                inverse @ record

    return solve


def _forget() -> None:
    for cached in (virtual_waves.factorise, migration.stolt, heat_operator.cached_operator):
        cached.cache_clear()


def _first_call(work: str, frames: np.ndarray) -> object:
    _forget()
    if work == "virtual waves":
        return virtual_waves.virtual_waves(torch.from_numpy(frames).transpose(0, 1), RODS.fourier, RODS.depth)
    return reconstruct_volume(frames, RODS.fourier, RODS.depth, PULSE_FRAMES, work)


def _cooling(shape: Shape) -> Cooling:
    rise = flash_frames((shape[0] + COLD_FRAMES, *shape[1:]))[COLD_FRAMES:]
    rise -= AMBIENT_K
    return Cooling(rise, np.arange(1, len(rise) + 1) / FPS)


def _command(*arguments: object) -> Result:
    command = [sys.executable, *map(str, arguments)]
    return measure(partial(subprocess.run, command, check=True, stdout=subprocess.DEVNULL), children=True)


def _report(work: str, shape: Shape, profile: str) -> Result:
    """What the command `work` does, from Python's start. `inspect` gets a file like IRT-PVC's."""
    with tempfile.TemporaryDirectory() as scratch:
        if work == "inspect":
            path, notebook, options = Path(scratch) / "plate.mat", "11", {"fps": float(FPS)}
            io.savemat(path, {"imageArray": np.moveaxis((100 * flash_frames(shape)).astype(np.uint16), 0, -1)})
        else:
            path, notebook = Path(scratch) / "rods.npy", "12"
            options = {"fps": RODS.fps, "diffusivity": MATERIALS["epoxy"].diffusivity, "pixel_mm": RODS.pixel_mm}
            options |= {"depth_mm": IMAGED_MM, "pulse_s": PULSE_FRAMES / RODS.fps}
            np.save(path, rod_frames(shape))
        settings = json.dumps({"path": str(path), "profile": profile, **options})
        return _command("-c", REPORT, notebook, settings, Path(scratch) / "report")


def time_work(work: str, shape: Shape, profile: str = "laptop") -> Result:
    """Seconds and peak memory in GB, the recording's own included. `profile` sets how long `inspect` trains."""
    if work in ("inspect", "reconstruct"):
        return _report(work, shape, profile)
    if work in ("PCA", "TSR"):
        cooling, method = _cooling(shape), PCA(COMPONENTS) if work == "PCA" else TSR()
        return measure(partial(method.fit_transform, cooling), cooling.rise.nbytes)
    frames = rod_frames(shape)
    _forget()  # or the memory that it frees would hide what the call takes
    return measure(partial(_first_call, work, frames), frames.nbytes)


def _scikit_learn(cooling: Cooling) -> dict[str, Result]:
    """Each solver's time, and the largest relative `error` in the variance that its components capture."""
    means = cooling.curves.mean(axis=1, keepdims=True, dtype=np.float64)

    def fit(model: decomposition.PCA, kind: str) -> None:
        model.fit_transform(cooling.curves - means.astype(kind))

    runs, found = {}, {}
    for solver, kind in SOLVERS:
        model, name = decomposition.PCA(COMPONENTS, svd_solver=solver, random_state=0), f"{solver}, {kind}"
        runs[name], found[name] = measure(partial(fit, model, kind), cooling.rise.nbytes), model.components_.T
    found["thermolib"], runs["thermolib"] = PCA(COMPONENTS).fit(cooling).vectors, {}
    centred = cooling.curves - means
    exact, *_ = variances = [(centred @ vectors).var(axis=0) for vectors in found.values()]
    errors = (float(np.abs(variance / exact - 1).max()) for variance in variances)
    return {name: runs[name] | {"error": error} for name, error in zip(found, errors, strict=True)}


def time_baselines(work: str, shape: Shape) -> dict[str, Result]:
    if work == "PCA":
        return _scikit_learn(_cooling(shape))
    if work == "TSR":
        cooling = _cooling(shape)
        times, values = np.log(cooling.times), cooling.curves.T
        fit = partial(np.polynomial.polynomial.polyfit, times, deg=TSR.degree)
        return {"numpy.polynomial, float64": measure(lambda: fit(np.log(values, dtype=float)), values.nbytes)}
    if work == "inspect":
        values = flash_frames(shape).reshape(shape[0], -1)
        return {"one float32 Gram product": measure(lambda: values @ values.T, values.nbytes)}
    sections = torch.from_numpy(rod_frames(shape)).transpose(0, 1)
    solve = dense_admm(shape[0], RODS.fourier)
    taken = measure(partial(solve, sections[:3]), sections.nbytes)
    return {"dense ADMM": taken | {"seconds": taken["seconds"] * len(sections) / 3}}


def race(work: str, shape: Shape, profile: str) -> Result:
    """`time_work` and `time_baselines`, and the work again on a tenth of the pixels and of the frames."""
    frames, *sides = shape
    smaller = {"pixels": (frames, *(round(side / 10**0.5) for side in sides)), "frames": (frames // 10, *sides)}
    return {
        "ours": time_work(work, shape, profile),
        "baselines": time_baselines(work, shape),
        "tenth": {name: time_work(work, size, profile) for name, size in smaller.items()},
    }


def time_notebooks(names: Sequence[str], profile: str) -> Result:
    """`thermolib run` from stored results, which is what `make figures` does."""
    with tempfile.TemporaryDirectory() as scratch:
        return _command("-m", "thermolib", "run", *names, "--profile", profile, "--out", scratch)
