"""Replays histories point by point through both detectors, as the server would.

FILE holds JSON lines {"values": [...], "steps": [...]}, where "steps" are the true first indices of
new levels. The histories are taken to have no drift.
"""

import argparse
import json
import time
from collections.abc import Iterable
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np

from benchmarks.change_points.detection import DetectedChangePoint, find_change_points
from benchmarks.change_points.drift import find_drift
from benchmarks.change_points.series import Floats

_NEWEST = 300
_TOLERANCE = 3


@dataclass
class Tally:
    points: int = 0
    steps: int = 0
    false_alerts: int = 0
    false_drifts: int = 0
    drifts_at_steps: int = 0
    # For each step caught, how many points of the new level had arrived.
    delays: list[int] = field(default_factory=list)


def main() -> None:
    parser = argparse.ArgumentParser(
        prog="python -m tools.change_point_replay", description=__doc__
    )
    parser.add_argument("file", nargs="?", type=Path, metavar="FILE", help="without it, only time")
    args = parser.parse_args()
    print("| Figure | Value |\n|---|---|")
    if args.file:
        rows = [json.loads(line) for line in args.file.read_bytes().splitlines() if line.strip()]
        _report(replay((np.array(row["values"], float), row["steps"]) for row in rows))
    for length, count in ((300, 0), (300, 2), (10_000, 0), (10_000, 10), (10_000, 400)):
        spent = _seconds(length, count)
        print(f"| CPU time, {length:,} synthetic points, {count} changes | {spent * 1000:.1f} ms |")


def replay(histories: Iterable[tuple[Floats, list[int]]]) -> Tally:
    tally = Tally()
    for values, steps in histories:
        tally.points += len(values)
        tally.steps += len(steps)
        _replay_one(values, steps, tally)
    return tally


def _replay_one(values: Floats, steps: list[int], tally: Tally) -> None:
    alerts: list[tuple[bool, range]] = []
    caught: dict[int, int] = {}
    drifting_until = 0
    for arrived in range(1, len(values) + 1):
        first = max(0, arrived - _NEWEST)
        found = find_change_points(values[first:arrived])
        for step in found:
            span, rises = _span(step, first), step.change > 0
            true = [index for index in steps if index in span]
            for index in true:
                caught.setdefault(index, arrived - index)
            if not any(rises == rose and first + step.index in seen for rose, seen in alerts):
                alerts.append((rises, span))
                tally.false_alerts += not true
        if drift := find_drift(values[first:arrived], change_points=found):
            if first + drift.start >= drifting_until:
                # A true step that cannot be pinned to a few commits is meant to show as drift.
                moved = any(first + drift.start - 40 < index < arrived for index in steps)
                tally.drifts_at_steps += moved
                tally.false_drifts += not moved
            drifting_until = arrived
    tally.delays += caught.values()


def _span(step: DetectedChangePoint, first: int) -> range:
    """The indices that count as this find."""
    earliest = min(step.earliest, step.index - _TOLERANCE)
    latest = max(step.latest, step.index + _TOLERANCE)
    return range(first + earliest, first + latest + 1)


def _report(tally: Tally) -> None:
    thousands = max(tally.points, 1) / 1000
    print(f"| Points, true change points | {tally.points:,}, {tally.steps} |")
    print(f"| False alerts per 1,000 points | {tally.false_alerts / thousands:.2f} |")
    print(f"| False drift alerts per 1,000 points | {tally.false_drifts / thousands:.2f} |")
    print(f"| Drift alerts across a true change point | {tally.drifts_at_steps} |")
    if tally.steps:
        print(f"| Change points caught | {len(tally.delays) / tally.steps:.1%} |")
    if tally.delays:
        median, p90 = np.percentile(tally.delays, [50, 90])
        print(f"| Points until caught: median, 90th percentile | {median:.0f}, {p90:.0f} |")


def _seconds(length: int, count: int) -> float:
    """The median over five series with heavy-tailed noise of 1% and shifts of 5%."""
    rng, times = np.random.default_rng(0), []
    levels = np.arange(length) * (count + 1) // length % 2
    for _ in range(5):
        values = np.exp(0.05 * levels + 0.01 * rng.standard_t(4, length))
        started = time.process_time()
        find_change_points(values)
        times.append(time.process_time() - started)
    return float(np.median(times))


if __name__ == "__main__":
    main()
