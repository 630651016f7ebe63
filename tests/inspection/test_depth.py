import numpy as np
import pytest

from thermolib import inspect
from thermolib.inspection.plate_model import Lamp, Sampling, back_face, front_face
from thermolib.materials import MATERIALS

Y, X = np.indices((64, 80))
HOLE, PVC = np.hypot(Y - 24, X - 24) <= 8, MATERIALS["PVC"].diffusivity


def parker(fourier, sign):
    """A flashed, insulated plate's rise over its final one: at the front with `sign` 1, and at the back with -1."""
    n = np.arange(1, 400)[:, None]
    return 1 + 2 * (sign**n * np.exp(-((n * np.pi) ** 2) * fourier)).sum(axis=0)


@pytest.mark.parametrize(("face", "sign"), [(front_face, 1), (back_face, -1)])
def test_the_plate_model_gives_parkers_series(face, sign):
    clock = np.arange(200) / 100
    sampling = Sampling(clock, list(np.arange(1, 200)[:, None]))
    ours = 1.3 * sampling.heating(Lamp(0, 0)) @ sampling.in_time(face(sampling.q, 1.3, 0))
    np.testing.assert_allclose(ours, parker(clock[1:] / 1.3**2, sign), atol=1e-3, rtol=1e-3)


def test_a_lamp_on_a_thick_plate_warms_it_as_the_root_of_time():
    sampling, t = Sampling(np.arange(100.0), list(np.arange(100)[:, None])), np.arange(100)
    ours = sampling.heating(Lamp(4.5, 30)) @ sampling.in_time(front_face(sampling.q, 1e3, 0))
    np.testing.assert_allclose(
        ours, 2 / np.sqrt(np.pi) * (np.sqrt((t - 4.5).clip(0)) - np.sqrt((t - 30).clip(0))), atol=1e-3
    )


@pytest.mark.parametrize("pulse_frames", [0, 24])
def test_the_thickness_gives_the_diffusivity_and_every_depth(film, pulse_frames):
    result = inspect(film(HOLE, pulse_frames=pulse_frames), thickness_mm=3)
    (finding,) = result.findings.itertuples()
    assert result.diffusivity == pytest.approx(PVC, rel=0.05)
    assert abs(finding.depth_mm - 1) < min(0.08, finding.depth_error_mm) and finding.depth_error_mm < 0.25
    assert np.median(result.depth_mm[HOLE]) == pytest.approx(1, rel=0.1)
    assert np.percentile(result.depth_mm[:, 50:], [5, 95]) == pytest.approx([3, 3], rel=0.05)


def test_a_lamp_that_stays_on_gives_a_depth(film):
    result = inspect(film(HOLE, pulse_frames=240), diffusivity=PVC)
    assert result.test == "step" and result.findings.depth_mm.tolist() == [pytest.approx(1, rel=0.15)]


def test_transmission_gives_the_diffusivity_though_the_flash_is_not_seen():
    rise = np.r_[np.zeros(30), 2 * parker(np.arange(1, 400) / 40 * 4e-7 / 2e-3**2, -1)]
    frames = 295 + rise[:, None, None] * (1 + X / 400) + np.random.default_rng(0).normal(0, 0.025, (429, 64, 80))
    result = inspect(frames, fps=40, thickness_mm=2)
    assert result.test == "transmission" and result.diffusivity == pytest.approx(4e-7, rel=0.03)
    assert np.isnan(result.depth_mm).all()


def test_a_shadow_in_the_flash_gives_the_in_plane_diffusivity(film):
    shadow = 1 - 0.5 * ((abs(Y - 32) < 4) & (abs(X - 40) < 4))
    assert inspect(film(Y < 0, absorbs=shadow), pixel_mm=1).in_plane_diffusivity == pytest.approx((PVC, PVC), rel=0.2)
    assert inspect(film(Y < 0), pixel_mm=1).in_plane_diffusivity is None


def test_where_nothing_can_be_read_it_says_why(film):
    short = film(HOLE, frames=40)
    result = inspect(short, thickness_mm=3)
    assert result.diffusivity is None and np.isnan(result.depth_mm).all()
    assert "too short to see the back wall" in result.findings.depth_note[1]
    given = inspect(short, diffusivity=PVC)
    assert np.isfinite(given.depth_mm[24, 24]) and np.isnan(given.depth_mm[50, 60])
    assert "frame rate" in inspect(short.frames, diffusivity=PVC).findings.depth_note[1]
