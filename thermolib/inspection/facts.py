"""What the user knows about the part."""

from collections.abc import Sequence
from typing import NamedTuple

from thermolib.errors import require_positive
from thermolib.materials import Layer, Layers, Material, as_layers, as_material, check_diffusivity, check_thickness


class Facts(NamedTuple):
    """Each may be unknown. With several `layers`, the `material` is the top one and the thickness is that of all."""

    pixel_mm: float | None = None
    diffusivity: float | None = None
    thickness_mm: float | None = None
    material: Material | None = None
    layers: Sequence[Layer] = ()

    @classmethod
    def checked(
        cls,
        pixel_mm: float | None,
        material: str | Material | None,
        diffusivity: float | None,
        thickness_mm: float | None,
        layers: Layers | None,
    ) -> "Facts":
        """From the options of `inspect`. The `layers` take the place of the three options before them."""
        require_positive(pixel_mm=pixel_mm, diffusivity=diffusivity, thickness_mm=thickness_mm)
        check_diffusivity(diffusivity)
        check_thickness(thickness_mm)
        if layers is None:
            solid = as_material(material, instead="--diffusivity") if material else None
            return cls(pixel_mm, diffusivity or (solid.diffusivity if solid else None), thickness_mm, solid)
        top, *below = stack = as_layers(layers)
        if not below:
            return cls(pixel_mm, top.material.diffusivity, top.thickness_mm, top.material)
        return cls(pixel_mm, None, sum(layer.thickness_mm for layer in stack), top.material, stack)
