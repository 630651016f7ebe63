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
# # 20 · A recording that calibrates itself
#
# **Can we locate a source without knowing the experiment, and tell when the answer is wrong?** The spectral inverse of
# [notebook 16](16_spectral_inverse.ipynb) must be told the [diffusivity](../docs/glossary.md#diffusivity) and the
# instant of heating. In a laboratory neither is known well.
#
# The short answer is yes, on simulations, but for one number. The recording gives the timing and the diffusivity along
# the surface. The diffusivity through the thickness takes one more fact. We fit the first two by hand, see why the
# third is hidden, and then hold the answer against the recording. This is what `thermolib.locate` does.

# %% tags=["parameters"]
profile = "laptop"
recompute = False
out = "output"
snr_db = 30.0  # of the worked example

# %%
import matplotlib.pyplot as plt
import numpy as np
import torch
from scipy import optimize

import thermolib
from thermolib import metrics, plotting, slab
from thermolib.benchmark.location import on_blocks, rivals
from thermolib.location import pictures
from thermolib.location.bodies import Bodies
from thermolib.plotting import say
from thermolib.simulation.blocks import FPS, Block, ball

run = thermolib.start("20_calibration", profile, recompute, out)

# %% [markdown]
# ## Taken at face value
#
# We film a ball in a block of epoxy as a laboratory would. The heat flow comes from another solver, the block loses
# heat, the lens blurs, and the camera starts four seconds early. We know the diffusivity only from a handbook, which
# is 15% off.

# %%
block = Block([ball((10, 24, 30), radius=4)], snr_db=snr_db)
recording, truth = block.recording(), block.truth()
true_fourier = block.diffusivity / FPS / (block.pixel_mm / 1000) ** 2
rise = recording.frames - recording.frames[0]
naive = thermolib.reconstruct_volume(rise, 1.15 * true_fourier, block.depth)
say(f"The spectral inverse reaches an IoU of {metrics.iou(naive > 0.5, truth):.1f}.")

# %% [markdown]
# The [IoU](../docs/glossary.md#iou) is the overlap with the true source, so that is a failure.
#
# ## The spot widens at the diffusivity's rate
#
# The recording does hold the missing numbers. Let Fo be the [Fourier number](../docs/glossary.md#fourier-number). A
# small source at depth $z$, heated at time $t_0$, warms the surface at a distance $r$ by
#
# $$T = \frac{Q}{(t - t_0)^{3/2}}\, \exp\Big(-\frac{z^2 + r^2}{4\, \mathrm{Fo}\, (t - t_0)}\Big).$$
#
# How fast the warm spot *widens* gives Fo, whatever the depth. We fit Fo, the start, the three coordinates and the
# strength $Q$ by least squares. The formula has no losses and no far face, so it agrees with the library only roughly.

# %%
t, row, column = np.ogrid[40:300:4, 0.5 : rise.shape[1], 0.5 : rise.shape[2]]


def misfit(unknowns):
    Fo, t0, z, y, x, Q = unknowns
    since, r2 = np.maximum(t - t0, 1e-3), (row - y) ** 2 + (column - x) ** 2
    T = 1e4 * Q * since**-1.5 * np.exp(-(z**2 + r2) / (4 * Fo * since))
    return (T - rise[40:300:4]).ravel()


by_hand = optimize.least_squares(misfit, [0.5, 10, 8, 20, 25, 1]).x[0] / true_fourier

# %%
geometry = {"pixel_mm": block.pixel_mm, "depth_mm": block.depth_mm}
found = thermolib.locate(recording, **geometry, weights=run.weights("spectral"))
assert abs(by_hand / (found.diffusivity / block.diffusivity) - 1) < 0.15

