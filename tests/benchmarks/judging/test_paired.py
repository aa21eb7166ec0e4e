"""The paired rule on step times. All timings are synthetic."""

import math

import numpy as np
import pytest

from benchmarks.judging.looks import MIN_LAUNCHES
from benchmarks.judging.paired import judge_times, judge_times_until_decided
from benchmarks.records.verdict import Judgement, Limits, Verdict

LIMITS = Limits()
FAMILY = 13


def timings(
    factor: float = 1.0,
    *,
    launches: int = 16,
    steps: int = 16,
    launch_noise: float = 0.002,
    step_noise: float = 0.005,
    seed: int = 0,
) -> np.ndarray:
    """Indexed by side, launch and step."""
    rng = np.random.default_rng(seed)
    noise = rng.normal(0, step_noise, (2, launches, steps))
    times = 100 * np.exp(noise + rng.normal(0, launch_noise, (2, launches, 1)))
    times[1] *= factor
    return times


def judge(times: np.ndarray, limits: Limits = LIMITS, case_count: int = FAMILY) -> Judgement:
    return judge_times(times[0].tolist(), times[1].tolist(), limits, case_count)


def as_worker(times: np.ndarray, case_count: int = FAMILY) -> Judgement:
    return judge_times_until_decided(times[0].tolist(), times[1].tolist(), LIMITS, case_count)


@pytest.mark.parametrize(
    ("factor", "verdict", "most_launches"),
    [
        (1.0, Verdict.UNCHANGED, 3),
        (1.01, Verdict.UNCHANGED, 4),
        (1.05, Verdict.SLOWER, 6),
        (1.2, Verdict.SLOWER, 3),
        (0.9, Verdict.FASTER, 6),
        (0.5, Verdict.FASTER, 3),
    ],
)
def test_a_quiet_machine_is_decided_early(factor, verdict, most_launches):
    judgement = as_worker(timings(factor))
    assert judgement.verdict is verdict
    assert judgement.launches <= most_launches
    assert judgement.change == pytest.approx(factor - 1, abs=0.006)


def test_a_gross_slowdown_is_decided_early_on_a_busy_machine():
    judgements = [
        as_worker(timings(1.25, launch_noise=0.02, step_noise=0.06, seed=seed))
        for seed in range(40)
    ]
    assert {judgement.verdict for judgement in judgements} == {Verdict.SLOWER}
    assert np.mean([judgement.launches for judgement in judgements]) <= 4


@pytest.mark.parametrize("every", [3, 5, 8, 16])
def test_periodic_stalls_count_at_their_mean_cost(every):
    times = timings(steps=48)
    times[1, :, ::every] *= 1 + 0.1 * every
    assert as_worker(times).verdict is Verdict.SLOWER
    assert judge(times).change == pytest.approx(0.1, abs=0.005)


def test_slower_steps_that_remove_stalls_are_a_gain():
    times = timings(1.04)
    times[0, :, ::4] *= 1.8
    assert judge(times).verdict is Verdict.FASTER


def test_a_cost_in_a_quarter_of_launches_is_not_cleared():
    times = timings()
    times[1, ::4] *= 1.4
    assert as_worker(times).verdict is Verdict.INCONCLUSIVE


@pytest.mark.parametrize("side", [0, 1])
@pytest.mark.parametrize("launch", [0, 2])
@pytest.mark.parametrize(("factor", "verdict"), [(1, Verdict.UNCHANGED), (1.05, Verdict.SLOWER)])
def test_a_spoiled_launch_does_not_swing_the_verdict(side, launch, factor, verdict):
    times = timings(factor)
    times[side, launch] *= 3
    assert as_worker(times).verdict is verdict
    assert judge(times).change == pytest.approx(factor - 1, abs=0.005)


def test_drift_that_both_sides_share_is_ignored():
    judgement = as_worker(timings() * np.linspace(1, 2, 256).reshape(16, 16))
    assert (judgement.verdict, judgement.launches) == (Verdict.UNCHANGED, MIN_LAUNCHES)


def test_false_alarms_stay_near_one_percent_over_all_looks():
    # A family of one makes alarms common enough to count: 15 are expected at most.
    verdicts = [
        as_worker(timings(launches=20, steps=4, launch_noise=0.04, seed=seed), case_count=1).verdict
        for seed in range(1500)
    ]
    assert verdicts.count(Verdict.SLOWER) + verdicts.count(Verdict.FASTER) <= 22


def test_processes_with_two_speeds_seldom_raise_an_alarm():
    def two_speeds(seed):
        lots = np.random.default_rng(seed + 10_000).choice([1, 1.1], (2, 16, 1))
        return timings(steps=4, seed=seed) * lots

    verdicts = [as_worker(two_speeds(seed)).verdict for seed in range(1000)]
    assert verdicts.count(Verdict.SLOWER) + verdicts.count(Verdict.FASTER) <= 3


def test_a_slowdown_at_the_margin_is_seldom_cleared_over_all_looks():
    verdicts = [
        as_worker(timings(1.03, launches=40, steps=4, launch_noise=0.02, seed=seed)).verdict
        for seed in range(300)
    ]
    assert verdicts.count(Verdict.UNCHANGED) <= 38


