"""Trains the masked autoencoder in a second process, on half of the cores, while a report goes on with the rest.

A thread would wait for Python's lock at each of the network's small operations.
"""

import gc
import io
import json
import os
import sys
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from dataclasses import asdict
from functools import cache, partial
from importlib import import_module
from subprocess import DEVNULL, PIPE, Popen
from typing import TYPE_CHECKING

import joblib
import numpy as np
from threadpoolctl import threadpool_limits

if TYPE_CHECKING:
    from thermolib.enhance import MaskedCAAE
    from thermolib.recording.preprocessing import Cooling


@cache
def stand_by() -> Popen[bytes] | None:
    """Starts the process, if there is a core for it. Call it first, and both processes import torch at once."""
    if not (threads := joblib.cpu_count() // 2):
        return None
    environment = os.environ | {"OMP_NUM_THREADS": str(threads)}
    return Popen([sys.executable, "-P", "-m", __name__], stdin=PIPE, stdout=PIPE, stderr=DEVNULL, env=environment)


def fit_transform(method: "MaskedCAAE", cooling: "Cooling") -> Callable[[], np.ndarray]:
    """Begins `method.fit_transform(cooling)`, and gives a function that waits for its images."""
    import torch

    process, threads = stand_by(), torch.get_num_threads()
    stand_by.cache_clear()  # a process serves once
    if not process:
        return partial(method.fit_transform, cooling)
    np.savez(question := io.BytesIO(), rise=cooling.rise, times=cooling.times, settings=json.dumps(asdict(method)))
    answer = ThreadPoolExecutor(1).submit(process.communicate, question.getvalue())
    torch.set_num_threads(half := max(1, threads // 2))  # more threads than cores make both processes crawl
    limits = threadpool_limits(half, "blas")

    def images() -> np.ndarray:
        packed, _ = answer.result()
        torch.set_num_threads(threads)
        limits.restore_original_limits()
        # A training that failed there is repeated here, where its error shows.
        return method.fit_transform(cooling) if process.returncode else np.load(io.BytesIO(packed))

    return images


def _serve() -> None:
    gc.disable()  # collecting would slow the imports
    from thermolib.enhance import MaskedCAAE
    from thermolib.recording.preprocessing import Cooling

    import_module("torch._dynamo")  # or the optimiser would, once the question has come
    question = np.load(io.BytesIO(sys.stdin.buffer.read()))
    method = MaskedCAAE(**json.loads(str(question["settings"])))
    np.save(answer := io.BytesIO(), method.fit_transform(Cooling(question["rise"], question["times"])))
    sys.stdout.buffer.write(answer.getvalue())
    sys.stdout.flush()
    os._exit(0)  # tidying up would delay the answer


if __name__ == "__main__":
    _serve()
