"""A profile and a folder: the size at which experiments run, and where their results and trained networks go."""

import json
from collections.abc import Mapping
from pathlib import Path

from thermolib.benchmark.profiles import PROFILES
from thermolib.errors import InputError
from thermolib.store import Job, Result, Store, read_result, shipped_weights
from thermolib.store.files import read_json, write_atomically
from thermolib.store.jobs import released


class Workspace:
    """Experiments at the size `profile`, with their results in `out`/store."""

    def __init__(self, profile: str = "laptop", out: str | Path = "output", recompute: bool = False) -> None:
        if profile not in PROFILES:
            raise InputError(f"There is no profile {profile!r}: choose from {', '.join(PROFILES)}.")
        self.profile, self.out = PROFILES[profile], Path(out)
        self.store = Store(self.out / "store", recompute)
        self.shared: dict[str, str] = {}

    def _note(self, name: str) -> Path:
        return self.store.folder / "trained" / self.profile.name / f"{name}.json"

    def train(self, jobs: Mapping[str, Job]) -> dict[str, Result]:
        """What `jobs` give, which `weights` then gives by the same names to every notebook that runs in this folder.

        The smoke profile's few steps make no usable network, so it runs the jobs and goes on with the shipped ones.
        """
        results = dict(zip(jobs, self.store.map(jobs.values()), strict=True))
        if self.profile.name == "smoke":
            return {name: shipped_weights(name) for name in jobs}
        for name, job in jobs.items():
            if job.storable:
                self.shared[name] = job.name
                valid = [job.versions[job.kind], released().get(job.kind, {}).get("version")]
                write_atomically(self._note(name), json.dumps([job.name, job.kind, valid]).encode())
        return results

    def weights(self, name: str) -> Result:
        """What was last trained as `name` in this folder, at this profile and release; or else what is shipped."""
        if self._note(name).exists():
            job, kind, valid = read_json(self._note(name))
            if released().get(kind, {}).get("version") in valid and (path := Store(self.store.folder).find(job)):
                return read_result(path)
        if self.profile.name == "paper":
            raise InputError(
                f"{self.out} holds no {name} at the paper's size: run the notebook that makes it into that folder."
            )
        return shipped_weights(name)
