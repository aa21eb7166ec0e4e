"""The weekly report: the standing against each reference, what changed, and what is open."""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass
from datetime import datetime, timedelta

from django.db.models import Max, Min
from django.urls import reverse

from benchmarks.reports import figures
from dashboard.reports.markdown_text import plain, table
from dashboard.services.alerts.grouping import subject_of
from dashboard.services.alerts.notices import announce
from dashboard.services.queue.schedules import is_due
from dashboard.services.results.relative import RelativeSpeed, relative_speeds
from dashboard.storage.alerts.models import NEWEST_FIRST, UNRESOLVED, Alert, ChangePoint, Kind
from dashboard.storage.projects.models import Project, PullRequest
from dashboard.storage.results.models import ReferenceVersion

WEEK = timedelta(days=7)
_MOST_LINES = 20
_MOST_NOTIFIED = 5


@dataclass(frozen=True)
class WeeklyChange:
    """A WeeklyChange is the change points of one commit, or of one range of them."""

    worst: ChangePoint
    subject: str
    more: int
    where: str
    pull: PullRequest | None

    @property
    def what(self) -> str:
        series, more = self.worst.series, f", and {self.more} more" if self.more else ""
        branch = f" on {series.branch}" if series.branch else ""
        change = figures.percent_between(self.worst.before, self.worst.after)
        return f"{self.subject}: {series.metric} {change}{more}{branch}"

    @property
    def fate(self) -> str:
        if not (alert := self.worst.alert):
            return ""
        accepted = alert.acceptance
        return f"accepted by {accepted.actor}: {accepted.reason}" if accepted else alert.status


@dataclass(frozen=True)
class WeeklyReport:
    project: Project
    end: datetime
    standings: list[tuple[RelativeSpeed, float | None]]  # each with its speed a week before
    upgrades: list[str]
    slower: list[WeeklyChange]
    faster: list[WeeklyChange]
    open_alerts: list[Alert]

    @property
    def title(self) -> str:
        days = f"{self.end - WEEK:%Y-%m-%d} to {self.end - timedelta.resolution:%Y-%m-%d}"
        return f"{self.project.config.subject.label}'s speed, {days}"


def weekly_report(project: Project, end: datetime) -> WeeklyReport:
    """The report on the seven days before `end`, by the commits' dates."""
    now, before = (_speeds_at(project, each) for each in (end, end - WEEK))
    upgrades = ReferenceVersion.objects.filter(
        series__project=project, at__range=(end - WEEK, end)
    ).exclude(earlier="")
    changes = sorted(_changes(project, end), key=lambda each: -abs(each.worst.change))
    unresolved = project.alerts.filter(status__in=UNRESOLVED, created_at__lt=end)
    return WeeklyReport(
        project,
        end,
        [(each, before[key].speed if key in before else None) for key, each in now.items()],
        list(dict.fromkeys(map(str, upgrades.select_related("series").order_by("pk")))),
        [each for each in changes if each.worst.is_worse],
        [each for each in changes if not each.worst.is_worse],
        list(unresolved.select_related("acceptance", "until").order_by(NEWEST_FIRST)),
    )


def write_report(report: WeeklyReport, site: str) -> str:
    parts = [f"# {plain(report.title)}"]
    if report.standings:
        headings = ["Reference", "Device", "Goal", "Relative speed", "A week before"]
        parts += ["## Against the reference", table(headings, _standing_rows(report), 3)]
        parts += [f"Upgraded: {plain(', '.join(report.upgrades))}."] if report.upgrades else []
    for heading, changes in (("Slower", report.slower), ("Faster", report.faster)):
        parts += [f"## {heading}", _bullets([_change_line(each, site) for each in changes])]
    alerts = [
        f"[{plain(each.title)}]({site}{each.get_absolute_url()}): {each.status}"
        + (f", with {plain(each.owner)}" if each.owner else "")
        + (f"; accepted: {plain(each.acceptance.reason)}" if each.acceptance else "")
        for each in report.open_alerts
    ]
    return "\n\n".join([*parts, "## Still open", _bullets(alerts)]) + "\n"


