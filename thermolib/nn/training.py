"""The one training loop, shared by every network."""

import io
import math
import time
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager
from pathlib import Path
from typing import Any, Literal, TypeVar

import numpy as np
import torch
from torch import Tensor, nn
from torch.optim import Optimizer

from thermolib.blocks import reuse_freed_memory
from thermolib.nn.graphs import Replayed
from thermolib.nn.optimiser import Muon
from thermolib.progress import progress
from thermolib.store import probes
from thermolib.store.files import Result, write_atomically

CHECKPOINT_SECONDS = 120
VALIDATIONS = 16  # in one training
OptimiserName = Literal["adam", "amsgrad", "muon"]
AnyNetwork = TypeVar("AnyNetwork", bound=nn.Module)


def device() -> torch.device:
    """A CUDA or ROCm GPU if torch sees one, and otherwise the CPU. Apple's GPU lacks the float64 that we need.

    The store's probes stay on the CPU, to be repeatable.
    """
    if probe := probes.running.get():
        probe.wants_device = True
        return torch.device("cpu")
    return torch.device("cuda" if torch.cuda.is_available() else "cpu")


@contextmanager
def exact_arithmetic() -> Iterator[None]:
    """Keeps a GPU from rounding a convolution's inputs to ten bits, and from choosing its algorithms by timing.

    The first buries faint defects and the second makes runs differ. `optimise` and `in_batches` both apply it.
    """
    cudnn: Any = torch.backends.cudnn
    before = cudnn.benchmark, cudnn.deterministic, cudnn.conv.fp32_precision
    cudnn.benchmark, cudnn.deterministic, cudnn.conv.fp32_precision = False, True, "ieee"
    try:
        yield
    finally:
        cudnn.benchmark, cudnn.deterministic, cudnn.conv.fp32_precision = before


def half_precision(wanted: bool) -> AbstractContextManager[None]:
    """Matrix products and convolutions in bfloat16, if `wanted` and the processor need not emulate it."""
    if device().type == "cuda":
        native = torch.cuda.is_bf16_supported(including_emulation=False)
    else:
        native = torch.cpu._is_avx512_bf16_supported()
    return torch.autocast(device().type, torch.bfloat16, enabled=wanted and native and not probes.running.get())


@contextmanager
def seeded(seed: int) -> Iterator[None]:
    """Seeds torch for the block and leaves the caller's random stream as it was."""
    with torch.random.fork_rng():
        torch.manual_seed(seed)
        yield


def one_cycle(done: float) -> float:
    """The learning rate as a share of its peak: up over the first tenth, then down a half cosine."""
    if done < 0.1:
        return 0.04 + 9.6 * done
    return 0.5 + 0.5 * float(np.cos(np.pi * (done - 0.1) / 0.9))


def _optimisers(network: nn.Module, name: OptimiserName, learning_rate: float, weight_decay: float) -> list[Optimizer]:
    """Muon takes the kernels between wide layers and leaves the rest to Adam."""
    kernels = {p: name == "muon" and p.ndim == 4 and min(p.shape[:2]) >= 8 for p in network.parameters()}
    rest = [parameter for parameter, taken in kernels.items() if not taken]
    adam = torch.optim.Adam(rest, learning_rate, amsgrad=name == "amsgrad", fused=True)
    return [adam, Muon([p for p in kernels if kernels[p]], learning_rate, weight_decay)] if name == "muon" else [adam]


def optimise(
    network: nn.Module,
    batch_loss: Callable[[Any], Tensor],
    steps: int,
    learning_rate: float,
    schedule: bool = True,
    optimiser: OptimiserName = "adam",
    checkpoint: Path | None = None,
    bfloat16: bool = False,
    weight_decay: float = 0.0,
    validation_loss: Callable[[], float] | None = None,
    watch: Callable[[int], None] | None = None,
    replay: bool = False,
) -> np.ndarray:
    """Minimises `batch_loss(step)`; returns the loss at each step, shape (steps,).

    `schedule` adds `one_cycle` and clips gradients to norm 1. With `checkpoint`, progress is saved
    there every few minutes and taken up again by the next call. `bfloat16` nearly doubles the speed where
    `half_precision` finds it; the weights stay float32. `weight_decay` acts on the kernels that Muon takes.
    With a `validation_loss`, which is taken at even intervals, the network ends with the weights that had the lowest.
    `watch` is called before each step with its number. `replay` lets a GPU record one step and repeat it, which suits a
    `batch_loss` that does all its work on the device and accepts the step as a tensor of shape (1,).

    >>> import torch
    >>> from torch import nn
    >>> from thermolib.nn import optimise
    >>> line, x = nn.Linear(1, 1), torch.linspace(-1, 1, 20)[:, None]
    >>> losses = optimise(line, lambda step: (line(x) - 2 * x).square().mean(), steps=200, learning_rate=0.1)
    >>> round(line.weight.item(), 1)
    2.0
    """
    optimisers = _optimisers(network, optimiser, learning_rate, weight_decay)
    losses = torch.zeros(steps, device=next(network.parameters()).device)
    best: dict[str, Tensor] = {}
    first = _resume(checkpoint, network, optimisers, losses, best) if checkpoint and checkpoint.exists() else 0
    probe = probes.running.get()
    initial = _all_weights(network) if probe else 0

    def take_step(step: Any, rate: Any) -> None:
        network.zero_grad()
        with exact_arithmetic():
            with half_precision(bfloat16):
                loss = batch_loss(step)
            loss.backward()
        if probe:
            probe.observed.append({"loss": loss.item(), "gradients": _swap_gradients(network, step)})
        if schedule:
            nn.utils.clip_grad_norm_(network.parameters(), 1.0, foreach=True)
        for each in optimisers:
            each.param_groups[0]["lr"] = rate
            with half_precision(bfloat16):
                each.step()
        losses[step] = loss.detach()

    advance = Replayed(take_step, optimisers) if replay and losses.is_cuda else take_step
    saved_at = time.monotonic()
    network.train()
    reuse_freed_memory()
    torch.set_flush_denormal(True)  # dying units leave denormals, which slow a CPU severalfold
    try:
        for step in progress(range(first, steps), "training"):
            if watch:
                watch(step)
            advance(step, learning_rate * (one_cycle(step / steps) if schedule else 1))
            if validation_loss and (steps - 1 - step) % math.ceil(steps / VALIDATIONS) == 0:
                held_out = torch.tensor(validation_loss())
                if held_out < best.get("loss", math.inf):
                    best = {name: value.clone() for name, value in network.state_dict().items()} | {"loss": held_out}
            if checkpoint and time.monotonic() - saved_at > CHECKPOINT_SECONDS:
                _save(checkpoint, network, optimisers, losses[: step + 1], best)
                saved_at = time.monotonic()
    finally:
        torch.set_flush_denormal(False)
    network.load_state_dict(best, strict=False)
    network.eval()
    if checkpoint:
        checkpoint.unlink(missing_ok=True)
    if probe:  # a few steps hardly change a network's output, but they show in this
        probe.observed.append({"change of the weights": (_all_weights(network) - initial).numpy()})
    return losses.cpu().numpy()


