"""What a sound part looks like: where it lies in the frame, and its smooth background."""

import numpy as np
from scipy import interpolate, linalg, ndimage, sparse

INTERVALS = 4  # of the spline along the longer side, so that a defect a fifth of it wide stands out
STIFFNESS = 3e-3
EDGE_RINGS = 12
STEP = 0.12  # a jump in ln ΔT that uneven heating does not make


def find_part(logs: np.ndarray) -> np.ndarray:
    """(y, x) bool: the part, without a holder or the room behind it. `logs` (k, y, x) is ln ΔT, early to late.

    Both lie along the frame's border, behind a sharp step. In the first image that settles it, since
    defects take time to show; in later ones the region must also run along half of the frame.
    """
    part: np.ndarray = np.ones(logs.shape[1:], bool)
    reach = 3 + 2 * (max(part.shape) // 200)
    for number, image in enumerate(logs[[0, len(logs) // 2, -1]]):
        image = ndimage.median_filter(image, 3)
        jump = ndimage.morphological_gradient(image, reach)
        smooth = jump < max(STEP, 5 * np.percentile(jump[part], 15))
        regions, count = ndimage.label(smooth & part)
        if not count:
            continue
        # The part is the region that covers most of the middle of the frame.
        middle = np.outer(*(np.hanning(side + 2)[1:-1] for side in part.shape))
        main = ndimage.binary_fill_holes(regions == 1 + ndimage.sum(middle, regions, range(1, count + 1)).argmax())
        if main.mean() < 0.1:
            continue
        outside, _ = ndimage.label(~main & part, np.ones((3, 3)))
        for label, box in enumerate(ndimage.find_objects(outside), 1):
            region = outside == label
            span = max((piece.stop - piece.start) / side for piece, side in zip(box, part.shape, strict=True))
            if span > 0.5 or (number == 0 and region.mean() > 0.002):
                part &= ~ndimage.binary_dilation(region, iterations=reach // 2)
    return part if part.mean() > 0.05 else np.ones_like(part)


def _spline_basis(size: int, intervals: int) -> sparse.csr_array:
    knots = np.arange(-3, intervals + 4) * size / intervals
    return interpolate.BSpline.design_matrix(np.arange(size) + 0.5, knots, 3)


def _indicators(index: np.ndarray) -> sparse.csr_array:
    return sparse.csr_array((np.ones(index.size), (np.arange(index.size), index.ravel())))


class Background:
    """A stiff spline surface for the lamp, plus an offset for each row, column and ring inside the part's edge.

    The offsets take up line noise and the cooling of the edges.
    """

    def __init__(self, part: np.ndarray) -> None:
        down, across = (_spline_basis(side, max(1, round(INTERVALS * side / max(part.shape)))) for side in part.shape)
        rings = np.minimum(ndimage.distance_transform_edt(part), EDGE_RINGS).astype(int) * (not part.all())
        offsets = [_indicators(index) for index in [*np.indices(part.shape), rings]]
        self.design = sparse.hstack([sparse.kron(down, across), *offsets], format="csr")
        bends = [np.diff(np.eye(basis.shape[1]), 2, axis=0) for basis in (down, across)]
        # Rows and columns carry all that varies along one axis only, so the spline pays for its bends.
        penalty = np.kron(bends[0].T @ bends[0], np.eye(across.shape[1])) + np.kron(
            np.eye(down.shape[1]), bends[1].T @ bends[1]
        )
        self.penalty = linalg.block_diag(
            STIFFNESS * part.size / len(penalty) * penalty + 1e-9 * np.eye(len(penalty)),
            0.05 * np.eye(sum(offset.shape[1] for offset in offsets)),
        )

    def fit(self, images: np.ndarray, sound: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The background (k, y, x) of `images`, by least squares on the `sound` pixels, and its leverage (y, x).

        Leverage is the fit's variance over a pixel's. It is large where the fit is a guess, as in a corner.
        """
        design = self.design[sound.ravel()]
        inverse = linalg.inv((design.T @ design).toarray() + self.penalty)
        fitted = self.design @ (inverse @ (design.T @ images[:, sound].T))
        grid = np.ix_(*(np.linspace(0, side - 1, min(side, 32)).round().astype(int) for side in sound.shape))
        sample = self.design[np.ravel_multi_index(grid, sound.shape).ravel()]
        leverage = sample.multiply(sample @ inverse).sum(axis=1).reshape(grid[0].size, -1)
        return fitted.T.reshape(images.shape), ndimage.zoom(leverage, np.divide(sound.shape, leverage.shape), order=1)
