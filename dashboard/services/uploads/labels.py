"""Makes a label a parameter where that continues a charted series.

A file shows that `qps` or `torch_version` tells benchmarks apart only if it holds several values.
One with a single value must still reach the same series. This never starts a series, as a label
such as `host` may be new in every upload.
"""

from collections import defaultdict
from collections.abc import Mapping
from dataclasses import replace
from typing import Any

from benchmarks.formats.case_ids import case_without, is_within, normal_parameter
from benchmarks.formats.readings import Parsed
from benchmarks.formats.text import shown
from dashboard.services.uploads.matching import Matcher
from dashboard.storage.projects.models import Project
from dashboard.storage.sql import batches

_Params = Mapping[str, Any]


def with_known_labels(matcher: Matcher, parsed: Parsed) -> Parsed:
    labels = {key for own in parsed.labels.values() for key in own}
    if not (labels and (known := _labelled(matcher.project, labels, {*parsed.loads.values()}))):
        return parsed
    readings, used = [], set[str]()
    for at, reading in enumerate(parsed.readings):
        key = matcher.key(reading)
        if not (stored := known.get((key.case, key.device))):
            readings.append(reading)
            continue
        given = {**normal_parameter(dict(parsed.labels.get(at, {}))), **reading.params}
        params = next((each for each in stored if is_within(each, given)), reading.params)
        used |= (added := params.keys() - reading.params.keys())
        if not added:
            readings.append(reading)
        elif parsed.loads.get(at) not in added:
            readings.append(reading._replace(params=params, former_case=""))
    notes = [note for note in parsed.notes if not any(shown(key) in note for key in used)]
    notes += [f"{shown(key)} is a parameter where it is in earlier uploads" for key in sorted(used)]
    return replace(parsed, readings=readings, notes=notes, labels={}, loads={})


def _labelled(
    project: Project, labels: set[str], loads: set[str]
) -> dict[tuple[str, str], list[_Params]]:
    """The parameters of the series that have such labels, by their case without them and device."""
    charted = project.series.filter(branch="").exclude(last_position=None).select_related("testbed")
    known: dict[tuple[str, str], list[_Params]] = defaultdict(list)
    for series in charted.filter(params__has_any_keys=sorted(labels)).order_by("pk"):
        params = series.params or {}
        known[case_without(series.case, params, labels), str(series.testbed)].append(params)
    # A benchmark that also has a series without its label goes on there. Other loads never do.
    for cases in batches([case for case, _ in known]):
        for series in charted.filter(case__in=cases):
            place = series.case, str(series.testbed)
            known[place] = [each for each in known[place] if loads & each.keys()]
    return known
