"""One case's outcome, from its evidence. Runner, server and `compare` all decide through this."""

import statistics
from collections import Counter, defaultdict
from collections.abc import Sequence

from benchmarks.config.plans import CasePlan
from benchmarks.judging import step_times, work
from benchmarks.judging.floors import crossed_floor
from benchmarks.judging.inherited import UNATTRIBUTED, own_share
from benchmarks.judging.looks import MIN_LAUNCHES, MOST_LAUNCHES_FOR_METRICS
from benchmarks.judging.outcome import LEAK, Outcome, Totals
from benchmarks.judging.paired import judge_per_launch
from benchmarks.judging.recorded import is_worse_every_time, judge_recorded
from benchmarks.judging.timing import judge_timing
from benchmarks.metrics.built_in import MEMORY, TIME
from benchmarks.metrics.registry import PER_LAUNCH
from benchmarks.reach.matching import Seen
from benchmarks.records.evidence import Evidence, Launch, Recorded, Samples, Side
from benchmarks.records.verdict import Judgement, Verdict

_LAUNCHES_FOR_CHARTS = 2
SAME_CODE = "head and base differ in nothing that the cases load, so they were not compared"


_Pairs = list[tuple[Recorded, Recorded]]  # base's and head's, by launch
_ON_TRIAL = {
    "new": "this pull request adds the benchmark",
    "changed": "this pull request's version of the benchmark, whose time is not comparable",
}


def usable_launches(evidence: Evidence) -> list[Launch]:
    """The launches that count: the unspoiled ones, or all if most were spoiled."""
    clean = [launch for launch in evidence.launches if not launch.conditions.spoiled]
    return clean if 2 * len(clean) >= len(evidence.launches) else list(evidence.launches)


