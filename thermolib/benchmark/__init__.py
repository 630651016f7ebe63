"""The two papers' comparisons, open to any method, and the parts from which the notebooks build them."""

from thermolib.benchmark.convergence import at_papers_rate, training_curves
from thermolib.benchmark.paper_a import (
    brief,
    compare,
    enhancement,
    images_of,
    on_panels,
    prepared,
    score_images,
    thumbnail,
    tiny_panel,
    true_error_mk,
    tuned,
    under_uneven_lamp,
    with_seed,
)
from thermolib.benchmark.paper_b import PHYSICS, mse_by_section, mse_by_snr, reconstruction, score_methods
from thermolib.benchmark.phantom import (
    PAPER_THRESHOLD,
    THRESHOLDS,
    TURNS,
    MeasuredPhantom,
    compare_on_phantoms,
    slice_rows,
)
from thermolib.benchmark.profiles import MATCHED, SEARCH_SEED
from thermolib.benchmark.protocol import replicates
from thermolib.benchmark.segmentation import COVERS_MM, compare_segmentation, encode_plate, split
from thermolib.benchmark.tables import by_depth, fig9, lead, per_seed, reported
from thermolib.benchmark.timing import dense_admm, time_and_memory
from thermolib.benchmark.training import Recipe, evaluate, examples, fit
