"""What the API answers with. Exports of these things start with the same fields."""

from datetime import datetime
from typing import Annotated, Any

from django.conf import settings
from ninja import Field, Schema

from benchmarks.reach.matching import Extent, FileReach
from benchmarks.records.evidence import Recorded, Side
from benchmarks.records.verdict import Judgement
from benchmarks.reports import figures
from dashboard.reports.docs_view import docs_url
from dashboard.services.alerts.bisecting import trials_of
from dashboard.services.automerge.gate import Gate
from dashboard.services.automerge.gating import gate_of
from dashboard.services.automerge.timeline import shown_state
from dashboard.services.results.reach import reach_of_run
from dashboard.services.results.standing import evidence_of
from dashboard.storage.alerts.models import Bisection, ChangePoint
from dashboard.storage.pairing import Pairing
from dashboard.storage.projects.models import Project, PullRequest
from dashboard.storage.results.models import Result, Series
from dashboard.storage.runs.models import ImportedCase, Run
from dashboard.storage.uploads.models import Upload

STORABLE = r"^[^\x00]*$"
Name = Annotated[str, Field(max_length=300, pattern=STORABLE)]


class Error(Schema):
    error: str


class Linked(Schema):
    url: str = Field(description="Its page.")

    @staticmethod
    def resolve_url(thing: Any) -> str:
        return f"{settings.PACELINE_URL}{thing.get_absolute_url()}"


class ProjectOut(Linked):
    name: str
    default_branch: str = Field(validation_alias="config.default_branch")
    tip: str
    subject: str = Field(validation_alias="config.subject.label")
    reference: str | None
    release_branches: list[str]
    pools: list[str] = Field(validation_alias="config.measuring_pools")
    private: bool = Field(validation_alias="is_private")
    synthetic: bool
    archived_at: datetime | None

    @staticmethod
    def resolve_release_branches(project: Project) -> list[str]:
        return list(project.release_branches.values_list("name", flat=True))

    @staticmethod
    def resolve_reference(project: Project) -> str | None:
        return project.config.reference.label if project.config.reference else None


class TokenOut(Schema):
    name: str
    project: str
    scopes: list[str]


class PullRequestOut(Linked):
    key: str = Field(description="Its number, or its branch.")
    title: str
    author: str
    state: str
    head: str
    base: str = Field(description="The commit that it builds on. Its runs name what they compare.")
    pushed_at: datetime
    verdict: str = Field(description="Its present runs' worst, or their state while there is none.")
    not_measured_because: str = Field(validation_alias="hold_reason")
    automerge: str
    automerge_reasons: list[str]
    docs_url: str
    imported: bool = Field(description="It is known from an export, and was never open here.")

    @staticmethod
    def resolve_automerge(pull: PullRequest) -> str:
        return shown_state(pull, getattr(pull, "merge_state", None)).phase

    @staticmethod
    def resolve_automerge_reasons(pull: PullRequest) -> list[str]:
        state = shown_state(pull, getattr(pull, "merge_state", None))
        return [each["text"] for each in state.reasons]

    @staticmethod
    def resolve_docs_url(pull: PullRequest) -> str:
        return docs_url(pull)


class GateOut(Schema):
    result: str = Field(description="pending, passed, failed, not measured or skipped.")
    required: bool
    why: str


class PullRequestDetailOut(PullRequestOut):
    gate: GateOut

    @staticmethod
    def resolve_gate(pull: PullRequest) -> Gate:
        return gate_of(pull)


class RunOut(Linked):
    id: int
    kind: str
    pull_request: str | None
    pool: str
    head: str
    base: str
    state: str
    verdict: str
    note: str
    created_at: datetime
    finished_at: datetime | None
    branch: str = Field(description="The release branch whose history it adds to, if any.")
    trigger: str
    imported: bool = Field(description="It comes from an export, and decides nothing.")

    @staticmethod
    def resolve_pull_request(run: Run) -> str | None:
        return run.pull_request.key if run.pull_request else None


class ChangeOut(Schema):
    """Head ÷ base − 1, with its interval."""

    verdict: str
    change: float | None
    low: float | None
    high: float | None
    launches: int


