"""Costly results, found by the settings and the code that made them."""

from thermolib.store.files import Result, read_result, shipped_weights
from thermolib.store.jobs import Job
from thermolib.store.lookup import Store

__all__ = ["Job", "Result", "Store", "read_result", "shipped_weights"]
