import numpy as np
import pytest
import torch
from hypothesis import given, strategies

from thermolib import InputError, load, locate
from thermolib.recording import Recording
from thermolib.recording.internal_heating import even_rise
from thermolib.recording.preprocessing import History
from thermolib.recording.stack import Stack
from thermolib.recording.time_axis import infer_time_axis
from thermolib.simulation import sources
from thermolib.simulation.blocks import random_block
from thermolib.simulation.panels import Panel
from thermolib.simulation.sections import add_noise


def rise_of(recording):
    return even_rise(History(recording))


def filmed(frames, numbers=None):
    return Recording(frames, (np.arange(len(frames)) if numbers is None else numbers) / 5)


def random_record(seed):
    """Rods or other shapes, 4 px deep or more, on a frame that is not square."""
    rng = np.random.default_rng(seed)
    size = (24, int(rng.integers(20, 40)), int(rng.integers(41, 70)))
    field = sources.draw(sources.random_shapes(rng, size), size)
    field[:4], field[10:14, 10:14, 20:24] = 0, 1
    record = sources.film(
        torch.from_numpy(field)[None], 1, rng.uniform(0.1, 0.8), rng.integers(110, 300), 10 * (seed % 3)
    )
    return add_noise(record, rng.uniform(10, 60), seed)[0].numpy()


def test_the_rise_survives_a_baseline_dead_pixels_and_lost_frames(buried):
    kept = np.delete(np.arange(len(buried.frames)), [100, 101, 200])
    frames = buried.frames[kept]
    frames[:, 5, 7], frames[:, 20, 30], frames[150] = np.nan, 300, frames[149]
    rise = rise_of(filmed(frames, kept))
    assert rise.step == pytest.approx(0.2) and rise.dead.sum() == 2
    assert (rise.frames() - buried.rise).std(axis=0).mean() < 0.03  # the camera's noise is 0.025


@pytest.mark.parametrize("skipped", [0, 12])
@pytest.mark.parametrize(("material", "pulse_s"), [("PVC", 0), ("CFRP", 0), ("CFRP", 4), ("PLA", 10)])
def test_a_surface_heated_part_is_sent_to_inspect(material, pulse_s, skipped):
    frames = Panel(material, pixels=24, pulse_s=pulse_s, duration=0.5).specimen().recording.frames
    with pytest.raises(InputError, match="thermolib inspect"):
        rise_of(filmed(frames[skipped * (not pulse_s) :]))


@pytest.mark.parametrize(("name", "axis"), [("cfrp/recording.npy", "first"), ("pythermondt/rectangle.hdf5", None)])
def test_other_peoples_surface_tests_are_too(samples, name, axis):
    with pytest.raises(InputError, match="thermolib inspect"):
        locate(load(samples / name, 10, axis), pixel_mm=1, depth_mm=8)


@given(strategies.integers(0, 10_000))
def test_buried_sources_are_accepted_and_their_time_axis_is_found(seed):
    record = random_record(seed)
    assert rise_of(filmed(record)).shape == record.shape
    assert infer_time_axis(Stack.of_array("a", record))[0] == 0
    assert infer_time_axis(Stack.of_array("a", np.moveaxis(record, 0, -1)))[0] == 2


def test_a_rod_s_profile_is_not_taken_for_a_cooling_curve():
    field = sources.draw([sources.rod(np.array([8, 15, 30]), 6, 0, 0)], (24, 30, 100))
    record = add_noise(sources.film(torch.from_numpy(field)[None], 1, 0.45, 256), 30, seed=0)[0].numpy()
    assert infer_time_axis(Stack.of_array("a", record))[0] == 0


def test_a_record_without_a_frame_rate_is_refused(buried):
    with pytest.raises(InputError, match="`fps`"):
        rise_of(Recording(buried.frames))


def test_a_record_that_starts_too_late_is_refused(buried):
    with pytest.raises(InputError, match="long after the heating"):
        locate(filmed(buried.frames[150:]), pixel_mm=1, depth_mm=24)


@pytest.mark.parametrize("seed", [5, 10, 11, 12, 15])
def test_sources_that_warm_the_whole_frame_are_no_lamp(seed):
    recording = random_block(seed).recording()
    assert rise_of(recording).shape == recording.frames.shape


def test_pure_noise_is_accepted():
    frames = np.random.default_rng(0).normal(295, 0.025, (100, 20, 24)).astype(np.float32)
    assert abs(rise_of(filmed(frames)).frames().mean()) < 0.005


def test_bad_frames_are_filled_in(buried):
    frames = buried.frames.copy()
    frames[0], frames[90], frames[200, 20:] = 0, 400, 0
    rise = rise_of(filmed(frames))
    assert not rise.dead.any() and (rise.frames() - buried.rise).std(axis=0).mean() < 0.03
