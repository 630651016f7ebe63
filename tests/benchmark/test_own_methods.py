import json

import numpy as np
import pytest

from thermolib import InputError, benchmark, plotting, reconstruct_sections
from thermolib.benchmark.paper_a import prepared
from thermolib.benchmark.profiles import SMOKE
from thermolib.benchmark.workspace import Workspace
from thermolib.enhance.autoencoders import MaskedCAAE
from thermolib.enhance.classical import PPT, TSR, Raw
from thermolib.enhance.method import Method
from thermolib.enhance.pca import PCA
from thermolib.store import Job, experiment, shipped_weights


class Frame(Method):
    def __init__(self, number=0):
        self.number = number

    def transform(self, cooling):
        return cooling.rise[[self.number]]


def test_functions_and_classes_are_scored_as_they_now_stand(tmp_path, monkeypatch):
    def snr(methods):
        table = benchmark.enhancement(methods, out=tmp_path)
        assert {"method", "material", "snr_db", "contrast", "auc"} <= set(table) and "Untrained encoder" in set(
            table.method
        )
        assert table.faint_auc.mean() < table.auc.mean()
        return table.pivot_table("snr_db", "material", "method")

    def in_place(cooling):
        cooling.rise[...] *= 2
        return cooling.rise[[40]]

    first = snr({"class": Frame(40), "function": in_place, "raw": lambda cooling: Raw().transform(cooling)})
    np.testing.assert_allclose(first["class"], first["function"], atol=1e-3)
    np.testing.assert_allclose(first["raw"], first["Raw"], atol=0.05)
    monkeypatch.setattr(Frame, "transform", lambda self, cooling: cooling.rise[[-1]])
    assert (snr({"class": Frame(40)})["class"] - first["class"]).abs().min() > 0.1
    assert not list(tmp_path.rglob("*.json"))  # the shipped results were loaded, and the user's were not stored


def test_a_reconstruction_is_scored_like_the_shipped_ones(tmp_path):
    errors = benchmark.reconstruction({"mine": lambda *given: reconstruct_sections(*given, "fkmig")}, "smoke", tmp_path)
    assert errors.index.tolist() == list(range(-20, 71, 10)) and {"spectral", "hybrid_lrg"} < set(errors)
    np.testing.assert_allclose(errors["mine"], errors["fkmig"], rtol=1e-4)


@pytest.mark.parametrize(
    ("compare", "methods", "words"),
    [
        (benchmark.enhancement, {"mine": lambda cooling: cooling.curves}, "as_images"),
        (benchmark.enhancement, {"mine": lambda cooling: cooling.rise}, "1 to 32 images"),
        (benchmark.enhancement, {"mine": lambda cooling: np.nan * cooling.rise[:1]}, "finite"),
        (benchmark.enhancement, {"PCA": Frame()}, "another name"),
        (benchmark.reconstruction, {"mine": lambda surface, *_: surface}, r"\(n, depth, y\)"),
        (benchmark.reconstruction, {"fkmig": None}, "another name"),
    ],
)
def test_a_method_that_cannot_be_scored_is_told_why(tmp_path, compare, methods, words):
    with pytest.raises(InputError, match=words):
        compare(methods, out=tmp_path)


@pytest.mark.parametrize("method", [Raw(), TSR(), PPT(), PCA(), MaskedCAAE(steps=2)], ids=lambda method: method.name)
def test_a_method_takes_a_bare_array(method, plate):
    frames = plate.recording.frames
    np.testing.assert_array_equal(method.fit(frames).transform(frames), method.fit_transform(frames))
    with pytest.raises(InputError, match=r"\(time, y, x\)"):
        method.fit_transform(frames[0])


def test_every_name_gets_a_colour_of_its_own():
    colours = plotting.palette(["PCA", "ICA", "mine", "ICA"])
    assert colours["PCA"] == plotting.COLOURS["PCA"] and len(set(colours.values())) == 3


def test_cached_specimens_cannot_be_changed_in_place():
    panel = SMOKE.panels("PVC")[0]
    (recording, *truth), cooling = panel.specimen(), prepared(panel)[0]
    for array in (recording.frames, recording.times, *truth, cooling.rise, cooling.curves, cooling.times):
        with pytest.raises(ValueError, match="read-only"):
            array[...] = 0


@experiment(probe={})
def train(steps):
    return {"steps": steps}


def test_later_notebooks_get_the_networks_that_were_trained_in_their_folder(tmp_path, monkeypatch):
    with pytest.raises(InputError, match="no e2e_cmp at the paper's size"):
        Workspace("paper", tmp_path).weights("e2e_cmp")
    for profile, steps in (("paper", 9), ("laptop", 3)):
        assert Workspace(profile, tmp_path).train({"e2e_cmp": Job(train, steps=steps)})["e2e_cmp"]["steps"] == steps
    assert [Workspace(profile, tmp_path).weights("e2e_cmp")["steps"] for profile in ("paper", "laptop")] == [9, 3]
    assert Workspace("laptop", tmp_path / "other").weights("e2e_cmp") is shipped_weights("e2e_cmp")
    note = tmp_path / "store/trained/laptop/e2e_cmp.json"  # now as 0.4 wrote it, with the version that it shipped
    note.write_text(json.dumps([json.loads(note.read_text())[0], "train_network()", ["mine", "316612b7a42f95e5"]]))
    assert Workspace("laptop", tmp_path).weights("e2e_cmp")["steps"] == 3
    monkeypatch.setitem(shipped_weights("e2e_cmp"), "provenance", {"digest": "after an upgrade"})
    assert Workspace("laptop", tmp_path).weights("e2e_cmp") is shipped_weights("e2e_cmp")
