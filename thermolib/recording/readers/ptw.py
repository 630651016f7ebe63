"""Cedip and FLIR Altair .ptw files: a main header, then a header and 16-bit counts for each frame."""

import struct

import numpy as np

from thermolib.errors import InputError
from thermolib.recording.clock import Stamps, Timing
from thermolib.recording.readers.source import CUT, Source, damaged
from thermolib.recording.stack import Stack

LOCK_IN_MARK = struct.pack("<4H", 1220, 3907, 1204, 2382)
STAMP_BYTES = 161  # how much of a frame's header holds its time


def _seconds(header: bytes) -> float:
    minute, hour, hundredths, second = header[80:84]
    return 3600 * hour + 60 * minute + second + hundredths / 100 + header[160] / 1000


def open_ptw(source: Source) -> Stack:
    """Camera counts at the times in the frames' headers."""
    if source.read(0, 3) != b"CED":
        raise InputError(f"{source.name} does not start as a .ptw file does: export it again from Altair.")
    header = source.read(0, 407)
    main_size, header_size = struct.unpack_from("<II", header, 11)
    (count,), (period,) = struct.unpack_from("<I", header, 27), struct.unpack_from("<f", header, 403)
    width, height = struct.unpack_from("<HH", header, 377)
    frame_size = header_size + 2 * width * height
    starts = range(main_size, source.size - frame_size + 1, frame_size or 1)[:count]
    if not len(starts) * width * height:
        raise damaged(source.name, "it holds no whole frame")
    first_row = int(source.read(main_size + header_size, 8) == LOCK_IN_MARK)

    def frame(number: int) -> np.ndarray:
        return source.array(starts[number] + header_size, "<u2", (height, width))[first_row:]

    stack = Stack.of_frames("camera counts", (len(starts), height - first_row, width), frame)
    notes = [
        "its first row holds lock-in data and is left out" if first_row else "",
        CUT if len(starts) < count else "",
    ]
    stack.unit, stack.note = "counts", "; ".join(filter(None, notes))
    times = np.array([_seconds(source.read(start, STAMP_BYTES)) for start in starts if header_size >= STAMP_BYTES])
    # The main header's period is the detector's, and the camera may have stored only some of its frames.
    stack.timing = Timing(
        {"the frames' stamps": Stamps(times, 1.0, measured=True)}, period and 1 / period, is_nominal=True
    )
    return stack
