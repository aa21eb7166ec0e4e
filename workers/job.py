"""One job, from its order to its last report: fetch, build, measure."""

import contextlib
import logging
from pathlib import Path

from benchmarks.building.builder import Builder, BuildFailed, BuildNotReady
from benchmarks.building.interpreter import InterpreterError, inspect_interpreter
from benchmarks.config.plans import CasePlan
from benchmarks.digest import digest
from benchmarks.evidence import Evidence, Failure, Side
from benchmarks.explaining.profiling import Profile, cases_to_profile, profile_case
from benchmarks.git import GitError
from benchmarks.measuring.assignment import Assignment
from benchmarks.measuring.framework_environment import ENVIRONMENT_VERSION
from benchmarks.measuring.progress import Progress
from benchmarks.measuring.runner import Runner
from benchmarks.measuring.side import SideSpec
from benchmarks.messages import DocsOrder, Order
from benchmarks.processes.cell import MachineFault
from benchmarks.processes.folders import why_unwritable
from benchmarks.processes.launcher import Interrupted
from workers.client import Incompatible, Refused, Unreachable
from workers.docs import build_docs
from workers.reporter import Reporter
from workers.slots import Booking
from workers.sources import open_builder
from workers.station import Station

log = logging.getLogger(__name__)


def carry_out(order: Order | DocsOrder, station: Station, booking: Booking) -> None:
    what = "docs" if isinstance(order, DocsOrder) else order.plan.name
    log.info("job %s: %s of %s at %s", order.job, what, order.project, order.head[:10])
    with Reporter(station.server, station.spool, order, station.quitting) as reporter:
        try:
            with contextlib.ExitStack() as held:
                held.callback(booking.cancel)
                _work(order, station, booking, reporter, held)
        except BuildFailed as failed:
            reporter.finish("done", str(failed), failed.log)
        except (Interrupted, Incompatible):
            reporter.finish("released")
        except BuildNotReady as waiting:
            reporter.finish("waiting", str(waiting))
        except (GitError, InterpreterError, MachineFault, OSError, Unreachable) as error:
            log.error("job %s failed: %s", order.job, error)
            # Its files are gone by now. If that made no room, the job did not fill the disk.
            reporter.finish("released" if why_unwritable(station.home) else "failed", str(error))
        except Exception as error:
            log.exception("job %s failed", order.job)
            reporter.finish("failed", f"the worker hit {type(error).__name__}; see its log")
        else:
            reporter.finish("done")
    log.info("job %s has ended", order.job)


def _work(
    order: Order | DocsOrder,
    station: Station,
    booking: Booking,
    reporter: Reporter,
    held: contextlib.ExitStack,
) -> None:
    if not order.trusted and not station.settings.takes_forks:
        raise MachineFault("this worker has no sandbox, so it runs no stranger's commit")
    held.enter_context(booking.occupy(reporter.stop, station.draining, reporter.announce))
    builder = open_builder(order, reporter, station.terms(order, booking.share))
    if isinstance(order, DocsOrder):
        build_docs(order, builder, station.server, reporter)
    else:
        _Job(order, station, reporter, held).measure(builder, booking)


class _Job:
    def __init__(
        self, order: Order, station: Station, reporter: Reporter, builds: contextlib.ExitStack
    ) -> None:
        self._order, self._reporter, self._builds = order, reporter, builds
        self._station = station
        self._sides: list[SideSpec] = []
        self._failures: list[Failure] = []

    def measure(self, builder: Builder, booking: Booking) -> None:
        order, reporter, testbed = self._order, self._reporter, self._station.testbed
        driver = testbed.driver if order.plan.device != "cpu" else ""
        cores = [len(booking.cores)] if booking.share < 1 else []
        software = (builder.recipe, order.plan.version, ENVIRONMENT_VERSION, driver)
        segment = digest(*software, self._add_reference(), *cores)
        # Head first: its build command then cannot alter a base that is already checked.
        reporter.announce("building head", segment)
        self._add_build(builder, Side.HEAD, order.head, order.head_scope)
        if order.base:
            reporter.announce("building base", segment)
            self._add_build(builder, Side.BASE, order.base, None)
        reporter.announce("measuring", segment)
        assignment = Assignment(
            plan=order.plan,
            sides=self._sides,
            family=order.family,
            budget=order.budget,
            timeout_seconds=order.timeout_seconds,
            cache=self._station.home,
            segment=segment,
            known={case.id: self._known(case.id, segment) for case in order.plan.cases},
            rerun=order.rerun,
            when_same_code=order.when_same_code,
            terms=builder.terms,
            gpus=booking.gpus,
        )
        progress = Progress(order.plan.cases, order.family, has_base=bool(order.base))

        def record(runner: Runner) -> None:
            for line in progress.news(runner.evidence):
                reporter.journal.note(line)
            reporter.record(runner)

        runner = Runner(assignment, reporter.stop, record)
        try:
            runner.run()
        finally:
            record(runner)
        for case in cases_to_profile(assignment, runner.evidence):
            if case.id not in order.explained:
                reporter.announce(f"profiling {case.id}", segment)
                evidence = runner.evidence[case.id]
                self._deliver(case, profile_case(assignment, case, evidence, reporter.stop))

    def _deliver(self, case: CasePlan, profile: Profile) -> None:
        order, journal = self._order, self._reporter.journal
        journal.note(f"{case.id}: {profile.explanation.problem or 'profiled'}")
        self._reporter.explain(case.id, profile.explanation)
        for side, trace in profile.traces.items():
            try:
                self._station.server.upload_trace(order, order.plan.cases.index(case), side, trace)
            except (Refused, Unreachable) as error:
                log.warning("job %s: %s's trace was not delivered: %s", order.job, side, error)
                journal.note(f"{case.id}: {side}'s trace was not delivered")

    def _add_reference(self) -> str:
        """Returns its fingerprint. A reference that is missing stops nothing else."""
        if not (reference := self._order.reference):
            return ""
        try:
            interpreter = inspect_interpreter(reference.python)
        except InterpreterError as error:
            message = f"could not start: {error}"
            self._failures.append(Failure(side=Side.REFERENCE, kind="crash", message=message))
            return ""
        self._sides.append(
            SideSpec(Side.REFERENCE, reference, interpreter.path, needs=interpreter.needs)
        )
        return interpreter.fingerprint

    def _add_build(self, builder: Builder, side: Side, commit: str, scope: str | None) -> None:
        order = self._order
        if known := [failure for failure in order.failed_builds if failure.side is side]:
            self._failures += known
            return

        def build() -> Path:
            pull_request = order.pull_request if side is Side.HEAD else ""
            return self._builds.enter_context(
                builder.use(
                    commit, scope, pull_request=pull_request, separate=order.separate_builds
                )
            )

        try:
            try:
                folder = build()
            except BuildFailed as failed:
                self._reporter.journal.note(f"{side} {failed}; trying once more")
                folder = build()
        except BuildFailed as failed:
            self._failures.append(failed.blaming(side))
        else:
            python, needs = builder.interpreter.path, builder.needs(folder)
            top = builder.top_of(folder)
            self._sides.append(SideSpec(side, order.subject, python, folder, needs, top))

    def _known(self, case: str, segment: str) -> Evidence:
        known = self._order.known.get(case, Evidence())
        return Evidence(
            launches=[launch for launch in known.launches if launch.segment == segment],
            failures=known.failures + [f for f in self._failures if f not in known.failures],
            skipped=known.skipped,
        )
