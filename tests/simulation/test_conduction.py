import numpy as np
import pytest
from scipy.linalg import expm

from thermolib import metrics, prepare
from thermolib.enhance.classical import Raw
from thermolib.simulation import conduction
from thermolib.simulation.conduction import Plate, conduct, front_face
from thermolib.simulation.panels import DESIGNS, Panel, build

CAPACITY, K, THICKNESS = 1.6e6, 0.65, 3e-3


def uniform(nodes=40, cells=(2, 2), k_lateral=K, loss=0.0):
    ones = np.ones((*cells, nodes - 1))
    plate = Plate(THICKNESS * np.linspace(0, 1, nodes) ** 2, 1e-3, CAPACITY * ones, K * ones, k_lateral * ones, loss)
    energy = np.zeros((*cells, nodes))
    energy[..., 0] = 5000
    return plate, energy


def parker(t):
    """The front of an insulated slab after a flash."""
    rates = (np.arange(1, 200)[:, None] * np.pi / THICKNESS) ** 2 * K / CAPACITY
    return 5000 / (CAPACITY * THICKNESS) * (1 + 2 * np.exp(-rates * t).sum(axis=0))


def test_flash_matches_the_closed_form_slab():
    surface = front_face(*uniform(), fps=10, frames=300)
    np.testing.assert_allclose(surface[:, 0, 0], parker(np.arange(1, 301) / 10), rtol=4e-3)


def test_long_pulse_matches_the_half_space():
    t, effusivity = np.arange(1, 41) / 20, np.sqrt(K * CAPACITY)
    expected = 2 * 5000 / (effusivity * np.sqrt(np.pi)) * (np.sqrt(t) - np.sqrt(np.maximum(t - 1, 0)))
    surface = front_face(*uniform(), fps=20, frames=40, pulse_frames=20)
    np.testing.assert_allclose(surface[:, 0, 0], expected, rtol=5e-3)


def test_a_ripple_fades_at_the_lateral_diffusivity():
    plate, energy = uniform(cells=(2, 24), k_lateral=2.5)
    ripple = np.cos(2 * np.pi * (np.arange(24) + 0.5) / 24)
    last = front_face(plate, energy * (1 + 0.5 * ripple[:, None]), fps=5, frames=40)[-1, 0]
    expected = 0.5 * np.exp(-2.5 / CAPACITY * (2 * np.pi / 24e-3) ** 2 * 8)
    np.testing.assert_allclose(last / last.mean() - 1, expected * ripple, atol=1e-3)


def test_surface_losses_cool_a_thin_plate_as_newton_says():
    surface = front_face(*uniform(loss=5.0), fps=1, frames=200)[:, 0, 0]
    assert np.log(surface[99] / surface[199]) / 100 == pytest.approx(2 * 5 / (CAPACITY * THICKNESS), rel=0.01)


@pytest.mark.parametrize("material", DESIGNS)
def test_energy_is_conserved_with_defects(material):
    plate, energy = build(Panel(material), 24)
    plate = Plate(plate.z, plate.cell, plate.capacity, plate.k_through, plate.k_lateral, loss=0.0)
    for frame, temperature in conduct(plate, energy, fps=2, frames=100, pulse_frames=4):
        held = np.sum(temperature * plate.on_nodes(plate.capacity))
        assert held == pytest.approx(energy.sum() * min(frame / 4, 1), rel=1e-4, abs=1e-6)


def test_an_insert_matches_the_exponential_of_the_whole_system(monkeypatch):
    plate, energy = uniform(nodes=7, cells=(1, 6), k_lateral=2.0)
    plate.k_through[0, 2:4, 3], plate.k_lateral[0, 2:4, 3], plate.capacity[0, 2:4, 3] = 0.05, 0.2, 2e6
    dz, flow, capacity = np.diff(plate.z), np.zeros((6, 7, 6, 7)), np.zeros((6, 7))

    def link(a, b, conductance):
        for one, other in ((a, b), (b, a)):
            flow[one + other] += conductance
            flow[one + one] -= conductance

    for x, layer in np.ndindex(6, 6):
        link((x, layer), (x, layer + 1), plate.k_through[0, x, layer] / dz[layer])
        for node in (layer, layer + 1):
            capacity[x, node] += plate.capacity[0, x, layer] * dz[layer] / 2
            if x < 5:
                resistance = np.sum(plate.cell / 2 / plate.k_lateral[0, x : x + 2, layer])
                link((x, node), (x + 1, node), dz[layer] / 2 / resistance / plate.cell)
    exact = expm(3 * flow.reshape(42, 42) / capacity.reshape(42, 1)) @ (energy[0] / capacity).ravel()
    np.testing.assert_allclose(front_face(plate, energy, 20, 60)[-1, 0], exact[::7], rtol=5e-3)
    monkeypatch.setattr(conduction, "STEP_SHARE", 0)  # the rest is the splitting error, which short steps remove
    np.testing.assert_allclose(front_face(plate, energy, 400, 1200)[-1, 0], exact[::7], rtol=3e-4)


def test_refining_the_layers_converges_at_second_order():
    coarse, middle, fine = (front_face(*build(Panel("PVC"), 16, n), 2, 40) for n in (1, 2, 4))
    assert 3 < np.abs(coarse - middle).max() / np.abs(middle - fine).max() < 5
    assert np.abs(coarse / fine - 1).max() < 0.05


def test_refining_the_cells_converges_over_a_hole():
    def over_hole(n):
        ones = np.ones((1, 12 * n, 11))
        ones[:, 4 * n : 8 * n, 4:] = 0
        plate = Plate(np.linspace(0, THICKNESS, 12), 1e-3 / n, CAPACITY * ones, K * ones, K * ones)
        energy = np.zeros((1, 12 * n, 12))
        energy[..., 0] = 5000
        return front_face(plate, energy, 10, 50)[-1, 0].reshape(12, n).mean(axis=1)

    coarse, middle, fine = map(over_hole, (1, 2, 4))
    assert np.abs(middle - fine).max() < 0.5 * np.abs(coarse - middle).max()
    assert np.abs(middle / fine - 1).max() < 0.02


def test_the_cfrp_panel_has_defects_that_raw_frames_show_and_others_that_they_miss():
    recording, labels, depths, clean = Panel("CFRP", pixels=48).specimen()
    snr_db = metrics.score(Raw().fit_transform(prepare(recording)), labels).snr_db.max(axis=0)
    assert sorted(depths) == [depth for depth in (0.25, 0.5, 1, 2) for _ in range(4)]
    assert snr_db.max() > 6 > snr_db[depths == 2].max()
    assert np.std(recording.frames - clean) == pytest.approx(0.025, rel=0.05)
