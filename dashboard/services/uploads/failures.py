"""Finds the series of a failure that lacks its sizes.

TorchInductor and timm learn a model's sizes by running it, so a row that failed has none. In a
series of its own the failure would stand for ever, and the real series would only look stale.
"""

from collections import defaultdict
from collections.abc import Collection, Mapping, Sequence
from typing import Any, NamedTuple

from benchmarks.formats.case_ids import case_without, is_within
from benchmarks.formats.readings import Reading
from dashboard.services.results.history import read_points
from dashboard.services.results.joining import join
from dashboard.services.uploads.matching import SeriesKey, positions_of
from dashboard.storage.projects.models import Project
from dashboard.storage.results.models import Series
from dashboard.storage.sql import batches
from dashboard.storage.uploads.models import UploadedResult

_SIZES = ("batch_size", "img_size")
_Params = Mapping[str, Any]
_ByCommit = Mapping[str, list[tuple[SeriesKey, Reading]]]


class _SizedCase(NamedTuple):
    params: _Params
    positions: set[int]  # at which it has a value


def place_failures(project: Project, by_commit: _ByCommit) -> None:
    """Give each the sizes at which its model last ran before, of those without a result there."""
    failures = [
        (sha, at, key, reading)
        for sha, own in by_commit.items()
        for at, (key, reading) in enumerate(own)
        if reading.value is None and _SIZES[0] not in reading.params
    ]
    if not failures:
        return
    positions = _positions(project, list(by_commit))
    sized = _sized_cases(project, by_commit, positions, [each for *_, each in failures])
    taken = {sha: {key for key, _ in by_commit[sha]} for sha in {sha for sha, *_ in failures}}
    for sha, at, key, reading in failures:
        cases, here = sized[_unsized(key, reading.params)], positions[sha]
        lasts = {
            other: max((each for each in case.positions if each <= here), default=here)
            for other, case in cases.items()
            if _fits(reading.params, case.params) and other not in taken[sha]
        }
        earlier = [other for other, last in lasts.items() if last < here]
        if earlier and key not in cases:  # or it has a series with values of its own
            taken[sha].add(home := max(earlier, key=lasts.__getitem__))
            by_commit[sha][at] = home, reading._replace(params=cases[home].params, former_case="")


def _positions(project: Project, shas: Sequence[str]) -> dict[str, int]:
    """Commits that are not on the branch count as the newest, in the file's order."""
    return {sha: 2**31 + at for at, sha in enumerate(shas)} | positions_of(project, shas)


def _sized_cases(
    project: Project, by_commit: _ByCommit, positions: Mapping[str, int], failed: Sequence[Reading]
) -> dict[SeriesKey, dict[SeriesKey, _SizedCase]]:
    """By model, the cases with values in the history or in the upload."""
    sized: dict[SeriesKey, dict[SeriesKey, _SizedCase]] = defaultdict(dict)
    names = {each.name for each in failed}
    starts = tuple(f"{name}/" for name in names)
    alike = project.series.filter(branch="", metric__in={each.metric for each in failed})
    charted = alike.exclude(last_position=None).select_related("testbed").order_by("pk")
    for some in batches([s for s in charted if s.case in names or s.case.startswith(starts)]):
        points = read_points([each.pk for each in some])
        for series in some:
            case = _SizedCase(series.params or {}, {*points[series.pk]["position"].tolist()})
            sized[_model_of(series)][_key_of(series)] = case
    for sha, own in by_commit.items():
        for key, each in own:
            if each.value is not None and each.name in names:
                cases = sized[_unsized(key, each.params)]
                cases.setdefault(key, _SizedCase(each.params, set())).positions.add(positions[sha])
    return sized


def join_failures(project: Project, started: Collection[int]) -> None:
    """Join the failures from before a model first ran to its first series."""
    if not started:
        return
    apart = project.series.filter(branch="", joined_to=None).select_related("testbed")
    broken = UploadedResult.objects.filter(value=None)
    failing = apart.filter(pk__in=broken.values("series"), points=None)
    if not (failures := {_model_of(each): each for each in failing.order_by("pk")}):
        return
    sized = apart.filter(metric__in=failing.values("metric"), params__has_key=_SIZES[0])
    for series in sized.order_by("pk"):
        failure = failures.get(_model_of(series))
        if not (failure and _fits(failure.params or {}, series.params or {})):
            continue
        if series.pk not in started and failure.pk not in started:  # a maintainer may part them
            continue
        # Beside a result at the same commit, it is another size that fails.
        shas = broken.filter(series=failure).values("sha")
        if not UploadedResult.objects.filter(series=series, sha__in=shas).exists():
            join({failures.pop(_model_of(series)).pk: series.pk})


def _fits(failure: _Params, sized: _Params) -> bool:
    return len(failure) < len(sized) and is_within(failure, sized)


def _unsized(key: SeriesKey, params: _Params) -> SeriesKey:
    return key._replace(case=case_without(key.case, params, _SIZES))


def _key_of(series: Series) -> SeriesKey:
    return SeriesKey(
        series.case, series.metric, series.unit, series.framework, str(series.testbed), ""
    )


def _model_of(series: Series) -> SeriesKey:
    return _unsized(_key_of(series), series.params or {})
