"""The two papers' comparisons, open to any method."""

from thermolib.benchmark.paper_a import enhancement
from thermolib.benchmark.paper_b import reconstruction

__all__ = ["enhancement", "reconstruction"]
