"""Merges a ready pull request, and updates branches one at a time."""

from dataclasses import replace
from datetime import timedelta
from http import HTTPStatus

from django.utils import timezone

from dashboard.forges.github.admission import store_closed
from dashboard.forges.github.client import GitHubRefused
from dashboard.forges.github.facts import read_facts
from dashboard.forges.github.repository import Repo
from dashboard.services.automerge.gating import gate_of
from dashboard.services.automerge.state import MergeDecision, MergePhase, decide_state, reason
from dashboard.services.automerge.timeline import JUST_CHANGED, note
from dashboard.storage.automerge.models import MergeState
from dashboard.storage.projects.models import PullRequest, Refresh

# A pull request whose CI never ends must not hold up the others for good.
_LONGEST_TURN = timedelta(hours=6)
_REFUSALS = (HTTPStatus.FORBIDDEN, HTTPStatus.METHOD_NOT_ALLOWED, HTTPStatus.UNPROCESSABLE_ENTITY)


def advance(repo: Repo, pull: PullRequest, state: MergeDecision) -> MergeDecision:
    """Merge the pull request or update its branch, if due. Returns the resulting decision."""
    github = pull.project.config.github
    try:
        if github and github.merge and state.phase is MergePhase.READY:
            state = _merge(repo, pull)
        elif github and github.merge and state.needs_only_update:
            state = _update_branch(repo, pull)
    except GitHubRefused as refusal:
        if (
            refusal.status == HTTPStatus.CONFLICT
            or "was modified" in refusal.message
            or "expected head" in refusal.message
        ):
            state = _read_again(pull)
        elif refusal.status in _REFUSALS:
            state = MergeDecision(
                MergePhase.BLOCKED, [reason(f"GitHub refused: {refusal.message}")]
            )
        else:
            raise
    if state.phase is not MergePhase.WAITING or state.awaits_people:
        _give_up_turn(pull)
    return state


def _merge(repo: Repo, pull: PullRequest) -> MergeDecision:
    """Merge the pull request, after checking its facts again, as the refresh took a while."""
    config, remote = pull.project.config, repo.pull(int(pull.key))
    labels = [label.name for label in remote.labels]
    seen = remote.state, remote.head.sha, remote.base.ref, labels
    comparison = (
        repo.compare(remote) if seen == ("open", pull.head, pull.target, pull.labels) else None
    )
    if comparison is None or comparison.merge_base_commit.sha != pull.base:
        return _read_again(pull)
    facts = read_facts(repo, pull, remote, comparison).facts
    # Last of all, since a rerun, a void or a new configuration may have come while GitHub answered.
    pull.project.refresh_from_db()
    if pull.project.config != config or pull.project.why_inactive:
        return _read_again(pull)
    state = decide_state(config, replace(facts, gate=gate_of(pull)))
    if state.phase is not MergePhase.READY:
        return state
    body = {"sha": pull.head, "merge_method": config.automerge.method}
    # Until now, `merge_commit_sha` was that of GitHub's trial merge.
    commit = repo.write("PUT", f"/pulls/{pull.key}/merge", body).get("sha")
    store_closed(pull, remote.model_copy(update={"merged": True, "merge_commit_sha": commit}))
    return MergeDecision(MergePhase.MERGED, [reason(f"by Paceline, at {pull.head[:10]}")])


def _update_branch(repo: Repo, pull: PullRequest) -> MergeDecision:
    merge_states = MergeState.objects.filter(pull_request__project=pull.project_id)
    holder = merge_states.filter(updating_since__gt=timezone.now() - _LONGEST_TURN).first()
    if holder and holder.pull_request_id != pull.pk:
        return MergeDecision(
            MergePhase.WAITING, [reason(f"for a branch update, after {holder.pull_request}")]
        )
    # GitHub updates in the background, so the head may be the same for a moment.
    asked = holder and holder.updating_since and holder.updating_head == pull.head
    if not asked:
        repo.write("PUT", f"/pulls/{pull.key}/update-branch", {"expected_head_sha": pull.head})
        turn = {"updating_since": timezone.now(), "updating_head": pull.head}
        MergeState.objects.update_or_create(pull_request=pull, defaults=turn)
        note(pull, f"Asked GitHub to update the branch from {pull.target}")
    return MergeDecision(MergePhase.WAITING, [reason("for GitHub to update the branch")])


def _give_up_turn(pull: PullRequest) -> None:
    if (
        MergeState.objects.filter(pull_request=pull)
        .exclude(updating_since=None)
        .update(updating_since=None)
    ):
        for waiting in pull.project.pull_requests.filter(
            merge_state__state=MergePhase.WAITING
        ).order_by("pk"):
            Refresh.mark(waiting.project_id, waiting.key)


def _read_again(pull: PullRequest) -> MergeDecision:
    return MergeDecision(MergePhase.WAITING, [reason(JUST_CHANGED)], unsettled=True)
