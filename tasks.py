"""The project's chores, on Linux, macOS and Windows. Each first installs thermolib into .venv if that is needed."""

from __future__ import annotations

import argparse
import os
import shutil
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

ROOT = Path(__file__).resolve().parent
VENV, BUILD = ROOT / ".venv", ROOT / "build"
ONE_THREAD = {"OMP_NUM_THREADS": "1", "LOKY_MAX_CPU_COUNT": "1"}  # two torch processes that share cores crawl
LOAD_ONLY = ONE_THREAD | {"THERMOLIB_LOAD_ONLY": "1"}  # a stale result fails, and is not recomputed for hours


def python_in(venv: Path) -> Path:
    """The interpreter of a virtual environment."""
    return venv / ("Scripts/python.exe" if os.name == "nt" else "bin/python")


def run(module: str, *arguments: str | Path, venv: Path = VENV, environment: dict[str, str] | None = None) -> None:
    """Runs `python -m module` in the checkout, and raises if it fails."""
    print(module, *arguments, flush=True)
    command = [python_in(venv), "-m", module, *arguments]
    subprocess.run(command, cwd=ROOT, env=os.environ | (environment or {}), check=True)


def emptied(folder: Path) -> Path:
    """`folder`, once whatever an earlier run left there is gone."""
    if folder.exists():
        shutil.rmtree(folder)
    return folder


def install(venv: Path, constraints: Path) -> None:
    """Installs the checkout into `venv`, unless that was done with the same requirements and constraints."""
    wanted, done = (ROOT / "pyproject.toml").read_bytes() + constraints.read_bytes(), venv / ".installed"
    if not done.exists() or done.read_bytes() != wanted:
        if not (3, 11) <= sys.version_info < (3, 15):
            sys.exit(f"The pinned packages need Python 3.11 to 3.14, and this is {sys.version.split()[0]}.")
        subprocess.run([sys.executable, "-m", "venv", venv], check=True)
        run("pip", "install", "--quiet", "--constraint", constraints, "--editable", ".[book,test]", venv=venv)
        done.write_bytes(wanted)


def setup() -> None:
    """Only install."""
    install(VENV, ROOT / "constraints.txt")


def figures() -> None:
    """Run every notebook and redraw figures/."""
    run("thermolib", "run", "--out", BUILD / "figures")
    shutil.copytree(BUILD / "figures/figures", ROOT / "figures", dirs_exist_ok=True)


def book() -> None:
    """Build the website in build/book. A warning, such as a broken link, is an error."""
    options = ["--quiet", "--fail-on-warning", "--fresh-env", "--conf-dir", "docs", "--doctree-dir", "build/doctrees"]
    run("sphinx", *options, ".", "build/book", environment=ONE_THREAD)


def browsed() -> None:
    """Build the book, and then try it in a browser."""
    book()
    run("pytest", "-q", "tests/browse_book.py", environment=ONE_THREAD)


def lab() -> None:
    """Open the notebooks in JupyterLab."""
    run(
        "jupyterlab",
        "--ServerApp.root_dir=.",
        "--ServerApp.contents_manager_class=thermolib.companion.lab.Contents",
        "--LabApp.default_url=/lab/tree/notebooks/00_start_here.ipynb",
        f"--LabApp.app_settings_dir={ROOT / 'docs/lab'}",
        environment={"JUPYTER_PATH": str(VENV / "share/jupyter")},
    )


def notebooks(*chosen: str) -> None:
    """Rewrite the committed .ipynb files and figures from the .py sources: all, or those named, such as 03 04."""
    for names in (chosen, ["00"]):  # the front page quotes the others' claims, so it runs again once those are in
        run("thermolib", "run", *names, "--out", emptied(BUILD / "notebooks"))
        run("thermolib", "promote", BUILD / "notebooks")


def lint() -> None:
    """Check the style and the types."""
    run("ruff", "check", ".")
    run("ruff", "format", "--check", ".")
    run("mypy")


