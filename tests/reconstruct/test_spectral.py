from unittest.mock import patch

import numpy as np
import pytest
import torch
from hypothesis import given, strategies

from thermolib import metrics, reconstruct_sections, reconstruct_volume, slab
from thermolib.heat.heat_operator import HeatOperator, Measurement, has_fixed_pattern
from thermolib.nn.training import count_weights
from thermolib.reconstruct.prior import Prior
from thermolib.reconstruct.spectral import trust
from thermolib.simulation.sections import add_noise

SETTINGS = [
    (0.45, 60, (12, 10), 0, False),
    (0.1, 200, (10, 5, 4), 15, False),
    (0.3, 80, (12, 10), 4, True),
    (0.1, 100, (8, 5, 4), 6, True, 4),
]


def normal(*shape, seed=0):
    return torch.randn(shape, generator=torch.Generator().manual_seed(seed))


def square(row, depth=64, width=64):
    mask = torch.zeros(1, depth, width)
    mask[0, row - 3 : row + 4, width // 2 - 3 : width // 2 + 4] = 1
    return mask


def dense_matrix(fourier, frames, shape, pulse, pixel_offsets, sideways=1):
    """A column for each voxel, from the simulator."""
    voxels = torch.eye(np.prod(shape)).view(-1, *shape)
    records = slab.surface_temperature(voxels, fourier, frames, pulse, sideways).double()
    return (records - pixel_offsets * records.mean(dim=1, keepdim=True)).flatten(1).T


@pytest.mark.parametrize("settings", SETTINGS)
def test_the_data_step_equals_a_dense_regularised_solve(settings):
    matrix, shape = dense_matrix(*settings), settings[2]
    guess, record = normal(1, *shape), (matrix @ normal(matrix.shape[1], seed=1).double()).float()
    record += 0.01 * normal(len(record), seed=2)
    measurement = HeatOperator(*settings).measure(record.view(1, settings[1], *shape[1:]))
    noise = measurement.noise
    assert noise.item() == pytest.approx(0.01, rel=0.2)

    measurement = measurement.scaled(1 / noise)
    ours = guess + measurement.correction(measurement.operator.analyse(guess), torch.tensor([0.5]))
    damping = (noise.item() / 0.5) ** 2
    left = matrix.T @ matrix + damping * torch.eye(matrix.shape[1])
    expected = torch.linalg.solve(left, matrix.T @ record.double() + damping * guess.flatten())
    torch.testing.assert_close(ours.flatten().double(), expected, atol=2e-3, rtol=0)


@given(strategies.integers(0, 10_000))
def test_modes_whose_factors_are_interpolated_predict_the_simulator_as_well_as_exact_ones(seed):
    rng = np.random.default_rng(seed)
    depth, frames, pulse = rng.integers(4, 40), rng.integers(16, 300), rng.choice([0, 1, 9])
    fourier, sideways, shape = 10 ** rng.uniform(-1.5, 0.5), rng.uniform(1, 6), (depth, 70, 93)
    sources = normal(1, *shape, seed=seed)
    record = slab.surface_temperature(sources, fourier, frames, pulse, sideways)

    def error():
        operator = HeatOperator(fourier, frames, shape, pulse, False, sideways)
        measurement = operator.measure(record)
        measured = measurement.data * measurement.noise
        return (measured - measurement.values * operator.analyse(sources)).norm() / measured.norm()

    with patch("thermolib.heat.factors.CLOSEST", 1e-12):
        exact = error()
    assert abs(error() - exact) < 3e-6


@pytest.mark.parametrize("settings", SETTINGS)
def test_the_resolution_is_the_diagonal_of_the_dense_resolution_matrix(settings):
    matrix, shape = dense_matrix(*settings), settings[2]
    operator, gram = HeatOperator(*settings), 30**2 * matrix.T @ matrix
    expected = torch.linalg.solve(gram + torch.eye(len(gram)), gram).diag().view(shape[0], -1).mean(dim=1)
    measurement = Measurement(operator, None, operator.values[None], torch.ones(1))
    torch.testing.assert_close(measurement.resolution(torch.tensor([30.0]))[0].double(), expected, atol=1e-4, rtol=0)


@pytest.mark.parametrize("shape", [(2, 3, 17), (2, 3, 12, 7)])
@pytest.mark.parametrize("inverse", [False, True])
def test_the_cosine_transform_is_the_same_with_gradients_as_without(shape, inverse):
    field = normal(*shape)
    torch.testing.assert_close(slab.lateral_dct(field, inverse), slab.lateral_dct(field.requires_grad_(), inverse))


@pytest.mark.parametrize("settings", SETTINGS)
def test_synthesis_is_the_adjoint_of_analysis(settings):
    operator = HeatOperator(*settings)
    x, c = normal(2, *settings[2]), normal(2, *operator.values.shape, seed=1)
    torch.testing.assert_close((operator.analyse(x) * c).sum(), (x * operator.synthesise(c)).sum(), atol=1e-3, rtol=0)


@given(strategies.integers(0, 60), strategies.floats(-3, 3), strategies.integers(0, 99))
def test_noise_and_strength_are_read_from_the_data_in_any_unit(snr_db, log_unit, seed):
    clean = 10**log_unit * slab.surface_temperature(square(16), 0.45, 256)
    record = add_noise(clean, snr_db, seed)
    found = trust(record, 0.45, 64, 0)
    assert found.noise.item() == pytest.approx((record - clean).std().item(), rel=0.1)
    assert 0.4 < found.strength.item() / 10**log_unit < 2.5


def test_a_source_below_the_reach_is_lost_in_the_noise_and_one_above_is_not():
    clean = slab.surface_temperature(square(12), 0.45, 100)
    noise, strength, reach = (value.item() for value in trust(add_noise(clean, 20, 0), 0.45, 64, 0))
    above, below = (slab.surface_temperature(square(int(row)), 0.45, 100).norm() for row in (reach - 1, reach))
    assert strength * below / noise < 3 <= strength * above / noise


@pytest.mark.parametrize("method", ["spectral", "spectral_untrained"])
def test_pure_noise_gives_an_empty_picture(method):
    assert not reconstruct_sections(normal(8, 256, 40), method=method).any()
    assert not reconstruct_volume(normal(100, 12, 16) + 5 * normal(12, 16, seed=1), 0.3, 20, 10, method).any()


@pytest.mark.parametrize("method", ["spectral", "spectral_untrained"])
def test_a_fixed_pattern_is_noticed_and_does_no_harm(method):
    clean = slab.surface_temperature(square(16), 0.45, 256)
    record = add_noise(clean, 40, seed=0)
    patterned = record + 0.05 * normal(64)
    assert has_fixed_pattern(torch.cat([clean, record, patterned])).tolist() == [False, False, True]
    error = (reconstruct_sections(patterned, method=method) - square(16).numpy()) ** 2
    assert error.sum() < 0.3 * square(16).sum()


def test_a_volume_is_solved_in_three_dimensions_whichever_way_it_is_turned(buried):
    record = add_noise(torch.from_numpy(buried.rise[6:])[None], 25, seed=0)[0].numpy()
    volume = reconstruct_volume(record, 0.24, 24, 20)
    assert metrics.iou(volume > 0.5, buried.truth) > 0.7
    np.testing.assert_allclose(
        reconstruct_volume(record.swapaxes(1, 2), 0.24, 24, 20).swapaxes(1, 2), volume, atol=0.02
    )


@pytest.mark.parametrize("flaw", ["finer grid", "surface losses"])
def test_the_other_simulators_film_nearly_the_same_record(flaw, defined_in):
    flawed_records = defined_in("13").flawed_records
    exact = flawed_records("none", square(20))
    assert 1e-4 < (flawed_records(flaw, square(20)) - exact).norm() / exact.norm() < 0.15


def test_the_prior_is_small():
    assert count_weights(Prior()) <= 300_000
