"""Pieces of HTML for a result that shows itself. Whatever text they are given stays text."""

import base64
from collections.abc import Mapping
from datetime import date
from html import escape
from importlib.metadata import version

import pandas as pd
from matplotlib.figure import Figure

from thermolib.plotting.display import to_png

# These classes keep Jupyter from reading a file's name as a formula.
BLOCK = '<div class="thermolib-result tex2jax_ignore mathjax_ignore">{}</div>'


def paragraph(text: str, style: str = "") -> str:
    """`text`, escaped."""
    return f'<p style="margin: 0.3em 0; {style}">{escape(text)}</p>'


def picture(figure: Figure, alt: str) -> str:
    """The figure, embedded. `alt` describes it for those who cannot see it."""
    data = base64.b64encode(to_png(figure)).decode()
    return f'<img alt="{escape(alt)}" style="max-width: 100%; max-height: 470px" src="data:image/png;base64,{data}">'


def table(rows: pd.DataFrame) -> str:
    """With missing values left blank."""
    return rows.to_html(index=False, na_rep="", border=0)


def side_by_side(*blocks: str) -> str:
    """Or one above the other, on a narrow page."""
    columns = "".join(f'<div style="flex: 1 1 26em; min-width: 0; overflow-x: auto">{block}</div>' for block in blocks)
    return f'<div style="display: flex; flex-wrap: wrap; gap: 0 1.5em; margin-top: 0.6em">{columns}</div>'


def headline(verdict: str, name: str, settings: Mapping[str, object]) -> str:
    """The `verdict`, above the recording's `name`, the date, the version and the `settings` that were given."""
    given = ", ".join(f"{key} = {value}" for key, value in settings.items() if value is not None) or "the defaults"
    record = f"{name} · {date.today().isoformat()} · thermolib {version('thermolib')} · settings: {given}"
    return paragraph(verdict, "font-size: 1.4em; font-weight: bold") + paragraph(record, "overflow-wrap: anywhere")
