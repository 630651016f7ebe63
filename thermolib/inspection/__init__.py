"""From a recording to findings: where the defects are, how large and how deep."""
