"""How figures, tables and prose reach the page, with one colour per method."""

import io
from collections.abc import Iterable
from itertools import cycle

import matplotlib.pyplot as plt
import pandas as pd
from IPython.display import Image, Markdown, display
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from PIL import Image as Picture

WIDTH = 10.5  # inches
DPI = 150
COLOURS = {
    "Raw": "#8c8c8c",
    "TSR": "#029e73",
    "PCA": "#0173b2",
    "PPT": "#56b4e9",
    "DAT": "#de8f05",
    "1D-DCAE-AIRT": "#cc78bc",
    "C-AET": "#7a5230",
    "Masked-CAAE": "#d1281e",
    "Masked-CAAE (ours)": "#6b0f4f",
    "Untrained encoder": "#f2a59d",
    "Defect map": "#111111",
    "all zero": "#bbbbbb",
    "fkmig": "#7a5230",
    "tsaft": "#ca9161",
    "reg_tsaft": "#029e73",
    "e2e_cmp": "#56b4e9",
    "e2e_lrg": "#0173b2",
    "hybrid_cmp": "#de8f05",
    "hybrid_lrg": "#d1281e",
    "spectral_untrained": "#9467bd",
    "spectral": "#111111",
}


SPARE_COLOURS = ("#e7298a", "#66a61e", "#3f3fd4", "#b8a600", "#00777a")


def palette(names: Iterable[str]) -> dict[str, str]:
    """A colour for each of `names`. The shipped methods keep theirs, and any others take spare ones in turn."""
    spare = cycle(SPARE_COLOURS)
    return {name: COLOURS.get(name) or next(spare) for name in dict.fromkeys(names)}


def use_style() -> None:
    """Sets matplotlib's defaults to those of the notebooks."""
    plt.rcParams.update(
        {
            "figure.constrained_layout.use": True,
            "figure.figsize": (WIDTH, 3.4),
            "font.size": 9.5,
            "axes.titlesize": 10,
            "axes.spines.top": False,
            "axes.spines.right": False,
            "legend.frameon": False,
            "image.cmap": "inferno",
            "image.interpolation": "nearest",
        }
    )


def to_png(figure: Figure) -> bytes:
    """Closes the figure. A palette makes the file a third of the size."""
    full, small = io.BytesIO(), io.BytesIO()
    figure.savefig(full, format="png", dpi=DPI, bbox_inches="tight", pad_inches=0.05, pil_kwargs={"compress_level": 0})
    plt.close(figure)
    picture = Picture.open(full).convert("RGB")
    picture.quantize(256, Picture.Quantize.MAXCOVERAGE, dither=Picture.Dither.NONE).save(small, "png")
    return small.getvalue()


def show_png(png: bytes, alt: str | None = None) -> None:
    """Displays what `to_png` gave. `alt` describes it for those who cannot see it."""
    width = round(Picture.open(io.BytesIO(png)).width * 100 / DPI)  # sharper, not larger
    display(Image(png, width=width, metadata={"alt": alt} if alt else {}))  # IPython 7 has no argument `alt`


def show(figure: Figure, alt: str | None = None) -> None:
    """Displays the figure. `alt` describes it for those who cannot see it."""
    show_png(to_png(figure), alt)


def show_table(table: pd.DataFrame) -> None:
    """Displays all of `table`, with missing values left blank."""
    whole = ("display.max_colwidth", None, "display.max_rows", None, "display.max_columns", None)
    with pd.option_context(*whole, "display.html.use_mathjax", False):  # a "$" in a file name is no formula
        display(pd.DataFrame(table.to_numpy(object, na_value=""), table.index, table.columns, dtype=object))


def say(text: str) -> None:
    """Prose with computed numbers in it. It is Markdown, so never put a user's text in it."""
    display(Markdown(" ".join(text.split())))


def mean_and_spread(values: pd.Series, digits: int = 1) -> str:
    """ "12.3 ± 0.4": the mean and the standard deviation."""
    spread = f" ± {values.std():.{digits}f}" if values.count() > 1 else ""
    return f"{values.mean():z.{digits}f}{spread}"


def legend_beside(axes: Axes) -> None:
    """Puts the legend to the right of `axes`, where it hides nothing."""
    axes.legend(loc="center left", bbox_to_anchor=(1, 0.5))


def error_curves(axes: Axes, table: pd.DataFrame) -> None:
    """MSE × 1000 against SNR, a curve for each column."""
    for name, colour in palette(table).items():
        axes.plot(table[name], "--" if name == "all zero" else "o-", color=colour, label=name, ms=3)
    axes.set(xlabel="SNR (dB)", ylabel="MSE × 1000")
    legend_beside(axes)
