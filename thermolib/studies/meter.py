"""Time and peak memory of a piece of work, with the processes that it starts."""

import ctypes
import threading
import time
from collections.abc import Callable
from contextlib import suppress

import psutil

ENOUGH_SECONDS, MOST_RUNS = 3.0, 3


def _resident(process: psutil.Process, children: bool) -> int:
    with suppress(psutil.NoSuchProcess):  # a child may end while it is being read
        return sum(each.memory_info().rss for each in [process, *(process.children(True) if children else ())])
    return 0


def measure(work: Callable[[], object], held: int = 0, children: bool = False) -> dict[str, float]:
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