# %% jupyter={"source_hidden": true} tags=["hide-input"]
shown = {"truth": truth, "taken at face value": naive, "calibrated": found.volume}
sides = {title: volume.max(axis=1) for title, volume in shown.items()}
figure = plotting.gallery(
    sides, 3, "probability", (0, 1), block.pixel_mm, ("x", "depth"), truth.any(axis=1)
)
caption = "The ball from the side, without and with the calibration."
run.figure(figure, "calibration_volumes", caption)

# %% [markdown]
# ## A few solid bodies
#
# The library makes the same fit with a richer model. Its experiment has a pulse, surface losses, lens blur, a far
# face, edges beyond the frame, and one diffusivity for each direction along the surface. Its sources are solid
# **bodies**. Each starts as a ball, and the fit may stretch it, square it off, bend it or make it a ring.

# %% jupyter={"source_hidden": true} tags=["hide-input"]
one = Bodies.ellipsoid([8, 20, 20], 6 * np.eye(3))
long, flat = np.diag([3.0, 3, 16])[None], np.diag([2.0, 15, 15])[None]
bodies = {
    "ball": one,
    "rod": one._replace(axes=long, squareness=np.array([[0.0, 0, 1]])),
    "bent wire": one._replace(axes=long, bend=np.array([[0, 0.4, 0]])),
    "coin": one._replace(axes=flat, squareness=np.array([[1.0, 0, 0]])),
    "ring": one._replace(axes=flat, hole=np.array([0.8])),
}
shown = {
    name: body.on_voxels(np.ones(1), (16, 40, 40))[0].sum(axis=0)
    for name, body in bodies.items()
}
figure = plotting.gallery(shown, 5, "thickness (px)", (0, 12))
caption = "Five shapes that one body can take, seen from above."
run.figure(figure, "calibration_bodies", caption)

# %% [markdown]
# Bodies are added one at a time, for as long as each explains a clear part of what is left. Why not fit every voxel
# separately? Such a free picture can mimic a wrong diffusivity or a wrong start with faint extra sources, so its misfit
# hardly changes. A few uniform bodies cannot.
#
# No model is exact, and its error grows with the signal. So the fit takes each picture to be wrong by 0.3% of its
# signal as well as by its noise. Otherwise the many late, warm frames would outweigh the early ones, which show the
# outline.
#
# To draw the sources, we subtract the bodies' film, add back their film without losses or blur, and hand that to the
# spectral inverse. Its picture and the bodies err in different ways, so `locate` returns their mean.
#
# ## What the surface cannot show
#
# Take a composite that conducts four times faster along its surface than through it. Then take an isotropic plate with
# that faster diffusivity, twice as thick, and with its source twice as deep. We film both.

# %%
thin = torch.zeros(1, 24, 64)
thin[0, 6:10, 28:36] = 1
thick = thin.repeat_interleave(2, dim=1)
composite = slab.surface_temperature(thin, fourier=0.2, frames=400, sideways=4)[0]
isotropic = slab.surface_temperature(thick, fourier=0.8, frames=400)[0]
assert (composite - isotropic).norm() < 0.01 * composite.norm()

# %% jupyter={"source_hidden": true} tags=["hide-input"]
figure, axes = plt.subplots(figsize=(plotting.WIDTH, 3))
axes.plot(composite[:, 32], lw=4, color="#de8f05", label="composite, source 8 px deep")
axes.plot(isotropic[:, 32], "k--", lw=1.2, label="isotropic, source 16 px deep")
axes.set(xlabel="frame", ylabel="rise above the source")
axes.legend()
caption = "Two parts with sources at different depths give the same film."
run.figure(figure, "calibration_twins", caption)

# %% [markdown]
# No method can tell these two apart. So every depth rests on one of three facts: that the material is isotropic, a
# handbook's diffusivity through the thickness, or the thickness. The last helps only if heat has had time to come back
# from the far face. Any two of them check each other.
#
# | What `locate` finds | What it does |
# |---|---|
# | The given diffusivity, or the thickness, agrees with an isotropic part | It takes the part as isotropic |
# | The given diffusivity is far from that along the surface | It takes the part as a composite |
# | No diffusivity is given, and the far face seems too deep | It asks for the diffusivity |
# | No diffusivity is given, and the far face does not show | It gives each depth as a range |
#
# Here is the third case. We give half of our block's thickness, as the owner of the composite twin would.


