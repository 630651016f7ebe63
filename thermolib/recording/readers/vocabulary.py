"""The names under which files keep times, frame rates and units."""

import re

from thermolib.recording.clock import COUNT

SECONDS = {
    **dict.fromkeys(("s", "sec", "secs", "second", "seconds"), 1.0),
    **dict.fromkeys(("ms", "msec", "millis", "millisecond", "milliseconds"), 1e-3),
    **dict.fromkeys(("us", "µs", "μs", "usec", "µsec", "microsecond", "microseconds"), 1e-6),
    **dict.fromkeys(("ns", "nanosecond", "nanoseconds"), 1e-9),
    **dict.fromkeys(("min", "minute", "minutes"), 60.0),
    **dict.fromkeys(("h", "hr", "hour", "hours"), 3600.0),
    **dict.fromkeys(("day", "days"), 86400.0),
    **dict.fromkeys(("frame", "frames", "index"), COUNT),
}
TIME = r"t|(?:frame|rel|relative|elapsed)?time(?:s|stamps?|vec|vector)?|domainvalues"
INTERVAL = r"dt|timestep|frame(?:interval|period)"
RATE = r"(?:fps|(?:frame|sample|sampling)rate)(?:hz|fps)?"
COUNTER = r"frame(?:numbers?|index|no|id)?"
UNIT = r"(?:temp|temperature)?units?"
STATISTIC = (
    r"mean|average|avg|median|min(?:imum)?|max(?:imum)?|sum|total|count|range|var(?:iance)?|rms|sd|sigma"
    r"|st(?:an)?d(?:ard)?\W?(?:dev(?:iation)?)?|stdev|mittel(?:wert)?|summe|moyenne|somme|media|promedio|suma"
)


def plain(name: str) -> str:
    """A name without case, spaces or punctuation: "Time [ms]" becomes "timems"."""
    return re.sub(r"[\W_]", "", name).lower()


def seconds_in(unit: str | None) -> float | None:
    """The length of a `unit` of time such as "ms" or "seconds since 2024", or None if it is not one."""
    words = re.findall(r"[^\W\d_]+", (unit or "").lower())
    return SECONDS.get(words[0]) if words else None


def time_name(name: str, kind: str = TIME) -> tuple[bool, str | None]:
    """Whether `name` is that of a time (or of another `kind`), and the unit in it, as in "time_ms" or "timeMs"."""
    words = re.findall(r"[^\W_]+", re.sub(r"(?<=[a-z])(?=[A-Z])", " ", name))
    if words[:1] == ["T"]:  # a temperature
        return False, None
    if len(words) > 1 and words[-1].lower() in SECONDS and re.fullmatch(kind, plain("".join(words[:-1]))):
        return True, words[-1]
    if kind == TIME and plain(name) in ("seconds", "milliseconds"):
        return True, name
    return bool(re.fullmatch(kind, plain(name))), None
