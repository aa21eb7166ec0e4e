"""Which outcomes stand, when several jobs have measured the same two commits.

A job's outcome covers the earlier launches from its source too, so it replaces the earlier
outcomes. A finding is the exception: nothing that is measured later lifts it.
"""

from collections import defaultdict
from collections.abc import Hashable, Iterable, Sequence
from dataclasses import dataclass

from benchmarks.judging.outcome import Outcome
from benchmarks.judging.summary import OTHER_RESULT, findings, severity
from benchmarks.records.verdict import Verdict


@dataclass(frozen=True, eq=False)
class JobOutcome:
    """A JobOutcome is one job's outcome of one case."""

    outcome: Outcome
    source: Hashable  # its testbed and segment: only launches from one source are pooled
    is_final: bool = True  # its job has ended

    @property
    def confirmed_findings(self) -> list[str]:
        """Its findings, less those that the job's next launch may yet withdraw."""
        found = findings(self.outcome)
        if self.is_final:
            return found
        return [] if self.outcome.provisional else [f for f in found if f != OTHER_RESULT]


@dataclass(frozen=True)
class Finding:
    what: str  # as `findings` names it
    found_by: JobOutcome


@dataclass(frozen=True)
class Standing:
    """A Standing is what all the jobs say together: one outcome a case, and every finding."""

    by_case: dict[str, JobOutcome]
    findings: list[Finding]

    @property
    def outcomes(self) -> list[Outcome]:
        return [each.outcome for each in self.by_case.values()]


def what_stands(oldest_first: Iterable[JobOutcome]) -> Standing:
    alike: defaultdict[str, list[JobOutcome]] = defaultdict(list)
    for each in oldest_first:
        alike[each.outcome.case.id].append(each)
    by_case = {}
    all_found: list[Finding] = []
    for case, jobs in alike.items():
        newest = {(j.source, what): Finding(what, j) for j in jobs for what in j.confirmed_findings}
        found_by = [finding.found_by for finding in newest.values()]
        worst = min(found_by, key=lambda each: severity(each.outcome), default=None)
        by_case[case] = worst or _most_telling(jobs)
        all_found += newest.values()
    return Standing(by_case, all_found)


def _most_telling(oldest_first: Sequence[JobOutcome]) -> JobOutcome:
    """The newest comparison, from a source that has decided if there is one."""
    most = max(_weight(each.outcome) for each in oldest_first)
    telling = [each for each in oldest_first if _weight(each.outcome) == most]
    newest = {each.source: each for each in telling}
    telling = [each for each in telling if newest[each.source] is each]
    decided = [each for each in telling if each.outcome.verdict is not Verdict.INCONCLUSIVE]
    return (decided or telling)[-1]


def _weight(outcome: Outcome) -> tuple[bool, bool, bool]:
    is_compared = bool(outcome.time and outcome.time.launches)
    return is_compared, outcome.same_code, not outcome.lacks_evidence
