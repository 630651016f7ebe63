from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from thermolib import InputError, prepare
from thermolib.recording import Recording
from thermolib.recording.groups import growing_groups
from thermolib.recording.health import count_dropped
from thermolib.recording.preprocessing import History
from thermolib.simulation.panels import Panel
from thermolib.simulation.rig import COLD_FRAMES

TIMES = np.arange(40) / 10


@given(st.integers(8, 5000), st.integers(8, 200))
def test_groups_use_every_frame_once_and_start_with_one(frames, count):
    groups = growing_groups(np.arange(frames), count)
    assert len(groups) == min(frames, count) and min(map(len, groups)) == len(groups[0]) == 1
    np.testing.assert_array_equal(np.concatenate(groups), np.arange(frames))


def test_a_flash_is_found_and_timed(flash):
    cooling = prepare(Recording(flash, TIMES))
    assert cooling.heating[:3] == ("flash", 3, 3)
    np.testing.assert_allclose(cooling.times, np.arange(1, 38) / 10, atol=0.005)
    np.testing.assert_allclose(cooling.rise.mean(axis=(1, 2)), 10 / np.sqrt(np.arange(1, 38)), rtol=0.02)


def test_a_long_pulse_is_found_and_can_be_overridden():
    recording = Panel("CFRP", pixels=24, pulse_s=2, duration=0.2).specimen().recording
    assert prepare(recording).heating[:3] == ("pulse", COLD_FRAMES, COLD_FRAMES + 39)
    assert prepare(recording, heating_end=60).groups[0] == [60]
    with pytest.raises(InputError, match="`heating_end`"):
        prepare(recording, heating_end=1000)


@pytest.mark.parametrize("fault", ["dead", "stuck", "nan", "one nan", "spike"])
def test_one_bad_pixel_is_reported_and_changes_nothing_else(flash, fault):
    damaged = flash.copy()
    when, value = {
        "dead": (..., 0),
        "stuck": (..., 6e4),
        "nan": (..., np.nan),
        "one nan": (20, np.nan),
        "spike": (30, 1e6),
    }[fault]
    damaged[when, 4, 7] = value
    clean, cooling = prepare(Recording(flash)), prepare(Recording(damaged))
    assert cooling.heating == clean.heating
    assert np.argwhere(cooling.dead).tolist() == [[4, 7]] and np.isfinite(cooling.rise).all()
    np.testing.assert_array_equal(cooling.rise[:, ~cooling.dead], clean.rise[:, ~cooling.dead])


def test_frozen_blank_and_dropped_frames_are_reported_and_keep_true_times(flash):
    flash[20], flash[25] = flash[19], np.nan
    kept = np.delete(np.arange(40), [10, 11, 30])
    cooling = prepare(Recording(flash[kept], TIMES[kept]))
    health = cooling.health
    assert (kept[health.frozen].tolist(), kept[health.blank].tolist(), health.dropped) == ([20], [25], 3)
    np.testing.assert_allclose(cooling.rise.mean(axis=(1, 2)) * np.sqrt(10 * cooling.times), 10, rtol=0.03)


def test_rounded_stamps_are_no_gaps():
    assert count_dropped(np.round(np.arange(2000) / 145, 6)) == count_dropped(np.round(np.arange(2000) / 145, 3)) == 0


def test_saturated_frames_are_reported_and_skipped(flash):
    cooling = prepare(Recording(flash.clip(max=301.5)))
    assert np.flatnonzero(cooling.health.saturated).tolist() == [3, 4]
    assert cooling.groups[0] == [5] and cooling.times[0] == pytest.approx(3, abs=0.1)


@pytest.mark.parametrize(("hot", "skipped"), [(range(20, 26), range(20, 26)), (range(10, 40), [])])
def test_every_preparation_skips_saturated_frames_unless_they_are_most(flash, hot, skipped):
    flash[:, :3, :3] += 30 * np.isin(np.arange(40), hot)[:, None, None] * (np.arange(9).reshape(3, 3) < 5)
    history, kept = History(Recording(flash.clip(max=310))), [n for n in range(3, 40) if n not in skipped]
    assert np.flatnonzero(history.health.saturated).tolist() == list(hot) and not history.health.bad.any()
    assert history.frames.tolist() == np.concatenate(prepare(history.recording).groups).tolist() == kept


def test_too_few_frames_or_no_change_is_refused(flash):
    recording = Recording(flash)
    with pytest.raises(InputError, match="at least 8"):
        prepare(replace(recording, frames=flash[:5]))
    with pytest.raises(InputError, match="constant"):
        prepare(replace(recording, frames=0 * flash))
