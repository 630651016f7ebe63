"""Paper A's Table 7 and Fig. 4: principal components of a record after a method has rebuilt it."""

from dataclasses import replace

import numpy as np

from thermolib import metrics
from thermolib.enhance.autoencoders import Autoencoder
from thermolib.enhance.classical import TSR
from thermolib.enhance.pca import PCA
from thermolib.recording.preprocessing import Cooling, average_groups
from thermolib.store import Result
from thermolib.studies.enhancement import Source, prepared, thumbnail

COMPONENTS = 20
SHOWN = (2, 10, 20)


def true_error_mk(rebuilt: np.ndarray, clean: np.ndarray, cooling: Cooling, labels: np.ndarray) -> Result:
    """RMS distance from the noise-free record in mK, over all pixels and over the defects.

    Each pixel's mean over time is left out, since Eq. 1 keeps it from every method.
    """
    error = 1000 * (rebuilt - average_groups(clean, cooling.groups, clean[0]))
    error -= error.mean(axis=0)
    return {"error_mk": float(error.std()), "defect_error_mk": float(error[:, labels > 0].std())}


def denoise(method: Autoencoder | PCA | TSR | None, source: Source) -> Result:
    """Scores of the first 20 components, pictures of three, and the true error. None leaves the record as it is."""
    cooling, labels, _ = prepared(source)
    rebuilt = cooling.rise if method is None else replace(method).fit(cooling).denoise(cooling)
    components = PCA(COMPONENTS, "curve").fit_transform(replace(cooling, rise=rebuilt))
    contrast, snr_db = (scores.mean(axis=1).tolist() for scores in metrics.score(components, labels))
    clean = source.specimen().clean
    errors = {} if clean is None else true_error_mk(rebuilt, clean, cooling, labels)
    shown = np.stack([thumbnail(components[number - 1]) for number in SHOWN])
    return {"contrast": contrast, "snr_db": snr_db, "shown": shown, **errors}


def best_rank(source: Source) -> Result:
    """The number of components at which truncated PCA comes closest to a simulated panel's clean record."""
    cooling, labels, _ = prepared(source)
    clean = source.specimen().clean
    assert clean is not None
    rebuilt = (PCA(rank, "curve").fit(cooling).denoise(cooling) for rank in range(1, 33))
    return {"rank": 1 + int(np.argmin([true_error_mk(r, clean, cooling, labels)["error_mk"] for r in rebuilt]))}
