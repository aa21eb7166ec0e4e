import shutil
import subprocess
import threading
from pathlib import Path

import psutil
import pytest

from benchmarks.processes.process_tree import Interrupted
from benchmarks.records.evidence import Evidence, Side
from tests.support import stand_in, synthetic_evidence, write_files

SLOW = "def work(case): time.sleep(0.008)"


def test_a_slowdown_is_caught(measure):
    measured = measure(head=SLOW, budget_seconds=120)
    assert measured.verdicts == ["slower"]
    assert measured.outcomes[0].time.low > 0


def test_a_planted_slowdown_reaches_head_alone(measure):
    assert measure(planted=2.0, budget_seconds=120).verdicts == ["slower"]


def test_sides_take_turns_with_the_same_work(measure):
    sides = measure().evidence[0].launches[0].sides
    head, base = sides[Side.HEAD], sides[Side.BASE]
    assert (head.steps_per_turn, head.warmup_steps) == (base.steps_per_turn, base.warmup_steps)
    assert {abs(a - b) for a, b in zip(head.order, base.order, strict=True)} == {1}
    # The few turns of one launch can all begin with the same side.
    launches = (measure().evidence[0].launches[0].sides for _ in range(20))
    first = head.order[0] < base.order[0]
    assert any(
        (each[Side.HEAD].order[-1] < each[Side.BASE].order[-1]) != first for each in launches
    )


def test_the_waiting_side_is_paused(measure, tmp_path):
    # Base fails if head's background thread gets anywhere during one of base's steps.
    ticks = tmp_path / "ticks"
    head = f"""
        import threading
        def spin():
            while True:
                with open("{ticks}", "a") as file: file.write("x")
        def setup(case): threading.Thread(target=spin, daemon=True).start()
    """
    base = f"""
        steps = 0
        def work(case):
            global steps
            steps += 1
            time.sleep(0.05)
            before = os.path.exists("{ticks}") and os.path.getsize("{ticks}")
            time.sleep(0.01)
            assert steps == 1 or os.path.getsize("{ticks}") == before
    """
    assert measure(head, base).evidence[0].failures == []
    assert ticks.stat().st_size > 0


def test_time_goes_only_to_undecided_cases(measure):
    known = {"own/n=1": synthetic_evidence(8, case="own/n=1")}
    measured = measure(SLOW, suite="cases = [{n = 1}, {n = 2}]", known=known, budget_seconds=120)
    assert measured.evidence[0].launches == known["own/n=1"].launches
    assert measured.verdicts == ["unchanged", "slower"]


def test_a_rerun_adds_to_a_decided_case(measure):
    known = {"own/default": synthetic_evidence(8, case="own/default", change=0.5)}
    measured = measure(known=known, rerun=True)
    assert len(measured.evidence[0].launches) == 9
    assert measured.verdicts == ["slower"]


def test_a_spent_budget_ends_inconclusive_after_one_launch(measure):
    measured = measure(budget_seconds=0)
    assert len(measured.evidence[0].launches) == 1
    assert measured.verdicts == ["inconclusive"]


def test_a_gross_change_is_confirmed_even_on_a_spent_budget(measure):
    known = {"own/default": synthetic_evidence(1, case="own/default", change=3)}
    assert len(measure(SLOW, known=known).evidence[0].launches) == 2


def test_a_loan_buys_a_first_look_and_no_more(measure):
    known = {"own/default": synthetic_evidence(1, case="own/default", change=0.3)}
    assert len(measure(known=known, loan=120).evidence[0].launches) == 3


def test_the_reference_gets_fewer_launches_and_turns(measure):
    launches = measure(SLOW, reference="", budget_seconds=120).evidence[0].launches
    first = launches[0].sides
    assert len(first[Side.REFERENCE].seconds) < len(first[Side.HEAD].seconds)
    assert Side.REFERENCE not in launches[-1].sides


def test_peak_memory_does_not_carry_over_between_cases(measure):
    hungry = """
        def setup(case): bytearray(b"x") * (case["megabytes"] * 2**20)
    """
    measured = measure(hungry, suite="cases = [{megabytes = 200}, {megabytes = 1}]")
    large, small = (outcome.totals[Side.HEAD].peak_bytes / 2**20 for outcome in measured.outcomes)
    assert large > 200
    assert small < 100


def test_the_slowest_rank_counts(measure):
    lagging = 'def work(case): time.sleep(0.02 if os.environ["RANK"] == "1" else 0.001)'
    measured = measure(lagging, suite="world_size = 2")
    assert min(measured.evidence[0].launches[0].sides[Side.HEAD].seconds) >= 0.02


def test_a_suite_can_skip_one_case(measure):
    measured = measure(suite="cases = [{skip = true}, {skip = false}]")
    assert measured.verdicts == ["skipped", "inconclusive"]
    assert measured.outcomes[0].reason == "not on this device"


def test_measured_code_sees_no_secrets(measure, monkeypatch):
    monkeypatch.setenv("PACELINE_WORKER_TOKEN", "secret")
    monkeypatch.setenv("REDIS_URL", "redis://secret")
    assert measure('assert "secret" not in str(os.environ)').evidence[0].failures == []


def test_a_subject_may_have_packages_named_like_ours(measure):
    files = {
        "torch/__init__.py": stand_in(
            "import benchmarks, memory\nassert benchmarks.OWN, memory.OWN"
        ),
        "benchmarks/__init__.py": "OWN = True",
        "memory.py": "OWN = True",
    }
    assert measure(files).evidence[0].failures == []


def test_a_stop_leaves_no_process(measure):
    stop = threading.Event()
    before = set(psutil.Process().children(recursive=True))
    with pytest.raises(Interrupted):
        measure(budget_seconds=120, stop=stop, on_progress=lambda _: stop.set())
    assert set(psutil.Process().children(recursive=True)) <= before


def test_phases_account_for_the_timed_steps(measure):
    measured = measure()
    timed = measured.evidence[0].launches[0].timed_seconds
    assert measured.runner.phases["timed steps"] == pytest.approx(timed, abs=0.001)


def test_known_failures_are_not_tried_again(measure, tmp_path):
    first = measure("raise ImportError('no')")
    write_files(tmp_path / "head", {"torch/__init__.py": stand_in()})
    again = measure(known={"own/default": Evidence(failures=first.evidence[0].failures)})
    assert (again.verdicts, again.evidence[0].launches) == (["broken"], [])


def oldest_python():
    found = [*Path.home().glob(".pyenv/versions/3.7.*/bin/python"), shutil.which("python3.7")]
    for python in filter(None, found):
        if subprocess.run([python, "--version"], capture_output=True).returncode == 0:
            return str(python)
    return pytest.skip("Python 3.7 is not installed")


def test_the_child_runs_on_python_3_7(measure):
    measured = measure(python=oldest_python())
    assert measured.runner.imported[Side.HEAD].python.startswith("3.7.")
    assert measured.evidence[0].launches


def test_memory_that_a_side_keeps_does_not_count_in_the_next_case(measure):
    hoarding = stand_in("kept = []\ndef setup(case): kept.append(b'x' * 100 * 2**20)")
    measured = measure(hoarding, suite="cases = [{n = 1}, {n = 2}, {n = 3}]")
    peaks = [each.launches[0].sides[Side.HEAD].peak_bytes for each in measured.evidence]
    assert 100 * 2**20 < min(peaks) <= max(peaks) < 150 * 2**20
