"""The autoencoders' networks. Each maps curves (batch, time) through `encode` and `decode`."""

import torch
from torch import Tensor, nn
from torch.nn import functional


class Network(nn.Module):
    """`penalty` is what a network adds to the training loss, if anything."""

    def encode(self, curves: Tensor) -> Tensor:
        raise NotImplementedError

    def decode(self, latent: Tensor) -> Tensor:
        raise NotImplementedError

    def penalty(self, latent: Tensor) -> Tensor | float:
        return 0.0


def _convolution(inputs: int, outputs: int, kernel: int = 3) -> nn.Conv2d:
    # A 1×k 2-D convolution is a 1-D one that may keep its channels last, which is faster on a CPU.
    return nn.Conv2d(inputs, outputs, (1, kernel), padding=(0, kernel // 2))


def _as_features(curves: Tensor) -> Tensor:
    return curves[:, None, None].contiguous(memory_format=torch.channels_last)


def _dense(*sizes: int) -> nn.Sequential:
    layers = [layer for a, b in zip(sizes, sizes[1:], strict=False) for layer in (nn.Linear(a, b), nn.ReLU())]
    return nn.Sequential(*layers[:-1])


def _doubling() -> nn.Module:
    return nn.Upsample(scale_factor=(1, 2))


class CnnAttention(Network):
    """Paper A's Fig. 2: CNN head, multi-level feature attention, self-attention, MLP and decoder.

    Features are (batch, channels, 1, time). Time is pooled to `TOKENS` before self-attention, whose
    cost is quadratic in it, and a learned code tells the tokens their place.
    """

    TOKENS = 16
    HIDDEN = 128

    def __init__(
        self,
        frames: int,
        latent: int,
        width: int,
        layers: int,
        kernel: int,
        heads: int,
        mlp_layers: int,
        feature_attention: bool,
        residual: bool,
    ) -> None:
        super().__init__()
        self.frames, self.residual = frames, residual
        self.head = nn.ModuleList(_convolution(width if n else 1, width, kernel) for n in range(layers))
        self.gates = nn.ModuleList(_convolution(width, width, 1) for _ in range(layers * feature_attention))
        self.position = nn.Parameter(torch.randn(self.TOKENS, width))
        self.attention = nn.MultiheadAttention(width, heads, batch_first=True) if heads else None
        self.mlp = _dense(self.TOKENS * width, *[self.HIDDEN] * (mlp_layers - 1), latent)
        self.expand = nn.Linear(latent, -(-frames // 4) * width)
        self.decoder = nn.Sequential(
            _convolution(width, width), nn.ReLU(), _doubling(),
            _convolution(width, width), nn.ReLU(), _doubling(),
            _convolution(width, 1),
        )  # fmt: skip

    def local_features(self, curves: Tensor) -> list[Tensor]:
        """Eq. 4: F⁽ˡ⁾ = ReLU(W⁽ˡ⁾ * F⁽ˡ⁻¹⁾ + b⁽ˡ⁾)."""
        features = [_as_features(curves)]
        for layer in self.head:
            features.append(layer(features[-1]).relu_())
        return features[1:]

    def fuse(self, features: list[Tensor]) -> Tensor:
        """Eqs. 5-6: Σₘ σ(Wₘ * F⁽ᵐ⁾ + bₘ) ⊙ F⁽ᵐ⁾, pooled to tokens (batch, tokens, channels)."""
        if self.gates:
            features = [gate(level).sigmoid_() * level for gate, level in zip(self.gates, features, strict=True)]
        fused = sum(features[1:], features[0])
        return functional.adaptive_avg_pool2d(fused, (1, self.TOKENS)).permute(0, 2, 3, 1).flatten(1, 2)

    def attend(self, tokens: Tensor) -> Tensor:
        """Eqs. 7-9. With `residual` the tokens are added back, as in a transformer."""
        if self.attention is None:
            return tokens
        placed = tokens + self.position
        attended = functional.relu(self.attention(placed, placed, tokens, need_weights=False)[0])
        return attended + tokens if self.residual else attended

    def encode(self, curves: Tensor) -> Tensor:
        return self.mlp(self.attend(self.fuse(self.local_features(curves))).flatten(1))

    def decode(self, latent: Tensor) -> Tensor:
        seeds = self.expand(latent).unflatten(1, (1, -(-self.frames // 4), -1)).permute(0, 3, 1, 2)
        return self.decoder(seeds)[:, 0, 0, : self.frames]


class Dense(Network):
    """DAT: time - 2·width - width - latent, and its mirror."""

    def __init__(self, frames: int, latent: int, width: int) -> None:
        super().__init__()
        self.encoder = _dense(frames, 2 * width, width, latent)
        self.decoder = _dense(latent, width, 2 * width, frames)

    def encode(self, curves: Tensor) -> Tensor:
        return self.encoder(curves)

    def decode(self, latent: Tensor) -> Tensor:
        return self.decoder(latent)


class Convolutional(Network):
    """1D-DCAE-AIRT: pairs of convolutions at 1, 2 and 4 times `width`, each then pooled, and four more.

    The code keeps all its channels, (batch, channels, 1, time / 8).
    """

    def __init__(self, frames: int, width: int) -> None:
        super().__init__()
        self.frames = frames
        self.encoder, self.decoder = nn.Sequential(), nn.Sequential()
        sizes = [width, 2 * width, 4 * width]
        for before, size in zip([1, *sizes], sizes, strict=False):
            self.encoder.extend([*self._pair(before, size), nn.MaxPool2d((1, 2), ceil_mode=True)])
        for half in (self.encoder, self.decoder):
            half.extend(self._pair(sizes[-1], sizes[-1]) + self._pair(sizes[-1], sizes[-1]))
        for before, size in zip([sizes[-1], *sizes[::-1]], sizes[::-1], strict=False):
            self.decoder.extend([_doubling(), *self._pair(before, size)])
        self.decoder.append(_convolution(width, 1))

    @staticmethod
    def _pair(inputs: int, outputs: int) -> list[nn.Module]:
        first, second = _convolution(inputs, outputs), _convolution(outputs, outputs)
        for layer in (first, second):  # with torch's default the signal dies out over these 21 layers
            nn.init.kaiming_normal_(layer.weight, nonlinearity="relu")
        return [first, nn.ReLU(), second, nn.ReLU()]

    def encode(self, curves: Tensor) -> Tensor:
        return self.encoder(_as_features(curves))

    def decode(self, latent: Tensor) -> Tensor:
        return self.decoder(latent)[:, 0, 0, : self.frames]


class Constrained(Network):
    """C-AET: two dense layers with tied unit-norm weights, pushed to be orthogonal and to decorrelate."""

    def __init__(self, frames: int, latent: int, width: int, constraint: float) -> None:
        super().__init__()
        self.constraint = constraint
        shapes = [(width, frames), (latent, width)]
        self.weights = nn.ParameterList(nn.init.orthogonal_(torch.empty(shape)) for shape in shapes)
        self.biases = nn.ParameterList(torch.zeros(size) for size in (width, latent, width, frames))

    def _unit(self) -> list[Tensor]:
        return [functional.normalize(weight, dim=1) for weight in self.weights]

    def encode(self, curves: Tensor) -> Tensor:
        outer, inner = self._unit()
        return functional.elu(curves @ outer.T + self.biases[0]) @ inner.T + self.biases[1]

    def decode(self, latent: Tensor) -> Tensor:
        outer, inner = self._unit()
        return functional.elu(latent @ inner + self.biases[2]) @ outer + self.biases[3]

    def penalty(self, latent: Tensor) -> Tensor:
        centred = latent - latent.mean(dim=0)  # torch.cov would wait for the GPU, and so could not be replayed
        products = [weight @ weight.T for weight in self._unit()] + [centred.T @ centred / (len(latent) - 1)]
        return self.constraint * torch.stack([p.triu(1).square().sum() / len(p) for p in products]).sum()
