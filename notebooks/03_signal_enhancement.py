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
# The paper's headline is a lead of 14 to 24 dB over PCA and of 11 to 14 dB over the best older autoencoder. We give
# every method the same curves, its own searched settings (notebook 02), and the same choice among its images
# (notebook 01).

# %% tags=["parameters"]
profile = "laptop"
recompute = False
out = "output"
data_dir: str | None = None  # the IRT-PVC download, to use in place of the simulated PVC plates

# %%
import matplotlib.pyplot as plt
import pandas as pd
import seaborn as sns

import thermolib
from thermolib import plotting
from thermolib.benchmark.paper_a import compare
from thermolib.benchmark.tables import by_depth, per_seed, reported
from thermolib.companion.claims import verdict
from thermolib.plotting import COLOURS, mean_and_spread, say
from thermolib.simulation.panels import DESIGNS

run = thermolib.start("03_signal_enhancement", profile, recompute, out)
OURS = "Masked-CAAE"
methods = run.profile.methods | {"Masked-CAAE (literal)": run.profile.literal}
specimens = {f"CFRP {pulse} s": run.profile.panels("CFRP", pulse_s=pulse) for pulse in DESIGNS["CFRP"].pulses_s}
specimens |= {"PLA": run.profile.panels("PLA"), "PVC": run.profile.pvc_panels(data_dir)}

scores, pictures = compare(run.store, methods, specimens)
scores["material"] = scores.group.str.split().str[0]
paper = reported("a_enhancement")
say(f"""Each method was fitted to {run.profile.seeds} panels of each kind, which differ in layout, lamp, noise and
    training seed. CFRP and PLA are simulated, and PVC is {"measured (IRT-PVC)" if data_dir else "simulated too"}.""")

# %% [markdown]
# ## Table 1: the pictures

# %%
groups = ["CFRP 4 s", "PLA", "PVC"]
shown = {
    f"{name}|{group}": pictures[name, group, 0]
    for names in (list(methods)[:4], list(methods)[4:8])
    for group in groups
    for name in names
}
run.figure(plotting.thumbnails(shown, 4, rows=groups * 2), "a_table1_gallery")
run.illustration("A Table 1", "Each method's best image on the three materials")

# %% [markdown]
# Raw frames are ruled by the lamp. TSR, PCA, PPT and the masked autoencoder all remove it. The network's background
# is the flattest, but it favours the shallow defects. The older autoencoders keep part of the lamp.
#
# ## Tables 2–4: by depth
#
# Each cell has our mean and standard deviation over the seeds, and **the paper's measured value in brackets**. The
# levels are not comparable, because the specimens and the conventions differ; the gaps between methods are.


# %%
def table_for(material, number):
    ours, theirs = scores[scores.material == material], paper[paper.material == material]
    run.table(by_depth(ours, theirs, {"snr_db": 1, "contrast": 2}), f"a_table{number}_{material.lower()}")
    snr, overall = per_seed(ours), theirs[theirs.depth_mm == "All"].set_index("method").snr_db
    measured = material == "PVC" and bool(data_dir)
    for rivals, label in ((["PCA"], "PCA"), (["DAT", "1D-DCAE-AIRT", "C-AET"], "the best older autoencoder")):
        lead, promised = snr[OURS] - snr[snr[rivals].mean().idxmax()], overall[OURS] - overall[rivals].max()
        claim = f"On {material} its SNR is over 10 dB above that of {label}"
        run.claim(
            f"A Table {number}", claim, f"{promised:.1f} dB", f"{mean_and_spread(lead)} dB", verdict(lead, 10), measured
        )
    contrast = per_seed(ours, "contrast")
    rival = contrast.drop(columns=OURS).mean().idxmax()
    found = f"{contrast[OURS].mean():.2f}, against {contrast[rival].mean():.2f} for {rival}"
    stated = theirs.query("method == @OURS and depth_mm == 'All'").contrast.item()
    outcome = verdict(contrast[OURS] - contrast[rival])
    run.claim(
        f"A Table {number}", f"On {material} it has the highest contrast", f"{stated:.2f}", found, outcome, measured
    )


# %% [markdown]
# **Table 2, CFRP**, over pulses of 2, 4 and 8 s.

# %%
table_for("CFRP", 2)
by_pulse = scores[scores.material == "CFRP"].groupby(["group", "method", "seed"], sort=False).snr_db.mean()
by_pulse = by_pulse.groupby(["group", "method"], sort=False).agg(mean_and_spread).unstack("group", sort=False)
run.table(by_pulse.rename_axis(columns="SNR (dB) by pulse"), "a_table2_by_pulse")

# %% [markdown]
# **Table 3, PLA.** The paper's caption says CFRP, and for five methods its overall SNR repeats Table 2's.

# %%
table_for("PLA", 3)

# %% [markdown]
# **Table 4, PVC.** The columns are the cover left above the hole. The paper's "depths" of 4.5 to 2.5 mm are, we
# infer, drilled depths in a 5 mm plate, so they match our 0.5 to 2.5 mm in that order.

# %%
table_for("PVC", 4)

# %%
figure, row = plt.subplots(1, 3, sharey=True, figsize=(plotting.WIDTH, 3.8))
means = scores.groupby(["material", "method", "depth_mm", "seed"], sort=False).snr_db.mean().reset_index()
for axes, (material, rows) in zip(row, means.groupby("material"), strict=True):
    style = {"palette": COLOURS, "errorbar": "sd", "err_style": "bars", "marker": "o", "legend": material == "PVC"}
    sns.lineplot(rows, x="depth_mm", y="snr_db", hue="method", ax=axes, **style)
    axes.set(title=material, xlabel="depth below the surface (mm)", ylabel="SNR (dB)")
