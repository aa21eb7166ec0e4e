"""Reads the rows of `uploaded` as results, and gives their series what maintainers had set."""

from dataclasses import replace

from benchmarks.formats.collector import Collector
from benchmarks.formats.paceline_json import add_uploaded
from benchmarks.formats.readings import Parsed, UnreadableResults
from dashboard.operations.imports.spool import ResultSpool, Rows
from dashboard.operations.imports.upload_rows import UploadedRow
from dashboard.services.results.joining import join
from dashboard.services.results.joins import roots_of
from dashboard.services.results.rechecking import recheck
from dashboard.services.uploads.matching import Matcher
from dashboard.services.uploads.series import SeriesFinder
from dashboard.storage.projects.models import Project
from dashboard.storage.results.models import Series
from dashboard.storage.runs.models import Testbed


def read_rows(rows: Rows, format_name: str) -> Parsed:
    found = Collector()
    for found.line, row in rows:
        try:
            add_uploaded(row.model_dump(exclude={"counts", "testbed", "imported"}), found)
        except ValueError as error:
            raise UnreadableResults(str(error), found.line) from None
    parsed, by_line, readings = found.finish(format_name), dict(rows), []
    for reading in parsed.readings:
        row = by_line[reading.line or 0]
        # An upload that only named its device is known again if it is spelled as it was sent.
        is_named = row.testbed == Testbed.fingerprint_of_name(row.series.device, "")
        testbed = "" if is_named else row.testbed
        readings.append(reading._replace(testbed=testbed, imported=bool(row.imported)))
    return replace(parsed, readings=readings)


def restore_series(project: Project, spool: ResultSpool, *, with_joins: bool) -> None:
    """Without this, the next upload would undo a correction, or chart an old name apart."""
    if not (rows := list(spool.by_series.values())):
        return
    matcher, readings = Matcher(project, "", ""), read_rows(rows, "").readings
    keys = {each.line: matcher.key(each) for each in readings}
    matches = SeriesFinder(project, {keys[each.line]: each for each in readings}).matches
    stored = {row.series.id: matches[keys[at]].series for at, row in rows if keys[at] in matches}
    series = project.series.in_bulk(stored.values())
    for _, row in rows:
        if old := stored.get(row.series.id):
            _restore_settings(series[old], row)
        new = stored.get(row.series.joined_to or 0) if with_joins else None
        if old and new and (roots := roots_of([old, new]))[old] == old != roots[new]:
            join({old: new})


def _restore_settings(series: Series, row: UploadedRow) -> None:
    """What this server's own files or maintainers have said of it stays."""
    is_untouched, basis = series.file_unit is None, row.series.better_from
    changes: dict[str, object] = {}
    if is_untouched and not series.correction and (row.correction or row.file_unit):
        correction = row.correction and row.correction.model_dump(by_alias=True)
        changes |= {"file_unit": row.file_unit or "", "correction": correction}
    may_set = is_untouched or basis == Series.Basis.MAINTAINER
    if basis and may_set and series.better_from not in ("", Series.Basis.MAINTAINER):
        changes |= {"better_from": basis, "higher_is_better": row.series.better == "higher"}
    if any(getattr(series, name) != value for name, value in changes.items()):
        Series.objects.filter(pk=series.pk).update(**changes)
        recheck([series.pk])
