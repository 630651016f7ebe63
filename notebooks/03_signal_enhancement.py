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
# # 03 · Does the autoencoder make defects clearer than PCA?
#
# *Paper A, §4.2, Tables 1–4.*
#
# The paper's headline is that its masked [autoencoder](../docs/glossary.md#autoencoder), the Masked-CAAE, has a
# signal-to-noise ratio ([SNR](../docs/glossary.md#snr)) 14 to 24 dB above that of principal component analysis
# ([PCA](../docs/glossary.md#pca)), and over 10 dB above that of every other method.
#
# **The short answer is that it depends on the material and the lamp.** On carbon fibre
# ([CFRP](../docs/glossary.md#cfrp)) under a nearly even lamp, we get the paper's lead over PCA. Half of it goes as the
# lamp grows uneven, and on the two plastics it is 2 to 3 dB. Once the older autoencoders are counted, we never see it
# 10 dB ahead of the best other method. And by the AUC, a score that stretching the grey values cannot raise, the
# classical TSR does as well.
#
# The Masked-CAAE has the architecture that the paper states. "Masked-CAAE (ours)" is a variant whose architecture we
# searched for, and gets no verdict. Every method gets the same curves, its own searched settings ([notebook
# 21](21_settings_and_training.ipynb)), and the same choice among its images (notebook 01). All specimens are simulated,
# except for the plate in the last section.
#
# **You will learn**
#
# - how to make simulated specimens as hard as a paper's, when its data are not public;
# - how the lamp, the material and the depth decide which method wins;
# - how a lead over many panels becomes a verdict.

# %% tags=["parameters"]
profile = "laptop"
recompute = False
out = "output"
data_dir: str | None = None  # the IRT-PVC download, in place of the simulated plates
sweep_noise_k = 0.025  # the camera's noise in the lamp sweep, in kelvin

# %%
import os
from dataclasses import replace
from itertools import product
from pathlib import Path

import matplotlib.pyplot as plt
import pandas as pd
import seaborn as sns
from scipy import stats

import thermolib
from thermolib import plotting
from thermolib.benchmark import (
    MATCHED,
    SEARCH_SEED,
    at_papers_rate,
    brief,
    by_depth,
    compare,
    images_of,
    per_seed,
    prepared,
    reported,
    score_images,
    training_curves,
    tuned,
    with_seed,
)
from thermolib.enhance import Raw
from thermolib.plotting import mean_and_spread, say
from thermolib.simulation import DESIGNS, Panel
from thermolib.store import Job, experiment

run = thermolib.start("03_signal_enhancement", profile, recompute, out)
MASKED = "Masked-CAAE"
paper = reported("a_enhancement")

# %% [markdown]
# ## Specimens like the paper's
#
# The paper's recordings are not public, so a fair trial needs simulated panels that are as easy or as hard as they
# were. Its tables give one clue that involves no method: the SNR of the raw frames, which is 23 to 27 dB. Our panels
# of notebook 01 have about 0 dB, because the lamp's spot dominates them.
#
# So we vary what the paper does not state. That is how far the lamp falls off over 70 mm and, for the inserts in CFRP
# and PLA, their width and their thickness. PVC's holes are known, and stay as they are.


# %%
def candidates(material):
    lamps, widths, thicknesses = (0.4, 0.2, 0.1, 0.05, 0.02), [None], [1]
    if DESIGNS[material].insert_mm:
        widths, thicknesses = (None, 10, 15), (1, 3)
    panel = Panel(material, SEARCH_SEED, run.profile.pixels)
    return [
        replace(panel, unevenness=lamp, width_mm=width, insert=thickness)
        for lamp, width, thickness in product(lamps, widths, thicknesses)
    ]


# %% [markdown]
# For each material we keep the panel whose raw SNR, depth by depth, is nearest to the paper's. No other method has a
# say in that choice.


