"""Works through a large recording a block of pixels at a time, on all cores."""

from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from functools import cache
from typing import TypeVar

import numpy as np
from threadpoolctl import ThreadpoolController

BLOCK_VALUES = 2**20  # small enough to stay in the cache
FEWEST_PIXELS = 1024  # and wide enough for an efficient matrix product
Output = TypeVar("Output")


@cache
def _blas() -> ThreadpoolController:
    return ThreadpoolController().select(user_api="blas")


def map_blocks(function: Callable[[np.ndarray], Output], values: np.ndarray) -> Iterator[Output]:
    """`function` of each block of columns of `values` (time, pixels), in order.

    NumPy spreads only its matrix products over the cores. Here the same number of threads take a block each.
    """
    size = max(FEWEST_PIXELS, BLOCK_VALUES // len(values))
    blocks = np.split(values, range(size, values.shape[1], size), axis=1)
    threads = min((library["num_threads"] for library in _blas().info()), default=1)
    with _blas().limit(limits=1), ThreadPoolExecutor(threads) as pool:
        yield from pool.map(function, blocks)
