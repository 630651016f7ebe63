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
# # Start here
#
# Heat a part and film it with an infrared camera, and what lies under its surface shows, faintly. These notebooks
# work through two papers that use neural networks to make it show better, and check what they claim.
#
# - **Paper A** (Salah et al.) trains a *masked CNN-attention autoencoder* on each recording, to turn it into 32
#   images in which defects stand out.
# - **Paper B** (Kovács et al., 2020) locates heat sources in depth, and asks whether a U-Net should see the raw
#   temperature or a *virtual wave* computed from it.
#
# **Every table here rests on simulated specimens.** A claim that differs on ours may still hold on the authors'.

# %% tags=["parameters"]
profile = "laptop"
recompute = False
out = "output"

# %%
import pandas as pd

import thermolib
from thermolib import plotting
from thermolib.benchmark.paper_a import prepared
from thermolib.benchmark.phantom import compare_on_phantoms
from thermolib.companion.claims import SHIPPED_CLAIMS, YOURS, read_claims, with_origin
from thermolib.enhance.classical import Raw
from thermolib.enhance.pca import PCA
from thermolib.inspection.defect_map import DefectMap
from thermolib.metrics import pick_with_truth
from thermolib.simulation.panels import SIDE_MM
from thermolib.simulation.phantom import Phantom

run = thermolib.start("00_start_here", profile, recompute, out)
cooling, labels, _ = prepared(run.profile.panels("CFRP")[0])
views = {}
for title, method in {
    "best raw frame (K)": Raw(),
    "best principal component": PCA(),
    "our defect map": DefectMap(),
}.items():
    images = method.fit_transform(cooling)
    views[title] = images[pick_with_truth(images, labels)]
run.figure(plotting.gallery(views, pixel_mm=SIDE_MM / len(labels)), "front_page")

# %% [markdown]
# That is a simulated carbon-fibre panel with 16 inserts, 0.25 to 2 mm deep, under an uneven lamp. And these are two
# heated steel rods in a simulated epoxy disc, reconstructed from its surface temperature alone. Paper B's networks
# work on one row of pixels at a time, so they are at their best when the rods cross the rows squarely, at 0°. The
# paper finds 45° to be its hybrid network's worst angle.

# %% jupyter={"source_hidden": true} tags=["hide-input"]
TITLES = {
    "e2e_lrg": "end-to-end, as we trained it",
    "hybrid_lrg": "hybrid, as we trained it",
    "spectral": "our spectral inverse",
}
phantoms = [Phantom(turn, run.profile.phantom_pixels) for turn in (0, 45)]
_, pictures = compare_on_phantoms(run.store, {name: run.weights(name) for name in TITLES}, phantoms)
rows = {
    f"rods at {each.turn}°": {title: pictures[name, True, each.turn]["from_above"] for name, title in TITLES.items()}
    for each in phantoms
}
outlines = [each.truth().any(axis=0) for each in phantoms for _ in TITLES]
caption = "The volumes from above, with the true rods outlined. Every method is told how long the heating lasts."
run.figure(plotting.views(rows, outlines, phantoms[0].pixel_mm, "y"), "front_page_rods", caption)

# %% [markdown]
# ## What the papers claim, and what we find
#
# These rows come from `figures/claims.csv`, as it is shipped. If your own runs of the other notebooks have
# given different rows, those follow in a table of their own.

# %%
claims = read_claims(SHIPPED_CLAIMS)
headlines = {
    "Paper A": "SNR is above|over 10 dB|highest IoU|denoises|30×|training raises SNR",
    "Paper B": "Hybrid beats|fewer samples|closer to the rods|400 times",
}
shown = {part: claims[claims.claim.str.contains(words)].set_index("item") for part, words in headlines.items()}
plotting.show_table(pd.concat(shown)[["claim", "reported", "ours", "verdict"]])
plotting.show_table(pd.crosstab(claims.paper, claims.verdict))

# %%
yours = with_origin(read_claims(run.out / "figures/claims.csv"), claims)
yours = yours[yours.origin == YOURS]
if len(yours):
    plotting.say("**Your runs in this folder found something else.** These rows are not thermolib's:")
    plotting.show_table(
        yours.set_index(["paper", "item"])[["claim", "ours", "verdict"]].rename(columns={"ours": "yours"})
    )
run.finish()

# %% [markdown]
# A claim **agrees** or **differs** if the 90% confidence interval of our result, over seeds or sections, is clear of
# it. It is **inconclusive** if not, or if our specimens or our training budget could be the cause.
# Notebook 13 has the scores of our own two methods.
#
# ## Where to read on
#
# | If you want to | Read |
# |---|---|
# | learn what a recording holds, and the classical methods | [01](01_airt_preprocessing.ipynb) |
# | understand the masked autoencoder | [02](02_architectures.ipynb) |
# | check paper A's pictures | [03 contrast and SNR](03_signal_enhancement.ipynb), [04 IoU](04_segmentation.ipynb) |
# | check its other claims | [05 denoising](05_denoising_pcs.ipynb), [06 masking](06_masking_ablation.ipynb) |
# | understand virtual waves | [07](07_virtual_waves.ipynb), [08](08_model_based_reconstruction.ipynb) |
# | check paper B | [09 the networks](09_hybrid_vs_end_to_end.ipynb), [10 the phantom](10_rod_phantom.ipynb) |
# | find defects in your own recording | [11](11_inspect_your_recording.ipynb) |
# | locate heat sources in your own recording | [12](12_reconstruct_your_recording.ipynb) |
# | see how our two methods work, and how well | [13](13_beyond_the_papers.ipynb) |
# | know how fast it all is | [14](14_speed.ipynb) |
# | put a method of your own into the papers' tables | [17](17_your_own_method.ipynb) |
#
# Each notebook runs alone. Cheap steps run live, and costly training is loaded from stored results unless you set
# `recompute = True`.
#
# Symbols follow each paper. Depth is $z$, frames are (time, $y$, $x$), and $\alpha$ is the thermal diffusivity, except
# that paper A also uses it for a loss weight and an attention gate. In paper A's notebooks SNR scores a *picture*; in
# paper B's it is the noise level of the *record*.
