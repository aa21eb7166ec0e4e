"""Records what becomes known of CI's builds, and pairs the affected runs anew."""

from collections.abc import Callable
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta

import httpx
from django.db import transaction
from django.db.models import Q
from django.utils import timezone

from benchmarks.addresses import is_loopback
from benchmarks.git import GitError, GitStalled, Repository
from benchmarks.messages import Report
from dashboard.services.git.mirror import mirror_path, mirror_with
from dashboard.services.queue import scheduling
from dashboard.services.queue.pairing import MOST_ANCESTORS, forget_stale_build
from dashboard.services.queue.pulls import align_runs
from dashboard.storage.projects.models import Project, PullRequest, Refresh
from dashboard.storage.runs.models import UNFINISHED, Build, Run, State

Status = Build.Status
_TIMEOUT_SECONDS = 10
_GRACE = timedelta(minutes=5)  # for CI to start, or to end as it did for a later commit
_ASKED_FOR = timedelta(days=1)  # about a missing build, in case its workflow is run again
_POLLS_WHILE_MISSING = 10


class BuildsUnreachable(Exception):
    pass


@dataclass(frozen=True)
class BuildNews:
    status: Status
    problem: str = ""
    artifact_id: int | None = None
    from_fork: bool = False
    trial_merge: str = ""
    merged_into: str = ""


def look_for_builds(project: Project, ask: Callable[[Build], BuildNews], pause: timedelta) -> None:
    """Ask about the builds that are due, and then about any that are to stand in for them."""
    asked: set[int] = set()
    for _ in range(MOST_ANCESTORS):
        due = project.builds.filter(due_at__lte=timezone.now(), claimed="").exclude(pk__in=asked)
        if not (builds := list(due.exclude(status=Status.READY))):
            return
        for build in builds:
            asked.add(build.pk)
            if build.status == Status.AWAITED and not _waiting_for(project, build.commit):
                build.delete()
                continue
            news, now = ask(build), timezone.now()
            later: datetime | None = now + pause
            if news.status == Status.MISSING:
                poll = timedelta(seconds=project.config.poll_seconds)
                is_recent = now - build.since < _ASKED_FOR
                later = now + _POLLS_WHILE_MISSING * poll if is_recent else None
            project.builds.filter(pk=build.pk, due_at=build.due_at).update(due_at=later)
            note_build(project, build.commit, news)


@transaction.atomic
def note_build(project: Project, commit: str, news: BuildNews) -> None:
    project = Project.locked(project.pk)
    build, _ = project.builds.get_or_create(commit=commit)
    if news.status == build.status and not build.claimed:
        return
    was_missing, build.status, build.problem = (
        build.status == Status.MISSING,
        news.status,
        news.problem,
    )
    if news.status == Status.READY:
        build.due_at, build.trial_merge, build.from_fork = None, news.trial_merge, news.from_fork
        build.artifact_id = news.artifact_id
        # A trial merge into an ancestor has the commit's own files.
        is_own = news.merged_into and _mirror(project).is_ancestor(news.merged_into, commit)
        build.merged_into = "" if is_own else news.merged_into
    build.claimed = ""
    build.save()
    _pair_anew(project, commit, was_missing=was_missing)


def note_gone(project: Project, commit: str, problem: str) -> None:
    """Record a build as missing. CI's sign may say otherwise, so it is not asked again."""
    note_build(project, commit, BuildNews(Status.MISSING, problem))
    project.builds.filter(commit=commit).update(due_at=None)


def ask_again(project: Project, commit: str, *, at_once: bool = True) -> None:
    """Have the next poll ask about a commit, as some of its CI has just ended."""
    for pull in project.pull_requests.filter(head=commit) if at_once else []:
        if forget_stale_build(pull):
            Refresh.mark_on_commit(pull)
    lacking = project.builds.filter(commit=commit).exclude(status=Status.READY)
    if lacking.update(due_at=timezone.now()) and at_once:
        Project.objects.filter(pk=project.pk).update(next_poll_at=timezone.now())


def note_report(run: Run, report: Report) -> None:
    """Take in what a worker has found out about the builds. Call it without the run's lock."""
    project, commit = run.project, report.awaited
    given_up = project.builds.filter(commit=run.head, status=Status.MISSING)
    if report.state == "done" and not run.config.builds.is_watched and given_up.exists():
        note_build(project, run.head, BuildNews(Status.READY))
    if report.state != "waiting" or not commit or commit not in (run.head, run.base):
        return
    if report.found:
        with transaction.atomic():
            project = Project.locked(project.pk)
            project.builds.update_or_create(
                commit=commit, defaults={"claimed": report.found, "status": Status.AWAITED}
            )
            _pair_anew(project, commit)
            Project.objects.filter(pk=project.pk).update(next_poll_at=timezone.now())
    elif commit != run.head and _should_have_come(run):
        note_gone(project, commit, report.activity or "it did not come, though head's did")


