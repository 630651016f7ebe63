"""For maintainers: takes a run's results, figures and executed notebooks into the checkout."""

import json
import shutil
from pathlib import Path

import jupytext
import nbformat

from thermolib.claims import SHIPPED_CLAIMS, read_claims, update_claims
from thermolib.errors import InputError
from thermolib.runner import NOTEBOOKS, PACKAGE
from thermolib.store import INDEX, SHIPPED, WEIGHTS


def _copy_result(source: Path, target: Path) -> None:
    target.parent.mkdir(parents=True, exist_ok=True)
    for suffix in (".json", ".npz"):
        if source.with_suffix(suffix).exists():
            shutil.copyfile(source.with_suffix(suffix), target.with_suffix(suffix))


def _adopt_outputs(executed: Path) -> None:
    """Writes the committed notebook: the source's cells with the run's outputs, and none of its settings."""
    notebook = jupytext.read(NOTEBOOKS / f"{executed.stem}.py")
    ran = [c for c in nbformat.read(executed, 4).cells if "injected-parameters" not in c.metadata.get("tags", [])]
    if [cell.source for cell in ran] != [cell.source for cell in notebook.cells]:
        raise InputError(f"{executed.stem} was edited after it ran: run it again.")
    count = 0
    for number, (cell, done) in enumerate(zip(notebook.cells, ran, strict=True)):
        cell.id, cell.metadata = (f"cell-{number}", {"tags": tags} if (tags := cell.metadata.get("tags")) else {})
        if cell.cell_type == "code":
            cell.execution_count, cell.outputs = (count := count + 1), done.outputs
            for output in cell.outputs:
                if "execution_count" in output:
                    output.execution_count = count
    nbformat.write(notebook, NOTEBOOKS / executed.name)
    (NOTEBOOKS / f"{executed.stem}.py").touch()  # JupyterLab distrusts a pair whose .ipynb is the newer


def promote(run: Path, weights: bool = False) -> None:
    """Results always come along. Notebooks and figures do if the run only loaded results, as a reader's will."""
    if NOTEBOOKS.parent == PACKAGE:
        raise InputError("promote works in a checkout of thermolib, not in an installed copy.")
    logs = {path.stem: json.loads(path.read_text(encoding="utf-8")) for path in (run / "store/used").glob("*.json")}
    if {log["profile"] for log in logs.values()} != {"laptop"}:
        raise InputError(f"{run} is not a run of the laptop profile: make one with thermolib run.")
    index = json.loads(INDEX.read_text(encoding="utf-8")) if INDEX.exists() else {}
    for notebook, log in logs.items():
        trained = log["weights"]
        index[notebook] = sorted({*log["results"], *(index.get(notebook, []) if trained else [])} - {*trained.values()})
        for name in index[notebook]:
            _copy_result(run / "store" / name, SHIPPED / name)
        for model, name in trained.items() if weights else ():
            _copy_result(run / "store" / name, WEIGHTS / model)
    INDEX.write_text(json.dumps(index, indent=1, sort_keys=True) + "\n", encoding="utf-8")
    wanted = {name for names in index.values() for name in names}
    for path in SHIPPED.glob("*/*"):
        if f"{path.parent.name}/{path.stem}" not in wanted:
            path.unlink()
    if any(log["computed"] for log in logs.values()):
        print("Took the results. Now `make notebooks` redraws the notebooks and figures from them.")
        return
    for executed in run.glob("*.ipynb"):
        _adopt_outputs(executed)
    shutil.copytree(run / "figures", PACKAGE.parent / "figures", dirs_exist_ok=True)
    update_claims(SHIPPED_CLAIMS, read_claims(run / "figures/claims.csv"))  # the run may have been of a few notebooks
    shutil.copyfile(SHIPPED_CLAIMS, PACKAGE.parent / "figures/claims.csv")
