"""The paired rule on peak memory. All peaks are synthetic."""

import numpy as np
import pytest

from benchmarks.judging.paired import judge_per_launch
from benchmarks.records.verdict import Judgement, Limits, Verdict

GIB = 2**30


def judge(base, head) -> Judgement:
    return judge_per_launch(list(base), list(head), Limits(), case_count=13)


def resident(launches: int, seed: int = 0) -> np.ndarray:
    return GIB * np.random.default_rng(seed).normal(1, 0.001, (2, launches))


@pytest.mark.parametrize(
    ("factor", "verdict"),
    [
        (1, Verdict.UNCHANGED),
        (1.01, Verdict.UNCHANGED),
        (1.025, Verdict.SLOWER),
        (0.9, Verdict.FASTER),
    ],
)
def test_exact_peaks_are_decided_at_the_first_look(factor, verdict):
    judgement = judge([GIB] * 3, [GIB * factor] * 3)
    assert judgement.verdict is verdict
    assert judgement.change == pytest.approx(factor - 1)


@pytest.mark.parametrize("launches", [0, 1, 2])
def test_too_few_launches_are_inconclusive(launches):
    assert not judge([GIB] * launches, [2 * GIB] * launches).decided


def test_a_rise_that_could_be_a_second_mode_waits_for_more_launches():
    base, head = resident(8)
    assert not judge(base[:4], head[:4] * 1.1).decided
    assert judge(base, head * 1.1).verdict is Verdict.SLOWER


@pytest.mark.parametrize(("factor", "verdict"), [(1, Verdict.UNCHANGED), (1.5, Verdict.SLOWER)])
def test_clear_cases_of_noisy_peaks_do_not_wait(factor, verdict):
    base, head = resident(3)
    assert judge(base, head * factor).verdict is verdict


def test_two_modes_raise_no_alarm():
    rng = np.random.default_rng(1)
    for seed in range(300):
        base, head = resident(10, seed) * rng.choice([1, 1.15], (2, 10))
        for launches in (3, 10):
            verdict = judge(base[:launches], head[:launches]).verdict
            assert verdict in (Verdict.UNCHANGED, Verdict.INCONCLUSIVE)


@pytest.mark.parametrize("head", [[GIB, GIB, 0], [GIB, GIB]])
def test_bad_peaks_are_broken(head):
    assert judge([GIB] * 3, head).verdict is Verdict.BROKEN
