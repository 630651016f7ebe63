"""Costly results, found by the settings that made them.

A `Job` is a function and its settings. Its result is a dict of JSON values and arrays, kept as
``<function>/<key>.json`` with the arrays beside it in ``<key>.npz``.
"""

import dataclasses
import hashlib
import inspect
import io
import json
import os
import platform
import sys
import time
from collections.abc import Callable, Iterable, Iterator
from functools import cache, cached_property
from importlib.metadata import version
from pathlib import Path
from typing import Any

import joblib
import numpy as np
from tqdm import tqdm

from thermolib.errors import InputError

FORMAT = 1
SHIPPED = Path(__file__).parent / "data" / "results"
INDEX = SHIPPED / "index.json"  # which results each notebook uses
WEIGHTS = Path(__file__).parent / "data" / "weights"
RECOMPUTE_MARK = "recompute-started"
SCHEDULER_VARIABLE = "THERMOLIB_SCHEDULER"
Result = dict[str, Any]


class Job:
    """A call of `function(**settings)`. A setting that is a Job, or a list of them, arrives as its result.

    A function with a `checkpoint` parameter is given a path at which to save its progress.
    """

    def __init__(self, function: Callable[..., Result], /, **settings: Any) -> None:
        call = inspect.signature(function).bind(**settings)
        call.apply_defaults()  # a changed default is a changed setting
        self.function, self.settings = function, dict(call.arguments)

    @cached_property
    def name(self) -> str:
        text = json.dumps(describe(self.settings), sort_keys=True)
        return f"{self.function.__name__}/{hashlib.sha256(text.encode()).hexdigest()[:16]}"

    @property
    def needs(self) -> list["Job"]:
        values = [v if isinstance(v, list) else [v] for v in self.settings.values()]
        return [item for items in values for item in items if isinstance(item, Job)]


