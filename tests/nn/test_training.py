from functools import partial

import numpy as np
import pytest
import torch
from torch import nn

from thermolib.nn import training
from thermolib.nn.optimiser import orthogonalise
from thermolib.nn.training import count_weights, optimise, seeded
from thermolib.nn.unet import UNet


def problem(stop_at=None):
    with seeded(0):
        network = nn.Conv2d(8, 8, 3).to(memory_format=torch.channels_last)
        inputs = torch.randn(16, 8, 6, 6)
        targets = nn.Conv2d(8, 8, 3)(inputs).detach()

    def batch_loss(step):
        if step == stop_at:
            raise KeyboardInterrupt
        return (network(inputs) - targets).square().mean()

    return network, batch_loss


@pytest.mark.parametrize("name", ["adam", "amsgrad", "muon"])
def test_training_converges_and_resumes_exactly_after_a_kill(tmp_path, monkeypatch, name):
    whole = optimise(*problem(), 100, 0.02, optimiser=name)
    assert whole[-1] < 0.02 * whole[0]
    monkeypatch.setattr(training, "CHECKPOINT_SECONDS", 0)
    with pytest.raises(KeyboardInterrupt):
        optimise(*problem(stop_at=20), 100, 0.02, optimiser=name, checkpoint=tmp_path / "saved")
    resumed = optimise(*problem(stop_at=5), 100, 0.02, optimiser=name, checkpoint=tmp_path / "saved")
    np.testing.assert_allclose(resumed, whole, rtol=1e-4)
    assert not (tmp_path / "saved").exists()


def test_weight_decay_shrinks_a_kernel_that_has_no_gradient():
    network, _ = problem()
    before = network.weight.detach().clone()
    optimise(network, lambda step: 0 * network.weight.sum(), 10, 0.1, False, "muon", weight_decay=0.5)
    torch.testing.assert_close(network.weight.detach(), before * 0.95**10)


def test_training_in_bfloat16_converges_and_keeps_float32_weights():
    network, batch_loss = problem()
    losses = optimise(network, batch_loss, 100, 0.02, optimiser="muon", bfloat16=True)
    assert losses[-1] < 0.02 * losses[0] and network.weight.dtype == torch.float32


@pytest.mark.parametrize("preferred", ["tf32", "ieee", "none"])
def test_every_training_step_runs_with_exact_and_repeatable_convolutions(request, preferred):
    cudnn, (network, batch_loss), seen = torch.backends.cudnn, problem(), []
    request.addfinalizer(partial(setattr, cudnn.conv, "fp32_precision", cudnn.conv.fp32_precision))
    cudnn.conv.fp32_precision = preferred  # as a user may have set it

    def note(*_):
        seen.append((cudnn.conv.fp32_precision, cudnn.benchmark, cudnn.deterministic))

    network.register_forward_hook(note)
    network.weight.register_hook(note)
    optimise(network, batch_loss, 1, 0.02)
    assert seen == 2 * [("ieee", False, True)] and cudnn.conv.fp32_precision == preferred


def test_the_weights_with_the_lowest_validation_loss_are_kept_even_across_a_kill(tmp_path, monkeypatch):
    monkeypatch.setattr(training, "CHECKPOINT_SECONDS", 0)
    held_out, seen = iter([5.0, 3, 1, 2, 4, 6, 7, 8]), []

    def validation_loss():
        seen.append(network.weight.detach().clone())
        return next(held_out)

    options = {"checkpoint": tmp_path / "saved", "validation_loss": validation_loss}
    network, batch_loss = problem(stop_at=5)
    with pytest.raises(KeyboardInterrupt):
        optimise(network, batch_loss, 8, 0.02, **options)
    network, batch_loss = problem()
    optimise(network, batch_loss, 8, 0.02, **options)
    assert [torch.equal(network.weight, weight) for weight in seen] == [step == 2 for step in range(8)]


@pytest.mark.parametrize("shape", [(8, 30), (30, 8)])
def test_orthogonalising_keeps_the_singular_vectors_and_levels_the_values(shape):
    matrix = torch.tensor(np.random.default_rng(0).normal(size=shape))
    left, _, right = torch.linalg.svd(matrix, full_matrices=False)
    assert torch.linalg.matrix_norm(orthogonalise(matrix) - left @ right, 2) < 0.35


def test_the_unets_have_the_published_sizes_and_take_any_shape():
    assert [count_weights(UNet(levels=levels)) for levels in (3, 5)] == [109_073, 1_810_257]
    assert UNet(2, 6, levels=5)(torch.zeros(1, 2, 19, 37)).shape == (1, 6, 19, 37)
