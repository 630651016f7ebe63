"""Sorts numbered names into series, and reads their order and spacing from the numbers in them."""

import re
from collections import defaultdict
from typing import NamedTuple

import numpy as np
from natsort import natsorted

from thermolib.recording.clock import COUNT, DAY, NAME_NUMBERS, NAME_TIMES, Stamps
from thermolib.recording.readers import vocabulary

FEWEST_IN_RUN = 8

NUMBER = re.compile(r"([-+]?\d+(?:[.,]\d+)?)")
SUFFIX = re.compile(r"\.[A-Za-z]\w*$|$")
DATE = r"(?:19|20)\d\d[-_.]?[01]\d[-_.]?[0-3]\d\D?|[0-3]\d[-_.][0-3]\d[-_.](?:19|20)\d\d\D"
CLOCK = re.compile(
    rf"(?<!\d)(?:{DATE})?(?P<hour>[01]\d|2[0-3])(?P<mark>[-_.: h]?)(?P<minute>[0-5]\d)(?:(?P=mark)|m)"
    r"(?P<second>[0-5]\d)(?:(?P<joint>[-_.,s]?| \()(?P<tail>\d+)\)?)?(?!\d)"
)


class Series(NamedTuple):
    """`names` in order, a `label` for them with # for what changes, and the `stamps` that their numbers make."""

    label: str
    names: list[str]
    stamps: dict[str, Stamps]


def find_series(names: list[str]) -> list[Series]:
    """Every name in exactly one series, the longest first.

    The names in a series differ only in a counter or a time. Any other number, such as a run's, splits them.
    """
    families = defaultdict(list)
    for name in natsorted(names):
        stem, suffix = _stem(name)
        families[NUMBER.sub("#", stem).lower(), suffix.lower()].append(name)
    for pattern, suffix in sorted(families, key=lambda key: len(key[0])):  # "frame" comes before "frame (1)"
        unnumbered = re.sub(r"[ _.(]*#\)?$", "", pattern)
        if unnumbered != pattern and (unnumbered, suffix) in families:
            families[pattern, suffix] += families.pop((unnumbered, suffix))
    return sorted((series for family in families.values() for series in _split(family)), key=lambda s: -len(s.names))


def _stem(name: str) -> tuple[str, str]:
    stem = SUFFIX.sub("", name)
    return stem, name[len(stem) :]


def _unevenness(values: np.ndarray) -> float:
    """Of two readings of the same digits, the one with the more even steps is right."""
    steps = np.diff(np.unique(values))
    return round(steps.max() / steps.min(), 6) if len(steps) else np.inf


def _clock_times(stems: list[str]) -> tuple[np.ndarray, np.ndarray, list[str]] | None:
    """If the names hold a time of day that ticks: its seconds, any counter after it, and the names without both."""
    matches = [found[-1] for stem in stems if (found := list(CLOCK.finditer(stem)))]
    if len(matches) < max(2, len(stems)):
        return None
    hours, minutes, seconds = np.array([match.group("hour", "minute", "second") for match in matches], float).T
    times, as_written = 3600 * hours + 60 * minutes + seconds, 10000 * hours + 100 * minutes + seconds
    tails, joint = [match["tail"] or "-1" for match in matches], matches[0]["joint"]
    counter = np.array(tails, float)
    counts_up = 2 * np.count_nonzero(np.diff(np.unique(counter)) == 1) >= len(set(tails)) > 1
    is_decimal = joint == "" or (joint in (".", ",") and len(set(map(len, tails))) == 1)
    if counter.min() >= 0 and (is_decimal or not counts_up):
        fractions = counter / 10 ** max(map(len, tails))
        times, as_written, counter = times + fractions, as_written + fractions, 0 * counter

    ticks = np.unique(times)
    if len(ticks) < len(stems):  # names share a time: a coarse clock if it ticks, or else when each run began
        is_clock = len(ticks) > 1 and np.diff(ticks).min() <= 1
    elif matches[0]["mark"]:
        is_clock = True
    else:
        is_clock = _unevenness(times) < _unevenness(as_written)
    if not is_clock:
        return None
    if np.diff(ticks).max() > DAY / 2:  # the recording runs through midnight
        times[times <= ticks[np.diff(ticks).argmax()]] += DAY
    return times, counter, [match.string[: match.start()] + "#" + match.string[match.end() :] for match in matches]


def _numbers(texts: list[str], after: str) -> list[Stamps]:
    """The number, or the two, that `texts` stand for, one text from each name. `after` is what follows them."""
    if all(text.startswith("-") for text in texts if text):  # a dash, not a sign
        texts = [text[1:] for text in texts]
    pieces = [re.split("[.,]", text or "nan") for text in texts]
    word = re.match(r" ?([A-Za-zµ]*)", after)
    unit = vocabulary.seconds_in(word and word[1]) or COUNT
    readings = [np.array([".".join(piece) for piece in pieces], float)]
    if unit == COUNT and max(map(len, pieces)) == 2:
        wholes, counter = np.array([(piece + ["nan"])[:2] for piece in pieces], float).T
        is_named = wholes[0] and not np.ptp(wholes) and np.all(counter >= 0)  # as in plate2.04, plate2.08
        grows = len({len(piece[1]) for piece in pieces if len(piece) == 2}) > 1  # as in plate2.9, plate2.10
        if is_named or (grows and _unevenness(counter[counter >= 0]) < _unevenness(readings[0])):
            readings = [wholes, counter]
    return [Stamps(np.nan_to_num(values, nan=np.nanmin(values) - 1), unit, measured=True) for values in readings]


def _split(names: list[str]) -> list[Series]:
    """The series among `names`, which differ only in their numbers."""
    if len(names) == 1:
        return [Series(names[0], names, {})]
    stems = [_stem(name)[0] for name in names]
    clock = _clock_times(stems)
    pieces = [NUMBER.split(stem) for stem in (clock[2] if clock else stems)]  # text, number, text, ...
    template = max(pieces, key=len)
    pieces = [piece + [""] * (len(template) - len(piece)) for piece in pieces]
    fields = [
        (place, number)
        for place in range(1, len(template), 2)
        for number in _numbers([piece[place] for piece in pieces], template[place + 1])
    ]

    # The frames are counted by whatever takes the most values. Numbers that go in step with it name no run.
    counters = [number.values for _, number in reversed(fields)]
    if clock:
        counters.insert(0, np.unique(np.c_[clock[:2]], axis=0, return_inverse=True)[1].ravel().astype(float))
    counter = min(counters, key=lambda values: (-len(set(values)), _unevenness(values)), default=np.zeros(len(names)))
    stamps, moving, run_numbers = {NAME_NUMBERS: Stamps(counter, COUNT)}, set(), []
    for place, number in fields:
        if len(set(number.values)) == len(set(counter)) == len(set(zip(number.values, counter, strict=True))):
            moving.add(place)
            stamps |= {NAME_TIMES: number} if number.unit else {}
        else:
            run_numbers.append(number.values)
    if clock:
        stamps[NAME_TIMES] = Stamps(clock[0], 1.0, measured=True)

    runs = defaultdict(list)
    for index in np.argsort(counter, kind="stable"):
        runs[tuple(values[index] for values in run_numbers)].append(int(index))
    series = []
    for members in runs.values():
        label = "".join("#" if place in moving else piece for place, piece in enumerate(pieces[members[-1]]))
        own = {source: one._replace(values=one.values[members]) for source, one in stamps.items()}
        series.append(Series(label + _stem(names[0])[1], [names[index] for index in members], own))
    return series
