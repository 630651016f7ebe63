import numpy as np
import pytest
import torch

from thermolib.benchmark import Recipe, fit, prepared
from thermolib.enhance import CAET, DAT, DCAE, MaskedCAAE
from thermolib.nn import training
from thermolib.simulation import Panel

pytestmark = pytest.mark.skipif(not torch.cuda.is_available(), reason="CUDA graphs need a GPU")


def replayed_and_plain(train, monkeypatch):
    replayed = train()
    monkeypatch.setattr(training, "Replayed", lambda take_step, optimisers: take_step)
    return replayed, train()


@pytest.mark.parametrize("kind", [MaskedCAAE, DAT, DCAE, CAET])
def test_a_replayed_autoencoder_has_the_losses_of_a_plain_one(kind, monkeypatch):
    cooling = prepared(Panel("CFRP", pixels=40))[0]
    np.testing.assert_allclose(*replayed_and_plain(lambda: kind(steps=30).fit(cooling).losses, monkeypatch), rtol=1e-4)


def test_a_replayed_unet_has_the_losses_of_a_plain_one(monkeypatch):
    recipe = Recipe(specimens=10, epochs=3, shrink=4, validation=2)
    np.testing.assert_allclose(*replayed_and_plain(lambda: fit("hybrid_cmp", recipe, 0)[1], monkeypatch), rtol=0.01)
