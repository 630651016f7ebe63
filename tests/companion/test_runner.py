import os
from pathlib import Path

import joblib
import jupytext
import nbformat
import pytest

from thermolib.cli import main
from thermolib.companion import runner


@pytest.fixture(autouse=True)
def in_a_scratch_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def write(name, parameters, *cells):
    (path := Path(name)).parent.mkdir(exist_ok=True)
    path.write_text("\n\n# %%\n".join([f'# %% tags=["parameters"]\n{parameters}', *cells]) + "\n", encoding="utf-8")
    return path


def printed(path):
    nbformat.validate(notebook := nbformat.read(path, 4))
    return "".join(output.get("text", "") for cell in notebook.cells for output in cell.get("outputs", []))


@pytest.fixture
def sources(monkeypatch):
    """The files that the command chooses, which are not run."""
    chosen = []
    monkeypatch.setattr(runner, "execute", lambda source, *_: chosen.append(source.resolve()) or jupytext.read(source))
    return chosen


def test_literals_text_magics_and_a_module_beside_the_notebook_all_work():
    cell = "# %matplotlib inline\nsizes = (1, 2)\nshift = 0.0\nname = ''"
    # The notebook's own name must not hide the standard library's module.
    path = write("é {a} 'b'/colorsys.py", cell, "import colorsys, mine\nprint(colorsys.ONE_THIRD < mine.VALUE)")
    path.write_text(path.read_text("utf-8") + "import here\nprint(sizes, shift, name, here.WORD)\n", "utf-8")
    path.with_name("mine.py").write_text("VALUE = 7")
    Path("mine.py").write_text("VALUE = 0")
    Path("here.py").write_text("WORD = 'here'")
    name = "'\"{x} $y \\n\n!exit\n%who"
    given = ["-p", "sizes", "3, 4", "-p", "shift", "-1e-3", "-p", "name", name]
    assert main(["run", str(path), "--out", "out", *given]) == 0
    assert printed("out/colorsys.ipynb") == f"True\n(3, 4) -0.001 {name} here\n"


def test_an_executed_notebook_runs_again_with_the_values_that_it_was_given():
    write("own.py", "a = 1\nb = 1", "print(a, b)")
    assert main(["run", "own.py", "--out", "first", "-p", "a", "2", "-p", "b", "2"]) == 0
    assert main(["run", "first/own.ipynb", "--out", "second", "-p", "b", "3"]) == 0
    assert printed("second/own.ipynb") == "2 3\n"


@pytest.mark.parametrize(
    ("cell", "words"),
    [
        ("raise KeyError('two\\nlines')", "KeyError in cell [3] of own.py: 'two"),
        ("assert False, 'two\\nlines'", "AssertionError in cell [3] of own.py: two lines ("),
        ("import os\nos._exit(1)", "The kernel died in cell [3] of own.py"),
        ("from thermolib import InputError\nraise InputError('Too thin.')", "thermolib: Too thin ("),
    ],
)
def test_a_notebook_that_stops_is_kept_as_far_as_it_ran_with_one_sentence(capfd, cell, words):
    write("own.py", "a = 1", "print('before')", cell, "print('after')")
    assert main(["run", "own.py", "--out", "out"]) == 2
    (line,) = capfd.readouterr().err.splitlines()
    assert words in line and "own.ipynb" in line and printed("out/own.ipynb") == "before\n"


def test_a_run_that_stops_loses_no_earlier_one(capfd):
    write("own.py", "a = 1", "print(1 / a)", "import sys\nsys.exit()", "print('after')")  # which is no failure
    assert main(["run", "own.py", "--out", "out"]) == 0
    assert main(["run", "own.py", "--out", "out", "-p", "a", "0"]) == 2
    assert printed("out/earlier/1/own.ipynb") == "1.0\n" and "earlier" in capfd.readouterr().err


