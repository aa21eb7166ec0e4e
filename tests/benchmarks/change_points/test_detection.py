"""The step detector. All series are synthetic."""

import math

import numpy as np
import pytest

from benchmarks.change_points.detection import DetectedChangePoint, find_change_points, noise

pytestmark = pytest.mark.filterwarnings("error::RuntimeWarning")


def noisy(levels, spread=0.005, seed=0):
    return np.asarray(levels) * np.exp(np.random.default_rng(seed).normal(0, spread, len(levels)))


def indices(values, **options):
    return [step.index for step in find_change_points(values, **options)]


def autocorrelated(rng):
    return np.convolve(rng.normal(0, 0.02, 330), 0.5 ** np.arange(31), mode="valid")


NOISES = {
    "gaussian": lambda rng: rng.normal(0, 0.02, 300),
    "heavy tails": lambda rng: 0.015 * rng.standard_t(3, 300),
    "two modes": lambda rng: rng.normal(0, 0.005, 300) + 0.05 * (rng.random(300) < 0.3),
    "quantised": lambda rng: np.log(np.rint(rng.normal(20.3, 0.3, 300))),
    "autocorrelated": autocorrelated,
}


def test_a_clear_step_has_its_place_and_levels():
    [step] = find_change_points(noisy([100] * 50 + [110] * 50))
    assert (step.earliest, step.index, step.latest) == (50, 50, 50)
    assert (step.before, step.after) == pytest.approx((100, 110), rel=0.003)
    assert step.change == pytest.approx(0.1, abs=0.005)


def test_a_revert_is_a_second_step():
    assert indices(noisy([100] * 50 + [105] * 8 + [100] * 50)) == [50, 58]


@pytest.mark.parametrize("kind", NOISES)
def test_noise_alone_has_no_steps_and_does_not_hide_one(kind):
    false = found = 0
    for seed in range(30):
        values = np.exp(NOISES[kind](np.random.default_rng(seed)))
        false += len(find_change_points(values))
        values[170:] *= 1.12
        found += any(abs(index - 170) <= 3 for index in indices(values))
    assert false <= 1
    assert found >= 29


def test_the_range_of_a_faint_step_holds_the_true_index():
    series = (noisy([100] * 100 + [103] * 100, 0.02, seed) for seed in range(100))
    steps = [step for values in series for step in find_change_points(values)]
    assert len(steps) > 40
    assert np.mean([step.earliest <= 100 <= step.latest for step in steps]) > 0.9
    assert 1 <= np.median([step.latest - step.earliest for step in steps]) <= 8


@pytest.mark.parametrize("earlier", [8, 200])
def test_a_large_step_is_called_at_its_fourth_point(earlier):
    values = noisy([100] * earlier + [120] * 4)
    assert [indices(values[: earlier + new]) for new in (1, 2, 3, 4)] == [[], [], [], [earlier]]


def test_a_burst_like_earlier_ones_is_not_called_until_it_outlasts_them():
    history = [100] * 40 + [110] * 3 + [100] * 40 + [110] * 3 + [100] * 40
    assert indices(noisy(history + [110] * 6)) == []
    assert indices(noisy(history + [110] * 12)) == [len(history)]


@pytest.mark.parametrize("spread", [0, 0.002, 0.005])
def test_a_ramp_is_at_no_time_a_step(spread):
    values = noisy(np.interp(np.arange(200), [80, 140], [100, 104]), spread)
    assert [end for end in range(80, 201, 3) if find_change_points(values[:end])] == []


def test_a_step_on_a_ramp_is_found():
    values = noisy(np.linspace(100, 108, 120), 0.003)
    values[70:] *= 1.06
    [step] = find_change_points(values)
    assert step.index == 70
    assert step.change == pytest.approx(0.06, abs=0.015)


def test_a_staircase_is_not_a_ramp():
    assert indices(noisy(np.repeat([100, 104, 108, 112], 10), 0.003)) == [10, 20, 30]


def test_smallest_is_the_floor():
    values = noisy([100] * 50 + [101] * 50, 0.001)
    assert indices(values) == []
    assert indices(values, smallest=0.005) == [50]
    assert indices([100] * 20 + [98] * 20) == [20]


def test_gaps_keep_the_indices():
    values = [None, *[5.0] * 20, 0, -1, math.nan, math.inf, *[6.0] * 20]
    assert find_change_points(values) == [DetectedChangePoint(25, 25, 25, 5.0, 6.0)]


@pytest.mark.parametrize("values", [[], [1], [1, 2, 3], [None] * 30, [7] * 300, [1, 2] * 50])
def test_short_empty_and_unchanging_series_have_no_steps(values):
    assert find_change_points(values) == []
    assert math.isfinite(noise(values))


@pytest.mark.parametrize("low, high", [(5e-324, 1e-320), (1e308, 1.7e308), (1e-300, 1e300)])
@pytest.mark.parametrize("smallest", [0, 0.02])
def test_extreme_magnitudes(low, high, smallest):
    assert find_change_points([low] * 20 + [high] * 20, smallest) == [
        DetectedChangePoint(20, 20, 20, low, high)
    ]


def test_hundreds_of_steps():
    assert indices(noisy(np.repeat([100, 110] * 100, 25))) == list(range(25, 5000, 25))


def test_noise_ignores_steps_and_outliers():
    values = noisy(np.repeat([100, 150, 80], 300), 0.01)
    values[::100] *= 3
    assert noise(values) == pytest.approx(0.01, rel=0.1)


@pytest.mark.parametrize("length", [1, 2, 3])
def test_a_few_outliers_in_a_row_are_no_level(length):
    assert indices(noisy([100] * 50 + [130] * length + [100] * 50)) == []


@pytest.mark.parametrize("apart", [1, 2, 3])
def test_steps_too_close_to_part_are_one(apart):
    for seed in range(10):
        [step] = find_change_points(noisy([100] * 50 + [110] * apart + [120] * 50, seed=seed))
        assert step.earliest <= 50 + apart and step.latest >= 50
        assert step.change == pytest.approx(0.2, abs=0.01)


def test_a_leap_out_of_a_wandering_series_is_called_soon():
    for seed in range(10):
        values = noisy(100 + np.sin(np.arange(205) / 9), 0.002, seed)
        values[200:] *= 1.2
        assert indices(values) == [200]
