"""Paper A's Table 8 and its 30× claim: the Masked-CAAE with one thing changed at a time."""

import time
from dataclasses import replace

from thermolib.enhance.autoencoders import MaskedCAAE
from thermolib.store import Result
from thermolib.studies.enhancement import Source, prepared

MASK_RATIOS = (0.0, 0.25, 0.5, 0.75)


def masking_by_pixels(full: MaskedCAAE) -> dict[str, MaskedCAAE]:
    """The two things that the paper changes together. "Unmasked" sees clean curves: no mask and no noise."""
    unmasked = replace(full, mask_ratio=0.0, noise=0.0)
    return {
        "masked, 1,000 pixels": full,
        "masked, all pixels": replace(full, pixels=None),
        "unmasked, 1,000 pixels": unmasked,
        "unmasked, all pixels": replace(unmasked, pixels=None),
    }


def without_each_part(full: MaskedCAAE) -> dict[str, MaskedCAAE]:
    return {
        "complete": full,
        "no feature attention": replace(full, feature_attention=False),
        "no self-attention": replace(full, heads=0),
        "no distillation": replace(full, distillation=0.0),
    }


def time_epochs(variants: dict[str, MaskedCAAE], source: Source, epochs: int) -> Result:
    """Seconds and steps for `epochs` passes over each variant's training pixels, one after another."""
    cooling = prepared(source)[0]
    result: Result = {"seconds": {}, "steps": {}}
    for name, method in variants.items():
        steps = epochs * -(-(method.pixels or len(cooling.curves)) // method.batch)
        seconds = []
        for count in (2, 2, steps + 2):  # the first warms up, and the second is the cost of setting up
            started = time.perf_counter()
            replace(method, steps=count).fit(cooling)
            seconds.append(time.perf_counter() - started)
        result["seconds"][name], result["steps"][name] = seconds[2] - seconds[1], steps
    return result
