"""The answer must not depend on how the camera was held, or on how the recording was cut."""

import av
import numpy as np
import pytest
import torch
from hypothesis import given, settings, strategies
from PIL import Image, ImageDraw

from thermolib import inspect
from thermolib.benchmark.detection import match
from thermolib.inspection.features import FEATURES
from thermolib.inspection.network import REACH, Network
from thermolib.nn.training import seeded
from thermolib.simulation.scenes import random_scene

Y, X = np.indices((64, 80))
LABELS = 1 * (np.hypot(Y - 24, X - 24) <= 7) + 2 * (np.hypot(Y - 44, X - 55) <= 3)


def held(array, turns, mirrored):
    return np.rot90(array[..., ::-1] if mirrored else array, turns, axes=(-2, -1))


def tally(result, labels):
    found, false = match(result.regions, labels)
    return len(found), len(false)


@pytest.fixture(scope="module")
def frames(film):
    return film(LABELS > 0, frames=600).frames


@settings(max_examples=8)
@given(strategies.integers(0, 10_000), strategies.integers(0, 3), strategies.booleans(), strategies.integers(24, 75))
def test_turns_and_mirror_images_give_the_same_list(seed, turns, mirrored, height):
    film = random_scene(seed, (height, 67)).film()[:300]
    film[:, 7, 9] = np.nan
    plain, other = (inspect(one, time_axis="first") for one in (film, held(film, turns, mirrored)))
    np.testing.assert_array_equal(held(plain.labels, turns, mirrored), other.labels)
    np.testing.assert_array_equal(held(plain.review_labels, turns, mirrored), other.review_labels)
    assert plain.findings.drop(columns=["y_px", "x_px"]).equals(other.findings.drop(columns=["y_px", "x_px"]))
    places = held(np.indices(plain.labels.shape), turns, mirrored)[:, other.findings.y_px, other.findings.x_px]
    np.testing.assert_array_equal(places.T, plain.findings[["y_px", "x_px"]])


def test_the_network_sees_only_a_short_way():
    with seeded(0):
        inputs = torch.randn(1, FEATURES, 12, 120, requires_grad=True)
        Network()(inputs)[..., 58:62].sum().backward()
    (seen,) = np.nonzero(inputs.grad.abs().sum(dim=(0, 1, 2)).numpy())
    assert 58 - REACH <= seen.min() < 58 - REACH / 2 and 61 + REACH / 2 < seen.max() <= 61 + REACH


@settings(max_examples=8)
@given(
    strategies.tuples(*[strategies.integers(0, 9)] * 4),
    strategies.integers(1, 2),
    strategies.integers(1, 3),
    strategies.integers(100, 608),
)
def test_shifts_crops_binning_thinning_and_length_change_little(frames, margins, binning, step, length):
    top, bottom, left, right = margins
    reading = {"crop": f"{top}:{64 - bottom},{left}:{80 - right}", "binning": binning, "frames": f":{length}:{step}"}
    findings = inspect(frames, time_axis="first", **reading).findings.sort_values("y_px")
    np.testing.assert_allclose(findings[["y_px", "x_px"]], [[24, 24], [44, 55]], atol=2)
    assert findings.area_px.iloc[0] == pytest.approx(np.sum(LABELS == 1), rel=0.3)


@pytest.mark.parametrize("kind", ["compressed", "with a readout"])
def test_an_8_bit_video_gives_the_same_findings(frames, tmp_path, kind):
    codec, pixels = ("libx264", "yuv420p") if kind == "compressed" else ("ffv1", "gray")
    greys = np.rint((frames[:160] - 294) / (frames.max() - 294) * 255).astype(np.uint8)
    with av.open(str(tmp_path / "a.mkv"), "w") as file:
        stream = file.add_stream(codec, rate=4, width=80, height=64, pix_fmt=pixels, options={"threads": "1"})
        for picture, frame in zip(map(Image.fromarray, greys), frames, strict=False):
            if kind == "with a readout":
                ImageDraw.Draw(picture).text((44, 4), f"{frame.max():.1f}", fill=255)
            file.mux(stream.encode(av.VideoFrame.from_ndarray(np.asarray(picture), "gray")))
        file.mux(stream.encode())
    assert tally(inspect(tmp_path / "a.mkv"), LABELS) == (2, 0)
