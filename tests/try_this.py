"""Runs each notebook's "Try this" at the smoke profile. The task `tried` calls it once the smoke run is there."""

import re
import shutil

import pytest

from thermolib.companion.catalogue import PACKAGE, all_notebooks
from thermolib.companion.folders import claim_folder
from thermolib.companion.runner import read_notebook, run_notebooks

SMOKE = PACKAGE.parent / "build/smoke"


def suggestions(source):
    """Each `name = value` in the paragraph."""
    prose = "\n\n".join(cell.source for cell in read_notebook(source).cells if cell.cell_type == "markdown")
    (paragraph,) = [part for part in prose.split("\n\n") if part.startswith("**Try this.**")]
    return re.findall(r'`(\w+)\s=\s"?([^`"]+)"?`', paragraph)


@pytest.mark.parametrize("source", all_notebooks(), ids=lambda path: path.stem)
def test_the_suggested_change_runs(source, tmp_path):
    assert suggestions(source)
    shutil.copytree(SMOKE / "store", tmp_path / "store")
    claim_folder(tmp_path)
    for name, value in suggestions(source):
        run_notebooks([source.stem], tmp_path, "smoke", settings={name: value})
        cells = read_notebook(tmp_path / f"{source.stem}.ipynb").cells
        assert any(
            f"{name} = " in cell.source for cell in cells if "injected-parameters" in cell.metadata.get("tags", [])
        )
