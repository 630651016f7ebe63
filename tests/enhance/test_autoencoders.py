from dataclasses import replace

import numpy as np
import pytest
import torch

from thermolib import prepare
from thermolib.enhance.autoencoders import CAET, DAT, DCAE, MaskedCAAE, corrupt, distillation_loss
from thermolib.recording import Recording


def test_corruption_hides_whole_patches_and_adds_the_noise():
    torch.manual_seed(0)
    hidden = (corrupt(torch.ones(50, 64), 0.25, 8, 0.0) == 0).view(50, 8, 8)
    assert (hidden.all(dim=2) == hidden.any(dim=2)).all()
    assert (hidden.sum(dim=(1, 2)) == 16).all()
    assert len(hidden.unique(dim=0)) > 10
    assert corrupt(torch.zeros(200, 61), 0.5, 8, 0.3).std() == pytest.approx(0.3, rel=0.03)


def test_distillation_loss_is_one_minus_the_cosine():
    z = torch.tensor([[3.0, 4.0, 0.0]])
    losses = [distillation_loss(z, torch.tensor([other])).item() for other in ([6.0, 8], [-4.0, 3], [-3.0, -4])]
    np.testing.assert_allclose(losses, [0, 1, 2], atol=1e-6)


@pytest.mark.parametrize("kind", [MaskedCAAE, DAT, DCAE, CAET])
def test_training_learns_to_rebuild_the_curves(kind, cooling):
    method = kind(steps=80, learning_rate=4e-3, batch=48).fit(cooling)
    scale = method.pca.scaler.apply
    error = scale(method.denoise(cooling).reshape(64, -1).T) - scale(cooling.curves)
    assert np.mean(error**2) < 0.35  # answering the mean curve scores 1
    assert method.transform(cooling).shape == (8 if kind is DCAE else 32, 48, 48)


def test_the_result_depends_on_the_seed_and_not_on_the_unit(cooling):
    method = MaskedCAAE(steps=10, batch=32)
    kelvin = replace(method).fit_transform(cooling)
    counts = replace(method).fit_transform(replace(cooling, rise=cooling.rise * 137 + 500))
    np.testing.assert_allclose(counts, kelvin, atol=0.02 * kelvin.std())
    assert np.abs(replace(method, seed=1).fit_transform(cooling) - kelvin).max() > kelvin.std()


def test_distillation_turns_the_latents_towards_pca(cooling):
    method = MaskedCAAE(steps=80, batch=48, distillation=10).fit(cooling)
    latent, scores = (torch.tensor(m.transform(cooling)).flatten(1).T for m in (method, method.pca))
    assert distillation_loss(latent, scores) < 0.4


@pytest.mark.parametrize("frames", [11, 40])
def test_any_record_length_gives_32_latents(flash, frames):
    assert MaskedCAAE(steps=2).fit_transform(prepare(Recording(flash[:frames]))).shape == (32, 12, 16)
