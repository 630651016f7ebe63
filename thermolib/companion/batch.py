"""Inspects several recordings: a folder for each, and one summary."""

import re
import sys
from collections.abc import Mapping, Sequence
from html import escape
from itertools import count
from pathlib import Path
from typing import Any
from urllib.parse import quote

import numpy as np
import pandas as pd
import papermill

from thermolib.companion.folders import claim_folder, deliver, working_in
from thermolib.companion.report import as_page, write_report
from thermolib.errors import InputError, with_flags
from thermolib.folders import EARLIER

SUMMARY, INDEX = "summary.csv", "index.html"
HEADINGS = {
    "recording": "Recording",
    "test": "Test",
    "findings": "Findings",
    "highest_score": "Highest score",
    "inspected_percent": "Frame inspected (%)",
    "error": "Why it failed",
}


def folder_names(paths: Sequence[str]) -> list[str]:
    """Each recording's name without its suffix or any odd sign, and with a number if that is taken."""
    names, taken = [], {SUMMARY, INDEX, EARLIER}
    for path in paths:
        stem = re.sub(r"[^\w.-]+", "_", Path(path).stem).strip(".-")[:100] or "recording"
        numbered = (stem if number == 1 else f"{stem}_{number}" for number in count(1))
        names.append(next(name for name in numbered if name.lower() not in taken))
        taken.add(names[-1].lower())
    return names


def _inspected(notebook: str, parameters: Mapping[str, Any], out: Path) -> dict[str, Any]:
    try:
        write_report(notebook, parameters, out)
    except (
        InputError,
        OSError,
        RuntimeError,
        papermill.PapermillExecutionError,
    ) as error:  # the third is a dead kernel
        message = with_flags(getattr(error, "evalue", str(error)))
        print(f"thermolib: {Path(parameters['path']).name}: {message}", file=sys.stderr)
        return {"error": message}
    scores = pd.read_csv(out / "defects.csv").score
    with np.load(out / "results.npz") as results:
        share, test = int(100 * results["inspected"].mean()), str(results["test"])
    row = {"test": test, "findings": len(scores), "highest_score": scores.max(), "inspected_percent": share}
    return row | {"folder": out.name}


def _as_text(cell: Any) -> Any:
    """A spreadsheet would run a cell that starts like a formula."""
    return f"'{cell}" if isinstance(cell, str) and cell.lstrip().startswith(("=", "+", "-", "@")) else cell


def _page(table: pd.DataFrame) -> str:
    shown = table[list(HEADINGS)].astype(object).fillna("").map(lambda cell: escape(str(cell)))
    shown["recording"] = [
        name if pd.isna(folder) else f'<a href="{quote(folder)}/report.html">{name}</a>'
        for name, folder in zip(shown.recording, table.folder, strict=True)
    ]
    counts = f"{(table.findings > 0).sum()} with findings, {(table.findings == 0).sum()} without"
    heading = f"<h1>{len(table)} recordings: {counts}, {table.error.notna().sum()} failed</h1>"
    return as_page(heading + shown.rename(columns=HEADINGS).to_html(index=False, escape=False, border=0), "Inspections")


def write_reports(notebook: str, paths: Sequence[str], parameters: Mapping[str, Any], out: Path) -> Path:
    """Returns the summary page's path. If any recording failed, that is raised once the others are done."""
    with working_in(out) as staging:
        claim_folder(out)  # so that a run which is cut short can be repeated
        rows = [
            {"recording": Path(path).name} | _inspected(notebook, {**parameters, "path": path}, out / name)
            for path, name in zip(paths, folder_names(paths), strict=True)
        ]
        table = pd.DataFrame(rows, columns=[*HEADINGS, "folder"]).astype(
            {"findings": "Int64", "inspected_percent": "Int64"}
        )
        table.astype(object).map(_as_text).to_csv(staging / SUMMARY, index=False)
        (staging / INDEX).write_text(_page(table), encoding="utf-8")
        if kept := deliver(out, [SUMMARY, INDEX]):
            print(f"What you had changed of the earlier summary is in {kept}.", file=sys.stderr)
    if failed := table.error.notna().sum():
        raise InputError(f"{failed} of the {len(table)} recordings failed: see {out / INDEX}.")
    return out / INDEX
