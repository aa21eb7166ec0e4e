"""Find the steps in series of values, given as JSON lines, with the detector behind alerts.

docs/steps.md describes the format.
"""

from benchmarks.commands.input_file import read_input
import argparse
import json
import sys
from pathlib import Path

from benchmarks.errors import UsageError
from benchmarks.history.recorded import read_series
from benchmarks.history.steps import find_steps


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "file", nargs="?", default="-", metavar="FILE", help="one series a line (default: stdin)"
    )


def run(args: argparse.Namespace) -> int:
    for series in read_series(read_input(args.file)):
        # JSON has no infinity, which the ratio of two extreme levels can reach.
        points = [
            {**vars(step), "change": min(step.change, sys.float_info.max)}
            for step in find_steps(series.values)
        ]
        print(json.dumps({"id": series.id, "change_points": points}))
    return 0
