"""Paper A's Tables 1-4: fit a method to a specimen and score its images."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import lru_cache
from typing import Protocol

import numpy as np
import pandas as pd

from thermolib import metrics
from thermolib.enhance.autoencoders import Autoencoder
from thermolib.enhance.method import Method
from thermolib.recording.preprocessing import Cooling, prepare
from thermolib.simulation.panels import Specimen
from thermolib.store import Job, Result, Store


class Source(Protocol):
    """Settings that stand for a specimen: a simulated panel, or a plate of IRT-PVC."""

    def specimen(self) -> Specimen: ...

    def __hash__(self) -> int: ...


@lru_cache(maxsize=40)
def prepared(source: Source) -> tuple[Cooling, np.ndarray, np.ndarray]:
    """The cooling curves, the labels and the depths in mm."""
    specimen = source.specimen()
    return prepare(specimen.recording), specimen.labels, specimen.depths_mm


def with_seed(method: Method, seed: int) -> Method:
    """An unfitted copy, with this seed if the method draws random numbers."""
    return replace(method, seed=seed) if isinstance(method, Autoencoder) else replace(method)


def thumbnail(image: np.ndarray) -> np.ndarray:
    """Eight bits between the 0.5th and 99.5th percentiles: enough to draw, small enough to ship."""
    low, high = np.percentile(image, [0.5, 99.5])
    return np.round(255 * np.clip((image - low) / (high - low or 1), 0, 1)).astype(np.uint8)


def upright(image: np.ndarray, labels: np.ndarray) -> np.ndarray:
    """`image` or its negative, whichever has the brighter defects."""
    return image if metrics.auc(image, labels) >= 0.5 else -image


def assess(method: Method, source: Source) -> Result:
    """Per-defect scores of the image picked with the mask, of the one picked without, and by other rules."""
    cooling, labels, depths = prepared(source)
    images = replace(method).fit_transform(cooling)
    scores, local = metrics.score(images, labels), metrics.score(images, labels, local=True).snr_db
    best, blind = metrics.pick_with_mask(images, labels), metrics.pick_without_mask(images)
    columns = {
        "depth_mm": depths,
        "contrast": scores.contrast[best],
        "snr_db": scores.snr_db[best],
        "blind_contrast": scores.contrast[blind],
        "blind_snr_db": scores.snr_db[blind],
        "own_image_snr_db": scores.snr_db.max(axis=0),
        "local_snr_db": local[local.mean(axis=1).argmax()],
    }
    defects = {name: values.round(4).tolist() for name, values in columns.items()}
    return {"defects": defects, "image": thumbnail(upright(images[best], labels))}


def compare(
    store: Store, methods: Mapping[str, Method], sources: Mapping[str, Sequence[Source]]
) -> tuple[pd.DataFrame, dict[tuple[str, str], np.ndarray]]:
    """A row per method, group of sources, seed and defect; and the best image of each group's first source.

    The n-th source of a group is fitted with seed n, so the spread covers both specimen and training.
    """
    cases = [
        (name, group, seed, Job(assess, method=with_seed(method, seed), source=source))
        for group, members in sources.items()
        for seed, source in enumerate(members)
        for name, method in methods.items()
    ]
    tables = []
    images: dict[tuple[str, str], np.ndarray] = {}
    for (name, group, seed, _), result in zip(cases, store.map(case[-1] for case in cases), strict=True):
        tables.append(pd.DataFrame(result["defects"]).assign(method=name, group=group, seed=seed))
        images.setdefault((name, group), result["image"])
    return pd.concat(tables, ignore_index=True), images
