"""Gives the alerts of the imported history the triage that they had."""

import time
from collections import Counter
from typing import Annotated, Literal

from django.db import transaction
from pydantic import Field

from benchmarks.records.evidence import Record
from dashboard.operations.imports.cells import Moment, Nested, Sha, Text
from dashboard.operations.imports.files import ExportFile
from dashboard.operations.imports.tally import RowTally
from dashboard.operations.imports.upload_rows import SeriesCell
from dashboard.services.alerts.checking import check_project
from dashboard.services.alerts.goals import check_goals
from dashboard.services.alerts.triage import triage
from dashboard.services.audit import COMMAND_LINE
from dashboard.storage.alerts.models import Alert, Kind
from dashboard.storage.projects.models import Commit, Project

_Status, _Finding = Alert.Status, Alert.Finding
# What Paceline sets by itself from the history, and so will again. The export holds neither
# acceptances nor bisections, so what they closed stays closed as if a person had done it.
_AUTOMATIC = {
    ("", _Status.OPEN),
    (_Finding.RECOVERED, _Status.FIXED),
    (_Finding.WITHDRAWN, _Status.INVALID),
    (_Finding.MUTED, _Status.INVALID),
}
_CHECK_TRIES = 100


class StepCell(Record):
    series: SeriesCell


class AlertRow(Record):
    kind: Kind
    title: Text = ""
    status: Alert.Status
    finding: Alert.Finding | Literal[""] = ""
    owner: Annotated[Text, Field(max_length=150)] = ""
    note: Text = ""
    since: Sha
    until: Sha
    created_at: Moment
    steps: Nested[list[StepCell]]
    branch: Annotated[Text, Field(max_length=255)] = ""

    @property
    def chosen(self) -> str:
        return "" if (self.finding, self.status) in _AUTOMATIC else self.status

    @property
    def benchmarks(self) -> set[tuple[str, ...]]:
        series = (step.series for step in self.steps)
        return {(each.case, each.metric, each.framework, each.device) for each in series}


def import_alerts(project: Project, file: ExportFile, tally: RowTally) -> None:
    # Those with change points go first, or a withdrawn one might take their match.
    rows = sorted(file.rows(AlertRow), key=lambda pair: not pair[1].steps)
    _find_alerts(project)
    # An alert takes the date of the exported one, by which it is known again.
    known = Counter(project.alerts.values_list("kind", "created_at"))
    dates = {row.created_at for _, row in rows}
    charted = set(project.series.values_list("case", flat=True))
    for line, row in rows:
        ends = {each.sha: each for each in project.commits.filter(sha__in=[row.since, row.until])}
        since, until = ends.get(row.since), ends.get(row.until)
        cases = {step.series.case for step in row.steps}
        if known[row.kind, row.created_at]:
            known[row.kind, row.created_at] -= 1
            tally.known += 1
        elif cases and not row.branch and cases.isdisjoint(charted):
            tally.lacks("the charts lack its case", "results", line)
        elif not (since and until and since.place and until.place):
            tally.leave_out("its commits are not on a branch that the project follows", line)
        elif matches := [a for a in _matches(row, since, until) if a.created_at not in dates]:
            _restore(matches[0], row, line, tally)
        else:
            _keep_closed(row, since, until)
            tally.stored += 1
            tally.note("kept as a record only, as the charts here show no such change", line)


def _find_alerts(project: Project) -> None:
    """Check the new history now. While the scheduler is at it, a check returns at once."""
    for _ in range(_CHECK_TRIES):
        check_project(project)
        if not project.series.exclude(unchecked_from=None).exists():
            break
        time.sleep(1)
    check_goals(project)


def _matches(row: AlertRow, since: Commit, until: Commit) -> list[Alert]:
    """The alerts about the same benchmark at overlapping commits, nearest first."""
    at = "depth" if row.branch else "position"
    overlap = {f"since__{at}__lt": until.place, f"until__{at}__gt": since.place}
    alerts = until.project.alerts.filter(kind=row.kind, branch=row.branch, **overlap)
    alike = [each for each in alerts.select_related("since", "until") if _is_about(each, row)]
    return sorted(alike, key=lambda each: (abs(each.until.place - until.place), each.pk))


def _is_about(alert: Alert, row: AlertRow) -> bool:
    if not row.steps:  # a goal's, or a withdrawn one
        return alert.title == row.title
    series = [each.series for each in alert.change_points.select_related("series__testbed")]
    return any((s.case, s.metric, s.framework, str(s.testbed)) in row.benchmarks for s in series)


@transaction.atomic
def _restore(alert: Alert, row: AlertRow, line: int, tally: RowTally) -> None:
    alert = Alert.objects.select_for_update(no_key=True).get(pk=alert.pk)
    if alert.chosen or alert.owner or alert.note:
        tally.leave_out("its alert has been triaged on this server", line)
    else:
        triage(COMMAND_LINE, alert, row.chosen or None, row.owner, row.note)
        tally.stored += 1
    Alert.objects.filter(pk=alert.pk).update(created_at=row.created_at)
    # The other server has announced it.
    alert.project.notices.filter(key=f"alert {alert.pk}").update(due_at=None)


def _keep_closed(row: AlertRow, since: Commit, until: Commit) -> None:
    """Store it as an alert is left whose change points are gone: a chosen status stays."""
    until.project.alerts.create(
        since=since,
        until=until,
        case=row.steps[0].series.case[:300] if row.steps else "",
        status=row.status if row.chosen or row.finding else _Status.INVALID,
        chosen=row.chosen,
        finding=row.finding or _Finding.WITHDRAWN,
        **row.model_dump(include={"kind", "title", "owner", "note", "created_at", "branch"}),
    )
