"""Find the change points in series of values, given as JSON lines, as alerts do.

docs/change-points.md describes the format.
"""

import argparse
import json
import sys

import numpy as np

from benchmarks.change_points.detection import DetectedChangePoint, find_change_points
from benchmarks.change_points.pooling import combine, find_shared_change_points
from benchmarks.commands.input_file import read_input
from benchmarks.commands.steps_input import RecordedSeries, read_aligned_series, read_series

_SMALLEST = 0.02


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "file", nargs="?", default="-", metavar="FILE", help="one series a line (default: stdin)"
    )
    parser.add_argument(
        "--together",
        action="store_true",
        help="the series are of the same commits: also find small changes that several share",
    )


def run(args: argparse.Namespace) -> int:
    content = read_input(args.file)
    if not args.together:
        for series in read_series(content):
            _print(series, find_change_points(series.values, _SMALLEST))
        return 0
    aligned = read_aligned_series(content)
    values = np.array([series.values for series in aligned], dtype=np.float64)
    for series, shared in zip(aligned, find_shared_change_points(values), strict=True):
        large = [each for each in shared if abs(each.change) >= _SMALLEST]
        _print(series, combine(find_change_points(series.values, _SMALLEST), large))
    return 0


def _print(series: RecordedSeries, change_points: list[DetectedChangePoint]) -> None:
    # JSON has no infinity, which the ratio of two extreme levels can reach.
    points = [
        {**vars(change_point), "change": min(change_point.change, sys.float_info.max)}
        for change_point in change_points
    ]
    print(json.dumps({"id": series.id, "change_points": points}))
