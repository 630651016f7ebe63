"""Takes a small network's training steps on a GPU up to ten times faster, by replaying them as a CUDA graph.

Such a step is a few hundred tiny kernels, and Python takes far longer to launch them than the GPU to run them.
"""

from collections.abc import Callable

import torch
from torch import Tensor
from torch.optim import Optimizer

WARM_UP = 3  # steps that run as usual, during which cuDNN and the optimisers set themselves up


class Replayed:
    """Stands in for `take_step(step, learning_rate)`, which it records once and then replays.

    `take_step` gets both as tensors, the step with shape (1,), and must never ask the GPU for a value.
    """

    def __init__(self, take_step: Callable[[Tensor, Tensor], None], optimisers: list[Optimizer]) -> None:
        self.take_step, self.optimisers, self.calls = take_step, optimisers, 0
        self.step, self.learning_rate = torch.zeros(1, dtype=torch.long).cuda(), torch.zeros(()).cuda()
        self.graph, self.stream = torch.cuda.CUDAGraph(), torch.cuda.Stream()

    def __call__(self, step: int, learning_rate: float) -> None:
        self.step.fill_(step)
        self.learning_rate.fill_(learning_rate)
        if self.calls == WARM_UP:
            self._record()
        if self.calls < WARM_UP:
            self._warm_up()
        else:
            self.graph.replay()
        self.calls += 1

    def _warm_up(self) -> None:
        self.stream.wait_stream(torch.cuda.current_stream())
        with torch.cuda.stream(self.stream):
            self.take_step(self.step, self.learning_rate)
        torch.cuda.current_stream().wait_stream(self.stream)

    def _record(self) -> None:
        for optimiser in self.optimisers:
            optimiser.param_groups[0]["capturable"] = True
        with torch.cuda.graph(self.graph, stream=self.stream, capture_error_mode="thread_local"):
            self.take_step(self.step, self.learning_rate)
