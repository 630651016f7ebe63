"""Computes jobs side by side, on this machine's cores or on a Dask cluster."""

import platform
import sys
import time
from collections.abc import Callable, Iterable, Iterator
from importlib.metadata import version
from typing import Any

import joblib
import torch

from thermolib.errors import InputError
from thermolib.store.code import Code
from thermolib.store.files import Result
from thermolib.store.jobs import Job

GPU_FUNCTION = "thermolib.nn.training.device"  # a job can use a GPU only if its code reaches this


def machine() -> dict[str, Any]:
    """The hardware and library versions that a result is computed with."""
    return {
        "cpu": f"{platform.machine()}, {torch.backends.cpu.get_cpu_capability()}",
        "threads": torch.get_num_threads(),
        "gpu": torch.cuda.get_device_name() if torch.cuda.is_available() else None,
        "python": platform.python_version(),
        **{package: version(package) for package in ("numpy", "scipy", "torch")},
    }


def _timed(function: Callable[..., Result], arguments: Result) -> tuple[Result, Result]:
    start = time.perf_counter()
    result = function(**arguments)
    return result, {"machine": machine(), "seconds": round(time.perf_counter() - start, 2)}


def _in_worker(name: str, function: Any, classes: list[type], library: str, arguments: Result) -> tuple[str, Any]:
    """A worker imports thermolib afresh. It declines a job from a notebook that has changed something in it."""
    return name, _timed(function, arguments) if Code(function, classes).library_digest == library else None


def _on_cluster(address: str, calls: Iterable[Any]) -> Iterator[Any]:
    """Results come back as they end and are stored here, so workers need no shared disk and may die."""
    try:
        from distributed import Client
    except ImportError:
        raise InputError("--scheduler needs Dask: install thermolib with its [cluster] extra.") from None
    try:
        client = Client(address, timeout=10)
    except (OSError, ValueError):
        raise InputError(f"No Dask scheduler answers at {address}: check that it is running.") from None
    with client:
        if not client.nthreads():
            print(f"Waiting for the first worker to join {address}.", file=sys.stderr, flush=True)
            client.wait_for_workers(1)
        with joblib.parallel_config("dask", wait_for_workers_timeout=0):
            yield from joblib.Parallel(-1, return_as="generator_unordered", batch_size=1, pre_dispatch=256)(calls)


def compute(
    jobs: list[Job], arguments: Callable[[Job], Result], workers: int | None, address: str | None
) -> Iterator[tuple[Job, Result, Result]]:
    """Each job as it ends, with its result and with the machine and the seconds that it took.

    `address` is that of a Dask scheduler, if there is one. Jobs that would share this machine's GPU run one at a
    time, after the others.
    """
    left = {job.name: job for job in jobs}
    share_a_gpu = not address and torch.cuda.is_available()
    spread = [job for job in jobs if not (share_a_gpu and GPU_FUNCTION in job.code.parts)]
    calls = (
        joblib.delayed(_in_worker)(job.name, job.function, job.classes, job.code.library_digest, arguments(job))
        for job in spread
    )
    if address or len(spread) > 1:
        pool = joblib.Parallel(workers or -1, return_as="generator_unordered", batch_size=1, max_nbytes=None)
        for name, done in _on_cluster(address, calls) if address else pool(calls):
            if done:
                result, how = done
                yield left.pop(name), result, how
            elif address:
                raise InputError("The cluster's workers have other code than this thermolib: install the same on all.")
    for job in left.values():
        result, how = _timed(job.function, arguments(job))
        yield job, result, how
