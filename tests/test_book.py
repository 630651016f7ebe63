"""The book's own extensions of Sphinx. tests/browse_book.py tries the pages that they make."""

import re
import subprocess
import sys
from pathlib import Path

import nbformat
import pytest
from IPython.core.inputtransformer2 import TransformerManager

ROOT = Path(__file__).parents[1]
ADDRESS = "https://github.com/someone/thermolib"
pytest.importorskip("myst_nb", reason="install the extra `book`")
sys.path.insert(0, str(ROOT / "docs/extensions"))

from claims_page import claims_in, deciding_cell, plot  # noqa: E402
from notebook_pages import standalone  # noqa: E402
from repository import COLAB_BRANCH, address_of, colab_address, web_address  # noqa: E402


@pytest.mark.parametrize(
    ("remote", "address"),
    [
        ("https://github.com/someone/thermolib.git", ADDRESS),
        ("https://me:secret@github.com/someone/thermolib/", ADDRESS),
        ("git@github.com:someone/thermolib.git", ADDRESS),
        ("ssh://git@github.com:22/someone/thermolib", ADDRESS),
        ("https://git.example.org:8443/lab/ndt/thermolib.git", "https://git.example.org:8443/lab/ndt/thermolib"),
        ("work:someone/thermolib", ""),
        ("../thermolib.git", ""),
        ("file:///srv/thermolib.git", ""),
        ("C:\\code\\thermolib.git", ""),
        ("", ""),
    ],
)
def test_a_remote_gives_its_web_page_and_never_a_password(remote, address):
    assert web_address(remote) == address


def test_the_address_is_the_workflow_s_or_else_the_remote_s(tmp_path, monkeypatch):
    monkeypatch.delenv("GITHUB_REPOSITORY", raising=False)
    subprocess.run(["git", "init", "--quiet"], cwd=tmp_path, check=True)
    assert address_of(tmp_path) == ""
    subprocess.run(["git", "remote", "add", "origin", f"{ADDRESS}.git"], cwd=tmp_path, check=True)
    (tmp_path / "unpacked").mkdir()
    assert (address_of(tmp_path), address_of(tmp_path / "unpacked")) == (ADDRESS, "")
    monkeypatch.setenv("GITHUB_SERVER_URL", "https://github.com")
    monkeypatch.setenv("GITHUB_REPOSITORY", "fork/thermolib")
    assert address_of(tmp_path) == "https://github.com/fork/thermolib"


def test_colab_opens_the_branch_that_the_workflow_writes():
    link = colab_address(ADDRESS, "01.ipynb")
    assert link == f"https://colab.research.google.com/github/someone/thermolib/blob/{COLAB_BRANCH}/01.ipynb"
    assert f"origin {COLAB_BRANCH}\n" in (ROOT / ".github/workflows/book.yml").read_text(encoding="utf-8")
    assert colab_address("https://gitlab.com/someone/thermolib", "01.ipynb") == colab_address("", "01.ipynb") == ""


@pytest.mark.parametrize("is_installed", [True, False])
def test_a_download_installs_thermolib_only_where_it_is_missing(is_installed, monkeypatch):
    notebook, magics = standalone(ROOT / "notebooks/01_airt_preprocessing.ipynb", ADDRESS), []
    nbformat.validate(notebook)

    class Shell:
        def run_line_magic(self, *line):
            magics.append(line)

    with monkeypatch.context() as patch:
        patch.setattr("importlib.util.find_spec", lambda name: is_installed)
        exec(TransformerManager().transform_cell(notebook.cells[0].source), {"get_ipython": Shell})
    assert magics == ([] if is_installed else [("pip", f"install --quiet git+{ADDRESS}.git")])


def test_a_download_links_to_the_repository_if_there_is_one():
    path = ROOT / "notebooks/01_airt_preprocessing.ipynb"
    assert standalone(path, "").cells == nbformat.read(path, 4).cells
    prose = " ".join(cell.source for cell in standalone(path, ADDRESS).cells if cell.cell_type == "markdown")
    assert f"]({ADDRESS}/blob/main/docs/glossary.md#cfrp)" in prose and "](../" not in prose


def test_the_deciding_cell_is_the_one_that_words_the_claim():
    sources = {
        1: 'say("Hybrid wins in the large network")',
        2: 'run.claim("B Fig. 9", f"Hybrid wins in the {size} network", leads)',
        3: 'run.claim("B Fig. 9", "Only it keeps improving", falls)\nrun.illustration("B Fig. 5", "The routes")',
    }
    row = {"paper": "B", "item": "Fig. 9", "verdict": "smaller"}
    assert deciding_cell(row | {"claim": "Hybrid wins in the large network"}, sources) == 2
    assert deciding_cell(row | {"claim": "Only it keeps improving"}, sources) == 3
    with pytest.raises(Exception, match="nothing decides"):
        deciding_cell(row | {"claim": "It is faster", "verdict": "not testable", "notebook": "09"}, sources)


def test_each_plot_shows_its_verdict():
    drawn = [(claim["verdict"], claim["plot"]) for claim in claims_in(ROOT) if {"low", "half"} <= claim["plot"].keys()]
    assert len(drawn) > 20
    for verdict, at in drawn:
        if at["low"] > at["zero"]:
            assert verdict == ("reproduced" if at["estimate"] >= at["half"] else "smaller")
        else:
            assert verdict == ("not reproduced" if at["high"] < at["half"] else "undecided")


def test_the_paper_s_number_is_drawn_only_if_it_gives_one():
    row = {"scope": "", "half_claim": "5", "estimate": "10", "low": "-99", "high": "12"}
    at = plot(row | {"reported": "10 dB"})
    assert at["paper"] == at["estimate"] and at["low"] == 0
    assert "paper" not in plot(row | {"reported": "a plot"})


def test_each_term_of_the_glossary_has_an_anchor_for_jupyterlab():
    headings = re.findall(r"^## (.*)", (ROOT / "docs/glossary.md").read_text(encoding="utf-8"), re.MULTILINE)
    terms = [heading.split("<")[0] for heading in headings]
    assert headings == [f'{term}<a id="{term.lower().replace(" ", "-")}"></a>' for term in terms]
    assert len(terms) > 40 and terms == sorted(terms, key=str.lower)
