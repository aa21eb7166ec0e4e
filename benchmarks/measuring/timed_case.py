"""Takes one case through set-up, warm-up and timed turns, on sides that are running."""

import itertools
import os
import random
from collections.abc import Callable, Mapping, Sequence

from pydantic import TypeAdapter, ValidationError

from benchmarks.config.plans import CasePlan
from benchmarks.judging.step_times import FEWEST_UNDISTURBED_TURNS
from benchmarks.measuring import pacing
from benchmarks.measuring.conditions import ConditionWatch, idlest_cores
from benchmarks.measuring.inspection import Inspection
from benchmarks.measuring.leaks import LeakWatch
from benchmarks.measuring.pacing import Pace
from benchmarks.measuring.resources import JobResources
from benchmarks.measuring.rounds import Rounds
from benchmarks.measuring.side import RunningSide
from benchmarks.measuring.standby import Standby
from benchmarks.measuring.stopwatch import Stopwatch
from benchmarks.metrics.interface import FinishedSide
from benchmarks.metrics.registry import read_metrics
from benchmarks.records.evidence import Label, Launch, Samples, Side

# A side that reports under half of what the runner saw, this much aside, has a false clock.
_CLOCK_SLACK_SECONDS = 0.02
_COLD_STEPS = 2  # the second is the first to find the optimizer's state in place
_SPARE_CONCURRENT_TURNS = 3  # for each turn alone
_OPERATORS = TypeAdapter(dict[Label, int])
# Given the seconds of a round, the steps in a turn, and whether the sides can run concurrently.
ChoosePace = Callable[[float, int, bool], Pace]


class CaseSkipped(Exception):
    def __init__(self, side: Side, reason: str) -> None:
        super().__init__(reason)
        self.side = side


class TimedCase:
    def __init__(
        self,
        sides: Sequence[RunningSide],
        case: CasePlan,
        resources: JobResources,
        stopwatch: Stopwatch,
        standby: Standby,
    ) -> None:
        self._sides, self._case, self._resources = sides, case, resources
        self._stopwatch, self._standby = stopwatch, standby

    def measure(
        self, choose_pace: ChoosePace, own_gpu_processes: int, inspection: Inspection
    ) -> Launch:
        case, resources, places = self._case, self._resources, itertools.count()
        with self._stopwatch.phase("set-up"):
            _prepare(self._sides, case, inspection)
        started = self._stopwatch.elapsed
        _take_cold_steps(self._sides, case, resources)
        cores = _pin(self._sides, case, resources)
        self._standby.keep_off(cores)
        watch = ConditionWatch(cores, resources.gpus, own_gpu_processes)
        groups = [
            Rounds(members, case.step_multiple, watch, places)
            for is_reference in (False, True)
            if (members := [s for s in self._sides if (s.side is Side.REFERENCE) == is_reference])
        ]
        for group in groups:
            group.warm_up()
        warming = self._stopwatch.elapsed - started - sum(group.seconds for group in groups)
        compared = groups[0]
        concurrent = len(compared.sides) > 1 and resources.sides_can_share_cores
        leaks = {side: LeakWatch(side) for side in compared.sides}
        self._play(groups, choose_pace(compared.round_seconds, compared.steps, concurrent))
        spoiled = compared.undisturbed < min(len(compared), FEWEST_UNDISTURBED_TURNS)
        launch = Launch(
            case=case.id,
            conditions=watch.finish(spoiled=spoiled),
            sides={side.side: _finish(side, group) for group in groups for side in group.sides},
        )
        for side, leak in leaks.items():
            samples = launch.sides[side.side]
            samples.growth_bytes, samples.leaks = leak.read(case.step_multiple)
            if inspection.operators is not None and side.side is not Side.REFERENCE:
                samples.operators = _count_operators(side, inspection.operators)
        self._stopwatch.add("warm-up", warming)
        self._stopwatch.add("timed steps", launch.timed_seconds)
        return launch

    def _play(self, groups: Sequence[Rounds], pace: Pace) -> None:
        compared = groups[0]
        wanted = dict.fromkeys(groups, pacing.REFERENCE_TURNS) | {compared: pace.turns}
        # The concurrent steps start at a random one, or they could always miss a periodic stall.
        share = random.SystemRandom().random()
        _play_until({group: turns * share for group, turns in wanted.items()})
        place = len(compared)
        compared.play_concurrently(pace.concurrent_turns)
        _play_until(wanted)
        late, *_ = [group.drop_late_warmup() for group in groups]
        if late > place:
            compared.concurrent.clear()
            compared.play_concurrently(pace.concurrent_turns)
        _play_until(wanted)
        self._use_spare_time(compared, pace)

    def _use_spare_time(self, rounds: Rounds, pace: Pace) -> None:
        """Take extra turns to replace disturbed ones, and while the next launch imports."""
        spare = pace.spare_turns
        while spare > 0 and 2 * rounds.undisturbed < pace.turns:
            rounds.play()
            spare -= 1
        together = _SPARE_CONCURRENT_TURNS if pace.concurrent_turns and not rounds.prefetches else 0
        while spare > together and pace.expects_another_launch and self._standby.is_importing:
            rounds.play_concurrently(together)
            rounds.play()
            spare -= together + 1


