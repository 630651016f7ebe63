"""Tells whether a change of code has changed the shipped results, without recomputing them.

The smoke profile runs every experiment at a tiny size. A fingerprint is the mean and the root mean square of each
list of numbers in such a result. New code that gives the same fingerprints keeps its version, and so its results.
"""

import json
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np

from thermolib.errors import InputError
from thermolib.store.files import DATA, Result, digest, read_json, read_result

# Shares of the root mean square. With unchanged code a difference is another processor's round-off, which a few
# results magnify to a tenth.
TOLERANCE, TOLERANCE_IF_UNCHANGED = 0.005, 0.3
NOT_REPEATABLE = {"provenance", "seconds", "gb", "baselines"}


def _numbers(value: Any, name: str = "") -> Iterator[tuple[str, np.ndarray]]:
    if isinstance(value, dict):
        for key in value.keys() - NOT_REPEATABLE:
            yield from _numbers(value[key], f"{name}.{key}".lstrip("."))
    elif isinstance(value, list):
        for item in value:
            yield from _numbers(item, name)
    elif isinstance(value, int | float | np.ndarray):
        yield name, np.nan_to_num(np.ravel(value).astype(float), nan=-1)


def fingerprint(result: Result) -> dict[str, list[float]]:
    """The mean and the root mean square of each list or array in `result`, timings apart."""
    lists: dict[str, list[np.ndarray]] = {}
    for name, values in _numbers(result):
        lists.setdefault(name, []).append(values)
    joined = {name: np.concatenate(lists[name]) for name in sorted(lists)}
    return {name: [float(f"{x:.5g}") for x in (v.mean(), np.sqrt(np.mean(v**2)))] for name, v in joined.items()}


def _agree(old: Result, new: Result, tolerance: float) -> bool:
    return old.keys() == new.keys() and all(
        np.allclose(old[name], new[name], rtol=0, atol=tolerance * old[name][1] + 1e-6) for name in old
    )


def _take(run: Path) -> dict[str, Result]:
    """For each kind of job in the smoke run, its code and the fingerprint of each job."""
    logs = [read_json(path) for path in (run / "store/used").glob("*.json")]
    if {log["profile"] for log in logs} != {"smoke"}:
        raise InputError(f"{run} is not a run of the smoke profile: make one with thermolib run.")
    kinds: dict[str, Result] = {}
    for path in sorted((run / "store").glob("*/*-*.json")):
        result = read_result(path)
        made = result["provenance"]
        libraries = [made["machine"][name].split("+")[0] for name in ("numpy", "scipy", "torch")]
        entry = kinds.setdefault(made["kind"], {"code": made["code"], "libraries": libraries, "jobs": {}})
        if entry["code"] != made["code"]:
            raise InputError(f"{run} holds {made['kind']} from two different codes: rename one, or use a new folder.")
        entry["jobs"][digest(made["settings"])] = fingerprint(result)
    return kinds


def _is_unchanged(old: Result, new: Result) -> bool:
    return all(old.get(key) == new[key] for key in ("code", "libraries"))


def _same_numbers(old: Result, new: Result) -> bool:
    """With no job in common, only unchanged code can vouch for them."""
    common = old["jobs"].keys() & new["jobs"].keys()
    tolerance = TOLERANCE_IF_UNCHANGED if _is_unchanged(old, new) else TOLERANCE
    agree = all(_agree(old["jobs"][job], new["jobs"][job], tolerance) for job in common)
    return agree and (bool(common) or old["code"] == new["code"])


def _is_recorded(old: Result | None, new: Result) -> bool:
    return old is not None and _is_unchanged(old, new) and old["jobs"].keys() >= new["jobs"].keys()


def _entry(old: Result | None, new: Result) -> Result:
    """What to record for a kind, with the version of its numbers."""
    if old is None or not _same_numbers(old, new):
        # New libraries can change the numbers of unchanged code, which then needs a version all the same.
        return new | {"version": digest(old["version"]) if old and old["code"] == new["code"] else new["code"]}
    if not _is_unchanged(old, new):  # it keeps the old numbers, so that small drifts cannot add up unseen
        new = new | {"jobs": {job: old["jobs"].get(job, numbers) for job, numbers in new["jobs"].items()}}
    return new | {"version": old["version"]}


def check_fingerprints(run: Path, update: bool = False, data: Path = DATA) -> None:
    """Compares the smoke run in `run` with the fingerprints in `data`, and raises unless the shipped results hold.

    `update` first records the run's. A kind whose numbers have changed then gets a new version, so that its
    shipped results are no longer served.
    """
    file, taken = data / "results/fingerprints.json", _take(run)
    recorded = read_json(file)
    changed = [kind for kind in taken if kind in recorded and not _same_numbers(recorded[kind], taken[kind])]
    unrecorded = [kind for kind in taken if not _is_recorded(recorded.get(kind), taken[kind])]
    if update:
        is_whole = all(
            (run / "store/used" / f"{name}.json").exists() for name in read_json(data / "results/index.json")
        )
        entries = {kind: _entry(recorded.get(kind), new) for kind, new in taken.items()}
        recorded = entries if is_whole else recorded | entries
        lines = (f"{json.dumps(kind)}: {json.dumps(recorded[kind], sort_keys=True)}" for kind in sorted(recorded))
        file.write_text("{\n" + ",\n".join(lines) + "\n}\n", encoding="utf-8")
    elif changed:
        raise InputError(
            f"These experiments now give other numbers, so their shipped results are stale: {'; '.join(changed)}."
        )
    elif unrecorded:
        raise InputError(
            f"No number has changed, but `make fingerprints` must record the new code of {'; '.join(unrecorded)}."
        )
    shipped = map(read_json, [*data.glob("results/*/*.json"), *data.glob("weights/*.json")])
    versions = {pair for made in shipped for pair in made["versions"].items()}
    if stale := sorted({kind for kind, version in versions if recorded.get(kind, {}).get("version") != version}):
        raise InputError(f"These shipped results are of other code, so rerun and promote them: {'; '.join(stale)}.")
