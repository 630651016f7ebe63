"""Heat in an insulated slab, by cosine modes: the exact solution, and the operator that the spectral inverse undoes."""

from thermolib.heat import slab
