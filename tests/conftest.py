import ast
import os
import shutil
from pathlib import Path
from types import SimpleNamespace

import matplotlib
import numpy as np
import pytest
import torch
from hypothesis import settings

from thermolib import prepare
from thermolib.companion.catalogue import find_notebook
from thermolib.simulation import sources
from thermolib.simulation.panels import Panel

matplotlib.use("Agg")
settings.register_profile("quick", max_examples=20, deadline=None, derandomize=True, database=None)
settings.load_profile("quick")


@pytest.fixture(scope="session")
def samples():
    if "THERMOLIB_SAMPLES" not in os.environ:
        pytest.skip("set THERMOLIB_SAMPLES to a folder of third-party recordings (see docs/contributing.md)")
    return Path(os.environ["THERMOLIB_SAMPLES"])


@pytest.fixture(scope="module")
def browser():
    program = next(filter(None, map(shutil.which, ("chromium", "chromium-browser", "google-chrome", "chrome"))), None)
    if not program:
        pytest.skip("there is no Chromium or Chrome on the PATH")
    from playwright.sync_api import sync_playwright

    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=program)


def definitions(number):
    """The functions, classes and constants of a notebook, without running its other lines."""

    def is_definition(statement):
        if isinstance(statement, ast.Assign):
            name = ast.unparse(statement.targets[0])
            return name.isupper() and len(name) > 1  # a single capital is an equation's symbol
        return isinstance(statement, ast.Import | ast.ImportFrom | ast.FunctionDef | ast.ClassDef)

    path, names = find_notebook(number), {"__name__": "__main__"}
    body = filter(is_definition, ast.parse(path.read_text(encoding="utf-8")).body)
    exec(compile(ast.Module(list(body), []), path, "exec"), names)
    return SimpleNamespace(**names)


@pytest.fixture(scope="session")
def defined_in():
    return definitions


@pytest.fixture(scope="session")
def plate():
    """A small flashed PVC plate, filmed for 54 s."""
    return Panel("PVC", seed=3, pixels=48, duration=0.3).specimen()


@pytest.fixture(scope="session")
def cooling(plate):
    return prepare(plate.recording, samples=64)


@pytest.fixture
def flash():
    """(40, 12, 16) float32: three cold frames, then 1/√t on a patterned 295 K ground."""
    rng = np.random.default_rng(0)
    rise = np.r_[np.zeros(3), 10 / np.sqrt(np.arange(1, 38))]
    frames = 295 + rise[:, None, None] * rng.uniform(0.9, 1.1, (12, 16)) + rng.normal(0, 0.02, (40, 12, 16))
    return frames.round(3).astype(np.float32)


@pytest.fixture(scope="session")
def buried():
    """A rod in a slab 24 px thick, as a camera saves it: Fo = 0.24, heated from frame 6 to 26, on patterned 295 K."""
    field = torch.from_numpy(sources.draw([sources.rod(np.array([10, 18, 22]), 7, 8, 35)], (24, 36, 48), 2))[None]
    rise = np.pad(20 * sources.film(field, 2, 0.24, 300, 20)[0].numpy(), ((6, 0), (0, 0), (0, 0)))
    rng = np.random.default_rng(0)
    frames = 295 + rng.normal(0, 0.2, rise.shape[1:]) + rise + rng.normal(0, 0.025, rise.shape)
    truth = sources.coarsen(field, 2)[0].numpy() > 0.5
    return SimpleNamespace(frames=frames.astype(np.float32), rise=rise, truth=truth)
