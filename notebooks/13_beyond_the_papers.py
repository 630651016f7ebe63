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
# # 13 · One picture and a list, without a mask
#
# *Beyond paper A.*
#
# Paper A leaves you with 32 images and scores the one that the true mask prefers. An inspector has no mask. And every
# one of its methods treats each pixel alone, although a defect is a *patch* that differs from its *neighbours*. This
# notebook builds the defect map of `thermolib inspect` from that idea, and asks where its gain comes from. All data
# here are simulated.

# %% tags=["parameters"]
profile = "laptop"
recompute = False
out = "output"
material = "CFRP"  # for the worked example

# %%
import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
import seaborn as sns

import thermolib
from thermolib import plotting
from thermolib.enhance import defect_map, findings
from thermolib.plotting import COLOURS, mean_and_spread, say
from thermolib.simulation.panels import DESIGNS, SIDE_MM, Panel
from thermolib.store import Job
from thermolib.studies.detection import WIDE, detections, spatial_gain
from thermolib.studies.enhancement import prepared, with_seed
from thermolib.studies.run import verdict

run = thermolib.start("13_beyond_the_papers", profile, recompute, out)
cooling, labels, _ = prepared(run.profile.panels(material)[0])

# %% [markdown]
# ## The map in four steps
#
# 1. **Take logarithms.** Average the record into ten time bands, $\mathbf f = \ln \Delta T$. Lamp and emissivity
# become offsets. 2. **Remove the background** $\mathbf b$: a stiff spline, plus an offset for each row, each column
# and each ring inside the part's edge. It is fitted to the sound pixels only, and which those are is re-estimated a
# few times. 3. **Measure how odd each pixel is.** Smooth the rest $\mathbf r = \mathbf f - \mathbf b$ at three
# scales. With $C$ its covariance over the sound pixels, the Mahalanobis distance
# $d = \sqrt{\mathbf r^\top C^{-1} \mathbf r}$ discounts whatever sound material does anyway, such as the weave. 4.
# **Sharpen.** Heat draws a halo round each defect. Dim every pixel that is below half of its own peak, and compress
# the scale.

# %%
bands = defect_map.bands(cooling)
anomalies = defect_map.anomalies_of(cooling)
peaks = defect_map.sharpen(anomalies)
steps = {
    "1. ln ΔT, fifth band": bands[4],
    "2. less its background": anomalies.residual[4],
    "3. distance (sd)": anomalies.distances.max(axis=0),
    "4. the defect map": peaks.defect_map,
}
run.figure(plotting.gallery(steps, pixel_mm=SIDE_MM / len(labels)), "defect_map_steps")
listed = [finding for finding in findings.list_findings(cooling, anomalies, peaks) if not finding.dismissed]
say(
    f"Peaks above {findings.threshold(anomalies):.0f} standard deviations are listed: "
    f"here {len(listed)}, for {labels.max()} defects."
)

# %% [markdown]
# ## Beside Tables 2–4, and who gets the credit
#
# Steps 2 to 4 work on any stack of images. So we apply them to the 32 images of each of paper A's methods too. The
# first two columns are picked with the true mask, and the last two are not. "Smoothed" gives the best image whichever
# of the map's three scales suits it best.

# %%
methods = run.profile.methods | {"Defect map": defect_map.DefectMap()}
cases = [(name, panel) for kind in DESIGNS for panel in run.profile.panels(kind) for name in methods]
jobs = (Job(spatial_gain, method=with_seed(methods[name], panel.seed), panel=panel) for name, panel in cases)
gains = pd.DataFrame(
    {
        "material": panel.material,
        "seed": panel.seed,
        "method": name,
        "step": step,
        "snr_db": snr_db,
        "auc": result["auc"][step],
    }
    for (name, panel), result in zip(cases, run.store.map(jobs), strict=True)
    for step, snr_db in result["snr_db"].items()
)
STEPS = ["best image", "smoothed", "distance", "sharpened"]
by_case = gains.groupby(["material", "method", "step"], sort=False)
table = {"SNR (dB)": by_case.snr_db.agg(mean_and_spread), "AUC": by_case.auc.mean().map("{:.3f}".format)}
run.table(
    pd.concat({key: values.unstack(sort=False)[STEPS] for key, values in table.items()}, axis=1), "defect_map_scores"
)

# %%
figure, row = plt.subplots(1, 3, sharey=True, figsize=(plotting.WIDTH, 3.8))
for axes, (kind, rows) in zip(row, gains.groupby("material"), strict=True):
    style = {"palette": COLOURS, "errorbar": "sd", "markersize": 3, "linewidth": 1.3, "legend": axes is row[-1]}
    sns.pointplot(rows, x="step", y="snr_db", hue="method", order=["best image", *STEPS[2:]], ax=axes, **style)
    axes.set(title=kind, xlabel="", ylabel="SNR (dB)")
sns.move_legend(row[-1], "center left", bbox_to_anchor=(1, 0.5), title=None)
run.figure(figure, "defect_map_scores")

