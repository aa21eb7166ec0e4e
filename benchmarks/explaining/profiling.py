"""Runs head and base once more, in fresh processes, to see where a slower case's time went."""

import dataclasses
import threading
import time
from collections.abc import Callable, Mapping, Sequence

from pydantic import Field, ValidationError

from benchmarks.config.plans import CasePlan
from benchmarks.explaining.shares import Cost, Turns, operator_shares, phase_shares
from benchmarks.explaining.traces import NoTrace, collect_trace
from benchmarks.judging.assess import assess
from benchmarks.measuring.assignment import Assignment
from benchmarks.measuring.launches import Launcher
from benchmarks.measuring.side import RunningSide, SideFailed
from benchmarks.measuring.timed_case import CaseSkipped, warm_up
from benchmarks.processes.process_tree import Interrupted
from benchmarks.records.evidence import Evidence, Record, Side
from benchmarks.records.explanation import Explanation

_MOST_CASES = 3
_LONGEST_SECONDS = 180  # a case
_FEWEST_ROUNDS = 5
_PLAIN_CHANGE, _ROUNDS_FOR_PLAIN_CHANGE = 0.25, 4  # it stands far above a turn's noise
_PHASE_ROUNDS, _OPERATOR_ROUNDS = 20, 10
_ROUNDS_SECONDS = 15  # for each of the two, once it has its fewest rounds
_MOST_PROFILED_STEPS = 10  # a turn; every call is kept in memory
_MOST_PHASES, _MOST_OPERATORS = 20, 1000
_LONGEST_NAME, _LONGEST_PROBLEM = 100, 400


@dataclasses.dataclass
class Profile:
    explanation: Explanation = dataclasses.field(default_factory=Explanation)
    traces: dict[Side, bytes] = dataclasses.field(default_factory=dict)  # Chrome's format, gzipped


class _Reply(Record):
    phases: dict[str, Cost] = Field(default={}, max_length=_MOST_PHASES)
    operators: dict[str, Cost] = Field(default={}, max_length=_MOST_OPERATORS)
    problem: str = ""


class _NoProfiler(Exception):
    pass


class _Deadline(threading.Event):
    """Set when `stop` is, or when the time is up."""

    def __init__(self, stop: threading.Event) -> None:
        super().__init__()
        self._stop, self._ends = stop, time.monotonic() + _LONGEST_SECONDS

    def is_set(self) -> bool:
        return self._stop.is_set() or time.monotonic() > self._ends


def cases_to_profile(assignment: Assignment, evidence: Mapping[str, Evidence]) -> list[CasePlan]:
    """The cases with the largest slowdowns in time. A calibration has none."""
    cases = assignment.plan.cases
    sides = {spec.side for spec in assignment.sides}
    if any(case.planted for case in cases) or not sides >= {Side.HEAD, Side.BASE}:
        return []
    outcomes = [assess(case, evidence[case.id], assignment.case_count) for case in cases]
    slower = [
        (outcome.time.change or 0, outcome.case)
        for outcome in outcomes
        if outcome.takes_longer and outcome.time and not outcome.case.muted
    ]
    return [case for _, case in sorted(slower, key=lambda pair: -pair[0])[:_MOST_CASES]]


def profile_case(
    assignment: Assignment, case: CasePlan, evidence: Evidence, stop: threading.Event
) -> Profile:
    """Profile a case on head and base. Raises only Interrupted; other errors end it early."""
    if not all(launch.interleaved for launch in evidence.launches):
        return Profile(Explanation(problem="the sides do not fit on the device together"))
    profile = Profile()
    try:
        time_taken = assess(case, evidence, assignment.case_count).time
        is_plain = time_taken is not None and (time_taken.change or 0) > _PLAIN_CHANGE
        most = _ROUNDS_FOR_PLAIN_CHANGE if is_plain else _PHASE_ROUNDS
        _fill(profile, assignment, case, most, _Deadline(stop))
    except Interrupted:
        if stop.is_set():
            raise
        problem = f"profiling did not end within {_LONGEST_SECONDS:g} s"
    except SideFailed as failed:
        problem = f"{failed.failure.side} {failed.failure.message}"
    except CaseSkipped as skipped:
        problem = f"{skipped.side} skipped the case: {skipped}"
    except _NoProfiler as missing:
        problem = str(missing)
    except Exception as error:  # the verdict must reach the server, whatever happens here
        problem = f"profiling hit {type(error).__name__}: {error}"
    else:
        problem = profile.explanation.problem
    profile.explanation.problem = _plain(problem, _LONGEST_PROBLEM)
    return profile


