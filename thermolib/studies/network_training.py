"""Trains paper B's four networks."""

from dataclasses import dataclass, replace
from functools import lru_cache
from pathlib import Path

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

from thermolib.reconstruct import networks
from thermolib.simulation.sections import SNRS_DB, Benchmark
from thermolib.store import Job, Result
from thermolib.training import (
    OptimiserName,
    device,
    optimise,
    seeded,
    weights_of,
    with_weights,
)


@dataclass(frozen=True)
class Recipe:
    """`specimens` masks, each at ten noise levels, are the samples. The defaults are the paper's."""

    specimens: int = 8000
    epochs: float = 100
    batch: int = 10
    learning_rate: float = 1e-3
    schedule: bool = False
    optimiser: OptimiserName = "amsgrad"
    grow: bool = False  # start each large network from its trained compact twin, at half the learning rate

    @property
    def samples(self) -> int:
        return self.specimens * len(SNRS_DB)

    @property
    def steps(self) -> int:
        return max(1, round(self.epochs * self.samples / self.batch))


@lru_cache(maxsize=1)
def examples(kind: str, specimens: int) -> tuple[Tensor, Tensor]:
    """Training inputs and masks, each (specimens × SNRs, 1, depth, y), on the device."""
    benchmark, inputs, masks = Benchmark(), [], []
    for mask, records in benchmark.batches("training", specimens, 200 if device().type == "cuda" else 10, device()):
        images = networks.network_input(kind, records.transpose(0, 1).flatten(0, 1), benchmark.fourier)
        inputs.append(images.half())  # float16 holds eight bits exactly
        masks.append(mask.bool().repeat_interleave(len(SNRS_DB), dim=0)[:, None])
    return torch.cat(inputs), torch.cat(masks)


def fit(
    name: str, recipe: Recipe, seed: int, checkpoint: Path | None, compact: Result | None = None
) -> tuple[nn.Module, np.ndarray]:
    """Binary cross-entropy, with a left-right flip half of the time. A large network may start from `compact`."""
    inputs, masks = examples(name.split("_")[0], recipe.specimens)

    @lru_cache(maxsize=1)
    def order(epoch: int) -> Tensor:
        return torch.tensor(np.random.default_rng([seed, epoch]).permutation(len(inputs)), device=device())

    def batch_loss(step: int) -> Tensor:
        epoch, first = divmod(step * recipe.batch, len(inputs))
        batch = order(epoch)[first : first + recipe.batch]
        half = len(batch) // 2
        x, y = (torch.cat([all_[batch[:half]].flip(-1), all_[batch[half:]]]).float() for all_ in (inputs, masks))
        return functional.binary_cross_entropy_with_logits(network(x), y)

    with seeded(seed):
        if compact:
            network = networks.deepen(with_weights(networks.build(name.replace("lrg", "cmp")), compact))
        else:
            network = networks.build(name).start_at(float(masks[:1000].float().mean().logit()))
        network.to(device())
        settings = (recipe.steps, recipe.learning_rate, recipe.schedule, recipe.optimiser)
        losses = optimise(network, batch_loss, *settings, checkpoint)
    return network, losses


def train_network(
    name: str, recipe: Recipe, seed: int = 0, compact: Result | None = None, checkpoint: Path | None = None
) -> Result:
    """Float16 weights, and the loss averaged over each hundredth of the run."""
    network, losses = fit(name, recipe, seed, checkpoint, compact)
    curve = [float(part.mean()) for part in np.array_split(losses, min(len(losses), 100))]
    return weights_of(network) | {"losses": curve}


def training_jobs(recipe: Recipe) -> dict[str, Job]:
    jobs: dict[str, Job] = {}
    for name in networks.NETWORKS:
        compact = jobs.get(name.replace("lrg", "cmp")) if recipe.grow else None
        own = replace(recipe, learning_rate=recipe.learning_rate / 2) if compact else recipe
        jobs[name] = Job(train_network, name=name, recipe=own, seed=int(bool(compact)), compact=compact)
    return jobs
