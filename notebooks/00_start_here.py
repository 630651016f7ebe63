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
# Heat a part and film it with an infrared camera. Where something under the surface holds the heat back, such as a
# gap between two plies, the surface stays warm a little longer. This is **active thermography**. It needs no contact
# and covers a large area at once, but the signs are faint, and they blur with depth.

# %% tags=["parameters"]
profile = "laptop"
recompute = False
out = "output"
material = "CFRP"  # of the panel in the picture: CFRP, PLA or PVC

# %% jupyter={"source_hidden": true} tags=["hide-input"]
import pandas as pd

import thermolib
from thermolib import DefectMap, plotting
from thermolib.benchmark import prepared
from thermolib.enhance import PCA, Raw
from thermolib.metrics import pick_with_truth
from thermolib.plotting import say
from thermolib.simulation import SIDE_MM

run = thermolib.start("00_start_here", profile, recompute, out)
cooling, labels, depths_mm = prepared(run.profile.panels(material)[0])
views = {}
for title, method in {
    "the best frame (K)": Raw(),
    "a principal component": PCA(),
    "our detector (log-odds)": DefectMap(),
}.items():
    images = method.fit_transform(cooling)
    views[title] = images[pick_with_truth(images, labels)]
caption = f"""A simulated panel under an uneven lamp. Its {len(depths_mm)} defects are outlined, and lie from
    {depths_mm.min():g} to {depths_mm.max():g} mm deep."""
run.figure(
    plotting.gallery(views, pixel_mm=SIDE_MM / len(labels), truth=labels > 0), "front_page", " ".join(caption.split())
)

# %% jupyter={"source_hidden": true} tags=["hide-input"]
claims = run.shipped_table("claims")


def show_claims(words):
    """`words` maps a piece of a claim in `claims.csv` to that claim in plain words."""
    rows = {plain: claims[claims.claim.str.contains(piece, regex=False)].iloc[0] for piece, plain in words.items()}
    table = pd.DataFrame(rows).T[["reported", "ours", "verdict"]]
    plotting.show_table(table.set_axis(["The paper reports", "We find", "Verdict"], axis=1))


# %% [markdown]
# These notebooks work through two papers that use neural networks to see more in such films. They build each paper's
# method in code, and check what it claims. The papers' own recordings were not available to us, so **we check on
# simulated specimens**, and a claim that fails on ours may still hold on theirs.
#
# Each of our numbers comes with its 90% confidence interval, in brackets. A claim is **reproduced** if its effect is
# clearly there and at least half as large as the paper says, and **smaller** if it is clearly there but less than that.
# It is **not reproduced** if the effect may be absent and is clearly under that half. Anything else is **undecided**.
# [The protocol](../docs/protocol.md) has the details, and the [glossary](../docs/glossary.md) explains the field's
# terms.
#
# ## Paper A: making defects visible
#
# Salah and colleagues train a small network, an [autoencoder](../docs/glossary.md#autoencoder), on each recording. It
# sums up every pixel's cooling in 32 numbers, and each number makes an image. They claim that defects stand out far
# better in those images than in the classical ones, such as principal components ([PCA](../docs/glossary.md#pca)).
#
# We find that lead on carbon fibre under an even lamp, where an older autoencoder has it too. On the plastics PLA and
# PVC it is an eighth of the paper's. Much of it [needs no learning](19_why_it_scores_high.ipynb). The scores are the
# signal-to-noise ratio ([SNR](../docs/glossary.md#snr)) of an image, and the overlap ([IoU](../docs/glossary.md#iou))
# of the defects that a second network outlines in it.

# %% jupyter={"source_hidden": true} tags=["hide-input"]
show_claims(
    {
        "On CFRP its SNR is above PCA": "On carbon fibre (CFRP) its SNR is above PCA's",
        "On PLA its SNR is above PCA": "So it is on the plastic PLA",
        "On PVC its SNR is above PCA": "So it is on the plastic PVC",
        "On CFRP its SNR is above the strongest": "On CFRP it is above that of every other method",
        "IoU is above the older": "Its IoU is above that of older autoencoders",
        "IoU is above every other": "It is above the classical methods' too",
        "1,000 pixels is faster": "Its way of training is faster",
    }
)

