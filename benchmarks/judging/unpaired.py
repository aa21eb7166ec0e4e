"""Bounds for sides that were not measured in turns: uploads, and two places in a history."""

import math
from collections.abc import Sequence
from dataclasses import replace
from statistics import fmean, median
from typing import NamedTuple

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from benchmarks.judging import error_rates as rates
from benchmarks.judging.bounds import Bounds, as_change
from benchmarks.judging.location import Floats
from benchmarks.judging.samples import BadSamples, Launches, log_mean, log_samples, middle_mean
from benchmarks.records.verdict import Judgement, Limits, Verdict

MIN_HISTORY = 8
_RECENT_HISTORY = 100
# A level that lasts for more than half of this many commits is a change point, and not noise.
_LEVEL_WINDOW = 7
# However long the history, its tails are taken to be at least this heavy.
_HISTORY_DEGREES = 5
# With fewer processes a side, history is the better measure of the noise.
ENOUGH_PROCESSES = 3
# The largest gap between a benchmark's modes that is allowed for when no process shows it.
_MODE_GAP = 0.10
# Half the paired rule's allowance: there are no later looks to pay for.
_CLEARING_LEVEL = rates.FALSE_CLEARS_PER_CASE / 2


class _Noise(NamedTuple):
    """The noise of the difference between the sides."""

    error: float
    degrees: float
    largest_spike: float = 0.0
    hidden_mode_chance: float = 0.0

    def reach(self, level: float) -> float:
        return float(rates.t_critical(self.degrees, level)) * self.error

    def alarm_reach(self, level: float) -> float:
        # For a gap anywhere up to the largest, a hidden mode exceeds this no more than `level`.
        hidden_mode = _MODE_GAP * (1 - level / max(self.hidden_mode_chance, level))
        return max(self.reach(level), self.largest_spike, hidden_mode)


def judge_unpaired(
    base: Launches,
    head: Launches,
    limits: Limits,
    case_count: int,
    history: Sequence[float] = (),
    *,
    higher_is_better: bool = False,
) -> Judgement:
    """Judge sides that were not interleaved, each given as one list of samples a process.

    `history` holds the series' earlier values in commit order. The change is that of the value
    itself, so a throughput that is `slower` has fallen.
    """
    if not higher_is_better:
        return _judge_costs(base, head, limits, case_count, history)
    base, head = ([[1 / each for each in process] for process in side] for side in (base, head))
    return as_gain(_judge_costs(base, head, limits, case_count, [1 / each for each in history]))


def as_gain(cost: Judgement) -> Judgement:
    """The judgement of a value's inverse, with the change and interval of the value itself."""
    return replace(
        cost, change=_inverse(cost.change), low=_inverse(cost.high), high=_inverse(cost.low)
    )


def _inverse(change: float | None) -> float | None:
    return None if change is None or change <= -1 else 1 / (1 + change) - 1


def _judge_costs(
    base: Launches, head: Launches, limits: Limits, case_count: int, history: Sequence[float]
) -> Judgement:
    launches = max(len(base), len(head))
    if len(base) == 0 or len(head) == 0:
        return Judgement(Verdict.INCONCLUSIVE, launches, reason="a side has no results")
    try:
        base_typicals, base_means = _summarise(base)
        head_typicals, head_means = _summarise(head)
    except BadSamples as error:
        return Judgement(Verdict.BROKEN, launches, reason=str(error))

    centre = fmean(head_typicals) - fmean(base_typicals)
    noise = _noise(base_typicals, head_typicals, history)
    if noise is None:
        reason = (
            "one process cannot show the noise; upload several a side, or wait until the series "
            f"has {MIN_HISTORY} earlier values"
        )
        return Judgement(Verdict.INCONCLUSIVE, launches, as_change(centre), reason=reason)

    # Trimming hides stalls, so no upper bound is below the change in the usual process's mean.
    paid = median(head_means) - median(base_means)
    bounds = Bounds(
        centre,
        low=centre - noise.alarm_reach(rates.case_allowance(rates.SLOWER_SHARE, case_count)),
        high_for_faster=max(
            centre + noise.alarm_reach(rates.case_allowance(rates.FASTER_SHARE, case_count)), paid
        ),
        high_for_unchanged=max(centre + noise.reach(_CLEARING_LEVEL), paid),
        standard_error=noise.error,
    )
    verdict = bounds.verdict(limits)
    if verdict is Verdict.UNCHANGED and as_change(centre) < -max(limits.margin, limits.threshold):
        return bounds.judgement(verdict, launches, limits, "not slower; a speed-up is not proven")
    return bounds.judgement(verdict, launches, limits)


def _summarise(processes: Launches) -> tuple[list[float], list[float]]:
    """Each process's trimmed and plain mean, as logarithms."""
    if all(len(process) == 1 for process in processes):  # as in a history, and far quicker
        values = log_samples(processes).ravel().tolist()
        return values, values
    logs = [log_samples(process) for process in processes]
    return [float(middle_mean(log, cut=0.2)) for log in logs], [
        float(log_mean(log)) for log in logs
    ]


def _noise(base: list[float], head: list[float], history: Sequence[float]) -> _Noise | None:
    fewest = min(len(base), len(head))
    if fewest < ENOUGH_PROCESSES:
        usable = [value for value in history if 0 < value < math.inf][-_RECENT_HISTORY:]
        if len(usable) >= MIN_HISTORY:
            return _history_noise(np.log(usable))
    return _process_noise(base, head) if fewest > 1 else None


def _process_noise(base: list[float], head: list[float]) -> _Noise:
    """The noise between processes. Outliers widen it on purpose, as they show a second mode."""
    sides = [(len(side), _sum_of_squares(side)) for side in (base, head)]
    pooled = sum(squares for _, squares in sides) / (len(base) + len(head) - 2)
    separate = sum(squares / (count - 1) / count for count, squares in sides)
    return _Noise(
        math.sqrt(max(separate, pooled / len(base) + pooled / len(head))),
        degrees=2 * (min(len(base), len(head)) - 1),
        hidden_mode_chance=0.5 ** (len(base) + len(head)),
    )


def _sum_of_squares(values: list[float]) -> float:
    mean = fmean(values)
    return sum((value - mean) ** 2 for value in values)


def _history_noise(logs: Floats) -> _Noise:
    """The noise around a running median, which follows change points but not spikes or modes."""
    windows = sliding_window_view(np.pad(logs, _LEVEL_WINDOW // 2, "reflect"), _LEVEL_WINDOW)
    residuals = logs - np.median(windows, axis=-1)
    # The median follows some of the noise too, which a window's degree of freedom pays for.
    variance = float(np.mean(residuals**2)) * _LEVEL_WINDOW / (_LEVEL_WINDOW - 1)
    return _Noise(
        math.sqrt(2 * variance),
        degrees=min(len(logs) / 2, _HISTORY_DEGREES),
        largest_spike=float(np.abs(residuals).max()),
    )
