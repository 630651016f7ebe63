"""TIFF files of one page or many, with ImageJ's and OME's axes and times, and ImageJ's calibration."""

import math
import re
from collections.abc import Callable
from typing import Any
from xml.etree import ElementTree

import numpy as np
import tifffile

from thermolib.errors import InputError
from thermolib.recording.clock import Stamps, Timing
from thermolib.recording.memory import require_memory
from thermolib.recording.readers import vocabulary
from thermolib.recording.readers.companions import describe
from thermolib.recording.readers.picture import grey, upright
from thermolib.recording.readers.source import SMALLER_FRAMES, NoFrames, Source, damaged, decoding
from thermolib.recording.stack import Stack, size_text

# ImageJ's calibration functions by their number, of the raw value x and the coefficients.
CALIBRATIONS: dict[int, Callable[..., np.ndarray]] = {
    **dict.fromkeys(range(4), lambda x, *coefficients: np.polynomial.polynomial.polyval(x, coefficients)),
    4: lambda x, a, b, *_: a * np.exp(b * x),
    5: lambda x, a, b, *_: a * x**b,
    6: lambda x, a, b, *_: a * np.log(b * x),
    7: lambda x, a, b, c, d, *_: d + (a - d) / (1 + (x / c) ** b),
    8: lambda x, a, b, c, d, *_: b * (x - a) ** c * np.exp((a - x) / d),
    9: lambda x, a, b, c, *_: a + b * np.log(x - c),
    10: lambda x, a, b, c, d, *_: c * ((x - a) / (d - x)) ** (1 / b),
}
UNCALIBRATED = 20


def open_tiff(source: Source) -> Stack:
    """The pages as a viewer shows them. Of several channels, `source.variable` is the number of one, from 1."""
    with decoding(source.name):
        tiff = source.open_files.enter_context(tifffile.TiffFile(source.file, name=source.name))
        all_series = [series for series in tiff.series if not series.keyframe.is_reduced]
        tiff.filehandle.seek(tiff.pages.next_page_offset or 0)
        breaks_off = any(tiff.filehandle.read(4))
        described = (tiff.shaped_metadata or [{}])[0]
    if breaks_off or not all_series:
        raise damaged(source.name, "its list of pages breaks off")
    series, key = all_series[0], all_series[0].keyframe
    if series.dtype.kind not in "iuf" or "YX" not in key.axes or min(key.shape, default=0) < 1:
        raise NoFrames(f"{source.name} holds {series.dtype} pixels, not grey levels: export 16-bit or float frames.")
    if len(all_series) > 1 and tiff.is_ome:
        raise InputError(f"{source.name} holds {len(all_series)} separate images: export the recording alone.")
    if len(all_series) > 1:  # written a page at a time
        pages: Any = [page for page in tiff.pages if not page.aspage().is_reduced]
        planes, start = np.arange(len(pages)), None
    else:
        pages, start = series.pages, series.dataoffset
        planes = _planes(source, series)
    imagej = {name: _unescaped(value) for name, value in (tiff.imagej_metadata or {}).items()}
    calibrated, orientation = _calibration(source.name, imagej, series.dtype), key.tags.valueof("Orientation", 1)
    promised = imagej.get("images", 0) * key.size or math.prod(described.get("shape", [0]))
    if len(all_series) == 1 and series.size < promised:
        raise damaged(source.name, "it has fewer pages than it says")

    def page_values(plane: int) -> np.ndarray:
        if start is not None:  # in one piece, where ImageJ's large files have no header for each page
            return source.array(start + plane * key.nbytes, series.dtype.newbyteorder(tiff.byteorder), key.shape)
        require_memory(3 * key.nbytes, SMALLER_FRAMES)
        with decoding(source.name):
            page = pages[plane]
            if page.shape != key.shape:
                raise InputError(
                    f"Page {plane + 1} of {source.name} is {size_text(page.shape)} but the first is "
                    f"{size_text(key.shape)}: export all frames at one size."
                )
            if page.keyframe.compression not in tifffile.TIFF.DECOMPRESSORS:
                raise NotImplementedError(f"TIFF compression {page.keyframe.compression!r}")
            return page.asarray()

    def frame(number: int) -> np.ndarray:
        values = page_values(int(planes[number]))
        if key.photometric == tifffile.PHOTOMETRIC.PALETTE and not imagej:  # ImageJ's tables only tint the view
            grey(np.asarray(key.colormap).T[values], source.name)
        if key.photometric == tifffile.PHOTOMETRIC.MINISWHITE and not imagej and values.dtype.kind == "u":
            values = 2**key.bitspersample - 1 - values
        values = upright(grey(np.moveaxis(values, 0, -1) if key.axes[0] == "S" else values, source.name), orientation)
        return values if calibrated is None else calibrated[values.astype(int) - np.iinfo(values.dtype).min]

    if len(planes) == 1 and (key.samplesperpixel > 4 or key.imagedepth > 1):  # a whole array as one page
        stack = Stack.of_array("page", page_values(0))
    else:
        shape = upright(np.broadcast_to(0, (key.imagelength, key.imagewidth)), orientation).shape
        stack = Stack.of_frames(f"{len(planes)} pages", (len(planes), *shape), frame)
        if len(described.get("shape", ())) == 3 and len(planes) > 1 and len(all_series) == 1:
            stack.time_axis, stack.usual_axis = None, 0  # an array that Python saved, with its axes in any order
    stack.timing = _timing(source.name, tiff, imagej, planes)
    notes = {name: np.asarray(value) for name, value in described.items() if isinstance(value, str | int | float)}
    describe(stack, ["pages"], notes)
    stack.unit = imagej.get("vunit", stack.unit)
    return stack