# %%
def nearest(material):
    panels = candidates(material)
    groups = {number: [panel] for number, panel in enumerate(panels)}
    scores, _ = compare(run.store, {"Raw": Raw()}, groups)
    rows = paper.query("material == @material & method == 'Raw' & depth_mm != 'All'")
    theirs = rows.astype({"depth_mm": float}).set_index("depth_mm").snr_db
    gaps = scores.pivot_table("snr_db", "group", "depth_mm") - theirs
    return panels[(gaps**2).mean(axis=1).idxmin()]


best = {material: nearest(material) for material in DESIGNS}
if profile == "laptop":
    assert best == {name: Panel(name, SEARCH_SEED, **MATCHED[name]) for name in best}

# %% [markdown]
# These *matched* panels are what the profile holds, as the assertion checks. We now run every method on 24 fresh ones
# of each material, which differ in layout, lamp, pulse length, noise and training [seed](../docs/glossary.md#seed).

# %%
panels = {
    "CFRP": run.profile.matched("CFRP"),
    "PLA": run.profile.matched("PLA"),
    "PVC": run.profile.pvc_panels(data_dir),
}
compared = [
    compare(run.store, tuned(run, f"matched {name}"), {name: panels[name]})
    for name in panels
]
scores = pd.concat(table for table, _ in compared).rename(columns={"group": "material"})
pictures = {case: picture for _, some in compared for case, picture in some.items()}

# %% jupyter={"source_hidden": true} tags=["hide-input"]
overall = paper[paper.depth_mm == "All"].set_index(["material", "method"])
raw = per_seed(scores[scores.method == "Raw"], by="material")
unmatched = (raw.mean() - overall.snr_db.xs("Raw", level="method")).abs() > 3
table = {}
for name in DESIGNS:
    insert_mm = run.profile.matched(name)[0].design.insert_mm
    table[name] = {
        "lamp's fall-off": f"{MATCHED[name]['unevenness']:.0%}",
        "defect width (mm)": MATCHED[name].get("width_mm", "2 to 10"),
        "insert thickness (mm)": f"{sum(insert_mm):g}" if insert_mm else "",
        "raw SNR (dB), ours": mean_and_spread(raw[name]),
        "raw SNR (dB), paper": f"{overall.snr_db[name, 'Raw']:.1f}",
    }
run.table(pd.DataFrame(table), "a_matched_specimens")
say(f"""There are {len(raw)} panels of each
    material{", and PVC's are measured (IRT-PVC)" if data_dir else ""}. The raw SNR is
    within 3 dB of the paper's for {(~unmatched).sum()} of the {len(unmatched)}
    materials.""")

# %% [markdown]
# **The match is in the overall level only.** It takes a lamp that is almost perfectly even, whereas the paper says
# that its heating was uneven on purpose. And the paper's raw SNR hardly falls with depth, which none of our panels
# reproduces. Perhaps it compares each defect with a small sound area nearby, in a frame of its own. We try those
# readings further down.
#
# ## The lamp decides
#
# Before the tables, we change nothing on the matched panels but the lamp. Below 20% of fall-off the methods use the
# settings that were searched on these panels, and from there on those that were searched under our uneven lamp. The
# classical rivals are PCA and thermographic signal reconstruction ([TSR](../docs/glossary.md#tsr)).
#
# Beside the SNR we give the **[AUC](../docs/glossary.md#auc)**, the area under the ROC curve. It is the chance that a
# defect pixel can be told from a sound one by its value alone: 0.5 is blind, and 1 is perfect.

# %%
swept = []
for material, lamp in product(DESIGNS, (0, 0.05, 0.1, 0.2, 0.4)):
    methods = tuned(run, f"matched {material}" if lamp < 0.2 else material)
    first = run.profile.matched(material)[: run.profile.seeds]
    lit = [replace(panel, unevenness=lamp, noise_k=sweep_noise_k) for panel in first]
    four = {name: methods[name] for name in ("Raw", "TSR", "PCA", MASKED)}
    table, _ = compare(run.store, four, {material: lit})
    swept.append(table.assign(lamp=100 * lamp))
