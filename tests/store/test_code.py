"""A result is never served once the code that made it has changed."""

import importlib
import sys
from dataclasses import dataclass

import pytest

from thermolib import InputError, metrics
from thermolib.benchmark import detection
from thermolib.benchmark.paper_a import assess
from thermolib.benchmark.profiles import LAPTOP
from thermolib.enhance.classical import TSR
from thermolib.enhance.pca import PCA
from thermolib.inspection import findings
from thermolib.store import Job, Store, read_result, shipped_weights
from thermolib.store.files import write_result

SOURCE = """
SCALE = 2

class Part:
    def size(self):
        return 1

def helper(x, power=1):
    return [SCALE * n**power for n in (x, Part().size())]

def unused():
    return 0

def experiment(x):
    return {"y": sum(helper(x))}
"""


@pytest.fixture
def written(tmp_path, monkeypatch):
    """The experiment in a module with the given source."""
    monkeypatch.syspath_prepend(tmp_path)
    monkeypatch.setattr(sys, "dont_write_bytecode", True)

    def write(source):
        (tmp_path / "mine.py").write_text(source)
        monkeypatch.delitem(sys.modules, "mine", raising=False)
        importlib.invalidate_caches()
        return Job(importlib.import_module("mine").experiment, x=3)

    return write


@pytest.mark.parametrize(
    ("old", "new", "y"),
    [("SCALE = 2", "SCALE = 10", 40), ("return 1", "return 20", 46), ("power=1", "power=2.0", 20), ("sum", "max ", 6)],
)
def test_an_edit_to_anything_that_an_experiment_reaches_is_computed_anew(written, tmp_path, old, new, y):
    assert Store(tmp_path).get(written(SOURCE))["y"] == 8
    assert Store(tmp_path).get(written(SOURCE.replace(old, new)))["y"] == y
    assert sorted(read_result(path)["y"] for path in tmp_path.glob("experiment/*.json")) == sorted([8, y])


def test_comments_docstrings_layout_and_other_functions_do_not_count(written):
    name = written(SOURCE).name
    edited = SOURCE.replace("(x):\n", '(\n    x,\n):\n    """Why."""\n    # How.\n').replace("return 0", "return 5")
    assert written("\n\n" + edited).name == name


def test_a_changed_library_constant_is_not_served_the_shipped_result(tmp_path, monkeypatch):
    def found():
        store = Store(tmp_path, workers=2)
        table, _ = detection.detections(store, LAPTOP.panels("PVC")[:2], shipped_weights("detector"))
        return table.found.sum(), len(store.computed)

    assert found()[0] > 25 and not found()[1]
    monkeypatch.setattr(findings, "THRESHOLD", 1e9)  # which the worker processes know nothing of
    assert found() == (0, 2)


def test_a_change_reaches_only_the_kinds_that_run_it(monkeypatch):
    def names():
        return [Job(assess, method=method, panel=LAPTOP.panels("PVC")[0]).name for method in (PCA(), TSR())]

    pca, tsr = names()
    monkeypatch.setattr(TSR, "transform", lambda self, cooling: cooling.rise[:1])
    assert names()[0] == pca and names()[1] != tsr
    monkeypatch.setattr(metrics, "RING", 5)
    assert names()[0] != pca


def test_a_job_with_an_object_of_the_user_s_is_never_stored(tmp_path):
    @dataclass
    class Mine:
        factor = 2

    def double(mine):
        return {"y": mine.factor}

    def total(parts):
        return {"y": parts[0]["y"]}

    for Mine.factor in (2, 3):
        assert Store(tmp_path).get(Job(total, parts=[Job(double, mine=Mine())]))["y"] == Mine.factor
    assert not list(tmp_path.iterdir())


def test_a_result_of_an_earlier_release_stays_readable_and_is_not_served(tmp_path):
    def draw(seed):
        return {"value": "new"}

    old = tmp_path / f"{Job(draw, seed=0).key}.json"  # where version 0.2 put it, with the fields that it wrote
    write_result(old, {"value": "old"}, {"settings": {"seed": 0}, "machine": {}, "seconds": 1})
    assert Store(tmp_path).get(Job(draw, seed=0))["value"] == "new"
    assert read_result(old)["value"] == "old"


@pytest.mark.parametrize("suffix", [".json", ".npz"])
def test_a_truncated_result_gets_one_sentence(tmp_path, suffix):
    job = Job(assess, method=PCA(), panel=LAPTOP.panels("PVC", duration=0.05)[0])
    Store(tmp_path).get(job)
    file = tmp_path / f"{job.name}{suffix}"
    file.write_bytes(file.read_bytes()[:100])
    with pytest.raises(InputError, match="cut short.*delete it"):
        Store(tmp_path).get(job)
