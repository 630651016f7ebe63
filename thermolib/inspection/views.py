"""Paper A's methods on an inspected recording, and their scores against known defects."""

from collections.abc import Iterable, Mapping
from typing import NamedTuple

import numpy as np
import pandas as pd

from thermolib import metrics
from thermolib.enhance.method import Method
from thermolib.inspection.analysis import Analysis

SPELT_OUT = {
    "Masked-CAAE": "masked autoencoder",
    "PCA": "principal components",
    "TSR": "signal reconstruction",
    "PPT": "pulsed phase",
    "Raw": "raw frames",
}


class Views(NamedTuple):
    """By the method's name: its `images` (k, y, x) and their `titles`, or why it was `left_out`."""

    images: dict[str, np.ndarray]
    titles: dict[str, list[str]]
    left_out: dict[str, str]


def other_views(result: Analysis, methods: Iterable[Method]) -> Views:
    """Fits each of the `methods` that suits the recording."""
    cooling, views = result.history.cooling, Views({}, {}, {})
    unit = "frames" if result.history.recording.times is None else "s"
    for method in methods:
        if reason := method.objection(cooling):
            views.left_out[method.name] = reason
        else:
            views.images[method.name] = method.fit_transform(cooling)
            views.titles[method.name] = method.titles(cooling, unit)
    return views


def clearest(result: Analysis, views: Views, count: int) -> dict[str, np.ndarray]:
    """By title, each method's `count` images that agree best with the findings, or look most spotted without any."""
    chosen, listed = dict[str, np.ndarray](), np.where(result.inspected, result.labels, -1)
    for name, stack in views.images.items():
        if result.regions:
            merit = np.array([metrics.unsigned_auc(image, listed) for image in stack])
        else:
            merit = metrics.spottiness(stack)
        for k in np.resize(merit.argsort()[::-1], count):
            chosen[f"{views.titles[name][k]}|{len(chosen)}"] = stack[k]
    return chosen


def scores(result: Analysis, truth: np.ndarray, images: Mapping[str, np.ndarray]) -> pd.DataFrame:
    """Contrast and SNR of each defect in `truth`, and the AUC, for the map and each method's best of its `images`."""
    rows, window = [], result.history.recording.window
    for name, stack in {"Defect map": result.defect_map[None], **images}.items():
        best = stack[metrics.pick_with_truth(stack, truth)]
        contrast, snr_db = (values[0] for values in metrics.score(best[None], truth))
        auc = metrics.unsigned_auc(best, truth)
        for number in range(truth.max()):
            y, x = window.file_pixel(*np.argwhere(truth == number + 1).mean(axis=0).astype(int))
            rows.append((name, number + 1, y, x, contrast[number], snr_db[number], auc))
    return pd.DataFrame(rows, columns=["method", "defect", "y_px", "x_px", "contrast", "snr_db", "auc"])
