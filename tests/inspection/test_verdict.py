"""A verdict is given only with what would have been found, and depths only if the facts agree."""

import numpy as np
import pandas as pd
import pytest

from thermolib import InputError, Recording, inspect, metrics
from thermolib.benchmark.detection import Bench
from thermolib.inspection import planting
from thermolib.inspection.detector import Detection
from thermolib.inspection.plate_model import Lamp, Sampling
from thermolib.inspection.sensitivity import in_words
from thermolib.inspection.wall import Wall
from thermolib.simulation.conduction import Plate, front_face

Y, X = np.indices((64, 80))
T = np.arange(120)[:, None, None]
BENCH = Bench("CFRP", 2, 0.6, 20, shape=(64, 80), frames=120)
HOLE = np.hypot(Y - 24, X - 24) <= 8


@pytest.fixture(scope="module")
def sound():
    return BENCH.inspected()


DRIFTS = {
    "noise": 0 * T,
    "rising": T / 200,
    "falling": -T / 60,
    "settling": np.exp(-T / 20),
    "swaying": 0.4 * np.sin(T / 15),
    "a shutter's jump": 0.3 * (T > 40),
    "uneven, and corrected": T % 70 / 100 * (1 + X / 200),
}


@pytest.mark.parametrize("change", DRIFTS.values(), ids=DRIFTS)
def test_a_lamp_that_never_fired_gives_no_verdict(change):
    rng = np.random.default_rng(0)
    result = inspect(295 + change + rng.normal(0, 0.1, X.shape) + rng.normal(0, 0.025, (120, 64, 80)), fps=10)
    assert not result.valid and result.test == "none" and result.sensitivity.empty
    assert result.verdict.startswith("No verdict") and "lamp fired" in result.verdict


def test_a_real_cameras_unheated_scene_gives_no_verdict(samples):
    assert not inspect(samples / "ptw/lwir.ptw").valid


def test_a_flash_too_weak_to_show_anything_gives_no_verdict():
    result = Bench("CFRP", 2, 0.15, 20, shape=(32, 32), energy=300, frames=20, noise=0.1).inspected()
    assert result.test == "flash" and np.isinf(result.sensitivity.width_mm).all()
    assert not result.valid and "more strongly" in result.verdict


@pytest.mark.parametrize(("radius", "level", "from_behind"), [(2.5, 6, False), (5, 14, False), (4, 8, True)])
def test_a_planted_gap_has_the_contrast_that_the_accurate_solver_gives(monkeypatch, radius, level, from_behind):
    monkeypatch.setattr(planting, "BLUR", 0)
    flaw, z = np.hypot(*(np.indices((41, 41)) - 20)) < radius, np.sort(np.r_[np.arange(21), level + 0.02]) / 20
    (solid, conducts), energy = np.ones((2, 41, 41, 21)), np.zeros((41, 41, 22))
    conducts[flaw, level], energy[..., -from_behind] = 0.001 / 0.5, 1
    film = front_face(Plate(z, 1 / 5, solid, conducts, solid), energy, 50, 30)[4:]
    exact = film[:, 20, 20:] / film[:, :1, 0] - 1

    sampling = Sampling(np.arange(31) / 50, list(np.arange(5, 31)[:, None]))
    plate = planting.Plate(Wall(Lamp(0, 0), 1, 0, 0, 1), 5, 0.5, from_behind)
    gap = planting.Gap(level / 20, 2 * np.sqrt(flaw.sum() / np.pi))
    ours = planting.gap_contrast(plate, gap, sampling, sampling.heating(Lamp(0, 0)), np.arange(21))
    assert np.abs(ours - exact).max() < 0.12 * np.abs(exact).max()


def test_no_findings_comes_with_what_would_have_shown(sound):
    table = sound.sensitivity
    assert sound.valid and sound.findings.empty and len(sound.review) <= 1
    assert table.depth_mm.is_monotonic_increasing and table.width_mm.iloc[0] < table.width_mm.iloc[-1] < 8
    assert sound.verdict.endswith(f"An air gap {table.width_mm.max():g} mm wide would have shown down to 1.6 mm.")


def test_the_stated_width_holds_for_gaps_from_another_solver(sound):
    rows = list(sound.sensitivity[1:].itertuples())
    (wider, of), (narrower, among) = (
        np.sum([BENCH.finds(row.depth_mm, factor * row.width_mm) for row in rows], axis=0) for factor in (1.5, 0.5)
    )
    assert wider >= 0.9 * of >= 9 and narrower < among / 2


