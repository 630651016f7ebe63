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
# # 00 · Start here: thermography in ten minutes
#
# How can a camera see *under* a surface? Heat the part, and film it in the infrared. Where something below holds the
# heat back, such as a gap between two plies, the surface stays warm a little longer. This is **active thermography**.
# It needs no contact and covers a large area at once, so it is used on aircraft, wind turbines and paintings.
#
# This page shows why it works, why it is hard, and what each of our two papers does about that.
# It assumes some Python, and no thermography.

# %% tags=["parameters"]
profile = "laptop"
recompute = False
out = "output"
depth_mm = 1.0  # of the air gap that we look for
material = "PVC"  # of the panel in paper A's film: CFRP, PLA or PVC

# %% jupyter={"source_hidden": true} tags=["hide-input"]
import matplotlib.pyplot as plt
import numpy as np
from IPython.display import Markdown, display
from scipy import ndimage

import thermolib
from thermolib import plotting
from thermolib.benchmark import PHYSICS, compare, tuned
from thermolib.plotting import say
from thermolib.reconstruct import apply_method
from thermolib.simulation import Sections, add_noise

run = thermolib.start("00_start_here", profile, recompute, out)
caption = "The test, seen from the side: two lamps heat a panel, and a camera films it."
plotting.show(plotting.lamp_test(), alt=caption)
say(f"*{caption}*")

# %% [markdown]
# ## Heat spreads, and a gap holds it back
#
# Heat flows from warm to cold, in proportion to the difference. That is the heat equation,
#
# $$\frac{\partial T}{\partial t} = \alpha\, \nabla^2 T,$$
#
# in which $T$ is the temperature and $\alpha$ the material's [diffusivity](../docs/glossary.md#diffusivity). It takes a
# few lines to solve. We cut through a plastic plate, 5 mm thick, and divide the cut into small cells. A flash warms the
# top row. At each step, every cell passes a fifth of the difference to each cooler neighbour, except across an air gap
# 6 mm wide.

# %%
alpha, dx = 0.12, 0.125  # mm²/s for PVC, and a cell's side in mm
dt = 0.2 * dx**2 / alpha  # s


def after_flash(depth_mm, seconds=60):
    """The plate at the end (z, x), and the film of its surface (time, x)."""
    T = np.zeros((40, 192))  # (z, x): the rise in kelvin, 5 mm deep and 24 mm wide
    T[0] = 4 / dx  # enough heat to warm the top millimetre by 4 K
    film = []
    for _ in range(round(seconds / dt)):
        down, right = -0.2 * np.diff(T, axis=0), -0.2 * np.diff(T, axis=1)
        down[round(depth_mm / dx) - 1, 72:120] = 0  # no heat crosses the gap
        T[:-1] -= down
        T[1:] += down
        T[:, :-1] -= right
        T[:, 1:] += right
        film.append(T[0].copy())
    return T, np.array(film)


# %% jupyter={"source_hidden": true} tags=["hide-input"]
def cut_at(seconds):
    T, _ = after_flash(depth_mm, seconds)
    figure, (seen, cut) = plt.subplots(2, figsize=(7.5, 3.8), sharex=True)
    seen.plot((np.arange(192) + 0.5) * dx, T[0], color="#d1281e")
    seen.set(title="what the camera sees: the surface", ylabel="rise (K)", ylim=(0, 12))
    picture = cut.imshow(T, vmin=0, vmax=5, extent=(0, 24, 5, 0))
    cut.plot([9, 15], [depth_mm, depth_mm], color="cyan")
    cut.set(title="what it cannot see: the inside, with the gap in blue")
    cut.set(xlabel="x (mm)", ylabel="depth (mm)")
    figure.colorbar(picture, label="rise (K)", extend="max", aspect=8)
    return figure


seconds = {"time after the flash (s)": [0.5, 1, 2, 4, 8, 15, 30, 60, 120, 240]}
caption = "A cut through the plate. Drag the time, and watch the gap appear and fade."
plotting.slider(cut_at, seconds, [8], caption, few=profile == "smoke")

