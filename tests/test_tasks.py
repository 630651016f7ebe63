import ast
import runpy
import subprocess
import sys
import tomllib
from importlib import metadata

import pytest
from packaging.requirements import Requirement
from packaging.utils import canonicalize_name

from thermolib.companion.catalogue import PACKAGE, all_notebooks

ROOT = PACKAGE.parent


@pytest.mark.parametrize(
    "failing", ["ruff", "smoke", "tests/try_this.py", "--nbval", "sphinx", "tests/browse_book.py", None]
)
def test_one_failing_check_fails_them_all(failing, tmp_path, monkeypatch):
    test, environments = runpy.run_path(str(ROOT / "tasks.py"))["test"], {}

    def run(command, env, check, **_):
        environments.update(dict.fromkeys(command, env))
        if check and failing in command:
            raise subprocess.CalledProcessError(1, command)

    monkeypatch.setattr(subprocess, "run", run)
    monkeypatch.setitem(test.__globals__, "BUILD", tmp_path)  # the real smoke run may be under way
    if failing:
        with pytest.raises((SystemExit, subprocess.CalledProcessError), match=failing):
            test()
    else:
        test()
        assert environments["--nbval"]["THERMOLIB_LOAD_ONLY"] == "1"
        assert {f"notebooks/{path.stem}.ipynb" for path in all_notebooks()} <= environments.keys()


def test_whatever_is_imported_is_declared_with_a_lower_bound():
    project = tomllib.loads((ROOT / "pyproject.toml").read_text(encoding="utf-8"))["project"]
    extras = project["optional-dependencies"]
    requirements = map(Requirement, project["dependencies"] + extras["cluster"] + extras["video"] + extras["fipy"])
    bounded = {canonicalize_name(requirement.name) for requirement in requirements if requirement.specifier}
    trees = [ast.parse(path.read_bytes()) for path in [*PACKAGE.rglob("*.py"), *all_notebooks()]]
    nodes = [node for tree in trees for node in ast.walk(tree)]
    modules = [alias.name for node in nodes if isinstance(node, ast.Import) for alias in node.names]
    modules += [node.module for node in nodes if isinstance(node, ast.ImportFrom)]
    foreign = {module.split(".")[0] for module in modules} - sys.stdlib_module_names - {"thermolib"}
    providers = metadata.packages_distributions()
    assert "numpy" in foreign
    assert not [module for module in foreign if not bounded & set(map(canonicalize_name, providers[module]))]
