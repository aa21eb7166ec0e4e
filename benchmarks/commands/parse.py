"""Print the results in a file, one JSON line each, and store nothing.

The format is told from the content; docs/formats.md lists them. Notes go to stderr.
"""

import argparse
import json
import sys

from benchmarks.commands.input_file import read_input
from benchmarks.formats.detect import LARGEST_BYTES, read_results
from benchmarks.formats.writing import as_json


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("file", metavar="FILE", help="a result file, or - for stdin")


def run(args: argparse.Namespace) -> int:
    parsed = read_results(read_input(args.file, LARGEST_BYTES + 1), args.file)
    for reading in parsed.readings:
        print(
            json.dumps(
                as_json(reading) | {"better_from": reading.better_from, "case": reading.case}
            )
        )
    for note in parsed.notes:
        print(f"note: {note}", file=sys.stderr)
    return 0
