import io
import struct

import imagecodecs
import numpy as np
import pytest
from PIL import Image

from thermolib import load

R1, B, F, OFFSET, R2, EMISSIVITY, REFLECTED = 16000.0, 1420.0, 1.0, -5500, 0.011, 0.8, 310.0
MILLISECONDS = 59_900 + 40 * np.delete(np.arange(41), 9)
PACKINGS = {
    "raw": lambda counts, order: counts.astype(order + "u2").tobytes(),
    "JPEG-LS": lambda counts, order: imagecodecs.jpegls_encode(counts),
    "swapped PNG": lambda counts, order: imagecodecs.png_encode(counts.byteswap()),
    "PNG": lambda counts, order: imagecodecs.png_encode(counts),
}


def camera_counts(kelvin):
    """What the camera sees: the part's own radiation, and that of the room reflected in it."""
    own, room = (R1 / (R2 * (np.exp(B / np.float64(t)) - F)) - OFFSET for t in (kelvin, REFLECTED))
    return np.round(EMISSIVITY * own + (1 - EMISSIVITY) * room).astype(np.uint16)


def flir_frame(counts, milliseconds, order="<", packing="raw"):
    picture = struct.pack(order + "3H26x", 2, *counts.shape[::-1]) + PACKINGS[packing](counts, order)
    camera = bytearray(0x400)
    struct.pack_into(order + "H30xf4xf", camera, 0, 2, EMISSIVITY, REFLECTED)
    struct.pack_into(order + "3f", camera, 0x58, R1, B, F)
    struct.pack_into(order + "if", camera, 0x308, OFFSET, R2)
    struct.pack_into(order + "II", camera, 0x384, *divmod(1_700_000_000_000 + int(milliseconds), 1000))
    entries = [(32, 160, len(camera)), (0, 0, 0), (1, 160 + len(camera), len(picture))]
    directory = b"".join(struct.pack(order + "H10xII12x", *entry) for entry in entries)
    return struct.pack(order + "20s3I32x", b"FFF", 100, 64, 3) + directory + camera + picture


@pytest.mark.parametrize("packing", PACKINGS)
@pytest.mark.parametrize(("order", "padding"), [("<", b""), (">", bytes(12))])
def test_flir_files_give_temperatures_and_times(tmp_path, flash, order, padding, packing):
    counts = camera_counts(flash)
    counts[5, 0, 4:6] = struct.unpack(order + "2H", b"FFF\0")  # the mark, among the pixels
    frames = (flir_frame(*frame, order, packing) + padding for frame in zip(counts, MILLISECONDS, strict=True))
    (tmp_path / "a.seq").write_bytes(b"".join(frames))
    recording = load(tmp_path / "a.seq", frames="2:", crop="1:,:")
    np.testing.assert_allclose(recording.frames, flash[2:, 1:] - 273.15, atol=0.005)
    np.testing.assert_allclose(recording.times, (MILLISECONDS[2:] - MILLISECONDS[2]) / 1000)
    assert recording.unit == "°C"


@pytest.mark.parametrize("packing", ["PNG", "swapped PNG"])
def test_the_byte_order_of_a_uniform_png_is_found_too(tmp_path, packing):
    (tmp_path / "a.fff").write_bytes(flir_frame(camera_counts(np.full((4, 5), 300.0)), 0, packing=packing))
    np.testing.assert_allclose(load(tmp_path / "a.fff").frames, 26.85, atol=0.005)


def radiometric_jpeg(frame, mode):
    preview, parts = io.BytesIO(), [frame[start : start + 500] for start in range(0, len(frame), 500)]
    Image.new(mode, (32, 24), "orange").save(preview, "JPEG")
    segments = (b"FLIR\0\1" + bytes([number, len(parts) - 1]) + part for number, part in enumerate(parts))
    return b"\xff\xd8" + b"".join(struct.pack(">HH", 0xFFE1, len(s) + 2) + s for s in segments) + preview.getvalue()[2:]


