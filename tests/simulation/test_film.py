import h5py
import numpy as np
import pytest

import thermolib
from thermolib import InputError, Material, simulate
from thermolib.benchmark.finite_volumes import Plate
from thermolib.cli import main
from thermolib.materials import MATERIALS
from thermolib.simulation import Gap, Hole, Inclusion, disc, polygon, rectangle
from thermolib.simulation.outlines import covered

IDEAL = {"unevenness": 0, "texture": 0, "size_mm": (1, 1), "pixel_mm": 1}
PVC, PAINT, ALUMINIUM = (MATERIALS[name] for name in ("PVC", "paint", "aluminium"))


def rise(film):
    return (film.clean - film.clean[0])[10:, 0, 0]


def effusivity(material):
    return np.sqrt(material.capacity * material.k_through)


def test_it_agrees_with_fipy_to_one_per_cent_in_every_pixel():
    plate = Plate(pixels=9, frames=20)
    ours, theirs = plate.by_thermolib(), plate.by_fipy()
    assert theirs[-1, 4, 4] > 1.05 * theirs[-1, 0, 0]
    np.testing.assert_allclose(ours, theirs, rtol=0.01)


@pytest.mark.parametrize("heating", ["flash", "pulse", "step", "lock-in"])
def test_each_heating_warms_a_thick_plate_as_duhamels_integral_says(heating):
    length = {"pulse": {"pulse_s": 0.0625}, "lock-in": {"period_s": 0.1}}.get(heating, {})
    film = simulate("PVC", 1, heating=heating, energy=1000, fps=400, duration_s=0.2, **length, **IDEAL)
    t, s = np.arange(1, 81)[:, None] / 400, np.linspace(0, 0.2, 8001)
    middles = (s[1:] + s[:-1]) / 2
    power = {"flash": middles < s[1], "pulse": middles < 0.0625, "lock-in": 1 - np.cos(20 * np.pi * middles)}
    power = power.get(heating, np.ones(8000)) * 1.0
    kernel = -2 * np.diff(np.sqrt((t - s).clip(min=0)), axis=1) / s[1] / np.sqrt(np.pi) / effusivity(PVC)
    expected = kernel @ (1000 * power / power.sum())
    np.testing.assert_allclose(rise(film), expected, rtol=0.015, atol=0.012 * expected.max())


def test_paint_on_metal_follows_the_series_of_echoes_and_ends_at_the_adiabatic_level():
    film = simulate([("paint", 0.1), ("aluminium", 5)], fps=500, duration_s=0.6, **IDEAL)
    t, n = np.arange(1, 31) / 500, np.arange(1, 30)[:, None]
    reflection = (effusivity(PAINT) - effusivity(ALUMINIUM)) / (effusivity(PAINT) + effusivity(ALUMINIUM))
    echoes = 1 + 2 * (reflection**n * np.exp(-((n * 1e-4) ** 2) / PAINT.diffusivity / t)).sum(axis=0)
    np.testing.assert_allclose(rise(film)[:30], 6000 / effusivity(PAINT) / np.sqrt(np.pi * t) * echoes, rtol=0.015)
    assert rise(film)[-1] == pytest.approx(6000 / (1e-4 * PAINT.capacity + 5e-3 * ALUMINIUM.capacity), rel=0.01)


def test_both_solvers_give_the_same_film(monkeypatch):
    def film(costs):
        monkeypatch.setattr("thermolib.simulation.rig.steps_needed", lambda *_: costs)
        flaws = [Hole(disc(3, 3, 3), 1), Inclusion(disc(3, 7, 3), 0.5, 0.5, "water")]
        return simulate("steel", 2, flaws, size_mm=(6, 10), heating="lock-in", fps=100, duration_s=0.5).clean - 295

    np.testing.assert_allclose(film((0, 1)), film((1, 0)), rtol=0.005, atol=0.001)


