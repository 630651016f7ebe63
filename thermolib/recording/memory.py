"""Refuses work that would not fit in memory, before it starts."""

import psutil

from thermolib.errors import InputError


def require_memory(size: int, remedy: str) -> None:
    """`size` is in bytes."""
    free = psutil.virtual_memory().available
    if size > free:
        raise InputError(f"This needs about {size / 1e9:.1f} GB of memory and {free / 1e9:.1f} GB is free: {remedy}.")
