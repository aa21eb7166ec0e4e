"""Restores the results that earlier releases did not store, because they repeated a point.

Such an upload has fewer results than its count. What it lacks was in earlier uploads, and its
digest proves a guess at them. If none fits, sending its file again completes it.
"""

from collections.abc import Iterator, Mapping

from django.db import transaction

from dashboard.services.uploads.incoming import content_digest
from dashboard.services.uploads.keeping import NewResult, keep_history
from dashboard.services.uploads.matching import SeriesKey
from dashboard.services.uploads.points import lock_commits, update_points
from dashboard.storage.results.models import Series
from dashboard.storage.sql import batches
from dashboard.storage.uploads.models import Upload

_UPLOADS_TRIED = 50
_Results = list[tuple[str, NewResult]]  # with their commits


def restore_repeats(voided: Upload) -> None:
    """Complete the later uploads, which may hold what a voided one alone has stored."""
    history = voided.project.uploads.filter(pull_key="").order_by("pk")
    lacking = list(history.filter(complete=False, source="", pk__gt=voided.pk))
    series = voided.project.series.select_related("testbed").in_bulk() if lacking else {}
    for upload in lacking:
        earlier = list(history.filter(pk__lt=upload.pk).reverse()[:_UPLOADS_TRIED])
        for guess in _guesses(_results(upload), earlier):
            if len(guess) == upload.count and upload.digest in _digests(guess, series):
                _complete(upload, guess)
                break


def _results(upload: Upload) -> _Results:
    rows = upload.all_results.values_list("sha", *NewResult._fields)
    return [(sha, NewResult(*rest)._replace(imported=bool(rest[-1]))) for sha, *rest in rows]


def _guesses(own: _Results, earlier: list[Upload]) -> Iterator[_Results]:
    """Its own results with those of one earlier upload, or of all back to that one."""
    held, own_series = {(sha, *each[:2]) for sha, each in own}, {each.series for _, each in own}
    joint: _Results = []
    known: set[tuple[object, ...]] = set()
    for upload in earlier:
        theirs = [(sha, each) for sha, each in _results(upload) if (sha, *each[:2]) not in held]
        joint += [(sha, each) for sha, each in theirs if (sha, *each[:2]) not in known]
        known |= {(sha, *each[:2]) for sha, each in theirs}
        for others in (theirs, joint):
            yield own + others
            yield own + [(sha, each) for sha, each in others if each.series in own_series]


def _digests(results: _Results, series: Mapping[int, Series]) -> Iterator[str]:
    """The digests that an earlier release may have given these results."""
    for is_export, is_directed in [(False, True), (False, False), (True, True)]:
        content = []
        for sha, each in results:
            own = series[each.series]
            place = str(own.testbed), own.testbed.fingerprint if is_export else ""
            key = SeriesKey(own.case, own.metric, own.unit, own.framework, *place)
            better = "higher" if own.higher_is_better and is_directed else "lower"
            measured = (None, [], "the value is zero") if each.value == 0 else each[2:5]
            content.append((sha, key, each.segment, better, *measured))
        yield content_digest(content)


def _complete(upload: Upload, results: _Results) -> None:
    by_commit: dict[str, list[NewResult]] = {}
    for sha, each in results:
        by_commit.setdefault(sha, []).append(each)
    for shas in batches(list(by_commit)):
        with transaction.atomic():
            commits = lock_commits(upload.project, dict.fromkeys(shas))
            keep_history(upload, {sha: by_commit[sha] for sha in shas})
            update_points({each.series for sha in shas for each in by_commit[sha]}, commits)
    Upload.objects.filter(pk=upload.pk).update(complete=True)
