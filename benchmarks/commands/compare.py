"""Measure head against base on this machine, with no server.

A side is a Python interpreter, a folder to import from, a wheel, or a revision of the git
repository in the current folder. Exit status: 1 if a case is slower or broken, 2 on a usage
error, else 0.
"""

import argparse
import contextlib
import json
import math
import threading
import time
from collections import Counter
from dataclasses import replace
from pathlib import Path

from rich.console import Console
from rich.text import Text

from benchmarks.commands import compare_output
from benchmarks.commands.compare_sides import Sides, open_sides
from benchmarks.config.catalogue import CATALOGUE
from benchmarks.config.plans import SuitePlan, plan_suite
from benchmarks.config.reading import ProjectFile, parse_project, read_project_file, suggest
from benchmarks.config.repository_suites import suites_at
from benchmarks.config.schema import Config, Suite
from benchmarks.config.triggers import usual_suites
from benchmarks.errors import UsageError
from benchmarks.explaining.profiling import cases_to_profile, profile_case
from benchmarks.git import Repository
from benchmarks.home import home
from benchmarks.judging.assess import assess, needs_launch
from benchmarks.judging.outcome import Outcome, seen_by_case
from benchmarks.judging.summary import findings, run_verdict
from benchmarks.measuring.assignment import Assignment
from benchmarks.measuring.progress import LaunchProgress
from benchmarks.measuring.runner import Runner
from benchmarks.measuring.testbed import detect_testbed
from benchmarks.processes.process_group import Isolation
from benchmarks.reach.matching import (
    Extent,
    FileReach,
    Seen,
    find_reach,
    suite_reaches,
)
from benchmarks.records.budget import REACHING_WEIGHT, Budget, share_of
from benchmarks.records.evidence import Evidence, Hardware, Side, WhenSameCode
from benchmarks.records.explanation import Explanation
from benchmarks.records.verdict import Verdict
from benchmarks.reports import figures
from benchmarks.reports.reach import describe_reach

_LOG_LINES = 20
_PROFILE_LAUNCHES = 1.5  # about what a profile costs
_NO_TIME = "it was not started, as --budget-minutes left no time"


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("--base", required=True, metavar="SIDE", help="the code before the change")
    add("--head", required=True, metavar="SIDE", help="the code after it")
    add("--reference", metavar="SIDE", help="a framework to show beside them")
    add("--suite", action="append", default=[], help="measure only this suite (repeatable)")
    add("--case", action="append", default=[], help="measure only this case (repeatable)")
    add("--profile", choices=["full", "quick"], help="default: full on CUDA, quick on a CPU")
    add("--config", type=Path, metavar="FILE", help="a project's TOML: build, suites, limits")
    add("--pool", help="whose settings to take from --config (default: its first pool)")
    add("--module", help="the package under test, if a folder holds several")
    add("--budget-minutes", type=float, metavar="N", help="default: 20")
    add("--always-measure", action="store_true", help="even if head and base are the same code")
    add("--json", action="store_true", help="print one JSON object in place of the table")


def run(args: argparse.Namespace) -> int:
    project = (
        read_project_file(args.config)
        if args.config
        else parse_project('name = "compare"\nrepository = "."', str)
    )
    repository = Repository(Path.cwd())
    if project.config.suites_file:
        commit = repository.resolve(args.base) or repository.resolve("HEAD")
        if found := suites_at(project, repository, commit) if commit else None:
            project = replace(project, config=found.config, files=found.files)
    return compare(project, repository, args)