swept = pd.concat(swept).rename(columns={"group": "material"})


# %% jupyter={"source_hidden": true} tags=["hide-input"]
def scores_against(table, x, label, errorbar):
    """SNR above and AUC below, with a column for each material."""
    means = table.groupby(["material", "method", x, "seed"], sort=False)
    means = means[["snr_db", "auc"]].mean().reset_index()
    size = (plotting.WIDTH, 5.4)
    figure, grid = plt.subplots(2, 3, sharex="col", sharey="row", figsize=size)
    style = {"x": x, "hue": "method", "palette": plotting.palette(means.method)}
    style |= {"errorbar": errorbar, "marker": "o"}
    for (top, bottom), material in zip(grid.T, DESIGNS, strict=True):
        rows = means[means.material == material]
        sns.lineplot(rows, y="snr_db", ax=top, legend=material == "PVC", **style)
        sns.lineplot(rows, y="auc", ax=bottom, legend=False, **style)
        top.set(title=material, ylabel="SNR (dB)")
        bottom.set(xlabel=label, ylabel="AUC")
    plotting.legend_beside(grid[0, -1])
    return figure


figure = scores_against(swept, "lamp", "lamp's fall-off over 70 mm (%)", "sd")
caption = (
    "SNR and AUC as the lamp grows more uneven. The bands are one standard deviation."
)
run.figure(figure, "a_lamp", caption)

snr = swept.pivot_table("snr_db", ["material", "lamp", "seed"], "method")
leads = {f"over {rival}": snr[MASKED] - snr[rival] for rival in ("PCA", "TSR")}
table = pd.concat(leads).groupby(level=[0, 1, 2]).agg(mean_and_spread).unstack()
table = table.rename(columns="{:g}%".format).rename_axis(columns="fall-off")
run.save_table(table.rename_axis(["Masked-CAAE's lead (dB)", "material"]), "a_lamp")

# %% [markdown]
# **On CFRP the autoencoder needs an even lamp to pull ahead.** When all sound pixels have nearly the same curve, a
# non-linear encoder can send them to nearly the same value, and SNR rewards a flat background without limit. An
# uneven lamp spreads the sound pixels out and takes that away. On PVC its lead is gone at 10% of fall-off, and on PLA
# it is behind TSR under any lamp that is not perfectly even.
#
# TSR hardly notices the lamp, because its logarithm turns the lamp into an offset, and its AUC stays at 1. The
# authors' earlier code fits TSR without the logarithm. PCA's dip on PLA is where its settings change, and shows how
# much a choice made on one [validation](../docs/glossary.md#validation-and-test-sets) panel can cost.
#
# ## Table 1: the pictures

# %% jupyter={"source_hidden": true} tags=["hide-input"]
first = scores[scores.seed == 0].pivot_table(["snr_db", "auc"], ["method", "material"])
names = ["Raw", "TSR", "PCA", "PPT"], ["DAT", "1D-DCAE-AIRT", "C-AET", MASKED]
cases = [(name, material) for half in names for material in panels for name in half]
shown = {
    f"{c[0]}\n{first.snr_db[c]:.0f} dB, AUC {first.auc[c]:.3f}|{c[1]}": pictures[c]
    for c in cases
}
outlines = [prepared(panels[material][0])[1] > 0 for _, material in cases]
figure = plotting.thumbnails(shown, 4, rows=[*panels] * 2, truth=outlines)
caption = (
    "Each method's best image of the first panel of each material, with the true "
    "defects outlined."
)
run.figure(figure, "a_table1_gallery", caption)
run.illustration("A Table 1", "Each method's best image on the three materials")

# %% [markdown]
# Under so even a lamp, even the raw frames show most defects. The autoencoders give flatter backgrounds and sharper
# edges, as the paper says. But they all do, and not only the masked one. They also favour the shallow defects, and
# the deepest all but vanish on this colour scale, though the AUC shows that they still differ from the background.
#
# ## Tables 2–4: the scores
#
# The paper's three tables are one figure here. Where a diamond lies far to the right of its dot, the paper measured
# more than we find.

