"""Groups regressions into alerts, and keeps each alert's status up to date."""

from collections.abc import Collection, Iterator, Sequence
from datetime import timedelta

from django.utils import timezone

from benchmarks.config.plans import rules_for
from benchmarks.formats.units import PASS
from benchmarks.metrics.built_in import TIME
from benchmarks.reports import figures
from dashboard.services.alerts.notices import announce
from dashboard.services.automerge.gate import rise_key
from dashboard.storage.alerts.models import UNRESOLVED, Alert, Bisection, ChangePoint, Kind
from dashboard.storage.automerge.models import Acceptance
from dashboard.storage.projects.models import Project
from dashboard.storage.results.models import Series

Finding, Status = Alert.Finding, Alert.Status
_STATUS_BY_FINDING: dict[str, Alert.Status] = {
    Finding.ACCEPTED: Status.INTENDED,
    Finding.RECOVERED: Status.FIXED,
    Finding.WITHDRAWN: Status.INVALID,
    Finding.MUTED: Status.INVALID,
    Finding.NOT_REPRODUCED: Status.INVALID,
}
_NEWS_FROM = 1.5  # times the size of what was closed
_COMMITS_SEARCHED = 20  # for a pull request that accepted it


def regroup(project: Project, changed: Collection[Series], touched: set[int]) -> None:
    change_points = ChangePoint.objects.filter(series__in=changed).select_related("series")
    for change_point in change_points.filter(alert__in=touched):
        if not _deserves_alert(project, change_point):
            ChangePoint.objects.filter(pk=change_point.pk).update(alert=None)
    loose = change_points.filter(alert=None, cause=ChangePoint.Cause.CODE).order_by(
        "-proven", "position"
    )
    reopened = {}
    for change_point in loose:
        if _deserves_alert(project, change_point) and (alert := _alert_for(project, change_point)):
            if _is_news(change_point, alert):
                reopened[alert.pk] = f" for change point {change_point.pk}"
                Alert.objects.filter(pk=alert.pk).update(status=Status.OPEN, finding="")
            ChangePoint.objects.filter(pk=change_point.pk).update(alert=alert)
            touched.add(alert.pk)
    for number in sorted(touched):
        review(number, reopened.get(number, ""))


def review(number: int, occasion: str = "") -> None:
    """Update an alert's range, title and status, and announce it. Call it in a transaction.

    A status that a person chose stays, and a finding is only shown beside it.
    """
    alert = Alert.objects.select_for_update(no_key=True).get(pk=number)
    change_points = sorted(
        alert.change_points.select_related("series__testbed"), key=lambda s: -_size(s)
    )
    if change_points:
        _narrow(alert, change_points)
        alert.case, alert.title = change_points[0].series.case, _title(alert, change_points)
        alert.acceptance = _acceptance(alert, change_points[0]) if alert.kind == Kind.STEP else None
    if (finding := _finding(alert, change_points)) != alert.finding:
        alert.finding = finding
        alert.status = alert.chosen or _STATUS_BY_FINDING.get(finding, Status.OPEN)
    alert.save()
    if alert.status == Status.OPEN and change_points and is_recent(alert):
        where = f"as of {alert.until}" if alert.kind == Kind.DRIFT else span(alert)
        key, text = f"alert {alert.pk}{occasion}", f"{alert.title}, {where}."
        announce(alert.project, key, text, alert.get_absolute_url())


def is_recent(alert: Alert) -> bool:
    """Whether the alert's commits are recent enough to announce. Older alerts are only listed."""
    days = max(1, alert.project.config.recent_days)
    return timezone.now() - alert.until.committed_at < timedelta(days=days)


def span(alert: Alert) -> str:
    if alert.commits == 1 or alert.kind == Kind.GOAL:
        return f"at {alert.until}"
    where = "over" if alert.kind == Kind.DRIFT else "in one of"
    return f"{where} the {alert.commits} commits up to {alert.until}"


def _size(change_point: ChangePoint) -> float:
    return abs(change_point.size)


def _is_news(change_point: ChangePoint, alert: Alert) -> bool:
    """Whether a late change point is more than a closed alert was about."""
    if alert.status in UNRESOLVED or change_point.recovered:
        return False
    if not (earlier := list(alert.change_points.filter(voided=False))):
        return alert.status == Status.INVALID or alert.case != change_point.series.case
    if alert.finding == Finding.RECOVERED:
        return True
    return _size(change_point) > _NEWS_FROM * max(map(_size, earlier))


def _deserves_alert(project: Project, change_point: ChangePoint) -> bool:
    muted = rules_for(project.measuring.config, change_point.series.case).muted
    return change_point.cause == ChangePoint.Cause.CODE and change_point.is_worse and not muted


