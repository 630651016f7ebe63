"""Paper A's Tables 1-4: fit a method to a panel and score its images."""

from collections.abc import Callable, Mapping, Sequence
from copy import deepcopy
from dataclasses import replace
from functools import lru_cache
from pathlib import Path
from typing import Any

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
from thermolib.simulation.panels import DESIGNS, FaintPanel, Panel, read_only
from thermolib.store import Job, Result, Store, experiment

UNTRAINED = "Untrained encoder"


@lru_cache(maxsize=40)
def prepared(panel: AnyPanel) -> tuple[Cooling, np.ndarray, np.ndarray]:
    """A panel's cooling curves, its labels (y, x) and its defects' depths in mm. They are cached, and so read-only."""
    specimen = panel.specimen()
    cooling = prepare(specimen.recording)
    read_only(cooling.rise, cooling.times, cooling.dead, *cooling.groups, specimen.labels, specimen.depths_mm)
    return cooling, specimen.labels, specimen.depths_mm


def with_seed(method: Any, seed: int) -> Any:
    """A copy of `method`, with this seed if it is an autoencoder."""
    method = deepcopy(method)
    if isinstance(method, Autoencoder):
        method.seed = seed
    return method


def brief(method: Method) -> Method:
    """`method` as a probe runs it: for three steps, if it is an autoencoder."""
    return replace(method, seed=0, steps=3) if isinstance(method, Autoencoder) else method


def tiny_panel(panel: AnyPanel) -> AnyPanel:
    """What a probe takes for `panel`: a small one of its kind, with each of the simulator's options in play."""
    if isinstance(panel, FaintPanel):
        return FaintPanel(tiny_panel(panel.panel), strength=0.5)  # type: ignore[arg-type]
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


@experiment(probe={"method": brief, "panel": tiny_panel}, rough={"image": 0.05})  # a grey level may tip
def assess(method: Method, panel: AnyPanel) -> Result:
    """Fits `method` to `panel`, and gives `score_images` with each defect's depth."""
    cooling, labels, depths = prepared(panel)
    result = score_images(images_of(method, cooling), labels)
    result["defects"]["depth_mm"] = depths.tolist()
    return result


@lru_cache(maxsize=2)
def _noise_free_rise(panel: Panel) -> np.ndarray:
    clean = panel.specimen().clean
    assert clean is not None
    return average_groups(clean, prepared(panel)[0].groups, clean[0])


def true_error_mk(rebuilt: np.ndarray, panel: Panel) -> Result:
    """The RMS distance in mK of `rebuilt` (time, y, x) from the noise-free record, over all pixels and the defects.

    Each pixel's mean over time is left out, since Eq. 1 keeps it from every method.
    """
    labels, error = prepared(panel)[1], 1000 * (rebuilt - _noise_free_rise(panel))
    error -= error.mean(axis=0)
    return {"error_mk": float(error.std()), "defect_error_mk": float(error[:, labels > 0].std())}


def tuned(space: Workspace, condition: str) -> dict[str, Method]:
    """Paper A's methods with the settings that the search found for `condition`.

    That is a material, such as "CFRP", or "matched CFRP" for the panels that match the paper's, or "denoising".
    """
    found, methods = space.weights("tuned_settings")[condition], space.profile.compared
    return {name: replace(method, **found.get(name, {})) for name, method in methods.items()}  # type: ignore[type-var]


@experiment(probe={"results": lambda jobs: [jobs[0].probe]})
def gathered(results: list[Result]) -> Result:
    """The values of `each` result, and the arrays of the first. The others' pictures would be too many to ship."""
    pictures = {name: value for name, value in results[0].items() if isinstance(value, np.ndarray)}
    return pictures | {
        "each": [{name: x[name] for name in x if name not in (*pictures, "provenance")} for x in results]
    }


def on_panels(function: Callable[..., Result], method: Method | None, panels: Sequence[AnyPanel], **more: Any) -> Job:
    """The job that has `function(method, panel, **more)` for each of `panels`, `gathered`.

    The n-th panel is fitted with seed n, so the spread covers both specimen and training.
    """
    jobs = [Job(function, method=with_seed(method, seed), panel=panel, **more) for seed, panel in enumerate(panels)]
    return Job(gathered, results=jobs)


def compare(
    store: Store, methods: Mapping[str, Method], panels: Mapping[str, Sequence[AnyPanel]]
) -> tuple[pd.DataFrame, dict[tuple[str, str], np.ndarray]]:
    """A row per method, group of panels, seed and defect; and each method's best image of each group's first panel."""
    jobs = {(name, group): on_panels(assess, methods[name], panels[group]) for group in panels for name in methods}
    results = dict(zip(jobs, store.map(jobs.values()), strict=True))
    tables = [
        pd.DataFrame(each["defects"]).assign(method=name, group=group, seed=seed)
        for (name, group), result in results.items()
        for seed, each in enumerate(result["each"])
    ]
    return pd.concat(tables, ignore_index=True), {case: result["image"] for case, result in results.items()}


def under_uneven_lamp(space: Workspace, yours: dict[str, Method]) -> pd.DataFrame:
    """The table of `enhancement`, from the store of `space`."""
    tables = []
    for material in DESIGNS:
        theirs, panels = tuned(space, material), space.profile.panels(material)
        theirs[UNTRAINED] = replace(theirs["Masked-CAAE"], steps=0)  # type: ignore[type-var]
        scores, _ = compare(space.store, yours | theirs, {"whole": panels, "faint": [*map(FaintPanel, panels)]})
        seeds = scores.groupby(["group", "method", "seed"], sort=False)[["snr_db", "contrast", "auc"]].mean()
        whole, faint = (seeds.loc[group].groupby("method", sort=False) for group in ("whole", "faint"))
        table = whole.mean().assign(snr_db_sd=whole.snr_db.std(), faint_auc=faint.auc.mean()).reset_index()
        table.insert(1, "material", material)
        tables.append(table)
    return pd.concat(tables, ignore_index=True)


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
    `faint_auc` is the AUC once the defects' signal is cut to a tenth. "Untrained encoder" is the Masked-CAAE before its
    first step, and shows what a score owes to no learning at all.

    >>> from thermolib.benchmark import enhancement
    >>> table = enhancement({"last frame": lambda cooling: cooling.rise[-1:]}, profile="smoke")
    >>> table[table.method == "last frame"].material.tolist()
    ['CFRP', 'PLA', 'PVC']
    """
    space = Workspace(profile, out)
    yours = {name: m if isinstance(m, Method) else FunctionMethod(m) for name, m in (methods or {}).items()}
    if taken := yours.keys() & {*space.profile.compared, UNTRAINED}:
        raise InputError(f"One of paper A's methods is called {min(taken)}: give yours another name.")
    return under_uneven_lamp(space, yours)
