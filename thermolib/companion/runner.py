"""`thermolib run`: finds the notebooks that are meant, and runs them into a folder."""

import difflib
import json
import sys
import time
from collections.abc import Mapping, Sequence
from itertools import takewhile
from pathlib import Path
from typing import Any

import joblib
import jupytext
import nbformat
import psutil
import yaml
from jupytext.config import load_jupytext_config, notebook_formats
from jupytext.paired_paths import InconsistentPath, find_base_path_and_format, paired_paths
from nbformat import NotebookNode
from tqdm import tqdm

from thermolib.companion.catalogue import all_notebooks, find_notebook
from thermolib.companion.folders import claim_folder, working_in
from thermolib.companion.kernel import Stopped, run_cells
from thermolib.companion.parameters import convert, declared_parameters, set_parameters
from thermolib.errors import InputError
from thermolib.folders import MARK, replace_files, write_file
from thermolib.progress import NO_BARS_VARIABLE
from thermolib.store.files import digest, read_json, write_atomically
from thermolib.store.lookup import LOAD_ONLY_VARIABLE, RECOMPUTE_MARK, SCHEDULER_VARIABLE

SIDE_BY_SIDE = dict.fromkeys([LOAD_ONLY_VARIABLE, NO_BARS_VARIABLE, "OMP_NUM_THREADS", "LOKY_MAX_CPU_COUNT"], "1")
KERNEL_BYTES = 3 * 2**30  # what the largest notebook needs


def read_notebook(path: Path) -> NotebookNode:
    """A notebook from its .py or its .ipynb file."""
    try:
        notebook = nbformat.v4.upgrade(jupytext.read(path, as_version=4))
        declared_parameters(notebook)
    except (ValueError, SyntaxError, AttributeError, TypeError, yaml.YAMLError, nbformat.ValidationError):
        raise InputError(
            f"{path} is damaged, or is no notebook: restore it, or make a copy with thermolib init."
        ) from None
    return notebook


def cells_digest(notebook: NotebookNode) -> str:
    """Stands for the notebook's text and code, whatever its outputs."""
    return digest([cell.source for cell in notebook.cells])


def _newest_of_pair(path: Path) -> Path:
    """`path`, unless jupytext pairs it with a newer file that has other cells."""
    notebook, whole = read_notebook(path), str(path.absolute())
    formats = notebook_formats(notebook, load_jupytext_config(whole), whole)
    try:
        pair = [Path(name) for name, _ in paired_paths(whole, find_base_path_and_format(whole, formats)[1], formats)]
    except InconsistentPath:  # it was moved away from its pair
        return path
    cells = cells_digest(notebook)
    differing = [other for other in pair if other.exists() and cells_digest(read_notebook(other)) != cells]
    newest = max([path, *differing], key=lambda file: file.stat().st_mtime)
    if differing:
        print(f"{path.name} and {differing[0].name} differ, so the newer one runs: {newest.name}")
    return newest


def _meant_by(name: str) -> Path:
    """The file at that path, or else the current folder's copy of the notebook so named, or else thermolib's own."""
    if Path(name).is_file() and Path(name).suffix in (".py", ".ipynb"):
        return _newest_of_pair(Path(name))
    ours = find_notebook(name)
    copies = [] if Path(MARK).exists() else [Path(ours.name), Path(f"{ours.stem}.ipynb")]  # a run's outputs are none
    return _newest_of_pair(next(path for path in [*copies, ours] if path.is_file()))


def execute(
    source: Path, parameters: Mapping[str, Any], environment: Mapping[str, str] | None = None, **options: Any
) -> NotebookNode:
    """The executed notebook, unpaired so that opening it cannot rewrite its source. `options` are papermill's."""
    notebook = read_notebook(source)
    notebook.metadata.pop("jupytext", None)
    set_parameters(notebook, parameters)
    run_cells(notebook, source, environment or {}, **options)
    return notebook


