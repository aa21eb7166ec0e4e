"""Stores a pull request as GitHub shows it, and decides whether its head is measured."""

from collections.abc import Sequence
from datetime import timedelta

from django.db.models import Q, QuerySet

from benchmarks.config.bot import MeasureConfig
from benchmarks.config.fields import covers
from benchmarks.git import Repository
from dashboard.forges.github import payloads
from dashboard.forges.github.pushes import account_for_push
from dashboard.forges.github.repository import Repo
from dashboard.services.automerge.jobs import matches
from dashboard.services.git.fork_point import find_fork_point
from dashboard.services.git.mirror import mirror_path, mirror_with
from dashboard.storage.github.models import RepositoryLink
from dashboard.storage.projects.models import Project, PullRequest, Refresh
from dashboard.storage.runs.models import BAD_VERDICTS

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
    before = pull.head, pull.base
    approved = pull.pk is not None and pull.approvals.filter(commit=remote.head.sha).exists()
    pull.may_run = pull.trusted or approved
    pull.hold = _hold(repo, link, remote) if comparison else Hold.UNRELATED
    if not pull.hold and not pull.may_run:
        pull.hold = Hold.APPROVAL
    pull.ref, pull.head, pull.base = f"refs/pull/{key}/head", remote.head.sha, base
    pull.state, pull.closed_at, pull.stacked_on = PullRequest.State.OPEN, None, ""
    describe(pull, remote)
    if comparison and pull.hold != Hold.DORMANT:
        _find_base(pull, comparison)
    if (pull.head, pull.base) != before:
        pull.change = ""
    is_new = pull.pk is None
    pull.save()
    if is_new and pull.branch:
        _refresh(project.pull_requests.filter(target=pull.branch, hold=Hold.TARGET))
    return pull


def _find_base(pull: PullRequest, comparison: payloads.Comparison) -> None:
    """Move its base from the merge base to a parent in a stack, if that answers for a commit."""
    project, tip = pull.project, comparison.base_commit.sha
    parents = _owners_of(project, pull.target)
    if comparison.ahead_by > 1 or pull.hold in ("", Hold.APPROVAL):
        mirror = mirror_with(project, {tip: f"refs/heads/{pull.target}", pull.head: pull.ref})
        found = find_fork_point(mirror, pull, pull.base, tip, parents)
        pull.base, pull.stacked_on = found.commit, str(found.stacked_on or "")
    if not pull.stacked_on and pull.target != project.config.default_branch:
        pull.stacked_on = str(project.pull_requests.filter(parents).order_by("pk").last() or "")


def _owners_of(project: Project, branch: str) -> Q:
    """A filter for the pull requests that propose this branch."""
    config = project.config
    if matches(branch, [config.default_branch, *config.release_branches]):
        return Q(pk__in=[])
    tip = Repository(mirror_path(project)).resolve(f"refs/heads/{branch}")
    return Q(branch=branch) | Q(head=tip or "", trusted=True)


def _refresh(pulls: QuerySet[PullRequest]) -> None:
    for pull in pulls.filter(state=PullRequest.State.OPEN):
        Refresh.mark_on_commit(pull)


def store_closed(pull: PullRequest, remote: payloads.PullDetails) -> None:
    describe(pull, remote)
    if remote.merged and pull.state == PullRequest.State.OPEN:
        # They may have been blamed for its commits.
        others = pull.project.pull_requests.filter(base=pull.base, verdict__in=BAD_VERDICTS)
        _refresh(others.exclude(pk=pull.pk))
    if remote.merged and pull.head != remote.head.sha:  # it was pushed to just before
        pull.head = remote.head.sha
        pull.save(update_fields=["head"])
    pull.merge_commit = (remote.merge_commit_sha or "") if remote.merged else ""
    pull.close(PullRequest.State.MERGED if remote.merged else PullRequest.State.CLOSED)


def describe(pull: PullRequest, remote: payloads.PullDetails) -> None:
    pull.title, pull.target, pull.forge_url = remote.title, remote.base.ref, remote.html_url
    pull.branch = "" if remote.is_from_a_fork else remote.head.ref
    pull.labels = [label.name for label in remote.labels]


def _hold(repo: Repo, link: RepositoryLink, remote: payloads.PullDetails) -> str:
    config = link.project.config
    rules = config.measure
    targets = rules.target_branches or [config.default_branch, *config.release_branches]
    if not matches(remote.base.ref, targets):
        parents = link.project.pull_requests.filter(_owners_of(link.project, remote.base.ref))
        if rules.target_branches or not parents.exists():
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
        covers(name, rules.paths or ["*"]) and not covers(name, rules.ignore_paths)
        for name in names
    )