def _swap_gradients(network: nn.Module, seed: int) -> list[float]:
    """Returns the gradients' norms, and puts seeded noise in their place.

    Adam and Muon magnify the round-off in small gradients a thousandfold. So a probe checks the gradients and the
    optimiser apart.
    """
    gradients = [parameter.grad for parameter in network.parameters() if parameter.grad is not None]
    norms, generator = [float(gradient.norm()) for gradient in gradients], torch.Generator().manual_seed(seed)
    for gradient in gradients:
        gradient.copy_(torch.rand(gradient.shape, generator=generator) - 0.5)
    return norms


def _all_weights(network: nn.Module) -> Tensor:
    return torch.cat([parameter.detach().flatten() for parameter in network.parameters()])


def _save(path: Path, network: nn.Module, optimisers: list[Optimizer], losses: Tensor, best: Result) -> None:
    tensors = {"losses": losses} | {f"network/{name}": value for name, value in network.state_dict().items()}
    tensors |= {f"best/{name}": value for name, value in best.items()}
    for number, optimiser in enumerate(optimisers):
        for index, state in optimiser.state_dict()["state"].items():
            tensors |= {f"{number}/{index}/{name}": value for name, value in state.items()}
    packed = io.BytesIO()
    arrays: Result = {name: value.cpu().numpy() for name, value in tensors.items()}
    np.savez(packed, **arrays)
    write_atomically(path, packed.getvalue())


def _resume(path: Path, network: nn.Module, optimisers: list[Optimizer], losses: Tensor, best: Result) -> int:
    with np.load(path, allow_pickle=False) as file:
        saved = {name: torch.from_numpy(value) for name, value in file.items()}
    network.load_state_dict({name: saved[f"network/{name}"] for name in network.state_dict()})
    best.update({name.removeprefix("best/"): saved[name] for name in saved if name.startswith("best/")})
    for number, optimiser in enumerate(optimisers):
        state, parameters = optimiser.state_dict(), optimiser.param_groups[0]["params"]
        for name in (name for name in saved if name.startswith(f"{number}/")):
            _, index, part = name.split("/")
            # The fused Adam walks memory, so a moment must be laid out as its parameter is.
            value = torch.empty_like(parameters[int(index)]).copy_(saved[name]) if saved[name].ndim else saved[name]
            state["state"].setdefault(int(index), {})[part] = value
        optimiser.load_state_dict(state)
    losses[: len(saved["losses"])] = saved["losses"]
    return len(saved["losses"])


@torch.no_grad()
def in_batches(function: Callable[[Tensor], Tensor], inputs: Tensor, size: int) -> np.ndarray:
    """`function` over the first axis of `inputs`, `size` at a time on the device."""
    with exact_arithmetic():
        parts = progress(inputs.split(size), "applying the network")
        return torch.cat([function(part.to(device())).cpu() for part in parts]).numpy()


def trained(network: nn.Module, losses: np.ndarray) -> Result:
    """What a training stores: float16 weights, and the loss averaged over each hundredth of the run."""
    curve = [float(part.mean()) for part in np.array_split(losses, min(len(losses), 100))]
    return {name: value.half().cpu().numpy() for name, value in network.state_dict().items()} | {"losses": curve}


def with_weights(network: AnyNetwork, weights: dict[str, np.ndarray]) -> AnyNetwork:
    """`network` with the stored `weights`, on the device and ready to predict."""
    network.load_state_dict({name: torch.tensor(weights[name]) for name in network.state_dict()})
    return network.to(device()).eval()


def count_weights(network: nn.Module) -> int:
    """The number of trainable numbers."""
    return sum(parameter.numel() for parameter in network.parameters())
