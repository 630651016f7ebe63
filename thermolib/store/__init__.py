"""Costly results, found by their settings and served for as long as the code gives the same numbers."""

from thermolib.store.files import Result, read_result, shipped_weights
from thermolib.store.jobs import Job, experiment
from thermolib.store.lookup import Store
