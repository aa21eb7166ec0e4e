"""The rule for uploaded results. All values are synthetic."""

import math

import numpy as np
import pytest

from benchmarks.judging.unpaired import MIN_HISTORY, judge_unpaired
from benchmarks.records.verdict import Judgement, Limits, Verdict

ALARMS = (Verdict.SLOWER, Verdict.FASTER)


def judge(base, head, history=()) -> Judgement:
    return judge_unpaired(base, head, Limits(), 13, history)


def processes(count: int, seed: int, noise: float = 0.005) -> np.ndarray:
    rng = np.random.default_rng(seed)
    return 100 * np.exp(rng.normal(0, noise, (count, 1)) + rng.normal(0, 0.005, (count, 16)))


def series(count: int = 40) -> np.ndarray:
    return np.random.default_rng(0).normal(100, 0.4, count)


@pytest.mark.parametrize(
    ("factor", "verdict"), [(1, Verdict.UNCHANGED), (1.06, Verdict.SLOWER), (0.8, Verdict.FASTER)]
)
def test_five_processes_a_side(factor, verdict):
    judgement = judge(processes(5, 0), processes(5, 1) * factor)
    assert (judgement.verdict, judgement.launches) == (verdict, 5)
    assert judgement.low < factor - 1 < judgement.high


def test_sides_may_differ_in_size():
    assert judge(processes(8, 0), processes(4, 1)[:, :5] * 1.2).verdict is Verdict.SLOWER


def test_noisy_processes_say_what_they_could_have_seen():
    judgement = judge(processes(5, 0, noise=0.1), processes(5, 2, noise=0.1) * 1.05)
    assert judgement.verdict is Verdict.INCONCLUSIVE
    assert judgement.detectable > 0.1
    assert f"{judgement.detectable:.1%}" in judgement.reason


@pytest.mark.parametrize("shape", ["heavy tails", "two modes"])
def test_awkward_noise_seldom_raises_an_alarm(shape):
    rng = np.random.default_rng(0)
    size = (1000, 2, 5, 1)
    offsets = rng.standard_t(2, size) * 0.03 if shape == "heavy tails" else rng.integers(0, 2, size)
    cases = np.exp(offsets + rng.normal(0, 0.003, size))
    assert sum(judge(base, head).verdict in ALARMS for base, head in cases) <= 5


def test_three_processes_cannot_tell_a_small_change_from_a_second_mode():
    base, head = processes(3, 0, noise=0), processes(3, 1, noise=0)
    assert judge(base, head * 1.06).verdict is Verdict.INCONCLUSIVE
    assert judge(base, head * 1.15).verdict is Verdict.SLOWER


def test_stalls_are_not_cleared():
    head = processes(5, 1)
    head[:, ::8] *= 2
    assert judge(processes(5, 0), head).verdict is not Verdict.UNCHANGED


@pytest.mark.parametrize("history", [[], series(MIN_HISTORY - 1), [0, math.nan] * MIN_HISTORY])
def test_one_process_without_history_is_inconclusive(history):
    judgement = judge([[100]], [[200]], history)
    assert judgement.verdict is Verdict.INCONCLUSIVE
    assert judgement.change == pytest.approx(1)
    assert "earlier values" in judgement.reason


@pytest.mark.parametrize(
    ("head", "verdict"), [(100.3, Verdict.UNCHANGED), (108, Verdict.SLOWER), (90, Verdict.FASTER)]
)
def test_history_is_the_noise_even_with_steps_in_it(head, verdict):
    history = series()
    history[:20] *= 2
    assert judge([[100]], [[head]], history).verdict is verdict


def test_a_spike_that_the_series_has_shown_before_is_no_alarm():
    history = series(100)
    history[30] *= 1.2
    assert judge([[100]], [[118]], history).verdict is Verdict.INCONCLUSIVE


def test_a_missing_side_is_inconclusive():
    assert judge([], [[1.0]], series()).verdict is Verdict.INCONCLUSIVE


@pytest.mark.parametrize("process", [[0], [-1], [math.nan], []])
def test_bad_samples_are_broken(process):
    assert judge([[1], [1]], [[1], process]).verdict is Verdict.BROKEN