@pytest.mark.parametrize("factor", [0.7, 0.95, 1.0, 1.025, 1.06, 1.3])
def test_every_look_is_consistent_and_blind_to_later_launches(factor):
    for seed in range(4):
        times = timings(factor, launch_noise=0.01, step_noise=0.04, seed=seed)
        looks = [judge(times[:, :count]) for count in range(1, 17)]
        for look in looks:
            assert look.low <= look.change <= look.high
            assert look.detectable >= LIMITS.threshold
            assert {
                Verdict.SLOWER: look.low > 0 and look.change > LIMITS.threshold,
                Verdict.FASTER: look.high < 0 and look.change < -LIMITS.threshold,
                Verdict.UNCHANGED: look.high <= LIMITS.margin,
                Verdict.INCONCLUSIVE: f"{look.detectable:.1%}" in look.reason,
            }[look.verdict]
        first = next((look for look in looks if look.decided), looks[-1])
        assert vars(as_worker(times)) == pytest.approx(vars(first))


def test_a_slowdown_of_the_detectable_size_is_usually_caught():
    def busy(factor, seed):
        return timings(factor, launch_noise=0.015, step_noise=0.04, seed=seed)

    size = np.median([judge(busy(1, seed)).detectable for seed in range(30)])
    caught = [as_worker(busy(1 + size, seed)).verdict is Verdict.SLOWER for seed in range(100)]
    assert 0.65 <= np.mean(caught) <= 0.95


def test_a_larger_family_needs_more_evidence():
    times = timings(launch_noise=0.02)
    assert judge(times, case_count=1).detectable < judge(times, case_count=100).detectable


def test_limits_decide_what_counts():
    times = timings(1.04)
    assert judge(times).verdict is Verdict.SLOWER
    assert judge(times, Limits(threshold=0.05, margin=0.08)).verdict is Verdict.UNCHANGED
    assert judge(times, Limits(threshold=0.05, margin=0.03)).verdict is Verdict.INCONCLUSIVE


def test_slower_is_held_whatever_is_measured_later():
    times = np.concatenate([timings(1.1, launches=6), timings(launches=294, seed=1)], axis=1)
    assert judge(times[:, :6]).verdict is Verdict.SLOWER

    held = judge(times[:, :12])
    assert (held.verdict, held.launches) == (Verdict.SLOWER, 12)
    assert held.low > 0
    assert "that of the first" in held.reason
    assert judge(times).verdict is Verdict.SLOWER


@pytest.mark.parametrize(("factor", "step_noise"), [(1.75, 0.005), (1.75, 0.06), (0.5, 0.06)])
def test_a_gross_change_is_decided_by_the_second_launch(factor, step_noise):
    judgement = as_worker(timings(factor, launch_noise=0.02, step_noise=step_noise))
    assert (judgement.decided, judgement.launches) == (True, 2)


def test_launches_on_a_slowed_machine_count_for_less():
    times = timings(launch_noise=0, step_noise=0.03)
    times[1, :6] *= 1.04
    slowed = times * np.where(np.arange(16) < 6, 2, 1)[:, None]
    assert abs(judge(slowed).change) < abs(judge(times).change) / 2


@pytest.mark.parametrize(("launches", "factor"), [(0, 2), (1, 2), (2, 1.25), (2, 1)])
def test_too_few_launches_are_inconclusive(launches, factor):
    judgement = judge(timings(factor)[:, :launches])
    assert (judgement.verdict, judgement.launches) == (Verdict.INCONCLUSIVE, launches)
    assert judgement.reason
    assert judgement.change == (pytest.approx(factor - 1, abs=0.02) if launches else None)


@pytest.mark.parametrize(
    ("base", "head", "verdict"),
    [
        (10, 10, Verdict.UNCHANGED),
        (10, 10.5, Verdict.SLOWER),
        (10, 9, Verdict.FASTER),
        (1e-300, 1e308, Verdict.SLOWER),
    ],
)
@pytest.mark.parametrize("steps", [1, 4])
@pytest.mark.filterwarnings("error::RuntimeWarning")
def test_samples_without_variance_give_finite_figures(base, head, verdict, steps):
    judgement = judge_times([[base] * steps] * 6, [[head] * steps] * 6, LIMITS, FAMILY)
    assert judgement.verdict is verdict
    figures = judgement.change, judgement.low, judgement.high, judgement.detectable
    assert all(map(math.isfinite, figures))


def test_launches_may_differ_in_length():
    base, head = (
        [launch[: 4 + 3 * (index % 4)].tolist() for index, launch in enumerate(side)]
        for side in timings(1.05)
    )
    judgement = judge_times(base, head, LIMITS, FAMILY)
    assert judgement.verdict is Verdict.SLOWER
    assert judgement.change == pytest.approx(0.05, abs=0.005)


@pytest.mark.parametrize("launch", [[1, 0], [1, -1], [1, math.nan], [1, math.inf], [1], []])
def test_bad_samples_are_broken(launch):
    judgement = judge_times([[1, 1]] * 3, [[1, 1], [1, 1], launch], LIMITS, FAMILY)
    assert judgement.verdict is Verdict.BROKEN
    assert judgement.reason
