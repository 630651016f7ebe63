"""Schematics of the set-ups and the networks."""

from collections.abc import Mapping, Sequence

import matplotlib.pyplot as plt
import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.patches import Circle, Polygon, Rectangle

from thermolib.plotting.display import WIDTH

ARROW = {"arrowstyle": "-|>", "color": "0.3"}
BLUE, ORANGE = "#dfeaf4", "#fde0c5"  # of what is given, and of what is learned


def flow(rows: Mapping[str, Sequence[str]]) -> Figure:
    """A titled chain of boxes for each row. A box whose text starts with "*" is drawn as a learned part."""
    longest = max(map(len, rows.values()))
    figure, axes = plt.subplots(figsize=(WIDTH, 1.25 * len(rows)))
    axes.set(xlim=(-0.5, longest - 0.5), ylim=(len(rows) - 0.55, -0.55))
    axes.axis("off")
    for y, (title, boxes) in enumerate(rows.items()):
        axes.text(-0.42, y - 0.36, title, weight="bold")
        for x, text in enumerate(boxes):
            colour = ORANGE if text.startswith("*") else BLUE
            axes.add_patch(Rectangle((x - 0.42, y - 0.28), 0.84, 0.62, fc=colour, ec="0.4", lw=0.8))
            axes.text(x, y + 0.03, text.lstrip("*"), ha="center", va="center", size=8.5)
            if x:
                axes.annotate("", (x - 0.41, y + 0.03), (x - 0.6, y + 0.03), arrowprops=ARROW)
    return figure


def _bench(part: str) -> tuple[Figure, Axes]:
    """A part seen from the side, under an infrared camera."""
    figure, axes = plt.subplots(figsize=(WIDTH, 3.2))
    axes.set(xlim=(-8, 8), ylim=(-1.7, 3.5), aspect="equal")
    axes.axis("off")
    axes.add_patch(Rectangle((-4, -1.2), 8, 1.2, fc="0.82", ec="0.3"))
    axes.add_patch(Polygon([(0, 2.5), (-3.9, 0), (3.9, 0)], fc="none", ec="#0173b2", ls=":"))
    axes.add_patch(Rectangle((-1.1, 2.5), 2.2, 0.7, fc=BLUE, ec="0.3"))
    axes.text(0, 2.85, "infrared camera", ha="center", va="center")
    axes.text(-3.9, -1.0, part, va="center")
    return figure, axes


def lamp_test() -> Figure:
    """Paper A's set-up: a panel under two lamps."""
    figure, axes = _bench("panel")
    for side in (-1, 1):
        axes.add_patch(Polygon([(4.5 * side, 2.3), (-1.5 * side, 0), (4 * side, 0)], fc="#ffcf70", alpha=0.3))
        axes.add_patch(Circle((4.5 * side, 2.3), 0.3, fc="#ffb020", ec="0.3"))
        axes.text(4.5 * side, 2.8, "flash or halogen lamp", ha="center")
    axes.add_patch(Rectangle((-2.6, -0.5), 1.4, 0.1, fc="white", ec="0.2"))
    axes.add_patch(Rectangle((1.2, -1.23), 1.3, 0.75, fc="white"))
    for x, name in ((-1.9, "insert"), (1.85, "back-drilled hole")):
        axes.plot([x - 0.7, x + 0.7], [0, 0], color="#d1281e", lw=4)
        axes.text(x, -1.55, name, ha="center")
    for x in (-0.7, 0.4, 3.3):
        axes.annotate("", (x, -1.05), (x, -0.1), arrowprops=ARROW)
    axes.text(4.4, -0.6, "heat flows down, and lingers\nabove a defect (red)", va="center")
    return figure


def induction_test() -> Figure:
    """Paper B's set-up: rods in epoxy, inside an induction coil."""
    figure, axes = _bench("epoxy")
    axes.plot([-3.4, 3.4], [-0.2, -1.0], color="#d1281e", lw=6, solid_capstyle="butt")
    for x in np.linspace(-3, 1, 4):
        axes.annotate("", (x, 0.25), (x, -0.5 - 0.118 * x), arrowprops=ARROW)
    for x in (-4.35, 4.35):
        for y in (-0.25, -0.6, -0.95):
            axes.add_patch(Circle((x, y), 0.15, fc="#ca9161", ec="0.3"))
    axes.text(-1.0, 0.4, "heat", ha="center")
    axes.text(4.8, -0.6, "induction coil", va="center")
    axes.text(0, -1.55, "two steel rods, one behind the other, heated from within for 2 s", ha="center")
    return figure