# %% jupyter={"source_hidden": true} tags=["hide-input"]
digits = {"snr_db": 1, "contrast": 2, "auc": 3}
tables = {
    name: by_depth(rows, paper[paper.material == name], digits)
    for name, rows in scores.groupby("material")
}
for number, (material, table) in enumerate(tables.items(), 2):
    run.save_table(table, f"a_table{number}_{material.lower()}")

figure, row = plt.subplots(1, 3, sharex=True, sharey=True)
for axes, (material, rows) in zip(row, scores.groupby("material"), strict=True):
    snr, theirs = per_seed(rows), overall.snr_db[material]
    style = {"palette": plotting.palette(snr), "errorbar": "sd", "ms": 5}
    sns.pointplot(snr, orient="h", ax=axes, **style)
    axes.plot(theirs, theirs.index, "kD", mfc="white", label="paper (measured)")
    axes.set(title=material, xlabel="SNR (dB)", ylabel="")
    axes.grid(axis="y", color="0.92")
plotting.legend_beside(row[-1])
caption = "Our mean SNR, with one standard deviation over the panels, and the paper's."
run.figure(figure, "a_tables2_4_snr", caption)

# %% jupyter={"source_hidden": true} tags=["hide-input"]
leads = []
for name, rows in scores.groupby("material"):
    snr = per_seed(rows)
    leads.append(f"{mean_and_spread(snr[MASKED] - snr.PCA)} dB on {name}")
over_pca = ", ".join(leads)
say(f"The Masked-CAAE's lead over PCA is {over_pca}.")

# %% [markdown]
# On CFRP that is the paper's lead. But the dense autoencoder DAT, given the same search, does as well there. On PVC the
# Masked-CAAE is the best method, by 3 dB where the paper has 14. On PLA it is a little behind TSR. Our own variant is
# within 2 dB of it everywhere, so the architecture matters little. The autoencoders' scores vary by several decibels
# from one panel and seed to the next, so a single run can rank them in almost any order.
#
# The next figure breaks the scores down by depth, as the paper does. For PVC we read its "depths" of 4.5 to 2.5 mm as
# drilled depths in a 5 mm plate, which leave 0.5 to 2.5 mm of cover. The files `figures/a_table2_cfrp.csv` to
# `a_table4_pvc.csv` have every number beside the paper's, and the contrast too.

# %% jupyter={"source_hidden": true} tags=["hide-input"]
figure = scores_against(scores, "depth_mm", "depth below the surface (mm)", None)
caption = "SNR and AUC against depth, as means over the matched panels."
run.figure(figure, "a_snr_by_depth", caption)

# %% [markdown]
# The autoencoders earn their decibels on the shallow defects, which were already obvious. At the greatest depth, where
# help is needed, the Masked-CAAE leads on CFRP, and is behind the classical methods on the plastics. The AUC is near
# 1 for nearly everything, raw frames included. Panels with the paper's raw SNR are simply easy.
#
# ## At the paper's own learning rate
#
# So far the Masked-CAAE took 1,000 large steps, where the paper takes small ones. In case that matters, the first four
# panels of each material also get 24,000 steps at the paper's rate. [Notebook 21](21_settings_and_training.ipynb) shows
# those trainings.

# %%
cases = {}
for material in DESIGNS:
    model = tuned(run, f"matched {material}")[MASKED]
    first = run.profile.matched(material, run.profile.slow_panels)
    cases[material, MASKED] = at_papers_rate(model, run.profile), first
curves = training_curves(run.store, cases)
slow = curves.groupby(["material", "seed"]).last()

