import itertools

import h5py
import numpy as np
import pytest
import tifffile

from thermolib import InputError, load
from thermolib.recording.stack import Stack
from thermolib.recording.time_axis import infer_time_axis

CURVES = {
    "flash": lambda t: np.r_[np.zeros(3), 8 / np.sqrt(np.arange(1, len(t) - 2))],
    "lamp": lambda t: 12 * (np.sqrt((t - 0.05).clip(0)) - np.sqrt((t - 0.3).clip(0))),
    "slow cooling": lambda t: 10 * np.exp(-t / 2),
    "lock-in": lambda t: 5 + 1.5 * np.sin(25 * t),
    "warming": lambda t: 5 * np.sqrt(t),
}
LAMPS = {
    "even": lambda y, x: 1 + 0 * x * y,
    "left": lambda y, x: 1 / (1 + x) ** 2 + 0 * y,
    "bottom": lambda y, x: 1 / (2 - y) ** 2 + 0 * x,
    "holder": lambda y, x: (x > 0.12) / (1 + x) ** 2 + 0 * y,
    "corner": lambda y, x: np.exp(-6 * ((x - 1) ** 2 + (y - 1) ** 2)),
}


@pytest.mark.parametrize("curve", CURVES)
def test_the_axis_is_right_or_asked_for_and_a_flash_or_lamp_is_recognised(curve):
    rng = np.random.default_rng(0)
    for lamp, shape in itertools.product(LAMPS.values(), [(120, 24, 32), (40, 40, 40), (30, 30, 100)]):
        t, y, x = (np.linspace(0, 1, size) for size in shape)
        frames = 22 + CURVES[curve](t)[:, None, None] * lamp(y[:, None], x) + rng.normal(0, 0.02, shape)
        for axis in range(3):
            try:
                assert infer_time_axis(Stack.of_array("a", np.moveaxis(frames, 0, axis)))[0] == axis
            except InputError:
                assert axis == 1 or curve not in ("flash", "lamp")


def test_the_middle_axis_can_be_named_by_the_user_or_the_file(tmp_path, refusal, flash):
    stored = np.moveaxis(flash, 0, 1)
    np.save(tmp_path / "a.npy", stored)
    assert "`time_axis` first, middle or last" in refusal(tmp_path / "a.npy")
    np.testing.assert_array_equal(load(tmp_path / "a.npy", time_axis="middle", crop="2:,:9").frames, flash[:, 2:, :9])
    np.savez(tmp_path / "a.npz", frames=stored, t=np.arange(40) / 5)
    tifffile.imwrite(tmp_path / "a.tif", stored, metadata={"axes": "YTX"})
    with h5py.File(tmp_path / "a.h5", "w") as file:
        file["frames"] = stored
        file["frames"].dims[1].label = "time"
    for name in ("a.npz", "a.tif", "a.h5"):
        np.testing.assert_array_equal(load(tmp_path / name).frames, flash)


def test_an_array_with_time_last_is_recognised_in_a_tiff(tmp_path, flash):
    tifffile.imwrite(tmp_path / "a.tif", np.moveaxis(flash, 0, -1))
    np.testing.assert_array_equal(load(tmp_path / "a.tif").frames, flash)


def test_a_buried_source_under_a_cameras_fixed_pattern_is_recognised(buried):
    assert infer_time_axis(Stack.of_array("a", np.moveaxis(buried.frames, 0, -1)))[0] == 2
    assert infer_time_axis(Stack.of_array("a", buried.frames))[0] == 0
