"""From a recording to the cooling curves that every enhancement method starts from."""

from dataclasses import dataclass, field

import numpy as np
from scipy import optimize

from thermolib.errors import InputError
from thermolib.recording import Recording
from thermolib.recording.health import FrameHealth, check_frames, find_dead_pixels, repair
from thermolib.recording.heating import Heating, extrapolate_flash, find_heating, flash_time

FEWEST_FRAMES = 8


@dataclass(frozen=True)
class Cooling:
    """`rise` (time, y, x) float32 above the baseline, at `times` (time,) since the heating ended.

    Times are in the unit of `Recording.clock`. Sample i is the mean of the frames `groups[i]`.
    Without `has_baseline`, the zero of `rise` is arbitrary.
    """

    rise: np.ndarray
    times: np.ndarray
    has_baseline: bool = True
    heating: Heating = Heating("flash", 0, 0)
    groups: list[np.ndarray] = field(default_factory=list)
    dead: np.ndarray | None = None
    health: FrameHealth | None = None

    @property
    def curves(self) -> np.ndarray:
        """A view (pixels, time)."""
        return self.rise.reshape(len(self.rise), -1).T

    def as_images(self, per_pixel: np.ndarray) -> np.ndarray:
        """(pixels, k) -> (k, y, x) float32."""
        return np.ascontiguousarray(per_pixel.T, np.float32).reshape(-1, *self.rise.shape[1:])


def growing_groups(frames: np.ndarray, count: int) -> list[np.ndarray]:
    """Splits frame indices into `count` runs whose length grows geometrically from one.

    Cooling slows down, so early frames are kept as they are and late ones are averaged.
    """
    if len(frames) <= count:
        return np.split(frames, len(frames))
    powers = np.arange(count)
    growth = optimize.brentq(lambda g: np.sum(g**powers) - len(frames), 1, len(frames) ** (1 / (count - 1)))
    return np.split(frames, np.floor(np.cumsum(growth**powers)[:-1] + 1e-9).astype(int))


def average_groups(frames: np.ndarray, groups: list[np.ndarray], baseline: np.ndarray | float) -> np.ndarray:
    """The mean of each group of `frames` above `baseline`, (groups, y, x) float32."""
    averaged = np.empty((len(groups), *frames.shape[1:]), np.float32)
    with np.errstate(invalid="ignore"):
        for index, group in enumerate(groups):
            averaged[index] = frames[group].mean(axis=0, dtype=np.float64) - baseline
    return averaged


def prepare(recording: Recording | np.ndarray, samples: int = 128, heating_end: int | None = None) -> Cooling:
    """Keeps the cooling, removes the baseline, averages down to `samples` frames and repairs dead pixels.

    `recording` may be a bare array (time, y, x) of camera values, whose times are then counted in frames.
    Blank, torn and frozen frames are skipped, and so are saturated ones at the start of the cooling or alone
    in it. `heating_end` is the index of the first cooling frame, found from the data if None.

    >>> flash = np.r_[np.zeros(5), 10 / np.sqrt(np.arange(1, 301))]
    >>> frames = 295 + flash[:, None, None] + np.random.default_rng(0).normal(0, 0.02, (305, 12, 16))
    >>> cooling = prepare(frames)
    >>> cooling.rise.shape, cooling.heating.kind
    ((128, 12, 16), 'flash')
    """
    if not isinstance(recording, Recording):
        recording = Recording(recording)
    frames, clock = recording.frames, recording.clock
    last_start = len(frames) - FEWEST_FRAMES
    if last_start < 0:
        raise InputError(f"The recording needs at least {FEWEST_FRAMES} frames and has {len(frames)}.")
    if heating_end is not None and not 0 <= heating_end <= last_start:
        raise InputError(f"--heating-end must be a frame from 0 to {last_start}, not {heating_end}.")
    health = check_frames(recording)
    heating = find_heating(health.curve, heating_end, skip=health.bad)
    usable = ~(health.bad | health.frozen)
    usable[: heating.end] = False
    if heating.kind != "none":
        usable[: heating.end + int(np.argmin(health.saturated[heating.end :]))] = False
    kept = np.flatnonzero(usable)
    if len(kept) < FEWEST_FRAMES:
        raise InputError(
            f"Only {len(kept)} distinct frames follow the heating and {FEWEST_FRAMES} are needed: "
            "film for longer, or set --heating-end."
        )

    step = clock[kept[1]] - clock[kept[0]]
    origin, has_baseline = clock[heating.end] - step, heating.cold > 0
    baseline: np.ndarray | float = health.curve[kept].min()
    if has_baseline:
        cold = np.flatnonzero(~health.bad[: heating.cold])
        baseline = average_groups(frames, [cold], 0.0)[0]
        if heating.kind == "flash":
            early = kept[1:7]  # the hottest frame may still be lit by the lamp
            rise = health.curve[early] - health.curve[cold].mean()
            origin = flash_time(clock[early], rise, clock[heating.cold - 1], clock[heating.end] - step / 4)
    elif heating.kind == "missed" and (found := extrapolate_flash(clock[kept], health.curve[kept])):
        (origin, baseline), has_baseline = found, True

    groups = growing_groups(kept, samples)
    rise = average_groups(frames, groups, baseline)
    dead = find_dead_pixels(rise) | health.telemetry[:, None]
    repair(rise, dead)
    times = np.array([clock[group].mean() for group in groups]) - origin
    return Cooling(rise, times, has_baseline, heating, groups, dead, health)


def as_cooling(data: Cooling | Recording | np.ndarray) -> Cooling:
    """`data` itself if it has been prepared already, and otherwise `prepare(data)`."""
    return data if isinstance(data, Cooling) else prepare(data)
