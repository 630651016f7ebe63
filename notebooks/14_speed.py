# ---
# jupyter:
#   jupytext:
#     formats: ipynb,py:percent
#     notebook_metadata_filter: kernelspec,jupytext,-jupytext.text_representation
#   kernelspec:
#     display_name: Python 3 (ipykernel)
#     language: python
#     name: python3
# ---

# %% [markdown]
# # 14 · How fast is it at full size?
#
# Seconds belong to a machine, and ratios should depend on it less. Read a ratio near 1 as a tie. So each piece of
# work is timed **beside its baseline, in one run**, on a simulated recording as large as the papers' own. The timings
# are stored. `recompute = True` measures your machine, which takes about ten minutes and 10 GB of memory, and wants
# it otherwise idle.
#
# For `inspect` the unit is the **Gram product**: the recording as a matrix of frames by pixels, times its own
# transpose, in float32. It is the first step of a principal component analysis, and so a fair price for any look at
# all the data.

# %% tags=["parameters"]
profile = "laptop"
recompute = False
out = "output"
camera: str | None = None  # "FRAMES×Y×X", at which `inspect` is timed too

# %%
import shutil
import subprocess
import sys
import tempfile
from functools import lru_cache, partial

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
import torch
from scipy import io
from sklearn import decomposition
from torch.nn import functional

import thermolib
from thermolib import plotting
from thermolib.benchmark.timing import dense_admm, time_and_memory
from thermolib.companion.catalogue import all_notebooks
from thermolib.enhance.classical import TSR
from thermolib.enhance.pca import PCA
from thermolib.heat import heat_operator
from thermolib.plotting import say
from thermolib.reconstruct import migration, virtual_waves, waves
from thermolib.recording.preprocessing import Cooling
from thermolib.simulation.blocks import rod_and_ball
from thermolib.simulation.panels import Panel
from thermolib.simulation.phantom import NOISE_K, PULSE_FRAMES, THICKNESS_MM, Phantom
from thermolib.simulation.rig import AMBIENT_K, COLD_FRAMES
from thermolib.store import Job, experiment

run = thermolib.start("14_speed", profile, recompute, out)

# %% [markdown]
# ## What is timed
#
# The recordings are a flashed plate, the phantom and a buried cube, at any size. Shapes are (time, y, x).

# %%
RODS = Phantom()
FPS, PLATE_MM, COMPONENTS = 10, 5, 10
RODS_WORK = "locate, steel rods"  # the one that needs a frame of a certain size


@lru_cache(maxsize=3)
def flash_frames(shape):
    """A flashed PVC plate in K: simulated coarsely and enlarged, with fresh noise."""
    duration = (shape[0] - COLD_FRAMES) / 1800
    panel = Panel("PVC", pixels=min(96, *shape[1:]), duration=duration)
    coarse = torch.tensor(panel.specimen().clean)[None]
    frames = functional.interpolate(coarse, shape[1:], mode="bilinear")[0]
    generator = torch.Generator().manual_seed(0)
    for frame in frames:
        frame += panel.noise_k * torch.randn(frame.shape, generator=generator)
    return frames.numpy()


@lru_cache(maxsize=1)
def phantom_film():
    return Phantom(turn=25).film().numpy()


