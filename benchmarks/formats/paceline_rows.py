"""One row of a table or one JSON object: a result with its `value`, or a column for each metric."""

import math
import re
from collections.abc import Callable, Collection, Mapping, Sequence
from functools import lru_cache

from benchmarks.formats.collector import Collector
from benchmarks.formats.columns import (
    ColumnRole,
    key_of,
    may_be_a_load,
    metric_in,
    quantity_in,
    role_of,
)
from benchmarks.formats.dates import read_date
from benchmarks.formats.directions import read_better
from benchmarks.formats.documents import Row, list_at, name_at, object_at, text_at
from benchmarks.formats.file_names import stable_path
from benchmarks.formats.labels import FILE_LABEL
from benchmarks.formats.readings import Better
from benchmarks.formats.text import shown
from benchmarks.formats.values import Value, has_failed, has_passed, is_skipped, read_value

MAIN_FIELDS = ("commit", "date", "name", "framework", "value", "unit")
FIELDS = (
    *MAIN_FIELDS,
    *("metric", "better", "params", "device", "pull_request"),
    *("segment", "testbed", "imported", "broken", "samples"),
)
_KNOWN_FIELDS = frozenset([*FIELDS, "better_from", "higher_is_better", "lower_is_better"])
_SYNONYMS = {
    spelling: field
    for field, spellings in {
        "commit": "sha commit_sha commit_id commit_hash git_sha git_commit git_hash head_sha",
        "date": "timestamp datetime",
        "name": "benchmark",
        "unit": "units",
        "device": "gpu",
        "pull_request": "pr pullrequest",
        "better": "better_direction",
        "higher_is_better": "bigger_is_better biggerisbetter higherisbetter greater_is_better",
        "lower_is_better": "smaller_is_better smallerisbetter lowerisbetter less_is_better",
    }.items()
    for spelling in spellings.split()
}
# Where there is no `name`, the first of these that is there stands in for it.
_NAMES = ["benchmark_name", "test_name", "test", "case", "model", "model_name", "workload"]
_NAMES += ["op", "operator", "kernel"]
_COMMIT = re.compile(r"[\w./@-]{1,64}", re.ASCII)
_NUMERIC = re.compile(r"[\d.,]+")
_YES = ("true", "yes", "1")

ReadValue = Callable[[object, str], Value]  # of a cell, and its column's key


def field_name(heading: str) -> str:
    key = key_of(heading)
    return "value" if metric_in(heading)[0] == "value" else _SYNONYMS.get(key, key)


def is_field(heading: str) -> bool:
    return field_name(heading) in _KNOWN_FIELDS


