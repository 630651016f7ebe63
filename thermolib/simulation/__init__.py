"""Simulated specimens: paper A's panels, paper B's sections and rod phantom."""

from thermolib.simulation.panels import DESIGNS, SIDE_MM, FaintPanel, Panel
from thermolib.simulation.phantom import Phantom
from thermolib.simulation.sections import SNRS_DB, Sections, add_noise
