import numpy as np
import pytest
from scipy import ndimage

from thermolib.materials import MATERIALS
from thermolib.simulation import phantom
from thermolib.simulation.conduction import Plate, front_face
from thermolib.simulation.phantom import Phantom

EPOXY, STEEL = MATERIALS["epoxy"], MATERIALS["steel"]


def block_with_a_rod(loss):
    steel = np.zeros((10, 8, 6), bool)
    steel[1:9, 3:5, 2:4] = True
    capacity = np.where(steel, STEEL.capacity, EPOXY.capacity)
    conductivity = np.where(steel, STEEL.k_through, EPOXY.k_through)
    plate = Plate(np.arange(7) * 1e-3, 1e-3, capacity, conductivity, conductivity, loss)
    return plate, plate.on_nodes(1e8 * steel * (np.arange(10) < 4)[:, None, None])  # one end is heated


@pytest.mark.parametrize("loss", [0, 50])
def test_lanczos_agrees_with_explicit_steps_where_steel_carries_the_heat(loss):
    plate, energy = block_with_a_rod(loss)
    stepped = front_face(plate, energy, fps=2, frames=60, pulse_frames=4)
    solved = front_face(plate, energy, 2, np.arange(1, 61), pulse_frames=4)
    assert np.abs(solved - stepped).max() < 0.005 * stepped.max()


def test_an_insulated_block_ends_at_its_heat_over_its_capacity():
    plate, energy = block_with_a_rod(loss=0)
    for properties in (plate.capacity, plate.k_through):
        properties[0, 0] = 0  # a corner is cut away
    (late,) = front_face(plate, energy, 1, np.array([3000.0]), pulse_frames=2)
    assert late[0, 0] == 0
    np.testing.assert_allclose(late.ravel()[1:], energy.sum() / plate.on_nodes(plate.capacity).sum(), rtol=1e-3)


@pytest.mark.parametrize("turn", [0, 25, -45])
def test_the_surface_first_warms_above_the_rods_shallow_ends(turn):
    twin = Phantom(turn, pixels=60)
    early, truth = twin.clean()[20].numpy(), twin.truth()
    shallow_ends = truth[: np.flatnonzero(truth.any(axis=(1, 2)))[0] + 2].any(axis=0)
    distance = ndimage.distance_transform_edt(~shallow_ends)
    assert distance[early > 0.8 * early.max()].max() <= 2


def test_noise_draws_differ_by_the_cameras_noise_alone():
    first, second = (Phantom(pixels=24, seed=seed).film() for seed in (0, 1))
    assert float((first - second).std()) == pytest.approx(phantom.NOISE_K * np.sqrt(2 * (1 + 2 * 0.4**2)), rel=0.05)
