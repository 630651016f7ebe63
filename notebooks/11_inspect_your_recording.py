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
# # Inspection of a surface-heated part

# %% [markdown] tags=["lab-only"]
# This notebook is what `thermolib inspect` runs. Set `path` to a recording of a part that was heated by a flash or a
# lamp. Without one it inspects a simulated plate. The other parameters are the command's
# [options](../docs/recordings.md#options), and [notebook 15](15_finding_defects.ipynb) explains how it all works.
# `thermolib init DIR` makes copies of the manual and of all the notebooks.

# %% tags=["parameters"]
profile = "laptop"
recompute = False
out = "output"
path: str | None = None
name: str | None = None  # what the report calls it, if not its folder and file
fps: float | None = None
reading = {}  # options of thermolib.load, such as {"time_axis": "last", "binning": 2}
heating_end: int | None = None  # the first cooling frame
part: str | None = None  # a picture that is white on the part
mask: str | None = None  # a picture of the known defects
pixel_mm: float | None = None
material: str | None = None
diffusivity: float | None = None  # m²/s
thickness_mm: float | None = None
layers: str | None = None  # such as "paint:0.05,aluminium:1.6"
reference: str | None = None  # the same test of a sound part
part_name: str | None = None
operator: str | None = None
procedure: str | None = None

# %% jupyter={"source_hidden": true} tags=["hide-input"]
from thermolib.companion import aside

aside.stand_by()  # a second process, which will train the autoencoder

import numpy as np
from IPython.display import HTML, display

import thermolib
from thermolib import plotting
from thermolib.enhance import PCA, PPT, TSR, Raw
from thermolib.folders import write_file
from thermolib.inspection import pictures, views
from thermolib.plotting import say, show
from thermolib.plotting.viewer import Viewer
from thermolib.simulation.panels import SIDE_MM, Panel

run = thermolib.start("11_inspect_your_recording", profile, recompute, out)

# %% tags=["nbval-ignore-output"]
source = path
if path is None:
    source, mask, _, _ = Panel("PVC", seed=7, pixels=run.profile.pixels).specimen()
    pixel_mm, thickness_mm = round(SIDE_MM / run.profile.pixels, 3), thickness_mm or 5
autoencoder, waiting = run.profile.methods["Masked-CAAE"], []  # for the other views
result = thermolib.inspect(
    source,
    fps,
    pixel_mm,
    material,
    diffusivity,
    thickness_mm,
    layers=layers,
    reference=reference,
    part=part,
    mask=mask,
    heating_end=heating_end,
    part_name=part_name,
    operator=operator,
    procedure=procedure,
    weights=run.weights("detector"),
    on_prepared=lambda history: waiting.append(
        aside.fit_transform(autoencoder, history.cooling)
    ),
    **reading,
)
result.name = name or result.name
result

# %% jupyter={"source_hidden": true} tags=["hide-input"]
if result.history.excitation.traits.is_periodic:
    say("## Amplitude and phase")
    say("""These are taken at the lamp's frequency. The amplitude also shows the lamp
        and any paint, whereas the phase shows only how the heat moves.""")
    show(pictures.lock_in(result), alt="Amplitude and phase at the lamp's frequency.")

# %% jupyter={"source_hidden": true} tags=["hide-input"]
display(HTML(result.html("depth")))
if np.isfinite(result.depth_mm[result.labels > 0]).any():
    say("""The same depths in three dimensions. The outline at the top is the filmed
        surface, and the depth is drawn larger than life.""")
    show(pictures.depth_in_3d(result), alt="Each finding's pixels at their depths.")
    say("""Here the clearest findings are seen from the side. Grey is material that the
        heat has crossed, red is the flaw, and nothing is known of the white. The black
        bar is the listed depth with its error. Slopes beside a flaw come from heat that
        spreads sideways.""")
    show(pictures.side_views(result), alt="A side view through each finding.")

