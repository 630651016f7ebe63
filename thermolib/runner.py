"""Runs notebooks through papermill."""

import ast
import difflib
import logging
import os
import shutil
import sys
import time
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import jupytext
import nbformat
import papermill
from nbformat import NotebookNode

from thermolib.errors import InputError
from thermolib.folders import claim_folder, require_free
from thermolib.store import RECOMPUTE_MARK, SCHEDULER_VARIABLE

PACKAGE = Path(__file__).parent
NOTEBOOKS = PACKAGE / "notebooks" if (PACKAGE / "notebooks").is_dir() else PACKAGE.parent / "notebooks"
SET_BY_OPTIONS = ("profile", "recompute", "out")
BOOLEANS = {"true": True, "yes": True, "1": True, "false": False, "no": False, "0": False}


def all_notebooks() -> list[Path]:
    """In running order: the front page comes last, because it reports on the others."""
    return sorted(NOTEBOOKS.glob("[0-9]*.py"), key=lambda path: (path.name.startswith("00"), path.name))


def find_notebook(name: str) -> Path:
    """By its path, its name or its number."""
    if Path(name).is_file() and Path(name).suffix in (".py", ".ipynb"):
        return Path(name)
    known = {path.stem: path for path in sorted(all_notebooks())}
    for stem, path in known.items():
        if name.removesuffix(".py").removesuffix(".ipynb").zfill(2) in (stem, stem[:2], stem[3:]):
            return path
    raise InputError(f"There is no notebook {name!r}: choose from {', '.join(known)}.")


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
        return BOOLEANS[text.lower()] if base == "bool" else {"int": int, "float": float}.get(base, str)(text)
    except (KeyError, ValueError):
        wanted = {"bool": "true or false", "int": "a whole number", "float": "a number"}[base]
        raise InputError(f"The parameter {name} takes {wanted}, not {text!r}.") from None


class _Relay:
    """Shows a kernel's progress bars in the terminal."""

    def write(self, text: str) -> None:
        if sys.stderr.isatty() or "\r" not in text:
            sys.stderr.write(text)

    def flush(self) -> None:
        sys.stderr.flush()


def execute(source: Path, parameters: Mapping[str, Any], **options: Any) -> NotebookNode:
    """The executed notebook, unpaired so that opening it cannot rewrite its source. `options` are papermill's."""
    notebook = jupytext.read(source)
    notebook.metadata.pop("jupytext", None)
    logging.getLogger("papermill").setLevel(logging.ERROR)
    options |= {"kernel_name": "python3", "language": "python", "cwd": os.getcwd(), "progress_bar": False}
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
    return executed


def run_notebooks(
    names: Sequence[str],
    out: Path,
    profile: str = "laptop",
    recompute: bool = False,
    settings: Mapping[str, str] | None = None,
    scheduler: str | None = None,
) -> None:
    """Leaves the executed notebooks in `out`, with `figures/` and `store/` beside them."""
    sources, settings = [*map(find_notebook, names)] or all_notebooks(), settings or {}
    declared = {source: declared_parameters(jupytext.read(source)) for source in sources}
    known = sorted({name for kinds in declared.values() for name in kinds} - set(SET_BY_OPTIONS))
    for name in settings.keys() - known:
        if name in SET_BY_OPTIONS:
            raise InputError(f"Set {name} with --{name}, not with -p.")
        choices = ", ".join(difflib.get_close_matches(name, known, 1) or known)
        raise InputError(f"There is no parameter {name!r} here" + (f": try {choices}." if choices else "."))
    common = {"profile": profile, "recompute": recompute, "out": str(out.resolve())}
    parameters = {
        source: {name: convert(name, text, kinds[name]) for name, text in settings.items() if name in kinds}
        | {name: value for name, value in common.items() if name in kinds}
        for source, kinds in declared.items()
    }
    require_free(out)
    claim_folder(out)
    if scheduler:
        os.environ[SCHEDULER_VARIABLE] = scheduler
    mark = out / "store" / RECOMPUTE_MARK
    if recompute and mark.exists():
        print("Resuming the recomputation that was begun in this folder.", file=sys.stderr)
    elif recompute:
        mark.parent.mkdir(exist_ok=True)
        mark.touch()
    if profile == "paper" or (recompute and profile == "laptop"):
        from thermolib.studies.duration import forecast  # it loads torch, which a short run need not wait for

        print(forecast([source.stem for source in sources], profile), file=sys.stderr)
    for source in sources:
        started = time.perf_counter()
        nbformat.write(execute(source, parameters[source]), out / f"{source.stem}.ipynb")
        print(f"{source.stem}: {time.perf_counter() - started:.0f} s", flush=True)
    if recompute:
        mark.unlink()


def copy_notebooks(folder: Path) -> None:
    """Editable copies, paired. An existing copy may hold a user's work, so it is never replaced."""
    copies = {source: folder / source.name for source in all_notebooks()}
    for copy in copies.values():
        if copy.exists() or copy.with_suffix(".ipynb").exists():
            raise InputError(f"{folder} already holds {copy.stem}: choose a new folder.")
    folder.mkdir(parents=True, exist_ok=True)
    for source, copy in copies.items():
        jupytext.write(jupytext.read(source), copy.with_suffix(".ipynb"))
        shutil.copyfile(source, copy)
