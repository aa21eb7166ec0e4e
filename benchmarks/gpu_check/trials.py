"""Measures the installed PyTorch against itself through the ordinary runner, against a deadline."""

import contextlib
import json
import os
import sys
import threading
import time
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

from benchmarks.building.interpreter import inspect_interpreter
from benchmarks.config.plans import SuitePlan
from benchmarks.config.schema import Framework
from benchmarks.explaining.profiling import Profile, profile_case
from benchmarks.gpu_check.report import CheckReport, write_whole
from benchmarks.home import home
from benchmarks.judging.assess import assess
from benchmarks.judging.outcome import Outcome
from benchmarks.measuring.assignment import Assignment
from benchmarks.measuring.runner import Runner
from benchmarks.measuring.side import SideSpec
from benchmarks.processes.process_group import Isolation
from benchmarks.processes.process_tree import Interrupted
from benchmarks.processes.sandbox import Sandbox
from benchmarks.records.budget import Budget
from benchmarks.records.evidence import Evidence, Side
from benchmarks.records.explanation import Explanation
from benchmarks.reports import figures

_ANSWER_SECONDS = 120
_PAIR = (Side.HEAD, Side.BASE)


class Trials:
    """Trials runs the check's measurements, and saves their figures and launches as they come."""

    def __init__(self, report: CheckReport, output: Path, case_count: int) -> None:
        self._report, self._output, self._case_count = report, output, case_count
        self._python = inspect_interpreter(None)
        self._import_path = os.environ.get("PYTHONPATH", "")
        self._evidence: dict[str, dict[str, Evidence]] = {}
        self.use_sandbox(None)
        self._save()  # or an earlier check's launches could pass for this one's

    def use_sandbox(self, sandbox: Sandbox | None) -> None:
        self.isolation = Isolation({"PYTHONPATH": self._import_path}, sandbox=sandbox, home=home())

    def measure(
        self, name: str, plan: SuitePlan, budget: float, limit: float, sides: Sequence[Side] = _PAIR
    ) -> list[Outcome]:
        """Measure a plan, aiming at `budget` seconds and stopping after `limit`."""
        print(f"Measuring {name}, for at most {limit:.0f} s", file=sys.stderr, flush=True)
        started, entry = time.monotonic(), dict[str, Any]()

        def record(runner: Runner) -> list[Outcome]:
            outcomes = [
                assess(
                    case, runner.evidence[case.id], self._case_count, has_base=Side.BASE in sides
                )
                for case in plan.cases
            ]
            if not entry:
                self._report.runs.append(entry)
            entry.update(
                name=name,
                profile=plan.profile,
                seconds=time.monotonic() - started,
                phases=runner.phases,
                imported={side: each.model_dump() for side, each in runner.imported.items()},
                cases=[_case_figures(outcome) for outcome in outcomes],
            )
            self._evidence[name] = runner.evidence
            self._save()
            return outcomes

        def on_progress(runner: Runner) -> None:
            record(runner)

        with _stop_after(limit) as stop:
            runner = Runner(self._assignment(plan, sides, budget), stop, on_progress)
            with contextlib.suppress(Interrupted):
                runner.run()
        return record(runner)

    def profile(self, plan: SuitePlan, limit: float) -> Profile:
        print(f"Profiling, for at most {limit:.0f} s", file=sys.stderr, flush=True)
        assignment = self._assignment(plan, _PAIR, 0)
        with _stop_after(limit) as stop, contextlib.suppress(Interrupted):
            return profile_case(assignment, plan.cases[-1], Evidence(), stop)
        return Profile(Explanation(problem=f"profiling did not end within {limit:.0f} s"))

    def _assignment(self, plan: SuitePlan, sides: Sequence[Side], seconds: float) -> Assignment:
        added = [Path(entry) for entry in self._import_path.split(os.pathsep) if entry]
        needs = [*self._python.needs, *added]
        return Assignment(
            plan=plan,
            sides=[SideSpec(side, Framework(), self._python.path, needs=needs) for side in sides],
            case_count=self._case_count,
            budget=Budget(seconds=seconds),
            timeout_seconds=_ANSWER_SECONDS,
            cache=home(),
            isolation=self.isolation,
        )

    def _save(self) -> None:
        raw = {
            name: {case: evidence.model_dump(mode="json") for case, evidence in cases.items()}
            for name, cases in self._evidence.items()
        }
        write_whole(self._output / "launches.json", json.dumps(raw))
        self._report.write(self._output)


@contextlib.contextmanager
def _stop_after(seconds: float) -> Iterator[threading.Event]:
    stop = threading.Event()
    timer = threading.Timer(seconds, stop.set)
    timer.start()
    try:
        yield stop
    finally:
        timer.cancel()


def _case_figures(outcome: Outcome) -> dict[str, Any]:
    parts = [f"{figures.side_time(outcome, Side.HEAD)} a step", f"peak {figures.memory(outcome)}"]
    if outcome.time:
        parts += [figures.change(outcome.time), figures.verdict(outcome)]
    summary = f"{outcome.case.id}: {', '.join(parts)}"
    return {"summary": summary, **json.loads(outcome.model_dump_json())}
