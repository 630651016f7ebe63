"""The numbers that the papers report. Nothing here was computed by thermolib."""

from pathlib import Path

import pandas as pd

DATA = Path(__file__).parents[1] / "data"


def reported(name: str) -> pd.DataFrame:
    """A table from data/reported, whose first line says where it comes from."""
    return pd.read_csv(DATA / "reported" / f"{name}.csv", comment="#", dtype={"depth_mm": str})


def fig9() -> pd.DataFrame:
    """Paper B's MSE × 1000, with a row per SNR."""
    return 1000 * reported("b_fig9").set_index("snr_db")
