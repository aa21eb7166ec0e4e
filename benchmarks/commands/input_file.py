"""Reads the file that a command is given."""

import sys
from pathlib import Path

from benchmarks.errors import UsageError


def read_input(name: str, most_bytes: int = -1) -> bytes:
    """Read a file, or standard input for `-`."""
    try:
        with sys.stdin.buffer if name == "-" else Path(name).open("rb") as stream:
            return stream.read(most_bytes)
    except OSError as error:
        raise UsageError(f"cannot read {name}: {error.strerror}") from None
