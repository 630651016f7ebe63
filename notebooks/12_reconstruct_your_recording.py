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
# # Heat sources inside a part

# %% [markdown] tags=["lab-only"]
# This notebook is what `thermolib reconstruct` runs. Set `path` to a recording of a part in which heat was released
# *inside*, by induction, ultrasound or a current. Without one it uses a simulated block of epoxy, of diffusivity
# 8.1e-8 m²/s. A rod 1.5 mm thick and a ball 2.25 mm across are heated in it for 2 s from frame 20. The other
# parameters are the command's [options](../docs/reconstruction.md#from-a-file), and notebooks
# [16](16_spectral_inverse.ipynb) and [20](20_calibration.ipynb) explain how it all works. `thermolib init DIR` makes
# copies of the manual and of all the notebooks.

# %% tags=["parameters"]
profile = "laptop"
recompute = False
out = "output"
path: str | None = None
pixel_mm: float | None = None
depth_mm: float | None = None
diffusivity: float | None = None  # m²/s
pulse_s: float | None = None
heating_start: int | None = None  # the frame at which the heating began
fixed = ""  # such as "diffusivity, pulse_s"
method = "spectral"
fps: float | None = None
reading = {}  # options of thermolib.load, such as {"time_axis": "last", "binning": 2}

# %% jupyter={"source_hidden": true} tags=["hide-input"]
import thermolib
from thermolib import plotting
from thermolib.location import pictures
from thermolib.plotting import say, show
from thermolib.simulation.blocks import rod_and_ball

run = thermolib.start("12_reconstruct_your_recording", profile, recompute, out)

# %% tags=["nbval-ignore-output"]
source = path
if path is None:
    block = rod_and_ball()
    source, pixel_mm, depth_mm = block.recording(), block.pixel_mm, block.depth_mm
result = thermolib.locate(
    source,
    fps,
    pixel_mm=pixel_mm,
    depth_mm=depth_mm,
    method=method,
    diffusivity=diffusivity,
    pulse_s=pulse_s,
    heating_start=heating_start,
    fixed=fixed,
    **reading,
)
result.save(run.out if path else run.out / "located_example")
result

# %% jupyter={"source_hidden": true} tags=["hide-input"]
if result.picture:
    say("## The volume")
    say("""Here are slices at eight depths, the views from the two sides, and the voxels
        above 0.5.""")
    show(pictures.slices(result), alt="Slices through the volume at eight depths.")
    show(pictures.side_views(result), alt="The volume, seen from two sides.")
    figure = plotting.solids(result.volume > 0.5, result.voxel_mm)
    show(figure, alt="The sources in three dimensions.")
    say("## Does it explain the recording?")
    say("""The prediction is the surface temperature that this result would cause. The
        residual is what it leaves of the measured one, apart from any drift of the
        whole frame. On its much finer colour scale, a patch shows where the outline or
        the strength of a source is a little off.""")
    show(pictures.check(result), alt="Measured, predicted and residual.")

# %% [markdown]
# ## What was read

# %% jupyter={"source_hidden": true} tags=["hide-input"]
plotting.show_table(result.health)

# %% [markdown]
# ## Limits
#
# The part is taken to be a flat slab of one material, and the heating to be steady while it lasts. A source that
# conducts heat far better than the part, such as steel in plastic, is outlined poorly. The deeper a source lies, the
# more its outline is a guess. The method has been tested on simulations only.

# %% [markdown] tags=["lab-only"]
# **Try this.** Set `diffusivity = 1.0e-7`, which is a quarter too high. The fitted value comes back to 8.1e-8 m²/s,
# and the sources stay where they were.

# %% tags=["lab-only"]
run.finish()
