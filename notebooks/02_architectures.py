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
# Principal component analysis ([PCA](../docs/glossary.md#pca), notebook 01) sums up a pixel's cooling curve by
# projecting it on a few fixed curves. An **[autoencoder](../docs/glossary.md#autoencoder)** learns its own summary.
# An encoder $\mathbf z = f_\theta(S)$ squeezes the curve $S$ into 32 numbers, and a decoder
# $\tilde S = g_\phi(\mathbf z)$ must rebuild the curve from them. Each of the 32 numbers, taken over all pixels, is a
# *[latent image](../docs/glossary.md#latent-image)*, and some of those show the defects.
#
# The paper's model is the masked CNN-attention autoencoder, or **Masked-CAAE**. It is trained afresh on each
# recording, with no labels. We build it here block by block, train it, and check it against the library's.
#
# **You will learn**
#
# - what each block of the Masked-CAAE does to a curve, and the shape of what it hands on;
# - what masking and distillation ask of the network;
# - how a network that sees only single curves comes to make images.

# %% tags=["parameters"]
profile = "laptop"
recompute = False
out = "output"
mask_ratio = 0.125  # the share of each curve that is hidden in the live training

# %%
import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
import torch
from torch import nn
from torch.nn import functional

import thermolib
from thermolib import metrics, plotting
from thermolib.benchmark import prepared
from thermolib.enhance import Autoencoder, MaskedCAAE
from thermolib.nn import count_weights
from thermolib.plotting import COLOURS, say
from thermolib.simulation import SIDE_MM

run = thermolib.start("02_architectures", profile, recompute, out)

# %% jupyter={"source_hidden": true} tags=["hide-input"]
encoder = [
    "curve S\n128 samples",
    "mask + noise\nEq. 13",
    "*CNN head\nEq. 4",
    "*feature attention\nEqs. 5–6",
]
decoder = [
    "latent z",
    "*convolutional\ndecoder",
    "rebuilt curve",
    "squared error to\nthe clean S, Eq. 11",
]
rows = {
    "Encoder": [*encoder, "*self-attention\nEqs. 7–9", "*MLP", "latent z\n32 numbers"],
    "Reconstruction loss": decoder,
    "Distillation loss": ["curve S", "PCA", "scores z′", "1 − cos(z, z′)\nEq. 12"],
}
figure = plotting.flow(rows)
caption = "The model and its two losses. The orange parts are learned."
run.figure(figure, "a_fig2_architecture", caption)
run.illustration("A Fig. 2", "The architecture of the AIRT-Masked-CAAE")

# %% [markdown]
# ## The training data
#
# The network sees one pixel's curve at a time, and never the picture. We take a simulated carbon-fibre
# ([CFRP](../docs/glossary.md#cfrp)) panel, whose curves have 128 samples. Eq. 1 subtracts each curve's mean over
# time. We also give every frame a mean of zero and a variance of one, so that the faint late frames count as much as
# the early ones, and the camera's unit drops out.

# %%
cooling, labels, _ = prepared(run.profile.panels("CFRP")[0])
S = torch.tensor(cooling.curves).double()  # (pixels, 128)
S = S - S.mean(dim=1, keepdim=True)
S = ((S - S.mean(dim=0)) / S.std(dim=0)).float()

# %% [markdown]
# The training also needs each pixel's first 32 PCA scores, $\mathbf z'$.

# %%
V = torch.linalg.svd(S, full_matrices=False).Vh[:32].T
z_pca = S @ V  # (pixels, 32)

# %% [markdown]
# ## The encoder
#
# In the comments, `B` is the number of curves in a batch and `C` the number of channels, which is 16.
#
# ### The CNN head
#
# A convolutional neural network (CNN) slides small learned filters along the curve. The head has three such layers,
# and each works on the output of the last (Eq. 4):
#
# $$F^{(l)} = \mathrm{ReLU}\big(W^{(l)} * F^{(l-1)} + b^{(l)}\big), \qquad F^{(0)} = S.$$
#
# ReLU sets negative values to zero. With filters three samples long, level $l$ sees $2l + 1$ samples of the curve.

