"""Raw frames, thermographic signal reconstruction and pulsed phase thermography."""

from dataclasses import dataclass

import numpy as np
from numpy.polynomial import legendre

from thermolib.blocks import map_blocks
from thermolib.enhance.method import IMAGES, Data, Method
from thermolib.recording.preprocessing import Cooling, as_cooling


@dataclass
class Raw(Method):
    """The frames themselves, spaced evenly in the logarithm of time.

    >>> import numpy as np
    >>> from thermolib.enhance import Raw
    >>> flash = np.r_[np.zeros(5), np.arange(1, 201) ** -0.5][:, None, None] * np.ones((12, 16))
    >>> Raw().fit_transform(flash).shape
    (32, 12, 16)
    """

    name = "Raw"

    def samples(self, cooling: Cooling) -> np.ndarray:
        """Which of the samples are the images."""
        wanted = np.geomspace(cooling.times[0], cooling.times[-1], IMAGES)
        order = np.arange(min(IMAGES, len(cooling.times)))
        nearest = np.abs(cooling.times - wanted[order, None]).argmin(axis=1)
        # Early on several wanted times share a frame: take the next free one.
        frames = np.maximum.accumulate(nearest - order) + order
        return np.minimum(frames, len(cooling.times) - len(order) + order)

    def transform(self, cooling: Data) -> np.ndarray:
        cooling = as_cooling(cooling)
        return cooling.rise[self.samples(cooling)]

    def titles(self, cooling: Cooling, unit: str) -> list[str]:
        return [f"at {time:.3g} {unit}" for time in cooling.times[self.samples(cooling)]]


def log_rise(rise: np.ndarray) -> np.ndarray:
    """ln of `rise` (time, pixels). A sample that falls below a tenth of the one before counts as missing.

    Clamping such samples instead would put huge outliers into the logarithm.
    """
    with np.errstate(divide="ignore", invalid="ignore"):
        logarithm = np.log(rise)
    steep = np.flatnonzero(rise[1:].min(axis=1) <= 0.1 * rise[:-1].max(axis=1))  # usually none, which spares the search
    broken = (rise[steep + 1] <= 0.1 * rise[steep]).any(axis=0) | (rise[0] <= 0.1 * rise[1])
    if broken.any():
        curves = rise[:, broken]
        floor = 1e-3 * np.abs(curves).max(axis=0) + np.finfo(np.float32).tiny
        previous = np.maximum(np.median(curves[:5], axis=0), floor)
        for frame in curves:
            previous = frame[:] = np.where(frame > 0.1 * previous, frame, previous)
        logarithm[:, broken] = np.log(curves)
    return logarithm


