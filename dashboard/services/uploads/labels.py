"""Makes a label a parameter where the stored history has it as one.

A file shows that `qps` or `torch_version` tells benchmarks apart only if it holds several values.
One with a single value must still reach the same series.
"""

from dataclasses import replace
from typing import Any

from benchmarks.formats.case_ids import case_without, normal_parameter
from benchmarks.formats.readings import Parsed
from benchmarks.formats.text import shown
from dashboard.storage.projects.models import Project
from dashboard.storage.sql import batches


def with_known_labels(project: Project, parsed: Parsed) -> Parsed:
    labels = {key for own in parsed.labels.values() for key in own}
    if not (telling := _telling_by_case(project, labels) if labels else {}):
        return parsed
    shared: dict[str, dict[str, Any]] = {}  # as readings of one case share their parameters
    readings, used = [], set[str]()
    for at, reading in enumerate(parsed.readings):
        own = parsed.labels.get(at, {})
        if keys := own and sorted(own.keys() & telling.get(reading.case, set())):
            used.update(keys)
            params = {**reading.params, **{key: normal_parameter(own[key]) for key in keys}}
            reading = reading._replace(params=shared.setdefault(repr(params), params))
        if parsed.loads.get(at) not in keys:
            readings.append(reading._replace(former_case="") if keys else reading)
    notes = [
        f"{shown(key)} is a parameter after all, as in earlier uploads" for key in sorted(used)
    ]
    return replace(parsed, readings=readings, notes=[*parsed.notes, *notes], labels={}, loads={})


def _telling_by_case(project: Project, labels: set[str]) -> dict[str, set[str]]:
    """For the cases that are stored only with some of these labels as parameters, those labels."""
    series = project.series.filter(branch="")
    labelled = series.filter(params__has_any_keys=sorted(labels)).order_by("pk")
    telling = {
        case_without(case, params, labels): labels & params.keys()
        for case, params in labelled.values_list("case", "params")
        if params
    }
    for cases in batches(list(telling)):
        for case in series.filter(case__in=cases).values_list("case", flat=True):
            telling.pop(case, None)
    return telling
