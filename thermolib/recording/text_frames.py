"""One frame saved as a table of numbers, by a camera's software or a spreadsheet."""

import csv
import io
import re
import unicodedata
from collections import Counter

import numpy as np
import pandas as pd

from thermolib.errors import InputError

NUMBER = re.compile(r"""["'\s]*[-+−]?(?:[.,]?\d[\d.,'\s]*(?:e[-+]?\d+)?|nan|inf)["\s]*""", re.IGNORECASE)
SETTING = re.compile(r"\s*\"?([A-Za-z][\w .]*?)\s*=\s*(.*?)[\s,;\"]*")
GROUPED = r"[1-9]\d{0,2}[.,]\d{3}"


def _cells(line: str, separator: str) -> list[str]:
    return line.split() if separator == " " else next(csv.reader([line], delimiter=separator))


def _is_row(line: str, separator: str) -> bool:
    cells = _cells(line, separator)
    filled = [cell for cell in cells[:: 1 + len(cells) // 16] if cell.strip(' "')]
    return len(cells) > 1 and 2 * sum(bool(NUMBER.fullmatch(cell)) for cell in filled) > len(filled)


def _separator(lines: list[str]) -> str:
    """The mark that splits the lines richest in digits. A comma counts last, as it may be a decimal one."""
    line = max(lines[-50:], key=lambda line: len(re.findall(r"\d+", line[:400]))).strip()
    spaced = re.search(r"\d\"? +\"?[-+]?\d", line) or "," not in line
    return next(
        (mark for mark in ";\t|" if mark in line), " " if spaced and line.count(",") <= len(line.split()) else ","
    )


def _number(cell: object) -> float:
    """A cell that pandas could not read: of "." and ",", the later one is the decimal mark."""
    text = re.sub(r"[\s'\"]", "", unicodedata.normalize("NFKC", str(cell))).replace("−", "-")
    text = re.sub(r"^\((.*)\)$|^(.*)-$", r"-\1\2", text)  # a spreadsheet's other ways to write a negative
    text = text.replace(".", "").replace(",", ".") if text.rfind(",") > text.rfind(".") else text.replace(",", "")
    try:
        return float(text)
    except ValueError:
        return np.nan


def _without_labels(table: np.ndarray) -> np.ndarray:
    """Drops empty edge columns, and a first row or column that only counts."""

    def counts(rows: np.ndarray) -> bool:
        first, second = np.all(np.diff(rows[:2, 1:]) == 1, axis=1)  # a ramp in the data goes on in the next row
        return bool(rows.shape[1] > 3 and rows[0, 1] in (0, 1, 2) and first and not second)

    filled = np.flatnonzero(~np.isnan(table).all(axis=0))
    table = table[:, filled[0] : filled[-1] + 1]
    return table[int(counts(table)) :, int(counts(table.T)) :] if table.shape[1] > 1 else table


def parse_frame(content: bytes, name: str) -> tuple[np.ndarray, dict[str, str]]:
    """The frame (y, x), and the `key = value` lines above it with their keys in lower case."""
    lines = [line for line in content.decode("utf-8-sig", "replace").splitlines() if line.strip(' \t,;"')]
    separator = _separator(lines) if lines else ","
    widths = {n: len(_cells(line, separator)) for n, line in enumerate(lines) if _is_row(line, separator)}
    if len(widths) < 2:
        raise InputError(f"{name} holds no table of numbers: export each frame as UTF-8 text, a row to a line.")
    usual = Counter(widths.values()).most_common(1)[0][0]
    first = min(n for n, width in widths.items() if abs(width - usual) <= 1)
    rows = lines[first : max(widths) + 1]
    lengths = [len(_cells(row.rstrip(" " + separator), separator)) for row in rows]
    for number, row in enumerate(rows):
        if widths.get(first + number) != usual and lengths[number] != max(lengths):
            raise InputError(
                f"Row {number + 1} of the table in {name} ({row[:20]!r}) is not as long as the others: "
                "the file is cut short or holds more than one frame, so export it again."
            )

    body = "\n".join(row.strip(" ") for row in rows)
    if separator == "," and "." not in body and '"' not in body and re.search(r",0\d", body):
        raise InputError(f"{name} uses commas both between and inside numbers: export it with semicolons or tabs.")
    cells = re.findall(r"\d[\d.,]*" if separator != "," else r'(?<=")\d[\d.,]*(?=")|\d[\d.]*', body[:20000])[:-1]
    shapes = {"grouped" if re.fullmatch(GROUPED, c) else "plain" if re.fullmatch(r"\d{3}", c) else "" for c in cells}
    if shapes == {"grouped", "plain"}:
        example = next(cell for cell in cells if re.fullmatch(GROUPED, cell))
        raise InputError(f"In {name}, {example} may be a fraction or thousands: export it without digit grouping.")
    decimal = "," if separator != "," and "." not in body else "."
    layout = {"sep": r"\s+" if separator == " " else separator, "names": range(max(widths.values()))}
    table = pd.read_csv(io.StringIO(body), header=None, decimal=decimal, low_memory=False, **layout)
    for column in table.select_dtypes(exclude="number"):
        table[column] = table[column].map(_number)
    settings = {match[1].lower(): match[2] for match in map(SETTING.fullmatch, lines[:first]) if match}
    return _without_labels(table.to_numpy(float)), settings


def clock_seconds(stamp: str) -> float:
    """ResearchIR's "day:hour:minute:second", or any tail of it; NaN for anything else."""
    if not re.fullmatch(r"(\d+:){0,3}\d+([.,]\d+)?", stamp):
        return np.nan
    parts = stamp.replace(",", ".").split(":")[::-1]
    return sum(float(part) * unit for part, unit in zip(parts, (1, 60, 3600, 86400), strict=False))
