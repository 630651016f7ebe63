"""Inspects several recordings: a folder for each, and one summary."""

import re
import sys
from collections.abc import Mapping, Sequence
from itertools import count
from pathlib import Path
from typing import Any

import joblib
import numpy as np
import pandas as pd
import psutil
from tqdm import tqdm

from thermolib.companion.folders import claim_folder, working_in
from thermolib.companion.report import verdict_in, write_report
from thermolib.errors import InputError, with_flags
from thermolib.folders import EARLIER, write_file
from thermolib.progress import progress
from thermolib.templates import render

SUMMARY, INDEX = "summary.csv", "index.html"
COLUMNS = ["recording", "test", "findings", "highest_score", "inspected_percent", "error", "folder"]
COLUMNS += ["valid", "for_review", "verdict"]
WORKER_BYTES, UNPACKED = 2**30, 20  # a process's own memory, and a recording's over that of a compressed file


def folder_names(paths: Sequence[str]) -> list[str]:
    """Each recording's name without its suffix or any odd sign, and with a number if that is taken."""
    names, taken = [], {SUMMARY, INDEX, EARLIER}
    for path in paths:
        stem = re.sub(r"[^\w.-]+", "_", Path(path).stem).strip(".-")[:100] or "recording"
        numbered = (stem if number == 1 else f"{stem}_{number}" for number in count(1))
        names.append(next(name for name in numbered if name.lower() not in taken))
        taken.add(names[-1].lower())
    return names


def short_names(paths: Sequence[str]) -> list[str]:
    """As much of the end of each path as tells them all apart.

    >>> from thermolib.companion.batch import short_names
    >>> short_names(["/tests/partA/run.npz", "/tests/partB/run.npz"])
    ['partA/run.npz', 'partB/run.npz']
    """
    parts = [Path(path).parts for path in paths]
    kept = next(n for n in count(1) if len({each[-n:] for each in parts}) == len(set(parts)))
    return [Path(*each[-kept:]).as_posix() for each in parts]


def _inspected(notebook: str, parameters: Mapping[str, Any], out: Path, quick: bool) -> dict[str, Any]:
    try:
        write_report(notebook, parameters, out, quick)
    except (InputError, OSError) as error:
        return {"error": with_flags(str(error))}
    scores = pd.read_csv(out / "defects.csv").score
    with np.load(out / "results.npz") as results:
        share, test = int(100 * results["inspected"].mean()), str(results["test"])
    row = {"test": test, "findings": len(scores), "highest_score": scores.max(), "inspected_percent": share}
    valid, verdict = verdict_in(out)
    return row | {
        "folder": out.name,
        "valid": valid,
        "for_review": len(pd.read_csv(out / "review.csv")),
        "verdict": verdict,
    }


def _as_text(cell: Any) -> Any:
    """A spreadsheet would run a cell that starts like a formula."""
    return f"'{cell}" if isinstance(cell, str) and cell.lstrip().startswith(("=", "+", "-", "@")) else cell


def _workers(paths: Sequence[str]) -> int:
    """As many as there are cores, and as the memory holds if each has the largest of the recordings."""
    files = ([path, *path.rglob("*")] for path in map(Path, paths))
    largest = max(sum(file.stat().st_size for file in each if file.is_file()) for each in files)
    fitting = psutil.virtual_memory().available // (WORKER_BYTES + UNPACKED * largest)
    return max(1, min(len(paths), joblib.cpu_count(), fitting))


def write_reports(
    notebook: str, paths: Sequence[str], parameters: Mapping[str, Any], out: Path, quick: bool = False
) -> int:
    """Returns how many have no verdict. If any recording failed, that is raised once the others are done.

    `quick` reports are made side by side.
    """
    names, rows = short_names(paths), []
    jobs = [
        joblib.delayed(_inspected)(notebook, {**parameters, "path": path, "name": name}, out.absolute() / folder, quick)
        for path, name, folder in zip(paths, names, folder_names(paths), strict=True)
    ]
    with working_in(out):
        claim_folder(out)  # so that a run which is cut short can be repeated
        finished = joblib.Parallel(_workers(paths) if quick else 1, batch_size=1, return_as="generator")(jobs)
        for row, name in zip(progress(finished, "recordings", len(jobs), delay_s=0), names, strict=True):
            rows.append({"recording": name} | row)
            if "error" in row:
                tqdm.write(f"thermolib: {name}: {row['error']}", sys.stderr)
        cells = [{name: _as_text(cell) for name, cell in row.items()} for row in rows]
        write_file(out, SUMMARY, pd.DataFrame(cells, columns=COLUMNS, dtype=object).to_csv(index=False).encode())
        write_file(out, INDEX, render("batch.html", rows=rows).encode())
    if failed := sum("error" in row for row in rows):
        raise InputError(f"{failed} of the {len(rows)} recordings failed: see {out / INDEX}.")
    return sum(not row["valid"] for row in rows)
