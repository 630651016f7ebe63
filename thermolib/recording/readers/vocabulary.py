"""The names under which files keep times, frame rates and units."""

import re

from thermolib.recording.clock import COUNT

SECONDS = {
    **dict.fromkeys(("s", "sec", "secs", "second", "seconds"), 1.0),
    **dict.fromkeys(("ms", "msec", "millis", "millisecond", "milliseconds"), 1e-3),
    **dict.fromkeys(("us", "µs", "μs", "usec", "microsecond", "microseconds"), 1e-6),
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


def plain(name: str) -> str:
    """A name without case, spaces or punctuation: "Time [ms]" becomes "timems"."""
    return re.sub(r"[\W_]", "", name).lower()


def seconds_in(unit: str | None) -> float | None:
    """The length of a `unit` of time such as "ms" or "seconds since 2024", or None if it is not one."""
    words = re.findall(r"[^\W\d_]+", (unit or "").lower())
    return SECONDS.get(words[0]) if words else None


def time_name(name: str, kind: str = TIME) -> tuple[bool, str | None]:
    """Whether `name` is that of a time (or of another `kind`), and the unit in it, as in "time_ms"."""
    if kind == TIME and plain(name) in ("seconds", "milliseconds"):
        return True, plain(name)
    match = re.fullmatch(f"(?:{kind})({'|'.join(SECONDS)})?", plain(name))
    if match and name.lower().endswith(("_s", "(s)", "[s]")):  # and not the plural of "time"
        return True, "s"
    return bool(match), match[1] if match else None
