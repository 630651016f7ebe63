import sys

import av
import imagecodecs
import numpy as np
import pytest
import tifffile
from PIL import Image

from thermolib import load

COUNTS = np.random.default_rng(0).integers(3000, 4000, (12, 16, 20)).astype(np.uint16)
RGB = np.repeat(COUNTS[..., None], 3, axis=-1)


def save_lzw(path):
    first, *others = map(Image.fromarray, COUNTS)
    first.save(path, save_all=True, append_images=others, compression="tiff_lzw")


TIFFS = {
    "LZW": save_lzw,
    "a page at a time": lambda path: [tifffile.imwrite(path, frame, append=True) for frame in COUNTS],
    "big-endian": lambda path: tifffile.imwrite(path, COUNTS, byteorder=">"),
    "tiles": lambda path: tifffile.imwrite(path, COUNTS, tile=(16, 16), compression="zlib"),
    "grey as RGB": lambda path: tifffile.imwrite(path, RGB, photometric="rgb"),
    "grey as planes of RGB": lambda path: tifffile.imwrite(
        path, np.moveaxis(RGB, -1, 1), photometric="rgb", planarconfig="separate"
    ),
    "ImageJ, one header": lambda path: tifffile.imwrite(path, COUNTS, imagej=True, truncate=True),
}


@pytest.mark.parametrize("kind", TIFFS)
def test_tiffs_keep_their_values(tmp_path, kind):
    TIFFS[kind](tmp_path / "a.tif")
    np.testing.assert_array_equal(load(tmp_path / "a.tif", frames="1:", crop="3:,:9").frames, COUNTS[1:, 3:, :9])


@pytest.mark.parametrize(
    ("kind", "metadata"),
    [
        ("imagej", {"finterval": 0.04}),
        ("imagej", {"finterval": 40, "tunit": "ms"}),
        ("ome", {"TimeIncrement": 40, "TimeIncrementUnit": "ms"}),
        ("ome", {"Plane": {"DeltaT": (np.arange(24) // 2 * 0.04).tolist()}}),
    ],
)
def test_a_tiff_gives_its_interval_and_asks_for_a_channel(tmp_path, refusal, kind, metadata):
    both = np.stack([COUNTS // 2, COUNTS], axis=1)
    tifffile.imwrite(tmp_path / "a.tif", both, metadata={"axes": "TCYX", **metadata}, **{kind: True})
    assert "2 channels" in refusal(tmp_path / "a.tif")
    recording = load(tmp_path / "a.tif", variable="2")
    np.testing.assert_array_equal(recording.frames, COUNTS)
    np.testing.assert_allclose(recording.times, np.arange(12) * 0.04)


@pytest.mark.parametrize("suffix", ["png", "pgm"])
def test_pictures_keep_all_their_bits(tmp_path, suffix):
    for n, frame in enumerate(COUNTS):
        twelve_bits = b"P5 20 16 4095\n" + frame.astype(">u2").tobytes()
        (tmp_path / f"{n}.{suffix}").write_bytes(imagecodecs.png_encode(RGB[n]) if suffix == "png" else twelve_bits)
    np.testing.assert_array_equal(load(tmp_path).frames, COUNTS)


def save_video(path, frames, codec, stored, given):
    with av.open(path, "w") as container:
        stream = container.add_stream(codec, rate=30, width=20, height=16, pix_fmt=stored)
        for frame in frames:
            container.mux(stream.encode(av.VideoFrame.from_ndarray(frame, given)))
        container.mux(stream.encode())


@pytest.mark.parametrize("name", ["a.mkv", "a.avi"])
def test_lossless_video_keeps_its_bits_and_rate(tmp_path, refusal, name):
    save_video(tmp_path / name, COUNTS, "ffv1", "gray16le", "gray16le")
    recording = load(tmp_path / name, frames="2::3")
    np.testing.assert_array_equal(recording.frames, COUNTS[2::3])
    np.testing.assert_allclose(recording.times, np.arange(4) / 10)
    (tmp_path / name).write_bytes((tmp_path / name).read_bytes()[:-3000])
    assert "cut short" in refusal(tmp_path / name)


def test_compressed_video_is_read_if_it_is_grey(tmp_path, refusal, monkeypatch):
    frames = np.zeros((12, 16, 20, 3), np.uint8) + np.arange(10, 250, 20, np.uint8)[:, None, None, None]
    save_video(tmp_path / "grey.mp4", frames, "mpeg4", "yuv420p", "rgb24")
    np.testing.assert_allclose(load(tmp_path / "grey.mp4").frames, frames[..., 0], atol=3)
    save_video(tmp_path / "colour.mp4", frames * np.uint8([1, 0, 0]), "mpeg4", "yuv420p", "rgb24")
    assert "colour" in refusal(tmp_path / "colour.mp4")
    monkeypatch.setitem(sys.modules, "av", None)
    assert "thermolib[video]" in refusal(tmp_path / "grey.mp4")
