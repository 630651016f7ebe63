"""Paper A's Tables 5-6: a U-Net that tells each hole's depth from a method's images."""

from collections.abc import Mapping, Sequence

import numpy as np
import pandas as pd
import torch
from torch import Tensor
from torch.nn import functional

from thermolib import metrics
from thermolib.benchmark.irt_pvc import AnyPanel
from thermolib.benchmark.paper_a import brief, images_of, prepared, tiny_panel, with_seed
from thermolib.enhance.method import Method
from thermolib.nn.training import device, in_batches, optimise, seeded
from thermolib.nn.unet import UNet
from thermolib.simulation.panels import DESIGNS
from thermolib.store import Job, Result, Store, experiment

COVERS_MM = DESIGNS["PVC"].depths_mm
BATCH = 8


def split(plates: int) -> dict[str, range]:
    """26, 6 and 6 of 38 plates, and the same shares of any other number."""
    held = max(1, round(plates * 6 / 38))
    edges = (0, plates - 2 * held, plates - held, plates)
    return {name: range(*edges[n : n + 2]) for n, name in enumerate(("training", "validation", "test"))}


@experiment(probe={"method": brief, "panel": tiny_panel})
def encode_plate(method: Method, panel: AnyPanel) -> Result:
    """The method's images, each standardised, and the classes: 0 for sound, then the depths in order."""
    cooling, labels, depths = prepared(panel)
    images = images_of(method, cooling)
    images -= images.mean(axis=(1, 2), keepdims=True)
    images /= np.maximum(images.std(axis=(1, 2), keepdims=True), 1e-20)
    classes = np.r_[0, 1 + np.searchsorted(COVERS_MM, depths)][labels.clip(min=0)]
    return {"images": images.astype(np.float16), "classes": classes.astype(np.uint8)}


def _turned(pictures: Tensor, turn: int) -> Tensor:
    """One of the eight flips and quarter turns."""
    pictures = pictures.flip([axis for bit, axis in ((1, -1), (2, -2)) if turn & bit])
    return pictures.mT if turn & 4 else pictures


@experiment(probe={"plates": lambda plates: [plate.probe for plate in plates[:3]], "steps": 3, "seed": 0})
def segment(plates: list[Result], steps: int, seed: int) -> Result:
    """Trains with cross-entropy, and gives each held-out split's IoU by depth, its pixels pooled."""
    channels = min(len(plate["images"]) for plate in plates)
    images = torch.tensor(np.stack([plate["images"][:channels] for plate in plates]))
    classes = torch.tensor(np.stack([plate["classes"] for plate in plates])).long()
    parts = split(len(plates))
    seen, answers = (tensor[: len(parts["training"])].to(device()) for tensor in (images, classes))

    def batch_loss(step: int) -> Tensor:
        batch = torch.randint(len(seen), (BATCH,))
        return functional.cross_entropy(network(_turned(seen[batch], step).float()), _turned(answers[batch], step))

    with seeded(seed):
        counts = answers.flatten().bincount(minlength=len(COVERS_MM) + 1) + 1
        network = UNet(channels, len(counts)).start_at((counts / counts.sum()).log().cpu()).to(device())
        losses = optimise(network, batch_loss, steps, 8e-3, optimiser="muon")
    result: Result = {"last_loss": float(losses[-1])}
    for name in ("validation", "test"):
        predicted = in_batches(lambda x: network(x.float()), images[parts[name]], 2).argmax(axis=1)
        truth = classes[parts[name]].numpy()
        result[name] = [metrics.iou(predicted == n, truth == n) for n in range(1, len(counts))]
    return result | {"example": predicted[0].astype(np.uint8), "truth": truth[0].astype(np.uint8)}


def segmentation_job(method: Method, plates: Sequence[AnyPanel], steps: int, seed: int) -> Job:
    """Each plate's autoencoder starts from weights of its own, as it would in an unseeded script."""
    fits = [Job(encode_plate, method=with_seed(method, n), panel=p) for n, p in enumerate(plates, seed * len(plates))]
    return Job(segment, plates=fits, steps=steps, seed=seed)


def compare_segmentation(
    store: Store, methods: Mapping[str, Method], replicates: Sequence[Sequence[AnyPanel]], steps: int
) -> tuple[pd.DataFrame, dict[str, np.ndarray]]:
    """A row per method, seed, split and depth; and the first test plate's truth and predictions.

    `replicates` holds the plates for each seed, which also starts their autoencoders and the U-Net.
    """
    seeds = len(replicates)
    cases = [(name, seed) for name in methods for seed in range(seeds)]
    results = store.map(segmentation_job(methods[name], replicates[seed], steps, seed) for name, seed in cases)
    rows = [
        {"method": name, "seed": seed, "split": part, "depth_mm": cover, "iou": iou}
        for (name, seed), result in zip(cases, results, strict=True)
        for part in ("validation", "test")
        for cover, iou in zip(COVERS_MM, result[part], strict=True)
    ]
    examples = {name: result["example"] for name, result in zip(methods, results[::seeds], strict=True)}
    return pd.DataFrame(rows), {"Truth": results[0]["truth"], **examples}
