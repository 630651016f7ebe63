"""From a recording of a part that is heated inside to its sources: calibration, reconstruction and a check."""
