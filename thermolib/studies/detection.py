"""Scores the defect map on simulated panels: against paper A's methods, as a detector, and for depth."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import pandas as pd
from scipy import ndimage

from thermolib import metrics
from thermolib.enhance import defect_map, findings
from thermolib.enhance.method import Method
from thermolib.materials import MATERIALS
from thermolib.simulation.panels import SIDE_MM, Panel
from thermolib.store import Job, Result, Store
from thermolib.studies.enhancement import prepared, upright

WIDE = 2  # a defect counts as wide if it is at least this many times as wide as deep


def spatial_gain(method: Method, panel: Panel) -> Result:
    """Mean SNR and AUC of a method's mask-picked image, and of what each spatial step makes of its images.

    The smoothing is whichever of the map's scales suits that image best. The map has only the last two steps.
    """
    cooling, labels, _ = prepared(panel)
    steps = {}
    if isinstance(method, defect_map.DefectMap):
        anomalies = defect_map.anomalies_of(cooling)
    else:
        images = replace(method).fit_transform(cooling)
        best = steps["best image"] = upright(images[metrics.pick_with_mask(images, labels)], labels)
        smoothed = (ndimage.gaussian_filter(best, scale) for scale in defect_map.SCALES)
        steps["smoothed"] = max(smoothed, key=lambda image: metrics.auc(image, labels))
        anomalies = defect_map.find_anomalies(images / np.maximum(images.std(axis=(1, 2), keepdims=True), 1e-20))
    steps |= {"distance": anomalies.distances.max(axis=0), "sharpened": defect_map.sharpen(anomalies).defect_map}
    snr_db = metrics.score(np.stack(list(steps.values())), labels).snr_db.mean(axis=1)
    return {
        "snr_db": dict(zip(steps, snr_db.tolist(), strict=True)),
        "auc": {name: metrics.auc(image, labels) for name, image in steps.items()},
    }


def detect(panel: Panel) -> Result:
    """Each defect's size, whether it was listed and the depth read for it; and the other findings' areas.

    A finding belongs to the defect that lies within two pixels of its position.
    """
    cooling, labels, _ = prepared(panel)
    anomalies = defect_map.anomalies_of(cooling)
    defects = [
        {"width_mm": float(d.width_mm), "depth_mm": d.depth_mm, "found": False, "read_width_mm": None, "read_mm": None}
        for d in panel.defects
    ]
    nearby, false_alarms = ndimage.grey_dilation(labels, 5), []
    for finding in findings.list_findings(cooling, anomalies, defect_map.sharpen(anomalies)):
        number = nearby[finding.y, finding.x]
        if finding.dismissed:
            continue
        if not number or defects[number - 1]["found"]:
            false_alarms.append(finding.area)
            continue
        defects[number - 1] |= {"found": True, "read_width_mm": finding.width * SIDE_MM / panel.pixels}
        if cooling.heating.kind == "flash":
            defects[number - 1]["read_mm"] = findings.depth_mm(
                finding, cooling.times, MATERIALS[panel.material].diffusivity
            )
    return {"defects": defects, "false_alarms": false_alarms}


def detections(store: Store, panels: Sequence[Panel]) -> tuple[pd.DataFrame, list[int]]:
    """A row per defect, with the relative `error` of its depth; and each panel's count of false alarms."""
    results = store.map(Job(detect, panel=panel) for panel in panels)
    rows = [
        d | {"material": p.material, "seed": p.seed} for p, r in zip(panels, results, strict=True) for d in r["defects"]
    ]
    table = pd.DataFrame(rows)
    if rows:
        table["wide"] = table.width_mm >= WIDE * table.depth_mm
        table["error"] = (table.read_mm.astype(float) / table.depth_mm - 1).abs()
    return table, [len(result["false_alarms"]) for result in results]
