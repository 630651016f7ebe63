"""The public IRT-PVC data set (Wei et al., DOI 10.3390/app132413093), as panels for paper A's experiments."""

from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
import scipy
from PIL import Image
from scipy import ndimage

from thermolib.errors import InputError
from thermolib.recording.loading import load
from thermolib.recording.preprocessing import prepare
from thermolib.simulation.panels import DESIGNS, FaintPanel, Panel, Specimen

# Round and rectangular holes alternate, so that every split has both.
STEMS = [f"{series}_{number:03}" for number in range(2, 21) for series in "RZ"]
MASK_FOLDERS = ("labels/manual_mask", "labels/automated_mask")
GREY_STEP = 51
FPS = 10.0


@dataclass(frozen=True)
class MeasuredPanel:
    """`stamp` holds the two files' sizes and times, so that changed files are not taken for stored ones."""

    recording: str
    mask: str
    stamp: tuple[int, ...]
    dark_is_shallow: bool = True

    def specimen(self) -> Specimen:
        """Greys 51 to 255 are holes under 0.5 to 2.5 mm of cover, or the reverse unless `dark_is_shallow`.

        The frame includes the holder, so only the holes' bounding box, widened by 5% of the frame, is scored.
        """
        recording = load(self.recording, FPS, "last", "imageArray")
        with Image.open(self.mask) as picture:
            classes = np.round(np.asarray(picture.convert("L")) / GREY_STEP).astype(int)
        if classes.shape != recording.frames.shape[1:] or not classes.any():
            raise InputError(f"{self.mask} must be the size of the frames and show holes in greys 51 to 255.")
        holes, count = ndimage.label(classes)
        labels, margin = np.full(holes.shape, -1), max(5, max(holes.shape) // 20)
        box = ndimage.find_objects(classes.clip(max=1))[0]
        scored = tuple(slice(max(0, side.start - margin), side.stop + margin) for side in box)
        labels[scored] = holes[scored]
        greys = np.round(ndimage.median(classes, holes, range(1, count + 1))).astype(int)
        return Specimen(
            recording, labels, np.array(DESIGNS["PVC"].depths_mm)[greys - 1 if self.dark_is_shallow else -greys]
        )


AnyPanel = Panel | FaintPanel | MeasuredPanel


def _onsets(specimen: Specimen) -> list[float]:
    """For each hole, when its excess over the sound material around it first reaches half of its peak."""
    cooling, labels, onsets = prepare(specimen.recording), specimen.labels, []
    for number in range(1, labels.max() + 1):
        around = (labels == 0) & ndimage.binary_dilation(labels == number, iterations=6)
        excess = cooling.rise[:, labels == number].mean(axis=1) / cooling.rise[:, around].mean(axis=1)
        excess = ndimage.median_filter(excess, 5) - np.median(excess[:5])
        onsets.append(cooling.times[np.argmax(excess >= excess.max() / 2)])
    return onsets


def _dark_is_shallow(plates: list[MeasuredPanel]) -> bool:
    """The download does not say which grey is which depth. But the shallowest holes show first."""
    covers: list[float] = []
    onsets: list[float] = []
    for plate in plates:
        specimen = plate.specimen()
        covers, onsets = [*covers, *specimen.depths_mm], [*onsets, *_onsets(specimen)]
        if len(set(covers)) > 1 and (order := scipy.stats.kendalltau(covers, onsets)).pvalue < 0.001:
            return bool(order.statistic > 0)
    raise InputError(
        "The holes do not show in the order of their greys: check that the masks belong to the recordings."
    )


def find_plates(folder: str) -> list[MeasuredPanel]:
    """All 38 plates of the download, in a fixed order."""
    root = Path(folder).expanduser().resolve()
    plates, missing = [], []
    for stem in STEMS:
        masks = [root / name / f"{stem}.png" for name in MASK_FOLDERS]
        files = [root / "data" / f"{stem}.mat", next(filter(Path.is_file, masks), masks[0])]
        missing += [file.relative_to(root).as_posix() for file in files if not file.is_file()]
        if not missing:
            stamp = tuple(number for file in files for number in (file.stat().st_size, file.stat().st_mtime_ns))
            plates.append(MeasuredPanel(str(files[0]), str(files[1]), stamp))
    if missing:
        raise InputError(
            f"{root} lacks {len(missing)} of IRT-PVC's {2 * len(STEMS)} files, starting with {missing[0]}: it should "
            "hold data/R_002.mat to R_020.mat, the same for Z, and a PNG for each in labels/manual_mask."
        )
    order = _dark_is_shallow(plates)
    return [replace(plate, dark_is_shallow=order) for plate in plates]
