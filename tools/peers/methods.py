"""Paceline's runner, and the usual script that times one side after the other."""

import os
import subprocess
import sys
import time
from collections.abc import Sequence

from benchmarks.config.plans import plan_suite
from benchmarks.config.reading import parse_project
from benchmarks.judging.assess import assess
from benchmarks.measuring.assignment import Assignment
from benchmarks.measuring.runner import Runner
from benchmarks.measuring.side import SideSpec
from benchmarks.records.budget import Budget
from benchmarks.records.evidence import Side
from tools.peers.trials import CHANGES, Trial
from tools.peers.workspace import BASE, Workspace

SCRIPT, PACELINE = "The script", "Paceline"
ONE_THREAD = {"OMP_NUM_THREADS": "1", "MKL_NUM_THREADS": "1"}

_LIMIT = 1.03
_SUITE = "def setup(case, context):\n    return context.framework.make_step()"
_CONFIG = """
name = "peers"
repository = "."
subject.module = "subject"
suites.training.file = "suite.py"
"""


def script(workspace: Workspace, changes: Sequence[str]) -> list[Trial]:
    """Base is timed once, for all changes. Each trial is charged its time."""

    def mean_and_seconds(name: str) -> tuple[float, float]:
        started, file = time.monotonic(), workspace.folder / name / "subject.py"
        mean = float(subprocess.check_output([sys.executable, file], env=os.environ | ONE_THREAD))
        return mean, time.monotonic() - started

    (base, base_seconds), trials = mean_and_seconds(BASE), []
    for change in changes:
        head, seconds = mean_and_seconds(change)
        ratio = head / base
        verdict = "slower" if ratio > _LIMIT else "faster" if ratio < 1 / _LIMIT else "unchanged"
        seconds += base_seconds
        trials.append(
            Trial(
                method=SCRIPT, change=change, seconds=seconds, verdict=verdict, estimate=ratio - 1
            )
        )
    return trials


def paceline(workspace: Workspace, change: str, script_seconds: float) -> Trial:
    """With the script's time as its budget. A launch that ends after that does not count."""
    project = parse_project(_CONFIG, lambda _: _SUITE)
    plan = plan_suite(project.config, "training", "default", "cpu", project.files)
    [case], limit = plan.cases, script_seconds * CHANGES[change].script_times
    folders = {Side.BASE: workspace.folder / BASE, Side.HEAD: workspace.folder / change}
    assignment = Assignment(
        plan=plan,
        sides=[SideSpec(s, project.config.subject, sys.executable, folders[s]) for s in folders],
        case_count=1,
        budget=Budget(seconds=limit),
        timeout_seconds=project.config.timeout_seconds,
        cache=workspace.folder,
    )
    states: list[Trial] = []
    started = time.monotonic()

    def note(runner: Runner) -> None:
        outcome = assess(case, runner.evidence[case.id], assignment.case_count)
        if outcome.time is None or outcome.time.change is None:
            raise RuntimeError(outcome.reason)
        seconds = time.monotonic() - started
        states.append(
            Trial(
                method=PACELINE,
                change=change,
                seconds=seconds,
                verdict=outcome.verdict,
                estimate=outcome.time.change,
                low=outcome.time.low,
                high=outcome.time.high,
                timed_share=runner.phases["timed steps"] / seconds,
            )
        )

    evidence = Runner(assignment, on_progress=note).run()[case.id]
    with (workspace.folder / f"launches-{change}.jsonl").open("a") as raw:
        raw.write(evidence.model_dump_json() + "\n")
    return [states[0], *(state for state in states if state.seconds <= limit)][-1]
