"""Reads what a user has drawn on the frame: the known defects, or the outline of the part."""

from os import PathLike
from pathlib import Path

import h5py
import numpy as np
from PIL import Image
from scipy import ndimage

from thermolib.errors import InputError
from thermolib.metrics import sound_region
from thermolib.recording import Recording
from thermolib.recording.readers.source import system_errors
from thermolib.recording.stack import size_text

SMALLEST_PART = 100  # pixels
Drawing = str | PathLike[str] | np.ndarray


def _read(path: Path) -> np.ndarray:
    if path.suffix.lower() == ".npy":
        return np.load(path, allow_pickle=False)
    if path.suffix.lower() in (".h5", ".hdf5"):
        with h5py.File(path, "r") as file:
            return file["GroundTruth/DefectMask"][()]
    with Image.open(path) as picture:
        if len(picture.getbands()) == 1 and picture.mode != "P":
            return np.asarray(picture)
        colours = np.asarray(picture.convert("RGBA"))
        return colours[..., :3].max(axis=2) * (colours[..., 3] > 0)


def _drawn(drawing: Drawing, recording: Recording, ground_is_zero: bool) -> np.ndarray:
    """(y, x) bool on the recording's grid: where the `drawing` differs from its ground."""
    values, lossy = np.asarray(drawing), False
    if isinstance(drawing, str | PathLike):
        path = Path(drawing)
        with system_errors(path.name):
            try:
                values, lossy = _read(path), path.suffix.lower() in (".jpg", ".jpeg")
            except (OSError, ValueError, EOFError, KeyError) as error:
                if getattr(error, "errno", None):
                    raise
                raise InputError(
                    f"The mask {path.name} is not a PNG, TIFF, .npy or pyThermoNDT mask: redraw it."
                ) from error
    window, shape = recording.window, recording.window.frame_shape
    if values.shape != shape:
        raise InputError(f"The mask is {size_text(values.shape)} but the frames are {size_text(shape)}: redraw it.")
    levels, counts = np.unique(values, return_counts=True)
    ground = levels[counts.argmax()] if counts.max() > values.size / 2 and not ground_is_zero else 0
    drawn = np.abs(values.astype(float) - ground) > lossy * np.ptp(levels.astype(float)) / 4
    return window.bin(drawn[np.ix_(window.rows, window.columns)]) >= 0.5


def load_part(drawing: Drawing, recording: Recording) -> np.ndarray:
    """(y, x) bool on the recording's grid, from a mask of the file's frames that is black, or zero, beside the part."""
    part = _drawn(drawing, recording, ground_is_zero=True)
    if part.sum() < SMALLEST_PART:
        raise InputError(f"--part marks {part.sum()} pixels and {SMALLEST_PART} are needed: draw it white on black.")
    return part


def load_mask(path: Drawing, recording: Recording) -> np.ndarray:
    """Labels (y, x) on the recording's grid, from an array, a picture, a .npy or a pyThermoNDT file.

    The mask has the size of the file's own frames, and is cropped and binned as the `recording` was.
    Zero is sound, unless most of the mask has one other value, as in a black-on-white drawing. In the
    result, 0 is sound and each connected defect has its own number from 1.

    >>> import numpy as np
    >>> from PIL import Image
    >>> from thermolib import Recording, load_mask
    >>> drawn = np.zeros((20, 30), np.uint8)
    >>> drawn[3:5, 4:6] = drawn[12:15, 20:23] = 255
    >>> Image.fromarray(drawn).save("mask.png")
    >>> labels = load_mask("mask.png", Recording(np.zeros((10, 20, 30))))
    >>> labels.shape, int(labels.max())
    ((20, 30), 2)
    """
    labels, _ = ndimage.label(_drawn(path, recording, ground_is_zero=False), np.ones((3, 3)))
    if labels.any() and np.count_nonzero(sound_region(labels)) < 2:
        raise InputError("The mask leaves no sound area: draw the defects bright on black.")
    return labels
