"""A pull request as plain data, from which its page, comment and check are drawn."""

from dataclasses import dataclass, field

from django.conf import settings

from benchmarks.judging.outcome import Outcome
from benchmarks.judging.summary import counts, severity
from benchmarks.reports import figures
from dashboard.reports.docs_view import DocsView, view_docs
from dashboard.reports.drawings import Scale, scale_for
from dashboard.reports.reproducing import reproducing_url
from dashboard.reports.run_view import RunView, view_run
from dashboard.services.automerge.gate import Gate, GateResult, ObjectionKind
from dashboard.services.automerge.gating import gate_of
from dashboard.services.automerge.state import MergePhase, Reason
from dashboard.services.automerge.timeline import shown_state
from dashboard.services.queue.estimates import QueueEstimate, estimate_wait
from dashboard.services.queue.verdicts import present_runs
from dashboard.services.uploads.judging import UploadRow, present_verdict, rows_of
from dashboard.storage.automerge.models import MergeState
from dashboard.storage.projects.models import PullRequest

_UPLOADED_ROWS = 100


@dataclass(frozen=True)
class UploadsView:
    verdict: str
    base: str
    count: int
    summary: str
    rows: list[UploadRow]  # the worst

    @property
    def scale(self) -> Scale:
        return scale_for([row.judgement for row in self.rows])


@dataclass(frozen=True)
class PullView:
    """A PullView is all that a page, comment or check shows of one pull request."""

    head: str
    site: str
    url: str
    gate: Gate
    runs: list[RunView] = field(default_factory=list)  # worst first
    estimates: dict[str, QueueEstimate] = field(default_factory=dict)  # by pool, while unfinished
    hold: str = ""
    needs_approval: bool = False
    reproduce: dict[str, str] = field(default_factory=dict)  # by pool: what `reproduce` takes
    docs: DocsView = field(default_factory=DocsView)
    phase: str = MergePhase.OFF
    reasons: list[Reason] = field(default_factory=list)
    retried_jobs: list[Reason] = field(default_factory=list)
    ci_jobs: list[dict[str, str]] = field(default_factory=list)
    uploads: UploadsView | None = None

    @property
    def worst(self) -> tuple[RunView, Outcome] | None:
        found = [(run, row.outcome) for run in self.runs for row in run.rows if counts(row.outcome)]
        return min(found, key=lambda pair: severity(pair[1]), default=None)

    @property
    def is_bad(self) -> bool:
        """Whether head is slower, broken or computes another result, and that is not accepted."""
        return any(each.key != ObjectionKind.MISSING for each in self.gate.objections)

    @property
    def is_decided(self) -> bool:
        return self.gate.result in (GateResult.PASSED, GateResult.FAILED)


def view_pull(pull: PullRequest) -> PullView:
    runs = sorted(present_runs(pull), key=lambda run: run.rank)
    stored = MergeState.objects.filter(pull_request=pull).first()
    state, merge_state = shown_state(pull, stored), stored or MergeState()
    config, gate = pull.project.config, gate_of(pull)
    would_merge = config.github and config.github.merge and state.phase is not MergePhase.OFF
    would_run = config.docs.command or pull.hold == PullRequest.Hold.APPROVAL
    awake = pull.state == PullRequest.State.OPEN and pull.hold != PullRequest.Hold.DORMANT
    return PullView(
        head=pull.head,
        site=settings.PACELINE_URL,
        url=settings.PACELINE_URL + pull.get_absolute_url(),
        gate=gate,
        runs=[view_run(run) for run in runs],
        estimates={run.pool: estimate_wait(run) for run in runs if run.unfinished},
        hold=pull.hold_reason or ("" if runs else _why_no_run(pull, gate)),
        needs_approval=bool(awake and not pull.may_run and (would_run or would_merge)),
        reproduce={run.pool: reproducing_url(run) for run in runs},
        docs=view_docs(pull),
        phase=state.phase,
        reasons=list(state.reasons),
        retried_jobs=merge_state.retried_jobs,
        ci_jobs=merge_state.ci_jobs,
        uploads=_view_uploads(pull),
    )


def _why_no_run(pull: PullRequest, gate: Gate) -> str:
    is_told = gate.result is GateResult.SKIPPED and not pull.project.config.uploads_only
    return gate.why if is_told else pull.pairing.problem


def _view_uploads(pull: PullRequest) -> UploadsView | None:
    if not (stored := present_verdict(pull)):
        return None
    summary = (
        figures.count_verdicts(row["judgement"]["verdict"] for row in stored.rows)
        or "none to compare"
    )
    rows = rows_of(stored, _UPLOADED_ROWS)
    return UploadsView(stored.verdict, stored.base, len(stored.rows), summary, rows)
