"""A line for each launch, with the verdict so far."""

from collections.abc import Mapping, Sequence

from benchmarks.config.plans import CasePlan
from benchmarks.judging.assess import assess
from benchmarks.records.evidence import Evidence
from benchmarks.reports import figures


class LaunchProgress:
    def __init__(
        self, cases: Sequence[CasePlan], case_count: int, *, has_base: bool = True
    ) -> None:
        self._cases, self._case_count, self._has_base = cases, case_count, has_base
        self._told = {case.id: (0, 0, "", False) for case in cases}

    def news(self, evidence: Mapping[str, Evidence]) -> list[str]:
        """Progress lines for the cases whose evidence has grown since the last call."""
        lines = []
        for case in self._cases:
            if (own := evidence.get(case.id)) is None:
                continue
            extent = (len(own.launches), len(own.failures), own.skipped, own.same_code)
            if extent != self._told[case.id]:
                failures = own.failures[self._told[case.id][1] :]
                self._told[case.id] = extent
                lines += [f"{case.id}: {each.side} {each.message}" for each in failures]
                lines.append(f"{case.id}: {self._state(case, own)}")
        return lines

    def _state(self, case: CasePlan, evidence: Evidence) -> str:
        launch = f"launch {len(evidence.launches)}"
        if evidence.launches and (evidence.same_code or not self._has_base):
            return launch
        outcome = assess(case, evidence, self._case_count)
        if not outcome.time:
            return figures.verdict(outcome)
        is_open = outcome.provisional or not outcome.time.decided
        state = "undecided" if is_open else figures.verdict(outcome)
        return f"{launch}, {figures.change(outcome.time)} {state}"
