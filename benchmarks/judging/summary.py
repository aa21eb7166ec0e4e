"""What an outcome holds against head, and one verdict for a whole run."""

from collections.abc import Sequence

from benchmarks.judging.outcome import LEAK, Outcome
from benchmarks.metrics.built_in import TIME
from benchmarks.records.evidence import Side
from benchmarks.records.verdict import BASE_BROKEN, Verdict, rank_of

# The findings that are not a metric's name.
CRASH = "crash"
OTHER_RESULT = "other_result"


def counts(outcome: Outcome) -> bool:
    """Whether an outcome affects the run's verdict. A muted case does only if head is broken."""
    return not outcome.case.muted or Side.HEAD in outcome.broken_sides


def findings(outcome: Outcome) -> list[str]:
    """What is wrong with head: the metrics that got worse, a crash, a leak or another result."""
    found = [
        metric
        for metric, judgement in outcome.judgements.items()
        if (outcome.takes_longer if metric == TIME.name else judgement.verdict is Verdict.SLOWER)
    ]
    found += [CRASH] if outcome.at_fault is Side.HEAD else []
    found += [LEAK] if outcome.leak_bytes else []
    found += [OTHER_RESULT] if outcome.different_work else []
    return found if counts(outcome) else []


def blames_head(outcome: Outcome) -> bool:
    return counts(outcome) and (outcome.verdict is Verdict.SLOWER or outcome.at_fault is Side.HEAD)


def severity(outcome: Outcome) -> tuple[bool, float, float]:
    """A key that sorts the worst outcome first."""
    status = BASE_BROKEN if outcome.at_fault is Side.BASE else outcome.verdict
    rank = rank_of(status, other_result=bool(outcome.different_work))
    changed = outcome.verdict in (Verdict.SLOWER, Verdict.FASTER)
    size = abs(outcome.time.change or 0) if changed and outcome.time else 0
    return not counts(outcome), rank, -size


def run_verdict(outcomes: Sequence[Outcome]) -> Verdict:
    deciding = [outcome for outcome in outcomes if counts(outcome)]
    return min(deciding, key=severity).verdict if deciding else Verdict.SKIPPED
