"""One case's outcome, from its evidence. Runner, server and `compare` all decide through this."""

from collections import Counter
from collections.abc import Sequence
from typing import Literal

from benchmarks.config.plans import CasePlan
from benchmarks.evidence import Evidence, Launch, Record, Samples, Side
from benchmarks.judging.floors import crossed_floor
from benchmarks.judging.paired import MIN_LAUNCHES, judge_memory, judge_times
from benchmarks.judging.verdict import Judgement, Verdict
from benchmarks.judging.work import loss_departure

# A case that stays within reach of an answer about memory or a floor gets this many launches.
_LAUNCHES_FOR_SIDE_QUESTIONS = 10


class Totals(Record):
    seconds: float
    steps: int
    peak_bytes: int | None = None

    @property
    def step_seconds(self) -> float:
        return self.seconds / self.steps


class Outcome(Record):
    """`verdict` sums up time, memory, floor and work. `at_fault` is set when it is `broken`."""

    case: CasePlan
    verdict: Verdict
    reason: str = ""
    at_fault: Side | None = None
    slower_by: Literal["time", "memory", "floor"] = "time"
    time: Judgement | None = None
    memory: Judgement | None = None
    totals: dict[Side, Totals] = {}
    broken_sides: list[Side] = []
    different_work: str = ""
    notes: list[str] = []
    spoiled_launches: int = 0
    spoiled_left_out: bool = False
    spoiled_by: list[str] = []

    @property
    def lacks_evidence(self) -> bool:
        return self.verdict is Verdict.INCONCLUSIVE and not self.totals

    @property
    def relative_speed(self) -> float | None:
        """Reference ÷ head: above 1, the subject is ahead."""
        if Side.HEAD not in self.totals or Side.REFERENCE not in self.totals:
            return None
        return self.totals[Side.REFERENCE].step_seconds / self.totals[Side.HEAD].step_seconds


def usable_launches(evidence: Evidence) -> list[Launch]:
    """Spoiled launches are left out, unless they are the rule: then that is the machine."""
    clean = [launch for launch in evidence.launches if not launch.conditions.spoiled]
    return clean if 2 * len(clean) >= len(evidence.launches) else list(evidence.launches)


def assess(case: CasePlan, evidence: Evidence, family: int, *, has_base: bool = True) -> Outcome:
    launches = usable_launches(evidence)
    spoiled = [launch for launch in evidence.launches if launch.conditions.spoiled]
    reasons = Counter(reason for launch in spoiled for reason in launch.conditions.spoiled)
    outcome = Outcome(
        case=case,
        verdict=Verdict.INCONCLUSIVE,
        totals=_totals(launches),
        broken_sides=sorted(evidence.broken_sides),
        notes=_notes(evidence),
        spoiled_launches=len(spoiled),
        spoiled_left_out=len(launches) < len(evidence.launches),
        spoiled_by=[reason for reason, _ in reasons.most_common()],
    )
    fatal = [f for f in evidence.failures if not f.recovered and f.side is not Side.REFERENCE]
    if fatal:
        # What fails on base too is not head's fault.
        failure = min(fatal, key=lambda failure: failure.side is not Side.BASE)
        outcome.verdict, outcome.at_fault = Verdict.BROKEN, failure.side
        outcome.reason = f"{failure.side} {failure.message}"
    elif evidence.skipped:
        outcome.verdict, outcome.reason = Verdict.SKIPPED, evidence.skipped
    elif not has_base:
        outcome.verdict, outcome.reason = Verdict.SKIPPED, "there is no base to compare with"
    else:
        _compare(outcome, [launch for launch in launches if launch.paired], family)
    return outcome


