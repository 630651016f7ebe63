"""Finds the frames among the variables of a MATLAB, HDF5 or NumPy file."""

import math
from typing import Any

import numpy as np

from thermolib.errors import InputError
from thermolib.recording.readers.companions import Variables, describe
from thermolib.recording.readers.names import FEWEST_IN_RUN, Series, find_series
from thermolib.recording.readers.source import NoFrames
from thermolib.recording.stack import Stack, size_text

DEEPEST = 100


def _shape(array: Any) -> tuple[int, ...]:
    return tuple(size for size in array.shape if size != 1)


def _dotted(path: str) -> str:
    return path.replace("/", ".")


def _is_numeric(array: Any, dimensions: int) -> bool:
    return array.dtype.kind in "iuf" and len(_shape(array)) == dimensions and 0 not in array.shape


def _stack_of_series(series: Series, variables: Variables) -> Stack:
    def frame(number: int) -> Stack:
        return Stack.of_array("", variables[series.names[number]])

    stack = Stack.of_parts(_dotted(series.label), [_dotted(name) for name in series.names], frame)
    stack.timing.stamps |= series.stamps
    return stack


def _no_frames(name: str, variables: Variables, remark: str) -> InputError:
    largest = max(variables.values(), key=lambda array: math.prod(array.shape), default=np.zeros(0))
    if largest.dtype.kind == "c":
        return NoFrames(f"{name} holds complex numbers: save the temperatures, or the amplitude or phase alone.")
    if largest.dtype.kind == "O" and not remark:
        return NoFrames(f"{name} holds Python objects, which are not safe to unpickle: save a 3-D array of numbers.")
    is_numeric = largest.dtype.kind in "iuf" and math.prod(largest.shape) > 1
    held = f"an array of shape {size_text(largest.shape)}" if is_numeric else "no array of numbers"
    return NoFrames(f"{name} holds {held}{remark}: export the whole sequence as one 3-D array.")


def choose_frames(name: str, variables: Variables, wanted: str | None, remark: str = "") -> Stack:
    """The one 3-D array or series of numbered matrices, or the `wanted` one, or else the largest matrix.

    `name` is the file's, and `remark` is added to the refusal if there are no frames.
    """
    shapes = {path: _shape(array) for path, array in variables.items() if _is_numeric(array, 3)}
    matrices = [path for path, array in variables.items() if _is_numeric(array, 2)]
    series = {one.label: one for one in find_series(matrices)}
    shapes |= {label: (len(one.names), *_shape(variables[one.names[0]])) for label, one in series.items()}
    if not shapes:
        raise _no_frames(name, variables, remark)

    sequences = [path for path, shape in shapes.items() if shape[0] > 1]
    if wanted:
        candidates = _named(sequences or list(shapes), wanted)
        if not candidates:
            choices = " or ".join(map(_dotted, (sequences or list(shapes))[:8]))
            raise InputError(f"{name} has no 3-D array {wanted!r}: give --variable {choices}.")
    else:  # a colour picture or a few small tables beside the frames are no rivals
        candidates = [path for path in sequences if min(shapes[path]) > 4]
        candidates = [path for path in candidates if path not in series or shapes[path][0] >= FEWEST_IN_RUN]
        largest = max(map(math.prod, shapes.values()))
        candidates = candidates or [path for path, shape in shapes.items() if math.prod(shape) == largest]
    if len(candidates) > 1:
        listed = ", ".join(f"{_dotted(path)} ({size_text(shapes[path])})" for path in candidates[:8])
        raise InputError(f"{name} holds several arrays of frames, {listed}: choose one with --variable.")

    (path,) = candidates
    if path not in sequences and any(len(_shape(array)) > 2 for array in variables.values()):
        raise _no_frames(name, variables, remark)  # the recording is complex or has four axes
    if path in series and shapes[path][0] > 1:
        stack, members = _stack_of_series(series[path], variables), series[path].names
    else:
        members = series[path].names if path in series else [path]
        stack = Stack.of_array(_dotted(members[0]), variables[members[0]])
    describe(stack, members, variables)
    return stack


def _named(paths: list[str], wanted: str) -> list[str]:
    """The paths that are `wanted`, or else end with it. The number of a cell may be left out."""
    wanted = "." + _dotted(wanted).strip(".").lower()
    spellings = {path: [f".{_dotted(form)}".lower() for form in (path, path.replace("/#", ""))] for path in paths}
    exact = [path for path in paths if wanted in spellings[path]]
    return exact or [path for path in paths if any(form.endswith(wanted) for form in spellings[path])]
