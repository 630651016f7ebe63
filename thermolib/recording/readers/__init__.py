"""A reader for each file format. Each takes a Source and returns a Stack, without reading the frames yet."""

from contextlib import ExitStack
from pathlib import Path

from thermolib.errors import InputError
from thermolib.recording.readers import flir, folder, hdf5, matlab, numpy_files, picture, ptw, text, tiff, video
from thermolib.recording.readers.source import Source
from thermolib.recording.stack import Stack
from thermolib.recording.wrapped import unwrap

# The formats in which a folder or zip may hold a file for each frame.
FRAME_READERS = {
    ".npy": numpy_files.open_npy,
    ".npz": numpy_files.open_npz,
    ".mat": matlab.open_mat,
    **dict.fromkeys((".h5", ".hdf5", ".hdf"), hdf5.open_hdf5),
    **dict.fromkeys((".tif", ".tiff"), tiff.open_tiff),
    **dict.fromkeys((".csv", ".txt", ".tsv", ".asc", ".dat"), text.open_text),
    **dict.fromkeys((".png", ".bmp", ".pgm", ".jpg", ".jpeg"), picture.open_picture),
    **dict.fromkeys((".seq", ".csq", ".fff"), flir.open_flir),
    ".ptw": ptw.open_ptw,
}
READERS = {
    **FRAME_READERS,
    ".zip": lambda source: folder.open_zip(source, FRAME_READERS),
    **dict.fromkeys((".avi", ".mp4", ".mov", ".mkv", ".wmv", ".webm", ".gif"), video.open_video),
}
REFUSED = {
    **dict.fromkeys((".ats", ".sfmov"), "is in ResearchIR's own format: export a .seq, a .mat or CSV frames from it"),
    ".irb": "is in InfraTec's own format: export ASCII frames from IRBIS",
    ".ravi": "is in Optris's own format: export CSV frames from PIX Connect",
}


def open_stack(path: Path, variable: str | None, open_files: ExitStack) -> Stack:
    """Opens a file or folder with the reader for its kind. It can be read until `open_files` closes."""
    stack = folder.open_folder(path, variable, FRAME_READERS) if path.is_dir() else _open(path, variable, open_files)
    if stack.unit not in ("°C", "K", "grey levels"):
        unwrap(stack)
    return stack


def _open(path: Path, variable: str | None, open_files: ExitStack) -> Stack:
    if not path.exists():
        raise InputError(f"{path} does not exist: check the path.")
    if not path.stat().st_size:
        raise InputError(f"{path.name} is empty: export it again.")
    suffix = path.suffix.lower()
    if suffix not in READERS:
        unknown = f"is of no known kind: give a folder of frames or one of {' '.join(READERS)}"
        raise InputError(f"{path.name} {REFUSED.get(suffix, unknown)}.")
    file = open_files.enter_context(path.open("rb"))
    return READERS[suffix](Source(path.name, file, path, variable, open_files))
