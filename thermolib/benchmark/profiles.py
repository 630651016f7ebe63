"""The three sizes at which the notebooks run. They differ in numbers only."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any, TypeVar

from thermolib.benchmark.irt_pvc import AnyPanel, find_plates
from thermolib.enhance.autoencoders import CAET, DAT, DCAE, Autoencoder, MaskedCAAE
from thermolib.enhance.classical import PPT, TSR, Raw
from thermolib.enhance.method import Method
from thermolib.enhance.pca import PCA
from thermolib.nn.training import OptimiserName
from thermolib.simulation.panels import DESIGNS, Panel
from thermolib.simulation.sections import SNRS_DB

# Panel seeds: those that are scored count from 0, and never meet those that settings are chosen on.
SEARCH_SEED, PLATE_SEED = 100, 500
# What brings a panel's raw SNR nearest to the paper's, as notebook 03 shows.
MATCHED: dict[str, dict[str, Any]] = {
    "CFRP": {"unevenness": 0.05, "width_mm": 15, "insert": 3},
    "PLA": {"unevenness": 0.02, "width_mm": 15, "insert": 3},
    "PVC": {"unevenness": 0.02},
}
AnyAutoencoder = TypeVar("AnyAutoencoder", bound=Autoencoder)


@dataclass(frozen=True)
class Recipe:
    """How one of paper B's networks is trained, by default as in the paper. Each specimen gives ten noisy samples."""

    specimens: int = 8000
    epochs: float = 100
    batch: int = 10
    learning_rate: float = 1e-3
    schedule: bool = False
    optimiser: OptimiserName = "amsgrad"
    weight_decay: float = 0.0
    bfloat16: bool = False
    shrink: int = 1  # makes the grid this many times coarser
    rounded: bool = True  # the input, to 8 bits

    @property
    def samples(self) -> int:
        return self.specimens * len(SNRS_DB)

    @property
    def steps(self) -> int:
        return max(1, round(self.epochs * self.samples / self.batch))


@dataclass(frozen=True)
class Profile:
    """The sizes of all the experiments."""

    name: str
    seeds: int
    # Paper A
    pixels: int  # a side, for Tables 1-4, 7 and 8
    effort: float  # multiplies every autoencoder's steps
    trials: int
    search_pixels: int
    plates: int
    plate_pixels: int
    unet_steps: int
    # Paper B
    stage_sections: int  # for Fig. 3
    test_sections: int  # for Fig. 9
    live_steps: int  # for the two networks that notebook 09 trains as it runs
    compact: Recipe  # for both compact networks
    large: Recipe  # for both large ones
    learning: tuple[Recipe, ...]  # for Figs. 6-7, the training set doubling each time
    phantom_pixels: int
    # Beyond the papers
    sound_panels: int
    detector: tuple[int, int, int]  # its steps, its rounds, and the scenes of each size in a round
    scenes: int  # on which the detector is tested
    blocks: int  # on which `locate` is tested
    prior_steps: int
    cases: int  # for each test of the spectral method away from the benchmark
    sweeps: int  # of the Gibbs sampler
    speed_shrink: int  # divides the sides of the recordings that are timed
    timed_notebooks: int

    @property
    def work(self) -> dict[str, float]:
        """For each experiment, a number that the total time of its jobs is roughly proportional to."""

        def pixels_seen(*recipes: Recipe) -> float:
            return sum(recipe.steps * recipe.batch / recipe.shrink**2 for recipe in recipes)

        return {
            "search": self.effort * self.trials,
            "segment": self.seeds * self.unet_steps * self.plate_pixels**2,
            "follow_training": self.effort,
            "detect": self.seeds * self.pixels**2,
            **dict.fromkeys(("virtual_wave_error", "second_stage_error"), self.stage_sections),
            "score_method": self.test_sections,
            "train_network": pixels_seen(self.compact, self.large),
            "learn": self.seeds * pixels_seen(*self.learning),
            "train_prior": self.prior_steps,
            "train_detector": self.detector[0],
            "survey": self.scenes,
            "sound_depths": self.scenes,
            "on_block": self.blocks,
            **dict.fromkeys(("assess", "consistency", "denoise", "timed_fit"), self.effort * self.seeds),
            **dict.fromkeys(("ellipses", "off_model", "error_by_stage", "posterior_error"), self.cases),
        }

    def scaled(self, method: AnyAutoencoder) -> AnyAutoencoder:
        """`method` with its steps multiplied by the profile's effort."""
        return replace(method, steps=max(2, round(self.effort * method.steps)))

    @property
    def methods(self) -> dict[str, Method]:
        """Every method of paper A before any search, in the paper's order.

        The literal one has the architecture that the paper states, and only its Eq. 1 for centring.
        """
        learned = [self.scaled(method) for method in (DAT(), DCAE(), CAET(), MaskedCAAE())]
        literal = MaskedCAAE(layers=3, kernel=3, heads=4, residual=False, scaling="pixel", noise=0.003, distillation=1)
        methods = {method.name: method for method in [Raw(), TSR(), PCA(), PPT(), *learned]}
        return methods | {"Masked-CAAE (literal)": self.scaled(literal)}

    def panels(self, material: str, **changes: Any) -> list[Panel]:
        """One scored panel for each seed."""
        return [Panel(material, seed, self.pixels, **changes) for seed in range(self.seeds)]

    def matched(self, material: str) -> list[Panel]:
        """The scored panels whose raw frames match the paper's: two for each seed, with the lamp's pulses in turn."""
        pulses = DESIGNS[material].pulses_s
        return [
            Panel(material, seed, self.pixels, pulses[(seed + 1) % len(pulses)], **MATCHED[material])
            for seed in range(2 * self.seeds)
        ]

    def search_panels(self, material: str, matched: bool) -> list[Panel]:
        """Two small panels on which settings are chosen, and which are never scored."""
        changes = MATCHED[material] if matched else {}
        return [Panel(material, SEARCH_SEED + number, self.search_pixels, **changes) for number in range(2)]

    @property
    def flawless_panels(self) -> list[Panel]:
        """Sound ones, of each material in turn."""
        kinds = list(DESIGNS)
        return [Panel(kinds[n % len(kinds)], 1000 + n, self.pixels, sound=True) for n in range(self.sound_panels)]

    def pvc_panels(self, data_dir: str | None = None) -> Sequence[AnyPanel]:
        """The matched PVC panels, or as many from the IRT-PVC download in `data_dir`."""
        return find_plates(data_dir)[-2 * self.seeds :] if data_dir else self.matched("PVC")

    def pvc_plates(self, data_dir: str | None = None) -> Sequence[AnyPanel]:
        """The segmentation study's set, likewise."""
        if data_dir:
            return find_plates(data_dir)[: self.plates]
        return [Panel("PVC", PLATE_SEED + number, self.plate_pixels, **MATCHED["PVC"]) for number in range(self.plates)]


