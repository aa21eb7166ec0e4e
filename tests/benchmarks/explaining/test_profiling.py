import gzip
import json
import sys
import threading

import pytest

from benchmarks.config.plans import plan_suite
from benchmarks.config.schema import Framework
from benchmarks.explaining import profiling, traces
from benchmarks.explaining.profiling import cases_to_profile, profile_case
from benchmarks.measuring.assignment import Assignment
from benchmarks.measuring.side import SideSpec
from benchmarks.processes.process_tree import Interrupted
from benchmarks.records.budget import Budget
from benchmarks.records.evidence import Evidence, Side
from tests.support import project_file, stand_in, synthetic_evidence, write_files

PHASED_SUITE = """
import time
def setup(case, context):
    def step():
        context.phase("load")
        time.sleep(0.001)
        context.phase("work")
        context.framework.work(case)
    return step
"""
# A stand-in for torch.profiler, with one synthetic event.
PROFILER = """
import os, time
from types import SimpleNamespace as Fields
ProfilerActivity = Fields(CPU=0)
NAME, MICROSECONDS = "aten::mm", 5.0
def export(path): open(path, "w").write('{"traceEvents": []}')
def begin(): pass
class profile:
    def __init__(self, activities): begin()
    def __enter__(self): return self
    def __exit__(self, *_): pass
    def export_chrome_trace(self, path): export(path)
    def events(self):
        cpu = Fields(name="CPU")
        own = dict(name=NAME, cpu_time_total=MICROSECONDS, cpu_children=[])
        return [Fields(cpu_parent=None, device_type=cpu, **own)]
"""
TINY_MODEL = """
import torch
def setup(case, context):
    model = torch.nn.Sequential(torch.nn.Conv2d(3, 8, 3), torch.nn.ReLU())
    optimizer, images = torch.optim.SGD(model.parameters(), lr=1e-6), torch.randn(2, 3, 16, 16)
    def step():
        context.phase("forward")
        loss = model(images).mean()
        context.phase("backward")
        loss.backward()
        context.phase("optimizer")
        optimizer.step()
        context.framework.check()
    return step
"""
CHECK = "import torch\nstate = torch.ones(400_000)\ndef check(): {}"


@pytest.fixture
def assign(tmp_path, short_turns, monkeypatch):
    monkeypatch.setattr(profiling, "_PHASE_ROUNDS", 10)

    def make(head, base, suite=PHASED_SUITE, settings="", module=None):
        sides = [
            SideSpec(
                side, Framework(module=module), sys.executable, write_files(tmp_path / side, files)
            )
            for side, files in ((Side.HEAD, head), (Side.BASE, base))
        ]
        project = project_file(f'[suites.own]\nfile = "s.py"\n{settings}', files={"s.py": suite})
        plan = plan_suite(project.config, "own", "default", "cpu", project.files)
        return Assignment(plan, sides, len(plan.cases), Budget(seconds=0), 60, tmp_path)

    return make


def framework(code="", profiler=""):
    files = {"torch/__init__.py": stand_in(code)}
    return files if profiler is None else files | {"torch/profiler.py": PROFILER + profiler}


def profile(assignment, stop=None, evidence=None):
    case = assignment.plan.cases[0]
    return profile_case(assignment, case, evidence or Evidence(), stop or threading.Event())


def test_real_torch_names_the_phase_and_the_operator_that_the_code_called(assign):
    head, base = ({"tiny.py": CHECK.format(x)} for x in ("state.isfinite()", "pass"))
    found = profile(assign(head, base, TINY_MODEL, module="tiny"))
    phase, operator = found.explanation.phases[0], found.explanation.operators[0]
    assert (phase.name, found.explanation.problem) == ("optimizer", "")
    assert (operator.name, operator.base_calls, operator.head_calls) == ("aten::isfinite", 0, 1)
    assert "aten::abs" not in [share.name for share in found.explanation.operators]
    for side, trace in found.traces.items():
        names = {event.get("name") for event in json.loads(gzip.decompress(trace))["traceEvents"]}
        assert ("aten::isfinite" in names) == (side is Side.HEAD)
    assert len(found.traces) == 2


def test_phases_come_from_the_slowest_rank_and_need_no_profiler(assign):
    slow = "def work(case): time.sleep(0.02 * int(os.environ['RANK']))"
    sides = framework(slow, None), framework(profiler=None)
    explanation = profile(assign(*sides, settings="world_size = 2")).explanation
    assert explanation.phases[0].name == "work"
    assert explanation.phases[0].head_seconds >= 0.015
    assert explanation.problem.endswith("this build has no torch.profiler")


@pytest.mark.parametrize(
    ("profiler", "problem"),
    [
        ("def begin(): os._exit(3)", "head exited with status 3"),
        ("MICROSECONDS = float('inf')", "head sent an unreadable profile"),
        ("def export(path): os.symlink(__file__, path)", "head's trace is missing, or is a link"),
        ("def export(path): os.mkfifo(path)", "head's trace is not a plain file"),
        ("def export(path): open(path, 'w').write('<p>')", "head's trace is not a Chrome trace"),
    ],
)
def test_a_bad_profiler_costs_only_its_own_part(assign, profiler, problem):
    found = profile(assign(framework(profiler=profiler), framework()))
    assert found.explanation.problem == problem
    assert {"load", "work"} <= {phase.name for phase in found.explanation.phases}
    assert Side.HEAD not in found.traces


def test_names_and_traces_are_bounded(assign, monkeypatch):
    monkeypatch.setattr(traces, "LARGEST_TRACE_BYTES", 10)
    found = profile(assign(framework(profiler="NAME = 'a\\n' * 500"), framework()))
    assert found.explanation.operators[0].name == "a " * 50
    assert (found.traces, found.explanation.problem) == ({}, "head's trace is too large to keep")


def test_a_hang_ends_at_the_deadline_but_a_stop_is_passed_on(assign, monkeypatch):
    monkeypatch.setattr(profiling, "_LONGEST_SECONDS", 0.5)
    assignment = assign(framework(profiler="time.sleep(600)"), framework())
    assert profile(assignment).explanation.problem == "profiling did not end within 0.5 s"
    stop = threading.Event()
    stop.set()
    with pytest.raises(Interrupted):
        profile(assignment, stop)


def test_sides_that_did_not_fit_together_are_not_started(assign):
    evidence = synthetic_evidence(change=0.5)
    evidence.launches[0].interleaved = False
    assert "do not fit" in profile(assign({}, {}), evidence=evidence).explanation.problem


def test_only_the_three_worst_cases_that_take_more_time_are_chosen(assign):
    assignment = assign({}, {}, settings=f"cases = [{', '.join(f'{{n={n}}}' for n in range(7))}]")
    cases = assignment.plan.cases
    changes = [0.2, 0.0, 0.5, 0.9, 0.3, 0.4]
    evidence = {c.id: synthetic_evidence(change=x) for c, x in zip(cases, changes, strict=False)}
    evidence[cases[6].id] = synthetic_evidence(peak_bytes=2**31)
    cases[3].muted = True
    assert cases_to_profile(assignment, evidence) == [cases[2], cases[5], cases[4]]
    assert cases_to_profile(assignment, evidence | {c.id: Evidence() for c in cases[:6]}) == []
    cases[0].planted = 0.2
    assert cases_to_profile(assignment, evidence) == []
