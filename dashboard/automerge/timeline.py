"""Keeps a pull request's state, and the story of how it got there."""

from collections.abc import Sequence

from django.db import transaction

from dashboard.automerge.jobs import CiJob, JobState, latest_attempts, passed_on_retry
from dashboard.automerge.models import Entry, Standing
from dashboard.automerge.state import Phase, Reason, State, reason
from dashboard.projects.models import PullRequest


def note(pull: PullRequest, title: str, details: Sequence[Reason] = (), actor: str = "") -> None:
    pull.timeline.create(head=pull.head, title=title, details=list(details), actor=actor)


@transaction.atomic
def record_state(pull: PullRequest, state: State, attempts: Sequence[CiJob] = ()) -> None:
    standing, is_new = Standing.objects.get_or_create(pull_request=pull)
    reasons = list(state.reasons)
    flaky = [reason(job.name, job.url) for job in passed_on_retry(attempts)]
    if fresh := [job for job in flaky if job not in standing.retried_jobs]:
        note(pull, "Passed on a retry", fresh)
    # Jobs end one by one, and a line for each would bury the rest.
    last = pull.timeline.filter(kind=Entry.Kind.MERGE_STATE).order_by("pk").last()
    still_waiting = (
        standing.state == state.phase == Phase.WAITING and last and last.head == pull.head
    )
    if standing.state == state.phase == Phase.MERGED:
        return
    changed = (standing.state, standing.reasons) != (state.phase, reasons)
    if changed and not still_waiting and not (is_new and state.phase is Phase.OFF):
        title = f"Automerge: {state.phase}"
        pull.timeline.create(kind=Entry.Kind.MERGE_STATE, head=pull.head, title=title, details=reasons)
    standing.state, standing.reasons, standing.retried_jobs = state.phase, reasons, flaky
    if pull.state == PullRequest.State.OPEN:
        latest = sorted(
            latest_attempts(attempts), key=lambda job: (job.state is JobState.PASSED, job.name)
        )
        standing.ci_jobs = [{"name": j.name, "state": j.state, "url": j.url} for j in latest]
    standing.save(update_fields=["state", "reasons", "retried_jobs", "ci_jobs"])
