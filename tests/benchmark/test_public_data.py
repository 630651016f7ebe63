"""The readers of the papers' downloads, on small look-alikes."""

import nbformat
import numpy as np
import pandas as pd
import pytest
from PIL import Image
from scipy import io

from thermolib import InputError
from thermolib.benchmark.irt_pvc import STEMS, find_plates
from thermolib.benchmark.phantom import VARIABLE, MeasuredPhantom
from thermolib.companion.runner import run_notebooks
from thermolib.simulation.panels import Panel
from thermolib.simulation.phantom import Phantom

PANEL = Panel("PVC", pixels=40, duration=0.1)


@pytest.fixture
def download(tmp_path, request):
    """The greys rise with the cover above a hole, unless the test's parameter is False."""
    recording, labels, covers, _ = PANEL.specimen()
    counts = np.pad(100 * (recording.frames - 250), ((0, 0), (0, 0), (0, 8)), "edge").astype(np.uint16)
    steps = 2 * covers if getattr(request, "param", True) else 6 - 2 * covers
    greys = np.pad(np.r_[0, 51 * steps][labels], ((0, 0), (0, 8))).astype(np.uint8)
    for folder in ("data", "labels/manual_mask"):
        (tmp_path / "pvc" / folder).mkdir(parents=True)
    for stem in STEMS:
        io.savemat(tmp_path / f"pvc/data/{stem}.mat", {"imageArray": np.moveaxis(counts, 0, -1)})
        Image.fromarray(greys).save(tmp_path / f"pvc/labels/manual_mask/{stem}.png")
    return tmp_path / "pvc"


@pytest.mark.parametrize("download", [True, False], indirect=True)
def test_a_plate_gives_each_hole_its_cover_whichever_way_the_greys_run(download):
    plate, truth = find_plates(download)[0].specimen(), PANEL.specimen()
    holes = truth.labels > 0
    np.testing.assert_array_equal(
        plate.depths_mm[plate.labels[:, :40][holes] - 1], truth.depths_mm[truth.labels[holes] - 1]
    )
    assert (plate.labels[:, -1] == -1).all()


def test_masks_that_say_nothing_of_depth_are_refused(download):
    for path in download.glob("labels/*/*.png"):
        Image.open(path).point(lambda grey: 255 * bool(grey)).save(path)
    with pytest.raises(InputError, match="order of their greys"):
        find_plates(download)


def test_a_missing_or_partial_download_says_what_is_expected(download):
    (download / "data/Z_007.mat").unlink()
    with pytest.raises(InputError, match=r"lacks 1 of .* data/Z_007.mat: it should hold"):
        find_plates(download)
    with pytest.raises(InputError, match="lacks 76"):
        find_plates(download / "elsewhere")


def test_the_notebooks_run_on_the_download(download, tmp_path):
    run_notebooks(["03", "04", "05", "06"], tmp_path / "out", "smoke", settings={"data_dir": str(download)})
    claims = pd.read_csv(tmp_path / "out/figures/claims.csv")
    assert set(claims[claims.data == "measured"]["item"]) >= {"Table 4", "Table 5", "Table 6", "Table 8", "Fig. 4"}


def test_the_phantom_notebook_runs_on_the_authors_layout(tmp_path):
    frames = Phantom(pixels=40).film().numpy()
    io.savemat(file := tmp_path / "steelRodsInEpoxy.mat", {VARIABLE: (frames + 20).T})  # its sections are (:, i, :)
    turned = MeasuredPhantom.of_file(file, 45).film().numpy()
    assert np.corrcoef(turned[:80].mean(axis=0).ravel(), Phantom(45, 40).film()[:80].mean(dim=0).ravel())[0, 1] > 0.95
    run_notebooks(["10"], tmp_path / "out", "smoke", settings={"data_file": str(file)})
    assert "nothing to score" in nbformat.writes(nbformat.read(tmp_path / "out/10_rod_phantom.ipynb", 4))
