"""A folder or zip with a file for each frame. Every file that looks like a frame is read, or the load is refused."""

import fnmatch
import io
import os
import re
from collections.abc import Callable, Mapping
from dataclasses import replace
from pathlib import Path, PurePosixPath

import numpy as np
from natsort import natsorted

from thermolib.errors import InputError
from thermolib.recording.clock import NAME_NUMBERS, NAME_TIMES
from thermolib.recording.memory import require_memory
from thermolib.recording.readers.archive import open_archive, open_member
from thermolib.recording.readers.names import FEWEST_IN_RUN, Series, find_series
from thermolib.recording.readers.source import SMALLER_FRAMES, NoFrames, Source, decoding
from thermolib.recording.stack import Stack

Readers = Mapping[str, Callable[[Source], Stack]]


def open_folder(path: Path, variable: str | None, readers: Readers) -> Stack:
    """The frames in the folder `path` or below it. `readers` maps each suffix to the function that opens it."""

    def refuse(error: OSError) -> None:
        raise error

    names, seen = [], set()
    for parent, folders, files in os.walk(path, onerror=refuse, followlinks=True):
        seen.add(Path(parent).resolve())
        folders[:] = [name for name in folders if name[0] != "." and Path(parent, name).resolve() not in seen]
        names += [Path(parent, file).relative_to(path).as_posix() for file in files]

    def open_file(name: str) -> Source:
        return Source(name, (path / name).open("rb"), path / name)

    return _open_frames(path.absolute().name, names, open_file, variable, readers)


def open_zip(source: Source, readers: Readers) -> Stack:
    """The frames in a zip, as if it were a folder."""
    archive = open_archive(source)
    members = {PurePosixPath(name.replace("\\", "/")).as_posix(): name for name in archive.namelist()}

    def open_file(name: str) -> Source:
        require_memory(2 * archive.getinfo(members[name]).file_size, SMALLER_FRAMES)
        with open_member(archive, members[name], source.name) as member, decoding(f"{name} in {source.name}"):
            return Source(name, io.BytesIO(member.read()))

    return _open_frames(source.name, list(members), open_file, source.variable, readers)


def _open_frames(
    folder: str, names: list[str], open_file: Callable[[str], Source], variable: str | None, readers: Readers
) -> Stack:
    names = [name for name in names if _suffix(name) in readers and not re.search(r"(^|/)(\.|__MACOSX|~\$)", name)]
    if not names:
        raise InputError(f"{folder} holds no CSV, TXT, PNG, TIFF or other frames: give the folder or file that does.")
    chosen = _chosen(names, variable) if variable else names
    inner_variable = None if chosen else variable  # it names no file, so it may name an array inside each

    def frame(name: str) -> Stack:
        source = replace(open_file(name), variable=inner_variable)
        with source.file, source.open_files:
            if not source.size:
                raise NoFrames(f"{name} is empty: remove it or export it again.")
            stack = readers[_suffix(name)](source)
            if stack.shape[0] > 1:
                raise InputError(f"{name} holds several frames: give that file alone, unpacked.")
            require_memory(16 * stack.shape[1] * stack.shape[2], SMALLER_FRAMES)
            values = stack.read((slice(None),) * 3)
        return replace(stack, read=values.__getitem__)

    found = find_series(chosen or names)
    if inner_variable and not any(_suffix(name) in (".mat", ".npz", ".h5", ".hdf5", ".hdf") for name in names):
        raise InputError(f"No file in {folder} matches {variable!r}: give --variable {_listed(found)}.")
    left_out: list[Series] = []
    if variable and "*" in variable:
        series = _joined(found)
    else:
        series, left_out = _only_series(folder, found, frame)
        _require_one_run(folder, series)
    if NAME_NUMBERS in series.stamps and not (steps := np.diff(series.stamps[NAME_NUMBERS].values)).all():
        twins = series.names[steps.argmin() :][:2]
        raise InputError(f"{' and '.join(twins)} have the same number: remove or rename one.")

    title = f"{len(series.names)} files, {series.names[0]} to {series.names[-1]}"
    stack = Stack.of_parts(title, series.names, lambda index: frame(series.names[index]))
    stack.timing.stamps |= series.stamps
    stack.note = f"left out, as no frames of it: {_listed(left_out, ', ')}" if left_out else ""
    return stack


