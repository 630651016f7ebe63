"""claims.csv: a row for each claim of the papers, written by the notebook that tests it. See docs/protocol.md."""

from pathlib import Path
from typing import NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from scipy import special

from thermolib.store.files import DATA

COLUMNS = ["paper", "item", "claim", "reported", "ours", "data", "verdict", "notebook", "origin"]
COLUMNS += ["estimate", "low", "high", "half_claim", "unit", "n", "scope"]
SHIPPED_CLAIMS = DATA / "claims.csv"
OURS, YOURS = "thermolib", "your run"


class Interval(NamedTuple):
    """A mean over `n` replicates, with its 90% confidence interval."""

    estimate: float
    low: float
    high: float
    n: int


def interval(values: ArrayLike) -> Interval:
    """By Student's t. One replicate has no interval, but a bare number is exact."""
    replicates = pd.Series(values, dtype=float).dropna()
    reach = special.stdtrit(len(replicates) - 1, 0.95) * replicates.sem() if np.ndim(values) else 0
    return Interval(replicates.mean(), replicates.mean() - reach, replicates.mean() + reach, len(replicates))


def verdict(found: Interval, half_claim: float) -> str:
    """On the claim that a number is positive. `half_claim` is half of the effect that the paper reports.

    >>> from thermolib.companion.claims import interval, verdict
    >>> [verdict(interval(values), half_claim=5) for values in ([11, 12, 13], [1, 2, 3], [-1, 0, 1], [-9, 0, 9])]
    ['reproduced', 'smaller', 'not reproduced', 'undecided']
    """
    if found.low > 0:
        return "reproduced" if found.estimate >= half_claim else "smaller"
    return "not reproduced" if found.high < half_claim else "undecided"


def verdict_on_equality(found: Interval, margin: float) -> str:
    """On the claim that a difference is no further from zero than `margin`."""
    if -margin <= found.low and found.high <= margin:
        return "reproduced"
    return "not reproduced" if found.low > margin or found.high < -margin else "undecided"


def read_claims(path: Path = SHIPPED_CLAIMS) -> pd.DataFrame:
    """The table at `path`, as text. It is empty if there is no such file, and so are columns that the file lacks."""
    table = pd.read_csv(path, dtype=str, na_filter=False) if path.exists() else pd.DataFrame(columns=COLUMNS, dtype=str)
    return table.reindex(columns=list(dict.fromkeys([*COLUMNS, *table])), fill_value="")


def with_origin(claims: pd.DataFrame) -> pd.DataFrame:
    """Fills in `origin`, which tells the rows that thermolib ships from those that somebody's own run gave."""
    known = set(read_claims().itertuples(index=False))
    rows = claims.assign(origin=OURS).itertuples(index=False)
    return claims.assign(origin=[OURS if row in known else YOURS for row in rows])


def _in_reading_order(column: pd.Series) -> pd.Series:
    """Puts "Fig. 9" before "Fig. 12", and "Figs. 13–16" before "Fig. 25"."""
    return column.str.replace("Figs.", "Fig.").str.replace(r"\b(\d)(?!\d)", r"0\1", regex=True)


def merged_claims(path: Path, notebooks: list[str], new: pd.DataFrame) -> bytes:
    """The file at `path`, with the rows of `notebooks` replaced by `new`."""
    old = read_claims(path)
    claims = pd.concat([old[~old.notebook.isin(notebooks)], new])
    claims = claims.sort_values(["paper", "notebook", "item"], key=_in_reading_order)
    return claims.to_csv(index=False, lineterminator="\n").encode()