def assess(
    case: CasePlan, evidence: Evidence, case_count: int, *, has_base: bool = True
) -> Outcome:
    launches = usable_launches(evidence)
    spoiled = [launch for launch in evidence.launches if launch.conditions.spoiled]
    conditions = [launch.conditions for launch in evidence.launches]
    reasons = Counter(why for each in conditions for why in each.spoiled or each.disturbed_by)
    outcome = Outcome(
        case=case,
        verdict=Verdict.INCONCLUSIVE,
        totals=_totals(launches),
        broken_sides=sorted(evidence.broken_sides),
        notes=_notes(evidence),
        seen=Seen.in_launches(evidence.launches),
        disturbed_turns=sum(map(_turns_left_out, launches)),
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
        if failure.side is Side.BASE and failure.kind != "build" and not case.is_established:
            _not_on_base_yet(outcome)
    elif evidence.skipped:
        outcome.verdict, outcome.reason = Verdict.SKIPPED, evidence.skipped
    elif case.trial:
        if outcome.totals:
            outcome.verdict, outcome.reason = Verdict(case.trial), _ON_TRIAL[case.trial]
    elif evidence.same_code and not any(launch.paired for launch in evidence.launches):
        outcome.verdict, outcome.reason, outcome.same_code = Verdict.UNCHANGED, SAME_CODE, True
    elif not has_base:
        outcome.verdict, outcome.reason = Verdict.SKIPPED, "there is no base to compare with"
    else:
        _compare(outcome, [launch for launch in launches if launch.paired], case_count)
    if case.inherited and case.inherited.changes is None:
        _withhold_blame(outcome)
    return outcome


def _not_on_base_yet(outcome: Outcome) -> None:
    """A case that has never run is not broken by failing: it waits for the code that it needs."""
    if Side.HEAD in outcome.broken_sides:
        outcome.verdict = Verdict.SKIPPED
        outcome.reason = f"it has never run, and neither side can run it: {outcome.reason}"
    else:
        outcome.verdict, outcome.reason = Verdict.NEW, "only head can run it"
    outcome.at_fault = None
    outcome.broken_sides = [side for side in outcome.broken_sides if side is Side.REFERENCE]


def _withhold_blame(outcome: Outcome) -> None:
    """Hold nothing against head that the unmeasured commits between base and it may have done."""
    crashed = outcome.reason if outcome.at_fault is Side.HEAD else ""
    risen = [
        outcome.how_worse(name) if name in outcome.recorded else f"{name} rose by {each.change:.1%}"
        for name, each in outcome.judgements.items()
        if each.reason == UNATTRIBUTED
    ]
    leak = "memory leaks" if outcome.leak_bytes else ""
    if found := [each for each in (crashed, outcome.different_work, leak, *risen) if each]:
        outcome.verdict, outcome.reason = Verdict.INCONCLUSIVE, f"{found[0]}, but {UNATTRIBUTED}"
        outcome.unattributed, outcome.at_fault, outcome.different_work = True, None, ""
        outcome.seconds_to_settle, outcome.leak_bytes = None, 0


def needs_launch(
    case: CasePlan, evidence: Evidence, case_count: int, *, has_base: bool, owed: bool = False
) -> bool:
    if evidence.skipped or Side.HEAD in evidence.broken_sides:
        return False
    count = len(usable_launches(evidence))
    if Side.BASE in evidence.broken_sides or not has_base:
        return owed or count < (1 if evidence.same_code else _LAUNCHES_FOR_CHARTS)
    if evidence.same_code:
        return False
    if owed or count < max(1, case.fewest_launches):
        return True
    outcome = assess(case, evidence, case_count)
    if case.muted:
        return count < MIN_LAUNCHES
    if outcome.provisional:
        return True
    if outcome.verdict is Verdict.SLOWER or outcome.time is None:
        return False
    if outcome.unattributed:
        return False
    if not outcome.time.decided:  # more launches cannot narrow what was inherited
        return not case.inherited or count < MOST_LAUNCHES_FOR_METRICS
    return count < MOST_LAUNCHES_FOR_METRICS and _may_yet_be_slower(outcome)


def _may_yet_be_slower(outcome: Outcome) -> bool:
    case, time = outcome.case, outcome.time
    for name, judgement in outcome.judgements.items():
        own = outcome.recorded.get(name)
        worse_by = (judgement.change or 0) * (-1 if own and own.better == "higher" else 1)
        if (
            not judgement.decided
            and worse_by > case.limits(name, exact=bool(own and own.exact)).threshold
        ):
            return True
    speed = outcome.relative_speed
    if case.floor is None or speed is None or time is None:
        return False
    return speed < case.floor <= speed * (1 + (time.change or 0))


def _compare(outcome: Outcome, launches: Sequence[Launch], case_count: int) -> None:
    case = outcome.case
    base = [launch.sides[Side.BASE] for launch in launches]
    head = [launch.sides[Side.HEAD] for launch in launches]
    timing = judge_timing(launches, case, case_count)
    time, outcome.provisional = timing.judgement, timing.provisional
    recorded = _recorded_pairs(base, head)
    others = _judge_per_launch(base, head, recorded, case, case_count)
    if case.inherited:
        time = _without_inherited(outcome, TIME.name, time)
        others = {name: _without_inherited(outcome, name, each) for name, each in others.items()}
    outcome.time, outcome.verdict, outcome.reason = time, time.verdict, time.reason
    risen = [name for name, each in others.items() if each.verdict is Verdict.SLOWER]
    outcome.memory, outcome.metrics = others.pop(MEMORY.name, None), others
    _check_work(outcome, base, head)
    speed = outcome.relative_speed
    if case.floor is not None and speed is not None and speed < case.floor:
        below = f"relative speed {speed:.3f} is below the floor of {case.floor:g}"
        if crossed_floor(case.floor, speed, time) and time.reason != UNATTRIBUTED:
            if outcome.verdict is not Verdict.SLOWER:
                outcome.verdict, outcome.slower_by = Verdict.SLOWER, "floor"
            outcome.reason = f"with this change, {below}"
        else:
            outcome.notes.append(f"{below}, but this change is not shown to have caused that")
    if outcome.verdict is Verdict.SLOWER:
        return
    doubtful = [
        name
        for name, pairs in recorded.items()
        if not outcome.metrics[name].decided
        and is_worse_every_time(pairs, case.limits(name, exact=pairs[0][0].exact))
    ]
    if outcome.leak_bytes:
        outcome.verdict, outcome.slower_by = Verdict.SLOWER, LEAK
        outcome.reason = "head's memory grows with every step"
    elif risen:
        outcome.verdict, outcome.slower_by = Verdict.SLOWER, risen[0]
        outcome.reason = outcome.how_worse(risen[0])
    elif outcome.different_work:
        outcome.verdict = Verdict.INCONCLUSIVE
        outcome.reason = "head computes another result than base, so its time proves nothing"
    elif doubtful and time.decided:
        outcome.verdict = Verdict.INCONCLUSIVE
        outcome.reason = f"{outcome.how_worse(doubtful[0])}, which is not proven yet"
    elif more := timing.launches_to_settle:
        outcome.seconds_to_settle = more * statistics.median(each.wall_seconds for each in launches)
    elif launches and not time.decided:
        outcome.reason += "; more time is unlikely to settle it, so try wider limits"


def _check_work(outcome: Outcome, base: Sequence[Samples], head: Sequence[Samples]) -> None:
    outcome.different_work = work.departure(base, head)
    lost = {n for each in base for n in each.recorded} - {n for each in head for n in each.recorded}
    outcome.notes += [f"head no longer records {name}" for name in sorted(lost)]
    if work.is_new_leak(base, head):
        outcome.leak_bytes = work.steady_leak(head)
    elif work.may_be_new_leak(base, head):
        outcome.provisional = True
    elif (leak := work.steady_leak(head)) and work.steady_leak(base):
        outcome.notes.append(f"head and base both leak, about {leak / 1024:,.0f} KiB a step")
    if outcome.time and outcome.time.verdict is Verdict.FASTER:
        outcome.unchecked = work.has_nothing_to_check(base)
        if (outcome.time.change or 0) < work.LARGE_SPEEDUP:
            outcome.dropped_operators = work.dropped_operators(base, head)


def _without_inherited(outcome: Outcome, metric: str, whole: Judgement) -> Judgement:
    changes = outcome.case.inherited.changes if outcome.case.inherited else []
    parts = [each[metric] for each in changes or [] if metric in each]
    is_known = changes is not None and len(parts) == len(changes)
    if recorded := outcome.recorded.get(metric):  # only a cost's changes are taken out
        is_known &= recorded.better == "lower" and not recorded.exact
    own = own_share(whole, parts if is_known else None, outcome.case.limits(metric))
    if metric == TIME.name and whole.change is not None and own.change != whole.change:
        outcome.notes.append(
            f"against this base it is {whole.change:+.1%}, from which the measured change of the "
            "commits in between was taken out"
        )
    return own


def _recorded_pairs(base: Sequence[Samples], head: Sequence[Samples]) -> dict[str, _Pairs]:
    pairs: dict[str, _Pairs] = {}
    for before, after in zip(base, head, strict=True):
        for name in (name for name in before.recorded if name in after.recorded):
            pairs.setdefault(name, []).append((before.recorded[name], after.recorded[name]))
    return pairs


def _judge_per_launch(
    base: Sequence[Samples],
    head: Sequence[Samples],
    recorded: dict[str, _Pairs],
    case: CasePlan,
    case_count: int,
) -> dict[str, Judgement]:
    """Judge the metrics with one value a launch. They share one allowance of false alarms."""
    tests = case_count * (len(PER_LAUNCH) + len(recorded))
    judgements = {
        name: judge_recorded(own, case.limits(name, exact=own[0][0].exact), tests)
        for name, own in recorded.items()
    }
    for name in (metric.name for metric in PER_LAUNCH):
        pairs = [
            (before.values[name], after.values[name])
            for before, after in zip(base, head, strict=True)
            if name in before.values and name in after.values
        ]
        if pairs:
            old, new = zip(*pairs, strict=True)
            judgements[name] = judge_per_launch(old, new, case.limits(name), tests)
    return judgements


def _totals(launches: Sequence[Launch]) -> dict[Side, Totals]:
    """Each side's totals, from the same step times as the verdict, so that the two agree."""
    trust = step_times.trust_in_concurrent_steps(launches)

    def total(side: Side, among: Sequence[Launch]) -> Totals | None:
        seconds, steps, values, recorded = 0.0, 0, defaultdict(list), defaultdict(list)
        for launch in (launch for launch in among if side in launch.sides):
            samples, times = launch.sides[side], step_times.own_times(launch, side)
            if launch.paired and side is not Side.REFERENCE:
                times = getattr(step_times.paired_times(launch, trust), side)
            seconds += float(times.sum()) * samples.steps_per_turn
            steps += len(times) * samples.steps_per_turn
            for name, value in samples.values.items():
                values[name].append(value)
            for name, own in samples.recorded.items():
                recorded[name].append(own)
        middles = {n: sorted(e, key=lambda r: r.value)[len(e) // 2] for n, e in recorded.items()}
        medians = {name: statistics.median_high(each) for name, each in values.items()}
        peak = int(medians.pop(MEMORY.name, 0)) or None
        return (
            Totals(seconds=seconds, steps=steps, peak_bytes=peak, metrics=medians, recorded=middles)
            if steps
            else None
        )

    totals = {side: found for side in Side if (found := total(side, launches))}
    # The reference sits out most launches, and the machine's speed drifts meanwhile.
    if beside := total(Side.HEAD, [each for each in launches if Side.REFERENCE in each.sides]):
        totals[Side.REFERENCE].seconds *= totals[Side.HEAD].step_seconds / beside.step_seconds
    return totals


def _turns_left_out(launch: Launch) -> int:
    if not (head := launch.sides.get(Side.HEAD)):
        return 0
    return len(head.seconds) - len(step_times.undisturbed_turns(launch, Side.HEAD))


def _notes(evidence: Evidence) -> list[str]:
    notes = []
    for failure in evidence.failures:
        if failure.recovered:
            notes.append(f"{failure.side} {failure.message}, but passed when tried alone")
        elif failure.side is Side.REFERENCE:
            notes.append(f"reference {failure.message}")
    if any(not launch.interleaved for launch in evidence.launches):
        notes.append("the sides did not fit on the device together, so they took turns by launch")
    return notes
