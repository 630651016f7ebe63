"""The store: finds a job's result, or has it computed and keeps it."""

import os
import sys
import time
from collections.abc import Iterable
from functools import cache
from pathlib import Path
from typing import Any

from tqdm import tqdm

from thermolib.store.files import DATA, Result, read_json, read_result, write_result
from thermolib.store.jobs import Job, describe

RECOMPUTE_MARK = "recompute-started"
SCHEDULER_VARIABLE = "THERMOLIB_SCHEDULER"


@cache
def shipped() -> dict[str, Path]:
    """The results that come with thermolib, by their jobs' names."""
    results = {f"{path.parent.name}/{path.stem}": path for path in DATA.glob("results/*/*.json")}
    return results | {read_json(path)["job"]: path for path in DATA.glob("weights/*.json")}


class Store:
    """Looks in `folder`, then among the shipped results, and computes what is left into `folder`.

    With `recompute` it trusts only what was computed since the recomputation began: now, or when
    the runner left `RECOMPUTE_MARK` in the folder, which is how a killed run resumes.

    >>> def square(side):
    ...     return {"area": side**2}
    >>> Store("store").get(Job(square, side=3))["area"]
    9
    """

    def __init__(self, folder: str | Path, recompute: bool = False, workers: int | None = None) -> None:
        self.folder, self.recompute, self.workers = Path(folder), recompute, workers
        mark = self.folder / RECOMPUTE_MARK
        began = mark.stat().st_mtime if mark.exists() else time.time()
        self._not_before = began if recompute else 0.0
        self.requested: dict[str, Path] = {}
        self.computed: set[str] = set()

    def find(self, name: str) -> Path | None:
        """The file that holds the result of the job called `name`, if there is one."""
        own = self.folder / f"{name}.json"
        if name in self.computed or (own.exists() and own.stat().st_mtime >= self._not_before):
            return own
        return None if self.recompute else shipped().get(name)

    def get(self, job: Job) -> Result:
        return self.map([job])[0]

    def map(self, jobs: Iterable[Job]) -> list[Result]:
        """Results in the order of `jobs`. Missing ones are computed side by side, each stored as it ends."""
        jobs = list(jobs)
        self._complete(jobs)
        self.requested |= {job.name: self._path(job) for job in jobs if job.storable}
        return [self._result(job) for job in jobs]

    def load(self, jobs: Iterable[Job]) -> list[Result] | None:
        """As `map`, for jobs that cannot be computed here, even when recomputing: None unless all are stored."""
        paths = [(job.name, Store(self.folder).find(job.name)) for job in jobs]
        found = [(name, path) for name, path in paths if path]
        self.requested.update(found)
        return [read_result(path) for _, path in found] if len(found) == len(paths) else None

    def _path(self, job: Job) -> Path:
        return self.find(job.name) or self.folder / f"{job.name}.json"

    def _result(self, job: Job) -> Result:
        return read_result(self._path(job)) if job.storable else job.function(**self._arguments(job))

    def _complete(self, jobs: list[Job]) -> None:
        from thermolib.store.workers import compute  # it loads torch, which the command line starts without

        missing = [job for job in jobs if not (job.storable and self.find(job.name))]
        if not missing:
            return
        self._complete([need for job in missing for need in job.needs])
        missing = list({job.name: job for job in missing if job.storable and not self.find(job.name)}.values())
        label = ", ".join(sorted({job.function.__name__ for job in missing}))
        finished = (
            compute(missing, self._arguments, self.workers, os.environ.get(SCHEDULER_VARIABLE)) if missing else ()
        )
        for job, result, how in tqdm(finished, label, len(missing), leave=False, delay=2, file=sys.stderr):
            made = {"job": job.name, "kind": job.kind, "code": job.code.digest, "versions": job.versions}
            write_result(self.folder / f"{job.name}.json", result, made | {"settings": describe(job.settings)} | how)
            self.computed.add(job.name)

    def _arguments(self, job: Job) -> Result:
        def resolve(value: Any) -> Any:
            if isinstance(value, list):
                return [resolve(item) for item in value]
            return self._result(value) if isinstance(value, Job) else value

        arguments = {key: resolve(value) for key, value in job.settings.items()}
        if "checkpoint" in arguments and job.storable:
            arguments["checkpoint"] = (self.folder / f"{job.name}.checkpoint").resolve()
        return arguments