# %%
C = 16


class CnnHead(nn.Module):
    def __init__(self):
        super().__init__()
        self.layers = nn.ModuleList(nn.Conv1d(n, C, 3, padding=1) for n in (1, C, C))

    def forward(self, S):  # (B, 128) -> three levels, each (B, C, 128)
        F = [S[:, None]]
        for layer in self.layers:
            F.append(torch.relu(layer(F[-1])))
        return F[1:]


# %% [markdown]
# ### Feature attention
#
# Each level gets a gate $\alpha_m$ between 0 and 1, for every channel and sample. The gated levels are added (Eqs.
# 5–6):
#
# $$\alpha_m = \sigma\big(W_m * F^{(m)} + b_m\big), \qquad F_\text{att} = \sum_m \alpha_m \odot F^{(m)}.$$
#
# Here $\sigma$ is the sigmoid, $W_m$ is a filter one sample long, and $\odot$ multiplies element by element.


# %%
class FeatureAttention(nn.Module):
    def __init__(self):
        super().__init__()
        self.gates = nn.ModuleList(nn.Conv1d(C, C, kernel_size=1) for _ in range(3))

    def forward(self, F):  # three levels -> (B, C, 128)
        return sum(torch.sigmoid(self.gates[m](F[m])) * F[m] for m in range(3))


# %% [markdown]
# ### Self-attention
#
# So far no feature sees more than seven samples. Self-attention lets each stretch of the curve, called a *token*,
# consult all the others. Every token makes a query $Q$, a key $K$ and a value $V$. It then takes a mean of the
# values, weighted by how well their keys match its query. Four *heads* do this side by side, each with $d_k = 4$ of
# the channels (Eqs. 7–9):
#
# $$\text{head}_i = \mathrm{softmax}\Big(\frac{Q_i K_i^\top}{\sqrt{d_k}}\Big) V_i, \qquad
#   F_\text{MHA} = \mathrm{ReLU}\big([\text{head}_1, \dots, \text{head}_4]\, W_O + b_O\big).$$
#
# The cost grows with the square of the number of tokens, so we average the 128 samples down to 16 tokens first.
# Attention knows nothing of order, so we add a learned code for each token's position.


# %%
class SelfAttention(nn.Module):
    def __init__(self):
        super().__init__()
        self.position = nn.Parameter(torch.randn(16, C))
        self.W_Q, self.W_K, self.W_V, self.W_O = (nn.Linear(C, C) for _ in range(4))

    def forward(self, tokens):  # (B, 16, C) -> (B, 16, C)
        placed = tokens + self.position
        projected = self.W_Q(placed), self.W_K(placed), self.W_V(tokens)
        # Q, K and V are (B, heads, 16, d_k), and the weights (B, heads, 16, 16).
        Q, K, V = (x.unflatten(2, (4, -1)).transpose(1, 2) for x in projected)
        self.weights = torch.softmax(Q @ K.mT / K.shape[-1] ** 0.5, dim=-1)
        return torch.relu(self.W_O((self.weights @ V).transpose(1, 2).flatten(2)))


# %% [markdown]
# ### From the tokens to the latent vector
#
# A multi-layer perceptron (MLP), here two dense layers, turns all the tokens into $\mathbf z$. As in a transformer,
# we add the tokens back to the attention's output. The paper does not, and its own model, on which the
# verdicts rest, has `residual=False`.


# %%
class Encoder(nn.Module):
    def __init__(self):
        super().__init__()
        self.head = CnnHead()
        self.fuse = FeatureAttention()
        self.attend = SelfAttention()
        self.mlp = nn.Sequential(nn.Linear(16 * C, 128), nn.ReLU(), nn.Linear(128, 32))

    def forward(self, S):  # (B, 128) -> (B, 32)
        F_att = self.fuse(self.head(S))
        tokens = functional.avg_pool1d(F_att, 8).transpose(1, 2)  # (B, 16, C)
        return self.mlp((tokens + self.attend(tokens)).flatten(1))