def _unescaped(value: Any) -> Any:
    """ImageJ writes letters such as µ by their number."""
    return re.sub(r"\\u([\da-fA-F]{4})", lambda code: chr(int(code[1], 16)), value) if isinstance(value, str) else value


def _calibration(name: str, imagej: dict[str, Any], dtype: np.dtype) -> np.ndarray | None:
    """The value that ImageJ shows for each raw one. It counts those from the lowest, also if they have a sign."""
    function = imagej.get("cf", UNCALIBRATED)
    if function == UNCALIBRATED or dtype.itemsize > 2:
        return None
    if function not in CALIBRATIONS:
        raise InputError(f"{name} has a calibration of an unknown kind: convert it to 32-bit in ImageJ.")
    with decoding(name), np.errstate(all="ignore"):
        coefficients = [float(imagej.get(f"c{number}", 0)) for number in range(5)]
        return CALIBRATIONS[function](np.arange(256.0**dtype.itemsize), *coefficients)


def _planes(source: Source, series: tifffile.TiffPageSeries) -> np.ndarray:
    """The numbers of the pages that are the frames of one channel."""
    sizes = series.shape[: len(series.shape) - len(series.keyframe.shape)]
    planes = np.arange(math.prod(sizes)).reshape(sizes)
    if len(sizes) < 2:
        return planes.ravel()
    planes = np.moveaxis(planes, series.axes.index("T") if "T" in series.axes else np.argmax(sizes), -1)
    channels = planes.reshape(-1, planes.shape[-1])
    choices = [str(number + 1) for number in range(len(channels))]
    if len(channels) > 1 and source.variable not in choices:
        raise InputError(
            f"{source.name} holds {len(channels)} channels or slices at each time: "
            f"choose one with --variable, from 1 to {len(channels)}."
        )
    return channels[choices.index(source.variable) if source.variable in choices else 0]


def _timing(name: str, tiff: tifffile.TiffFile, imagej: dict[str, Any], planes: np.ndarray) -> Timing:
    """ImageJ's frame interval, or OME's interval and the time of each plane."""
    timing = Timing()
    interval, unit = imagej.get("finterval", 0), imagej.get("tunit", "s")
    if tiff.is_ome:
        with decoding(name):
            pixels = next(ElementTree.fromstring(tiff.ome_metadata or "").iterfind(".//{*}Pixels"))
            interval, unit = float(pixels.get("TimeIncrement", 0)), pixels.get("TimeIncrementUnit", "s")
            stamped = pixels.findall("{*}Plane[@DeltaT]")
            times = np.array([plane.get("DeltaT") for plane in stamped], float)
        if len(times) > planes.max():
            seconds = vocabulary.seconds_in(stamped[0].get("DeltaTUnit", "s"))
            timing.stamps["the times of its planes"] = Stamps(times[planes], seconds)
    period = interval * (vocabulary.seconds_in(unit) or 0)
    timing.rate = 1 / period if period else None
    return timing
