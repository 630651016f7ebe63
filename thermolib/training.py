"""The one training loop, shared by every network."""

import io
import sys
import time
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager
from pathlib import Path

import numpy as np
import torch
from torch import Tensor, nn
from tqdm import tqdm

from thermolib.store import write_atomically

CHECKPOINT_SECONDS = 120


def device() -> torch.device:
    return torch.device("cuda" if torch.cuda.is_available() else "cpu")


def exact_convolutions() -> AbstractContextManager[None]:
    """A GPU otherwise rounds a convolution's inputs to ten bits, which buries faint defects."""
    return torch.backends.cudnn.flags(enabled=True, benchmark=True, allow_tf32=False)


@contextmanager
def seeded(seed: int) -> Iterator[None]:
    """Seeds torch for the block and leaves the caller's random stream as it was."""
    with torch.random.fork_rng():
        torch.manual_seed(seed)
        yield


def one_cycle(progress: float) -> float:
    """The learning rate as a share of its peak: up over the first tenth, then down a half cosine."""
    if progress < 0.1:
        return 0.04 + 9.6 * progress
    return 0.5 + 0.5 * float(np.cos(np.pi * (progress - 0.1) / 0.9))


def optimise(
    network: nn.Module,
    batch_loss: Callable[[int], Tensor],
    steps: int,
    learning_rate: float,
    schedule: bool = True,
    amsgrad: bool = False,
    half: bool = False,
    checkpoint: Path | None = None,
) -> np.ndarray:
    """Adam on `batch_loss(step)`; returns the loss at each step, shape (steps,).

    `schedule` adds `one_cycle` and clips gradients to norm 1. With `checkpoint`, progress is saved
    there every few minutes and taken up again by the next call. `half` computes in float16 on a GPU.
    """
    optimiser = torch.optim.Adam(network.parameters(), learning_rate, amsgrad=amsgrad, fused=True)
    losses = torch.zeros(steps, device=next(network.parameters()).device)
    half = half and losses.is_cuda
    scaler = torch.GradScaler("cuda", enabled=half)
    first = _resume(checkpoint, network, optimiser, losses) if checkpoint and checkpoint.exists() else 0
    saved_at = time.monotonic()
    network.train()
    torch.set_flush_denormal(True)  # dying units leave denormals, which slow a CPU severalfold
    try:
        for step in tqdm(range(first, steps), "training", leave=False, delay=20, mininterval=2, file=sys.stderr):
            optimiser.param_groups[0]["lr"] = learning_rate * (one_cycle(step / steps) if schedule else 1)
            optimiser.zero_grad()
            with torch.autocast(losses.device.type, enabled=half):
                loss = batch_loss(step)
            scaler.scale(loss).backward()
            if schedule:
                scaler.unscale_(optimiser)
                nn.utils.clip_grad_norm_(network.parameters(), 1.0, foreach=True)
            scaler.step(optimiser)
            scaler.update()
            losses[step] = loss.detach()
            if checkpoint and time.monotonic() - saved_at > CHECKPOINT_SECONDS:
                _save(checkpoint, network, optimiser, losses[: step + 1])
                saved_at = time.monotonic()
    finally:
        torch.set_flush_denormal(False)
    network.eval()
    if checkpoint:
        checkpoint.unlink(missing_ok=True)
    return losses.cpu().numpy()


def _save(path: Path, network: nn.Module, optimiser: torch.optim.Optimizer, losses: Tensor) -> None:
    tensors = {"losses": losses} | {f"network/{name}": value for name, value in network.state_dict().items()}
    for index, state in optimiser.state_dict()["state"].items():
        tensors |= {f"adam/{index}/{name}": value for name, value in state.items()}
    packed = io.BytesIO()
    np.savez(packed, allow_pickle=False, **{name: value.cpu().numpy() for name, value in tensors.items()})
    write_atomically(path, packed.getvalue())


def _resume(path: Path, network: nn.Module, optimiser: torch.optim.Optimizer, losses: Tensor) -> int:
    with np.load(path, allow_pickle=False) as file:
        saved = {name: torch.from_numpy(value) for name, value in file.items()}
    network.load_state_dict({name: saved[f"network/{name}"] for name in network.state_dict()})
    state = optimiser.state_dict()
    for name, value in saved.items():
        if name.startswith("adam/"):
            _, index, part = name.split("/")
            state["state"].setdefault(int(index), {})[part] = value
    optimiser.load_state_dict(state)
    losses[: len(saved["losses"])] = saved["losses"]
    return len(saved["losses"])


@torch.no_grad()
def in_batches(function: Callable[[Tensor], Tensor], inputs: Tensor, size: int) -> np.ndarray:
    """`function` over the first axis of `inputs`, `size` at a time on the device."""
    with exact_convolutions():
        return torch.cat([function(part.to(device())).cpu() for part in inputs.split(size)]).numpy()


def weights_of(network: nn.Module) -> dict[str, np.ndarray]:
    """Float16 arrays, as they are shipped and scored."""
    return {name: value.half().cpu().numpy() for name, value in network.state_dict().items()}


def with_weights(network: nn.Module, weights: dict[str, np.ndarray]) -> nn.Module:
    network.load_state_dict({name: torch.tensor(weights[name]) for name in network.state_dict()})
    return network.to(device()).eval()


def count_weights(network: nn.Module) -> int:
    return sum(parameter.numel() for parameter in network.parameters())
