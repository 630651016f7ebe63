"""Simulated specimens: paper A's panels, paper B's sections and rod phantom."""