def _suffix(name: str) -> str:
    return PurePosixPath(name).suffix.lower()


def _listed(found: list[Series], joint: str = " or ") -> str:
    return joint.join(repr(series.label) for series in found[:6]) + (" and more" if len(found) > 6 else "")


def _chosen(names: list[str], wanted: str) -> list[str]:
    """The names in the series whose label is `wanted`, or else those that hold it or fit it as a pattern with *."""
    wanted = wanted.lower()
    if "*" in wanted:
        return [name for name in names if fnmatch.fnmatch(name.lower(), f"*{wanted}*")]
    for series in find_series(names):
        if series.label.lower() == wanted:
            return series.names
    piece = re.escape(wanted).replace(r"\#", r"[\d.]+")
    whole_numbers = [name for name in names if re.search(rf"(?<!\d){piece}(?!(?<=\d)\d)", name.lower())]
    return whole_numbers or [name for name in names if re.search(piece, name.lower())]


def _frame_shape(series: Series, frame: Callable[[str], Stack]) -> tuple[int, ...] | None:
    """The size of the frames in `series`: () if they cannot be read, and None if its files are no frames."""
    for name in series.names[:3]:
        try:
            return frame(name).shape
        except NoFrames:
            continue
        except InputError:
            return ()
    return None


def _only_series(folder: str, found: list[Series], frame: Callable[[str], Stack]) -> tuple[Series, list[Series]]:
    """The series that is the recording, and the others, provided that none of those could be part of it."""
    if len(found) == 1:
        return found[0], []
    shapes = [_frame_shape(series, frame) for series in found]
    first = next((index for index, shape in enumerate(shapes) if shape is not None), 0)
    if len(found[first].names) == 1 < len(found[0].names):  # so that the long series is refused for its own fault
        first = 0
    main, rivals = found[first], []
    for series, shape in zip(found, shapes, strict=True):
        is_alike = _suffix(series.label) == _suffix(main.label) or re.search(r"[\d#]", PurePosixPath(series.label).stem)
        if shape is not None and (len(series.names) >= FEWEST_IN_RUN or (is_alike and shape == shapes[first])):
            rivals.append(series)
    if any(series is not main for series in rivals):
        raise InputError(
            f"{folder} holds more than one series of frames: choose with --variable {_listed(rivals)}, "
            "or join those that belong together with a pattern such as --variable '*'."
        )
    return main, [series for series in found if series is not main]


def _require_one_run(folder: str, series: Series) -> None:
    """Refuses names with a gap that is longer than all the frames would last."""
    if len(series.names) < 2 * FEWEST_IN_RUN:
        return
    steps = np.diff(series.stamps.get(NAME_TIMES, series.stamps[NAME_NUMBERS]).values)
    ticks, after = steps[steps > 0], int(steps.argmax()) + 1
    is_inside = FEWEST_IN_RUN <= after <= len(series.names) - FEWEST_IN_RUN
    if is_inside and len(ticks) > 1 and ticks.max() > len(ticks) * np.quantile(ticks, 0.5, method="lower") > 0:
        raise InputError(
            f"{folder} seems to hold two runs, with a long gap before {series.names[after]}: "
            f"give --variable '*', with --frames :{after} or --frames {after}: to read only one."
        )


def _joined(found: list[Series]) -> Series:
    """Several series as one: by their numbers if no two are the same, and otherwise one after the other."""
    if len(found) == 1:
        return found[0]
    found = natsorted(found, key=lambda series: series.label)
    names = [name for series in found for name in series.names]
    source = NAME_TIMES if NAME_TIMES in found[0].stamps else NAME_NUMBERS
    if all(source in series.stamps for series in found):
        values = np.concatenate([series.stamps[source].values for series in found])
        if len(set(values)) == len(names):
            order = np.argsort(values)
            stamps = found[0].stamps[source]._replace(values=values[order])
            return Series("", [names[index] for index in order], {source: stamps})
    return Series("", names, {})