@pytest.mark.parametrize("packing", ["raw", "PNG", "swapped PNG"])
@pytest.mark.parametrize(("order", "preview"), [("<", "L"), (">", "RGB"), ("<", None)])
def test_a_folder_of_flir_frames_or_radiometric_jpegs(tmp_path, flash, order, preview, packing):
    for n, (counts, milliseconds) in enumerate(zip(camera_counts(flash), MILLISECONDS, strict=True)):
        frame = flir_frame(counts, milliseconds, order, packing)
        content, suffix = (radiometric_jpeg(frame, preview), "jpg") if preview else (frame, "fff")
        (tmp_path / f"FLIR{n:04}.{suffix}").write_bytes(content)
    recording = load(tmp_path)
    np.testing.assert_allclose(recording.frames, flash - 273.15, atol=0.005)
    np.testing.assert_allclose(recording.times, (MILLISECONDS - MILLISECONDS[0]) / 1000)


@pytest.mark.parametrize("packing", ["raw", "JPEG-LS"])
@pytest.mark.parametrize("left", [0, 2, 20, 100, 600, -1])
def test_a_flir_file_that_ends_inside_a_frame_gives_the_whole_ones(tmp_path, flash, left, packing):
    *whole, last = (flir_frame(counts, 40 * n, packing=packing) for n, counts in enumerate(camera_counts(flash)))
    (tmp_path / "a.seq").write_bytes(b"".join(whole) + last[:left])
    recording = load(tmp_path / "a.seq")
    np.testing.assert_allclose(recording.frames, flash[:-1] - 273.15, atol=0.005)
    assert ("cut short" in recording.origin) == bool(left)


def test_other_damage_to_a_flir_file_is_refused(tmp_path, refusal, flash):
    frames = [bytearray(flir_frame(*frame)) for frame in zip(camera_counts(flash), MILLISECONDS, strict=True)]
    (tmp_path / "a.seq").write_bytes(frames[0][:-10])
    assert "cut short" in refusal(tmp_path / "a.seq")
    struct.pack_into("<I", frames[9], 64 + 16, 10**9)  # the length of a record
    (tmp_path / "a.seq").write_bytes(b"".join(frames))
    assert "damaged" in refusal(tmp_path / "a.seq")


@pytest.mark.parametrize("lock_in", [False, True])
@pytest.mark.parametrize("stamped", [False, True])
def test_ptw_files_give_counts_at_their_stamps_or_else_their_period(tmp_path, flash, stamped, lock_in):
    counts, content = (100 * flash).astype("<u2"), bytearray(b"CED".ljust(600, b"\0"))
    struct.pack_into("<II8xI", content, 11, 600, 200, 40)
    struct.pack_into("<HH22xf", content, 377, 16, 12 + lock_in, 0.25)
    for frame, ms in zip(counts, (MILLISECONDS + np.arange(40)) * stamped, strict=True):
        content += struct.pack("80x4B76xB39x", ms // 60_000, 15, ms % 1000 // 10, ms // 1000 % 60, ms % 10)
        content += struct.pack("<4H24x", 1220, 3907, 1204, 2382) * lock_in + frame.tobytes()
    (tmp_path / "a.ptw").write_bytes(content)
    recording = load(tmp_path / "a.ptw")
    np.testing.assert_array_equal(recording.frames, counts)
    times = (MILLISECONDS - MILLISECONDS[0] + np.arange(40)) / 1000 if stamped else np.arange(40) / 4
    np.testing.assert_allclose(recording.times, times, atol=1e-9)
    (tmp_path / "a.ptw").write_bytes(content[:-10])
    cut = load(tmp_path / "a.ptw")
    np.testing.assert_array_equal(cut.frames, counts[:-1])
    assert "cut short" in cut.origin and "cut short" not in recording.origin


@pytest.mark.parametrize(
    ("name", "shape", "celsius"),
    [("three.seq", (3, 512, 640), 11.49), ("frame.fff", (1, 240, 320), 23.58), ("three.csq", (3, 768, 1024), 22.5)],
)
def test_real_flir_files_agree_with_other_readers(samples, name, shape, celsius):
    recording = load(samples / "flir" / name)
    assert recording.frames.shape == shape and recording.frames[0].mean() == pytest.approx(celsius, abs=0.5)


def test_real_stamps(samples):
    np.testing.assert_allclose(np.diff(load(samples / "flir/three.csq").times), 0.033, atol=0.0011)
    recording = load(samples / "ptw/lwir.ptw")
    assert recording.frames.shape == (100, 68, 75) and recording.times[-1] == pytest.approx(2.97)
