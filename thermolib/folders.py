"""The rule for every file that thermolib writes into an output folder: nothing of a user's is lost.

A file that thermolib did not write, or that was changed since, is never overwritten or deleted. If it is in the way,
it moves to `earlier/1`, `earlier/2` and so on.
"""

import hashlib
import json
import os
import shutil
import sys
from collections.abc import Collection, Iterator, Mapping
from contextlib import contextmanager, suppress
from itertools import count
from pathlib import Path

from filelock import BaseFileLock, FileLock

MARK = ".thermolib-output"  # it holds a checksum of each file as it was written
WRITING, PARTIAL, EARLIER = ".thermolib-writing", ".thermolib-partial", "earlier"
# What a result of `inspect` or `locate` may consist of. Two results of one kind differ only in the optional files.
OPTIONAL_FILES = ("scores.csv", "review.csv", "sensitivity.csv", "depth_mm.png", "depth_mm.tif")
MAPS = ("defect_map.png", "defect_map.tif", "labels.tif")
RESULT_FILES = ("report.html", "results.npz", "defects.csv", "sources.csv", *MAPS, *OPTIONAL_FILES)


def locked(folder: Path) -> BaseFileLock:
    """A context in which no other thread or process writes into `folder` by this rule. It may be nested."""
    folder.mkdir(parents=True, exist_ok=True)
    return FileLock(folder.resolve() / WRITING, is_singleton=True)


@contextmanager
def scratch_folder(path: Path) -> Iterator[Path]:
    """An empty folder at `path`, which is removed afterwards."""
    shutil.rmtree(path, ignore_errors=True)  # a killed run leaves it behind
    path.mkdir()
    try:
        yield path
    finally:
        shutil.rmtree(path, ignore_errors=True)


def _checksum(path: Path) -> str | None:
    return hashlib.sha256(path.read_bytes()).hexdigest() if path.is_file() else None


def _checksums_as_written(folder: Path) -> dict[str, str]:
    """Without a readable record, every file counts as the user's."""
    try:
        return json.loads((folder / MARK).read_bytes())
    except (FileNotFoundError, ValueError):
        return {}


def _move_all_or_none(moves: list[tuple[Path, Path]]) -> None:
    done = []
    try:
        for source, target in moves:
            target.parent.mkdir(parents=True, exist_ok=True)
            done.append((source, source.rename(target)))
    except BaseException:
        for source, target in reversed(done):
            target.rename(source)
        raise


def replace_files(folder: Path, files: Mapping[str, bytes | None], keep_all: bool = False) -> Path | None:
    """Writes all of the `files` into `folder` or none, and takes out those whose content is None.

    Returns the folder under `earlier` to which the user's files moved, if any did. With `keep_all`, so do thermolib's.
    """
    with locked(folder), scratch_folder(folder / PARTIAL) as temporary:
        new, outdated = temporary / "new", temporary / "outdated"
        places = (folder / EARLIER / str(number) for number in count(1))
        aside = next(place for place in places if not any(os.path.lexists(place / name) for name in files))
        written, moves, is_kept = _checksums_as_written(folder), [], False
        for name, content in files.items():
            checksum = None if content is None else hashlib.sha256(content).hexdigest()
            if os.path.lexists(folder / name):
                is_ours = _checksum(folder / name) in {written.get(name), checksum} - {None}
                is_dropped = is_ours and not keep_all
                moves.append((folder / name, (outdated if is_dropped else aside) / name))
                is_kept |= not is_dropped
            written.pop(name, None)
            if content is not None:
                (new / name).parent.mkdir(parents=True, exist_ok=True)
                (new / name).write_bytes(content)
                moves.append((new / name, folder / name))
                written[name] = str(checksum)
        record = temporary / MARK
        record.write_text(json.dumps(written), encoding="utf-8")
        try:
            _move_all_or_none(moves)
        finally:
            with suppress(OSError):  # which is what removing a folder that holds anything raises
                aside.rmdir()
                aside.parent.rmdir()
        record.replace(folder / MARK)
    return aside if is_kept else None


def write_file(folder: Path, name: str, content: bytes) -> None:
    """Writes one file under the rule. `name` may be nested, such as "figures/errors.csv"."""
    if kept := replace_files(folder, {name: content}):
        print(f"The earlier {name} is kept in {kept}.", file=sys.stderr)


def write_result(folder: Path, files: Mapping[str, bytes], also_outdated: Collection[str] = ()) -> None:
    """Makes `files` the one result in `folder`, so that no file of an earlier one is left among them.

    An earlier result of another kind, which these files are no new version of, is kept whole.
    """
    names = [*RESULT_FILES, *also_outdated]
    with locked(folder):
        is_other_kind = any((folder / name).is_file() for name in set(names) - files.keys() - set(OPTIONAL_FILES))
        if kept := replace_files(folder, dict.fromkeys(names) | dict(files), keep_all=is_other_kind):
            print(f"Files of the earlier result are kept in {kept}.", file=sys.stderr)
