"""Scores the defect map on simulated panels, as a detector and for depth."""

from collections.abc import Sequence

import pandas as pd
from scipy import ndimage

from thermolib.benchmark.paper_a import prepared
from thermolib.inspection import defect_map, findings
from thermolib.materials import MATERIALS
from thermolib.simulation.panels import SIDE_MM, Panel
from thermolib.store import Job, Result, Store

WIDE = 2  # a defect counts as wide if it is at least this many times as wide as deep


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
