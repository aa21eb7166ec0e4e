"""Measures one suite: launch after launch, until each case is decided or the time is spent."""

import math
import threading
from collections.abc import Callable, Sequence

from benchmarks.config.plans import CasePlan
from benchmarks.judging.assess import needs_launch, usable_launches
from benchmarks.judging.looks import MIN_LAUNCHES
from benchmarks.measuring import pacing
from benchmarks.measuring.assignment import Assignment
from benchmarks.measuring.inspection import Inspection, choose_inspection
from benchmarks.measuring.launches import Launcher
from benchmarks.measuring.side import RunningSide, SideFailed, SideSpec
from benchmarks.measuring.timed_case import CaseSkipped, ChoosePace
from benchmarks.reach.matching import Seen, runs
from benchmarks.records.evidence import Evidence, Failure, Imported, Launch, Side

_REFERENCE_LAUNCHES = 1  # it decides nothing, unless the case has a floor
_MOST_LAUNCHES = 60  # in one job


class Runner:
    """A Runner measures one assignment, calling `on_progress` whenever `evidence` has grown."""

    def __init__(
        self,
        assignment: Assignment,
        stop: threading.Event | None = None,
        on_progress: Callable[["Runner"], None] = lambda runner: None,
    ) -> None:
        self._assignment, self._on_progress = assignment, on_progress
        plan = assignment.plan
        resources = assignment.resources(stop or threading.Event())
        gpus = resources.gpus
        self._launcher = Launcher(resources)
        self.evidence = {
            case.id: assignment.known.get(case.id, Evidence()).model_copy(deep=True)
            for case in plan.cases
        }
        self._taken = dict.fromkeys(self.evidence, 0)
        self._on_gpu = bool(gpus)
        exclusive = any(gpu.exclusive for gpu in gpus)
        self._apart = set(self.evidence) if exclusive else set()  # sides take turns by launch
        # Each case gets processes of its own if a side keeps memory, or a compiler's state.
        self._one_by_one = plan.kind == "graph"
        self._reference_skips: set[str] = set()
        self._lost_seconds = 0.0
        if plan.device != "cpu" and len(gpus) < plan.world_size:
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
        """The budget used. Time lost to failures is free, or one hang would starve other cases."""
        return self._launcher.stopwatch.elapsed - self._lost_seconds

    def run(self) -> dict[str, Evidence]:
        if self._assignment.when_same_code != "measure" and self._assignment.has_same_code():
            for evidence in self.evidence.values():
                evidence.same_code = not any(launch.paired for launch in evidence.launches)
            self._on_progress(self)
        try:
            while cases := self._affordable_cases():
                self._launch_each(cases)
        finally:
            self._launcher.standby.close()
        return self.evidence

    def _launch_each(self, cases: Sequence[CasePlan]) -> None:
        together = [case for case in cases if case.id not in self._apart]
        waiting = together
        while waiting := [case for case in waiting if self._sides_for(case)]:
            waiting = self._launch_together(waiting, len(cases))
        for case in cases:
            if case not in together:
                self._launch_apart(case, len(cases))

    def _affordable_cases(self) -> list[CasePlan]:
        """The cases to launch next: those that run the change first, then the least measured.
        Whatever the budget, each gets one launch, and one with a gross change gets two.
        """
        assignment = self._assignment
        wanted = [
            case
            for case in assignment.plan.cases
            if self._taken[case.id] < _MOST_LAUNCHES
            and self._sides_for(case)
            and needs_launch(
                case,
                self.evidence[case.id],
                assignment.case_count,
                has_base=self._compares(case),
                owed=assignment.rerun and self._taken[case.id] < MIN_LAUNCHES,
            )
        ]
        left = assignment.budget.seconds - self.spent_seconds
        reaching = {case.id for case in wanted if self._runs_change(case)}
        chosen: list[CasePlan] = []
        for case in sorted(
            wanted, key=lambda case: (case.id not in reaching, self._taken[case.id])
        ):
            launches = self.evidence[case.id].launches
            is_behind = chosen and chosen[0].id in reaching and case.id not in reaching
            if is_behind and len(launches) >= MIN_LAUNCHES:
                continue
            cost = pacing.shortest_launch_seconds(launches[-1]) if launches else 0.0
            loan = assignment.budget.loan if len(launches) < MIN_LAUNCHES else 0.0
            first = not launches or (assignment.rerun and not self._taken[case.id])
            if first or pacing.shows_gross_change(launches) or cost <= left + loan:
                chosen.append(case)
                left -= cost
        return chosen

    def _runs_change(self, case: CasePlan) -> bool:
        seen, assignment = Seen.in_launches(self.evidence[case.id].launches), self._assignment
        return any(runs(file, seen, assignment.plan.device) for file in assignment.changed)

    def _inspection(self, case: CasePlan) -> Inspection:
        earlier, assignment = self.evidence[case.id].launches, self._assignment
        return choose_inspection(earlier, assignment.changed, assignment.traces_all)

    def _compares(self, case: CasePlan) -> bool:
        """Whether the case is compared with base. If not, head is measured only for the charts."""
        assignment = self._assignment
        if self.evidence[case.id].same_code and assignment.when_same_code == "measure head":
            return False
        return any(spec.side is Side.BASE for spec in assignment.sides)

    def _sides_for(self, case: CasePlan) -> list[SideSpec]:
        evidence = self.evidence[case.id]
        resting = evidence.broken_sides | ({Side.BASE} if evidence.same_code else set())
        measured = sum(Side.REFERENCE in launch.sides for launch in usable_launches(evidence))
        enough = measured >= _REFERENCE_LAUNCHES and case.floor is None
        if enough or case.id in self._reference_skips:
            resting.add(Side.REFERENCE)
        sides = [spec for spec in self._assignment.sides if spec.side not in resting]
        return sides if any(spec.side is Side.HEAD for spec in sides) else []

    def _launch_together(self, cases: list[CasePlan], among: int) -> list[CasePlan]:
        """Measure as many of the cases as one set of processes can, and return the rest."""
        launcher, served = self._launcher, cases[:1] if self._one_by_one else cases
        at_stake, since = served, launcher.stopwatch.elapsed
        try:
            with launcher.start(self._specs_for(served)) as running:
                compared = [s for s in self._specs_for(cases) if s.side is not Side.REFERENCE]
                launcher.standby.wanted = self._specs_for(cases[len(served) :]) or compared
                import_share = (launcher.stopwatch.elapsed - since) / len(served)
                for done, case in enumerate(served, start=1):
                    at_stake, since = [case], launcher.stopwatch.elapsed
                    sides = [running[s.side] for s in self._sides_for(case) if s.side in running]
                    self._measure(case, sides, among, since - import_share)
                    if done < len(served) and not launcher.release(sides):
                        self._one_by_one = True
                        return cases[done:]
        except SideFailed as failed:
            self._diagnose(at_stake, failed.failure, since)
            return []
        return cases[len(served) :]

    def _specs_for(self, cases: Sequence[CasePlan]) -> list[SideSpec]:
        return list({spec.side: spec for case in cases for spec in self._sides_for(case)}.values())

    def _measure(self, case: CasePlan, sides: list[RunningSide], among: int, since: float) -> None:
        try:
            pace = self._pace(case, among, since)
            self._keep(self._launcher.together(sides, case, pace, self._inspection(case)), since)
        except CaseSkipped as skipped:
            self._skip(case, skipped)

    def _launch_apart(self, case: CasePlan, among: int) -> None:
        since = self._launcher.stopwatch.elapsed
        try:
            launch = self._launcher.apart(
                self._sides_for(case), case, self._pace(case, among, since), self._inspection(case)
            )
            self._keep(launch, since)
        except CaseSkipped as skipped:
            self._skip(case, skipped)
        except SideFailed as failed:
            self._diagnose([case], failed.failure, since)

    def _pace(self, case: CasePlan, among: int, since: float) -> ChoosePace:
        """The pacing callback for a launch begun at `since`. `among` cases share the budget."""
        assignment, stopwatch = self._assignment, self._launcher.stopwatch
        share = (assignment.budget.seconds - (since - self._lost_seconds)) / among

        compares = any(spec.side is Side.BASE for spec in self._sides_for(case))
        importing = stopwatch.elapsed - since

        def choose(round_seconds: float, steps: int, concurrent: bool) -> pacing.Pace:
            overhead = max(0.0, stopwatch.elapsed - since - 2 * round_seconds)  # two are played
            # Imports on spare cores overlap with the turns, at half the speed or so.
            later = overhead - importing / 2 * self._launcher.standby.works_ahead
            earlier = usable_launches(self.evidence[case.id])
            budget = pacing.CaseBudget(
                case,
                compares,
                earlier,
                share - overhead,
                overhead,
                later,
                assignment.timeout_seconds,
            )
            return pacing.choose_pace(budget, round_seconds, steps, concurrent)

        return choose

    def _keep(self, launch: Launch, since: float) -> None:
        cost = self._launcher.stopwatch.elapsed - since
        launch.segment = self._assignment.segment
        launch.overhead_seconds = cost - launch.timed_seconds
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
        self._launcher.standby.close()
        steps = self._launcher.furthest_step.get(failure.side, 0)
        again, at_import = self._try_alone(failure.side, cases[0], steps)
        for case in cases if at_import else cases[:1]:
            evidence = self.evidence[case.id]
            # A full GPU shows in many ways, such as an abort or a failure of cuBLAS to start.
            crowded = failure.kind == "memory" or (self._on_gpu and failure.kind == "crash")
            goes_apart = crowded and case.id not in self._apart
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
        """Try base on the cases that broke head, which is not to blame if they fail there too."""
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

        def far_enough(_: float, per_turn: int, __: bool) -> pacing.Pace:
            return pacing.Pace(turns=max(1, math.ceil(steps / per_turn)))

        at_import = True
        try:
            with self._launcher.start([spec]) as running:
                at_import = False
                self._launcher.together([running[side]], case, far_enough, Inspection())
        except CaseSkipped:
            pass
        except SideFailed as failed:
            return failed.failure, at_import
        return None, False