sns.move_legend(row[-1], "center left", bbox_to_anchor=(1, 0.5), title=None)
run.figure(figure, "a_snr_by_depth")

overall = scores.pivot_table("snr_db", "material", "method")
over_pca, over_tsr = (overall[OURS] - overall[rival] for rival in ("PCA", "TSR"))
say(f"""Over the three materials the masked autoencoder stands between {over_pca.min():+.1f} and {over_pca.max():+.1f}
    dB from PCA, and between {over_tsr.min():+.1f} and {over_tsr.max():+.1f} dB from TSR, a polynomial fit that takes
    milliseconds.""")

# %% [markdown]
# ## Without the mask, and under other conventions
#
# An inspector has no mask to pick the best of 32 images with. The second column picks the most spotted one instead.
# The last two try other readings of the paper: a sound region that is a ring round each defect, and a separate best
# image for each defect.

# %%
rules = {
    "snr_db": "picked with the mask",
    "blind_snr_db": "picked without it",
    "local_snr_db": "ring as sound region",
    "own_image_snr_db": "an image per defect",
}
by_rule = scores.groupby(["material", "method", "seed"], sort=False)[[*rules, "blind_contrast"]].mean()
seeds = by_rule.groupby(["material", "method"], sort=False)
table = seeds[list(rules)].agg(mean_and_spread).rename(columns=lambda rule: f"SNR (dB), {rules[rule]}")
table["contrast, picked without it"] = seeds.blind_contrast.agg(mean_and_spread, digits=2)
run.table(table, "a_conventions")

leads = seeds.mean().xs(OURS, level="method") - seeds.mean().xs("PCA", level="method")
say(
    "Under none of the four rules does the lead over PCA exceed "
    f"{leads[list(rules)].max(axis=None):.1f} dB on any material."
)

# %% [markdown]
# ## When does it win?
#
# Perhaps the paper's recordings are harder, or easier, than ours. We change one thing at a time on the CFRP panels.

# %%
changes = {
    "as above": {},
    "noise 5 mK": {"noise_k": 0.005},
    "noise 200 mK": {"noise_k": 0.2},
    "even lamp": {"unevenness": 0.0},
    "very uneven lamp": {"unevenness": 0.8},
    "record 9 s": {"duration": 0.3},
    "record 90 s": {"duration": 3},
}
variants = {name: run.profile.panels("CFRP", **change) for name, change in changes.items()}
varied, _ = compare(run.store, {name: methods[name] for name in ("TSR", "PCA", OURS)}, variants)
varied = varied.groupby(["group", "method", "seed"], sort=False).snr_db.mean().reset_index()

figure, axes = plt.subplots()
sns.pointplot(varied, x="group", y="snr_db", hue="method", palette=COLOURS, errorbar="sd", dodge=0.35, ls="", ax=axes)
axes.set(xlabel="", ylabel="SNR (dB)")
sns.move_legend(axes, "center left", bbox_to_anchor=(1, 0.5), title=None)
run.figure(figure, "a_conditions")

snr = varied.pivot_table("snr_db", ["group", "seed"], "method", sort=False)
leads = pd.DataFrame({f"lead over {rival} (dB)": snr[OURS] - snr[rival] for rival in ("PCA", "TSR")})
run.table(leads.groupby("group", sort=False).agg(mean_and_spread).rename_axis("condition"), "a_conditions")
best, even = leads.groupby("group").mean(), leads.loc["even lamp"].iloc[:, 0]
ours = f"{mean_and_spread(even)} dB"
run.claim("A Table 2", "The same lead over PCA on CFRP, given an even lamp", "14.9 dB", ours, verdict(even, 10))
say(f"""Its largest lead over PCA is {best.iloc[:, 0].max():.1f} dB ({best.iloc[:, 0].idxmax()}), and over TSR
    {best.iloc[:, 1].max():.1f} dB ({best.iloc[:, 1].idxmax()}).""")

# %% [markdown]
# **Under an even lamp the network wins by about the paper's margin.** The likely reason is in Eq. 15. When all sound
# pixels have nearly the same curve, a non-linear encoder can send them to nearly the same value, and SNR rewards a
# flat background without limit. An uneven lamp spreads the sound pixels out and takes that away. The paper says that
# its heating was uneven on purpose, but not how uneven. Our default lamp falls off by 40% over 70 mm, and we fixed
# that before comparing any methods.
#
# In every other condition the network does not beat TSR. The paper's TSR looks weak beside ours, and its authors'
# earlier code fits it in linear time, without the logarithm that turns the lamp into a mere offset.
#
# ## Verdict

# %%
run.finish()

# %% [markdown]
# ## Departures
#
# - The specimens are simulated, so a lead that needs some feature of real recordings would be missed. `data_dir`
#   reruns PVC on the real ones.
# - Each fit takes seconds. The paper trains for 37 s on a GPU, and its baselines for longer.
# - PPT, which the paper promises and does not report, is included.
#
# **Try this.** Add `"nearly even lamp": {"unevenness": 0.1}` to `changes`, to see how soon the lead goes. Only the
# new fits are computed.