# %% [markdown]
# ## The decoder
#
# The paper says only that it is convolutional. Ours spreads $\mathbf z$ over a short sequence, and doubles its length
# twice.


# %%
class Decoder(nn.Module):
    def __init__(self):
        super().__init__()
        self.expand = nn.Linear(32, 32 * C)
        self.layers = nn.Sequential()
        for _ in range(2):
            self.layers.extend([nn.Conv1d(C, C, 3, padding=1), nn.ReLU()])
            self.layers.append(nn.Upsample(scale_factor=2))
        self.layers.append(nn.Conv1d(C, 1, 3, padding=1))

    def forward(self, z):  # (B, 32) -> (B, C, 32) -> (B, 128)
        return self.layers(self.expand(z).unflatten(1, (32, C)).transpose(1, 2))[:, 0]


# %% [markdown]
# Here is one curve's way through both halves. Everything that the decoder knows of it must pass through $\mathbf z$.

# %% jupyter={"source_hidden": true} tags=["hide-input"]
f, g = Encoder(), Decoder()
with torch.no_grad():
    levels, z = f.head(S[:1]), f(S[:1])
    tokens = functional.avg_pool1d(f.fuse(levels), 8).mT
    spread = g.expand(z).unflatten(1, (32, C)).mT
    batches = {
        "curve S": S[:1],
        "CNN head's\nthree levels": torch.stack(levels, dim=1),
        "feature\nattention": f.fuse(levels),
        "tokens": tokens.mT,
        "self-\nattention": f.attend(tokens).mT,
        "MLP gives\nthe latent z": z,
        "decoder\nspreads it": spread,
        "convolved\nand doubled": g.layers[:3](spread),
        "and again": g.layers[:6](spread),
        "rebuilt\ncurve": g(z),
    }
figure = plotting.tensor_chain({name: batch[0] for name, batch in batches.items()})
caption = "One curve's tensors, as channels × length. A block's height is its length."
run.figure(figure, "a_tensors", caption)

# %% [markdown]
# ## Masking
#
# In training, each curve loses random patches and gains noise (Eq. 13), while the target stays as it was:
#
# $$\hat S = M \odot S + \mathcal N(0, \sigma^2).$$
#
# The **mask** $M$ is 0 on the hidden patches and 1 elsewhere. Copying the input is then no longer good enough, and
# the network has to learn what cooling curves look like. We cut each curve into 16 patches of eight samples.


# %%
def corrupt(S, hidden=mask_ratio, sigma=0.18):
    order = torch.rand(len(S), 16).argsort(dim=1)  # each curve's patches, shuffled
    M = (order >= round(16 * hidden)).repeat_interleave(8, dim=1)  # (B, 128)
    return M * S + sigma * torch.randn_like(S)


# %% [markdown]
# ## The two losses
#
# The first asks for a faithful curve (Eq. 11). The second is the *knowledge
# [distillation](../docs/glossary.md#distillation)* (Eq. 12). It asks $\mathbf z$ to point the same way as the pixel's
# PCA scores, so that PCA acts as the network's teacher. Eq. 10 adds them with a weight $\alpha$, which has nothing to
# do with the gates above or with the diffusivity:
#
# $$\mathcal L_\text{rec} = \frac{1}{N N_t}\sum_{i=1}^N \lVert\tilde S_i - S_i\rVert^2, \qquad
#   \mathcal L_\text{KD} = 1 - \frac{\langle\mathbf z, \mathbf z'\rangle}
#   {\lVert\mathbf z\rVert\,\lVert\mathbf z'\rVert},
#   \qquad \mathcal L = \mathcal L_\text{rec} + \alpha\,\mathcal L_\text{KD}.$$
#
# The paper prints Eq. 11 without the division by the $N_t$ samples of a curve. Its authors' earlier code divides, and
# so do we. That only rescales $\alpha$: the printed form with $\alpha = 1$ is ours with $\alpha = 1/128$.


