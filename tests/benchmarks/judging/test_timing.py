"""Launches with concurrent steps, disturbed turns and priors. All timings are synthetic."""

import numpy as np
import pytest

from benchmarks.judging.assess import assess, needs_launch
from benchmarks.judging.noise import measure_noise, pool_noise
from benchmarks.records.evidence import ConcurrentTurn, Evidence, Launch, Noise, Samples, Side
from benchmarks.reports import figures
from tests.support import case_plan, synthetic_launches

TURNS = 10


def launch(rng, work=0.0, wait=0.0, *, drift=0.06, luck=0.004, shared=None, busy=0.1):
    """`drift` moves each turn's speed, and `luck` a whole process's. `shared` overrides `work`."""
    sides = {}
    for side, is_head in ((Side.BASE, 0), (Side.HEAD, 1)):
        own = busy * np.exp(rng.normal(0, luck / 2**0.5))
        cpu = own * (1 + is_head * np.asarray(work)) * np.exp(rng.normal(0, drift, TURNS))
        waits = 0.1 - busy + is_head * 0.1 * np.asarray(wait)
        together = own * (1 + is_head * np.mean(work if shared is None else shared))
        sides[side] = Samples(
            seconds=(cpu + waits).tolist(),
            cpu_seconds=cpu.tolist(),
            order=list(range(TURNS)),
            steps_per_turn=1,
            peak_bytes=2**30,
            concurrent=ConcurrentTurn(
                steps=12, seconds=2 * together + np.mean(waits), cpu_seconds=together
            ),
        )
    return Launch(case="case", sides=sides, overhead_seconds=2)


def as_worker(make, case=None, case_count=1, most=16):
    case, evidence = case or case_plan(), Evidence()
    while len(evidence.launches) < most and needs_launch(case, evidence, case_count, has_base=True):
        evidence.launches.append(make())
    return assess(case, evidence, case_count)


def trials(count, case_count=1, most=16, **options):
    rng = np.random.default_rng(0)
    return [as_worker(lambda: launch(rng, **options), None, case_count, most) for _ in range(count)]


@pytest.mark.parametrize(
    ("work", "wait", "verdict", "launches"),
    [
        (0, 0, "unchanged", 2.5),
        (0.05, 0, "slower", 4.2),
        (0, 0.08, "slower", 4.2),
        (0.03, 0, "slower", 4.5),
        (-0.1, 0, "faster", 4.2),
        (0.8, 0, "slower", 2),
    ],
)
def test_drifting_turns_are_decided_soon_and_without_bias(work, wait, verdict, launches):
    outcomes = trials(30, work=work, wait=wait)
    times = [outcome.time for outcome in outcomes]
    assert {outcome.verdict for outcome in outcomes} == {verdict}
    assert np.mean([time.launches for time in times]) <= launches
    assert np.mean([time.change for time in times]) == pytest.approx(work + wait, abs=0.004)
    assert np.mean([time.low <= work + wait <= time.high for time in times]) >= 0.9


def test_the_times_shown_agree_with_the_change():
    (outcome,) = trials(1, work=0.05)
    head, base = (outcome.totals[side].step_seconds for side in (Side.HEAD, Side.BASE))
    assert head / base - 1 == pytest.approx(outcome.time.change, abs=0.003)


def test_noise_in_cpu_time_does_not_reach_a_step_that_mostly_waits():
    (outcome,) = trials(1, busy=0.002, luck=0.3)
    assert (outcome.verdict, outcome.time.change) == ("unchanged", pytest.approx(0, abs=0.01))


def test_turns_overrule_concurrent_steps_that_hide_a_cost():
    for outcome in trials(5, work=0.06, shared=0.0, drift=0.005):
        assert (outcome.verdict, outcome.time.change) == ("slower", pytest.approx(0.06, abs=0.01))


def test_a_stall_that_only_the_turns_saw_is_not_cleared():
    stall = [0] * (TURNS - 1) + [1.5]
    assert {each.verdict for each in trials(5, most=3, work=stall, shared=0.0, drift=0.01)} == {
        "inconclusive"
    }


@pytest.mark.parametrize(("is_known", "verdict"), [(True, "slower"), (False, "inconclusive")])
def test_a_sleep_that_only_the_concurrent_steps_met_counts(is_known, verdict):
    def make():
        made = launch(rng)
        base, head = (made.sides[side].concurrent for side in (Side.BASE, Side.HEAD))
        head.seconds += 0.44 / 12  # a fifth of all 22 steps
        base.wait_seconds, head.wait_seconds = (0.0, 0.44 / 12) if is_known else (None, None)
        return made

    rng = np.random.default_rng(0)
    outcome = as_worker(make, most=6)
    assert outcome.verdict == verdict
    assert not is_known or outcome.time.change == pytest.approx(0.2, abs=0.02)


