"""The model of the experiment and the bodies, against other solvers and closed forms."""

import numpy as np
import pytest
from hypothesis import given, strategies

from thermolib.location.bodies import STEPS, Bodies
from thermolib.location.cells import Cells, cell_sides
from thermolib.location.experiment import Experiment, View
from thermolib.location.fitting import FINER, NUDGE
from thermolib.materials import MATERIALS
from thermolib.simulation.blocks import BEYOND, FPS, LOSS, Block, ball
from thermolib.simulation.conduction import Plate, front_face

EVERYWHERE = np.array([[-99.0] * 3, [99.0] * 3])


def solid_ball(centre, radius):
    return Bodies.ellipsoid(centre, radius * np.eye(3))


def cells_of(body, extent=EVERYWHERE, sides=None):
    sides = cell_sides(body.boxes(), extent)[0] if sides is None else np.array(sides)
    return Cells.over(body.boxes()[0], sides, extent)


def random_body(seed, unknowns):
    step = 0.3 * np.random.default_rng(seed).normal(size=(1, len(STEPS)))
    step[:, unknowns:] = 0
    body = solid_ball([0, 0, 0], 4)
    return body.moved(step.clip(*body.room()))


def surface_of(body, experiment, shape, sides=None):
    view = View.whole(shape)
    cells = cells_of(body, extent := view.extent(experiment), sides)
    return view.surface(experiment, [cells], [body.heat(cells, extent)[0]])


def beyond(pixels):
    return dict.fromkeys(("top", "bottom", "left", "right"), pixels)


@pytest.mark.parametrize(("sideways", "loss", "margin"), [(1, 0, 0), (3, 0.05, 6)])
def test_the_surface_is_that_of_the_finite_volume_solver(sideways, loss, margin):
    body = solid_ball([7, 9, 6], 3)
    wide = body._replace(centre=body.centre + [0, margin, margin])
    field = wide.on_voxels(np.ones(1), (14, 20 + 2 * margin, 24 + 2 * margin))[0]
    field = np.moveaxis(field, 0, -1)
    ones = np.ones(field.shape)
    plate = Plate(np.arange(15.0), 1, ones, 0.3 * ones, 0.3 * sideways * ones, 0.3 * loss)
    solved = front_face(plate, plate.on_nodes(field / field.sum()), 1, 299, 12)
    solved = solved[:, margin : margin + 20, margin : margin + 24]
    experiment = Experiment(0.3 * sideways, 0.3 * sideways, 0.3, 14, 0, 12, loss, **beyond(margin))
    ours = surface_of(body, experiment, (300, 20, 24))[1:]
    assert np.linalg.norm(ours - solved) < 0.025 * np.linalg.norm(solved)


def test_the_test_blocks_grid_is_too_fine_to_need_any_graininess():
    block = Block([ball((7, 24, 30), 4)], depth=16)
    fourier, loss = block.diffusivity / FPS / 0.25e-3**2, LOSS * 0.25e-3 / MATERIALS["epoxy"].k_through
    experiment = Experiment(*[fourier] * 3, 16, -1, 10, loss, block.blur_px, **beyond(BEYOND))
    solved = block.rise()
    ours = surface_of(solid_ball([7, 24, 30], 4), experiment, solved.shape)
    assert np.linalg.norm(ours / np.sqrt(np.mean(ours**2)) - solved) < 0.01 * np.linalg.norm(solved)


def test_a_point_source_in_a_half_space_follows_the_closed_form():
    point = solid_ball([6, 10.5, 10.5], 0.2)
    ours = surface_of(point, Experiment(0.4, 0.4, 0.4, 60, 5, 0, **beyond(200)), (100, 21, 21))
    t = np.arange(20, 95)
    np.testing.assert_allclose(ours[25:, 10, 10], 2 * np.exp(-36 / (1.6 * t)) / (1.6 * np.pi * t) ** 1.5, rtol=0.02)


def test_a_deepened_slab_gives_the_same_film():
    body = solid_ball([5, 9, 8], 3)
    experiment = Experiment(0.5, 0.3, 0.2, 12, 3, 6, 0.03, 0.5, 0.1)
    film = surface_of(body, experiment, (200, 16, 20), [0.7, 0.5, 0.5])
    deeper = surface_of(body.deepened(1.7), experiment.deepened(1.7), (200, 16, 20), [0.7 * 1.7, 0.5, 0.5])
    np.testing.assert_allclose(deeper, film, atol=1e-3 * film.max())


def test_the_back_projection_is_the_adjoint():
    view, experiment = View.whole((40, 10, 14)), Experiment(0.2, 0.5, 0.3, 12, 3.5, 6, 0.02, 0.7, 0.1, 1, 2, 3, 4)
    rng, cells = np.random.default_rng(0), Cells.voxels([slice(0, side) for side in (12, 10, 14)])
    heat, pictures = rng.random((1, 12, 10, 14)), rng.random((40, 10, 14))
    forward, backward = view.surface(experiment, [cells], [heat]), view.back_projection(experiment, pictures, cells)
    assert np.vdot(forward, pictures) == pytest.approx(np.vdot(backward, heat), rel=1e-4)


@given(strategies.integers(0, 10_000))
def test_any_ellipsoid_has_its_volume_and_its_centre(seed):
    body = random_body(seed, 12)
    cells = cells_of(body, sides=cells_of(body).sides / FINER)
    heat, strength = body.heat(cells, EVERYWHERE)
    assert 1 / strength.item() == pytest.approx(4 / 3 * np.pi * np.linalg.det(body.axes[0]), rel=0.05)
    assert cells.centres @ heat.ravel() == pytest.approx(body.centre[0], abs=0.02)


@given(strategies.integers(0, 10_000))
def test_a_bent_body_lies_within_its_cells(seed):
    body = random_body(seed, 18)
    cells = cells_of(body)
    wider = Cells.over(body.boxes()[0] + [[-9], [9]], cells.sides, EVERYWHERE)
    assert body.on_cells(cells).sum() == pytest.approx(body.on_cells(wider).sum(), rel=0.005)


def test_slight_variants_of_a_body_have_the_shares_that_each_has_alone():
    body = random_body(0, 18)
    variants, cells = body.pick([0] * len(STEPS)).moved(NUDGE * np.diag(STEPS)), cells_of(body)
    alone = np.concatenate([variant.on_cells(cells) for variant in variants.each()])
    np.testing.assert_allclose(variants.on_cells(cells), alone, atol=0.05 * np.abs(alone - alone[0]).max())


def test_a_ring_has_the_volume_of_a_torus_and_a_thin_coin_leaves_the_rest_empty():
    flat = Bodies.ellipsoid([20, 20, 20], np.diag([3.0, 16, 16]))
    ring = flat._replace(hole=np.array([0.75]))
    volume = ring.on_voxels(np.ones(1), (40, 40, 40))[0].sum()
    assert volume == pytest.approx(2 * np.pi * 12 * np.pi * 3 * 4, rel=0.03)
    coin = flat._replace(axes=flat.axes * [0.1, 1, 1], squareness=np.array([[1.0, 0, 0]]))
    assert not coin.on_cells(Cells.voxels([slice(0, side) for side in (17, 40, 40)])).any()
