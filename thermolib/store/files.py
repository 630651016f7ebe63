"""A result on disk: its values in a JSON file, and its arrays beside it in an .npz file.

The shipped results of each experiment lie together in one zip file.
"""

import hashlib
import io
import json
import os
import zipfile
from functools import cache
from pathlib import Path
from typing import Any

import numpy as np

from thermolib.errors import InputError

FORMAT = 1
DATA = Path(__file__).parents[1] / "data"
Result = dict[str, Any]
Stored = Path | zipfile.Path


def digest(value: Any, extra: bytes = b"") -> str:
    """Sixteen hexadecimal digits that stand for a JSON value and any `extra` bytes."""
    return hashlib.sha256(json.dumps(value, sort_keys=True).encode() + extra).hexdigest()[:16]


def write_atomically(path: Path, content: bytes) -> None:
    """Writes beside `path` and then renames, so that a killed run leaves no half of a file."""
    path.parent.mkdir(parents=True, exist_ok=True)
    partial = path.with_name(f"{path.name}.{os.getpid()}.partial")
    partial.write_bytes(content)
    partial.replace(path)


def read_json(path: Stored) -> Any:
    """One of thermolib's own JSON files."""
    try:
        return json.loads(path.read_bytes())
    except ValueError:
        raise InputError(f"{path} is cut short or damaged: delete it and rerun.") from None


def write_result(path: Path, result: Result, provenance: dict[str, Any]) -> None:
    """Stores `result` with how it was made. The JSON file is written last, so a result is either whole or absent."""
    arrays: Result = {key: value for key, value in result.items() if isinstance(value, np.ndarray)}
    values = {key: value for key, value in result.items() if key not in arrays}
    packed = io.BytesIO()
    if arrays:
        np.savez_compressed(packed, **arrays)
        write_atomically(path.with_suffix(".npz"), packed.getvalue())
    checksum = digest(values, packed.getvalue())
    record = {"format": FORMAT, **provenance, "arrays": list(arrays), "digest": checksum, "values": values}
    write_atomically(path, json.dumps(record).encode() + b"\n")


def arrays_of(path: Stored) -> Stored:
    """The .npz file that goes with a result's JSON file."""
    return path.parent / f"{path.stem}.npz"  # type: ignore[operator]


def read_result(path: str | Stored) -> Result:
    """The values and arrays of the result whose JSON file is `path`, whichever version of thermolib wrote it.

    How they were made (settings, machine, seconds) is under "provenance".

    >>> from thermolib.store import read_result
    >>> from thermolib.store.files import DATA
    >>> read_result(DATA / "weights/spectral.json")["provenance"]["settings"]["steps"]
    4800
    """
    path = Path(path) if isinstance(path, str) else path
    record, arrays = read_json(path), arrays_of(path)
    values = record.pop("values", None)
    packed = arrays.read_bytes() if record.get("arrays") and arrays.exists() else b""
    if digest(values, packed) != record.get("digest"):
        raise InputError(f"The stored result {path} was changed or cut short: delete it and rerun.")
    unpacked = dict(np.load(io.BytesIO(packed), allow_pickle=False)) if packed else {}
    return {**values, **unpacked, "provenance": record}


@cache
def shipped(experiment: str, data: Path = DATA) -> dict[str, Stored]:
    """The results and probes of `experiment` that come with thermolib, by their names."""
    found: dict[str, Stored] = {read_json(path)["job"]: path for path in data.glob("weights/*.json")}
    for pack in data.glob(f"results/{experiment}.zip"):
        members = zipfile.Path(io.BytesIO(pack.read_bytes()), f"{experiment}/").iterdir()
        found |= {f"{experiment}/{member.stem}": member for member in members if member.suffix == ".json"}
    return {name: path for name, path in found.items() if name.startswith(f"{experiment}/")}


@cache
def shipped_weights(name: str) -> Result:
    """What thermolib's own training or search gave for `name`, such as "spectral" or "hybrid_lrg"."""
    return read_result(DATA / "weights" / f"{name}.json")
