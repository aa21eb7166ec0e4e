"""Stores a pull request's merge state and its timeline."""

from collections.abc import Sequence

from django.db import transaction

from benchmarks.digest import digest
from dashboard.services.automerge.jobs import JobState, latest_attempts, passed_on_retry
from dashboard.services.automerge.state import MergeDecision, MergeFacts, MergePhase, Reason, reason
from dashboard.storage.automerge.models import MergeState, TimelineEntry
from dashboard.storage.projects.models import PullRequest

JUST_CHANGED = "for another look, as it has just changed"
_GREEN = (JobState.PASSED, JobState.SKIPPED)


def note(pull: PullRequest, title: str, details: Sequence[Reason] = (), actor: str = "") -> None:
    pull.timeline.create(head=pull.head, title=title, details=list(details), actor=actor)


def shown_state(pull: PullRequest, stored: MergeState | None) -> MergeDecision:
    """The stored state, unless the head, verdict or configuration that it rests on has changed."""
    if stored is None:
        return MergeDecision(MergePhase.OFF)
    phase = MergePhase(stored.state)
    is_outdated = stored.basis not in (None, _basis(pull)) and pull.state == PullRequest.State.OPEN
    if is_outdated and phase in (MergePhase.READY, MergePhase.WAITING, MergePhase.BLOCKED):
        why = "for its archived project to be brought back" if pull.project.archived_at else ""
        return MergeDecision(MergePhase.WAITING, [reason(why or JUST_CHANGED)])
    return MergeDecision(phase, stored.reasons)


def _basis(pull: PullRequest) -> str:
    return digest(pull.head, pull.pairing.base, pull.verdict, pull.project.configuration_id)


@transaction.atomic
def record_state(pull: PullRequest, state: MergeDecision, facts: MergeFacts) -> None:
    attempts = facts.attempts
    merge_state, is_new = MergeState.objects.get_or_create(pull_request=pull)
    reasons = list(state.reasons)
    flaky = [reason(job.name, job.url) for job in passed_on_retry(attempts)]
    if fresh := [job for job in flaky if job not in merge_state.retried_jobs]:
        note(pull, "Passed on a retry", fresh)
    # Jobs end one by one, and a line for each would bury the rest.
    last = pull.timeline.filter(kind=TimelineEntry.Kind.MERGE_STATE).order_by("pk").last()
    still_waiting = (
        merge_state.state == state.phase == MergePhase.WAITING and last and last.head == pull.head
    )
    if merge_state.state == state.phase == MergePhase.MERGED:
        return
    changed = (merge_state.state, merge_state.reasons) != (state.phase, reasons)
    if changed and not still_waiting and not (is_new and state.phase is MergePhase.OFF):
        title = f"Automerge: {state.phase}"
        pull.timeline.create(
            kind=TimelineEntry.Kind.MERGE_STATE, head=pull.head, title=title, details=reasons
        )
    merge_state.state, merge_state.reasons, merge_state.retried_jobs = state.phase, reasons, flaky
    if pull.state == PullRequest.State.OPEN:
        latest = sorted(latest_attempts(attempts), key=lambda job: (job.state in _GREEN, job.name))
        merge_state.ci_jobs = [{"name": j.name, "state": j.state, "url": j.url} for j in latest]
    merge_state.has_running_workflow = any(w.state is JobState.PENDING for w in facts.workflows)
    merge_state.basis = _basis(pull)
    merge_state.save()
