import contextlib
import html
import inspect
import io
import json
import re
import sys

import nbformat
import numpy as np
import pandas as pd
import pytest
from PIL import Image

import thermolib
from thermolib import InputError, load, metrics, options, prepare
from thermolib.cli import main, parser
from thermolib.companion import runner
from thermolib.companion.catalogue import all_notebooks
from thermolib.companion.duration import core_hours
from thermolib.companion.report import write_report
from thermolib.enhance.autoencoders import MaskedCAAE
from thermolib.recording.masks import load_mask
from thermolib.store import read_result
from thermolib.store.files import shipped


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        ("run 99", "no notebook '99'"),
        ("run 01 -p materail PVC", "try material"),
        ("run 01 -p noise_k loud", "takes a number"),
        ("run 07 -p snr_db nan", "takes a number"),
        ("run 01 -p profile paper", "--profile"),
        ("run --profile huge", "invalid choice"),
        ("inspect a.npy --fps -3", "--fps"),
        ("inspect a.npy --time-axis top", "--time-axis must be first"),
        ("inspect missing.npy", "does not exist"),
        ("reconstruct a.npy --pixel-mm 1", "required: --depth-mm"),
        ("reconstruct a.npy --pixel-mm 1 --depth-mm 20 --diffusivity 0.08", "mm²/s"),
    ],
)
def test_bad_input_gets_one_line_and_writes_nothing(tmp_path, capsys, arguments, words):
    assert main([*arguments.split(), "--out", str(tmp_path / "out")]) == 2
    (line,) = capsys.readouterr().err.splitlines()
    assert words in line and not (tmp_path / "out").exists()


@pytest.mark.parametrize("command", ["run 01", "inspect a.npy"])
def test_a_folder_with_other_files_is_left_alone(tmp_path, capsys, command):
    (tmp_path / "report.html").write_text("mine")
    assert main([*command.split(), "--out", str(tmp_path)]) == 2
    assert "already holds" in capsys.readouterr().err
    assert [path.read_text() for path in tmp_path.iterdir()] == ["mine"]


def test_a_long_run_says_first_how_long_it_will_take(tmp_path, capsys, monkeypatch):
    def interrupt(*_):
        raise KeyboardInterrupt

    monkeypatch.setattr(runner, "execute", interrupt)
    assert main(["run", "--profile", "paper", "--out", str(tmp_path)]) == 130
    assert re.match(r"Estimated time from scratch: \d+ hours.*laptop profile.*times as long", capsys.readouterr().err)
    # At the size that was measured, the estimate is the sum of the stored seconds.
    stored = sum(read_result(path)["provenance"].get("seconds", 0) for path in shipped("virtual_wave_error").values())
    assert 3600 * core_hours(["07_virtual_waves"]) == pytest.approx(stored)


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("cut.ipynb", b'{"cells": [{"cell_ty'),
        ("list.ipynb", b"[]"),
        ("other.ipynb", b'{"name": 1}'),
        ("binary.py", bytes(range(128, 256))),
        ("header.py", b"# ---\n# jupyter:\n#   a: [\n# ---\n"),
        ("parameters.py", b'# %% tags=["parameters"]\nsnr_db = = 3\n'),
    ],
)
def test_a_corrupt_notebook_gets_one_line(tmp_path, capsys, name, content):
    (tmp_path / name).write_bytes(content)
    assert main(["run", str(tmp_path / name), "--out", str(tmp_path / "out")]) == 2
    (line,) = capsys.readouterr().err.splitlines()
    assert f"{name} is damaged" in line


def test_notebooks_run_in_this_python_whatever_else_is_called_python3(tmp_path, monkeypatch):
    (tmp_path / "kernels/python3").mkdir(parents=True)
    other = {"argv": ["no-such-python", "{connection_file}"], "display_name": "other", "language": "python"}
    (tmp_path / "kernels/python3/kernel.json").write_text(json.dumps(other))
    monkeypatch.setenv("JUPYTER_PATH", str(tmp_path))
    (tmp_path / "which.py").write_text("# %%\nimport sys\nprint(sys.prefix)\n")
    assert runner.execute(tmp_path / "which.py", {}).cells[0].outputs[0].text.strip() == sys.prefix


def test_every_help_prints_in_an_ascii_console(monkeypatch):
    commands = re.search(r"{(.*?)}", parser().format_usage())[1].split(",")
    for command in ["", *commands]:
        monkeypatch.setattr(sys, "stdout", console := io.TextIOWrapper(io.BytesIO(), "ascii", write_through=True))
        with pytest.raises(SystemExit, match="0"):
            main([*command.split(), "--help"])
        assert b"usage" in console.buffer.getvalue() and b"\\" not in console.buffer.getvalue()


