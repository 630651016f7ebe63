"""A frame viewer for JupyterLab."""

import base64
import io
from typing import Any

import ipyevents
import ipywidgets
import numpy as np
from IPython.display import display
from matplotlib import colormaps
from matplotlib.figure import Figure
from PIL import Image

from thermolib.plotting.display import to_png
from thermolib.plotting.images import gallery
from thermolib.recording import Recording

SIDE = 480  # screen pixels


class Viewer:
    """A slider through the frames of a `recording`, beside the curve of the pixel that was last clicked.

    Frames and pixels are numbered as in the file. Without a running kernel it shows a still picture.
    """

    def __init__(self, recording: Recording) -> None:
        self.recording, self.unit = recording, "frames" if recording.times is None else "s"
        self.zoom = max(1, SIDE // max(recording.frames.shape[1:]))
        self.pixel = recording.frames.shape[1] // 2, recording.frames.shape[2] // 2
        numbers, half = recording.window.frames, {"width": "49%", "object_fit": "contain", "align_self": "flex-start"}
        self.slider = ipywidgets.IntSlider(
            numbers[len(numbers) // 10],
            numbers[0],
            numbers[-1],
            numbers.step,
            description="frame",
            layout={"width": "98%"},
        )
        self.picture, self.curve = (ipywidgets.Image(format="png", layout=half) for _ in range(2))
        self.caption = ipywidgets.Label()
        self.widget = ipywidgets.VBox([self.slider, self.caption, ipywidgets.HBox([self.picture, self.curve])])
        self.slider.observe(lambda _: self._draw_frame(), "value")
        self._clicks = ipyevents.Event(source=self.picture, watched_events=["click"])
        self._clicks.on_dom_event(self.click)
        self._draw_frame()
        self._draw_curve()

    @property
    def index(self) -> int:
        return self.recording.window.frame_index(self.slider.value, "The frame")

    def click(self, event: dict[str, Any]) -> None:
        """Picks the pixel under the mouse. The page scales the picture, so its place counts as a share of the size."""
        shares = event["relativeY"] / event["boundingRectHeight"], event["relativeX"] / event["boundingRectWidth"]
        sides = np.array(self.recording.frames.shape[1:])
        y, x = np.clip(shares * sides, 0, sides - 1).astype(int)
        self.pixel = int(y), int(x)
        self._draw_frame()
        self._draw_curve()

    def _draw_frame(self) -> None:
        """Without matplotlib's figure, which could not keep up with the slider."""
        frame = np.nan_to_num(self.recording.frames[self.index], posinf=0, neginf=0)
        low, high = np.percentile(frame, [0.5, 99.5])
        colours = colormaps["inferno"]((frame - low) / (high - low or 1), bytes=True)[..., :3]
        colours[self.pixel] = 0, 255, 255
        packed, picture = io.BytesIO(), Image.fromarray(colours.repeat(self.zoom, axis=0).repeat(self.zoom, axis=1))
        picture.save(packed, "png", compress_level=1)
        self.picture.value = packed.getvalue()
        time = self.recording.clock[self.index]
        self.caption.value = (
            f"At {time:.4g} {self.unit}, black is {low:.5g} and yellow {high:.5g}. Click a pixel for its curve."
        )

    def _draw_curve(self) -> None:
        y, x = self.recording.window.file_pixel(*np.array(self.pixel))
        axes = (figure := Figure((4.2, 3.2), layout="constrained")).subplots()
        axes.plot(self.recording.clock, self.recording.frames[:, *self.pixel], "k", lw=0.9)
        axes.set(title=f"pixel y = {y}, x = {x}", xlabel=f"time ({self.unit})", ylabel=self.recording.unit or "value")
        self.curve.value = to_png(figure)

    def _ipython_display_(self) -> None:
        still = gallery({f"frame {self.slider.value}": self.recording.frames[self.index]}, window=self.recording.window)
        view = {"version_major": 2, "version_minor": 0, "model_id": self.widget.model_id}  # as in ipywidgets 7 and 8
        picture = base64.b64encode(to_png(still)).decode()
        bundle = {"application/vnd.jupyter.widget-view+json": view, "image/png": picture}
        about = {"image/png": {"alt": "One frame of the recording.", "width": SIDE}}
        display(bundle | {"text/plain": "A viewer of the frames"}, raw=True, metadata=about)
