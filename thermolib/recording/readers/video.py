"""Grey video, through the optional package PyAV."""

import itertools
from collections.abc import Generator
from typing import Any

import numpy as np

from thermolib.errors import InputError
from thermolib.recording.clock import Stamps, Timing
from thermolib.recording.readers.picture import grey, upright
from thermolib.recording.readers.source import NoFrames, Source, damaged, decoding
from thermolib.recording.stack import Stack

COLOUR_TOLERANCE = 0.03  # of the full range: compression tints grey a little
# The signs of a, b, c and d in the matrix by which players turn and flip a video, and the same as TIFF numbers it.
ORIENTATIONS = {
    (-1, 0, 0, 1): 2,
    (-1, 0, 0, -1): 3,
    (1, 0, 0, -1): 4,
    (0, 1, 1, 0): 5,
    (0, 1, -1, 0): 6,
    (0, -1, -1, 0): 7,
    (0, -1, 1, 0): 8,
}


def _orientation(picture: Any) -> int:
    matrix = picture.side_data.get("DISPLAYMATRIX")
    corners = np.frombuffer(bytes(matrix), np.int32)[[0, 1, 3, 4]] if matrix else ()
    return ORIENTATIONS.get(tuple(np.sign(corners)), 1)


def _grey_levels(picture: Any, name: str) -> np.ndarray:
    colours = "rgb48le" if picture.format.components[0].bits > 8 else "rgb24"
    with decoding(name):
        values = picture.to_ndarray(format=None if picture.format.name.startswith("gray") else colours)
    return grey(values, name, COLOUR_TOLERANCE * np.iinfo(values.dtype).max if values.ndim == 3 else 0)


def open_video(source: Source) -> Stack:
    """The grey levels of the first video stream, turned and timed as a player shows them."""
    try:
        import av
    except ImportError as error:
        raise InputError(
            f"{source.name} is a video: install its reader with pip install 'thermolib[video]', or export frames."
        ) from error
    assert source.path, "videos are not read from folders or zips"
    path = str(source.path.absolute())
    with decoding(source.name), av.open(path) as container:
        if not container.streams.video:
            raise NoFrames(f"{source.name} holds no pictures: export the recording again.")
        stream = container.streams.video[0]
        if stream.codec_context is None:
            raise NotImplementedError("its video codec")
        packets = [(one.pts, one.is_corrupt) for one in container.demux(stream) if one.size and not one.is_discard]
        tick, rate = float(stream.time_base or 0), stream.guessed_rate
        promised = (container.duration or 0) / av.time_base if len(container.streams) == 1 else 0
    if not packets or any(is_corrupt for _, is_corrupt in packets):
        raise damaged(source.name, "a frame is incomplete")
    ticks = np.sort(np.array([np.nan if pts is None else pts for pts, _ in packets], float))
    if len(ticks) > 1 and (ticks[-1] + 2 * np.diff(ticks).max()) * tick < promised:
        raise damaged(source.name, "it is shorter than it says")

    def decode() -> Generator[tuple[int, Any], None, None]:
        with decoding(source.name), av.open(path) as container:
            yield from enumerate(container.decode(video=0))

    decoder = decode()
    source.open_files.callback(decoder.close)
    if not (first := next(decoder, None)):
        raise damaged(source.name, "no frame can be decoded")
    pictures, orientation = itertools.chain([first], decoder), _orientation(first[1])
    shape = upright(_grey_levels(first[1], source.name), orientation).shape

    def frame(number: int) -> np.ndarray:
        """Frames are asked for in order, so the video is decoded once."""
        for count, picture in pictures:
            if count == number and (levels := upright(_grey_levels(picture, source.name), orientation)).shape == shape:
                return levels
        raise damaged(source.name, f"frame {number} cannot be decoded")

    stack = Stack.of_frames("video", (len(packets), *shape), frame)
    stack.unit = "grey levels"
    stack.timing = Timing({"the video's stamps": Stamps(ticks, tick)}, float(rate or 0), is_nominal=True)
    return stack