class CaseOut(Schema):
    run: int = Field(validation_alias="job.run_id")
    case: str
    device: str
    verdict: str = Field(validation_alias="outcome.verdict")
    reason: str = Field(validation_alias="outcome.reason")
    time: ChangeOut | None
    memory: ChangeOut | None
    seconds: dict[Side, float] = Field(description="A step, on each side.")
    relative_speed: float | None
    same_code: bool = Field(
        validation_alias="outcome.same_code",
        description="Head and base differ in nothing that the case loads, and were not compared.",
    )
    seconds_to_settle: float | None = Field(
        validation_alias="outcome.seconds_to_settle",
        description="If it is inconclusive: about how much more measuring should decide it.",
    )
    metrics: dict[str, ChangeOut] = Field(
        validation_alias="outcome.metrics", description="Any besides time and memory."
    )

    recorded: dict[Side, dict[str, Recorded]] = Field(description="What its suite records.")
    different_work: str = Field(validation_alias="outcome.different_work")
    leak_bytes: float = Field(validation_alias="outcome.leak_bytes", description="A step.")
    remarks: list[str]

    @staticmethod
    def resolve_recorded(result: Result) -> dict[Side, dict[str, Recorded]]:
        return {side: totals.recorded for side, totals in result.outcome.totals.items()}

    @staticmethod
    def resolve_remarks(result: Result) -> list[str]:
        return figures.remarks(result.outcome)

    @staticmethod
    def resolve_device(result: Result) -> str:
        return str(result.job.testbed)

    @staticmethod
    def resolve_time(result: Result) -> Judgement | None:
        return result.outcome.time

    @staticmethod
    def resolve_memory(result: Result) -> Judgement | None:
        return result.outcome.memory

    @staticmethod
    def resolve_seconds(result: Result) -> dict[Side, float]:
        return {side: totals.step_seconds for side, totals in result.outcome.totals.items()}

    @staticmethod
    def resolve_relative_speed(result: Result) -> float | None:
        return result.outcome.relative_speed


def describe_imported_case(case: ImportedCase) -> dict[str, Any]:
    """A `CaseOut`'s fields, as they were exported."""
    fields = {"run": case.run_id, **case.record}
    return {name: fields[name] for name in CaseOut.model_fields}


class RunDetailOut(RunOut):
    pairing: Pairing = Field(description="Which two things it compares.")
    cases: list[CaseOut] = Field(description="As they stand, with earlier runs of its commits.")

    reach: list[FileReach] = Field(description="How far its cases ran each changed source file.")
    not_run: list[str] = Field(description="The changed source files that no case ran.")

    @staticmethod
    def resolve_reach(run: Run) -> list[FileReach]:
        return reach_of_run(run, evidence_of(run))

    @staticmethod
    def resolve_not_run(run: Run) -> list[str]:
        return [
            each.path for each in RunDetailOut.resolve_reach(run) if each.extent is Extent.NOT_RUN
        ]

    @staticmethod
    def resolve_cases(run: Run) -> list[Result]:
        evidence = evidence_of(run)
        return [evidence.results[each] for each in evidence.standing.by_case.values()]


class SeriesOut(Schema):
    id: int
    case: str
    metric: str
    unit: str
    better: str
    framework: str
    device: str
    branch: str = Field(description="A release branch, or empty for the default branch.")
    better_from: str = Field(description="If it is uploaded. `name` and `default` are guesses.")
    joined_to: int | None = Field(
        validation_alias="joined_to_id", description="It shows its points."
    )

    @staticmethod
    def resolve_better(series: Series) -> str:
        return "higher" if series.higher_is_better else "lower"

    @staticmethod
    def resolve_device(series: Series) -> str:
        return str(series.testbed)


class PointOut(Schema):
    commit: str
    position: int = Field(description="Among the default branch's first-parent commits, from 1.")
    date: datetime
    value: float
    segment: str
    imported: bool
    run: int | None


class StepOut(Schema):
    series: SeriesOut
    before: float
    after: float
    change: float
    proven: bool = Field(description="A paired run has called it.")
    recovered: bool


class AcceptanceOut(Schema):
    commit: str
    actor: str
    reason: str


class TrialOut(Schema):
    base: str
    head: str
    run: int
    verdict: str
    change: float | None


