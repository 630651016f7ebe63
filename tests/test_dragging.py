import base64
import io
import re

import matplotlib.pyplot as plt
import numpy as np
import pytest
from PIL import Image

from thermolib import plotting
from thermolib.plotting import dragging

CONTROLS = {"red": [0, 0.5, 1], 'blue "<b>': [0, 1]}


def swatch(red, blue):
    figure, axes = plt.subplots(figsize=(3, 2), layout="constrained")
    axes.set(facecolor=(red, 0, blue), ylim=(0, 10 ** (4 * red)))  # its labels grow wider
    return figure


def pixels(address):
    return np.array(Image.open(io.BytesIO(base64.b64decode(address.split(",")[-1]))).convert("RGB")) / 255


def shows(address, red, blue):
    picture = pixels(address)
    return np.allclose(picture[len(picture) // 2, picture.shape[1] // 2], (red, 0, blue), atol=0.03)


@pytest.fixture
def output(monkeypatch):
    bundle = {}
    monkeypatch.setattr(dragging, "display", lambda data, raw, metadata: bundle.update(data))
    return bundle


def test_where_no_script_runs_the_start_is_the_only_picture(output):
    plotting.slider(swatch, CONTROLS, (0.5, 1), "A <swatch>.")
    (still,) = re.findall(r'<img src="(.*?)" alt="A &lt;swatch&gt;."', output["text/html"])
    assert output["text/html"].count("<img") == 1 and shows(still, 0.5, 1) and shows(output["image/png"], 0.5, 1)


def test_the_axes_stay_in_place_though_their_labels_change(output):
    plotting.slider(swatch, CONTROLS, (1, 1), "")
    frames = [pixels(frame) for frame in re.search('data-frames="(.*?)"', output["text/html"])[1].split()]
    widths = [(np.median(frame[..., 1], axis=0) < 0.2).sum() for frame in frames]  # of the coloured part
    assert len(frames) == 6 and min(widths) > 100 and np.ptp(widths) <= 2


def test_few_draws_only_the_start_and_the_end(output):
    drawn = []
    plotting.slider(lambda *case: drawn.append(case) or swatch(*case), CONTROLS, (0, 1), "", few=True)
    assert drawn == [(0, 1), (1, 1)]


def test_the_mouse_and_the_keyboard_choose_the_picture_with_no_network(output, browser):
    plotting.slider(swatch, CONTROLS, (0.5, 1), "A swatch.")
    page = browser.new_page(offline=True)
    page.set_content(2 * output["text/html"])
    first, second = page.locator(".thermolib-slider").all()
    red, blue = (second.get_by_role("slider", name=name) for name in CONTROLS)
    red.drag_to(red, target_position={"x": red.bounding_box()["width"] - 1, "y": 5})
    assert shows(second.locator("img").get_attribute("src"), 1, 1)
    blue.press("ArrowLeft")
    red.press("ArrowLeft")
    assert shows(second.locator("img").get_attribute("src"), 0.5, 0)
    assert second.locator("b").all_inner_texts() == ["0.5", "0"] and blue.get_attribute("aria-valuetext") == "0"
    assert shows(first.locator("img").get_attribute("src"), 0.5, 1)
    assert "still" not in page.inner_text("body")