def unit() -> None:
    """Run the tests and the docstrings' examples."""
    run("pytest", "-q", environment=ONE_THREAD)


def smoke() -> None:
    """Compute every notebook at the smoke profile."""
    out = emptied(BUILD / "smoke")
    run("thermolib", "run", "--profile", "smoke", "--recompute", "--out", out, environment=ONE_THREAD)


def tried() -> None:
    """Run smoke, and then each notebook with the change that its "Try this" suggests."""
    smoke()
    run("pytest", "-q", "tests/try_this.py", environment=ONE_THREAD)


def committed() -> None:
    """Check that the committed notebooks give their outputs again, from stored results alone."""
    executed = sorted(f"notebooks/{path.name}" for path in ROOT.glob("notebooks/*.ipynb"))
    run("pytest", "-q", "--nbval", "--nbval-current-env", *executed, environment=LOAD_ONLY)


def test() -> None:
    """Run lint, and then tried, unit, committed and browsed, two at a time."""
    lint()
    with ThreadPoolExecutor(2) as pool:
        checks = {check.__name__: pool.submit(check) for check in (tried, unit, committed, browsed)}  # longest first
        try:
            failures = [f"{name}: {error}" for name, check in checks.items() if (error := check.exception())]
        finally:
            pool.shutdown(cancel_futures=True)  # so that Ctrl-C starts no further check
    if failures:
        sys.exit("\n".join(["These checks failed:", *failures]))
    print("All checks passed.")


def lowest() -> None:
    """Try the lower bounds of pyproject.toml in build/lowest. It needs Python 3.11 or 3.12, for their wheels."""
    import tomllib  # an older Python lacks it, and must get as far as being told so

    project = tomllib.loads((ROOT / "pyproject.toml").read_text(encoding="utf-8"))["project"]
    bounds = project["dependencies"] + [name for extra in project["optional-dependencies"].values() for name in extra]
    venv, pins = BUILD / "lowest", BUILD / "lowest.txt"
    BUILD.mkdir(exist_ok=True)
    pins.write_text("\n".join(bound.replace(">=", "==") for bound in bounds), encoding="utf-8")
    install(venv, pins)
    tests = [
        f"tests/{name}" for name in ("companion", "enhance", "recording", "store", "test_cli.py", "test_display.py")
    ]
    run("pytest", "-q", *tests, venv=venv, environment=ONE_THREAD)
    out = emptied(BUILD / "lowest-run")
    run("thermolib", "run", "02", "08", "12", "--profile", "smoke", "--out", out, venv=venv, environment=ONE_THREAD)
    run("thermolib", "run", "05", "13", "--out", out, venv=venv, environment=LOAD_ONLY)


def lock() -> None:
    """Write the versions that are in .venv to constraints.txt."""
    frozen = subprocess.check_output([python_in(VENV), "-m", "pip", "freeze", "--exclude-editable"], text=True)
    (ROOT / "constraints.txt").write_text(frozen.replace("+cpu\n", "\n"), encoding="utf-8", newline="\n")


def main() -> None:
    """Runs the task that the command line names."""
    parser = argparse.ArgumentParser(description=__doc__)
    commands = parser.add_subparsers(required=True, metavar="TASK")
    checks = (lint, unit, smoke, tried, committed, browsed, lowest)
    for task in (figures, test, book, lab, notebooks, setup, *checks, lock):
        command = commands.add_parser(task.__name__, help=task.__doc__)
        command.set_defaults(task=task, names=[])
        if task is notebooks:
            command.add_argument("names", nargs="*", metavar="NOTEBOOK")
    options = parser.parse_args()
    try:
        if options.task is not lowest:
            setup()
        options.task(*options.names)
    except subprocess.CalledProcessError as error:
        sys.exit(error.returncode)  # the program has said why
    except KeyboardInterrupt:
        sys.exit(130)


if __name__ == "__main__":
    main()
