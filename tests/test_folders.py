"""Nothing of a user's is lost, whichever part of thermolib writes."""

import subprocess
import sys

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
import pytest

import thermolib
from thermolib.companion.report import write_report
from thermolib.folders import write_file


def content(folder):
    return {path.relative_to(folder).as_posix(): path.read_bytes() for path in folder.rglob("[!.]*") if path.is_file()}


def run_a_notebook(folder, value):
    run = thermolib.start("mine", "smoke", out=str(folder))
    run.table(pd.DataFrame({"error": [value]}), "errors")
    run.figure(plt.figure(figsize=(value, 1)), "curve")
    run.illustration("A Fig. 1", f"picture {value}")
    run.finish()


@pytest.mark.parametrize("name", ["errors.csv", "curve.png", "claims.csv"])
def test_an_edited_figure_or_table_is_kept_and_no_other(tmp_path, capsys, name):
    run_a_notebook(tmp_path, 1)
    edited = (tmp_path / "figures" / name).read_bytes() + b"\n"
    (tmp_path / "figures" / name).write_bytes(edited)
    run_a_notebook(tmp_path, 2)
    run_a_notebook(tmp_path, 3)
    assert content(tmp_path / "earlier") == {f"1/figures/{name}": edited} and name in capsys.readouterr().err
    assert pd.read_csv(tmp_path / "figures/errors.csv").error[0] == 3


def test_figures_without_checksums_are_kept_in_one_folder_unless_they_are_drawn_alike(tmp_path):
    (tmp_path / "figures").mkdir()
    (tmp_path / ".thermolib-output").write_text('{"01_notebook.ipynb": "as version 0.4 recorded it"}')
    for name, new in {"a": b"new", "b": b"new", "c": b"old"}.items():
        (tmp_path / "figures" / name).write_bytes(b"old")
        write_file(tmp_path, f"figures/{name}", new)
    assert content(tmp_path / "earlier") == {"1/figures/a": b"old", "1/figures/b": b"old"}


def test_writers_side_by_side_take_no_file_of_each_other_for_the_users(tmp_path):
    code = """import pathlib, sys
from thermolib.folders import write_file
for turn in range(40):
    for name in ("shared", sys.argv[1]):
        write_file(pathlib.Path(), name, f"{sys.argv[1]} {turn}".encode())
assert "torch" not in sys.modules"""
    code = f"import os; os.chdir({str(tmp_path)!r})\n{code}"
    writers = [subprocess.Popen([sys.executable, "-c", code, name]) for name in "abc"]
    assert [writer.wait() for writer in writers] == [0, 0, 0]
    assert sorted(content(tmp_path)) == ["a", "b", "c", "shared"]


def test_saving_keeps_a_depth_map_that_it_did_not_write_and_retires_its_own(tmp_path, plate):
    (tmp_path / "depth_mm.png").write_bytes(b"mine")
    without_depths = thermolib.inspect(plate.recording)
    without_depths.save(tmp_path)
    thermolib.inspect(plate.recording, material="PVC").save(tmp_path)
    assert (tmp_path / "depth_mm.png").exists()
    without_depths.save(tmp_path)
    assert content(tmp_path / "earlier") == {"1/depth_mm.png": b"mine"} and not list(tmp_path.glob("depth*"))


def test_a_report_of_the_other_command_is_kept_whole_and_none_of_it_stays_behind(tmp_path, flash):
    np.save(tmp_path / "flash.npy", flash)
    np.save(tmp_path / "noise.npy", np.random.default_rng(0).normal(295, 0.02, (60, 16, 20)))
    out, common = tmp_path / "out", {"profile": "smoke", "time_axis": "first", "fps": 5}
    write_report("11", common | {"path": str(tmp_path / "flash.npy")}, out)
    inspected = content(out)
    write_report("12", common | {"path": str(tmp_path / "noise.npy"), "pixel_mm": 1, "depth_mm": 8}, out)
    assert content(out / "earlier/1") == inspected and "defects.csv" in inspected
    names = {name for name in content(out) if "/" not in name}
    assert names == {"12_reconstruct_your_recording.ipynb", "report.html", "results.npz", "sources.csv"}
