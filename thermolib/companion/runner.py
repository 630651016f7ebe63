"""Runs notebooks through papermill."""

import ast
import difflib
import json
import logging
import math
import os
import sys
import time
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import jupytext
import nbformat
import papermill
import yaml
from jupyter_client.kernelspec import KernelSpecManager
from jupyter_client.manager import AsyncKernelManager
from nbformat import NotebookNode

from thermolib.companion.folders import claim_folder, deliver, working_in
from thermolib.errors import InputError
from thermolib.store.files import digest, read_json, write_atomically
from thermolib.store.lookup import RECOMPUTE_MARK, SCHEDULER_VARIABLE

PACKAGE = Path(__file__).parents[1]
NOTEBOOKS = PACKAGE / "notebooks" if (PACKAGE / "notebooks").is_dir() else PACKAGE.parent / "notebooks"
BOOLEANS = {"true": True, "yes": True, "1": True, "false": False, "no": False, "0": False}


def all_notebooks() -> list[Path]:
    """In running order: first those that train what others use, and last the front page, which reports on them all."""
    front_page, *others = sorted(NOTEBOOKS.glob("[0-9]*.py"))
    return [*sorted(others, key=lambda path: "run.train(" not in path.read_text(encoding="utf-8")), front_page]


def find_notebook(name: str) -> Path:
    """By its path, its name or its number."""
    if Path(name).is_file() and Path(name).suffix in (".py", ".ipynb"):
        return Path(name)
    known = {path.stem: path for path in sorted(all_notebooks())}
    for stem, path in known.items():
        if name.removesuffix(".py").removesuffix(".ipynb").zfill(2) in (stem, stem[:2], stem[3:]):
            return path
    raise InputError(f"There is no notebook {name!r}: choose from {', '.join(known)}.")


def read_notebook(path: Path) -> NotebookNode:
    """A notebook from its .py or its .ipynb file."""
    try:
        notebook = jupytext.read(path)
        declared_parameters(notebook)
    except (ValueError, SyntaxError, AttributeError, TypeError, yaml.YAMLError, nbformat.ValidationError):
        raise InputError(
            f"{path} is damaged, or is no notebook: restore it, or make a copy with thermolib init."
        ) from None
    return notebook


def cells_digest(notebook: NotebookNode) -> str:
    """Stands for the notebook's text and code, whatever its outputs."""
    return digest([cell.source for cell in notebook.cells])


def declared_parameters(notebook: NotebookNode) -> dict[str, str]:
    """The names in the parameters cell, each with its annotation or else its default's type."""
    cells = [cell.source for cell in notebook.cells if "parameters" in cell.metadata.get("tags", [])]
    declared = {}
    for statement in ast.parse("\n".join(cells)).body:
        if isinstance(statement, ast.AnnAssign):
            declared[ast.unparse(statement.target)] = ast.unparse(statement.annotation)
        elif isinstance(statement, ast.Assign) and isinstance(statement.value, ast.Constant):
            declared[ast.unparse(statement.targets[0])] = type(statement.value.value).__name__
    return declared


def convert(name: str, text: str, kind: str) -> Any:
    """A command-line value as its parameter's type. papermill would pass "false" as a true string."""
    base = kind.split(" | ")[0]
    if kind != base and text.lower() == "none":
        return None
    try:
        value = BOOLEANS[text.lower()] if base == "bool" else {"int": int, "float": float}.get(base, str)(text)
        if isinstance(value, float) and not math.isfinite(value):
            raise ValueError(text)
    except (KeyError, ValueError):
        wanted = {"bool": "true or false", "int": "a whole number", "float": "a number"}[base]
        raise InputError(f"The parameter {name} takes {wanted}, not {text!r}.") from None
    return value


class _OwnKernel(AsyncKernelManager):
    """Looks in no folder for kernels, and so starts this Python whatever else calls itself python3."""

    def __init__(self, **options: Any) -> None:
        super().__init__(kernel_spec_manager=KernelSpecManager(kernel_dirs=[]), **options)


class _Relay:
    """Shows a kernel's progress bars in the terminal."""

    def write(self, text: str) -> None:
        if sys.stderr.isatty() or "\r" not in text:
            sys.stderr.write(text)

    def flush(self) -> None:
        sys.stderr.flush()


