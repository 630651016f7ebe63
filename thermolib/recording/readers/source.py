"""What every reader is given, and how the failures of files and libraries become one true sentence."""

import errno
import math
import os
import threading
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import IO

import numpy as np

from thermolib.errors import InputError
from thermolib.recording.memory import require_memory

SMALLER_FRAMES = "a frame is unpacked whole, so export smaller frames"
CUT = "the file is cut short, so only its whole frames are read"


class NoFrames(InputError):
    """The file is not a thermal picture at all, like a readme or a photograph."""


@dataclass
class Source:
    """An open `file`, its `path` if it lies on a disk, and the `variable` that the user chose in it.

    A reader puts whatever else it opens into `open_files`.
    """

    name: str
    file: IO[bytes]
    path: Path | None = None
    variable: str | None = None
    open_files: ExitStack = field(default_factory=ExitStack)

    def __post_init__(self) -> None:
        self._lock = threading.Lock()  # threads share the file's position

    @cached_property
    def size(self) -> int:
        """In bytes."""
        position, size = self.file.tell(), self.file.seek(0, os.SEEK_END)
        self.file.seek(position)
        return size

    def read(self, offset: int, count: int) -> bytes:
        """Exactly `count` bytes from `offset`."""
        with self._lock, decoding(self.name):
            self.file.seek(offset)
            content = self.file.read(count)
        if len(content) < count:
            raise damaged(self.name, "it ends too early")
        return content

    def array(self, offset: int, dtype: np.dtype | str, shape: tuple[int, ...]) -> np.ndarray:
        """Uncompressed values from `offset`. Only these are mapped, since a limit on memory counts maps too."""
        size = math.prod(shape) * np.dtype(dtype).itemsize
        if self.path is None:
            require_memory(2 * size, SMALLER_FRAMES)
            return np.frombuffer(self.read(offset, size), dtype).reshape(shape)
        if offset + size > self.size:
            raise damaged(self.name, "it ends too early")
        with self._lock:
            return np.asarray(np.memmap(self.file, dtype, "r", offset, shape))


def damaged(name: str, detail: object) -> InputError:
    """The refusal of a file whose bytes do not follow its format."""
    reason = " ".join(str(detail).split()).rstrip(".")[:100]
    return InputError(f"{name} is cut short or damaged ({reason}): copy or export it again.")


@contextmanager
def system_errors(name: str) -> Iterator[None]:
    """Reports what the operating system refuses, such as permission or memory, in its own words."""
    try:
        yield
    except (MemoryError, OSError) as error:
        if isinstance(error, MemoryError) or error.errno == errno.ENOMEM:
            raise InputError(f"{name} does not fit in memory: read less with --bin, --crop or --frames.") from error
        if error.errno is None or error.errno <= 0 or error.errno == errno.EINVAL:  # a library's own complaint
            raise
        raise InputError(f"{error.filename or name} cannot be read: {os.strerror(error.errno).lower()}.") from error


@contextmanager
def decoding(name: str) -> Iterator[None]:
    """Blames the file for a library's failure. Wrap only the library's call, so that our own bugs still show."""
    try:
        with system_errors(name):
            yield
    except InputError:
        raise
    except (NotImplementedError, ImportError) as error:
        raise InputError(f"{name} needs a decoder that is missing ({error}): export it uncompressed.") from error
    except Exception as error:
        raise damaged(name, error) from error
