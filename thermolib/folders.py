"""Output folders: thermolib writes only into one that is new, empty or its own."""

from collections.abc import Collection
from pathlib import Path

from thermolib.errors import InputError

MARK = ".thermolib-output"
CLUTTER = {MARK, ".DS_Store", "Thumbs.db", "desktop.ini", ".ipynb_checkpoints"}


def require_free(folder: Path, replaceable: Collection[str] | None = None) -> None:
    """In a folder of its own, thermolib may replace the names in `replaceable`, or anything if that is None."""
    blocker = next(path for path in (folder, *folder.absolute().parents) if path.exists())
    if not blocker.is_dir():
        raise InputError(f"{blocker} is a file: give --out a new or empty folder.")
    held = {path.name for path in folder.glob("*")} - CLUTTER
    if (folder / MARK).exists():
        held -= held if replaceable is None else set(replaceable)
    if held:
        raise InputError(f"{folder} already holds other files, such as {min(held)}: give --out a new or empty folder.")


def claim_folder(folder: Path) -> None:
    folder.mkdir(parents=True, exist_ok=True)
    (folder / MARK).touch()
