"""One frame saved as a grey PNG, BMP, PGM or JPEG picture, or inside one of FLIR's radiometric JPEGs."""

import io

import imagecodecs
import numpy as np
from PIL import ExifTags, Image

from thermolib.errors import InputError
from thermolib.recording.memory import require_memory
from thermolib.recording.readers.flir import open_flir
from thermolib.recording.readers.source import SMALLER_FRAMES, NoFrames, Source, decoding
from thermolib.recording.stack import Stack


def grey(picture: np.ndarray, name: str, tolerance: float = 0) -> np.ndarray:
    """(y, x) from a `picture` (y, x) or (y, x, channels) whose red, green and blue agree within `tolerance`."""
    if picture.ndim == 2:
        return picture
    if picture.shape[2] < 3:  # grey and opacity
        return picture[..., 0]
    if np.ptp(picture[..., :3], axis=2).max() > tolerance:
        raise NoFrames(f"{name} is a colour picture, not temperatures: export CSV or 16-bit grey frames.")
    return picture[..., 1]


def upright(picture: np.ndarray, orientation: int) -> np.ndarray:
    """`picture` (y, x) as viewers show it, by the `orientation` of TIFF and EXIF: 1 to 4, and 5 to 8 on its side."""
    picture = picture[:: -1 if orientation in (3, 4, 6, 7) else 1, :: -1 if orientation in (2, 3, 7, 8) else 1]
    return picture.T if orientation in (5, 6, 7, 8) else picture


def open_picture(source: Source) -> Stack:
    """The picture's grey levels, with all their bits, or the temperatures of which it is only a preview."""
    with decoding(source.name):
        try:
            image = Image.open(source.file)
        except Image.DecompressionBombError as error:
            raise InputError(f"{source.name} has too many pixels to unpack safely: export smaller frames.") from error
    if segments := [content[8:] for _, content in getattr(image, "applist", []) if content.startswith(b"FLIR\0")]:
        return open_flir(Source(source.name, io.BytesIO(b"".join(segments))))
    if image.format == "PNG" and getattr(image, "n_frames", 1) > 1:
        raise InputError(f"{source.name} is an animation: export a file for each frame, or a multi-page TIFF.")
    require_memory(16 * image.width * image.height, SMALLER_FRAMES)
    with decoding(source.name):
        if image.format == "PNG" and image.mode in ("RGB", "RGBA"):  # Pillow keeps only 8 of their 16 bits
            values = imagecodecs.png_decode(source.read(0, source.size))
        elif image.format == "PPM" and image.tile[0].codec_name != "raw":  # Pillow stretches 12 or 14 bits to 16
            largest = int((image.tile[0].args or ())[-1])
            values = np.asarray(np.rint(np.asarray(image) * (largest / (65535 if largest > 255 else 255))))
        else:
            values = np.asarray(image.convert("RGB") if image.mode == "P" else image)
        orientation = image.getexif().get(ExifTags.Base.Orientation, 1)
    values = upright(grey(values, source.name), orientation)
    return Stack.of_frames("picture", (1, *values.shape), lambda _: values)
