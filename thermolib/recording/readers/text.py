"""Frames saved as tables of numbers, one to a file or one below the other, with the lines that describe them."""

import re
from collections import Counter
from typing import NamedTuple

import charset_normalizer
import numpy as np

from thermolib.errors import InputError
from thermolib.recording.clock import COUNT, DAY, Stamps
from thermolib.recording.memory import require_memory
from thermolib.recording.readers import vocabulary
from thermolib.recording.readers.source import NoFrames, Source
from thermolib.recording.readers.text_table import find_separator, is_empty_row, parse_table, pixel_columns, row_width
from thermolib.recording.stack import Stack

ENCODINGS = ["utf_8", "utf_16", "utf_16_le", "utf_16_be", "cp1252"]
BYTES_PER_CHARACTER = 30  # of memory, while a table is parsed
SETTING = re.compile(r"""[\s"#%]*([A-Za-z][\w .()\[\]µ]*?)[\s"]*[=:;,\t][\s,;"]*(.*?)[\s,;"]*""")
TIME_OF_DAY = re.compile(r"(?:(?:(\d+):)?(\d+):)?(\d+):(\d+(?:[.,]\d+)?) ?([AP]M)?", re.IGNORECASE)
OUT_OF_RANGE = re.compile(r"[<>≤≥~*]=? ?(?=[-+−]?[.,]?\d)")  # before the limit that the camera could measure
LIST = re.compile(
    r"""(?P<label>^[^\n\[{(]*+)?(?P<opening>(?:[\[{(]\s*)++)"""
    r"""(?P<cells>(?:[-+\d.,;'"\se]|nan|inf|null|none)++)(?P<closing>(?:[\]})][,;"\s]*)+)""",
    re.IGNORECASE | re.MULTILINE,
)


class _Block(NamedTuple):
    header: list[str]
    rows: list[str]


def open_text(source: Source) -> Stack:
    """The frames in a text file, with the times and the unit in their header lines."""
    require_memory(BYTES_PER_CHARACTER * source.size, "export a smaller file for each frame")
    # A table of numbers is not prose, so the threshold at which text counts as noise is lifted.
    text = charset_normalizer.from_bytes(source.read(0, source.size), cp_isolation=ENCODINGS, threshold=10).best()
    lines = _plain(str(text or ""), source.name).splitlines()
    separator = find_separator(lines)
    blocks = _blocks(lines, separator)
    if not blocks:
        raise NoFrames(f"{source.name} holds no table of numbers: export each frame as text, a row to a line.")
    unit = _unit(_settings(blocks[0].header))

    def frame(number: int) -> Stack:
        values = parse_table(blocks[number].rows, separator, source.name, unit)
        stack = Stack.of_frames("table", (1, *values.shape), lambda _: values)
        stack.unit = unit
        _read_timing(stack, _settings(blocks[number].header))
        return stack

    if len(blocks) == 1:
        return frame(0)
    names = [f"{number + 1} of {source.name}" for number in range(len(blocks))]
    return Stack.of_parts(f"{len(blocks)} tables", names, frame)


def _plain(text: str, name: str) -> str:
    """Without the marks before values that are out of range, and with each list in brackets as a bare row."""

    def as_row(match: re.Match[str]) -> str:
        cells = " ".join(match["cells"].replace('"', "").split())
        if len(re.findall(r"[\w.]+", cells)) < 3:  # a unit, a size or a negative number
            return match[0]
        if "..." in cells:
            raise InputError(f"{name} is an array that was printed with ... for most of its values: save it whole.")
        title = (match["label"] or "") + "\n" if len(match["opening"].strip()) > 1 else ""  # a row's label is dropped
        ends_frame = len(re.findall(r"[\]})]", match["closing"])) > 1 or match["closing"].count("\n") > 1
        return title + cells + ("\n\n" if ends_frame else "\n")

    end = text.find("\n", max(map(text.rfind, "<>≤≥~*]})")) + 1) + 1 or len(text)  # mostly, only the header is searched
    marked = re.sub(r"np\.\w+\(([^()]*)\)", r"\1", text[:end])  # a number as numpy prints it in a list
    return LIST.sub(as_row, OUT_OF_RANGE.sub("", marked)) + text[end:]


