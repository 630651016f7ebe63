"""Trains the masked autoencoder in a second process, on half of the cores, while a report goes on with the rest.

A thread would wait for Python's lock at each of the network's small operations.
"""

import gc
import io
import json
import os
import sys
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import ExitStack
from dataclasses import asdict
from functools import partial
from importlib import import_module
from subprocess import DEVNULL, PIPE, Popen
from typing import TYPE_CHECKING

import joblib
import numpy as np
from threadpoolctl import threadpool_limits

if TYPE_CHECKING:
    from thermolib.enhance import MaskedCAAE
    from thermolib.recording.preprocessing import Cooling


def _new_process() -> Popen[bytes] | None:
    if not (threads := joblib.cpu_count() // 2):
        return None
    environment = os.environ | {"OMP_NUM_THREADS": str(threads)}
    return Popen([sys.executable, "-P", "-m", __name__], stdin=PIPE, stdout=PIPE, stderr=DEVNULL, env=environment)


class Training:
    """Make it first of all, and both processes import torch at once. With only one core there is no second process."""

    def __init__(self) -> None:
        self._process, self._cores = _new_process(), ExitStack()
        self._answer: Future[tuple[bytes, bytes]] | None = None

    def begin(self, method: "MaskedCAAE", cooling: "Cooling") -> None:
        """Begins `method.fit_transform(cooling)`."""
        import torch

        self._cores.close()
        self._train_here = partial(method.fit_transform, cooling)
        if self._answer:  # a process serves once, and a notebook's cell may be run again
            self._process = _new_process()
        if not self._process:
            return
        settings = json.dumps(asdict(method))
        np.savez(question := io.BytesIO(), rise=cooling.rise, times=cooling.times, settings=settings)
        self._answer = ThreadPoolExecutor(1).submit(self._process.communicate, question.getvalue())
        self._cores.callback(torch.set_num_threads, threads := torch.get_num_threads())
        torch.set_num_threads(half := max(1, threads // 2))  # more threads than cores make both processes crawl
        self._cores.enter_context(threadpool_limits(half, "blas"))

    def images(self) -> np.ndarray:
        """Waits for them. A training that failed there is repeated here, where its error shows."""
        with self._cores:
            packed = self._answer.result()[0] if self._answer else b""
        return np.load(io.BytesIO(packed)) if self._process and not self._process.returncode else self._train_here()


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
