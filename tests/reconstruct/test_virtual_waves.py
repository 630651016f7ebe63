import numpy as np
import pytest
import torch
from threadpoolctl import threadpool_limits

from thermolib.heat import slab
from thermolib.reconstruct import waves as stage_one
from thermolib.reconstruct.crosstalk import remove_crosstalk
from thermolib.simulation.sections import Sections, add_noise

MASKS = Sections().masks("validation", 2)
RECORDS = add_noise(Sections().film(MASKS), 30, seed=0)
DENSE = stage_one.kernel(256, 256, 0.45) @ np.linalg.inv(stage_one.abel_matrix(256))


@pytest.mark.parametrize(("snr_db", "weight"), [(-20, 1.0), (0, 1e-1), (30, 1e-1), (30, 1e-3), (70, 1e-3)])
def test_low_rank_admm_equals_the_dense_one(snr_db, weight):
    records = add_noise(Sections().film(MASKS[:1]), snr_db, seed=0)
    record = records[0].double().numpy()
    threshold = stage_one.THRESHOLDS["abel"] * np.sqrt(np.mean(record**2))
    z = u = np.zeros((256, 256))
    for _ in range(20):
        x = np.linalg.solve(DENSE.T @ DENSE + weight**2 * np.eye(256), DENSE.T @ record + weight**2 * (z - u))
        z = np.maximum(x + u - threshold, 0)
        u = u + x - z
    expected = np.linalg.solve(stage_one.abel_matrix(256), x)[:64]
    ours = stage_one.virtual_waves(records, 0.45, 64, weight=weight)[0].numpy()
    assert np.linalg.norm(ours - expected) < 1e-3 * np.linalg.norm(expected)


def test_the_l_curve_matches_dense_tikhonov_and_its_numerical_curvature():
    factors = stage_one.factorise(256, 64, 0.45, 0, "abel")
    data, outside = stage_one.project(RECORDS[:1].numpy(), factors.left)
    weights, residual, solution, curvature = stage_one.l_curve(factors.values, np.square(data).sum(axis=2), outside)
    corner, record = int(curvature.argmax()), RECORDS[0].double().numpy()
    x = np.linalg.solve(DENSE.T @ DENSE + weights[corner].item() ** 2 * np.eye(256), DENSE.T @ record)
    norms = [np.linalg.norm(DENSE @ x - record), np.linalg.norm(x)]
    np.testing.assert_allclose([residual[0, corner], solution[0, corner]], norms, rtol=1e-4)
    a, b = np.gradient(np.log(residual[0])), np.gradient(np.log(solution[0]))
    assert abs(np.argmax((a * np.gradient(b) - b * np.gradient(a)) / (a**2 + b**2) ** 1.5) - corner) <= 1


@pytest.mark.parametrize("constraint", ["abel", "curvelet"])
def test_both_constraints_approach_the_exact_wave_at_any_width_and_unit(constraint):
    masks = MASKS[:1, :, :238]
    record, exact = add_noise(slab.surface_temperature(masks, 0.45, 256), 50, seed=0), slab.virtual_wave(masks, 64)
    wave = stage_one.virtual_waves(record, 0.45, 64, constraint=constraint)
    assert (wave - exact).square().mean() < 0.75 * exact.square().mean()
    in_counts = stage_one.virtual_waves(1000 * record, 0.45, 64, constraint=constraint)
    torch.testing.assert_close(in_counts / 1000, wave, atol=2e-3, rtol=0)


def test_sections_in_a_strided_volume_and_on_many_threads_give_their_own_waves():
    records = add_noise(Sections().film(Sections().masks("validation", 25)), 30, seed=0)
    records[3] = 0
    with threadpool_limits(3):
        together = stage_one.virtual_waves(records.transpose(0, 1).contiguous().transpose(0, 1), 0.45, 64)
    alone = torch.cat([stage_one.virtual_waves(record[None], 0.45, 64) for record in records])
    torch.testing.assert_close(together, alone, atol=1e-4 * float(alone.max()), rtol=0)
    assert not together[3].any()


def test_the_crosstalk_filter_removes_stripes_and_keeps_the_signal():
    clean, rng = Sections().film(MASKS), np.random.default_rng(0)
    stripes = torch.tensor(rng.normal(size=(2, 256, 1)) + rng.normal(size=(2, 1, 256))).float() * clean.std()
    assert (remove_crosstalk(clean) - clean).std() < 0.01 * clean.std()
    assert (remove_crosstalk(clean + stripes) - clean).std() < 0.45 * stripes.std()
