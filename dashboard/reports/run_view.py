"""A run as plain data, from which both its page and its comment are drawn."""

from dataclasses import dataclass, field

from django.urls import reverse

from benchmarks.explaining.causes import explain
from benchmarks.judging.assess import Outcome
from benchmarks.judging.summary import blames_head, severity
from benchmarks.records.evidence import Failure, Hardware, Side
from benchmarks.records.explanation import Explanation
from dashboard.reports.drawings import Scale, scale_for
from dashboard.services.results.calibration import describe_calibration
from dashboard.storage.results.models import Result
from dashboard.storage.runs.models import UNFINISHED, Run, State

_VOIDED = "Samples of this run were voided, and do not count."


@dataclass(frozen=True)
class CaseRow:
    """A CaseRow is one case's outcome, with its failures and its profile."""

    outcome: Outcome
    measuring: bool = False
    failures: list[Failure] = field(default_factory=list)
    why: list[str] = field(default_factory=list)  # where the time went, if it is slower
    explanation: Explanation | None = None
    traces: dict[str, str] = field(default_factory=dict)  # side: address

    @property
    def undecided(self) -> bool:
        """Whether more launches are coming, which may yet change the verdict."""
        outcome = self.outcome
        return self.measuring and (outcome.verdict == "inconclusive" or outcome.provisional)


@dataclass(frozen=True)
class TestbedRows:
    """The cases that one testbed measured."""

    hardware: Hardware
    profile: str
    calibration: str
    url: str
    rows: list[CaseRow] = field(default_factory=list)
    testbed_id: int = 0

    @property
    def scale(self) -> Scale:
        return scale_for([row.outcome.time for row in self.rows])

    @property
    def bad_rows_first(self) -> list[CaseRow]:
        return sorted(self.rows, key=lambda row: not blames_head(row.outcome))


@dataclass(frozen=True)
class RunView:
    """A RunView is all that a page or a comment shows of one run."""

    head: str
    base: str
    pool: str
    url: str
    subject: str
    reference: str
    state: str
    verdict: str
    note: str = ""
    standing_verdict: str = ""
    awaits_build: bool = False
    machines: list[TestbedRows] = field(default_factory=list)
    unmeasured: dict[str, str] = field(default_factory=dict)  # suite: why
    pending: dict[str, str] = field(default_factory=dict)  # suite: what it is doing

    @property
    def rows(self) -> list[CaseRow]:
        return [row for machine in self.machines for row in machine.rows]

    @property
    def explained(self) -> list[CaseRow]:
        """The rows that have a profile's explanation, worst first."""
        profiled = [row for row in self.rows if row.explanation and row.why]
        return sorted(profiled, key=lambda row: severity(row.outcome))

    @property
    def logs(self) -> list[tuple[list[str], Failure]]:
        """Each distinct failure once, with the cases that it hit."""
        found: dict[tuple[Side, str], tuple[list[str], Failure]] = {}
        for row in self.rows:
            for failure in row.failures:
                cases, _ = found.setdefault((failure.side, failure.message), ([], failure))
                if row.outcome.case.id not in cases:
                    cases.append(row.outcome.case.id)
        return list(found.values())


def view_run(run: Run) -> RunView:
    machines: dict[int, TestbedRows] = {}
    by_id = run.jobs.select_related("testbed").defer("journal", "log").in_bulk()
    results = list(Result.objects.filter(job__in=by_id))
    outcomes = [result.outcome for result in results]
    for result in results:
        job = by_id[result.job_id]
        assert job.testbed is not None
        if job.testbed.pk not in machines:
            machines[job.testbed.pk] = TestbedRows(
                hardware=job.testbed.hardware,
                profile=job.plan.profile,
                calibration=describe_calibration(job.testbed, run.project_id),
                url=job.testbed.get_absolute_url(),
                testbed_id=job.testbed.pk,
            )
        failures = [Failure.model_validate(failure) for failure in result.failures]
        why = explain(result.outcome, outcomes, result.explanation)
        traces = {side: reverse("trace", args=[run.pk, result.pk, side]) for side in result.traces}
        row = CaseRow(
            result.outcome, job.state in UNFINISHED, failures, why, result.explanation, traces
        )
        machines[job.testbed.pk].rows.append(row)
    jobs, config = list(by_id.values()), run.config
    return RunView(
        head=run.head,
        base=run.base,
        pool=run.pool,
        url=run.get_absolute_url(),
        subject=config.subject.label,
        reference=config.reference.label if config.reference else "",
        state=run.state,
        verdict=run.verdict,
        note=" ".join(filter(None, [run.note, _VOIDED if any(j.void_id for j in jobs) else ""])),
        standing_verdict=run.standing_verdict,
        awaits_build=bool(run.unfinished and run.waiting_since and not machines),
        machines=list(machines.values()),
        unmeasured={job.suite: job.activity for job in jobs if job.state == State.FAILED},
        pending={job.suite: job.activity or job.state for job in jobs if job.state in UNFINISHED},
    )
