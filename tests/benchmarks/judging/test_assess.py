import pytest

from benchmarks.judging.assess import assess, needs_launch
from benchmarks.judging.summary import run_verdict
from benchmarks.judging.work import loss_departure
from benchmarks.records.evidence import Evidence, Failure, Side
from benchmarks.reports import figures
from tests.support import case_plan, synthetic_evidence, synthetic_launches

CASE = case_plan()
BUSY = ["other work on the same cores"]


def outcome(evidence, **case):
    return assess(case_plan(**case), evidence, 13)


def broken(side):
    return Evidence(failures=[Failure(side=side, kind="crash", message="crashed")])


def test_limits_are_the_cases_own():
    evidence = synthetic_evidence(10, change=0.06)
    assert outcome(evidence).verdict == "slower"
    assert outcome(evidence, threshold=0.1, margin=0.15).verdict == "unchanged"


def test_no_evidence_is_no_pass():
    assert outcome(Evidence()).verdict == "inconclusive"


def test_more_memory_is_slower_at_the_same_speed():
    found = outcome(synthetic_evidence(peak_bytes=int(2**30 * 1.2)))
    assert (found.verdict, found.time.verdict) == ("slower", "unchanged")
    assert figures.memory(found) == "1.20 GiB (+20.0%, more)"


def test_a_faster_wrong_answer_is_no_win():
    found = outcome(synthetic_evidence(10, change=-0.4, losses=[7.0, 7.0, 7.0]))
    assert (found.verdict, found.time.verdict) == ("inconclusive", "faster")
    assert "loss at step 2 is 7 and base's is 6.5" in found.different_work


@pytest.mark.parametrize(
    ("base", "head", "departs"),
    [
        ([7.0, 7.0, 7.0], [7.00001] * 3, False),
        ([7.0, 7.0, 7.0], [7.1] * 3, True),
        ([7.0, 7.1, 6.9], [7.3] * 3, False),
        ([7.0, 7.1, 6.9], [70.0] * 3, True),
        ([7.0], [9.0], False),
    ],
)
def test_a_loss_departs_only_beyond_bases_own_spread(base, head, departs):
    assert bool(loss_departure([[x] for x in base], [[x] for x in head])) is departs


def test_spoiled_launches_are_set_aside_and_redone():
    evidence = Evidence(
        launches=synthetic_launches(2) + synthetic_launches(1, change=1, spoiled=BUSY)
    )
    assert outcome(evidence).time.launches == 2
    assert needs_launch(CASE, evidence, 13, has_base=True)
    assert (
        "1 launch was disturbed by other work on the same cores, and set aside"
        in figures.remarks(outcome(evidence))
    )


def test_a_machine_that_is_always_busy_still_gives_a_verdict():
    found = outcome(synthetic_evidence(change=0.5, spoiled=BUSY))
    assert found.verdict == "slower"
    assert "kept" in figures.remarks(found)[-1]


def test_an_odd_result_alone_spoils_nothing():
    evidence = Evidence(launches=synthetic_launches(5) + synthetic_launches(1, change=3))
    assert outcome(evidence).time.launches == 6


@pytest.mark.parametrize(
    ("change", "reference", "verdict", "noted"),
    [
        (0.015, 0.1205, "slower", False),  # crosses the floor, though under the threshold
        (0.015, 0.1100, "unchanged", True),  # base was below it already
        (0.015, 0.1300, "unchanged", False),
        (0.0, 0.1199, "unchanged", True),
        (0.015, 1.0000, "unchanged", False),  # 9.85, and 10 as text, sort below 1.2
    ],
)
def test_a_floor_fails_only_the_change_that_crosses_it(change, reference, verdict, noted):
    evidence = synthetic_evidence(12, change=change, reference=reference, noise=0.001)
    found = outcome(evidence, floor=1.2)
    assert (found.verdict, bool(found.notes)) == (verdict, noted)


def test_a_muted_case_gets_few_launches():
    noisy = synthetic_evidence(3, noise=0.2)
    assert needs_launch(CASE, noisy, 13, has_base=True)
    assert not needs_launch(case_plan(muted=True), noisy, 13, has_base=True)


def test_the_runs_verdict_is_its_worst():
    same, slow = outcome(synthetic_evidence()), outcome(synthetic_evidence(change=0.5))
    fast = outcome(synthetic_evidence(change=-0.5))
    assert run_verdict([same, fast]) == "faster"
    assert run_verdict([fast, outcome(Evidence())]) == "inconclusive"
    assert run_verdict([fast, slow, outcome(broken(Side.BASE))]) == "slower"
    assert run_verdict([slow, outcome(broken(Side.HEAD))]) == "broken"
    assert run_verdict([same, outcome(broken(Side.BASE))]) == "broken"


def test_muting_hides_a_slowdown_but_not_a_crash():
    same = outcome(synthetic_evidence())
    assert run_verdict([same, outcome(synthetic_evidence(change=0.5), muted=True)]) == "unchanged"
    assert run_verdict([same, outcome(broken(Side.HEAD), muted=True)]) == "broken"


@pytest.mark.parametrize(("second", "departs"), [(6.5, True), (6.500005, False)])
def test_what_grows_out_of_another_rounding_is_no_departure(second, departs):
    assert bool(loss_departure([[7.0, 6.5, 6.0]] * 3, [[7.0, second, 6.2]] * 3)) is departs
