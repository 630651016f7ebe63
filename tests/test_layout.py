import ast
import re
from importlib import import_module, metadata

import pytest
from packaging.specifiers import SpecifierSet

import thermolib
from thermolib import benchmark
from thermolib.companion.runner import PACKAGE, all_notebooks

LAYERS = [
    ["companion"],
    ["benchmark"],
    ["inspection", "location"],
    ["plotting"],
    ["enhance", "reconstruct", "simulation"],
    ["nn", "recording"],
    ["store"],
]


@pytest.mark.parametrize("height", range(len(LAYERS)))
def test_imports_point_one_way(height):
    for package in LAYERS[height]:
        text = "".join(path.read_text(encoding="utf-8") for path in (PACKAGE / package).rglob("*.py"))
        imported = {
            (node.module if "." in node.module else f"thermolib.{alias.name}").split(".")[1]
            for node in ast.walk(ast.parse(text))
            if isinstance(node, ast.ImportFrom) and node.module.startswith("thermolib")
            for alias in node.names
        }
        assert imported and not imported & {name for layer in LAYERS[: height + 1] for name in layer} - {package}


def test_the_package_knows_no_notebook_by_name():
    names = re.compile("|".join(path.stem for path in all_notebooks()))
    assert not [path.name for path in PACKAGE.rglob("*.py") if names.search(path.read_text(encoding="utf-8"))]


def test_the_public_functions_have_examples():
    public = [getattr(module, name) for module in (thermolib, benchmark) for name in module.__all__]
    public.remove(import_module("thermolib.errors").InputError)
    assert not [item.__name__ for item in public if ">>>" not in item.__doc__]


def test_every_pinned_package_installs_on_the_first_python_3_11():
    pins = (PACKAGE.parent / "constraints.txt").read_text(encoding="utf-8").split()
    needs = {f"{d.name}=={d.version}": d.metadata.get("Requires-Python", "") for d in metadata.distributions()}
    assert len(needs.keys() & pins) > 100
    assert not [pin for pin in pins if "3.11.0" not in SpecifierSet(needs.get(pin, ""))]