def compare(project: ProjectFile, repository: Repository, args: argparse.Namespace) -> int:
    """Measure, print, and return the exit status. Revisions are those of `repository`."""
    minutes = project.config.budget_minutes if args.budget_minutes is None else args.budget_minutes
    if not 0 < minutes < math.inf:
        raise UsageError("--budget-minutes must be a number above 0")
    pool = args.pool or next(iter(project.config.pools))
    testbed, plans = _plan(project, pool, args)
    isolation = Isolation(environment=project.config.pools[pool].environment)
    named = {side: getattr(args, side) for side in Side if getattr(args, side) is not None}
    progress = Console(stderr=True, soft_wrap=True)
    with contextlib.ExitStack() as held:
        config = project.config if args.config else None
        sides = open_sides(named, config, args.module, isolation, held, repository)
        progress.print(Text(f"Measuring on {testbed.label}, profile {plans[0].profile}"))
        comparison = _Comparison(project.config, plans, sides, isolation, progress)
        started = time.monotonic()
        comparison.measure(minutes * 60, "measure" if args.always_measure else "stop")
        outcomes = comparison.outcomes()
        reach = comparison.reach(outcomes)
        comparison.print_logs()
        console = Console()
        console = console if console.is_terminal else Console(width=200)
        if not args.json:  # the verdicts need not wait for their explanations
            labels = {spec.side: spec.framework.label for spec in sides.specs}
            compare_output.print_table(console, outcomes, labels.get(Side.REFERENCE, ""))
            for line in _describe(reach, outcomes):
                console.print(Text(line))
        # Whoever names a time on the command line waits for the whole command.
        comparison.profile(math.inf if args.budget_minutes is None else started + minutes * 60)
    verdict = run_verdict(outcomes)
    if args.json:
        result = {
            "format": 1,
            "verdict": verdict,
            "device": testbed.label,
            "profile": plans[0].profile,
            "cases": [compare_output.as_json(outcome) for outcome in outcomes],
            "not_run": [each.path for each in reach or [] if each.extent is Extent.NOT_RUN],
            "reach": None if reach is None else [each.model_dump() for each in reach],
            "phases": comparison.phases,
            "explanations": compare_output.explanations_as_json(outcomes, comparison.explanations),
        }
        print(json.dumps(result))
    else:
        compare_output.print_causes(console, outcomes, comparison.explanations)
        if all(outcome.same_code for outcome in outcomes):
            console.print("Nothing was measured. --always-measure compares them anyway.")
        else:
            console.print(Text(f"{testbed.label}; {figures.describe_phases(comparison.phases)}"))
        if any(outcome.seconds_to_settle for outcome in outcomes):
            console.print("--budget-minutes gives the undecided cases more time.")
        console.print(f"Verdict: {verdict}")
    return int(verdict is Verdict.BROKEN or any(map(findings, outcomes)))


def _describe(reach: list[FileReach] | None, outcomes: list[Outcome]) -> list[str]:
    if reach is None and not all(outcome.same_code for outcome in outcomes):
        return ["What the cases run of the change is unknown, as a side has no source to compare."]
    return describe_reach(reach or [], lambda suite: f"Run it with --suite {suite}.")


def _plan(
    project: ProjectFile, name: str, args: argparse.Namespace
) -> tuple[Hardware, list[SuitePlan]]:
    config = project.config
    _require_known("--pool", [name], list(config.pools))
    named = {*args.suite, *(case.partition("/")[0] for case in args.case)}
    opted = {each: Suite() for each in CATALOGUE if each in named and each not in config.suites}
    _require_known("--suite", args.suite, list(config.suites | CATALOGUE))
    pool = config.pools[name]
    testbed = detect_testbed().serving(pool.device)
    if testbed is None:
        advice = (
            "" if pool.device == "cuda" else f"; set PACELINE_ACCELERATOR={pool.device} if it has"
        )
        raise UsageError(f"pool {name!r} needs a GPU, and this machine has none{advice}")
    pool = pool.model_copy(update={"profile": args.profile or pool.profile})
    config = config.model_copy(update={"pools": {name: pool}, "suites": config.suites | opted})
    if not ((usual := usual_suites(config, name)) or args.suite or args.case):
        raise UsageError(f"pool {name!r} has no suite; choose another with --pool")
    plans = [
        plan_suite(config, suite, name, testbed.device, project.files)
        for suite in dict.fromkeys(args.suite or (config.suites if args.case else usual))
    ]
    _require_known("--case", args.case, [case.id for plan in plans for case in plan.cases])
    for plan in plans:
        plan.cases = [case for case in plan.cases if case.id in args.case or not args.case]
    return testbed, [plan for plan in plans if plan.cases]


def _require_known(flag: str, given: list[str], known: list[str]) -> None:
    for name in given:
        if name not in known:
            near = suggest(name, known, 3)
            near = f"{near} Or " if near.endswith("?") else ""
            raise UsageError(f"{flag}: there is no {name!r}; {near}choose from {', '.join(known)}")


