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
# # 02 · How does the masked autoencoder work?
#
# *Paper A, §2.2–3.2, Fig. 2, Eqs. 2–13.*
#
# PCA summarises a cooling curve with straight-line projections. An autoencoder may bend them: an encoder
# $\mathbf z = f_\theta(S)$ squeezes the curve into 32 numbers, and a decoder $g_\phi(\mathbf z)$ must rebuild it.
# Each of the 32 numbers, taken over all pixels, is a *latent image*. One network is trained for each recording, with no
# labels. We train one here, look inside it, and then search for its best settings.

# %% tags=["parameters"]
profile = "laptop"
recompute = False
out = "output"
mask_ratio: float | None = None  # for the live training; None keeps the searched value

# %%
from dataclasses import replace
from typing import NamedTuple

import matplotlib.pyplot as plt
import numpy as np
import optuna
import pandas as pd
import seaborn as sns
import torch

import thermolib
from thermolib import metrics, plotting
from thermolib.benchmark.paper_a import assess, compare, prepared
from thermolib.enhance.autoencoders import CAET, DAT, DCAE, Autoencoder, MaskedCAAE, corrupt
from thermolib.enhance.classical import PPT, TSR
from thermolib.enhance.pca import PCA
from thermolib.metrics import upright
from thermolib.nn.training import count_weights, device, seeded
from thermolib.plotting import COLOURS, drawings, say
from thermolib.simulation.panels import SIDE_MM
from thermolib.store import Job

run = thermolib.start("02_architectures", profile, recompute, out)
methods = run.profile.methods
encoder = ["curve S\n128 samples", "mask + noise\nEq. 13", "*CNN head\nEq. 4", "*feature attention\nEqs. 5–6"]
rows = {
    "Encoder (orange parts are learned)": [*encoder, "*self-attention\nEqs. 7–9", "*MLP", "latent z\n32 numbers"],
    "Reconstruction loss": [
        "latent z",
        "*convolutional\ndecoder",
        "rebuilt curve",
        "squared error to\nthe clean S, Eq. 11",
    ],
    "Distillation loss": ["curve S", "PCA", "scores z′", "1 − cos(z, z′)\nEq. 12"],
}
run.figure(drawings.flow(rows), "a_fig2_architecture")
run.illustration("A Fig. 2", "The architecture of the AIRT-Masked-CAAE")

# %% [markdown]
# ## A live training
#
# The network sees 1,000 of the panel's pixels. Its loss (Eq. 10) asks for a faithful curve, and for a latent vector
# that points the same way as the pixel's PCA scores $\mathbf z'$:
#
# $$\mathcal L = \lVert g_\phi(\mathbf z) - S\rVert^2 + \alpha\left(1 - \frac{\langle\mathbf z,
#   \mathbf z'\rangle}{\lVert\mathbf z\rVert\,\lVert\mathbf z'\rVert}\right).$$
#
# The curves are first scaled to unit variance, so that neither $\alpha$ nor the result depends on the camera's unit.

# %%
cooling, labels, _ = prepared(run.profile.panels("CFRP")[0])
model = methods["Masked-CAAE"]
model = replace(model, mask_ratio=model.mask_ratio if mask_ratio is None else mask_ratio).fit(cooling)
latent = model.transform(cooling)

# %% [markdown]
# ## Masking
#
# In training, each curve loses random patches and gains noise, $\hat S = M \odot S + \mathcal N(0, \sigma^2)$ (Eq. 13),
# while the target stays clean. Copying the input is then no longer good enough.

# %%
pixels = [np.flatnonzero(labels == 6)[0], np.flatnonzero(metrics.sound_region(labels))[-1]]
clean = torch.tensor(model.pca.scaler.apply(cooling.curves[pixels])).float().to(device())
network = model.network.requires_grad_(False)
with seeded(1):
    damaged = corrupt(clean, model.mask_ratio, model.patch, model.noise)
rebuilt = network.decode(network.encode(damaged))