@pytest.mark.parametrize(("call", "table"), [("load", "READING"), ("inspect", "INSPECT"), ("locate", "LOCATE")])
def test_the_commands_have_the_options_of_the_python_calls(call, table):
    function = getattr(thermolib, call)
    parameters = inspect.signature(function).parameters.keys() - {"path", "source", "weights", "on_prepared", "reading"}
    assert parameters == {*options.FPS, *getattr(options, table)}
    assert all(name in function.__doc__ for name in options.READING)


def test_init_copies_every_notebook_and_never_overwrites(tmp_path):
    assert main(["init", str(tmp_path)]) == 0
    assert len(list(tmp_path.glob("*.ipynb"))) == len(all_notebooks())
    (edited := tmp_path / all_notebooks()[0].name).write_text("mine")
    assert main(["init", str(tmp_path)]) == 2 and edited.read_text() == "mine"


def test_inspect_writes_a_self_contained_report_in_which_names_stay_text(tmp_path, plate):
    name = "it's &lt; {a} $b$ _c_" + ("" if sys.platform == "win32" else ' <img src=x> "d" *e*')
    path, out = tmp_path / f"{name}.npy", tmp_path / "{out}"
    np.save(path, plate.recording.frames)
    Image.fromarray(plate.labels > 0).save(tmp_path / "mask.png")
    given = {"path": str(path), "mask": str(tmp_path / "mask.png"), "fps": 10, "pixel_mm": 100 / 48}
    page = write_report("11", given | {"material": "pvc", "crop": "2:,4:", "profile": "smoke"}, out)
    report = page.read_text("utf-8")

    assert name in html.unescape(report) and name not in report and "<script" not in report
    assert {source[:10] for source in re.findall(r'<img[^>]* src="?([^ ]*)', report)} == {"data:image"}
    with np.load(out / "results.npz") as results:
        assert results["latent"].shape == (32, 46, 44) and results["defect_map"].shape == results["pca"].shape[1:]
    table = pd.read_csv(out / "defects.csv")
    assert list(table)[:4] == ["y_px", "x_px", "area_px", "score"]
    numbers = plate.labels[table.y_px, table.x_px]
    assert np.count_nonzero(numbers) >= 10
    assert np.nanmedian(abs(table.depth_mm / plate.depths_mm[numbers - 1] - 1)[numbers > 0]) < 0.15
    assert len(pd.read_csv(out / "scores.csv")) == 6 * 15
    nbformat.validate(saved := nbformat.read(out / "11_inspect_your_recording.ipynb", 4))
    prose = " ".join(cell.source for cell in saved.cells if cell.cell_type == "markdown")
    assert "notebook 15" in prose and "](" not in prose  # nothing lies beside it to link to

    with pytest.raises(InputError, match="unobtainium"):
        write_report("11", given | {"material": "unobtainium"}, out)
    assert (out / "report.html").read_text("utf-8") == report

    # The user edits the notebook and reruns it where it lies, without the mask. Then the command runs again.
    notebook = nbformat.read(copy := out / "11_inspect_your_recording.ipynb", 4)
    next(
        cell for cell in notebook.cells if "injected-parameters" in cell.metadata.get("tags", [])
    ).source += "\nmask = None"
    nbformat.write(notebook, copy)
    (out / "output").mkdir()
    (out / "output/scores.csv").write_text("of another recording")
    with contextlib.chdir(out):
        runner.execute(copy, {})
    assert (out / "output/defects.csv").exists() and not (out / "output/scores.csv").exists()
    write_report("11", {"path": str(path), "profile": "smoke"}, out)
    assert nbformat.read(out / "earlier/1" / copy.name, 4) == notebook
    assert not (out / "scores.csv").exists() and not (out / "output").exists()


def test_the_best_latent_image_shows_the_measured_inserts(samples):
    recording = load(samples / "cfrp/recording.npy", 1, "first")
    labels = load_mask(samples / "cfrp/mask.png", recording)
    # Another processor's round-off acts like another seed, so one unlucky fit must not fail this.
    fits = (MaskedCAAE(seed).fit_transform(prepare(recording)) for seed in range(2))
    assert any(metrics.unsigned_auc(image, labels) >= 0.8 for latent in fits for image in latent)
