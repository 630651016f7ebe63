"""The full-size trainings that decide paper B's claims, as docs/protocol.md fixes them."""

from pathlib import Path

from thermolib.benchmark.paper_b import score_method
from thermolib.benchmark.phantom import TURNS, reconstruct_phantom
from thermolib.benchmark.training import SPECIMENS_APART, Recipe, evaluate, examples, fit
from thermolib.benchmark.workspace import Workspace
from thermolib.nn.training import trained
from thermolib.reconstruct import NETWORKS
from thermolib.simulation import Phantom
from thermolib.store import Job, Result, experiment

FIRST_SEED = 21


@experiment(probe={"recipe": Recipe.tiny, "seed": 0, "sections": 1, "pixels": 24}, rough={"phantom": 0.05})
def replicate(
    name: str, recipe: Recipe, seed: int, sections: int, pixels: int, checkpoint: Path | None = None
) -> Result:
    """Trains the method `name` if it is a network, and scores it on test sections and phantoms of this seed's own.

    The weights are not kept. The result has the cross-entropy `loss`, the `mse` at each SNR and, for fkmig and the
    large networks, the scores of `reconstruct_phantom` at each of the `TURNS`.
    """
    result, weights = Result(), None
    if name in NETWORKS:
        network, losses = fit(name, recipe, seed, checkpoint)
        result["loss"] = evaluate(network, examples(name.split("_")[0], "test", sections, seed=seed))["loss"]
        weights = trained(network, losses)
    if not name.endswith("cmp"):
        result["phantom"] = [
            reconstruct_phantom(Phantom(turn, pixels, seed), name, weights)["scores"] for turn in TURNS
        ]
    return result | {"mse": score_method(name, sections, weights, SPECIMENS_APART * seed)["mse"]}


def replicates(space: Workspace, train: bool = False) -> list[dict[str, Result]]:
    """For each seed, `replicate` of fkmig and of the four networks.

    At the laptop size they take 12 core-hours, so missing ones are computed only if `train` is set. A method is left
    out until it has all of its seeds.
    """
    profile, names = space.profile, (*NETWORKS, "fkmig")
    recipe = space.size(smoke=Recipe().tiny(), laptop=Recipe(epochs=3, bfloat16=True, validation=200), paper=Recipe())
    sizes = {"recipe": recipe, "sections": profile.test_sections, "pixels": profile.phantom_pixels}
    seeds = range(FIRST_SEED, FIRST_SEED + profile.seeds)
    jobs = [Job(replicate, name=name, seed=seed, **sizes) for seed in seeds for name in names]
    results: list = space.store.map(jobs) if train or profile.name != "laptop" else space.store.load(jobs)
    by_name = {name: results[number :: len(names)] for number, name in enumerate(names)}
    complete = {name: each for name, each in by_name.items() if None not in each}
    return [{name: each[number] for name, each in complete.items()} for number in range(len(seeds))]