@pytest.mark.parametrize(
    ("widths", "columns", "words"),
    [
        (
            [2, 4, np.inf],
            {"depth_mm": [1, 2, 3], "width_mm": [1, 2, np.inf]},
            "2 mm wide would have shown down to 2 mm",
        ),
        ([np.inf, 4, 3], {"depth_mm": [1, 2, 3]}, "4 pixels wide would have shown from 2 mm down to 3 mm"),
        ([2, np.inf, 3], {}, "2 pixels wide would have shown at depths that heat takes up to 0.1 s to reach"),
    ],
)
def test_the_sentence_claims_no_depth_at_which_nothing_was_found(widths, columns, words):
    table = {"depth_mm": np.nan, "width_mm": np.nan, "delay_s": [0.1, 0.4, 0.9], "width_px": widths}
    assert in_words(pd.DataFrame(table | columns)) == f"An air gap {words}."


@pytest.mark.parametrize(("pulse_frames", "first", "test"), [(24, 0, "pulse"), (80, 0, "step"), (0, 11, "missed")])
def test_other_tests_are_valid_too(film, pulse_frames, first, test):
    result = inspect(film(Y < 0, pulse_frames=pulse_frames, frames=80).frames[first:, :40, :40], time_axis="first")
    assert result.test == test and result.valid and "frames to reach" in result.verdict


@pytest.mark.parametrize(
    ("flaw", "known"),
    [(np.hypot(Y - 32, (X - 40) / 1.2) < 28, False), (X + 6 * np.sin(Y / 8) < 52, True)],
    ids=["an island", "one side"],
)
def test_a_flaw_over_half_of_the_part_is_the_finding(film, flaw, known):
    result = inspect(film(flaw), thickness_mm=3, material="PVC" if known else None)
    assert flaw.mean() > 0.55 and metrics.iou(result.labels > 0, flaw) > 0.85
    assert result.findings.depth_mm.tolist() == [pytest.approx(1, rel=0.2)]


@pytest.mark.parametrize("share", [0.6, 0.8])
def test_a_flaw_under_most_of_an_unknown_material_never_passes(film, share):
    result = inspect(film(share * X.shape[1] > X), thickness_mm=3)
    assert result.findings.depth_mm.isna().all() and np.isnan(result.depth_mm).all()
    assert len(result.findings) or "one zone stays warmer" in result.why_no_verdict


@pytest.mark.parametrize(
    ("facts", "words"),
    [
        ({"material": "CFRP", "thickness_mm": 3}, "as in GFRP or PVC"),
        ({"material": "PVC", "thickness_mm": 3, "fps": 0.5}, "a frame rate [78].* times"),
        ({"material": "PVC", "thickness_mm": 8}, "under the whole part at (3|2.9|3.1) mm"),
        ({"thickness_mm": 0.3}, "no solid"),
    ],
)
def test_facts_that_contradict_the_recording_give_no_depth(film, facts, words):
    result = inspect(film(HOLE), **facts)
    assert result.findings.depth_note.str.contains("contradict").tolist() == [True]
    assert result.findings.depth_note.str.fullmatch(f".*{words}.*").all()
    assert result.findings.depth_mm.isna().all() and np.isnan(result.depth_mm).all() and result.diffusivity is None


def test_a_back_wall_that_should_have_shown_is_a_contradiction(film):
    assert "no back wall shows" in inspect(film(HOLE, frames=40), material="steel", thickness_mm=3).contradiction


def test_a_thickness_in_metres_is_refused():
    with pytest.raises(InputError, match="metres"):
        inspect(Recording(np.zeros((20, 20, 20))), thickness_mm=0.002)


def test_what_just_misses_the_threshold_is_for_review(film, monkeypatch):
    monkeypatch.setattr("thermolib.inspection.findings.THRESHOLD", 1000)
    result = inspect(film(HOLE), pixel_mm=1)
    assert result.findings.empty and list(result.review) == [*result.findings, "reason"]
    assert result.review.reason[result.review_labels[24, 24]] == "near miss"


def test_strong_contrast_and_a_heated_area_that_the_network_leaves_out_are_for_review(film, monkeypatch):
    def overlooks(network, bands, part):
        return Detection(np.full(X.shape, -9.0), X < 60, (X < 58) & ~HOLE)

    monkeypatch.setattr("thermolib.inspection.analysis.detect", overlooks)
    result = inspect(film(HOLE))
    assert result.review.reason.tolist() == ["strong contrast", "heated, but left out"]
    assert result.review_labels[[24, 30], [24, 70]].tolist() == [1, 2]