# %% [markdown]
# At first the surface knows nothing of the gap, since the heat has not got there. Then heat piles up above it, and a
# warm spot appears. In the end the heat leaks round the gap's edges, and the spot fades. The camera sees only the upper
# curve, and all that we learn of the inside must come from it.
#
# Material with no flaw is called **sound**. Until the heat reaches the back of the plate, a sound surface cools as
# $1/\sqrt{\pi \alpha t}$. That lets us check our solver, far from the gap.

# %%
_, surface = after_flash(depth_mm)
t = dt * np.arange(1, len(surface) + 1)
early = (t > 1) & (t < 20)
assert np.allclose(surface[early, 0], 4 / np.sqrt(np.pi * alpha * t[early]), rtol=0.02)

# %% [markdown]
# ## Depth is written in time
#
# Heat does not travel at a fixed speed. It needs a time of about $L^2/\alpha$ to spread over a distance $L$, so twice
# as deep means four times as late. We move the gap down, and follow its **contrast**: how much warmer the surface is
# above it than over sound material.

# %%
contrast = {}
for depth in (0.5, 1, 2, 3):
    _, film = after_flash(depth)
    contrast[depth] = film[:, 96] - film[:, 0]  # over the gap, less at the edge

# %% jupyter={"source_hidden": true} tags=["hide-input"]
figure, axes = plt.subplots(figsize=(7.5, 3))
for depth, colour in zip(contrast, plt.cm.viridis([0, 0.3, 0.6, 0.85]), strict=True):
    axes.loglog(t, contrast[depth], color=colour, label=f"{depth:g} mm deep")
axes.axhspan(0, 0.025, color="0.88", label="a good camera's noise")
axes.set(xlabel="time after the flash (s)", ylabel="contrast (K)")
axes.set(xlim=(0.1, 60), ylim=(0.01, 10))
axes.xaxis.set_major_formatter("{x:g}")
axes.yaxis.set_major_formatter("{x:g}")
plotting.legend_beside(axes)
run.figure(figure, "primer_contrast", "The same gap at four depths.")

shown_s = {depth: t[np.argmax(curve > 0.025)] for depth, curve in contrast.items()}
say(f"""At 0.5 mm the gap rises out of the noise after {shown_s[0.5]:.1f} s, and reaches
    {contrast[0.5].max():.1f} K. At 3 mm it takes {shown_s[3]:.0f} s, and reaches only
    {contrast[3].max():.1f} K.""")

# %% [markdown]
# So *when* a spot appears tells how deep the flaw is. But a deep flaw is faint, and blurred too, because heat spreads
# sideways as far as it spreads down. As a rule of thumb, a flaw must be about twice as wide as it is deep to be found.
#
# ## Paper A: making defects visible
#
# A real test is less tidy. The lamp is brighter in some places than in others, the surface has a texture, and the
# camera adds noise. Each flaw is clearest at its own moment, so no single frame out of hundreds shows them all.
#
# The remedy is to treat each pixel's cooling as a curve, and to sum up its *shape* in a few numbers. Each number, taken
# over all pixels, makes an image. The classical ways to do so are principal components ([PCA](../docs/glossary.md#pca))
# and a fitted polynomial ([TSR](../docs/glossary.md#tsr)). Salah and colleagues, in paper A, let a small neural network
# find the numbers: a masked [autoencoder](../docs/glossary.md#autoencoder), which is trained on the recording itself.

# %% jupyter={"source_hidden": true} tags=["hide-input"]
panels = run.profile.panels(material)
method = {"Masked-CAAE": tuned(run, material)["Masked-CAAE"]}
_, best = compare(run.store, method, {material: panels})
recording = panels[0].specimen().recording
cooling = thermolib.prepare(recording)

figure, (left, right) = plt.subplots(1, 2, figsize=(5, 3.1))
figure.suptitle("Paper A: make hidden flaws visible", size=14, weight="bold")
frame = left.imshow(cooling.rise[0])
right.imshow(best["Masked-CAAE", material])
right.set_xlabel("its autoencoder's best image", size=11.5)
for axes in (left, right):
    axes.set(xticks=[], yticks=[], frame_on=False)


def show_cooling(sample):
    rise, seconds = cooling.rise[sample], cooling.times[sample]
    frame.set(data=rise, clim=np.percentile(rise, [0.5, 99.5]))
    left.set_xlabel(f"the film, after {seconds:.1f} s", size=11.5)


