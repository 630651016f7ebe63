"""Figures that a reader can drag. Every position is drawn beforehand, so the page needs no kernel and no network."""

import base64
import io
from collections.abc import Callable, Iterable, Mapping, Sequence
from itertools import product

import jinja2
import matplotlib.pyplot as plt
from IPython.display import display
from matplotlib.figure import Figure
from PIL import Image

from thermolib.plotting.display import say

FRAME_DPI = 110
# JupyterLab strips `oninput` and <style> from an untrusted notebook, which leaves the still and reveals the hint.
# `data-lm-suppress-shortcuts` keeps it from taking the arrow keys for itself.
PAGE = jinja2.Template(
    """<div class="thermolib-slider" data-frames="{{ frames | join(' ') }}" oninput="
  let frame = 0;
  for (const input of this.querySelectorAll('input')) {
    const values = input.dataset.values.split(' ');
    frame = frame * values.length + input.valueAsNumber;
    input.ariaValueText = input.nextElementSibling.textContent = values[input.value];
  }
  this.querySelector('img').src = this.dataset.frames.split(' ')[frame];">
<style>.thermolib-slider small { display: none; }</style>
{%- for name, values, position in controls %}
<label style="display: flex; align-items: center; gap: 0.7em; max-width: 36em; margin: 0.4em 0">
<span style="width: 9em">{{ name }}</span>
<input type="range" min="0" max="{{ values | length - 1 }}" value="{{ position }}" autocomplete="off"
  aria-label="{{ name }}" aria-valuetext="{{ values[position] }}" data-values="{{ values | join(' ') }}"
  data-lm-suppress-shortcuts style="flex: 1; min-width: 0">
<b style="width: 4em">{{ values[position] }}</b>
</label>
{%- endfor %}
<img src="data:image/png;base64,{{ still }}" alt="{{ caption }}" width="{{ width }}"
  style="max-width: 100%; height: auto">
<small><br>This is a still. To drag it, run the cell or trust the notebook.</small>
</div>""",
    autoescape=True,
)


def _pictures(figures: Iterable[Figure]) -> list[Image.Image]:
    """All take the first one's layout. So nothing jumps, and the slowest part of drawing is done once."""
    pictures: list[Image.Image] = []
    for figure in figures:
        if not pictures:
            figure.draw_without_rendering()
            places = [axes.get_position(original=True) for axes in figure.axes]
            crop = figure.get_tightbbox().padded(0.1)
        figure.set_layout_engine("none")
        for axes, place in zip(figure.axes, places, strict=True):
            axes.set_position(place)
        figure.savefig(file := io.BytesIO(), format="tiff", dpi=FRAME_DPI, bbox_inches=crop)
        plt.close(figure)
        pictures.append(Image.open(file).convert("RGB"))
    return pictures


def _base64(picture: Image.Image, kind: str) -> str:
    picture.save(file := io.BytesIO(), kind, quality=70)
    return base64.b64encode(file.getvalue()).decode()


def slider(
    draw: Callable[..., Figure],
    controls: Mapping[str, Sequence[float]],
    start: Sequence[float],
    caption: str,
    few: bool = False,
) -> None:
    """Displays a figure above its `caption`, with a slider for each of `controls`, a name and its values.

    `draw` takes a value of each control and returns a figure, always with the same axes. It is called for every
    combination, and each adds 10 to 40 kB to the notebook. The sliders begin at the values `start`, whose figure is
    the still that shows where scripts do not run. With `few`, only those values and the last ones are drawn.
    """
    stops = [list(values) for values in controls.values()]
    if few:
        stops = [[x for x in values if x in (first, values[-1])] for values, first in zip(stops, start, strict=True)]
    positions = [values.index(first) for values, first in zip(stops, start, strict=True)]
    cases = list(product(*stops))
    pictures = _pictures(draw(*case) for case in cases)
    frames = [f"data:image/webp;base64,{_base64(picture, 'webp')}" for picture in pictures]
    still = _base64(pictures[cases.index(tuple(start))].quantize(), "png")  # which every viewer of notebooks can show

    width = round(pictures[0].width * 100 / FRAME_DPI)
    labels = [[f"{value:g}".replace("-", "−") for value in values] for values in stops]
    rows = zip(controls, labels, positions, strict=True)
    page = PAGE.render(frames=frames, still=still, controls=rows, caption=caption, width=width)
    bundle = {"text/html": page, "image/png": still, "text/plain": caption}
    display(bundle, raw=True, metadata={"image/png": {"alt": caption, "width": width}})
    say(f"*{caption}*")
