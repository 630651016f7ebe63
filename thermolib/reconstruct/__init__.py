"""Paper B: from the surface temperature to the heat sources under it."""

from thermolib.reconstruct.crosstalk import remove_crosstalk
from thermolib.reconstruct.methods import METHODS, apply_method
from thermolib.reconstruct.migration import fk_migration, regularised_saft, saft, saft_migration, unit_range
from thermolib.reconstruct.networks import NETWORKS, network_input, rescale_time
from thermolib.reconstruct.physics import Physics
from thermolib.reconstruct.waves import abel_matrix, factorise, kernel, virtual_waves
