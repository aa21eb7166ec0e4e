"""Learns from GitHub Actions whether a commit is built, and which commit a build really is."""

from datetime import datetime, timedelta
from functools import partial

from django.utils import timezone

from dashboard.forges.github import payloads
from dashboard.forges.github.repository import Repo, missing_is_fine
from dashboard.services.git.mirror import mirror_with
from dashboard.services.queue.build_news import BuildNews, has_had_time_to_start, look_for_builds
from dashboard.storage.github.models import PullRequestSync, RepositoryLink
from dashboard.storage.projects.models import Project, PullRequest
from dashboard.storage.runs.models import Build

Status = Build.Status
_POLLS_WITH_WEBHOOKS = 10
_TRIAL_MERGES_KEPT = 10
_CLOCKS_DIFFER = timedelta(seconds=5)
# In the other events, a workflow run's head_sha need not be what it checked out.
_OF_ITS_COMMIT = ("push", "workflow_dispatch", "schedule", "merge_group", "release", "create")


def look_for_ci_builds(repo: Repo, link: RepositoryLink) -> None:
    project = link.project
    pause = project.config.poll_seconds * _POLLS_WITH_WEBHOOKS if link.gets_webhooks else 0
    ask = _find_artifact if project.config.builds.artifact else _find_check
    look_for_builds(project, partial(ask, repo, project), timedelta(seconds=pause))


def remember_trial_merge(
    repo: Repo, pull: PullRequest, sync: PullRequestSync, remote: payloads.PullDetails
) -> None:
    """Note GitHub's trial merge while head is being built. A workflow run does not name it."""
    builds, sha = pull.project.config.builds, remote.merge_commit_sha
    awaited = pull.project.builds.filter(commit=pull.head).exclude(status=Status.READY)
    if not (builds.artifact and builds.trial_merges and sha and awaited.exists()):
        return
    if all(each["sha"] != sha for each in sync.trial_merges):
        with missing_is_fine():
            commit = repo.read(payloads.CommitDetails, f"/commits/{sha}", per_page=1)
            made = commit.commit.committer and commit.commit.committer.date
            if len(commit.parents) == 2:
                into, head = (each.sha for each in commit.parents)
                at = (made or timezone.now()).isoformat()
                sync.trial_merges.append({"sha": sha, "into": into, "head": head, "at": at})
                del sync.trial_merges[:-_TRIAL_MERGES_KEPT]
                sync.save(update_fields=["trial_merges"])


def _find_check(repo: Repo, project: Project, build: Build) -> BuildNews:
    name, checks = project.config.builds.check or "", []
    with missing_is_fine():
        checks = repo.check_runs(build.commit, check_name=name)
    if any(each.conclusion == "success" for each in checks):
        return BuildNews(Status.READY)
    if any(each.status != "completed" for each in checks):
        return BuildNews(Status.AWAITED)
    runs = repo.workflow_runs(build.commit)
    problem = f"the check {name} {'did not pass' if checks else 'did not run'}"
    return _unless_coming(project, build, runs, problem, has_ended=bool(checks))


def _find_artifact(repo: Repo, project: Project, build: Build) -> BuildNews:
    name, runs = project.config.builds.artifact or "", repo.workflow_runs(build.commit)
    pulls = project.pull_requests.filter(head=build.commit)
    pull = pulls.filter(state=PullRequest.State.OPEN).first() or pulls.first()
    is_proposed = pull and not project.commits.filter(sha=build.commit).exists()
    events = [*_OF_ITS_COMMIT, *["pull_request"] * bool(is_proposed)]
    usable = [run for run in runs if run.event in events]
    problem = f"CI left no artifact {name}"
    for run in sorted(usable, key=lambda run: (run.event == "pull_request", -run.id)):
        artifacts = repo.artifacts_of(run, name)
        problem = f"its artifact {name} has expired" if artifacts else problem
        if live := [each.id for each in artifacts if not each.expired]:
            is_trial = run.event == "pull_request" and project.config.builds.trial_merges
            merge = _trial_merge(pull, run) if pull and is_trial else ("", "")
            from_fork = run.head_repository is None or run.head_repository != run.repository
            return BuildNews(Status.READY, "", max(live), from_fork, *merge)
    return _unless_coming(project, build, runs, problem)


def _unless_coming(
    project: Project,
    build: Build,
    runs: list[payloads.WorkflowRun],
    problem: str,
    *,
    has_ended: bool = False,
) -> BuildNews:
    if any(run.status != "completed" for run in runs):
        return BuildNews(Status.AWAITED)
    if runs or has_ended or has_had_time_to_start(project, build):
        return BuildNews(Status.MISSING, problem)
    return BuildNews(Status.AWAITED)


def _trial_merge(pull: PullRequest, run: payloads.WorkflowRun) -> tuple[str, str]:
    """The trial merge that a workflow run checked out, if it is known, and its first parent."""
    began = (run.created_at or timezone.now()) + _CLOCKS_DIFFER
    sync = PullRequestSync.objects.filter(pull_request=pull).first()
    seen = [
        (each["sha"], each["into"])
        for each in (sync.trial_merges if sync else [])
        if each["head"] == pull.head and datetime.fromisoformat(each["at"]) <= began
    ]
    named = [("", each.base.sha) for each in run.pull_requests or [] if each.head.sha == pull.head]
    target = f"refs/heads/{pull.target}"
    if found := seen[-1:] or named[:1]:
        mirror_with(pull.project, {pull.head: pull.ref, found[0][1]: target})
        return found[0]
    mirror = mirror_with(pull.project, {pull.head: pull.ref})
    before = f"--before={began.isoformat()}"
    return "", mirror.run("rev-list", "-1", "--first-parent", "--ignore-missing", before, target)
