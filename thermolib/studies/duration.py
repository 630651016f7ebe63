"""How long a recomputation will take, scaled up from the seconds that the shipped results took."""

import json
from collections.abc import Sequence

import joblib

from thermolib.store import INDEX, SHIPPED, Job, read_result, shipped_weights
from thermolib.studies.network_training import Recipe, training_jobs
from thermolib.studies.profiles import LAPTOP, PROFILES, Profile


def _pixels_seen(*recipes: Recipe) -> float:
    return sum(recipe.steps * recipe.batch / recipe.shrink**2 for recipe in recipes)


def _work(function: str, profile: Profile) -> float:
    """A number that the total time of a study's jobs is roughly proportional to."""
    fits = profile.effort * profile.seeds
    return {
        "trial": profile.effort * profile.trials,
        "segment": profile.seeds * profile.unet_steps * profile.plate_pixels**2,
        "time_epochs": profile.timing_epochs * profile.timing_pixels**2,
        "detect": profile.seeds * profile.pixels**2,
        "virtual_wave_error": profile.stage_sections,
        "score_method": profile.test_sections,
        "learn": profile.seeds * _pixels_seen(*profile.learning),
        **dict.fromkeys(("assess", "consistency", "denoise", "spatial_gain"), fits),
        **dict.fromkeys(("ellipses", "off_model", "error_by_stage"), profile.cases),
    }.get(function, 1)


def _training_seconds(job: Job) -> float:
    """For one of paper B's networks, without those that it starts from unless it is the same network."""
    made = shipped_weights(job.settings["name"])["provenance"]
    shipped = made["settings"]["recipe"]
    rate = made["seconds"] / _pixels_seen(Recipe(shipped["specimens"], shipped["epochs"]))
    earlier = (need for need in job.needs if need.settings["name"] == job.settings["name"])
    return rate * _pixels_seen(job.settings["recipe"]) + sum(map(_training_seconds, earlier))


def core_hours(notebooks: Sequence[str], profile: Profile) -> float:
    """On one core of the machine that made the shipped results. A result that notebooks share counts once."""
    index, seconds = json.loads(INDEX.read_text(encoding="utf-8")), 0.0
    for name in {name for notebook in notebooks for name in index.get(notebook, [])}:
        function = name.split("/")[0]
        taken = read_result(SHIPPED / f"{name}.json")["provenance"]["seconds"]
        seconds += taken * _work(function, profile) / _work(function, LAPTOP)
    if "09_hybrid_vs_end_to_end" in notebooks:
        seconds += sum(map(_training_seconds, training_jobs(profile.networks, profile.further).values()))
    if "13_beyond_the_papers" in notebooks:
        seconds += shipped_weights("spectral")["provenance"]["seconds"] * profile.prior_steps / LAPTOP.prior_steps
    return seconds / 3600


def forecast(notebooks: Sequence[str], profile: str) -> str:
    hours, cores = core_hours(notebooks, PROFILES[profile]), joblib.cpu_count()

    def span(hours: float) -> str:
        if hours < 1.5:
            return f"{max(1, round(60 * hours))} min"
        return f"{hours:.0f} hours" if hours < 72 else f"{hours / 24:.0f} days"

    return (
        f"Estimated time from scratch: {span(hours)} on one CPU core, or about {span(hours / cores)} on the "
        f"{cores} here. A GPU or a cluster is faster, and a run that is stopped can be resumed."
    )
