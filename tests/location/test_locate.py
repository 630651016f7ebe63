"""`locate`, on blocks from the finite-volume solver, which it does not use."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from scipy import ndimage

from thermolib import InputError, Recording, locate, metrics
from thermolib.companion.report import write_report
from thermolib.simulation.blocks import FPS, Block
from thermolib.simulation.panels import Panel
from thermolib.simulation.sources import Shape

GEOMETRY = {"pixel_mm": Block.pixel_mm, "depth_mm": Block.depth_mm}
BALL = Block([Shape(np.array([9.0, 20, 3]), np.full(3, 4.5), np.eye(3))], snr_db=25)  # the frame's edge cuts it


@pytest.fixture(scope="module")
def recording():
    return BALL.recording()


@pytest.fixture(scope="module")
def found(recording):
    return locate(recording, **GEOMETRY)


def test_with_nothing_known_it_finds_the_experiment_and_the_source(found):
    assert found.diffusivity == pytest.approx(Block.diffusivity, rel=0.05) and found.is_isotropic
    assert found.heating_start + found.pulse_s * FPS / 2 == pytest.approx(20 + 10 / 2, abs=2)
    assert metrics.iou(found.volume > 0.5, BALL.truth()) > 0.7 and found.unexplained < 0.1
    (source,) = found.sources.itertuples()
    assert (source.depth_mm, source.y_mm, source.size_mm) == pytest.approx((2.25, 5, 2.2), abs=0.25)


def test_frames_and_places_are_those_of_the_file(recording, found):
    part = locate(recording, **GEOMETRY, pulse_s=2, frames="10::2", crop="4:44,:40")
    assert part.heating_start == pytest.approx(20, abs=2)
    pd.testing.assert_frame_equal(*(one.sources[["y_mm", "depth_mm"]] for one in (part, found)), atol=0.2)


def test_saturated_frames_are_left_out_of_the_fit(recording):
    frames = recording.frames.clip(max=np.quantile(recording.frames, 0.996))
    found = locate(frames, FPS, **GEOMETRY, pulse_s=2)
    assert found.health[""]["Saturated frames"] != "none"
    assert metrics.iou(found.volume > 0.5, BALL.truth()) > 0.5  # fitting them too gives 0.2


def test_a_composite_keeps_its_given_through_thickness_value_and_says_so():
    block = replace(BALL, sideways=4)
    found = locate(block.recording(), **GEOMETRY, diffusivity=Block.diffusivity, pulse_s=2)
    assert not found.is_isotropic and found.diffusivity == pytest.approx(Block.diffusivity)
    assert found.in_plane_diffusivity == pytest.approx([4 * Block.diffusivity] * 2, rel=0.1)
    assert metrics.iou(found.volume > 0.5, block.truth()) > 0.6 and "the depths rest on it" in found._repr_html_()


def test_what_is_fixed_is_held(recording):
    known = {"diffusivity": 1.03 * Block.diffusivity, "pulse_s": 2, "heating_start": 20}
    found = locate(recording, **GEOMETRY, **known, fixed="diffusivity, pulse-s,HEATING_START")
    assert {name: getattr(found, name) for name in known} == pytest.approx(known)


@pytest.mark.parametrize(("drift", "lag"), [(0, 1), (0.5, 1), (-0.2, 1), (0.05, 4)])
def test_noise_drift_and_a_lagging_detector_give_an_empty_picture(drift, lag):
    rng = np.random.default_rng(0)
    noise = ndimage.uniform_filter1d(rng.normal(0, 0.025, (300, 40, 50)), lag, axis=0)
    found = locate(rng.normal(295, 0.1, (40, 50)) + noise + np.linspace(0, drift, 300)[:, None, None], FPS, **GEOMETRY)
    assert not found.volume.any() and found.sources.empty and "No heat source" in found._repr_html_()


def test_what_no_source_explains_is_refused_with_its_cause(recording):
    with pytest.raises(InputError, match="a source that cools"):
        locate(600 - recording.frames, FPS, **GEOMETRY)
    with pytest.raises(InputError, match="held by `fixed`"):
        locate(recording, **GEOMETRY, diffusivity=4 * Block.diffusivity, fixed=["diffusivity"])
    lamp = Panel("PLA", pixels=24, pulse_s=20, duration=0.01).specimen().recording.frames[:88]
    with pytest.raises(InputError, match="a flash or a lamp"):
        locate(lamp, 4, pixel_mm=1, depth_mm=5)


@pytest.mark.parametrize(
    ("options", "words"),
    [
        ({"fixed": "pulse_s"}, "only if it is given"),
        ({"fixed": "speed"}, "takes diffusivity"),
        ({"pulse_s": -1}, "`pulse_s` must be 0 or more"),
        ({"pixel_mm": 0}, "`pixel_mm` must be a positive"),
        ({"depth_mm": 0.1}, "depth must be"),
        ({"heating_start": 9999}, "`heating_start` must be a frame"),
        ({"method": "magic"}, "no method"),
    ],
)
def test_bad_options_are_named_as_parameters(recording, options, words):
    with pytest.raises(InputError, match=words):
        locate(recording, **GEOMETRY | options)
    with pytest.raises(InputError, match="`fps`"):
        locate(Recording(recording.frames), **GEOMETRY)


def test_the_command_reports_given_beside_fitted_values(tmp_path, recording):
    np.savez(path := tmp_path / "&lt;b.npz", frames=recording.frames, fps=FPS)
    options = {"path": str(path), "time_axis": "first", "diffusivity": 1e-7, "pulse_s": 2, **GEOMETRY}
    report = write_report("12", options, tmp_path / "out").read_text("utf-8")
    assert "<td>1e-07</td>" in report and "&amp;lt;b.npz" in report and "Measured, predicted and residual" in report
    with np.load(tmp_path / "out/results.npz") as results:
        assert results["diffusivity"] == pytest.approx(Block.diffusivity, rel=0.05) and results["reach_mm"] > 3
    assert len(pd.read_csv(tmp_path / "out/sources.csv")) == 1
