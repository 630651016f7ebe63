"""Trains paper B's networks: the shipped four, and the many of Figs. 6-7."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import lru_cache
from pathlib import Path

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

from thermolib.reconstruct import networks
from thermolib.simulation.sections import SNRS_DB, Benchmark, Split
from thermolib.store import Job, Result
from thermolib.training import (
    OptimiserName,
    device,
    exact_convolutions,
    in_batches,
    optimise,
    seeded,
    trained,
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
    first_specimen: int = 0
    shrink: int = 1  # makes the grid this many times coarser
    rounded: bool = True  # the input, to 8 bits

    @property
    def samples(self) -> int:
        return self.specimens * len(SNRS_DB)

    @property
    def steps(self) -> int:
        return max(1, round(self.epochs * self.samples / self.batch))


@lru_cache(maxsize=2)
def _examples(kind: str, split: Split, first: int, count: int, shrink: int, rounded: bool) -> tuple[Tensor, Tensor]:
    benchmark, inputs, masks = Benchmark(shrink), [], []
    on_gpu = split == "training" and device().type == "cuda"  # the other splits' noise is the same everywhere
    for mask, records in benchmark.batches(split, count, first, *((200, device()) if on_gpu else ())):
        records = records.to(device()).transpose(0, 1).flatten(0, 1)
        images = networks.network_input(kind, records, benchmark.fourier, benchmark.depth, rounded=rounded)
        inputs.append(images.half() if rounded else images)  # float16 holds eight bits exactly
        masks.append(mask.to(device()).bool().repeat_interleave(len(SNRS_DB), dim=0)[:, None])
    return torch.cat(inputs), torch.cat(masks)


def examples(name: str, recipe: Recipe, split: Split, specimens: int) -> tuple[Tensor, Tensor]:
    """Inputs and masks, each (specimens × SNRs, 1, depth, y), with the SNR changing fastest."""
    first = recipe.first_specimen if split == "training" else 0
    return _examples(name.split("_")[0], split, first, specimens, recipe.shrink, recipe.rounded)


def _starting_point(name: str, start: Result | None, share: Tensor) -> nn.Module:
    network = networks.build(name)
    if start is None:
        return network.start_at(float(share.logit()))
    if start.keys() >= network.state_dict().keys():
        return with_weights(network, start)
    return networks.deepen(with_weights(networks.build(name.replace("lrg", "cmp")), start))


def fit(
    name: str, recipe: Recipe, seed: int, checkpoint: Path | None, start: Result | None = None
) -> tuple[nn.Module, np.ndarray]:
    """Binary cross-entropy, with a left-right flip half of the time.

    `start` holds weights to go on from: the network's own, or its compact twin's.
    """
    inputs, masks = examples(name, recipe, "training", recipe.specimens)

    @lru_cache(maxsize=1)
    def order(epoch: int) -> Tensor:
        return torch.tensor(np.random.default_rng([seed, epoch]).permutation(len(inputs)), device=device())

    def batch_loss(step: int) -> Tensor:
        epoch, first = divmod(step * recipe.batch, len(inputs))
        batch = order(epoch)[first : first + recipe.batch]
        half = len(batch) // 2
        x, y = (torch.cat([all_[batch[:half]].flip(-1), all_[batch[half:]]]).float() for all_ in (inputs, masks))
        return functional.binary_cross_entropy_with_logits(network(x), y)

    with seeded(seed), exact_convolutions():
        network = _starting_point(name, start, masks[:1000].float().mean()).to(device())
        settings = (recipe.steps, recipe.learning_rate, recipe.schedule, recipe.optimiser)
        losses = optimise(network, batch_loss, *settings, checkpoint)
    return network, losses


def train_network(
    name: str, recipe: Recipe, seed: int = 0, start: Result | None = None, checkpoint: Path | None = None
) -> Result:
    return trained(*fit(name, recipe, seed, checkpoint, start))


def training_jobs(recipe: Recipe, further: Sequence[Recipe] = ()) -> dict[str, Job]:
    """The four networks by `recipe`. hybrid_lrg then trains on by each of `further`."""
    jobs: dict[str, Job] = {}
    for name in networks.NETWORKS:
        compact = jobs.get(name.replace("lrg", "cmp")) if recipe.grow else None
        own = replace(recipe, learning_rate=recipe.learning_rate / 2) if compact else recipe
        jobs[name] = Job(train_network, name=name, recipe=own, seed=int(bool(compact)), start=compact)
    for seed, more in enumerate(further, 2):
        jobs["hybrid_lrg"] = Job(train_network, name="hybrid_lrg", recipe=more, seed=seed, start=jobs["hybrid_lrg"])
    return jobs


def samples_seen(job: Job) -> int:
    """By one of the `training_jobs`, counting those of the networks that it started from."""
    recipe = job.settings["recipe"]
    return recipe.steps * recipe.batch + sum(map(samples_seen, job.needs))


def evaluate(network: nn.Module, inputs: Tensor, masks: Tensor) -> Result:
    """Mean cross-entropy, and mean squared error at each SNR."""
    logits, truth = (torch.from_numpy(in_batches(lambda x: network(x.float()), inputs, 10)), masks.cpu().float())
    squares = (logits.sigmoid() - truth).square().mean(dim=(1, 2, 3)).view(-1, len(SNRS_DB))
    entropy = functional.binary_cross_entropy_with_logits(logits, truth)
    return {"entropy": float(entropy), "mse": squares.mean(dim=0).tolist()}


def learn(
    name: str, recipe: Recipe, seed: int, held_out: int, start: Result | None = None, checkpoint: Path | None = None
) -> Result:
    """Trains a network, and scores it on up to `held_out` training and as many validation specimens."""
    network, _ = fit(name, recipe, seed, checkpoint, start)
    seen = (part[: held_out * len(SNRS_DB)] for part in examples(name, recipe, "training", recipe.specimens))
    unseen = examples(name, recipe, "validation", held_out)
    return {"training": evaluate(network, *seen), "validation": evaluate(network, *unseen)}
