import numpy as np
import pytest
import torch
from scipy import special

from thermolib.heat import slab
from thermolib.reconstruct.waves import kernel
from thermolib.simulation.sections import SNRS_DB, Sections


def blob(*shape, depth=12.5, width=2.0):
    """A Gaussian whose centre is `depth` below the face and in the middle of the field."""
    centre = [depth - 0.5, *(side // 2 for side in shape[1:])]
    squares = sum((grid - c) ** 2 for grid, c in zip(np.indices(shape), centre, strict=True))
    return torch.tensor(np.exp(-squares / (2 * width**2)))[None]


@pytest.mark.parametrize("shape", [(64, 96), (48, 64, 56)])
def test_a_gaussian_spreads_as_the_heat_kernel_says(shape):
    variance = 4 + 2 * 0.3 * np.arange(60)
    expected = (4 / variance) ** (len(shape) / 2) * (np.exp(-(12**2) / 2 / variance) + np.exp(-(13**2) / 2 / variance))
    surface = slab.surface_temperature(blob(*shape), 0.3, 60)[(0, slice(None), *(side // 2 for side in shape[1:]))]
    np.testing.assert_allclose(surface, expected, atol=1e-7)


def test_a_pulse_is_the_mean_of_delayed_flashes():
    sources = blob(16, 12, 10, depth=5)
    fine = slab.surface_temperature(sources, 0.2 / 40, 30 * 40)[0].numpy()
    expected = [fine[max(40 * (k - 6), 0) + 1 : 40 * k : 2].sum(axis=0) / 120 for k in range(30)]
    np.testing.assert_allclose(slab.surface_temperature(sources, 0.2, 30, 6)[0], expected, atol=1e-5)


def test_the_virtual_wave_of_a_layer_is_dalemberts():
    layer = blob(64, 1, depth=20.5)
    expected = sum(np.exp(-((np.arange(50) - arrival) ** 2) / 8) for arrival in (20, 21)) / 2
    np.testing.assert_allclose(slab.virtual_wave(layer, 50)[0, :, 0], expected, atol=1e-5)


@pytest.mark.parametrize("pulse", [0, 20])
def test_the_kernel_turns_the_virtual_wave_into_the_temperature(pulse):
    masks = Sections().masks("test", 2)
    temperature = slab.surface_temperature(masks, 0.45, 256, pulse).numpy()
    from_wave = kernel(256, 120, 0.45, pulse) @ slab.virtual_wave(masks, 120).numpy()
    np.testing.assert_allclose(from_wave, temperature, atol=1e-3 * temperature.max())
    assert kernel(256, 120, 0.45)[200, 1:].sum() == pytest.approx(special.erfc(0.5 / np.sqrt(360)), abs=1e-3)


def test_the_benchmark_has_its_stated_masks_noise_and_splits():
    benchmark = Sections()
    masks = benchmark.masks("test", 600)
    assert masks.mean() == pytest.approx(0.014, abs=0.001)
    assert masks.any(dim=2).any(dim=0).nonzero()[[0, -1], 0].tolist() == [8, 54]
    assert not {mask.numpy().tobytes() for mask in masks[:200]} & {
        m.numpy().tobytes() for m in benchmark.masks("training", 200)
    }
    masks, records = next(benchmark.batches("test", 2))
    clean = benchmark.film(masks)
    measured = 10 * torch.log10(clean.square().mean(dim=(1, 2)) / (records - clean).square().mean(dim=(2, 3)))
    np.testing.assert_allclose(measured.T, [SNRS_DB] * 2, atol=0.1)
