"""Reports problems that are not change points: a broken branch, a dead pool, stale results."""

from datetime import timedelta

from django.db.models import Max
from django.urls import reverse
from django.utils import timezone

from benchmarks.messages import ANY_POOL
from benchmarks.records.evidence import Side
from benchmarks.records.verdict import Verdict
from dashboard.services.alerts.notices import announce
from dashboard.services.queue.estimates import unserved_pools
from dashboard.storage.projects.models import Project
from dashboard.storage.runs.models import Job, Run, State, Testbed, Worker

_DEAD_AFTER = timedelta(minutes=15)
_RUNS_READ = 50


def watch(project: Project) -> None:
    _watch_branch(project)
    _watch_uploads(project)
    _watch_pools(project)
    _watch_freshness(project)


def _watch_branch(project: Project) -> None:
    """Announce a broken default branch once, keyed by the first run in the row of broken ones."""
    runs = project.runs.filter(kind=Run.Kind.BRANCH).exclude(priority=Run.Priority.IDLE)
    recent = list(runs.exclude(verdict="").order_by("-pk")[:_RUNS_READ])
    for pool in project.config.measuring_pools:
        first = None
        for run in (each for each in recent if each.pool == pool and each.worst):
            if run.verdict != Verdict.BROKEN or not run.worst.get("breaks_head"):
                break
            first = run
            if run.worst["at_fault"] == Side.HEAD:
                break
        else:
            first = first if len(recent) < _RUNS_READ else None  # it was told long ago
        if first:
            case = first.worst["case"]
            _tell_of_breakage(project, first.head, first.head, case, first.get_absolute_url())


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
            if (positions.get(result.sha) or 0) > (good := result.series.last_position or 0):
                _tell_of_breakage(
                    project,
                    f"after {good}",
                    result.sha,
                    result.series.case,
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
    charted = project.series.exclude(last_position=None).values("testbed")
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
