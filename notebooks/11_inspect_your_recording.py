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
# This notebook is what `thermolib inspect` runs. Set `path` to a recording of a flash or lamp test; without one it
# inspects a simulated panel. The other parameters are the command's options, which `docs/recordings.md` explains.

# %% tags=["parameters"]
profile = "laptop"
recompute = False
out = "output"
path: str | None = None
fps: float | None = None
time_axis: str | None = None  # "first", "middle" or "last"
variable: str | None = None
frames: str | None = None  # "START:STOP" or "START:STOP:STEP"
crop: str | None = None  # "Y0:Y1,X0:X1"
binning = 1
heating_end: int | None = None  # the first cooling frame
mask: str | None = None
pixel_mm: float | None = None
material: str | None = None
diffusivity: float | None = None  # m²/s

# %%
from pathlib import Path

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd

import thermolib
from thermolib import InputError, metrics, plotting
from thermolib.benchmark import detection
from thermolib.inspection import defect_map, findings
from thermolib.materials import material_named
from thermolib.plotting import say
from thermolib.recording.masks import load_mask
from thermolib.recording.summary import summarise
from thermolib.simulation.panels import SIDE_MM, Panel

run = thermolib.start("11_inspect_your_recording", profile, recompute, out)
if path is None:
    recording, labels, _, _ = Panel("PVC", seed=7, pixels=run.profile.pixels).specimen()
    name, pixel_mm, material = "a simulated PVC plate", SIDE_MM / run.profile.pixels, "PVC"
else:
    recording = thermolib.load(path, fps, time_axis, variable, frames=frames, crop=crop, binning=binning)
    name, labels = Path(path).name, load_mask(mask, recording) if mask else None
if material:
    diffusivity = diffusivity or material_named(material).diffusivity
if min(recording.frames.shape[1:]) < 12:
    raise InputError("The frames must be at least 12 pixels a side: use less --bin or --crop, or check --time-axis.")

# %% [markdown]
# ## What was read

# %%
window = recording.window
end = None if heating_end is None else window.frame_index(heating_end, "--heating-end")
cooling = thermolib.prepare(recording, heating_end=end)
plotting.show_table(summarise(name, recording, cooling.health, cooling.dead, cooling.heating))

clock = "frames" if recording.times is None else "s"
figure, axes = plt.subplots(figsize=(plotting.WIDTH, 2.3))
axes.plot(recording.clock, cooling.health.curve, "k")
axes.axvspan(*recording.clock[[cooling.groups[0][0], cooling.groups[-1][-1]]], alpha=0.12, label="analysed")
axes.set(xlabel=f"time ({clock})", ylabel="frame mean")
axes.legend()
plotting.show(figure)

# %% [markdown] tags=["lab-only"]
# In JupyterLab, drag the slider to look through the frames.

# %% tags=["lab-only", "nbval-ignore-output"]
plotting.frame_slider(recording.frames, recording.clock, clock)

# %% [markdown]
# ## Findings
#
# The map shows how far each spot's cooling lies from that of the sound material, once uneven heating, line noise and
# cool edges are taken out. It uses no labels. A finding's score is that distance in standard deviations, and its
# outline is at half of its peak.

# %%
anomalies = defect_map.anomalies_of(cooling)
peaks = defect_map.sharpen(anomalies)
candidates = findings.list_findings(cooling, anomalies, peaks)
found = [finding for finding in candidates if not finding.dismissed]

figure = plotting.findings_map(peaks.defect_map, anomalies.part, [finding.region for finding in found], window)
if path is None:
    run.figure(figure, "inspection_map")
else:
    plotting.show(figure)

# %% [markdown] tags=["lab-only"]
# After a flash, the time at which a finding's curve leaves its surroundings' gives its depth. The error beside it is
# what the same reading misses by on simulated flash tests of CFRP, PLA and PVC.

# %% tags=["nbval-ignore-output"]
assert path or profile != "laptop" or len(found) == labels.max()  # the simulated plate's holes are all found
y, x = window.file_pixel(*(np.array([getattr(finding, axis) for finding in found], int) for axis in "yx"))
area = np.array([finding.area for finding in found], int) * window.binning**2
table = pd.DataFrame({"y_px": y, "x_px": x, "area_px": area, "score": [round(finding.score, 1) for finding in found]})
width_px = 2 * np.sqrt(area / np.pi)
if pixel_mm:
    sizes = {
        "y_mm": y * pixel_mm,
        "x_mm": x * pixel_mm,
        "area_mm2": area * pixel_mm**2,
        "width_mm": width_px * pixel_mm,
    }
    table = table.assign(**{key: values.round(2) for key, values in sizes.items()})

lacking = {
    "a flash that is seen in the recording": cooling.heating.kind != "flash",
    "frames that were not each stretched to their own range": cooling.health.stretched,
    "a frame rate (`--fps`)": recording.times is None,
    "`--material` or `--diffusivity`": diffusivity is None,
}
if any(lacking.values()):
    about_depth = f"Depths are left out, since they need {' and '.join(need for need in lacking if lacking[need])}."
