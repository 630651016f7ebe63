"""Muon (Jordan et al., 2024) for convolutions, which gets more out of each sample than Adam does.

torch's own takes only matrices and computes in bfloat16, which most laptop processors emulate slowly.
"""

from collections.abc import Iterable

import torch
from torch import Tensor


def orthogonalise(matrix: Tensor) -> Tensor:
    """Brings every singular value near 1, by five Newton-Schulz steps."""
    tall = matrix.shape[0] > matrix.shape[1]
    x = (matrix.T if tall else matrix) / (matrix.norm() + 1e-12)
    for _ in range(5):
        gram = x @ x.T
        x = torch.addmm(x, torch.addmm(gram, gram, gram, beta=-4.775, alpha=2.0315), x, beta=3.4445)
    return x.T if tall else x


class Muon(torch.optim.Optimizer):
    """Nesterov momentum, orthogonalised, and scaled so that Adam's learning rates and AdamW's decay suit it."""

    def __init__(self, parameters: Iterable[Tensor], learning_rate: float, weight_decay: float = 0.0) -> None:
        super().__init__(parameters, {"lr": learning_rate, "weight_decay": weight_decay})

    @torch.no_grad()
    def step(self) -> None:  # type: ignore[override]
        group = self.param_groups[0]
        for weight in group["params"]:
            momentum = self.state[weight].setdefault("momentum", torch.zeros_like(weight))
            momentum.lerp_(weight.grad, 0.1)
            direction = orthogonalise(weight.grad.lerp(momentum, 0.9).flatten(1))
            weight.mul_(1 - group["lr"] * group["weight_decay"])
            weight.sub_(0.2 * group["lr"] * max(direction.shape) ** 0.5 * direction.view(weight.shape))
