"""Paper B's four networks: two U-Nets, each fed the record ("e2e") or its virtual wave ("hybrid")."""

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from thermolib.errors import InputError
from thermolib.nn.training import device, in_batches, with_weights
from thermolib.nn.unet import UNet
from thermolib.reconstruct.physics import Physics
from thermolib.reconstruct.waves import virtual_waves
from thermolib.store import Result

NETWORKS = ("e2e_cmp", "e2e_lrg", "hybrid_cmp", "hybrid_lrg")
ROWS = 64
FOURIER = 0.45
FRAMES_PER_ROW = 4
# How each virtual wave is computed: by ADMM, by damping alone, and with a threshold as high as the authors' may be.
WAVES: dict[str, Result] = {"hybrid": {}, "tikhonov": {"iterations": 1}, "sparse": {"threshold": 3.0}}


class Network(UNet):
    """A U-Net that first gives its input zero mean and unit standard deviation over the training samples."""

    mean: Tensor
    deviation: Tensor

    def __init__(self, levels: int) -> None:
        super().__init__(levels=levels)
        self.register_buffer("mean", torch.tensor(0.0))
        self.register_buffer("deviation", torch.tensor(1.0))

    def forward(self, x: Tensor) -> Tensor:
        return super().forward((x - self.mean) / self.deviation)


def build(name: str) -> Network:
    """The untrained network for one of the `NETWORKS`."""
    return Network(levels={"cmp": 3, "lrg": 5}[name.split("_")[1]])


def rescale_time(records: Tensor, fourier: float, rows: int = ROWS, delay: float = 0) -> Tensor:
    """(n, time, y) -> (n, rows, y): the record as if filmed at the training Fourier number.

    Heat depends on Fo·t alone, so training frame k is frame k·0.45/Fo + `delay` of this record.
    Four training frames make a row.
    """
    stretch = FOURIER * rows / ROWS / fourier
    needed = int(np.ceil((rows * FRAMES_PER_ROW - 1) * stretch + delay - 1e-6)) + 1
    if records.shape[1] < needed:
        raise InputError(
            f"The end-to-end networks need {needed} frames at this Fourier number and depth, but the record "
            f"has {records.shape[1]}: film for longer, or use a hybrid network."
        )
    fine = int(np.ceil(stretch - 1e-6))  # samples to a training frame, so that no frame is skipped
    times = ((torch.arange(rows * FRAMES_PER_ROW * fine) + 0.5) / fine - 0.5) * stretch + delay
    times = times.clamp(0, needed - 1)
    weights = (1 - (times[:, None] - torch.arange(needed)).abs()).relu().view(rows, -1, needed).mean(dim=1)
    return weights.to(records) @ records[:, :needed]


def own_range(images: Tensor, rounded: bool = True) -> Tensor:
    """Each image (n, rows, y) scaled to its own range, 0 to 255, and rounded as an 8-bit picture is."""
    low, high = images.amin(dim=(1, 2), keepdim=True), images.amax(dim=(1, 2), keepdim=True)
    levels = 255 * (images - low) / (high - low).clamp(min=torch.finfo(images.dtype).tiny)
    return levels.round() if rounded else levels


def network_input(name: str, records: Tensor, fourier: float, rows: int = ROWS, pulse_frames: int = 0) -> Tensor:
    """(n, time, y) -> (n, 1, rows, y) in [0, 255]. This is all that sets "e2e" and "hybrid" apart.

    Three more inputs serve to find out why they differ: the two other `WAVES`, and "unrounded", which is as "e2e".
    """
    kind = name.split("_")[0]
    if kind in WAVES:
        images = virtual_waves(records, fourier, rows, pulse_frames, **WAVES[kind])
    else:
        images = rescale_time(records, fourier, rows, pulse_frames / 2)
    return own_range(images, rounded=kind != "unrounded")[:, None]


def predict(name: str, records: Tensor, physics: Physics, weights: Result) -> Tensor:
    """Probabilities (n, depth, y). The networks know 64 rows.

    A thinner slab is their top part, because an insulated back acts as a mirror. A thicker one is
    shown to them on coarser pixels.
    """
    network, depth = with_weights(build(name), weights), physics.depth
    width, zoom = records.shape[2], min(1, ROWS / depth)
    warm = records.amax(dim=(1, 2), keepdim=True) > 0  # they never saw a blank record
    if zoom < 1:
        records = functional.adaptive_avg_pool1d(records, max(1, round(width * zoom)))
    inputs = network_input(name, records, physics.fourier * zoom**2, ROWS, physics.pulse_frames)
    images = torch.from_numpy(in_batches(network, inputs, 64 if device().type == "cuda" else 4)).sigmoid()
    if zoom < 1:
        images = functional.interpolate(images, (depth, width), mode="bilinear")
    return images[:, 0, :depth] * warm
