"""Opens zip archives, which hold folders of frames and the arrays of .npz files."""

import zipfile
from typing import IO

from thermolib.errors import InputError
from thermolib.recording.readers.source import Source, decoding

READABLE = (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED, zipfile.ZIP_BZIP2, zipfile.ZIP_LZMA)
DEFLATE64 = 9  # what Windows uses for large zips


def open_archive(source: Source) -> zipfile.ZipFile:
    """The archive in `source`, which closes with it."""
    with decoding(source.name):
        return source.open_files.enter_context(zipfile.ZipFile(source.file))


def open_member(archive: zipfile.ZipFile, member: str, name: str) -> IO[bytes]:
    """One file in the `archive`, which messages call `name`."""
    entry = archive.getinfo(member)
    if entry.flag_bits & 1:
        raise InputError(f"{name} is locked with a password: unpack it and give the folder.")
    if entry.compress_type not in READABLE:
        method = "Deflate64" if entry.compress_type == DEFLATE64 else f"method {entry.compress_type}"
        raise InputError(
            f"{name} is compressed with {method}, which Python cannot unpack: unpack it and give the folder."
        )
    with decoding(name):
        return archive.open(entry)
