"""The three sizes at which the notebooks run. Sizes that serve one notebook stand in that notebook."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

from thermolib.benchmark.irt_pvc import AnyPanel, find_plates
from thermolib.enhance import CAET, DAT, DCAE, PCA, PPT, TSR, Autoencoder, MaskedCAAE, Method, Raw
from thermolib.simulation.panels import DESIGNS, Panel

# Panel seeds: those that decide a claim never meet those that settings are chosen on, or that we explored with.
SEARCH_SEED, MATCHED_SEED, PLATE_SEED = 100, 1000, 2000
# What brings a panel's raw SNR nearest to the paper's, as notebook 03 shows.
MATCHED: dict[str, dict[str, Any]] = {
    "CFRP": {"unevenness": 0.05, "width_mm": 15, "insert": 3},
    "PLA": {"unevenness": 0.02, "width_mm": 15, "insert": 3},
    "PVC": {"unevenness": 0.02},
}


@dataclass(frozen=True)
class Profile:
    """The sizes that several notebooks share. The defaults are those of `laptop`."""

    name: str
    seeds: int = 3
    replicates: int = 24  # panels of each material, for paper A's Tables 1-4, 7 and 8
    slow_panels: int = 4  # of those, which are also trained at the paper's own learning rate
    pixels: int = 96  # along their sides
    effort: float = 1.0  # multiplies every autoencoder's steps
    search_pixels: int = 64
    segmentations: int = 8  # replicates of its Tables 5 and 6, each with plates of its own
    plates: int = 38
    plate_pixels: int = 64
    unet_steps: int = 300
    test_sections: int = 1000  # for paper B's Fig. 9
    phantom_pixels: int = 238
    blocks: int = 16  # on which `locate` is tested

    def _scaled(self, method: Autoencoder) -> Autoencoder:
        return replace(method, steps=max(2, round(self.effort * method.steps)))

    @property
    def methods(self) -> dict[str, Method]:
        """The library's methods with their default settings, in paper A's order."""
        learned = [self._scaled(method) for method in (DAT(), DCAE(), CAET(), MaskedCAAE())]
        return {method.name: method for method in [Raw(), TSR(), PCA(), PPT(), *learned]}

    @property
    def compared(self) -> dict[str, Method]:
        """Every method of paper A's tables, before any search.

        "Masked-CAAE" has the architecture that the paper states. The library's default is a variant of ours.
        """
        stated = MaskedCAAE(steps=1000, layers=3, kernel=3, heads=4, residual=False, distillation=1)
        return self.methods | {"Masked-CAAE": self._scaled(stated), "Masked-CAAE (ours)": self.methods["Masked-CAAE"]}

    def panels(self, material: str, **changes: Any) -> list[Panel]:
        """One scored panel for each seed."""
        return [Panel(material, seed, self.pixels, **changes) for seed in range(self.seeds)]

    def matched(self, material: str, count: int | None = None) -> list[Panel]:
        """The scored panels whose raw frames match the paper's, with the lamp's pulses in turn."""
        pulses = DESIGNS[material].pulses_s
        return [
            Panel(material, MATCHED_SEED + number, self.pixels, pulses[(number + 1) % len(pulses)], **MATCHED[material])
            for number in range(count or self.replicates)
        ]

    def search_panels(self, material: str, matched: bool) -> list[Panel]:
        """Two small panels on which settings are chosen, and which are never scored."""
        changes = MATCHED[material] if matched else {}
        return [Panel(material, SEARCH_SEED + number, self.search_pixels, **changes) for number in range(2)]

    def pvc_panels(self, data_dir: str | None = None, count: int | None = None) -> Sequence[AnyPanel]:
        """The matched PVC panels, or up to as many from the IRT-PVC download in `data_dir`."""
        return find_plates(data_dir)[: count or self.replicates] if data_dir else self.matched("PVC", count)

    def pvc_plates(self, data_dir: str | None = None) -> list[Sequence[AnyPanel]]:
        """The plates of each replicate of the segmentation. The download has only one set, which they then share."""
        if data_dir:
            return [find_plates(data_dir)[: self.plates]] * self.segmentations
        seeds = range(PLATE_SEED, PLATE_SEED + self.segmentations * self.plates)
        plates = [Panel("PVC", seed, self.plate_pixels, **MATCHED["PVC"]) for seed in seeds]
        return [plates[first : first + self.plates] for first in range(0, len(plates), self.plates)]


LAPTOP = Profile("laptop")
SMOKE = Profile(
    "smoke",
    seeds=1,
    replicates=2,
    slow_panels=1,
    pixels=40,
    effort=0.002,
    search_pixels=40,
    segmentations=1,
    plates=3,
    plate_pixels=24,
    unet_steps=2,
    test_sections=1,
    phantom_pixels=24,
    blocks=1,
)
# 286² is the pixel count of an IRT-PVC frame.
PAPER = Profile(
    "paper", 5, slow_panels=24, pixels=286, effort=8.0, search_pixels=96, plate_pixels=286, unet_steps=3000, blocks=200
)
PROFILES = {profile.name: profile for profile in (SMOKE, LAPTOP, PAPER)}
