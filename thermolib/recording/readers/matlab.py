"""MATLAB's .mat files."""

import math
import warnings
from collections.abc import Iterator
from typing import IO, Any

import numpy as np
from scipy import io

from thermolib.errors import InputError
from thermolib.recording.memory import require_memory
from thermolib.recording.readers.hdf5 import open_hdf5
from thermolib.recording.readers.source import Source, decoding
from thermolib.recording.readers.variables import DEEPEST, choose_frames
from thermolib.recording.stack import Stack

BYTES = {"double": 8, "single": 4}


def _flatten(name: str, path: str, node: Any) -> Iterator[tuple[str, np.ndarray]]:
    """Every array in the structs and cells under `node`, by its path."""
    if path.count("/") > DEEPEST:
        raise InputError(f"{name} nests structs more than {DEEPEST} deep: save the frames nearer its top.")
    if isinstance(node, np.ndarray) and node.dtype == object:
        node = list(node.ravel(order="F"))
    if isinstance(node, io.matlab.mat_struct):
        node = {key: getattr(node, key) for key in node._fieldnames}
    if isinstance(node, dict | list):
        for key, child in node.items() if isinstance(node, dict) else enumerate(node, 1):
            if not str(key).startswith("__"):
                yield from _flatten(name, f"{path}/{key}", child)
    else:
        yield path[1:], np.asarray(node)


def _unpacked_size(file: IO[bytes]) -> int:
    """The bytes that the arrays in the `file` will take."""
    try:
        return sum(math.prod(shape) * BYTES.get(kind, 2) for _, shape, kind in io.whosmat(file))
    except TypeError:  # scipy cannot list an object, such as a string, a datetime or a table
        variables = [variable for _, variable in io.matlab.varmats_from_mat(file)]
        return sum(map(_unpacked_size, variables)) if len(variables) > 1 else 0


def open_mat(source: Source) -> Stack:
    """The frames among the file's variables. Before version 7.3 the file can only be unpacked whole."""
    opening = source.read(0, min(516, source.size))
    if b"\x89HDF" in (opening[:4], opening[512:]):  # MATLAB puts 512 bytes of its own first
        return open_hdf5(source, is_matlab=True)
    with decoding(source.name):
        unpacked = max(_unpacked_size(source.file), source.size)
    require_memory(unpacked, "save it as .npy or with -v7.3, and then use --bin, --crop or --frames")
    with decoding(source.name), warnings.catch_warnings(action="ignore"):  # scipy gives all objects the same name
        content = io.loadmat(source.file, squeeze_me=True, struct_as_record=False)
    return choose_frames(source.name, dict(_flatten(source.name, "", content)), source.variable)
