import numpy as np
import pytest

from thermolib import InputError, Recording, prepare


def test_a_bare_array_is_prepared_like_a_recording(flash):
    counts = (100 * flash).astype(np.uint16)
    np.testing.assert_array_equal(prepare(counts).rise, prepare(Recording(counts.astype(np.float32))).rise)
    np.testing.assert_allclose(prepare(Recording(flash, [n / 4 for n in range(40)])).times, prepare(flash).times / 4)


@pytest.mark.parametrize(
    ("frames", "times", "words"),
    [
        (np.ones((40, 12)), None, r"\(time, y, x\)"),
        ("plate.mat", None, "thermolib.load"),
        (np.ones((4, 3, 3)), [0, 1, 2], "4 rising numbers"),
        (np.ones((4, 3, 3)), [0, 1, 1, 2], "4 rising numbers"),
    ],
)
def test_a_recording_says_what_it_needs(frames, times, words):
    with pytest.raises(InputError, match=words):
        Recording(frames, times)
