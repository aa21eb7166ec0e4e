"""One job, from its request to its last report: fetch, build, measure."""

import contextlib
import logging
from pathlib import Path

from benchmarks.building.builder import Builder, BuildFailed, BuildNotReady
from benchmarks.building.interpreter import InterpreterError, inspect_interpreter
from benchmarks.config.plans import CasePlan
from benchmarks.explaining.profiling import Profile, cases_to_profile, profile_case
from benchmarks.git import GitError, GitStalled
from benchmarks.measuring.assignment import Assignment
from benchmarks.measuring.progress import LaunchProgress
from benchmarks.measuring.runner import Runner
from benchmarks.measuring.side import SideSpec
from benchmarks.messages import DocsRequest, MeasureRequest
from benchmarks.processes.folders import why_unwritable
from benchmarks.processes.process_group import MachineFault
from benchmarks.processes.process_tree import Interrupted, Stalled
from benchmarks.records.evidence import Evidence, Failure, Side
from workers.client import Incompatible, ServerRefused, Unreachable
from workers.context import WorkerContext
from workers.docs import build_docs
from workers.reporter import Reporter
from workers.segment import name_segment
from workers.slots import Reservation
from workers.sources import open_builder

log = logging.getLogger(__name__)


def run_job(
    request: MeasureRequest | DocsRequest, context: WorkerContext, reservation: Reservation
) -> None:
    what = "docs" if isinstance(request, DocsRequest) else request.plan.name
    log.info("job %s: %s of %s at %s", request.job, what, request.project, request.head[:10])
    with Reporter(context.server, context.spool, request, context.quitting) as reporter:
        try:
            with contextlib.ExitStack() as held:
                held.callback(reservation.cancel)
                _work(request, context, reservation, reporter, held)
        except BuildFailed as failed:
            reporter.finish("done", str(failed), failed.log)
        except (Interrupted, Incompatible):
            reporter.finish("released")
        except BuildNotReady as waiting:
            reporter.finish("waiting", str(waiting), awaited=waiting.commit, found=waiting.found)
        except (GitStalled, Stalled) as stall:
            log.error("job %s: %s", request.job, stall)
            reporter.finish("failed", str(stall), remote_stalled=True)
        except (
            GitError,
            InterpreterError,
            MachineFault,
            OSError,
            ServerRefused,
            Unreachable,
        ) as error:
            log.error("job %s failed: %s", request.job, error)
            # Its files are gone by now. If that made no room, the job did not fill the disk.
            reporter.finish("released" if why_unwritable(context.home) else "failed", str(error))
        except Exception as error:
            log.exception("job %s failed", request.job)
            reporter.finish("failed", f"the worker hit {type(error).__name__}; see its log")
        else:
            reporter.finish("done")
    log.info("job %s has ended", request.job)


def _work(
    request: MeasureRequest | DocsRequest,
    context: WorkerContext,
    reservation: Reservation,
    reporter: Reporter,
    held: contextlib.ExitStack,
) -> None:
    if not request.trusted and not context.settings.takes_forks:
        raise MachineFault("this worker has no sandbox, so it runs no stranger's commit")
    held.enter_context(reservation.occupy(reporter.stop, context.draining, reporter.announce))
    reporter.describe(gpus=len(reservation.gpus))
    isolation = context.isolation(request, reservation.share)
    builder = open_builder(request, context.server, reporter, isolation)
    if isinstance(request, DocsRequest):
        build_docs(request, builder, context.server, reporter)
    else:
        _Job(request, context, reporter, held).measure(builder, reservation)


class _Job:
    def __init__(
        self,
        request: MeasureRequest,
        context: WorkerContext,
        reporter: Reporter,
        builds: contextlib.ExitStack,
    ) -> None:
        self._request, self._reporter, self._builds = request, reporter, builds
        self._context = context
        self._sides: list[SideSpec] = []
        self._failures: list[Failure] = []

    def measure(self, builder: Builder, reservation: Reservation) -> None:
        request, reporter, testbed = self._request, self._reporter, self._context.testbed
        driver = testbed.driver if request.plan.device != "cpu" else ""
        cores = [len(reservation.cores)] if reservation.share < 1 else []
        name = name_segment(request, builder, self._add_reference(), driver, cores)
        reporter.describe(versions=name.versions, former_segment=name.former_key)
        segment = name.key
        # Head first: its build command then cannot alter a base that is already checked.
        reporter.announce("building head", segment)
        self._add_build(builder, Side.HEAD, request.head, request.head_scope)
        if request.base:
            reporter.announce("building base", segment)
            self._add_build(builder, Side.BASE, request.base, request.base_scope)
        reporter.announce("measuring", segment)
        assignment = Assignment(
            plan=request.plan,
            sides=self._sides,
            case_count=request.family,
            budget=request.budget,
            timeout_seconds=request.timeout_seconds,
            cache=self._context.home,
            segment=segment,
            known={case.id: self._known(case.id, segment) for case in request.plan.cases},
            rerun=request.rerun,
            when_same_code=request.when_same_code,
            changed=request.changed,
            traces_all=request.traces_all,
            isolation=builder.isolation,
            gpus=reservation.gpus,
        )
        progress = LaunchProgress(request.plan.cases, request.family, has_base=bool(request.base))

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
            if case.id not in request.explained:
                reporter.announce(f"profiling {case.id}", segment)
                evidence = runner.evidence[case.id]
                self._deliver(case, profile_case(assignment, case, evidence, reporter.stop))

    def _deliver(self, case: CasePlan, profile: Profile) -> None:
        request, journal = self._request, self._reporter.journal
        journal.note(f"{case.id}: {profile.explanation.problem or 'profiled'}")
        self._reporter.explain(case.id, profile.explanation)
        for side, trace in profile.traces.items():
            try:
                self._context.server.upload_trace(
                    request, request.plan.cases.index(case), side, trace
                )
            except (ServerRefused, Unreachable) as error:
                log.warning("job %s: %s's trace was not delivered: %s", request.job, side, error)
                journal.note(f"{case.id}: {side}'s trace was not delivered")

    def _add_reference(self) -> str:
        """Add the reference side, and return its fingerprint. A missing one stops nothing else."""
        if not (reference := self._request.reference):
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
        request = self._request
        if known := [failure for failure in request.failed_builds if failure.side is side]:
            self._failures += known
            return

        def build() -> Path:
            pull_request = request.pull_request if side is Side.HEAD else ""
            return self._builds.enter_context(
                builder.use(
                    commit, scope, pull_request=pull_request, separate=request.separate_builds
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
            self._sides.append(SideSpec(side, request.subject, python, folder, needs, top))

    def _known(self, case: str, segment: str) -> Evidence:
        known = self._request.known.get(case, Evidence())
        return Evidence(
            launches=[launch for launch in known.launches if launch.segment == segment],
            failures=known.failures + [f for f in self._failures if f not in known.failures],
            skipped=known.skipped,
        )
