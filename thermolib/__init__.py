"""A notebook companion to two papers on active infrared thermography."""

from importlib import import_module
from typing import Any

# Imported on first use, so that the command line starts without torch.
_HOMES = {
    "DefectMap": "thermolib.inspection.defect_map",
    "InputError": "thermolib.errors",
    "Material": "thermolib.materials",
    "Recording": "thermolib.recording",
    "inspect": "thermolib.inspection.result",
    "load": "thermolib.recording.loading",
    "load_mask": "thermolib.recording.masks",
    "locate": "thermolib.location.result",
    "plan": "thermolib.planning",
    "prepare": "thermolib.recording.preprocessing",
    "reconstruct_sections": "thermolib.reconstruct.methods",
    "reconstruct_volume": "thermolib.reconstruct.methods",
    "simulate": "thermolib.simulation.film",
    "slab": "thermolib.heat",
    "start": "thermolib.companion.run",
}
__all__ = list(_HOMES)


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'thermolib' has no attribute {name!r}")
    return getattr(import_module(_HOMES[name]), name)
