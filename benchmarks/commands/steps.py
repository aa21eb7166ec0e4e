"""Find the change points in series of values, given as JSON lines, as alerts do.

docs/change-points.md describes the format.
"""

import argparse
import json
import sys

from benchmarks.change_points.detection import find_change_points
from benchmarks.commands.input_file import read_input
from benchmarks.commands.steps_input import read_series


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "file", nargs="?", default="-", metavar="FILE", help="one series a line (default: stdin)"
    )


def run(args: argparse.Namespace) -> int:
    for series in read_series(read_input(args.file)):
        # JSON has no infinity, which the ratio of two extreme levels can reach.
        points = [
            {**vars(change_point), "change": min(change_point.change, sys.float_info.max)}
            for change_point in find_change_points(series.values)
        ]
        print(json.dumps({"id": series.id, "change_points": points}))
    return 0