def _fill(
    profile: Profile, assignment: Assignment, case: CasePlan, rounds: int, stop: threading.Event
) -> None:
    resources, explanation = assignment.resources(stop), profile.explanation
    specs = [spec for spec in assignment.sides if spec.side is not Side.REFERENCE]
    with Launcher(resources).start(specs) as running:
        sides = [running[Side.BASE], running[Side.HEAD]]
        steps = warm_up(sides, case, resources)
        # Phases first: a profiler may crash, or leave the process slower for good.
        phases = _take_turns(sides, lambda side: _time_phases(side, steps), rounds)
        explanation.phases = phase_shares(*phases)[:_MOST_PHASES]
        few = max(case.step_multiple, min(steps, _MOST_PROFILED_STEPS))
        few -= few % case.step_multiple
        rounds = min(rounds, _OPERATOR_ROUNDS)
        operators = _take_turns(sides, lambda side: _time_operators(side, few), rounds)
        explanation.operators = operator_shares(*operators)
        if not any(map(any, operators)):
            explanation.problem = "the profiler saw no operator"
        for side in sides:
            try:
                if trace := collect_trace(side):
                    profile.traces[side.side] = trace
            except NoTrace as lack:
                explanation.problem = f"{side.side}'s trace {lack}"


def _take_turns(
    sides: Sequence[RunningSide], turn: Callable[[RunningSide], dict[str, Cost]], rounds: int
) -> list[Turns]:
    """Each side's turns. The first round does not count, as a profiler starts slowly."""
    if not any([turn(side) for side in sides]):  # noqa: C419  The sides must keep in step.
        return [[] for _ in sides]
    turns: dict[RunningSide, list[dict[str, Cost]]] = {side: [] for side in sides}
    ends = time.monotonic() + _ROUNDS_SECONDS
    for done in range(rounds):
        if done >= _FEWEST_ROUNDS and time.monotonic() > ends:
            break
        for side in sides if done % 2 else sides[::-1]:
            turns[side].append(turn(side))
    return list(turns.values())


def _time_phases(side: RunningSide, steps: int) -> dict[str, Cost]:
    """The time of each phase on the slowest rank."""
    ranks = [reply.phases for reply in _ask(side, "time_phases", steps)]
    return _named(max(ranks, key=lambda phases: sum(cost.seconds for cost in phases.values())))


def _time_operators(side: RunningSide, steps: int) -> dict[str, Cost]:
    """The time and calls of each operator on rank 0."""
    reply = _ask(side, "time_operators", steps)[0]
    if reply.problem:
        raise _NoProfiler(f"{side.side} has no operator profile: {reply.problem}")
    return _named(reply.operators)


def _ask(side: RunningSide, action: str, steps: int) -> list[_Reply]:
    side.send(action, steps=steps)
    try:
        return [_Reply.model_validate(reply) for reply in side.receive()]
    except ValidationError:
        raise side.failed("crash", "sent an unreadable profile") from None


def _named(costs: Mapping[str, Cost]) -> dict[str, Cost]:
    return {_plain(name, _LONGEST_NAME): cost for name, cost in costs.items()}


def _plain(text: str, length: int) -> str:
    return "".join(each if each.isprintable() else " " for each in text[:length])
