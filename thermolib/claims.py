"""claims.csv: a row for each claim of the papers, written by the notebook that tests it."""

import io
from pathlib import Path

import pandas as pd

from thermolib.store import write_atomically

COLUMNS = ["paper", "item", "claim", "reported", "ours", "data", "verdict", "notebook"]
SHIPPED_CLAIMS = Path(__file__).parent / "data" / "claims.csv"


def read_claims(path: Path) -> pd.DataFrame:
    return pd.read_csv(path if path.exists() else io.StringIO(",".join(COLUMNS)), dtype=str, na_filter=False)


def merged(old: pd.DataFrame, new: pd.DataFrame) -> pd.DataFrame:
    """`new`, with the rows of `old` from other notebooks, in the papers' order."""
    return pd.concat([old[~old.notebook.isin(new.notebook)], new]).sort_values(
        ["paper", "notebook", "item"],
        key=lambda column: column.str.replace(r"\b(\d)(?!\d)", r"0\1", regex=True),
        ignore_index=True,
    )


def update_claims(path: Path, new: pd.DataFrame) -> None:
    write_atomically(path, merged(read_claims(path), new).to_csv(index=False, lineterminator="\n").encode())
