"""Computes jobs side by side, on this machine's cores or on a Dask cluster."""

import platform
import sys
import time
from collections.abc import Callable, Iterable, Iterator, Mapping
from importlib.metadata import version
from itertools import islice
from typing import Any

import joblib
import torch

from thermolib.errors import InputError
from thermolib.store.files import Result
from thermolib.store.jobs import Job
from thermolib.store.probes import Replay, differences, replay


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


def _in_worker(name: str, job: Job, expected: Result, arguments: Result) -> tuple[str, Any]:
    """A worker imports thermolib afresh. It declines a job for which the caller's code gave other numbers."""
    changed = differences(expected, replay(job).output, job.rough)
    return name, None if changed else _timed(job.function, arguments)


def _on_cluster(address: str, calls: Iterable[Any]) -> Iterator[Any]:
    """Results come back as they end and are stored here, so workers need no shared disk and may die."""
    try:
        from distributed import Client, as_completed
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
        calls = iter(calls)  # submitted a few at a time, since their arguments can be large
        running = as_completed([client.submit(_in_worker, *call, pure=False) for call in islice(calls, 256)])
        for future in running:
            yield future.result()
            running.update([client.submit(_in_worker, *call, pure=False) for call in islice(calls, 1)])


def _on_cores(workers: int | None, calls: Iterable[Any]) -> Iterator[Any]:
    pool = joblib.Parallel(workers or -1, return_as="generator_unordered", batch_size=1, max_nbytes=None)
    return pool(joblib.delayed(_in_worker)(*call) for call in calls)


def compute(
    tasks: Mapping[str, tuple[Job, Replay]],
    arguments: Callable[[str], Result],
    workers: int | None,
    address: str | None,
) -> Iterator[tuple[str, Result, Result]]:
    """The name of each job as it ends, with its result and with the machine and the seconds that it took.

    `address` is that of a Dask scheduler, if there is one. Jobs that would share this machine's GPU run one at a
    time, after the others.
    """
    left = dict(tasks)
    share_a_gpu = not address and torch.cuda.is_available()
    spread = {name: (job, probe) for name, (job, probe) in tasks.items() if not (share_a_gpu and probe.wants_device)}
    calls = ((name, job, probe.output, arguments(name)) for name, (job, probe) in spread.items())
    if address or min(len(spread), workers or joblib.cpu_count()) > 1:
        for name, done in _on_cluster(address, calls) if address else _on_cores(workers, calls):
            if done:
                del left[name]
                yield name, *done
            elif address:
                raise InputError("The cluster's workers have other code than this thermolib: install the same on all.")
    for name, (job, _) in left.items():
        yield name, *_timed(job.function, arguments(name))
