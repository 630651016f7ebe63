"""The model of the experiment and the bodies, against other solvers and closed forms."""

import numpy as np
import pytest
import torch
from hypothesis import given, strategies

from thermolib.location.bodies import STEPS, Bodies, Cells
from thermolib.location.experiment import Experiment, View
from thermolib.materials import MATERIALS
from thermolib.simulation.blocks import BEYOND, FPS, LOSS, Block, ball
from thermolib.simulation.conduction import Plate, front_face

EVERYWHERE = torch.tensor([[-99.0] * 3, [99.0] * 3])


def surface_of(bodies, experiment, shape):
    view = View.whole(shape)
    cells = Cells.over(bodies.boxes(), view.extent(experiment))
    return view.surface(experiment, cells, bodies.heat(cells)[0]).numpy()


def beyond(pixels):
    return dict.fromkeys(("top", "bottom", "left", "right"), pixels)


@pytest.mark.parametrize(("sideways", "loss", "margin"), [(1, 0, 0), (3, 0.05, 6)])
def test_the_surface_is_that_of_the_finite_volume_solver(sideways, loss, margin):
    body = Bodies.balls(torch.tensor([[7.0, 9, 6]]), torch.tensor([3.0]))
    wide = body._replace(centre=body.centre + torch.tensor([0, margin, margin]))
    field = wide.on_voxels(wide.boxes(), torch.ones(1), (14, 20 + 2 * margin, 24 + 2 * margin))[0]
    field = field.permute(1, 2, 0).numpy()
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
    ours = surface_of(Bodies.balls(torch.tensor([[7.0, 24, 30]]), torch.tensor([4.0])), experiment, solved.shape)
    assert np.linalg.norm(ours / np.sqrt(np.mean(ours**2)) - solved) < 0.01 * np.linalg.norm(solved)


def test_a_point_source_in_a_half_space_follows_the_closed_form():
    point = Bodies.balls(torch.tensor([[6.0, 10.5, 10.5]]), torch.tensor([0.2]))
    ours = surface_of(point, Experiment(0.4, 0.4, 0.4, 60, 5, 0, **beyond(200)), (100, 21, 21))
    t = np.arange(20, 95)
    np.testing.assert_allclose(ours[25:, 10, 10], 2 * np.exp(-36 / (1.6 * t)) / (1.6 * np.pi * t) ** 1.5, rtol=0.02)


def test_a_deepened_slab_gives_the_same_film():
    body = Bodies.balls(torch.tensor([[5.0, 9, 8]]), torch.tensor([3.0]))
    experiment = Experiment(0.5, 0.3, 0.2, 12, 3, 6, 0.03, 0.5, 0.1)
    film = surface_of(body, experiment, (200, 16, 20))
    deeper = surface_of(body.deepened(1.7), experiment.deepened(1.7), (200, 16, 20))
    np.testing.assert_allclose(deeper, film, atol=1e-3 * film.max())


def test_the_back_projection_is_the_adjoint():
    view, experiment = View.whole((40, 10, 14)), Experiment(0.2, 0.5, 0.3, 12, 3.5, 6, 0.02, 0.7, 0.1, 1, 2, 3, 4)
    generator = torch.Generator().manual_seed(0)
    heat, pictures = torch.rand(1, 12, 10, 14, generator=generator), torch.rand(40, 10, 14, generator=generator)
    forward = view.surface(experiment, Cells.voxels([slice(side) for side in (12, 10, 14)]), heat)
    backward = view.back_projection(experiment, pictures, torch.arange(12) + 0.5)
    torch.testing.assert_close((forward * pictures).sum(), (backward * heat).sum(), rtol=1e-4, atol=0)


@given(strategies.integers(0, 10_000))
def test_any_ellipsoid_has_its_volume_and_its_centre(seed):
    step = 0.3 * torch.randn(1, len(STEPS), generator=torch.Generator().manual_seed(seed))
    step[:, 12:] = 0
    body = Bodies.balls(torch.zeros(1, 3), torch.tensor([4.0])).moved(step)
    cells = Cells.over(body.boxes(), EVERYWHERE)
    heat, strength = body.heat(cells)
    assert 1 / strength.item() == pytest.approx(4 / 3 * np.pi * torch.det(body.axes).item(), rel=0.05)
    assert float(heat.sum(dim=(0, 2, 3)) @ cells.places[0][0]) == pytest.approx(body.centre[0, 0].item(), abs=0.02)


def test_a_ring_has_the_volume_of_a_torus_and_a_thin_coin_leaves_the_rest_empty():
    axes = torch.diag(torch.tensor([3.0, 16, 16]))[None]
    flat = Bodies.balls(torch.full((1, 3), 20.0), torch.ones(1))._replace(axes=axes)
    ring = flat._replace(hole=torch.tensor([0.75]))
    volume = ring.on_voxels(ring.boxes(), torch.ones(1), (40, 40, 40))[0].sum().item()
    assert volume == pytest.approx(2 * np.pi * 12 * np.pi * 3 * 4, rel=0.03)
    coin = flat._replace(axes=flat.axes * torch.tensor([0.1, 1, 1]), squareness=torch.tensor([[1.0, 0, 0]]))
    assert not coin.shares(Cells.voxels([slice(17), slice(40), slice(40)])).any()
