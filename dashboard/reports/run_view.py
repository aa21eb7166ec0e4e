"""A run and the evidence before it as plain data, from which its page and comment are drawn."""

from dataclasses import dataclass, field

from django.urls import reverse

from benchmarks.explaining.causes import explain
from benchmarks.judging.outcome import Outcome
from benchmarks.judging.summary import blames_head, severity
from benchmarks.reach.matching import FileReach
from benchmarks.records.evidence import Failure, Hardware, Side
from benchmarks.records.explanation import Explanation
from benchmarks.reports.reach import describe_reach
from dashboard.reports.drawings import Scale, scale_for
from dashboard.reports.sides import explain_sides
from dashboard.services.results.calibration import describe_calibration
from dashboard.services.results.reach import reach_of_run
from dashboard.services.results.standing import evidence_of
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
    job: int = 0  # the one whose outcome this is
    found_by: int = 0  # the run that made its finding, if that is another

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
    sides: list[str] = field(default_factory=list)  # which they are, and why
    awaits_build: bool = False
    machines: list[TestbedRows] = field(default_factory=list)
    unmeasured: dict[str, str] = field(default_factory=dict)  # suite: why
    pending: dict[str, str] = field(default_factory=dict)  # suite: what it is doing

    reach: list[FileReach] = field(default_factory=list)  # once all its suites have ended
    suites: list[str] = field(default_factory=list)  # that the project has
    takes_commands: bool = False

    @property
    def reach_lines(self) -> list[str]:
        def how_to_run(suite: str) -> str:
            if suite not in self.suites:
                return f"To have it, add `[suites.{suite}]` to the project's configuration."
            return f"To run it, comment `/paceline run {suite}`." if self.takes_commands else ""

        return describe_reach(self.reach, how_to_run)

    @property
    def reaching_suites(self) -> list[str]:
        """The project's suites that would run what this run has missed."""
        named = (suite for each in self.reach for suite in each.suites or each.likely_suites)
        return [suite for suite in dict.fromkeys(named) if suite in self.suites]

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
    evidence = evidence_of(run)
    jobs = [job for job in evidence.jobs if job.run_id == run.pk]
    pending = {job.suite: job.activity or job.state for job in jobs if job.state in UNFINISHED}
    profiles = {result.case: result for result in evidence.results.values() if result.explained}
    outcomes, suites = evidence.standing.outcomes, list(run.config.suites)
    shown = [(evidence.results[each], each) for each in evidence.standing.by_case.values()]
    shown.sort(key=lambda pair: (suites.index(pair[0].job.suite), pair[0].place))
    for result, standing in shown:
        job, profile = result.job, profiles.get(result.case, result)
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
        has_finding = bool(standing.confirmed_findings)
        row = CaseRow(
            result.outcome,
            measuring=job.suite in pending and not has_finding,
            failures=failures,
            why=explain(result.outcome, outcomes, profile.explanation),
            explanation=profile.explanation,
            traces={
                side: reverse("trace", args=[profile.job.run_id, profile.pk, side])
                for side in profile.traces
            },
            job=job.pk,
            found_by=job.run_id if has_finding and job.run_id != run.pk else 0,
        )
        machines[job.testbed.pk].rows.append(row)
    config, failed = run.config, [job for job in evidence.unmeasured.values() if job]
    return RunView(
        head=run.head,
        base=run.base,
        pool=run.pool,
        url=run.get_absolute_url(),
        subject=config.subject.label,
        reference=run.reference or next(iter(config.all_references), ""),
        sides=explain_sides(run),
        state=run.state,
        verdict=run.verdict,
        note=" ".join(
            filter(
                None,
                [
                    run.note,
                    run.configuration.remark,
                    _VOIDED if any(j.void_id for j in jobs) else "",
                ],
            )
        ),
        awaits_build=bool(run.state == State.QUEUED and run.waiting_since),
        machines=list(machines.values()),
        unmeasured={job.suite: job.activity for job in failed if job.state == State.FAILED},
        pending=pending,
        reach=[] if pending else reach_of_run(run, evidence),
        suites=suites,
        takes_commands=bool(config.github and run.pull_request_id),
    )