def _parameters(sources: list[Path], given: Mapping[str, str], common: Mapping[str, Any]) -> dict[Path, dict[str, Any]]:
    """For each notebook, those of the `given` and `common` parameters that it declares."""
    declared = {source: declared_parameters(read_notebook(source)) for source in sources}
    known = sorted({name for kinds in declared.values() for name in kinds} - common.keys())
    for name in given.keys() - known:
        if name in common:
            raise InputError(f"Set {name} with --{name}, not with -p.")
        choices = ", ".join(difflib.get_close_matches(name, known, 1) or known)
        advice = f"try {choices}" if choices else 'assign it in a cell with the tag "parameters"'
        raise InputError(f"There is no parameter {name!r} here: {advice}.")
    return {
        source: {name: convert(name, text, kinds[name]) for name, text in given.items() if name in kinds}
        | {name: value for name, value in common.items() if name in kinds}
        for source, kinds in declared.items()
    }


def _as_file(notebook: NotebookNode) -> bytes:
    return f"{nbformat.writes(notebook)}\n".encode()


def _run(source: Path, parameters: Mapping[str, Any], out: Path, environment: Mapping[str, str]) -> None:
    started, cells = time.perf_counter(), cells_digest(read_notebook(source))
    write_file(out, f"{source.stem}.ipynb", _as_file(execute(source, parameters, environment)))
    if (log := out / "store/used" / f"{source.stem}.json").exists():  # which tells `promote` what ran
        how = {"cells": cells, "parameters": sorted(parameters.keys() - {"profile", "recompute", "out"})}
        write_atomically(log, json.dumps(read_json(log) | how).encode())
    tqdm.write(f"{source.stem}: {time.perf_counter() - started:.0f} s")  # which keeps clear of other threads' bars
    sys.stdout.flush()


def _run_side_by_side(runs: dict[Path, dict[str, Any]], out: Path) -> list[Path]:
    """Runs the first of `runs` at once, for as long as they only load results. Returns those that are done.

    While `out` has no result of its own, none of thermolib's notebooks but the front page depends on another.
    """
    independent = list(takewhile(all_notebooks()[:-1].__contains__, runs))
    kernels = min(len(independent), joblib.cpu_count(), psutil.virtual_memory().available // KERNEL_BYTES)
    if kernels < 2 or any(out.glob("store/*/*-*.json")):
        return []

    def only_loads(source: Path) -> bool:
        try:
            _run(source, runs[source], out, SIDE_BY_SIDE)
        except Stopped:
            return False
        return True

    loaded = joblib.Parallel(kernels, "threading", batch_size=1)(map(joblib.delayed(only_loads), independent))
    return independent[: [*loaded, False].index(False)]  # the later ones may need what that one must compute


def _keep_unfinished(stopped: Stopped, name: str, out: Path) -> InputError:
    """Saves a notebook as far as it ran, without losing an earlier run's, and gives the sentence that says so."""
    earlier = replace_files(out, {name: _as_file(stopped.notebook)}, keep_all=True)
    kept = f"{out / name} shows how far it ran" + (f", and the earlier one is in {earlier}" if earlier else "")
    return InputError(f"{str(stopped).rstrip('.')} ({kept}).")


def run_notebooks(
    names: Sequence[str],
    out: Path,
    profile: str = "laptop",
    recompute: bool = False,
    settings: Mapping[str, str] | None = None,
    scheduler: str | None = None,
) -> None:
    """Leaves the executed notebooks in `out`, with `figures/` and `store/` beside them."""
    sources = [*map(_meant_by, names or [path.stem for path in all_notebooks()])]
    runs = _parameters(sources, settings or {}, {"profile": profile, "recompute": recompute, "out": str(out.resolve())})
    with working_in(out):
        claim_folder(out)
        mark = out / "store" / RECOMPUTE_MARK
        if recompute and mark.exists():
            print("Resuming the recomputation that was begun in this folder.", file=sys.stderr)
        elif recompute:
            write_atomically(mark, b"")
        if profile == "paper" or (recompute and profile == "laptop"):
            from thermolib.companion.duration import forecast  # it loads torch, which a short run need not wait for

            print(forecast([source.stem for source in runs], profile), file=sys.stderr)
        done = _run_side_by_side(runs, out) if profile == "laptop" and not recompute and not settings else []
        for source in list(runs)[len(done) :]:
            try:
                _run(source, runs[source], out, {SCHEDULER_VARIABLE: scheduler} if scheduler else {})
            except Stopped as stopped:
                raise _keep_unfinished(stopped, f"{source.stem}.ipynb", out) from stopped
        if recompute:
            mark.unlink()
