"""The numbers in one table of text, whichever separator, decimal mark and labels it was saved with."""

import csv
import io
import re
import unicodedata

import numpy as np
import pandas as pd

from thermolib.errors import InputError
from thermolib.recording.readers import vocabulary

NUMBER = re.compile(r"""["'\s(]*[-+−]?(?:[.,]?\d[\d.,'\s]*(?:e[-+]?\d+)?|nan|inf)[-)"\s]*(?:°?[CKF]"?)?""", re.I)
SUMMARY = re.compile(rf"(?<![a-z])t?(?:{vocabulary.STATISTIC})(?![a-z])", re.I)
ROW_LABEL = re.compile("row|line|index|y", re.I)
UNKNOWN_WORD = re.compile(r"""["'\s]*(?!nan|inf|null|none|err)[^\W\d]{3}""", re.I)
COMMA_AND_SPACE = ", "  # which leaves a bare comma free to be a decimal one
LARGEST_COUNT = 65535


def find_separator(lines: list[str]) -> str:
    """The mark that splits the lines richest in digits. A comma counts last, as it may be a decimal one."""
    samples = (line[:2000].strip(" ") for line in lines[:: 1 + len(lines) // 100])
    line = max(samples, key=lambda line: len(re.findall(r"\d+", line)), default="")
    for mark in ";\t|":
        if mark in line:
            return mark
    if re.fullmatch(r"(-?\d+(,\d+)?, +)+[-\d,]*", line):
        return COMMA_AND_SPACE
    is_spaced = re.search(r"\d\"? +\"?[-+]?\d", line) or "," not in line
    return " " if is_spaced and line.count(",") <= len(line.split()) else ","


def _cells(line: str, separator: str) -> list[str]:
    if '"' in line and len(separator) == 1:
        return next(csv.reader([line], delimiter=separator, skipinitialspace=True))
    return line.split() if separator == " " else line.split(separator)


def row_width(line: str, separator: str) -> int:
    """How many cells `line` has if it is a row of numbers, and otherwise 0. A row of means or the like is none."""
    cells = _cells(line, separator) if len(line) < csv.field_size_limit() or '"' not in line else []
    filled = [cell for cell in cells if cell.strip(' "')]
    filled = filled[:: 1 + len(filled) // 16]
    is_row = len(cells) > 1 and 2 * sum(bool(NUMBER.fullmatch(cell)) for cell in filled) > len(filled)
    return len(cells) if is_row and not SUMMARY.search(" ".join(cells[:3] + cells[-3:])) else 0


def pixel_columns(header: list[str], rows: list[str], separator: str) -> list[str]:
    """`rows` without the columns that a line of the `header` calls a row's number, its mean or the like."""
    width = len(_cells(rows[0].rstrip(separator), separator))
    for line in header[-3:]:
        labels = [label.strip() for label in _cells(line.rstrip(separator)[: csv.field_size_limit()], separator)]
        labels = [""] * (len(labels) == width - 1) + labels  # a column of labels may have no heading
        others = {x for x, label in enumerate(labels) if SUMMARY.search(label) or ROW_LABEL.fullmatch(label)}
        numbers = np.array([_number(label) for x, label in enumerate(labels) if x and x not in others])
        is_heading = len(numbers) > 1 and (np.isnan(numbers).all() or _counts_up(numbers))  # not means
        if others and is_heading and len(labels) == width:
            table = ([cell for x, cell in enumerate(_cells(row, separator)) if x not in others] for row in rows)
            return [separator.join(f'"{cell}"' if separator in cell else cell for cell in cells) for cells in table]
    return rows


def is_empty_row(line: str, separator: str) -> bool:
    """Whether `line` has cells, but nothing in them."""
    return separator != " " and separator in line and not line.strip(' "' + separator)


def parse_table(rows: list[str], separator: str, name: str, unit: str | None = None) -> np.ndarray:
    """The pixels (y, x) in `rows`, without labels and with NaN for empty cells. `name` is the file's."""
    if separator == COMMA_AND_SPACE:
        rows, separator = [re.sub(r", +|,$", "\t", row) for row in rows], "\t"
    if UNKNOWN_WORD.match(rows[-1]) and not UNKNOWN_WORD.match(rows[len(rows) // 2]):
        raise InputError(
            f"The last row in {name} ({rows[-1][:20]!r}) may be pixels or a summary: delete it or its label."
        )
    widths = [len(_cells(row, separator)) for row in rows]
    trimmed = [row.rstrip(" " + separator) for row in rows]
    lengths = [len(_cells(row, separator)) if row else 0 for row in trimmed]
    body = "\n".join(row.strip(" ") for row in rows)
    body = _without_digit_grouping(body, separator, name, unit)
    decimal = "," if separator != "," and "." not in body else "."
    layout = {"sep": r"\s+" if separator == " " else separator, "names": range(max(widths))}
    try:
        cells = pd.read_csv(
            io.StringIO(body), header=None, decimal=decimal, skip_blank_lines=False, low_memory=False, **layout
        )
    except pd.errors.ParserError as error:
        raise InputError(f"{name} has a quotation mark that is never closed: export it again.") from error
    has_words = cells.notna().any().to_numpy()
    has_first_column = not all(row.startswith(separator) for row in body.splitlines())
    for column in cells.select_dtypes(exclude="number"):
        cells[column] = cells[column].map(_number)
    table = cells.to_numpy(float, copy=True)

    if lengths[0] == max(lengths) - 1 and _counts_up(table[0, : lengths[0]]):  # labels with no cell for the corner
        table[0], lengths[0] = np.roll(table[0], 1), max(lengths)
    usual = np.median(widths)
    for number, row in enumerate(rows):
        if (widths[number] != usual and lengths[number] not in (0, max(lengths))) or len(rows) != len(table):
            raise InputError(
                f"Row {number + 1} of the table in {name} ({row[:20]!r}) is not as long as the others: "
                "the file is cut short or its separators are mixed, so export it again."
            )
    if separator == "," and not re.search('[."]', body) and _is_split_at_decimals(rows, table):
        raise InputError(
            f"{name} uses commas both between and inside numbers: export it with decimal points or semicolons."
        )
    # Empty cells at the right and bottom are padding, unless they continue a border at the top or left.
    if lengths[0] and has_first_column:
        table = table[: np.flatnonzero(lengths)[-1] + 1, : max(lengths)]
    is_words = has_words[: table.shape[1]] & np.isnan(table).all(axis=0)
    is_words[1:-1] = False  # labels and remarks stand at the sides, and a dead column keeps its place
    return _without_labels(table[:, ~is_words])


def _number(cell: object) -> float:
    """A cell that pandas could not read: of "." and ",", the later one is the decimal mark."""
    text = re.sub(r"^.*(:|\] ?=) ", "", unicodedata.normalize("NFKC", str(cell)))  # a label, as in "Row 3: 21.5"
    text = re.sub(r"[\[\]{}\s'\"]|°?[CKF]$", "", text).replace("−", "-")
    text = re.sub(r"^\((.*)\)$|^(.*)-$", r"-\1\2", text)  # a spreadsheet's other ways to write a negative
    text = text.replace(".", "").replace(",", ".") if text.rfind(",") > text.rfind(".") else text.replace(",", "")
    try:
        return float(text)
    except ValueError:
        return np.nan


def _without_digit_grouping(body: str, separator: str, name: str, unit: str | None) -> str:
    """Settles whether cells such as 8,800 are whole numbers. Raises InputError if nothing in the file says."""
    number = r"-?\d[\d.,]*" if separator != "," else r'(?<=")\d[\d.,]*(?=")|-?\d[\d.]*'
    cells = re.findall(number, body[:20000])[:-1]
    grouped = [cell for cell in cells if re.fullmatch(r"[1-9]\d{0,2}[.,]\d{3}", cell)]
    whole = [cell for cell in cells if re.fullmatch(r"\d{1,3}", cell)]
    if not grouped or len(grouped) + len(whole) < len(cells):
        return body
    mark, largest = grouped[0][-4], max(int(re.sub(r"\D", "", cell)) for cell in grouped)
    if mark != separator and re.search("count|^(dl|adu)$", unit or "", re.IGNORECASE):
        return body.replace(mark, "")
    is_mixed = any(len(cell) == 3 for cell in whole) and any(len(cell) == 5 for cell in grouped)  # 998 and 1,002
    # Semicolons go with decimal commas, and no camera counts beyond 16 bits.
    if not is_mixed and (unit or mark == "." or separator == ";" or largest > LARGEST_COUNT):
        return body
    raise InputError(
        f"In {name}, {grouped[0]} may have a decimal mark or a thousands separator: "
        "export it with decimal points and without digit grouping."
    )


def _is_split_at_decimals(rows: list[str], table: np.ndarray) -> bool:
    """Are these whole numbers really the two halves of numbers with a decimal comma?"""
    cells = re.findall(r"\d+", "\n".join(rows[1:9]))
    padded = [len(cell) for cell in cells if re.match(r"0\d", cell)]
    if padded and min(padded) > min(map(len, cells[1:])) and max(padded) < 4:  # 19,05 beside 8,5
        return True
    table = np.abs(table[1:, np.isfinite(table).any(axis=0)])
    if table.shape[1] % 2 or table.shape[1] < 4:
        return False
    # From one number to the next, the digits after the comma change far more than those before it.
    wholes, fractions = (np.nanmean(np.abs(np.diff(table[:, first::2])).clip(max=10)) for first in (0, 1))
    return bool(fractions > 3 * wholes + 0.5)


def _counts_up(line: np.ndarray) -> bool:
    return len(line) > 2 and bool(np.all(np.diff(line) == 1))


def _without_labels(table: np.ndarray) -> np.ndarray:
    """Drops a first row or column that counts pixels, and both if they are scales round an empty corner."""

    def is_scale(line: np.ndarray) -> bool:
        steps = np.diff(line)
        return len(line) > 2 and bool(np.all(np.abs(steps - steps.mean()) < 0.2 * abs(steps.mean())))

    def is_counter(lines: np.ndarray) -> bool:
        return _counts_up(lines[0, 1:]) and not _counts_up(lines[1, 1:])  # a ramp in the data goes on in the next

    if min(table.shape) < 2:
        return table
    if np.isnan(table[0, 0]) and is_scale(table[0, 1:]) and is_scale(table[1:, 0]):
        return table[1:, 1:]
    return table[int(is_counter(table)) :, int(is_counter(table.T)) :]
