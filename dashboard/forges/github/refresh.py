"""One pull request's refresh: read GitHub's present state, then make everything match it."""

import contextlib
from collections.abc import Iterator
from dataclasses import replace
from datetime import timedelta

from benchmarks.git import GitError
from dashboard.forges.following import follow_pull_request
from dashboard.forges.github import payloads
from dashboard.forges.github.admission import store_closed, store_open
from dashboard.forges.github.artifacts import pull_docs
from dashboard.forges.github.builds import remember_trial_merge
from dashboard.forges.github.checks import publish_check
from dashboard.forges.github.client import GitHubError, RateLimited
from dashboard.forges.github.commands import carry_out_commands, collect_commands
from dashboard.forges.github.commenting import publish_comments
from dashboard.forges.github.facts import read_facts
from dashboard.forges.github.labels import announce_removal, update_label
from dashboard.forges.github.merging import advance
from dashboard.forges.github.pacing import next_look
from dashboard.forges.github.repository import Repo, missing_is_fine
from dashboard.forges.github.thread import Thread
from dashboard.reports.pull_view import view_pull
from dashboard.services.automerge.gate import GateResult
from dashboard.services.automerge.state import MergeDecision, MergePhase, decide_state
from dashboard.services.automerge.timeline import record_state
from dashboard.services.queue.pulls import align_runs
from dashboard.services.queue.verdicts import copy_verdict
from dashboard.storage.github.models import PullRequestSync, RepositoryLink
from dashboard.storage.projects.models import PullRequest


def refresh(repo: Repo, link: RepositoryLink, number: int) -> timedelta | None:
    """Refresh one pull request. Returns when to look again, should no event come."""
    remote = None
    with missing_is_fine():
        remote = repo.pull(number)
    pull = link.project.pull_requests.filter(key=str(number)).first()
    if remote is None:
        repo.read(payloads.RepositoryDetails, "")  # raises if the repository itself is out of reach
        if pull:
            pull.close(PullRequest.State.CLOSED)
            align_runs(pull)
        return None
    comparison = None
    if remote.state == "open":
        comparison = repo.compare(remote)
        pull = store_open(repo, link, remote, comparison)
    elif pull:
        store_closed(pull, remote)
        if pull.imported:  # what the other server wrote there stands
            return None
    else:
        return None
    follow_pull_request(pull)
    return _Refresh(repo, link, pull).finish(remote, comparison)


class _Refresh:
    def __init__(self, repo: Repo, link: RepositoryLink, pull: PullRequest) -> None:
        self._repo, self._link, self._pull = repo, link, pull
        self._sync = PullRequestSync.objects.get_or_create(pull_request=pull)[0]
        self._problems: list[Exception] = []
        self._published: GateResult | None = None

    def finish(
        self, remote: payloads.PullDetails, comparison: payloads.Comparison | None
    ) -> timedelta | None:
        repo, pull, sync = self._repo, self._pull, self._sync
        comments = repo.comments(remote.number)
        thread = Thread(repo, pull, comments)
        with self._by_itself():
            remember_trial_merge(repo, pull, sync, remote)
        with self._by_itself():
            collect_commands(self._link, sync, comments)
            carry_out_commands(repo, pull)
        with self._by_itself():
            self._publish_check()
        copy_verdict(pull)  # a command may have changed it
        state = MergeDecision(MergePhase.OFF)
        with self._by_itself():
            state = self._automerge(thread, remote, comparison)
        with self._by_itself():
            pull_docs(repo, pull)
        view = view_pull(pull)
        with self._by_itself():
            publish_comments(thread, pull, sync, view)
        if self._problems:
            raise self._problems[0]
        sync.updated_at = remote.updated_at
        sync.save(update_fields=["updated_at"])
        if pull.state != PullRequest.State.OPEN:
            return None
        return next_look(pull, self._link, state, is_measuring=view.gate.is_measuring)

    def _publish_check(self) -> None:
        if (github := self._pull.project.config.github) and github.check:
            view = view_pull(self._pull)
            publish_check(self._repo, self._pull, self._sync, view)
            self._published = view.gate.result

    def _automerge(
        self, thread: Thread, remote: payloads.PullDetails, comparison: payloads.Comparison | None
    ) -> MergeDecision:
        repo, pull = self._repo, self._pull
        facts = update_label(repo, pull, read_facts(repo, pull, remote, comparison))
        state = decide_state(pull.project.config, facts)
        # A command that could not be read may be the one that stops this merge.
        if not self._problems:
            if facts.gate.result is not self._published:  # the verdict came during this refresh
                self._publish_check()
            state = advance(repo, pull, state)
        record_state(pull, state, facts)
        announce_removal(thread, pull, facts)
        is_unknown = facts.labelled and facts.mergeable is None
        return replace(state, unsettled=True) if is_unknown else state

    @contextlib.contextmanager
    def _by_itself(self) -> Iterator[None]:
        """Defer a GitHub or git error, such as a missing permission, so that later stages run."""
        try:
            yield
        except RateLimited:
            raise
        except (GitHubError, GitError) as problem:
            self._problems.append(problem)
