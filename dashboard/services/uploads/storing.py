"""Stores an uploaded file's results. Sending the same results again changes nothing.

A small file takes one transaction. A large one takes many short ones, so that it holds up no other
upload, and if it is cut off, sending it again completes it.
"""

from collections import Counter, defaultdict
from collections.abc import Collection, Iterator, Mapping, Sequence

from django.conf import settings
from django.db import IntegrityError, transaction
from django.urls import reverse

from benchmarks.formats.readings import Parsed, Reading
from benchmarks.grouping import groups
from benchmarks.words import counted
from dashboard.services.uploads.failures import join_failures
from dashboard.services.uploads.incoming import Incoming, Origin, check_upload, describe_unplaced
from dashboard.services.uploads.judging import judge_uploads, judge_uploads_against
from dashboard.services.uploads.keeping import NewResult, keep_history, keep_results
from dashboard.services.uploads.matching import SeriesKey
from dashboard.services.uploads.newcomers import find_renames
from dashboard.services.uploads.points import (
    COMMITS_A_STEP,
    RESULTS_A_STEP,
    Values,
    let_others_write,
    lock_commits,
    steps,
    update_points,
    write_points,
)
from dashboard.services.uploads.series import Match, SeriesFinder
from dashboard.storage.projects.models import Project, Refresh
from dashboard.storage.results.models import JoinSuggestion
from dashboard.storage.sql import batches
from dashboard.storage.uploads.models import Upload

__all__ = ["Origin", "store_upload"]


def store_upload(project: Project, parsed: Parsed, origin: Origin) -> tuple[Upload, bool]:
    """Store a parsed file. Returns the upload, and whether any of it is new."""
    incoming = check_upload(project, parsed, origin)
    upload = incoming.upload
    is_small = upload.count <= RESULTS_A_STEP and len(incoming.by_commit) <= COMMITS_A_STEP
    upload.complete = is_small or bool(upload.pull_key)
    try:
        with transaction.atomic():
            upload.save()
            if is_at_once := upload.complete:
                _Storing(upload, incoming).store()
    except IntegrityError:
        if not (earlier := project.uploads.filter(digest=upload.digest).first()):
            raise
        if earlier.complete:
            return earlier, False
        upload, is_at_once = earlier, False
    if not is_at_once:
        _Storing(upload, incoming).store()
    return upload, True


class _Storing:
    def __init__(self, upload: Upload, incoming: Incoming) -> None:
        self._upload, self._incoming, self._project = upload, incoming, upload.project
        self._matches: dict[SeriesKey, Match] = {}
        self._positions: dict[str, int | None] = {}
        self._passed_over: Counter[str] = Counter()

    def store(self) -> None:
        upload = self._upload
        with transaction.atomic(savepoint=False):
            finder = SeriesFinder(self._project, self._incoming.series)
            started = finder.start_new()
            self._matches = finder.matches
        new = {self._matches[key].series for key in started}
        if upload.pull_key:
            self._add_to_pull_request(new)
            return
        self._add_to_history()
        with transaction.atomic(savepoint=False):
            join_failures(self._project, new)
            finder.follow_directions()
            for some in batches([*self._positions]):
                judge_uploads_against(self._project, some)
        suggested = find_renames(self._incoming, finder, started, self._positions)
        JoinSuggestion.objects.bulk_create(suggested)
        if (notes := list(self._notes(len(suggested)))) or not upload.complete:
            upload.notes, upload.complete = [*self._incoming.upload.notes, *notes], True
            upload.save(update_fields=["notes", "complete"])

    def _results(self, sha: str) -> list[NewResult]:
        return [_converted(each, self._matches[key]) for key, each in self._incoming.by_commit[sha]]

    def _add_to_pull_request(self, new_series: Collection[int]) -> None:
        upload = self._upload
        keep_results(upload, {sha: self._results(sha) for sha in self._incoming.by_commit})
        join_failures(self._project, new_series)
        if not upload.imported:
            judge_uploads(self._project, upload.pull_key, upload.head)
            transaction.on_commit(lambda: Refresh.mark(upload.project_id, upload.pull_key))

    def _add_to_history(self) -> None:
        by_commit = self._incoming.by_commit
        unwritten: dict[str, set[int]] = {}
        for shas in groups(
            by_commit, lambda sha: len(by_commit[sha]), RESULTS_A_STEP, COMMITS_A_STEP
        ):
            results = {sha: self._results(sha) for sha in shas}
            with transaction.atomic(savepoint=False):
                commits = lock_commits(
                    self._project, {sha: by_commit[sha][-1][1].date for sha in shas}
                )
                repeated, is_alone = keep_history(self._upload, results)
                if self._upload.complete and is_alone:  # as usual, so nothing else need be read
                    self._passed_over["measured"] += write_points(_values(results), commits)
                else:
                    unwritten |= {
                        sha: {each.series for each in own} for sha, own in results.items()
                    }
            self._passed_over["repeated"] += repeated
            self._positions |= {sha: commit.position for sha, commit in commits.items()}
            let_others_write()
        in_order = sorted(unwritten, key=lambda sha: self._positions[sha] or 0)
        for series, some in steps({sha: unwritten[sha] for sha in in_order}):
            with transaction.atomic(savepoint=False):
                commits = lock_commits(self._project, dict.fromkeys(some))
                self._passed_over["measured"] += update_points(series, commits)
            let_others_write()

    def _notes(self, suggestions: int) -> Iterator[str]:
        if count := self._passed_over["repeated"]:
            yield f"an earlier upload holds {counted(count, 'result')} too; each counts once"
        if count := self._passed_over["measured"]:
            yield f"it leaves alone {counted(count, 'point')} measured by a worker"
        if unplaced := [sha for sha, position in self._positions.items() if position is None]:
            yield describe_unplaced(self._project, unplaced)
        if suggestions:
            page = settings.PACELINE_URL + reverse("series_list", args=[self._project.name])
            yield f"{suggestions:,} earlier series may go on under a new name; join them at {page}"


def _converted(reading: Reading, match: Match) -> NewResult:
    value, samples = reading.value, reading.samples
    if match.is_other_kind:
        cause = reading.broken or "it failed"
        return NewResult(match.series, reading.segment, None, (), cause, reading.imported)
    if match.factor != 1:
        value, samples = value and value * match.factor, [each * match.factor for each in samples]
    return NewResult(
        match.series, reading.segment, value, samples, reading.broken, reading.imported
    )


def _values(results: Mapping[str, Sequence[NewResult]]) -> Values:
    values = defaultdict(list)
    for sha, own in results.items():
        for each in own:
            if each.value is not None:
                values[each.series, sha, each.segment].append((each.value, each.imported))
    return values
