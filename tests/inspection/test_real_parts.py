from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from scipy import ndimage

from thermolib import InputError, inspect, simulate
from thermolib.cli import main
from thermolib.inspection.departures import drawn_thickness
from thermolib.inspection.plate_model import Lamp, Layering, Sampling, back_face, front_face
from thermolib.inspection.registration import Pose, register
from thermolib.materials import MATERIALS, as_layers
from thermolib.simulation import Gap, Hole, Inclusion, disc, rectangle

PAINTED = [("paint", 0.1), ("steel", 3)]
FRAME = {"size_mm": (56, 72), "pixel_mm": 1}


def row_at(result, y, x):
    assert result.labels[y, x]
    return result.findings.loc[result.labels[y, x]]


def ribbed(flaws=(), shift=0, thickness_mm=1.5, rib=True, **options):
    """A skin with a rib and a pad behind it."""
    raised = [rectangle(28, 20 + shift, 60, 16), rectangle(14 + shift, 52 + shift, 12, 14)]
    skin = Hole(lambda y, x: ~(rib & (raised[0](y, x) | raised[1](y, x))), thickness_mm)
    return simulate("CFRP", 3, flaws, features=[skin], fps=12, duration_s=10, **FRAME, **options).recording


@pytest.fixture(scope="module")
def disbonded():
    return ribbed([Gap(disc(36, 20, 11), 1.4), Gap(disc(42, 52, 7), 0.7)])


@pytest.fixture(scope="module")
def twin():
    sound = ribbed(shift=3, seed=1, energy=4500)
    return replace(sound, frames=sound.frames[4:], times=sound.times[4:] + 100)


@pytest.fixture(scope="module")
def corroded():
    """Its paint and its steel are not the handbook's."""
    flaws = [Hole(disc(16, 18, 18), 1.6), Gap(disc(42, 20, 6), 0.1, 0.01), Hole(disc(34, 52, 20), 2.2)]
    return simulate([("1.7e6/0.36", 0.1), ("3.6e6/52", 3)], flaws=flaws, fps=120, duration_s=1.2, **FRAME)


def test_a_reference_leaves_the_flaws_and_none_of_the_design(disbonded, twin):
    alone = inspect(disbonded)
    assert alone.labels[14, 52] or alone.review_labels[14, 52]
    result = inspect(disbonded, material="CFRP", thickness_mm=1.5, reference=twin)
    assert len(result.findings) == 2 and result.history.pose[:2] == pytest.approx((3, 3), abs=0.7)
    assert [row_at(result, *place).depth_mm for place in ((36, 20), (42, 52))] == pytest.approx([1.4, 0.7], rel=0.12)
    assert not result.inspected[:, -2:].any() and result.inspected[:-4, :-4].all()


def test_two_sound_parts_give_no_finding_and_a_valid_verdict(twin):
    result = inspect(ribbed(seed=2), reference=twin)
    assert result.findings.empty and result.valid


def test_the_thickness_is_taken_to_be_that_of_the_commonest_wall():
    steps = [Hole(rectangle(28, x, 60, 14), left) for x, left in ((7, 1.2), (21, 1.5), (35, 1.8))]
    stepped, twin = (
        simulate("CFRP", 2.4, features=steps, fps=12, duration_s=20, seed=seed, **FRAME).recording for seed in (0, 1)
    )
    measured = inspect(stepped, thickness_mm=2.4, reference=twin).measured_diffusivity
    assert measured == pytest.approx(MATERIALS["CFRP"].diffusivity, rel=0.12)


def test_a_reference_that_does_not_match_is_refused_with_its_cause(disbonded, twin):
    wrong = {
        "very recording": disbonded,
        "frames are": twin.frames[:, :50],
        "features that the part lacks": replace(twin, frames=twin.frames[:, ::-1, ::-1]),
        "cools differently": ribbed(thickness_mm=2.2, rib=False, seed=1),
        "its test is a long pulse": ribbed(heating="pulse", seed=1),
        "under half as long": replace(twin, frames=twin.frames[:40], times=twin.times[:40]),
        "start of the heating": replace(twin, frames=twin.frames[9:], times=twin.times[9:]),
        "`reference` cannot be used": "missing.npy",
    }
    for cause, reference in wrong.items():
        with pytest.raises(InputError, match=cause):
            inspect(disbonded, reference=reference, time_axis="first")


@pytest.mark.parametrize("seed", range(3))
def test_registration_undoes_scipys_shift_and_turn(seed):
    rng = np.random.default_rng(seed)
    scene = ndimage.gaussian_filter(rng.normal(size=(2, 100, 120)), (0, 2.5, 2.5))
    shift, degrees = rng.uniform(-5, 5, 2), rng.uniform(-2, 2)
    moved = ndimage.shift(ndimage.rotate(scene, degrees, (1, 2), reshape=False), (0, *shift))
    pose = register(scene[:, 15:-15, 15:-15], moved[:, 15:-15, 15:-15])
    assert pose[:2] == pytest.approx(shift, abs=0.25) and np.degrees(pose.turn) == pytest.approx(-degrees, abs=0.3)
    assert register(np.zeros((1, 40, 40)) + 1, np.zeros((1, 40, 40))) == pytest.approx(Pose(), abs=0.1)


