"""`locate`, on blocks from the finite-volume solver, which it does not use."""

import sys
import tracemalloc
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from scipy import ndimage, spatial
from skimage import segmentation

from thermolib import InputError, Recording, locate, metrics
from thermolib.companion.report import write_report
from thermolib.location.experiment import View
from thermolib.location.inverse import _remainder
from thermolib.location.judgement import widened
from thermolib.location.reduction import reduced
from thermolib.progress import NO_BARS_VARIABLE, progress
from thermolib.recording.internal_heating import even_rise
from thermolib.recording.preprocessing import History
from thermolib.simulation.blocks import FPS, Block, Source, ball, delamination
from thermolib.simulation.panels import Panel

GEOMETRY = {"pixel_mm": Block.pixel_mm, "depth_mm": 6}
BALL = Block([ball((9, 20, 3), 4.5)], snr_db=25)  # the frame's edge cuts it


@pytest.fixture(scope="module")
def recording():
    return BALL.recording()


@pytest.fixture(scope="module")
def found(recording):
    return locate(recording, **GEOMETRY)


def test_with_nothing_known_it_finds_the_experiment_and_the_source(found):
    assert found.diffusivity == pytest.approx(Block.diffusivity, rel=0.05) and found.is_isotropic
    assert found.heating_start + found.pulse_s * FPS / 2 == pytest.approx(20 + 10 / 2, abs=2)
    assert metrics.iou(found.volume > 0.5, BALL.truth()) > 0.7 and found.unexplained < 0.05
    (source,) = found.sources.itertuples()
    assert (source.depth_mm, source.y_mm, source.size_mm) == pytest.approx((2.25, 5, 2.2), abs=0.25)
    assert (source.deepest_mm, found.thickness_mm) == pytest.approx((3.4, 6), abs=0.4)
    assert source.least_depth_mm == source.depth_mm and "The fit is good" in found._repr_html_()


def test_frames_and_places_are_those_of_the_file(recording, found):
    part = locate(recording, **GEOMETRY, pulse_s=2, frames="10::2", crop="4:44,:40")
    assert part.heating_start == pytest.approx(20, abs=2)
    pd.testing.assert_frame_equal(*(one.sources[["y_mm", "depth_mm"]] for one in (part, found)), atol=0.2)


def test_saturated_samples_are_left_out_of_the_fit(recording):
    frames = recording.frames.clip(max=np.quantile(recording.frames, 0.996))
    found = locate(frames, FPS, **GEOMETRY, pulse_s=2)
    assert metrics.iou(found.volume > 0.5, BALL.truth()) > 0.65  # fitting them too gives 0.2


def test_the_remainder_taken_in_runs_is_that_of_the_whole_film(recording, found):
    rise = even_rise(History(replace(recording, frames=recording.frames.clip(max=np.quantile(recording.frames, 0.99)))))
    fit, view = found.calibration.fit, View.whole(rise.shape)
    assert rise.saturated.any()
    whole = np.ma.array(rise.frames() - view.surface(fit.experiment, fit.cells, fit.heat), float, mask=rise.saturated)
    whole -= whole[:, ~rise.saturated.any(axis=0)].mean(axis=1)[:, None, None]
    whole -= whole.mean(axis=0)
    times = np.random.default_rng(0).random((len(whole) - 7, 3), np.float32)
    np.testing.assert_allclose(_remainder(rise, fit, times), np.tensordot(times.T, whole.filled(0)[7:], 1), atol=1e-3)


def test_a_long_film_is_neither_copied_nor_changed():
    frames = np.random.default_rng(0).standard_normal((1000, 200, 200), np.float32)
    frames.flags.writeable = False
    history = History(Recording(frames, np.arange(1000.0)))
    tracemalloc.start()
    reduced(even_rise(history))
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 0.75 * frames.nbytes  # which counts the marks of saturation, though they are never written


