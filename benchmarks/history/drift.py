"""Finds a slow change of level that no step accounts for."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from benchmarks.history.series import Floats, Values, inflation, level, scatter, without_gaps
from benchmarks.history.steps import Step, find_steps

# How many points back the present is compared with, and how many points make each level.
_HORIZONS = ((60, 12), (60, 30), (240, 40))
_STANDARD_ERRORS = 5.0


@dataclass(frozen=True)
class Drift:
    """`after` is the present level, and `before` the level at `start`, moved by the steps since."""

    start: int
    before: float
    after: float

    @property
    def change(self) -> float:
        return self.after / self.before - 1


def find_drift(
    values: Values, smallest: float = 0.03, steps: Sequence[Step] | None = None
) -> Drift | None:
    """The drift up to the last point, over the shortest horizon that shows one."""
    numbers, indices = without_gaps(values)
    logs = np.log(numbers)
    for step in find_steps(values) if steps is None else steps:
        logs[indices < step.index] += math.log(step.after) - math.log(step.before)
    for horizon, window in _HORIZONS:
        if len(logs) < horizon + window:
            break
        then, now = level(logs[-horizon - window : -horizon]), level(logs[-window:])
        if abs(math.expm1(now - then)) < smallest:
            continue
        if abs(now - then) > _STANDARD_ERRORS * _standard_error(logs[-300:], window):
            return Drift(int(indices[-horizon - 1]), math.exp(then), math.exp(now))
    return None


def _standard_error(logs: Floats, window: int) -> float:
    trend = np.median(np.lib.stride_tricks.sliding_window_view(logs, 31), axis=1)
    limit = 3 * scatter(logs)
    residuals = np.clip(logs[15:-15] - trend, -limit, limit)
    return float(residuals.std()) * math.sqrt(2 * inflation(residuals) / window)
