import io
import struct
import zlib
from types import SimpleNamespace

import h5py
import numpy as np
import pytest
from scipy.io import savemat

from thermolib import Recording, load
from thermolib.recording import memory


def tagged(kind, content):
    return struct.pack("<II", kind, len(content)) + content.ljust(-(-len(content) // 8) * 8, b"\0")


def matlab_object(name, kind):
    """How MATLAB saves an object before v7.3: its name and class, and a handle to data that lie elsewhere."""
    handle = [(6, struct.pack("<II", 13, 0)), (5, struct.pack("<ii", 6, 1)), (1, b""), (6, bytes(24))]
    parts = [(6, struct.pack("<II", 17, 0)), (1, name), (1, b"MCOS"), (1, kind)]
    parts.append((14, b"".join(tagged(*part) for part in handle)))
    return tagged(14, b"".join(tagged(*part) for part in parts))


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("compressed", [False, True])
def test_matlab_objects_beside_the_frames_are_passed_over(tmp_path, refusal, flash, monkeypatch, compressed):
    variables = {"frames": np.moveaxis(flash, 0, -1), "fps": 25, "zeros": np.zeros(10**6)}
    savemat(saved := io.BytesIO(), variables, do_compression=compressed)
    objects = [matlab_object(*one) for one in [(b"part", b"string"), (b"time", b"datetime"), (b"log", b"table")]]
    if compressed:
        objects = [struct.pack("<II", 15, len(packed)) + packed for packed in map(zlib.compress, objects)]
    content = saved.getvalue()
    (tmp_path / "a.mat").write_bytes(content[:128] + objects[0] + content[128:] + b"".join(objects[1:]))
    recording = load(tmp_path / "a.mat")
    np.testing.assert_array_equal(recording.frames, flash)
    np.testing.assert_allclose(recording.times, np.arange(40) / 25)
    monkeypatch.setattr(memory.psutil, "virtual_memory", lambda: SimpleNamespace(available=5_000_000))
    assert "-v7.3" in refusal(tmp_path / "a.mat")


def test_the_handle_of_an_object_in_v73_is_no_vector_of_times(tmp_path, flash):
    with h5py.File(tmp_path / "a.mat", "w", userblock_size=512) as file:
        file["frames"], file["#subsystem#/MCOS"] = flash[:6].transpose(0, 2, 1), np.ones((9, 9, 9))
        file["time"] = np.array([[0xDD000000, 2, 1, 1, 1, 1]], "u4")
        file["time"].attrs.update(MATLAB_class=np.bytes_("datetime"), MATLAB_object_decode=3)
    recording = load(tmp_path / "a.mat", time_axis="last")
    np.testing.assert_array_equal(recording.frames, flash[:6])
    assert recording.times is None


@pytest.mark.parametrize(("dtype", "gain"), [("u1", 15), ("u2", 30), ("u2", 3500), ("u4", 400)])
@pytest.mark.parametrize("kind", ["first", "last", "folder"])
def test_counts_that_wrapped_below_zero_get_their_sign_back(tmp_path, flash, dtype, gain, kind):
    rise = np.rint(gain * (flash - flash[0]) + np.random.default_rng(0).normal(0, 2, flash.shape)).astype(int)
    path, wrapped = tmp_path / "a.npy", rise.astype(dtype)
    if kind == "folder":
        path = tmp_path
        for n, frame in enumerate(wrapped):
            np.save(tmp_path / f"{n}.npy", frame)
    else:
        np.save(path, wrapped if kind == "first" else np.moveaxis(wrapped, 0, -1))
    recording = load(path)
    np.testing.assert_array_equal(recording.frames, rise)
    np.testing.assert_array_equal(Recording(wrapped).frames, rise)
    assert "wrapped" in recording.origin
    np.testing.assert_allclose(load(path, binning=2).frames, rise.reshape(40, 6, 2, 8, 2).mean(axis=(2, 4)))


@pytest.mark.parametrize("dtype", ["u1", "u2"])
@pytest.mark.parametrize("kind", ["stretched", "saturated", "high"])
def test_counts_that_are_really_high_stay_so(tmp_path, flash, dtype, kind):
    share = (flash - flash.min()) / np.ptp(flash)
    share = {"stretched": share, "saturated": np.where(share > 0.5, 1, share), "high": 0.95 + share / 20}[kind]
    counts = (np.iinfo(dtype).max * share).astype(dtype)
    counts[:, 0, 0] = 0
    np.save(tmp_path / "a.npy", counts)
    np.testing.assert_array_equal(load(tmp_path / "a.npy", time_axis="first").frames, counts)
