"""FLIR's .fff, .seq and .csq files: a run of frames, each with a directory of its records. Its JPEGs hold one."""

import struct
from functools import lru_cache
from typing import NamedTuple

import imagecodecs
import numpy as np

from thermolib.errors import InputError
from thermolib.recording.clock import Stamps
from thermolib.recording.memory import require_memory
from thermolib.recording.readers.source import CUT, SMALLER_FRAMES, Source, damaged, decoding
from thermolib.recording.stack import Index, Stack

MARK = b"FFF\0"
PICTURE, CAMERA = 1, 32  # the types of record that are needed
ENTRY_BYTES = PICTURE_HEADER_BYTES = 32
LONGEST_PADDING = 2**16

Records = dict[int, tuple[int, int]]  # the start and length of each, by its type


class _Frame(NamedTuple):
    start: int  # of the pixels, in the file
    length: int
    order: str
    shape: tuple[int, int]
    calibration: tuple[float, ...]
    milliseconds: int


@lru_cache(maxsize=4)
def _celsius_table(emissivity: float, reflected: float, r1: float, b: float, f: float, o: int, r2: float) -> np.ndarray:
    """The part's temperature for each of the 65,536 counts, and NaN where a count is too low to have one.

    The part has an `emissivity` and reflects a temperature in kelvin. The rest are the camera's Planck constants.
    """
    with np.errstate(all="ignore"):
        reflected_signal = r1 / (r2 * (np.exp(np.divide(b, reflected)) - f))
        signal = (np.arange(2**16) + o - (1 - emissivity) * reflected_signal) / emissivity
        kelvin = b / np.log(r1 / (r2 * signal) + f)
    return np.where((signal > 0) & (kelvin > 0), kelvin - 273.15, np.nan).astype(np.float32)


def _directory(source: Source, start: int) -> tuple[Records, int]:
    """The records of the frame at `start`, and where it ends. That is beyond the file if the frame is cut."""
    if start + 32 > source.size:
        return {}, start + 32
    header = source.read(start, 32)
    order = "<" if 100 <= struct.unpack_from("<I", header, 20)[0] < 200 else ">"
    version, offset, count = struct.unpack_from(order + "III", header, 20)
    if not 100 <= version < 200 or not offset:
        raise damaged(source.name, f"the frame at byte {start} has no directory")
    end = start + offset + ENTRY_BYTES * count
    entries = source.read(start + offset, ENTRY_BYTES * count) if end <= source.size else b""
    used = [(kind, start + at, length) for kind, at, length in struct.iter_unpack(order + "H10xII12x", entries) if kind]
    records = {kind: (place, length) for kind, place, length in reversed(used)}
    return records, max([end, *(place + length for _, place, length in used)])


def _frames(source: Source) -> tuple[list[_Frame], bool]:
    """The whole frames, and whether a cut one follows. The mark alone may be a pixel's value, so they are walked."""
    frames: list[_Frame] = []
    start = longest = 0
    while start < source.size:
        records, end = _directory(source, start)
        if end > source.size:
            if source.size - start > 2 * longest:  # more is left than one frame would take
                raise damaged(source.name, f"the frame at byte {start} does not end")
            return frames, True
        frames += [_frame(source, records)] if PICTURE in records else []
        longest, start = max(longest, end - start), end
        if not MARK.startswith(source.read(end, min(4, source.size - end))):
            padding = source.read(end, min(LONGEST_PADDING, source.size - end))
            if MARK not in padding and end + len(padding) < source.size:
                raise damaged(source.name, f"no frame follows byte {end}")
            start = end + padding.find(MARK) if MARK in padding else source.size
    return frames, False


def _frame(source: Source, records: Records) -> _Frame:
    if CAMERA not in records or records[CAMERA][1] < 0x38C:
        raise InputError(f"{source.name} has a frame without calibration: export the counts from ResearchIR.")
    camera = source.read(records[CAMERA][0], 0x38C)
    order = "<" if camera[0] == 2 else ">"
    constants = (("f", 0x20), ("f", 0x28), ("fff", 0x58), ("if", 0x308))
    calibration = tuple(value for form, at in constants for value in struct.unpack_from(order + form, camera, at))
    seconds, milliseconds = struct.unpack_from(order + "II", camera, 0x384)

    start, length = records[PICTURE]
    header = source.read(start, 6)
    order = "<" if header[0] == 2 else ">"
    width, height = struct.unpack_from(order + "HH", header, 2)
    pixels = (start + PICTURE_HEADER_BYTES, length - PICTURE_HEADER_BYTES)
    return _Frame(*pixels, order, (height, width), calibration, 1000 * seconds + (milliseconds & 0xFFFF))


def _counts(source: Source, frame: _Frame) -> np.ndarray:
    raw_length = 2 * frame.shape[0] * frame.shape[1]
    opening = source.read(frame.start, 4)
    if opening not in (b"\x89PNG", b"\xff\xd8\xff\xf7", b"\xff\xd8\xff\xe8") and frame.length >= raw_length:
        return source.array(frame.start, frame.order + "u2", frame.shape)
    require_memory(4 * raw_length, SMALLER_FRAMES)
    content = source.read(frame.start, frame.length)
    decode = imagecodecs.png_decode if opening == b"\x89PNG" else imagecodecs.jpegls_decode
    with decoding(source.name):
        counts = decode(content).reshape(frame.shape)
    if opening != b"\x89PNG":
        return counts

    def oddness(counts: np.ndarray) -> tuple[float, float]:
        """The wrong order of bytes makes a picture rough, and a uniform one far too hot or cold."""
        celsius = _celsius_table(*frame.calibration)[counts[0, 0]]
        return np.abs(np.diff(counts.ravel().astype(np.int32))).mean(), np.nan_to_num(abs(celsius - 20), nan=np.inf)

    return min(counts.byteswap(), counts, key=oddness)  # most cameras swap the bytes, and nothing says which do


def open_flir(source: Source) -> Stack:
    """Temperatures in °C, by the calibration, emissivity and reflected temperature in each frame."""
    if source.size < 32 or source.read(0, 4) != MARK:
        raise InputError(f"{source.name} does not start as FLIR's files do: export CSV or 16-bit TIFF frames instead.")
    frames, is_cut = _frames(source)
    if len({frame.shape for frame in frames}) != 1 or 0 in frames[0].shape:
        raise InputError(f"{source.name} holds no frames of one size: export one recording to a file.")
    if np.isnan(_celsius_table(*frames[0].calibration)).all():
        raise InputError(f"{source.name} has no usable calibration or emissivity: export the counts from ResearchIR.")

    def read(index: Index) -> np.ndarray:
        tables = [(_celsius_table(*frame.calibration), _counts(source, frame)) for frame in frames[index[0]]]
        images = [table.take(counts[index[1:]], mode="wrap") for table, counts in tables]  # the fastest mode
        return images[0][None] if len(images) == 1 else np.stack(images)

    stack = Stack("temperatures", (len(frames), *frames[0].shape), read, chunk=0, time_axis=0, unit="°C")
    stack.is_parallel, stack.note = True, CUT if is_cut else ""
    stack.timing.stamps["the frames' stamps"] = Stamps(
        np.array([one.milliseconds for one in frames]), 1e-3, measured=True
    )
    return stack
