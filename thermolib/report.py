"""Turns a notebook's run on a user's recording into a folder with a self-contained report."""

import shutil
import tempfile
from collections.abc import Mapping
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any

import nbformat
from nbformat import NotebookNode

from thermolib.folders import claim_folder, require_free
from thermolib.runner import execute, find_notebook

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


def _exporter() -> Any:
    from nbconvert import HTMLExporter

    exporter = HTMLExporter(template_name="basic", exclude_input=True, exclude_output_prompt=True)
    exporter.from_notebook_node(nbformat.v4.new_notebook(cells=[nbformat.v4.new_markdown_cell("compiles it")]))
    return exporter


def _to_html(notebook: NotebookNode, exporter: Any) -> str:
    """The prose and the outputs, without code, scripts or the cells tagged "lab-only"."""
    cells = [cell for cell in notebook.cells if "lab-only" not in cell.metadata.get("tags", [])]
    return PAGE.replace("BODY", exporter.from_notebook_node(nbformat.v4.new_notebook(cells=cells))[0])


def write_report(name: str, parameters: Mapping[str, Any], out: Path) -> Path:
    """Works in a scratch folder, so that a failed run leaves `out` as it was. Returns the report's path."""
    source = find_notebook(name)
    own = [f"{source.stem}.ipynb", "report.html", "results.npz", "defects.csv", "scores.csv"]
    require_free(out, own)
    with tempfile.TemporaryDirectory() as scratch, ThreadPoolExecutor(1) as meanwhile:
        exporter = meanwhile.submit(_exporter)  # it takes seconds to load, and the kernel starts on one core
        notebook = execute(source, {**parameters, "out": scratch}, shutdown_kernel="immediate")
        for cell in notebook.cells:  # rerun by hand, the notebook should not look for the scratch folder
            if "injected-parameters" in cell.metadata.get("tags", []):
                cell.source = "\n".join(line for line in cell.source.split("\n") if not line.startswith("out = "))
        notebook.metadata.pop("papermill")
        nbformat.write(notebook, Path(scratch) / own[0])
        (Path(scratch) / "report.html").write_text(_to_html(notebook, exporter.result()), encoding="utf-8")
        claim_folder(out)
        for file in own:
            (out / file).unlink(missing_ok=True)
            if (Path(scratch) / file).exists():
                shutil.move(Path(scratch) / file, out / file)
    return out / "report.html"
