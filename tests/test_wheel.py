import os
import subprocess
import sys
import zipfile

import numpy as np

from thermolib import metrics
from thermolib.companion.catalogue import PACKAGE, all_notebooks


def test_the_wheel_works_outside_the_checkout(tmp_path, flash, buried):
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

    assert python("-c", "import thermolib; print(thermolib.__file__)").startswith(str(tmp_path / "site"))
    python("-m", "thermolib", "init", "mine")
    assert len(list((tmp_path / "mine").glob("*.py"))) == len(all_notebooks())
    python("-m", "thermolib", "run", "mine/05_denoising_pcs.py", "--out", "run")
    assert [path.name for path in (tmp_path / "run/store").iterdir()] == ["used"]  # nothing had to be computed

    np.save(tmp_path / "flash.npy", flash)
    python("-m", "thermolib", "inspect", "flash.npy", "--out", "inspected")
    assert np.load(tmp_path / "inspected/results.npz")["latent"].shape == (32, 12, 16)

    np.save(tmp_path / "buried.npy", buried.frames)
    options = "--fps 5 --diffusivity 3e-7 --pixel-mm 0.5 --depth-mm 12 --pulse-s 4 --heating-start 6"
    python("-m", "thermolib", "reconstruct", "buried.npy", *options.split(), "--out", "rebuilt")
    assert metrics.iou(np.load(tmp_path / "rebuilt/results.npz")["volume"] > 0.5, buried.truth) > 0.7
    assert (tmp_path / "rebuilt/report.html").read_text(encoding="utf-8").count('src="data:image/png') == 5