# %% [markdown]
# ## Paper B: locating heat sources
#
# Kovács and colleagues ask where, in depth, heat was released inside a part. They first compute a [virtual
# wave](../docs/glossary.md#virtual-wave), the sound that the same sources would have made. They claim that a network
# does better on that wave, which they call the *hybrid* route, than on the temperatures themselves, *end-to-end*.
#
# At full size, a compact network does gain from the wave, over three trainings. On a coarse grid, over ten, the wave
# helps less than the paper reports. The large network's trainings are not all run yet. The numbers below say by how
# many percent the error is lower.

# %% jupyter={"source_hidden": true} tags=["hide-input"]
show_claims(
    {
        "The hybrid's loss is lower": "Hybrid beats end-to-end, on a coarse grid",
        "With half the samples": "It does so even with half the training samples",
        "in the compact network": "It does at full size, in a small network",
        "in the large network": "It does in a large one too",
        "Above 30 dB only": "On quiet records only the hybrid keeps improving",
    }
)
tally = claims.verdict.value_counts().reindex(["reproduced", "smaller", "not reproduced", "undecided"], fill_value=0)
say(f"""Of all {tally.sum()} claims that we test, {tally["reproduced"]} are reproduced, {tally["smaller"]} are smaller,
    {tally["not reproduced"]} are not reproduced and {tally["undecided"]} are undecided. Another
    {(claims.verdict == "not testable").sum()} rest on something unpublished. `figures/claims.csv` lists them all.""")

# %% jupyter={"source_hidden": true} tags=["hide-input"]
yours = run.your_claims()
if len(yours):
    say("**Your runs in this folder found something else.** These rows are not thermolib's:")
    plotting.show_table(
        yours.set_index(["paper", "item"])[["claim", "ours", "verdict"]].rename(columns={"ours": "yours"})
    )
run.finish()

# %% [markdown]
# ## Our own methods
#
# For your own recordings we add one method for each problem. The **detector** lists a part's defects, with their
# sizes and depths. It was trained on simulations alone, so its results on other people's recordings matter most. We
# looked at those while designing it, though, so they are no blind test. The depths are for a known diffusivity.

# %% jupyter={"source_hidden": true} tags=["hide-input"]
plotting.show_table(run.shipped_table("own_detector").set_index(["specimens", "data"]))

# %% [markdown]
# The **spectral inverse** locates heat sources in three dimensions, and `locate` calibrates it from the recording. It
# has met simulations only. Here both methods stand beside the best of the papers', as we trained those. On paper B's
# benchmark it undoes the very model that made the data, and on another solver's its lead is gone. On the rods
# no method is told how long the heating lasted. Steel is beyond the model of `locate`, which refuses two of the three
# recordings at 45°; a refusal counts as 0.

# %% jupyter={"source_hidden": true} tags=["hide-input"]
plotting.show_table(run.shipped_table("own_methods").set_index(["method", "test"]))

# %% [markdown]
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
# | see how our methods compare with the papers' | [13](13_beyond_the_papers.ipynb) |
# | know how fast it all is | [14](14_speed.ipynb) |
# | build our methods | [15 the detector](15_finding_defects.ipynb), [16 the inverse](16_spectral_inverse.ipynb) |
# | see how `locate` calibrates itself | [20](20_calibration.ipynb) |
# | put a method of your own into the papers' tables | [17](17_your_own_method.ipynb) |
#
# Each notebook runs alone. Cheap steps run live, and costly training is loaded from stored results unless you set
# `recompute = True`.
#
# Symbols follow each paper. Depth is $z$, frames are (time, $y$, $x$), and $\alpha$ is the thermal diffusivity,
# except that paper A also uses it for a loss weight and an attention gate. In paper A's notebooks SNR scores a
# *picture*; in paper B's it is the noise level of the *record*.
#
# **Try this.** Set `material = "PVC"`. That plate has drilled holes, which show even in a single frame.