# %%
def reconstruction_loss(S_rebuilt, S):
    return ((S_rebuilt - S) ** 2).mean()


def distillation_loss(z, z_pca):
    return 1 - functional.cosine_similarity(z, z_pca, dim=1).mean()


# %% [markdown]
# ## Training
#
# This is the paper's Algorithm 1. As there, it uses only 1,000 of the pixels, in batches of 128, with the Adam
# optimiser. Our learning rate rises to 0.003 and falls again, so that a few hundred steps are enough.

# %%
torch.manual_seed(0)
f, g = Encoder(), Decoder()
chosen = torch.randperm(len(S))[:1000]
steps, alpha = run.profile.methods["Masked-CAAE"].steps, 0.04
optimiser = torch.optim.Adam([*f.parameters(), *g.parameters()])
schedule = torch.optim.lr_scheduler.OneCycleLR(optimiser, 3e-3, total_steps=steps)

# %%
history = []
for _ in range(steps):
    batch = chosen[torch.randint(len(chosen), (128,))]
    z = f(corrupt(S[batch]))
    L_rec = reconstruction_loss(g(z), S[batch])
    L_KD = distillation_loss(z, z_pca[batch])
    optimiser.zero_grad()
    (L_rec + alpha * L_KD).backward()
    optimiser.step()
    schedule.step()
    history.append((L_rec.item(), L_KD.item()))

# %% jupyter={"source_hidden": true} tags=["hide-input"]
f.requires_grad_(False), g.requires_grad_(False)
above_defect = np.flatnonzero(labels == 6)[0]
pair = S[[above_defect, np.flatnonzero(metrics.sound_region(labels))[-1]]]
titles = ["a pixel above a defect", "a sound pixel"]
damaged = corrupt(pair)
figure, (left, *others) = plt.subplots(1, 3)
left.semilogy(history, lw=0.7, label=["reconstruction", "distillation"])
left.set(xlabel="step", ylabel="loss", title="training")
for k, (axes, title) in enumerate(zip(others, titles, strict=True)):
    axes.plot(damaged[k], ".", color="0.6", ms=3, label="masked input")
    axes.plot(pair[k], "k", lw=0.8, label="target")
    axes.plot(g(f(damaged))[k], color=COLOURS["Masked-CAAE"], label="rebuilt")
    axes.set(xlabel="sample", ylabel="scaled curve (standard deviations)", title=title)
left.legend(), others[0].legend()
caption = (
    "The two losses during training, and two masked curves as the network rebuilds "
    "them."
)
run.figure(figure, "a_masking", caption)

# %% [markdown]
# These do not look like cooling curves, because the mean curve is gone: they show how a pixel differs from the rest.
# Most of that is the lamp, since a brightly lit pixel falls further than the average and a dim one less. A defect is
# a small change to that shape. The hidden patches sit near zero. The decoder bridges them, and leaves out the added
# noise.
#
# How much can it bridge? Drag the slider. The rebuilt curves keep their shape, but are the right size only near the
# share that was hidden in training: the network has learned to make up for just that much.


# %% jupyter={"source_hidden": true} tags=["hide-input"]
def with_hidden(patches):
    torch.manual_seed(1)  # the same order of patches and the same noise each time
    damaged = corrupt(pair, hidden=patches / 16)
    figure, row = plt.subplots(1, 2, sharey=True, figsize=(plotting.WIDTH, 3))
    for k, axes in enumerate(row):
        rebuilt = g(f(damaged))[k]
        axes.plot(damaged[k], ".", color="0.6", ms=3, label="masked input")
        axes.plot(pair[k], "k", lw=0.8, label="target")
        axes.plot(rebuilt, color=COLOURS["Masked-CAAE"], label="rebuilt")
        error = reconstruction_loss(rebuilt, pair[k])
        axes.set(title=f"{titles[k]}: loss {error:.3f}", xlabel="sample")
    limit = 1.2 * pair.abs().max()
    row[0].set(ylabel="scaled curve (standard deviations)", ylim=(-limit, limit))
    plotting.legend_beside(row[1])
    return figure


