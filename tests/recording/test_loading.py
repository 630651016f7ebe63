import shutil
import subprocess
import sys
import zipfile
from types import SimpleNamespace

import h5py
import numpy as np
import pytest
import tifffile
from PIL import Image
from scipy import io

from thermolib import load
from thermolib.recording import memory, stack
from thermolib.recording.masks import load_mask


def last(frames):
    return np.moveaxis(frames, 0, -1)


def cells(frames):
    array = np.empty(len(frames), object)
    array[:] = list(frames)
    return array


def save_hdf5(path, variables, userblock=0):
    with h5py.File(path, "w", userblock_size=userblock) as file:
        for name, value in variables.items():
            file[name] = value


def save_v73_cells(path, frames):
    with h5py.File(path, "w", userblock_size=512) as file:
        references = [file.create_dataset(f"#refs#/{n}", data=frame.T).ref for n, frame in enumerate(frames)]
        file.create_dataset("run/frames", data=np.array(references)[:, None], dtype=h5py.ref_dtype)


def save_frame_chunks(path, frames):
    with h5py.File(path, "w") as file:
        file.create_dataset("frames", data=last(frames), chunks=(12, 16, 3), compression="gzip")


SAVERS = {
    "first.npy": np.save,
    "last.npy": lambda p, f: np.save(p, np.ascontiguousarray(last(f))),
    "fortran.npy": lambda p, f: np.save(p, np.asfortranarray(f.astype(">f8"))),
    "many.npz": lambda p, f: np.savez(p, data=f, note=np.array("text"), table=np.eye(5), logo=np.ones((9, 9, 3))),
    "array.MAT": lambda p, f: io.savemat(p, {"T": last(f), "gain": 2.0, "who": "me"}, appendmat=False),
    "four.mat": lambda p, f: io.savemat(p, {"T": last(f)[:, :, None]}),
    "struct.mat": lambda p, f: io.savemat(p, {"a": {"b": {"T": last(f)}, "roi": np.eye(3)}}),
    "cells.mat": lambda p, f: io.savemat(p, {"run": {"frames": cells(f), "names": cells(["a", "b"])}}),
    "structs.mat": lambda p, f: io.savemat(p, {"run": cells([{"image": frame, "n": 1} for frame in f])}),
    "v73.mat": lambda p, f: save_hdf5(p, {"s/T": last(f).T}, 512),
    "v73cells.mat": save_v73_cells,
    "plain.h5": lambda p, f: save_hdf5(p, {"camera/frames": f, "camera/name": "x", "unset": h5py.Empty("f")}),
    "each.h5": lambda p, f: save_hdf5(p, {f"frame_{n}": frame for n, frame in enumerate(f)}),
    "groups.h5": lambda p, f: save_hdf5(p, {f"frame{n}/image": frame for n, frame in enumerate(f)}),
    "packed.npz": lambda p, f: np.savez_compressed(p, data=last(f)[None]),
    "chunks.h5": save_frame_chunks,
    "pages.tif": tifffile.imwrite,
}


@pytest.mark.parametrize("name", SAVERS)
def test_every_container_gives_the_same_frames(tmp_path, flash, name):
    SAVERS[name](tmp_path / name, flash)
    recording = load(tmp_path / name)
    assert recording.frames.dtype == np.float32 and recording.times is None
    np.testing.assert_array_equal(recording.frames, flash)


@pytest.mark.parametrize("name", SAVERS)
def test_a_window_is_cut_and_binned_while_reading(tmp_path, flash, name, monkeypatch):
    monkeypatch.setattr(stack, "BLOCK_VALUES", 1000)
    SAVERS[name](tmp_path / name, flash)
    recording = load(tmp_path / name, 10, frames="2:30:3", crop="1:12,4:", binning=2)
    np.testing.assert_allclose(
        recording.frames, flash[2:30:3, 1:11, 4:].reshape(10, 5, 2, 6, 2).mean(axis=(2, 4)), rtol=1e-6
    )
    np.testing.assert_allclose(recording.times, np.arange(10) * 0.3)


@pytest.mark.parametrize("indexed", [True, False])
def test_pythermondt_layout_gives_kelvin_and_seconds(tmp_path, flash, indexed):
    table, index = np.unique(last(flash), return_inverse=True)
    times = np.round(np.arange(40) / 145, 6)
    data = {"Data/Tdata": index.astype(np.uint16) if indexed else last(flash), "MetaData/DomainValues": times}
    save_hdf5(tmp_path / "a.hdf5", data | {"MetaData/LookUpTable": table, "GroundTruth/DefectMask": np.zeros(0)})
    recording = load(tmp_path / "a.hdf5", fps=145)
    np.testing.assert_array_equal(recording.frames, flash)
    np.testing.assert_array_equal(recording.times, times)


def test_a_time_vector_settles_the_axis_and_keeps_its_gaps(tmp_path):
    noise, times = np.random.default_rng(0).normal(size=(9, 10, 11)), np.r_[0:5, 7:13] / 2
    np.savez(tmp_path / "a.npz", frames=noise, Time=times)
    recording = load(tmp_path / "a.npz")
    assert recording.frames.shape == (11, 9, 10)
    np.testing.assert_array_equal(recording.times, times)


