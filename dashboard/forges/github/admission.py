"""Stores a pull request as GitHub shows it, and decides whether its head is measured."""

import fnmatch
from collections.abc import Sequence
from datetime import timedelta

from benchmarks.config.bot import MeasureConfig
from dashboard.forges.github import payloads
from dashboard.forges.github.pushes import account_for_push
from dashboard.forges.github.repository import Repo
from dashboard.services.automerge.jobs import matches
from dashboard.storage.github.models import RepositoryLink
from dashboard.storage.projects.models import PullRequest

Hold = PullRequest.Hold


def store_open(
    repo: Repo,
    link: RepositoryLink,
    remote: payloads.PullDetails,
    comparison: payloads.Comparison | None,
) -> PullRequest:
    project, key = link.project, str(remote.number)
    pull = project.pull_requests.filter(key=key).first() or PullRequest(project=project, key=key)
    base = comparison.merge_base_commit.sha if comparison else ""
    pull.author = remote.user.login if remote.user else ""
    pull.trusted = not remote.is_from_a_fork or repo.can_write(pull.author)
    if pull.head != remote.head.sha:
        pull.pushed_at = remote.updated_at
        if pull.pk and not pull.trusted:
            account_for_push(repo, pull, remote.head.sha)
    if (pull.head, pull.base) != (remote.head.sha, base):
        pull.change = ""
    approved = pull.pk is not None and pull.approvals.filter(commit=remote.head.sha).exists()
    pull.may_run = pull.trusted or approved
    pull.hold = _hold(repo, link, remote) if comparison else Hold.UNRELATED
    if not pull.hold and not pull.may_run:
        pull.hold = Hold.APPROVAL
    pull.ref, pull.head, pull.base = f"refs/pull/{key}/head", remote.head.sha, base
    pull.state, pull.closed_at = PullRequest.State.OPEN, None
    describe(pull, remote)
    pull.save()
    return pull


def store_closed(pull: PullRequest, remote: payloads.PullDetails) -> None:
    describe(pull, remote)
    pull.merge_commit = (remote.merge_commit_sha or "") if remote.merged else ""
    pull.close(PullRequest.State.MERGED if remote.merged else PullRequest.State.CLOSED)


def describe(pull: PullRequest, remote: payloads.PullDetails) -> None:
    pull.title, pull.target, pull.forge_url = remote.title, remote.base.ref, remote.html_url
    pull.labels = [label.name for label in remote.labels]


def _hold(repo: Repo, link: RepositoryLink, remote: payloads.PullDetails) -> str:
    config = link.project.config
    rules = config.measure
    if not matches(remote.base.ref, rules.target_branches or [config.default_branch]):
        return Hold.TARGET
    if remote.draft and not rules.drafts:
        return Hold.DRAFT
    if remote.updated_at < link.since - timedelta(days=config.recent_days):
        return Hold.DORMANT
    if rules.paths or rules.ignore_paths:
        files = repo.files(remote.number)
        # GitHub lists at most 3000, and the rest could be anything.
        if len(files) >= remote.changed_files and not _touches(files, rules):
            return Hold.PATHS
    return ""


def _touches(files: Sequence[payloads.File], rules: MeasureConfig) -> bool:
    names = [name for file in files for name in (file.filename, file.previous_filename) if name]
    return any(
        _covers(name, rules.paths or ["*"]) and not _covers(name, rules.ignore_paths)
        for name in names
    )


def _covers(name: str, patterns: Sequence[str]) -> bool:
    """Whether a path matches: `*` crosses folders, `**/` is optional, and folders recurse."""
    forms = [
        form
        for pattern in patterns
        for form in (pattern, pattern.replace("**/", ""), pattern.rstrip("/") + "/*")
    ]
    return any(fnmatch.fnmatchcase(name, form) for form in forms)
