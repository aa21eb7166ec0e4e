"""What one chart shows: its lines over a stretch of the branch."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from dashboard.projects.models import Project
from dashboard.results.history import Points, read_points, read_with_lead
from dashboard.results.models import Series

USUAL_POINTS = 500
MOST_LINES = 12


@dataclass(frozen=True)
class Line:
    series: Series
    label: str
    is_reference: bool
    points: Points


def read_lines(
    project: Project,
    series: Sequence[Series],
    first: int | None,
    last: int | None,
    *,
    relative: bool,
) -> list[Line]:
    """Without `first`, each series' newest points."""
    if first is None:
        ends = {each.pk: min(last or 2**31, each.last_position or 0) + 1 for each in series}
        points = read_with_lead(ends, USUAL_POINTS, last)
    else:
        points = read_points([each.pk for each in series], first, last)
    reference = project.config.reference.label if project.config.reference else None
    lines = [
        Line(each, _label(each, series), each.framework == reference, points[each.pk])
        for each in sorted(
            series, key=lambda each: (each.case, each.testbed_id, each.framework == reference)
        )
    ]
    if not relative:
        return lines
    controls = {line.series.subject_matter: line for line in lines if line.is_reference}
    return [
        _against(line, controls[line.series.subject_matter])
        for line in lines
        if not line.is_reference and line.series.subject_matter in controls
    ]


def _label(series: Series, others: Sequence[Series]) -> str:
    """Only what tells it from the others."""
    parts = [series.framework]
    parts += [series.case] if len({each.case for each in others}) > 1 else []
    parts += [str(series.testbed)] if len({each.testbed_id for each in others}) > 1 else []
    return " · ".join(parts)


def _against(line: Line, reference: Line) -> Line:
    """Above 1, the subject is ahead."""
    ours, theirs = line.points, reference.points
    if len(theirs):
        # A commit that two segments share has two points, side by side.
        nearest = np.searchsorted(theirs["position"], ours["position"]).clip(0, len(theirs) - 1)
        following = (nearest + 1).clip(0, len(theirs) - 1)
        theirs = theirs[np.where(theirs["segment"][nearest] == ours["segment"], nearest, following)]
        paired = (theirs["position"] == ours["position"]) & (theirs["segment"] == ours["segment"])
        ours, theirs = ours[paired], theirs[paired]
        with np.errstate(over="ignore", under="ignore"):
            ours["value"] = (theirs["value"] / ours["value"]) ** (
                -1 if line.series.higher_is_better else 1
            )
        ours = ours[(ours["value"] > 0) & np.isfinite(ours["value"])]
    return Line(line.series, line.label, False, ours if len(theirs) else theirs)
