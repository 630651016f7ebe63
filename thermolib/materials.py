"""Typical properties at room temperature, and layers of them. A real part can differ by tens of per cent.

The manual's page on recordings gives each material's source.
"""

import math
from collections.abc import Sequence
from typing import NamedTuple

from thermolib.errors import InputError, require_positive


class Material(NamedTuple):
    """The thermal properties of a plate, for a material that thermolib does not know by name.

    Attributes:
        capacity: The density times the specific heat, ρc, in J/m³K.
        k_through: The conductivity across the plate, in W/mK.
        k_lateral: The conductivity along it.

    >>> from thermolib import Material
    >>> zirconia = Material(capacity=2.8e6, k_through=1.1, k_lateral=1.1)
    >>> f"{zirconia.diffusivity:.1e} m²/s"
    '3.9e-07 m²/s'
    """

    capacity: float
    k_through: float
    k_lateral: float

    @property
    def diffusivity(self) -> float:
        """Through the thickness, m²/s."""
        return self.k_through / self.capacity


class Layer(NamedTuple):
    """One layer of a part. They are listed from the filmed surface inwards."""

    material: Material
    thickness_mm: float


Layers = str | Sequence[tuple[str | Material, float]]
THINNEST_MM, THINNEST_LAYER_MM, MOST_LAYERS = 0.02, 0.002, 8
AIR = Material(1.2e3, 0.026, 0.026)
PTFE = Material(2.2e6, 0.25, 0.25)
MATERIALS = {
    "CFRP": Material(1.6e6, 0.65, 2.5),
    "GFRP": Material(1.9e6, 0.30, 0.38),
    "PLA": Material(2.2e6, 0.13, 0.13),
    "PVC": Material(1.4e6, 0.17, 0.17),
    "epoxy": Material(2.21e6, 0.18, 0.18),
    "paint": Material(2.0e6, 0.30, 0.30),
    "steel": Material(3.7e6, 45.0, 45.0),  # carbon steel
    "stainless": Material(3.63e6, 17.0, 17.0),
    "aluminium": Material(2.43e6, 170.0, 170.0),
}
# What lies behind a skin or inside a flaw, but makes no plate of its own.
FILLINGS = {"air": AIR, "water": Material(4.18e6, 0.6, 0.6), "PTFE": PTFE, "honeycomb": Material(6e4, 0.06, 0.04)}
SPELLINGS = {"aluminum": "aluminium", "carbon steel": "steel", "stainless steel": "stainless"}


def _from_numbers(numbers: Sequence[str | float], instead: str) -> Material:
    try:
        capacity, through, lateral = map(float, [*numbers, numbers[-1]] if len(numbers) == 2 else numbers)
    except (TypeError, ValueError):
        raise InputError(
            f"The material {'/'.join(map(str, numbers))!r} is not known: choose from "
            f"{', '.join(MATERIALS | FILLINGS)}, or give {instead}."
        ) from None
    if not (1e3 <= capacity <= 1e7 and 1e-3 <= through <= 3e3 and 0 <= lateral <= 3e3):
        raise InputError(
            f"No material has a capacity of {capacity:g} J/m³K and conductivities of {through:g} and {lateral:g} W/mK: "
            "give the density times the specific heat first, and use these units."
        )
    return Material(capacity, through, lateral)


def as_material(given: str | Material, instead: str = "its CAPACITY/CONDUCTIVITY, such as 2.8e6/1.1") -> Material:
    """From a name in any letter case, or from its own numbers: "CAPACITY/K_THROUGH" with an optional "/K_LATERAL".

    An unknown name is refused with the advice to give something else `instead`.

    >>> from thermolib.materials import as_material
    >>> f"{as_material('pvc').diffusivity:.1e} m²/s"
    '1.2e-07 m²/s'
    >>> as_material("2.8e6/1.1")
    Material(capacity=2800000.0, k_through=1.1, k_lateral=1.1)
    """
    if not isinstance(given, str):
        return _from_numbers(given if isinstance(given, Sequence) else [given], instead)
    name = given.strip().lower()
    known = {name.lower(): material for name, material in (MATERIALS | FILLINGS).items()}
    return known.get(SPELLINGS.get(name, name)) or _from_numbers(given.split("/"), instead)


def check_thickness(thickness_mm: float | None, option: str = "--thickness-mm") -> None:
    """Refuses a value that cannot be in millimetres."""
    if thickness_mm and thickness_mm < THINNEST_MM:
        raise InputError(
            f"{option} gives {thickness_mm:g} mm, which is too thin: if that is in metres, multiply by 1000."
        )


def as_layers(given: Layers) -> list[Layer]:
    """From pairs of a material and a thickness in mm, or from the same as text.

    >>> from thermolib.materials import as_layers
    >>> as_layers("paint:0.05,aluminium:1.6") == as_layers([("paint", 0.05), ("aluminium", 1.6)])
    True
    """
    pairs = [layer.split(":") for layer in given.split(",")] if isinstance(given, str) else given
    try:
        named = [(material, float(thickness)) for material, thickness in pairs]
    except (TypeError, ValueError):
        example = "paint:0.05,aluminium:1.6" if isinstance(given, str) else [("paint", 0.05), ("aluminium", 1.6)]
        raise InputError(
            f"--layers takes each material with its thickness in mm, with a decimal point, as in {example}."
        ) from None
    if not 1 <= len(named) <= MOST_LAYERS:
        raise InputError(f"--layers takes 1 to {MOST_LAYERS} layers, not {len(named)}: join those of one material.")
    if not all(THINNEST_LAYER_MM <= thickness <= 1000 for _, thickness in named):
        raise InputError(f"Each of the --layers must be from {THINNEST_LAYER_MM} to 1000 mm thick: give millimetres.")
    check_thickness(sum(thickness for _, thickness in named), "--layers")
    return [Layer(as_material(material), thickness) for material, thickness in named]


def layers_of(material_or_layers: Material | Layers, thickness_mm: float | None) -> list[Layer]:
    """From one material and its `thickness_mm`, or from layers, which have thicknesses of their own."""
    given = material_or_layers
    if isinstance(given, Material) or (isinstance(given, str) and ":" not in given):
        if thickness_mm is None:
            raise InputError("A part of one material needs --thickness-mm too.")
        require_positive(thickness_mm=thickness_mm)
        check_thickness(thickness_mm)
        return [Layer(as_material(given), thickness_mm)]
    layers = as_layers(given)
    if thickness_mm is not None and not math.isclose(thickness_mm, sum(layer.thickness_mm for layer in layers)):
        raise InputError("The layers do not add up to --thickness-mm: leave that out, since they give their own.")
    return layers


def transit_time(layers: Sequence[Layer], depth_mm: float = math.inf) -> float:
    """(Σ L/√α)² in seconds: about how long heat takes to reach that depth, or else the back."""
    root = 0.0
    for material, thickness_mm in layers:
        root += max(0.0, min(thickness_mm, depth_mm)) / 1000 / math.sqrt(material.diffusivity)
        depth_mm -= thickness_mm
    return root**2


def check_diffusivity(diffusivity: float | None) -> None:
    """Refuses a value that cannot be in m²/s."""
    if diffusivity and diffusivity > 2e-3:
        raise InputError(f"No solid has a diffusivity of {diffusivity:g} m²/s: if that is in mm²/s, divide it by 1e6.")
