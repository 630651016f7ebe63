import json
import shutil
import zipfile

import pandas as pd
import pytest

from thermolib import InputError, start
from thermolib.companion.promotion import promote
from thermolib.companion.runner import run_notebooks
from thermolib.store import read_result
from thermolib.store.files import shipped, write_result

NOTEBOOK = """# %% tags=["parameters"]
profile = "laptop"
recompute = False
out = "output"
side = 3

# %%
import thermolib
from thermolib.store import Job, experiment

@experiment(probe={})
def square(side):
    return {"area": side**2}

run = thermolib.start("99_square", profile, recompute, out)
area = run.store.get(Job(square, side=side))["area"]
run.claim("A Table 9", "It has an area", area, "m²", "squares", 9)
run.finish()
"""


def files(folder):
    return {path.relative_to(folder).as_posix(): path.read_bytes() for path in folder.rglob("*") if path.is_file()}


@pytest.fixture
def checkout(tmp_path):
    """One notebook, with a result that it no longer uses, and a result of another notebook."""
    results = tmp_path / "checkout/thermolib/data/results"
    results.mkdir(parents=True)
    (results / "index.json").write_text(json.dumps({"99_square": ["square/old-1"], "98_other": ["cube/kept-2"]}))
    for name in ("square/old-1", "square/probe-1", "cube/kept-2", "cube/probe-2"):
        write_result(tmp_path / "scratch.json", {"name": name}, {})
        with zipfile.ZipFile(results / f"{name.split('/')[0]}.zip", "a") as packed:
            packed.write(tmp_path / "scratch.json", f"{name}.json")
    (tmp_path / "checkout/notebooks").mkdir()
    (tmp_path / "checkout/notebooks/99_square.py").write_text(NOTEBOOK, encoding="utf-8")
    return tmp_path / "checkout"


def test_promotion_takes_what_was_used_and_deletes_only_what_no_notebook_uses(checkout, tmp_path):
    source, run = str(checkout / "notebooks/99_square.py"), tmp_path / "run"
    run_notebooks([source], run)
    promote(run, checkout)
    shipped.cache_clear()
    squares, cubes = (shipped(name, checkout / "thermolib/data") for name in ("square", "cube"))
    assert squares.keys() == {f"square/{path.stem}" for path in run.glob("store/square/*.json")}
    assert [read_result(path)["name"] for path in cubes.values()] == ["cube/kept-2", "cube/probe-2"]
    assert not (checkout / "figures").exists()  # the notebook says "computed now", which a reader's will not

    run_notebooks([source], run)
    promote(run, checkout)
    assert "injected" not in (checkout / "notebooks/99_square.ipynb").read_text()
    assert pd.read_csv(run / "figures/claims.csv").origin.tolist() == ["your run"]
    assert pd.read_csv(checkout / "figures/claims.csv").origin.tolist() == ["thermolib"]

    (checkout / "notebooks/99_square.py").write_text(NOTEBOOK.replace("run.claim(", "print("), encoding="utf-8")
    with pytest.raises(InputError, match="as it now stands"):
        promote(run, checkout)
    shutil.rmtree(run / "figures")
    (run / "figures").mkdir()
    run_notebooks([source], run)
    promote(run, checkout)
    assert pd.read_csv(checkout / "figures/claims.csv").empty  # a claim that is withdrawn does not linger


def test_a_reader_s_experiment_is_not_promoted(checkout, tmp_path):
    before, run = files(checkout), tmp_path / "run"
    run_notebooks([str(checkout / "notebooks/99_square.py")], run, settings={"side": "4"})
    with pytest.raises(InputError, match="-p side"):
        promote(run, checkout)
    start("99_square", out=run).finish()  # as a run in JupyterLab does
    with pytest.raises(InputError, match="run it again with thermolib run"):
        promote(run, checkout)
    assert files(checkout) == before
