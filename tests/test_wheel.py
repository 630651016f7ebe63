import os
import subprocess
import sys
import zipfile

from thermolib.runner import PACKAGE, all_notebooks


def test_the_wheel_works_outside_the_checkout(tmp_path):
    build = [sys.executable, "-m", "build", "--wheel", "--no-isolation", "--outdir", tmp_path, PACKAGE.parent]
    subprocess.run(build, check=True, capture_output=True)
    with zipfile.ZipFile(next(tmp_path.glob("*.whl"))) as wheel:
        wheel.extractall(tmp_path / "site")
        assert not [name for name in wheel.namelist() if name.endswith((".ipynb", ".pyc", "conftest.py"))]

    def python(*arguments):
        environment = os.environ | {"PYTHONPATH": str(tmp_path / "site")}
        done = subprocess.run(
            [sys.executable, *arguments], cwd=tmp_path, env=environment, capture_output=True, text=True
        )
        assert done.returncode == 0, done.stderr
        return done.stdout

    script = (
        "import numpy, thermolib; thermolib.reconstruct_sections(numpy.ones((1, 256, 8))); print(thermolib.__file__)"
    )
    assert python("-c", script).startswith(str(tmp_path / "site"))
    python("-m", "thermolib", "init", "mine")
    assert len(list((tmp_path / "mine").glob("*.py"))) == len(all_notebooks())
    python("-m", "thermolib", "run", "mine/05_denoising_pcs.py", "--out", "run")
    assert [path.name for path in (tmp_path / "run/store").iterdir()] == ["used"]  # nothing had to be computed
