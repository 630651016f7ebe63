"""Bars show in a terminal and never in a log."""

import io
import sys

import numpy as np
import pytest
import torch

import thermolib
from thermolib.companion import runner
from thermolib.nn import optimise
from thermolib.progress import NO_BARS_VARIABLE, progress

COUNTS = """# %%
from thermolib.progress import progress

for _ in progress(range(3), "in the kernel", delay_s=0):
    pass
"""


class Screen(io.StringIO):
    is_terminal = False

    def isatty(self):
        return self.is_terminal


@pytest.fixture(params=[True, False], ids=["terminal", "log"])
def screen(request, monkeypatch):
    """For a test to put in place of stderr. Bars appear at once."""
    monkeypatch.delenv(NO_BARS_VARIABLE, raising=False)
    monkeypatch.setattr(progress, "__defaults__", (None, 0))
    screen = Screen()
    screen.is_terminal = request.param
    return screen


def assert_shown_only_in_a_terminal(screen, *labels):
    written = screen.getvalue()
    assert all(label in written for label in labels) if screen.is_terminal else written == ""


def test_reading_and_training(screen, monkeypatch, tmp_path):
    monkeypatch.setattr(sys, "stderr", screen)
    np.save(tmp_path / "film.npy", np.random.default_rng(0).random((20, 4, 6)))
    thermolib.load(tmp_path / "film.npy", time_axis="first")
    line = torch.nn.Linear(1, 1)
    optimise(line, lambda step: line.weight.square().sum(), steps=2, learning_rate=0.1)
    assert_shown_only_in_a_terminal(screen, "reading", "training")


def test_a_notebook_s_cells_and_the_bars_of_its_kernel(screen, monkeypatch, tmp_path):
    monkeypatch.setattr(sys, "stderr", screen)
    (tmp_path / "counting.py").write_text(COUNTS)
    notebook = runner.execute(tmp_path / "counting.py", {})
    assert_shown_only_in_a_terminal(screen, "counting", "in the kernel")
    assert notebook.cells[0].outputs == []