class _Comparison:
    def __init__(
        self,
        config: Config,
        plans: list[SuitePlan],
        sides: Sides,
        isolation: Isolation,
        progress: Console,
    ) -> None:
        self._config, self._plans, self._sides, self._progress = config, plans, sides, progress
        self._isolation = isolation
        self._cases = [case for plan in plans for case in plan.cases]
        self._evidence = {case.id: Evidence(failures=sides.failed_builds) for case in self._cases}
        self._launches = LaunchProgress(self._cases, len(self._cases))
        self.explanations: dict[str, Explanation] = {}
        self.phases: dict[str, float] = {}

    def measure(self, seconds: float, when_same_code: WhenSameCode) -> None:
        """Measure the suites, sharing `seconds` by case count. Undecided ones get what is left."""
        for _ in range(2):
            waiting = [plan for plan in self._plans if self._open_cases(plan)]
            weights = {plan.name: REACHING_WEIGHT if self._reaches(plan) else 1 for plan in waiting}
            waiting.sort(key=lambda plan: -weights[plan.name])
            for index, plan in enumerate(waiting):
                open_cases = [self._open_cases(p) * weights[p.name] for p in waiting[index:]]
                assignment = self._assignment(
                    plan, share_of(seconds, open_cases[0], sum(open_cases))
                )
                seconds -= self._run(replace(assignment, when_same_code=when_same_code))

    def profile(self, deadline: float) -> None:
        for plan in self._plans:
            assignment = self._assignment(plan, Budget(seconds=0))
            for case in cases_to_profile(assignment, self._evidence):
                evidence = self._evidence[case.id]
                cost = _PROFILE_LAUNCHES * evidence.launches[0].wall_seconds
                if time.monotonic() + cost > deadline:
                    self.explanations[case.id] = Explanation(problem=_NO_TIME)
                    continue
                self._progress.print(Text(f"{case.id}: profiling"))
                profile = profile_case(assignment, case, evidence, threading.Event())
                self.explanations[case.id] = profile.explanation

    def outcomes(self) -> list[Outcome]:
        return [assess(case, self._evidence[case.id], len(self._cases)) for case in self._cases]

    def reach(self, outcomes: list[Outcome]) -> list[FileReach] | None:
        if self._sides.changed is None:
            return None
        seen, device = seen_by_case(outcomes), self._plans[0].device
        measured = {plan.name for plan in self._plans}
        others = {each: () for each in self._config.suites | CATALOGUE if each not in measured}
        return find_reach(self._sides.changed, seen, others, self._config, device)

    def _reaches(self, plan: SuitePlan) -> bool:
        seen = [Seen.in_launches(self._evidence[case.id].launches) for case in plan.cases]
        return suite_reaches(self._sides.changed or [], plan.name, seen, self._config, plan.device)

    def print_logs(self) -> None:
        failures = [failure for each in self._evidence.values() for failure in each.failures]
        for (side, message), log in {(f.side, f.message): f.log for f in failures}.items():
            tail = "\n".join(log.splitlines()[-_LOG_LINES:])
            self._progress.print(Text.from_ansi(f"--- {side} {message}\n{tail}"))

    def _open_cases(self, plan: SuitePlan) -> int:
        return sum(
            needs_launch(case, self._evidence[case.id], len(self._cases), has_base=True)
            for case in plan.cases
        )

    def _assignment(self, plan: SuitePlan, budget: Budget) -> Assignment:
        return Assignment(
            plan=plan,
            sides=self._sides.specs,
            case_count=len(self._cases),
            budget=budget,
            timeout_seconds=self._config.timeout_seconds,
            cache=home(),
            changed=self._sides.changed or [],
            isolation=self._isolation,
            known={case.id: self._evidence[case.id] for case in plan.cases},
        )

    def _run(self, assignment: Assignment) -> float:
        runner = Runner(assignment, on_progress=self._show)
        self._evidence |= runner.run()
        self.phases = dict(Counter(self.phases) + Counter(runner.phases))
        return runner.spent_seconds

    def _show(self, runner: Runner) -> None:
        for line in self._launches.news(runner.evidence):
            self._progress.print(Text(line))
