"""Turns a notebook's run on a user's recording into a folder with a self-contained report."""

import re
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import nbformat
import numpy as np
from nbformat import NotebookNode

from thermolib.companion.folders import prepared, working_in
from thermolib.companion.runner import execute, find_notebook
from thermolib.folders import RESULT_FILES, write_result
from thermolib.options import READING
from thermolib.templates import render

REPORTS = {"inspect": "11", "reconstruct": "12"}  # each command's notebook
RERUN = "output"  # the folder that a report's notebook writes into when it is rerun by hand
LINK = re.compile(r"\[([^]]*)\]\([^)]*\)")


def _to_html(notebook: NotebookNode) -> str:
    """The prose and the outputs, without code, scripts or the cells tagged "lab-only"."""
    from nbconvert import HTMLExporter  # it takes a second to load, which a refused recording need not wait for

    exporter = HTMLExporter(template_name="basic", exclude_input=True, exclude_output_prompt=True)
    cells = [cell for cell in notebook.cells if "lab-only" not in cell.metadata.get("tags", [])]
    return exporter.from_notebook_node(nbformat.v4.new_notebook(cells=cells))[0]


def _make_standalone(notebook: NotebookNode) -> None:
    """In a report's folder the notebook has no staging folder to write into, and no manual beside it to link to."""
    notebook.metadata.pop("papermill")
    for cell in notebook.cells:
        if cell.cell_type == "markdown":
            cell.source = LINK.sub(r"\1", cell.source)
        elif "injected-parameters" in cell.metadata.get("tags", []):
            cell.source = "\n".join(line for line in cell.source.split("\n") if not line.startswith("out = "))


def write_report(name: str, options: Mapping[str, Any], out: Path) -> Path:
    """Runs the notebook `name` into `out` and returns the report's path. A run that fails leaves `out` as it was."""
    source = find_notebook(name)
    parameters = {key: value for key, value in options.items() if key not in READING}
    parameters["reading"] = {key: value for key, value in options.items() if key in READING}
    title = options.get("name") or Path(*Path(options["path"]).parts[-2:]).as_posix()
    with working_in(out) as staging:
        notebook = execute(source, parameters | {"out": str(staging)}, shutdown_kernel="immediate")
        _make_standalone(notebook)
        nbformat.write(notebook, staging / f"{source.stem}.ipynb")
        page = render("document.html", name=title, notebook_html=_to_html(notebook))
        (staging / "report.html").write_text(page, encoding="utf-8")
        notebooks = [f"{find_notebook(number).stem}.ipynb" for number in REPORTS.values()]
        write_result(out, prepared(out, [f"{source.stem}.ipynb", *RESULT_FILES]), [*notebooks, RERUN])
    return out / "report.html"


def verdict_in(out: Path) -> tuple[bool, str]:
    """Whether the inspection in `out` is valid, and its verdict."""
    with np.load(out / "results.npz") as results:
        return bool(results["valid"]), str(results["verdict"])
