"""Scores the detector's list against known defects."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd
from scipy import ndimage

from thermolib.benchmark.paper_a import tiny_panel
from thermolib.inspection.findings import Finding
from thermolib.inspection.result import Inspection, inspect
from thermolib.inspection.sensitivity import AIR_GAP
from thermolib.materials import AIR, MATERIALS
from thermolib.recording import Recording
from thermolib.simulation.conduction import Plate, front_face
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


@dataclass(frozen=True)
class Bench:
    """A flashed plate with air gaps in it, filmed by the accurate solver. It checks what `inspect` says would show."""

    material: str
    thickness_mm: float
    pixel_mm: float
    fps: float
    shape: tuple[int, int] = (80, 96)
    energy: float = 5000.0  # J/m², absorbed
    frames: int = 150
    noise: float = 0.025  # K

    def filmed(self, gaps: np.ndarray | None = None, depth_mm: float | None = None) -> Recording:
        """With a gap at `depth_mm` under the pixels `gaps` (y, x), or else sound."""
        material, depth, thin = MATERIALS[self.material], (depth_mm or self.thickness_mm / 2) / 1000, 1e-6
        z = np.r_[depth * np.linspace(0, 1, 8) ** 1.5, np.linspace(depth + thin, self.thickness_mm / 1000, 7)]
        ones = np.ones((*self.shape, len(z) - 1))
        through = material.k_through * ones
        if gaps is not None:
            through[gaps, 7] = thin / AIR_GAP * AIR.k_through
        (y, x), energy = np.indices(self.shape) / max(self.shape), np.zeros((*self.shape, len(z)))
        energy[..., 0] = self.energy * np.exp(-((y - 0.3) ** 2 + (x - 0.6) ** 2) / 2)
        plate = Plate(z, self.pixel_mm / 1000, material.capacity * ones, through, material.k_lateral * ones, 10)
        rise = np.pad(front_face(plate, energy, self.fps, self.frames), ((10, 0), (0, 0), (0, 0)))
        noise = np.random.default_rng(round(1e6 * depth)).normal(0, self.noise, rise.shape)
        frames = 295 + ndimage.gaussian_filter(rise, (0, 0.7, 0.7)) + noise
        return Recording(frames, np.arange(len(frames)) / self.fps, "K")

    def inspected(self, recording: Recording | None = None, weights: Result | None = None) -> Inspection:
        """The `recording`, or the sound plate's, by an inspector who knows the material and the sizes."""
        known = {"pixel_mm": self.pixel_mm, "thickness_mm": self.thickness_mm}
        return inspect(recording or self.filmed(), material=self.material, weights=weights, **known)  # type: ignore[arg-type]

    def finds(self, depth_mm: float, width_mm: float, weights: Result | None = None) -> tuple[int, int]:
        """How many round gaps of that depth and width are found, and how many there are."""
        width, labels = width_mm / self.pixel_mm, np.zeros(self.shape, int)
        counts = np.maximum(np.array(self.shape) // (1.5 * width + 22), 1).astype(int)
        rng, (y, x) = np.random.default_rng(0), np.indices(self.shape)
        for number, cell in enumerate(np.ndindex(*counts), 1):
            row, column = (np.add(cell, 0.5) / counts) * self.shape + rng.uniform(-3, 3, 2)
            nearest = np.hypot(y - row, x - column).argsort(axis=None)[: max(1, round(np.pi * width**2 / 4))]
            labels.flat[nearest] = number
        found, _ = match(self.inspected(self.filmed(labels > 0, depth_mm), weights).regions, labels)
        return len(found), int(labels.max())
