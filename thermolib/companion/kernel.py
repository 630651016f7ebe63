"""Runs a notebook's cells through papermill, in a kernel of this Python."""

import gc
import logging
import os
import sys
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from jupyter_client.kernelspec import KernelSpecManager
from jupyter_client.manager import AsyncKernelManager
from nbformat import NotebookNode
from papermill.engines import NBClientEngine

from thermolib.errors import InputError
from thermolib.progress import NO_BARS_VARIABLE, is_watched, progress

# The kernel's first code. JupyterLab too looks beside the notebook for modules, just after the standard library.
STARTUP = """
import gc, os, sys
gc.set_threshold(*{collecting})
os.environ.update({environment!a})
if sys.path[0] == os.getcwd():  # where an old ipykernel leaves it, ahead of everything
    del sys.path[0]
sys.path.insert([*sys.path, ""].index(""), {folder!a})
"""


class Stopped(InputError):
    """A cell raised, or the kernel died. `notebook` has the outputs up to there."""

    notebook: NotebookNode


class _OwnKernel(AsyncKernelManager):
    """Looks in no folder for kernels, and so starts this Python whatever else calls itself python3."""

    def __init__(self, **options: Any) -> None:
        super().__init__(kernel_spec_manager=KernelSpecManager(kernel_dirs=[]), **options)


def _tidy(notebook: NotebookNode) -> None:
    """Takes out progress bars, and widgets, which die with their kernel and leave their still picture."""
    notebook.metadata.pop("widgets", None)
    for cell in notebook.cells:
        if cell.cell_type == "code":
            cell.outputs = [output for output in cell.outputs if output.get("name") != "stderr"]
            for output in cell.outputs:
                output.get("data", {}).pop("application/vnd.jupyter.widget-view+json", None)


def _why_it_stopped(notebook: NotebookNode, name: str, death: Exception | None) -> Stopped | None:
    code = [cell for cell in notebook.cells if cell.cell_type == "code" and cell.source.strip()]
    begun = [cell for cell in code if cell.metadata.papermill["start_time"]]
    place = f"cell [{len(begun)}] of {name}"
    if death:
        return Stopped(f"The kernel died in {place}, perhaps for lack of memory." if begun else f"{death}.")
    if not notebook.metadata.papermill["exception"]:
        return None
    errors = [output for output in begun[-1].outputs if output.output_type == "error"]
    if not errors:  # the cell captured or cleared its own output
        return Stopped(f"An error stopped {place}.")
    kind, words = errors[-1].ename, " ".join(errors[-1].evalue.split())
    if kind == "SystemExit" and words in ("", "0"):
        return None
    stopped = Stopped(words if kind == InputError.__name__ else f"{kind} in {place}: {words.rstrip('.') or kind}.")
    stopped.add_note("\n".join(errors[-1].traceback))  # which Python shows, and the command does not
    return stopped


def run_cells(notebook: NotebookNode, source: Path, environment: Mapping[str, str], **options: Any) -> None:
    """Fills in the outputs of `notebook`, which was read from `source`. `options` are papermill's."""
    logging.getLogger("papermill").setLevel(logging.CRITICAL)
    os.environ["PYDEVD_DISABLE_FILE_VALIDATION"] = "1"  # or an old ipykernel's debugger warns, here and in the kernel
    variables = dict(environment) | ({} if is_watched() else {NO_BARS_VARIABLE: "1"})
    startup = STARTUP.format(environment=variables, folder=str(source.resolve().parent), collecting=gc.get_threshold())
    options["extra_arguments"] = [
        f"--IPKernelApp.code_to_run=exec({startup!r}, dict())",
        "--IPKernelApp.log_level=CRITICAL",  # it logs the interrupt that shuts it down as an error
    ]
    options |= {"kernel_manager_class": _OwnKernel, "stderr_file": sys.stderr, "progress_bar": False}
    notebook.metadata["papermill"], death = {}, None
    try:
        with progress(None, source.stem, len(notebook.cells), delay_s=0) as bar:
            NBClientEngine.execute_notebook(notebook, "python3", on_cell_start=lambda **_: bar.update(), **options)
    except RuntimeError as error:
        death = error
    _tidy(notebook)
    if stopped := _why_it_stopped(notebook, source.name, death):
        stopped.notebook = notebook
        raise stopped
