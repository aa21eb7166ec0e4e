"""Shared change points. All series are synthetic."""

import numpy as np
import pytest
from scipy import signal

from benchmarks.change_points.detection import DetectedChangePoint, find_change_points
from benchmarks.change_points.pooling import combine, find_shared_change_points
from tools.pooled_change_points import (
    RaisedAlert,
    Scores,
    gaussian_pools,
    history,
    read_pools,
    watch,
)

NOISE = 0.03


def noise(rows=100, columns=200, seed=0):
    return np.random.default_rng(seed).normal(size=(rows, columns))


def days(correlation, columns=200):
    return signal.lfilter([(1 - correlation**2) ** 0.5], [1, -correlation], noise(1, columns, 1))


def events(scores):
    """Each event's index, and its members' changes by row."""
    found = {}
    for row, points in enumerate(find_shared_change_points(100 * np.exp(NOISE * scores))):
        for point in points:
            found.setdefault(point.index, {})[row] = point.change
    return dict(sorted(found.items()))


def gaps(scores):
    scores[noise(seed=2) > 1] = np.nan
    scores[20:40, :150] = np.nan
    return scores


def lone_steps(scores):
    return scores + 12 * (np.arange(200) >= np.arange(100)[:, None] * 37 % 180 + 10)


SETTINGS = {
    "independent": lambda scores: scores,
    "shared": lambda scores: scores + 2 * days(0),
    "wandering": lambda scores: scores + np.linspace(1, 3, 100)[:, None] * days(0.8),
    "outliers": lambda scores: scores + 30 * (noise(seed=2) > 2),
    "gaps": gaps,
    "lone steps": lone_steps,
    "constant and quantised": lambda scores: np.round(scores) * (np.arange(100) < 70)[:, None],
}


@pytest.mark.parametrize("setting", SETTINGS)
def test_a_faint_change_of_a_tenth_of_the_series_is_one_event(setting):
    scores = SETTINGS[setting](noise())
    assert events(scores) == {}
    scores[:10, 120:] += 1
    [(index, members)] = events(scores).items()
    assert abs(index - 120) <= 3
    moved = [change for row, change in members.items() if row < 10]
    assert len(moved) >= 8 and len(members) - len(moved) <= 3
    assert np.median(moved) == pytest.approx(NOISE, abs=0.008)


def test_members_share_a_place_and_keep_their_own_levels():
    values = np.array([[4.0] * 20 + [5.0] * 20, [10.0] * 20 + [8.0] * 20] * 3 + [[7.0] * 40])
    values *= np.exp(0.001 * noise(7, 40))
    values[:, 3], values[0, 9] = 0, -1
    *moved, still = find_shared_change_points(values)
    assert still == []
    assert [(p.index, p.earliest, p.latest) for [p] in moved] == [(20, 20, 20)] * 6
    assert [(round(p.before, 1), round(p.after, 1)) for [p] in moved] == [(4, 5), (10, 8)] * 3


def test_a_revert_is_a_second_event():
    scores = noise()
    scores[:10, 80:92] += 2
    found = events(scores)
    assert list(found) == [80, 92]
    assert all(found[80][row] > 0 > found[92][row] for row in range(10))


@pytest.mark.parametrize("moved", [20, 40])
def test_a_change_of_half_or_all_of_the_series_is_not_taken_for_shared_noise(moved):
    scores = noise(40) + 0.3 * days(0)
    scores[:moved, 100:] += 1
    [(index, members)] = events(scores).items()
    assert index == 100
    assert len(set(members) ^ set(range(moved))) <= 2


def test_duplicates_have_one_vote():
    scores = noise(30)
    scores[0, 100:] += 0.6
    assert events(np.repeat(scores, 5, axis=0) + 0.1 * noise(150, seed=1)) == {}


@pytest.mark.parametrize("moved", [10, 40])
def test_drift_is_no_event(moved):
    scores = noise(40)
    scores[:moved] += np.linspace(0, 3, 200)
    assert events(scores) == {}


def test_an_event_where_two_blocks_meet_is_found_once():
    scores = noise(12, 1100)
    scores[:5, 432:] += 3
    scores[5:10, 1000:] -= 3
    assert list(events(scores)) == [432, 1000]


@pytest.mark.parametrize("shape", [(0, 0), (1, 50), (3, 0), (3, 11), (9, 50)])
@pytest.mark.parametrize("value", [1.0, np.nan])
def test_nothing_to_pool(shape, value):
    assert find_shared_change_points(np.full(shape, value)) == [[]] * shape[0]


def point(index, after=11.0):
    return DetectedChangePoint(index, index - 1, index + 1, 10.0, after)


@pytest.mark.parametrize(
    "own, expected",
    [
        ([point(55, 12.0)], [point(50)]),
        ([point(52, 9.0)], [point(50), point(52, 9.0)]),
        ([point(20), point(80)], [point(20), point(50), point(80)]),
        ([point(44), point(51)], [point(44), point(50)]),
    ],
)
def test_a_shared_change_point_replaces_only_its_own_find(own, expected):
    assert combine(own, [point(50)]) == expected


def test_pooling_alerts_where_no_series_does_alone():
    values, step = history(
        np.random.default_rng(3), gaussian_pools(), (40, 150), 10, "wandering", "floored"
    )
    assert not any(find_change_points(row) for row in values[:10])
    [alert] = watch(values, every=None)[1]
    assert abs(alert.index - step) <= 3


def test_a_trial_needs_exactly_one_alert_near_the_step():
    tally = Scores()
    for indices in ([47], [48, 52], [50, 54], []):
        tally.add([RaisedAlert(index, index, index) for index in indices], 50)
    assert tally == Scores(trials=4, hits=2, false_alerts=1)


def test_a_noise_file_needs_usable_series(tmp_path):
    path = tmp_path / "noise.jsonl"
    path.write_text('{"values": [1, 2]}\n')
    with pytest.raises(ValueError, match="no line has 80"):
        read_pools(path)
    path.write_text(f'{{"forks": {np.exp(0.01 * noise(10, 16)).tolist()}}}\n')
    [pool] = read_pools(path)
    assert pool.std() == pytest.approx(0.01, rel=0.15)
