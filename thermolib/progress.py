"""Progress bars, which show in a terminal or a notebook and never in a log."""

import os
import sys
from collections.abc import Iterable

from tqdm import tqdm

NO_BARS_VARIABLE = "TQDM_DISABLE"


def is_watched() -> bool:
    """Does stderr go to a terminal or a notebook? A kernel cannot see who reads it, so whoever starts one tells it."""
    is_notebook = type(sys.stderr).__module__.startswith("ipykernel")
    return (is_notebook or sys.stderr.isatty()) and not os.environ.get(NO_BARS_VARIABLE)


def progress(items: Iterable[object] | None, label: str, total: int | None = None, delay_s: float = 2) -> tqdm:
    """`items`, with a bar for as long as they last beyond `delay_s`. Without them, call its `update` at each step."""
    return tqdm(items, label, total, leave=False, delay=delay_s, mininterval=0.5, disable=not is_watched())
