"""Loads all the evidence on a run's two commits. Verdicts, the gate and pages all read this."""

from dataclasses import dataclass

from benchmarks.judging.outcome import Outcome
from benchmarks.judging.standing import JobOutcome, Standing, what_stands
from benchmarks.judging.summary import findings
from dashboard.storage.results.models import Result
from dashboard.storage.runs.models import UNFINISHED, Job, Run, State

_STAND_ALONE = (Run.Kind.CALIBRATION, Run.Kind.BISECTION, Run.Kind.DOCS, Run.Kind.REFERENCE)


@dataclass(frozen=True)
class RunEvidence:
    """RunEvidence is what a run and the earlier ones of its commits have gathered."""

    standing: Standing
    jobs: list[Job]
    results: dict[JobOutcome, Result]  # oldest first, each with its job
    unmeasured: dict[str, Job | None]  # suites that no job has finished, with their last job

    @property
    def is_whole(self) -> bool:
        return not (self.unmeasured or any(each.lacks_evidence for each in self.standing.outcomes))


def evidence_of(run: Run) -> RunEvidence:
    counted, otherwise_configured = _earlier_runs(run)
    stored = Job.objects.filter(run__in=counted, carried_over=False)
    jobs = stored.select_related("testbed").defer("journal", "log").in_bulk()
    rows = list(Result.objects.filter(job__in=jobs))
    for result in rows:
        result.job = jobs[result.job_id]
    rows += _lasting_findings(run, otherwise_configured)
    # A stable sort: jobs that never recorded a start stay in the order of their ids.
    rows.sort(key=lambda result: result.job.started_at or run.created_at)
    results = {
        JobOutcome(r.outcome, (r.job.testbed_id, r.job.segment), r.job.state not in UNFINISHED): r
        for r in rows
    }
    last = {job.suite: job for job in jobs.values()}
    done = {job.suite for job in jobs.values() if job.state == State.DONE}
    suites = last if run.kind in _STAND_ALONE else run.suites
    unmeasured = {suite: last.get(suite) for suite in suites if suite not in done}
    return RunEvidence(what_stands(results), list(jobs.values()), results, unmeasured)


def run_outcomes(run: Run) -> list[Outcome]:
    return evidence_of(run).standing.outcomes


def _lasting_findings(run: Run, others: list[Run]) -> list[Result]:
    """The findings from before an edit of the configuration that left their case as it was."""
    return [
        result
        for other in others
        for result in Result.objects.filter(
            job__run=other, job__carried_over=False, job__void=None
        ).select_related("job__testbed")
        if findings(result.outcome)
        and (basis := run.configuration.case_basis(run.pool, result.case))
        and basis == other.configuration.case_basis(run.pool, result.case)
    ]


def _earlier_runs(run: Run) -> tuple[list[int], list[Run]]:
    """The runs of the same commits and pool up to the next rerun: configured alike, and not.

    Two pull requests with the same commits share them, so reopening one anew lifts nothing.
    """
    if run.kind in _STAND_ALONE or run.imported:
        return [run.pk], []
    alike = Run.objects.filter(
        project=run.project_id, kind=run.kind, pool=run.pool, head=run.head, base=run.base
    )
    counted, others = [], []
    for other in alike.only("pull_request", "configuration").order_by("pk"):
        if other.pk > run.pk and other.pull_request_id == run.pull_request_id:
            break
        is_same = other.configuration_id == run.configuration_id
        if is_same or other.configuration.measures_like(run.configuration):
            counted.append(other.pk)
        else:
            others.append(other)
    return counted, others
