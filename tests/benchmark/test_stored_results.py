"""Redoes a sample of the shipped numbers at their full size. The probes check every kind at a tiny one."""

from itertools import chain

import numpy as np
import pytest

from thermolib.benchmark import detection
from thermolib.benchmark.paper_a import assess, on_panels, tuned
from thermolib.benchmark.paper_b import score_method
from thermolib.benchmark.profiles import LAPTOP, MATCHED
from thermolib.benchmark.workspace import Workspace
from thermolib.reconstruct.methods import METHODS
from thermolib.store import Job, Store, shipped_weights


def stored(job):
    (result,) = Store("nowhere").load([job])
    assert result, f"{job.key} is not shipped: see 'Changing code' in docs/contributing.md"
    return result


@pytest.mark.parametrize(
    ("name", "material", "decibels"),
    [
        ("Raw", "PLA", 0.05),
        ("TSR", "CFRP", 0.05),
        ("PPT", "CFRP", 0.05),
        ("PCA", "PVC", 0.05),
        ("C-AET", "CFRP", 1.0),
        ("Masked-CAAE (ours)", "CFRP", 1.0),
    ],
)
def test_enhancement_scores(tmp_path, name, material, decibels):
    """On the panels under the uneven lamp, whose fits were made on a CPU. A GPU draws other random numbers."""
    method, panels = tuned(Workspace(out=tmp_path), material)[name], LAPTOP.panels(material)
    results = assess(method, panels[0]), stored(on_panels(assess, method, panels))["each"][0]
    ours, theirs = (np.mean(result["defects"]["snr_db"]) for result in results)
    assert ours == pytest.approx(theirs, abs=decibels)


def test_the_noise_level_and_the_findings(defined_in):
    panel, denoise = LAPTOP.panels("PVC")[0], defined_in("05").denoise
    job = on_panels(denoise, None, LAPTOP.matched("PVC"))
    assert denoise(**job.needs[0].settings)["error_mk"] == pytest.approx(stored(job)["each"][0]["error_mk"], rel=1e-3)
    job = Job(detection.detect, panel=panel, weights=shipped_weights("detector"))
    assert detection.detect(**job.settings).items() <= stored(job).items()


@pytest.mark.parametrize("name", METHODS)
def test_benchmark_scores_of_the_shipped_weights(name):
    weights = shipped_weights(name) if METHODS[name].trained else None
    job = Job(score_method, method=name, sections=LAPTOP.test_sections, weights=weights)
    np.testing.assert_allclose(
        score_method(name, 10, weights)["mse"], stored(job)["errors"][:, :10].mean(axis=1), rtol=0.02
    )


def test_the_spectral_score_on_rods(defined_in):
    job = Job(defined_in("13").rods, method="spectral", turn=45, seed=0, weights=shipped_weights("spectral"))
    assert job.function(**job.settings)["iou"] == pytest.approx(stored(job)["iou"], abs=0.01)


def test_the_scores_on_other_people_s_recordings(defined_in, samples):
    """Their probes see a simulated stand-in, and so would miss a change in how these files are read."""
    notebook, weights = defined_in("23"), shipped_weights("detector")
    for file in notebook.OUTSIDE.values():
        job = Job(notebook.on_outside_recording, file=file, change="as filmed", weights=weights, stand_in=False)
        assert np.abs(job.function(**job.settings)["map"] - stored(job)["map"].astype(int)).mean() < 0.05
    job = Job(defined_in("03").on_measured_plate, method=tuned(Workspace(), "CFRP")["PCA"], stand_in=False)
    assert job.function(**job.settings)["defects"]["auc"] == pytest.approx(stored(job)["defects"]["auc"], abs=1e-3)


def test_no_panel_that_settings_are_chosen_on_is_scored():
    for material in MATCHED:
        searched = {panel.seed for matched in (True, False) for panel in LAPTOP.search_panels(material, matched)}
        scored = [*LAPTOP.panels(material), *LAPTOP.matched(material), *chain(*LAPTOP.pvc_plates())]
        assert searched.isdisjoint(panel.seed for panel in scored)
