"""The rows of `runs`, `cases` and `launches`. What a release did not write has a default."""

from typing import Annotated, Any, Literal

from pydantic import AfterValidator, Field

from benchmarks.records.evidence import Launch, Record, Recorded, Side
from benchmarks.records.verdict import Verdict
from dashboard.operations.imports.cells import (
    Moment,
    Nested,
    Number,
    Sha,
    ShaOrEmpty,
    Text,
    VerdictWord,
    Whole,
)
from dashboard.storage.runs.models import JobTrigger, Run, State


class RunRow(Record):
    id: Whole
    kind: Run.Kind
    pull_request: Text | None = None
    pool: Annotated[Text, Field(max_length=50)]
    head: Sha
    base: ShaOrEmpty = ""
    state: State
    verdict: VerdictWord = ""
    note: Text = ""
    created_at: Moment
    finished_at: Moment | None = None
    branch: Annotated[Text, Field(max_length=255)] = ""
    trigger: JobTrigger | Literal[""] = ""


class ChangeCell(Record):
    verdict: Verdict
    change: float | None
    low: float | None
    high: float | None
    launches: int


class CaseOfRun(Record):
    run: Whole
    case: Annotated[Text, Field(max_length=300)]
    device: Text = ""
    verdict: Verdict
    reason: Text = ""
    time: Nested[ChangeCell | None] = None
    memory: Nested[ChangeCell | None] = None
    seconds: Nested[dict[Side, float]]
    relative_speed: Number = None
    same_code: bool = False
    seconds_to_settle: Number = None
    metrics: Nested[dict[Text, ChangeCell]] = {}
    recorded: Nested[dict[Side, dict[Text, Recorded]]] = {}
    different_work: Text = ""
    leak_bytes: Number = 0
    remarks: Nested[list[Text]] = []


def _checked(launch: dict[str, Any]) -> dict[str, Any]:
    """It is kept as it was written, without the defaults of newer fields."""
    Launch.model_validate(launch)
    if not {"id", "format"} <= launch.keys():
        raise ValueError('it has no "id" or no "format"')
    return launch


class LaunchOfRun(Record):
    run: Whole
    worker: Annotated[Text, Field(max_length=50)]
    created_at: Moment
    voided: bool
    launch: Annotated[Nested[dict[str, Any]], AfterValidator(_checked)]