class BisectionOut(Linked):
    id: int
    alert: int | None = Field(validation_alias="alert_id")
    case: str
    metric: str
    pool: str
    good: str
    bad: str
    state: str
    summary: str
    culprit: str
    pull_request: str | None
    trials: list[TrialOut]
    created_at: datetime

    @staticmethod
    def resolve_good(bisection: Bisection) -> str:
        return str(bisection.commits[0])

    @staticmethod
    def resolve_bad(bisection: Bisection) -> str:
        return str(bisection.commits[-1])

    @staticmethod
    def resolve_pull_request(bisection: Bisection) -> str | None:
        return bisection.pull_request.key if bisection.pull_request else None

    @staticmethod
    def resolve_trials(bisection: Bisection) -> list[dict[str, Any]]:
        shas = bisection.commits
        return [
            dict(each, base=shas[each.base], head=shas[each.head]) for each in trials_of(bisection)
        ]


class AlertOut(Linked):
    id: int
    kind: str
    title: str
    status: str
    finding: str = Field(description="What closed it, if Paceline did.")
    owner: str
    note: str
    since: str = Field(validation_alias="since.sha", description="The last commit before it.")
    until: str = Field(validation_alias="until.sha")
    commits: int
    culprit: str | None = Field(description="As a bisection confirmed.")
    created_at: datetime
    steps: list[StepOut]
    branch: str = Field(description="A release branch, or empty for the default branch.")
    acceptance: AcceptanceOut | None

    @staticmethod
    def resolve_steps(alert: Any) -> list[ChangePoint]:
        return list(alert.change_points.all())

    @staticmethod
    def resolve_culprit(alert: Any) -> str | None:
        return next((each.culprit for each in alert.bisections.all() if each.culprit), None)


class UploadOut(Linked):
    id: int
    name: str
    format: str
    commit: str = Field(validation_alias="head", description="Empty if it has several.")
    pull_request: str = Field(validation_alias="pull_key")
    results: int = Field(validation_alias="count")
    broken: int
    notes: list[str]
    imported: bool
    voided: bool
    created_at: datetime
    complete: bool = Field(description="False if it was cut off. Sending it again completes it.")

    @staticmethod
    def resolve_voided(upload: Upload) -> bool:
        return upload.void_id is not None


class ExportedUpload(UploadOut):
    base: str
    part_of: str
    digest: str = Field(description="By which its file is known when it is sent again.")
    repeats: dict[str, int] = Field(description="By commit: the upload that holds its results.")

    @staticmethod
    def resolve_repeats(upload: Upload) -> dict[str, int]:
        return dict(sorted((each.sha, each.original_id) for each in upload.repeats.all()))


class Receipt(UploadOut):
    new: bool = Field(description="False if these very results were stored before.")
    verdict: str | None = Field(description="Of all uploads for this commit of the pull request.")

    @staticmethod
    def resolve_verdict(upload: Upload) -> str | None:
        if not upload.pull_key:
            return None
        verdicts = upload.project.upload_verdicts.filter(pull_key=upload.pull_key, head=upload.head)
        return verdicts.values_list("verdict", flat=True).first()


class UploadedResultOut(Schema):
    upload: int = Field(validation_alias="upload_id")
    commit: str = Field(validation_alias="sha")
    series: SeriesOut
    value: float | None
    samples: list[float]
    broken: str
    segment: str
    counts: bool = Field(description="In the history: it is neither void nor a pull request's.")


class ExportedResult(UploadedResultOut):
    testbed: str = Field(validation_alias="series.testbed.fingerprint")
    imported: bool | None
    file_unit: str | None = Field(validation_alias="series.file_unit")
    correction: dict[str, Any] | None = Field(validation_alias="series.correction")


class PlannedSeriesOut(Schema):
    case: str
    metric: str
    unit: str
    better: str
    better_from: str = Field(description="`name` and `default` are guesses.")
    framework: str
    device: str
    results: int
    broken: int
    value: float | None = Field(description="The last one.")
    new: bool | None


class PreviewOut(Schema):
    format: str
    results: int
    commits: int
    series: list[PlannedSeriesOut]
    notes: list[str] = Field(description="What would be left out, or looks odd.")


class LaunchOut(Schema):
    run: int = Field(validation_alias="job.run_id")
    worker: str = Field(validation_alias="worker.name")
    created_at: datetime
    voided: bool
    launch: dict[str, Any] = Field(validation_alias="samples")

    @staticmethod
    def resolve_voided(launch: Any) -> bool:
        return launch.void_id is not None


class ImportedLaunchOut(Schema):
    run: int = Field(validation_alias="run_id")
    worker: str
    created_at: datetime
    voided: bool
    launch: dict[str, Any] = Field(validation_alias="samples")


class DocsOut(Schema):
    commit: str
    files: int
    pull_requests: list[str]
