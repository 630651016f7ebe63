import tempfile
import zipfile
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image
from scipy import io

from thermolib import load

FRAMES = np.random.default_rng(0).normal(22, 1, (36, 4, 5)).round(2).astype(np.float32)
ALL = np.arange(36)
WITH_GAPS = np.delete(np.arange(39), [4, 5, 17])


def save(folder, names, frames=FRAMES, headers=None):
    for index, (name, frame) in enumerate(zip(names, frames, strict=False)):
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        np.savetxt(folder / name, frame, "%.2f", ",", header=headers[index] if headers else "", comments="")
    return folder


def clock(n, form, start=12 * 3600 + 59 * 60 + 58.3, fps=10):
    ms = round(1000 * (start + n / fps))
    return form.format(ms // 3_600_000 % 24, ms // 60_000 % 60, ms // 1000 % 60, ms % 1000)


def within_a_second(n, form, counter):
    place = sum(clock(k, form) == clock(n, form) for k in range(n))
    return clock(n, form) + counter(place) + ".csv"


COUNTED = {
    "padded": "f{:06}.csv".format,
    "after a date": "2024-03-05_{:06}.csv".format,
    "after the start time": "Rec_12-30-59_{:03}.csv".format,
    "after a dash": "plate-{}.csv".format,
    "after a dot": lambda n: f"plate2.{n + 5}.csv",
    "milliseconds without their unit": lambda n: f"f{100 * n}.csv",
    "seconds without their unit": lambda n: f"f{n / 10:.2f}.csv",
    "from below zero": lambda n: f"f_{n - 3}.csv",
    "first unnumbered": lambda n: f"frame ({n + 1}).csv" if n else "frame.csv",
    "beside a reading": lambda n: f"{30 - n**0.5:.3f}C_{n}.csv",
    "a folder each": "{}/image.csv".format,
    "deep down": "a/b/c/F{}.CSV".format,
    "epoch milliseconds": lambda n: f"{1709641859000 + 100 * n}.csv",
}
TIMED = {
    "packed clock": lambda n: clock(n, "IR_{:02}{:02}{:02}{:03}.csv"),
    "packed date and clock": lambda n: clock(n, "20240305{:02}{:02}{:02}{:03}.csv"),
    "date, clock and milliseconds": lambda n: clock(n, "20240305_{:02}{:02}{:02}_{:03}.csv"),
    "dotted clock": lambda n: clock(n, "05.03.2024 {:02}.{:02}.{:02}.{:03}.csv"),
    "through midnight": lambda n: clock(n, "{:02}-{:02}-{:02}-{:03}.csv", start=86398),
    "counter and clock": lambda n: clock(n, f"f{n}_" + "{:02}h{:02}m{:02}s{:03}.csv"),
    "negative seconds": lambda n: f"t={(n - 3) / 10:.2f}s.csv",
    "short decimals": lambda n: f"{n / 10:g} s.csv",
    "milliseconds": lambda n: f"f_{100 * n}ms.csv",
}


@pytest.mark.parametrize("form", COUNTED | TIMED)
def test_names_give_the_order_and_the_gaps(tmp_path, form):
    save(tmp_path, [(COUNTED | TIMED)[form](n) for n in WITH_GAPS])
    recording = load(tmp_path, fps=None if form in TIMED else 10)
    np.testing.assert_array_equal(recording.frames, FRAMES)
    np.testing.assert_allclose(recording.times, WITH_GAPS / 10, atol=1e-6)
    np.testing.assert_allclose(load(tmp_path, 10, frames="::3").times, WITH_GAPS[::3] / 10, atol=1e-6)
    assert form in TIMED or load(tmp_path).times is None


@pytest.mark.parametrize(("stride", "fps"), [(2, 9), (4, 25), (5, 10), (10, 60), (50, 145)])
@pytest.mark.parametrize("form", ["f{}.csv", "cam2_{:06}.csv", "plate2.{:04}.csv", "2024-03-05 run-{}.csv"])
def test_every_few_frames_exported_are_that_many_periods_apart(tmp_path, form, stride, fps):
    recording = load(save(tmp_path, map(form.format, 3 + stride * WITH_GAPS)), fps)
    np.testing.assert_allclose(recording.times, stride * WITH_GAPS / fps)
    assert f"one frame in {stride}" in recording.origin


@pytest.mark.parametrize("fps", [None, 25, 6.25])
@pytest.mark.parametrize("stride", [1, 4])
def test_stamps_tell_whether_a_rate_is_the_cameras_or_that_of_the_files(tmp_path, stride, fps):
    headers = [f"Frame rate = 25\nTime = {4 * n / 25} s" for n in WITH_GAPS]
    save(tmp_path, map("f{}.csv".format, stride * WITH_GAPS), headers=headers)
    np.testing.assert_allclose(load(tmp_path, fps).times, 4 * WITH_GAPS / 25)


def test_numbers_that_may_be_milliseconds_or_frames_are_refused(tmp_path, refusal):
    assert "one of every 10 frames" in refusal(save(tmp_path / "a", map("f{}.csv".format, 10 * ALL)), fps=100)
    np.testing.assert_allclose(load(save(tmp_path / "b", map("f{}ms.csv".format, 10 * ALL)), 100).times, ALL / 100)


@pytest.mark.parametrize("fps", [None, 10])
@pytest.mark.parametrize("form", ["Record_2024-03-05_{:02}-{:02}-{:02}", "IR{:02}{:02}{:02}"])
@pytest.mark.parametrize("counter", [lambda k: f"_{k - 1}" * bool(k), "_{:03}".format, lambda k: f" ({k})" * bool(k)])
def test_a_counter_within_each_second(tmp_path, form, counter, fps):
    recording = load(save(tmp_path, [within_a_second(n, form, counter) for n in ALL]), fps)
    np.testing.assert_array_equal(recording.frames, FRAMES)
    np.testing.assert_allclose(recording.times, ALL / 10, atol=1e-6)


@given(st.integers(0, 86399), st.sampled_from([1, 4, 25, 50]), st.sampled_from(["", "-", "_", "."]))
def test_a_clock_in_the_names_never_bends_the_times(start, fps, mark):
    form = "IR_" + mark.join(["{:02}"] * 3 + ["{:03}"]) + ".csv"
    with tempfile.TemporaryDirectory() as folder:
        recording = load(save(Path(folder), [clock(n, form, start // 60 * 60 + 59.8, fps) for n in range(12)]), fps)
    np.testing.assert_array_equal(recording.frames, FRAMES[:12])
    np.testing.assert_allclose(recording.times, np.arange(12) / fps, atol=1e-6)


@pytest.mark.parametrize(
    ("first", "second", "variable"),
    [
        ("run2_f{}.csv", "run20_f{}.csv", "run2"),
        ("f{}_cam1.csv", "f{}_cam2.csv", "cam1"),
        ("a/f{}.csv", "b/f{}.csv", "a/"),
        ("plate1.{}.csv", "plate2.{}.csv", "plate1"),
        ("f{}.csv", "dark_f{}.csv", "f#.csv"),
        ("Rec_12-30-00_{}.csv", "Rec_12-41-07_{}.csv", "12-30"),
    ],
)
@pytest.mark.parametrize("others", [1, 9, 36])
def test_two_runs_are_never_joined(tmp_path, refusal, first, second, variable, others):
    save(tmp_path, map(first.format, ALL))
    save(tmp_path, map(second.format, range(others)), FRAMES + 1)
    assert "`variable`" in refusal(tmp_path)
    np.testing.assert_array_equal(load(tmp_path, variable=variable).frames, FRAMES)


def test_a_run_that_is_split_over_folders_is_joined_on_request(tmp_path, refusal):
    save(tmp_path, [f"part{n // 30}/f{n}.csv" for n in WITH_GAPS])
    assert "'part0/f#.csv' or 'part1/f#.csv'" in refusal(tmp_path)
    recording = load(tmp_path, 10, variable="part*")
    np.testing.assert_array_equal(recording.frames, FRAMES)
    np.testing.assert_allclose(recording.times, WITH_GAPS / 10)


def test_runs_that_only_a_pause_divides(tmp_path, refusal):
    save(tmp_path, [clock(n + 3000 * (n >= 20), "{:02}-{:02}-{:02}.{:03}.csv") for n in ALL])
    assert "`frames` 20:" in refusal(tmp_path)
    np.testing.assert_array_equal(load(tmp_path, variable="*", frames="20:").frames, FRAMES[20:])


def test_what_is_no_frame_is_left_out_and_named(tmp_path, refusal):
    save(tmp_path, map("f{}.csv".format, ALL))
    (tmp_path / "readme.txt").write_text("Plate 2, 10 Hz\n")
    np.savetxt(tmp_path / "log.csv", np.ones((36, 2)), delimiter=",")
    Image.new("L", (5, 4)).save(tmp_path / "mask.png")
    for n in range(40):
        Image.new("RGB", (5, 4), "red").save(tmp_path / f"f{n}.jpg")
    recording = load(tmp_path)
    assert len(recording.frames) == 36
    assert all(name in recording.origin for name in ("readme.txt", "log.csv", "mask.png", "f#.jpg"))
    save(tmp_path, ["f07.csv"])
    assert "same number" in refusal(tmp_path)


@pytest.mark.parametrize("prefix", ["./", "run\\"])
def test_zips_as_other_programs_write_them(tmp_path, prefix):
    with zipfile.ZipFile(tmp_path / "a.zip", "w") as archive:
        for n, frame in enumerate(FRAMES):
            with archive.open(f"{prefix}f{n}.npy", "w") as member:
                np.save(member, frame)
    np.testing.assert_array_equal(load(tmp_path / "a.zip").frames, FRAMES)


def test_a_mat_file_for_each_frame(tmp_path, refusal):
    for n, frame in enumerate(FRAMES):
        io.savemat(tmp_path / f"{n}.mat", {"image": frame, "dark": 0 * frame, "gain": 2})
    assert "`variable`" in refusal(tmp_path)
    np.testing.assert_array_equal(load(tmp_path, variable="image").frames, FRAMES)


HEADERS = {
    "whole seconds": lambda n: clock(n, "Time = {:02}:{:02}:{:02}"),
    "through midnight": lambda n: clock(n, "Time: 2024-03-05 {:02}:{:02}:{:02},{:03}", start=86398),
    "IRBIS": lambda n: clock(n, "[Settings]\nParams.Rec.Time={:02}:{:02}:{:02}.{:03}\n[Data]"),
    "IRBIS with its start time": lambda n: f"Params.Rec.Time=13:48:49.893\nParams.TimeStamp={15753204 + 100 * n},12",
    "a unit in the key": lambda n: f"Time [ms],{100 * n}",
    "a rate": lambda n: "Frame rate = 10 Hz",
}


@pytest.mark.parametrize("form", HEADERS)
def test_header_lines_give_the_times(tmp_path, form):
    save(tmp_path, map("f{}.csv".format, ALL), headers=[HEADERS[form](n) for n in ALL])
    np.testing.assert_allclose(load(tmp_path).times, ALL / 10, atol=1e-6)


def test_stamps_that_contradict_the_names_are_refused(tmp_path, refusal):
    save(tmp_path / "a", map("f{}.csv".format, ALL), headers=[f"Time = {n % 20} s" for n in ALL])
    assert "the header's Time at frame 20" in refusal(tmp_path / "a")
    save(tmp_path / "b", map("{}s.csv".format, ALL), headers=[f"Time = {n / 2} s" for n in ALL])
    assert "1 Hz by the times in the names and 2 Hz by the header's Time" in refusal(tmp_path / "b")
