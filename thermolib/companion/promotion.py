"""For maintainers: takes a run's results, figures and executed notebooks into the checkout."""

import json
import shutil
import zipfile
from itertools import groupby
from pathlib import Path

import nbformat

from thermolib.companion.catalogue import PACKAGE
from thermolib.companion.claims import OURS, merged_claims, read_claims
from thermolib.companion.lab import for_this_python
from thermolib.companion.runner import cells_digest, read_notebook
from thermolib.errors import InputError
from thermolib.store.files import Result, Stored, arrays_of, read_json, read_result, shipped
from thermolib.store.lookup import probe_name


def _checked_logs(run: Path, notebooks: Path) -> dict[str, Result]:
    """What each notebook of the run used, provided that it is the checkout's own and ran with its own parameters."""
    logs = {path.stem: read_json(path) for path in (run / "store/used").glob("*.json")}
    if {log["profile"] for log in logs.values()} != {"laptop"}:
        raise InputError(f"{run} is not a run of the laptop profile: make one with thermolib run.")
    for name in sorted({*logs, *(path.stem for path in run.glob("*.ipynb"))}):
        log, source = logs.get(name, {}), notebooks / f"{name}.py"
        if log.get("parameters"):
            raise InputError(f"{name} ran with -p {min(log['parameters'])}, so its results are not thermolib's own.")
        if not source.exists() or log.get("cells") != cells_digest(read_notebook(source)):
            raise InputError(f"{name} did not run to its end as it now stands: run it again with thermolib run.")
    return logs


def _files(path: Stored) -> dict[str, bytes]:
    """A result's files by their suffixes. A damaged result raises."""
    read_result(path)
    return {file.suffix: file.read_bytes() for file in (path, arrays_of(path)) if file.exists()}


def _take_results(store: Path, logs: dict[str, Result], data: Path) -> None:
    """Packs what the notebooks use, with its probes, into a zip file for each experiment, and drops the rest."""
    index = read_json(data / "results/index.json") | {name: sorted(log["results"]) for name, log in logs.items()}
    wanted = {name for names in index.values() for result in names for name in (result, probe_name(result))}
    weights = {path.stem: read_json(path)["job"] for path in data.glob("weights/*.json")}
    weights |= {name: job for log in logs.values() for name, job in log["weights"].items()}
    shipped.cache_clear()
    files = {
        name: _files(own if (own := store / f"{name}.json").exists() else shipped(name.split("/")[0], data)[name])
        for name in sorted(wanted)
    }
    for name, job in weights.items():
        for suffix, content in files.pop(job, {}).items():
            (data / "weights" / f"{name}{suffix}").write_bytes(content)
    for pack in data.glob("results/*.zip"):
        pack.unlink()
    for experiment, names in groupby(files, lambda name: name.split("/")[0]):
        with zipfile.ZipFile(data / f"results/{experiment}.zip", "w") as packed:
            for name in names:  # with no date and no compression, so that git sees only what has changed
                for suffix, content in files[name].items():
                    packed.writestr(zipfile.ZipInfo(name + suffix), content)
    (data / "results/index.json").write_text(json.dumps(index, indent=1, sort_keys=True) + "\n", encoding="utf-8")


def _adopt_outputs(executed: Path, source: Path) -> None:
    """Writes the committed notebook: the source's cells with the run's outputs, and none of its settings."""
    notebook = read_notebook(source)
    ran = [cell for cell in read_notebook(executed).cells if "injected-parameters" not in cell.metadata.get("tags", [])]
    count = 0
    for number, (cell, done) in enumerate(zip(notebook.cells, ran, strict=True)):
        cell.id = f"cell-{number}"
        cell.metadata = {key: value for key, value in cell.metadata.items() if key in ("tags", "jupyter")}
        if cell.cell_type == "code":
            cell.execution_count, cell.outputs = (count := count + 1), done.outputs
            for output in cell.outputs:
                if "execution_count" in output:
                    output.execution_count = count
    nbformat.write(for_this_python(notebook), source.with_suffix(".ipynb"))
    source.touch()  # JupyterLab distrusts a pair whose .ipynb is the newer


def promote(run: Path, checkout: Path = PACKAGE.parent) -> None:
    """Results and networks always come along. Notebooks and figures do if the run only loaded, as a reader's will."""
    notebooks, data = checkout / "notebooks", checkout / "thermolib/data"
    if not notebooks.is_dir():
        raise InputError("promote works in a checkout of thermolib, not in an installed copy.")
    logs = _checked_logs(run, notebooks)
    _take_results(run / "store", logs, data)
    if any(log["computed"] for log in logs.values()):
        print("Took the results. Now `make notebooks` redraws the notebooks and figures from them.")
        return
    for name in logs:
        _adopt_outputs(run / f"{name}.ipynb", notebooks / f"{name}.py")
    (run / "figures").mkdir(exist_ok=True)  # notebooks 11 and 12 save none
    shutil.copytree(run / "figures", checkout / "figures", dirs_exist_ok=True)
    new = read_claims(run / "figures/claims.csv")
    claims = merged_claims(data / "claims.csv", [*logs], new[new.notebook.isin(logs)].assign(origin=OURS))
    for folder in (data, checkout / "figures"):
        (folder / "claims.csv").write_bytes(claims)
