import h5py
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import io

from thermolib import load
from thermolib.recording.clock import Stamps, Timing, settle_clock
from thermolib.recording.health import count_dropped

NUMBERS = np.delete(np.arange(42), [7, 30])
TIMES = NUMBERS / 25


@pytest.mark.parametrize(
    ("variables", "fps"),
    [
        ({"t": TIMES}, None),
        ({"time_ms": 1000 * TIMES}, None),
        ({"Timestamps": 1e6 * TIMES + 5e9, "timestamps_unit": "µs"}, None),
        ({"time": 1000 * TIMES, "fps": 25}, None),
        ({"time": 1000 * TIMES}, 25),
        ({"time": 739000 + TIMES / 86400, "FrameRate": 25}, None),
        ({"t": NUMBERS + 1, "frame_rate": 25}, None),
        ({"frame_number": NUMBERS, "dt_ms": 40}, None),
        ({"time": TIMES, "T": np.cos(NUMBERS), "Tmin": 20 + TIMES**2}, None),
        ({"time_s": TIMES / 2}, 25),
    ],
)
@pytest.mark.parametrize("name", ["a.npz", "a.mat"])
def test_times_come_out_in_seconds(tmp_path, flash, variables, fps, name):
    variables = {"frames": flash, **variables}
    np.savez(tmp_path / name, **variables) if name == "a.npz" else io.savemat(tmp_path / name, variables)
    np.testing.assert_allclose(load(tmp_path / name, fps).times, TIMES, atol=1e-4)


@pytest.mark.parametrize(
    ("variables", "words"),
    [
        ({"time": 1000 * TIMES}, "seconds, milliseconds or frames"),
        ({"t": NUMBERS}, "seconds, milliseconds or frames"),
        ({"time": TIMES, "fps": 50}, "50 Hz by its stated frame rate and 25 Hz by the variable time"),
        ({"time_s": TIMES[::-1]}, "order of the frames"),
    ],
)
def test_unclear_times_are_refused_until_the_rate_is_given(tmp_path, refusal, flash, variables, words):
    np.savez(tmp_path / "a.npz", frames=flash, **variables)
    assert words in refusal(tmp_path / "a.npz")
    assert load(tmp_path / "a.npz", fps=25).times[1] == pytest.approx(0.04)


@pytest.mark.parametrize("unit", ["ms", np.bytes_("milliseconds since 2024-03-05"), '{"name": "", "symbol": "ms"}'])
@pytest.mark.parametrize("key", ["units", "Unit"])
def test_each_run_has_its_own_times_and_units(tmp_path, flash, key, unit):
    with h5py.File(tmp_path / "a.h5", "w") as file:
        for run, scale in (("slow", 4), ("fast", 1)):
            file[f"{run}/frames"], file[f"{run}/meta/time"] = flash, 1000 * scale * TIMES
            file[f"{run}/frames"].attrs[key], file[f"{run}/meta/time"].attrs[key] = "K", unit
    recording = load(tmp_path / "a.h5", variable="fast/frames")
    np.testing.assert_allclose(recording.times, TIMES)
    assert recording.unit == "K"


def test_a_time_beside_each_frame(tmp_path, flash):
    with h5py.File(tmp_path / "a.h5", "w") as file:
        for n, frame in enumerate(flash):
            file[f"frame{n}/image"] = frame
            file[f"frame{n}"].attrs["time"] = TIMES[n]
    np.testing.assert_allclose(load(tmp_path / "a.h5").times, TIMES)


@given(st.floats(1.5, 60), st.floats(0, 1), st.booleans())
def test_stamps_in_whole_seconds_give_an_even_clock(rate, start, is_given):
    times = np.arange(int(30 * rate)) / rate
    timing = Timing({"stamps": Stamps(np.floor(start + times), 1.0)})
    clock = settle_clock(timing, range(len(times)), rate if is_given else None)
    np.testing.assert_allclose(clock.times, times, rtol=1e-9 if is_given else 0.02)


@given(st.floats(20, 400))
def test_stamps_in_milliseconds_keep_their_rate_and_show_no_gaps(rate):
    times = np.arange(300) / rate
    clock = settle_clock(Timing({"stamps": Stamps(np.round(1000 * times), 1e-3)}), range(300), rate)
    np.testing.assert_allclose(clock.times, times, atol=6e-4)
    assert count_dropped(clock.times) == 0


def test_a_repeated_stamp_keeps_the_gaps_around_it():
    stamps = TIMES.copy()
    stamps[20] = stamps[19]
    np.testing.assert_allclose(settle_clock(Timing({"s": Stamps(stamps, 1.0)}), range(40)).times, TIMES, atol=3e-3)