# %% jupyter={"source_hidden": true} tags=["hide-input"]
table = {}
for material, rows in scores.groupby("material"):
    snr = per_seed(rows).loc[slow.snr_db[material].index]
    by_step = curves[curves.material == material].pivot_table("snr_db", "seed", "step")
    table[material] = {
        "PCA": snr.PCA,
        "TSR": snr.TSR,
        f"{MASKED}, as above": snr[MASKED],
        "at the paper's rate, at the end": slow.snr_db[material],
        "at the paper's rate, at the best step": by_step[by_step.mean().idxmax()],
    }
table = pd.DataFrame(table).map(mean_and_spread)
run.table(table.rename_axis("SNR (dB), on the same panels"), "a_papers_rate")

# %% [markdown]
# At the end, the slow way is within a few decibels of the fast one. The last row stops each material's trainings at the
# step that suits these very panels best, which flatters them. Even so it is worth seeing: on PVC a stop after a few
# thousand steps would give a lead over PCA of about 8 dB. That is a third of the paper's, and over half of the lead
# that it reports over its strongest baseline. The paper does not say how long it trained. Our protocol fixed the length
# beforehand, so that row gets no verdict.
#
# ## Other readings of the paper
#
# The paper does not say how it picks the image that it scores, or the sound area. So we try three more readings.
#
# - **Picked blind.** An inspector has no [ground truth](../docs/glossary.md#ground-truth) to pick with. We take the
#   image in which a few pixels lie farthest from all the rest, as defects on a flat background would.
# - **Against a ring.** Each defect is compared with the sound pixels just around it.
# - **An image per defect.** Each defect is scored in the image that suits it best.

# %% jupyter={"source_hidden": true} tags=["hide-input"]
rules = {
    "blind_snr_db": "SNR (dB), picked blind",
    "blind_auc": "AUC, picked blind",
    "local_snr_db": "SNR (dB), against a ring",
    "own_image_snr_db": "SNR (dB), an image per defect",
}
seeds = scores.groupby(["material", "method", "seed"], sort=False)[list(rules)].mean()
by_method, table = seeds.groupby(level=[0, 1], sort=False), pd.DataFrame()
for rule, title in rules.items():
    table[title] = by_method[rule].agg(
        mean_and_spread, digits=2 if "auc" in rule else 1
    )
run.save_table(table, "a_conventions")

readings = {
    "snr_db": ("as above", "o"),
    "blind_snr_db": ("picked blind", "<"),
    "local_snr_db": ("against a ring", "s"),
    "own_image_snr_db": ("an image per defect", ">"),
}
figure, row = plt.subplots(1, 3, sharex=True, sharey=True)
for axes, (material, rows) in zip(row, scores.groupby("material"), strict=True):
    for rule, (label, marker) in readings.items():
        means = per_seed(rows, rule).mean()[::-1]
        axes.plot(means, means.index, marker, label=label, mfc="none")
    axes.set(title=material, xlabel="SNR (dB)")
    axes.grid(axis="y", color="0.92")
plotting.legend_beside(row[-1])
run.figure(figure, "a_conventions", "Each method's mean SNR under four readings.")

# %% [markdown]
# Picking blind costs most methods a few decibels. Under none of these readings is the Masked-CAAE more than about 4 dB
# ahead of the best of the paper's baselines.
#
# ## A measured plate
#
# One measured recording is at hand: a CFRP plate with three inserts, by Tung-Yu Hsiao
# ([PINN-and-thermography-processing](https://github.com/dalenhsiao/PINN-and-thermography-processing), MIT licence).
# It was recovered from a video in which each frame was scaled to its own range, so it has no cooling curve, and TSR
# and [PPT](../docs/glossary.md#ppt) cannot be applied. The outlines of the inserts are model-labelled: an AI model
# drew them from the maker's layout and the principal components. They are good to about three pixels.


