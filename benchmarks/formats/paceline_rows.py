"""One result of Paceline's own formats: a JSON object or a CSV row."""

import re
from functools import lru_cache

from benchmarks.formats.collector import Collector
from benchmarks.formats.dates import read_date
from benchmarks.formats.documents import Row, list_at, name_at, object_at, text_at
from benchmarks.formats.numbers import read_number
from benchmarks.formats.readings import Better
from benchmarks.formats.text import shown

MAIN_FIELDS = ("commit", "date", "name", "framework", "value", "unit")
FIELDS = (
    *MAIN_FIELDS,
    *("metric", "better", "params", "device", "pull_request"),
    *("segment", "testbed", "imported", "broken", "samples"),
)
# `paceline parse` also prints what follows from the rest.
KNOWN_FIELDS = frozenset([*FIELDS, "case", "line"])

_SYNONYMS = {
    "sha": "commit",
    "commit_sha": "commit",
    "commit_id": "commit",
    "timestamp": "date",
    "benchmark": "name",
    "units": "unit",
    "gpu": "device",
    "pr": "pull_request",
    "pullrequest": "pull_request",
}
_COMMIT = re.compile(r"[\w./@-]{1,64}", re.ASCII)
_NUMERIC = re.compile(r"[\d.,]+")


@lru_cache(maxsize=256)
def field_name(heading: str) -> str:
    name = re.sub(r"[\s-]", "_", heading.strip().strip("\ufeff\"' ").lower())
    return _SYNONYMS.get(name, name)


def add_row(row: Row, found: Collector, day_first: bool | None = None) -> None:
    name, unit, broken = name_at(row, "name"), text_at(row, "unit"), row.get("broken")
    if not (broken or "value" in row or "samples" in row):
        raise ValueError(f'{shown(name)} has no "value"')
    if unit is None:
        raise ValueError(f'{shown(name)} has no "unit"; give "" for a bare count')
    if _NUMERIC.fullmatch(unit):
        raise ValueError(f"the unit {shown(unit)} is a number; put quotes around a decimal comma")
    metric = text_at(row, "metric")
    if not unit and not metric:
        found.note("there is no unit, so the value is read as a count")
    found.add(
        name,
        unit=unit,
        value=_value(row.get("value")),
        samples=[read_number(each) for each in list_at(row, "samples")],
        broken=_cause(row),
        params=object_at(row, "params"),
        framework=text_at(row, "framework"),
        metric=metric,
        better=_better(text_at(row, "better")),
        device=text_at(row, "device"),
        commit=_commit(text_at(row, "commit")),
        date=read_date(row.get("date"), day_first),
        pull_request=(text_at(row, "pull_request") or "").removeprefix("#"),
        segment=text_at(row, "segment"),
        testbed=text_at(row, "testbed"),
        imported=str(row.get("imported")).lower() in ("true", "yes", "1"),
    )


def _value(value: object) -> float | None:
    return read_number(value, None if isinstance(value, str) and "," in value else ".")


def _cause(row: Row) -> str:
    if isinstance(flag := row.get("broken"), bool):
        return "marked as broken" if flag else ""
    cause = text_at(row, "broken") or ""
    return "" if cause.lower() in ("false", "no", "0") and row.get("value") is not None else cause


def _better(text: str | None) -> Better | None:
    match (text or "").strip().lower():
        case "":
            return None
        case "lower":
            return "lower"
        case "higher":
            return "higher"
    raise ValueError(f'"better" must be "lower" or "higher", not {shown(text)}')


def _commit(text: str | None) -> str | None:
    text = (text or "").strip()
    if text and not _COMMIT.fullmatch(text):
        hint = "; a spreadsheet has made a number of it" if "E+" in text.upper() else ""
        raise ValueError(f"{shown(text)} is not a commit{hint}")
    return text
