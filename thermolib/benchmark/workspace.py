"""A profile and a folder: the size at which experiments run, and where their results and trained networks go."""

import json
from collections.abc import Mapping
from pathlib import Path
from typing import TypeVar

from thermolib.benchmark.profiles import PROFILES
from thermolib.errors import InputError
from thermolib.store import Job, Result, Store, read_result, shipped_weights
from thermolib.store.files import DATA, read_json, write_atomically

Size = TypeVar("Size")


class Workspace:
    """Experiments at the size `profile`, with their results in `out`/store."""

    def __init__(self, profile: str = "laptop", out: str | Path = "output", recompute: bool = False) -> None:
        if profile not in PROFILES:
            raise InputError(f"There is no profile {profile!r}: choose from {', '.join(PROFILES)}.")
        self.profile, self.out = PROFILES[profile], Path(out)
        self.store = Store(self.out / "store", recompute)
        self.shared: dict[str, str] = {}

    def size(self, *, smoke: Size, laptop: Size, paper: Size) -> Size:
        """The one of these that belongs to the profile."""
        return {"smoke": smoke, "laptop": laptop, "paper": paper}[self.profile.name]

    def _note(self, name: str) -> Path:
        return self.store.folder / "trained" / self.profile.name / f"{name}.json"

    def train(self, jobs: Mapping[str, Job]) -> dict[str, Result]:
        """What `jobs` give, which `weights` then gives by the same names to every notebook that runs in this folder.

        The smoke profile's few steps make no usable network, so it runs the jobs and goes on with the shipped ones.
        """
        results = dict(zip(jobs, self.store.map(jobs.values()), strict=True))
        if self.profile.name == "smoke":
            return {name: shipped_weights(name) for name in jobs}
        for name in (name for name in jobs if jobs[name].storable):
            self.shared[name] = results[name]["provenance"]["job"]
            write_atomically(self._note(name), json.dumps([self.shared[name], [_edition(name)]]).encode())
        return results

    def weights(self, name: str) -> Result:
        """What was last trained as `name` in this folder and at this profile; or else what is shipped.

        An upgrade that ships a new `name` retires yours, which might no longer fit the code.
        """
        if self._note(name).exists():
            job, *_, editions = read_json(self._note(name))
            if _edition(name) in editions and (path := self.store.results(job.split("/")[0], False).get(job)):
                return read_result(path)
        if self.profile.name == "paper":
            raise InputError(
                f"{self.out} holds no {name} at the paper's size: run the notebook that makes it into that folder."
            )
        return shipped_weights(name)


def _edition(name: str) -> str:
    """Tells one shipped `name` from the next. Those of 0.4 go by their code, as its folders' notes do."""
    made = shipped_weights(name)["provenance"] if (DATA / f"weights/{name}.json").exists() else {"digest": "none"}
    return made.get("code", made["digest"])
