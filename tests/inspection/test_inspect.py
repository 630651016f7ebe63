import numpy as np
import pytest
from PIL import Image

from thermolib import InputError, inspect, metrics
from thermolib.benchmark.detection import match
from thermolib.inspection.findings import list_findings
from thermolib.simulation.panels import Panel

Y, X = np.indices((64, 80))
LABELS = 1 * (np.hypot(Y - 24, X - 24) <= 8) + 2 * ((abs(Y - 44.5) < 2) & (abs(X - 55) < 2))
HOLES, NONE = LABELS > 0, LABELS < 0


def tally(result, labels=LABELS):
    found, false = match(result.regions, labels)
    return len(found), len(false)


@pytest.fixture(scope="module")
def recording(film):
    return film(HOLES)


def test_a_large_and_a_tiny_hole_get_place_and_size(recording):
    result = inspect(recording, pixel_mm=1)
    large = result.findings.loc[result.labels[24, 24]]
    assert tally(result) == (2, 0) and result.test == "flash" and result.inspected.all()
    assert (large.y_mm, large.x_mm, large.width_mm, large.length_mm) == pytest.approx((24, 24, 16.5, 16.5), abs=1.5)
    assert result.verdict == "2 findings in the 100% of the frame that was inspected."


@pytest.mark.parametrize("turn", [0, 30, 45])
def test_a_strip_has_its_length_and_width(turn):
    cosine, sine = np.cos(np.radians(turn)), np.sin(np.radians(turn))
    along, across = (X - 40.5) * cosine + (Y - 32.5) * sine, (Y - 32.5) * cosine - (X - 40.5) * sine
    (finding,) = list_findings(np.where((abs(along) < 30) & (abs(across) < 6), 5, -5))
    assert finding.size == pytest.approx((60, 12), abs=1)


@pytest.mark.parametrize("holes", [HOLES, NONE], ids=["holes", "sound"])
@pytest.mark.parametrize("scene", ["holder", "clamp", "room", "round", "paint", "cool edges"])
def test_what_is_not_a_defect_is_not_listed(film, scene, holes):
    t = np.arange(240)[:, None, None]
    edges = np.exp(-np.minimum(Y, 63 - Y) / 4) + np.exp(-np.minimum(X, 79 - X) / 4)
    changes = {
        "holder": lambda rise: np.where((X < 7) | (Y > 56), 2 * np.exp(-t / 20), rise),
        "clamp": lambda rise: np.where((X > 70) & (abs(Y - 20) < 7), 0.3 * rise, rise),
        "room": lambda rise: rise * ((X > 8) & (X < 68) & (Y > 6) & (Y < 56)),
        "round": lambda rise: rise * (np.hypot(Y - 32, (X - 38) / 1.15) < 31),
        "paint": lambda rise: rise * (1 - 0.2 * (np.hypot(Y - 50, X - 20) < 3)),
        "cool edges": lambda rise: rise * np.exp(-0.3 * edges * np.sqrt(t / 160)),
    }
    result = inspect(film(holes, changes[scene]))
    assert tally(result, LABELS * holes) == (2 * holes.any(), 0)
    if scene == "room":
        assert result.inspected.mean() == pytest.approx(59 * 49 / X.size, abs=0.04)


@pytest.mark.parametrize("flaw", [np.hypot(Y - 30, X - 42) < 22, abs(Y - 30) < 5], ids=["30%", "strip"])
def test_a_large_flaw_is_outlined_and_not_taken_for_the_part(film, flaw):
    result = inspect(film(flaw))
    assert metrics.iou(result.labels > 0, flaw) > 0.8 and len(result.findings) == 1 and result.inspected.mean() > 0.98


def stretched(frames):
    low, high = frames.min(axis=(1, 2), keepdims=True), frames.max(axis=(1, 2), keepdims=True)
    return np.rint(255 * (frames - low) / (high - low))


def damaged(frames):
    frames = frames * 40 - 9000
    frames[:, 5, 5], frames[:, 50, 9], frames[90, 9, 60], frames[40] = np.nan, 0, 65535, 0
    return frames


@pytest.mark.parametrize(
    ("edit", "test"),
    [
        (damaged, "flash"),
        (lambda frames: 600 - frames, "flash"),
        (lambda frames: frames[np.r_[:8, 19:248:12]], "flash"),
        (lambda frames: frames[10:], "missed"),
        (stretched, "none"),
    ],
    ids=["damaged", "chilled", "slow camera", "late", "stretched"],
)
def test_other_ways_of_filming_give_the_same_findings(recording, edit, test):
    result = inspect(edit(recording.frames))
    assert (tally(result), result.test) == ((2, 0), test)
    assert ("No heating could be recognised" in result._repr_html_()) == (test == "none")