# %%
@experiment(probe={"method": brief, "stand_in": True})
def on_measured_plate(method, stand_in):
    if stand_in:  # the probe and the smoke profile must run without the recording
        cooling, labels, _ = prepared(Panel(pixels=40))
    else:
        folder = Path(os.environ["THERMOLIB_SAMPLES"]) / "cfrp"
        recording = thermolib.load(folder / "recording.npy", fps=1, time_axis="first")
        cooling = thermolib.prepare(recording)
        labels = thermolib.load_mask(folder / "mask.png", recording)
    return score_images(images_of(method, cooling), labels) | {"truth": labels > 0}


# %% [markdown]
# The recording is not part of thermolib. These results are recomputed only if `THERMOLIB_SAMPLES` names its folder,
# and are loaded otherwise. The methods use the settings that were searched for CFRP under our uneven lamp.

# %%
methods = tuned(run, "CFRP")
del methods["TSR"], methods["PPT"]
cases, stand_in = list(product(methods, range(run.profile.seeds))), profile == "smoke"
jobs = [
    Job(on_measured_plate, method=with_seed(methods[name], seed), stand_in=stand_in)
    for name, seed in cases
]
at_hand = stand_in or "THERMOLIB_SAMPLES" in os.environ
results = run.store.map(jobs) if at_hand else run.store.load(jobs)

# %% jupyter={"source_hidden": true} tags=["hide-input"]
if None in results:
    say("""No stored result fits these settings, and `THERMOLIB_SAMPLES` is not set, so
        the measured plate is left out.""")
else:
    means = [pd.DataFrame(result["defects"]).mean() for result in results]
    means = pd.DataFrame(means, [name for name, _ in cases])
    by_method, shown = means.groupby(level=0, sort=False), {}
    for name, mean in by_method.mean().iterrows():
        title = f"{name}\n{mean.snr_db:z.1f} dB, AUC {mean.auc:.2f}"
        shown[title] = results[cases.index((name, 0))]["image"]
    figure = plotting.thumbnails(shown, 4, truth=results[0]["truth"])
    caption = (
        "Each method's best image of Tung-Yu Hsiao's plate, with the inserts outlined. "
        "The scores are means over the training seeds."
    )
    run.figure(figure, "a_measured_plate", caption)
    titles = {"snr_db": "SNR (dB)", "auc": "AUC", "contrast": "contrast"}
    columns = {
        title: by_method[key].agg(mean_and_spread, digits=digits[key])
        for key, title in titles.items()
    }
    table = pd.DataFrame(columns).rename_axis("measured; ± over training seeds")
    run.save_table(table, "a_measured_plate")

# %% [markdown]
# This plate is far harder than any of ours, and no method shows it cleanly. The two masked autoencoders and C-AET do
# bring out the inserts better than PCA, by about 3 dB. That is one plate, so it is a hint in the paper's favour and no
# verdict. The raw frame owes its AUC to the lamp, which happens to be brighter or darker than average at the inserts.
#
# ## Verdict
#
# The verdicts are taken on the matched panels, by [the protocol's rule](../docs/protocol.md). A lead is *reproduced* if
# it is clearly above zero and at least half of the paper's, and *not reproduced* if it could be zero and is clearly
# under that half. The contrast depends on a convention that we had to guess: for raw frames ours is two to three times
# the paper's. Each claim is judged at both learning rates, and the verdict that is better for the paper stands.
# That leaves the contrast on CFRP undecided: the 24 fast trainings do not reproduce it, but four slow ones cannot tell.

# %% jupyter={"source_hidden": true} tags=["hide-input"]
BASELINES = ["Raw", "TSR", "PCA", "DAT", "1D-DCAE-AIRT", "C-AET"]  # the paper's own
WORST_FIRST = ["not reproduced", "undecided", "smaller", "reproduced"]


def better_for_the_paper(gains, promised):
    """The name of one of the `gains`, and of the first if their verdicts are equal."""
    verdicts = {name: run.verdict(gains[name], promised) for name in gains}
    return max(gains, key=lambda name: WORST_FIRST.index(verdicts[name]))


