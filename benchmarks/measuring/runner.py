"""Measures one suite: launch after launch, until each case is decided or the time is spent."""

import functools
import math
import threading
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from benchmarks.config.plans import CasePlan, SuitePlan
from benchmarks.evidence import Evidence, Failure, Imported, Launch, Side
from benchmarks.judging.assess import needs_launch, usable_launches
from benchmarks.judging.paired import MIN_LAUNCHES
from benchmarks.measuring import pacing
from benchmarks.measuring.budget import Budget
from benchmarks.measuring.gpu import Gpu, visible_gpus
from benchmarks.measuring.images import synthetic_images
from benchmarks.measuring.launches import Launcher
from benchmarks.measuring.side import Bench, RunningSide, SideFailed, SideSpec
from benchmarks.measuring.turns import CaseSkipped, ChooseTurns
from benchmarks.processes.cell import Terms

_REFERENCE_LAUNCHES = 2  # it decides nothing, unless the case has a floor
_MOST_LAUNCHES = 60  # in one job


@dataclass(frozen=True)
class Assignment:
    plan: SuitePlan
    sides: Sequence[SideSpec]
    family: int  # cases in the whole run
    budget: Budget
    timeout_seconds: float
    cache: Path
    segment: str = ""
    known: Mapping[str, Evidence] = field(default_factory=dict)  # to go on from, by case
    rerun: bool = False  # add launches even to the cases that are decided
    terms: Terms = field(default_factory=Terms)
    gpus: Sequence[Gpu] = field(default_factory=visible_gpus)  # those that it may use

    def bench(self, stop: threading.Event) -> Bench:
        plan = self.plan
        gpus = self.gpus[: plan.world_size] if plan.device == "cuda" else ()
        images = ""
        if plan.kind == "loading":
            images = str(Path(plan.images or synthetic_images(self.cache)).expanduser())
        return Bench(plan, gpus, self.timeout_seconds, stop, images, self.terms)


