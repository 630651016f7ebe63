import ast
import re
from graphlib import TopologicalSorter
from importlib import metadata

import pytest
from packaging.specifiers import SpecifierSet

import thermolib
from thermolib import benchmark
from thermolib.companion.catalogue import PACKAGE, all_notebooks

OUR_OWN = (*range(11, 18), 20, 22, 23)  # the notebooks that are about no paper
LAYERS = [
    ["companion"],
    ["benchmark"],
    ["inspection", "location"],
    ["plotting"],
    ["enhance", "reconstruct", "simulation"],
    ["nn", "recording", "heat"],
    ["store"],
]


def modules_and_imports():
    """Each module of the package, with those that it imports anywhere: in a function or for type checking too."""
    paths = {
        ".".join(path.relative_to(PACKAGE.parent).with_suffix("").parts).removesuffix(".__init__"): path
        for path in PACKAGE.rglob("*.py")
    }

    def imported(node):
        if isinstance(node, ast.ImportFrom):
            assert not node.level, "imports are absolute"
            return [name if (name := f"{node.module}.{alias.name}") in paths else node.module for alias in node.names]
        return [alias.name for alias in node.names] if isinstance(node, ast.Import) else []

    return {
        module: {name for node in ast.walk(ast.parse(path.read_bytes())) for name in imported(node)} & paths.keys()
        for module, path in paths.items()
    }


IMPORTS = modules_and_imports()


def modules_in(*packages):
    return {module for module in IMPORTS if f"{module}.".split(".")[1] in packages}


def imported_by(modules):
    return {name for module in modules for name in IMPORTS[module]}


@pytest.mark.parametrize("height", range(len(LAYERS)))
def test_imports_point_one_way(height):
    not_below = modules_in(*(name for layer in LAYERS[: height + 1] for name in layer))
    for package in LAYERS[height]:
        own = modules_in(package)
        assert imported_by(own) and not imported_by(own) & not_below - own


def test_no_modules_import_each_other_in_a_circle():
    assert len(list(TopologicalSorter(IMPORTS).static_order())) == len(IMPORTS)  # a circle raises CycleError


def test_the_tools_reach_no_simulator_that_they_are_tested_on():
    reached = modules_in("inspection", "location", "recording")
    while further := imported_by(reached) - reached:
        reached |= further
    assert "thermolib.nn.unet" in reached and not reached & modules_in("simulation")


def test_the_package_knows_no_notebook_by_name():
    names = re.compile("|".join(path.stem for path in all_notebooks()))
    assert not [path.name for path in PACKAGE.rglob("*.py") if names.search(path.read_text(encoding="utf-8"))]


def test_the_papers_notebooks_import_from_a_few_modules_that_are_all_in_the_reference():
    trees = [ast.parse(path.read_bytes()) for path in all_notebooks() if int(path.stem[:2]) not in OUR_OWN]
    nodes = [node for tree in trees for node in ast.walk(tree) if isinstance(node, ast.ImportFrom)]
    names = {f"{node.module}.{alias.name}" for node in nodes for alias in node.names}
    doors = {name if name in IMPORTS else name.rsplit(".", 1)[0] for name in names if name.startswith("thermolib.")}
    assert "thermolib.enhance" in doors and len(doors) <= 10 and all(door.count(".") <= 1 for door in doors)
    reference = (PACKAGE.parent / "docs/api.md").read_text(encoding="utf-8")
    assert doors <= set(re.findall(r"automodule:: (\S+)", reference))


def test_the_public_functions_have_examples():
    names = set(thermolib.__all__) - {"InputError", "slab"}
    public = [benchmark.enhancement, benchmark.reconstruction, *(getattr(thermolib, name) for name in names)]
    assert not [item.__name__ for item in public if ">>>" not in item.__doc__]


def test_every_pinned_package_installs_on_the_first_python_3_11():
    pins = (PACKAGE.parent / "constraints.txt").read_text(encoding="utf-8").split()
    needs = {f"{d.name}=={d.version}": d.metadata.get("Requires-Python", "") for d in metadata.distributions()}
    assert len(needs.keys() & pins) > 100
    assert not [pin for pin in pins if "3.11.0" not in SpecifierSet(needs.get(pin, ""))]
