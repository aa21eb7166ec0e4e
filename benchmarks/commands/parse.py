"""Print the results in a file, one JSON line each, and store nothing.

The format is told from the content; docs/formats.md lists them. Notes go to stderr.
"""

import argparse
import json
import sys

from benchmarks.commands.parts import read_parts
from benchmarks.formats.writing import as_json


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "file", metavar="FILE", help="a result file, a folder of them, or - for stdin"
    )


def run(args: argparse.Namespace) -> int:
    for part in read_parts(args.file):
        for each in part.parsed.readings:
            print(json.dumps(as_json(each) | {"better_from": each.better_from, "case": each.case}))
        for note in part.parsed.notes:
            print(f"note: {note}", file=sys.stderr)
    return 0
