"""Scores pooled change points on synthetic histories, in which a few of many series move at once.

FILE holds recorded noise as JSON lines, {"values": [...]} or {"forks": [[...], ...]}. Without a
file, the noise is Gaussian. All changes are for the worse, and only rises alert.
"""

import argparse
import json
import time
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from scipy import signal

from benchmarks.change_points.detection import DetectedChangePoint, find_change_points
from benchmarks.change_points.pooling import combine, find_shared_change_points
from benchmarks.change_points.series import Floats

_THRESHOLD = 0.02
_TOLERANCE = 3
_BLOCK = 5
_NEWEST = 400
# The shared noise's standard deviation, relative to the median series', its autocorrelation,
# and whether the series feel it to different degrees.
SHARED_NOISE = {
    "independent": (0.0, 0.0, False),
    "shared": (1.0, 0.0, False),
    "wandering": (2.0, 0.8, True),
}
# The least size of a step of one standard deviation. With None, nothing moves.
STEPS = {"none": None, "exact": 0.0, "floored": 0.025}


@dataclass
class RaisedAlert:
    index: int
    earliest: int
    latest: int


@dataclass
class Scores:
    trials: int = 0
    # Trials with exactly one alert near the step, and alerts anywhere else.
    hits: int = 0
    false_alerts: int = 0

    def add(self, alerts: Sequence[RaisedAlert], step: int | None) -> None:
        near = sum(step is not None and abs(each.index - step) <= _TOLERANCE for each in alerts)
        self.trials += 1
        self.hits += near == 1
        self.false_alerts += len(alerts) - near


def main() -> None:
    parser = argparse.ArgumentParser(
        prog="python -m tools.pooled_change_points", description=__doc__
    )
    parser.add_argument("file", nargs="?", type=Path, metavar="FILE")
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument("--trials", type=int, default=100, help="for each row, in one look")
    parser.add_argument("--replays", type=int, default=2, help="for each row, replayed")
    parser.add_argument("--every", type=int, default=1, help="commits between a replay's looks")
    parser.add_argument("--series", type=int, default=100)
    parser.add_argument("--moved", type=int, default=10)
    parser.add_argument("--commits", type=int, default=300)
    parser.add_argument("--noise", nargs="+", choices=SHARED_NOISE, default=list(SHARED_NOISE))
    parser.add_argument("--steps", nargs="+", choices=STEPS, default=list(STEPS))
    parser.add_argument("--time", action="store_true", help="only time the detector")
    args = parser.parse_args()
    if args.commits < 50 or args.every < 1 or not 0 < args.moved <= args.series:
        parser.error("expected --commits of 50 or more, --every of 1 or more, and --moved series")
    try:
        pools = read_pools(args.file) if args.file else gaussian_pools()
    except (OSError, ValueError) as error:
        parser.error(f"cannot use {args.file}: {error}")
    if args.time:
        _print_times(pools)
    else:
        _print_scores(pools, args)


def _print_scores(pools: list[Floats], args: argparse.Namespace) -> None:
    print("| Looks | Noise | Steps | Trials | One alert: alone, pooled | False: alone, pooled |")
    print("|---|---|---|---|---|---|")
    for looks, count, every in (("one", args.trials, None), ("replay", args.replays, args.every)):
        for noise in args.noise if count > 0 else []:
            for steps in args.steps:
                rng, alone, pooled = np.random.default_rng(args.seed), Scores(), Scores()
                for _ in range(count):
                    values, step = history(
                        rng, pools, (args.series, args.commits), args.moved, noise, steps
                    )
                    for tally, alerts in zip((alone, pooled), watch(values, every), strict=True):
                        tally.add(alerts, step)
                hits = f"{alone.hits / count:.1%}, {pooled.hits / count:.1%}"
                print(
                    f"| {looks} | {noise} | {steps} | {count} | {'' if steps == 'none' else hits} "
                    f"| {alone.false_alerts / count:.2f}, {pooled.false_alerts / count:.2f} |",
                    flush=True,
                )


