"""How long a recomputation will take, from the seconds that the shipped results took."""

from collections.abc import Sequence

import joblib

from thermolib.store.files import DATA, read_json, shipped


def core_hours(notebooks: Sequence[str]) -> float:
    """At the laptop profile, on the machine that made the shipped results. One that notebooks share counts once."""
    index = read_json(DATA / "results/index.json")
    names = {name for notebook in notebooks for name in index.get(notebook, [])}
    return sum(read_json(shipped(name.split("/")[0])[name])["seconds"] for name in names) / 3600


def _span(hours: float) -> str:
    return f"{max(1, round(60 * hours))} min" if hours < 1.5 else f"{hours:.0f} hours"


def forecast(notebooks: Sequence[str], profile: str) -> str:
    """`core_hours` in words."""
    hours, cores = core_hours(notebooks), joblib.cpu_count()
    larger = " That is for the laptop profile, and this one takes ten to a thousand times as long." * (
        profile == "paper"
    )
    return (
        f"Estimated time from scratch: {_span(hours)} on one CPU core, or about {_span(hours / cores)} on the "
        f"{cores} here.{larger} A GPU or a cluster is faster, and a run that is stopped can be resumed."
    )
