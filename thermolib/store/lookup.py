"""The store: finds a job's result, or has it computed and keeps it.

A result is called EXPERIMENT/SETTINGS-TAG, and the output that its probe gave is called EXPERIMENT/probe-TAG.
"""

import os
import sys
import time
from collections.abc import Iterable
from pathlib import Path

from thermolib.errors import InputError
from thermolib.progress import progress
from thermolib.store.files import Result, Stored, digest, read_result, shipped, write_result
from thermolib.store.jobs import Job, describe
from thermolib.store.probes import Replay, differences, replay

RECOMPUTE_MARK = "recompute-started"
SCHEDULER_VARIABLE = "THERMOLIB_SCHEDULER"
LOAD_ONLY_VARIABLE = "THERMOLIB_LOAD_ONLY"


def probe_name(name: str) -> str:
    """Of the probe's output that goes with the result called `name`."""
    return f"{name.split('/')[0]}/probe-{name.split('-')[-1]}"


class Store:
    """Looks in `folder`, then among the shipped results, and computes what is left into `folder`.

    With `recompute` it trusts only what was computed since the recomputation began: now, or when
    the runner left `RECOMPUTE_MARK` in the folder, which is how a killed run resumes.

    >>> from thermolib.store import Job, Store
    >>> def square(side):
    ...     return {"area": side**2}
    >>> Store("store").get(Job(square, side=3))["area"]
    9
    """

    def __init__(self, folder: str | Path, recompute: bool = False, workers: int | None = None) -> None:
        self.folder, self.recompute, self.workers = Path(folder), recompute, workers
        mark = self.folder / RECOMPUTE_MARK
        self._began = mark.stat().st_mtime if mark.exists() else time.time()
        self.served: dict[str, Result] = {}  # how each result was made, by its name
        self.computed: set[str] = set()

    def get(self, job: Job) -> Result:
        """The result of one job."""
        return self.map([job])[0]

    def map(self, jobs: Iterable[Job]) -> list[Result]:
        """Results in the order of `jobs`. Missing ones are computed side by side, each stored as it ends."""
        jobs, search = list(jobs), _Search(self, self.recompute)
        self._complete(jobs, search)
        return [self._serve(job, search) for job in jobs]

    def load(self, jobs: Iterable[Job]) -> list[Result | None]:
        """As `map`, for jobs that cannot be computed here, even when recomputing. None stands for a missing result."""
        search = _Search(self, recompute=False)
        return [self._serve(job, search) if search.find(job) else None for job in jobs]

    def results(self, experiment: str, recompute: bool) -> dict[str, Stored]:
        """An experiment's results and probes by their names, with the folder's own first."""
        own = {f"{experiment}/{path.stem}": path for path in sorted(self.folder.glob(f"{experiment}/*.json"))}
        if recompute:
            return {name: x for name, x in own.items() if name in self.computed or x.stat().st_mtime >= self._began}
        return {**own, **shipped(experiment), **own}

    def _serve(self, job: Job, search: "_Search") -> Result:
        result = search.result(job)
        if job.storable:
            self.served[result["provenance"]["job"]] = result["provenance"]
        return result

    def _complete(self, jobs: list[Job], search: "_Search") -> None:
        from thermolib.store.workers import compute  # it loads torch, which the command line starts without

        missing = [job for job in jobs if not search.find(job)]
        if needs := [need for job in missing for need in job.needs]:
            self._complete(needs, search)
        names = {search.new_name(job): job for job in missing if job.storable}
        if not names:
            return
        label = ", ".join(sorted({job.function.__name__ for job in names.values()}))
        changed = ", ".join(sorted(search.changed)[:3])
        why = f"the code now gives another {changed}" if changed else "none was made with these settings"
        if os.environ.get(LOAD_ONLY_VARIABLE):
            raise InputError(f"No stored result of {label} fits, since {why}: rerun the notebook and promote it.")
        if changed:
            print(f"Computing {label} anew, since {why}.", file=sys.stderr)

        def arguments(name: str) -> Result:
            given = names[name].arguments(search.result)
            if "checkpoint" in given:
                given["checkpoint"] = (self.folder / f"{name}.checkpoint").resolve()
            return given

        tasks = {name: (job, search.replay(job)) for name, job in names.items()}
        finished = compute(tasks, arguments, self.workers, os.environ.get(SCHEDULER_VARIABLE))
        for name, result, how in progress(finished, label, len(names)):
            job, replayed = tasks[name]
            write_result(self.folder / f"{probe_name(name)}.json", replayed.output, {"job": probe_name(name)})
            made = {"job": name, "settings": describe(job.settings)} | how
            write_result(self.folder / f"{name}.json", result, made)
            self.computed |= {name, probe_name(name)}
            search.found[job.key] = self.folder / f"{name}.json"


class _Search:
    """One look into a store. Each probe is replayed once for it, since the code may change before the next look."""

    def __init__(self, store: Store, recompute: bool) -> None:
        self.store, self.recompute = store, recompute
        self.found: dict[str, Stored | None] = {}
        self.changed: set[str] = set()  # the outputs of probes that no longer agree
        self._replays: dict[str, Replay] = {}
        self._listed: dict[str, dict[str, Stored]] = {}

    def replay(self, job: Job) -> Replay:
        if job.probe.key not in self._replays:
            self._replays[job.probe.key] = replay(job)
        return self._replays[job.probe.key]

    def new_name(self, job: Job) -> str:
        output = self.replay(job).output
        return f"{job.key}-{digest(list(output), b''.join(part.tobytes() for part in output.values()))[:8]}"

    def find(self, job: Job) -> Stored | None:
        """The first result with the settings of `job` whose probe agrees with a replay."""
        if not job.storable:
            return None
        if job.key not in self.found:
            self.found[job.key] = self._first_valid(job)
        return self.found[job.key]

    def _first_valid(self, job: Job) -> Stored | None:
        experiment = job.function.__name__
        if experiment not in self._listed:
            self._listed[experiment] = self.store.results(experiment, self.recompute)
        listed, changed = self._listed[experiment], []
        for name in (name for name in listed if name.startswith(job.key) and probe_name(name) in listed):
            changed = differences(read_result(listed[probe_name(name)]), self.replay(job).output, job.rough)
            if not changed:
                return listed[name]
        self.changed.update(changed)
        return None

    def result(self, job: Job) -> Result:
        path = self.find(job)
        return read_result(path) if path else job.function(**job.arguments(self.result))
