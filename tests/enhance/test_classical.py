from dataclasses import replace

import numpy as np
import pytest
from sklearn import decomposition
from threadpoolctl import threadpool_limits

from thermolib import InputError, blocks, prepare
from thermolib.enhance.classical import PPT, TSR, Raw
from thermolib.enhance.pca import PCA
from thermolib.recording import Recording
from thermolib.recording.preprocessing import Cooling

TIMES = np.arange(1, 1001) / 50
LAW = (10 / np.sqrt(TIMES)[:, None, None] * np.ones((3, 4))).astype(np.float32)


def slopes(cooling):
    return TSR().derivative(cooling, cooling.times, 1)


def test_tsr_slope_of_a_half_space_is_minus_a_half():
    np.testing.assert_allclose(slopes(Cooling(LAW, TIMES)), -0.5, atol=1e-4)


@pytest.mark.parametrize("cold_frames", [0, 5])
def test_tsr_removes_a_295_kelvin_baseline_first(cold_frames):
    frames = 295 + np.pad(LAW, ((cold_frames, 0), (0, 0), (0, 0)))
    np.testing.assert_allclose(slopes(prepare(Recording(frames, np.arange(len(frames)) / 50))), -0.5, atol=2e-3)


def test_tsr_barely_moves_for_samples_at_or_below_the_baseline():
    damaged = LAW.copy()
    damaged[[400, 900, 999], 1, 1] = 0, -0.5, 1e-9
    np.testing.assert_allclose(slopes(Cooling(damaged, TIMES)), -0.5, atol=5e-3)


def test_tsr_matches_numpy_polynomial(cooling):
    fit = np.polynomial.Polynomial.fit(np.log(cooling.times), np.log(cooling.rise[:, 20, 20].astype(float)), TSR.degree)
    for order in (0, 1, 2):
        ours = TSR().derivative(cooling, cooling.times, order)[:, 20, 20]
        np.testing.assert_allclose(ours, fit.deriv(order)(np.log(cooling.times)), atol=1e-4)


def test_tsr_refuses_a_record_without_cooling():
    noise = np.random.default_rng(0).normal(size=(30, 8, 8)).astype(np.float32)
    with pytest.raises(InputError, match="no cooling curve"):
        TSR().fit_transform(prepare(Recording(noise)))


def test_ppt_matches_the_fft_at_even_times(flash):
    spectrum = np.fft.rfft(flash[3:].astype(float), axis=0)[1:19]
    expected = np.angle(spectrum / spectrum.mean(axis=(1, 2), keepdims=True))
    np.testing.assert_allclose(PPT(1.0).fit_transform(Cooling(flash[3:] - 295, TIMES[:37])), expected, atol=1e-4)


@pytest.mark.parametrize("frames", [8, 40, 1000])
def test_raw_gives_distinct_frames_from_first_to_last(frames):
    chosen = Raw().fit_transform(Cooling(LAW[:frames], TIMES[:frames]))[:, 0, 0]
    assert len(set(chosen)) == min(frames, 32)
    assert (chosen[0], chosen[-1]) == (LAW[0, 0, 0], LAW[frames - 1, 0, 0])


@pytest.mark.parametrize("frames", [64, 550])
def test_pca_of_float32_near_295_kelvin_equals_a_float64_svd(plate, frames):
    hot = Cooling(np.tile(plate.recording.frames[10 : 10 + frames], (1, 2, 2)), TIMES[:frames])
    curves = hot.curves - hot.curves.mean(axis=1, keepdims=True, dtype=float)
    expected = decomposition.PCA(10, svd_solver="full").fit_transform(curves)
    ours = PCA(10).fit_transform(hot).reshape(10, -1).T.astype(float)
    cosines = np.sum(ours * expected, axis=0) / np.linalg.norm(ours, axis=0) / np.linalg.norm(expected, axis=0)
    np.testing.assert_allclose(np.abs(cosines), 1, atol=1e-6)


def test_pca_keeps_its_signs_and_ignores_units(cooling):
    first = PCA().fit_transform(cooling)
    np.testing.assert_array_equal(first, PCA().fit_transform(cooling))
    np.testing.assert_allclose(PCA(6).fit_transform(replace(cooling, rise=cooling.rise * 1000)), first[:6], atol=1e-3)


@pytest.mark.parametrize("scaling", ["pixel", "curve", "frame"])
def test_pca_with_every_component_rebuilds_the_record(cooling, scaling):
    np.testing.assert_allclose(PCA(64, scaling).fit(cooling).denoise(cooling), cooling.rise, atol=1e-4)


def test_many_threads_and_blocks_give_one_thread_s_result(cooling, monkeypatch):
    tiled = replace(cooling, rise=np.tile(cooling.rise, (1, 2, 2)))
    expected = [method.fit_transform(tiled) for method in (PCA(6), TSR())]
    monkeypatch.setattr(blocks, "BLOCK_VALUES", 1)
    with threadpool_limits(3):
        for method, images in zip((PCA(6), TSR()), expected, strict=True):
            np.testing.assert_allclose(method.fit_transform(tiled), images, atol=1e-4)
