"""The store's two promises: a change that alters no number costs nothing, and one that does is never hidden."""

import importlib
import os
import shutil
import subprocess
import sys
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from thermolib import InputError
from thermolib.benchmark import detection
from thermolib.benchmark.profiles import LAPTOP
from thermolib.companion.catalogue import NOTEBOOKS, PACKAGE
from thermolib.inspection import findings
from thermolib.store import Job, Store, experiment, read_result, shipped_weights
from thermolib.store.lookup import LOAD_ONLY_VARIABLE
from thermolib.store.probes import differences

SOURCE = """
from thermolib.store import experiment

SCALE = 2

class Part:
    def size(self):
        return 1

def helper(x, power=1):
    return [SCALE * n**power for n in (x, Part().size())]

@experiment(probe={"x": 2})
def total(x):
    return {"y": sum(helper(x))}
"""


@pytest.fixture
def written(tmp_path, monkeypatch):
    """The job of a module with the given source."""
    monkeypatch.syspath_prepend(tmp_path)
    monkeypatch.setattr(sys, "dont_write_bytecode", True)

    def write(source):
        (tmp_path / "mine.py").write_text(source)
        monkeypatch.delitem(sys.modules, "mine", raising=False)
        importlib.invalidate_caches()
        return Job(importlib.import_module("mine").total, x=3)

    return write


@pytest.mark.parametrize(
    ("old", "new", "y"),
    [("SCALE = 2", "SCALE = 10", 40), ("return 1", "return 20", 46), ("power=1", "power=2", 20), ("sum", "max", 6)],
)
def test_an_edit_that_alters_a_number_is_computed_anew_and_can_be_undone(written, tmp_path, old, new, y):
    store = Store(tmp_path)  # one store throughout, as in a notebook that stays open
    assert store.get(written(SOURCE))["y"] == 8
    assert store.get(written(SOURCE.replace(old, new)))["y"] == y
    again = Store(tmp_path)
    assert again.get(written(SOURCE))["y"] == 8 and not again.computed


def test_an_edit_that_alters_none_is_served(written, tmp_path):
    Store(tmp_path).get(written(SOURCE))
    store = Store(tmp_path)
    assert store.get(written(SOURCE.replace("helper", "parts").replace("SCALE * n**power", "n * SCALE")))["y"] == 8
    assert not store.computed


def test_a_raised_version_withdraws_what_the_probe_cannot_see(written, tmp_path):
    Store(tmp_path).get(written(SOURCE))
    edited = SOURCE.replace("sum(helper(x))", "sum(helper(x)) + (x > 2)").replace("2})", "2}, version=2)")
    assert Store(tmp_path).get(written(edited))["y"] == 9


def test_a_change_in_a_job_that_is_needed_withdraws_the_one_that_needs_it(tmp_path):
    sign = [1]

    @experiment(probe={"x": 1})
    def part(x):
        return {"y": sign[0] * x}

    @experiment(probe={})
    def above_one(parts):  # which the probe's own output would not show
        return {"above": parts[0]["y"] > 1}

    job = Job(above_one, parts=[Job(part, x=5)])
    assert Store(tmp_path).get(job)["above"]
    sign[0] = -1
    assert not Store(tmp_path).get(job)["above"]


@given(st.integers(0, 999), st.integers(2, 30))
def test_round_off_passes_and_a_rearrangement_does_not(seed, side):
    rng = np.random.default_rng(seed)
    picture = rng.normal(size=(side, side))
    old = {"picture": picture.ravel()}
    assert not differences(old, {"picture": (picture + 1e-5 * rng.normal(size=picture.shape)).ravel()}, {})
    for other in (picture.T, picture[::-1], 1.01 * picture, picture[1:], np.where(picture == picture.max(), np.nan, 0)):
        assert differences(old, {"picture": other.ravel()}, {}) == ["picture"]


def test_a_changed_library_constant_is_not_served_the_shipped_result(tmp_path, monkeypatch):
    def found():
        store = Store(tmp_path, workers=2)
        table, _ = detection.detections(store, LAPTOP.panels("PVC")[:2], shipped_weights("detector"))
        return table.found.sum(), len(store.computed & store.served.keys())

    assert found()[0] > 25 and not found()[1]
    monkeypatch.setattr(findings, "THRESHOLD", 1e9)  # which the worker processes know nothing of
    assert found() == (0, 2)
    monkeypatch.setenv(LOAD_ONLY_VARIABLE, "1")
    with pytest.raises(InputError, match="No stored result of detect fits, since the code now gives another detect"):
        detection.detections(Store(tmp_path / "new"), LAPTOP.panels("PVC")[:1], shipped_weights("detector"))