def test_processes_that_contradict_the_assumed_noise_seldom_raise_an_alarm():
    verdicts = [outcome.verdict for outcome in trials(150, most=5, luck=0.05)]
    assert verdicts.count("slower") + verdicts.count("faster") <= 2


def test_a_slowdown_at_the_margin_is_seldom_cleared():
    verdicts = [outcome.verdict for outcome in trials(100, most=6, work=0.03, luck=0.015)]
    assert verdicts.count("unchanged") <= 10


def test_an_alarm_on_an_assumption_is_confirmed_before_it_is_held():
    rng, case = np.random.default_rng(0), case_plan()
    slow = [launch(rng, 0.06) for _ in range(4)]
    first = Evidence(launches=slow[:3])
    assert (assess(case, first, 1).verdict, assess(case, first, 1).provisional) == ("slower", True)
    assert needs_launch(case, first, 1, has_base=True)
    lucky = launch(rng, -0.06)
    assert assess(case, Evidence(launches=[*slow[:3], lucky]), 1).verdict == "inconclusive"
    assert assess(case, Evidence(launches=[*slow, lucky]), 1).verdict == "slower"


@pytest.mark.parametrize(("change", "verdict"), [(0, "unchanged"), (0.05, "slower")])
def test_a_quiet_calibration_decides_in_two_launches(change, verdict):
    quiet = [synthetic_launches(1, seed=seed)[0] for seed in range(12)]
    case, seeds = case_plan(noise=measure_noise(quiet)), iter(range(99))

    def make():
        return synthetic_launches(1, change=change, seed=next(seeds))[0]

    outcome = as_worker(make, case, case_count=13)
    assert (outcome.verdict, outcome.time.launches) == (verdict, 2)
    assert as_worker(make, case_count=13).time.launches > 2


def test_a_noisy_calibration_overrules_the_assumption():
    rng, noise = np.random.default_rng(0), Noise(deviation=0.07, launches=12, concurrent=True)
    outcome = as_worker(lambda: launch(rng, 0.05), case_plan(noise=noise), most=4)
    assert outcome.verdict == "inconclusive"


def test_a_calibration_says_nothing_of_another_way_of_measuring():
    case = case_plan(noise=Noise(deviation=0.001, launches=12, concurrent=True))
    evidence = Evidence(launches=synthetic_launches(2, change=0.05))
    assert assess(case, evidence, 1).verdict == "inconclusive"


def test_calibrations_pool_by_their_launches():
    noises = [(0.01, 6, True), (0.04, 2, True), (0.5, 9, False)]
    pooled = pool_noise([Noise(deviation=d, launches=n, concurrent=c) for d, n, c in noises])
    assert (pooled.deviation, pooled.launches) == (pytest.approx(0.0218, abs=1e-4), 8)


def test_a_disturbed_turn_is_dropped_from_both_sides_and_its_launch_kept():
    launches = synthetic_launches(3)
    for each in launches:
        base = each.sides[Side.BASE]
        base.disturbed = [True] * 6 + [False] * 4
        base.seconds[:6] = [0.3] * 6
    outcome = assess(case_plan(), Evidence(launches=launches), 13)
    assert (outcome.verdict, outcome.time.launches, outcome.disturbed_turns) == ("unchanged", 3, 18)
    assert outcome.totals[Side.HEAD].steps == 3 * 4 * 2


def test_the_wait_for_a_core_is_not_heads_time():
    launches = synthetic_launches(3, change=0.5)
    for each in launches:
        each.sides[Side.HEAD].core_wait_seconds = [0.05] * 10
    assert assess(case_plan(), Evidence(launches=launches), 13).verdict == "unchanged"


def test_the_reference_is_compared_with_the_head_that_ran_beside_it():
    beside, later = synthetic_launches(1, reference=0.2), synthetic_launches(3)
    for samples in (samples for each in later for samples in each.sides.values()):
        samples.seconds = [2 * seconds for seconds in samples.seconds]
    outcome = assess(case_plan(), Evidence(launches=beside + later), 13)
    assert outcome.relative_speed == pytest.approx(2, abs=0.01)


def test_inconclusive_says_what_is_ruled_out_and_what_would_settle_it():
    def noisy(count):
        changes = ([0.0, 0.05, -0.05, 0.02, -0.02, 0.0] * count)[:count]
        launches = [synthetic_launches(1, change=change)[0] for change in changes]
        return assess(case_plan(), Evidence(launches=launches), 13)

    outcome = noisy(6)
    (remark,) = figures.remarks(outcome)
    assert f"a slowdown above {outcome.time.high:.1%} is ruled out" in remark
    assert remark.endswith(" more should settle it")
    launches = round(outcome.seconds_to_settle / 10)  # each takes ten seconds
    assert noisy(6 + 2 * launches).verdict == "unchanged"
