# ---
# jupyter:
#   jupytext:
#     formats: ipynb,py:percent
#     notebook_metadata_filter: kernelspec,jupytext,-jupytext.text_representation
#   kernelspec:
#     display_name: Python 3
#     language: python
#     name: python3
# ---

# %% [markdown]
# # 14 · How fast is it at full size?
#
# Seconds belong to a machine, but ratios travel. So each piece of work is timed **beside its baseline, in one run**,
# on a simulated recording as large as the papers' own. The timings are stored; `recompute = True` measures your
# machine, and wants it otherwise idle.

# %% tags=["parameters"]
profile = "laptop"
recompute = False
out = "output"

# %%
import matplotlib.pyplot as plt
import pandas as pd

import thermolib
from thermolib import plotting
from thermolib.plotting import say
from thermolib.runner import all_notebooks
from thermolib.store import Job
from thermolib.studies import speed

run = thermolib.start("14_speed", profile, recompute, out)


def sized(frames, *sides):
    shrink = run.profile.speed_shrink
    return (max(800, frames // shrink), *(max(40, side // shrink) for side in sides))


phantom, plate = sized(2000, 238, 238), sized(1000, 256, 320)
shapes = {"virtual waves": phantom, "fkmig": phantom, "spectral": phantom, "PCA": plate, "TSR": plate}
shapes["inspect"] = sized(1810, 256, 320)
# One at a time, so that each has the whole machine.
races = {work: run.store.get(Job(speed.race, work=work, shape=shapes[work], profile=profile)) for work in shapes}
machine = races["PCA"]["provenance"]["machine"]
say(
    f"These timings are from {machine['threads']} threads of a CPU ({machine['cpu']}) and {machine['gpu'] or 'no GPU'}."
)

# %% [markdown]
# ## First, a fair baseline for PCA
#
# scikit-learn has several solvers, and the fast ones get a thermogram's weak components wrong: those are tiny
# beside the first. The error is the worst over ten components, in the variance that they capture, against a float64
# eigendecomposition. We race the fastest solver that is within 0.1%.

# %%
solvers = pd.DataFrame(races["PCA"]["baselines"]).T
solvers.loc["thermolib", ["seconds", "gb"]] = pd.Series(races["PCA"]["ours"])
table = solvers[["seconds", "gb"]].round(2).assign(error=solvers.error.map("{:.3%}".format))
run.table(table.rename(columns={"gb": "peak GB"}), "speed_pca_solvers")
rival = solvers.drop("thermolib").query("error < 0.001").seconds.idxmin()

# %% [markdown]
# ## Side by side
#
# | Work | What is timed | Baseline |
# |---|---|---|
# | virtual waves | paper B's first stage, for every section | its dense ADMM: only the matrix products, in float64 |
# | fkmig, spectral | `reconstruct_volume` to a depth of 48 pixels | the same |
# | PCA | ten components of the raw frames | scikit-learn, as above |
# | TSR | the fit and its derivatives | `numpy.polynomial` least squares, the fit alone |
# | inspect | the command on a `.mat`, training and report included | one product of the recording with itself |
#
# Each is a first call, with nothing cached. Short ones are the best of three, and the dense ADMM is scaled up from
# three sections. Memory is the peak rise in resident memory, plus the recording; for a command it is the whole of it.

# %%
rows = {}
for work, race in races.items():
    ours, baseline = race["ours"], race["baselines"][rival if work == "PCA" else next(iter(race["baselines"]))]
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
#   is safe in float32.
# - **TSR.** All pixels share their times, so one pseudo-inverse serves them all.
# - **inspect.** Late frames are averaged until 128 are left, and the autoencoder trains on 1,000 pixels.
#
# ## Does it grow faster than the data?
#
# Each work also ran on a tenth of the pixels, and on a tenth of the frames. The bars show what the full size costs
# beside those.

# %%
growth = pd.DataFrame(
    {
        (label, f"10× the {axis}"): {work: race["ours"][key] / race["tenth"][axis][key] for work, race in races.items()}
        for key, label in (("seconds", "time"), ("gb", "memory"))
        for axis in ("pixels", "frames")
    }
)
figure, row = plt.subplots(1, 2, sharey=True, figsize=(plotting.WIDTH, 3.2))
for axes, label in zip(row, ("time", "memory"), strict=True):
    growth[label].plot.barh(ax=axes, color=["0.25", "0.65"], width=0.75, legend=False)
    axes.axvline(10, color="k", ls=":")
    axes.set(xlabel=f"{label} grows by (dotted: as the data)", ylim=(len(races) - 0.5, -0.5))
row[1].legend(loc="center left", bbox_to_anchor=(1, 0.5))
run.figure(figure, "speed_growth")
run.table(growth.round(1), "speed_growth")

# %% [markdown]
# PCA crosses the line: its exact Gram matrix costs the square of the frames. That is one reason why `prepare` leaves
# only 128 of them, and so `inspect`, which includes PCA, hardly grows at all. The spectral method's time is near the
# line and in some runs a little over it, since its cosine transforms are matrix products.
#
# ## The largest recordings, and the notebooks themselves

# %%
large = sized(2000, 512, 512)
names = [path.stem for path in all_notebooks() if path.stem != run.notebook][: run.profile.timed_notebooks]
jobs = {
    f"{work}, {' × '.join(map(str, large))}": Job(speed.time_work, work=work, shape=large, profile=profile)
    for work in ("inspect", "reconstruct")
}
jobs[f"{len(names)} notebooks from stored results"] = Job(speed.time_notebooks, names=names, profile=profile)
taken = pd.DataFrame({name: run.store.get(job) for name, job in jobs.items()}).T[["seconds", "gb"]].astype(float)
run.table(pd.DataFrame({"seconds": taken.seconds.round().astype(int), "peak GB": taken.gb.round(1)}), "speed_commands")
run.finish()

# %% [markdown]
# The last row is what `make figures` does, less this notebook.
#
# ## Limits
#
# - The machine is a shared virtual one, on which a timing varies by about a fifth from run to run.
# - Memory is sampled, so a very brief peak can be missed.
# - Nothing here was timed on a GPU.
#
# **Try this.** Time your own camera's size: `speed.time_work("inspect", (3000, 480, 640))`.
