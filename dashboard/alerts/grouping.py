"""Gathers the steps for the worse into alerts, and keeps each alert's status true."""

from benchmarks.metrics.built_in import MEMORY, TIME
from benchmarks.metrics.registry import METRICS, PER_LAUNCH
import math
from collections.abc import Collection, Sequence
from datetime import timedelta

from django.utils import timezone

from benchmarks.config.plans import rules_for
from benchmarks.reports import figures
from dashboard.alerts.models import UNRESOLVED, Alert, Bisection, Kind, Step
from dashboard.alerts.notices import announce
from dashboard.automerge.gate import rise_key
from dashboard.projects.models import Project
from dashboard.results.models import Series

Finding, Status = Alert.Finding, Alert.Status
_STATUS_BY_FINDING: dict[str, Alert.Status] = {
    Finding.ACCEPTED: Status.INTENDED,
    Finding.RECOVERED: Status.FIXED,
    Finding.WITHDRAWN: Status.INVALID,
    Finding.NOT_REPRODUCED: Status.INVALID,
}
_NEWS_FROM = 1.5  # times the size of what was closed
_COMMITS_SEARCHED = 20  # for a pull request that accepted it


def regroup(project: Project, changed: Collection[Series], touched: set[int]) -> None:
    steps = Step.objects.filter(series__in=changed).select_related("series")
    for step in steps.filter(alert__in=touched):
        if not _deserves_alert(project, step):
            Step.objects.filter(pk=step.pk).update(alert=None)
    loose = steps.filter(alert=None, cause=Step.Cause.CODE).order_by("-proven", "position")
    reopened = {}
    for step in loose:
        if _deserves_alert(project, step) and (alert := _alert_for(project, step)):
            if _reopens(step, alert):
                reopened[alert.pk] = f" for series {step.series_id}"
                Alert.objects.filter(pk=alert.pk).update(status=Status.OPEN, chosen="", finding="")
            Step.objects.filter(pk=step.pk).update(alert=alert)
            touched.add(alert.pk)
    for number in sorted(touched):
        review(number, reopened.get(number, ""))


def review(number: int, occasion: str = "") -> None:
    """Call it in a transaction. A person's choice gives way only to a new finding."""
    alert = Alert.objects.select_for_update(no_key=True).get(pk=number)
    steps = sorted(alert.steps.select_related("series__testbed"), key=lambda s: -_size(s))
    if steps:
        _narrow(alert, steps)
        alert.case, alert.title = steps[0].series.case, _title(alert, steps)
    if (finding := _finding(alert, steps)) != alert.finding:
        alert.finding = finding
        closed_by_hand = alert.chosen and alert.chosen not in UNRESOLVED
        by_itself = None if closed_by_hand else _STATUS_BY_FINDING.get(finding)
        alert.status = by_itself or alert.chosen or Status.OPEN
    alert.save()
    if alert.status == Status.OPEN and is_recent(alert):
        where = f"as of {alert.until}" if alert.kind == Kind.DRIFT else span(alert)
        key, text = f"alert {alert.pk}{occasion}", f"{alert.title}, {where}."
        announce(alert.project, key, text, alert.get_absolute_url())


def is_recent(alert: Alert) -> bool:
    """Steps in an old history that was only now uploaded are listed, but are no news."""
    days = max(1, alert.project.config.recent_days)
    return timezone.now() - alert.until.committed_at < timedelta(days=days)


def span(alert: Alert) -> str:
    if alert.commits == 1:
        return f"at {alert.until}"
    where = "over" if alert.kind == Kind.DRIFT else "in one of"
    return f"{where} the {alert.commits} commits up to {alert.until}"


def _size(step: Step) -> float:
    return abs(math.log(step.after) - math.log(step.before))


