"""Everything in a project, as CSV or JSON. It is streamed, so its size does not matter."""

import csv
import io
import itertools
import json
from collections.abc import Callable, Iterable, Iterator
from typing import Annotated, Any, Literal

from django.db.models import QuerySet
from django.http import HttpRequest, StreamingHttpResponse
from ninja import Field, Query, Router, Schema

from benchmarks.formats.readings import Reading
from benchmarks.formats.writing import spreadsheet_safe, write_csv, write_json
from dashboard.reports.charts.filtering import SeriesFilter
from dashboard.services.results.joins import points_of
from dashboard.storage.projects.models import Project
from dashboard.web.api import schemas, tables
from dashboard.web.api.access import readable
from dashboard.web.api.schemas import Name

router = Router(tags=["exports"])
FORMAT_VERSION = 1
Table = Literal["results", "pulls", "runs", "cases", "launches", "alerts", "uploads", "uploaded"]
_TABLES: dict[str, tuple[Callable[[Project], QuerySet[Any]], type[Schema]]] = {
    "pulls": (tables.pull_requests, schemas.PullRequestOut),
    "runs": (tables.runs, schemas.RunOut),
    "cases": (tables.cases, schemas.CaseOut),
    "launches": (tables.launches, schemas.LaunchOut),
    "alerts": (tables.alerts, schemas.AlertOut),
    "uploads": (tables.uploads_with_repeats, schemas.ExportedUpload),
    "uploaded": (tables.uploaded_results, schemas.ExportedResult),
}
_TYPES = {"csv": "text/csv; charset=utf-8", "json": "application/json"}
_ANSWER = {"description": "The file.", "content": {"text/csv": {}, "application/json": {}}}
_AT_ONCE = 500
_OF_A_POINT = {
    "commit": "commit__sha",
    "date": "commit__committed_at",
    **{name: name for name in ("segment", "value", "imported")},
}


_Number = Annotated[int, Field(ge=0, le=2**31 - 1)]


class Selection(Schema):
    series: list[int] = Field([], description="In place of the filters below.")
    branch: Name = Field("", description="A release branch, in place of the default one.")
    metric: Name = ""
    q: Name = Field("", description="A part of the case.")
    case: list[Name] = []
    testbed: list[_Number] = []
    framework: list[Name] = []
    first: _Number | None = Field(None, alias="from", description="A commit's position.")
    last: _Number | None = Field(None, alias="to")


@router.get(
    "projects/{project}/export/{table}.{extension}", openapi_extra={"responses": {200: _ANSWER}}
)
def export(
    request: HttpRequest,
    project: str,
    table: Table,
    extension: Literal["csv", "json"],
    selection: Query[Selection],
) -> StreamingHttpResponse:
    """Export a table. `results` holds the points of all or the chosen series, and re-uploads."""
    owner = readable(request, project)
    if table == "results":
        pieces = (write_csv if extension == "csv" else write_json)(_readings(owner, selection))
    else:
        rows, schema = _TABLES[table]
        records = itertools.chain(_records(rows(owner), schema), _imported(owner, table))
        pieces = (
            _csv(list(schema.model_fields), records)
            if extension == "csv"
            else _json(table, records)
        )
    # Without the mark, spreadsheets take UTF-8 for a local encoding.
    pieces = itertools.chain(["\ufeff"] if extension == "csv" else [], pieces)
    headers = {"Content-Disposition": f'attachment; filename="{table}.{extension}"'}
    joined = iter(lambda: "".join(itertools.islice(pieces, _AT_ONCE)), "")
    return StreamingHttpResponse(joined, content_type=_TYPES[extension], headers=headers)


def _records(rows: QuerySet[Any], schema: type[Schema]) -> Iterator[dict[str, Any]]:
    for row in rows.order_by("pk").iterator(_AT_ONCE):
        yield schema.model_validate(row).model_dump(mode="json")


def _imported(project: Project, table: Table) -> Iterator[dict[str, Any]]:
    """The rows of imported runs, which have tables of their own."""
    if table == "cases":
        cases = tables.imported_cases(project).order_by("pk").iterator(_AT_ONCE)
        yield from map(schemas.describe_imported_case, cases)
    elif table == "launches":
        yield from _records(tables.imported_launches(project), schemas.ImportedLaunchOut)


def _readings(project: Project, wanted: Selection) -> Iterator[Reading]:
    filters = wanted.branch, wanted.metric, wanted.q, wanted.case, wanted.testbed, wanted.framework
    chosen, listed = set(wanted.series), SeriesFilter(*filters).apply(project)
    for series in (project.series if chosen else listed).select_related("testbed").order_by("pk"):
        if chosen and series.pk not in chosen:
            continue
        shared = Reading(
            name=series.case,
            framework=series.framework,
            metric=series.metric,
            unit=series.unit,
            better="higher" if series.higher_is_better else "lower",
            device=str(series.testbed)[:200],
            testbed=series.testbed.fingerprint,
            value=1,
        )
        place = "commit__depth" if series.branch else "commit__position"
        ends = {f"{place}__gte": wanted.first, f"{place}__lte": wanted.last}
        points = points_of(series).filter(**{key: at for key, at in ends.items() if at})
        points = points.order_by(place, "pk")
        for row in points.values_list(*_OF_A_POINT.values()).iterator(4 * _AT_ONCE):
            yield shared._replace(**dict(zip(_OF_A_POINT, row, strict=True)))


def _json(name: str, records: Iterable[dict[str, Any]]) -> Iterator[str]:
    yield f'{{"format": {FORMAT_VERSION}, "{name}": ['
    for index, record in enumerate(records):
        yield f"{',' if index else ''}\n{json.dumps(record)}"
    yield "\n]}\n"


def _csv(columns: list[str], records: Iterable[dict[str, Any]]) -> Iterator[str]:
    for row in itertools.chain([columns], (map(_cell, record.values()) for record in records)):
        csv.writer(line := io.StringIO()).writerow(row)
        yield line.getvalue()


def _cell(value: object) -> str:
    if isinstance(value, str):
        return spreadsheet_safe(value)
    return "" if value is None else json.dumps(value, ensure_ascii=False)
