"""Removes a camera's line pattern from a section, as paper B does for its phantom (Fig. 12c)."""

import torch
from torch import Tensor

from thermolib.heat.slab import cosines


def remove_crosstalk(records: Tensor, keep_time: float = 0.05, keep_space: float = 0.2) -> Tensor:
    """(n, time, y) without the stripes that run along either axis.

    Stripes lie on the two axes of a section's 2-D spectrum, which are the spectra of its row means and
    column means. The lowest shares `keep_time` and `keep_space` of those hold the signal, and stay.
    """

    def fine_part(means: Tensor, keep: float) -> Tensor:
        low = cosines(means.shape[1], means)[: max(8, round(keep * means.shape[1]))]
        return means - means @ low.T @ low

    cleaned = torch.sub(records, fine_part(records.mean(dim=2), keep_time)[:, :, None])
    return cleaned.sub_(fine_part(records.mean(dim=1), keep_space)[:, None])
