"""One verdict for a whole run."""

from collections.abc import Sequence

from benchmarks.evidence import Side
from benchmarks.judging.assess import Outcome
from benchmarks.judging.verdict import Verdict

WORST_FIRST = [
    Verdict.BROKEN,
    Verdict.SLOWER,
    Verdict.INCONCLUSIVE,
    Verdict.FASTER,
    Verdict.UNCHANGED,
    Verdict.SKIPPED,
]


def counts(outcome: Outcome) -> bool:
    """Muting hides a case's timing from the verdict, never its crash."""
    return not outcome.case.muted or outcome.verdict is Verdict.BROKEN


def blames_head(outcome: Outcome) -> bool:
    return counts(outcome) and (outcome.verdict is Verdict.SLOWER or outcome.at_fault is Side.HEAD)


def severity(outcome: Outcome) -> tuple[bool, float, float]:
    """Sorts the worst first. A slowdown of head's outranks a failure that is not its fault."""
    rank: float = WORST_FIRST.index(outcome.verdict)
    if outcome.at_fault is Side.BASE:
        rank = WORST_FIRST.index(Verdict.SLOWER) + 0.5
    elif outcome.verdict is Verdict.INCONCLUSIVE and outcome.different_work:
        rank -= 0.25
    changed = outcome.verdict in (Verdict.SLOWER, Verdict.FASTER)
    size = abs(outcome.time.change or 0) if changed and outcome.time else 0
    return not counts(outcome), rank, -size


def run_verdict(outcomes: Sequence[Outcome]) -> Verdict:
    deciding = [outcome for outcome in outcomes if counts(outcome)]
    return min(deciding, key=severity).verdict if deciding else Verdict.SKIPPED
