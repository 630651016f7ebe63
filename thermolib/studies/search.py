"""Paper A's §3.2: a Bayesian search, run for every method that has settings.

Each trial is a job that is told the trials before it, so a search resumes where it was killed.
"""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from thermolib.enhance.autoencoders import CAET, DAT, DCAE, MaskedCAAE
from thermolib.enhance.classical import PPT, TSR
from thermolib.enhance.method import Method
from thermolib.enhance.pca import PCA
from thermolib.store import Job, Result, Store
from thermolib.studies.enhancement import Source, assess


class LogRange(NamedTuple):
    low: float
    high: float


class Space(NamedTuple):
    """`first` is tried first: the published settings where there are any, with a faster learning rate."""

    method: type[Method]
    options: dict[str, Any]  # for each setting, a LogRange or a list of choices
    first: dict[str, Any]


SCALINGS = ["pixel", "curve", "frame"]
SHARED: dict[str, Any] = {"scaling": SCALINGS, "learning_rate": LogRange(2e-5, 1e-2), "noise": LogRange(0.003, 0.5)}
START = {"scaling": "pixel", "learning_rate": 3e-3, "noise": 0.03}
# The ranges of steps and widths hold each fit to about ten seconds on two cores.
SPACES = {
    space.method.name: space
    for space in [
        Space(TSR, {"degree": list(range(3, 11))}, {"degree": 5}),
        Space(PCA, {"scaling": SCALINGS}, {"scaling": "pixel"}),
        Space(PPT, {"window": LogRange(0.05, 1.0)}, {"window": 1.0}),
        Space(DAT, SHARED | {"steps": [500, 1000, 2000], "width": [32, 64, 128]}, START | {"steps": 1000, "width": 64}),
        Space(DCAE, SHARED | {"steps": [150, 300, 450], "width": [8, 16]}, START | {"steps": 300, "width": 16}),
        Space(
            CAET,
            SHARED | {"steps": [500, 1000, 2000], "width": [32, 64, 128], "constraint": LogRange(1e-4, 1.0)},
            START | {"steps": 1000, "width": 64, "constraint": 0.01},
        ),
        Space(
            MaskedCAAE,
            SHARED
            | {"layers": [2, 3, 4], "kernel": [3, 5], "heads": [2, 4], "mlp_layers": [1, 2, 3]}
            | {"latent": [16, 32], "steps": [200, 400, 600], "width": [8, 16], "residual": [False, True]}
            | {"mask_ratio": LogRange(0.05, 0.6), "patch": [2, 4, 8, 16], "distillation": LogRange(0.01, 10)},
            START
            | {"layers": 3, "kernel": 3, "heads": 4, "mlp_layers": 2, "latent": 32, "steps": 600, "width": 16}
            | {"residual": False, "mask_ratio": 0.2, "patch": 8, "distillation": 1.0},
        ),
    ]
}


def propose(options: dict[str, Any], history: list[Result]) -> dict[str, Any]:
    """The next settings, from Optuna's tree-structured Parzen estimator, to two digits."""
    import optuna

    optuna.logging.set_verbosity(optuna.logging.ERROR)
    distributions: dict[str, optuna.distributions.BaseDistribution] = {
        name: optuna.distributions.FloatDistribution(*choices, log=True)
        if isinstance(choices, LogRange)
        else optuna.distributions.CategoricalDistribution(choices)
        for name, choices in options.items()
    }
    sampler = optuna.samplers.TPESampler(n_startup_trials=5, seed=len(history))
    study = optuna.create_study(direction="maximize", sampler=sampler)
    for past in history:
        study.add_trial(
            optuna.trial.create_trial(params=past["params"], distributions=distributions, value=past["snr_db"])
        )
    params = study.ask(distributions).params
    return {name: float(f"{v:.2g}") if isinstance(v, float) else v for name, v in params.items()}


def trial(
    name: str, options: Result, first: Result, history: list[Result], panels: list[Source], effort: float
) -> Result:
    """Mean SNR of the mask-picked image over `panels`, with `effort` times the proposed steps."""
    params = propose(options, history) if history else first
    if len(options) == 1 and isinstance(choices := next(iter(options.values())), list):
        params = {next(iter(options)): choices[len(history)]}  # few enough to try them all
    steps = {"steps": max(2, round(effort * params["steps"]))} if "steps" in params else {}
    method = SPACES[name].method(**params | steps)
    snr_db = np.mean([np.mean(assess(method, panel)["defects"]["snr_db"]) for panel in panels])
    return {"params": params, "snr_db": round(float(snr_db), 3)}


def run_search(store: Store, panels: Sequence[Source], trials: int, effort: float = 1.0) -> pd.DataFrame:
    """A row per method and trial: `method`, `trial`, `params` and `snr_db`."""
    histories: dict[str, list[Job]] = {name: [] for name in SPACES}
    for name, (_, options, first) in SPACES.items():
        choices = next(iter(options.values()))
        for _ in range(min(trials, len(choices)) if len(options) == 1 and isinstance(choices, list) else trials):
            settings = {"name": name, "options": options, "first": first, "panels": list(panels)}
            histories[name].append(Job(trial, history=list(histories[name]), effort=effort, **settings))
    index = [(name, number) for name, jobs in histories.items() for number in range(len(jobs))]
    results = store.map(histories[name][number] for name, number in index)
    return pd.DataFrame(
        {"method": name, "trial": number + 1, "params": result["params"], "snr_db": result["snr_db"]}
        for (name, number), result in zip(index, results, strict=True)
    )
