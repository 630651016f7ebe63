"""Paper A's AIRT-Masked-CAAE and the three autoencoders it is compared with.

One is fitted to each recording. The defaults take about equally long, and are where notebook 21's search starts.
"""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Self

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from thermolib.enhance import networks
from thermolib.enhance.method import IMAGES, Data, Method, Scaling
from thermolib.enhance.pca import PCA
from thermolib.nn.training import device, in_batches, optimise, seeded
from thermolib.recording.preprocessing import as_cooling


def corrupt(curves: Tensor, mask_ratio: float, patch: int, noise: float) -> Tensor:
    """Eq. 13, M ⊙ S + N(0, σ²): zeroes the share `mask_ratio` of each curve's patches, then adds noise."""
    count, frames = curves.shape
    patches = -(-frames // patch)
    ranks = torch.rand(count, patches, device=curves.device).argsort(dim=1)
    visible = (ranks >= round(mask_ratio * patches)).repeat_interleave(patch, dim=1)[:, :frames]
    return curves * visible + noise * torch.randn_like(curves)


def distillation_loss(latent: Tensor, pca_scores: Tensor) -> Tensor:
    """Eq. 12: one minus the cosine between each pixel's latent vector and as many of its PCA scores."""
    padded = functional.pad(pca_scores, (0, latent.shape[1] - pca_scores.shape[1]))
    return 1 - functional.cosine_similarity(latent, padded).mean()


@dataclass
class Autoencoder(Method):
    """Learns to rebuild a pixel's scaled curve from a corrupted copy; its latents are the images.

    `pixels` is how many are drawn for training, or all if None. `noise` is relative to the scaled
    curves' standard deviation, and `distillation` is α in Eq. 10. The squared error is a mean over a curve's
    samples where Eq. 11 prints a sum, so the printed α would be that many times larger.
    """

    seed: int = 0
    steps: int = 1000
    learning_rate: float = 1e-3
    schedule: bool = True
    batch: int = 128
    pixels: int | None = None
    scaling: Scaling = "frame"
    noise: float = 0.0
    mask_ratio: float = 0.0
    patch: int = 8
    distillation: float = 0.0

    def build(self, frames: int) -> networks.Network:
        raise NotImplementedError

    def fit(self, cooling: Data, watch: Callable[[int], None] | None = None) -> Self:
        """Trains the network. `watch` is called before each step with its number, and may call `transform`."""
        cooling = as_cooling(cooling)
        self.pca = PCA(scaling=self.scaling).fit(cooling)
        chosen = cooling.curves[np.random.default_rng(self.seed).permutation(len(cooling.curves))[: self.pixels]]
        curves = self._scaled(chosen).to(device())
        targets = torch.tensor(self.pca.scores(chosen), dtype=torch.float32, device=device())

        def batch_loss(step: int) -> Tensor:
            batch = torch.randint(len(curves), (self.batch,), device=curves.device)
            clean = curves[batch]
            latent = self.network.encode(corrupt(clean, self.mask_ratio, self.patch, self.noise))
            loss = functional.mse_loss(self.network.decode(latent), clean) + self.network.penalty(latent)
            if self.distillation:
                loss = loss + self.distillation * distillation_loss(latent, targets[batch])
            return loss

        with seeded(self.seed):
            self.network = self.build(curves.shape[1])
            self.network.to(device(), memory_format=torch.channels_last)  # type: ignore[call-overload]
            settings = self.steps, self.learning_rate, self.schedule
            self.losses = optimise(self.network, batch_loss, *settings, watch=watch, replay=True)
        return self

    def _scaled(self, curves: np.ndarray) -> Tensor:
        return torch.tensor(self.pca.scaler.apply(curves), dtype=torch.float32).contiguous()

    def _code(self, curves: Tensor) -> Tensor:
        return self.network.encode(curves)

    def transform(self, cooling: Data) -> np.ndarray:
        cooling = as_cooling(cooling)
        return cooling.as_images(in_batches(self._code, self._scaled(cooling.curves), 256))

    def denoise(self, cooling: Data) -> np.ndarray:
        """The record (time, y, x) as the decoder rebuilds it, in the recording's unit."""
        cooling = as_cooling(cooling)
        network = self.network
        rebuilt = in_batches(lambda x: network.decode(network.encode(x)), self._scaled(cooling.curves), 256)
        return cooling.as_images(self.pca.scaler.undo(rebuilt, cooling.curves))


@dataclass
class MaskedCAAE(Autoencoder):
    """The AIRT-Masked-CAAE. `latent` is the number of images, and `heads=0` removes self-attention.

    The CNN head has `layers` convolutions of `width` channels, each `kernel` samples long.

    >>> import numpy as np
    >>> from thermolib.enhance import MaskedCAAE
    >>> frames = np.random.default_rng(0).random((200, 12, 16))
    >>> MaskedCAAE(steps=5).fit_transform(frames).shape
    (32, 12, 16)
    """

    name = "Masked-CAAE"
    steps: int = 600
    learning_rate: float = 3.4e-3
    pixels: int | None = 1000
    noise: float = 0.18
    mask_ratio: float = 0.11
    distillation: float = 0.04
    latent: int = IMAGES
    width: int = 16
    layers: int = 3
    kernel: int = 5
    heads: int = 2
    mlp_layers: int = 3
    feature_attention: bool = True
    residual: bool = True

    def build(self, frames: int) -> networks.Network:
        shape = (self.width, self.layers, self.kernel, self.heads, self.mlp_layers)
        return networks.CnnAttention(frames, self.latent, *shape, self.feature_attention, self.residual)


@dataclass
class DAT(Autoencoder):
    """The dense denoising autoencoder."""

    name = "DAT"
    steps: int = 2000
    batch: int = 512
    noise: float = 0.02
    width: int = 64

    def build(self, frames: int) -> networks.Network:
        return networks.Dense(frames, IMAGES, self.width)


@dataclass
class DCAE(Autoencoder):
    """1D-DCAE-AIRT. Its images are the code's mean over channels, one for every eight frames."""

    name = "1D-DCAE-AIRT"
    steps: int = 900
    learning_rate: float = 1e-4
    batch: int = 64
    noise: float = 0.041
    width: int = 8

    def build(self, frames: int) -> networks.Network:
        return networks.Convolutional(frames, self.width)

    def _code(self, curves: Tensor) -> Tensor:
        code = self.network.encode(curves).mean(dim=1)
        return functional.adaptive_avg_pool1d(code, min(IMAGES, code.shape[-1]))[:, 0]


@dataclass
class CAET(Autoencoder):
    """An approximation of C-AET, whose code is not public: see `networks.Constrained`."""

    name = "C-AET"
    steps: int = 2400
    learning_rate: float = 1.7e-3
    batch: int = 512
    noise: float = 0.11
    width: int = 64
    constraint: float = 6.2e-4

    def build(self, frames: int) -> networks.Network:
        return networks.Constrained(frames, IMAGES, self.width, self.constraint)
