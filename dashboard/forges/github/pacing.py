"""How soon an open pull request is read again, should no event come."""

from datetime import timedelta

from dashboard.services.automerge.state import MergeDecision, MergePhase
from dashboard.storage.github.models import RepositoryLink
from dashboard.storage.projects.models import PullRequest

_SOON, _STALLED, _IDLE = timedelta(seconds=15), timedelta(hours=6), timedelta(hours=24)


_GOLDEN_RATIO = 0.618034


def next_look(
    pull: PullRequest, link: RepositoryLink, state: MergeDecision, *, is_measuring: bool
) -> timedelta:
    """The list of pull requests does not show CI's changes, so without webhooks only this does."""
    project = pull.project
    poll = timedelta(seconds=project.config.poll_seconds)
    for_ci = poll * (10 if link.gets_webhooks else 3)
    if state.unsettled:
        return _SOON
    if state.phase is not MergePhase.OFF:
        can_go_on = (
            state.phase in (MergePhase.WAITING, MergePhase.READY) and not state.awaits_people
        )
        if pull.is_fresh and (can_go_on or not link.gets_webhooks):
            return for_ci
        is_active = can_go_on or is_measuring or pull.is_fresh
        return 30 * poll if is_active or not link.gets_webhooks else _STALLED
    awaits_docs = bool(project.config.docs.artifact) and pull.is_fresh
    if awaits_docs and not project.docs_builds.filter(commit=pull.head).exists():
        return 3 * for_ci
    # Its estimate in the comment goes stale, and its pool may have lost its workers.
    if is_measuring:
        return 20 * poll
    # Spread out, or the hundreds that were first read together would fall due together.
    return _IDLE * (0.5 + pull.pk * _GOLDEN_RATIO % 1)
