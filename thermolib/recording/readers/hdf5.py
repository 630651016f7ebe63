"""HDF5 files, which include pyThermoNDT's and those of MATLAB 7.3."""

import math
from collections.abc import Iterator
from typing import Any

import h5py
import numpy as np

from thermolib.errors import InputError
from thermolib.recording.memory import require_memory
from thermolib.recording.readers.source import Source, decoding
from thermolib.recording.readers.variables import DEEPEST, choose_frames
from thermolib.recording.stack import Stack


class _Dataset:
    """A data set with its axes in the order in which its author saw them: MATLAB stores them backwards."""

    def __init__(self, name: str, dataset: h5py.Dataset, is_matlab: bool) -> None:
        self.name, self.dataset, self.is_fortran = name, dataset, is_matlab
        self.order = slice(None, None, -1 if is_matlab else 1)
        self.shape, self.chunks = dataset.shape[self.order], (dataset.chunks or ())[self.order]
        self.dtype = np.dtype(complex) if dataset.dtype.names == ("real", "imag") else dataset.dtype

    def __getitem__(self, index: tuple[slice | int, ...]) -> np.ndarray:
        require_memory(2 * math.prod(self.chunks) * self.dtype.itemsize, "save the file with smaller chunks")
        with decoding(self.name):
            try:
                values = np.asarray(self.dataset[index[self.order]])
            except OSError:
                settings = self.dataset.id.get_create_plist()
                for code, *_ in map(settings.get_filter, range(settings.get_nfilters())):
                    if not h5py.h5z.filter_avail(code):
                        raise NotImplementedError(f"HDF5 compression filter {code}") from None
                raise
        return values.T if self.is_fortran else values


def _children(node: Any) -> Iterator[tuple[str, Any]]:
    """The members of a group, or the cells of a MATLAB cell array. A link that leads nowhere gives None."""
    if isinstance(node, h5py.Group):
        for key in node:
            try:
                yield key, node.get(key)
            except RuntimeError:  # links that point to each other
                yield key, None
    elif isinstance(node, h5py.Dataset) and h5py.check_ref_dtype(node.dtype):
        for number, reference in enumerate(np.ravel(node[()]), 1):
            if reference:
                yield str(number), node.file[reference]


def open_hdf5(source: Source, is_matlab: bool = False) -> Stack:
    """The frames among the file's data sets. Attributes count as variables inside their owner."""
    with decoding(source.name):
        root = source.open_files.enter_context(h5py.File(source.path or source.file, "r"))
    variables: dict[str, Any] = {}
    waiting, seen, bad_links = [("", root)], set(), []
    while waiting:
        path, node = waiting.pop()
        if path.count("/") > DEEPEST:
            raise InputError(f"{source.name} nests groups more than {DEEPEST} deep: save the frames nearer its top.")
        with decoding(source.name):
            if node is None or node in seen:
                bad_links.append(path)
                continue
            if "MATLAB_object_decode" in node.attrs:  # a string, datetime or table, of which only a handle is here
                continue
            children = [(key, child) for key, child in _children(node) if not str(key).startswith("#")]
            attributes = {key: node.attrs[key] for key in node.attrs if key != "MATLAB_fields"}
        variables |= {f"{path}/{key}"[1:]: np.asarray(value) for key, value in attributes.items()}
        if children:
            seen.add(node)
            waiting += [(f"{path}/{key}", child) for key, child in reversed(children)]
        elif isinstance(node, h5py.Dataset) and node.shape is not None:
            variables[path[1:]] = dataset = _Dataset(source.name, node, is_matlab)
            if is_matlab and attributes.get("MATLAB_class") == b"char":
                variables[path[1:]] = np.asarray(dataset[()].astype("<u2").tobytes().decode("utf-16-le", "replace"))
    remark = f", and its link {bad_links[0]} leads in a loop or nowhere" if bad_links else ""
    return choose_frames(source.name, variables, source.variable, remark)
