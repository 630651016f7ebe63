"""The singular value decomposition of one small matrix for each lateral mode, and products with its factors.

In memory the modes come last, so that each operation runs along many of them.
"""

from collections.abc import Callable

import numpy as np
import torch
from torch import Tensor

from thermolib.blocks import map_blocks

NEGLIGIBLE = 3e-7  # of the largest singular value
CLOSEST = 2e-3  # in log(1 + spread·κ): modes that lie closer than this are interpolated


class Factors:
    """U, s and V of the `matrices(kappa)`, which are smooth in log(1 + `spread`·κ), for the modes' `kappa` (modes,).

    A large frame has many modes of nearly the same κ, and only some of those are decomposed. The tables `left`,
    `values` and `right` hold them along their last axis.
    """

    def __init__(
        self, matrices: Callable[[np.ndarray], np.ndarray], kappa: np.ndarray, spread: float, device: torch.device | str
    ) -> None:
        distinct = np.unique(kappa)
        _, firsts = np.unique(np.log1p(spread * distinct) // CLOSEST, return_index=True)
        chosen = np.union1d(distinct[firsts], distinct[-1])
        parts = map_blocks(lambda block: _decompose(matrices(block[0])), chosen[None], 128)
        self.left, self.values, self.right = (
            torch.tensor(np.moveaxis(table, 0, -1).copy(), dtype=torch.float32, device=device)
            for table in _aligned(*map(np.concatenate, zip(*parts, strict=True)))
        )
        places = torch.tensor(np.interp(kappa, chosen, range(len(chosen))), device=device)
        self._neighbours, self._shares = (places.floor().long(), places.ceil().long()), places.frac().float()

    def for_each_mode(self, table: Tensor) -> Tensor:
        """(modes, ...) from one of the tables."""
        whole = table.new_empty(*table.shape[:-1], len(self._shares))
        for part, rows in zip(table, whole, strict=True):
            before, after = (part.gather(-1, numbers.expand_as(rows)) for numbers in self._neighbours)
            torch.lerp(before, after, self._shares, out=rows)
        return whole.movedim(-1, 0)


def _decompose(stack: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """U, s and V of a stack of matrices. In float64 the Gram matrix resolves s to 1e-8, which is enough."""
    squares, right = np.linalg.eigh(stack.mT @ stack)
    values = np.sqrt(squares.clip(min=0))
    values *= values > NEGLIGIBLE * values[:, -1:]
    return stack @ (right / np.where(values > 0, values, np.inf)[:, None]), values, right


def _aligned(left: np.ndarray, values: np.ndarray, right: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """A singular vector's sign is arbitrary. Here each takes that of the one before, so that they can be blended."""
    turns = np.where((right[1:] * right[:-1]).sum(axis=1) < 0, -1, 1)
    signs = np.vstack([np.ones(values.shape[1]), turns]).cumprod(axis=0)[:, None]
    return left * signs, values, right * signs


def mode_by_mode(vectors: Tensor, matrices: Tensor) -> Tensor:
    """`vectors` (n, modes, a) times `matrices` (modes, a, b) gives (n, modes, b). torch's product is slow for these."""
    terms = zip(vectors.mT[:, :, None].unbind(1), matrices.permute(1, 2, 0), strict=True)
    total = torch.mul(*next(terms))
    for column, rows in terms:
        total.addcmul_(column, rows)
    return total.mT
