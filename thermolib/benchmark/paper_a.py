"""Paper A's Tables 1-4: fit a method to a panel and score its images."""

from collections.abc import Callable, Mapping, Sequence
from copy import deepcopy
from dataclasses import replace
from functools import lru_cache
from pathlib import Path

import numpy as np
import pandas as pd

from thermolib import metrics
from thermolib.benchmark.irt_pvc import AnyPanel
from thermolib.benchmark.tables import real_and_finite
from thermolib.benchmark.workspace import Workspace
from thermolib.enhance.autoencoders import Autoencoder
from thermolib.enhance.method import IMAGES, FunctionMethod, Method
from thermolib.errors import InputError
from thermolib.recording.preprocessing import Cooling, average_groups, prepare
from thermolib.simulation.panels import DESIGNS, Panel, read_only
from thermolib.store import Job, Result, Store, experiment


@lru_cache(maxsize=40)
def prepared(panel: AnyPanel) -> tuple[Cooling, np.ndarray, np.ndarray]:
    """A panel's cooling curves, its labels (y, x) and its defects' depths in mm. They are cached, and so read-only."""
    specimen = panel.specimen()
    cooling = prepare(specimen.recording)
    read_only(cooling.rise, cooling.times, cooling.dead, *cooling.groups, specimen.labels, specimen.depths_mm)
    return cooling, specimen.labels, specimen.depths_mm


def with_seed(method: Method, seed: int) -> Method:
    """A copy of `method`, with this seed if it is an autoencoder."""
    method = deepcopy(method)
    if isinstance(method, Autoencoder):
        method.seed = seed
    return method


def brief(method: Method) -> Method:
    """`method` as a probe runs it: for three steps, if it is an autoencoder."""
    return replace(method, seed=0, steps=3) if isinstance(method, Autoencoder) else method


def tiny_panel(panel: AnyPanel) -> Panel:
    """What a probe takes for `panel`: a small one of its kind, with each of the simulator's options in play."""
    like = panel if isinstance(panel, Panel) else Panel("PVC")
    return Panel(like.material, pixels=40, sound=like.sound, width_mm=10 if like.width_mm else None, insert=2)


def images_of(method: Method, cooling: Cooling) -> np.ndarray:
    """What a copy of `method` makes of `cooling`, (k, y, x), if that is fit to be scored."""
    images, frame = np.array(deepcopy(method).fit_transform(cooling)), cooling.rise.shape[1:]
    if images.shape[1:] != frame or not 0 < len(images) <= IMAGES:
        raise InputError(
            f"A method must return 1 to {IMAGES} images as an array (k, {frame[0]}, {frame[1]}), but this one "
            f"returned shape {images.shape}: `cooling.as_images` turns (pixels, k) into that."
        )
    return real_and_finite(images).astype(np.result_type(images, np.float32))


def thumbnail(image: np.ndarray) -> np.ndarray:
    """Eight bits between the 0.5th and 99.5th percentiles: enough to draw, small enough to ship."""
    low, high = np.percentile(image, [0.5, 99.5])
    return np.round(255 * np.clip((image - low) / (high - low or 1), 0, 1)).astype(np.uint8)


def score_images(images: np.ndarray, labels: np.ndarray) -> Result:
    """Per-defect scores of the image picked with the ground truth, of the one picked without, and by other rules.

    `auc` is that of the image with the best AUC, so that no monotone map of the images can change it.
    """
    scores, local = metrics.score(images, labels), metrics.score(images, labels, local=True).snr_db
    best, blind = metrics.pick_with_truth(images, labels), metrics.pick_without_truth(images)
    auc = metrics.defect_auc(images, labels)
    columns = {
        "contrast": scores.contrast[best],
        "snr_db": scores.snr_db[best],
        "auc": auc[auc.mean(axis=1).argmax()],
        "blind_snr_db": scores.snr_db[blind],
        "blind_auc": auc[blind],
        "own_image_snr_db": scores.snr_db.max(axis=0),
        "local_snr_db": local[local.mean(axis=1).argmax()],
    }
    defects = {name: values.round(4).tolist() for name, values in columns.items()}
    return {"defects": defects, "image": thumbnail(metrics.upright(images[best], labels))}