def execute(source: Path, parameters: Mapping[str, Any], **options: Any) -> NotebookNode:
    """The executed notebook, unpaired so that opening it cannot rewrite its source. `options` are papermill's."""
    notebook = read_notebook(source)
    notebook.metadata.pop("jupytext", None)
    logging.getLogger("papermill").setLevel(logging.ERROR)
    options |= {"kernel_name": "python3", "language": "python", "cwd": os.getcwd(), "progress_bar": False}
    options["kernel_manager_class"] = _OwnKernel
    quiet = ["--IPKernelApp.log_level=CRITICAL"]  # it logs the interrupt that shuts it down as an error
    try:
        executed = papermill.execute_notebook(
            notebook, None, dict(parameters), stderr_file=_Relay(), extra_arguments=quiet, **options
        )
    except papermill.PapermillExecutionError as error:
        if error.ename == InputError.__name__:
            raise InputError(error.evalue) from None
        raise
    for cell in executed.cells:
        if cell.cell_type == "code":
            cell.outputs = [output for output in cell.outputs if output.get("name") != "stderr"]
            for output in cell.outputs:  # a widget dies with its kernel, and leaves the still picture that came with it
                output.get("data", {}).pop("application/vnd.jupyter.widget-view+json", None)
    executed.metadata.pop("widgets", None)
    return executed


def _parameters(sources: list[Path], given: Mapping[str, str], common: Mapping[str, Any]) -> list[dict[str, Any]]:
    """For each notebook, those of the `given` and `common` parameters that it declares."""
    declared = [declared_parameters(read_notebook(source)) for source in sources]
    known = sorted({name for kinds in declared for name in kinds} - common.keys())
    for name in given.keys() - known:
        if name in common:
            raise InputError(f"Set {name} with --{name}, not with -p.")
        choices = ", ".join(difflib.get_close_matches(name, known, 1) or known)
        raise InputError(f"There is no parameter {name!r} here" + (f": try {choices}." if choices else "."))
    return [
        {name: convert(name, text, kinds[name]) for name, text in given.items() if name in kinds}
        | {name: value for name, value in common.items() if name in kinds}
        for kinds in declared
    ]


def run_notebooks(
    names: Sequence[str],
    out: Path,
    profile: str = "laptop",
    recompute: bool = False,
    settings: Mapping[str, str] | None = None,
    scheduler: str | None = None,
) -> None:
    """Leaves the executed notebooks in `out`, with `figures/` and `store/` beside them."""
    sources = [*map(find_notebook, names)] or all_notebooks()
    common = {"profile": profile, "recompute": recompute, "out": str(out.resolve())}
    parameters = _parameters(sources, settings or {}, common)
    if scheduler:
        os.environ[SCHEDULER_VARIABLE] = scheduler
    with working_in(out) as staging:
        claim_folder(out)
        mark = out / "store" / RECOMPUTE_MARK
        if recompute and mark.exists():
            print("Resuming the recomputation that was begun in this folder.", file=sys.stderr)
        elif recompute:
            write_atomically(mark, b"")
        if profile == "paper" or (recompute and profile == "laptop"):
            from thermolib.companion.duration import forecast  # it loads torch, which a short run need not wait for

            print(forecast([source.stem for source in sources], profile), file=sys.stderr)
        for source, values in zip(sources, parameters, strict=True):
            started, cells = time.perf_counter(), cells_digest(read_notebook(source))
            nbformat.write(execute(source, values), staging / f"{source.stem}.ipynb")
            if kept := deliver(out, [f"{source.stem}.ipynb"]):
                print(f"Your changed {source.stem}.ipynb is in {kept}.", file=sys.stderr)
            if (log := out / "store/used" / f"{source.stem}.json").exists():  # which tells `promote` what ran
                how = {"cells": cells, "parameters": sorted(values.keys() - common.keys())}
                write_atomically(log, json.dumps(read_json(log) | how).encode())
            print(f"{source.stem}: {time.perf_counter() - started:.0f} s", flush=True)
        if recompute:
            mark.unlink()


def copy_notebooks(folder: Path) -> None:
    """Editable copies, paired, and the manual that they link to.

    An existing copy may hold a user's work, so it is never replaced.
    """
    from thermolib.companion.lab import for_this_python  # it loads a server, which a report need not wait for

    copies = {source: folder / source.name for source in all_notebooks()}
    for copy in copies.values():
        if copy.exists() or copy.with_suffix(".ipynb").exists():
            raise InputError(f"{folder} already holds {copy.stem}: choose a new folder.")
    if (folder / "docs").exists():
        raise InputError(f"{folder} already holds docs: choose a new folder.")
    (folder / "docs").mkdir(parents=True)
    for page in (NOTEBOOKS.parent / "docs").glob("*.md"):
        text = page.read_text(encoding="utf-8").replace("](../notebooks/", "](../")
        (folder / "docs" / page.name).write_text(text, encoding="utf-8")
    for source, copy in copies.items():
        copy.write_text(source.read_text(encoding="utf-8").replace("](../docs/", "](docs/"), encoding="utf-8")
        jupytext.write(for_this_python(read_notebook(copy)), copy.with_suffix(".ipynb"))
