"""The commands' output folders: each must be new, empty or thermolib's own, and takes one run at a time."""

from collections.abc import Collection, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

import filelock

from thermolib.errors import InputError
from thermolib.folders import MARK, PARTIAL, WRITING, scratch_folder

LOCK, STAGING = ".thermolib-lock", ".thermolib-staging"
CLUTTER = {LOCK, STAGING, WRITING, PARTIAL, ".DS_Store", "Thumbs.db", "desktop.ini", ".ipynb_checkpoints"}


def claim_folder(folder: Path) -> None:
    """Makes `folder`, and marks it as one that thermolib may write into again."""
    folder.mkdir(parents=True, exist_ok=True)
    (folder / MARK).touch()


@contextmanager
def working_in(folder: Path) -> Iterator[Path]:
    """Keeps other runs out of `folder`, and gives an empty place in it at which to prepare files."""
    lineage = [folder.absolute(), *folder.absolute().parents]
    new = [path for path in lineage if not path.exists()]
    if not lineage[len(new)].is_dir():
        raise InputError(f"{lineage[len(new)]} is a file: give --out a new or empty folder.")
    held = {path.name for path in folder.glob("*")} - CLUTTER
    if held and MARK not in held:
        raise InputError(f"{folder} already holds other files, such as {min(held)}: give --out a new or empty folder.")
    folder.mkdir(parents=True, exist_ok=True)
    lock = filelock.FileLock(folder / LOCK)
    try:
        lock.acquire(blocking=False)
    except filelock.Timeout:
        raise InputError(f"Another run is writing into {folder}: wait for it, or give --out another folder.") from None
    try:
        with scratch_folder(lineage[0] / STAGING) as staging:
            yield staging
    finally:
        with suppress(OSError):  # Windows cannot remove it while it is held, and does so on release
            (folder / LOCK).unlink()
        lock.release()
        with suppress(OSError):
            for path in new:
                path.rmdir()  # which only succeeds if nothing was written


def prepared(folder: Path, names: Collection[str]) -> dict[str, bytes]:
    """The content of those of the files `names` that have been prepared for `folder`."""
    return {name: path.read_bytes() for name in names if (path := folder / STAGING / name).exists()}