def test_a_job_with_an_object_of_the_user_s_is_never_stored(tmp_path):
    @dataclass
    class Mine:
        factor = 2

    @experiment(probe={})
    def double(mine):
        return {"y": mine.factor}

    @experiment(probe={})
    def total(parts):
        return {"y": parts[0]["y"]}

    for Mine.factor in (2, 3):
        assert Store(tmp_path).get(Job(total, parts=[Job(double, mine=Mine())]))["y"] == Mine.factor
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize("release", ["0.2", "0.4"])
def test_a_result_of_an_earlier_release_opens_whole(release):
    (path,) = (Path(__file__).parent / release).glob("*.json")
    result = read_result(path)
    assert result["area"] == 9 and result["corners"].tolist() == [[0, 0], [3, 3]]
    assert result["provenance"]["settings"] == {"side": 3}


# Prints which of a few shipped results are served, without computing any.
LOOK = """
import runpy, sys
from thermolib.benchmark import Recipe, on_panels, tuned
from thermolib.benchmark.paper_a import assess
from thermolib.benchmark.workspace import Workspace
from thermolib.store import Job

space, definitions = Workspace(), runpy.run_path(sys.argv[1])["definitions"]
methods, panels = tuned(space, "matched CFRP"), space.profile.matched("CFRP")
jobs = {name: on_panels(assess, methods[name], panels) for name in ("PCA", "Masked-CAAE")}
jobs["detector"] = Job(definitions("15").train_detector, steps=9000, scenes=61_000)
muon = Recipe(epochs=1, batch=16, learning_rate=3e-3, schedule=True, optimiser="muon", weight_decay=0.1)
recipe = Recipe(**vars(muon) | {"bfloat16": True, "validation": 0})
jobs["hybrid"] = Job(definitions("09").train_network, name="hybrid_cmp", recipe=recipe)
if sys.argv[2:]:
    from thermolib.benchmark.location import on_block, rivals
    jobs["block"] = Job(on_block, seed=100, weights=rivals(space))
print(*(name for name, result in zip(jobs, space.store.load(jobs.values())) if result))
"""
EVERY = {"PCA", "Masked-CAAE", "detector", "hybrid"}


def served(folder, *arguments, **environment):
    command = [sys.executable, "-c", LOOK, Path(__file__).parents[1] / "conftest.py", *arguments]
    done = subprocess.run(command, cwd=folder, env=os.environ | environment, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    return set(done.stdout.split())


HARMLESS = [
    ("thermolib/nn/training.py", "saved_at", "last_saved"),
    ("thermolib/recording/health.py", "The recording is constant or", "The film never changes or"),
]
TRANSPOSED = (
    "thermolib/benchmark/paper_a.py",
    "    return result\n",
    '    return result | {"image": result["image"].T}\n',
)
REVERSED = ("thermolib/benchmark/paper_a.py", "depths.tolist()", "depths[::-1].tolist()")
NO_DECAY = ("notebooks/15_finding_defects.py", "weight_decay=0.1", "weight_decay=0")
DECAY_IGNORED = ("thermolib/nn/optimiser.py", '1 - group["lr"] * group["weight_decay"]', "1")


@pytest.mark.parametrize(
    ("edits", "withdrawn"),
    [
        (HARMLESS, set()),
        ([TRANSPOSED, NO_DECAY], {"PCA", "Masked-CAAE", "detector"}),
        ([REVERSED, DECAY_IGNORED], EVERY),
    ],
    ids=["a rename and a reworded error", "a transposed picture; no decay", "reversed depths; Muon ignores its decay"],
)
def test_edits_to_a_copy_of_the_checkout(tmp_path, edits, withdrawn):
    shutil.copytree(PACKAGE, tmp_path / "thermolib")
    shutil.copytree(NOTEBOOKS, tmp_path / "notebooks", ignore=shutil.ignore_patterns("*.ipynb"))
    for file, old, new in edits:
        text = (tmp_path / file).read_text(encoding="utf-8")
        assert old in text
        (tmp_path / file).write_text(text.replace(old, new), encoding="utf-8")
    assert served(tmp_path) == EVERY - withdrawn


def test_the_shipped_results_are_served_on_an_older_processor(tmp_path):
    dispatched = np.show_config("dicts")["SIMD Extensions"].get("found", [])
    older = {"ATEN_CPU_CAPABILITY": "default", "ONEDNN_MAX_CPU_ISA": "SSE41"}
    assert served(tmp_path, "too", **older, NPY_DISABLE_CPU_FEATURES=" ".join(dispatched)) == EVERY | {"block"}


def test_a_job_allows_for_the_rough_outputs_of_those_that_it_needs(tmp_path):
    grey = [100.0]

    @experiment(probe={}, rough={"picture": 0.05})
    def draw():
        return {"picture": grey[0]}

    @experiment(probe={})
    def gather(results):
        return {"picture": results[0]["picture"]}

    served = []
    for level in (100.0, 101.0, 120.0):
        grey[0] = level
        served.append(Store(tmp_path).get(Job(gather, results=[Job(draw)]))["picture"])
    assert served == [100, 100, 120]