def rod_frames(shape):
    """The middle of the phantom's rise, or all of it mirrored out to that shape."""
    frames, side, _ = shape
    first = max(0, (RODS.pixels - side) // 2)
    film = phantom_film()[:frames, first : first + side, first : first + side]
    missing = np.subtract(shape, film.shape)
    return np.pad(film, [(0, count) for count in missing], "symmetric")


def small_block():
    """For the smoke profile, whose phantom is too coarse for `locate` to accept."""
    block = rod_and_ball()
    recording = block.recording()
    return recording.frames, {
        "fps": 1 / recording.times[1],
        "pixel_mm": block.pixel_mm,
        "depth_mm": block.depth_mm,
    }


def whole_phantom(shape):
    """The whole disc in a noisy frame of that shape, and what `locate` is told."""
    film = np.random.default_rng(0).standard_normal(shape, np.float32)
    film *= NOISE_K
    film[:, : RODS.pixels, : RODS.pixels] = phantom_film()[: len(film)]
    told = {"fps": RODS.fps, "pixel_mm": RODS.pixel_mm, "depth_mm": THICKNESS_MM}
    return film, told | {"pulse_s": PULSE_FRAMES / RODS.fps}


def buried_cube(shape):
    """One source under a frame of any size. More frames are closer together in time."""
    frames, *sides = shape
    field = torch.zeros(1, RODS.depth, *sides)
    field[0, 6:11, 4:9, 4:9] = 100
    film = thermolib.slab.surface_temperature(field, 200 / frames, frames, frames // 20)
    film += 0.1 * torch.randn(film.shape, generator=torch.Generator().manual_seed(0))
    return film[0].numpy(), {"fps": frames / 100, "pixel_mm": 0.25, "depth_mm": 12}


def flash_cooling(shape):
    rise = flash_frames((shape[0] + COLD_FRAMES, *shape[1:]))[COLD_FRAMES:]
    return Cooling(rise - AMBIENT_K, np.arange(1, len(rise) + 1) / FPS)


# %% [markdown]
# `time_and_memory` runs a piece of work and watches the process's memory meanwhile. Commands are timed from the start
# of a new Python. `inspect` gets a file like IRT-PVC's.


# %%
def time_python(*arguments):
    def call():
        command = [sys.executable, *map(str, arguments)]
        done = subprocess.run(command, capture_output=True)
        assert done.returncode in (0, 3), done.stderr  # 3 is "no verdict"

    return time_and_memory(call, children=True)


def time_command(*arguments):
    with tempfile.TemporaryDirectory() as out:
        return time_python("-m", "thermolib", *arguments, "--out", out)


@experiment(probe=None)
def time_notebooks(names, profile):
    """`thermolib run` from stored results, which is what `make figures` does."""
    return time_command("run", *names, "--profile", profile)


# %%
@experiment(probe=None)
def time_inspect(shape, how, copies=1):
    """`how` is "call" for Python's function, or "quick" or "full" for the command."""
    with tempfile.TemporaryDirectory() as scratch:
        first, *others = (f"{scratch}/plate_{n}.mat" for n in range(copies))
        counts = (100 * flash_frames(shape)).astype(np.uint16)
        io.savemat(first, {"imageArray": np.moveaxis(counts, 0, -1)})
        for other in others:
            shutil.copy(first, other)
        if how == "call":
            call = f"inspect({first!r}, {FPS}, thickness_mm={PLATE_MM})"
            return time_python("-c", f"from thermolib import inspect; {call}")
        flags = ["--fps", FPS, "--thickness-mm", PLATE_MM] + ["--quick"] * (
            how == "quick"
        )
        return time_command("inspect", first, *others, *flags)


@experiment(probe=None)
def time_reconstruct(shape, profile):
    flash_frames.cache_clear()  # to make room
    with tempfile.TemporaryDirectory() as scratch:
        film, told = small_block() if profile == "smoke" else whole_phantom(shape)
        np.save(path := f"{scratch}/rods.npy", film)
        del film
        flags = [f"--{name.replace('_', '-')}={value}" for name, value in told.items()]
        return time_command("reconstruct", path, "--time-axis=first", *flags)


# %%
def forget():
    for cached in (waves.factorise, migration.stolt, heat_operator.cached_operator):
        cached.cache_clear()


def first_call(work, frames):
    forget()
    if work == "virtual waves":
        records = torch.from_numpy(frames).transpose(0, 1)
        return virtual_waves(records, RODS.fourier, RODS.depth)
    return thermolib.reconstruct_volume(
        frames, RODS.fourier, RODS.depth, PULSE_FRAMES, work
    )


def time_work(work, shape, profile):
    """Seconds and peak memory in GB, the recording's own included."""
    if work == "inspect":
        return time_inspect(shape, "quick" if profile == "smoke" else "full")
    if work in ("PCA", "TSR"):
        cooling = flash_cooling(shape)
        method = PCA(COMPONENTS) if work == "PCA" else TSR()
        call = partial(method.fit_transform, cooling)
        return time_and_memory(call, cooling.rise.nbytes)
    if work in ("findings", "sensitivity"):
        frames = flash_frames(shape)
        call = partial(thermolib.inspect, frames)
        return time_and_memory(lambda: getattr(call(), work), frames.nbytes)
    if work.startswith("locate"):
        film = whole_phantom if work == RODS_WORK else buried_cube
        frames, told = small_block() if profile == "smoke" else film(shape)
        return time_and_memory(partial(thermolib.locate, frames, **told), frames.nbytes)
    frames = rod_frames(shape)
    forget()  # or the memory that it frees would hide what the call takes
    return time_and_memory(partial(first_call, work, frames), frames.nbytes)


# %% [markdown]
# Each piece of work has a baseline, which is what one would write with the usual libraries. A race times both.

# %%
SOLVERS = [
    ("covariance_eigh", "float64"),
    *((name, "float32") for name in ("covariance_eigh", "randomized", "arpack")),
]


def scikit_learn(cooling):
    """Each solver's time, and the largest relative error in a component's variance."""
    means = cooling.curves.mean(axis=1, keepdims=True, dtype=np.float64)

    def fit(model, kind):
        model.fit_transform(cooling.curves - means.astype(kind))

    runs, found = {}, {}
    for solver, kind in SOLVERS:
        model = decomposition.PCA(COMPONENTS, svd_solver=solver, random_state=0)
        name = f"{solver}, {kind}"
        runs[name] = time_and_memory(partial(fit, model, kind), cooling.rise.nbytes)
        found[name] = model.components_.T
    found["thermolib"], runs["thermolib"] = PCA(COMPONENTS).fit(cooling).vectors, {}
    centred = cooling.curves - means
    variances = [(centred @ vectors).var(axis=0) for vectors in found.values()]
    exact = variances[0]
    errors = (float(np.abs(variance / exact - 1).max()) for variance in variances)
    return {
        name: runs[name] | {"error": error}
        for name, error in zip(found, errors, strict=True)
    }


# %%
def time_baselines(work, shape):
    if work == "PCA":
        return scikit_learn(flash_cooling(shape))
    if work == "TSR":
        cooling = flash_cooling(shape)
        times, values = np.log(cooling.times), cooling.curves.T
        fit = partial(np.polynomial.polynomial.polyfit, times, deg=TSR.degree)
        taken = time_and_memory(lambda: fit(np.log(values, dtype=float)), values.nbytes)
        return {"numpy.polynomial, float64": taken}
    if work in ("findings", "sensitivity", "inspect"):
        values = flash_frames(shape).reshape(shape[0], -1)
        copy = values.copy()  # or numpy would see the symmetry, and do half of the work
        taken = time_and_memory(lambda: values @ copy.T, 2 * values.nbytes)
        return {"one Gram product": taken}
    if work.startswith("locate"):
        return {}  # its baseline is the spectral inverse, which has a race of its own
    sections = torch.from_numpy(rod_frames(shape)).transpose(0, 1)
    solve = dense_admm(shape[0], RODS.fourier)
    taken = time_and_memory(partial(solve, sections[:3]), sections.nbytes)
    return {"dense ADMM": taken | {"seconds": taken["seconds"] * len(sections) / 3}}


@experiment(probe=None)
def race(work, shape, profile, growth):
    """The work and its baselines; for its `growth`, also a tenth of the work."""
    frames, *sides = shape
    smaller = {
        "pixels": (frames, *(round(side / 10**0.5) for side in sides)),
        "frames": (frames // 10, *sides),
    }
    return {
        "ours": time_work(work, shape, profile),
        "baselines": time_baselines(work, shape),
        "tenth": {
            name: time_work(work, size, profile)
            for name, size in smaller.items()
            if growth
        },
    }


# %%
def sized(frames, *sides):
    shrink = run.size(smoke=32, laptop=1, paper=1)
    return (max(800, frames // shrink), *(max(40, side // shrink) for side in sides))


phantom, plate = sized(2000, 238, 238), sized(1000, 256, 320)
shapes = dict.fromkeys(["virtual waves", "fkmig", "spectral"], phantom)
shapes |= {"PCA": plate, "TSR": plate}
shapes |= dict.fromkeys(["findings", "sensitivity", "inspect"], sized(1810, 256, 320))
located = ["locate, a cube", RODS_WORK]
shapes |= dict.fromkeys(located, phantom)
# One at a time, so that each has the whole machine.
jobs = {
    work: Job(race, work=work, shape=shape, profile=profile, growth=work != RODS_WORK)
    for work, shape in shapes.items()
}
races = {work: run.store.get(job) for work, job in jobs.items()}
for work in located:
    races[work]["baselines"] = {"spectral": races["spectral"]["ours"]}
machine = races["PCA"]["provenance"]["machine"]
say(f"""These timings are from {machine["threads"]} threads of a CPU ({machine["cpu"]})
    and {machine["gpu"] or "no GPU"}.""")

# %% [markdown]
# ## First, a fair baseline for PCA
#
# scikit-learn has several solvers, and the fast ones get a thermogram's weak components wrong: those are tiny
# beside the first. The error is the worst over ten components, in the variance that they capture, against a float64
# eigendecomposition. We race the fastest solver that is within 0.1%.

# %%
solvers = pd.DataFrame(races["PCA"]["baselines"]).T
solvers.loc["thermolib", ["seconds", "gb"]] = pd.Series(races["PCA"]["ours"])
table = solvers[["seconds", "gb"]].round(2)
table["error"] = solvers.error.map("{:.3%}".format)
run.table(table.rename(columns={"gb": "peak GB"}), "speed_pca_solvers")
rival = solvers.drop("thermolib").query("error < 0.001").seconds.idxmin()

# %% [markdown]
# ## Side by side
#
# | Work | What is timed | Baseline |
# |---|---|---|
# | virtual waves | paper B's first stage, for every section | its dense ADMM: only the matrix products, in float64 |
# | fkmig, spectral | `reconstruct_volume` to a depth of 48 pixels | that dense ADMM, which is the first stage alone |
# | PCA | ten components of the raw frames | scikit-learn, as above |
# | TSR | the fit and its derivatives | `numpy.polynomial` least squares, the fit alone |
# | findings | `thermolib.inspect` on frames in memory, up to its list of findings | one Gram product |
# | sensitivity | the same, and then the narrowest gaps that would have shown | one Gram product |
# | inspect | the command on a `.mat`, with all that, depths, the autoencoder and the report | one Gram product |
# | locate | `thermolib.locate`, with its calibration and its check | the spectral inverse alone |
#
# Each is a first call, with nothing cached. Short ones are the best of three, and the dense ADMM is scaled up from
# three sections. Memory is the peak rise in resident memory, plus the recording; for a command it is the whole of it.

# %%
rows = {}
for work, timed in races.items():
    against = rival if work == "PCA" else next(iter(timed["baselines"]))
    ours, baseline = timed["ours"], timed["baselines"][against]
    ratio = baseline["seconds"] / ours["seconds"]
    rows[work] = {
        "frames × y × x": " × ".join(map(str, shapes[work])),
        "seconds": f"{ours['seconds']:.3g}",
        "baseline's seconds": f"{baseline['seconds']:.3g}",
        "ratio": f"{ratio:.3g}× faster" if ratio >= 1 else f"{1 / ratio:.3g} baselines",
        "peak GB": f"{ours['gb']:.1f}",
        "baseline's GB": f"{baseline['gb']:.1f}",
    }
run.table(pd.DataFrame(rows).T, "speed")

# %% [markdown]
# The gains come from doing less, not from doing it faster:
#
# - **Virtual waves.** The kernel has a rank of about 30, so the 2,000 frames are projected once and ADMM runs on the
#   small problem (notebook 07).
# - **PCA.** The few strong directions are split off first. What is left is little more than noise, and its product
#   is safe in float32. That product takes more than half of the time, and sets the limit.
# - **TSR.** All pixels share their times, so one pseudo-inverse serves them all.
# - **findings.** One pass over the frames leaves twelve pictures, and the network sees only those.
# - **inspect.** Late frames are averaged until 128 are left. The autoencoder trains on 1,000 pixels, in a second
#   process, while the rest of the report is made. That training is what the command waits for.
# - **locate.** The calibration works on a few thousandths of the record, whatever its size. Its time depends on how
#   many bodies the sources need, and varies by a factor of two with the path that its search takes. The frames are
#   never copied, and are freed before the volume is drawn.
#
# ## Does it grow faster than the data?
#
# All but the steel rods also ran on a tenth of the pixels, and on a tenth of the frames. The bars show what the full
# size costs beside those.

# %%
growth = pd.DataFrame(
    {
        (label, f"10× the {axis}"): {
            work: each["ours"][key] / each["tenth"][axis][key]
            for work, each in races.items()
            if each["tenth"]
        }
        for key, label in (("seconds", "time"), ("gb", "memory"))
        for axis in ("pixels", "frames")
    }
)
figure, row = plt.subplots(1, 2, sharey=True, figsize=(plotting.WIDTH, 3.2))
for axes, label in zip(row, ("time", "memory"), strict=True):
    growth[label].plot.barh(ax=axes, color=["0.25", "0.65"], width=0.75, legend=False)
    axes.axvline(10, color="k", ls=":")
    axes.set_xlabel(f"{label} grows by (dotted: as the data)")
    axes.set_ylim(len(growth) - 0.5, -0.5)
plotting.legend_beside(row[1])
caption = "A bar beyond the dotted line grows faster than the data."
run.figure(figure, "speed_growth", caption)
run.table(growth.round(1), "speed_growth")

# %% [markdown]
# Only PCA has reason to cross the line: its exact Gram matrix costs the square of the frames. That is one reason why
# `prepare` leaves only 128 of them, and so `inspect`, which includes PCA, grows far more slowly than the data.
#
# ## A small recording
#
# Here most of the time goes into starting Python and importing libraries. So the baseline is a new Python that only
# calls `thermolib.inspect`. `--quick` adds the sensitivity, the depths, the maps and the report. A batch pays for the
# imports once on each core.

# %%
small, batch = (265, 80, 110), run.size(smoke=2, laptop=20, paper=20)
full = run.size(smoke="quick", laptop="full", paper="full")
CALL, QUICK = "a new Python that calls inspect", "the command with --quick"
cases = {  # how it is run, on how many recordings, and its baseline
    CALL: ("call", 1, CALL),
    QUICK: ("quick", 1, CALL),
    "the full command": (full, 1, CALL),
    f"a batch of {batch} with --quick": ("quick", batch, QUICK),
}
seconds, rows = {}, {}
for name, (how, copies, against) in cases.items():
    job = Job(time_inspect, shape=small, how=how, copies=copies)
    seconds[name] = run.store.get(job)["seconds"]
    ratio = f"{seconds[name] / seconds[against]:.1f} × {against}"
    rows[name] = {"seconds": round(seconds[name], 1), "ratio": ratio * (name != CALL)}
run.table(pd.DataFrame(rows).T, "speed_small")

# %% [markdown]
# ## The largest recordings, and the notebooks themselves

# %%
large = sized(2000, 512, 512)
size = " × ".join(map(str, large))
names = [path.stem for path in all_notebooks() if path.stem != run.notebook]
names = run.size(smoke=["12"], laptop=names, paper=names)
title = f"{len(names)} notebooks from stored results"
jobs = {
    f"inspect, {size}": Job(time_inspect, shape=large, how=full),
    f"reconstruct, {size}": Job(time_reconstruct, shape=large, profile=profile),
    title: Job(time_notebooks, names=names, profile=profile),
}
if camera:
    shape = tuple(map(int, camera.replace("×", "x").split("x")))
    jobs[f"inspect, {camera}"] = Job(time_inspect, shape=shape, how=full)
taken = pd.DataFrame({name: run.store.get(job) for name, job in jobs.items()}).T
seconds, gb = taken.seconds.astype(float), taken.gb.astype(float)
table = pd.DataFrame({"seconds": seconds.round().astype(int), "peak GB": gb.round(1)})
run.table(table, "speed_commands")
run.finish()

# %% [markdown]
# The notebooks are what `make figures` runs, less this one. They run side by side, one on each core.
#
# ## Limits
#
# - The machine is a shared virtual one, on which a timing varies by a fifth from run to run. Work that asks for
#   much new memory varies by a factor of two.
# - numpy's matrix products ran at full speed. Setting `OPENBLAS_CORETYPE` to an old processor would slow the baselines.
# - Memory is sampled, so a very brief peak can be missed.
# - Nothing here was timed on a GPU.
#
# **Try this.** Set `camera = "300×120×160"`, or your own camera's frames, rows and columns. The last table gains a
# row with the time and memory that `thermolib inspect` takes on your machine.
#
# **Next,** [notebook 15](15_finding_defects.ipynb) builds the detector.
