"""Turns a notebook's run on a user's recording into a folder with a self-contained report."""

import sys
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import nbformat
from nbformat import NotebookNode

from thermolib.companion.folders import deliver, working_in
from thermolib.companion.runner import execute, find_notebook

# The last is the folder that the notebook writes into when it is rerun by hand.
FILES = ("report.html", "results.npz", "defects.csv", "scores.csv", "output")
PAGE = """<!DOCTYPE html>
<html lang="en"><head><meta charset="utf-8"><meta name="viewport" content="width=device-width">
<title>thermolib report</title><style>
body { font: 16px/1.5 system-ui, sans-serif; color: #222; max-width: 62rem; margin: 2rem auto; padding: 0 1rem }
img { max-width: 100%; height: auto } pre { white-space: pre-wrap } .anchor-link, .prompt { display: none }
table { border: 0; border-collapse: collapse; margin: 1rem 0; font-size: 0.9rem }
td, th { text-align: left !important; border: 0; border-bottom: 1px solid #ddd; padding: 0.25rem 0.7rem }
</style></head><body>
BODY
</body></html>
"""


def _to_html(notebook: NotebookNode) -> str:
    """The prose and the outputs, without code, scripts or the cells tagged "lab-only"."""
    from nbconvert import HTMLExporter  # it takes a second to load, which a refused recording need not wait for

    exporter = HTMLExporter(template_name="basic", exclude_input=True, exclude_output_prompt=True)
    cells = [cell for cell in notebook.cells if "lab-only" not in cell.metadata.get("tags", [])]
    return PAGE.replace("BODY", exporter.from_notebook_node(nbformat.v4.new_notebook(cells=cells))[0])


def write_report(name: str, parameters: Mapping[str, Any], out: Path) -> Path:
    """Runs the notebook `name` into `out` and returns the report's path. A run that fails leaves `out` as it was."""
    source = find_notebook(name)
    with working_in(out) as staging:
        notebook = execute(source, {**parameters, "out": str(staging)}, shutdown_kernel="immediate")
        for cell in notebook.cells:  # rerun by hand, the notebook should not look for the staging folder
            if "injected-parameters" in cell.metadata.get("tags", []):
                cell.source = "\n".join(line for line in cell.source.split("\n") if not line.startswith("out = "))
        notebook.metadata.pop("papermill")
        nbformat.write(notebook, staging / f"{source.stem}.ipynb")
        (staging / "report.html").write_text(_to_html(notebook), encoding="utf-8")
        if kept := deliver(out, [f"{source.stem}.ipynb", *FILES]):
            print(f"What you had changed of the earlier report is in {kept}.", file=sys.stderr)
    return out / "report.html"
