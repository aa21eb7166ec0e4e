"""The plain git forge: makes the database match a remote, and queues what is new."""

import contextlib
from dataclasses import asdict
from datetime import timedelta

from django.conf import settings
from django.db import transaction
from django.utils import timezone
from filelock import FileLock, Timeout

from benchmarks.digest import digest
from benchmarks.git import GitError, Repository
from dashboard.forges.remote import BranchCommit, Proposal, Remote
from dashboard.projects.models import Commit, Project, PullRequest
from dashboard.runs import scheduling
from dashboard.runs.models import UNFINISHED, Run

_MOST_NEW_COMMITS = 1000


def poll(project: Project) -> None:
    """Does nothing while another poll of the project is under way."""
    path = settings.PACELINE_HOME / "mirrors" / f"{digest(project.name)}.git"
    path.parent.mkdir(exist_ok=True)
    with contextlib.suppress(Timeout), FileLock(path.with_suffix(".lock"), timeout=0):
        problem = ""
        try:
            project.refresh_from_db()
            remote = Remote(Repository.mirror(path), project.config)
            tip = remote.fetch()
            _follow_pull_requests(project, remote, tip)
            if tip != project.tip:
                _follow_default_branch(project, remote.first_parents(tip, _MOST_NEW_COMMITS))
        except GitError as error:
            problem = str(error)
        Project.objects.filter(pk=project.pk).update(polled_at=timezone.now(), poll_error=problem)


def _follow_pull_requests(project: Project, remote: Remote, tip: str) -> None:
    known = {pull.key: pull for pull in project.pull_requests.all()}
    since = timezone.now() - timedelta(days=project.config.recent_days)
    unmeasured = []
    for proposal in remote.proposals(tip):
        pull = known.pop(proposal.key, None) or PullRequest(project=project, key=proposal.key)
        if pull.head == proposal.head and pull.state != PullRequest.State.CLOSED:
            if proposal.merged and pull.state == PullRequest.State.OPEN:
                _close(pull, PullRequest.State.MERGED)
            continue
        _describe(pull, proposal)
        stale = not project.tip and proposal.committed_at < since
        if not (stale or proposal.merged) and (base := remote.merge_base(tip, pull.head)):
            _open(pull, base, remote.first_subject(base, pull.head))
        elif pull.pk:
            _close(pull, PullRequest.State.MERGED if proposal.merged else PullRequest.State.DORMANT)
        else:
            pull.state = PullRequest.State.DORMANT
            unmeasured.append(pull)
    PullRequest.objects.bulk_create(unmeasured, batch_size=500)
    for gone in known.values():
        if gone.state == PullRequest.State.OPEN:
            merged = remote.merge_base(tip, gone.head) == gone.head
            _close(gone, PullRequest.State.MERGED if merged else PullRequest.State.CLOSED)


def _describe(pull: PullRequest, proposal: Proposal) -> None:
    pull.ref, pull.head, pull.author = proposal.ref, proposal.head, proposal.author[:200]
    pull.title = pull.title or proposal.subject[:500]
    pull.trusted = proposal.on_a_branch or pull.project.config.trust_all_pull_requests
    pull.pushed_at = timezone.now()


@transaction.atomic
def _open(pull: PullRequest, base: str, title: str) -> None:
    pull.project = Project.objects.select_for_update().get(pk=pull.project_id)
    pull.state, pull.base, pull.title = PullRequest.State.OPEN, base, title[:500]
    pull.save()
    scheduling.queue_pull_request(pull)


@transaction.atomic
def _close(pull: PullRequest, state: PullRequest.State) -> None:
    pull.state = state
    pull.save()
    scheduling.cancel(pull.runs.all(), f"the pull request is {state}")


@transaction.atomic
def _follow_default_branch(project: Project, history: list[BranchCommit]) -> None:
    project = Project.objects.select_for_update().get(pk=project.pk)
    placed = project.commits.filter(position__isnull=False)
    still_placed = set(
        placed.filter(position__gte=history[-1].position).values_list("sha", "position")
    )
    fresh = [each for each in history if (each.sha, each.position) not in still_placed]
    gone = [sha for sha, _ in still_placed - {(each.sha, each.position) for each in history}]
    placed.filter(sha__in=gone).update(position=None)
    rewritten = project.runs.filter(kind=Run.Kind.BRANCH, state__in=UNFINISHED, head__in=gone)
    scheduling.cancel(rewritten, "the commit left the default branch")
    commits = [Commit(project=project, **asdict(each)) for each in reversed(fresh)]
    Commit.objects.bulk_create(
        commits,
        batch_size=500,
        update_conflicts=True,
        update_fields=["position"],
        unique_fields=["project", "sha"],
    )
    scheduling.queue_commits(project, commits if project.tip else commits[-1:])
    project.tip = history[0].sha
    project.save(update_fields=["tip"])