@pytest.mark.parametrize("box", [np.s_[:0], np.s_[:3, 5:9, -4:], np.s_[4:6, 3:8, 5:9]])
def test_regions_are_widened_as_if_the_whole_volume_were_searched(box):
    labels = np.zeros((10, 12, 14), int)
    labels[box] = np.random.default_rng(0).integers(0, 2, labels[box].shape) * 256
    np.testing.assert_array_equal(widened(labels, 1.5), segmentation.expand_labels(labels, 1.5))


def test_a_composite_needs_its_diffusivity_and_holds_only_that_through_the_thickness():
    block = replace(BALL, sideways=4)
    recording = block.recording()
    found = locate(recording, **GEOMETRY, diffusivity=Block.diffusivity, pulse_s=2, fixed="diffusivity")
    assert found.is_isotropic is False and found.diffusivity == pytest.approx(Block.diffusivity)
    assert found.in_plane_diffusivity == pytest.approx([4 * Block.diffusivity] * 2, rel=0.1)
    assert metrics.iou(found.volume > 0.5, block.truth()) > 0.6 and "depths rest on the given" in found._repr_html_()
    with pytest.raises(InputError, match="cannot tell which: give `diffusivity`"):
        locate(recording, **GEOMETRY, pulse_s=2)


def test_the_depth_is_a_range_if_nothing_tells_a_composite_from_an_isotropic_part(recording):
    found = locate(recording, **GEOMETRY, pulse_s=2, frames=":120")
    assert found.is_isotropic is None and np.isnan(found.thickness_mm) and "depth is a range" in found._repr_html_()
    assert found.sources.least_depth_mm[1] < 2.25 / 2 and found.sources.depth_mm[1] == pytest.approx(2.25, rel=0.15)


@pytest.mark.parametrize("depth_mm", [3, 12, 18])
def test_a_wrong_thickness_is_corrected(recording, depth_mm):
    found = locate(recording, **GEOMETRY | {"depth_mm": depth_mm}, diffusivity=Block.diffusivity, pulse_s=2)
    assert found.thickness_mm == pytest.approx(6, rel=0.15) and "The part fits as" in found._repr_html_()
    assert list(found.sources.depth_mm) == pytest.approx([2.25], rel=0.1)


@pytest.mark.parametrize(("only_rim", "sideways"), [(False, 4), (True, 4), (True, 1)])
def test_a_delamination_in_a_thin_skin_is_one_source_at_its_depth(only_rim, sideways):
    source = delamination(np.array([4, 24, 30]), 22, 1, only_rim, np.random.default_rng(1))
    block = Block([source], depth=11, sideways=sideways, snr_db=15)
    told = {"diffusivity": 0.9 * Block.diffusivity, "pulse_s": 2, "heating_start": 20}
    (found,) = locate(block.recording(), pixel_mm=0.25, depth_mm=block.depth_mm, **told).sources.itertuples()
    length = 0.25 * (spatial.distance.pdist(source.points).max() + 2)
    assert found.depth_mm == pytest.approx(1, rel=0.15) and found.dip_deg < 10
    assert found.length_mm == pytest.approx(length, abs=1.5)  # sideways flow blurs a rim by three pixels a side


def test_a_source_s_dip_and_its_deepest_point():
    block = Block([Source(np.linspace([4, 24, 20], [11, 24, 39.2], 100), radius=2.5)], depth=18)
    found = locate(block.recording(), pixel_mm=0.25, depth_mm=block.depth_mm, pulse_s=2, heating_start=20)
    (source,) = found.sources.itertuples()
    assert source.dip_deg == pytest.approx(20, abs=4) and source.deepest_mm == pytest.approx(13.5 / 4, abs=0.4)


def test_a_source_that_is_far_thicker_than_expected_keeps_its_size():
    block = Block([ball((11, 24, 30), 9)])
    found = locate(block.recording(), **GEOMETRY, diffusivity=Block.diffusivity)
    assert list(found.sources.size_mm) == pytest.approx([4.5], rel=0.1)