def describe(value: Any) -> Any:
    """Settings as JSON values. 2 and 2.0 are the same setting."""
    if isinstance(value, Job):
        return value.name
    if dataclasses.is_dataclass(value):
        fields = {f.name: getattr(value, f.name) for f in dataclasses.fields(value) if f.init}
        return {"type": type(value).__name__, **describe(fields)}
    if isinstance(value, dict) and "provenance" in value:  # a stored result, such as a network's weights
        return value["provenance"]["digest"]
    if isinstance(value, dict):
        return {key: describe(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [describe(item) for item in value]
    if isinstance(value, np.generic):
        return describe(value.item())
    return int(value) if isinstance(value, float) and value.is_integer() else value


def machine() -> dict[str, Any]:
    """The hardware and library versions that a result is computed with."""
    import torch

    return {
        "cpu": f"{platform.machine()}, {torch.backends.cpu.get_cpu_capability()}",
        "threads": torch.get_num_threads(),
        "gpu": torch.cuda.get_device_name() if torch.cuda.is_available() else None,
        "python": platform.python_version(),
        **{package: version(package) for package in ("numpy", "scipy", "torch")},
    }


def write_atomically(path: Path, content: bytes) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    partial = path.with_name(f"{path.name}.{os.getpid()}.partial")
    partial.write_bytes(content)
    partial.replace(path)


def _digest(values: Result, arrays: bytes) -> str:
    return hashlib.sha256(json.dumps(values, sort_keys=True).encode() + arrays).hexdigest()[:16]


def write_result(path: Path, result: Result, provenance: dict[str, Any]) -> None:
    """The JSON file is written last, so a result is either whole or absent."""
    arrays: Result = {key: value for key, value in result.items() if isinstance(value, np.ndarray)}
    values = {key: value for key, value in result.items() if key not in arrays}
    packed = io.BytesIO()
    if arrays:
        np.savez_compressed(packed, allow_pickle=False, **arrays)
        write_atomically(path.with_suffix(".npz"), packed.getvalue())
    digest = _digest(values, packed.getvalue())
    record = {"format": FORMAT, **provenance, "arrays": list(arrays), "digest": digest, "values": values}
    write_atomically(path, json.dumps(record).encode() + b"\n")


def read_result(path: Path) -> Result:
    """The values and arrays, with how they were made (settings, machine, seconds) under "provenance"."""
    record = json.loads(path.read_text(encoding="utf-8"))
    values = record.pop("values")
    packed = path.with_suffix(".npz").read_bytes() if record["arrays"] else b""
    if _digest(values, packed) != record["digest"]:
        raise InputError(f"The stored result {path} was changed after it was computed: delete it and rerun.")
    arrays = dict(np.load(io.BytesIO(packed), allow_pickle=False)) if packed else {}
    return {**values, **arrays, "provenance": record}


@cache
def shipped_weights(name: str) -> Result:
    return read_result(WEIGHTS / f"{name}.json")


def _compute(name: str, function: Callable[..., Result], arguments: Result) -> tuple[str, Result, Result]:
    start = time.perf_counter()
    result = function(**arguments)
    return name, result, {"machine": machine(), "seconds": round(time.perf_counter() - start, 2)}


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
    with client, joblib.parallel_config("dask"):
        yield from joblib.Parallel(-1, return_as="generator_unordered", batch_size=1, pre_dispatch=256)(calls)


class Store:
    """Looks in `folder`, then among the shipped results, and computes what is left into `folder`.

    With `recompute` it trusts only what was computed since the recomputation began: now, or when
    the runner left `RECOMPUTE_MARK` in the folder, which is how a killed run resumes.
    """

    def __init__(self, folder: Path, recompute: bool = False, workers: int | None = None) -> None:
        self.folder, self.recompute, self.workers = Path(folder), recompute, workers
        mark = self.folder / RECOMPUTE_MARK
        began = mark.stat().st_mtime if mark.exists() else time.time()
        self._not_before = began if recompute else 0.0
        self.requested: dict[str, Path] = {}
        self.computed: set[str] = set()

    def find(self, job: Job) -> Path | None:
        own, shipped = (root / f"{job.name}.json" for root in (self.folder, SHIPPED))
        if job.name in self.computed or (own.exists() and own.stat().st_mtime >= self._not_before):
            return own
        return shipped if shipped.exists() and not self.recompute else None

    def get(self, job: Job) -> Result:
        return self.map([job])[0]

    def map(self, jobs: Iterable[Job]) -> list[Result]:
        """Results in the order of `jobs`. Missing ones are computed side by side, each stored as it ends."""
        jobs = list(jobs)
        self._complete(jobs)
        self.requested.update({job.name: self._path(job) for job in jobs})
        return [read_result(self._path(job)) for job in jobs]

    def _path(self, job: Job) -> Path:
        return self.find(job) or self.folder / f"{job.name}.json"

    def _complete(self, jobs: list[Job]) -> None:
        missing = {job.name: job for job in jobs if self.find(job) is None}
        if not missing:
            return
        self._complete([need for job in missing.values() for need in job.needs])
        missing = {name: job for name, job in missing.items() if name not in self.computed}
        label = ", ".join(sorted({job.function.__name__ for job in missing.values()}))
        finished = self._execute(list(missing.values()))
        for name, result, how in tqdm(finished, label, len(missing), leave=False, delay=2, file=sys.stderr):
            provenance = {"settings": describe(missing[name].settings), **how}
            write_result(self.folder / f"{name}.json", result, provenance)
            self.computed.add(name)

    def _execute(self, jobs: list[Job]) -> Iterator[tuple[str, Result, Result]]:
        calls = (joblib.delayed(_compute)(job.name, job.function, self._arguments(job)) for job in jobs)
        if address := os.environ.get(SCHEDULER_VARIABLE):
            yield from _on_cluster(address, calls)
            return
        workers = self.workers or (1 if machine()["gpu"] else joblib.cpu_count())
        pool = joblib.Parallel(
            workers if len(jobs) > 1 else 1, return_as="generator_unordered", batch_size=1, max_nbytes=None
        )
        yield from pool(calls)

    def _arguments(self, job: Job) -> Result:
        def resolve(value: Any) -> Any:
            if isinstance(value, list):
                return [resolve(item) for item in value]
            return read_result(self._path(value)) if isinstance(value, Job) else value

        arguments = {key: resolve(value) for key, value in job.settings.items()}
        if "checkpoint" in arguments:
            arguments["checkpoint"] = (self.folder / f"{job.name}.checkpoint").resolve()
        return arguments
