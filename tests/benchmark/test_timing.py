import subprocess
import sys
import time

import numpy as np
import pytest

from thermolib.benchmark.timing import time_and_memory


def hold(size):
    block = np.ones(size, np.uint8)
    time.sleep(0.2)
    return block[0]


def test_the_peak_memory_of_a_call_and_of_a_command():
    assert time_and_memory(lambda: hold(300_000_000), held=10**9)["gb"] == pytest.approx(1.3, abs=0.05)
    command = [sys.executable, "-c", "import time; block = b'x' * 300_000_000; time.sleep(1)"]
    assert time_and_memory(lambda: subprocess.run(command, check=True), children=True)["gb"] == pytest.approx(
        0.3, abs=0.05
    )