@experiment(probe={"method": brief, "panel": tiny_panel})
def assess(method: Method, panel: AnyPanel) -> Result:
    """Fits `method` to `panel`, and gives `score_images` with each defect's depth."""
    cooling, labels, depths = prepared(panel)
    result = score_images(images_of(method, cooling), labels)
    result["defects"]["depth_mm"] = depths.tolist()
    return result


def true_error_mk(rebuilt: np.ndarray, panel: Panel) -> Result:
    """The RMS distance in mK of `rebuilt` (time, y, x) from the noise-free record, over all pixels and the defects.

    Each pixel's mean over time is left out, since Eq. 1 keeps it from every method.
    """
    (cooling, labels, _), clean = prepared(panel), panel.specimen().clean
    assert clean is not None
    error = 1000 * (rebuilt - average_groups(clean, cooling.groups, clean[0]))
    error -= error.mean(axis=0)
    return {"error_mk": float(error.std()), "defect_error_mk": float(error[:, labels > 0].std())}


def tuned(space: Workspace, condition: str) -> dict[str, Method]:
    """Paper A's methods with the settings that the search found for `condition`.

    That is a material, such as "CFRP", or "matched CFRP" for the panels that match the paper's, or "denoising".
    """
    found, methods = space.weights("tuned_settings")[condition], space.profile.methods
    return {name: replace(method, **found.get(name, {})) for name, method in methods.items()}  # type: ignore[type-var]


def compare(
    store: Store, methods: Mapping[str, Method], panels: Mapping[str, Sequence[AnyPanel]]
) -> tuple[pd.DataFrame, dict[tuple[str, str, int], np.ndarray]]:
    """A row per method, group of panels, seed and defect; and the best image of each method, group and seed.

    The n-th panel of a group is fitted with seed n, so the spread covers both specimen and training.
    """
    jobs = {
        (name, group, seed): Job(assess, method=with_seed(method, seed), panel=panel)
        for group, members in panels.items()
        for seed, panel in enumerate(members)
        for name, method in methods.items()
    }
    results = dict(zip(jobs, store.map(jobs.values()), strict=True))
    tables = [
        pd.DataFrame(result["defects"]).assign(method=name, group=group, seed=seed)
        for (name, group, seed), result in results.items()
    ]
    return pd.concat(tables, ignore_index=True), {case: result["image"] for case, result in results.items()}


def enhancement(
    methods: Mapping[str, Method | Callable[[Cooling], np.ndarray]] | None = None,
    profile: str = "laptop",
    out: str | Path = "output",
) -> pd.DataFrame:
    """Scores your `methods` beside paper A's, on simulated CFRP, PLA and PVC panels under an uneven lamp.

    A method is a `Method`, or a function from a `Cooling` to at most 32 images (k, y, x). Yours are run afresh on
    every call. The others are loaded, or computed into the folder `out` if `profile` has no shipped results.

    There is a row per method and material. `snr_db`, `contrast` and `auc` (see `thermolib.metrics`) are those of
    the best image, averaged over defects and seeds, and `snr_db_sd` is the standard deviation over the seeds.

    >>> table = enhancement({"last frame": lambda cooling: cooling.rise[-1:]}, profile="smoke")
    >>> table[table.method == "last frame"].material.tolist()
    ['CFRP', 'PLA', 'PVC']
    """
    space = Workspace(profile, out)
    yours = {name: m if isinstance(m, Method) else FunctionMethod(m) for name, m in (methods or {}).items()}
    if taken := yours.keys() & space.profile.methods.keys():
        raise InputError(f"One of paper A's methods is called {min(taken)}: give yours another name.")
    scores = pd.concat(
        compare(space.store, yours | tuned(space, material), {material: space.profile.panels(material)})[0]
        for material in DESIGNS
    )
    seeds = scores.groupby(["method", "group", "seed"], sort=False)[["snr_db", "contrast", "auc"]].mean()
    groups = seeds.groupby(["method", "group"], sort=False)
    return groups.mean().assign(snr_db_sd=groups.snr_db.std()).reset_index().rename(columns={"group": "material"})