figure, (left, middle, right) = plt.subplots(1, 3)
left.semilogy(model.losses, color=COLOURS[model.name], lw=0.7)
left.set(xlabel="step", ylabel="loss", title="training")
for k, (axes, title) in enumerate([(middle, "a pixel above a defect"), (right, "a sound pixel")]):
    axes.plot(damaged[k].cpu(), ".", color="0.6", ms=3, label="masked input")
    axes.plot(clean[k].cpu(), "k", lw=0.8, label="target")
    axes.plot(rebuilt[k].cpu(), color=COLOURS[model.name], label="rebuilt")
    axes.set(xlabel="sample", ylabel="scaled curve", title=title)
middle.legend()
run.figure(figure, "a_masking")

# %% [markdown]
# These do not look like cooling curves, because the mean curve is gone and every frame has unit variance: they show
# how a pixel differs from the rest. The decoder bridges the gaps, which sit at zero, and leaves out the noise.
#
# ## Block by block
#
# **The CNN head** (Eq. 4) slides small filters along the curve:
# $F^{(l)} = \mathrm{ReLU}(W^{(l)} * F^{(l-1)} + b^{(l)})$.
#
# **Feature attention** (Eqs. 5–6) gates each level and adds them:
# $F_\text{att} = \sum_m \sigma(W_m * F^{(m)} + b_m) \odot F^{(m)}$.
#
# **Self-attention** (Eqs. 7–9) lets each stretch of the curve consult every other, with weights
# $\mathrm{softmax}(QK^\top/\sqrt{d_k})$. Its cost grows with the square of the length, so we first pool time into 16
# tokens.

# %%
features = network.local_features(clean[:1])
gates = [torch.sigmoid(gate(level)) for gate, level in zip(network.gates, features, strict=True)]
tokens = network.fuse(features)
placed = tokens + network.position
_, attention = network.attention(placed, placed, tokens)
z = network.mlp(network.attend(tokens).flatten(1))
assert torch.allclose(z, network.encode(clean[:1]), atol=1e-4)  # these steps are the whole encoder

views = [
    (features[-1][0, :, 0], "last features $F^{(L)}$", "sample", "channel"),
    (gates[-1][0, :, 0], r"their gate $\alpha_L$", "sample", "channel"),
    (attention[0], "self-attention weights", "token consulted", "token"),
]
figure, row = plt.subplots(1, 3, figsize=(plotting.WIDTH, 2.8))
for axes, (values, title, x, y) in zip(row, views, strict=True):
    figure.colorbar(axes.imshow(values.cpu(), "viridis", aspect="auto"))
    axes.set(title=title, xlabel=x, ylabel=y)
    axes.locator_params(integer=True)
run.figure(figure, "a_blocks")

# %% [markdown]
# That is one defect pixel on its way through. A small MLP then turns the tokens into $\mathbf z$. Here are the four
# best of the 32 latent images, and the four worst.

# %%
order = np.argsort(-metrics.score(latent, labels).snr_db.mean(axis=1))
shown = {f"latent {k + 1}": upright(latent[k], labels) for k in [*order[:4], *order[-4:]]}
run.figure(plotting.gallery(shown, pixel_mm=SIDE_MM / len(labels), rows=["best", "worst"]), "a_latents")

# %% [markdown]
# Some latents hold the defects and others the lamp or noise, and nothing in the training says which. Keep that in mind
# when a table scores "the best image".
#
# ## The older autoencoders
#
# | Method | Network | Its images |
# |---|---|---|
# | DAT | dense layers | the 32 latents |
# | 1D-DCAE-AIRT | 21 convolutions, with time pooled by eight | the code's mean over channels: 16 images |
# | C-AET | two dense layers with tied, nearly orthogonal weights and uncorrelated codes | the 32 latents |
#
# They train on all pixels, with noise but no masking. All share one interface, `fit` and `transform`.

# %%
learned = {name: method for name, method in methods.items() if isinstance(method, Autoencoder)}
sizes = {
    name: {
        "weights": f"{count_weights(method.build(len(cooling.times))):,}",
        "steps": method.steps,
        "batch": method.batch,
    }
    for name, method in learned.items()
}
plotting.show_table(pd.DataFrame(sizes))

