import sys

import pytest

from benchmarks.config.plans import plan_suite
from benchmarks.config.schema import Framework
from benchmarks.judging.assess import assess
from benchmarks.measuring.assignment import Assignment
from benchmarks.measuring.runner import Runner
from benchmarks.measuring.side import SideSpec
from benchmarks.records.budget import Budget
from benchmarks.records.evidence import Side
from tests.support import project_file, stand_in, write_files


class Measured:
    def __init__(self, runner, plan):
        self.runner = runner
        self.evidence = list(runner.evidence.values())
        self.outcomes = [
            assess(case, runner.evidence[case.id], len(plan.cases)) for case in plan.cases
        ]
        self.verdicts = [outcome.verdict for outcome in self.outcomes]


@pytest.fixture
def measure(tmp_path, short_turns):
    """Measures stand-in frameworks. Each side's argument is code that overrides the stand-in's."""

    def run(head="", base="", reference=None, *, suite="", python=sys.executable, **options):
        sides, framework = (
            [],
            Framework(
                framework=options.pop("framework", "torch"), module=options.pop("module", None)
            ),
        )
        for side, code in ((Side.HEAD, head), (Side.BASE, base), (Side.REFERENCE, reference)):
            if code is not None:
                files = code if isinstance(code, dict) else {"torch/__init__.py": stand_in(code)}
                folder = write_files(tmp_path / side, files)
                sides.append(SideSpec(side, framework, python, folder, build=folder))
        project = project_file(f'[suites.own]\nfile = "own.py"\n{suite}')
        plan = plan_suite(
            project.config, "own", "default", options.pop("device", "cpu"), project.files
        )
        for case in plan.cases:
            case.planted = options.pop("planted", 0.0)
        stop, on_progress = options.pop("stop", None), options.pop("on_progress", lambda _: None)
        budget = Budget(seconds=options.pop("budget_seconds", 0), loan=options.pop("loan", 0))
        settings = {"budget": budget, "timeout_seconds": 60} | options
        runner = Runner(
            Assignment(plan, sides, len(plan.cases), cache=tmp_path, **settings), stop, on_progress
        )
        runner.run()
        return Measured(runner, plan)

    return run
