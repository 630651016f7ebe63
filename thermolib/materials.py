"""Typical handbook properties at room temperature. A real part can differ by tens of per cent."""

from typing import NamedTuple

from thermolib.errors import InputError


class Material(NamedTuple):
    """The thermal properties of a plate."""

    capacity: float  # ρc, J/m³K
    k_through: float  # W/mK, across the plate
    k_lateral: float  # W/mK, along it

    @property
    def diffusivity(self) -> float:
        """Through the thickness, m²/s."""
        return self.k_through / self.capacity


AIR = Material(1.2e3, 0.026, 0.026)
PTFE = Material(2.2e6, 0.25, 0.25)
MATERIALS = {
    "CFRP": Material(1.6e6, 0.65, 2.5),
    "GFRP": Material(1.9e6, 0.30, 0.38),
    "PLA": Material(2.2e6, 0.13, 0.13),
    "PVC": Material(1.4e6, 0.17, 0.17),
    "epoxy": Material(2.21e6, 0.18, 0.18),
    "steel": Material(3.7e6, 45.0, 45.0),
    "aluminium": Material(2.43e6, 170.0, 170.0),
}


def material_named(name: str) -> Material:
    """The entry of `MATERIALS` called `name`, in any letter case.

    >>> from thermolib.materials import material_named
    >>> f"{material_named('pvc').diffusivity:.1e} m²/s"
    '1.2e-07 m²/s'
    """
    for known, material in MATERIALS.items():
        if name.strip().lower().replace("aluminum", "aluminium") == known.lower():
            return material
    raise InputError(f"The material {name!r} is not known: choose from {', '.join(MATERIALS)}, or give --diffusivity.")


def check_diffusivity(diffusivity: float | None) -> None:
    """Refuses a value that cannot be in m²/s."""
    if diffusivity and diffusivity > 2e-3:
        raise InputError(f"No solid has a diffusivity of {diffusivity:g} m²/s: if that is in mm²/s, divide it by 1e6.")
