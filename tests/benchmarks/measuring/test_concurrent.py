"""Concurrent steps, standby processes and same code, on stand-in frameworks."""

import os

import pytest

from benchmarks.measuring import concurrent
from benchmarks.measuring.side import RunningSide
from benchmarks.measuring.turn import Turn
from benchmarks.processes.process_group import Isolation
from benchmarks.records.evidence import Side
from tests.support import require

COMPUTE = """
    def work(case):
        end = time.thread_time() + {}
        while time.thread_time() < end: pass
"""


def test_concurrent_steps_count_cpu_time_and_no_waits(measure):
    sides = measure(COMPUTE.format(0.01), "def work(case): time.sleep(0.01)").evidence[0]
    head, base = (sides.launches[0].sides[side].concurrent for side in (Side.HEAD, Side.BASE))
    assert head.steps == base.steps > 0
    assert head.cpu_seconds >= 0.01 > 2 * base.cpu_seconds


def test_a_helper_process_counts_in_its_sides_cpu_time(measure):
    forking = """
        def work(case):
            if not os.fork():
                while time.process_time() < 0.05: pass
                os._exit(0)
            os.wait()
    """
    head = measure(forking).evidence[0].launches[0].sides[Side.HEAD]
    assert head.concurrent.cpu_seconds > 0.03
    assert not any(head.core_wait_seconds)


def test_sides_with_thread_pools_never_run_at_once(measure):
    (launch,) = measure(suite="[pools.default]\nthreads = 2").evidence[0].launches
    assert [side.concurrent for side in launch.sides.values()] == [None, None]


class ScriptedSide:
    """Its parts take these CPU seconds a step, and grow its memory by these megabytes."""

    def __init__(self, side, parts):
        self.side, self._parts, self._megabytes = side, iter(parts), 100

    def send_turn(self, steps, concurrent):
        self._steps = steps

    def receive_turn(self):
        seconds, growth = next(self._parts)
        self._megabytes += growth
        return Turn(*[seconds * self._steps] * 4, core_wait=None)

    def resident_bytes(self):
        return self._megabytes * 2**20


@pytest.mark.parametrize(("growth", "cpu_seconds"), [([0, 9, 0, 0], 1), ([9, 9, 9, 0], 1.25)])
def test_a_heap_that_grows_once_is_warm_up_and_a_leak_is_not(monkeypatch, growth, cpu_seconds):
    monkeypatch.setattr(RunningSide, "first_to_answer", staticmethod(lambda sides: sides[0]))
    head = ScriptedSide(Side.HEAD, zip([1, 2, 1, 1], growth, strict=True))
    turns = concurrent.step_concurrently([head, ScriptedSide(Side.BASE, [(1, 0)] * 4)], 8)
    assert (turns[Side.HEAD].cpu_seconds, turns[Side.HEAD].seconds) == (cpu_seconds, 1.25)


def test_each_launch_has_new_processes_that_imported_during_the_one_before(measure, tmp_path):
    require(len(os.sched_getaffinity(0)) > 1, "a second core")
    head = f"""
        def note(event):
            with open("{tmp_path}/log", "a") as log: print(event, os.getpid(), file=log)
        note("import")
        def setup(case): note("setup")
        def work(case): time.sleep(0.02); note("step")
    """
    measured = measure(head, budget_seconds=120)
    events = [tuple(line.split()) for line in (tmp_path / "log").read_text().splitlines()]
    first, second, *_ = served = [pid for event, pid in events if event == "setup"]
    assert len(set(served)) == len(measured.evidence[0].launches)
    assert events.index(("step", first)) < events.index(("import", second))
    assert events.index(("import", second)) < events.index(("setup", second))


@pytest.mark.parametrize("pool", [{}, {"MALLOC_MMAP_THRESHOLD_": "4096"}])
def test_malloc_is_steadied_unless_the_pool_says_otherwise(measure, pool):
    expected = pool.get("MALLOC_MMAP_THRESHOLD_", "33554432")
    head = f"assert os.environ['MALLOC_MMAP_THRESHOLD_'] == '{expected}'"
    assert measure(head, isolation=Isolation(environment=pool)).evidence[0].failures == []


@pytest.mark.parametrize(("when", "sides"), [("stop", []), ("measure head", [[Side.HEAD]])])
def test_the_same_code_is_not_compared(measure, when, sides):
    measured = measure(when_same_code=when, budget_seconds=120)
    assert (measured.verdicts, measured.outcomes[0].same_code) == (["unchanged"], True)
    assert [list(launch.sides) for launch in measured.evidence[0].launches] == sides


def test_other_code_is(measure):
    assert measure("other = 1", when_same_code="stop").evidence[0].launches[0].paired


def test_the_same_code_that_fails_is_not_heads_fault(measure):
    code = "def work(case): raise ValueError"
    assert measure(code, code, when_same_code="measure head").outcomes[0].at_fault is Side.BASE
