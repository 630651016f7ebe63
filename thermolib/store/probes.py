"""Tells whether the code still gives the numbers that it gave when a result was stored.

A probe is an experiment at a tiny size. It runs on the CPU, in float32 and for a few steps, so that round-off cannot
grow. Its output is stored beside the result, and compared element by element with what the code gives now.
"""

from collections.abc import Iterator, Mapping
from contextvars import ContextVar
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from thermolib.store.files import Result
from thermolib.store.jobs import Job

MOST_NUMBERS = 1024  # of a longer array, so many are kept at even steps
TOLERANCE = 0.003  # of an output's root mean square
ALWAYS_ROUGH = {"gradients": 0.05}  # round-off can switch a ReLU on or off
STRAY_SHARE = 0.03  # of an array may differ, since round-off can tip a pixel over a threshold or to the next grey
NOT_REPEATABLE = {"seconds", "gb"}


@dataclass
class Replay:
    """One run of a probe. `output` has a flat float32 array for each thing that it returned or that was `observed`."""

    output: dict[str, np.ndarray] = field(default_factory=dict)
    observed: list[Result] = field(default_factory=list)
    wants_device: bool = False  # whether the real job would use a GPU


running: ContextVar[Replay | None] = ContextVar("running", default=None)


def _leaves(value: Any, name: str) -> Iterator[tuple[str, np.ndarray]]:
    if isinstance(value, dict):
        for key in value.keys() - NOT_REPEATABLE:
            yield from _leaves(value[key], f"{name}.{key}")
    elif isinstance(value, list | tuple):
        for item in value:
            yield from _leaves(item, name)
    elif isinstance(value, str):
        yield f"{name}={value}", np.ones(1)
    elif np.size(value):
        yield f"{name}{np.shape(value) or ''}", np.ravel(value).astype(float)


def replay(job: Job) -> Replay:
    """Runs the probe of `job`, and before it the probes of the jobs that it needs."""
    done = Replay()

    def run(job: Job) -> Result:
        result = job.probe.function(**job.probe.arguments(run))
        done.observed.append({job.function.__name__: result})
        return result

    token = running.set(done)
    try:
        run(job)
    finally:
        running.reset(token)
    parts: dict[str, list[np.ndarray]] = {}
    for name, numbers in _leaves(done.observed, ""):
        parts.setdefault(name[1:], []).append(numbers)
    for name in sorted(parts):
        numbers = np.concatenate(parts[name])
        kept = np.linspace(0, len(numbers) - 1, min(len(numbers), MOST_NUMBERS)).round().astype(int)
        done.output[name] = numbers[kept].astype(np.float32)
    return done


def differences(old: Result, new: Result, rough: Mapping[str, float]) -> list[str]:
    """The outputs in which two replays disagree. `rough` is as in `experiment`, and an infinite share excuses all."""

    def agree(name: str) -> bool:
        tolerance = max([TOLERANCE, *(share for part, share in {**ALWAYS_ROUGH, **rough}.items() if part in name)])
        first, second = old.get(name, []), new.get(name, [])
        if np.isinf(tolerance) or len(first) != len(second):
            return np.isinf(tolerance)
        scale = np.sqrt(np.mean(np.nan_to_num(first, posinf=0, neginf=0) ** 2))
        return bool(np.mean(~np.isclose(first, second, 0, tolerance * scale, equal_nan=True)) <= STRAY_SHARE)

    return [name for name in sorted((old.keys() | new.keys()) - {"provenance"}) if not agree(name)]
