"""Pools, workers, the queue, and each testbed's calibrations."""

from datetime import datetime
from typing import Any

from django import forms
from django.core.exceptions import PermissionDenied
from django.http import Http404, HttpRequest, HttpResponse
from django.shortcuts import get_object_or_404, render

from benchmarks.messages import ANY_POOL
from dashboard.reports.pool_view import pools_of, view_pools
from dashboard.reports.usage import DAYS, attempts_of, sum_usage, sum_waits
from dashboard.services import actions
from dashboard.services.audit import Actor
from dashboard.services.results.calibration import describe_calibration
from dashboard.services.roles import projects_of
from dashboard.storage.projects.models import Project, Role
from dashboard.storage.runs.models import Job, State, Testbed, Worker
from dashboard.web.access import action, cleaned
from dashboard.web.choices import require_known

_SHOWN = 50


class SpanForm(forms.Form):
    start = forms.DateTimeField(label="From (UTC)")
    end = forms.DateTimeField(label="To (UTC)")
    reason = forms.CharField(max_length=500)

    def clean_end(self) -> datetime:
        start, end = self.cleaned_data.get("start"), self.cleaned_data["end"]
        if start and end <= start:
            raise forms.ValidationError("It must be after the start.")
        assert isinstance(end, datetime)
        return end


def worker_list(request: HttpRequest) -> HttpResponse:
    projects, is_superuser = projects_of(request.user), request.user.is_superuser
    waiting = Job.objects.filter(state=State.QUEUED, run__project__in=projects).order_by(
        "turn_at", "pk"
    )
    administered = pools_of(projects_of(request.user, Role.ADMIN))
    days = request.GET.get("days") or "7"
    require_known("days", days, map(str, DAYS))
    attempts = attempts_of(projects, int(days))
    context: dict[str, Any] = {
        "live": True,
        "days": int(days),
        "spans": DAYS,
        "usage": (usage := sum_usage(attempts)),
        "gpu_hours": sum(row.gpu_hours for row in usage),
        "hours": sum(row.hours for row in usage),
        "waits": sum_waits(attempts),
        "pools": view_pools(projects, every_worker=is_superuser),
        "queue": waiting.select_related("run__project", "run__pull_request").defer(
            "journal", "planned"
        )[:_SHOWN],
        "administered": [*administered, ANY_POOL] if administered else [],
        "maintained": [project.pk for project in projects_of(request.user, Role.MAINTAINER)],
    }
    return render(request, "workers.html", context)


def testbed(request: HttpRequest, number: int) -> HttpResponse:
    found, visible = get_object_or_404(Testbed, pk=number), projects_of(request.user)
    jobs = Job.objects.filter(testbed=found)
    projects = [
        p
        for p in visible
        if p.series.filter(testbed=found).exists() or jobs.filter(run__project=p).exists()
    ]
    serves = Worker.objects.filter(
        testbed=found, pool__in=[*pools_of(visible), ANY_POOL] if visible else []
    )
    if not (projects or serves.exists() or request.user.is_superuser):
        raise Http404
    calibrations = found.calibrations.filter(run__project__in=projects)
    context = {
        "testbed": found,
        "summaries": [(each, describe_calibration(found, each.pk)) for each in projects],
        "calibrations": calibrations.select_related("run__project").order_by("-pk")[:_SHOWN],
    }
    return render(request, "testbed.html", context)


def administered_by(request: HttpRequest, worker: Worker) -> list[Project]:
    """The projects in which the visitor is admin of this worker."""

    def served(projects: list[Project]) -> list[Project]:
        return [each for each in projects if worker.pool in (*each.config.pools, ANY_POOL)]

    if request.user.is_superuser:
        return projects_of(request.user)
    if not served(projects_of(request.user)):
        raise Http404
    if projects := served(projects_of(request.user, Role.ADMIN)):
        return projects
    raise PermissionDenied("This needs the role admin in a project that the worker serves.")


@action
def pause(request: HttpRequest, number: int) -> tuple[str, str]:
    administered_by(request, worker := get_object_or_404(Worker, pk=number))
    return actions.pause(Actor.of(request), worker, paused=request.POST.get("paused") != "no"), ""


@action
def void(request: HttpRequest, number: int) -> tuple[str, str]:
    projects = administered_by(request, worker := get_object_or_404(Worker, pk=number))
    form = cleaned(SpanForm(request.POST))
    span = form["start"], form["end"]
    return actions.void_worker(Actor.of(request), projects, worker, span, form["reason"]), ""