means = by_case[["snr_db", "auc"]].mean()
ours = means.xs("Defect map", level="method")
rivals = means.drop("Defect map", level="method").groupby(["material", "step"]).max()
lead = ours.snr_db.unstack().sub(rivals.snr_db.xs("best image", level="step"), axis=0)
auc, rival_auc = ours.auc.xs("sharpened", level="step"), rivals.auc.xs("smoothed", level="step")
latents = means.snr_db.xs(("Masked-CAAE", "distance"), level=("method", "step")) - ours.snr_db.xs(
    "distance", level="step"
)
say(f"""The map's SNR is {lead.sharpened.min():.0f} to {lead.sharpened.max():.0f} dB above the best mask-picked image
    of any method. Its AUC is at least {auc.min():.3f}, where the best smoothed image has {rival_auc.min():.3f} to
    {rival_auc.max():.3f}.""")
say(f"""**Most of those decibels come from step 4.** Before it the lead is {lead.distance.min():.0f} to
    {lead.distance.max():.0f} dB. Sharpening flattens the background, which SNR rewards, and it finds nothing new. The
    gain belongs to the spatial steps and not to the features: on the autoencoder's latents the distance scores
    {latents.min():+.0f} to {latents.max():+.0f} dB against the plain time bands, which need no training and allow the
    holder and surface-mark tests. So the map is built on those.""")
outcome = (
    f"{lead.sharpened.min():.0f} dB or more above it, with no mask ({lead.distance.min():.0f} dB before sharpening)"
)
run.claim(
    "A §4.2",
    "Its best latent is the clearest view of the defects (against our map)",
    "stated",
    outcome,
    verdict(-lead.sharpened),
)

# %% [markdown]
# PCA's components would serve as features about as well. The single images have a low AUC, despite their SNR, because
# they show some defects bright and others dark.
#
# ## What is found, and what is invented
#
# The fairer test is the list. A defect counts as found if a finding's position is within two pixels of it.

# %%
panels = [panel for kind in DESIGNS for panel in run.profile.panels(kind)]
defects, false_alarms = detections(run.store, panels)
defects["width"] = pd.cut(defects.width_mm, [0, 4.5, 7.5, 20], labels=["2–4.5 mm", "4.5–7.5 mm", "over 7.5 mm"])
rates = defects.groupby(["material", "depth_mm", "width"], observed=True).found.agg(
    lambda found: f"{found.sum()} of {len(found)}"
)
run.table(rates.unstack(), "defect_map_detection")

kinds = list(DESIGNS)
sound = [Panel(kinds[n % 3], 1000 + n, run.profile.pixels, sound=True) for n in range(run.profile.sound_panels)]
_, on_sound = detections(run.store, sound)
say(f"""It finds {defects.found.sum()} of {len(defects)} defects, with {sum(false_alarms)} false alarms on those
    {len(panels)} panels and {sum(on_sound)} on {len(sound)} sound ones.""")

# %% [markdown]
# ## Size and depth
#
# After a flash, heat that reaches depth $L$ and returns raises the contrast as $e^{-L^2/\alpha t}$. Fitting that to
# the rising part of a finding's curve gives $L$, if the diffusivity $\alpha$ is known. Here all three materials are
# flashed.

# %%
flashed, _ = detections(run.store, run.profile.flash_panels)
flashed = flashed[flashed.found].assign(shape=lambda rows: np.where(rows.wide, f"width ≥ {WIDE} × depth", "narrower"))
figure, (left, right) = plt.subplots(1, 2, figsize=(plotting.WIDTH, 3.8))
for axes, x, y, name in ((left, "width_mm", "read_width_mm", "width"), (right, "depth_mm", "read_mm", "depth")):
    sns.scatterplot(flashed, x=x, y=y, hue="material", style="shape", palette="Dark2", ax=axes, legend=axes is right)
    axes.axline((0, 0), slope=1, color="0.6", lw=0.8)
    axes.set(xlabel=f"true {name} (mm)", ylabel=f"{name} as read (mm)")
sns.move_legend(right, "center left", bbox_to_anchor=(1, 0.5))
run.figure(figure, "defect_size_and_depth")

errors = flashed.groupby(["shape", "material"]).error.agg(defects="count", median="median", worst="max")
run.table(errors.assign(**errors[["median", "worst"]].map("{:.0%}".format)), "defect_depth_error")
say(f"""For defects at least twice as wide as deep the median depth error is
    {flashed[flashed.wide].error.median():.0%}. Narrow, deep ones read too shallow, because heat goes round them and
    the contrast peaks early. A square's width reads as that of a disc of its area, 13% more.""")
run.finish()

# %% [markdown]
# ## Limits
#
# - The simulated panels are kinder than real ones, and the depths use the exact diffusivity.
# - The map was developed on other simulated panels and on five outside recordings, which the tests still check: a
#   measured CFRP plate, a real camera's blank scene, and pyThermoNDT's `rectangle`, `ellipse` and `sound`. So those
#   five are no independent test.
#
# **Try this.** Pass `Panel("CFRP", noise_k=0.2)` to `prepared` at the top. Which defects go first?
