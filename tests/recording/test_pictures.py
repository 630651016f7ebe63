import sys
from fractions import Fraction

import av
import imagecodecs
import numpy as np
import pytest
import tifffile
from PIL import Image, ImageOps

from thermolib import load

COUNTS = np.random.default_rng(0).integers(3000, 4000, (12, 16, 20)).astype(np.uint16)
RGB = np.repeat(COUNTS[..., None], 3, axis=-1)


def save_lzw(path):
    first, *others = map(Image.fromarray, COUNTS)
    first.save(path, save_all=True, append_images=others, compression="tiff_lzw")


def save_imagej(path, counts, lines, **options):
    description = f"ImageJ=1.54f\nimages={len(counts)}\nframes={len(counts)}\n{lines}"
    tifffile.imwrite(path, counts, description=description.encode(), metadata=None, **options)


TIFFS = {
    "LZW": save_lzw,
    "a page at a time": lambda path: [tifffile.imwrite(path, frame, append=True) for frame in COUNTS],
    "big-endian": lambda path: tifffile.imwrite(path, COUNTS, byteorder=">"),
    "tiles": lambda path: tifffile.imwrite(path, COUNTS, tile=(16, 16), compression="zlib"),
    "grey as RGB": lambda path: tifffile.imwrite(path, RGB, photometric="rgb"),
    "grey as planes of RGB": lambda path: tifffile.imwrite(
        path, np.moveaxis(RGB, -1, 1), photometric="rgb", planarconfig="separate"
    ),
    "white is zero": lambda path: tifffile.imwrite(path, ~COUNTS, photometric="miniswhite"),
    "white is zero in 12 bits": lambda path: tifffile.imwrite(
        path, 4095 - COUNTS, photometric="miniswhite", bitspersample=12
    ),
    "ImageJ's inverted view": lambda path: save_imagej(path, COUNTS, "", photometric="miniswhite"),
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


@pytest.mark.parametrize("unit", ["\\u00B5s", "µs", "usec", "\\u00B5sec"])
def test_imagej_intervals_in_microseconds(tmp_path, unit):
    save_imagej(tmp_path / "a.tif", COUNTS, f"finterval=2500\ntunit={unit}\n")
    np.testing.assert_allclose(load(tmp_path / "a.tif").times, np.arange(12) / 400)


X = COUNTS.astype(float)


@pytest.mark.parametrize(
    ("function", "coefficients", "values"),
    [
        (0, [-273.15, 0.1], X / 10 - 273.15),
        (1, [1, 0.01, "1.0E-6"], 1 + X / 100 + (X / 1000) ** 2),
        (3, [1, 0, 0, 0, "1.0E-12"], 1 + (X / 1000) ** 4),
        (4, [2, 0.001], 2 * np.e ** (X / 1000)),
        (5, [3, 0.25], 3 * np.sqrt(np.sqrt(X))),
        (6, [5, 0.5], 5 * np.log(X / 2)),
        (7, [10, 1, 1000, 50], (10_000 + 50 * X) / (1000 + X)),
        (9, [1, 2, 100], 1 + 2 * np.log(X - 100)),
        (20, [], X),
    ],
)
def test_imagej_calibration_gives_the_values_that_it_shows(tmp_path, function, coefficients, values):
    lines = "".join(f"c{number}={value}\n" for number, value in enumerate(coefficients))
    save_imagej(tmp_path / "a.tif", COUNTS, f"cf={function}\n{lines}vunit=\\u00B0C\n")
    recording = load(tmp_path / "a.tif")
    np.testing.assert_allclose(recording.frames, values, rtol=1e-6)
    assert recording.unit == "°C"


def test_imagej_signed_counts_and_an_unknown_calibration(tmp_path, refusal):
    signed = COUNTS.astype("i2") - 3500
    save_imagej(tmp_path / "a.tif", signed, "cf=0\nc0=-32768.0\nc1=1.0\nvunit=Gray Value\n")
    np.testing.assert_array_equal(load(tmp_path / "a.tif").frames, signed)
    save_imagej(tmp_path / "a.tif", COUNTS, "cf=15\nc0=1\nc1=2\n")
    assert "32-bit" in refusal(tmp_path / "a.tif")


@pytest.mark.parametrize("suffix", ["tif", "png"])
@pytest.mark.parametrize("orientation", range(1, 9))
def test_pictures_are_turned_as_pillow_turns_them(tmp_path, orientation, suffix):
    pictures = [Image.fromarray(frame) for frame in COUNTS[:3]]
    for n, picture in enumerate(pictures):
        picture.getexif()[274] = orientation
        picture.save(tmp_path / f"{n}.{suffix}", exif=picture.getexif())
    np.testing.assert_array_equal(load(tmp_path).frames, [ImageOps.exif_transpose(picture) for picture in pictures])


@pytest.mark.parametrize("suffix", ["png", "pgm"])
def test_pictures_keep_all_their_bits(tmp_path, suffix):
    for n, frame in enumerate(COUNTS):
        twelve_bits = b"P5 20 16 4095\n" + frame.astype(">u2").tobytes()
        (tmp_path / f"{n}.{suffix}").write_bytes(imagecodecs.png_encode(RGB[n]) if suffix == "png" else twelve_bits)
    np.testing.assert_array_equal(load(tmp_path).frames, COUNTS)


def save_video(path, frames, codec, stored, given, milliseconds=None, turn=None):
    with av.open(path, "w") as container:
        stream = container.add_stream(codec, rate=30, width=20, height=16, pix_fmt=stored)
        if turn:
            stream.set_display_rotation(*turn)
        if milliseconds is not None:
            stream.codec_context.time_base = Fraction(1, 1000)
        for n, frame in enumerate(frames):
            picture = av.VideoFrame.from_ndarray(frame, given)
            if milliseconds is not None:
                picture.time_base, picture.pts = Fraction(1, 1000), round(milliseconds[n])
            container.mux(stream.encode(picture))
        container.mux(stream.encode())


@pytest.mark.parametrize("name", ["a.mp4", "a.mkv"])
@pytest.mark.parametrize("mirrored", [False, True])
@pytest.mark.parametrize("quarters", range(4))
def test_video_is_turned_and_flipped_as_a_player_shows_it(tmp_path, quarters, mirrored, name):
    save_video(tmp_path / name, COUNTS, "ffv1", "gray16le", "gray16le", turn=(90 * quarters, mirrored))
    shown = np.rot90(COUNTS, quarters, axes=(1, 2))
    np.testing.assert_array_equal(load(tmp_path / name).frames, shown[..., ::-1] if mirrored else shown)


@pytest.mark.parametrize("later_rate", [12, 22, 28, 40])
def test_video_keeps_its_stamps_when_its_rate_changes(tmp_path, later_rate):
    times = np.r_[0, np.cumsum([1 / 30] * 20 + [1 / later_rate] * 39)]
    save_video(tmp_path / "a.mkv", np.tile(COUNTS, (5, 1, 1)), "ffv1", "gray16le", "gray16le", 1000 * times)
    np.testing.assert_allclose(load(tmp_path / "a.mkv").times, times, atol=1e-3)
    np.testing.assert_allclose(load(tmp_path / "a.mkv", fps=30).times, times, atol=1e-3)


def test_a_slow_motion_video_takes_the_rate_at_which_it_was_filmed(tmp_path):
    save_video(tmp_path / "a.mkv", COUNTS, "ffv1", "gray16le", "gray16le")
    np.testing.assert_allclose(load(tmp_path / "a.mkv", fps=120).times, np.arange(12) / 120)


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
