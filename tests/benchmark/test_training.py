import numpy as np
import pytest
import torch

from thermolib.benchmark import Recipe, evaluate, examples, fit, protocol
from thermolib.benchmark.workspace import Workspace
from thermolib.reconstruct import abel_matrix, kernel, network_input, virtual_waves
from thermolib.simulation import SNRS_DB, Sections, add_noise
from thermolib.store import Store


def test_a_sample_belongs_to_its_specimen_and_its_noise_level():
    pictures, truths = examples("e2e", "training", 12, shrink=4)
    simulator = Sections(4)
    clean = network_input("e2e", simulator.film(truths[:, 0].float()), simulator.fourier, simulator.depth)
    errors = (pictures.unflatten(0, (12, len(SNRS_DB))) - clean[:, None]).abs().mean(dim=(2, 3, 4))
    assert (errors[:, -1] < 0.2).all() and (errors[:, 2:7].diff() < 0).all()  # below 0 dB all is noise


def test_seeds_and_splits_share_no_specimen():
    sets = [examples("e2e", split, 10, 1, seed)[1] for split in ("training", "validation", "test") for seed in (11, 12)]
    assert len(torch.cat(sets).unique(dim=0)) == 60


def test_a_constant_answer_has_the_loss_and_error_of_the_closed_form():
    held_out = examples("e2e", "test", 5, shrink=4)
    share, p = held_out[1].float().mean().item(), 0.2
    scores = evaluate(lambda x: torch.full_like(x, p).logit(), held_out)
    assert scores["loss"] == pytest.approx(-share * np.log(p) - (1 - share) * np.log(1 - p), rel=1e-5)
    assert scores["mse"] == pytest.approx([share * (1 - p) ** 2 + (1 - share) * p**2] * len(SNRS_DB), rel=1e-5)


def test_compared_networks_start_from_the_same_weights():
    recipe = Recipe(1, epochs=0.1, learning_rate=0, shrink=4, validation=0)
    e2e, hybrid, other = (
        fit(name, recipe, seed)[0] for name, seed in (("e2e_cmp", 1), ("hybrid_cmp", 1), ("e2e_cmp", 2))
    )
    assert all(map(torch.equal, e2e.parameters(), hybrid.parameters()))
    assert not torch.equal(e2e.head.weight, other.head.weight)


def test_one_iteration_is_the_dense_tikhonov_solution():
    record = add_noise(Sections().film(Sections().masks("test", 1)), 30, seed=0)
    inverse = np.linalg.inv(abel_matrix(128))
    matrix = kernel(256, 128, 0.45) @ inverse
    dense = inverse @ np.linalg.solve(matrix.T @ matrix + 0.02**2 * np.eye(128), matrix.T @ record[0].numpy())
    wave = virtual_waves(record, 0.45, 64, weight=0.02, iterations=1)[0]
    np.testing.assert_allclose(wave, dense[:64], atol=2e-3 * np.abs(dense).max())


def test_no_verdict_rests_on_a_part_of_a_network_s_trainings(tmp_path, monkeypatch):
    stored = [{"number": number} for number in range(15)]
    monkeypatch.setattr(Store, "load", lambda self, jobs: stored)
    assert [each["fkmig"]["number"] for each in protocol.replicates(Workspace(out=tmp_path))] == [4, 9, 14]
    stored[7] = None
    seeds = protocol.replicates(Workspace(out=tmp_path))
    assert [list(each) for each in seeds] == 3 * [["e2e_cmp", "e2e_lrg", "hybrid_lrg", "fkmig"]]
    assert [each["hybrid_lrg"]["number"] for each in seeds] == [3, 8, 13]