class Runner:
    """`evidence` grows while `run` works, and `on_progress` is called after each addition."""

    def __init__(
        self,
        assignment: Assignment,
        stop: threading.Event | None = None,
        on_progress: Callable[["Runner"], None] = lambda runner: None,
    ) -> None:
        self._assignment, self._on_progress = assignment, on_progress
        plan = assignment.plan
        bench = assignment.bench(stop or threading.Event())
        gpus = bench.gpus
        self._launcher = Launcher(bench)
        self.evidence = {
            case.id: assignment.known.get(case.id, Evidence()).model_copy(deep=True)
            for case in plan.cases
        }
        self._taken = dict.fromkeys(self.evidence, 0)
        self._apart: set[str] = set()
        self._one_by_one = False  # a side keeps memory, so each case gets processes of its own
        self._reference_skips: set[str] = set()
        self._lost_seconds = 0.0
        if plan.device == "cuda" and len(gpus) < plan.world_size:
            reason = f"needs {plan.world_size} GPUs, one a rank, and this machine has {len(gpus)}"
            for evidence in self.evidence.values():
                evidence.skipped = reason

    @property
    def imported(self) -> dict[Side, Imported]:
        return self._launcher.imported

    @property
    def phases(self) -> dict[str, float]:
        return self._launcher.stopwatch.read()

    @property
    def spent_seconds(self) -> float:
        """Time lost to failures is not charged, or one hang would starve the other cases."""
        return self._launcher.stopwatch.elapsed - self._lost_seconds

    def run(self) -> dict[str, Evidence]:
        while cases := self._affordable_cases():
            together = [case for case in cases if case.id not in self._apart]
            for group in [[case] for case in together] if self._one_by_one else [together]:
                if group and self._sides_for(group[0]):
                    self._launch_together(group, len(together))
            for case in cases:
                if case not in together:
                    self._launch_apart(case, len(cases))
        return self.evidence

    def _affordable_cases(self) -> list[CasePlan]:
        """Least measured first. Every case gets one launch, whatever the budget."""
        assignment = self._assignment
        wanted = [
            case
            for case in assignment.plan.cases
            if self._taken[case.id] < _MOST_LAUNCHES
            and self._sides_for(case)
            and needs_launch(
                case,
                self.evidence[case.id],
                assignment.family,
                has_base=any(spec.side is Side.BASE for spec in assignment.sides),
                owed=assignment.rerun and self._taken[case.id] < MIN_LAUNCHES,
            )
        ]
        left = assignment.budget.seconds - self.spent_seconds
        chosen = []
        for case in sorted(wanted, key=lambda case: self._taken[case.id]):
            launches = self.evidence[case.id].launches
            cost = launches[-1].wall_seconds if launches else 0.0
            loan = assignment.budget.loan if len(launches) < MIN_LAUNCHES else 0.0
            first = not launches or (assignment.rerun and not self._taken[case.id])
            if first or cost <= left + loan:
                chosen.append(case)
                left -= cost
        return chosen

    def _sides_for(self, case: CasePlan) -> list[SideSpec]:
        evidence = self.evidence[case.id]
        resting = evidence.broken_sides
        measured = sum(Side.REFERENCE in launch.sides for launch in usable_launches(evidence))
        enough = measured >= _REFERENCE_LAUNCHES and case.floor is None
        if enough or case.id in self._reference_skips:
            resting.add(Side.REFERENCE)
        sides = [spec for spec in self._assignment.sides if spec.side not in resting]
        return sides if any(spec.side is Side.HEAD for spec in sides) else []

    def _launch_together(self, cases: Sequence[CasePlan], among: int) -> None:
        stopwatch = self._launcher.stopwatch
        specs = {spec.side: spec for case in cases for spec in self._sides_for(case)}
        at_stake, since = list(cases), stopwatch.elapsed
        try:
            with self._launcher.start(list(specs.values())) as running:
                import_share = (stopwatch.elapsed - since) / len(cases)
                for case in cases:
                    at_stake, since = [case], stopwatch.elapsed
                    self._measure(case, running, among, import_share)
                    if any(process.keeps_memory for process in running.values()):
                        self._one_by_one = True
                        break
        except SideFailed as failed:
            self._diagnose(at_stake, failed.failure, since)

    def _measure(
        self, case: CasePlan, running: Mapping[Side, RunningSide], among: int, import_share: float
    ) -> None:
        since = self._launcher.stopwatch.elapsed - import_share
        sides = [running[spec.side] for spec in self._sides_for(case) if spec.side in running]
        try:
            self._keep(self._launcher.together(sides, case, self._pace(case, among)), since)
        except CaseSkipped as skipped:
            self._skip(case, skipped)

    def _launch_apart(self, case: CasePlan, among: int) -> None:
        since = self._launcher.stopwatch.elapsed
        try:
            launch = self._launcher.apart(self._sides_for(case), case, self._pace(case, among))
            self._keep(launch, since)
        except CaseSkipped as skipped:
            self._skip(case, skipped)
        except SideFailed as failed:
            self._diagnose([case], failed.failure, since)

    def _pace(self, case: CasePlan, among: int) -> ChooseTurns:
        launches = usable_launches(self.evidence[case.id])
        share = (self._assignment.budget.seconds - self.spent_seconds) / among
        return functools.partial(
            pacing.turns_per_launch, earlier=launches, seconds_left=share, margin=case.margin
        )

    def _keep(self, launch: Launch, since: float) -> None:
        cost = self._launcher.stopwatch.elapsed - since
        launch.segment = self._assignment.segment
        launch.overhead_seconds = cost - sum(side.total_seconds for side in launch.sides.values())
        self.evidence[launch.case].launches.append(launch)
        self._taken[launch.case] += 1
        self._on_progress(self)

    def _skip(self, case: CasePlan, skipped: CaseSkipped) -> None:
        if skipped.side is Side.REFERENCE:
            self._reference_skips.add(case.id)
        else:
            self.evidence[case.id].skipped = str(skipped)
        self._on_progress(self)

    def _diagnose(self, cases: Sequence[CasePlan], failure: Failure, since: float) -> None:
        """Try the side once more, alone, before calling it broken.

        Several cases are at stake when the side failed at its import.
        """
        steps = self._launcher.furthest_step.get(failure.side, 0)
        again, at_import = self._try_alone(failure.side, cases[0], steps)
        for case in cases if at_import else cases[:1]:
            evidence = self.evidence[case.id]
            goes_apart = failure.kind == "memory" and case.id not in self._apart
            failed_before = any(
                earlier.side is failure.side and earlier.kind != "memory"
                for earlier in evidence.failures
            )
            if again is None and goes_apart:
                self._apart.add(case.id)
            gives_up = failed_before or (failure.kind == "memory" and not goes_apart)
            passed = failure.model_copy(update={"recovered": goes_apart or not gives_up})
            evidence.failures.append(again or passed)
        if failure.side is Side.HEAD:
            self._check_base([c for c in cases if Side.HEAD in self.evidence[c.id].broken_sides])
        self._lost_seconds += self._launcher.stopwatch.elapsed - since
        self._on_progress(self)

    def _check_base(self, cases: Sequence[CasePlan]) -> None:
        """Head is not to blame for what fails on base too."""
        if not cases or all(spec.side is not Side.BASE for spec in self._assignment.sides):
            return
        evidence = self.evidence[cases[0].id]
        if Side.BASE in evidence.broken_sides or any(each.paired for each in evidence.launches):
            return
        steps = self._launcher.furthest_step.get(Side.HEAD, 0)
        failure, at_import = self._try_alone(Side.BASE, cases[0], steps)
        if failure:
            for case in cases if at_import else cases[:1]:
                self.evidence[case.id].failures.append(failure)

    def _try_alone(self, side: Side, case: CasePlan, steps: int) -> tuple[Failure | None, bool]:
        """Run at least `steps` steps. Returns the failure, and whether it came at the import."""
        spec = next(spec for spec in self._assignment.sides if spec.side is side)
        at_import = True
        try:
            with self._launcher.start([spec]) as running:
                at_import = False
                self._launcher.together(
                    [running[side]], case, lambda _, per_turn: max(1, math.ceil(steps / per_turn))
                )
        except CaseSkipped:
            pass
        except SideFailed as failed:
            return failed.failure, at_import
        return None, False
