"""The options of `thermolib inspect` and `thermolib reconstruct`, by their names as parameters of the Python calls."""

import math
from collections.abc import Callable
from pathlib import Path
from typing import Any, NamedTuple


def positive(text: str) -> float:
    """An option's value, which must be a finite number above zero."""
    if not 0 < float(text) < math.inf:
        raise ValueError(text)
    return float(text)


def absolute(text: str) -> str:
    """A path that still holds when the notebook is rerun from another folder."""
    return str(Path(text).expanduser().absolute())


class Option(NamedTuple):
    """How the command line spells a parameter, and how it reads the value."""

    flag: str
    metavar: str
    help: str
    read: Callable[[str], Any] = str
    required: bool = False


FPS = {"fps": Option("--fps", "F", "frames a second, if the file does not say or is wrong", positive)}
# These go to `load` untouched, so nothing between here and there names them.
READING = {
    "time_axis": Option("--time-axis", "{first,middle,last}", "which axis of the array is time, if that is unclear"),
    "variable": Option("--variable", "NAME", "which array, series of files or channel, if there are several"),
    "frames": Option("--frames", "START:STOP[:STEP]", "read only these frames, counted from 0"),
    "crop": Option("--crop", "Y0:Y1,X0:X1", "read only these rows and columns"),
    "binning": Option("--bin", "N", "average N by N pixels while reading", int),
}
INSPECT = {
    "part": Option("--part", "MASK", "a picture that is white on the part, if that is found wrongly", absolute),
    "mask": Option("--mask", "FILE", "known defects, to score each method against", absolute),
    "pixel_mm": Option("--pixel-mm", "P", "the size of a pixel on the part", positive),
    "heating_end": Option("--heating-end", "FRAME", "the first cooling frame, if it is found wrongly", int),
    "material": Option("--material", "NAME", "such as CFRP, PVC or steel: gives depths"),
    "diffusivity": Option("--diffusivity", "M2_PER_S", "through the thickness, in place of --material", positive),
    "thickness_mm": Option("--thickness-mm", "T", "of the sound part: measures the diffusivity, for depths", positive),
}
LOCATE = {
    "pixel_mm": INSPECT["pixel_mm"]._replace(required=True),
    "depth_mm": Option("--depth-mm", "D", "the part's thickness, or the depth to model", positive, required=True),
    "diffusivity": INSPECT["diffusivity"]._replace(help="through the thickness; a composite needs it"),
    "pulse_s": Option("--pulse-s", "S", "how long the heating lasted, if that is known", float),
    "heating_start": Option("--heating-start", "FRAME", "the frame at which it began, if that is known", int),
    "fixed": Option("--fixed", "NAME,...", "which of those three to hold as given; otherwise all are fitted"),
    "method": Option("--method", "M", "spectral (the default), or one of paper B's such as hybrid_lrg", str.lower),
}
PARAMETERS = {option.flag: name for name, option in (FPS | READING | INSPECT | LOCATE).items()}
