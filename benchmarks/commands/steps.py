"""Find the steps in series of values, given as JSON lines, with the detector behind alerts.

docs/steps.md describes the format.
"""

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
    try:
        content = sys.stdin.buffer.read() if args.file == "-" else Path(args.file).read_bytes()
    except OSError as error:
        raise UsageError(f"cannot read {args.file}: {error.strerror}") from error
    for series in read_series(content):
        # JSON has no infinity, which the ratio of two extreme levels can reach.
        points = [
            {**vars(step), "change": min(step.change, sys.float_info.max)}
            for step in find_steps(series.values)
        ]
        print(json.dumps({"id": series.id, "change_points": points}))
    return 0
