"""Counts the steps of `locate` for whoever watches. How many there will be is not known beforehand."""

from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar

from tqdm import tqdm

from thermolib.progress import progress

_bar: ContextVar[tqdm | None] = ContextVar("bar", default=None)


@contextmanager
def shown(label: str) -> Iterator[None]:
    """Within this, each `advance` is counted under the `label`."""
    with progress(None, label) as bar:
        token = _bar.set(bar)
        try:
            yield
        finally:
            _bar.reset(token)


def advance() -> None:
    """Counts one step, if any are being `shown`."""
    if (bar := _bar.get()) is not None:
        bar.update()
