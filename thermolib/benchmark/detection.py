"""Scores the detector's list against known defects."""

from collections.abc import Sequence

import numpy as np
import pandas as pd
from scipy import ndimage

from thermolib.benchmark.paper_a import tiny_panel
from thermolib.inspection.findings import Finding
from thermolib.inspection.result import inspect
from thermolib.simulation.panels import Panel
from thermolib.store import Job, Result, Store, experiment


def match(findings: Sequence[Finding], labels: np.ndarray) -> tuple[dict[int, Finding], list[Finding]]:
    """The finding of each defect that has one, by the defect's number in `labels` (y, x); and the false findings.

    A finding belongs to the defect within two pixels of its position. A second one for the same defect is false.
    """
    nearby, found, false = ndimage.grey_dilation(labels, 5), dict[int, Finding](), []
    for finding in findings:
        number = int(nearby[finding.position])
        if number and number not in found:
            found[number] = finding
        else:
            false.append(finding)
    return found, false


@experiment(probe={"panel": tiny_panel})
def detect(panel: Panel, weights: Result) -> Result:
    """Each defect's size and whether it was `found`, and the count of `false` findings."""
    recording, labels, _, _ = panel.specimen()
    found, false = match(inspect(recording, weights=weights).regions, labels)
    defects = [
        {"width_mm": float(defect.width_mm), "depth_mm": defect.depth_mm, "found": number in found}
        for number, defect in enumerate(panel.defects, 1)
    ]
    return {"defects": defects, "false": len(false)}


def detections(store: Store, panels: Sequence[Panel], weights: Result) -> tuple[pd.DataFrame, list[int]]:
    """A row for each defect of the `panels`, and each panel's count of false findings."""
    results = store.map(Job(detect, panel=panel, weights=weights) for panel in panels)
    rows = [
        defect | {"material": panel.material, "seed": panel.seed}
        for panel, result in zip(panels, results, strict=True)
        for defect in result["defects"]
    ]
    return pd.DataFrame(rows), [result["false"] for result in results]
