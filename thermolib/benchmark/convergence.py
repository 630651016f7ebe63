"""Follows one of paper A's autoencoders through its training."""

from dataclasses import replace

import numpy as np
import pandas as pd

from thermolib import metrics
from thermolib.benchmark.irt_pvc import AnyPanel
from thermolib.benchmark.paper_a import brief, on_panels, prepared, tiny_panel, true_error_mk
from thermolib.benchmark.profiles import Profile
from thermolib.enhance import Autoencoder
from thermolib.simulation import Panel
from thermolib.store import Result, Store, experiment

LOOKS = 24


def at_papers_rate(method: Autoencoder, profile: Profile) -> Autoencoder:
    """`method` with paper A's constant learning rate of 2·10⁻⁵, for 24,000 steps at the laptop size."""
    return replace(method, steps=round(24_000 * profile.effort), learning_rate=2e-5, schedule=False)


@experiment(probe={"method": brief, "panel": tiny_panel})
def follow_training(method: Autoencoder, panel: Panel) -> Result:
    """The best image's scores and the rebuilt record's error, at steps that are evenly spaced in their logarithm."""
    (cooling, labels, _), method = prepared(panel), replace(method)
    looks, curve = set(np.geomspace(min(10, method.steps - 1), method.steps - 1, LOOKS).round()), []

    def watch(step: int) -> None:
        if step in looks:
            images = method.transform(cooling)
            scores, best = metrics.score(images, labels), metrics.pick_with_truth(images, labels)
            row = {name: values[best].mean() for name, values in scores._asdict().items()}
            row["auc"] = metrics.defect_auc(images, labels).mean(axis=1).max()
            row["error_mk"] = true_error_mk(method.denoise(cooling), panel)["error_mk"]
            curve.append({"step": step} | {name: round(float(value), 4) for name, value in row.items()})

    method.fit(cooling, watch)
    return {"curve": curve}


def training_curves(store: Store, cases: dict[tuple[str, str], tuple[Autoencoder, list[AnyPanel]]]) -> pd.DataFrame:
    """A row per material, method, seed and step. `cases` maps a material and a name to the method and its panels."""
    results = store.map(on_panels(follow_training, *case) for case in cases.values())
    tables = [
        pd.DataFrame(each["curve"]).assign(material=material, method=name, seed=seed)
        for (material, name), result in zip(cases, results, strict=True)
        for seed, each in enumerate(result["each"])
    ]
    return pd.concat(tables, ignore_index=True)
