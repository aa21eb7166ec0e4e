import re

import pytest

from benchmarks.records.verdict import Judgement, Verdict
from dashboard.reports.drawings import interval, scale_for


def slower(change):
    return Judgement(Verdict.SLOWER, 3, change, 0.9 * change, 1.1 * change)


@pytest.mark.parametrize(
    ("change", "label"), [(0.05, "from −10% to +10%"), (1.35, "from −100% to +200%")]
)
def test_an_interval_is_drawn_whole_and_right_of_zero(change, label):
    scale = scale_for([None, slower(change)])
    svg = interval(slower(change), 0.03, scale)
    zero, low, high = map(float, re.search(r"M(\S+) 0V18.*M(\S+) 9H([\d.]+)", svg).groups())
    assert label in svg
    assert zero < low < high < float(scale.x(scale.high))


def test_a_change_off_the_scale_is_an_arrow_at_its_end():
    assert 'd="M156.0 9m4 0l' in interval(slower(40), 0.03, scale_for([slower(40)]))
