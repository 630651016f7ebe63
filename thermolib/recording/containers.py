"""Finds the frames among the variables of a MATLAB, HDF5 or NumPy file."""

import re
from collections import Counter
from collections.abc import Iterator, Mapping
from contextlib import ExitStack
from functools import cached_property
from pathlib import Path
from typing import Any

import h5py
import numpy as np
from natsort import natsorted
from scipy import io

from thermolib.errors import InputError
from thermolib.recording.memory import require_memory
from thermolib.recording.stack import Stack, size_text

FEWEST_CELLS = 8  # fewer matrices than this in a list are not taken for frames
TIME_NAMES = {"t", "time", "times", "timestamps", "timestamp", "seconds", "time_s", "domainvalues"}
RATE_NAMES = {"fps", "framerate", "frame_rate"}
RESAVE = "save it as .npy or with MATLAB's -v7.3, and then use --bin, --crop or --frames"


class _Member:
    """An array in an .npz file, whose size is known before it is unpacked."""

    def __init__(self, archive: Any, key: str) -> None:
        self.archive, self.key = archive, key
        with archive.zip.open(f"{key}.npy") as file:
            first = np.lib.format.read_magic(file) == (1, 0)
            header = np.lib.format.read_array_header_1_0 if first else np.lib.format.read_array_header_2_0
            self.shape, _, self.dtype = header(file)

    @cached_property
    def values(self) -> np.ndarray:
        require_memory(int(np.prod(self.shape)) * self.dtype.itemsize, RESAVE)
        return self.archive[self.key]

    def __getitem__(self, index: Any) -> np.ndarray:
        return self.values[index]


def open_npy(path: Path, variable: str | None, files: ExitStack) -> Stack:
    with path.open("rb") as file:
        np.lib.format.read_magic(file)  # or numpy would take it for a pickle, and advise loading it as one
    return _choose(path, {"array": np.load(path, mmap_mode="r", allow_pickle=False)}, None)


def open_npz(path: Path, variable: str | None, files: ExitStack) -> Stack:
    archive = files.enter_context(np.lib.npyio.NpzFile(files.enter_context(path.open("rb")), allow_pickle=False))
    return _choose(path, {key: _Member(archive, key) for key in archive}, variable)


def open_hdf5(path: Path, variable: str | None, files: ExitStack) -> Stack:
    file = files.enter_context(h5py.File(path, "r"))
    return _choose(path, file, variable, matlab=path.suffix.lower() == ".mat")


def open_mat(path: Path, variable: str | None, files: ExitStack) -> Stack:
    if h5py.is_hdf5(path):
        return open_hdf5(path, variable, files)
    unpacked = sum(int(np.prod(shape)) * {"double": 8, "single": 4}.get(kind, 2) for _, shape, kind in io.whosmat(path))
    require_memory(max(unpacked, path.stat().st_size), RESAVE)
    return _choose(path, io.loadmat(path, simplify_cells=True), variable, matlab=True)


def _is_numeric(node: Any, dimensions: int | None = None) -> bool:
    numeric = hasattr(node, "dtype") and node.dtype.kind in "iuf" and node.shape is not None
    return numeric and dimensions in (None, sum(size > 1 for size in node.shape))


def _stack_of(name: str, node: Any, matlab: bool) -> Stack:
    backwards = matlab and isinstance(node, h5py.Dataset)
    if isinstance(node, list):
        turn = matlab and isinstance(node[0], h5py.Dataset)
        names = [f"{index + 1} of {name}" for index in range(len(node))]
        return Stack.of_frames(name, names, lambda index: node[index][()].T if turn else node[index][()])
    if isinstance(node, np.ndarray) and np.isfortran(node):
        node, backwards = node.T, True  # so that it is read in the order in which it lies
    return Stack.of_array(name, node, backwards)


