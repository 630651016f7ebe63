"""How long a recomputation will take, scaled up from the seconds that the shipped results took."""

from collections.abc import Sequence

import joblib

from thermolib.benchmark.profiles import LAPTOP, PROFILES, Profile
from thermolib.store.files import DATA, read_json
from thermolib.store.lookup import shipped


def core_hours(notebooks: Sequence[str], profile: Profile) -> float:
    """On one core of the machine that made the shipped results. A result that notebooks share counts once."""
    index, seconds = read_json(DATA / "results/index.json"), 0.0
    for job in {job for notebook in notebooks for job in index.get(notebook, [])}:
        experiment = job.split("/")[0]
        growth = profile.work.get(experiment, 1) / LAPTOP.work.get(experiment, 1)
        seconds += growth * read_json(shipped()[job])["seconds"]
    return seconds / 3600


def _span(hours: float) -> str:
    if hours < 1.5:
        return f"{max(1, round(60 * hours))} min"
    return f"{hours:.0f} hours" if hours < 72 else f"{hours / 24:.0f} days"


def forecast(notebooks: Sequence[str], profile: str) -> str:
    """`core_hours` in words."""
    hours, cores = core_hours(notebooks, PROFILES[profile]), joblib.cpu_count()
    return (
        f"Estimated time from scratch: {_span(hours)} on one CPU core, or about {_span(hours / cores)} on the "
        f"{cores} here. A GPU or a cluster is faster, and a run that is stopped can be resumed."
    )
