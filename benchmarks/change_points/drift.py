"""Finds a slow change of level that no change point accounts for."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from benchmarks.change_points.detection import DetectedChangePoint, find_change_points
from benchmarks.change_points.series import Floats, Values, inflation, level, without_gaps

# How many points back the present is compared with, and how many points make each level.
_HORIZONS = ((60, 12), (60, 30), (240, 40))
_STANDARD_ERRORS = 5.0
_NEWEST = 12


@dataclass(frozen=True)
class Drift:
    """A Drift is a slow move since `start`. `before` is adjusted for change points since then."""

    start: int
    before: float
    after: float

    @property
    def change(self) -> float:
        return self.after / self.before - 1


def find_drift(
    values: Values,
    smallest: float = 0.03,
    change_points: Sequence[DetectedChangePoint] | None = None,
) -> Drift | None:
    """The drift up to the last point, over the shortest horizon that shows one."""
    numbers, indices = without_gaps(values)
    logs = np.log(numbers)
    for change_point in find_change_points(values) if change_points is None else change_points:
        logs[indices < change_point.index] += math.log(change_point.after) - math.log(
            change_point.before
        )
    for wanted, window in _HORIZONS:
        horizon = min(wanted, len(logs) - window)
        if horizon < 0.8 * wanted:
            continue
        then = level(logs[-horizon - window : -horizon])
        shift = level(logs[-window:]) - then
        with np.errstate(over="ignore"):
            before, after, ratio = np.exp([then, then + shift, shift]).tolist()
        if (
            abs(ratio - 1) >= smallest
            and abs(shift) > _STANDARD_ERRORS * _standard_error(logs[-300:], window)
            # A move that lies all in the newest points may yet be called a change point.
            and (level(logs[-2 * _NEWEST : -_NEWEST]) - then) / shift >= 0.5
        ):
            return Drift(int(indices[-horizon - 1]), before, after)
    return None


def _standard_error(logs: Floats, window: int) -> float:
    """The standard error of a difference of two levels, from the noise around a rolling median."""
    trend = np.median(np.lib.stride_tricks.sliding_window_view(logs, 31), axis=1)
    residuals = logs[15:-15] - trend
    limit = 3 * np.quantile(np.abs(residuals), 0.8)
    residuals = np.clip(residuals, -limit, limit)
    return float(residuals.std()) * math.sqrt(2 * inflation(residuals, len(trend) // 31) / window)