def _walk(name: str, node: Any) -> Iterator[tuple[str, Any]]:
    """Every numeric array under `node`, and every list of frames, by its dotted name."""
    if isinstance(node, h5py.Dataset) and h5py.check_ref_dtype(node.dtype):  # a cell array
        node = [node.file[reference] for reference in node[()].ravel() if reference]
    elif isinstance(node, np.ndarray) and node.dtype == object:
        node = list(node.ravel(order="F"))
    if isinstance(node, Mapping):
        children = {key: node.get(key) for key in natsorted(node) if not key.startswith(("#", "__"))}
        series = Counter(re.sub(r"\d+", "#", key) for key, child in children.items() if _is_numeric(child, 2))
        for pattern in (pattern for pattern, count in series.items() if count >= FEWEST_CELLS):
            frames = [child for key, child in children.items() if re.sub(r"\d+", "#", key) == pattern]
            yield f"{name}.{pattern}".lstrip("."), frames
        for key, child in children.items():
            yield from _walk(f"{name}.{key}".lstrip("."), child)
    elif isinstance(node, list):
        if len(node) > 1 and all(_is_numeric(cell, 2) for cell in node):
            yield name, node
        elif len(node) >= FEWEST_CELLS and all(isinstance(cell, Mapping) for cell in node):  # a struct array
            yield from _walk(name, {key: [cell.get(key) for cell in node] for key in node[0]})
        else:
            for number, cell in enumerate(node, 1):
                yield from _walk(f"{name}.{number}", cell)
    elif _is_numeric(node := np.asarray(node) if isinstance(node, int | float) else node):
        yield name, node


def _choose(path: Path, root: Mapping[str, Any], variable: str | None, matlab: bool = False) -> Stack:
    found = dict(_walk("", root))
    shapes = {
        name: (len(node), *node[0].shape) if isinstance(node, list) else tuple(n for n in node.shape if n > 1)
        for name, node in found.items()
    }
    cubes = [name for name, shape in shapes.items() if len(shape) == 3]
    if variable:
        wanted = "." + variable.replace("/", ".").strip(".").lower()
        candidates = [name for name in cubes if f".{name.lower()}" == wanted]
        candidates = candidates or [name for name in cubes if f".{name.lower()}".endswith(wanted)]
        if cubes and not candidates:
            raise InputError(f"{path.name} has no 3-D array {variable!r}: give --variable {' or '.join(cubes)}.")
    else:  # a colour picture or a small table beside the frames is no rival
        candidates = [name for name in cubes if min(shapes[name]) > 4] or cubes
    if len(candidates) > 1:
        listed = ", ".join(f"{name} ({size_text(shapes[name])})" for name in candidates[:8])
        raise InputError(f"{path.name} holds several 3-D arrays, {listed}: choose one with --variable.")
    if not candidates:
        largest = max(shapes.values(), key=np.prod, default=())
        held = {0: "no array of numbers", 2: f"a single frame ({size_text(largest)})"}.get(
            len(largest), f"an array of shape {size_text(largest)}"
        )
        raise InputError(f"{path.name} holds {held}: export the whole sequence as one 3-D array.")
    stack = _stack_of(candidates[0], found[candidates[0]], matlab)
    _read_companions(stack, {name: node for name, node in found.items() if len(shapes[name]) < 2})
    return stack


def _read_companions(stack: Stack, vectors: dict[str, Any]) -> None:
    """Times, a frame rate and pyThermoNDT's look-up table. Of several, those nearest the frames win."""
    if is_tdata := stack.name.lower().rsplit(".")[-1] == "tdata":
        stack.time_axis = stack.time_axis or "last"
    parent = stack.name.rpartition(".")[0]
    for name in sorted(vectors, key=lambda name: name.rpartition(".")[0] == parent):
        short, size = name.lower().rsplit(".")[-1], int(np.prod(vectors[name].shape))
        ends = {"first": stack.shape[0] == size, "last": stack.shape[2] == size}
        if short in TIME_NAMES and (ends[stack.time_axis] if stack.time_axis else any(ends.values())):
            stack.times = np.ravel(vectors[name][()]).astype(float)
            if not all(ends.values()):
                stack.time_axis = "first" if ends["first"] else "last"
        elif short in RATE_NAMES and size == 1:
            stack.fps = float(np.ravel(vectors[name][()])[0])
        elif short == "lookuptable" and size > 1 and is_tdata and stack.read(0, 1).dtype.kind in "iu":
            stack.lookup, stack.unit = np.ravel(vectors[name][()]).astype(np.float32), "K"