# %% [markdown]
# ## The Bayesian search
#
# §3.2 tunes depth, kernel, heads, MLP, latent size and training length. It leaves out the mask ratio, patch length,
# noise, widths, $\alpha$ and the scaling, so we search those too, and the learning rate. Every method gets the same
# number of trials (or all of its settings, if it has fewer). The objective is the mean SNR on one CFRP, one PLA and
# one PVC panel that are never scored again.


# %%
class LogRange(NamedTuple):
    low: float
    high: float


class Space(NamedTuple):
    """`first` is tried first: the published settings where there are any, with a faster learning rate."""

    method: type
    options: dict  # for each setting, a LogRange or a list of choices
    first: dict


SCALINGS = ["pixel", "curve", "frame"]
SHARED = {"scaling": SCALINGS, "learning_rate": LogRange(2e-5, 1e-2), "noise": LogRange(0.003, 0.5)}
START = {"scaling": "pixel", "learning_rate": 3e-3, "noise": 0.03}
# The ranges of steps and widths hold each fit to about ten seconds on two cores.
SPACES = {
    space.method.name: space
    for space in [
        Space(TSR, {"degree": list(range(3, 11))}, {"degree": 5}),
        Space(PCA, {"scaling": SCALINGS}, {"scaling": "pixel"}),
        Space(PPT, {"window": LogRange(0.05, 1.0)}, {"window": 1.0}),
        Space(DAT, SHARED | {"steps": [500, 1000, 2000], "width": [32, 64, 128]}, START | {"steps": 1000, "width": 64}),
        Space(DCAE, SHARED | {"steps": [150, 300, 450], "width": [8, 16]}, START | {"steps": 300, "width": 16}),
        Space(
            CAET,
            SHARED | {"steps": [500, 1000, 2000], "width": [32, 64, 128], "constraint": LogRange(1e-4, 1.0)},
            START | {"steps": 1000, "width": 64, "constraint": 0.01},
        ),
        Space(
            MaskedCAAE,
            SHARED
            | {"layers": [2, 3, 4], "kernel": [3, 5], "heads": [2, 4], "mlp_layers": [1, 2, 3]}
            | {"latent": [16, 32], "steps": [200, 400, 600], "width": [8, 16], "residual": [False, True]}
            | {"mask_ratio": LogRange(0.05, 0.6), "patch": [2, 4, 8, 16], "distillation": LogRange(0.01, 10)},
            START
            | {"layers": 3, "kernel": 3, "heads": 4, "mlp_layers": 2, "latent": 32, "steps": 600, "width": 16}
            | {"residual": False, "mask_ratio": 0.2, "patch": 8, "distillation": 1.0},
        ),
    ]
}


# %%
def propose(options, history):
    """The next settings, from Optuna's tree-structured Parzen estimator, to two digits."""
    optuna.logging.set_verbosity(optuna.logging.ERROR)
    distributions = {
        name: optuna.distributions.FloatDistribution(*choices, log=True)
        if isinstance(choices, LogRange)
        else optuna.distributions.CategoricalDistribution(choices)
        for name, choices in options.items()
    }
    sampler = optuna.samplers.TPESampler(n_startup_trials=5, seed=len(history))
    study = optuna.create_study(direction="maximize", sampler=sampler)
    for past in history:
        study.add_trial(
            optuna.trial.create_trial(params=past["params"], distributions=distributions, value=past["snr_db"])
        )
    params = study.ask(distributions).params
    return {name: float(f"{v:.2g}") if isinstance(v, float) else v for name, v in params.items()}


def trial(name, options, first, history, panels, effort):
    """Mean SNR of the mask-picked image over `panels`, with `effort` times the proposed steps."""
    params = propose(options, history) if history else first
    if len(options) == 1 and isinstance(choices := next(iter(options.values())), list):
        params = {next(iter(options)): choices[len(history)]}  # few enough to try them all
    steps = {"steps": max(2, round(effort * params["steps"]))} if "steps" in params else {}
    method = SPACES[name].method(**params | steps)
    snr_db = np.mean([np.mean(assess(method, panel)["defects"]["snr_db"]) for panel in panels])
    return {"params": params, "snr_db": round(float(snr_db), 3)}


