import joblib
import numpy as np
import pytest
import torch

from thermolib import prepare
from thermolib.companion import aside
from thermolib.enhance import MaskedCAAE
from thermolib.errors import InputError


@pytest.mark.parametrize("cores", [1, 2])
def test_a_training_aside_gives_the_same_images_and_returns_the_threads(flash, monkeypatch, cores):
    monkeypatch.setattr(joblib, "cpu_count", lambda: cores)
    cooling, threads = prepare(flash), torch.get_num_threads()
    method = MaskedCAAE(seed=3, steps=3, latent=5)
    images = aside.fit_transform(method, cooling)()
    assert hasattr(method, "network") == (cores == 1)  # with two, this process trained nothing
    assert torch.get_num_threads() == threads
    np.testing.assert_allclose(images, method.fit_transform(cooling), atol=0.02 * np.abs(images).max())


def test_an_error_in_the_other_process_shows_in_this_one(flash, monkeypatch):
    monkeypatch.setattr(joblib, "cpu_count", lambda: 2)
    with pytest.raises(InputError, match="scaling"):
        aside.fit_transform(MaskedCAAE(scaling="sideways"), prepare(flash))()
