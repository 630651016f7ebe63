"""Time and peak memory of a piece of work, with the processes that it starts; and paper B's baseline for speed."""

import ctypes
import threading
import time
from collections.abc import Callable
from contextlib import suppress

import numpy as np
import psutil
from torch import Tensor

from thermolib.reconstruct import waves

ENOUGH_SECONDS, MOST_RUNS = 3.0, 3


def _resident(process: psutil.Process, children: bool) -> int:
    with suppress(psutil.NoSuchProcess):  # a child may end while it is being read
        return sum(each.memory_info().rss for each in [process, *(process.children(True) if children else ())])
    return 0


def time_and_memory(work: Callable[[], object], held: int = 0, children: bool = False) -> dict[str, float]:
    """`seconds` of the best of a few runs, and `gb`: the most by which resident memory rose during them.

    `held` bytes, those of the input, are added to that. With `children` the work is a command, which is run once.
    """
    process, done = psutil.Process(), threading.Event()
    seconds: list[float] = []
    with suppress(AttributeError, OSError, TypeError):  # glibc keeps freed memory, whose reuse would go unseen
        ctypes.CDLL(None).malloc_trim(0)
    sizes = [_resident(process, children)]

    def watch() -> None:
        while not done.wait(0.25 if children else 0.01):
            sizes.append(_resident(process, children))

    threading.Thread(target=watch, daemon=True).start()
    try:
        while len(seconds) < (1 if children else MOST_RUNS) and sum(seconds) < ENOUGH_SECONDS:
            started = time.perf_counter()
            work()
            seconds.append(time.perf_counter() - started)
    finally:
        done.set()
    return {"seconds": min(seconds), "gb": (held + max(sizes) - sizes[0]) / 1e9}


def dense_admm(frames: int, fourier: float) -> Callable[[Tensor], None]:
    """Only the matrix products of paper B's first stage: one inverse and 20 iterations a section, in float64."""
    matrix = waves.kernel(frames, frames, fourier) @ np.linalg.inv(waves.abel_matrix(frames))
    gram = matrix.T @ matrix

    def solve(sections: Tensor) -> None:
        for record in sections.double().numpy():
            inverse = np.linalg.inv(gram + 1e-2 * np.eye(frames))
            for _ in range(waves.ITERATIONS):
                inverse @ record

    return solve
