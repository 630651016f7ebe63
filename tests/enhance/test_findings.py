from dataclasses import replace

import numpy as np
import pytest
from PIL import Image
from scipy import ndimage

from thermolib import load, metrics, prepare
from thermolib.inspection import defect_map, findings
from thermolib.materials import MATERIALS
from thermolib.recording.masks import load_mask
from thermolib.simulation.conduction import Plate, front_face
from thermolib.simulation.panels import Panel

Y, X = np.indices((64, 80))


def inspect(recording):
    cooling = prepare(recording)
    anomalies = defect_map.anomalies_of(cooling)
    peaks = defect_map.sharpen(anomalies)
    return peaks.defect_map, [f for f in findings.list_findings(cooling, anomalies, peaks) if not f.dismissed], cooling


@pytest.fixture(scope="module")
def film(plate):
    """Films a 64×80 PVC plate with holes under 1 mm of cover, an uneven lamp and noisy columns."""

    def make(holes, present=True, change=lambda rise: rise):
        pvc, z = MATERIALS["PVC"], np.r_[np.linspace(0, 1, 9) ** 2, 1.3, 1.8, 2.5, 3.2, 4] / 1000
        solid = np.ones((64, 80, 13))
        solid[holes, 8:] = 0
        energy = np.zeros((64, 80, 14))
        energy[..., 0] = 6000 * np.exp(-((Y - 20) ** 2 + (X - 30) ** 2) / 70**2) * present
        body = Plate(z, 1e-3, pvc.capacity * solid, pvc.k_through * solid, pvc.k_lateral * solid, 10)
        rise = np.pad(change(front_face(body, energy, 4, 160)), ((8, 0), (0, 0), (0, 0)))
        rng = np.random.default_rng(0)
        frames = 295 + rise + rng.normal(0, 0.025, rise.shape) + rng.normal(0, 0.02, (len(rise), 1, 80))
        return replace(plate.recording, frames=frames.astype(np.float32), times=np.arange(len(rise)) / 4)

    return make


HOLES = (np.hypot(Y - 24, X - 24) <= 8) | ((abs(Y - 44.5) < 1) & (abs(X - 55) < 2))
NONE = np.zeros_like(HOLES)


def test_a_large_and_a_tiny_hole_get_place_size_and_depth(film):
    _, (large, tiny), cooling = inspect(film(HOLES))
    assert np.hypot(large.y - 24, large.x - 24) <= 1 and HOLES[tiny.y, tiny.x]
    assert large.width == pytest.approx(16, abs=2)
    assert findings.depth_mm(large, cooling.times, MATERIALS["PVC"].diffusivity) == pytest.approx(1, rel=0.1)


@pytest.mark.parametrize("holes", [HOLES, NONE], ids=["holes", "sound"])
@pytest.mark.parametrize("scene", ["holder", "clamp", "room", "round", "paint", "cool edges"])
def test_what_is_not_a_defect_is_not_listed(film, scene, holes):
    t = np.arange(160)[:, None, None]
    edges = np.exp(-np.minimum(Y, 63 - Y) / 4) + np.exp(-np.minimum(X, 79 - X) / 4)
    changes = {
        "holder": {"change": lambda rise: np.where((X < 7) | (Y > 56), 2 * np.exp(-t / 20), rise)},
        "clamp": {"change": lambda rise: np.where((X > 70) & (abs(Y - 20) < 7), 0.3 * rise, rise)},
        "room": {"change": lambda rise: rise * ((X > 8) & (X < 68) & (Y > 6) & (Y < 56))},
        "round": {"change": lambda rise: rise * (np.hypot(Y - 32, (X - 38) / 1.15) < 31)},
        "paint": {"change": lambda rise: rise * (1 - 0.2 * (np.hypot(Y - 50, X - 20) < 3))},
        "cool edges": {"change": lambda rise: rise * np.exp(-0.3 * edges * np.sqrt(t / 160))},
    }
    found = inspect(film(holes, **changes[scene]))[1]
    assert [bool(holes[f.y, f.x]) for f in found] == [True] * (2 if holes.any() else 0)


def test_a_shallow_hole_that_peaked_before_a_slow_cameras_first_frame_is_listed(film):
    recording = film(HOLES)
    slow = np.r_[:8, 27:168:12]
    found = inspect(replace(recording, frames=recording.frames[slow], times=None))[1]
    assert [bool(HOLES[f.y, f.x]) for f in found] == [True, True]


def test_units_and_bad_pixels_do_not_change_the_findings(film):
    recording = film(HOLES)
    frames = recording.frames * 40 - 9000
    frames[:, 5, 5], frames[:, 50, 9], frames[90, 9, 60] = np.nan, 0, 65535
    clean, damaged = (inspect(r)[1] for r in (recording, replace(recording, frames=frames)))
    assert [(f.y, f.x) for f in damaged] == [(f.y, f.x) for f in clean]


@pytest.mark.parametrize("material", ["CFRP", "PLA", "PVC"])
def test_a_sound_panel_gives_no_finding(material):
    assert inspect(Panel(material, seed=900, pixels=48, duration=0.4, sound=True).specimen().recording)[1] == []


def test_the_measured_plate_lists_its_three_inserts(samples):
    picture, found, _ = inspect(load(samples / "cfrp/recording.npy", 1, "first"))
    labels = ndimage.label(np.asarray(Image.open(samples / "cfrp/mask.png")), np.ones((3, 3)))[0]
    hits = [labels[f.y, f.x] for f in found]
    assert metrics.auc(picture, labels) >= 0.97
    assert len(set(hits) - {0}) == 3 and len(hits) <= 4


@pytest.mark.parametrize("name", ["rectangle", "ellipse"])
def test_pythermondt_defects_are_mapped_and_listed_first(samples, name):
    recording = load(path := samples / f"pythermondt/{name}.hdf5")
    (picture, found, _), labels = inspect(recording), load_mask(path, recording)
    assert metrics.auc(picture, labels) >= 0.9
    assert labels[found[0].y, found[0].x]


@pytest.mark.parametrize("name", ["pythermondt/sound.hdf5", "ptw/lwir.ptw"])
def test_a_sound_plate_and_a_real_cameras_blinking_pixels_give_no_finding(samples, name):
    assert inspect(load(samples / name))[1] == []
