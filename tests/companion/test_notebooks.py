import asyncio
import re

import jupytext
import nbformat
import pandas as pd
import pytest

from thermolib.companion.catalogue import NOTEBOOKS, PACKAGE, all_notebooks, find_notebook
from thermolib.companion.lab import Contents
from thermolib.companion.runner import declared_parameters, execute

FIGURES = NOTEBOOKS.parent / "figures"


def content(notebook):
    return [(cell.cell_type, cell.source, cell.metadata.get("tags", [])) for cell in notebook.cells]


@pytest.mark.parametrize("source", all_notebooks(), ids=lambda path: path.stem)
def test_each_pair_agrees_and_was_executed_from_top_to_bottom(source):
    executed = nbformat.read(source.with_suffix(".ipynb"), 4)
    assert content(executed) == content(jupytext.read(source)), "run `make notebooks`"
    code = [cell for cell in executed.cells if cell.cell_type == "code"]
    assert [cell.execution_count for cell in code] == list(range(1, len(code) + 1))
    assert "error" not in {output.output_type for cell in code for output in cell.outputs}
    assert {"profile", "recompute", "out"} <= declared_parameters(executed).keys()
    # JupyterLab would write any other name back into the file on opening it.
    assert executed.metadata.kernelspec.display_name == "Python 3 (ipykernel)"
    assert source.with_suffix(".ipynb").stat().st_size < 1.5 * 2**20


@pytest.mark.parametrize("source", all_notebooks(), ids=lambda path: path.stem)
def test_a_notebook_has_at_most_30_code_cells_of_88_columns(source):
    code = [cell.source for cell in jupytext.read(source).cells if cell.cell_type == "code"]
    assert len(code) <= 30
    assert not [line for cell in code for line in cell.splitlines() if len(line) > 88]


@pytest.mark.parametrize("number", [*range(1, 11), 18, 19, 21])
def test_a_paper_s_notebook_has_objectives_a_recap_and_two_collapsed_solutions(number):
    cells = nbformat.read(find_notebook(str(number)).with_suffix(".ipynb"), 4).cells
    assert "**You will learn**" in cells[0].source
    solutions = [place for place, cell in enumerate(cells) if "solution" in cell.metadata.get("tags", [])]
    assert len(solutions) == 2 and "## Recap" in cells[solutions[0] - 1].source
    for count, place in enumerate(solutions, 1):
        assert f"**Exercise {count}.**" in cells[place - 1].source
        assert cells[place].metadata.tags == ["solution", "hide-cell"] and cells[place].outputs
        assert cells[place].metadata.jupyter == {"source_hidden": True, "outputs_hidden": True}


def test_the_lab_is_served_a_notebook_that_its_kernel_has_no_reason_to_change(tmp_path):
    notebook = nbformat.read(all_notebooks()[0].with_suffix(".ipynb"), 4)
    notebook.metadata.language_info.version = "3.0.0"
    nbformat.write(notebook, tmp_path / "old.ipynb")
    served = asyncio.run(Contents(root_dir=str(tmp_path)).get("old.ipynb"))["content"].metadata
    (tmp_path / "empty.py").write_text("# %%\npass\n")
    assert served.language_info == execute(tmp_path / "empty.py", {}).metadata.language_info


def test_no_notebook_lacks_its_source():
    assert {path.stem for path in NOTEBOOKS.glob("*.ipynb")} == {path.stem for path in all_notebooks()}


def test_the_claims_cover_both_papers():
    claims = pd.read_csv(FIGURES / "claims.csv")
    items = {"A Table": 8, "A Fig.": 5, "B Fig.": 25}
    wanted = {f"{kind} {n}" for kind, count in items.items() for n in range(1, count + 1)} | {"B Table I"}
    covered = set((claims.paper + " " + claims["item"]).str.rstrip("ab"))
    for paper, first, last in re.findall(r"(\w) Figs. (\d+)–(\d+)", " ".join(covered)):
        covered |= {f"{paper} Fig. {n}" for n in range(int(first), int(last) + 1)}
    assert wanted <= covered
    tested = claims[~claims.verdict.isin(["not testable", "illustration"])]
    assert set(tested.verdict) <= {"reproduced", "smaller", "not reproduced", "undecided"}
    assert tested[["n", "scope"]].notna().all(axis=None)
    assert claims[claims.verdict != "illustration"].ours.str.contains(r"\d").all()
    assert (PACKAGE / "data/claims.csv").read_bytes() == (FIGURES / "claims.csv").read_bytes()


def test_the_readme_quotes_the_claims():
    claims = pd.read_csv(FIGURES / "claims.csv")
    lines = (FIGURES.parent / "README.md").read_text(encoding="utf-8").splitlines()
    rows = [line.split(" | ") for line in lines if line.startswith(("| A |", "| B |"))]
    assert rows and {row[-3] for row in rows} <= set(claims.ours)
    verdicts = claims.set_index("ours").verdict
    assert all(row[-2] in set(verdicts[[row[-3]]]) for row in rows)
    for name in ("own_methods.csv", "own_detector.csv"):
        assert all(result in "\n".join(lines) for result in pd.read_csv(FIGURES / name).result)


def test_the_claims_are_the_papers_own():
    assert not pd.read_csv(FIGURES / "claims.csv").ours.str.contains("spectral|defect map", case=False).any()
