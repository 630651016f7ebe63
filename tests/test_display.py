import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
import pytest
import torch
from IPython.core.formatters import DisplayFormatter

from thermolib import load, plotting
from thermolib.nn import UNet
from thermolib.plotting import display, viewer


@pytest.fixture
def shown(monkeypatch):
    """The data and metadata of each output, as IPython formats them for a page."""
    outputs = []
    monkeypatch.setattr(display, "display", lambda thing: outputs.append(DisplayFormatter().format(thing)))
    monkeypatch.setattr(viewer, "display", lambda data, raw, metadata: outputs.append((data, metadata)))
    return outputs


def test_a_picture_carries_its_description(shown):
    display.show(plt.subplots()[0], "Empty axes.")
    ((data, metadata),) = shown
    assert "image/png" in data and metadata["image/png"]["alt"] == "Empty axes."


@pytest.mark.filterwarnings("error::FutureWarning")
@pytest.mark.parametrize("others", [{}, {"n": [1, 2], "name": ["$a$", None]}])
def test_a_table_keeps_its_values_and_leaves_missing_ones_blank(shown, others):
    table = pd.DataFrame({"x": [0.5, np.nan], "y": [0.25, 2.0], **others})
    display.show_table(table)
    ((data, _),) = shown
    rows = [line.split()[1:] for line in data["text/plain"].splitlines()[1:]]
    assert rows == ([["0.5", "0.25", "1", "$a$"], ["2.0", "2"]] if others else [["0.5", "0.25"], ["2.0"]])
    assert "tex2jax_ignore" in data["text/html"] and np.isnan(table.x[1])


def test_the_viewer_sends_its_widget_with_a_still_picture(shown, flash):
    (frames := viewer.Viewer(load(flash)))._ipython_display_()
    ((data, _),) = shown
    assert data["application/vnd.jupyter.widget-view+json"]["model_id"] == frames.widget.model_id and data["image/png"]


def shapes_in(figure):
    return [text.get_text() for text in figure.axes[0].texts if text.get_text()[:1].isdigit()]


def test_a_u_net_is_drawn_with_the_shapes_that_its_layers_give():
    figure = plotting.u_net(UNet(inputs=3, outputs=2, levels=2, width=4), torch.zeros(1, 3, 9, 20))
    assert shapes_in(figure) == ["3 × 9 × 20", "4 × 9 × 20", "8 × 5 × 10", "4 × 9 × 20", "2 × 9 × 20"]


def test_a_chain_of_tensors_is_drawn_to_the_scale_of_their_lengths():
    figure = plotting.tensor_chain({"curve": np.zeros(40), "features": np.zeros((6, 10))})
    curve, features = figure.axes[0].patches
    assert shapes_in(figure) == ["40", "6 × 10"] and curve.get_height() == 4 * features.get_height()
