"""Sends each exported upload again, with the name, date, pull request and state that it had."""

import contextlib
import re
from collections.abc import Iterator

from django.db import transaction

from benchmarks.digest import digest
from benchmarks.formats.readings import Parsed, UnreadableResults
from dashboard.operations.imports.files import ONE_SERVER, ExportFile
from dashboard.operations.imports.results import copied_results
from dashboard.operations.imports.series import read_rows, restore_series
from dashboard.operations.imports.spool import ResultSpool, Rows
from dashboard.operations.imports.tally import RowTally
from dashboard.operations.imports.upload_rows import ListedUpload, UploadedRow
from dashboard.services.audit import COMMAND_LINE
from dashboard.services.queue.verdicts import copy_verdict
from dashboard.services.uploads.points import RESULTS_A_STEP
from dashboard.services.uploads.storing import Origin, store_upload
from dashboard.services.uploads.voiding import finish_recounts, void_uploads
from dashboard.storage.projects.models import Project, PullRequest
from dashboard.storage.uploads.models import Upload

_UNLISTED = "imported without its name"  # the `source` of an upload that `uploads` may yet describe


class UploadImporter:
    """An UploadImporter holds the rows of `uploads` until `uploaded` brings their results."""

    def __init__(self, project: Project, *, has_results: bool) -> None:
        self._project, self._has_results = project, has_results
        self._listed: dict[int, tuple[int, ListedUpload, RowTally]] = {}

    def read_uploads(self, file: ExportFile, tally: RowTally) -> None:
        for line, row in file.rows(ListedUpload):
            if row.id in self._listed and self._listed[row.id][1].created_at != row.created_at:
                raise UnreadableResults(f"another upload has the id {row.id}; {ONE_SERVER}", line)
            if self._has_results and row.id not in self._listed:
                self._listed[row.id] = line, row, tally
            elif self._has_results or self._stored(row):
                tally.known += 1
            else:
                tally.is_incomplete = True
                tally.leave_out("its results are in the export `uploaded`; give both at once", line)

    def import_uploaded(self, file: ExportFile, tally: RowTally) -> None:
        with contextlib.closing(ResultSpool()) as spool:
            spool.fill(file)
            for number in sorted(spool.uploads | self._listed.keys()):
                if number in self._listed:
                    is_new, count = self._import_listed(spool, *self._listed[number])
                else:
                    is_new, count = self._import_unlisted(file, spool.rows(number), tally)
                tally.stored += count * is_new
                tally.known += count * (not is_new)
        restore_series(self._project, spool, with_joins=bool(tally.stored))
        if copies := copied_results(self._project).first():
            tally.note(
                f"warning: {copies}, from the export `results`, has copies of some, which would "
                "outlast a void; void all its parts, and import `results` again",
                None,
            )
        # Another copy of `uploaded` must not count the uploads again.
        self._listed = {
            key: (line, row, RowTally()) for key, (line, row, _) in self._listed.items()
        }

    def _stored(self, listed: ListedUpload) -> Upload | None:
        return self._project.uploads.filter(
            created_at=listed.created_at, name=listed.name[:200], pull_key=listed.pull_request
        ).first()

    def _import_listed(
        self, spool: ResultSpool, line: int, listed: ListedUpload, tally: RowTally
    ) -> tuple[bool, int]:
        """Returns whether it is new, and how many rows of `uploaded` are its own."""
        own = spool.rows(listed.id)
        rows = own + [row for sha, at in listed.repeats.items() for row in spool.rows(at, sha)]
        if not rows:
            tally.leave_out("`uploaded` has no result of it", line)
            return False, 0
        if len(rows) < listed.results:
            tally.note("with fewer results than it had, as `uploaded` holds no more", line)
        if (stored := self._stored(listed)) and listed.voided and not stored.void_id:
            _void(stored)
            finish_recounts()
            tally.note("voided, as it has been since the last import", line)
        is_new = not stored and self._store(listed, read_rows(rows, listed.format))
        tally.stored += is_new
        tally.known += not is_new
        return is_new, len(own)

    def _store(self, listed: ListedUpload, parsed: Parsed) -> bool:
        comment = re.fullmatch(r"comment (\d+)", listed.name)  # so that a backfill knows it again
        number = int(comment[1]) if comment else listed.id
        origin = Origin(
            COMMAND_LINE.name,
            listed.name,
            pull_key=listed.pull_request,
            base=listed.base,
            comment=(number, listed.created_at) if listed.imported else None,
            part_of=listed.part_of,
            source=digest(listed.id, listed.created_at.isoformat()),
        )
        same = self._project.uploads.filter(digest=listed.digest)
        ours = origin.source, _UNLISTED
        if same.exclude(source__in=ours).exists():
            return False  # it was sent to this server too
        # In one transaction, no check for alerts sees the points of an upload that is void.
        is_small = len(parsed.readings) <= RESULTS_A_STEP
        with transaction.atomic() if is_small else contextlib.nullcontext():
            upload = store_upload(self._project, parsed, origin)[0]
            if upload.source not in ours:  # likewise, by an export without digests
                return False
            if listed.voided:
                _void(upload)
            # Last, since the date is what says that nothing is left to do.
            Upload.objects.filter(pk=upload.pk).update(
                name=listed.name[:200],
                format=listed.format[:50],
                notes=listed.notes,
                source=origin.source,
                digest=upload.digest if same.exists() else listed.digest or upload.digest,
                created_at=listed.created_at,
            )
        finish_recounts()
        pulls = self._project.pull_requests.filter(key=listed.pull_request)
        for pull in pulls.filter(state=PullRequest.State.OPEN):
            copy_verdict(pull)
        return True

    def _import_unlisted(self, file: ExportFile, rows: Rows, tally: RowTally) -> tuple[bool, int]:
        """Without `uploads`, only what counted in the history comes back."""
        if not (counting := list(_counting(rows, tally))):
            return False, 0
        name = f"upload {rows[0][1].upload} in {file.path.name}"
        origin = Origin(COMMAND_LINE.name, name, source=_UNLISTED)
        parsed = read_rows(counting, "paceline-csv" if file.header else "paceline-json")
        return store_upload(self._project, parsed, origin)[1], len(counting)


@transaction.atomic
def _void(upload: Upload) -> None:
    why = "It was void when it was exported."
    void_uploads([upload], str(upload).capitalize(), COMMAND_LINE.name, why)


def _counting(rows: Rows, tally: RowTally) -> Iterator[tuple[int, UploadedRow]]:
    for line, row in rows:
        if row.counts:
            yield line, row
        elif row.counts is None:
            tally.lacks("it may be void or a pull request's", "uploads", line)
        else:
            tally.lacks("it is void or a pull request's", "uploads", line)
