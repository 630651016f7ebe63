"""The first screen of a reconstruction's report: the verdict, the sources, and what was fitted."""

import numpy as np
import pandas as pd

from thermolib.location import pictures
from thermolib.location.result import Location
from thermolib.plotting import page
from thermolib.reconstruct.inversion import REFERENCE_PX

HEADINGS = {"x_mm": "x", "y_mm": "y", "depth_mm": "Depth", "size_mm": "Size", "length_mm": "Length"}


def given_and_fitted(result: Location) -> pd.DataFrame:
    """A row for each value of the experiment."""
    given = result.settings
    rows = [
        ("Diffusivity through the thickness (m²/s)", given["diffusivity"], f"{result.diffusivity:.3g}"),
        ("Diffusivity along y (m²/s)", None, f"{result.in_plane_diffusivity[0]:.3g}"),
        ("Diffusivity along x (m²/s)", None, f"{result.in_plane_diffusivity[1]:.3g}"),
        ("Start of the heating (frame)", given["heating_start"], f"{result.heating_start:z.1f}"),
        ("Length of the heating (s)", given["pulse_s"], f"{result.pulse_s:.3g}"),
        ("Surface loss (Biot number)", None, f"{result.biot:.2f}"),
    ]
    table = [(name, "" if value is None else f"{value:g}", fitted) for name, value, fitted in rows]
    return pd.DataFrame(table, columns=["", "Given", "Fitted"])


def how_far_to_trust(result: Location) -> str:
    """What the depths rest on, how well the result predicts the recording, and how deep that can see."""
    whose = "The result" if str(result.settings["method"]).startswith("spectral") else "The spectral inverse"
    sentences = [f"{whose} predicts all but {result.unexplained:.1%} of the signal."]
    if result.is_isotropic:
        sentences.append("The material fits as isotropic, and the depths rest on that.")
    else:
        held = "the given one" if result.settings["diffusivity"] else "the smaller in-plane one"
        sentences.append(
            "The fit contradicts an isotropic material of the expected diffusivity. The surface does not show the "
            f"through-thickness value, so it is held at {held}, and the depths rest on it."
        )
    if result.reach_mm < len(result.volume) * result.voxel_mm - 1e-9:
        sentences.append(
            f"Below {result.reach_mm:.2g} mm the recording holds no information: there a source "
            f"{REFERENCE_PX * result.voxel_mm:.2g} mm wide, as strong as the main one, would be lost in the noise."
        )
    return " ".join(sentences)


def first_screen(result: Location) -> str:
    """HTML that needs no script and no other file."""
    top = page.headline(result.verdict, result.name, result.settings)
    if result.calibration is None:
        return page.BLOCK.format(top)
    found = result.sources[list(HEADINGS)].round(2).rename(columns=lambda name: f"{HEADINGS[name]} (mm)")
    listed = page.table(found.head(30).rename_axis("No.").reset_index()) if np.size(found) else ""
    drawn = page.picture(pictures.from_above(result), f"The volume, seen from above. {result.verdict}")
    columns = page.side_by_side(drawn, listed + page.table(given_and_fitted(result)))
    return page.BLOCK.format(top + page.paragraph(how_far_to_trust(result)) + columns)