def _reopens(step: Step, alert: Alert) -> bool:
    """A closed alert takes in late steps of its own kind, but hides nothing that is news."""
    if alert.status in UNRESOLVED or step.recovered:
        return False
    if not (earlier := list(alert.steps.all())):
        return alert.case != step.series.case
    if alert.finding == Finding.RECOVERED:
        return True
    return _size(step) > _NEWS_FROM * max(map(_size, earlier))


def _deserves_alert(project: Project, step: Step) -> bool:
    muted = rules_for(project.config, step.series.case).muted
    return step.cause == Step.Cause.CODE and step.is_worse and not muted


def _alert_for(project: Project, step: Step) -> Alert | None:
    overlapping = project.alerts.filter(
        kind=step.kind, since__position__lt=step.until, until__position__gt=step.since
    )
    # Two steps of one series are two events, however close they lie.
    others = Step.objects.filter(series=step.series_id, segment=step.segment, alert__isnull=False)
    if alert := overlapping.exclude(pk__in=others.values("alert")).order_by("pk").first():
        return alert
    ends = project.commits.filter(position__in=[step.since, step.until]).order_by("position")
    if len(found := list(ends)) < 2:
        return None  # a force push has just moved them, and marked the series again
    return project.alerts.create(kind=step.kind, since=found[0], until=found[1])


def _narrow(alert: Alert, steps: Sequence[Step]) -> None:
    """To the commits that all its steps allow, or to the one that a bisection found."""
    commits = alert.project.commits
    since, until = max(step.since for step in steps), min(step.until for step in steps)
    if alert.kind == Kind.DRIFT or since >= until:
        since, until = steps[0].since, steps[0].until
    found = alert.bisections.filter(state=Bisection.State.FOUND).values("culprit")
    if culprit := commits.filter(sha__in=found).exclude(position=None).first():
        since, until = (culprit.position or 1) - 1, culprit.position or 1
    if len(ends := list(commits.filter(position__in=[since, until]).order_by("position"))) == 2:
        alert.since, alert.until = ends


def _title(alert: Alert, steps: Sequence[Step]) -> str:
    worst, series = steps[0], steps[0].series
    change = f"{series.metric} {figures.percent(worst.change)}"
    if series.metric == TIME.name and not series.higher_is_better:
        change = f"{worst.change:.1%} slower"
    if alert.kind == Kind.DRIFT:
        change += (
            f" {'than' if change.endswith('slower') else 'against'} {alert.commits} commits ago"
        )
    more = f", and {len(steps) - 1} more" if len(steps) > 1 else ""
    return f"{series.case}: {change}{more}"


def _finding(alert: Alert, steps: Sequence[Step]) -> str:
    if not steps:
        return Finding.WITHDRAWN
    if all(step.recovered for step in steps):
        return Finding.RECOVERED
    if alert.kind == Kind.STEP and _was_accepted(alert, steps):
        return Finding.ACCEPTED
    cleared = alert.bisections.filter(state=Bisection.State.NOT_REPRODUCED)
    ruled_out = set(cleared.values_list("case", "metric", "testbed"))
    if all((s.series.case, s.series.metric, s.series.testbed_id) in ruled_out for s in steps):
        return Finding.NOT_REPRODUCED
    return ""


def _was_accepted(alert: Alert, steps: Sequence[Step]) -> bool:
    """Its largest step must lie within what was accepted. The rest are its smaller effects."""
    if alert.commits > _COMMITS_SEARCHED:
        return False
    worst, first = steps[0], (alert.since.position or 0) + 1
    metric = worst.series.metric if worst.series.metric in METRICS else TIME.name
    keys = [rise_key(metric, pool, worst.series.case) for pool in alert.project.config.pools]
    for commit in alert.project.commits.filter(position__range=(first, alert.until.position or 0)):
        pull = commit.find_pull_request()
        for acceptance in pull.acceptances.all() if pull else []:
            if any(worst.change <= acceptance.ceilings.get(each, -1) for each in keys):
                return True
    return False