controls = {"hidden patches": range(0, 17, 2)}
caption = (
    "The trained network rebuilds two curves, of whose 16 patches some are hidden."
)
plotting.slider(with_hidden, controls, [4], caption, few=profile == "smoke")

# %% [markdown]
# ## What it has learned
#
# After training, every pixel's curve goes through the encoder, with no mask and no noise. Each latent number then
# makes an image.

# %%
latent = cooling.as_images(f(S).numpy())  # (32, y, x)
order = np.argsort(-metrics.score(latent, labels).snr_db.mean(axis=1))

# %% jupyter={"source_hidden": true} tags=["hide-input"]
picked = [*order[:4], *order[-4:]]
shown = {f"latent {k + 1}": metrics.upright(latent[k], labels) for k in picked}
style = {"unit": "latent value", "pixel_mm": SIDE_MM / len(labels)}
figure = plotting.gallery(shown, rows=["best", "worst"], **style)
caption = "The four latent images with the highest SNR, and the four with the lowest."
run.figure(figure, "a_latents", caption)

# %% [markdown]
# Even the worst latents show defects, but they also keep the lamp, which lowers their SNR. Nothing in the training
# says which latents will. Keep that in mind when a table scores "the best image". We can also follow the defect pixel
# through the blocks.

# %% jupyter={"source_hidden": true} tags=["hide-input"]
F = f.head(pair[:1])
f(pair[:1])
gate, weights = torch.sigmoid(f.fuse.gates[-1](F[-1])), f.attend.weights.mean(dim=1)
views = [
    (F[-1][0], "last features $F^{(3)}$", "sample", "channel"),
    (gate[0], r"their gate $\alpha_3$", "sample", "channel"),
    (weights[0], "self-attention weights", "token consulted", "token"),
]
figure, row = plt.subplots(1, 3, figsize=(plotting.WIDTH, 2.8))
for axes, (values, title, x, y) in zip(row, views, strict=True):
    figure.colorbar(axes.imshow(values, "viridis", aspect="auto"))
    axes.set(title=title, xlabel=x, ylabel=y)
    axes.locator_params(integer=True)
caption = (
    "One curve inside the encoder. The attention weights are the mean of the four "
    "heads."
)
run.figure(figure, "a_blocks", caption)

# %% [markdown]
# The features tell the curve's early part from its late part, and the gates turn some channels up. The attention
# weights stay near 1/16, which is a plain average; the colour scale magnifies their small differences. Notebook 06
# tests whether the attention blocks matter at all.
#
# ## The library's network is the same
#
# The library's version has settings for all the sizes, and is arranged for speed. We copy our weights into it.


# %% jupyter={"source_hidden": true} tags=["hide-input"]
def copy_weights(f, g, network):
    attend = f.attend
    three = attend.W_Q, attend.W_K, attend.W_V
    joined = torch.cat([W.weight for W in three]), torch.cat([W.bias for W in three])
    ours = [attend.position, *f.head.parameters(), *f.fuse.parameters()]
    ours += [*joined, *attend.W_O.parameters()]
    ours += [*f.mlp.parameters(), *g.parameters()]
    for source, target in zip(ours, network.parameters(), strict=True):
        target.data = source.view_as(target).clone()


# %%
library = MaskedCAAE(layers=3, kernel=3, heads=4, mlp_layers=2).build(frames=128)
copy_weights(f, g, library)
assert torch.allclose(library.encode(S[:500]), f(S[:500]), atol=1e-3)
assert torch.allclose(library.decode(f(S[:500])), g(f(S[:500])), atol=1e-3)

# %% [markdown]
# So all of the above is `MaskedCAAE(...).fit_transform(cooling)`, which the later notebooks use.
#
# ## The older autoencoders
#
# The paper compares it with three others. They train on all pixels, with noise but with no mask and no teacher.
#
# | Method | Network | Its images |
# |---|---|---|
# | DAT | dense layers | the 32 latents |
# | 1D-DCAE-AIRT | 21 convolutions, with time pooled by eight | the code's mean over channels: 16 images |
# | C-AET | two layers that the decoder reuses, and a penalty that keeps the latents uncorrelated | the 32 latents |
#
# Each trains in about ten seconds on one core. The last two columns are the Masked-CAAE as the paper states it, with
# three layers, kernels of three samples, four heads and no tokens added back; and our own variant, which is the
# library's default.