class Layout:
    """A Layout says what each column holds, and turns rows with those columns into results."""

    def __init__(
        self,
        headings: Mapping[str, str],
        cells: Mapping[str, Sequence[object]],
        metrics: Collection[str] = (),
    ) -> None:
        """Both are by the key that rows use. `cells` has some of each column's.

        `metrics` are the keys that are known to be measured.
        """
        self._headings, self.fields = headings, _fields(headings, cells)
        self.has_value = bool(self.fields.keys() & {"value", "samples", "broken"})
        self.roles = {
            key: role_of(heading, cells[key], beside_a_value=self.has_value)
            for key, heading in headings.items()
            if key not in self.fields.values()
        }
        self.roles |= dict.fromkeys(self.roles.keys() & metrics, ColumnRole.METRIC)
        self.metrics = [key for key, role in self.roles.items() if role is ColumnRole.METRIC]
        if "name" not in self.fields and not self.has_value:
            texts = [key for key, role in self.roles.items() if role is ColumnRole.PARAMETER]
            if texts := [key for key in texts if re.search(r"[^\W\d]", str(cells[key][:1]))]:
                self.fields["name"] = texts[0]
                del self.roles[texts[0]]
        if self.roles.get("n") is ColumnRole.PARAMETER:
            self.roles |= _role_of_n(self.roles)
        has_others = self.has_value or len(self.metrics) > 1
        self._loads = [key for key in self.metrics if has_others and may_be_a_load(key_of(key))]
        self._value_unit = metric_in(headings.get(self.fields.get("value", ""), ""))[1]

    @property
    def has_unit(self) -> bool:
        return bool(self._value_unit or self.fields.keys() & {"unit", "metric"})

    def note(self, found: Collector, noun: str) -> None:
        """Say which columns are left out, and which were taken for parameters."""
        for key, role in self.roles.items():
            column = f"the {noun} {shown(self._headings[key])}"
            if role in (ColumnRole.RUN, ColumnRole.STATISTIC) and key != "line":
                found.note(
                    f"{column} is left out" if key else "a column without a name is left out"
                )
            elif role is ColumnRole.UNSURE:
                hint = "if it is measured, end its name with a unit or with _count"
                found.note(f"{column} is read as a parameter; {hint}")

    def add(
        self,
        cells: Row,
        found: Collector,
        read: ReadValue,
        parameter: Callable[[str], str] = str,
        day_first: bool | None = None,
    ) -> None:
        row = {name: cells[key] for name, key in self.fields.items() if key in cells}
        name, params, labels = name_at(row, "name"), object_at(row, "params"), {}
        broken = _cause(row) if "broken" in row else ""
        is_parsed = "better_from" in row  # by `parse`, which prints the case beside the name
        for key, role in self.roles.items():
            if (cell := cells.get(key)) in (None, ""):
                continue
            if role in (ColumnRole.PARAMETER, ColumnRole.UNSURE):
                params = {key_of(key): parameter(cell) if type(cell) is str else cell, **params}
            elif role is ColumnRole.LABEL and not is_parsed:
                labels[key_of(key)] = cell
            elif key in self._loads:
                labels[key_of(key)] = parameter(cell) if type(cell) is str else cell
            elif role is ColumnRole.STATUS and is_skipped(str(cell)):
                found.note(f"{shown(name)} is left out, as it was skipped")
                return
            elif role is ColumnRole.STATUS:
                broken = broken or _failure(key_of(key), str(cell))
        if found.member:  # such as train.csv beside infer.csv
            labels[FILE_LABEL] = stable_path(found.member)
        shared: Row = {
            "params": params,
            "labels": labels,
            "framework": text_at(row, "framework"),
            "device": text_at(row, "device"),
            "commit": _commit(text_at(row, "commit")),
            "date": _date(text_at(row, "date"), day_first),
        }
        if not row.keys() <= {*MAIN_FIELDS}:
            shared |= _place(row)
        if self.has_value:
            self._add_value(name, row, broken, shared, found, read)
        for key in self.metrics:
            if (cell := cells.get(key)) is not None or (broken and not self.has_value):
                metric, unit = metric_in(self._headings[key])
                if isinstance(cell, str) and (quantity := quantity_in(cell)):
                    cell, unit = quantity[0], quantity[1] or unit
                if not (unit or self.has_value):
                    unit = text_at(row, "unit") or ""
                value, cause = read(cell, key), "" if self.has_value else broken
                if key in self._loads and value == math.inf:
                    found.note(f"an infinite {shown(key)} is taken for a load without a limit")
                    continue
                load = key_of(key) if key in self._loads else ""
                own: Row = {"metric": metric, "unit": unit, "load": load}
                found.add(name, value=value, broken=cause, **own, **shared)

    def _add_value(
        self, name: str, row: Row, broken: str, shared: Row, found: Collector, read: ReadValue
    ) -> None:
        value, metric = row.get("value"), text_at(row, "metric")
        unit = text_at(row, "unit") or self._value_unit
        quantity = quantity_in(value) if isinstance(value, str) else None
        if quantity and not (unit and quantity[1]):
            value, unit = quantity[0], unit or quantity[1]
        if "unit" not in self.fields and metric and not unit:
            metric, unit = metric_in(metric)
        value = read(value, self.fields.get("value", ""))
        if not (self.has_unit or unit or isinstance(value, str)):
            raise ValueError(f'{shown(name)} has no "unit"; give "" for a bare count')
        if unit and _NUMERIC.fullmatch(unit):
            raise ValueError(
                f"the unit {shown(unit)} is a number; put quotes around a decimal comma"
            )
        if not (unit or metric or isinstance(value, str)):
            found.note("there is no unit, so the value is read as a count")
        found.add(
            name,
            unit=unit,
            metric=metric,
            value=value,
            samples=[read_value(each) for each in list_at(row, "samples")],
            broken=broken,
            better=_better(row),
            **shared,
        )


