import numpy as np
from hypothesis import given, strategies
from scipy.spatial import distance

from thermolib.inspection.features import FEATURES, contrast, features, whitened
from thermolib.recording.bands import BANDS, Bands, band_groups
from thermolib.recording.excitation import Excitation

SOUND = np.ones((30, 40), bool)


@given(strategies.integers(0, 1000), strategies.floats(1e-3, 1e4), strategies.booleans())
def test_the_features_do_not_depend_on_the_unit(seed, unit, has_zero):
    rng = np.random.default_rng(seed)
    rise = np.geomspace(9, 1, BANDS)[:, None, None] * np.linspace(0.7, 1.2, 40) + rng.normal(0, 0.02, (BANDS, 30, 40))
    plain, scaled = (features(Bands((k * rise).astype(np.float32), has_zero, "flash"), SOUND) for k in (1, unit))
    assert plain.shape == (FEATURES, 30, 40) and np.abs(plain - scaled).mean() < 0.02


def test_a_lamp_goes_into_the_gain_alone():
    lamp = np.random.default_rng(0).uniform(0.5, 1.5, SOUND.shape)
    gain, relative = contrast(np.geomspace(9, 1, BANDS)[:, None, None] * lamp, SOUND)
    np.testing.assert_allclose(gain, lamp / np.median(lamp), rtol=0.01)
    np.testing.assert_allclose(relative, 0, atol=1e-6)


def test_the_whitened_length_is_the_mahalanobis_distance_up_to_a_factor():
    rng = np.random.default_rng(0)
    mixing = rng.normal(size=(4, 4))
    values = mixing @ rng.normal(size=(4, SOUND.size))
    exact = distance.cdist(values.T, np.zeros((1, 4)), "mahalanobis", VI=np.linalg.inv(mixing @ mixing.T))[:, 0]
    ratio = np.linalg.norm(whitened(values.reshape(4, *SOUND.shape), SOUND), axis=0).ravel() / exact
    assert ratio.std() < 0.05 * ratio.mean()


@given(strategies.integers(8, 3000), strategies.sampled_from(["flash", "pulse", "step", "lock-in"]))
def test_any_test_gives_twelve_bands_that_use_every_frame(count, kind):
    end = {"flash": 0, "pulse": count // 3}.get(kind, count)
    test = Excitation(kind, 0, end, period=count / 3.3 if kind == "lock-in" else None)
    groups = band_groups(np.arange(count), np.arange(count), test)
    assert len(groups) == BANDS and all(map(len, groups)) and len(set(np.concatenate(groups))) == count
