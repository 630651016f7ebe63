"""Turns a user's recording into a folder with a self-contained report."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np

from thermolib.companion.catalogue import find_notebook
from thermolib.companion.folders import prepared, working_in
from thermolib.folders import RESULT_FILES, write_result
from thermolib.templates import render

REPORTS = {"inspect": "11", "reconstruct": "12"}  # each command's notebook
RERUN = "output"  # the folder that a report's notebook writes into when it is rerun by hand


def _quick_files(options: Mapping[str, Any], title: str) -> dict[str, bytes]:
    """An inspection's files and a short report, made in this process."""
    from thermolib.inspection.export import files
    from thermolib.inspection.result import inspect

    result = inspect(options["path"], **{key: value for key, value in options.items() if key not in ("path", "name")})
    result.name = title
    page = render("inspection/quick.html", name=title, result=result)
    return files(result, result.pngs, {}) | {"report.html": page.encode()}


def write_report(name: str, options: Mapping[str, Any], out: Path, quick: bool = False) -> Path:
    """Runs the notebook `name` into `out` and returns the report's path. A run that fails leaves `out` as it was.

    A `quick` report is an inspection's, and needs no notebook.
    """
    title = options.get("name") or Path(*Path(options["path"]).parts[-2:]).as_posix()
    with working_in(out) as staging:
        if quick:
            contents = _quick_files(options, title)
        else:
            from thermolib.companion.report_notebook import run_into  # it loads Jupyter, which takes a second

            run_into(staging, source := find_notebook(name), options, title)
            contents = prepared(out, [f"{source.stem}.ipynb", *RESULT_FILES])
        notebooks = [f"{find_notebook(number).stem}.ipynb" for number in REPORTS.values()]
        write_result(out, contents, [*notebooks, RERUN])
    return out / "report.html"


def verdict_in(out: Path) -> tuple[bool, str]:
    """Whether the inspection in `out` is valid, and its verdict."""
    with np.load(out / "results.npz") as results:
        return bool(results["valid"]), str(results["verdict"])
