"""Refuses work that would not fit in memory, before it starts."""

import psutil

from thermolib.errors import InputError


def free_memory() -> int:
    """The bytes that this process can still take."""
    free = psutil.virtual_memory().available
    if hasattr(psutil, "RLIMIT_AS"):  # what `ulimit -v` sets, as many clusters do
        process = psutil.Process()
        limit, _ = process.rlimit(psutil.RLIMIT_AS)
        if limit != psutil.RLIM_INFINITY:
            free = min(free, limit - process.memory_info().vms)
    return free


def require_memory(size: int, remedy: str) -> None:
    """Raises an InputError that ends with `remedy` unless this process can take `size` more bytes."""
    free = free_memory()
    if size > free:
        raise InputError(f"This needs about {size / 1e9:.1f} GB of memory and {free / 1e9:.1f} GB is free: {remedy}.")
