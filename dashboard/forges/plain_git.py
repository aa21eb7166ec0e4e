"""The plain git forge: its pull requests are refs, and nothing is written to it."""

import functools
from collections.abc import Iterator
from datetime import timedelta

from django.db import transaction
from django.utils import timezone

from benchmarks.config.bot import has_label
from benchmarks.config.schema import Config
from dashboard.forges.following import follow_pull_request
from dashboard.forges.interface import Diagnosis
from dashboard.services.automerge.gating import gate_of
from dashboard.services.automerge.state import MergeFacts, decide_state
from dashboard.services.automerge.timeline import record_state
from dashboard.services.git.remote import Proposal, Remote
from dashboard.services.queue.pulls import align_runs
from dashboard.storage.projects.models import Project, PullRequest, Refresh

_WHILE_PENDING = timedelta(minutes=5)
_COMMITS_SEARCHED = 200  # of the default branch, for squashed and rebased pull requests


class PlainGit:
    def serves(self, config: Config) -> bool:
        return True

    def pull_refs(self, config: Config) -> str:
        return "" if config.pull_requests == "branches" else "refs/pull"

    def is_short_of_requests(self, project: Project) -> bool:
        return False

    def diagnose(self, project: Project) -> Iterator[Diagnosis]:
        return iter(())

    def refresh(self, project: Project, key: str) -> timedelta | None:
        """Refresh a pull request. The speed gate is its only check, and it has no reviews."""
        if not (pull := project.pull_requests.filter(key=key).first()):
            return None
        follow_pull_request(pull)
        gate, config = gate_of(pull), project.config
        facts = MergeFacts(gate, has_label(pull.labels, config.automerge.label), pull.state)
        record_state(pull, decide_state(config, facts), facts)
        return _WHILE_PENDING if gate.is_measuring else None

    def poll(self, project: Project, remote: Remote, tip: str) -> None:
        known = {pull.key: pull for pull in project.pull_requests.all()}
        since = timezone.now() - timedelta(days=project.config.recent_days)
        unmeasured = []
        recent = functools.cache(lambda: remote.first_parents(tip, _COMMITS_SEARCHED))

        def has_landed(pull: PullRequest) -> bool:
            pull.merge_commit = remote.landed_as(pull.key, pull.base, pull.head, recent())
            return bool(pull.merge_commit)

        for proposal in remote.proposals(tip):
            pull = known.pop(proposal.key, None) or PullRequest(project=project, key=proposal.key)
            if pull.head == proposal.head and pull.state != PullRequest.State.CLOSED:
                is_open = pull.state == PullRequest.State.OPEN
                if is_open and (proposal.merged or (tip != project.tip and has_landed(pull))):
                    _close(pull, PullRequest.State.MERGED)
                continue
            _describe(pull, proposal)
            stale = not project.tip and proposal.committed_at < since
            base = None if stale or proposal.merged else remote.merge_base(tip, pull.head)
            pull.base = base or pull.base
            if base and not has_landed(pull):
                pull.labels = remote.labels(base, pull.head)
                _open(pull, remote.first_subject(base, pull.head))
            elif pull.pk:
                merged = proposal.merged or bool(base)
                _close(pull, PullRequest.State.MERGED if merged else PullRequest.State.DORMANT)
            else:
                pull.state = PullRequest.State.DORMANT
                unmeasured.append(pull)
        PullRequest.objects.bulk_create(unmeasured, batch_size=500)
        for gone in known.values():
            if gone.state == PullRequest.State.OPEN:
                merged = remote.merge_base(tip, gone.head) == gone.head or has_landed(gone)
                _close(gone, PullRequest.State.MERGED if merged else PullRequest.State.CLOSED)


def _describe(pull: PullRequest, proposal: Proposal) -> None:
    pull.ref, pull.head, pull.author = proposal.ref, proposal.head, proposal.author[:200]
    pull.title = pull.title or proposal.subject[:500]
    pull.trusted = proposal.on_a_branch or pull.project.config.trust_all_pull_requests
    pull.pushed_at, pull.change = timezone.now(), ""


@transaction.atomic
def _open(pull: PullRequest, title: str) -> None:
    pull.state, pull.title = PullRequest.State.OPEN, title[:500]
    pull.target, pull.closed_at = pull.project.config.default_branch, None
    pull.save()
    align_runs(pull)
    Refresh.mark_on_commit(pull)


@transaction.atomic
def _close(pull: PullRequest, state: PullRequest.State) -> None:
    pull.close(state)
    align_runs(pull)
    Refresh.mark_on_commit(pull)