def _alert_for(project: Project, change_point: ChangePoint) -> Alert | None:
    branch = change_point.series.branch
    at = "depth" if branch else "position"
    overlap = {f"since__{at}__lt": change_point.until, f"until__{at}__gt": change_point.since}
    overlapping = project.alerts.filter(kind=change_point.kind, branch=branch, **overlap)
    # Two change points of one series are two events, however close they lie.
    others = ChangePoint.objects.filter(
        series=change_point.series_id, segment=change_point.segment, alert__isnull=False
    )
    for alert in overlapping.exclude(pk__in=others.values("alert")).order_by("pk"):
        # A person's decision is never undone, so news beside it gets an alert of its own.
        if _may_join(change_point, alert) and not (alert.chosen and _is_news(change_point, alert)):
            return alert
    ends = project.commits_on(branch).filter(at__in=[change_point.since, change_point.until])
    if len(found := list(ends.order_by("at"))) < 2:
        return None  # a force push has just moved them, and marked the series again
    return project.alerts.create(
        kind=change_point.kind, branch=branch, since=found[0], until=found[1]
    )


def _may_join(change_point: ChangePoint, alert: Alert) -> bool:
    """Whether two overlapping changes count as one event.

    A nightly run proves a change somewhere in a day's commits. Another case's change on that day
    says nothing of where, so each needs its own alert and bisection.
    """
    points = [change_point, *alert.change_points.select_related("series")]
    if len({each.series.framework for each in points}) > 1:
        return False
    wide = {
        (each.since, each.until) for each in points if each.proven and each.until > each.since + 1
    }
    return not wide or len({(each.since, each.until) for each in points if each.proven}) == 1


def _narrow(alert: Alert, change_points: Sequence[ChangePoint]) -> None:
    """Narrow the alert to the commits that all its change points allow, or to a bisected one."""
    commits = alert.project.commits_on(alert.branch)
    since, until = (
        max(change_point.since for change_point in change_points),
        min(change_point.until for change_point in change_points),
    )
    if alert.kind == Kind.DRIFT or since >= until:
        since, until = change_points[0].since, change_points[0].until
    found = alert.bisections.filter(state=Bisection.State.FOUND).values("culprit")
    if culprit := commits.filter(sha__in=found).first():
        since, until = culprit.place - 1, culprit.place
    if len(ends := list(commits.filter(at__in=[since, until]).order_by("at"))) == 2:
        alert.since, alert.until = ends


def _title(alert: Alert, change_points: Sequence[ChangePoint]) -> str:
    worst, series = change_points[0], change_points[0].series
    change = f"{series.metric} {figures.percent(worst.change)}"
    if series.metric == TIME.name and not series.higher_is_better:
        change = f"{worst.change:.1%} slower"
    if series.unit == PASS:
        change = f"{series.metric} {'fails' if worst.after < worst.before else 'passes'}"
    elif series.exact:
        change = f"{series.metric} {worst.before:,.10g} to {worst.after:,.10g}"
    elif not (worst.before and worst.after):
        levels = (figures.quantity(each, series.unit) for each in (worst.before, worst.after))
        change = f"{series.metric} {' to '.join(levels)}"
    if alert.kind == Kind.DRIFT:
        change += (
            f" {'than' if change.endswith('slower') else 'against'} {alert.commits} commits ago"
        )
    more = f", and {len(change_points) - 1} more" if len(change_points) > 1 else ""
    where = f" on {alert.branch}" if alert.branch else ""
    return f"{subject_of(alert.project, series)}: {change}{more}{where}"


def subject_of(project: Project, series: Series) -> str:
    """A series' case, with its framework in front unless that is the project's own."""
    is_ours = series.framework == project.config.subject.label
    return series.case if is_ours else f"{series.framework}, {series.case}"


def _finding(alert: Alert, change_points: Sequence[ChangePoint]) -> str:
    if not change_points:
        is_muted = rules_for(alert.project.measuring.config, alert.case).muted
        return Finding.MUTED if is_muted else Finding.WITHDRAWN
    if all(change_point.recovered for change_point in change_points):
        return Finding.RECOVERED
    if alert.acceptance:
        return Finding.ACCEPTED
    cleared = alert.bisections.filter(state=Bisection.State.NOT_REPRODUCED)
    ruled_out = set(cleared.values_list("case", "metric", "testbed"))
    if all(
        (s.series.case, s.series.metric, s.series.testbed_id) in ruled_out for s in change_points
    ):
        return Finding.NOT_REPRODUCED
    return ""


def _acceptance(alert: Alert, worst: ChangePoint) -> Acceptance | None:
    """The acceptance of the alert's largest change, if any. The rest count as its effects."""
    metric = worst.series.metric if worst.series.is_judged else TIME.name
    keys = [rise_key(metric, pool, worst.series.case) for pool in alert.project.config.pools]
    for acceptance in acceptances_within(alert):
        if any(abs(worst.change) <= acceptance.ceilings.get(each, -1) for each in keys):
            return acceptance
    return None


def acceptances_within(alert: Alert) -> Iterator[Acceptance]:
    """The acceptances of the pull requests that brought an alert's commits, newest first."""
    within = alert.since.place + 1, alert.until.place
    commits = alert.project.commits_on(alert.branch).filter(at__range=within).order_by("-at")
    for commit in commits if alert.commits <= _COMMITS_SEARCHED else []:
        if pull := commit.find_pull_request():
            yield from pull.acceptances.order_by("-pk")
