from pathlib import Path

import pytest

from thermolib import InputError
from thermolib.companion.folders import prepared, working_in
from thermolib.folders import replace_files

NAMES = ["report.html", "notebook.ipynb", "scores.csv", "output"]


def deliver(folder, names):
    return replace_files(folder, dict.fromkeys(names) | prepared(folder, names))


def write(folder, text, names=NAMES[:3]):
    with working_in(folder) as staging:
        for name in names:
            (staging / name).write_text(text)
        return deliver(folder, NAMES)


def content(folder):
    return {path.relative_to(folder).as_posix(): path.read_text() for path in folder.rglob("[!.]*") if path.is_file()}


def test_a_new_report_replaces_the_old_one_and_keeps_what_the_user_made(tmp_path):
    write(tmp_path, "first")
    assert write(tmp_path, "second") is None and set(content(tmp_path).values()) == {"second"}
    (tmp_path / "notebook.ipynb").write_text("edited")
    (tmp_path / "notes.txt").write_text("mine")
    (tmp_path / "output").mkdir()  # as a rerun in JupyterLab leaves it
    (tmp_path / "output/scores.csv").write_text("rerun")
    assert write(tmp_path, "third", NAMES[:2]) == tmp_path / "earlier/1"
    assert content(tmp_path) == {
        "report.html": "third",
        "notebook.ipynb": "third",
        "notes.txt": "mine",
        "earlier/1/notebook.ipynb": "edited",
        "earlier/1/output/scores.csv": "rerun",
    }


def test_a_report_of_version_0_2_has_no_checksums_and_is_kept_whole(tmp_path):
    (tmp_path / ".thermolib-output").touch()
    (tmp_path / "notebook.ipynb").write_text("perhaps edited")
    assert content(write(tmp_path, "new")) == {"notebook.ipynb": "perhaps edited"}


@pytest.mark.parametrize("failing", range(6))
def test_a_failure_at_any_move_leaves_the_earlier_report_as_it_was(tmp_path, monkeypatch, failing):
    write(tmp_path, "first")
    before, rename, calls = sorted(tmp_path.rglob("*")), Path.rename, iter(range(99))

    def full_disk(source, target):
        if next(calls) == failing:
            raise OSError("No space left on device")
        return rename(source, target)

    monkeypatch.setattr(Path, "rename", full_disk)
    with pytest.raises(OSError, match="No space"):
        write(tmp_path, "second")
    assert sorted(tmp_path.rglob("*")) == before and set(content(tmp_path).values()) == {"first"}


def test_a_second_run_into_the_same_folder_is_refused_at_once(tmp_path):
    with working_in(tmp_path / "out") as staging:
        (staging / "report.html").write_text("first")
        with pytest.raises(InputError, match="Another run"):
            write(tmp_path / "out", "second")
        deliver(tmp_path / "out", NAMES)
    assert content(tmp_path / "out") == {"report.html": "first"}
