import h5py
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import io

from thermolib import load
from thermolib.recording.clock import COUNT, Stamps, Timing, settle_clock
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
        ({"time_s": TIMES * 2}, 25),
        ({"frame_number": 4 * NUMBERS, "fps": 100}, None),
        ({"frame_number": 4 * NUMBERS, "time_s": TIMES}, 100),
        ({"frame_number": 4 * NUMBERS, "time_s": TIMES, "fps": 25}, None),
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


def settled(stamps, fps=None, thinning=1, **others):
    timing = Timing({"stamps": Stamps(stamps, 1.0, measured=True), **others})
    return settle_clock(timing, range(0, len(stamps), thinning), fps).times


def rounded(times, period, rng):
    tick = period * rng.choice([rng.uniform(0.01, 0.5), rng.uniform(2, 8)])
    return tick * np.floor(times / tick + rng.random())


def jittery(times, period, rng):
    return times + period * rng.uniform(0, 0.4) * rng.uniform(-1, 1, len(times))


def in_bursts(times, period, rng):
    """Stamped as they reach the computer: some at a time, always or at random, once the last of them is taken."""
    sizes = rng.integers(1, 7, len(times)) if rng.random() < 0.5 else np.full(len(times), rng.integers(2, 11))
    frames, ends = np.arange(len(times)), np.cumsum(sizes) - 1
    last = np.minimum(ends[np.searchsorted(ends, frames)], frames[-1])
    return times[last] + (frames - last) * period * rng.choice([0, 0.01, 0.05])


BLURS = st.sampled_from([rounded, jittery, in_bursts])
SEEDS, RATES = st.integers(0, 10**6), st.floats(2, 900)


@settings(max_examples=100)
@given(SEEDS, RATES, BLURS, st.booleans(), st.integers(1, 5))
def test_a_steady_clock_is_found_behind_blurred_stamps(seed, rate, blur, is_given, thinning):
    rng = np.random.default_rng(seed)
    times = np.arange(rng.integers(200, 600)) / rate
    found = settled(blur(times, 1 / rate, rng), rate if is_given else None, thinning)
    np.testing.assert_allclose(found, times[::thinning], rtol=0.005, atol=0 if is_given else 1 / rate)
    assert count_dropped(found) == 0


@settings(max_examples=100)
@given(SEEDS, RATES, BLURS, st.booleans())
def test_a_pause_survives_blurred_stamps(seed, rate, blur, is_given):
    rng = np.random.default_rng(seed)
    first, second = np.arange(rng.integers(100, 300)) / rate, (rng.integers(350, 3000) + np.arange(200)) / rate
    stamps = np.r_[
        blur(first, 1 / rate, np.random.default_rng(seed)), blur(second, 1 / rate, np.random.default_rng(seed))
    ]
    found = settled(stamps, rate if is_given else None)
    assert np.median(np.diff(found)) == pytest.approx(1 / rate, rel=0.01)
    assert np.quantile(np.abs(found - np.r_[first, second]), 0.95) < 2 / rate


@settings(max_examples=50)
@given(SEEDS, RATES, st.floats(0, 0.2), st.floats(0, 0.1), st.integers(1, 4))
def test_each_dropped_frame_is_found_behind_mild_jitter(seed, rate, share, jitter, thinning):
    rng = np.random.default_rng(seed)
    times = np.r_[0, np.cumsum(1 + (rng.random(299) < share))] / rate
    found = settled(times + rng.uniform(-jitter, jitter, 300) / rate, rate, thinning)
    np.testing.assert_allclose(found, times[::thinning], atol=0.02 / rate)


@pytest.mark.parametrize("rate", [450, 667, 700, 800, 900, 950, 990, 1000, 1500, 4000])
def test_a_camera_about_as_fast_as_its_millisecond_stamps(rate):
    times = np.arange(400) / rate
    stamps = np.floor(1000 * times + 0.3) / 1000
    np.testing.assert_allclose(settled(stamps, rate), times, atol=1e-9)
    np.testing.assert_allclose(settled(stamps), times, atol=1e-3)
    assert rate == 990 or count_dropped(settled(stamps)) == 0  # 990 Hz is 1,000 Hz less four frames, for all one knows


@given(SEEDS, st.integers(2, 12))
def test_frame_numbers_place_the_gaps_that_whole_seconds_hide(seed, stride):
    numbers = stride * np.r_[0, np.cumsum(1 + (np.random.default_rng(seed).random(299) < 0.1))]
    found = settled(np.floor(numbers / 120), 120, counter=Stamps(numbers, COUNT))
    np.testing.assert_allclose(found, numbers / 120, atol=1.01 * stride / 120)


UNEVEN = {
    "a rate that falls": [1 / 30] * 30 + [1 / 22] * 129,
    "a rate that falls a little": [1 / 30] * 80 + [1 / 29] * 80,
    "a rate that rises": [1 / 10] * 20 + [1 / 30] * 200,
    "a rate that halves in stages": np.repeat([0.01, 0.02, 0.04, 0.08], 20),
    "growing steps": np.geomspace(0.001, 1, 200),
    "random steps": np.random.default_rng(0).uniform(0.02, 0.06, 200),
    "every tenth frame dropped": ([0.1] * 8 + [0.2]) * 10,
    "six runs": ([0.04] * 39 + [10]) * 6,
    "a pause after the first frame": [3] + [0.04] * 50,
    "three frames": [2.091, 0.03],
}


@pytest.mark.parametrize("kind", UNEVEN)
def test_frames_that_really_are_uneven_keep_their_stamps(kind):
    times = np.r_[0, np.cumsum(UNEVEN[kind])]
    np.testing.assert_allclose(settled(times), times)
    np.testing.assert_allclose(settled(times, 1 / np.quantile(UNEVEN[kind], 0.1, method="lower")), times)


@pytest.mark.filterwarnings("error")
@settings(max_examples=200)
@given(st.lists(st.sampled_from([0, 0.001, 0.002, 0.04, 0.05, 1, 300]), min_size=1, max_size=40), st.booleans())
def test_any_stamps_give_times_that_rise_from_zero(steps, is_given):
    times = settled(np.r_[0, np.cumsum(steps)], 25 if is_given else None)
    assert (times is None and not is_given) or (times[0] == 0 and np.all(np.diff(times) > 0))
