"""The first screen of a report: the verdict, the map and the list."""

import pandas as pd

from thermolib.inspection import pictures
from thermolib.inspection.findings import THRESHOLD
from thermolib.inspection.result import Inspection
from thermolib.plotting import page

MOST_ROWS = 100


def about_the_test(result: Inspection) -> str:
    """The kind of test that was recognised, in a sentence or two."""
    test, history = result.history.excitation, result.history
    if test.kind == "none":
        cause = " Each frame was stretched to its own range, which hides it." * history.health.stretched
        return f"No heating could be recognised.{cause} The findings mean something only if the part was heated."
    unit = "cycles a frame" if history.recording.times is None else "Hz"
    return f"The test was recognised as {test.name}{f', at {1 / test.period:.3g} {unit}' if test.period else ''}."


def about_the_material(result: Inspection) -> str:
    """What was measured of it, and what the depths rest on."""
    sentences = []
    if measured := result.measured_diffusivity:
        error = result.sounding.wall.error
        sentences.append(f"The thickness gives a diffusivity of {measured:.3g} m²/s, to within about {error:.0%}.")
    elif result.thickness_mm and (result.diffusivity or result.test == "transmission"):
        sentences.append(f"The diffusivity could not be measured, since {result.why_not_measured}.")
    if result.thickness_mm and (along := result.in_plane_diffusivity):
        sentences.append(f"Along the surface it is about {along[0]:.2g} m²/s in y and {along[1]:.2g} m²/s in x.")
    if result.why_no_depth:
        sentences.append(f"There are no depths, since {result.why_no_depth}.")
    elif result.diffusivity != measured:
        sentences.append(
            f"Depths rest on a diffusivity of {result.diffusivity:.3g} m²/s; 20% more would add 10% to them."
        )
    return " ".join(sentences)


def plain_table(result: Inspection) -> pd.DataFrame:
    """The findings under headings for a reader."""
    found, unit = result.findings, "mm" if result.pixel_mm else "px"
    columns = {"No.": found.index, "x (px)": found.x_px, "y (px)": found.y_px}
    columns |= {
        f"{side.title()} ({unit})": found[f"{side}_{unit}"].map("{:.3g}".format) for side in ("length", "width")
    }
    if not result.why_no_depth:
        rows = found.itertuples()
        columns["Depth (mm)"] = [row.depth_note or f"{row.depth_mm:.2f} ± {row.depth_error_mm:.2f}" for row in rows]
    return pd.DataFrame(columns | {"Score": found.score})


def first_screen(result: Inspection) -> str:
    """HTML that needs no script and no other file."""
    alt = f"The defect map, with each finding outlined and numbered. {result.verdict}"
    legend = "The score is the log-odds of a flaw: 0 is an even chance, and 3 is 20 to 1. "
    legend += f"A patch needs {THRESHOLD:g} to be listed. Grey was not inspected."
    drawn = page.picture(pictures.defect_map(result), alt) + page.paragraph(legend, "font-size: 0.85em")
    if result.regions:
        listed = page.table(plain_table(result).head(MOST_ROWS))
        listed += page.paragraph(f"These are the {MOST_ROWS} clearest.") * (len(result.regions) > MOST_ROWS)
    else:
        listed = page.paragraph("No findings does not prove a part sound: a flaw narrower than it is deep often hides.")
    notes = page.paragraph(f"{about_the_test(result)} {about_the_material(result)}")
    top = page.headline(result.verdict, result.name, result.settings)
    return page.BLOCK.format(top + notes + page.side_by_side(drawn, listed))
