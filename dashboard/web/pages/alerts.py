"""Alerts, their triage, and bisections."""

import json

from django import forms
from django.db import transaction
from django.db.models import Q
from django.http import HttpRequest, HttpResponse

from benchmarks.digest import digest
from dashboard.reports.charts.choosing import group
from dashboard.services.alerts.bisecting import stop_bisection, trials_of
from dashboard.services.alerts.triage import as_shown, triage
from dashboard.services.audit import Actor
from dashboard.services.errors import Declined
from dashboard.storage.alerts.models import (
    NEWEST_FIRST,
    UNRESOLVED,
    Alert,
    Bisection,
    ChangePoint,
    Kind,
)
from dashboard.storage.projects.models import Role
from dashboard.storage.results.models import OF_SPEED
from dashboard.storage.search import containing, equalling
from dashboard.web.access import action, cleaned, named_project, owned, show
from dashboard.web.choices import require_known
from dashboard.web.paging import page_of, whole_number

_SHOWN = 30
_CHARTS_SHOWN = 3
_MARGIN = 80  # commits drawn on each side of an alert


class TriageForm(forms.Form):
    status = forms.ChoiceField(choices=Alert.Status.choices, required=False)
    owner = forms.CharField(max_length=150, required=False)
    note = forms.CharField(max_length=10_000, required=False)

    def clean_note(self) -> str:
        return str(self.cleaned_data["note"]).replace("\r\n", "\n")


class SeenForm(forms.Form):
    seen = forms.JSONField(required=False)


def alert_list(request: HttpRequest, name: str) -> HttpResponse:
    project, query = named_project(request, name), request.GET
    alerts = project.alerts.all()
    if text := query.get("q", "").strip():
        changed = ChangePoint.objects.filter(
            containing("series__case", text), series__project=project
        )
        alerts = alerts.filter(containing("title", text) | Q(pk__in=changed.values("alert")))
    require_known("status", query.get("status"), [*Alert.Status.values, "all"])
    if (status := query.get("status")) != "all":
        alerts = alerts.filter(status__in=[status] if status else UNRESOLVED)
    if owner := query.get("owner", "").strip():
        alerts = alerts.filter(equalling("owner", owner))
    alerts = alerts.select_related("since", "until").order_by(NEWEST_FIRST, "-pk")
    page = page_of(request, alerts)
    bisections = project.bisections.defer("commits", "trials")
    latest = {each.alert_id: each for each in bisections.filter(alert__in=page.rows).order_by("pk")}
    return show(
        request,
        "alerts.html",
        project,
        page=page,
        rows=[(alert, latest.get(alert.pk), _digest(alert)) for alert in page.rows],
        statuses=Alert.Status.values,
        bisections=bisections.filter(alert=None).order_by("-pk")[:10],
    )


def alert_detail(request: HttpRequest, number: int) -> HttpResponse:
    alert = owned(request, Alert.objects.select_related("since", "until"), number)
    project, first, last = alert.project, alert.since.place, alert.until.place
    change_points = sorted(
        alert.change_points.select_related("series__testbed"),
        key=lambda change_point: -abs(change_point.change),
    )
    keys = [change_point.series.benchmark_key for change_point in change_points[:_CHARTS_SHOWN]]
    related = project.series.filter(case__in=[key[0] for key in keys]).select_related("testbed")
    if alert.kind == Kind.GOAL:
        timed = project.series.filter(
            case=alert.case, branch="", testbed=int(alert.goal.partition(" ")[0])
        )
        related = timed.filter(OF_SPEED)
        keys = [series.benchmark_key for series in related]
    commits = project.commits_on(alert.branch).filter(at__gt=first, at__lte=last).order_by("-at")
    bisections = list(alert.bisections.order_by("-pk"))
    return show(
        request,
        "alert.html",
        project,
        live=any(each.state == Bisection.State.RUNNING for each in bisections),
        alert=alert,
        seen=json.dumps(as_shown(alert)),
        change_points=change_points[:100],
        charts=group(series for series in related if series.benchmark_key in keys),
        window=f"from={max(1, first - _MARGIN)}&to={last + _MARGIN}",
        commits=commits[:_SHOWN],
        pull=alert.until.find_pull_request() if alert.commits == 1 else None,
        bisections=[(each, _trials(each)) for each in bisections],
        statuses=Alert.Status.values,
    )


def bisection(request: HttpRequest, number: int) -> HttpResponse:
    found = owned(request, Bisection.objects.all(), number)
    running = found.state == Bisection.State.RUNNING
    return show(
        request,
        "bisection.html",
        found.project,
        live=running,
        bisection=found,
        trials=_trials(found),
    )


def _trials(bisection: Bisection) -> list[dict[str, object]]:
    shas = bisection.commits
    return [
        dict(trial, base=shas[trial.base], head=shas[trial.head]) for trial in trials_of(bisection)
    ]


@action
def stop(request: HttpRequest, number: int) -> tuple[str, str]:
    return stop_bisection(
        Actor.of(request), owned(request, Bisection.objects.all(), number, Role.MAINTAINER)
    ), ""


@action
def triage_one(request: HttpRequest, number: int) -> tuple[str, str]:
    alert = owned(request, Alert.objects.all(), number, Role.MAINTAINER)
    changes = cleaned(TriageForm(request.POST))
    seen = cleaned(SeenForm(request.POST))["seen"]
    changes["status"] = changes["status"] or None
    triage(Actor.of(request), alert, **changes, seen=seen if isinstance(seen, dict) else {})
    return "Saved.", alert.get_absolute_url()


@action
def triage_many(request: HttpRequest, name: str) -> tuple[str, str]:
    """Triage the ticked alerts. An empty field leaves each alert's value as it is."""
    project = named_project(request, name, Role.MAINTAINER)
    changes = {key: value or None for key, value in cleaned(TriageForm(request.POST)).items()}
    numbers = [number for text in request.POST.getlist("alert") if (number := whole_number(text))]
    if not (alerts := list(project.alerts.filter(pk__in=numbers))):
        raise Declined("Tick at least one alert.")
    if not any(changes.values()):
        raise Declined("Choose a status, or give an owner or a note.")
    with transaction.atomic():
        for alert in project.alerts.select_for_update(no_key=True).filter(pk__in=numbers):
            if request.POST.get(f"seen-{alert.pk}") != _digest(alert):
                raise Declined(
                    f"Nothing was saved: alert {alert.pk} changed meanwhile. Look again."
                )
            # The list shows only the start of a note, so this one goes below it.
            note = changes["note"] and f"{alert.note}\n{changes['note']}".strip()
            triage(Actor.of(request), alert, changes["status"], changes["owner"], note)
    return f"Saved {len(alerts)} alert{'s' * (len(alerts) > 1)}.", ""


def _digest(alert: Alert) -> str:
    return digest(alert.status, alert.owner)