def _print_times(pools: list[Floats]) -> None:
    print("| Series × commits | Noise | CPU time, median of 5 |\n|---|---|---|")
    rng = np.random.default_rng(0)
    for rows, columns in ((26, 150), (100, 300), (5000, 400), (100, 20_000)):
        for noise in ("independent", "wandering"):
            times = []
            for _ in range(5):
                values, _ = history(rng, pools, (rows, columns), max(rows // 10, 8), noise, "exact")
                started = time.process_time()
                find_shared_change_points(values)
                times.append(time.process_time() - started)
            print(f"| {rows:,} × {columns:,} | {noise} | {np.median(times) * 1000:,.1f} ms |")


def read_pools(path: Path) -> list[Floats]:
    """The logarithms of each recording, less their rolling median."""
    pools = []
    for line in filter(bytes.strip, path.read_bytes().splitlines()):
        row = json.loads(line)
        recorded = row.get("values", row.get("forks")) if isinstance(row, dict) else None
        values = np.array(recorded or [], float).ravel()
        if len(values) < 80 or not values.min() > 0:
            continue
        logs = np.log(values)
        windows = np.lib.stride_tricks.sliding_window_view(logs, 21)
        residuals = logs[10:-10] - np.median(windows, axis=1)
        if 0.002 < residuals.std() < 0.2:
            pools.append(residuals)
    if not pools:
        raise ValueError('no line has 80 positive "values" with noise of 0.2% to 20%')
    return pools


def gaussian_pools() -> list[Floats]:
    rng = np.random.default_rng(0)
    return [rng.normal(0, size, 20_000) for size in np.geomspace(0.01, 0.06, 40)]


def history(
    rng: np.random.Generator,
    pools: list[Floats],
    shape: tuple[int, int],
    moved: int,
    noise: str,
    steps: str,
) -> tuple[Floats, int | None]:
    """Series by commits, and the commit at which the first `moved` of them rise."""
    rows, columns = shape
    chosen = [pools[number] for number in rng.integers(len(pools), size=rows)]
    sizes = np.array([pool.std() for pool in chosen])
    logs = np.array([_resample(rng, pool, columns) for pool in chosen])
    strength, correlation, uneven = SHARED_NOISE[noise]
    shocks = rng.normal(0, (1 - correlation**2) ** 0.5, columns + 100)
    days = signal.lfilter([1], [1, -correlation], shocks)[100:]
    loadings = rng.uniform(0.5, 1.5, rows) if uneven else np.ones(rows)
    logs += strength * np.median(sizes) * np.outer(loadings, days)
    step, least = int(rng.integers(30, columns - 10)), STEPS[steps]
    if least is not None:
        logs[:moved, step:] += np.maximum(sizes[:moved], least)[:, None]
    return 100 * np.exp(logs), None if least is None else step


def _resample(rng: np.random.Generator, pool: Floats, count: int) -> Floats:
    """Blocks keep the noise's bursts and second modes."""
    starts = rng.integers(len(pool) - _BLOCK, size=count // _BLOCK + 1)
    points: Floats = pool[(starts[:, None] + np.arange(_BLOCK)).ravel()[:count]]
    return points


def watch(values: Floats, every: int | None) -> tuple[list[RaisedAlert], list[RaisedAlert]]:
    """The alerts without and with pooling, from one look or from a look every so many commits."""
    alone: list[RaisedAlert] = []
    pooled: list[RaisedAlert] = []
    count = values.shape[1]
    for arrived in [*range(every, count, every), count] if every else [count]:
        first = max(arrived - _NEWEST, 0) if every else 0
        seen = values[:, first:arrived]
        own = [find_change_points(row, _THRESHOLD) for row in seen]
        shared = [
            [each for each in row if abs(each.change) >= _THRESHOLD]
            for row in find_shared_change_points(seen)
        ]
        _raise_alerts(alone, own, first)
        _raise_alerts(pooled, list(map(combine, own, shared)), first)
    return alone, pooled


def _raise_alerts(
    alerts: list[RaisedAlert], found: list[list[DetectedChangePoint]], first: int
) -> None:
    """Rises whose ranges overlap are one alert, which stays where it was first raised."""
    rises = sorted((p for row in found for p in row if p.change > 0), key=lambda p: p.earliest)
    groups: list[list[DetectedChangePoint]] = []
    for rise in rises:
        if not groups or rise.earliest > max(each.latest for each in groups[-1]):
            groups.append([])
        groups[-1].append(rise)
    for group in groups:
        earliest, latest = first + group[0].earliest, first + max(each.latest for each in group)
        if not any(old.earliest <= latest and earliest <= old.latest for old in alerts):
            index = first + sorted(each.index for each in group)[len(group) // 2]
            alerts.append(RaisedAlert(index, earliest, latest))


if __name__ == "__main__":
    main()
