"""Paper B: from the surface temperature to the heat sources under it."""
