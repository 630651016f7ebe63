"""Which notebooks thermolib has, and where they lie."""

from pathlib import Path

from thermolib.errors import InputError

PACKAGE = Path(__file__).parents[1]
NOTEBOOKS = PACKAGE / "notebooks" if (PACKAGE / "notebooks").is_dir() else PACKAGE.parent / "notebooks"


def all_notebooks() -> list[Path]:
    """In running order: first those that train what others use, and last the front page, which reports on them all."""
    front_page, *others = sorted(NOTEBOOKS.glob("[0-9]*.py"))
    return [*sorted(others, key=lambda path: "run.train(" not in path.read_text(encoding="utf-8")), front_page]


def find_notebook(name: str) -> Path:
    """One of thermolib's own, by its name or its number."""
    known = {path.stem: path for path in sorted(all_notebooks())}
    for stem, path in known.items():
        if name.zfill(2) in (stem, stem[:2], stem[3:]):
            return path
    raise InputError(f"There is no notebook {name!r}: give a .py or .ipynb file, or one of {', '.join(known)}.")
