"""What one chart shows: its lines over a stretch of the branch."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from dashboard.reports.charts.choosing import natural_order
from dashboard.reports.charts.thinning import BUCKETS
from dashboard.services.results.history import Points, read_points, read_with_lead
from dashboard.services.results.outlines import CELL_POSITIONS, count_points
from dashboard.storage.projects.models import Project
from dashboard.storage.results.models import Series

USUAL_POINTS = 500
_OUTLINED_FROM = BUCKETS * CELL_POSITIONS


@dataclass(frozen=True)
class Line:
    """A Line is the points of one series in a chart."""

    series: Series
    label: str
    is_reference: bool
    points: Points
    count: int  # more than `points`, if those are an outline
    recent: Points  # the newest, with none left out


def read_lines(
    project: Project,
    series: Sequence[Series],
    first: int | None,
    last: int | None,
    *,
    relative: bool,
    may_outline: bool = False,
) -> list[Line]:
    """A chart's lines from position `first` to `last`, or without `first` the newest points."""
    ends = {each.pk: min(last or 2**31, each.last_position or 0) + 1 for each in series}
    is_long = first is not None and max(ends.values(), default=0) - first > _OUTLINED_FROM
    counts: dict[int, int] = {}
    if first is None:
        points = recent = read_with_lead(ends, USUAL_POINTS, last)
    elif is_long and may_outline and not relative:
        points = read_points(ends, first, last, outlined=True)
        recent = read_with_lead(ends, USUAL_POINTS, last)
        counts = count_points(ends, first, max(ends.values()))
    else:
        points = recent = read_points(ends, first, last)
    references = project.config.all_references
    lines = [
        Line(
            each,
            _label(each, series),
            each.framework in references,
            points[each.pk],
            counts.get(each.pk, len(points[each.pk])),
            recent[each.pk][-USUAL_POINTS:],
        )
        for each in sorted(
            series,
            key=lambda each: (
                natural_order(each.case),
                each.testbed_id,
                each.framework in references,
            ),
        )
    ]
    if not relative:
        return lines
    controls = [line for line in lines if line.is_reference]
    has_several = len({each.series.framework for each in controls}) > 1
    return [
        _against(line, control, f" against {control.series.framework}" * has_several)
        for line in lines
        for control in controls
        if not line.is_reference and line.series.benchmark_key == control.series.benchmark_key
    ]


def _label(series: Series, others: Sequence[Series]) -> str:
    """A line's label: its framework, and its case and testbed if the others differ in them."""
    parts = [series.framework]
    parts += [series.case] if len({each.case for each in others}) > 1 else []
    parts += [str(series.testbed)] if len({each.testbed_id for each in others}) > 1 else []
    return " · ".join(parts)


def _against(line: Line, reference: Line, suffix: str) -> Line:
    """A line's speed relative to the reference. Above 1, the subject is ahead."""
    ours, theirs = line.points, reference.points
    if all(np.array_equal(ours[name], theirs[name]) for name in ("position", "segment")):
        ours = ours.view(np.uint8).copy().view(ours.dtype)  # far quicker than record by record
    else:
        places = [
            (each["position"].astype(np.int64) << 32) | each["segment"] for each in (ours, theirs)
        ]
        _, own, other = np.intersect1d(
            places[0], places[1], assume_unique=True, return_indices=True
        )
        in_order = np.argsort(own, kind="stable")
        ours, theirs = ours.take(own[in_order]), theirs.take(other[in_order])
    with np.errstate(over="ignore", under="ignore", divide="ignore", invalid="ignore"):
        above, below = (ours, theirs) if line.series.higher_is_better else (theirs, ours)
        ratios = np.nan_to_num(above["value"] / below["value"], nan=1)  # two counts of zero
        ours["value"] = ratios.clip(1e-300, 1e300, out=ratios)
    return Line(line.series, line.label + suffix, False, ours, len(ours), ours[-USUAL_POINTS:])
