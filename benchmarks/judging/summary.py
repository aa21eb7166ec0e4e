"""One verdict for a whole run."""

from collections.abc import Sequence

from benchmarks.judging.assess import Outcome
from benchmarks.records.evidence import Side
from benchmarks.records.verdict import Verdict, rank_of


def counts(outcome: Outcome) -> bool:
    """Whether an outcome affects the run's verdict. A muted case does only if it is broken."""
    return not outcome.case.muted or outcome.verdict is Verdict.BROKEN


def blames_head(outcome: Outcome) -> bool:
    return counts(outcome) and (outcome.verdict is Verdict.SLOWER or outcome.at_fault is Side.HEAD)


def severity(outcome: Outcome) -> tuple[bool, float, float]:
    """A key that sorts the worst outcome first."""
    rank = rank_of(outcome.verdict, base_at_fault=outcome.at_fault is Side.BASE)
    if outcome.verdict is Verdict.INCONCLUSIVE and outcome.different_work:
        rank -= 0.25
    changed = outcome.verdict in (Verdict.SLOWER, Verdict.FASTER)
    size = abs(outcome.time.change or 0) if changed and outcome.time else 0
    return not counts(outcome), rank, -size


def run_verdict(outcomes: Sequence[Outcome]) -> Verdict:
    deciding = [outcome for outcome in outcomes if counts(outcome)]
    return min(deciding, key=severity).verdict if deciding else Verdict.SKIPPED