else:
    known, _ = detection.detections(run.store, run.profile.flash_panels)
    wide_error, narrow_error = (known.error[known.wide == wide].quantile(0.9) for wide in (True, False))
    depth = np.array([findings.depth_mm(finding, cooling.times, diffusivity) for finding in found])
    wide = width_px * (pixel_mm or 0) >= 1.5 * detection.WIDE * depth  # a narrow defect looks wider than it is
    table = table.assign(
        depth_mm=depth.round(2), depth_error_mm=(depth * np.where(wide, wide_error, narrow_error)).round(2)
    )
    about_depth = f"""On simulated panels nine depths in ten are right to {wide_error:.0%} for defects at least twice
        as wide as deep, and to {narrow_error:.0%} for narrower ones (assumed when the pixel size is unknown). A
        diffusivity that is 20% off adds 10%."""

table.index += 1
table.to_csv(run.out / "defects.csv", index=False)
if found:
    plotting.show_table(table.head(100))
verdict = f"**{len(found)} finding{'s' * (len(found) > 1)}.**" if found else "**No findings.**"
say(
    f"{verdict} The threshold for this recording is a score of "
    f"{findings.threshold(anomalies):.0f}. {about_depth if found else ''}"
)
if dismissed := [finding for finding in candidates if finding.dismissed]:
    say("These spots stand out too, but are not listed because they do not behave like buried defects:")
    spots = [(*window.file_pixel(f.y, f.x), round(f.score), f.dismissed) for f in dismissed[:20]]
    plotting.show_table(pd.DataFrame(spots, columns=["y_px", "x_px", "score", "looks like"]))

# %%
if found:
    shown = found[:40]
    say(
        "The cooling curves of "
        f"{'the findings' if shown == found else 'the 40 clearest findings'}, each beside its surroundings':"
    )
    plotting.show(
        plotting.curve_pairs(cooling.times, [(f.curve, f.surroundings) for f in shown], clock, cooling.has_baseline)
    )

# %% [markdown]
# ## Other views
#
# A masked autoencoder is trained on this recording, beside the classical methods. Each makes up to 32 images. Shown
# here are each method's four that agree best with the findings, or that look most spotted if there are none.

# %%
images, left_out = {}, {}
for method in (run.profile.methods[key] for key in ("Masked-CAAE", "PCA", "TSR", "PPT", "Raw")):
    if reason := method.objection(cooling):
        left_out[method.name] = reason
    else:
        images[method.name] = method.fit_transform(cooling)

listed = sum((finding.region for finding in found), np.zeros_like(anomalies.part, int))
shown = {}
for key, stack in images.items():
    merit = [metrics.unsigned_auc(image, listed) for image in stack] if found else metrics.spottiness(stack)
    for k in np.resize(np.argsort(merit)[::-1], 4):
        shown[f"{key} {k + 1}|{len(shown)}"] = metrics.upright(stack[k], listed) if found else stack[k]
plotting.show(plotting.gallery(shown, 4, window=window))
for key, reason in left_out.items():
    say(f"{key} is left out: {reason}.")

arrays = {"latent": images["Masked-CAAE"], "pca": images["PCA"], "defect_map": peaks.defect_map}
y_px, x_px = window.file_pixel(*(np.arange(side) for side in peaks.defect_map.shape))
np.savez(run.out / "results.npz", **arrays, y_px=y_px, x_px=x_px)

# %% tags=["nbval-ignore-output"]
(run.out / "scores.csv").unlink(missing_ok=True)  # an earlier one may be of another recording
if labels is not None and labels.any():
    rows = []
    for key, stack in {"Defect map": peaks.defect_map[None], **images}.items():
        best = stack[metrics.pick_with_truth(stack, labels)]
        contrast, snr_db = (scores[0] for scores in metrics.score(best[None], labels))
        for number in range(labels.max()):
            y, x = window.file_pixel(*np.argwhere(labels == number + 1).mean(axis=0).astype(int))
            rows.append((key, number + 1, y, x, contrast[number], snr_db[number], metrics.unsigned_auc(best, labels)))
    scores = pd.DataFrame(rows, columns=["method", "defect", "y_px", "x_px", "contrast", "snr_db", "auc"])
    assert scores.contrast.between(0, 1).all() and scores.auc.between(0.5, 1).all()
    scores.round(3).to_csv(run.out / "scores.csv", index=False)
    say("## Scores against the mask")
    say("Contrast and SNR of each known defect, in the image of each method that suits the mask best.")
    scores["text"] = scores.contrast.map("{:.2f}, ".format) + scores.snr_db.map("{:z.1f} dB".format)
    plotting.show_table(
        scores.pivot(index=["defect", "y_px", "x_px"], columns="method", values="text")[scores.method.unique()].head(
            100
        )
    )
    plotting.show_table(scores.groupby("method", sort=False).auc.first().map("{:.3f}".format).to_frame("AUC").T)
elif labels is not None:
    say("The mask marks no defect, so there is nothing to score.")

# %% [markdown]
# ## Limits
#
# The map finds spots that differ from the rest of the part, up to about a fifth of the frame wide. It cannot see a
# flaw that covers most of the part or runs along whole rows or columns, and it lists real features such as ribs and
# ply drops too. No findings does not prove a part sound: a defect narrower than it is deep is often too faint.

# %% tags=["lab-only"]
run.finish()
