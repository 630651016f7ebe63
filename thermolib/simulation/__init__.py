"""Simulated specimens: parts of your own design, paper A's panels, and paper B's sections and rod phantom."""

from thermolib.simulation.film import Film
from thermolib.simulation.outlines import disc, polygon, rectangle
from thermolib.simulation.panels import DESIGNS, SIDE_MM, FaintPanel, Panel
from thermolib.simulation.parts import Gap, Hole, Inclusion
from thermolib.simulation.phantom import Phantom
from thermolib.simulation.sections import SNRS_DB, Sections, add_noise
