import numpy as np
import pytest
import torch

from thermolib.heat import slab
from thermolib.simulation import sources


def test_shapes_have_their_closed_form_sizes():
    turned = np.array([[0.6, 0.8], [-0.8, 0.6]])
    ellipse = sources.Shape(np.array([15, 20]), np.array([9, 4]), turned)
    assert sources.draw([ellipse], (30, 40), 8).sum() / 64 == pytest.approx(np.pi * 36, rel=0.01)
    assert sources.draw([ellipse._replace(corners=True)], (30, 40), 8).sum() / 64 == pytest.approx(4 * 36, rel=0.01)
    rod = sources.rod(np.array([12, 20, 20]), 6, 10, 30, length=24)
    assert sources.draw([rod], (24, 40, 40), 3).sum() / 27 == pytest.approx(np.pi * 9 * 24, rel=0.02)
    ring = sources.Shape(np.array([5, 20, 20]), np.array([1, 10, 10]), np.eye(3), flat_ends=True, hole=0.8)
    assert sources.draw([ring], (10, 40, 40), 4).sum() / 64 == pytest.approx(2 * np.pi * (100 - 64), rel=0.02)


def test_a_mode_s_response_to_a_pulse_is_the_mean_of_its_delayed_decays():
    rates, t = np.array([0, 0.01, 0.5]), np.arange(40)[:, None, None]
    ages = t - (np.arange(2000)[:, None] + 0.5) / 200
    expected = np.where(ages > 0, np.exp(-rates * np.abs(ages)), 0).mean(axis=1)
    np.testing.assert_allclose(slab.mode_response(rates, 40, 10), expected, atol=1e-5)


def test_without_sideways_flow_each_column_cools_alone():
    field = torch.rand(1, 10, 6, generator=torch.Generator().manual_seed(0))
    alone = slab.surface_temperature(field.permute(2, 1, 0), 0.3, 20).permute(2, 1, 0)
    torch.testing.assert_close(sources.film(field, 1, 0.3, 20, sideways=0), alone)
