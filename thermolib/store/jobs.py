"""A job is one call of an experiment. Its name says which settings it has, and which version of the code it runs."""

import dataclasses
import inspect
from collections.abc import Callable, Iterator
from functools import cache, cached_property
from typing import Any

import numpy as np

from thermolib.store.code import Code
from thermolib.store.files import DATA, Result, digest, read_json

FINGERPRINTS = DATA / "results" / "fingerprints.json"


@cache
def released() -> dict[str, Result]:
    """For each kind of job, the `code` that was last checked, and the `version` of the numbers that it gives."""
    return read_json(FINGERPRINTS)


class Job:
    """A call of `function(**settings)`, which returns a dict of JSON values and arrays.

    A setting that is a Job, or a list of them, arrives as its result. A function with a `checkpoint` parameter is
    given a path at which to save its progress. A job whose settings hold an object of your own, such as a function,
    is never stored: there is no knowing all that such an object depends on.

    >>> def square(side):
    ...     return {"area": side**2}
    >>> Job(square, side=2).name == Job(square, side=2.0).name != Job(square, side=3).name
    True
    """

    def __init__(self, function: Callable[..., Result], /, **settings: Any) -> None:
        call = inspect.signature(function).bind(**settings)
        call.apply_defaults()  # a changed default is a changed setting
        self.function, self.settings = function, dict(call.arguments)
        parts = list(_parts(self.settings))
        self.needs = [part for part in parts if isinstance(part, Job)]
        self.classes = sorted({type(part) for part in parts if dataclasses.is_dataclass(part)}, key=str)
        self.storable = all(map(_is_storable, parts))

    @property
    def kind(self) -> str:
        """Such as "assess(PCA, Panel)". Jobs of one kind run the same code."""
        return f"{self.function.__name__}({', '.join(sorted(cls.__name__ for cls in self.classes))})"

    @cached_property
    def key(self) -> str:
        """The function and its settings."""
        return f"{self.function.__name__}/{digest(describe(self.settings))}"

    @cached_property
    def code(self) -> Code:
        return Code(self.function, self.classes)

    @cached_property
    def versions(self) -> dict[str, str]:
        """Of this kind and of those that it needs. Code that has not been checked is a version of its own."""
        checked, code = released().get(self.kind, {}), self.code.digest
        own = {self.kind: checked["version"] if checked.get("code") == code else code}
        return {kind: version for need in self.needs for kind, version in need.versions.items()} | own

    @property
    def name(self) -> str:
        """The result's path in a store, without its suffix."""
        return f"{self.key}-{digest(self.versions)[:8]}"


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
