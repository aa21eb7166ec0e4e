"""Finds the series of a failure that lacks its sizes.

TorchInductor and timm learn a model's sizes by running it, so a row that failed has none. In a
series of its own the failure would stand for ever, and the real series would only look stale.
"""

from collections import defaultdict
from collections.abc import Collection, Mapping
from typing import Any

from benchmarks.formats.case_ids import case_without
from benchmarks.formats.readings import Reading
from dashboard.services.results.joining import join
from dashboard.services.uploads.matching import SeriesKey
from dashboard.storage.projects.models import Project
from dashboard.storage.results.models import Series
from dashboard.storage.uploads.models import UploadedResult

_SIZES = ("batch_size", "img_size")
_Params = Mapping[str, Any]


class _Runs:
    """_Runs remembers the sizes at which each model has run, the newest last."""

    def __init__(self) -> None:
        self._by_model: dict[SeriesKey, dict[SeriesKey, _Params]] = defaultdict(dict)

    def add(self, key: SeriesKey, params: _Params) -> None:
        own = self._by_model[_unsized(key, params)]
        own.pop(key, None)
        own[key] = params

    def newest(
        self, key: SeriesKey, params: _Params, taken: Collection[SeriesKey]
    ) -> tuple[SeriesKey, _Params] | None:
        """The run that a failure stands for. None if it has a series with values of its own."""
        if key in (own := self._by_model[_unsized(key, params)]):
            return None
        fitting = (each for each in reversed(own) if _fits(params, own[each]))
        return next(((each, own[each]) for each in fitting if each not in taken), None)


def place_failures(project: Project, commits: Collection[list[tuple[SeriesKey, Reading]]]) -> None:
    """Give each the sizes of its model's newest series that has no result at that commit."""
    if not (failed := [each for own in commits for _, each in own if _lacks_sizes(each)]):
        return
    names, runs = {each.name for each in failed}, _Runs()
    alike = project.series.filter(branch="", metric__in={each.metric for each in failed})
    charted = alike.exclude(last_position=None).select_related("testbed")
    for series in charted.order_by("last_position", "pk"):
        runs.add(_key_of(series), series.params or {})
    for own in commits:
        taken = {key for key, _ in own}
        for at, (key, reading) in enumerate(own):
            if reading.value is not None and reading.name in names:
                runs.add(key, reading.params)
            elif _lacks_sizes(reading) and (run := runs.newest(key, reading.params, taken)):
                own[at] = run[0], reading._replace(params=run[1], former_case="")
                taken.add(run[0])


def join_failures(project: Project, started: Collection[int]) -> None:
    """Join a model that has only ever failed to the series that it starts when it first runs."""
    if not started:
        return
    apart = project.series.filter(branch="", joined_to=None).select_related("testbed")
    broken = UploadedResult.objects.filter(value=None)
    failing = apart.filter(pk__in=broken.values("series"), points=None)
    if not (failures := {_model_of(each): each for each in failing.order_by("pk")}):
        return
    for series in apart.filter(pk__in=started, params__has_key=_SIZES[0]).order_by("pk"):
        failure = failures.get(_model_of(series))
        if not (failure and _fits(failure.params or {}, series.params or {})):
            continue
        # Beside a result at the same commit, it is another size that fails.
        shas = broken.filter(series=failure).values("sha")
        if not UploadedResult.objects.filter(series=series, sha__in=shas).exists():
            join({failures.pop(_model_of(series)).pk: series.pk})


def _lacks_sizes(reading: Reading) -> bool:
    return reading.value is None and _SIZES[0] not in reading.params


def _fits(failure: _Params, sized: _Params) -> bool:
    return failure.keys() < sized.keys() and all(sized[key] == failure[key] for key in failure)


def _unsized(key: SeriesKey, params: _Params) -> SeriesKey:
    return key._replace(case=case_without(key.case, params, _SIZES))


def _key_of(series: Series) -> SeriesKey:
    return SeriesKey(
        series.case, series.metric, series.unit, series.framework, str(series.testbed), ""
    )


def _model_of(series: Series) -> SeriesKey:
    return _unsized(_key_of(series), series.params or {})