def run_search(store, panels, trials, effort=1.0):
    """A row per method and trial: `method`, `trial`, `params` and `snr_db`."""
    histories = {name: [] for name in SPACES}
    for name, (_, options, first) in SPACES.items():
        choices = next(iter(options.values()))
        for _ in range(min(trials, len(choices)) if len(options) == 1 and isinstance(choices, list) else trials):
            settings = {"name": name, "options": options, "first": first, "panels": list(panels)}
            histories[name].append(Job(trial, history=list(histories[name]), effort=effort, **settings))
    index = [(name, number) for name, jobs in histories.items() for number in range(len(jobs))]
    results = store.map(histories[name][number] for name, number in index)
    return pd.DataFrame(
        {"method": name, "trial": number + 1, "params": result["params"], "snr_db": result["snr_db"]}
        for (name, number), result in zip(index, results, strict=True)
    )


# %%
trials = run_search(run.store, run.profile.search_panels, run.profile.trials, run.profile.effort)
trials["best so far"] = trials.groupby("method").snr_db.cummax()
figure, axes = plt.subplots()
sns.lineplot(trials, x="trial", y="best so far", hue="method", palette=COLOURS, drawstyle="steps-post", ax=axes)
sns.scatterplot(trials, x="trial", y="snr_db", hue="method", palette=COLOURS, s=14, legend=False, ax=axes)
axes.set(ylabel="validation SNR (dB)", title="dots are trials; lines are the best so far")
sns.move_legend(axes, "center left", bbox_to_anchor=(1, 0.5), title=None)
run.figure(figure, "a_search")

# %%
winners = trials.loc[trials.groupby("method", sort=False).snr_db.idxmax()].set_index("method")
literal = run.profile.literal
settings = {name: winners.params[name] for name in SPACES}
settings["Masked-CAAE (literal)"] = {key: getattr(literal, key) for key in settings["Masked-CAAE"]}
table = pd.DataFrame({name: pd.Series(values, dtype=object) for name, values in settings.items()})
table.loc["validation SNR (dB)"] = winners.snr_db.map("{:.1f}".format)
scores, _ = compare(run.store, {"literal": literal}, {panel.material: [panel] for panel in run.profile.search_panels})
literal_db = scores.groupby("group").snr_db.mean().mean()
table.loc["validation SNR (dB)", "Masked-CAAE (literal)"] = f"{literal_db:.1f}"
run.table(table.loc[[*settings["Masked-CAAE"], "constraint", "degree", "window", "validation SNR (dB)"]], "a_settings")

searched_db = winners.snr_db["Masked-CAAE"]
say(f"""The winners are thermolib's defaults, except that the latent size stays at the paper's 32. The last column
    takes the paper at its word, with a constant learning rate of 2·10⁻⁵ and only Eq. 1 for centring. In the same
    {literal.steps} steps it reaches {literal_db:.1f} dB, against {searched_db:.1f} dB for the searched settings and
    {winners.snr_db["TSR"]:.1f} dB for TSR.""")
ours = f"{literal_db:.1f} dB with them, {searched_db:.1f} dB with searched ones, at equal steps"
outcome = "agrees" if literal_db > searched_db - 1 else "inconclusive"
run.claim(
    "A §3.2",
    "The stated settings are the best that a Bayesian search finds",
    "3×3 kernels, 4 heads, rate 2e-5",
    ours,
    outcome,
)
run.finish()

# %% [markdown]
# The comparison is inconclusive because the paper does not say how long it trains: a small learning rate needs more
# steps than we give it. Notebook 06 tries five times as many. Notice also that DAT and 1D-DCAE-AIRT do best when they
# are barely trained. Rebuilding a curve well and showing a defect well are different aims.
#
# ## Departures
#
# - The paper's "3×3" kernels act on a 1-D signal, so ours are 1-D. All levels have one width, as Eq. 6 requires.
# - Time is pooled before self-attention, and the tokens get a learned position code.
# - The search may add the tokens back after self-attention (`residual`), and may standardise each frame (`scaling`).
# - The learning rate rises and falls once, and gradients are clipped, except in the literal version.
# - DAT's code has 32 numbers instead of 64, so that all methods choose among equally many images. C-AET's code is not
#   public, and ours is an approximation.
#
# **Try this.** Set `mask_ratio = 0.75`. How much of the curve can the network lose before the latent images suffer?