def send_due_report(project: Project, now: datetime) -> None:
    schedule = project.config.alerts.report
    if schedule and is_due(project, "report", schedule):
        text, path = (
            "\n".join(_in_short(weekly_report(project, now))),
            reverse("report", args=[project.name]),
        )
        announce(project, f"report {now:%Y-%m-%d %H:%M}", text, f"{path}?until={now:%Y-%m-%d}")


def describe_goal(standing: RelativeSpeed) -> str:
    words = (
        [f"{standing.goal:g}, {'met' if standing.meets_goal else 'missed'}"]
        if standing.goal
        else []
    )
    count = len(standing.below_floors)
    words += [f"{count} below {'its floor' if count == 1 else 'their floors'}"] if count else []
    return "; ".join(words) or "none"


def _speeds_at(project: Project, end: datetime) -> dict[tuple[str, int], RelativeSpeed]:
    last = project.commits.filter(committed_at__lt=end).aggregate(at=Max("position"))["at"]
    speeds = relative_speeds(project, last) if last else []
    return {(each.reference, each.testbed.pk): each for each in speeds}


def _changes(project: Project, end: datetime) -> Iterator[WeeklyChange]:
    for branch in ["", *project.release_branches.values_list("name", flat=True)]:
        line, at = project.commits_on(branch), "depth" if branch else "position"
        week = line.filter(committed_at__gte=end - WEEK, committed_at__lt=end)
        first, last = week.aggregate(Min(at), Max(at)).values()
        found = ChangePoint.objects.filter(
            series__project=project,
            series__branch=branch,
            cause=ChangePoint.Cause.CODE,
            position__range=(first or 0, last or -1),
        )
        alike = defaultdict(list)
        for each in found.select_related(
            "series", "alert__acceptance", "alert__since", "alert__until"
        ):
            alert = each.alert  # a bisection may have narrowed it
            span = (alert.since.place, alert.until.place) if alert else (each.since, each.until)
            alike[span, each.is_worse, each.series.framework].append(each)
        for ((since, until), *_), points in alike.items():
            if commit := line.filter(at=until).first():
                worst = max(points, key=lambda each: abs(each.change))
                is_one, how = (
                    until - since == 1,
                    "over" if worst.kind == Kind.DRIFT else "in one of",
                )
                where = (
                    f"at {commit}"
                    if is_one
                    else f"{how} the {until - since} commits up to {commit}"
                )
                yield WeeklyChange(
                    worst,
                    subject_of(project, worst.series),
                    len(points) - 1,
                    where,
                    commit.find_pull_request() if is_one else None,
                )


def _standing_rows(report: WeeklyReport) -> Iterator[list[str]]:
    for each, before in report.standings:
        named = map(plain, (each.label, str(each.testbed), describe_goal(each)))
        yield [*named, f"{each.speed:.2f}", f"{before:.2f}" if before else figures.NOTHING]


def _change_line(change: WeeklyChange, site: str) -> str:
    line = f"{plain(change.what)}, {change.where}"
    if pull := change.pull:
        line += f", by [{plain(f'{pull} {pull.title}', 100)}]({site}{pull.get_absolute_url()})"
    return f"{line}; {plain(change.fate)}" if change.fate else line


def _bullets(lines: list[str]) -> str:
    more = [f"and {len(lines) - _MOST_LINES} more"] if len(lines) > _MOST_LINES else []
    return "\n".join(f"- {line}" for line in [*lines[:_MOST_LINES], *more]) or "Nothing."


def _in_short(report: WeeklyReport) -> Iterator[str]:
    yield report.title
    for each, before in report.standings:
        was = f" (was {before:.2f})" if before else ""
        goal = describe_goal(each)
        yield f"{each.speed:.2f}{was} of {each.label} on {each.testbed}; goal: {goal}"
    yield from (f"Upgraded: {each}" for each in report.upgrades)
    for word, changes in (("Slower", report.slower), ("Faster", report.faster)):
        for change in changes[:_MOST_NOTIFIED]:
            by = f", by {change.pull} {change.pull.title[:80]}" if change.pull else ""
            yield f"{word}: {change.what}, {change.where}{by}; {change.fate}".removesuffix("; ")
    yield f"Alerts still open: {len(report.open_alerts)}"
