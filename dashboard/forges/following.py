"""The part of a pull request's refresh that is the same on every forge."""

from dashboard.services.automerge.accepting import remember_change
from dashboard.services.automerge.gating import verdict_matters
from dashboard.services.previews.store import follow_head
from dashboard.services.queue.case_context import follow_inherited
from dashboard.services.queue.pulls import align_runs
from dashboard.services.queue.verdicts import copy_verdict
from dashboard.services.uploads.judging import follow_merge_base
from dashboard.storage.projects.models import PullRequest


def follow_pull_request(pull: PullRequest) -> None:
    """Bring its runs, docs preview and verdict in line with its stored head and base."""
    align_runs(pull, strict=verdict_matters(pull))
    if pull.state == PullRequest.State.OPEN and pull.acceptances.exists():
        remember_change(pull)
    follow_inherited(pull)
    follow_head(pull)
    follow_merge_base(pull)
    copy_verdict(pull, anew=True)