def _fields(headings: Mapping[str, str], cells: Mapping[str, Sequence[object]]) -> dict[str, str]:
    """The key of each of Paceline's own fields. A field's own name goes before a synonym."""
    fields: dict[str, str] = {}
    for key in sorted(headings, key=lambda key: field_name(headings[key]) != key_of(key)):
        if is_field(headings[key]):
            fields.setdefault(field_name(headings[key]), key)
    others = {key_of(key): key for key in headings}
    if "name" not in fields and (name := next((each for each in _NAMES if each in others), None)):
        fields["name"] = others[name]
    if (key := others.get("direction", "")) and _are_directions(cells[key]):
        fields.setdefault("better", key)
    if "value" not in fields:  # in other tables, these count parameters and repetitions
        for name in {"params", "samples"} & fields.keys():
            if all(re.fullmatch(r"[\d.]+ ?[KMB]?", str(each)) for each in cells[fields[name]]):
                del fields[name]
    return fields


def _role_of_n(roles: Mapping[str, ColumnRole]) -> dict[str, ColumnRole]:
    """After the results, as in `mean,stddev,n`, it counts samples. In `m,n,k` it is a size."""
    keys = list(roles)
    if [key for key in keys if len(key) == 1] != ["n"]:
        return {}
    before = {roles[key] for key in keys[: keys.index("n")]}
    if ColumnRole.STATISTIC in before:
        return {"n": ColumnRole.STATISTIC}
    return {"n": ColumnRole.LABEL if ColumnRole.METRIC in before else ColumnRole.UNSURE}


def _are_directions(cells: Sequence[object]) -> bool:
    """Whether a column `direction` says which way is better, and not `forward` or `backward`."""
    try:
        return all(read_better(str(each)) for each in cells)
    except ValueError:
        return False


def _place(row: Row) -> Row:
    return {
        "pull_request": (text_at(row, "pull_request") or "").removeprefix("#"),
        "segment": text_at(row, "segment"),
        "testbed": text_at(row, "testbed"),
        "imported": str(row.get("imported")).lower() in _YES,
    }


def _cause(row: Row) -> str:
    if isinstance(flag := row.get("broken"), bool):
        return "marked as broken" if flag else ""
    cause = text_at(row, "broken") or ""
    return "" if cause.lower() in ("false", "no", "0") and row.get("value") is not None else cause


def _failure(key: str, status: str) -> str:
    """The cause that a status or error column gives, or empty if it tells of no failure."""
    if status.lower() in ("0", "false", "no", "none", "null", "nan", "-") or has_passed(status):
        return ""
    is_any_text = key not in ("status", "state", "outcome", "result")
    return f"{key}: {status}" if is_any_text or has_failed(status) else ""


def _better(row: Row) -> Better | None:
    if row.get("better_from") not in (None, "file"):  # `parse` printed what followed from the rest
        return None
    if (flag := row.get("higher_is_better")) is not None:
        return "higher" if str(flag).lower() in _YES else "lower"
    if (flag := row.get("lower_is_better")) is not None:
        return "lower" if str(flag).lower() in _YES else "higher"
    return read_better(text_at(row, "better"))


_date = lru_cache(maxsize=4096)(read_date)


@lru_cache(maxsize=4096)
def _commit(text: str | None) -> str | None:
    text = (text or "").strip()
    if text and not _COMMIT.fullmatch(text):
        hint = "; a spreadsheet has made a number of it" if "E+" in text.upper() else ""
        raise ValueError(f"{shown(text)} is not a commit{hint}")
    return text
