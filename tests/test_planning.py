import numpy as np
import pytest

from thermolib import InputError, plan
from thermolib.benchmark.detection import Bench
from thermolib.cli import main
from thermolib.materials import MATERIALS


@pytest.fixture(scope="module")
def test():
    return plan("PVC", thickness_mm=4, width_mm=8, depth_mm=1.5)


def test_the_planned_test_finds_the_flaw_on_another_bench_and_a_tenth_of_its_energy_mostly_does_not(test):
    def share_found(energy):
        bench = Bench("PVC", 4, test.pixel_mm, test.fps, (70, 104), energy, round(test.fps * test.duration_s))
        return np.divide(*bench.finds(1.5, 8))

    assert share_found(test.energy) == 1 and share_found(test.energy / 10) < 0.5


def test_the_peak_temperature_is_that_of_a_half_space(test):
    effusivity = np.sqrt(MATERIALS["PVC"].capacity * MATERIALS["PVC"].k_through)
    assert test.peak_c - 21.85 == pytest.approx(2 * test.energy / effusivity / np.sqrt(np.pi * 0.005), rel=0.02)


def test_a_flaw_that_is_too_faint_gets_no_plan(capsys):
    assert main(["plan", "PVC", "--thickness-mm", "6", "--width-mm", "2", "--depth-mm", "4"]) == 3
    assert "No reasonable test" in capsys.readouterr().err


@pytest.mark.parametrize(
    ("given", "cause"), [({"depth_mm": 4}, "not inside"), ({"width_mm": None}, "needs"), ({"flaw": "crack"}, "choose")]
)
def test_bad_input_is_refused_with_its_cause(given, cause):
    with pytest.raises(InputError, match=cause):
        plan("PVC", **{"thickness_mm": 4, "width_mm": 8, "depth_mm": 1} | given)
