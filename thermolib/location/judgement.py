"""Holds a volume against the record: does the heat in its outlined sources predict what was filmed?"""

import math

import numpy as np
from scipy import ndimage, optimize
from skimage import measure, segmentation

from thermolib.location.cells import Cells
from thermolib.location.fitting import Fit, Fitter
from thermolib.store import probes

GOOD = 0.05  # the largest share of the signal that a good result misses, beyond the noise
MOST_REGIONS = 100


def is_poor(missed: float) -> bool:
    """Is that too large a share of the signal to miss? A probe of the store notes it, and goes on to the end."""
    if probe := probes.running.get():
        probe.observed.append({"missed": missed, "good": GOOD})
    return missed > GOOD and not probe


def in_words(missed: float) -> str:
    """The judgement on a result that misses this share of the signal.

    >>> from thermolib.location.judgement import in_words
    >>> in_words(0.93)
    'The fit is poor: it misses 93.0% of the signal beyond the noise, and a good one misses under 5%.'
    """
    return (
        f"The fit is {'poor' if missed > GOOD else 'good'}: it misses {missed:.1%} of the signal beyond the noise, "
        f"and a good one misses under {GOOD:.0%}."
    )


def _beyond_the_frame(fitter: Fitter, fit: Fit) -> np.ndarray:
    """(groups, y, x): the film of those parts of the bodies for which the volume has no room."""
    frame = np.array([[-np.inf, 0, 0], [np.inf, *fitter.view.shape[1:]]])
    outside = [heat * (1 - cells.within(frame)) for cells, heat in zip(fit.cells, fit.heat, strict=True)]
    return fitter.view.surface(fit.experiment, fit.cells, outside)


def widened(labels: np.ndarray, distance: float) -> np.ndarray:
    """Each region of `labels` with the free voxels within that `distance`. Only the box round them all is searched."""
    wider, margin = labels.copy(), math.ceil(distance)
    for tight in ndimage.find_objects(labels.astype(bool).view(np.uint8)):
        box = tuple(slice(max(side.start - margin, 0), side.stop + margin) for side in tight)
        wider[box] = segmentation.expand_labels(labels[box], distance)
    return wider


def residual_of(volume: np.ndarray, heat: np.ndarray, fitter: Fitter, fit: Fit) -> np.ndarray:
    """The weighted record less the film of the `heat` (depth, y, x) in and just round the `volume`'s sources.

    A volume has no unit, so each source gets the strength that fits best.
    """
    record, labels = fitter.record, widened(measure.label(volume > 0.5), 1.5)
    boxes, films = ndimage.find_objects(labels), [_beyond_the_frame(fitter, fit)]
    for index in np.argsort(-np.bincount(labels.ravel())[1:])[:MOST_REGIONS]:
        own = heat[boxes[index]] * (labels[boxes[index]] == index + 1)
        films.append(fitter.view.surface(fit.experiment, [Cells.voxels(boxes[index])], [own[None]]))
    columns = record.weighted(np.stack(films)).reshape(len(films), -1).astype(float)
    columns[0] *= np.linalg.norm(columns[0]) > 1  # no signal is made of what the noise would hide
    strengths, _ = optimize.nnls(columns.T, record.data.ravel())
    return record.data - (strengths @ columns).reshape(record.data.shape)
