"""Chooses the points that stand for each of two places in one series."""

import statistics
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

from benchmarks.change_points.detection import noise
from benchmarks.records.verdict import log_ratio, relative_change
from dashboard.services.results.history import Points

_LEVEL_POINTS = 7
_TOO_NEW_FOR_A_CHANGE_POINT = 5  # commits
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


def read_levels(before: Points, after: Points, change_points: Sequence[int], newest: int) -> Levels:
    """The levels at two commits, each from recent points back to a change point or the other."""
    ends = [int(each["position"][-1]) for each in (before, after)]
    history = max(before, after, key=lambda each: (len(each), each["position"][-1]))["value"]
    reach, borders = _OUTLIER_DEVIATIONS * noise(history), [*change_points, min(ends) + 1]
    levels = []
    for points, end in zip((before, after), ends, strict=True):
        start = max((at for at in borders if at <= end), default=0)
        values = points["value"][points["position"] >= start][-_LEVEL_POINTS:].tolist()
        middle = statistics.median_low(values)
        usual = [each for each in values if abs(log_ratio(middle, each)) <= reach]
        # A far point at the tip may be a new level. An older one has proved to be an outlier.
        may_be_new = end > newest - _TOO_NEW_FOR_A_CHANGE_POINT and values[-1] not in usual
        levels.append(values[-1:] if may_be_new else usual)
    return Levels(levels[0], levels[1], history.tolist())
