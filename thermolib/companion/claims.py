"""claims.csv: a row for each claim of the papers, written by the notebook that tests it."""

import io
from pathlib import Path
from typing import Literal

import pandas as pd

from thermolib.store.files import DATA, write_atomically

COLUMNS = ["paper", "item", "claim", "reported", "ours", "data", "verdict", "notebook"]
SHIPPED_CLAIMS = DATA / "claims.csv"
OURS, YOURS = "thermolib", "your run"
Verdict = Literal["agrees", "differs", "inconclusive", "illustration"]


def verdict(differences: pd.Series, at_least: float = 0.0) -> Verdict:
    """For "the difference exceeds `at_least`", from one value per seed: it must hold for all, or for none."""
    holds = differences > at_least
    return "agrees" if holds.all() else "inconclusive" if holds.any() else "differs"


def read_claims(path: Path) -> pd.DataFrame:
    """The table at `path`, which is empty if there is no such file."""
    return pd.read_csv(path if path.exists() else io.StringIO(",".join(COLUMNS)), dtype=str, na_filter=False)[COLUMNS]


def with_origin(claims: pd.DataFrame, shipped: pd.DataFrame) -> pd.DataFrame:
    """Adds the column `origin`, which tells the `shipped` rows from those that somebody's own run gave."""
    known = set(shipped.itertuples(index=False))
    return claims.assign(origin=[OURS if row in known else YOURS for row in claims.itertuples(index=False)])


def update_claims(path: Path, new: pd.DataFrame, shipping: bool = False) -> None:
    """Replaces the rows of `new`'s notebooks in the file at `path`. With `shipping`, they all become thermolib's."""
    old = read_claims(path)
    claims = pd.concat([old[~old.notebook.isin(new.notebook)], new]).sort_values(
        ["paper", "notebook", "item"], key=lambda column: column.str.replace(r"\b(\d)(?!\d)", r"0\1", regex=True)
    )
    claims = with_origin(claims, claims if shipping else read_claims(SHIPPED_CLAIMS))
    write_atomically(path, claims.to_csv(index=False, lineterminator="\n").encode())