# %% tags=["nbval-ignore-output"]
def refusal(**options):
    try:
        thermolib.locate(recording, **geometry | options)
    except thermolib.InputError as error:
        say(f"> {error}")


refusal(depth_mm=block.depth_mm / 2)

# %% [markdown]
# ## Judging the answer
#
# A volume that is right predicts the recording. So `locate` films the sources that it is about to return, gives each
# the strength that fits best, and subtracts that film from the measured one.

# %% jupyter={"source_hidden": true} tags=["hide-input"]
figure = pictures.check(found)
caption = "The volume predicts the recording nearly down to the noise."
run.figure(figure, "calibration_check", caption)

# %% [markdown]
# The residual $e$ is mostly noise, which is no fault of the volume. Noise is new in each picture, whereas a missed
# signal is much the same in the next. So the product of neighbours in time, summed over all places, keeps only the
# signal. With $d$ the data, the share that the volume misses is
#
# $$\sqrt{\sum_t e_t\, e_{t+1} \Big/ \sum_t d_t\, d_{t+1}}.$$

# %%
e, d = found.picture.residual, found.record.data
missed = np.sqrt(abs((e[1:] * e[:-1]).sum()) / (d[1:] * d[:-1]).sum())
assert abs(missed - found.unexplained) < 0.03

# %% tags=["nbval-ignore-output"]
say(found.judgement)

# %% [markdown]
# A poor result is refused, whichever method drew it. To find the cause, `locate` fits again with each suspect allowed
# for: wrong times from the user, a part that slides, and a second heating. It names one only if that clearly mends the
# fit. Here we insist that the heating lasted 30 seconds, when it lasted two.

# %% tags=["nbval-ignore-output"]
refusal(pulse_s=30, fixed="pulse_s")

# %% [markdown]
# ## How exact is it?
#
# The test blocks hold up to three lumps, bent wires, lobed delaminations and rims each, at a signal-to-noise ratio of
# 20 to 40 dB. None of these shapes is a body or was in the prior's training, and each block has a lens of its own.
# `locate` is told the thickness and the handbook's diffusivity.

# %% jupyter={"source_hidden": true} tags=["hide-input"]
blocks = on_blocks(run.store, rivals(run), run.profile.blocks)
names = {
    "errors.diffusivity": "diffusivity (%)",
    "errors.start": "start (frames)",
    "errors.pulse": "pulse (frames)",
}
errors = blocks.reindex(columns=list(names)).abs().rename(columns=names) * [100, 1, 1]
table = errors.agg(["median", "max"]).round(1)
run.table(table.rename_axis(columns="error"), "calibration_errors")
answered = blocks.iou[~blocks.refused]
say(f"""Of {len(blocks)} blocks, {blocks.refused.sum()} were refused. The mean IoU is
    {blocks.iou.mean():.2f}, in which a refusal counts as 0, and the lowest of an answer
    is {answered.min():.2f}.""")

# %%
run.finish()

# %% [markdown]
# ## Limits
#
# - A good fit vouches for a source's place, and less for its size. A smaller ball that is heated a little earlier gives
#   nearly the same film. Where the film leaves it open, the fit prefers a round source 3 to 6 pixels thick. The worst
#   blocks above come out too thick. If you know the start and the length of the heating, give them.
# - The calibration takes the sources to be of the same material as the part. Steel rods in epoxy are outlined only
#   roughly ([notebook 13](13_beyond_the_papers.ipynb)).
#
# **Try this.** Set `snr_db = 15`. The ball keeps its place, its outline grows vaguer, and the residual is all noise.
#
# **Next,** [notebook 17](17_your_own_method.ipynb) puts a method of your own into the papers' tables.