def test_the_truth_holds_the_shallowest_flaw_and_no_feature():
    flaws = [Gap(disc(5, 5, 4), 0.5), Hole(rectangle(5, 8, 2, 8), 1.5)]
    rib = Inclusion(rectangle(5, 15, 10, 2), 1, 1, Material(2e6, 1, 1))
    film = simulate("CFRP", 2, flaws, features=[rib], size_mm=(10, 18), pixel_mm=1, fps=2)
    assert film.truth[4, [1, 5, 9, 14]].tolist() == [0, 1, 2, 0]
    assert film.depth_mm[4, [1, 5, 9, 14]].tolist() == [2, 0.5, 1.5, 1]
    assert film.clean[13, 4, 5] > film.clean[13, 4, 0] > film.clean[13, 4, 14] - 1


@pytest.mark.parametrize(
    ("outline", "area"),
    [(disc(20, 20, 20), 100 * np.pi), (rectangle(20, 20, 8, 30, 30), 240), (polygon([(5, 5), (5, 35), (25, 9)]), 300)],
)
def test_an_outline_has_its_area(outline, area):
    assert covered(outline, (400, 400), 0.1).sum() / 100 == pytest.approx(area, rel=0.005)


def test_the_camera_has_the_noise_that_was_asked_for_and_the_seed_draws_it():
    first, again, other = (simulate("PVC", 1, size_mm=(10, 10), netd_mk=60, seed=seed) for seed in (0, 0, 1))
    assert (first.recording.frames - first.clean).std() == pytest.approx(0.06, rel=0.05)
    assert np.array_equal(first.recording.frames, again.recording.frames)
    assert not np.allclose(first.clean, other.clean)


def test_a_saved_film_loads_with_its_times_and_its_mask_and_replaces_no_file(tmp_path):
    path = tmp_path / "plate.hdf5"
    command = ["simulate", "CFRP", "--thickness-mm", "2", "--size-mm", "12,16", "--gap", "6,8,4,1", "--out", str(path)]
    assert main(command) == 0
    film, recording = simulate("CFRP", 2, [Gap(disc(6, 8, 4), 1)], size_mm=(12, 16)), thermolib.load(path)
    np.testing.assert_allclose(recording.frames, film.recording.frames, atol=1e-3)
    np.testing.assert_allclose(recording.times, film.recording.times)
    assert recording.unit == "K" and np.array_equal(thermolib.load_mask(path, recording), film.truth)
    with h5py.File(path) as file:
        assert file["Data/Tdata"].shape == (24, 32, 210) and file["MetaData/LookUpTable"].shape == (2**16,)
    before = path.read_bytes()
    assert main([*command, "--seed", "1"]) == 2 and path.read_bytes() == before


@pytest.mark.parametrize(
    ("given", "cause"),
    [
        ({"thickness_mm": None}, "needs `thickness_mm`"),
        ({"thickness_mm": 0.002}, "in metres"),
        ({"material_or_layers": "cheese"}, "choose from"),
        ({"material_or_layers": "1.1/2.8e6"}, "No material has"),
        ({"material_or_layers": "paint:0,05,steel:2"}, "decimal point"),
        ({"material_or_layers": [("paint", 0.1), ("steel", 4)]}, "do not add up"),
        ({"flaws": [Gap(disc(9, 9, 4), 2)]}, "inside the part"),
        ({"flaws": [Gap(disc(900, 9, 4), 1)]}, "covers no pixel"),
        ({"flaws": [Gap(np.ones((3, 3), bool), 1)]}, "96×128"),
        ({"flaws": [(9, 9, 4, 1)]}, "A flaw is"),
        ({"heating": "laser"}, "choose from"),
        ({"pulse_s": 2}, "goes with"),
        ({"fps": 1e6}, "frames"),
        ({"pixel_mm": 1e-4}, "memory"),
        ({"netd_mk": -1}, "0 or more"),
    ],
)
def test_bad_input_is_refused_with_its_cause(given, cause):
    with pytest.raises(InputError, match=cause):
        simulate(**{"material_or_layers": "CFRP", "thickness_mm": 2} | given)