@pytest.mark.parametrize("newer", [0, 1])
@pytest.mark.parametrize("named", [0, 1])
@pytest.mark.parametrize("formats", ["ipynb,py:percent", "books///ipynb,scripts///py:percent"])
def test_the_newer_half_of_a_pair_runs_and_the_command_says_so(sources, capsys, formats, named, newer):
    in_folders = "/" in formats
    pair = [Path("books/own.ipynb"), Path("scripts/own.py")] if in_folders else [Path("own.ipynb"), Path("own.py")]
    if in_folders:
        Path("jupytext.toml").write_text(f'formats = "{formats}"')
    for number, path in enumerate(pair):
        path.parent.mkdir(exist_ok=True)
        metadata = {} if in_folders else {"jupytext": {"formats": formats}}
        notebook = nbformat.v4.new_notebook(cells=[nbformat.v4.new_code_cell(f"a = {number}")], metadata=metadata)
        jupytext.write(notebook, path, fmt="py:percent" if number else "ipynb")
    os.utime(pair[1 - newer], (1e9, 1e9))
    assert main(["run", str(pair[named]), "--out", "out"]) == 0
    assert sources == [pair[newer].resolve()] and f"newer one runs: {pair[newer].name}" in capsys.readouterr().out


def test_a_module_with_a_notebook_s_name_is_not_its_pair(sources):
    nbformat.write(nbformat.v4.new_notebook(cells=[nbformat.v4.new_code_cell("import own")]), "own.ipynb")
    os.utime("own.ipynb", (1e9, 1e9))
    Path("own.py").write_text("VALUE = 7")
    assert main(["run", "own.ipynb", "--out", "out"]) == 0 and sources == [Path("own.ipynb").resolve()]


def test_a_number_means_the_copy_in_the_current_folder(sources, tmp_path, monkeypatch, capsys):
    assert main(["init", "mine"]) == 0
    ours = runner.find_notebook("01")
    copy = tmp_path.resolve() / "mine" / ours.name
    assert main(["run", ours.name, "--out", "out"]) == 2  # the file is elsewhere, and ours is no stand-in

    def chosen(*names):
        sources.clear()
        assert main(["run", *names, "--out", str(tmp_path / "out")]) == 0
        return sources

    monkeypatch.chdir("mine")
    assert chosen("1") == [copy] and {path.parent for path in chosen()} == {copy.parent}
    assert "differ" not in capsys.readouterr().out
    copy.unlink()
    assert chosen("01") == [copy.with_suffix(".ipynb")]
    monkeypatch.chdir(tmp_path / "out")
    assert chosen("01")[0].parent == ours.parent


LOADS = "import os\nprint(os.environ.get('THERMOLIB_LOAD_ONLY'))"
MEETS = """import pathlib, time
pathlib.Path('{}').touch()
for _ in range(600):
    if pathlib.Path('{}').exists():
        break
    time.sleep(0.1)
else:
    raise TimeoutError('the other notebook never started')"""


@pytest.fixture
def two_cores(tmp_path, monkeypatch):
    monkeypatch.setattr("thermolib.companion.catalogue.NOTEBOOKS", tmp_path / "notebooks")
    monkeypatch.setattr(runner, "KERNEL_BYTES", 1)
    monkeypatch.setattr(joblib, "cpu_count", lambda: 2)
    write("notebooks/00_front.py", "a = 1", "import glob\nprint(len(glob.glob('out/*.ipynb')))")


def test_notebooks_that_only_load_run_side_by_side_and_before_the_front_page(two_cores):
    write("notebooks/01_a.py", "a = 1", MEETS.format("a", "b"), LOADS)
    write("notebooks/02_b.py", "a = 1", MEETS.format("b", "a"), LOADS)
    assert main(["run", "--out", "out"]) == 0
    assert [printed(path) for path in sorted(Path("out").glob("*.ipynb"))] == ["2\n", "1\n", "1\n"]


def test_from_a_notebook_that_must_compute_onwards_they_run_in_turn(two_cores):
    write("notebooks/01_a.py", "a = 1", LOADS)
    write("notebooks/02_b.py", "a = 1", LOADS, "assert 'THERMOLIB_LOAD_ONLY' not in os.environ  # run.train(")
    assert main(["run", "01", "02", "--out", "first"]) == 0
    assert printed("first/01_a.ipynb") == "1\n" and printed("first/02_b.ipynb") == "None\n"
    assert main(["run", "02", "01", "--out", "second"]) == 0
    assert printed("second/01_a.ipynb") == "None\n" and not Path("second/earlier").exists()
