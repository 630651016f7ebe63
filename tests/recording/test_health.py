import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from thermolib import Recording, load, prepare
from thermolib.recording.health import check_frames
from thermolib.recording.summary import summarise
from thermolib.simulation.panels import Panel

FAULTS = {  # what each does to a frame, and the row of the table that reports it
    "zeros": (lambda frame: 0 * frame, "Blank"),
    "NaNs": (lambda frame: np.nan * frame, "Blank"),
    "saturated": (lambda frame: 0 * frame + 400, "Saturated"),
    "half zeros": (lambda frame: frame * (np.arange(len(frame)) < len(frame) / 2)[:, None], "Torn"),
    "half NaNs": (lambda frame: np.where(np.arange(len(frame))[:, None] < len(frame) / 2, frame, np.nan), "Torn"),
    "garbage": (lambda frame: np.random.default_rng(0).uniform(250, 350, frame.shape), "Torn"),
}


def table(frames):
    recording = Recording(frames)
    cooling = prepare(recording)
    return summarise("a", recording, cooling.health, cooling.dead)[""], cooling


@pytest.mark.parametrize("fault", FAULTS)
@pytest.mark.parametrize("places", [[0], [0, 1], [1], [2], [3], [4], [20], [20, 21, 22], [10, 12], [39]], ids=str)
def test_bad_frames_are_named_and_leave_the_cooling_as_it_was(flash, fault, places):
    damage, row = FAULTS[fault]
    for place in places:
        flash[place] = damage(flash[place])
    flash.flags.writeable = False
    rows, cooling = table(flash)
    assert rows[f"{row} frames"] == f"{len(places)}: {', '.join(map(str, places))}"
    assert cooling.heating.kind == "flash" and not cooling.dead.any() and "Offset steps" not in rows
    kept = np.concatenate(cooling.groups)
    assert kept.tolist() == [index for index in range(3, 40) if index not in places]
    np.testing.assert_allclose(cooling.rise.mean(axis=(1, 2)), 10 / np.sqrt(kept - 2), rtol=0.02)
    np.testing.assert_allclose(cooling.times, kept - 2, atol=0.1)


@pytest.mark.parametrize("fault", ["zeros", "saturated", "half zeros"])
def test_a_bad_first_frame_of_a_record_that_starts_hot(flash, fault):
    flash[3] = FAULTS[fault][0](flash[3])
    cooling = prepare(flash[3:])
    assert np.flatnonzero(cooling.health.bad).tolist() == [0] and cooling.heating[:3] == ("missed", 0, 1)


@pytest.mark.parametrize("noise", [0, 0.02])
@pytest.mark.parametrize("curve", [lambda t: 10 / np.sqrt(t), lambda t: 10 - t / 100], ids=["thick", "thin"])
def test_a_single_cold_frame_is_not_a_bad_one(curve, noise):
    rng = np.random.default_rng(0)
    rise = np.r_[0, curve(np.arange(1, 60))][:, None, None] * rng.uniform(0.9, 1.1, (12, 16))
    cooling = prepare(295 + rise + rng.normal(0, noise, rise.shape))
    assert not cooling.health.bad.any() and cooling.heating[:2] == ("flash", 1)


def test_a_frame_whose_rows_slipped_is_torn(plate):
    frames = plate.recording.frames.copy()
    frames[60, 20:] = np.roll(frames[60, 20:], 15, axis=1)
    assert table(frames)[0]["Torn frames"] == "1: 60"


@given(st.sampled_from(["CFRP", "PLA", "PVC"]), st.sampled_from([0, 2]), st.sampled_from([0, 0.025, 0.5]))
def test_a_healthy_recording_has_nothing_to_report(material, pulse_s, noise):
    health = check_frames(Panel(material, pixels=16, pulse_s=pulse_s, noise_k=noise, duration=0.1).specimen().recording)
    assert not (health.bad.any() or health.offset_steps.any() or health.stretched or health.telemetry.any())


@pytest.mark.parametrize("offset", [0.3, -0.5])
@pytest.mark.parametrize("frozen", [0, 5])
def test_a_shutters_step_is_reported(plate, offset, frozen):
    frames = plate.recording.frames.copy()
    frames[200 - frozen : 200] = frames[199 - frozen]
    frames[200:] += offset
    assert table(frames)[0]["Offset steps"].startswith("1: 200 ")


def test_frames_that_were_each_stretched_are_reported(plate):
    frames = plate.recording.frames
    low, high = frames.min(axis=(1, 2), keepdims=True), frames.max(axis=(1, 2), keepdims=True)
    assert "stretched" in table(np.round(255 * (frames - low) / (high - low)))[0]["Scaling"]
    with_references = frames.copy()
    with_references[:, :6] = np.random.default_rng(0).normal([[[270]] * 3 + [[330]] * 3], 0.02, (len(frames), 6, 48))
    assert "Scaling" not in table(with_references)[0]


@pytest.mark.parametrize("rows", [[0], [46, 47]])
@pytest.mark.parametrize("kind", ["header", "counter", "bytes"])
def test_telemetry_rows_are_reported_and_filled_in(plate, rows, kind):
    frames, rng = plate.recording.frames.copy(), np.random.default_rng(0)
    frames[:, rows] = rng.integers(0, 65536, (len(frames) if kind == "bytes" else 1, len(rows), 48))
    frames[:, rows, : 48 if kind == "counter" else 3] = np.arange(len(frames))[:, None, None]
    report, cooling = table(frames)
    assert report["Telemetry rows"].startswith(f"{len(rows)}: {rows[0]}") and report["Dead pixels (y, x)"] == "none"
    np.testing.assert_array_equal(cooling.rise[:, 1:46], prepare(plate.recording).rise[:, 1:46])
    assert cooling.rise.max() < 50
    turned_report, turned = table(frames.swapaxes(1, 2))
    assert turned_report["Telemetry columns"].startswith(f"{len(rows)}: {rows[0]}")
    np.testing.assert_array_equal(turned.rise, cooling.rise.swapaxes(1, 2))


@pytest.mark.parametrize("name", ["cfrp/recording.npy", "ptw/lwir.ptw", "pythermondt/ellipse.hdf5"])
def test_other_peoples_recordings(samples, name):
    health = check_frames(load(samples / name, time_axis="first" if "cfrp" in name else None))
    assert not (health.bad.any() or health.offset_steps.any() or health.telemetry.any())
    assert health.stretched == ("cfrp" in name)
