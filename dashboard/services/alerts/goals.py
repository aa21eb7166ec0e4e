"""Raises an alert when the default branch falls below a goal or a floor, whatever the cause."""

from django.db import transaction

from dashboard.services.alerts.grouping import acceptances_within
from dashboard.services.alerts.notices import announce
from dashboard.services.results.relative import (
    LEVEL_POINTS,
    CaseSpeed,
    RelativeSpeed,
    has_goals,
    relative_speeds,
)
from dashboard.storage.alerts.models import Alert, Kind
from dashboard.storage.projects.models import Project

# How far below it must be: by a median of several points, or by fewer. The reference has one
# launch a point, and a level at the very goal must not raise an alert again and again.
_SURE, _SURE_AT_ONCE = 0.98, 0.85


def check_goals(project: Project) -> None:
    standing = {each.goal: each for each in project.alerts.filter(kind=Kind.GOAL, finding="")}
    speeds = relative_speeds(project) if has_goals(project) else []
    with transaction.atomic():
        for each in speeds:
            alert = standing.pop(key := f"{each.testbed.pk} {each.reference}", None)
            if alert and each.meets_goal and not each.below_floors:
                _close(alert, Alert.Finding.RECOVERED, Alert.Status.FIXED)
            elif not alert and (title := _crossing(each)):
                _open(project, key, title, each)
        for alert in standing.values():
            _close(alert, Alert.Finding.WITHDRAWN, Alert.Status.INVALID)


def _is_surely_below(speed: float, limit: float | None, points: int) -> bool:
    return speed < (limit or 0) * (_SURE if points >= LEVEL_POINTS else _SURE_AT_ONCE)


def _crossing(standing: RelativeSpeed) -> str:
    against = f"the speed of {standing.label} on {standing.testbed}"
    points = min(each.points for each in standing.cases)
    if _is_surely_below(standing.speed, standing.goal, points):
        return f"{standing.speed:.2f} of {against}, below the goal of {standing.goal:g}"
    below = [
        each for each in standing.cases if _is_surely_below(each.speed, each.floor, each.points)
    ]
    if not below:
        return ""
    worst, more = below[0], f", and {len(below) - 1} more" if len(below) > 1 else ""
    return f"{worst.case}: {worst.speed:.2f} of {against}, below its floor of {worst.floor:g}{more}"


def _open(project: Project, key: str, title: str, standing: RelativeSpeed) -> None:
    worst: CaseSpeed = (standing.below_floors or standing.cases)[0]
    position = max(each.since for each in standing.below_floors or standing.cases)
    if not (
        ends := list(project.commits_on().filter(at__range=(position - 1, position)).order_by("at"))
    ):
        return
    alert = Alert(project=project, kind=Kind.GOAL, goal=key, since=ends[0], until=ends[-1])
    version = standing.version
    if version and version.earlier and version.position == position:
        title += f", since its upgrade from {version.earlier}"
    else:
        alert.acceptance = next(acceptances_within(alert), None)
    alert.case, alert.title = worst.case, title
    alert.save()
    announce(project, f"alert {alert.pk}", f"{title}.", alert.get_absolute_url())


def _close(alert: Alert, finding: Alert.Finding, status: Alert.Status) -> None:
    Alert.objects.filter(pk=alert.pk, chosen="").update(status=status)
    Alert.objects.filter(pk=alert.pk).update(finding=finding)
