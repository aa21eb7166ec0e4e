import numpy as np
import pytest

from benchmarks.config.plans import CasePlan
from benchmarks.judging.assess import assess, needs_launch
from benchmarks.judging.error_rates import MEMORY_SHARE, case_allowance
from benchmarks.judging.paired import _memory_bounds
from benchmarks.judging.summary import findings
from benchmarks.records.evidence import Evidence, Recorded
from benchmarks.reports import figures
from tests.support import synthetic_launches

CASE = CasePlan(id="case", suite="own", kind="file", params={})


def recorded(base, head, **kind):
    launches = synthetic_launches(len(base))
    for launch, before, after in zip(launches, base, head, strict=True):
        launch.sides["base"].recorded = {"it": Recorded(value=before, **kind)}
        launch.sides["head"].recorded = {"it": Recorded(value=after, **kind)}
    return Evidence(launches=launches)


def test_any_rise_of_an_exact_count_is_real():
    outcome = assess(CASE, recorded([0] * 3, [7] * 3, exact=True), 1)
    assert (outcome.reason, findings(outcome)) == ("it went from 0 to 7", ["it"])
    assert "it: 7 (base has 0, worse)" in figures.remarks(outcome)
    assert assess(CASE, recorded([1000] * 3, [1001] * 3, exact=True), 1).verdict == "slower"
    assert assess(CASE, recorded([7] * 6, [0] * 6, exact=True), 1).verdict == "unchanged"


def test_a_count_that_varies_is_not_exact():
    assert assess(CASE, recorded([3, 4, 3], [4, 4, 4], exact=True), 1).verdict != "slower"


def test_a_fall_is_worse_where_higher_is_better():
    evidence = recorded([100, 101] * 4, [80, 81] * 4, better="higher")
    assert assess(CASE, evidence, 1).reason == "it fell by 19.9%"
    wide = CASE.model_copy(update={"metric_thresholds": {"it": 0.3}})
    assert assess(wide, evidence, 1).verdict == "unchanged"


def test_a_metric_that_is_worse_every_time_keeps_its_case_open():
    evidence = recorded([1.0] * 4, [2.0] * 4)
    assert assess(CASE, evidence, 1).verdict == "inconclusive"
    assert needs_launch(CASE, evidence, 1, has_base=True)


def test_a_noisy_metric_may_be_zero():
    assert assess(CASE, recorded([0, 0.01] * 4, [5, 5.01] * 4), 1).verdict == "slower"
    assert assess(CASE, recorded([0] * 6, [0] * 6), 1).verdict == "unchanged"


@pytest.mark.parametrize("noise", ["small", "large", "two modes"])
def test_noise_of_any_size_stays_within_the_allowance_of_false_alarms(noise):
    draws, shape = np.random.default_rng(1), (2, 30_000, 10)
    logs = {
        "small": draws.normal(0, 0.03, shape),
        "large": draws.normal(0, 0.6, shape),
        "two modes": np.log(draws.integers(1, 3, shape) + draws.random(shape) / 100),
    }[noise]
    low = _memory_bounds(*logs, 1, is_memory=False)[1]
    assert (low[:, 2:] > 0).any(axis=1).mean() <= case_allowance(MEMORY_SHARE, 1)


def test_a_leak_in_one_launch_of_two_gets_another_launch():
    launches = synthetic_launches(5, growth_bytes=20_000, leaks=True)
    launches[1].sides["head"].leaks = False
    assert assess(CASE, Evidence(launches=launches[:2]), 1).provisional
    assert findings(assess(CASE, Evidence(launches=launches), 1)) == ["leak"]
