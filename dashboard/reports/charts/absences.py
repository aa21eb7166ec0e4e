"""Says why a series has no point of its own at a commit: it broke, or it is no longer measured."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np
from django.db.models import OuterRef, Subquery

from benchmarks.records.evidence import Side
from benchmarks.records.verdict import Verdict
from dashboard.services.git.revisions import Revision
from dashboard.services.results.history import Points
from dashboard.services.results.joins import shown_by
from dashboard.storage.projects.models import Project
from dashboard.storage.results.models import Result, Series
from dashboard.storage.runs.models import Run
from dashboard.storage.uploads.models import UploadedResult, counts_in_history

_COMMITS_SEARCHED = 300  # for a worker's failure
# A result is overdue after this many commits, and this many times the series' usual spacing.
_OVERDUE_COMMITS, _OVERDUE_SPACINGS = 10, 3


class LastFailure(NamedTuple):
    position: int
    cause: str


def is_overdue(points: Points, position: int) -> bool:
    """Whether the newest of these points is much older than this series' points usually are."""
    if (gap := position - int(points["position"][-1])) < _OVERDUE_COMMITS:
        return False
    spacings = np.diff(points["position"])
    return not len(spacings) or gap > _OVERDUE_SPACINGS * float(np.median(spacings))


def find_breakages(
    project: Project, revision: Revision, lasts: Mapping[Series, int]
) -> dict[int, LastFailure]:
    """The series whose newest result up to a commit is a failure. `lasts` has their last points."""
    behind = [
        each for each, last in lasts.items() if not revision.position or last < revision.position
    ]
    found = _uploaded(project, revision, behind) if behind else []
    if measured := [each for each in behind if not each.is_uploaded]:
        found += _measured(project, revision, measured)
    ends = {each.pk: last for each, last in lasts.items()}
    return {
        number: breakage
        for number, breakage in sorted(found)
        if breakage.position > ends[number] or not (revision.position or ends[number])
    }


def _uploaded(
    project: Project, revision: Revision, series: Sequence[Series]
) -> list[tuple[int, LastFailure]]:
    roots = shown_by([each.pk for each in series])
    failed = UploadedResult.objects.filter(counts_in_history(), value=None, series__in=roots)
    place = project.commits.filter(sha=OuterRef("sha")).values("position")
    placed = failed.annotate(at=Subquery(place))
    wanted = (
        placed.filter(at__lte=revision.position)
        if revision.position
        else placed.filter(sha=revision.sha)
    )
    return [
        (roots[number], LastFailure(at or 0, cause))
        for number, at, cause in wanted.values_list("series", "at", "broken")
    ]


def _measured(
    project: Project, revision: Revision, series: Sequence[Series]
) -> list[tuple[int, LastFailure]]:
    end, branch = revision.position or 0, series[0].branch
    recent = project.commits_on(branch).filter(at__range=(end - _COMMITS_SEARCHED, end))
    positions = {revision.sha: end} | {
        each.sha: each.place for each in recent.only("sha", "position", "depth")
    }
    runs = project.runs.filter(kind=Run.Kind.BRANCH, head__in=positions)
    results = Result.objects.filter(
        job__run__in=runs, job__void=None, judged__verdict=Verdict.BROKEN
    )
    failures = {
        (each.case, each.job.testbed_id, positions[each.job.run.head]): each.outcome.reason
        for each in results.select_related("job__run")
        if Side.HEAD in each.outcome.broken_sides
    }
    return [
        (each.pk, LastFailure(at, cause))
        for each in series
        for (case, testbed, at), cause in failures.items()
        if (case, testbed) == (each.case, each.testbed_id)
    ]
