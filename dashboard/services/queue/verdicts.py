"""Copies the verdict of the evidence onto runs and pull requests, where lists can filter by it."""

from collections.abc import Iterable
from typing import Any

from django.db import transaction

from benchmarks.judging.outcome import Outcome
from benchmarks.judging.summary import counts, run_verdict, severity
from benchmarks.records.evidence import Side
from benchmarks.records.verdict import BASE_BROKEN, NOT_MEASURED, rank_of
from benchmarks.reports import figures
from dashboard.services.results.standing import RunEvidence, evidence_of
from dashboard.storage.projects.models import PullRequest, Refresh
from dashboard.storage.runs.models import Run, State


def state_verdict(run: Run, evidence: RunEvidence) -> None:
    """Set a run's `verdict` and `worst`. The caller holds its lock, and saves it."""
    outcomes = evidence.standing.outcomes
    worst = min(outcomes, key=severity, default=None)
    run.worst = _describe(worst, evidence) if worst else {}
    # A calibration's planted slowdowns are not head's fault.
    is_calibration = run.kind == Run.Kind.CALIBRATION
    if evidence.standing.findings and not is_calibration:
        run.verdict = run_verdict([each.found_by.outcome for each in evidence.standing.findings])
    elif run.unfinished or (run.state == State.CANCELLED and not evidence.is_whole):
        run.verdict = ""
    elif not evidence.is_whole:
        run.verdict = NOT_MEASURED
    elif is_calibration:
        run.verdict = "" if any(each.time for each in outcomes if counts(each)) else NOT_MEASURED
    elif worst and counts(worst) and worst.at_fault is Side.BASE and not _breaks_branch(run):
        run.verdict = BASE_BROKEN
    else:
        run.verdict = run_verdict(outcomes)


def restate(run: Run) -> None:
    """Judge a locked run by the present evidence, save it, and tell its pull request."""
    if run.kind != Run.Kind.DOCS:
        state_verdict(run, evidence_of(run))
    run.save()
    announce_change(run)


def announce_change(run: Run) -> None:
    """On commit, update and mark the pull requests that this run is evidence for."""

    def update() -> None:
        pulls = PullRequest.objects.filter(project=run.project_id)
        alike = pulls.filter(head=run.head)
        own = PullRequest.objects.filter(pk=run.pull_request_id or 0)
        for pull in (own | alike.filter(state=PullRequest.State.OPEN)).select_related("project"):
            Refresh.mark(pull.project_id, pull.key)
            copy_verdict(pull, anew=pull.pk != run.pull_request_id)
        # What this run measured may be taken out of theirs.
        stacked = pulls.filter(base=run.head, state=PullRequest.State.OPEN)
        for key in stacked.values_list("key", flat=True) if run.verdict else []:
            Refresh.mark(run.project_id, key)

    if run.pull_request_id:
        transaction.on_commit(update, robust=True)


def present_runs(pull: PullRequest, runs: Iterable[Run] | None = None) -> list[Run]:
    """Each pool's latest run on this head and base. Of a held pull request, only a bad one."""
    base = pull.pairing.base
    alike = [
        run
        for run in (pull.runs.all() if runs is None else runs)
        if (run.kind, run.head, run.base) == (Run.Kind.PULL_REQUEST, pull.head, base)
    ]
    by_pool = {run.pool: run for run in sorted(alike, key=lambda run: run.pk)}
    latest = [by_pool[pool] for pool in pull.project.config.pools if pool in by_pool]
    return [run for run in latest if not pull.hold or run.has_finding]


def copy_verdict(pull: PullRequest, *, anew: bool = False) -> None:
    """Copy its runs' and uploads' worst verdict onto a pull request. `anew` judges them first."""
    for number in [run.pk for run in present_runs(pull)] if anew else []:
        with transaction.atomic():
            run = Run.locked(number)
            stated = run.verdict, run.worst
            state_verdict(run, evidence_of(run))
            if stated != (run.verdict, run.worst):
                run.save(update_fields=["verdict", "worst"])
    uploaded = pull.project.upload_verdicts.filter(pull_key=pull.key, head=pull.head)
    ranked = [(run.rank, run.status) for run in present_runs(pull)]
    ranked += [(rank_of(each), each) for each in uploaded.values_list("verdict", flat=True)]
    pull.verdict = min(ranked)[1] if ranked else NOT_MEASURED
    PullRequest.objects.filter(pk=pull.pk).update(verdict=pull.verdict)


def _breaks_branch(run: Run) -> bool:
    """Whether a commit of the default branch is broken itself, whoever broke it."""
    return run.kind == Run.Kind.BRANCH and bool(run.worst["breaks_head"])


def _describe(worst: Outcome, evidence: RunEvidence) -> dict[str, Any]:
    outcomes = evidence.standing.outcomes
    return {
        "case": worst.case.id,
        "gist": figures.gist(worst),
        "at_fault": worst.at_fault,
        "other_result": counts(worst) and bool(worst.different_work),
        "breaks_head": any(Side.HEAD in outcome.broken_sides for outcome in outcomes),
        "devices": sorted({str(result.job.testbed) for result in evidence.results.values()}),
    }
