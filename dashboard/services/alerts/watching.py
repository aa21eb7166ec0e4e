"""Reports problems that are not change points: a broken branch, a dead pool, stale results."""

import itertools
from dataclasses import dataclass
from datetime import timedelta

from django.db.models import Max, QuerySet
from django.urls import reverse
from django.utils import timezone

from benchmarks.config.plans import rules_for
from benchmarks.messages import ANY_POOL
from benchmarks.records.evidence import Side
from benchmarks.records.verdict import BASE_BROKEN, Verdict
from dashboard.services.alerts.goals import check_goals
from dashboard.services.alerts.grouping import subject_of
from dashboard.services.alerts.notices import announce
from dashboard.services.queue.estimates import unserved_pools
from dashboard.storage.projects.models import Project
from dashboard.storage.runs.models import Job, JobTrigger, Run, State, Testbed, Worker

_DEAD_AFTER = timedelta(minutes=15)
_RUNS_READ = 50


def watch(project: Project) -> None:
    _watch_branch(project)
    _watch_uploads(project)
    _watch_pools(project)
    _watch_remote(project)
    _watch_freshness(project)
    check_goals(project)


@dataclass(frozen=True)
class Breakage:
    """A Breakage is the first broken commit of the default branch, and the run that saw it."""

    commit: str
    run: Run


def branch_breakages(project: Project) -> list[Breakage]:
    """Where the default branch is broken now: by its own runs, or as a pull request's base."""
    runs = _branch_runs(project)
    recent = list(runs.exclude(verdict="").order_by("-pk")[:_RUNS_READ])
    found = []
    for pool, is_scheduled in itertools.product(project.config.measuring_pools, (False, True)):
        own = [
            run
            for run in recent
            if run.worst and (run.pool, run.trigger == JobTrigger.SCHEDULE) == (pool, is_scheduled)
        ]
        broken = list(itertools.takewhile(lambda run: run.worst.get("breaks_head"), own))
        if broken and broken[0].verdict == Verdict.BROKEN:
            first = next((r for r in broken if r.worst["at_fault"] == Side.HEAD), broken[-1])
            found.append(Breakage(first.head, first))
    # The tip's own run may be far back in the queue.
    if not found and not any(run.head == project.tip for run in recent):
        based = project.runs.filter(verdict=BASE_BROKEN, base=project.tip).order_by("-pk")
        found += [Breakage(run.base, run) for run in based[:1]]
    return found


def _branch_runs(project: Project) -> QuerySet[Run]:
    runs = project.runs.filter(kind=Run.Kind.BRANCH, branch="").exclude(
        trigger=JobTrigger.REQUEST, is_rerun=False
    )
    return runs.exclude(priority=Run.Priority.IDLE)


def _watch_branch(project: Project) -> None:
    """Announce a broken default branch once, keyed by the first of its broken commits."""
    for each in branch_breakages(project):
        told = project.notices.filter(key__startswith="broken ").order_by("pk").last()
        is_known = told and not _was_mended_since(project, told.key.removeprefix("broken "))
        if not is_known:
            case, path = each.run.worst["case"], each.run.get_absolute_url()
            _tell_of_breakage(project, each.commit, each.commit, case, path)


def _was_mended_since(project: Project, commit: str) -> bool:
    runs = _branch_runs(project)
    if not (first := runs.filter(head=commit).order_by("pk").first()):
        return True
    return runs.filter(pk__gte=first.pk, worst__breaks_head=False).exists()


def _watch_remote(project: Project) -> None:
    since = project.stalled_since
    if since and timezone.now() - since > _DEAD_AFTER:
        text = f"The repository has not answered since {since:%Y-%m-%d %H:%M} UTC."
        announce(project, f"stalled {since}", text, project.get_absolute_url())


def _watch_uploads(project: Project) -> None:
    """Announce a breakage in uploads once, keyed by the series' last commit with a value."""
    newest = project.uploads.filter(pull_key="", void=None).order_by("-pk")[:_RUNS_READ]
    for upload in reversed([each for each in newest.defer("notes") if each.broken]):
        failed = upload.results.filter(value=None, series__last_position__isnull=False)
        results = list(failed.select_related("series").order_by("pk")[:_RUNS_READ])
        since = timezone.now() - timedelta(days=max(1, project.config.recent_days))
        recent = project.commits.filter(sha__in={r.sha for r in results}, committed_at__gt=since)
        positions = dict(recent.values_list("sha", "position"))
        for result in results:
            if rules_for(project.measuring.config, result.series.case).muted:
                continue
            if (positions.get(result.sha) or 0) > (good := result.series.last_position or 0):
                _tell_of_breakage(
                    project,
                    f"after {good}",
                    result.sha,
                    subject_of(project, result.series),
                    upload.get_absolute_url(),
                )
                break


def _tell_of_breakage(project: Project, key: str, sha: str, case: str, path: str) -> None:
    text = f"{project.config.default_branch} is broken at {sha[:10]}, in {case}."
    announce(project, f"broken {key}", text, path)


def _watch_pools(project: Project) -> None:
    long_ago = timezone.now() - _DEAD_AFTER
    for pool in unserved_pools(project):
        workers = Worker.objects.filter(pool__in=[pool, ANY_POOL])
        last = workers.aggregate(seen=Max("seen_at"), busy=Max("busy_at"))
        waiting = Job.objects.filter(state=State.QUEUED, run__project=project, run__pool=pool)
        is_new = last["seen"] and long_ago < last["seen"] < timezone.now() - _DEAD_AFTER / 10
        if waiting.filter(not_before__lt=long_ago).exists() and not is_new:
            text = f"Pool {pool} has work, and no live worker that can take it."
            announce(project, f"dead {pool} {last['busy']}", text, reverse("workers"))


def _watch_freshness(project: Project) -> None:
    """Announce testbeds with no recent result although the branch has newer commits."""
    days = project.config.alerts.stale_days
    limit = timezone.now() - timedelta(days=days)
    charted = project.series.filter(branch="").exclude(last_position=None).values("testbed")
    for newest in charted.annotate(position=Max("last_position"), at=Max("changed_at")):
        if newest["at"] is None or newest["at"] > limit:
            continue
        following = project.commits.filter(position=newest["position"] + 1).first()
        # What had ended well before it arrived here is an import of retired hardware.
        if following and newest["at"] - timedelta(days=days) < following.committed_at < limit:
            testbed = Testbed.objects.get(pk=newest["testbed"])
            text = (
                f"{testbed} has had no result for {days:g} days, although there are newer commits."
            )
            announce(
                project,
                f"stale {testbed.pk} {following.position}",
                text,
                project.get_absolute_url(),
            )
