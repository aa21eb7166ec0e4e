"""Judges the time of a case from its launches, as a worker measured them."""

import functools
import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from benchmarks.config.plans import CasePlan
from benchmarks.judging import error_rates as rates
from benchmarks.judging import step_times
from benchmarks.judging.bounds import Bounds, as_change
from benchmarks.judging.location import running_mean, running_standard_error
from benchmarks.judging.looks import MIN_LAUNCHES, latest_decision
from benchmarks.judging.paired import time_looks
from benchmarks.judging.priors import CONCURRENT_PRIOR, Prior, calibrated_prior
from benchmarks.records.evidence import Launch
from benchmarks.records.verdict import Judgement, Limits, Verdict

_MOST_LAUNCHES_TO_SETTLE = 300
_CLOCK_ERRORS = 1.5  # standard errors


@dataclass(frozen=True)
class Timing:
    judgement: Judgement
    provisional: bool = False  # one more launch should confirm it, if there is time
    launches_to_settle: int | None = None  # if it is inconclusive, and more would help


def judge_timing(launches: Sequence[Launch], case: CasePlan, case_count: int) -> Timing:
    looks, limits = _looks(launches, prior_for(launches, case), case_count), case.limits()
    judgement = latest_decision(looks, limits)
    if not looks:
        return Timing(judgement)
    if judgement.decided:
        is_alarm = judgement.verdict is not Verdict.UNCHANGED
        return Timing(judgement, provisional=is_alarm and looks[-1].provisional)
    return Timing(
        judgement, launches_to_settle=_to_settle(looks[-1], len(looks), limits, case_count)
    )


def prior_for(launches: Sequence[Launch], case: CasePlan) -> Prior | None:
    """The noise prior for these launches. A calibration applies only if measured the same way."""
    ways = {step_times.is_concurrent(launch) for launch in launches}
    if len(ways) != 1 or not all(launch.interleaved for launch in launches):
        return None
    if case.noise and ways == {case.noise.concurrent}:
        return calibrated_prior(case.noise.deviation, case.noise.launches)
    return CONCURRENT_PRIOR if ways == {True} else None


def _looks(launches: Sequence[Launch], prior: Prior | None, case_count: int) -> list[Bounds]:
    """The bounds after each launch, each from only the launches up to it."""

    @functools.cache
    def with_trust(trust: float) -> list[Bounds]:
        times = [step_times.paired_times(launch, trust) for launch in launches]
        base, head = ([each[side].tolist() for each in times] for side in (0, 1))
        return time_looks(base, head, case_count, prior)

    if not any(map(step_times.is_concurrent, launches)):
        return with_trust(1.0)
    # A rare stall can fall where the estimate does not see it, but the clock sees every step.
    ratios = np.array([step_times.wall_ratio(launch) for launch in launches])
    by_the_clock = running_mean(ratios) - _CLOCK_ERRORS * running_standard_error(ratios)
    stalls = np.array([step_times.unexplained_stall(launch) for launch in launches])
    by_the_clock = np.maximum(
        by_the_clock, np.where(stalls.cumsum(), running_mean(stalls), -np.inf)
    )
    looks = []
    for count in range(1, len(launches) + 1):
        trust = round(step_times.trust_in_concurrent_steps(launches[:count]), 1)
        look = with_trust(trust)[count - 1]
        high = max(look.high_for_unchanged, float(by_the_clock[count - 1]))
        looks.append(look._replace(high_for_unchanged=high))
    return looks


def _to_settle(look: Bounds, launches: int, limits: Limits, case_count: int) -> int | None:
    """How many more launches would decide, if the estimate and the noise stay as they are."""
    sizes = np.arange(max(launches + 1.0, MIN_LAUNCHES), launches + _MOST_LAUNCHES_TO_SETTLE)
    error = look.standard_error * np.sqrt(launches / sizes)
    levels = rates.alarm_levels(sizes, rates.case_allowance(rates.SLOWER_SHARE, case_count))
    proven = look.centre > rates.t_critical(sizes - 1, levels) * error
    high = look.centre + rates.t_critical(sizes - 1, rates.clearing_levels(sizes)) * error
    settled = high <= math.log1p(limits.margin)
    settled |= proven & (as_change(look.centre) > limits.threshold)
    return int(sizes[settled.argmax()]) - launches if settled.any() else None
