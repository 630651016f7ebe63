"""What `thermolib inspect` writes for several recordings, and how a report looks in a real browser."""

import nbformat
import numpy as np
import pandas as pd
import pytest
import tifffile

from thermolib import inspect, load
from thermolib.cli import main
from thermolib.companion.batch import folder_names, write_reports
from thermolib.errors import InputError, with_flags
from thermolib.plotting.viewer import Viewer


@pytest.fixture(scope="module")
def batch(tmp_path_factory, plate):
    folder = tmp_path_factory.mktemp("batch")
    (folder / "=bad&lt;.npy").write_text("no array")
    np.save(folder / "good.npy", plate.recording.frames)
    options = {"fps": 10, "pixel_mm": 100 / 48, "material": "PVC", "profile": "smoke"}
    with pytest.raises(InputError, match="1 of the 2 recordings failed"):
        write_reports("11", [str(folder / "=bad&lt;.npy"), str(folder / "good.npy")], options, folder / "out")
    return folder / "out"


def test_one_bad_file_does_not_stop_the_rest_and_its_name_stays_text(batch):
    bad, good = pd.read_csv(batch / "summary.csv").itertuples()
    assert bad.recording == "'=bad&lt;.npy" and bad.error and pd.isna(bad.findings)
    assert good.findings == len(pd.read_csv(batch / "good/defects.csv")) > 9 and good.inspected_percent > 95
    page = (batch / "index.html").read_text(encoding="utf-8")
    assert "=bad&amp;lt;.npy" in page and "bad&lt;" not in page and 'href="good/report.html"' in page
    assert "2 recordings: 1 with findings, 0 without, 1 failed" in " ".join(page.split())


def test_a_recording_with_no_verdict_is_counted_apart_and_named_by_its_folder(tmp_path, flash, capsys):
    quick = ["--quick", "--time-axis", "first"]
    paths = [tmp_path / "partA/run.npy", tmp_path / "partB/run.npy"]
    for path, frames in zip(paths, (flash, np.random.default_rng(0).normal(295, 0.02, flash.shape)), strict=True):
        path.parent.mkdir()
        np.save(path, frames)
    assert main(["inspect", *map(str, paths), *quick, "--out", str(tmp_path / "both")]) == 3
    summary = pd.read_csv(tmp_path / "both/summary.csv")
    assert summary.recording.tolist() == ["partA/run.npy", "partB/run.npy"] and summary.valid.tolist() == [True, False]
    page = " ".join((tmp_path / "both/index.html").read_text(encoding="utf-8").split())
    assert "0 with findings, 1 without, 1 with no verdict, 0 failed" in page

    assert main(["inspect", str(paths[1]), *quick, "--out", str(tmp_path / "one")]) == 3
    assert "lamp fired" in capsys.readouterr().err and inspect(paths[1], time_axis="first").name == "partB/run.npy"


def test_every_recording_gets_a_folder_of_its_own():
    paths = ["a/x.mat", "b/X.npy", "x_2.npy", "earlier.npy", "-.npy", "index.html.zip"]
    assert folder_names(paths) == ["x", "X_2", "x_2_2", "earlier_2", "recording", "index.html_2"]


def test_the_maps_are_saved_as_32_bit_tiff(batch):
    with np.load(batch / "good/results.npz") as results:
        for name in ("defect_map", "depth_mm", "labels"):
            saved = tifffile.imread(batch / f"good/{name}.tif")
            assert saved.itemsize == 4
            np.testing.assert_allclose(saved, results[name], rtol=1e-6)


def test_the_saved_notebook_shows_a_still_picture_in_place_of_the_viewer(batch):
    cells = nbformat.read(batch / "good/11_inspect_your_recording.ipynb", 4).cells
    ((output,),) = [cell.outputs for cell in cells if cell.source.startswith("Viewer(")]
    assert set(output.data) == {"image/png", "text/plain"}


def test_the_first_screen_shows_the_verdict_the_map_and_the_list(browser, batch):
    page = browser.new_page(viewport={"width": 1280, "height": 800})
    page.goto((batch / "good/report.html").as_uri())
    picture = page.get_by_alt_text("The defect map")
    for part in (page.get_by_text("of the frame that was inspected"), picture, page.locator("table").first):
        box = part.bounding_box()
        assert box["x"] + box["width"] <= 1280 and box["y"] + box["height"] <= 800
    assert picture.bounding_box()["height"] > 400
    assert all(len(image.get_attribute("alt")) > 15 for image in page.locator("img").all())
    assert "No description" not in page.content()
    page.set_viewport_size({"width": 400, "height": 800})
    assert page.evaluate("document.documentElement.scrollWidth") <= 400


def test_the_viewer_counts_frames_and_pixels_as_the_file_does(flash):
    viewer = Viewer(load(flash, frames="4::3", crop="2:10,4:"))
    assert (viewer.slider.min, viewer.slider.max, viewer.slider.step, viewer.slider.continuous_update) == (
        4,
        37,
        3,
        True,
    )
    picture, curve = bytes(viewer.picture.value), bytes(viewer.curve.value)
    viewer.slider.value = 19
    assert viewer.index == 5 and viewer.picture.value != picture
    viewer.click({"relativeX": 55, "relativeY": 70, "boundingRectWidth": 120, "boundingRectHeight": 80})
    assert viewer.recording.window.file_pixel(*viewer.pixel) == (9, 9) and viewer.curve.value != curve


def test_an_error_names_the_parameter_in_python_and_the_flag_in_a_shell():
    error = InputError("Give --time-axis or less --bin for a--fps.npy, and --out.")
    assert str(error) == "Give `time_axis` or less `binning` for a--fps.npy, and --out."
    assert with_flags(str(error)) == "Give --time-axis or less --bin for a--fps.npy, and --out."
