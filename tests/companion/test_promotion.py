import json
import shutil

import pandas as pd
import pytest

from thermolib import InputError, start
from thermolib.companion.claims import SHIPPED_CLAIMS, read_claims
from thermolib.companion.promotion import promote
from thermolib.companion.runner import run_notebooks

NOTEBOOK = """# %% tags=["parameters"]
profile = "laptop"
recompute = False
out = "output"
side = 3

# %%
import thermolib
from thermolib.store import Job

def square(side):
    return {"area": side**2}

run = thermolib.start("99_square", profile, recompute, out)
area = run.store.get(Job(square, side=side))["area"]
run.claim("A Table 9", "The area is nine", "9", str(area), "agrees")
run.finish()
"""


def files(folder):
    return {path.relative_to(folder).as_posix(): path.read_bytes() for path in folder.rglob("*") if path.is_file()}


@pytest.fixture
def checkout(tmp_path):
    """One notebook, with a result that it no longer uses, and a result of another notebook."""
    index = {"99_square": ["square/old"], "98_other": ["cube/kept"]}
    content = {"notebooks/99_square.py": NOTEBOOK, "thermolib/data/results/index.json": json.dumps(index)}
    content |= {
        f"thermolib/data/results/{name}": "{}" for name in ("square/old.json", "cube/kept.json", "cube/kept.npz")
    }
    for name, text in content.items():
        (tmp_path / "checkout" / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / "checkout" / name).write_text(text)
    return tmp_path / "checkout"


def test_promotion_takes_what_was_used_and_deletes_only_what_no_notebook_uses(checkout, tmp_path):
    source, run = str(checkout / "notebooks/99_square.py"), tmp_path / "run"
    run_notebooks([source], run)
    promote(run, checkout)
    (new,) = (run / "store/square").iterdir()
    results = files(checkout / "thermolib/data/results")
    assert results.keys() == {"index.json", "cube/kept.json", "cube/kept.npz", f"square/{new.name}"}
    assert not (checkout / "figures").exists()  # the notebook says "computed now", which a reader's will not

    run_notebooks([source], run)
    promote(run, checkout)
    assert "injected" not in (checkout / "notebooks/99_square.ipynb").read_text()
    assert pd.read_csv(run / "figures/claims.csv").origin.tolist() == ["your run"]
    assert pd.read_csv(checkout / "figures/claims.csv").origin.tolist() == ["thermolib"]

    (checkout / "notebooks/99_square.py").write_text(NOTEBOOK.replace("run.claim(", "print("))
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


def test_a_reader_s_verdict_is_marked_as_theirs(tmp_path):
    rows = read_claims(SHIPPED_CLAIMS).query("verdict != 'illustration' and notebook.str.startswith('05')")
    run = start(rows.notebook.iloc[0], out=tmp_path)
    for number, row in enumerate(rows.itertuples()):
        run.claim(f"{row.paper} {row.item}", row.claim, row.reported, row.ours if number else "0 mK", row.verdict)
    run.finish()
    saved = pd.read_csv(tmp_path / "figures/claims.csv")
    assert len(saved) > 1 and ((saved.origin == "your run") == (saved.ours == "0 mK")).all()
