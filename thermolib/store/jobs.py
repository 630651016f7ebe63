"""An experiment is a function whose results are worth storing, and a job is one call of it."""

import dataclasses
import inspect
from collections.abc import Callable, Iterator, Mapping
from functools import cached_property
from typing import Any, NamedTuple, TypeVar

import numpy as np

from thermolib.store.files import Result, digest

Function = TypeVar("Function", bound=Callable[..., Result])


class _Declaration(NamedTuple):
    probe: Mapping[str, Any] | None
    rough: Mapping[str, float]
    version: int


def experiment(
    probe: Mapping[str, Any] | None, rough: Mapping[str, float] | None = None, version: int = 1
) -> Callable[[Function], Function]:
    """Lets the store keep a function's results. The function returns a dict of JSON values and arrays.

    `probe` holds the settings that make a call tiny: each is a value, or a function of the real value. Before the store
    serves a result it makes that tiny call, and checks that the output is what it was when the result was made, to
    0.3%. `rough` gives a wider share to outputs that round-off moves further, such as counts, by a part of their names.
    A timing has nothing to repeat, and its probe is None. Raise `version` after a change that alters the numbers only
    at their full size.

    >>> import numpy as np
    >>> from thermolib.store import Job, experiment
    >>> @experiment(probe={"draws": 10})
    ... def mean_of_noise(draws, seed=0):
    ...     return {"mean": np.random.default_rng(seed).normal(size=draws).mean()}
    >>> Job(mean_of_noise, draws=10**9).probe.settings
    {'draws': 10, 'seed': 0}
    """

    def declare(function: Function) -> Function:
        function.declared = _Declaration(probe, rough or {}, version)  # type: ignore[attr-defined]
        return function

    return declare


class Job:
    """A call of `function(**settings)`, for a `Store` to look up or compute.

    A setting that is a list of jobs arrives as their results. A function with a `checkpoint` parameter is given a path
    at which to save its progress. A job is computed afresh on every call if its function is no `experiment`, or if its
    settings hold an object of your own.

    >>> from thermolib.store import Job
    >>> def square(side):
    ...     return {"area": side**2}
    >>> Job(square, side=2).key == Job(square, side=2.0).key != Job(square, side=3).key
    True
    """

    def __init__(self, function: Callable[..., Result], /, **settings: Any) -> None:
        call = inspect.signature(function).bind(**settings)
        call.apply_defaults()  # a changed default is a changed setting
        self.function, self.settings = function, dict(call.arguments)
        self.declared: _Declaration = getattr(function, "declared", _Declaration(None, {}, 0))
        parts = list(_parts(self.settings))
        self.needs = [part for part in parts if isinstance(part, Job)]
        self.storable = hasattr(function, "declared") and all(map(_is_storable, parts))

    @cached_property
    def key(self) -> str:
        """The experiment's name, and a checksum of its version and settings."""
        return f"{self.function.__name__}/{digest([self.declared.version, describe(self.settings)])}"

    @cached_property
    def rough(self) -> dict[str, float]:
        """As in `experiment`. Its probe runs those of the jobs that it needs, so their rough outputs are its own."""
        return {name: share for job in self.needs for name, share in job.rough.items()} | dict(self.declared.rough)

    @cached_property
    def probe(self) -> "Job":
        """The same call at a tiny size."""
        if self.declared.probe is None:
            return Job(_nothing)
        tiny = {name: x(self.settings[name]) if callable(x) else x for name, x in self.declared.probe.items()}
        return Job(self.function, **self.settings | tiny)

    def arguments(self, result_of: Callable[["Job"], Result]) -> Result:
        """The settings, with each job among them replaced by its result."""

        def resolve(value: Any) -> Any:
            if isinstance(value, list):
                return [resolve(item) for item in value]
            return result_of(value) if isinstance(value, Job) else value

        return {name: resolve(value) for name, value in self.settings.items()}


def _nothing() -> Result:
    return {}


def _is_result(value: Any) -> bool:
    return isinstance(value, dict) and "provenance" in value


def _fields(value: Any) -> Result:
    return {field.name: getattr(value, field.name) for field in dataclasses.fields(value) if field.init}


def _parts(value: Any) -> Iterator[Any]:
    """The single values in nested settings, with the dataclasses that hold them."""
    if dataclasses.is_dataclass(value):
        yield value
        value = _fields(value)
    if isinstance(value, list | tuple | dict) and not _is_result(value):
        for item in value.values() if isinstance(value, dict) else value:
            yield from _parts(item)
    else:
        yield value


def _is_storable(part: Any) -> bool:
    if dataclasses.is_dataclass(part):
        return type(part).__module__.startswith("thermolib.") and not any(map(inspect.isroutine, vars(part).values()))
    return part.storable if isinstance(part, Job) else isinstance(part, None | int | float | str | np.generic | dict)


def describe(value: Any) -> Any:
    """Settings as JSON values. 2 and 2.0 are the same setting, and a stored result stands by its checksum."""
    if isinstance(value, Job):
        return value.key
    if dataclasses.is_dataclass(value):
        return {"type": type(value).__name__, **describe(_fields(value))}
    if _is_result(value):
        return value["provenance"]["digest"]
    if isinstance(value, dict):
        return {key: describe(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [describe(item) for item in value]
    if isinstance(value, np.generic):
        return describe(value.item())
    return int(value) if isinstance(value, float) and value.is_integer() else value
