"""The options of the tools' commands, by their names as parameters of the Python calls."""

import math
from collections.abc import Callable
from pathlib import Path
from typing import Any, NamedTuple


def positive(text: str) -> float:
    """An option's value, which must be a finite number above zero."""
    if not 0 < float(text) < math.inf:
        raise ValueError(text)
    return float(text)


def pair(text: str) -> tuple[float, float]:
    """Two positive numbers with a comma between them."""
    first, second = map(positive, text.split(","))
    return first, second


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
    "part": Option("--part", "MASK", "a picture that is white on the part, or on a region of interest", absolute),
    "mask": Option("--mask", "FILE", "known defects, to score each method against", absolute),
    "pixel_mm": Option("--pixel-mm", "P", "the size of a pixel on the part", positive),
    "heating_end": Option("--heating-end", "FRAME", "the first cooling frame, if it is found wrongly", int),
    "material": Option("--material", "NAME", "such as CFRP, PVC or steel: gives depths"),
    "diffusivity": Option("--diffusivity", "M2_PER_S", "through the thickness, in place of --material", positive),
    "thickness_mm": Option("--thickness-mm", "T", "of the sound part: measures the diffusivity, for depths", positive),
    "layers": Option("--layers", "NAME:MM,...", "from the surface in, as paint:0.05,aluminium:1.6; in place of those"),
    "reference": Option("--reference", "RECORDING", "of a sound part of the same design, to compare with", absolute),
    "part_name": Option("--part-name", "TEXT", "the part's name or serial number, for the report's head"),
    "operator": Option("--operator", "TEXT", "who made the test"),
    "procedure": Option("--procedure", "TEXT", "which procedure it followed"),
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
PART = {
    "thickness_mm": Option("--thickness-mm", "T", "of a part of one material", positive),
    "netd_mk": Option("--netd-mk", "N", "the camera's noise in mK (default: 25)", float),
}
SIMULATE = PART | {
    "size_mm": Option("--size-mm", "HEIGHT,WIDTH", "of the part (default: 48,64)", pair),
    "heating": Option("--heating", "KIND", "flash (the default), pulse, step or lock-in", str.lower),
    "energy": Option("--energy", "J_PER_M2", "what the part absorbs (default: 6000)", positive),
    "pulse_s": Option("--pulse-s", "S", "how long a pulse lasts", positive),
    "period_s": Option("--period-s", "S", "the period of lock-in heating", positive),
    "unevenness": Option("--unevenness", "SHARE", "how much weaker the lamp is far from its aim (default: 0.2)", float),
    "texture": Option("--texture", "SHARE", "the scatter of absorptivity and emissivity (default: 0.01)", float),
    "pixel_mm": Option("--pixel-mm", "P", "the size of a pixel on the part (default: 0.5)", positive),
    "fps": Option("--fps", "F", "frames a second (default: what gives 200 frames)", positive),
    "duration_s": Option("--duration-s", "S", "of the film (default: long enough to see the back)", positive),
    "blur_px": Option("--blur-px", "B", "the lens's blur (default: 0.7)", float),
    "seed": Option("--seed", "N", "draws the lamp's aim, the texture and the noise", int),
}
PLAN = PART | {
    "width_mm": Option("--width-mm", "W", "of the narrowest flaw that must be found", positive, required=True),
    "depth_mm": Option("--depth-mm", "D", "its depth below the filmed surface", positive, required=True),
    "flaw": Option("--flaw", "KIND", "gap (the default), or hole for wall that is missing at the back", str.lower),
}
PARAMETERS = {
    option.flag: name for group in (FPS, READING, INSPECT, LOCATE, SIMULATE, PLAN) for name, option in group.items()
}
