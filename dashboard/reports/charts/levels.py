"""Chooses the points that stand for each of two places in one series."""

import itertools
import statistics
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

from benchmarks.change_points.detection import noise
from benchmarks.records.verdict import log_ratio, relative_change
from dashboard.services.results.history import Points

_LEVEL_POINTS = 7
_OUTLIER_DEVIATIONS = 3.5


@dataclass(frozen=True)
class Levels:
    """The values at the level of each place, and the longer history that leads up to one."""

    before: list[float]
    after: list[float]
    history: list[float]

    @cached_property
    def values(self) -> tuple[float, float]:
        before, after = (
            statistics.geometric_mean(each) if min(each) else 0.0
            for each in (self.before, self.after)
        )
        return before, after

    @property
    def log_ratio(self) -> float:
        return log_ratio(*self.values)

    @property
    def change(self) -> float:
        return relative_change(*self.values)


def read_levels(
    before: Points, after: Points, change_points: Sequence[int], least: float
) -> Levels:
    """The levels at two commits, each from recent points back to a change point or the other.

    Later commits have no say, so a slowdown that was reverted still counts where it stood.
    Points that differ by less than `least` are never taken for different levels.
    """
    ends = [int(each["position"][-1]) for each in (before, after)]
    history = max(before, after, key=lambda each: (len(each), each["position"][-1]))["value"]
    reach, borders = (
        max(_OUTLIER_DEVIATIONS * noise(history), least),
        [*change_points, min(ends) + 1],
    )
    levels = []
    for points, end in zip((before, after), ends, strict=True):
        start = max((at for at in borders if at <= end), default=0)
        values = points["value"][points["position"] >= start][-_LEVEL_POINTS:].tolist()
        middle = statistics.median_low(values)
        is_usual = [abs(log_ratio(middle, each)) <= reach for each in values]
        if is_usual[-1]:
            levels.append(list(itertools.compress(values, is_usual)))
        else:  # the commit's own point is at a new level, with those just before it
            levels.append(values[len(values) - is_usual[::-1].index(True) :])
    return Levels(levels[0], levels[1], history.tolist())