# %% jupyter={"source_hidden": true} tags=["hide-input"]
if result.regions and result.was_heated:
    say("## Temperature curves")
    say("""Each of the clearest findings is shown beside the sound material nearest to
        it, and then as the difference between the two. A gap or a hole traps heat and
        so runs warm, and a deeper one does so later. The thin cover over a hole then
        cools faster, and may end up colder. Water or metal draws heat away, and runs
        cold. The first frames may lie off the scale.""")
    show(
        pictures.curves(result),
        alt="Each finding's temperature and that of sound material, against time.",
    )

# %% [markdown]
# ## What was read

# %% jupyter={"source_hidden": true} tags=["hide-input"]
plotting.show_table(result.what_was_read)
show(pictures.mean_curve(result), alt="The mean of each frame against time.")

# %% [markdown] tags=["lab-only"]
# In JupyterLab, drag the slider to look through the frames, and click a pixel to see its curve.

# %% tags=["lab-only", "nbval-ignore-output"]
Viewer(result.history.recording)

# %% [markdown]
# ## Other views
#
# Each of these methods turns the recording into up to 32 images, and none of them sways the findings. The masked
# autoencoder is a small neural network that is trained on this recording. Shown here are each method's four images
# that agree best with the findings, or that look most spotted if there are none. Times count from the end of a flash
# or pulse.


# %% jupyter={"source_hidden": true} tags=["hide-input"]
def show_clearest(some):
    rows = [views.SPELT_OUT[name] for name in some.images]
    clearest, window = views.clearest(result, some, 4), result.history.recording.window
    labels = [row.replace(" ", "\n") for row in rows]
    figure = plotting.gallery(
        clearest, 4, pixel_mm=pixel_mm, rows=labels, window=window
    )
    show(figure, alt=f"Four images by each of these methods: {', '.join(rows)}.")


others = views.other_views(result, [PCA(), TSR(), PPT(), Raw()])
show_clearest(others)
titles = autoencoder.titles(result.history.cooling, unit="")
(latent,) = (wait() for wait in waiting)
learned = views.Views({autoencoder.name: latent}, {autoencoder.name: titles}, {})
show_clearest(learned)
for name, reason in others.left_out.items():
    say(f"The {views.SPELT_OUT[name]} method is left out, since {reason}.")
folder = run.out if path else run.out / "inspected_example"
result.save(folder, latent=latent, pca=others.images["PCA"])

# %% jupyter={"source_hidden": true} tags=["hide-input", "nbval-ignore-output"]
if result.truth is not None and result.truth.any():
    scores = views.scores(result, result.truth, learned.images | others.images)
    write_file(folder, "scores.csv", scores.round(3).to_csv(index=False).encode())
    say("## Scores against the known defects")
    say("""Each method is scored by its image that suits the known defects best. The
        area under the curve (AUC) is the chance that a defect's pixel stands out from a
        sound one. Compare by that, since stretching an image's grey values changes the
        other two. The file `scores.csv` has a row for each defect.""")
    headings = {
        "contrast": "Mean contrast",
        "snr_db": "Mean signal-to-noise ratio (dB)",
        "auc": "AUC",
    }
    means = (
        scores.groupby("method", sort=False)[list(headings)]
        .mean()
        .round({"contrast": 2, "snr_db": 1, "auc": 3})
    )
    plotting.show_table(
        means.rename(index=views.SPELT_OUT, columns=headings).rename_axis(None)
    )
elif result.truth is not None:
    say("The mask marks no defect, so there is nothing to score.")

# %% jupyter={"source_hidden": true} tags=["hide-input"]
display(HTML(result.html("limits")))

# %% [markdown] tags=["lab-only"]
# **Try this.** Set `thickness_mm = 6` for this 5 mm plate. The diffusivity comes out 44% too high and every depth 20%
# too deep, because heat flow tells only how long the heat took.

# %% tags=["lab-only"]
run.finish()
