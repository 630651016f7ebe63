"""Recordings kept frame by frame: a folder or zip of files, a multi-page TIFF, a .ptw camera file."""

import io
import re
import struct
import zipfile
from collections import defaultdict
from collections.abc import Callable
from contextlib import ExitStack
from pathlib import Path, PurePosixPath

import numpy as np
import tifffile
from natsort import natsorted, ns
from PIL import Image

from thermolib.errors import InputError
from thermolib.recording.stack import Stack
from thermolib.recording.text_frames import clock_seconds, parse_frame

TEXT = {".csv", ".txt", ".tsv", ".asc", ".dat"}
PICTURES = {".png", ".tif", ".tiff", ".bmp", ".pgm", ".jpg", ".jpeg"}


def _grey(picture: np.ndarray, name: str) -> np.ndarray:
    if picture.ndim == 2:
        return picture
    if picture.ndim > 3 or picture.shape[2] > 4:
        raise InputError(f"{name} holds several frames: give that file alone instead of its folder.")
    if picture.shape[2] > 2 and np.ptp(picture[..., :3], axis=2).any():
        raise InputError(f"{name} is a colour picture, not temperatures: export CSV or 16-bit grey frames.")
    return picture[..., 0]


def _picture(content: bytes, name: str) -> np.ndarray:
    if name.lower().endswith((".tif", ".tiff")):
        return _grey(tifffile.imread(io.BytesIO(content)), name)
    image = Image.open(io.BytesIO(content))
    return _grey(np.asarray(image.convert("RGB") if image.mode == "P" else image), name)


def _one_series(path: Path, names: list[str], wanted: str | None) -> list[str]:
    """The files whose names differ only in their numbers, in natural order. A stray readme is left out."""
    families = defaultdict(list)
    for name in map(PurePosixPath, names):
        hidden = any(part.startswith((".", "__MACOSX")) for part in name.parts)
        if name.suffix.lower() in TEXT | PICTURES and not hidden:
            families[str(name.with_name(re.sub(r"\d+(\.\d+)?", "#", name.stem) + name.suffix)).lower()].append(
                str(name)
            )
    if not families:
        raise InputError(f"{path.name} holds no CSV, TXT, PNG or TIFF frames: give the folder or file that does.")
    patterns = sorted((key for key in families if (wanted or "").lower() in key), key=lambda key: -len(families[key]))
    rivals = [key for key in patterns if len(families[key]) > max(2, len(families[patterns[0]]) // 2)]
    if not patterns or len(rivals) > 1:
        listed = ", ".join(repr(key) for key in (rivals or list(families))[:8])
        raise InputError(f"{path.name} holds the series {listed}: choose one with --variable.")
    series = families[patterns[0]]
    if len(series) == 1:
        raise InputError(f"{path.name} holds a single frame: export the whole sequence, with numbered names.")
    fractions = any(re.search(r"\d\.\d", PurePosixPath(name).stem) for name in series)
    return natsorted(series, alg=ns.IGNORECASE | (ns.FLOAT if fractions else ns.INT))


def _frame_numbers(names: list[str]) -> np.ndarray | None:
    """The counter in the file names, if just one number in them changes."""
    columns = zip(*(re.findall(r"\d+", PurePosixPath(name).stem) for name in names), strict=False)
    changing = [column for column in columns if len(set(column)) > 1]
    is_counter = len(changing) == 1 and not any(re.search(r"\d\.\d", PurePosixPath(name).stem) for name in names)
    return np.array(changing[0], float) if is_counter else None


def _series(path: Path, names: list[str], content: Callable[[str], bytes], wanted: str | None) -> Stack:
    names = _one_series(path, names, wanted)
    stamps, counters = np.full((2, len(names)), np.nan)
    units: list[str | None] = []

    def frame(index: int) -> np.ndarray:
        name = names[index]
        if PurePosixPath(name).suffix.lower() in PICTURES:
            try:
                return _picture(content(name), name)
            except OSError as error:
                raise InputError(f"Frame {name} is empty or cut short: remove it or export it again.") from error
        values, settings = parse_frame(content(name), name)
        stamps[index] = clock_seconds(settings.get("time", ""))
        counters[index] = clock_seconds(settings.get("framenumber", ""))
        units.append(settings.get("units") or settings.get("tempunit"))
        return values

    stack = Stack.of_frames(f"{len(names)} files, {names[0]} to {names[-1]}", names, frame)
    # The stamps and counters are filled in as the frames are read.
    stack.times, stack.numbers = stamps, counters if np.isfinite(counters[0]) else _frame_numbers(names)
    stack.unit = units[0] if units else None
    return stack


def open_folder(path: Path, variable: str | None, files: ExitStack) -> Stack:
    found = [*path.glob("*"), *path.glob("*/*")]
    names = [file.relative_to(path).as_posix() for file in found if file.is_file()]
    return _series(path, names, lambda name: (path / name).read_bytes(), variable)


def open_zip(path: Path, variable: str | None, files: ExitStack) -> Stack:
    archive = files.enter_context(zipfile.ZipFile(path))
    return _series(path, archive.namelist(), archive.read, variable)


def open_tiff(path: Path, variable: str | None, files: ExitStack) -> Stack:
    tiff = files.enter_context(tifffile.TiffFile(path))
    pages = [page for page in tiff.pages if not getattr(page, "is_reduced", False)]
    promised = (tiff.shaped_metadata or [{}])[0].get("shape", [0])
    tiff.filehandle.seek(tiff.pages.next_page_offset or 0)
    if any(tiff.filehandle.read(4)) or (len(promised) == 3 and 1 < len(pages) < promised[0]):
        raise EOFError("its list of pages breaks off")
    if len(pages) > 1:
        names = [str(number + 1) for number in range(len(pages))]
        return Stack.of_frames(f"{len(pages)} pages", names, lambda n: _grey(pages[n].asarray(), path.name))
    if len(tiff.series[0].shape) != 3 or min(tiff.series[0].shape) <= 4:
        raise InputError(f"{path.name} holds a single frame: give the folder or zip that holds all the frames.")
    stack = Stack.of_array("pages", tiff.asarray(out="memmap"))  # ImageJ's large files have one page header
    stack.time_axis = "first" if tiff.is_imagej else None
    return stack


def open_ptw(path: Path, variable: str | None, files: ExitStack) -> Stack:
    """Cedip and FLIR Altair files: a main header, then a header and 16-bit counts for each frame."""
    header = files.enter_context(path.open("rb")).read(407)
    if not header.startswith(b"CED"):
        raise ValueError("it does not start with CED")
    main, each = struct.unpack_from("<II", header, 11)
    (count,), (period,) = struct.unpack_from("<I", header, 27), struct.unpack_from("<f", header, 403)
    width, height = struct.unpack_from("<HH", header, 377)
    frame = np.dtype([("header", f"V{each}"), ("counts", "<u2", (height, width))])
    stack = Stack.of_array("camera counts", np.memmap(path, frame, "r", main, (count,))["counts"])
    stack.time_axis, stack.unit, stack.fps = "first", "counts", 1 / period if period > 0 else None
    return stack