@pytest.mark.parametrize("suffix", [".png", ".TIF", ".csv"])
@pytest.mark.parametrize("zipped", [False, True])
def test_frames_come_in_natural_order_with_their_gaps(tmp_path, flash, suffix, zipped):
    counts, numbers = (100 * flash).astype(np.uint16), np.delete(np.arange(2, 44), [9, 10])
    (folder := tmp_path / "run 1").mkdir()
    for frame, number in zip(counts, numbers, strict=True):
        file = folder / f"run1_{number}{suffix}"
        np.savetxt(file, frame, "%d", ",") if suffix == ".csv" else Image.fromarray(frame).save(file)
    (folder / "readme.txt").write_text("Filmed at 10 Hz\n")
    (folder / f"._run1_2{suffix}").write_bytes(b"\0")
    recording = load(shutil.make_archive(tmp_path / "all", "zip", tmp_path, "run 1") if zipped else folder, fps=10)
    np.testing.assert_array_equal(recording.frames, counts)
    np.testing.assert_allclose(recording.times, (numbers - 2) / 10)


def test_researchir_stamps_give_the_times(tmp_path, flash):
    for n, frame in enumerate(flash[:9]):
        minutes, seconds = divmod(59.95 + 0.02 * (n + (n > 4)), 60)
        header = f"Filename = a.ats\nUnits = Temperature (C)\nTime = 201:10:{minutes:02.0f}:{seconds:09.6f}\n"
        np.savetxt(
            tmp_path / f"a_{n}.csv", frame, "%.3f", ",", header=f"{header}FrameNumber = {n}\nPreset = 0\n", comments=""
        )
    recording = load(tmp_path)
    np.testing.assert_allclose(recording.times, 0.02 * np.r_[0:5, 6:10], atol=1e-6)
    assert recording.unit == "Temperature (C)"


