"""Turns a notebook's run on a user's recording into a folder with a self-contained report."""

from collections.abc import Mapping
from html import escape
from pathlib import Path
from typing import Any

import nbformat
from nbformat import NotebookNode

from thermolib.companion.folders import prepared, working_in
from thermolib.companion.runner import execute, find_notebook
from thermolib.folders import RESULT_FILES, write_result

REPORTS = {"inspect": "11", "reconstruct": "12"}  # each command's notebook
RERUN = "output"  # the folder that a report's notebook writes into when it is rerun by hand
STYLE = """
body { font: 15px/1.45 system-ui, sans-serif; color: #222; max-width: 74rem; margin: 1rem auto; padding: 0 1rem }
h1 { font-size: 1.1rem; margin: 0 } h2 { margin-top: 2rem } .rendered_html > p { max-width: 50rem }
img { max-width: 100%; height: auto } pre { white-space: pre-wrap } .anchor-link, .prompt { display: none }
table { border: 0; border-collapse: collapse; margin: 0.5rem 0; font-size: 0.9rem }
td, th { text-align: left !important; border: 0; border-bottom: 1px solid #ddd; padding: 0.15rem 0.7rem }
.output_subarea { overflow-x: auto }
@media print { body { font-size: 10pt; margin: 0 } img, tr { break-inside: avoid } h2 { break-after: avoid } }
"""


def as_page(body: str, title: str) -> str:
    """A whole page round the HTML `body`. The `title` is text."""
    head = f'<meta charset="utf-8"><meta name="viewport" content="width=device-width"><title>{escape(title)}</title>'
    return f'<!DOCTYPE html>\n<html lang="en"><head>{head}<style>{STYLE}</style></head><body>\n{body}\n</body></html>\n'


def _to_html(notebook: NotebookNode) -> str:
    """The prose and the outputs, without code, scripts or the cells tagged "lab-only"."""
    from nbconvert import HTMLExporter  # it takes a second to load, which a refused recording need not wait for

    exporter = HTMLExporter(template_name="basic", exclude_input=True, exclude_output_prompt=True)
    cells = [cell for cell in notebook.cells if "lab-only" not in cell.metadata.get("tags", [])]
    return exporter.from_notebook_node(nbformat.v4.new_notebook(cells=cells))[0]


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
        title = f"{Path(parameters.get('path', 'example')).name}: thermolib report"
        (staging / "report.html").write_text(as_page(_to_html(notebook), title), encoding="utf-8")
        notebooks = [f"{find_notebook(number).stem}.ipynb" for number in REPORTS.values()]
        write_result(out, prepared(out, [f"{source.stem}.ipynb", *RESULT_FILES]), [*notebooks, RERUN])
    return out / "report.html"
