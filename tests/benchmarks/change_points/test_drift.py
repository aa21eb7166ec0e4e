"""The drift detector. All series are synthetic."""

import numpy as np
import pytest

from benchmarks.change_points.detection import find_change_points
from benchmarks.change_points.drift import find_drift

pytestmark = pytest.mark.filterwarnings("error::RuntimeWarning")


def ramp(change, over=60, length=150, spread=0.003, seed=0):
    levels = np.interp(np.arange(length), [length - over - 1, length - 1], [1, 1 + change])
    return 100 * levels * np.exp(np.random.default_rng(seed).normal(0, spread, length))


@pytest.mark.parametrize("change", [0.04, -0.04])
def test_a_creep_in_either_direction(change):
    drift = find_drift(ramp(change))
    assert drift.start == 89
    assert drift.before == pytest.approx(100, abs=0.3)
    assert drift.change == pytest.approx(change, abs=0.006)


def test_a_slower_creep_shows_over_the_long_horizon():
    assert find_drift(ramp(0.05, over=240, length=300)).start == 59


def test_smallest_is_the_floor():
    assert find_drift(ramp(0.02)) is None
    assert find_drift(ramp(0.02), smallest=0.01)


def test_steps_under_the_floor_add_up():
    values = [100] * 60 + [101] * 15 + [102] * 15 + [103] * 15 + [104] * 15
    assert find_change_points(values) == []
    assert find_drift(values).change == pytest.approx(0.04)


@pytest.mark.parametrize("ago", [1, 3, 4, 10, 40, 65])
def test_a_step_is_not_drift(ago):
    values = ramp(0)
    values[-ago:] *= 1.1
    assert find_drift(values) is None


def test_drift_shows_through_a_step_the_other_way():
    values = ramp(0.06)
    values[120:] *= 0.8
    assert find_drift(values).change == pytest.approx(0.055, abs=0.015)


def test_given_steps_are_used_as_they_are():
    assert find_drift([100] * 80 + [110] * 40, change_points=[]).change == pytest.approx(0.1)


def test_noise_is_not_drift():
    assert not any(find_drift(ramp(0, length=300, spread=0.08, seed=seed)) for seed in range(50))


def test_gaps_keep_the_indices():
    assert find_drift([None, 0, *ramp(0.04), np.nan]).start == 91


@pytest.mark.parametrize("values", [[], [1, 2], [7] * 300, [1e-300] * 80 + [1e300] * 40])
def test_short_constant_and_extreme_series(values):
    assert find_drift(values, smallest=0.03) is None