caption = (
    f"A simulated {material} panel, 100 mm wide, cools after it was heated. Each frame "
    "is scaled to its own range, with yellow the warmest. On the right is the best of "
    "the autoencoder's 32 images, which we picked knowing where the flaws are."
)
moments = np.geomspace(cooling.times[1], cooling.times[-2], 26)
samples = np.unique(cooling.times.searchsorted(moments))
run.film(figure, show_cooling, samples, "front_page_a", caption)

# %% [markdown]
# The paper claims that defects stand out far better in its images than in the classical ones. It measures that by the
# signal-to-noise ratio ([SNR](../docs/glossary.md#snr)): how far a defect differs from sound material, over how much
# the sound material varies.
#
# ## Paper B: locating heat sources
#
# Now let the heat be released *inside* the part, say in steel rods that a coil heats by induction. Where are the
# sources, and how deep? To answer, we must run the heat equation backwards. That problem is
# [ill-posed](../docs/glossary.md#ill-posed): spreading wipes out detail, so very different sources leave nearly the
# same film, and a little noise decides between them.
#
# Ultrasound has it easier, since a wave keeps its shape as it travels. So Kovács and colleagues, in paper B, first
# compute from the film a [virtual wave](../docs/glossary.md#virtual-wave), the sound that the same sources would have
# made. A neural network then turns that wave into a picture of the sources. They call this route
# [hybrid](../docs/glossary.md#hybrid).

# %% jupyter={"source_hidden": true} tags=["hide-input"]
sources = Sections().masks("test", 1, first=3)
record = add_noise(Sections().film(sources), snr_db=30, seed=0)
found = apply_method("hybrid_lrg", record, PHYSICS, run.weights("hybrid_lrg"))[0]
truth = sources[0].numpy()

figure, rows = plt.subplots(3, figsize=(5, 3.1), height_ratios=[1, 8, 8])
figure.suptitle("Paper B: locate buried heat", size=14, weight="bold")
warmest = float(record.max())
seen = rows[0].imshow(record[0, :1], vmin=0, vmax=warmest, extent=(0, 256, 8, 0))
inside = rows[1].imshow(truth)
rows[2].imshow(found, vmin=0, vmax=1)
plotting.outline(rows[2], truth > 0)
titles = (
    "the film shows only the surface",
    "below it, heat spreads",
    "what its network finds",
)
for axes, title in zip(rows, titles, strict=True):
    axes.set_title(title, size=11.5, pad=3)
    axes.axis("off")


def show_spreading(number):
    seen.set_data(record[0, number : number + 1])
    heat = ndimage.gaussian_filter(truth, np.sqrt(2 * PHYSICS.fourier * number))
    inside.set_data(np.sqrt(heat / heat.max()))  # the root shows the faint edges


caption = (
    "A simulated cut through a part, in which heat spreads from square sources. The "
    "strip at the top is on a far more sensitive scale than the inside. The network is "
    "given only that strip's film, as its virtual wave. The true sources are outlined."
)
numbers = np.round(np.linspace(0, 255**0.5, len(samples)) ** 2).astype(int)
run.film(figure, show_spreading, numbers, "front_page_b", caption)

# %% [markdown]
# The paper claims that this beats giving the network the temperatures themselves, which it calls
# [end-to-end](../docs/glossary.md#end-to-end).
#
# ## Recap
#
# - A flaw holds heat back, so the surface above it stays warm for longer.
# - Heat needs about $L^2/\alpha$ to reach the depth $L$. Deep things show late, faint and blurred.
# - Paper A asks *where* in the picture the flaws are, and sums up each pixel's cooling with an autoencoder.
# - Paper B asks *how deep* heat sources lie, and turns heat into a wave before a network sees it.
#
# **Try this.** Set `depth_mm = 2.5`, and drag the time again. When does the warm spot appear now, and can you still
# tell how wide the gap is?
#
# ## What we find
#
# The other notebooks build each paper's method in code, and test its claims. The papers' recordings were not available
# to us, so **we test on simulated specimens**, and a claim that fails on ours may still hold on theirs. Here are the
# main ones, with our 90% confidence intervals in brackets. "Smaller" means clearly there, but under half of the paper's
# effect. [The page of claims](../docs/claims.md) has them all, and defines the other words.