def test_a_large_frame_gives_the_same_findings(recording):
    frames = recording.frames[:128].repeat(3, axis=1).repeat(3, axis=2)
    result = inspect(frames + np.random.default_rng(1).normal(0, 0.05, frames.shape))
    assert tally(result, LABELS.repeat(3, axis=0).repeat(3, axis=1)) == (2, 0)


def test_lock_in_gives_amplitude_and_phase_at_the_lamps_frequency():
    t, lag = np.arange(400)[:, None, None] / 4, np.radians(20) * HOLES
    frames = 295 + np.sqrt(t) + (1 + X / 80) * np.cos(2 * np.pi * 0.05 * t - lag)
    result = inspect(frames + np.random.default_rng(0).normal(0, 0.02, frames.shape), fps=4)
    amplitude, phase = result.history.lock_in
    assert result.test == "lock-in" and "0.05 Hz" in result._repr_html_()
    np.testing.assert_allclose(amplitude, 1 + X / 80, atol=0.02)
    assert phase[HOLES].mean() - phase[~HOLES].mean() == pytest.approx(-20, abs=0.5)


def test_the_part_can_be_given_and_pixels_are_those_of_the_file(recording, tmp_path):
    Image.fromarray(X < 44).save(tmp_path / "part.png")
    result = inspect(recording, part=tmp_path / "part.png", crop="4:,10:", binning=2)
    assert result.inspected.shape == (30, 35) and result.inspected.sum() == 30 * 17 and "48%" in result.verdict
    assert result.findings[["y_px", "x_px"]].to_numpy().tolist() == [pytest.approx([24, 24], abs=2)]


def test_a_blind_patch_is_not_counted_as_inspected(recording):
    frames = recording.frames.copy()
    frames[:, 50:, :16] = np.nan
    result = inspect(frames)
    assert tally(result) == (2, 0) and not result.inspected[50:, :16].any() and result.inspected.mean() > 0.9


def test_an_array_takes_the_options_of_a_file(recording, tmp_path):
    np.save(tmp_path / "a.npy", last := np.moveaxis(recording.frames, 0, -1))
    options = {"fps": 4, "material": "pvc", "time_axis": "last", "frames": "2::2", "crop": ":60,4:"}
    assert inspect(last, **options).findings.equals(inspect(tmp_path / "a.npy", **options).findings)


@pytest.mark.parametrize(
    ("options", "words"),
    [
        ({"pixel_mm": -1}, "`pixel_mm` must be a positive"),
        ({"material": "cheese"}, "or give `diffusivity`"),
        ({"diffusivity": 0.4}, "mm²/s"),
        ({"crop": ":8,:"}, "less `binning` or `crop`"),
        ({"part": NONE}, "`part` marks 0 pixels"),
        ({"heating_end": 246}, "`heating_end` must leave"),
    ],
)
def test_bad_options_are_named_as_parameters(recording, options, words):
    with pytest.raises(InputError, match=words):
        inspect(recording, **options)


@pytest.mark.parametrize("material", ["CFRP", "PLA", "PVC"])
def test_a_sound_panel_gives_no_finding(material):
    assert inspect(Panel(material, seed=900, pixels=48, duration=0.4, sound=True).specimen().recording).findings.empty


def test_the_measured_plate_lists_its_three_inserts(samples):
    result = inspect(samples / "cfrp/recording.npy", time_axis="first", mask=samples / "cfrp/mask.png")
    found, false = tally(result, result.truth)
    assert metrics.auc(result.defect_map, result.truth) >= 0.97 and found == 3 and false <= 1


@pytest.mark.parametrize("name", ["rectangle", "ellipse"])
def test_pythermondt_defects_are_mapped_and_listed_alone(samples, name):
    result = inspect(path := samples / f"pythermondt/{name}.hdf5", mask=path)
    assert metrics.auc(result.defect_map, result.truth) >= 0.95 and tally(result, result.truth) == (1, 0)


@pytest.mark.parametrize("name", ["pythermondt/sound.hdf5", "ptw/lwir.ptw"])
def test_a_sound_plate_and_a_real_cameras_blinking_pixels_give_no_finding(samples, name):
    assert inspect(samples / name).findings.empty
