"""Print the results in a file, one JSON line each, and store nothing.

The format is told from the content; docs/formats.md lists them. Notes go to stderr.
"""

import argparse
import json
import sys
from pathlib import Path

from benchmarks.errors import UsageError
from benchmarks.formats.detect import LARGEST_BYTES, read_results
from benchmarks.formats.writing import as_json


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("file", metavar="FILE", help="a result file, or - for stdin")


def run(args: argparse.Namespace) -> int:
    parsed = read_results(read_file(args.file))
    for reading in parsed.readings:
        print(json.dumps(as_json(reading) | {"case": reading.case}))
    for note in parsed.notes:
        print(f"note: {note}", file=sys.stderr)
    return 0


def read_file(file: str) -> bytes:
    """No more than it takes to tell that the file is too large."""
    try:
        with sys.stdin.buffer if file == "-" else Path(file).open("rb") as stream:
            return stream.read(LARGEST_BYTES + 1)
    except OSError as error:
        raise UsageError(f"cannot read {file}: {error.strerror}") from error