# %% jupyter={"source_hidden": true} tags=["hide-input"]
claims = run.shipped_claims()
in_plain_words = {
    "On CFRP its SNR is above PCA": "A: on carbon fibre, its SNR is above PCA's",
    "On PVC its SNR is above PCA": "A: so it is on the plastic PVC",
    "On CFRP its SNR is above the strongest": "A: on carbon fibre, it beats all rivals",
    "in the compact network": "B: a small hybrid's error is below end-to-end's",
    "in the large network": "B: so is a large one's",
    "With half the samples": "B: it leads with half the samples (on a coarse grid)",
}
lines = ["| The claim | The paper reports | We find | Verdict |", "|---|---|---|---|"]
for piece, words in in_plain_words.items():
    row = claims[claims.claim.str.contains(piece)].iloc[0]
    lines.append(f"| {words} | {row.reported} | {row.ours} | {row.verdict} |")
display(Markdown("\n".join(lines)))

verdicts = ["reproduced", "smaller", "not reproduced", "undecided"]
tally = claims.verdict.value_counts().reindex(verdicts, fill_value=0)
counts = ", ".join(f"{count} {verdict}" for verdict, count in tally.items())
say(f"In all we test {tally.sum()} claims: {counts}.")

yours = run.your_claims().set_index(["paper", "item"]).rename(columns={"ours": "yours"})
if len(yours):
    say("""**Your runs in this folder found something else.** These rows are not
        thermolib's:""")
    plotting.show_table(yours[["claim", "yours", "verdict"]])
run.finish()

# %% [markdown]
# For your own recordings we add one method for each problem. `thermolib.inspect` lists a part's defects with their
# sizes and depths, and `thermolib.locate` finds heat sources in three dimensions.
#
# ## Where to read on
#
# | If you want to | Read |
# |---|---|
# | learn what a recording holds, and the classical methods | [01](01_airt_preprocessing.ipynb) |
# | understand the masked autoencoder | [02](02_architectures.ipynb) |
# | check paper A's pictures | [03 contrast and SNR](03_signal_enhancement.ipynb), [04 IoU](04_segmentation.ipynb) |
# | check its other claims | [05 denoising](05_denoising_pcs.ipynb), [06 masking](06_masking_ablation.ipynb) |
# | know why its SNR is high, and whether it finds more | [19](19_why_it_scores_high.ipynb) |
# | see how each method's settings were chosen | [21](21_settings_and_training.ipynb) |
# | understand virtual waves | [07](07_virtual_waves.ipynb), [08](08_model_based_reconstruction.ipynb) |
# | check paper B | [09 the networks](09_hybrid_vs_end_to_end.ipynb), [10 the phantom](10_rod_phantom.ipynb) |
# | know when the virtual wave is worth computing | [18](18_what_the_wave_buys.ipynb) |
# | find defects in your own recording | [11](11_inspect_your_recording.ipynb) |
# | locate heat sources in your own recording | [12](12_reconstruct_your_recording.ipynb) |
# | simulate a part of your own, and plan its test | [22](22_build_and_plan.ipynb) |
# | see how our methods compare with the papers' | [13](13_beyond_the_papers.ipynb) |
# | know how fast it all is | [14](14_speed.ipynb) |
# | build our methods | [15 the detector](15_finding_defects.ipynb), [16 the inverse](16_spectral_inverse.ipynb) |
# | know how far the detector can be trusted | [23](23_testing_the_detector.ipynb) |
# | see how `locate` calibrates itself | [20](20_calibration.ipynb) |
# | put a method of your own into the papers' tables | [17](17_your_own_method.ipynb) |
#
# Each notebook runs alone. Cheap steps run live, and costly training is loaded from stored results unless you set
# `recompute = True`.
#
# Symbols follow each paper. Depth is $z$, frames are (time, $y$, $x$), and $\alpha$ is the thermal diffusivity,
# except that paper A also uses it for a loss weight and an attention gate. In paper A's notebooks SNR scores a
# *picture*; in paper B's it is the noise level of the *record*.
