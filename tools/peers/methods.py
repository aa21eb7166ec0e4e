"""Paceline's runner, and the usual script that times one side after the other."""

import json
import os
import subprocess
import sys
import time

from benchmarks.config.plans import plan_suite
from benchmarks.config.reading import parse_project
from benchmarks.evidence import Side
from benchmarks.judging.assess import assess
from benchmarks.measuring.budget import Budget
from benchmarks.measuring.runner import Assignment, Runner
from benchmarks.measuring.side import SideSpec
from tools.peers.trials import TRUTH, Answer, Trial
from tools.peers.workspace import SIDES, Workspace

PLAIN = "One after the other, 3% limit"
EQUAL_TIME = "Paceline, cut off at that time"
PACELINE = "Paceline, given twice that time"
ONE_THREAD = {"OMP_NUM_THREADS": "1", "MKL_NUM_THREADS": "1"}

_LIMIT = 1.03
_SUITE = "def setup(case, context):\n    return context.framework.make_step(case['name'])"
_CONFIG = """
name = "peers"
repository = "."
subject.module = "subject"
suites.resnet50 = { file = "suite.py", cases = [{ name = "same" }, { name = "planted" }] }
"""


def one_after_the_other(workspace: Workspace) -> Trial:
    started = time.monotonic()
    base, head = (
        json.loads(
            subprocess.check_output(
                [sys.executable, workspace.folder / side / "subject.py"],
                env=os.environ | ONE_THREAD,
            )
        )
        for side in SIDES
    )
    answers = {}
    for case in TRUTH:
        ratio = head[case] / base[case]
        verdict = "slower" if ratio > _LIMIT else "faster" if ratio < 1 / _LIMIT else "unchanged"
        answers[case] = Answer(change=ratio - 1, verdict=verdict)
    return Trial(method=PLAIN, seconds=time.monotonic() - started, answers=answers)


def paceline(workspace: Workspace, plain_seconds: float) -> list[Trial]:
    """One measurement, read twice: its last state within `plain_seconds`, and its end."""
    project = parse_project(_CONFIG, lambda _: _SUITE)
    plan = plan_suite(project.config, "resnet50", "default", "cpu", project.files)
    assignment = Assignment(
        plan=plan,
        sides=[
            SideSpec(Side(side), project.config.subject, sys.executable, workspace.folder / side)
            for side in SIDES
        ],
        family=len(plan.cases),
        budget=Budget(seconds=2 * plain_seconds),
        timeout_seconds=project.config.timeout_seconds,
        cache=workspace.folder,
    )
    states: list[Trial] = []
    started = time.monotonic()

    def note(runner: Runner) -> None:
        answers = {}
        for case in plan.cases:
            outcome = assess(case, runner.evidence[case.id], assignment.family)
            if outcome.time is None:
                raise RuntimeError(f"{case.id}: {outcome.reason}")
            if outcome.time.change is not None:
                answer = Answer(change=outcome.time.change, verdict=outcome.verdict)
                answers[case.params["name"]] = answer
        states.append(Trial(method=PACELINE, seconds=time.monotonic() - started, answers=answers))

    runner = Runner(assignment, on_progress=note)
    runner.run()
    note(runner)
    cut_off = [state for state in states if state.seconds <= plain_seconds][-1]
    return [cut_off.model_copy(update={"method": EQUAL_TIME}), states[-1]]
