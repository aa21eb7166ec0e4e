"""The replay's counting. All series are synthetic."""

import numpy as np

from tools.change_point_replay import replay

VALUES = np.array([100.0] * 20 + [110.0] * 20)


def test_a_caught_step_has_a_delay():
    tally = replay([(VALUES, [20])])
    assert (tally.points, tally.delays, tally.false_alerts) == (40, [4], 0)


def test_a_repeated_false_find_is_one_alert():
    tally = replay([(VALUES, [5])])
    assert (tally.delays, tally.false_alerts) == ([], 1)
