"""The plain git forge: its pull requests are refs, and nothing is written to it."""

import functools
import re
from collections.abc import Iterator
from datetime import timedelta

from django.db import transaction
from django.db.models import Q
from django.utils import timezone

from benchmarks.config.bot import has_label
from benchmarks.config.schema import Config
from dashboard.forges.following import follow_pull_request
from dashboard.forges.interface import Diagnosis
from dashboard.services.automerge.gating import gate_of
from dashboard.services.automerge.state import MergeFacts, decide_state
from dashboard.services.automerge.timeline import record_state
from dashboard.services.git.fork_point import find_fork_point
from dashboard.services.git.remote import Proposal, Remote
from dashboard.services.queue.pulls import align_runs
from dashboard.storage.projects.models import Project, PullRequest, Refresh

_WHILE_PENDING = timedelta(minutes=5)
_LASTING_BRANCHES = ["release[/-]*", "releases/*", "stable", "stable[/-]*", "develop"]
_VERSION = re.compile(r"v\d+(\.(\d+|x))*|\d+(\.(\d+|x))+")
_COMMITS_SEARCHED = 200  # of the default branch, for squashed and rebased pull requests


class PlainGit:
    def serves(self, config: Config) -> bool:
        return True

    def pull_refs(self, config: Config) -> str:
        return "" if config.pull_requests == "branches" else "refs/pull"

    def look_for_builds(self, project: Project) -> None:
        """It has no CI."""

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
        recent = functools.cache(lambda tip: remote.first_parents(tip, _COMMITS_SEARCHED))

        def has_landed(pull: PullRequest) -> bool:
            target = targets.get(pull.target, tip)
            if not pull.base or pull.ref == f"refs/heads/{pull.target}":
                return False
            if target != tip and remote.mirror.is_ancestor(pull.head, target):
                return True
            pull.merge_commit = remote.landed_as(pull.key, pull.base, pull.head, recent(target))
            return bool(pull.merge_commit)

        proposals, targets = remote.proposals(tip), _targets(project, remote, tip)
        has_moved = tip != project.tip or any(
            project.branch_tips.get(name) != head for name, head in targets.items()
        )
        unmoved = []
        for proposal in proposals:
            pull = known.pop(proposal.key, None) or PullRequest(project=project, key=proposal.key)
            if is_unseen := pull.imported and pull.state == PullRequest.State.DORMANT:
                pull.hold = ""
            if pull.head == proposal.head and not (is_unseen or pull.state == pull.State.CLOSED):
                if pull.state == PullRequest.State.OPEN:
                    if proposal.merged or (has_moved and has_landed(pull)):
                        _close(pull, PullRequest.State.MERGED)
                    else:
                        unmoved.append(pull)
                continue
            _describe(pull, proposal)
            stale = not project.tip and proposal.committed_at < since
            is_live = not (stale or proposal.merged)
            if is_live:
                _find_base(pull, remote, targets)
            if is_live and not has_landed(pull):
                _open(pull, remote)
                unmoved.append(pull)  # its parent in a stack may come after it
                has_moved = True
            elif pull.pk:
                merged = proposal.merged or is_live
                _close(pull, PullRequest.State.MERGED if merged else PullRequest.State.DORMANT)
                has_moved = True
            else:
                pull.state = PullRequest.State.DORMANT
                unmeasured.append(pull)
        PullRequest.objects.bulk_create(unmeasured, batch_size=500)
        for gone in known.values():
            if gone.state == PullRequest.State.OPEN:
                merged = remote.mirror.is_ancestor(gone.head, tip) or has_landed(gone)
                _close(gone, PullRequest.State.MERGED if merged else PullRequest.State.CLOSED)
                has_moved = True
        for pull in unmoved if has_moved else []:
            before = pull.base, pull.target, pull.stacked_on
            _find_base(pull, remote, targets)
            if (pull.base, pull.target, pull.stacked_on) != before:
                _open(pull, remote)
        Project.objects.filter(pk=project.pk).update(branch_tips=targets)


def _targets(project: Project, remote: Remote, tip: str) -> dict[str, str]:
    """The tips of the branches that a pull request may be meant for, the default one first."""
    config = project.config
    lasting = remote.branches_like([*config.release_branches, *_LASTING_BRANCHES])
    numbered = remote.branches_like(["v[0-9]*", "[0-9]*"])
    versions = {name: head for name, head in numbered.items() if _VERSION.fullmatch(name)}
    return {config.default_branch: tip} | lasting | versions


def _find_base(pull: PullRequest, remote: Remote, targets: dict[str, str]) -> None:
    """Git does not say where a pull request is to go, so take the branch that it left last."""
    mirror, nearest = remote.mirror, ("", pull.project.config.default_branch)
    for name, tip in targets.items():
        base = mirror.merge_base(tip, pull.head)
        if not base or base in (pull.head, nearest[0]) or pull.ref == f"refs/heads/{name}":
            continue
        if not nearest[0] or mirror.is_ancestor(nearest[0], base):
            nearest = base, name
    base, pull.target = nearest
    found = find_fork_point(mirror, pull, base, targets[pull.target], Q()) if base else None
    if pull.base != (found.commit if found else ""):
        pull.base, pull.change = found.commit if found else "", ""
    pull.stacked_on = str(found.stacked_on or "") if found else ""
    pull.hold = "" if found else PullRequest.Hold.UNRELATED


def _describe(pull: PullRequest, proposal: Proposal) -> None:
    pull.ref, pull.head, pull.author = proposal.ref, proposal.head, proposal.author[:200]
    pull.title = pull.title or proposal.subject[:500]
    pull.trusted = proposal.on_a_branch or pull.project.config.trust_all_pull_requests
    pull.pushed_at, pull.change = timezone.now(), ""


@transaction.atomic
def _open(pull: PullRequest, remote: Remote) -> None:
    if pull.base:
        pull.labels = remote.labels(pull.base, pull.head)
        pull.title = remote.first_subject(pull.base, pull.head)[:500]
    pull.state, pull.closed_at = PullRequest.State.OPEN, None
    pull.save()
    align_runs(pull)
    Refresh.mark_on_commit(pull)


@transaction.atomic
def _close(pull: PullRequest, state: PullRequest.State) -> None:
    pull.close(state)
    align_runs(pull)
    Refresh.mark_on_commit(pull)
