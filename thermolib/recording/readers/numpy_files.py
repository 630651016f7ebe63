"""NumPy's .npy and .npz files, read a few slices at a time and never unpickled."""

import math

import numpy as np

from thermolib.recording.readers.archive import open_archive, open_member
from thermolib.recording.readers.source import Source, decoding
from thermolib.recording.readers.variables import choose_frames
from thermolib.recording.stack import Stack


class _SavedArray:
    """An array in the .npy format, whose header has been read."""

    def __init__(self, source: Source) -> None:
        self.source, file = source, source.file
        with decoding(source.name):
            is_old = np.lib.format.read_magic(file) == (1, 0)
            read_header = np.lib.format.read_array_header_1_0 if is_old else np.lib.format.read_array_header_2_0
            self.shape, self.is_fortran, self.dtype = read_header(file)
        self.start = file.tell()

    def __getitem__(self, index: tuple[slice | int, ...]) -> np.ndarray:
        if self.dtype.hasobject:
            return np.asarray("")  # it would have to be unpickled
        order = slice(None, None, -1 if self.is_fortran else 1)
        shape, index = self.shape[order], index[order]
        if not index:
            values = self.source.array(self.start, self.dtype, (math.prod(shape),)).reshape(shape)
        else:
            # Any axes before the first slice have length one.
            axis, part = next((axis, part) for axis, part in enumerate(index) if isinstance(part, slice))
            first, stop, step = part.indices(shape[axis])
            start = self.start + first * math.prod(shape[axis + 1 :]) * self.dtype.itemsize
            block = self.source.array(start, self.dtype, (stop - first, *shape[axis + 1 :]))
            values = block[(slice(None, None, step), *index[axis + 1 :])]
        return values.T if self.is_fortran else values


def open_npy(source: Source) -> Stack:
    """The one array of a .npy file."""
    stack = choose_frames(source.name, {"array": _SavedArray(source)}, None)
    stack.is_parallel = source.path is not None  # a file in a zip is quick to read only from its start onwards
    return stack


def open_npz(source: Source) -> Stack:
    """The frames among the arrays of an .npz file."""
    archive = open_archive(source)
    arrays = {}
    for name in archive.namelist():
        if name.endswith(".npy"):
            member = source.open_files.enter_context(open_member(archive, name, source.name))
            arrays[name.removesuffix(".npy")] = _SavedArray(Source(source.name, member))
    return choose_frames(source.name, arrays, source.variable)
