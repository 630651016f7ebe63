"""Redoes a cheap sample of the shipped numbers, so that results left stale by a change of code fail."""

from dataclasses import replace

import numpy as np
import pytest

from thermolib.reconstruct.networks import NETWORKS
from thermolib.store import Job, Store, read_result, shipped_weights
from thermolib.studies import benchmark, denoising, detection, generalisation
from thermolib.studies.enhancement import assess
from thermolib.studies.profiles import LAPTOP
from thermolib.studies.search import SPACES, run_search


@pytest.fixture
def stored(tmp_path):
    def find(job):
        path = Store(tmp_path).find(job)
        assert path, f"{job.name} is not shipped: see 'Changing a result' in docs/contributing.md"
        return read_result(path)

    return find


@pytest.mark.parametrize(
    ("name", "material", "decibels"),
    [
        ("Raw", "PLA", 0.05),
        ("TSR", "CFRP", 0.05),
        ("PPT", "CFRP", 0.05),
        ("PCA", "PVC", 0.05),
        ("C-AET", "PVC", 1.0),
        ("Masked-CAAE (literal)", "PVC", 1.0),  # its small steps do not amplify another machine's round-off
    ],
)
def test_enhancement_scores(stored, name, material, decibels):
    job = Job(assess, method=LAPTOP.methods.get(name, LAPTOP.literal), source=LAPTOP.panels(material)[0])
    ours, theirs = (np.mean(result["defects"]["snr_db"]) for result in (assess(**job.settings), stored(job)))
    assert ours == pytest.approx(theirs, abs=decibels)


def test_the_noise_level_and_the_findings(stored):
    panel = LAPTOP.panels("PVC")[0]
    job = Job(denoising.denoise, method=None, source=panel)
    assert denoising.denoise(None, panel)["error_mk"] == pytest.approx(stored(job)["error_mk"], rel=1e-3)
    ours, theirs = detection.detect(panel), stored(Job(detection.detect, panel=panel))
    np.testing.assert_allclose(
        *([d["read_mm"] or 0 for d in result["defects"]] for result in (ours, theirs)), rtol=0.03
    )


@pytest.mark.parametrize("name", ["fkmig", *NETWORKS, "spectral_untrained", "spectral"])
def test_benchmark_scores_of_the_shipped_weights(stored, name):
    weights = shipped_weights(name) if name in (*NETWORKS, "spectral") else None
    job = Job(benchmark.score_method, method=name, sections=LAPTOP.test_sections, weights=weights)
    np.testing.assert_allclose(benchmark.score_method(name, 10, weights)["mse"], stored(job)["first_ten"], rtol=0.02)


def test_the_spectral_score_on_rods(stored):
    job = Job(generalisation.rods, method="spectral", turn=45, seed=0, weights=shipped_weights("spectral"))
    assert generalisation.rods(**job.settings)["iou"] == pytest.approx(stored(job)["iou"], abs=0.01)


def test_the_defaults_are_the_winners_of_the_stored_search(tmp_path, monkeypatch):
    monkeypatch.setattr(Store, "_execute", lambda *_: pytest.fail("the search is not shipped"))
    trials = run_search(Store(tmp_path), LAPTOP.search_panels, LAPTOP.trials)
    for name, rows in trials.groupby("method"):
        winner = {key: value for key, value in rows.params[rows.snr_db.idxmax()].items() if key != "latent"}
        assert replace(SPACES[name].method(), **winner) == SPACES[name].method()