def _blocks(lines: list[str], separator: str) -> list[_Block]:
    """The tables among `lines`. Words end a table, and so do empty lines if they come at regular intervals."""
    widths = [row_width(line, separator) for line in lines]
    usual = max(Counter(filter(None, widths)).items(), key=lambda item: item[0] * item[1], default=(0, 0))[0]
    kinds = "".join(
        "r" if width else "e" if is_empty_row(line, separator) else "t" if line.strip() else " "
        for line, width in zip(lines, widths, strict=True)
    )  # a letter for each line: a row of numbers, a row of empty cells, text, or nothing
    heights = [len(run) for run in re.findall("r+", kinds)]
    height, repeats = max(Counter(heights).items(), key=lambda item: item[1], default=(0, 0))
    is_regular = height > 1 and repeats >= max(2, len(heights) - 2) and (repeats > 2 or "re" not in kinds)

    blocks, end = [], 0
    for match in re.finditer("e*r+e*" if is_regular else "[re][re ]*", kinds):
        full = [index for index in range(*match.span()) if widths[index] >= max(1, usual - 1)]
        if len(full) < 2:  # a few numbers in a header
            continue
        first = full[0]
        # Empty rows are pixels, unless a spreadsheet has padded the title above them in the same way.
        above = len(kinds[:first].rstrip("e"))
        if not (above and lines[above - 1].rstrip(" ").endswith(separator)):
            first = max(above, end)
        rows = [lines[index] for index in range(first, match.end()) if kinds[index] != " "]
        header = lines[end:first]
        blocks.append(_Block(header, pixel_columns(header, rows, separator)))
        end = match.end()
    return blocks


def _settings(header: list[str]) -> dict[str, str]:
    return {match[1]: match[2] for match in map(SETTING.fullmatch, header) if match}


def _unit(settings: dict[str, str]) -> str | None:
    return next((text for key, text in settings.items() if re.fullmatch(vocabulary.UNIT, vocabulary.plain(key))), None)


def _quantity(text: str) -> tuple[float, str]:
    """The number and the unit in a text such as "12,5 ms"; NaN if there is none."""
    match = re.fullmatch(r"([-+]?\d+(?:[.,]\d+)?(?:e[-+]?\d+)?) *([^\W\d]*)", text, re.IGNORECASE)
    return (float(match[1].replace(",", ".")), match[2]) if match else (np.nan, "")


def _stamp(text: str, unit: str | None) -> tuple[float, float | None]:
    """The value and unit of a time: "12:30:59.1" after any date, ResearchIR's "day:12:30:59.1", or a number."""
    if clock := TIME_OF_DAY.search(text):
        days, hours, minutes, seconds = (float((part or "0").replace(",", ".")) for part in clock.groups()[:4])
        if clock[5]:
            hours = hours % 12 + 12 * (clock[5].upper() == "PM")
        return DAY * days + 3600 * hours + 60 * minutes + seconds, 1.0
    value, own_unit = _quantity(text)
    return value, vocabulary.seconds_in(own_unit or unit)


def _read_timing(stack: Stack, settings: dict[str, str]) -> None:
    for key, text in settings.items():
        name = key.rpartition(".")[2]  # IRBIS writes Params.Rec.Time
        is_time, unit = vocabulary.time_name(name)
        if is_time or vocabulary.plain(name) == "datetime":
            value, seconds = _stamp(text, "ms" if key == "Params.TimeStamp" else unit)
            stack.timing.stamps[f"the header's {key}"] = Stamps(np.array([value]), seconds, measured=bool(seconds))
        elif re.fullmatch(vocabulary.COUNTER, vocabulary.plain(name)):
            stack.timing.stamps[f"the header's {key}"] = Stamps(np.array([_quantity(text)[0]]), COUNT)
        elif re.fullmatch(vocabulary.RATE, vocabulary.plain(name)):
            stack.timing.rate = _quantity(text)[0]