FAST = Recipe(batch=16, schedule=True, optimiser="muon", weight_decay=0.1, bfloat16=True)
COARSE = Recipe(batch=16, learning_rate=2e-3, schedule=True, bfloat16=True, shrink=4)
LAPTOP = Profile(
    name="laptop",
    seeds=3,
    pixels=96,
    effort=1.0,
    trials=30,
    search_pixels=64,
    plates=38,
    plate_pixels=64,
    unet_steps=300,
    stage_sections=30,
    test_sections=1000,
    live_steps=900,
    compact=replace(FAST, epochs=1, learning_rate=3e-3),
    large=replace(FAST, epochs=3, learning_rate=1.5e-3),
    learning=tuple(replace(COARSE, specimens=n, epochs=1800 / n) for n in (125, 250, 500, 1000)),
    phantom_pixels=238,
    sound_panels=20,
    detector=(22_000, 8, 800),
    scenes=300,
    blocks=16,
    prior_steps=7200,
    cases=50,
    sweeps=240,
    speed_shrink=1,
    timed_notebooks=17,
)
SMOKE = Profile(
    name="smoke",
    seeds=1,
    pixels=40,
    effort=0.002,
    trials=2,
    search_pixels=40,
    plates=3,
    plate_pixels=24,
    unet_steps=2,
    stage_sections=1,
    test_sections=1,
    live_steps=2,
    compact=Recipe(1, epochs=0.2, batch=2),
    large=Recipe(1, epochs=0.2, batch=2, schedule=True, optimiser="muon"),
    learning=tuple(Recipe(n, 1 / n, shrink=4) for n in (1, 2)),
    phantom_pixels=24,
    sound_panels=1,
    detector=(4, 2, 2),
    scenes=4,
    blocks=1,
    prior_steps=6,
    cases=1,
    sweeps=2,
    speed_shrink=32,
    timed_notebooks=1,
)
# 286² is the pixel count of an IRT-PVC frame.
PAPER = replace(
    LAPTOP,
    name="paper",
    seeds=5,
    pixels=286,
    effort=8.0,
    trials=100,
    search_pixels=96,
    plate_pixels=286,
    unet_steps=3000,
    stage_sections=1000,
    test_sections=1000,
    compact=Recipe(),
    large=Recipe(),
    learning=tuple(Recipe(specimens) for specimens in (1000, 2000, 4000, 8000)),
    sound_panels=100,
    detector=(200_000, 80, 800),
    scenes=3000,
    blocks=200,
    prior_steps=100_000,
    cases=1000,
    sweeps=3000,
)
PROFILES = {profile.name: profile for profile in (SMOKE, LAPTOP, PAPER)}