def needs_launch(
    case: CasePlan, evidence: Evidence, family: int, *, has_base: bool, owed: bool = False
) -> bool:
    if evidence.skipped or Side.HEAD in evidence.broken_sides:
        return False
    count = len(usable_launches(evidence))
    if Side.BASE in evidence.broken_sides or not has_base:
        return owed or count < 2  # for the charts
    if owed or count < MIN_LAUNCHES:
        return True
    outcome = assess(case, evidence, family)
    if case.muted or outcome.verdict is Verdict.SLOWER or outcome.time is None:
        return False
    if not outcome.time.decided:
        return True
    return count < _LAUNCHES_FOR_SIDE_QUESTIONS and _may_yet_be_slower(outcome)


def _may_yet_be_slower(outcome: Outcome) -> bool:
    case, memory, time = outcome.case, outcome.memory, outcome.time
    if memory and not memory.decided and (memory.change or 0) > case.memory_threshold:
        return True
    speed = outcome.relative_speed
    if case.floor is None or speed is None or time is None:
        return False
    return speed < case.floor <= speed * (1 + (time.change or 0))


def _compare(outcome: Outcome, launches: Sequence[Launch], family: int) -> None:
    case = outcome.case
    base = [launch.sides[Side.BASE] for launch in launches]
    head = [launch.sides[Side.HEAD] for launch in launches]
    limits = case.limits()
    time = judge_times([s.seconds for s in base], [s.seconds for s in head], limits, family)
    outcome.time, outcome.verdict, outcome.reason = time, time.verdict, time.reason
    outcome.memory = _judge_peaks(base, head, case, family)
    outcome.different_work = loss_departure([s.losses for s in base], [s.losses for s in head])
    speed = outcome.relative_speed
    if case.floor is not None and speed is not None and speed < case.floor:
        below = f"relative speed {speed:.3f} is below the floor of {case.floor:g}"
        if crossed_floor(case.floor, speed, time):
            if outcome.verdict is not Verdict.SLOWER:
                outcome.verdict, outcome.slower_by = Verdict.SLOWER, "floor"
            outcome.reason = f"with this change, {below}"
        else:
            outcome.notes.append(f"{below}, but this change is not shown to have caused that")
    if outcome.verdict is Verdict.SLOWER:
        return
    if outcome.memory and outcome.memory.verdict is Verdict.SLOWER:
        outcome.verdict, outcome.slower_by = Verdict.SLOWER, "memory"
        outcome.reason = f"peak memory rose by {outcome.memory.change:.1%}"
    elif outcome.different_work:
        outcome.verdict = Verdict.INCONCLUSIVE
        outcome.reason = "head computes another result than base, so its time proves nothing"


def _judge_peaks(
    base: Sequence[Samples], head: Sequence[Samples], case: CasePlan, family: int
) -> Judgement | None:
    peaks = [
        (before.peak_bytes, after.peak_bytes)
        for before, after in zip(base, head, strict=True)
        if before.peak_bytes and after.peak_bytes
    ]
    if not peaks:
        return None
    limits = case.limits("memory")
    return judge_memory([pair[0] for pair in peaks], [pair[1] for pair in peaks], limits, family)


def _totals(launches: Sequence[Launch]) -> dict[Side, Totals]:
    totals = {}
    for side in Side:
        if samples := [launch.sides[side] for launch in launches if side in launch.sides]:
            peaks = sorted(each.peak_bytes for each in samples if each.peak_bytes)
            totals[side] = Totals(
                seconds=sum(each.total_seconds for each in samples),
                steps=sum(each.steps for each in samples),
                peak_bytes=peaks[len(peaks) // 2] if peaks else None,
            )
    return totals


def _notes(evidence: Evidence) -> list[str]:
    notes = []
    for failure in evidence.failures:
        if failure.recovered:
            notes.append(f"{failure.side} {failure.message}, but passed when tried alone")
        elif failure.side is Side.REFERENCE:
            notes.append(f"reference {failure.message}")
    if any(not launch.interleaved for launch in evidence.launches):
        notes.append("the sides did not fit in memory together, so they took turns by launch")
    return notes
