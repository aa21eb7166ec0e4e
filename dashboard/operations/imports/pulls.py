"""Creates the pull requests that a project does not know. None of them can run or merge."""

from typing import Annotated

from django.db import transaction
from pydantic import Field

from benchmarks.records.evidence import Record
from benchmarks.records.verdict import NOT_MEASURED
from dashboard.forges.registry import forge_of
from dashboard.operations.imports.cells import Moment, Sha, ShaOrEmpty, Text, VerdictWord
from dashboard.operations.imports.files import ExportFile
from dashboard.operations.imports.tally import RowTally
from dashboard.storage.projects.models import Project, PullRequest
from dashboard.storage.runs.models import UNFINISHED

_State = PullRequest.State


class PullRow(Record):
    key: Annotated[Text, Field(min_length=1, max_length=255)]
    title: Text = ""
    author: Text = ""
    state: PullRequest.State
    head: Sha
    base: ShaOrEmpty = ""
    pushed_at: Moment
    verdict: VerdictWord = ""


def import_pulls(project: Project, file: ExportFile, tally: RowTally) -> None:
    for batch in file.batches(PullRow):
        with transaction.atomic():
            stored = project.pull_requests.filter(key__in=[row.key for _, row in batch])
            known, new = {pull.key: pull for pull in stored}, []
            for line, row in batch:
                if row.key not in known:
                    new.append(known.setdefault(row.key, _unsaved(project, row)))
                    tally.stored += 1
                    if row.state == _State.OPEN:
                        tally.note("stored as dormant, until the forge shows it to be open", line)
                elif _fill_in(known[row.key], row):
                    tally.stored += 1
                else:
                    tally.known += 1
            PullRequest.objects.bulk_create(new, ignore_conflicts=True)  # a poll may be quicker


def _unsaved(project: Project, row: PullRow) -> PullRequest:
    prefix = forge_of(project).pull_refs(project.config) if row.key.isdecimal() else ""
    pull = PullRequest(
        project=project,
        ref=f"{prefix}/{row.key}/head" if prefix else f"refs/heads/{row.key}",
        hold="" if row.state == _State.DORMANT else PullRequest.Hold.IMPORTED,
        may_run=False,
        **row.model_dump(),
    )
    # Only a forge may open one: an open one is refreshed, and may vouch for another's commits.
    pull.state = _State.DORMANT if row.state == _State.OPEN else row.state
    pull.verdict = NOT_MEASURED if row.verdict in UNFINISHED else row.verdict
    return pull


def _fill_in(pull: PullRequest, row: PullRow) -> bool:
    """On plain git, a first poll sees only the ref of a merged one, and stores it as dormant."""
    if (pull.state, row.state) != (_State.DORMANT, _State.MERGED):
        return False
    unchanged = PullRequest.objects.filter(pk=pull.pk, state=_State.DORMANT, head=row.head)
    return bool(unchanged.update(hold=PullRequest.Hold.IMPORTED, **row.model_dump()))
