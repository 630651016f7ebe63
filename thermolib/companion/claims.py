"""claims.csv: a row for each claim of the papers, written by the notebook that tests it."""

import io
from collections.abc import Iterable
from pathlib import Path
from typing import Literal

import pandas as pd
from scipy import stats

from thermolib.store.files import DATA, write_atomically

COLUMNS = ["paper", "item", "claim", "reported", "ours", "data", "verdict", "notebook"]
SHIPPED_CLAIMS = DATA / "claims.csv"
OURS, YOURS = "thermolib", "your run"
Verdict = Literal["agrees", "differs", "inconclusive", "illustration"]


def verdict(
    difference: pd.Series | float, at_least: float = 0.0, standard_error: float | None = None, confounded: bool = False
) -> Verdict:
    """The verdict on "the difference exceeds `at_least`", which is the margin that the paper itself claims.

    `difference` has a value for each independent seed, or is a mean over many with its `standard_error`. The claim
    agrees if the whole 90% confidence interval of the mean lies above `at_least`, and differs if it lies below.
    Otherwise it is inconclusive. So is one that would differ but is `confounded`: our specimens or our budget could
    be the cause.

    >>> verdict(pd.Series([11.0, 12, 13]), at_least=10), verdict(pd.Series([9.0, 12, 13]), at_least=10)
    ('agrees', 'inconclusive')
    """
    values = pd.Series(difference).dropna()
    if standard_error is None:
        reach = stats.t.ppf(0.95, len(values) - 1) * values.sem()  # NaN for fewer than two, which settles nothing
    else:
        reach = stats.norm.ppf(0.95) * standard_error
    if values.mean() - reach > at_least:
        return "agrees"
    return "differs" if values.mean() + reach < at_least and not confounded else "inconclusive"


def jointly(verdicts: Iterable[Verdict]) -> Verdict:
    """The verdict on a claim with several parts, each of which must hold.

    >>> jointly(["agrees", "inconclusive"]), jointly(["agrees", "inconclusive", "differs"])
    ('inconclusive', 'differs')
    """
    return min(verdicts, key=["differs", "inconclusive", "agrees"].index)


def read_claims(path: Path) -> pd.DataFrame:
    """The table at `path`, which is empty if there is no such file."""
    return pd.read_csv(path if path.exists() else io.StringIO(",".join(COLUMNS)), dtype=str, na_filter=False)[COLUMNS]


def with_origin(claims: pd.DataFrame, shipped: pd.DataFrame) -> pd.DataFrame:
    """Adds the column `origin`, which tells the `shipped` rows from those that somebody's own run gave."""
    known = set(shipped.itertuples(index=False))
    return claims.assign(origin=[OURS if row in known else YOURS for row in claims.itertuples(index=False)])


def _in_reading_order(column: pd.Series) -> pd.Series:
    """Puts "Fig. 9" before "Fig. 12", and "Figs. 13–16" before "Fig. 25"."""
    return column.str.replace("Figs.", "Fig.").str.replace(r"\b(\d)(?!\d)", r"0\1", regex=True)


def merged_claims(path: Path, notebooks: list[str], new: pd.DataFrame, shipping: bool = False) -> bytes:
    """The file at `path`, with the rows of `notebooks` replaced by `new`. With `shipping`, they become thermolib's."""
    old = read_claims(path)
    claims = pd.concat([old[~old.notebook.isin(notebooks)], new])
    claims = claims.sort_values(["paper", "notebook", "item"], key=_in_reading_order)
    claims = with_origin(claims, claims if shipping else read_claims(SHIPPED_CLAIMS))
    return claims.to_csv(index=False, lineterminator="\n").encode()


def update_claims(path: Path, notebooks: list[str], new: pd.DataFrame, shipping: bool = False) -> None:
    """Rewrites the checkout's own table at `path` as `merged_claims` gives it."""
    write_atomically(path, merged_claims(path, notebooks, new, shipping))
