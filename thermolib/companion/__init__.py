"""What runs the notebooks: their output folders, claims, reports and promotion."""
