"""Runs a command's notebook on a user's recording, and makes the report's page of it."""

import re
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import nbformat
from nbformat import NotebookNode

from thermolib.companion.runner import execute
from thermolib.options import READING
from thermolib.templates import render

LARGE_PAGES = {"THP_MEM_ALLOC_ENABLE": "1"}  # torch then gets new memory sooner on Linux, as NumPy does by default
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


def run_into(staging: Path, source: Path, options: Mapping[str, Any], title: str) -> None:
    """Leaves the executed notebook, its page and the files that it saves in the folder `staging`."""
    parameters = {key: value for key, value in options.items() if key not in READING}
    parameters["reading"] = {key: value for key, value in options.items() if key in READING}
    notebook = execute(source, parameters | {"out": str(staging)}, LARGE_PAGES, shutdown_kernel="immediate")
    _make_standalone(notebook)
    nbformat.write(notebook, staging / f"{source.stem}.ipynb")
    page = render("document.html", name=title, notebook_html=_to_html(notebook))
    (staging / "report.html").write_text(page, encoding="utf-8")
