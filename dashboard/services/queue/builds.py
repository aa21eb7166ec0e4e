"""Keeps a run's jobs from the workers until CI has built its commits."""

from datetime import datetime, timedelta

from django.utils import timezone

from dashboard.services.broker import wake
from dashboard.storage.runs.models import Build, Run, State


def hold_until_built(run: Run) -> None:
    """Hold a locked run's jobs while a build is awaited, or else release them.

    When the wait is over, a worker tries anyway, so a wrong `[builds]` table traps no run.
    """
    sides = {run.head: "head"}
    if run.base and run.kind != Run.Kind.DOCS:
        sides = {run.base: "base"} | sides
    builds = Build.objects.filter(project=run.project_id, commit__in=sides)
    if run.pairing.from_source:
        awaited = []
    elif run.config.builds.is_watched:
        _expect(run.project_id, sides.keys() - {each.commit for each in builds})
        awaited = [each.commit for each in builds.filter(status=Build.Status.AWAITED)]
    else:
        awaited = [each.commit for each in builds.exclude(claimed="")]
    if not (awaited or run.awaited_builds or run.waiting_since):
        return
    now, waiting = timezone.now(), run.jobs.filter(state=State.QUEUED)
    if awaited:
        run.waiting_since = run.waiting_since or now
        names = " and ".join(f"{sides[each]} {each[:10]}" for each in sides if each in awaited)
        waiting.update(not_before=build_deadline(run), activity=f"waiting for CI to build {names}")
    else:
        run.waiting_since = None
        waiting.update(not_before=now, activity="")
        wake(run.pool)
    run.awaited_builds = sorted(awaited)
    run.save(update_fields=["awaited_builds", "waiting_since"])


def build_deadline(run: Run) -> datetime:
    since = run.waiting_since or timezone.now()
    return since + timedelta(minutes=run.config.subject.build_wait_minutes)


def _expect(project: int, commits: set[str]) -> None:
    if commits:
        new = [Build(project_id=project, commit=commit) for commit in commits]
        Build.objects.bulk_create(new, ignore_conflicts=True)