def check_claims(project: Project) -> None:
    """Find out what the builds are that say that they are of another commit."""
    for build in project.builds.exclude(claimed=""):
        parents = parents_of(project, build.claimed)
        is_trial = parents[1:] == [build.commit] and _is_on_a_branch(project, parents[0])
        if is_trial or build.claimed == build.commit:
            merge = (build.claimed, parents[0]) if is_trial else ("", "")
            news = BuildNews(Status.READY, "", build.artifact_id, build.from_fork, *merge)
            note_build(project, build.commit, news)
        else:
            problem = f"its build is of {build.claimed[:10]}, which is no trial merge of it"
            note_gone(project, build.commit, problem)


def parents_of(project: Project, commit: str) -> list[str]:
    """A commit's parents, or none if the remote does not have it."""
    try:
        return mirror_with(project, {commit: ""}).parents(commit)
    except GitError as error:
        if isinstance(error, GitStalled) or "not our ref" not in str(error):
            raise
        return []


def has_had_time_to_start(project: Project, build: Build) -> bool:
    first_seen = min(build.since, _committed_at(project, build.commit) + _ASKED_FOR)
    return timezone.now() - first_seen > _GRACE


def look_at_url(project: Project) -> None:
    """Ask `builds.url` for each awaited commit."""
    if not (template := project.config.builds.url):
        return

    def ask(build: Build) -> BuildNews:
        try:
            with http.stream("GET", template.replace("{sha}", build.commit)) as answer:
                if answer.is_success:  # its body is not read
                    return BuildNews(Status.READY)
        except (httpx.HTTPError, httpx.InvalidURL) as error:
            raise BuildsUnreachable(f"builds.url gave no answer ({type(error).__name__})") from None
        lone = [run for run in _waiting_for(project, build.commit) if len(run.awaited_builds) == 1]
        is_late = any(run.head != build.commit and _should_have_come(run) for run in lone)
        if is_late and answer.is_client_error:
            return BuildNews(Status.MISSING, "builds.url does not have it, though it has head")
        return BuildNews(Status(build.status), build.problem)

    options = {"trust_env": not is_loopback(template), "follow_redirects": True}
    with httpx.Client(timeout=_TIMEOUT_SECONDS, **options) as http:  # type: ignore[arg-type]
        look_for_builds(project, ask, timedelta(0))


def _should_have_come(run: Run) -> bool:
    """Whether base's build is overdue, now that head's is there. It was committed before head."""
    head = run.project.builds.get_or_create(commit=run.head)[0]
    if not head.ready_at:
        head.ready_at = timezone.now()
        head.save(update_fields=["ready_at"])
    head_took = max(timedelta(0), head.ready_at - run.created_at)
    return timezone.now() > _committed_at(run.project, run.base) + 1.5 * head_took + _GRACE


def _pair_anew(project: Project, commit: str, *, was_missing: bool = False) -> None:
    runs = project.runs.filter(Q(head=commit) | Q(base=commit), state__in=UNFINISHED)
    for number in (
        runs.exclude(kind=Run.Kind.PULL_REQUEST).order_by("pk").values_list("pk", flat=True)
    ):
        scheduling.pair_again(Run.locked(number))
    concerned = Q(head=commit) | Q(pk__in=runs.values("pull_request"))
    if was_missing:
        concerned |= Q(base=commit) | Q(paired__merged_into=commit)
        given_up = project.runs.filter(head=commit, kind=Run.Kind.BRANCH, state=State.CANCELLED)
        scheduling.queue_again([run for run in given_up if run.pairing.unbuilt])
    for pull in project.pull_requests.filter(concerned, state=PullRequest.State.OPEN):
        before = pull.paired
        align_runs(pull)
        if pull.paired != before:
            Refresh.mark_on_commit(pull)


def _waiting_for(project: Project, commit: str) -> list[Run]:
    return list(project.runs.filter(Q(head=commit) | Q(base=commit), state__in=UNFINISHED))


def _mirror(project: Project) -> Repository:
    return Repository(mirror_path(project))


def _is_on_a_branch(project: Project, commit: str) -> bool:
    return bool(
        _mirror(project).run("for-each-ref", "--count=1", f"--contains={commit}", "refs/heads")
    )


def _committed_at(project: Project, commit: str) -> datetime:
    try:
        seconds = int(_mirror(project).run("log", "-1", "--format=%ct", commit))
        return datetime.fromtimestamp(min(seconds, timezone.now().timestamp()), UTC)
    except (GitError, ValueError):
        return timezone.now()
