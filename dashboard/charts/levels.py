"""Judges the difference between two places in one series, from the points that lead up to each."""

import math
import statistics
from collections.abc import Sequence
from dataclasses import dataclass

from benchmarks.history.steps import noise
from benchmarks.judging.verdict import Judgement, Limits, Verdict
from dashboard.results.history import Points

_LEVEL_POINTS = 7
_FEWEST_FOR_NOISE = 8
_TOO_NEW_FOR_A_STEP = 5
_STANDARD_ERRORS = 3.5  # a page compares dozens of series at once
_MEDIAN_PENALTY = 1.25


@dataclass(frozen=True)
class Level:
    value: float
    count: int
    is_lone: bool  # too few points bear it out


@dataclass(frozen=True)
class Levels:
    before: Level
    after: Level
    noise: float | None

    @property
    def change(self) -> float:
        return min(self.after.value / self.before.value, 1e9) - 1


def read_levels(before: Points, after: Points, steps: Sequence[int], newest: int) -> Levels:
    """A level reaches back neither over a step nor over the other place."""
    longer = max(before, after, key=len)["value"]
    spread = noise(longer) if len(longer) >= _FEWEST_FOR_NOISE else None
    ends = [int(each["position"][-1]) for each in (before, after)]
    borders = [*steps, min(ends) + 1]
    levels = []
    for points, end in zip((before, after), ends, strict=True):
        start = max((at for at in borders if at <= end), default=0)
        values = points["value"][points["position"] >= start][-_LEVEL_POINTS:].tolist()
        middle = statistics.median_low(values)
        strays = abs(math.log(values[-1]) - math.log(middle)) > _STANDARD_ERRORS * (spread or 0)
        strays &= end > newest - _TOO_NEW_FOR_A_STEP  # an older one has proved to be an outlier
        levels.append(
            Level(values[-1], 1, True)
            if strays
            else Level(middle, len(values), len(values) < 3 and start not in steps)
        )
    return Levels(levels[0], levels[1], spread)


def judge_levels(levels: Levels, limits: Limits, *, higher_is_better: bool) -> Judgement:
    before, after, change = levels.before, levels.after, levels.change
    if levels.noise is None:
        return Judgement(
            Verdict.INCONCLUSIVE, 0, change, reason="too little history to know the noise"
        )
    error = _MEDIAN_PENALTY * levels.noise * math.sqrt(1 / before.count + 1 / after.count)
    low, high = (
        (1 + change) * math.exp(side * min(5, _STANDARD_ERRORS * error)) - 1 for side in (-1, 1)
    )
    verdict, reason = Verdict.INCONCLUSIVE, ""
    if abs(change) >= limits.threshold and (low > 0 or high < 0):
        if before.is_lone or after.is_lone:
            reason = "it rests on a point or two, which may be outliers"
        else:
            verdict = Verdict.SLOWER if (change > 0) != higher_is_better else Verdict.FASTER
    elif (-low if higher_is_better else high) < limits.margin:
        verdict = Verdict.UNCHANGED
    return Judgement(verdict, 0, change, low, high, reason=reason)