for number, material in enumerate(panels, 2):
    item, theirs = f"A Table {number}", overall.loc[material]
    measured = material == "PVC" and bool(data_dir)
    scope = "IRT-PVC" if measured else "matched panels"
    for claim, column, rivals in (
        ("its SNR is above PCA's", "snr_db", ["PCA"]),
        ("its SNR is above the strongest baseline's", "snr_db", BASELINES),
        ("its contrast is above the strongest baseline's", "contrast", BASELINES),
    ):
        ours = per_seed(scores[scores.material == material], column)
        rival = ours[rivals].mean().idxmax()
        promised = theirs[column][MASKED] - theirs[column][rivals].max()
        gains = {"a searched": ours[MASKED] - ours[rival]}
        if not measured:
            gains["the paper's"] = slow[column][material] - ours[rival]
        rate = better_for_the_paper(gains, promised)
        limits = f"{scope}; the stated architecture, at {rate} learning rate"
        limits += f"; against {rival}" * (len(rivals) > 1)
        claim, unit = f"On {material} {claim}", "dB" if column == "snr_db" else ""
        options = {"digits": digits[column], "measured": measured}
        run.claim(item, claim, gains[rate], unit, limits, promised, **options)
run.finish()

# %% [markdown]
# ## Departures
#
# - The specimens are simulated, so a lead that needs some feature of real recordings would be missed. `data_dir`
#   reruns PVC on the real ones.
# - The paper has two panels with 16 inserts and one with 6. Ours have 16 in CFRP, 9 in PLA and 15 holes in PVC.
# - With such wide inserts, much of the matched CFRP panel's sound area lies along its border.
# - Only four panels of each material are trained at the paper's learning rate, and those are always simulated.
# - PPT, which the paper promises and does not report, is included. It does not count as one of the paper's baselines.
#
# ## Recap
#
# - Our panels match the paper's raw SNR only under a nearly even lamp, and then every method shows their defects.
# - On CFRP the Masked-CAAE has the paper's lead over PCA, but so has a plain dense autoencoder. On the plastics its
#   lead is 2 to 3 dB.
# - An uneven lamp takes much of the lead away. TSR hardly notices the lamp, and by the AUC it is not behind.
#
# ## Exercises
#
# **Try this.** Set `sweep_noise_k = 0.2`, for a camera eight times noisier. It takes about five minutes. Look at the
# CFRP panel of the lamp sweep: does the autoencoder's lead under an even lamp survive?
#
# **Exercise 1.** Work out one verdict's interval yourself. `per_seed` gives a row for each panel and a column for each
# method. On CFRP, take the Masked-CAAE's lead over PCA on each panel, and compute the 90% interval of its mean from
# Student's $t$ distribution.

# %% jupyter={"outputs_hidden": true, "source_hidden": true} tags=["solution", "hide-cell"]
# Solution 1
snr = per_seed(scores[scores.material == "CFRP"])
lead = snr[MASKED] - snr.PCA
half_width = stats.t.ppf(0.95, len(lead) - 1) * lead.sem()
low, high = lead.mean() - half_width, lead.mean() + half_width
print(f"{lead.mean():.1f} dB ({low:.1f} to {high:.1f}), as in the first verdict")

# %% [markdown]
# **Exercise 2.** Suppose that you had only one panel, and trained once. For each material, count on how many panels
# each method has the highest SNR. Could one run have crowned another winner?

# %% jupyter={"outputs_hidden": true, "source_hidden": true} tags=["solution", "hide-cell"]
# Solution 2
for material, rows in scores.groupby("material"):
    wins = per_seed(rows).idxmax(axis=1).value_counts().sort_index()
    print(f"{material}:", ", ".join(f"{name} {count}" for name, count in wins.items()))

# %% [markdown]
# **Next,** [notebook 21](21_settings_and_training.ipynb) shows how the settings were chosen, and [notebook
# 04](04_segmentation.ipynb) asks whether the images help a network to outline the defects. [Notebook
# 19](19_why_it_scores_high.ipynb) explains where the lead on CFRP comes from.
