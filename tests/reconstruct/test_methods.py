import numpy as np
import pytest
import torch

from thermolib import InputError, reconstruct_sections, reconstruct_volume, slab
from thermolib.benchmark import Recipe
from thermolib.nn.training import with_weights
from thermolib.reconstruct import networks
from thermolib.reconstruct.methods import METHODS
from thermolib.simulation.sections import add_noise


def square(depth, width, row):
    mask = torch.zeros(1, depth, width)
    mask[0, row - 4 : row + 5, 26:35] = 1
    return mask


def centre(image):
    return np.argwhere(image > 0.7 * image.max()).mean(axis=0)


@pytest.mark.parametrize("method", METHODS)
@pytest.mark.parametrize(
    ("fourier", "frames", "depth", "row"), [(0.45, 256, 64, 20), (0.115, 1100, 48, 18), (1.5, 200, 90, 26)]
)
def test_a_source_is_found_at_any_fourier_number_depth_width_and_unit(method, fourier, frames, depth, row):
    record = add_noise(slab.surface_temperature(square(depth, 75, row), fourier, frames), 40, seed=0).numpy()
    image = reconstruct_sections(record, fourier, depth, method)
    assert image.shape == (1, depth, 75) and image.min() >= 0 and image.max() <= 1
    np.testing.assert_allclose(centre(image[0]), (row, 30), atol=4)  # inside the square; reg_tsaft marks its top
    assert np.abs(reconstruct_sections(1e-9 * record.astype(float), fourier, depth, method) - image).mean() < 2e-3


@pytest.mark.parametrize("method", METHODS)
def test_a_volume_keeps_its_axes_and_allows_for_the_pulse(method):
    rod = square(40, 50, 18)[:, :, None].expand(-1, -1, 6, -1)
    record = add_noise(slab.surface_temperature(rod, 0.45, 300, 30), 40, seed=0)[0]
    volume = reconstruct_volume(record.numpy(), 0.45, 40, 30, method)
    assert volume.shape == (40, 6, 50)
    np.testing.assert_allclose(centre(volume[:, 3]), (18, 30), atol=4)


@pytest.mark.parametrize("method", METHODS)
def test_a_blank_record_gives_a_blank_picture(method):
    assert not reconstruct_sections(np.zeros((1, 256, 20)), method=method).any()


@pytest.mark.parametrize(
    ("record", "settings", "words"),
    [
        (np.full((1, 256, 8), np.nan), {}, "NaN"),
        (np.ones((1, 20, 8)), {"method": "fkmig"}, "too short"),
        (np.ones((1, 200, 8)), {"method": "e2e_cmp"}, "need 256 frames"),
        (np.ones((256, 8)), {}, "n, time, y"),
        (np.ones((1, 256, 8)), {"method": "magic"}, "choose from"),
        (np.ones((1, 256, 8)), {"fourier": -1}, "Fourier"),
        (np.ones((1, 256, 8)), {"fourier": 5000}, "between two frames"),
        (np.ones((1, 256, 8)), {"depth": 10**6}, "depth"),
    ],
)
def test_bad_input_gets_an_error_and_no_picture(record, settings, words):
    with pytest.raises(InputError, match=words):
        reconstruct_sections(record, **settings)


def test_rescaled_time_matches_a_record_at_the_training_fourier_number():
    mask = square(64, 60, 20)
    expected = slab.surface_temperature(mask, 0.45, 256).view(1, 64, 4, 60).mean(dim=2)
    for fourier, frames in ((0.45, 256), (0.115, 1100), (1.0, 120)):
        rescaled = networks.rescale_time(slab.surface_temperature(mask, fourier, frames), fourier)
        torch.testing.assert_close(rescaled, expected, atol=2e-3 * expected.max().item(), rtol=0)


def test_a_network_is_trained_and_stored_with_the_standardisation_of_its_samples(defined_in):
    notebook, recipe = (
        defined_in("09"),
        Recipe(2, epochs=2, schedule=True, optimiser="muon", bfloat16=True, shrink=4, validation=1),
    )
    network = with_weights(networks.build("e2e_cmp"), notebook.train_network("e2e_cmp", recipe))
    standardised = (notebook.examples("e2e", "training", 2, shrink=4)[0] - network.mean) / network.deviation
    assert [standardised.mean().item(), standardised.std().item()] == pytest.approx([0, 1], abs=2e-3)


@pytest.mark.parametrize("method", ["spectral", "hybrid_lrg"])
def test_an_ambient_temperature_is_taken_off(buried, method):
    rise = buried.rise[6:] + np.random.default_rng(0).normal(0, 0.025, buried.rise[6:].shape)
    plain, warm = (reconstruct_volume(rise + level, 0.24, 24, 20, method) > 0.5 for level in (0, 295))
    assert plain.any() and (plain & warm).sum() > 0.9 * (plain | warm).sum()


def test_noise_at_room_temperature_is_no_source():
    assert not reconstruct_sections(np.random.default_rng(0).normal(295, 0.025, (10, 256, 64))).any()
