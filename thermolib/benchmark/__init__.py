"""The two papers' comparisons, open to any method, and the parts from which the notebooks build them."""

from thermolib.benchmark.paper_a import (
    brief,
    compare,
    enhancement,
    images_of,
    prepared,
    score_images,
    thumbnail,
    tiny_panel,
    true_error_mk,
    tuned,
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

__all__ = [
    "COVERS_MM",
    "MATCHED",
    "MeasuredPhantom",
    "PAPER_THRESHOLD",
    "PHYSICS",
    "Recipe",
    "SEARCH_SEED",
    "TURNS",
    "brief",
    "by_depth",
    "compare",
    "compare_on_phantoms",
    "compare_segmentation",
    "dense_admm",
    "encode_plate",
    "enhancement",
    "evaluate",
    "examples",
    "fig9",
    "fit",
    "images_of",
    "lead",
    "mse_by_section",
    "mse_by_snr",
    "per_seed",
    "prepared",
    "reconstruction",
    "replicates",
    "reported",
    "THRESHOLDS",
    "score_images",
    "score_methods",
    "slice_rows",
    "split",
    "thumbnail",
    "time_and_memory",
    "tiny_panel",
    "true_error_mk",
    "tuned",
    "with_seed",
]
