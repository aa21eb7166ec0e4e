"""Looks for the earlier series that an upload's new ones may continue."""

from collections import defaultdict
from collections.abc import Mapping, Sequence

from dashboard.services.results.renames import LEVEL_POINTS, Newcomer, suggest_joins
from dashboard.services.uploads.incoming import Incoming
from dashboard.services.uploads.matching import SeriesKey
from dashboard.services.uploads.points import median
from dashboard.services.uploads.series import SeriesFinder
from dashboard.storage.results.models import JoinSuggestion


def find_renames(
    incoming: Incoming,
    finder: SeriesFinder,
    new: Sequence[SeriesKey],
    positions: Mapping[str, int | None],
) -> list[JoinSuggestion]:
    """The joins to suggest for the `new` series, which need not be stored yet."""
    if not new:
        return []
    ends = {sha: positions.get(sha) or 2**31 for sha in incoming.by_commit}  # unseen ones are next
    matches, wanted = finder.matches, set(new)
    firsts: dict[SeriesKey, int] = {}
    values: dict[SeriesKey, list[float]] = defaultdict(list)
    fed = {}
    for sha in sorted(ends, key=ends.__getitem__):
        for key, reading in incoming.by_commit[sha]:
            if key in matches:
                fed[matches[key].series] = ends[sha]
            if key in wanted and reading.value is not None and len(values[key]) < LEVEL_POINTS:
                firsts.setdefault(key, ends[sha])
                values[key].append(reading.value)
    newcomers = []
    for key, first in firsts.items():
        series = finder.unsaved(key)
        series.pk = matches[key].series if key in matches else None
        newcomers.append(Newcomer(series, first, median(values[key])))
    return suggest_joins(incoming.upload.project, newcomers, fed)
