"""Short films of a figure, as animated PNG files. They play in notebooks, in the book and in the README."""

import io
from collections.abc import Callable, Iterable

import matplotlib.pyplot as plt
import numpy as np
from matplotlib.backends.backend_agg import FigureCanvasAgg
from matplotlib.figure import Figure
from PIL import Image

from thermolib.plotting.display import DPI

FRAME_MS = 250


def to_animated_png(figure: Figure, update: Callable[[int], object], moments: Iterable[int]) -> bytes:
    """A loop with a frame for each of `moments`, to which `update` sets the figure. Closes the figure.

    A viewer that plays no films shows the middle frame.
    """
    plt.close(figure)
    figure.set_dpi(DPI)
    canvas, pictures = FigureCanvasAgg(figure), []
    for moment in moments:
        update(moment)
        canvas.draw()
        figure.set_layout_engine("none")  # the first frame's layout holds, so that nothing jumps
        pictures.append(np.array(canvas.buffer_rgba())[..., :3])
    strip = Image.fromarray(np.vstack(pictures)).quantize(256, Image.Quantize.MAXCOVERAGE)  # frames share one palette
    height = len(pictures[0])
    frames = [strip.crop((0, top, strip.width, top + height)) for top in range(0, strip.height, height)]
    still = frames[len(frames) // 2].copy()
    still.save(file := io.BytesIO(), "png", append_images=frames, default_image=True, duration=FRAME_MS, save_all=True)
    return file.getvalue()