@pytest.mark.parametrize("name", ["first.npy", "many.npz", "struct.mat", "v73.mat", "plain.h5", "pages.tif"])
def test_empty_and_truncated_files_are_named_as_such(tmp_path, refusal, flash, name):
    SAVERS[name](path := tmp_path / name, flash)
    path.write_bytes(path.read_bytes()[: path.stat().st_size // 2])
    assert "cut short" in refusal(path)
    path.write_bytes(b"")
    assert "empty" in refusal(path)


@pytest.mark.parametrize(
    ("array", "options", "words"),
    [
        (np.ones((20, 9, 9)), {}, "constant"),
        (np.ones((20, 9, 9)), {"time_axis": "first"}, "constant"),
        (np.eye(9), {}, "single frame"),
        (np.eye(9)[None], {}, "single frame"),
        (np.ones((9, 9, 9, 3)), {}, "3-D array"),
        (np.random.default_rng(0).normal(size=(20, 24, 30)), {}, "`time_axis`"),
        (np.arange(729.0).reshape(9, 9, 9), {"time_axis": "first", "crop": "20:30,:"}, "selects nothing"),
        (np.arange(729.0).reshape(9, 9, 9), {"time_axis": "first", "frames": "a"}, "START:STOP"),
        (np.array([{}], object), {}, "Python objects"),
        (np.ones((9, 9, 9), complex), {}, "complex numbers"),
    ],
)
def test_unusable_arrays_get_their_cause(tmp_path, refusal, array, options, words):
    np.save(tmp_path / "a.npy", array)
    assert words in refusal(tmp_path / "a.npy", **options)


def test_several_arrays_need_a_choice(tmp_path, refusal, flash):
    io.savemat(tmp_path / "a.mat", {"raw": last(flash), "s": {"Cleaned": last(flash) + 1}})
    assert all(word in refusal(tmp_path / "a.mat") for word in ("raw", "s.Cleaned", "`variable`"))
    assert "raw or s.Cleaned" in refusal(tmp_path / "a.mat", variable="other")
    np.testing.assert_array_equal(load(tmp_path / "a.mat", variable="cleaned").frames, flash + 1)


def test_unsuitable_frames_and_formats_name_the_remedy(tmp_path, refusal):
    for n in range(4):
        Image.new("L", (9, 8 + (n == 2)), n).save(tmp_path / f"{n}.png")
    assert "2.png is 9×9 but 0.png is 8×9" in refusal(tmp_path)
    Image.new("RGB", (9, 8), "red").save(tmp_path / "0.png")
    assert "colour picture" in refusal(tmp_path)
    for suffix in (".seq", ".csq", ".ats", ".irb", ".ravi", ".mp4"):
        (file := tmp_path / f"a{suffix}").write_bytes(b"x")
        assert "export" in refusal(file)


def test_a_recording_too_large_for_memory_is_refused_unread_and_fits_when_binned(tmp_path, refusal, flash, monkeypatch):
    with h5py.File(tmp_path / "huge.h5", "w") as file:
        file.create_dataset("frames", (10**6, 2000, 2000), "u2", chunks=(1, 100, 100))
    assert "`binning`, `crop` or `frames`" in refusal(tmp_path / "huge.h5")
    np.save(tmp_path / "a.npy", flash)
    monkeypatch.setattr(memory.psutil, "virtual_memory", lambda: SimpleNamespace(available=500_000))
    assert "`binning`" in refusal(tmp_path / "a.npy")
    assert load(tmp_path / "a.npy", binning=2).frames.shape == (40, 6, 8)


@pytest.mark.parametrize("mode", ["1", "L", "P", "RGB", "RGBA"])
@pytest.mark.parametrize("inverted", [False, True])
def test_masks_follow_the_window_in_any_picture_mode(tmp_path, flash, mode, inverted):
    np.save(tmp_path / "a.npy", flash)
    drawn = np.zeros((12, 16), bool)
    drawn[2:4, 4:6] = True
    Image.fromarray(drawn ^ inverted).convert(mode).save(tmp_path / "mask.png")
    labels = load_mask(tmp_path / "mask.png", load(tmp_path / "a.npy", crop=":,2:", binning=2))
    assert labels.shape == (6, 7) and np.argwhere(labels).tolist() == [[1, 1]]


def test_third_party_files(samples):
    hdf5, matlab = load(samples / "pythermondt/sound.hdf5"), load(samples / "pythermondt/sound-v73.mat")
    np.testing.assert_array_equal(matlab.frames, hdf5.frames)
    np.testing.assert_allclose(matlab.times, hdf5.times)
    assert hdf5.frames.shape == (1000, 100, 100) and hdf5.frames[0, 0, 0] == pytest.approx(293.15)


def test_links_that_loop_are_passed_over_or_named(tmp_path, refusal, flash):
    with h5py.File(path := tmp_path / "a.h5", "w") as file:
        file["run/back"] = file.create_group("run")
        file["self"], file["gone"] = h5py.SoftLink("/self"), h5py.ExternalLink("gone.h5", "/")
    assert "loop" in refusal(path)
    with h5py.File(path, "a") as file:
        file["run/frames"] = flash
    np.testing.assert_array_equal(load(path).frames, flash)


def test_very_deep_nesting_is_named(tmp_path, refusal, flash):
    save_hdf5(tmp_path / "a.h5", {"g/" * 1200 + "frames": flash})
    assert "deep" in refusal(tmp_path / "a.h5")


def test_a_missing_decoder_is_named(tmp_path, refusal):
    with h5py.File(tmp_path / "a.h5", "w") as file:
        options = {"chunks": (9, 9, 9), "compression": 32001, "allow_unknown_filter": True}
        file.create_dataset("frames", (9, 9, 9), "u2", **options).id.write_direct_chunk((0, 0, 0), b"packed")
    assert "decoder that is missing" in refusal(tmp_path / "a.h5")
    with zipfile.ZipFile(tmp_path / "a.zip", "w") as archive:
        for n in range(3):
            archive.writestr(f"{n}.csv", "1,2\n3,4")
            archive.filelist[-1].compress_type = 9
    assert "Deflate64" in refusal(tmp_path / "a.zip")


def test_permissions_and_our_own_bugs_are_not_blamed_on_the_file(tmp_path, refusal, flash, monkeypatch):
    def fail(error):
        def failing(*arguments, **options):
            raise error

        return failing

    save_hdf5(tmp_path / "a.h5", {"frames": flash})
    monkeypatch.setattr(stack.Window, "bin", fail(IndexError("a bug")))
    with pytest.raises(IndexError):
        load(tmp_path / "a.h5")
    monkeypatch.setattr(h5py, "File", fail(PermissionError(13, "Permission denied")))
    assert refusal(tmp_path / "a.h5") == "a.h5 cannot be read: permission denied."


UNDER_A_LIMIT = """
import resource, sys
import numpy as np, psutil
from thermolib import InputError, load
resource.setrlimit(resource.RLIMIT_AS, [psutil.Process().memory_info().vms + 500_000_000] * 2)
for path in sys.argv[1:]:
    try:
        load(path)
    except InputError as error:
        print("of memory" in str(error), load(path, crop="0:12,0:16").frames[:, 0, 0].argmax())
"""


@pytest.mark.skipif(sys.platform != "linux", reason="needs ulimit -v and sparse files")
def test_under_a_memory_limit_a_huge_file_is_refused_and_a_small_crop_works(tmp_path, flash):
    shape, paths = (40, 2000, 2500), [tmp_path / name for name in ("a.npy", "a.tif", "a.h5")]
    with h5py.File(paths[2], "w") as file:
        for array in (
            np.lib.format.open_memmap(paths[0], "w+", "f4", shape),
            tifffile.memmap(paths[1], shape=shape, dtype="f4"),
            file.create_dataset("frames", shape, "f4", chunks=(1, 100, 100)),
        ):
            array[:, :12, :16] = flash
    result = subprocess.run([sys.executable, "-c", UNDER_A_LIMIT, *paths], capture_output=True, text=True)
    assert result.stdout.splitlines() == ["True 3"] * 3, result.stderr