# %% jupyter={"source_hidden": true} tags=["hide-input"]
starts = run.profile.compared
sizes = {
    name: {
        "weights": f"{count_weights(method.build(128)):,}",
        "steps": f"{method.steps:,}",
        "batch": method.batch,
    }
    for name, method in starts.items()
    if isinstance(method, Autoencoder)
}
plotting.show_table(pd.DataFrame(sizes))
run.finish()

# %% [markdown]
# ## Departures
#
# - The paper's "3×3" kernels act on a 1-D signal, so ours are 1-D. All levels have one width, as Eq. 6 requires.
# - Time is pooled before self-attention, and the tokens get a learned position code.
# - The learning rate rises and falls once, and the library clips large gradients. The paper's rate is constant.
#   [Notebook 21](21_settings_and_training.ipynb) chooses that rate, and the other settings that we guessed here.
# - DAT has 32 latents instead of 64, so that all methods choose among equally many images. 1D-DCAE-AIRT has
#   half of its published width, so that it trains as fast as the others. C-AET's code is not public, and ours is an
#   approximation.
#
# ## Recap
#
# - The encoder squeezes one pixel's curve into 32 numbers. Convolutions find local features, gates weigh them, and
#   self-attention lets distant stretches of the curve consult each other.
# - It is trained on the recording itself, to rebuild curves from masked and noisy copies, and to agree with PCA.
# - Each latent number, taken over all pixels, is an image. Nothing in the training says which will show defects best.
#
# ## Exercises
#
# **Try this.** Set `mask_ratio = 0.75`. Look at the two rebuilt curves, and then at the best latent images: how much
# of the curve can the network lose?
#
# **Exercise 1.** PCA is an autoencoder too: `V` encodes, and its transpose decodes. Give it and the network the same
# 500 corrupted curves, and plot each one's reconstruction loss against the share that is hidden.

# %% jupyter={"outputs_hidden": true, "source_hidden": true} tags=["solution", "hide-cell"]
# Solution 1
losses, clean = {}, S[:500]
for hidden in (0, 0.125, 0.25, 0.5, 0.75):
    damaged = corrupt(clean, hidden)
    rebuilt = {"PCA": damaged @ V @ V.T, "Masked-CAAE": g(f(damaged))}
    losses[hidden] = {k: reconstruction_loss(rebuilt[k], clean).item() for k in rebuilt}
axes = pd.DataFrame(losses).T.plot(style="o-", color=COLOURS, logy=True)
axes.set(xlabel="share that is hidden", ylabel="reconstruction loss")
plotting.show(axes.figure, "Both losses against the share that is hidden.")
say("""With nothing hidden, PCA is far better. But it copies the gaps into its answer,
    and so falls behind as they grow.""")

# %% [markdown]
# **Exercise 2.** How closely does the network follow its teacher? Correlate each of the 32 latents with the PCA score
# of the same number, over all pixels.

# %% jupyter={"outputs_hidden": true, "source_hidden": true} tags=["solution", "hide-cell"]
# Solution 2
z = f(S)
correlations = [np.corrcoef(z[:, k], z_pca[:, k])[0, 1] for k in range(32)]
figure, axes = plt.subplots()
axes.bar(range(1, 33), correlations)
axes.set(xlabel="latent", ylabel="correlation with its PCA score")
plotting.show(figure, "Each latent's correlation with its PCA score.")
say("""Only the first few follow it. The later scores are tiny, so they hardly turn the
    vector whose direction the distillation loss compares.""")

# %% [markdown]
# **Next,** [notebook 03](03_signal_enhancement.ipynb) scores these methods as the paper does.
