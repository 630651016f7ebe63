"""Output folders. thermolib writes only into one that is new, empty or its own, and keeps what a user changed there."""

import hashlib
import json
import shutil
from collections.abc import Collection, Iterator
from contextlib import contextmanager, suppress
from itertools import count
from pathlib import Path

import filelock

from thermolib.errors import InputError
from thermolib.store.files import read_json, write_atomically

MARK = ".thermolib-output"  # it holds a checksum of each file as it was delivered
LOCK, STAGING, EARLIER = ".thermolib-lock", ".thermolib-staging", "earlier"
CLUTTER = {LOCK, STAGING, ".DS_Store", "Thumbs.db", "desktop.ini", ".ipynb_checkpoints"}


def claim_folder(folder: Path) -> None:
    """Makes `folder`, and marks it as one that thermolib may write into again."""
    folder.mkdir(parents=True, exist_ok=True)
    (folder / MARK).touch()


@contextmanager
def working_in(folder: Path) -> Iterator[Path]:
    """Keeps other runs out of `folder`, and gives an empty place in it at which to prepare files for `deliver`."""
    lineage = [folder.absolute(), *folder.absolute().parents]
    new = [path for path in lineage if not path.exists()]
    if not lineage[len(new)].is_dir():
        raise InputError(f"{lineage[len(new)]} is a file: give --out a new or empty folder.")
    held = {path.name for path in folder.glob("*")} - CLUTTER
    if held and MARK not in held:
        raise InputError(f"{folder} already holds other files, such as {min(held)}: give --out a new or empty folder.")
    folder.mkdir(parents=True, exist_ok=True)
    lock, staging = filelock.FileLock(folder / LOCK), lineage[0] / STAGING
    try:
        lock.acquire(blocking=False)
    except filelock.Timeout:
        raise InputError(f"Another run is writing into {folder}: wait for it, or give --out another folder.") from None
    try:
        shutil.rmtree(staging, ignore_errors=True)  # a killed run leaves it behind
        staging.mkdir()
        yield staging
    finally:
        shutil.rmtree(staging, ignore_errors=True)
        with suppress(OSError):  # Windows cannot remove it while it is held, and does so on release
            (folder / LOCK).unlink()
        lock.release()
        with suppress(OSError):
            for path in new:
                path.rmdir()  # which only succeeds if nothing was written


def _checksum(path: Path) -> str | None:
    return hashlib.sha256(path.read_bytes()).hexdigest() if path.is_file() else None


def deliver(folder: Path, names: Collection[str]) -> Path | None:
    """Replaces the files `names` in `folder` by the prepared ones, and retires those for which there is none.

    Either all are replaced or none is. Those that were changed since they were delivered are kept in a numbered
    folder under `earlier`, which is returned.
    """
    claim_folder(folder)
    delivered = read_json(folder / MARK) if (folder / MARK).stat().st_size else {}
    fresh = {name: checksum for name in names if (checksum := _checksum(folder / STAGING / name))}
    aside = next(path for number in count(1) if not (path := folder / EARLIER / str(number)).exists())
    old = [name for name in names if (folder / name).exists()]
    moves = [(folder / name, aside / name) for name in old]
    moves += [(folder / STAGING / name, folder / name) for name in fresh]
    done = []
    aside.mkdir(parents=True)
    try:
        for source, target in moves:
            done.append((source, source.rename(target)))
        write_atomically(folder / MARK, json.dumps(delivered | fresh).encode())
    except BaseException:
        for source, target in reversed(done):
            target.rename(source)
        raise
    else:
        for name in old:
            if _checksum(aside / name) == delivered.get(name, "unknown"):
                (aside / name).unlink()
    finally:
        with suppress(OSError):  # which is what removing a folder that holds anything raises
            aside.rmdir()
            aside.parent.rmdir()
    return aside if aside.exists() else None