@pytest.mark.parametrize("is_terminal", [True, False])
def test_progress_shows_in_a_terminal_and_not_in_a_log(is_terminal, recording, monkeypatch, capsys):
    monkeypatch.delenv(NO_BARS_VARIABLE, raising=False)
    monkeypatch.setattr(progress, "__defaults__", (None, 0))  # bars appear at once
    monkeypatch.setattr(sys.stderr, "isatty", lambda: is_terminal)
    locate(recording, **GEOMETRY, pulse_s=2, frames=":120")
    written = capsys.readouterr().err
    assert "fitting the experiment" in written and "drawing the sources" in written if is_terminal else not written


def test_there_may_be_many_sources():
    block = Block([ball((4, 8 + 16 * row, 12 + 20 * column), 2.5) for row, column in np.ndindex(3, 3)], depth=10)
    told = {"diffusivity": Block.diffusivity, "pulse_s": 2, "heating_start": 20}
    found = locate(block.recording(), pixel_mm=0.25, depth_mm=block.depth_mm, **told)
    assert list(found.sources.depth_mm) == pytest.approx([1] * 9, rel=0.15)


def test_a_start_that_is_given_quite_wrongly_lets_go_of_the_fit(recording):
    found = locate(recording, **GEOMETRY, heating_start=2, pulse_s=2)
    assert found.heating_start == pytest.approx(20, abs=2) and metrics.iou(found.volume > 0.5, BALL.truth()) > 0.65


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
    with pytest.raises(InputError, match="source cools"):
        locate(600 - recording.frames, FPS, **GEOMETRY)
    with pytest.raises(InputError, match="held by `fixed`"):
        locate(recording, **GEOMETRY, diffusivity=4 * Block.diffusivity, fixed=["diffusivity"])
    lamp = Panel("PLA", pixels=24, pulse_s=20, duration=0.01).specimen().recording.frames[:88]
    with pytest.raises(InputError, match="a flash or a lamp"):
        locate(lamp, 4, pixel_mm=1, depth_mm=5)


def test_a_volume_that_does_not_explain_the_recording_is_refused_whoever_drew_it(recording):
    with pytest.raises(InputError, match="The fit is poor.*the volume that fkmig draws"):
        locate(recording, **GEOMETRY, pulse_s=2, method="fkmig")


def test_each_cause_is_told_from_the_others():
    block = Block([ball((6, 24, 30), 3.5)], depth=14)
    frames, geometry = block.recording().frames, {"pixel_mm": 0.25, "depth_mm": block.depth_mm}
    rise = np.pad(block.rise(), ((21, 0), (0, 0), (0, 0)))
    noise = np.random.default_rng(0).normal(0, 0.025, frames.shape)
    sliding = np.stack([ndimage.shift(frame, (0, number / 25), order=1) for number, frame in enumerate(rise)])
    with pytest.raises(InputError, match="because the part or the camera moved"):
        locate(sliding + noise, FPS, **geometry)
    with pytest.raises(InputError, match="moved by about 3 pixels after frame 99"):
        locate(np.concatenate([rise[:100], np.roll(rise[100:], 3, axis=2)]) + noise, FPS, **geometry)
    with pytest.raises(InputError, match="because a value held by `fixed` is wrong"):
        locate(frames, FPS, **geometry, pulse_s=15, fixed="pulse_s")
    twice = locate(frames + np.pad(rise, ((70, 0), (0, 0), (0, 0)))[:-70], FPS, **geometry)
    assert list(twice.sources.depth_mm) == pytest.approx([1.5], rel=0.1) and "fits as two" in twice._repr_html_()


def test_a_heater_mat_that_fills_the_frame_is_not_called_no_source():
    mat = Source(np.mgrid[6:7, -10:60:2, -10:76:2].reshape(3, -1).T, radius=2)
    with pytest.raises(InputError, match="warms evenly.*heater mat"):
        locate(Block([mat], depth=14, snr_db=45).recording(), pixel_mm=0.25, depth_mm=3.5)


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
