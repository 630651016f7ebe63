"""Trains paper B's networks on simulated sections, at full size or on a coarser grid.

A network's name is its input and its size, as in "hybrid_lrg".
"""

from dataclasses import dataclass, replace
from functools import lru_cache
from pathlib import Path

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from thermolib.nn.training import OptimiserName, device, half_precision, in_batches, optimise, seeded
from thermolib.reconstruct import networks
from thermolib.simulation.sections import SNRS_DB, Sections, Split
from thermolib.store import Result

SPECIMENS_APART = 100_000  # each seed has specimens of its own
Examples = tuple[Tensor, Tensor]


@dataclass(frozen=True)
class Recipe:
    """How a network is trained, by default as in the paper. Each specimen gives ten noisy samples."""

    specimens: int = 8000
    epochs: float = 100
    batch: int = 10
    learning_rate: float = 1e-3
    schedule: bool = False
    optimiser: OptimiserName = "amsgrad"
    weight_decay: float = 0.0
    bfloat16: bool = False
    shrink: int = 1  # makes the grid this many times coarser
    validation: int = 1000  # specimens, on which the best weights are chosen; with none, the last are kept

    @property
    def samples(self) -> int:
        return self.specimens * len(SNRS_DB)

    @property
    def steps(self) -> int:
        return max(1, round(self.epochs * self.samples / self.batch))

    def tiny(self) -> "Recipe":
        """Three steps of two samples."""
        return replace(self, specimens=1, epochs=0.6, batch=2, validation=min(1, self.validation))


@lru_cache(maxsize=6)
def examples(name: str, split: Split, specimens: int, shrink: int = 1, seed: int = 0) -> Examples:
    """What the network `name` sees, (samples, 1, depth, y); and the true sources, (specimens, 1, depth, y).

    Sample n belongs to specimen n // 10, and has the SNR `SNRS_DB[n % 10]`.
    """
    simulator, pictures, truths = Sections(shrink), [], []
    for sources, records in simulator.batches(split, specimens, SPECIMENS_APART * seed):
        records = records.to(device()).transpose(0, 1).flatten(0, 1)
        levels = networks.network_input(name, records, simulator.fourier, simulator.depth)
        pictures.append(levels.byte() if levels.equal(levels.round()) else levels)
        truths.append(sources.to(device()).bool()[:, None])
    return torch.cat(pictures), torch.cat(truths)


def evaluate(network: networks.Network, examples: Examples, bfloat16: bool = False) -> Result:
    """The mean cross-entropy `loss`, and the `mse` at each SNR."""
    pictures, truths = examples
    with half_precision(bfloat16):
        logits = torch.from_numpy(in_batches(lambda x: network(x.float()).float(), pictures, 20))
    logits = logits.unflatten(0, (len(truths), len(SNRS_DB)))
    wanted = truths[:, None].cpu().float().expand_as(logits)
    loss = functional.binary_cross_entropy_with_logits(logits, wanted)
    return {"loss": float(loss), "mse": (logits.sigmoid() - wanted).square().mean(dim=(0, 2, 3, 4)).tolist()}


def _untrained(name: str, pictures: Tensor, truths: Tensor) -> networks.Network:
    """A network that standardises `pictures`, and begins by answering the share of source pixels everywhere."""
    network = networks.build(name).to(device())
    mean, mean_square = (
        torch.cat([part.float().pow(power).mean(dim=(1, 2, 3)) for part in pictures.split(100)]).mean()
        for power in (1, 2)
    )
    network.mean, network.deviation = mean, (mean_square - mean**2).sqrt()
    network.start_at(truths[:100].float().mean().logit())
    return network


def fit(name: str, recipe: Recipe, seed: int, checkpoint: Path | None = None) -> tuple[networks.Network, np.ndarray]:
    """The trained network, and its loss at each step. Half of each batch is flipped from left to right.

    Networks with one seed get the same specimens in the same order, and the same start if they are of one size.
    """
    kind = name.split("_")[0]
    pictures, truths = examples(kind, "training", recipe.specimens, recipe.shrink, seed)
    rng = np.random.default_rng(seed)
    order = np.concatenate([rng.permutation(len(pictures)) for _ in range(int(recipe.epochs) + 1)])
    batches = torch.tensor(np.resize(order, (recipe.steps, recipe.batch)), device=pictures.device)

    def batch_loss(step: int | Tensor) -> Tensor:
        flipped, plain = batches[step].flatten().tensor_split(2)
        x = torch.cat([pictures[flipped].flip(-1), pictures[plain]])
        y = torch.cat([truths[flipped // len(SNRS_DB)].flip(-1), truths[plain // len(SNRS_DB)]])
        return functional.binary_cross_entropy_with_logits(network(x.float()), y.float())

    def validation_loss() -> float:
        held_out = examples(kind, "validation", recipe.validation, recipe.shrink, seed)
        return evaluate(network, held_out, recipe.bfloat16)["loss"]

    with seeded(seed):
        network = _untrained(name, pictures, truths)
    settings = (recipe.steps, recipe.learning_rate, recipe.schedule, recipe.optimiser, checkpoint, recipe.bfloat16)
    validate = validation_loss if recipe.validation else None
    return network, optimise(network, batch_loss, *settings, recipe.weight_decay, validate, replay=True)
