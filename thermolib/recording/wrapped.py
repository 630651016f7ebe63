"""Unsigned counts that wrapped round below zero when a dark frame was subtracted: −3 became 65,533."""

from dataclasses import replace
from threading import Lock

import numpy as np

from thermolib.recording.stack import BLOCK_VALUES, Index, Stack

NEGATIVE = 7 / 8  # of the range: counts above this may have wrapped
UNWRAPPED = "counts that had wrapped below zero are negative again"


def unwrap(stack: Stack) -> None:
    """Makes `stack` give such counts their sign. The file is only examined once a count is high enough to be one."""
    stored, has_wrapped, deciding = replace(stack), None, Lock()

    def read(index: Index) -> np.ndarray:
        nonlocal has_wrapped
        values = stored.read(index)
        size = 256.0**values.dtype.itemsize if values.dtype.kind == "u" else 2.0**16
        is_high = has_wrapped is None and NEGATIVE * size <= values.max() < size
        with deciding:  # several threads may be reading
            if is_high and has_wrapped is None:
                sample = stored.sample([range(0, length, 1 + length // 32) for length in stored.shape])
                these = values.flat[:: 1 + values.size // BLOCK_VALUES]
                if has_wrapped := _straddles_zero(np.r_[sample.ravel(), these], size):
                    stack.note = f"{stack.note}; {UNWRAPPED}" if stack.note else UNWRAPPED
        return np.where(values >= NEGATIVE * size, values - size, values) if has_wrapped else values

    stack.read = read


def _straddles_zero(counts: np.ndarray, size: float) -> bool:
    """Are there counts close to both ends of the range, and next to none on the way up to its top?

    The very ends are no evidence, since dead and saturated pixels lie there.
    """
    edges = [1, size / 32, size * 3 / 4, size * 15 / 16, size * 31 / 32, size - 1.5]
    low, _, below_top, _, top = np.histogram(counts, edges)[0]
    return bool(low and top > 10 * below_top and counts.min() >= 0 and counts.max() < size)
