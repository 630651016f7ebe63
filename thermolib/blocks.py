"""Works through a large recording a block of pixels at a time, on all cores."""

from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import AbstractContextManager
from functools import cache
from typing import TypeVar

import numpy as np
from threadpoolctl import ThreadpoolController

BLOCK_VALUES = 2**20  # small enough to stay in the cache
Output = TypeVar("Output")


@cache
def _blas() -> ThreadpoolController:
    return ThreadpoolController().select(user_api="blas")


def one_thread() -> AbstractContextManager[object]:
    """For a small decomposition between passes. BLAS threads spin for a while after one, and would slow the next."""
    return _blas().limit(limits=1)


def reuse_freed_memory() -> None:
    """Call it before many steps that each take a few megabytes, or Linux would clear new memory for every one.

    Once glibc has freed an array of this size, it keeps what smaller ones free. Elsewhere this does nothing.
    """
    np.empty(30 * 2**20, np.uint8)


def map_blocks(function: Callable[[np.ndarray], Output], values: np.ndarray, size: int = 0) -> Iterator[Output]:
    """`function` of each block of `values` (time, pixels, ...), in order. A block has `size` pixels, if that is given.

    NumPy spreads only its matrix products over the cores. Here the same number of threads take a block each.
    """
    size = size or max(512, BLOCK_VALUES // len(values))
    blocks = np.split(values, range(size, values.shape[1], size), axis=1)
    threads = min((library["num_threads"] for library in _blas().info()), default=1)
    with one_thread(), ThreadPoolExecutor(threads) as pool:
        yield from pool.map(function, blocks)
