import os
import shutil
import subprocess
import sys

import pytest

from thermolib import InputError, metrics, start
from thermolib.benchmark import detection, paper_a, paper_b
from thermolib.companion.fingerprints import check_fingerprints
from thermolib.enhance import autoencoders
from thermolib.inspection import findings
from thermolib.reconstruct import virtual_waves
from thermolib.store.files import DATA, read_json

DETECT, MASKED, SCORE = "detect(Panel)", "assess(MaskedCAAE, Panel)", "score_method()"


def smoke_run(folder):
    """Three of the smoke profile's jobs."""
    run = start("three kinds", "smoke", out=folder)
    panels = run.profile.panels("PVC")
    detection.detections(run.store, panels, run.weights("detector"))
    paper_a.compare(run.store, {"masked": paper_a.tuned(run, "PVC")["Masked-CAAE"]}, {"PVC": panels})
    paper_b.score_methods(run.store, {"fkmig": None}, run.profile.test_sections)
    run.finish()
    return folder


@pytest.fixture
def data(tmp_path):
    return shutil.copytree(DATA, tmp_path / "data", ignore=shutil.ignore_patterns("*.npz"))


def test_today_s_code_gives_the_recorded_fingerprints(tmp_path):
    run = smoke_run(tmp_path)
    check_fingerprints(run)
    assert {read_json(path)["kind"] for path in run.glob("store/*/*-*.json")} == {DETECT, MASKED, SCORE}


@pytest.mark.parametrize(
    ("module", "name", "value", "kind"),
    [
        (findings, "THRESHOLD", 1e9, DETECT),
        (autoencoders, "corrupt", lambda curves, *_: curves, MASKED),
        (virtual_waves, "ITERATIONS", 18, SCORE),
    ],
)
def test_a_change_of_numbers_fails_and_names_its_kind(tmp_path, data, monkeypatch, module, name, value, kind):
    monkeypatch.setattr(module, name, value)
    run = smoke_run(tmp_path / "run")
    with pytest.raises(InputError, match="other numbers") as failure:
        check_fingerprints(run, data=data)
    assert str(failure.value).endswith(f": {kind}.")
    for update in (True, False):  # recording the new numbers does not make the old results right
        with pytest.raises(InputError, match="rerun and promote") as failure:
            check_fingerprints(run, update, data)
        assert str(failure.value).endswith(f": {kind}.")


def test_another_processor_s_round_off_passes(tmp_path):
    script = f"from runpy import run_path; run_path({__file__!r})['smoke_run']({str(tmp_path)!r})"
    older = {"ATEN_CPU_CAPABILITY": "default", "ONEDNN_MAX_CPU_ISA": "SSE41", "OPENBLAS_CORETYPE": "Nehalem"}
    subprocess.run([sys.executable, "-c", script], env=os.environ | older, check=True)
    check_fingerprints(tmp_path)


def test_new_code_that_gives_the_same_numbers_keeps_its_results(tmp_path, data, monkeypatch):
    before = read_json(data / "results/fingerprints.json")[MASKED]
    monkeypatch.setattr(metrics, "RING", 4.0)
    run = smoke_run(tmp_path / "run")
    with pytest.raises(InputError, match="No number has changed"):
        check_fingerprints(run, data=data)
    check_fingerprints(run, update=True, data=data)
    after = read_json(data / "results/fingerprints.json")[MASKED]
    assert after["code"] != before["code"] and after["version"] == before["version"]