def warm_up(sides: Sequence[RunningSide], case: CasePlan, resources: JobResources) -> int:
    """Bring the sides to where timed turns would begin. Returns the steps in a turn."""
    _prepare(sides, case, Inspection())
    _take_cold_steps(sides, case, resources)
    watch = ConditionWatch(_pin(sides, case, resources))
    rounds = Rounds(sides, case.step_multiple, watch, itertools.count())
    rounds.warm_up()
    return rounds.steps


def _prepare(sides: Sequence[RunningSide], case: CasePlan, inspection: Inspection) -> None:
    """Set up the case on all sides at once, on every core, as nothing is timed here."""
    for side in sides:
        side.pin(sorted(os.sched_getaffinity(0)), split_by_rank=False)
        side.send_prepare(case, inspection)
    replies = {side.side: side.receive() for side in sides}
    for name, ranks in replies.items():
        for reply in ranks:
            if "skipped" in reply:
                raise CaseSkipped(name, str(reply["skipped"])[:300])


def _take_cold_steps(sides: Sequence[RunningSide], case: CasePlan, resources: JobResources) -> None:
    if not resources.gpus or case.kind == "loading":
        for side in sides:
            side.send_cold_steps(max(_COLD_STEPS, case.step_multiple))
        for side in sides:
            side.receive()
        return
    # cuDNN picks its algorithms by trying them in the first step, in whatever memory is free.
    # So each side has the GPU to itself, in random order, and gives that memory back.
    for side in random.SystemRandom().sample(sides, len(sides)):
        side.send_cold_steps(_COLD_STEPS)
        side.receive()
        side.send("end_autotuning")
        side.receive()
    for side in sides:
        side.turn(1)  # fills the allocator's cache again


def _pin(sides: Sequence[RunningSide], case: CasePlan, resources: JobResources) -> list[int]:
    """Pin all sides to the same idle cores, as cores differ in speed. Returns the cores."""
    processes = max(1, case.params["num_workers"]) if case.kind == "loading" else case.world_size
    cores = idlest_cores(resources.cores, resources.threads * processes)
    for side in sides:
        side.pin(cores, split_by_rank=case.world_size > 1)
    return cores


def _play_until(wanted: Mapping[Rounds, float]) -> None:
    """Play each group to its number of rounds, furthest behind first, so that they overlap."""
    while behind := [group for group, turns in wanted.items() if len(group) < turns]:
        min(behind, key=lambda group: len(group) / wanted[group]).play()


def _finish(side: RunningSide, group: Rounds) -> Samples:
    taken, steps = group.turns[side.side], group.steps
    turns, concurrent = [each.turn for each in taken], group.concurrent.get(side.side)
    if all(2 * turn.seconds + _CLOCK_SLACK_SECONDS < turn.wall for turn in turns):
        reported, seen = sum(turn.seconds for turn in turns), sum(turn.wall for turn in turns)
        raise side.failed("clock", f"reported {reported:.3f} s for {seen:.3f} s of turns")
    timed_steps = steps * len(turns) + (concurrent.steps if concurrent else 0)
    try:
        samples = Samples(
            seconds=[turn.seconds / steps for turn in turns],
            order=[each.place for each in taken],
            steps_per_turn=steps,
            warmup_steps=side.steps_done - timed_steps,
            cpu_seconds=[turn.timed_cpu / steps for turn in turns],
            core_wait_seconds=[(turn.core_wait or 0.0) / steps for turn in turns],
            disturbed=[each.disturbed for each in taken],
            concurrent=concurrent,
            **side.finish(),
        )
    except (ValidationError, TypeError):
        raise side.failed("crash", "sent an unreadable reply") from None
    samples.metrics = read_metrics(FinishedSide(samples, side.processes()))
    return samples


def _count_operators(side: RunningSide, also: list[str]) -> dict[str, int]:
    try:
        return _OPERATORS.validate_python(side.count_operators(also))
    except ValidationError:
        raise side.failed("crash", "sent an unreadable reply") from None