@dataclass
class TSR(Method):
    """Fits ln ΔT = Σ aₙ Pₙ(u) in each pixel, with Pₙ Legendre polynomials and u = ln t scaled to [-1, 1].

    The images are the coefficients, then the first and the second derivative at log-spaced times.

    >>> import numpy as np
    >>> from thermolib.enhance import TSR
    >>> flash = np.r_[np.zeros(5), np.arange(1, 201) ** -0.5][:, None, None] * np.ones((12, 16))
    >>> TSR(degree=4).fit_transform(flash).shape
    (31, 12, 16)
    """

    name = "TSR"
    degree: int = 4

    def objection(self, cooling: Cooling) -> str | None:
        if not cooling.heating.traits.is_recognised:
            return "it shows no cooling curve"
        if len(cooling.times) <= self.degree:
            return f"a fit of degree {self.degree} needs more frames"
        return None if cooling.has_baseline else "the temperature before heating is unknown"

    def basis(self, cooling: Cooling, times: np.ndarray, order: int = 0) -> np.ndarray:
        """dᵒʳᵈᵉʳPₙ/d(ln t)ᵒʳᵈᵉʳ at `times`, (times, degree + 1)."""
        first, last = np.log(cooling.times[[0, -1]])
        stretch = 2 / (last - first)
        derivatives = legendre.legder(np.eye(self.degree + 1), order, scl=stretch)
        return legendre.legval((np.log(times) - first) * stretch - 1, derivatives).T

    def coefficients(self, cooling: Cooling) -> np.ndarray:
        """(degree + 1, y, x)."""
        solve = np.linalg.pinv(self.fit(cooling).basis(cooling, cooling.times)).astype(np.float32)
        return cooling.as_images(np.hstack([*map_blocks(lambda block: solve @ log_rise(block), cooling.curves.T)]).T)

    def derivative(self, cooling: Cooling, times: np.ndarray, order: int) -> np.ndarray:
        """dᵒʳᵈᵉʳ ln ΔT / d(ln t)ᵒʳᵈᵉʳ at `times`, (times, y, x). A thick sound part gives -1/2, then 0."""
        return np.tensordot(self.basis(cooling, times, order), self.coefficients(cooling), 1)

    def times(self, cooling: Cooling) -> np.ndarray:
        """At which the derivatives are images."""
        return np.geomspace(cooling.times[0], cooling.times[-1], (IMAGES - self.degree - 1) // 2 + 2)[1:-1]

    def titles(self, cooling: Cooling, unit: str) -> list[str]:
        slopes = [f"{order} derivative, {time:.3g} {unit}" for order in ("1st", "2nd") for time in self.times(cooling)]
        return [f"coefficient of degree {degree}" for degree in range(self.degree + 1)] + slopes

    def transform(self, cooling: Data) -> np.ndarray:
        cooling = as_cooling(cooling)
        times = self.times(cooling)
        rows = np.vstack([np.eye(self.degree + 1), *(self.basis(cooling, times, order) for order in (1, 2))])
        return np.tensordot(rows.astype(np.float32), self.coefficients(cooling), 1)

    def denoise(self, cooling: Data) -> np.ndarray:
        cooling = as_cooling(cooling)
        return np.exp(self.derivative(cooling, cooling.times, 0)).astype(np.float32)


@dataclass
class PPT(Method):
    """Phase of Σ ΔT(t) exp(-2πi n t / T) Δt for n = 1, 2 …, in radians from the mean curve's phase.

    T is the share `window` of the record. The sum allows uneven times.

    >>> import numpy as np
    >>> from thermolib.enhance import PPT
    >>> flash = np.r_[np.zeros(5), np.arange(1, 201) ** -0.5][:, None, None] * np.ones((12, 16))
    >>> PPT(window=1).fit_transform(flash).shape
    (32, 12, 16)
    """

    name = "PPT"
    window: float = 0.37

    def objection(self, cooling: Cooling) -> str | None:
        return None if cooling.heating.traits.is_recognised else "it shows no cooling curve"

    def count(self, cooling: Cooling) -> int:
        """The samples within the window."""
        return max(4, int(np.sum(cooling.times <= self.window * cooling.times[-1])))

    def titles(self, cooling: Cooling, unit: str) -> list[str]:
        period, rate = np.gradient(cooling.times[: self.count(cooling)]).sum(), "Hz" if unit == "s" else "a frame"
        return [f"phase at {harmonic / period:.3g} {rate}" for harmonic in range(1, IMAGES + 1)]

    def transform(self, cooling: Data) -> np.ndarray:
        cooling = as_cooling(cooling)
        count = self.count(cooling)
        times, curves = cooling.times[:count], cooling.curves[:, :count]
        widths = np.gradient(times)
        harmonics = np.arange(1, min(IMAGES, (count - 1) // 2) + 1)
        waves = widths[:, None] * np.exp(-2j * np.pi * np.outer(times, harmonics) / widths.sum())
        waves -= np.outer(widths, waves.sum(axis=0)) / widths.sum()  # a constant must have no harmonics
        spectrum = curves @ waves.real.astype(np.float32) + 1j * (curves @ waves.imag.astype(np.float32))
        return cooling.as_images(np.angle(spectrum * spectrum.mean(axis=0).conj()))
