"""The model of the experiment and the bodies, against other solvers and closed forms."""

import numpy as np
import pytest
import torch
from hypothesis import given, strategies

from thermolib.location.bodies import UNKNOWNS, Bodies
from thermolib.location.experiment import Experiment, View
from thermolib.simulation.conduction import Plate, front_face

EVERYWHERE = torch.tensor([[-99.0] * 3, [99.0] * 3])


def whole_view(frames, depth, height, width):
    pixels = [torch.arange(side) + 0.5 for side in (height, width)]
    return View((frames, height, width), depth, list(np.arange(frames)[:, None]), pixels, 0)


@pytest.mark.parametrize(("sideways", "loss", "beyond"), [(1, 0, 0), (3, 0.05, 6)])
def test_the_surface_is_that_of_the_finite_volume_solver(sideways, loss, beyond):
    ball = Bodies.balls(torch.tensor([[7.0, 9, 6]]), torch.tensor([3.0]))
    wide = ball._replace(centre=ball.centre + torch.tensor([0, beyond, beyond]))
    field = wide.voxels((14, 20 + 2 * beyond, 24 + 2 * beyond))[0].permute(1, 2, 0).numpy()
    ones = np.ones(field.shape)
    plate = Plate(np.arange(15.0), 1, ones, 0.3 * ones, 0.3 * sideways * ones, 0.3 * loss)
    solved = front_face(plate, plate.on_nodes(field / field.sum()), 1, 299, 12)[
        :, beyond : beyond + 20, beyond : beyond + 24
    ]
    experiment = Experiment(0.3 * sideways, 0.3 * sideways, 0.3, 0, 12, loss, 0, 0, *[beyond] * 4)
    ours = whole_view(300, 14, 20, 24).of_bodies(experiment, ball)[0, 1:].numpy()
    assert np.linalg.norm(ours - solved) < 0.025 * np.linalg.norm(solved)


def test_a_point_source_in_a_half_space_follows_the_closed_form():
    point = Bodies.balls(torch.tensor([[6.0, 10.5, 10.5]]), torch.tensor([0.2]))
    ours = whole_view(100, 60, 21, 21).of_bodies(Experiment(0.4, 0.4, 0.4, 5, 0, 0, 0, 0, *[200] * 4), point)
    t = np.arange(20, 95)
    np.testing.assert_allclose(ours[0, 25:, 10, 10], 2 * np.exp(-36 / (1.6 * t)) / (1.6 * np.pi * t) ** 1.5, rtol=0.02)


def test_the_back_projection_is_the_adjoint():
    view, experiment = whole_view(40, 12, 10, 14), Experiment(0.2, 0.5, 0.3, 3.5, 6, 0.02, 0.7, 0.1, 1, 2, 3, 4)
    generator, depths = torch.Generator().manual_seed(0), torch.arange(12) + 0.5
    heat, pictures = torch.rand(1, 12, 10, 14, generator=generator), torch.rand(40, 10, 14, generator=generator)
    forward = view.surface(
        experiment, [depths[None], *(places[None] for places in view.places)], torch.ones(1, 3), heat
    )
    backward = view.back_projection(experiment, pictures, depths)
    torch.testing.assert_close((forward * pictures).sum(), (backward * heat).sum(), rtol=1e-4, atol=0)


@given(strategies.integers(0, 10_000))
def test_any_ellipsoid_has_its_volume_and_its_centre(seed):
    step = 0.3 * torch.randn(1, UNKNOWNS, generator=torch.Generator().manual_seed(seed))
    step[:, 12:] = 0
    body = Bodies.balls(torch.zeros(1, 3), torch.tensor([4.0])).moved(step)
    places, _, heat = body.on_own_grids(EVERYWHERE)
    assert 1 / body.strengths(EVERYWHERE).item() == pytest.approx(4 / 3 * np.pi * torch.det(body.axes).item(), rel=0.05)
    assert float(heat.sum(dim=(0, 2, 3)) @ places[0][0]) == pytest.approx(body.centre[0, 0].item(), abs=0.02)
