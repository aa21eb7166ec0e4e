"""All that is concluded about one case, as it is stored and shown."""

from collections.abc import Iterable

from benchmarks.config.plans import CasePlan
from benchmarks.metrics.built_in import MEMORY, TIME
from benchmarks.metrics.registry import METRICS
from benchmarks.reach.matching import Seen
from benchmarks.records.evidence import Record, Recorded, Side
from benchmarks.records.verdict import Judgement, Verdict

LEAK = "leak"


class Totals(Record):
    """One side's figures over all launches that count."""

    seconds: float
    steps: int
    peak_bytes: int | None = None
    metrics: dict[str, float] = {}  # besides time and memory
    recorded: dict[str, Recorded] = {}

    @property
    def values(self) -> dict[str, float]:
        """The side's values by metric name."""
        memory = {MEMORY.name: self.peak_bytes} if self.peak_bytes else {}
        return {TIME.name: self.step_seconds, **memory, **self.metrics}

    @property
    def step_seconds(self) -> float:
        return self.seconds / self.steps


class Outcome(Record):
    """An Outcome is all that is concluded about one case. `at_fault` is set if it is `broken`."""

    case: CasePlan
    verdict: Verdict
    reason: str = ""
    at_fault: Side | None = None
    slower_by: str = TIME.name  # a metric's name, "floor" or LEAK
    time: Judgement | None = None
    memory: Judgement | None = None
    metrics: dict[str, Judgement] = {}  # besides time and memory
    totals: dict[Side, Totals] = {}
    broken_sides: list[Side] = []
    different_work: str = ""
    leak_bytes: float = 0  # a step, if head leaks where base does not
    dropped_operators: list[str] = []  # beside a large speed-up
    unchecked: bool = False  # it is faster, and gives no result to compare
    seen: Seen = Seen()
    notes: list[str] = []
    same_code: bool = False
    unattributed: bool = False  # worse than a base that lacks other people's commits too
    provisional: bool = False  # one more launch should confirm the verdict, if there is time
    seconds_to_settle: float | None = None  # if it is inconclusive, and more time would help
    disturbed_turns: int = 0  # left out
    spoiled_launches: int = 0
    spoiled_left_out: bool = False
    spoiled_by: list[str] = []

    @property
    def judgements(self) -> dict[str, Judgement]:
        """The case's judgements by metric name."""
        built_in = {TIME.name: self.time, MEMORY.name: self.memory}
        return {name: each for name, each in built_in.items() if each} | self.metrics

    @property
    def recorded(self) -> dict[str, Recorded]:
        head = self.totals.get(Side.HEAD)
        return head.recorded if head else {}

    def tokens_a_second(self, side: Side) -> float | None:
        tokens, totals = self.case.tokens, self.totals.get(side)
        return tokens / totals.step_seconds if tokens and totals else None

    def how_worse(self, metric: str) -> str:
        """How a metric other than time changed, as in "peak memory rose by 12.0%"."""
        change, own = self.judgements[metric].change or 0, self.recorded.get(metric)
        if own and own.exact and (base := self.totals[Side.BASE].recorded.get(metric)):
            return f"{metric} went from {base.value:,.10g} to {own.value:,.10g}"
        label = metric if own or metric not in METRICS else METRICS[metric].label
        return f"{label} {'rose' if change > 0 else 'fell'} by {abs(change):.1%}"

    @property
    def takes_longer(self) -> bool:
        """Whether it is `slower` by the clock, and not only by another metric."""
        return self.verdict is Verdict.SLOWER and self.slower_by in (TIME.name, "floor")

    @property
    def lacks_evidence(self) -> bool:
        return self.verdict is Verdict.INCONCLUSIVE and not (self.totals or self.unattributed)

    @property
    def relative_speed(self) -> float | None:
        """Reference ÷ head: above 1, the subject is ahead."""
        if Side.HEAD not in self.totals or Side.REFERENCE not in self.totals:
            return None
        return self.totals[Side.REFERENCE].step_seconds / self.totals[Side.HEAD].step_seconds


def seen_by_case(outcomes: Iterable[Outcome]) -> dict[str, Seen]:
    """What each case ran, of those that head has run."""
    return {each.case.id: each.seen for each in outcomes if Side.HEAD in each.totals}