def test_the_layered_model_agrees_with_the_finite_volumes():
    layers = as_layers([("paint", 0.1), ("CFRP", 0.6), ("steel", 1)])
    film = simulate(layers, unevenness=0, texture=0, size_mm=(1, 1), pixel_mm=1, fps=40, duration_s=3)
    sampling, thickness = Sampling(np.arange(121) / 40, list(np.arange(1, 121)[:, None])), drawn_thickness(layers)
    effusivity = np.sqrt(layers[0].material.capacity * layers[0].material.k_through)
    face = front_face(sampling.q, thickness, 10 / effusivity, Layering.of(layers, thickness))
    ours = 6000 / effusivity * sampling.heating(Lamp(0, 0)) @ sampling.in_time(face)
    np.testing.assert_allclose(ours, (film.clean - film.clean[0])[10:, 0, 0], rtol=0.01)


def test_heat_crosses_layers_alike_in_both_directions():
    layers, q = as_layers([("paint", 0.1), ("CFRP", 0.6), ("steel", 1)]), np.sqrt(np.array([0.3, 1 + 2j, 9]))

    def through(stack):
        thickness, top = drawn_thickness(stack), stack[0].material
        return back_face(q, thickness, 0, Layering.of(stack, thickness)) / np.sqrt(top.capacity * top.k_through)

    np.testing.assert_allclose(through(layers), through(layers[::-1]))


def test_layers_give_depths_from_the_surface_and_the_wall_loss(corroded):
    result = inspect(corroded.recording, pixel_mm=1, layers=PAINTED)
    half, blister, third = (row_at(result, *place) for place in ((16, 18), (42, 20), (34, 52)))
    assert [half.depth_mm, third.depth_mm] == pytest.approx([1.6, 2.2], rel=0.08)
    assert abs(blister.depth_mm - 0.1) < blister.depth_error_mm < 0.03
    assert [half.wall_loss_percent, third.wall_loss_percent] == pytest.approx([50, 30], abs=7)
    assert np.isnan(blister.wall_loss_percent) and result.valid and 0.1 in result.sensitivity.depth_mm.tolist()


@pytest.mark.parametrize(
    "options", [{"layers": PAINTED[::-1]}, {"layers": "paint:0.25,steel:3"}, {"layers": PAINTED, "fps": 6}]
)
def test_layers_that_contradict_the_recording_give_no_depth(corroded, options):
    result = inspect(corroded.recording.frames, time_axis="first", **{"fps": 120} | options)
    assert "contradict" in result.why_no_depth and result.findings.depth_mm.isna().all()


def test_a_finding_has_its_size_its_sign_and_its_shallowest_depth():
    stairs = [Gap(rectangle(42, 22 + 9 * step, 12, 9), 0.5 + 0.4 * step) for step in range(3)]
    flaws = [Gap(rectangle(14, 16, 7, 14, 30), 0.6), Inclusion(disc(15, 52, 10), 0.8, 1.5, "water"), *stairs]
    quiet, noisy = (simulate("GFRP", 3, flaws, netd_mk=netd, texture=0, **FRAME) for netd in (25, 100))
    result = inspect(quiet.recording, pixel_mm=1, material="GFRP", thickness_mm=3)
    gap, water, stepped = (row_at(result, *place) for place in ((14, 16), (15, 52), (42, 31)))
    assert (gap.polarity, water.polarity) == ("warmer", "cooler") and result.findings.wall_loss_percent.isna().all()
    sizes = gap.half_contrast_length_mm, gap.half_contrast_width_mm, water.half_contrast_width_mm
    assert sizes == pytest.approx((14, 7, 10), abs=1.2)
    assert stepped.shallowest_mm == pytest.approx(0.5, rel=0.15)
    assert result.depth_mm[42, [21, 31, 41]] == pytest.approx([0.5, 0.9, 1.3], rel=0.15)
    assert gap.snr_db - row_at(inspect(noisy.recording), 14, 16).snr_db == pytest.approx(12, abs=3)


def test_a_fastener_gets_no_depth_and_does_not_spoil_that_of_the_flaw_round_it():
    fasteners = [Inclusion(disc(28, x, 6), 0.05, 2, "stainless") for x in (18, 52)]
    film = simulate("CFRP", 2.5, [Gap(disc(28, 20, 18), 0.8)], features=fasteners, fps=20, duration_s=8, **FRAME)
    result = inspect(film.recording, material="CFRP")
    assert row_at(result, 28, 26).depth_mm == pytest.approx(0.8, rel=0.1)
    assert row_at(result, 28, 26).shallowest_mm > 0.6 and np.isnan(result.depth_mm[28, 52])


def test_the_quick_report_has_the_record_as_text_and_the_same_list(corroded, tmp_path):
    corroded.save(path := tmp_path / "wall.hdf5")
    options = ["--layers", "Paint:0.1,steel:3", "--pixel-mm", "1", "--operator", "<b>Ada", "--part-name", "Tank 7"]
    assert main(["inspect", str(path), "--quick", "--out", str(tmp_path / "out"), *options]) == 0
    page = (tmp_path / "out/report.html").read_text(encoding="utf-8")
    assert "&lt;b&gt;Ada" in page and "Tank 7" in page and "Wall loss (%)" in page and "Procedure" not in page
    listed, expected = pd.read_csv(tmp_path / "out/defects.csv"), inspect(path, pixel_mm=1, layers=PAINTED).findings
    assert list(listed) == list(expected) and listed.depth_mm.tolist() == expected.depth_mm.tolist()
