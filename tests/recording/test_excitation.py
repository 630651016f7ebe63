import numpy as np
import pytest
from hypothesis import given, strategies

from thermolib.recording.excitation import find_excitation

T = np.arange(-20, 400.0)
AFTER, N = T.clip(min=1e-3), np.arange(1, 200)[:, None]
CURVES = {
    "flash": 10 / np.sqrt(AFTER) * (T > 0),
    "pulse": np.sqrt(AFTER) - np.sqrt((T - 60).clip(min=0)),
    "step": np.sqrt(AFTER) / 4,
    "lock-in": np.sqrt(AFTER) / 4 + 1 - np.cos(AFTER / 8),
    "transmission": (T > 2) * 3 * (1 + 2 * ((-1.0) ** N * np.exp(-((N * np.pi) ** 2) * AFTER / 400)).sum(axis=0)),
    "missed": 10 / np.sqrt(T + 25),
    "none": 0 * T,
}


@pytest.mark.parametrize("kind", CURVES)
@given(strategies.integers(0, 1000), strategies.floats(0.1, 1000))
def test_each_kind_of_test_is_named_in_any_unit(kind, seed, unit):
    curve = unit * (295 + CURVES[kind] + np.random.default_rng(seed).normal(0, 0.001, len(T)))
    assert find_excitation(T, curve).kind == kind


def test_a_cold_pulse_is_a_pulse_upside_down_and_bad_frames_are_skipped():
    curve, skip = 295 - CURVES["pulse"], np.isin(np.arange(len(T)), [0, 50])
    curve[skip] = 0
    assert find_excitation(T, curve, skip=skip)[:4] == ("pulse", 21, 80, -1)
