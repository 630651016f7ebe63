"""What the other variables and attributes of a file say about its frames: times, rate, axes and unit."""

import math
import re
from typing import Any

import numpy as np

from thermolib.errors import InputError
from thermolib.recording.clock import COUNT, Stamps
from thermolib.recording.readers import vocabulary
from thermolib.recording.readers.names import find_series
from thermolib.recording.stack import Stack

Variables = dict[str, Any]  # anything with a shape and a dtype that slices like an array, by its path a/b/c


def describe(stack: Stack, members: list[str], variables: Variables) -> None:
    """Fills in `stack`, whose frames are the variables named in `members`."""
    path = members[0].lower()
    by_path = {key.lower(): array for key, array in variables.items()}
    stack.unit = _unit(path, by_path) or _unit("", by_path)
    if stack.time_axis is None:
        stack.time_axis = _labelled_axis(_text(by_path, f"{path}/dimension_labels", f"{path}/axes", "axes") or "")
    if _leaf(path) == "tdata" and stack.time_axis in (None, 2):
        _read_pythermondt(stack, by_path[path], by_path)

    numbers = {key: array for key, array in variables.items() if array.dtype.kind in "iufmM"}
    scalars = [key for key, array in numbers.items() if math.prod(array.shape) == 1]
    rates = {key: rate for key in scalars if (rate := _rate(key, numbers[key], by_path))}
    if rates:
        stack.timing.rate = rates[_nearest(path, list(rates))[0]]

    lengths = stack.shape if stack.time_axis is None else [stack.shape[stack.time_axis]]
    vectors = {key: [key] for key, array in numbers.items() if _is_vector(array, lengths)}
    if len(members) > 1:  # each frame may have its own time beside it
        vectors |= {one.names[0]: one.names for one in find_series(scalars) if len(one.names) == len(members)}
    stamps = {key: found for key, keys in vectors.items() if (found := _stamps(keys, numbers, by_path))}
    for key in _nearest(path, list(stamps)):
        stack.timing.stamps[f"the variable {key.replace('/', '.')}"] = stamps[key]
    fitting = {
        axis for one in stack.timing.stamps.values() for axis in range(3) if stack.shape[axis] == len(one.values)
    }
    if stack.time_axis is None and len(fitting) == 1:
        stack.time_axis = fitting.pop()


def _leaf(path: str) -> str:
    return path.rpartition("/")[2]


def _is_vector(array: Any, lengths: Any) -> bool:
    return math.prod(array.shape) == max(array.shape, default=1) and math.prod(array.shape) in lengths


def _nearest(path: str, others: list[str]) -> list[str]:
    """Those of `others` that share the most groups with `path`: each run in a file has its own times."""
    groups = path.split("/")
    owners = ["/".join(groups[:depth]) + "/" for depth in range(len(groups), 0, -1)]
    for owner in owners:
        if inside := [other for other in others if other.lower().startswith(owner)]:
            return inside
    return [other for other in others if "/" not in other] or others


def _text(by_path: Variables, *paths: str) -> str | None:
    """The first of `paths` that holds a few words."""
    for array in (by_path[path] for path in paths if path in by_path):
        if array.dtype.kind in "SUO" and 0 < math.prod(array.shape) <= 3:
            words = np.ravel(array[()])
            return ",".join(word.decode(errors="replace") if isinstance(word, bytes) else str(word) for word in words)
    return None


def _unit(path: str, by_path: Variables) -> str | None:
    """The unit in an attribute of the variable, or in a variable beside it such as time_unit."""
    text = _text(by_path, *(path + joint + word for joint in ("/", "_", "") for word in ("units", "unit")))
    symbol = re.search(r'"symbol": *"(.*?)"', text or "")  # pyThermoNDT describes a unit in JSON
    return symbol[1] if symbol else text


def _labelled_axis(labels: str) -> int | None:
    """Where time is among labels such as "TYX" or "y x time"."""
    names = re.split(r" *[, ] *", labels) if re.search(r"\W", labels) else list(labels)
    timed = [axis for axis, name in enumerate(names) if vocabulary.time_name(name.lower())[0]]
    return timed[0] if len(names) == 3 and len(timed) == 1 else None


def _rate(path: str, array: Any, by_path: Variables) -> float | None:
    """The frame rate in Hz, if the number at `path` is one or is the interval between frames."""
    if re.fullmatch(vocabulary.RATE, vocabulary.plain(_leaf(path))):
        return float(np.ravel(array[()])[0])
    is_interval, unit = vocabulary.time_name(_leaf(path), vocabulary.INTERVAL)
    seconds = vocabulary.seconds_in(_unit(path.lower(), by_path) or unit) if is_interval else None
    interval = seconds and seconds * float(np.ravel(array[()])[0])
    return 1 / interval if interval else None


def _stamps(paths: list[str], numbers: Variables, by_path: Variables) -> Stamps | None:
    """The times or frame numbers in the variables at `paths`, if that is what their name says they are."""
    name = _leaf(paths[0])
    is_time, unit = vocabulary.time_name(name)
    is_counter = re.fullmatch(vocabulary.COUNTER, vocabulary.plain(name))
    if not (is_time or is_counter):
        return None
    values = np.concatenate([np.ravel(numbers[path][()]) for path in paths])
    if values.dtype.kind in "mM":
        return Stamps((values - np.zeros((), values.dtype)) / np.timedelta64(1, "s"), 1.0)
    unit = _unit(paths[0].lower(), by_path) or unit
    if unit and vocabulary.seconds_in(unit) is None and name.lower() in ("t", "domainvalues"):
        return None  # a temperature or a frequency, by its unit
    return Stamps(values, COUNT if is_counter else vocabulary.seconds_in(unit))


def _read_pythermondt(stack: Stack, frames: Any, by_path: Variables) -> None:
    """pyThermoNDT's Tdata has time last and, if it holds whole numbers, indexes a table of kelvin."""
    stack.time_axis = 2
    tables = [array for key, array in by_path.items() if _leaf(key) == "lookuptable" and math.prod(array.shape) > 1]
    if tables and frames.dtype.kind in "iu":
        kelvin, read_indices = np.ravel(tables[0][()]).astype(np.float32), stack.read

        def read(index: tuple[slice, ...]) -> np.ndarray:
            indices = read_indices(index)
            if indices.min() < 0 or indices.max() >= len(kelvin):
                raise InputError(f"{stack.name} has values beyond its look-up table: export the file again.")
            return kelvin[indices]

        stack.read, stack.unit = read, "K"
