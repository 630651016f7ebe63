"""The numbers that the papers report, and our scores laid out beside them."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd

from thermolib.errors import InputError
from thermolib.plotting import mean_and_spread
from thermolib.store.files import DATA


def reported(name: str) -> pd.DataFrame:
    """A table from data/reported, whose first line says where it comes from. None of it is thermolib's."""
    return pd.read_csv(DATA / "reported" / f"{name}.csv", comment="#", dtype={"depth_mm": str})


def fig9() -> pd.DataFrame:
    """Paper B's MSE × 1000, with a row per SNR."""
    return 1000 * reported("b_fig9").set_index("snr_db")


def real_and_finite(images: np.ndarray) -> np.ndarray:
    """What a method returned, if it can be scored."""
    if images.dtype.kind not in "biuf" or not np.isfinite(images).all():
        raise InputError("A method must return real, finite numbers, and this one did not.")
    return images


def lead(error: Any, rival: Any) -> Any:
    """By how much `error` is below `rival`, in percent of that."""
    return 100 * (1 - error / rival)


def per_seed(scores: pd.DataFrame, column: str = "snr_db", by: str = "method") -> pd.DataFrame:
    """The mean of `column`, with a row per seed and a column per value of `by`."""
    return scores.pivot_table(column, "seed", by, sort=False)


def by_depth(scores: pd.DataFrame, published: pd.DataFrame, digits: Mapping[str, int]) -> pd.DataFrame:
    """For each column named in `digits`, method and depth: our mean ± spread over seeds, and the paper's value."""
    depths = scores.assign(depth_mm=scores.depth_mm.astype(str))
    both = pd.concat([depths.sort_values("depth_mm", kind="stable"), depths.assign(depth_mm="All")])
    means = both.groupby(["method", "depth_mm", "seed"], sort=False)[list(digits)].mean()
    paper = published.set_index(["method", "depth_mm"])
    rows: dict[tuple[str, str], dict[str, str]] = {}
    for column, places in digits.items():
        for (method, depth), seeds in means[column].groupby(["method", "depth_mm"], sort=False):
            known = column in paper and (method, depth) in paper.index
            theirs = f" [{paper[column][method, depth]:.{places}f}]" if known else ""
            heading = depth if depth == "All" else f"{depth} mm"
            rows.setdefault((column, method), {})[heading] = mean_and_spread(seeds, places) + theirs
    return pd.DataFrame.from_dict(rows, orient="index").rename_axis(["ours ± sd [paper]", "method"])
