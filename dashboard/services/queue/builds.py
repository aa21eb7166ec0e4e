"""Keeps a run's jobs from the workers until CI has built its commits."""

from datetime import datetime, timedelta

import httpx
from django.db import transaction
from django.utils import timezone

from benchmarks.addresses import is_loopback
from dashboard.services.broker import wake
from dashboard.services.queue.verdicts import announce_change
from dashboard.storage.projects.models import Project
from dashboard.storage.runs.models import UNFINISHED, ReadyBuild, Run, State

_TIMEOUT_SECONDS = 10


class BuildsUnreachable(Exception):
    pass


def hold_until_built(run: Run) -> None:
    """Hold a locked run's jobs while a build is missing, or else release them.

    When the wait is over, a worker tries anyway, so a wrong `[builds]` table traps no run.
    """
    if not run.config.builds:
        return
    sides = (
        {run.head: "head"} if run.kind == Run.Kind.DOCS else {run.base: "base", run.head: "head"}
    )
    built = ReadyBuild.objects.filter(project=run.project_id, commit__in=sides)
    run.awaited_builds = sorted({*sides} - {"", *built.values_list("commit", flat=True)})
    now, waiting = timezone.now(), run.jobs.filter(state=State.QUEUED)
    if run.awaited_builds:
        run.waiting_since = run.waiting_since or now
        names = " and ".join(f"{sides[commit]} {commit[:10]}" for commit in run.awaited_builds)
        waiting.update(not_before=build_deadline(run), activity=f"waiting for CI to build {names}")
    else:
        run.waiting_since = None
        waiting.update(not_before=now, activity="")
        wake(run.pool)
    run.save(update_fields=["awaited_builds", "waiting_since"])


def build_deadline(run: Run) -> datetime:
    since = run.waiting_since or timezone.now()
    return since + timedelta(minutes=run.config.subject.build_wait_minutes)


def awaited_commits(project: Project) -> set[str]:
    """The commits whose builds some run waits for."""
    return {commit for run in _held_runs(project) for commit in run.awaited_builds}


def note_built(project: Project, commit: str) -> None:
    ReadyBuild.objects.bulk_create(
        [ReadyBuild(project=project, commit=commit)], ignore_conflicts=True
    )
    for number in [run.pk for run in _held_runs(project) if commit in run.awaited_builds]:
        with transaction.atomic():
            if (run := Run.locked(number)).awaited_builds:
                hold_until_built(run)
                announce_change(run)


def look_for_builds(project: Project) -> None:
    """Ask `builds.url` for each awaited commit."""
    if not (template := project.config.builds and project.config.builds.url):
        return
    with httpx.Client(
        trust_env=not is_loopback(template), timeout=_TIMEOUT_SECONDS, follow_redirects=True
    ) as http:
        for commit in sorted(awaited_commits(project)):
            try:
                with http.stream(
                    "GET", template.replace("{sha}", commit)
                ) as answer:  # not its body
                    exists = answer.is_success
            except (httpx.HTTPError, httpx.InvalidURL) as error:
                raise BuildsUnreachable(
                    f"builds.url gave no answer ({type(error).__name__})"
                ) from None
            if exists:
                note_built(project, commit)


def _held_runs(project: Project) -> list[Run]:
    runs = project.runs.filter(state__in=UNFINISHED).exclude(awaited_builds=[])
    return list(runs.only("project", "awaited_builds").order_by("pk"))
