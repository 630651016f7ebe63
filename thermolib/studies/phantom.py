"""Paper B's §V: the rod phantom, reconstructed and scored."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import lru_cache, partial
from pathlib import Path

import numpy as np
import torch
from scipy import ndimage
from torch import Tensor

from thermolib import metrics
from thermolib.errors import InputError
from thermolib.reconstruct.crosstalk import remove_crosstalk
from thermolib.reconstruct.methods import apply_method, check_settings
from thermolib.recording.loading import load
from thermolib.simulation.phantom import NOISE_K, PULSE_FRAMES, Phantom
from thermolib.store import Result
from thermolib.studies.meter import measure
from thermolib.studies.speed import dense_admm

TURNS = (0, 10, 25, 45)
PAPER_THRESHOLD = 200 / 255
THRESHOLDS = (0.2, 0.35, 0.5, 0.65, PAPER_THRESHOLD, 0.9)
VARIABLE = "frage3_fin_fil"


@dataclass(frozen=True)
class MeasuredPhantom(Phantom):
    """The authors' steelRodsInEpoxy.mat, turned in software as they did. The rods' true places are unknown."""

    path: str = ""
    stamp: tuple[int, ...] = ()

    @classmethod
    def of_file(cls, path: str, turn: float) -> "MeasuredPhantom":
        file = Path(path).expanduser().resolve()
        _, height, width = load(file, None, "last", VARIABLE, frames="::50").frames.shape
        if height != width:
            raise InputError(f"{file.name} should hold square frames in {VARIABLE}, as the authors' file does.")
        return cls(turn, width, path=str(file), stamp=(file.stat().st_size, file.stat().st_mtime_ns))

    def truth(self) -> np.ndarray:
        return np.zeros((self.depth, self.pixels, self.pixels), bool)

    def film(self) -> Tensor:
        frames = load(self.path, None, "last", VARIABLE).frames
        if not np.isfinite(frames.sum()):
            raise InputError(f"{Path(self.path).name} holds NaN or infinite values: download it again.")
        frames -= np.median(frames[0])
        return torch.from_numpy(ndimage.rotate(frames, self.turn, (1, 2), False, order=1) if self.turn else frames)


@lru_cache(maxsize=1)
def filmed(phantom: Phantom) -> Tensor:
    return phantom.film()


def reconstruct_phantom(phantom: Phantom, method: str, weights: Result | None = None) -> Result:
    """The volume above the paper's threshold, packed as bits, and its IoU at each of `THRESHOLDS`.

    As in the paper, its methods get filtered sections and are not told how long the heating lasts. The spectral
    ones get the raw frames and are told. `iou_on_rods` leaves out the sections that no rod crosses.
    """
    frames, pulse = filmed(phantom), PULSE_FRAMES
    check_settings(len(frames), phantom.fourier, phantom.depth, 0, method)
    if not method.startswith("spectral"):
        frames, pulse = remove_crosstalk(frames.transpose(0, 1)).transpose(0, 1), 0
    volume = apply_method(method, frames[None], phantom.fourier, phantom.depth, pulse, weights)[0].numpy()
    truth = phantom.truth()
    crossed = truth.any(axis=(0, 2))
    return {
        "iou": [metrics.iou(volume > level, truth) for level in THRESHOLDS],
        "iou_on_rods": [metrics.iou(volume[:, crossed] > level, truth[:, crossed]) for level in THRESHOLDS],
        "bits": np.packbits(volume > PAPER_THRESHOLD),
        "half_bits": np.packbits(volume > 0.5),
    }


def unpack(bits: np.ndarray, phantom: Phantom) -> np.ndarray:
    shape = (phantom.depth, phantom.pixels, phantom.pixels)
    return np.unpackbits(bits, count=int(np.prod(shape))).reshape(shape).astype(bool)


def section_snr(frames: Tensor) -> tuple[np.ndarray, np.ndarray]:
    """Eq. 11 for each section d of (time, y, x): 10 log₁₀(‖d‖² / Nε²) and 20 log₁₀(max|d| / ε), in dB."""
    power = torch.linalg.vector_norm(frames, dim=2).square().mean(dim=0) / frames.shape[2]
    largest = torch.maximum(frames.amax(dim=(0, 2)), -frames.amin(dim=(0, 2)))
    return (10 * (power / NOISE_K**2).log10()).numpy(), (20 * (largest / NOISE_K).log10()).numpy()


def time_phantom(phantom: Phantom, weights: dict[str, Result]) -> Result:
    """Seconds for the whole volume, scaled up from a few sections: each network, and the paper's dense ADMM."""
    records = filmed(phantom).transpose(0, 1)

    def seconds(work: Callable[[Tensor], object], count: int) -> float:
        work(records[:1])  # builds what is cached
        return measure(partial(work, records[:count]))["seconds"] * len(records) / len(records[:count])

    settings: Result = {"fourier": phantom.fourier, "depth": phantom.depth}
    networks = {name: seconds(partial(apply_method, name, weights=weights[name], **settings), 60) for name in weights}
    return networks | {"dense ADMM": seconds(dense_admm(records.shape[1], phantom.fourier), 3)}
